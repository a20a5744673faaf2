//! Side tables about one function: definitions, uses, and how long its arrays must live.

use raido_ir::{Block, Function, Loop, Monoid, Op, Operand, Par, Prim, Sink, Var, Vars};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Facts<'a> {
    pub vars: &'a Vars,
    definitions: Vec<Option<&'a Op>>,
    uses: Vec<u32>,
    /// The array that holds the reference which keeps a view's cells alive.
    roots: FxHashMap<Var, Var>,
    escaping: FxHashSet<Var>,
    detached: FxHashSet<Var>,
    emit_indices: FxHashSet<Operand>,
    /// Stores, each by its loop's index and its place among the sinks.
    wanted_transposed: FxHashSet<(Var, usize)>,
}

impl<'a> Facts<'a> {
    pub fn new(function: &'a Function) -> Self {
        let count = function.vars.count();
        let mut facts = Self {
            vars: &function.vars,
            definitions: vec![None; count],
            uses: vec![0; count],
            roots: FxHashMap::default(),
            escaping: FxHashSet::default(),
            detached: FxHashSet::default(),
            emit_indices: FxHashSet::default(),
            wanted_transposed: FxHashSet::default(),
        };
        function.body.for_each_stmt(&mut |stmt| {
            stmt.results.iter().for_each(|result| facts.definitions[result.index()] = Some(&stmt.op));
            if let Op::Emit { indices, .. } = &stmt.op {
                facts.emit_indices.extend(indices);
            }
        });
        function.body.for_each_use(&mut |var| facts.uses[var.index()] += 1);
        facts.find_transposes(&function.body);
        facts.find_roots(&function.body);
        facts.detach_views(&function.body);
        facts.find_roots(&function.body);
        facts.find_escapes(&function.body, &function.body.results);
        facts
    }

    pub fn definition(&self, var: Var) -> Option<&'a Op> {
        self.definitions[var.index()]
    }

    pub fn prim(&self, operand: Operand) -> Option<(Prim, &'a [Operand])> {
        match self.definition(operand.as_var()?)? {
            Op::Prim(prim, args) => Some((*prim, args)),
            _ => None,
        }
    }

    /// The condition and the value of a branch that has one result, and no work to do where that holds.
    pub fn shortcut(&self, operand: Operand) -> Option<(Operand, Operand)> {
        match self.definition(operand.as_var()?)? {
            Op::If { condition, then, .. } if then.stmts.is_empty() && then.results.len() == 1 => {
                Some((*condition, then.results[0]))
            }
            _ => None,
        }
    }

    /// The `i32` that an `i64` was widened from.
    pub fn widened_from(&self, operand: Operand) -> Option<Operand> {
        match self.prim(operand)? {
            (Prim::Convert(raido_ir::ScalarType::I64), &[source]) => {
                (self.vars.type_of(source).elem == raido_ir::ScalarType::I32).then_some(source)
            }
            _ => None,
        }
    }

    /// Whether it is an index of an emit that is one of two, as in a filter or a partition.
    pub fn is_chosen_place(&self, index: Operand) -> bool {
        self.emit_indices.contains(&index) && matches!(self.prim(index), Some((Prim::Select, _)))
    }

    /// Whether a sink's array is only used through a view that takes its first axis last.
    pub fn is_wanted_transposed(&self, par: &Par, sink: usize) -> bool {
        self.wanted_transposed.contains(&(par.index, sink))
    }

    pub fn uses(&self, var: Var) -> u32 {
        self.uses[var.index()]
    }

    pub fn root(&self, array: Var) -> Var {
        self.roots.get(&array).copied().unwrap_or(array)
    }

    /// Whether something may keep or write the array's cells, so that they need a counted buffer.
    pub fn escapes(&self, array: Var) -> bool {
        self.escaping.contains(&array)
    }

    /// Whether a view is read after its root is updated. Copying it then spares a copy of the root.
    pub fn is_detached(&self, view: Var) -> bool {
        self.detached.contains(&view)
    }

    /// For each array root that a block reads, the last statement to do so and how often that one does.
    /// The block's results count as one more statement.
    pub fn last_uses(&self, block: &Block) -> FxHashMap<Var, (usize, usize)> {
        let mut last = FxHashMap::default();
        for_each_cell_use(block, &mut |at, var| {
            if self.vars[var].is_array() {
                let entry = last.entry(self.root(var)).or_insert((at, 0));
                *entry = (at, if entry.0 == at { entry.1 + 1 } else { 1 });
            }
        });
        last
    }

    fn find_transposes(&mut self, body: &Block) {
        let mut transposed = FxHashSet::default();
        body.for_each_stmt(&mut |stmt| {
            let Op::View(array, window) = &stmt.op else { return };
            let rank = self.vars[*array].rank;
            let is_rotated = window.axes.iter().map(|axis| axis.source).eq((1..rank).chain([0]));
            if rank > 1 && is_rotated && self.uses(*array) == 1 {
                transposed.insert(*array);
            }
        });
        body.for_each_stmt(&mut |stmt| {
            let Op::Par(par) = &stmt.op else { return };
            for (at, (sink, _, outputs)) in par.wiring(&stmt.results).enumerate() {
                if matches!(sink, Sink::Store { .. }) && transposed.contains(&outputs[0]) {
                    self.wanted_transposed.insert((par.index, at));
                }
            }
        });
    }

    fn find_roots(&mut self, body: &Block) {
        self.roots.clear();
        body.for_each_stmt(&mut |stmt| {
            if let Op::View(source, _) | Op::Opaque(Operand::Var(source)) = stmt.op
                && !self.is_detached(stmt.results[0])
            {
                self.roots.insert(stmt.results[0], self.root(source));
            }
        });
    }

    fn detach_views(&mut self, block: &Block) {
        let views: Vec<(usize, Var)> = (block.stmts.iter().enumerate())
            .filter(|(_, stmt)| matches!(stmt.op, Op::View(..)))
            .map(|(at, stmt)| (at, stmt.results[0]))
            .collect();
        if !views.is_empty() {
            let mut last_use = FxHashMap::default();
            for_each_cell_use(block, &mut |at, var| _ = last_use.insert(var, at));
            let mut updates: FxHashMap<Var, Vec<(usize, Var)>> = FxHashMap::default();
            for (at, stmt) in block.stmts.iter().enumerate() {
                for_each_updated(&stmt.op, true, &mut |array| {
                    updates.entry(self.root(array)).or_default().push((at, array))
                });
            }
            for (defined, view) in views {
                let (Some(&last), Some(updates)) = (last_use.get(&view), updates.get(&self.root(view))) else {
                    continue;
                };
                if updates.iter().any(|&(at, array)| defined < at && at <= last && array != view) {
                    self.detached.insert(view);
                }
            }
        }
        for inner in block.stmts.iter().flat_map(|stmt| stmt.op.blocks()) {
            self.detach_views(inner);
        }
    }

    /// `kept` are the results that leave the block by reference.
    fn find_escapes(&mut self, block: &Block, kept: &[Operand]) {
        self.escape(kept.iter().copied());
        for stmt in &block.stmts {
            match &stmt.op {
                Op::Dim(..) | Op::Index(..) | Op::View(..) | Op::Stack(_) | Op::Opaque(_) => {}
                op if op.is_ordered() => {}
                Op::Update { array, .. } => self.escape([Operand::Var(*array)]),
                op => op.for_each_direct_use(&mut |var| self.escape([Operand::Var(var)])),
            }
            for inner in stmt.op.blocks() {
                match &stmt.op {
                    Op::Par(par) if std::ptr::eq(inner, &par.body) => self.find_escapes(inner, &reduced(par)),
                    _ => self.find_escapes(inner, &inner.results),
                }
            }
        }
    }

    fn escape(&mut self, operands: impl IntoIterator<Item = Operand>) {
        for var in operands.into_iter().filter_map(Operand::as_var) {
            self.escaping.insert(self.root(var));
        }
    }
}

pub fn reductions(par: &Par) -> impl Iterator<Item = (&Monoid, &[Operand])> {
    par.sink_inputs()
        .filter_map(|(sink, inputs)| if let Sink::Reduce(monoid) = sink { Some((monoid, inputs)) } else { None })
}

fn reduced(par: &Par) -> Vec<Operand> {
    reductions(par).flat_map(|(_, inputs)| inputs.to_vec()).collect()
}

pub fn has_loops(block: &Block) -> bool {
    block.contains(|op| matches!(op, Op::Loop(_) | Op::Par(_) | Op::Call(..)))
}

/// Visits reads with the position of their statement. `Dim` needs no cells, and keeps none alive.
fn for_each_cell_use(block: &Block, visit: &mut dyn FnMut(usize, Var)) {
    for (at, stmt) in block.stmts.iter().enumerate() {
        if !matches!(stmt.op, Op::Dim(..)) {
            stmt.op.for_each_direct_use(&mut |var| visit(at, var));
        }
        for inner in stmt.op.blocks() {
            for_each_cell_use(inner, &mut |_, var| visit(at, var));
        }
    }
    block.results.iter().filter_map(|result| result.as_var()).for_each(|var| visit(block.stmts.len(), var));
}

/// For each parameter of a loop, whether its body updates that array.
pub fn updated_params(repeat: &Loop, by_calls: bool) -> Vec<bool> {
    let mut updated = FxHashSet::default();
    repeat
        .body
        .stmts
        .iter()
        .for_each(|stmt| for_each_updated(&stmt.op, by_calls, &mut |array| _ = updated.insert(array)));
    repeat.params.iter().map(|param| updated.contains(param)).collect()
}

/// Visits the arrays that an operation writes in place, and on request those that a call might.
fn for_each_updated(op: &Op, by_calls: bool, visit: &mut dyn FnMut(Var)) {
    match op {
        Op::Update { array, .. } => visit(*array),
        Op::Call(_, args) if by_calls => args.iter().filter_map(|arg| arg.as_var()).for_each(visit),
        Op::Par(par) => {
            for sink in &par.sinks {
                if let Sink::Accumulate { targets, .. } = sink {
                    targets.iter().for_each(|&target| visit(target));
                }
            }
        }
        Op::Loop(repeat) => {
            let written =
                updated_params(repeat, by_calls).into_iter().zip(&repeat.initial).filter(|&(updated, _)| updated);
            written.filter_map(|(_, initial)| initial.as_var()).for_each(visit);
        }
        Op::If { then, otherwise, .. } => {
            then.stmts.iter().chain(&otherwise.stmts).for_each(|stmt| for_each_updated(&stmt.op, by_calls, visit));
        }
        _ => {}
    }
}
