//! The *loop form* of the IR, in which nests are cut up and kernels are held, and the tools that build it.
//!
//! It differs from the IR proper in that arrays are filled by effects:
//!
//! - A `Par` has only `Reduce` sinks. Their monoids, and those of scans, work on scalars in any grouping.
//! - An `Emit` sends scalars to the arrays that [`Targets`] lists for its handle, and changes them in place.
//! - Those arrays come from a `Blank`, or from an `Opaque`, which stands for an array of one's own.
//! - A `Load` remains only where it may see a store. Stores are `Emit`s too.
//! - There are no calls, updates or stacks, and a variable may be bound in more than one block.

use std::ops::{Deref, DerefMut};

use raido_ir::{Axis, Block, Builder, Lambda, Monoid, Op, Operand, Par, Prim, Sink, Stmt, Type, Var, Window};
use rustc_hash::{FxHashMap, FxHashSet};

/// Why some code cannot run on a device, or not in one form, as a phrase.
pub type Refusal = &'static str;

pub type VarSet = FxHashSet<Var>;

/// What a handle stands for.
#[derive(Clone, Debug)]
pub struct Target {
    /// Several only where one operator combines them all.
    pub arrays: Vec<Var>,
    pub combine: Option<Monoid>,
    pub reach: Reach,
}

/// Which cells of a target are sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Each at most once, and none that is out of bounds.
    Filled,
    /// Any, so that indices need a test.
    Tested,
    /// Cells within bounds, which the same iteration may load and store again, in order.
    Memory,
}

impl Target {
    pub fn can_fail(&self) -> bool {
        self.combine.iter().flat_map(|monoid| &monoid.op.body.stmts).any(|stmt| has_check(&stmt.op))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Targets(pub FxHashMap<Var, Target>);

impl Targets {
    /// Visits what an operation reads or writes at any depth, with each handle replaced by what it stands for.
    pub fn for_each_use(&self, op: &Op, visit: &mut impl FnMut(Var)) {
        op.for_each_use(&mut |var| match self.0.get(&var) {
            None => visit(var),
            Some(Target { arrays, combine, .. }) => {
                let captured = combine.clone().map(|monoid| Op::Scan { monoid, values: Vec::new() }.free_vars());
                arrays.iter().copied().chain(captured.into_iter().flatten()).for_each(&mut *visit);
            }
        });
    }

    /// The handles that an operation sends to, at any depth.
    pub fn handles(&self, op: &Op) -> Vec<Var> {
        op.free_vars().into_iter().filter(|var| self.0.contains_key(var)).collect()
    }

    pub fn uses(&self, stmts: &[Stmt]) -> VarSet {
        let mut used = VarSet::default();
        stmts.iter().for_each(|stmt| self.for_each_use(&stmt.op, &mut |var| _ = used.insert(var)));
        used
    }

    /// The statements that `needed` depends on, and those that are `kept` regardless. None of them fills an array.
    pub fn slice(&self, stmts: &[Stmt], mut needed: VarSet, kept: impl Fn(&Op) -> bool) -> Vec<Stmt> {
        let mut slice = Vec::new();
        for stmt in stmts.iter().rev() {
            if kept(&stmt.op) || stmt.results.iter().any(|result| needed.contains(result)) {
                self.for_each_use(&stmt.op, &mut |var| _ = needed.insert(var));
                slice.push(stmt.clone());
            }
        }
        slice.reverse();
        slice
    }

    /// The part of a loop's body that gives its scans their operands, with the scans but with no effect outside.
    pub fn scan_inputs(&self, body: &[Stmt]) -> Vec<Stmt> {
        let end = body.iter().rposition(|stmt| is_scan(&stmt.op)).map_or(0, |last| last + 1);
        let mut inputs = body[..end].to_vec();
        let own = bound_in(&inputs);
        let is_outward = |op: &Op| matches!(op, Op::Emit { handle, .. } if !own.contains(&self[*handle].arrays[0]));
        remove(&mut inputs, &is_outward);
        let mut scanned = VarSet::default();
        inputs.retain(|stmt| {
            let mut depends = false;
            self.for_each_use(&stmt.op, &mut |var| depends |= scanned.contains(&var));
            if depends || is_scan(&stmt.op) {
                scanned.extend(&stmt.results);
                scanned.extend(self.handles(&stmt.op).iter().flat_map(|&handle| &self[handle].arrays));
            }
            !depends || is_scan(&stmt.op)
        });
        inputs
    }
}

impl std::ops::Index<Var> for Targets {
    type Output = Target;

    fn index(&self, handle: Var) -> &Target {
        &self.0[&handle]
    }
}

/// A row or a cell of a target.
#[derive(Clone)]
pub struct Place {
    pub handle: Var,
    pub indices: Vec<Operand>,
}

impl Place {
    pub fn at(&self, index: impl Into<Operand>) -> Self {
        Self { handle: self.handle, indices: [&self.indices[..], &[index.into()]].concat() }
    }
}

/// Builds one host function, and the kernels that share its variables.
#[derive(Default)]
pub struct Code {
    pub builder: Builder,
    pub targets: Targets,
}

impl Deref for Code {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Code {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

macro_rules! binary {
    ($($name:ident: $prim:ident,)*) => {$(
        pub fn $name(&mut self, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
            self.prim(Prim::$prim, &[a.into(), b.into()])
        }
    )*};
}

impl Code {
    binary! {
        plus: Add, minus: Sub, times: Mul, quot: Quot, rem: Rem,
        min: Min, max: Max, lt: Lt, le: Le, and: And, or: Or,
    }

    pub fn ceiling(&mut self, dividend: Operand, divisor: impl Into<Operand> + Copy) -> Operand {
        let padded = self.plus(dividend, divisor);
        let padded = self.minus(padded, 1i64);
        self.quot(padded, divisor)
    }

    pub fn product(&mut self, factors: impl IntoIterator<Item = Operand>) -> Operand {
        let factors = factors.into_iter().filter(|factor| factor.as_int() != Some(1));
        factors.reduce(|product, factor| self.times(product, factor)).unwrap_or(Operand::index(1))
    }

    /// `outer * size + inner`.
    pub fn position(&mut self, outer: impl Into<Operand>, size: i64, inner: impl Into<Operand>) -> Operand {
        let start = self.times(outer, size);
        self.plus(start, inner)
    }

    /// The statements that `build` adds, set aside.
    pub fn aside(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        self.open();
        build(self);
        self.close(Vec::new()).stmts
    }

    pub fn extend(&mut self, stmts: impl IntoIterator<Item = Stmt>) {
        stmts.into_iter().for_each(|stmt| self.push_stmt(stmt));
    }

    /// Adds a copy of cheap statements in which variables are replaced, and gives what becomes of `wanted`.
    pub fn copied(&mut self, stmts: &[Stmt], bindings: &[(Var, Operand)], wanted: &[Operand]) -> Vec<Operand> {
        let (params, args): (Vec<Var>, Vec<Operand>) = bindings.iter().copied().unzip();
        self.inline(&Lambda { params, body: Block { stmts: stmts.to_vec(), results: wanted.to_vec() } }, &args)
    }

    pub fn define(&mut self, var: Var, op: Op) {
        self.push_stmt(Stmt { results: vec![var], op });
    }

    /// A parallel loop without results.
    pub fn each(&mut self, extent: impl Into<Operand>, body: impl FnOnce(&mut Self, Operand)) {
        let index = self.fresh(Type::INDEX);
        let stmts = self.aside(|code| body(code, index.into()));
        self.push_stmt(par(index, extent.into(), stmts, Vec::new(), Vec::new()));
    }

    /// A nest of them.
    pub fn each_cell(&mut self, shape: &[Operand], body: &mut dyn FnMut(&mut Self, &[Operand])) {
        let Some((&extent, rest)) = shape.split_first() else { return body(self, &[]) };
        self.each(extent, |code, index| {
            code.each_cell(rest, &mut |code, inner| body(code, &[&[index], inner].concat()))
        });
    }

    pub fn when(&mut self, condition: Operand, stmts: Vec<Stmt>) {
        self.branch(condition, Block { stmts, results: Vec::new() }, Block::default());
    }

    pub fn fresh_like(&mut self, value: impl Into<Operand>) -> Var {
        let ty = self.type_of(value);
        self.fresh(ty)
    }

    pub fn blank(&mut self, like: impl Into<Operand>, shape: Vec<Operand>) -> Var {
        let ty = Type::array(self.type_of(like).elem, shape.len());
        self.push_one(Op::Blank(shape), ty)
    }

    pub fn handle(&mut self, target: Target) -> Var {
        let handle = self.fresh_like(target.arrays[0]);
        self.targets.0.insert(handle, target);
        handle
    }

    /// The whole of an array that is to be filled.
    pub fn place(&mut self, array: Var) -> Place {
        Place {
            handle: self.handle(Target { arrays: vec![array], combine: None, reach: Reach::Filled }),
            indices: Vec::new(),
        }
    }

    /// Writes a scalar to a cell of an array that is being filled.
    pub fn store(&mut self, array: Var, indices: &[Operand], value: impl Into<Operand>) {
        let place = Place { indices: indices.to_vec(), ..self.place(array) };
        self.send(&place, value.into());
    }

    /// The indices in its source of a cell of a window.
    pub fn through(&mut self, window: &Window, indices: &[Operand]) -> Vec<Operand> {
        let mut position = window.start.clone();
        for (axis, &at) in window.axes.iter().zip(indices) {
            let distance = self.product([at, axis.step]);
            position[axis.source] = self.plus(position[axis.source], distance);
        }
        position
    }

    pub fn cell(&mut self, value: Operand, indices: &[Operand]) -> Operand {
        value.as_var().filter(|_| !indices.is_empty()).map_or(value, |array| self.index(array, indices).into())
    }

    /// Sends a scalar, or each cell of an array.
    pub fn send(&mut self, place: &Place, value: Operand) {
        let shape = self.shape(value);
        self.each_cell(&shape, &mut |code, inner| {
            let values = vec![code.cell(value, inner)];
            code.push(Op::Emit { handle: place.handle, indices: [&place.indices, inner].concat(), values }, &[]);
        });
    }

    /// Merges a loop that holds just one other loop with it, so that a group can share out both.
    pub fn collapse(&mut self, outer: &mut Par) {
        while let Some((Stmt { op: Op::Par(inner), .. }, before)) = outer.body.stmts.split_last()
            && is_map(outer)
            && is_map(inner)
            && before.iter().all(|stmt| is_cheap(&stmt.op) && !has_check(&stmt.op))
            && inner.extent.as_var().is_none_or(|var| var != outer.index && !bound_in(before).contains(&var))
        {
            let (index, extent) = (self.fresh(Type::INDEX), inner.extent);
            let stmts = self.aside(|code| {
                code.define(outer.index, Op::Prim(Prim::Quot, vec![index.into(), extent]));
                code.define(inner.index, Op::Prim(Prim::Rem, vec![index.into(), extent]));
                code.extend(before.iter().chain(&inner.body.stmts).cloned());
            });
            (outer.index, outer.body.stmts) = (index, stmts);
            outer.extent = self.times(outer.extent, extent);
        }
    }
}

/// A parallel loop, with each of its reductions as a monoid and its operands.
pub fn par(
    index: Var,
    extent: Operand,
    stmts: Vec<Stmt>,
    folds: Vec<(Monoid, Vec<Operand>)>,
    results: Vec<Var>,
) -> Stmt {
    let body = Block { stmts, results: folds.iter().flat_map(|(_, values)| values.clone()).collect() };
    let sinks = folds.into_iter().map(|(monoid, _)| Sink::Reduce(monoid)).collect();
    Stmt { results, op: Op::Par(Par { index, extent, body, sinks, origins: Vec::new() }) }
}

/// The cell or row of `array` under `indices`, which has the given shape.
pub fn row(array: Var, indices: &[Operand], shape: &[Operand]) -> Op {
    if shape.is_empty() {
        return Op::Index(array, indices.to_vec());
    }
    let start = [indices, &vec![Operand::index(0); shape.len()]].concat();
    let axes = shape.iter().zip(indices.len()..).map(|(&extent, source)| Axis::along(source, extent)).collect();
    Op::View(array, Window { start, axes })
}

pub fn operands(vars: &[Var]) -> Vec<Operand> {
    vars.iter().map(|&var| var.into()).collect()
}

pub fn vars_of(operands: &[Operand]) -> impl Iterator<Item = Var> {
    operands.iter().filter_map(|operand| operand.as_var())
}

/// Visits every statement at any depth.
pub fn for_each_stmt<'a>(stmts: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in stmts {
        visit(stmt);
        stmt.op.blocks().into_iter().for_each(|block| block.for_each_stmt(visit));
    }
}

pub fn bound_in(stmts: &[Stmt]) -> VarSet {
    let mut bound = VarSet::default();
    for_each_stmt(stmts, &mut |stmt| bound.extend(stmt.results.iter().chain(stmt.op.binders())));
    bound
}

/// Removes statements at any depth.
pub fn remove(stmts: &mut Vec<Stmt>, unwanted: &impl Fn(&Op) -> bool) {
    stmts.retain(|stmt| !unwanted(&stmt.op));
    stmts.iter_mut().flat_map(|stmt| stmt.op.blocks_mut()).for_each(|block| remove(&mut block.stmts, unwanted));
}

pub fn is_scan(op: &Op) -> bool {
    matches!(op, Op::Scan { .. })
}

/// Each scan of a loop's body: its monoid, its operands and its results.
pub fn scans(body: &[Stmt]) -> impl Iterator<Item = (&Monoid, &[Operand], &[Var])> {
    body.iter().filter_map(|stmt| match &stmt.op {
        Op::Scan { monoid, values } => Some((monoid, &values[..], &stmt.results[..])),
        _ => None,
    })
}

/// Each reduction of a loop, likewise.
pub fn reductions<'a>(
    par: &'a Par,
    results: &'a [Var],
) -> impl Iterator<Item = (&'a Monoid, &'a [Operand], &'a [Var])> {
    par.wiring(results).filter_map(|(sink, values, results)| Some((sink.monoid()?, values, results)))
}

/// Whether the iterations of a loop know nothing of each other.
pub fn is_map(par: &Par) -> bool {
    par.sinks.is_empty() && scans(&par.body.stmts).next().is_none()
}

pub fn has_check(op: &Op) -> bool {
    op.contains(|op| matches!(op, Op::Check(_)))
}

pub fn has_loop(op: &Op) -> bool {
    op.contains(|op| matches!(op, Op::Loop(_) | Op::Par(_)))
}

/// Whether an operation is better done again than stored. It may check, but has no other effect.
pub fn is_cheap(op: &Op) -> bool {
    !op.contains(|op| {
        !matches!(op, Op::Prim(..) | Op::Dim(..) | Op::Index(..) | Op::View(..) | Op::Check(_) | Op::If { .. })
    })
}

/// Whether an operation holds a loop that is worth more than one thread.
pub fn is_parallel(op: &Op) -> bool {
    /// The parts of a complex number, or the channels of a colour.
    const FEW: i128 = 4;
    op.contains(|op| matches!(op, Op::Par(par) if par.extent.as_int().is_none_or(|extent| extent > FEW)))
}
