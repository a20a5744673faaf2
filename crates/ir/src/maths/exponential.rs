//! The exponentials and the hyperbolic functions.
//!
//! All write `x = k ln 2 + r` with an integer `k` and `|r| ≤ ln 2 / 2`, so that `e^x = 2^k e^r`.

use std::f64::consts::{LN_2, LOG2_E};

use super::float::{Constant, Float};
use super::machine::Machine;
use super::pair::Pair;
use super::polynomials::{EXP, EXP_FINE, EXP2, TANH};
use super::real::Real;
use crate::Math;

/// An integer `k`, held in the low bits of a float so that `2^k` takes no conversion.
#[derive(Clone, Copy)]
pub struct Exponent<M: Machine, F: Float>(Real<M, F>);

impl<M: Machine, F: Float> Exponent<M, F> {
    /// Holds the bias of two floats, one for each factor of [`Self::scale`].
    const OFFSET: f64 = F::ROUNDER + 2.0 * F::BIAS as f64;

    pub fn nearest(x: Real<M, F>) -> Self {
        Self(x + Self::OFFSET)
    }

    pub fn nearest_product(x: Real<M, F>, factor: f64) -> Self {
        Self(x.fma(factor, Self::OFFSET))
    }

    pub fn value(self) -> Real<M, F> {
        self.0 - Self::OFFSET
    }

    /// `2^k`, which has to be a normal number.
    pub fn power(self) -> Real<M, F> {
        ((self.0.bits() - F::BIAS) << F::FRACTION).real()
    }

    /// `2^k x` for a `k` of up to twice the normal range. In two steps it overflows and underflows as it should.
    pub fn scale(self, x: Real<M, F>) -> Real<M, F> {
        let whole = self.0.bits();
        let half = whole >> 1;
        x * (half << F::FRACTION).real() * ((whole - half) << F::FRACTION).real()
    }
}

/// A binary exponent well past overflow and underflow, which [`Exponent::scale`] still takes.
pub fn saturation<F: Float>() -> f64 {
    1.5 * F::BIAS as f64
}

/// Below this, `2^k` is finite.
fn unscaled_limit<F: Float>() -> f64 {
    F::BIAS as f64 * LN_2
}

/// Past this, `e^-x` is lost beside 1.
fn negligible_limit<F: Float>() -> f64 {
    f64::from(F::FRACTION + 4) * LN_2
}

/// `k` and `r`.
fn reduce<M: Machine, F: Float>(x: Real<M, F>) -> (Exponent<M, F>, Real<M, F>) {
    let exponent = Exponent::nearest_product(x, LOG2_E);
    let k = exponent.value();
    let (ln2_high, ln2_low) = Constant::LN_2.parts::<F>();
    (exponent, k.fma(-ln2_low, k.fma(-ln2_high, x)))
}

pub fn exp<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let limit = saturation::<F>() * LN_2;
    let (exponent, r) = reduce(x.at_least(-limit).at_most(limit));
    exponent.scale(r.polynomial(&EXP).fma(r, 1.0).fma(r, 1.0))
}

pub fn exp2<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let limit = saturation::<F>();
    let (exponent, fraction) = exp2_parts(x.at_least(-limit).at_most(limit), F::pick(EXP2.single, EXP2.double));
    exponent.scale(fraction)
}

/// `k` and `2^(x - k)`, by a polynomial of the form of [`EXP2`].
pub fn exp2_parts<M: Machine, F: Float>(x: Real<M, F>, coefficients: &[f64]) -> (Exponent<M, F>, Real<M, F>) {
    let exponent = Exponent::nearest(x);
    let r = x - exponent.value();
    (exponent, r.horner(coefficients).fma(r, 1.0))
}

/// `k` and `e^r - 1` for the argument `x + low`, with a few bits to spare. The pair is not normalised.
fn reduce_finely<M: Machine, F: Float>(x: Real<M, F>, low: Option<Real<M, F>>) -> (Exponent<M, F>, Pair<M, F>) {
    let exponent = Exponent::nearest_product(x, LOG2_E);
    let k = exponent.value();
    let (ln2_high, ln2_low) = Constant::LN_2.parts::<F>();
    let r = k.fma(-ln2_high, x);
    let r_low = low.map_or_else(|| k * -ln2_low, |low| k.fma(-ln2_low, low));
    let (square, series) = (r * r, r.polynomial(&EXP_FINE));
    let correction = square.fma(series, r).fma(r_low, r_low);
    (exponent, Pair { high: r, low: square.fma(series, correction) })
}

/// `k` and `e^r`, with a few bits to spare. The pair is not normalised.
pub fn exp_pair<M: Machine, F: Float>(x: Pair<M, F>) -> (Exponent<M, F>, Pair<M, F>) {
    let (exponent, excess) = reduce_finely(x.high, Some(x.low));
    (exponent, Pair::ordered_sum(1.0, excess.high).plus(excess.low))
}

/// `e^x - 1 = (2^k - 1) + 2^k (e^r - 1)`, where `2^k` is normal. The pair is not normalised.
fn expm1_pair<M: Machine, F: Float>(x: Real<M, F>) -> Pair<M, F> {
    let (exponent, excess) = reduce_finely(x, None);
    let power = exponent.power();
    Pair::ordered_sum(power - 1.0, power * excess.high).plus_product(power, excess.low)
}

pub fn expm1<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let value = expm1_pair(x.at_least(-negligible_limit::<F>())).rounded().with_sign_of(x);
    value.provided(x.below(unscaled_limit::<F>()), || Real::libm(Math::Expm1, [x]))
}

/// With `m = e^|x| - 1`, `2 sinh |x| = m + m / (m + 1)`, in which nothing cancels.
pub fn sinh<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let size = x.abs();
    let m = expm1_pair(size).normalised();
    let ratio = m / Pair::sum(m.high, 1.0).plus(m.low);
    let twice = Pair::ordered_sum(m.high, ratio.high).plus(m.low + ratio.low).rounded();
    (twice * 0.5).with_sign_of(x).provided(size.below(unscaled_limit::<F>()), || Real::libm(Math::Sinh, [x]))
}

pub fn cosh<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let size = x.abs();
    let (exponent, excess) = reduce_finely(size, None);
    let power = exponent.power();
    let growth = power.fma(excess.rounded(), power);
    growth.fma(0.5, 0.5 / growth).provided(size.below(unscaled_limit::<F>()), || Real::libm(Math::Cosh, [x]))
}

/// `tanh |x| = 1 - 2 / (e^|2x| + 1)`, but for a polynomial near zero, where that would cancel.
pub fn tanh<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (size, square) = (x.abs(), x * x);
    let near = (size * square).fma(square.polynomial(&TANH), size);
    let (exponent, r) = reduce((size + size).at_most(negligible_limit::<F>()));
    let power = exponent.power();
    let sum = (power * r).fma(r.polynomial(&EXP).fma(r, 1.0), power + 1.0);
    size.below(0.625).select(near, -2.0 / sum + 1.0).with_sign_of(x)
}
