//! Powers and roots.
//!
//! `x^y = e^(y ln x)` magnifies the error of the logarithm by up to the range of the exponent, so the
//! logarithm is carried further than the result. Before its last rounding the power is close enough
//! to round to the true value whenever that is a float.

use std::f64::consts::LN_2;

use super::exponential::{Exponent, exp_pair, exp2_parts, saturation};
use super::float::{Constant, Float};
use super::logarithm::decompose;
use super::machine::Machine;
use super::pair::Pair;
use super::polynomials::{CBRT, POW_LOG, WIDE_EXP2, WIDE_LOG2};
use super::real::Real;
use crate::Math;

pub fn pow<M: Machine, F: Float>(x: Real<M, F>, y: Real<M, F>) -> Real<M, F> {
    let size = if F::SINGLE { pow_in_doubles(x.abs(), y) } else { pow_in_pairs(x.abs(), y) };
    // This is `x`, or a NaN if `y` is not finite: one test then covers both.
    let probe = y.fma(0.0, x);
    size.provided(probe.is_positive_normal(), || {
        let usual = probe.abs().is_positive_normal() | probe.equals(0.0);
        pow_of_nonpositive(x, y, size).provided(usual, || Real::libm(Math::Pow, [x, y]))
    })
}

/// `x^y` for a finite `y` and a zero or negative `x`, given `|x|^y` for the latter.
fn pow_of_nonpositive<M: Machine, F: Float>(x: Real<M, F>, y: Real<M, F>, size: Real<M, F>) -> Real<M, F> {
    let of_zero = y.equals(0.0).select(1.0, y.below(0.0).select::<F>(f64::INFINITY, 0.0));
    let zero = x.equals(0.0);
    let size = zero.select(of_zero, size);
    let past_even = (y * 0.5).round().fma(-2.0, y).abs();
    let unless_odd = (zero | past_even.equals(0.0)).select(size, f64::NAN);
    past_even.equals(1.0).select(size.with_sign_of(x), unless_odd)
}

/// The `f32` power of a positive normal number. The last conversion overflows and underflows as it should.
fn pow_in_doubles<M: Machine, F: Float>(x: Real<M, F>, y: Real<M, F>) -> Real<M, F> {
    let (e, m) = decompose(x);
    let m = m.convert::<f64>();
    let s = (m - 1.0) / (m + 1.0);
    let log2 = (s * s).horner(WIDE_LOG2).fma(s, e.convert::<f64>());
    let limit = saturation::<F>();
    let (exponent, fraction) = exp2_parts((log2 * y.convert::<f64>()).at_least(-limit).at_most(limit), WIDE_EXP2);
    (fraction * exponent.power()).convert()
}

/// The `f64` power of a positive normal number.
fn pow_in_pairs<M: Machine, F: Float>(x: Real<M, F>, y: Real<M, F>) -> Real<M, F> {
    let log = log_pair(x);
    let Pair { high, low } = Pair::product(log.high, y).plus_product(log.low, y);
    let limit = saturation::<F>() * LN_2;
    let clamped = Pair { high: high.at_least(-limit).at_most(limit), low: high.abs().below(limit).select(low, 0.0) };
    let (exponent, fraction) = exp_pair(clamped);
    exponent.scale(fraction.rounded())
}

/// `ln x = e ln 2 + 2s + s³ (2/3 + s² P(s²))` to about 64 bits, where `s = (m - 1) / (m + 1)`.
fn log_pair<M: Machine, F: Float>(x: Real<M, F>) -> Pair<M, F> {
    let (e, m) = decompose(x);
    let (f, reciprocal) = (m - 1.0, 1.0 / (m + 1.0));
    let s = f * reciprocal;
    let s_low = (-s).fma(f, s.fma(-2.0, f)) * reciprocal;

    let square = Pair::product(s, s);
    let cube = Pair::product(square.high, s).plus_product(square.low, s);
    let (leading, leading_low) = Constant::TWO_THIRDS.parts::<F>();
    let series = square.high.horner(POW_LOG);
    let factor = square.high.fma(series, leading);
    let factor = Pair { high: factor, low: square.high.fma(series, leading - factor) + leading_low };
    // The slope of `2 atanh s` is `2 + 2s² + 2s⁴ + …`.
    let tail = (cube * factor).plus_product(s_low, square.high.horner(&[2.0; 3]));

    let whole = Pair::multiple(e, Constant::LN_2);
    let head = Pair::ordered_sum(whole.high, s + s);
    Pair::ordered_sum(head.high, tail.high).plus(whole.low + head.low + tail.low).normalised()
}

/// Writes `|x| = 2^(3k + j) m` with `|j| ≤ 1`, and refines a guess at `∛(2^j m)` by Newton's method.
pub fn cbrt<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    /// The parabola through `∛½`, 1 and `∛2` at -1, 0 and 1.
    const ROOT_OF_POWER: &[f64] = &[1.0, 0.2331102619553867, 0.02681078793948645];
    const BOOST: u32 = 60;

    let size = x.abs();
    let subnormal = size.below(F::MIN_NORMAL);
    let normal = size * subnormal.select::<F>((1u64 << BOOST) as f64, 1.0);
    let (e, m) = decompose(normal);
    let e = e - subnormal.select::<F>(f64::from(BOOST), 0.0);
    let k = Exponent::nearest_product(e, 1.0 / 3.0);
    let j = k.value().fma(-3.0, e);
    let cube = m * Exponent::nearest(j).power();

    let mut root = m.polynomial(&CBRT) * j.horner(ROOT_OF_POWER);
    for _ in 0..F::pick(1, 2) {
        let square = Pair::product(root, root);
        let excess = square.low.fma(root, square.high.fma(root, -cube));
        root = (excess / square.high).fma(-1.0 / 3.0, root);
    }
    normal.is_positive_normal().select((root * k.power()).with_sign_of(x), x)
}

pub fn hypot<M: Machine, F: Float>(x: Real<M, F>, y: Real<M, F>) -> Real<M, F> {
    let square = x.fma(x, y * y);
    let usual = square.is_positive_normal() | (x.equals(0.0) & y.equals(0.0));
    square.sqrt().provided(usual, || Real::libm(Math::Hypot, [x, y]))
}
