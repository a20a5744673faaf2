//! Recognises the operators that have derivatives of their own.

use raido_ir::{Block, Monoid, Op, Operand, Order, Prim, Sink, Var};

/// The scalar operation that gives one component of a monoid, from the same component of each
/// operand and cell by cell, if that is all that there is to it.
pub fn cellwise(monoid: &Monoid, component: usize) -> Option<Prim> {
    let sides = [monoid.op.params[component], monoid.op.params[monoid.neutral.len() + component]];
    let mut reading = Reading { scopes: vec![&monoid.op.body], indices: Vec::new() };
    let mut result = monoid.op.body.results[component];
    loop {
        let (position, op) = reading.definition(result)?;
        match op {
            Op::Par(par) if par.sinks.iter().all(|sink| matches!(sink, Sink::Store { .. })) => {
                result = par.body.results[position];
                reading.scopes.push(&par.body);
                reading.indices.push(par.index.into());
            }
            Op::Prim(prim, args) if prim.is_commutative() => {
                let [left, right] = [reading.array_behind(args[0])?, reading.array_behind(args[1])?];
                return ([left, right] == sides || [right, left] == sides).then_some(*prim);
            }
            _ => return None,
        }
    }
}

pub fn is_sum(monoid: &Monoid, component: usize) -> bool {
    cellwise(monoid, component) == Some(Prim::Add)
}

/// The order that a monoid on values and their tangents allows.
///
/// Where two operands of `max` tie, the tangent shows which one stood first.
pub fn dual_order(monoid: &Monoid) -> Order {
    let symmetric = |component| matches!(cellwise(monoid, component), Some(Prim::Add | Prim::Mul));
    if (0..monoid.neutral.len()).all(symmetric) { monoid.order } else { monoid.order.min(Order::Associative) }
}

/// A place within a nest of maps.
struct Reading<'a> {
    scopes: Vec<&'a Block>,
    indices: Vec<Operand>,
}

impl<'a> Reading<'a> {
    /// The operation that gives a value, and which of its results that is.
    fn definition(&self, value: Operand) -> Option<(usize, &'a Op)> {
        let mut stmts = self.scopes.iter().flat_map(|block| &block.stmts);
        stmts.find_map(|stmt| Some((stmt.results.iter().position(|&result| value == result.into())?, &stmt.op)))
    }

    /// The variable of which `value` is the cell at the nest's own indices.
    fn array_behind(&self, mut value: Operand) -> Option<Var> {
        let mut indices = &self.indices[..];
        while !indices.is_empty() {
            let (array, taken) = match self.definition(value)?.1 {
                Op::Index(array, taken) => (array, &taken[..]),
                Op::View(array, window) => {
                    let (taken, rest) = window.start.split_at(window.start.len().checked_sub(window.axes.len())?);
                    let mut axes = window.axes.iter().zip(taken.len()..);
                    let is_row = axes.all(|(axis, source)| axis.source == source && axis.step == Operand::index(1));
                    (is_row && rest.iter().all(|&start| start == Operand::index(0))).then_some((array, taken))?
                }
                _ => return None,
            };
            (value, indices) = ((*array).into(), indices.strip_suffix(taken)?);
        }
        value.as_var()
    }
}
