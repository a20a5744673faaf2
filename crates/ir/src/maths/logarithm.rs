//! The logarithms and the inverse hyperbolic functions.
//!
//! All write `x = 2^e m` with `√½ ≤ m < √2`. With `f = m - 1` and `s = f / (2 + f)`, `ln m = 2 atanh s`,
//! and since `2s = f - s f` that is the exact `f` plus a correction of at most a fifth of it.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::float::{Constant, Float};
use super::machine::Machine;
use super::pair::Pair;
use super::polynomials::LOG;
use super::real::Real;
use crate::Math;

/// `e` and `m` for a positive normal number.
pub fn decompose<M: Machine, F: Float>(x: Real<M, F>) -> (Real<M, F>, Real<M, F>) {
    let least = F::bits_of(FRAC_1_SQRT_2);
    let fraction_mask = (1u64 << F::FRACTION) - 1;
    let above_least = x.bits() - least;
    (above_least.exponent_field(), ((above_least & fraction_mask) + least).real())
}

/// `ln x = e ln 2 + f + s slope`.
struct Expansion<M: Machine, F: Float> {
    e: Real<M, F>,
    f: Real<M, F>,
    s: Real<M, F>,
    slope: Real<M, F>,
}

impl<M: Machine, F: Float> Expansion<M, F> {
    fn of(x: Real<M, F>) -> Self {
        let (e, m) = decompose(x);
        let f = m - 1.0;
        let s = f / (m + 1.0);
        let square = s * s;
        Self { e, f, s, slope: square.polynomial(&LOG).fma(square, -f) }
    }

    /// `ln m` times a constant.
    fn fraction_times(&self, constant: Constant) -> Real<M, F> {
        let (high, low) = constant.parts::<F>();
        self.f.fma(high, (self.s * self.slope).fma(high, self.f * low))
    }
}

/// Completes a logarithm that is right for positive normal numbers. Zero and negative arguments
/// occur in ordinary data, so they do not go to the C library.
fn for_any_argument<M: Machine, F: Float>(function: Math, x: Real<M, F>, value: Real<M, F>) -> Real<M, F> {
    value.provided(x.is_positive_normal(), || {
        let zero = x.equals(0.0);
        zero.select(f64::NEG_INFINITY, f64::NAN).provided(zero | x.below(0.0), || Real::libm(function, [x]))
    })
}

pub fn log<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let Expansion { e, f, s, slope } = Expansion::of(x);
    for_any_argument(Math::Log, x, e.fma(LN_2, s.fma(slope, f)))
}

pub fn log2<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let expansion = Expansion::of(x);
    for_any_argument(Math::Log2, x, expansion.e + expansion.fraction_times(Constant::LOG2_E))
}

pub fn log10<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let expansion = Expansion::of(x);
    let whole = Pair::multiple(expansion.e, Constant::LOG10_2);
    let value = Pair::ordered_sum(whole.high, expansion.fraction_times(Constant::LOG10_E)).plus(whole.low);
    for_any_argument(Math::Log10, x, value.rounded())
}

/// `ln (high + low) = ln high + low / high`, for a positive normal `high`.
fn log_of_pair<M: Machine, F: Float>(x: Pair<M, F>) -> Real<M, F> {
    let Expansion { e, f, s, slope } = Expansion::of(x.high);
    let (ln2_high, ln2_low) = Constant::LN_2.parts::<F>();
    e.fma(ln2_high, f + s.fma(slope, e.fma(ln2_low, x.low / x.high)))
}

/// Gives an odd function that starts as `x + c x³` from its value at `|x|`. Where the cube is lost, so
/// would the low bits of `x` be in a pair that holds `1 + x`.
fn odd_extension<M: Machine, F: Float>(x: Real<M, F>, size: Real<M, F>, value: Real<M, F>) -> Real<M, F> {
    size.below(F::pick(2e-4, 1e-8)).select(size, value).with_sign_of(x)
}

/// Below this, a square is finite.
fn square_limit<F: Float>() -> f64 {
    F::pick(1e19, 1e154)
}

pub fn log1p<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let sum = Pair::sum(x, 1.0);
    log_of_pair(sum).with_sign_of(x).provided(sum.high.is_positive_normal(), || Real::libm(Math::Log1p, [x]))
}

/// `ln (x + √(x² + shift))`.
fn log_with_root<M: Machine, F: Float>(x: Real<M, F>, shift: f64) -> Real<M, F> {
    let square = Pair::product(x, x);
    let root = Pair::sum(square.high, shift).plus(square.low).normalised().sqrt();
    log_of_pair(Pair::sum(x, root.high).plus(root.low))
}

pub fn asinh<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let size = x.abs();
    let value = odd_extension(x, size, log_with_root(size, 1.0));
    value.provided(size.below(square_limit::<F>()), || Real::libm(Math::Asinh, [x]))
}

pub fn acosh<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    // Between 0 and 1 the root is a NaN already.
    let usual = x.above(0.0) & x.below(square_limit::<F>());
    log_with_root(x, -1.0).provided(usual, || Real::libm(Math::Acosh, [x]))
}

/// `2 atanh x = ln ((1 + x) / (1 - x))`.
pub fn atanh<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let size = x.abs();
    let ratio = Pair::ordered_sum(1.0, size) / Pair::ordered_sum(1.0, -size);
    odd_extension(x, size, log_of_pair(ratio) * 0.5).provided(size.below(1.0), || Real::libm(Math::Atanh, [x]))
}
