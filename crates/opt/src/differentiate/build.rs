//! Shorthands for the statements that derivatives are made of.

use raido_ir::{
    Axis, Block, Builder, Lambda, Monoid, Op, Operand, Order, Par, Prim, Scalar, ScalarType, Sink, Stmt, Type, Var,
    Window,
};

use super::expr::{Expr, e};

pub fn zero(ty: ScalarType) -> Operand {
    Operand::Const(Scalar::zero(ty))
}

/// A scalar where the shape is empty, as throughout this module.
pub fn zeros(b: &mut Builder, ty: ScalarType, shape: &[Operand]) -> Operand {
    b.tabulate(shape, &[], |_, _| zero(ty))
}

pub fn zeros_like(b: &mut Builder, value: Operand) -> Operand {
    let shape = b.shape(value);
    zeros(b, b.type_of(value).elem, &shape)
}

/// How derivatives of a type are added.
pub fn addition(ty: ScalarType) -> Prim {
    if ty == ScalarType::Bool { Prim::Or } else { Prim::Add }
}

/// The sum of two scalars, or of two arrays of one shape.
pub fn add(b: &mut Builder, left: Operand, right: Operand) -> Operand {
    let shape = b.shape(left);
    b.tabulate(&shape, &[], |b, at| {
        let (left, right) = (cell(b, left, at), cell(b, right, at));
        e(left).binary(addition(b.type_of(left).elem), right).build(b)
    })
}

pub fn operands(vars: &[Var]) -> Vec<Operand> {
    vars.iter().map(|&var| var.into()).collect()
}

pub fn types(b: &Builder, values: &[Operand]) -> Vec<Type> {
    values.iter().map(|&value| b.type_of(value)).collect()
}

pub fn array(value: Operand) -> Var {
    value.as_var().expect("no constant has an array's type")
}

/// The cell or row under `indices`; the value itself where there are none.
pub fn cell(b: &mut Builder, value: impl Into<Operand>, indices: &[Operand]) -> Operand {
    let value = value.into();
    if indices.is_empty() { value } else { b.index(array(value), indices).into() }
}

/// Row `index` of each array.
pub fn rows(b: &mut Builder, arrays: &[Var], index: Operand) -> Vec<Operand> {
    arrays.iter().map(|&array| cell(b, array, &[index])).collect()
}

/// The statement that gives the name `result` to what a window picks.
pub fn load(result: Var, array: Var, window: Window) -> Stmt {
    let op = if window.axes.is_empty() { Op::Index(array, window.start) } else { Op::View(array, window) };
    Stmt { results: vec![result], op }
}

/// The rows of an array in reverse order.
pub fn reversed(b: &mut Builder, array: Var) -> Var {
    let mut window = b.row_window(array, &[]);
    window.start[0] = (e(window.axes[0].extent) - 1).build(b);
    window.axes[0].step = Operand::index(-1);
    b.view(array, window)
}

pub fn extents(axes: &[Axis]) -> Vec<Operand> {
    axes.iter().map(|axis| axis.extent).collect()
}

/// The indices in the array of the cell `at` of a window.
pub fn locate(b: &mut Builder, window: &Window, at: &[Operand]) -> Vec<Operand> {
    let mut indices = window.start.clone();
    for (axis, &index) in window.axes.iter().zip(at) {
        indices[axis.source] = (e(indices[axis.source]) + e(index) * axis.step).build(b);
    }
    indices
}

/// The cells of a window in storage of their own, which does not keep the array alive.
pub fn copy(b: &mut Builder, array: Var, window: &Window) -> Operand {
    b.tabulate(&extents(&window.axes), &[], |b, at| {
        let indices = locate(b, window, at);
        cell(b, array, &indices)
    })
}

pub fn update(b: &mut Builder, array: Var, window: Window, value: Operand) -> Var {
    b.push_one(Op::Update { array, window, value }, b.vars[array])
}

pub fn in_bounds(indices: &[Operand], shape: &[Operand]) -> Expr {
    let inside = |all, (&index, &extent)| all & e(0).at_most(index) & e(index).below(extent);
    indices.iter().zip(shape).fold(e(Operand::from(true)), inside)
}

/// Runs `then` where the condition holds, and else gives `otherwise`.
pub fn guarded(
    b: &mut Builder,
    condition: Expr,
    otherwise: &[Operand],
    then: impl FnOnce(&mut Builder) -> Vec<Operand>,
) -> Vec<Operand> {
    let condition = condition.build(b);
    if condition == true.into() {
        return then(b);
    }
    let then = b.block(then);
    let otherwise = b.block(|_| otherwise.to_vec());
    operands(&b.branch(condition, then, otherwise))
}

pub fn par(
    b: &mut Builder,
    extent: Operand,
    sinks: Vec<Sink>,
    body: impl FnOnce(&mut Builder, Operand) -> Vec<Operand>,
) -> Vec<Var> {
    let index = b.fresh(Type::INDEX);
    let body = b.block(|b| body(b, index.into()));
    b.par(Par { index, extent, body, sinks, origins: Vec::new() })
}

/// A nest of `Par`s that give nothing themselves. The outermost has the sinks.
pub fn for_each_index(
    b: &mut Builder,
    shape: &[Operand],
    sinks: Vec<Sink>,
    body: impl FnOnce(&mut Builder, &[Operand]),
) -> Vec<Var> {
    let indices: Vec<Var> = shape.iter().map(|_| b.fresh(Type::INDEX)).collect();
    shape.iter().for_each(|_| b.open());
    body(b, &operands(&indices));
    let mut results = Vec::new();
    for (axis, (&index, &extent)) in indices.iter().zip(shape).enumerate().rev() {
        let body = b.close(Vec::new());
        let sinks = if axis == 0 { sinks.clone() } else { Vec::new() };
        results = b.par(Par { index, extent, body, sinks, origins: Vec::new() });
    }
    results
}

/// Sinks for results with the shapes of `values`.
pub fn stores_like(b: &mut Builder, values: &[Operand]) -> Vec<Sink> {
    values.iter().map(|&value| Sink::Store { row_shape: b.shape(value) }).collect()
}

/// A commutative operator on scalars.
pub fn monoid(b: &mut Builder, prim: Prim, neutral: Operand) -> Monoid {
    let op = b.lambda(&[b.type_of(neutral); 2], |b, params| vec![b.prim(prim, &operands(params))]);
    Monoid { op, neutral: vec![neutral], order: Order::Commutative }
}

pub fn sum_monoid(b: &mut Builder, ty: ScalarType) -> Monoid {
    monoid(b, addition(ty), zero(ty))
}

/// The inclusive scan of some arrays.
pub fn scan(b: &mut Builder, monoid: Monoid, arrays: &[Var]) -> Vec<Var> {
    let extent = b.dim(arrays[0], 0);
    let sinks = stores_like(b, &monoid.neutral);
    par(b, extent, sinks, |b, index| {
        let values = rows(b, arrays, index);
        let types = types(b, &values);
        operands(&b.push(Op::Scan { monoid, values }, &types))
    })
}

pub fn emit(b: &mut Builder, handle: Var, indices: Vec<Operand>, values: Vec<Operand>) {
    b.push(Op::Emit { handle, indices, values }, &[]);
}

/// Sends the indices and the value that `place` gives for each index below `extent` to `target`.
pub fn accumulate(
    b: &mut Builder,
    target: Var,
    combine: Option<Monoid>,
    extent: Operand,
    place: impl FnOnce(&mut Builder, Operand) -> (Vec<Operand>, Operand),
) -> Var {
    let handle = b.fresh(b.vars[target]);
    par(b, extent, vec![Sink::Accumulate { handle, targets: vec![target], combine }], |b, index| {
        let (indices, value) = place(b, index);
        emit(b, handle, indices, vec![value]);
        Vec::new()
    })[0]
}

/// Gives new names to values, and passes no derivative back to them. It goes with the other custom
/// adjoints, once the derivative has been taken.
pub fn alias(values: Vec<Operand>) -> Op {
    let primal = Lambda { params: Vec::new(), body: Block { stmts: Vec::new(), results: values } };
    Op::CustomAdjoint { primal, adjoint: Lambda::default(), tape: 0, args: Vec::new() }
}

pub fn append(b: &mut Builder, stmts: impl IntoIterator<Item = Stmt>) {
    stmts.into_iter().for_each(|stmt| b.push_stmt(stmt));
}

/// The items whose flag is set.
pub fn chosen<T: Clone>(items: &[T], flags: &[bool]) -> Vec<T> {
    items.iter().zip(flags).filter(|(_, flag)| **flag).map(|(item, _)| item.clone()).collect()
}

/// `items` with those whose flag is set replaced, in order.
pub fn substituted(items: &[Operand], flags: &[bool], replacements: &[Operand]) -> Vec<Operand> {
    let mut replacements = replacements.iter();
    let pick = |(item, &flag)| *if flag { replacements.next().expect("one for each flag") } else { item };
    items.iter().zip(flags).map(pick).collect()
}
