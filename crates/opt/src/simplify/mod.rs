//! The simplifier: one forward walk that rebuilds a function from the cheapest equivalent of each statement.
//!
//! Every variable that the walk binds is fresh, so walking a block again copies it: unrolling, taking
//! a branch's statements out and substituting a producer are all just that. Values are numbered by
//! scope, and what is safe to compute early goes straight to the scope outside the outermost loop
//! that it does not depend on. Each array's shape is known from its definition on, as operands.
//!
//! This file has the walk and its scopes; the rules are in the modules below.

mod array;
mod branch;
mod division;
mod facts;
mod linear;
mod par;
mod reindex;
mod repeat;
mod root;
mod scalar;
mod sharing;
mod tiny;

use std::rc::Rc;

use raido_ir::{
    Block, Check, Derivative, Function, FunctionId, Lambda, Monoid, Op, Operand, OriginId, Prim, Program, ScalarType,
    Stmt, Type, Var, Vars,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::calls::{Context, Extent, ResultShapes, transform_functions};
use crate::analysis::updates::Updates;
use crate::dead_code::remove_dead_code;
use array::{Array, Source};
use facts::Facts;
use linear::Linear;

/// A bound on the walks over one function, each of which can enable rules in the next.
const MAX_ROUNDS: usize = 8;

pub fn simplify(program: &mut Program) {
    transform_functions(program, simplify_function);
}

/// Unrolls the short rows that were left as loops so that fusion could compute them at any index.
pub fn unroll_rows(program: &mut Program) {
    transform_functions(program, |function, context| {
        let has_short_rows = |op: &Op| matches!(op, Op::Par(outer) if outer.body.contains(par::is_short_producer));
        if function.body.contains(has_short_rows) {
            simplify_function(function, &context.after_fusion())
        } else {
            ResultShapes::new()
        }
    });
}

/// Simplifies until the function stops changing size.
pub fn simplify_function(function: &mut Function, context: &Context) -> ResultShapes {
    walk_until(function, context, |before, after| before == after)
}

/// Simplifies once, and again only for rules that ask for it.
pub fn tidy(function: &mut Function, context: &Context) -> ResultShapes {
    remove_dead_code(function, context);
    walk_until(function, context, |_, _| true)
}

/// Walks until no rule asks for more and the sizes before and after a walk are `settled`.
fn walk_until(function: &mut Function, context: &Context, settled: fn(usize, usize) -> bool) -> ResultShapes {
    let mut rounds = 1..MAX_ROUNDS;
    loop {
        let before = function.body.size();
        let (shapes, unfinished) = walk(function, context);
        if (!unfinished && settled(before, function.body.size())) || rounds.next().is_none() {
            return shapes;
        }
    }
}

/// The calls that a function makes, each with its scalar arguments and the extents of its arrays.
pub fn calls_of(function: &Function, context: &Context) -> Vec<(FunctionId, Vec<Operand>)> {
    let mut simplifier = Simplifier::new(function, context);
    function.params.iter().for_each(|&param| _ = simplifier.bind_param(param, &[]));
    simplifier.block(&function.body);
    simplifier.calls
}

/// Also tells whether a rule has left work for another walk.
fn walk(function: &mut Function, context: &Context) -> (ResultShapes, bool) {
    let mut simplifier = Simplifier::new(function, context);
    let params: Vec<Var> = function.params.iter().map(|&param| simplifier.bind_param(param, &[])).collect();
    let results = simplifier.block(&function.body);
    let shapes = simplifier.result_shapes(&params, &results);
    let stmts = std::mem::take(&mut simplifier.scopes[0].stmts);
    (function.vars, function.params, function.body) = (simplifier.vars, params, Block { stmts, results });
    remove_dead_code(function, context);
    (shapes, simplifier.unfinished)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScopeKind {
    /// Runs at most once for each run of the scope around it.
    Branch,
    /// The body of a sequential loop or of an operator.
    Repeated,
    /// The body of a parallel loop, with its index.
    Par(Var),
}

struct Scope {
    kind: ScopeKind,
    /// Tells it from the other scopes that have had its depth.
    serial: usize,
    stmts: Vec<Stmt>,
    /// The source loops whose work has moved into it.
    origins: Vec<OriginId>,
}

/// What makes two statements give the same values.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Op(Op),
    Sum(ScalarType, Linear),
    /// The hash of a statement with blocks, which only suggests a match.
    Fingerprint(u64),
}

/// Where a statement has been put.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    serial: usize,
    position: usize,
}

struct Simplifier<'a> {
    context: &'a Context<'a>,
    vars: Vars,
    /// What each variable of the code that is being walked has become.
    renamed: Vec<Option<Operand>>,
    /// The depth of the scope that binds each new variable.
    depths: Vec<usize>,
    scopes: Vec<Scope>,
    scopes_opened: usize,
    /// The depths of the open scopes that repeat.
    loops: Vec<usize>,
    available: FxHashMap<Key, Place>,
    facts: Facts,
    arrays: FxHashMap<Var, Rc<Array>>,
    updates: Updates,
    /// The arrays whose storage an update has taken over by now. A new read of one would force a copy.
    overwritten: FxHashSet<Var>,
    /// The axes of old loop parameters whose extents are known to change.
    varying_axes: FxHashSet<(Var, usize)>,
    /// The operators of the scans in the open parallel loops, by each scan's first old result.
    scans: FxHashMap<Var, (Monoid, tiny::Packing)>,
    /// Whether tiny parallel loops are unrolled here.
    unrolls: bool,
    /// How many loops are being walked again over a new index space, one within another.
    reindexings: usize,
    unfinished: bool,
    /// See [`calls_of`].
    calls: Vec<(FunctionId, Vec<Operand>)>,
}

impl<'a> Simplifier<'a> {
    fn new(function: &Function, context: &'a Context<'a>) -> Self {
        let count = function.vars.count();
        Self {
            context,
            vars: function.vars.clone(),
            renamed: vec![None; count],
            depths: vec![0; count],
            scopes: vec![Scope { kind: ScopeKind::Branch, serial: 0, stmts: Vec::new(), origins: Vec::new() }],
            scopes_opened: 0,
            loops: Vec::new(),
            available: FxHashMap::default(),
            facts: Facts::new(count),
            arrays: FxHashMap::default(),
            updates: Updates::of(function, context),
            overwritten: FxHashSet::default(),
            varying_axes: FxHashSet::default(),
            scans: FxHashMap::default(),
            unrolls: true,
            reindexings: 0,
            unfinished: false,
            calls: Vec::new(),
        }
    }

    fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    fn depth_of(&self, value: impl Into<Operand>) -> usize {
        value.into().as_var().map_or(0, |var| self.depths[var.index()])
    }

    /// Whether a value from a scope that has just been closed is still in sight.
    fn is_visible(&self, value: impl Into<Operand>) -> bool {
        self.depth_of(value) <= self.depth()
    }

    fn is_par_index(&self, var: Var) -> bool {
        self.scopes[self.depth_of(var)].kind == ScopeKind::Par(var)
    }

    /// How many loops lie around the open scope at `depth`.
    fn loops_around(&self, depth: usize) -> usize {
        self.loops.partition_point(|&start| start <= depth)
    }

    /// The scope around the outermost loop that `op` does not depend on, or else the current one.
    fn outermost_depth(&self, op: &Op) -> usize {
        let mut needed = 0;
        op.for_each_direct_use(&mut |var| needed = needed.max(self.depth_of(var)));
        self.loops.get(self.loops_around(needed)).map_or(self.depth(), |start| start - 1)
    }

    /// Whether an operation that gives a `ty` may run where its result is not wanted. Under a
    /// derivative it may not: a zero adjoint times an infinite slope is a NaN.
    fn may_speculate(&self, ty: ScalarType) -> bool {
        !(ty.is_float() && self.context.before_differentiation)
    }

    fn open(&mut self, kind: ScopeKind) {
        self.scopes_opened += 1;
        self.scopes.push(Scope { kind, serial: self.scopes_opened, stmts: Vec::new(), origins: Vec::new() });
        self.loops.extend((kind != ScopeKind::Branch).then_some(self.depth()));
        self.facts.open();
    }

    fn close(&mut self, results: Vec<Operand>) -> Block {
        let scope = self.scopes.pop().expect("a scope is open");
        self.loops.truncate(self.loops_around(self.depth()));
        self.facts.close();
        Block { stmts: scope.stmts, results }
    }

    /// The innermost open parallel loop.
    fn enclosing_par(&mut self) -> Option<&mut Scope> {
        let depth = self.loops.iter().rev().find(|&&depth| matches!(self.scopes[depth].kind, ScopeKind::Par(_)))?;
        Some(&mut self.scopes[*depth])
    }

    /// Notes that the work of some source loops is done here.
    fn credit(&mut self, origins: &[OriginId]) {
        if let Some(scope) = self.enclosing_par() {
            crate::rewrite::join_origins(&mut scope.origins, origins);
        }
    }

    fn fresh_at(&mut self, ty: Type, depth: usize) -> Var {
        self.renamed.push(None);
        self.depths.push(depth);
        self.facts.declare(ty.elem);
        self.vars.fresh(ty)
    }

    fn fresh(&mut self, ty: Type) -> Var {
        self.fresh_at(ty, self.depth())
    }

    fn emit_at(&mut self, op: Op, types: &[Type], depth: usize) -> Vec<Var> {
        let results: Vec<Var> = types.iter().map(|&ty| self.fresh_at(ty, depth)).collect();
        self.scopes[depth].stmts.push(Stmt { results: results.clone(), op });
        results
    }

    fn emit(&mut self, op: Op, types: &[Type]) -> Vec<Var> {
        self.emit_at(op, types, self.depth())
    }

    fn bind(&mut self, old: Var, new: Operand) {
        self.renamed[old.index()] = Some(new);
        if let Some(var) = new.as_var().filter(|_| self.updates.is_updated(old)) {
            self.updates.mark_updated(var);
        }
    }

    fn bind_all(&mut self, old: &[Var], new: &[Operand]) {
        old.iter().zip(new).for_each(|(&old, &new)| self.bind(old, new));
    }

    /// Gives a parameter of the current scope a new name. `shape` has what is known of its extents.
    fn bind_param(&mut self, old: Var, shape: &[Option<Operand>]) -> Var {
        let new = self.fresh(self.vars[old]);
        self.bind(old, new.into());
        self.describe(new, shape, Source::Unknown);
        new
    }

    fn operand(&self, old: impl Into<Operand>) -> Operand {
        let old = old.into();
        self.facts.canonical(old.as_var().and_then(|var| self.renamed[var.index()]).unwrap_or(old))
    }

    fn operands(&self, old: &[Operand]) -> Vec<Operand> {
        old.iter().map(|&operand| self.operand(operand)).collect()
    }

    fn array(&self, old: Var) -> Var {
        array_var(self.operand(old))
    }

    /// A copy of an operation without blocks, on the new operands.
    fn renamed_op(&self, op: &Op) -> Op {
        let mut op = op.clone();
        op.map_direct_uses(&mut |var| self.operand(var));
        op
    }

    fn types(&self, vars: &[Var]) -> Vec<Type> {
        vars.iter().map(|&var| self.vars[var]).collect()
    }

    /// Walks a block's statements into the current scope, and gives its results.
    fn block(&mut self, block: &Block) -> Vec<Operand> {
        block.stmts.iter().for_each(|stmt| self.stmt(stmt));
        self.operands(&block.results)
    }

    /// Walks a lambda's body into the current scope.
    fn apply(&mut self, lambda: &Lambda, args: &[Operand]) -> Vec<Operand> {
        self.bind_all(&lambda.params, args);
        self.block(&lambda.body)
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let old = &stmt.results[..];
        let values = match &stmt.op {
            Op::Prim(prim, args) => vec![self.prim(*prim, &self.operands(args))],
            Op::Dim(array, axis) => vec![self.extent(self.array(*array), *axis)],
            Op::Index(array, indices) => vec![self.index(self.array(*array), &self.operands(indices))],
            Op::View(..) | Op::Flatten(_) | Op::Update { .. } | Op::Stack(_) | Op::Constant(_) | Op::Blank(_) => {
                vec![self.make_array(self.renamed_op(&stmt.op), self.vars[old[0]]).into()]
            }
            Op::Check(check) => return self.check(check, &stmt.op),
            Op::If { condition, then, otherwise } => self.branch(self.operand(*condition), then, otherwise, old),
            Op::Loop(repeat) => self.repeat(repeat, old),
            Op::Par(par) => self.par(par, old),
            Op::Scan { values, .. } => self.scan(values, old),
            Op::Call(callee, args) => self.call(*callee, self.operands(args), old),
            Op::Opaque(value) => {
                self.emit_unknown(self.renamed_op(&stmt.op), old, &[self.known_shape(self.operand(*value))])
            }
            Op::Scratch(length) => {
                self.emit_unknown(self.renamed_op(&stmt.op), old, &[vec![Some(self.operand(*length))]])
            }
            Op::Emit { .. } | Op::Load(..) | Op::Store { .. } | Op::CallC { .. } | Op::Tunable { .. } => {
                self.emit_unknown(self.renamed_op(&stmt.op), old, &[])
            }
            Op::Derivative(derivative) => self.derivative(derivative, old),
            Op::CustomAdjoint { primal, adjoint, tape, args } => {
                let args = self.operands(args);
                let (primal, shapes) = self.lambda(primal, &args);
                let adjoint = self.lambda(adjoint, &[]).0;
                self.emit_unknown(Op::CustomAdjoint { primal, adjoint, tape: *tape, args }, old, &shapes[*tape..])
            }
        };
        self.bind_all(old, &values);
    }

    /// Emits an operation of whose results only parts of the `shapes` are known.
    fn emit_unknown(&mut self, op: Op, old: &[Var], shapes: &[Vec<Option<Operand>>]) -> Vec<Operand> {
        let results = self.emit_shared(op, &self.types(old), old);
        for (at, &result) in results.iter().enumerate() {
            self.describe(result, shapes.get(at).map_or(&[], Vec::as_slice), Source::Unknown);
        }
        results.into_iter().map(Operand::Var).collect()
    }

    fn check(&mut self, check: &Check, op: &Op) {
        let condition = self.operand(check.condition);
        if condition != true.into() {
            self.emit(self.renamed_op(op), &[]);
            self.assume(condition, true);
        }
    }

    /// Takes a condition to have the value `truth`, and so gives the integers that it equates one name.
    fn assume(&mut self, condition: Operand, truth: bool) {
        self.facts.assume(condition, truth);
        let mut conjuncts = vec![condition];
        for _ in 0..raido_ir::MAX_RANK * 2 {
            let Some(conjunct) = conjuncts.pop() else { break };
            match (self.facts.definition(conjunct), truth) {
                (Some((Prim::And, [a, b, _])), true) | (Some((Prim::Or, [a, b, _])), false) => conjuncts.extend([a, b]),
                (Some((Prim::Eq, [a, b, _])), true) | (Some((Prim::Ne, [a, b, _])), false) => self.equate(a, b),
                _ => {}
            }
        }
    }

    fn equate(&mut self, a: Operand, b: Operand) {
        let mut names = [self.facts.canonical(a), self.facts.canonical(b)];
        names.sort_by_key(|&name| (self.depth_of(name), name.as_var()));
        let [kept, Operand::Var(dropped)] = names else { return };
        // Fusion looks for reads at a parallel loop's own index.
        let is_index = self.is_par_index(dropped);
        // A scan that is yet to come must not be made to depend on another.
        let could_chain = !self.scans.is_empty() && self.depth_of(kept) > 0;
        if kept != dropped.into() && !could_chain && self.vars[dropped].elem.is_integer() && !is_index {
            self.facts.replace(dropped, kept);
        }
    }

    fn call(&mut self, callee: FunctionId, args: Vec<Operand>, old: &[Var]) -> Vec<Operand> {
        let passed = |&arg: &Operand| match self.vars.type_of(arg).is_array() {
            true => self.shape(arg),
            false => vec![self.facts.canonical(arg)],
        };
        self.calls.push((callee, args.iter().flat_map(passed).collect()));
        let summary = self.context.summary(callee);
        let known = |extent: &Option<Extent>| {
            extent.map(|extent| match extent {
                Extent::Constant(value) => value.into(),
                Extent::Param(param) => args[param],
                Extent::Axis(param, axis) => self.extent(array_var(args[param]), axis),
            })
        };
        let shapes: Vec<Vec<_>> = summary.shapes.iter().map(|shape| shape.iter().map(known).collect()).collect();
        args.iter().enumerate().filter(|(param, _)| summary.updates(*param)).for_each(|(_, &arg)| self.overwrite(arg));
        self.emit_unknown(Op::Call(callee, args), old, &shapes)
    }

    fn result_shapes(&self, params: &[Var], results: &[Operand]) -> ResultShapes {
        let mut sources = FxHashMap::default();
        for (at, &param) in params.iter().enumerate() {
            sources.insert(param.into(), Extent::Param(at));
            for (axis, extent) in self.shape(param).into_iter().enumerate() {
                sources.entry(extent).or_insert(Extent::Axis(at, axis));
            }
        }
        let describe = |extent: Operand| extent.as_const().map(Extent::Constant).or(sources.get(&extent).copied());
        results.iter().map(|&result| self.shape(result).into_iter().map(describe).collect()).collect()
    }

    /// Simplifies a lambda whose first parameters have the shapes of `args`; gives its results' shapes too.
    fn lambda(&mut self, lambda: &Lambda, args: &[Operand]) -> (Lambda, Vec<Vec<Option<Operand>>>) {
        self.open(ScopeKind::Branch);
        let mut params = Vec::new();
        for (at, &param) in lambda.params.iter().enumerate() {
            let shape = args.get(at).map_or(Vec::new(), |&arg| self.known_shape(arg));
            params.push(self.bind_param(param, &shape));
        }
        let results = self.block(&lambda.body);
        let shapes: Vec<_> = results.iter().map(|&result| self.shape(result)).collect();
        let body = self.close(results);
        let visible = |extent| self.is_visible(extent).then_some(extent);
        (Lambda { params, body }, shapes.into_iter().map(|shape| shape.into_iter().map(visible).collect()).collect())
    }

    fn derivative(&mut self, derivative: &Derivative, old: &[Var]) -> Vec<Operand> {
        let (point, seeds) = (self.operands(&derivative.point), self.operands(&derivative.seeds));
        let (function, shapes) = self.lambda(&derivative.function, &point);
        self.emit_unknown(Op::Derivative(Derivative { mode: derivative.mode, function, point, seeds }), old, &shapes)
    }
}

fn array_var(value: Operand) -> Var {
    value.as_var().expect("no constant has an array's type")
}
