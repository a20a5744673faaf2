//! Traversals that every pass shares: an operation's blocks, uses and binders, and renaming.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Block, Lambda, Loop, LoopKind, Op, Operand, Par, Piece, Sink, Stmt, Var, Vars};

/// A place where an operation reads: any operand, or one that has to be a variable.
enum Use<O, V> {
    Operand(O),
    Var(V),
}

impl Use<&Operand, &Var> {
    fn var(self) -> Option<Var> {
        match self {
            Self::Operand(operand) => operand.as_var(),
            Self::Var(var) => Some(*var),
        }
    }
}

/// Writes the shared and the mutable form of each traversal from one definition.
macro_rules! traversals {
    ($blocks:ident, $binders:ident, $uses:ident $(, $mut:tt)?) => {
        impl Op {
            /// The blocks directly within it, those of its lambdas included.
            pub fn $blocks(&$($mut)? self) -> Vec<&$($mut)? Block> {
                match self {
                    Op::If { then, otherwise, .. } => vec![then, otherwise],
                    Op::Loop(repeat) => vec![&$($mut)? repeat.body],
                    Op::Par(par) => par.$blocks(),
                    Op::Scan { monoid, .. } => vec![&$($mut)? monoid.op.body],
                    Op::Derivative(derivative) => vec![&$($mut)? derivative.function.body],
                    Op::CustomAdjoint { primal, adjoint, .. } => {
                        vec![&$($mut)? primal.body, &$($mut)? adjoint.body]
                    }
                    _ => Vec::new(),
                }
            }

            /// The variables that it binds for the blocks directly within it.
            pub fn $binders(&$($mut)? self) -> Vec<&$($mut)? Var> {
                let mut binders = Vec::new();
                match self {
                    Op::Loop(repeat) => {
                        binders.extend(&$($mut)? repeat.params);
                        if let LoopKind::For { index, .. } = &$($mut)? repeat.kind {
                            binders.push(index);
                        }
                    }
                    Op::Par(par) => return par.$binders(),
                    Op::Scan { monoid, .. } => binders.extend(&$($mut)? monoid.op.params),
                    Op::Derivative(derivative) => binders.extend(&$($mut)? derivative.function.params),
                    Op::CustomAdjoint { primal, adjoint, .. } => {
                        binders.extend(&$($mut)? primal.params);
                        binders.extend(&$($mut)? adjoint.params);
                    }
                    _ => {}
                }
                binders
            }

            fn $uses(&$($mut)? self, visit: &mut impl FnMut(Use<&$($mut)? Operand, &$($mut)? Var>)) {
                macro_rules! operands {
                    ($list:expr) => {
                        for operand in $list {
                            visit(Use::Operand(operand));
                        }
                    };
                }
                macro_rules! window {
                    ($window:expr) => {{
                        operands!(&$($mut)? $window.start);
                        for axis in &$($mut)? $window.axes {
                            operands!([&$($mut)? axis.extent, &$($mut)? axis.step]);
                        }
                    }};
                }
                match self {
                    Op::Prim(_, args) | Op::Stack(args) | Op::Blank(args) | Op::Call(_, args) => operands!(args),
                    Op::CustomAdjoint { args, .. } => operands!(args),
                    Op::Dim(array, _) | Op::Flatten(array) => visit(Use::Var(array)),
                    Op::Index(array, indices) => {
                        visit(Use::Var(array));
                        operands!(indices);
                    }
                    Op::View(array, window) => {
                        visit(Use::Var(array));
                        window!(window);
                    }
                    Op::Update { array, window, value } => {
                        visit(Use::Var(array));
                        window!(window);
                        visit(Use::Operand(value));
                    }
                    Op::Load(array, index) => {
                        visit(Use::Var(array));
                        visit(Use::Operand(index));
                    }
                    Op::Store { array, index, value } => {
                        visit(Use::Var(array));
                        operands!([index, value]);
                    }
                    Op::Scratch(length) => visit(Use::Operand(length)),
                    Op::Constant(_) => {}
                    Op::Check(check) => {
                        visit(Use::Operand(&$($mut)? check.condition));
                        for piece in &$($mut)? check.message {
                            if let Piece::Value(value) = piece {
                                visit(Use::Operand(value));
                            }
                        }
                    }
                    Op::If { condition: value, .. } | Op::Opaque(value) | Op::Tunable { default: value, .. } => {
                        visit(Use::Operand(value));
                    }
                    Op::Loop(repeat) => {
                        operands!(&$($mut)? repeat.initial);
                        if let LoopKind::For { bound, .. } = &$($mut)? repeat.kind {
                            visit(Use::Operand(bound));
                        }
                    }
                    Op::Par(par) => par.$uses(visit),
                    Op::Scan { monoid, values } => {
                        operands!(&$($mut)? monoid.neutral);
                        operands!(values);
                    }
                    Op::Emit { handle, indices, values } => {
                        visit(Use::Var(handle));
                        operands!(indices);
                        operands!(values);
                    }
                    Op::CallC { address, args } => {
                        visit(Use::Operand(address));
                        operands!(args);
                    }
                    Op::Derivative(derivative) => {
                        operands!(&$($mut)? derivative.point);
                        operands!(&$($mut)? derivative.seeds);
                    }
                }
            }
        }

        impl Par {
            fn $blocks(&$($mut)? self) -> Vec<&$($mut)? Block> {
                let mut blocks = vec![&$($mut)? self.body];
                for sink in &$($mut)? self.sinks {
                    if let Sink::Reduce(monoid) | Sink::Accumulate { combine: Some(monoid), .. } = sink {
                        blocks.push(&$($mut)? monoid.op.body);
                    }
                }
                blocks
            }

            fn $binders(&$($mut)? self) -> Vec<&$($mut)? Var> {
                let mut binders = vec![&$($mut)? self.index];
                for sink in &$($mut)? self.sinks {
                    match sink {
                        Sink::Store { .. } => {}
                        Sink::Reduce(monoid) => binders.extend(&$($mut)? monoid.op.params),
                        Sink::Accumulate { handle, combine, .. } => {
                            binders.push(handle);
                            if let Some(monoid) = combine {
                                binders.extend(&$($mut)? monoid.op.params);
                            }
                        }
                    }
                }
                binders
            }

            fn $uses(&$($mut)? self, visit: &mut impl FnMut(Use<&$($mut)? Operand, &$($mut)? Var>)) {
                visit(Use::Operand(&$($mut)? self.extent));
                for sink in &$($mut)? self.sinks {
                    let operands = match sink {
                        Sink::Store { row_shape } => row_shape,
                        Sink::Reduce(monoid) => &$($mut)? monoid.neutral,
                        Sink::Accumulate { targets, combine, .. } => {
                            for target in targets {
                                visit(Use::Var(target));
                            }
                            let Some(monoid) = combine else { continue };
                            &$($mut)? monoid.neutral
                        }
                    };
                    for operand in operands {
                        visit(Use::Operand(operand));
                    }
                }
            }
        }
    };
}

traversals!(blocks, binders, visit_uses);
traversals!(blocks_mut, binders_mut, visit_uses_mut, mut);

impl Op {
    /// Visits the variables that it reads itself, leaving out the blocks within it.
    pub fn for_each_direct_use(&self, visit: &mut impl FnMut(Var)) {
        self.visit_uses(&mut |place| place.var().into_iter().for_each(&mut *visit));
    }

    /// Visits every read at any depth, of variables bound within it too.
    pub fn for_each_use(&self, visit: &mut impl FnMut(Var)) {
        self.for_each_direct_use(visit);
        for block in self.blocks() {
            block.for_each_use(visit);
        }
    }

    /// Replaces the variables that it reads itself. An array can only become another variable.
    pub fn map_direct_uses(&mut self, replace: &mut impl FnMut(Var) -> Operand) {
        self.visit_uses_mut(&mut |place| match place {
            Use::Operand(operand) => operand.map_var(replace),
            Use::Var(var) => *var = replace(*var).as_var().expect("no constant has an array's type"),
        });
    }

    /// Replaces every read at any depth.
    pub fn map_uses(&mut self, replace: &mut impl FnMut(Var) -> Operand) {
        self.map_direct_uses(replace);
        for block in self.blocks_mut() {
            block.map_uses(replace);
        }
    }

    /// Whether it, or any operation within it, is `wanted`.
    pub fn contains(&self, wanted: impl Fn(&Op) -> bool + Copy) -> bool {
        wanted(self) || self.blocks().into_iter().any(|block| block.contains(wanted))
    }

    /// The index, the bound and the body of a parallel or counted loop.
    pub fn counted(&self) -> Option<(Var, Operand, &Block)> {
        match self {
            Op::Par(par) => Some((par.index, par.extent, &par.body)),
            Op::Loop(Loop { kind: LoopKind::For { index, bound }, body, .. }) => Some((*index, *bound, body)),
            _ => None,
        }
    }

    /// The outer variables that it reads at any depth, in the order of their first use.
    pub fn free_vars(&self) -> Vec<Var> {
        let mut direct = Vec::new();
        self.for_each_direct_use(&mut |var| direct.push(var));
        free_vars(direct, &self.binders(), &self.blocks())
    }
}

impl Par {
    /// The outer variables that it reads at any depth, in the order of their first use.
    pub fn free_vars(&self) -> Vec<Var> {
        let mut direct = Vec::new();
        self.visit_uses(&mut |place| direct.extend(place.var()));
        free_vars(direct, &self.binders(), &self.blocks())
    }
}

/// Those of an operation that reads `direct` itself, and binds `binders` for `blocks`.
fn free_vars(direct: Vec<Var>, binders: &[&Var], blocks: &[&Block]) -> Vec<Var> {
    let mut seen: FxHashSet<Var> = binders.iter().map(|&&binder| binder).collect();
    let mut free = direct;
    free.retain(|&var| seen.insert(var));
    for block in blocks {
        block.for_each_bound(&mut |var| _ = seen.insert(var));
    }
    for block in blocks {
        block.for_each_use(&mut |var| free.extend(seen.insert(var).then_some(var)));
    }
    free
}

impl Operand {
    fn map_var(&mut self, replace: &mut impl FnMut(Var) -> Operand) {
        if let Operand::Var(var) = *self {
            *self = replace(var);
        }
    }
}

impl Block {
    /// Visits every statement at any depth, each before those within it.
    pub fn for_each_stmt<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        for stmt in &self.stmts {
            visit(stmt);
            for block in stmt.op.blocks() {
                block.for_each_stmt(visit);
            }
        }
    }

    /// The number of statements, at any depth.
    pub fn size(&self) -> usize {
        let mut count = 0;
        self.for_each_stmt(&mut |_| count += 1);
        count
    }

    /// Whether any operation, at any depth, is `wanted`.
    pub fn contains(&self, wanted: impl Fn(&Op) -> bool + Copy) -> bool {
        self.stmts.iter().any(|stmt| stmt.op.contains(wanted))
    }

    /// Visits every variable that is bound in it, at any depth.
    pub fn for_each_bound(&self, visit: &mut impl FnMut(Var)) {
        self.for_each_stmt(&mut |stmt| stmt.results.iter().chain(stmt.op.binders()).for_each(|&var| visit(var)));
    }

    /// Visits every read at any depth, the block's results included.
    pub fn for_each_use(&self, visit: &mut impl FnMut(Var)) {
        for stmt in &self.stmts {
            stmt.op.for_each_use(visit);
        }
        self.results.iter().filter_map(|result| result.as_var()).for_each(visit);
    }

    pub fn map_uses(&mut self, replace: &mut impl FnMut(Var) -> Operand) {
        for stmt in &mut self.stmts {
            stmt.op.map_uses(replace);
        }
        for result in &mut self.results {
            result.map_var(replace);
        }
    }
}

/// Copies code, giving each variable that it binds a fresh name.
pub struct Renamer<'a> {
    /// The function that the code comes from, where that is another one.
    source: Option<&'a Vars>,
    target: &'a mut Vars,
    replacements: FxHashMap<Var, Operand>,
}

impl<'a> Renamer<'a> {
    /// For a copy within one function. Free variables stay, unless they are [`Self::replace`]d.
    pub fn within(vars: &'a mut Vars) -> Self {
        Self { source: None, target: vars, replacements: FxHashMap::default() }
    }

    /// For a copy into another function. Every free variable has to be [`Self::replace`]d.
    pub fn between(source: &'a Vars, target: &'a mut Vars) -> Self {
        Self { source: Some(source), ..Self::within(target) }
    }

    pub fn replace(&mut self, var: Var, with: impl Into<Operand>) {
        self.replacements.insert(var, with.into());
    }

    /// What `operand` has become in the copy.
    pub fn operand(&self, operand: Operand) -> Operand {
        operand.as_var().and_then(|var| self.replacements.get(&var).copied()).unwrap_or(operand)
    }

    /// A fresh variable that stands for `var` from here on.
    pub fn bind(&mut self, var: Var) -> Var {
        let ty = self.source.unwrap_or(self.target)[var];
        let fresh = self.target.fresh(ty);
        self.replace(var, fresh);
        fresh
    }

    pub fn stmt(&mut self, stmt: &Stmt) -> Stmt {
        let mut copy = stmt.clone();
        self.rename_stmt(&mut copy);
        copy
    }

    pub fn block(&mut self, block: &Block) -> Block {
        let mut copy = block.clone();
        self.rename_block(&mut copy);
        copy
    }

    pub fn lambda(&mut self, lambda: &Lambda) -> Lambda {
        let params = lambda.params.iter().map(|&param| self.bind(param)).collect();
        Lambda { params, body: self.block(&lambda.body) }
    }

    fn rename_stmt(&mut self, stmt: &mut Stmt) {
        stmt.op.map_direct_uses(&mut |var| self.operand(var.into()));
        for binder in stmt.op.binders_mut() {
            *binder = self.bind(*binder);
        }
        for block in stmt.op.blocks_mut() {
            self.rename_block(block);
        }
        for result in &mut stmt.results {
            *result = self.bind(*result);
        }
    }

    fn rename_block(&mut self, block: &mut Block) {
        for stmt in &mut block.stmts {
            self.rename_stmt(stmt);
        }
        for result in &mut block.results {
            *result = self.operand(*result);
        }
    }
}
