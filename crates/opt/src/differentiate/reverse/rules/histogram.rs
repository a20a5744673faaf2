//! Scatters, and histograms of products and extremes. A reduction is a histogram with one bin.
//!
//! **Scatter.** A place that is written passes its adjoint to the one value that stayed there, and
//! none to the target. Scattering the positions of the values in the same way shows which that was.
//!
//! **Minimum and maximum.** A bin's adjoint goes to the first operand that equals its result, the
//! target before any value.
//!
//! **Product.** An operand `x` gets the bin's adjoint times the product of the other operands. With
//! `p` the product of the bin's non-zero operands, `c` the number of its zeros and `z` their sum:
//!
//! | | `c = 0` | `c = 1` | `c = 2` | more |
//! |---|---|---|---|---|
//! | `x ≠ 0` | `p / x` | `z · p / x` | 0 | 0 |
//! | `x = 0` | | `p` | `(z - x) · p` | 0 |
//!
//! `z` is zero, but its derivative is not, which makes second derivatives right. Integers cannot
//! divide a product that has wrapped, and take the general rule.

use raido_ir::{Builder, Monoid, Op, Operand, Prim, Scalar, ScalarType, Sink, Type, Var};

use super::Rules;
use crate::differentiate::build::{
    accumulate, array, cell, chosen, emit, guarded, in_bounds, monoid, operands, par, rows, zero, zeros,
};
use crate::differentiate::expr::{Expr, e, select};
use crate::differentiate::operator::cellwise;

#[derive(Clone, Copy)]
pub enum Special {
    Extreme,
    Product,
}

/// A histogram of scalars that has run.
pub struct Bins<'a> {
    /// An array for each axis of the bins.
    pub indices: &'a [Var],
    pub values: Var,
    pub initial: Operand,
    pub total: Var,
}

impl Rules<'_> {
    pub(super) fn histogram(
        &mut self,
        results: &[Var],
        targets: Vec<Var>,
        combine: Option<Monoid>,
        indices: &[Var],
        values: &[Var],
    ) {
        let flags = self.activity.flags(results);
        let special = combine.as_ref().and_then(|monoid| Special::of(self.b, monoid));
        let handle = self.b.fresh(self.b.vars[targets[0]]);
        let length = self.b.dim(values[0], 0);
        let args = operands(&[chosen(&targets, &flags), chosen(values, &flags)].concat());
        let totals = par(self.b, length, vec![Sink::Accumulate { handle, targets, combine }], |b, index| {
            let (indices, values) = (rows(b, indices, index), rows(b, values, index));
            emit(b, handle, indices, values);
            Vec::new()
        });
        let bins = Bins { indices, values: values[0], initial: args[0], total: totals[0] };
        self.conclude(results, &flags, &totals, &args, |b, seeds| match special {
            Some(special) => special.adjoint(b, &bins, seeds[0]),
            None => scatter_adjoint(b, indices, length, seeds),
        });
    }
}

/// The adjoints of the targets, and then of the values.
fn scatter_adjoint(b: &mut Builder, indices: &[Var], length: Operand, seeds: &[Operand]) -> Vec<Operand> {
    let mut bounds = b.shape(seeds[0]);
    bounds.truncate(indices.len());
    let blank = b.push_one(Op::Blank(bounds.clone()), Type::array(ScalarType::I64, indices.len()));
    let writers = accumulate(b, blank, None, length, |b, index| (rows(b, indices, index), index));
    let (mut targets, mut values) = (Vec::new(), Vec::new());
    for &seed in seeds {
        let ty = b.type_of(seed).elem;
        let row_shape = b.shape(seed).split_off(indices.len());
        values.push(b.tabulate(&[&[length], &row_shape[..]].concat(), &[], |b, at| {
            let place = rows(b, indices, at[0]);
            guarded(b, in_bounds(&place, &bounds), &[zero(ty)], |b| {
                let writer = cell(b, writers, &place);
                let part = cell(b, seed, &[&place, &at[1..]].concat());
                vec![select(e(writer).equals(at[0]), part, zero(ty)).build(b)]
            })[0]
        }));
        let nothing = zeros(b, ty, &row_shape);
        targets.push(accumulate(b, array(seed), None, length, |b, index| (rows(b, indices, index), nothing)).into());
    }
    [targets, values].concat()
}

impl Special {
    pub fn of(b: &Builder, monoid: &Monoid) -> Option<Self> {
        let [neutral] = monoid.neutral[..] else { return None };
        let ty = b.type_of(neutral);
        match cellwise(monoid, 0).filter(|_| !ty.is_array())? {
            Prim::Min | Prim::Max => Some(Self::Extreme),
            Prim::Mul if ty.elem.is_float() => Some(Self::Product),
            _ => None,
        }
    }

    /// The adjoints of the initial bins and of the values.
    pub fn adjoint(self, b: &mut Builder, bins: &Bins, seed: Operand) -> Vec<Operand> {
        let ty = b.type_of(seed).elem;
        match self {
            Self::Extreme => {
                let last = Operand::index(i64::MAX);
                let first = bins.tally(b, Prim::Min, last, |b, value, position, bin| {
                    select(e(value).equals(cell(b, bins.total, bin)), position, last)
                });
                bins.distribute(b, |b, _, position, bin| {
                    select(e(cell(b, first, bin)).equals(position), cell(b, seed, bin), zero(ty))
                })
            }
            Self::Product => {
                let one = Operand::Const(Scalar::from_int(ty, 1));
                let is_zero = |value| e(value).equals(0);
                let non_zero = |value| select(is_zero(value), one, value);
                let product = bins.tally(b, Prim::Mul, one, |_, value, _, _| non_zero(value));
                let count = bins.tally(b, Prim::Add, Operand::index(0), |_, value, _, _| select(is_zero(value), 1, 0));
                let sum = bins.tally(b, Prim::Add, zero(ty), |_, value, _, _| select(is_zero(value), value, 0));
                bins.distribute(b, |b, value, _, bin| {
                    let [p, c, z, seed] = [product, count, sum, seed].map(|table| cell(b, table, bin));
                    let other_zeros = e(c) - select(is_zero(value), 1, 0);
                    let vanishing = select(other_zeros.clone().equals(1), e(z) - select(is_zero(value), value, 0), 0);
                    e(seed) * select(other_zeros.equals(0), one, vanishing) * (e(p) / non_zero(value))
                })
            }
        }
    }
}

/// A formula in one operand, its position and its bin. The initial bins have the position -1.
trait PerOperand: Fn(&mut Builder, Operand, Operand, &[Operand]) -> Expr {}

impl<F: Fn(&mut Builder, Operand, Operand, &[Operand]) -> Expr> PerOperand for F {}

impl Bins<'_> {
    fn of_initial(&self, b: &mut Builder, formula: &impl PerOperand) -> Operand {
        let shape = b.shape(self.initial);
        b.tabulate(&shape, &[], |b, bin| {
            let value = cell(b, self.initial, bin);
            formula(b, value, Operand::index(-1), bin).build(b)
        })
    }

    /// The bin of one value, and the formula for it; `outside` where it has none.
    fn of_value(
        &self,
        b: &mut Builder,
        position: Operand,
        outside: Operand,
        formula: &impl PerOperand,
    ) -> (Vec<Operand>, Operand) {
        let bin = rows(b, self.indices, position);
        let shape = b.shape(self.initial);
        let inside = |b: &mut Builder| {
            let value = cell(b, self.values, &[position]);
            vec![formula(b, value, position, &bin).build(b)]
        };
        let result = guarded(b, in_bounds(&bin, &shape), &[outside], inside)[0];
        (bin, result)
    }

    /// Combines a formula over the operands of each bin.
    fn tally(
        &self,
        b: &mut Builder,
        prim: Prim,
        neutral: Operand,
        formula: impl Fn(&mut Builder, Operand, Operand, &[Operand]) -> Expr,
    ) -> Operand {
        let start = self.of_initial(b, &formula);
        let length = b.dim(self.values, 0);
        let monoid = monoid(b, prim, neutral);
        let place = |b: &mut Builder, position| self.of_value(b, position, neutral, &formula);
        if self.indices.is_empty() {
            let rest = par(b, length, vec![Sink::Reduce(monoid)], |b, position| vec![place(b, position).1])[0];
            e(start).binary(prim, rest).build(b)
        } else {
            accumulate(b, array(start), Some(monoid), length, place).into()
        }
    }

    /// A formula for the initial bins, and for the values.
    fn distribute(
        &self,
        b: &mut Builder,
        formula: impl Fn(&mut Builder, Operand, Operand, &[Operand]) -> Expr,
    ) -> Vec<Operand> {
        let shape = b.shape(self.values);
        let nothing = zero(b.vars[self.values].elem);
        vec![
            self.of_initial(b, &formula),
            b.tabulate(&shape, &[], |b, at| self.of_value(b, at[0], nothing, &formula).1),
        ]
    }
}
