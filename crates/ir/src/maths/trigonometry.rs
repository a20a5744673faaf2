//! The trigonometric functions, of radians and of half turns.
//!
//! All write the angle as `k π/2 + r` with an integer `k` and `|r|` at most about `π/4`. The sine and the
//! cosine of one angle differ only in their last steps, so that a program which wants both pays for one.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::float::{Constant, Float};
use super::machine::Machine;
use super::pair::Pair;
use super::polynomials::{COS, COS_FINE, SIN};
use super::real::{Bits, Real, Truth};
use crate::Math;

type SinCos<M, F> = (Real<M, F>, Real<M, F>);

/// The last two bits of `k`.
#[derive(Clone, Copy)]
struct Quadrant<M: Machine, F: Float> {
    /// Ends in the bits of `k`.
    count: Bits<M, F>,
    /// The last of them, in the place of a sign.
    parity: Bits<M, F>,
}

impl<M: Machine, F: Float> Quadrant<M, F> {
    /// The integer `k` that is nearest to `x * factor`, and its quadrant.
    fn nearest(x: Real<M, F>, factor: f64) -> (Real<M, F>, Self) {
        let rounded = x.fma(factor, F::ROUNDER);
        let count = rounded.bits();
        (rounded - F::ROUNDER, Self { count, parity: count << (F::WIDTH - 1) })
    }

    fn is_odd(self) -> Truth<M> {
        self.parity.has_top_bit()
    }

    fn negate_if_odd(self, x: Real<M, F>) -> Real<M, F> {
        (x.bits() ^ self.parity).real()
    }

    /// Negates in the third and fourth quadrants.
    fn negate_if_lower(self, x: Real<M, F>) -> Real<M, F> {
        (x.bits() ^ ((self.count << (F::WIDTH - 2)) & F::SIGN)).real()
    }

    fn sin(self, (sin_r, cos_r): SinCos<M, F>) -> Real<M, F> {
        self.negate_if_lower(self.is_odd().select(cos_r, sin_r))
    }

    fn cos(self, (sin_r, cos_r): SinCos<M, F>) -> Real<M, F> {
        self.negate_if_odd(self.negate_if_lower(self.is_odd().select(sin_r, cos_r)))
    }

    fn tan(self, r: Pair<M, F>) -> Real<M, F> {
        let (sin_r, cos_r) = sin_cos_pairs(r);
        let sin_r = sin_r.normalised();
        let cos_r = cos_r.normalised();
        let odd = self.is_odd();
        self.negate_if_odd((Pair::select(odd, cos_r, sin_r) / Pair::select(odd, sin_r, cos_r)).rounded())
    }
}

/// Three floats whose sum is `π/2`. The first two are rounded down, so that all are positive and
/// subtracting no quarter turns from a zero keeps its sign.
fn half_pi_parts<F: Float>() -> [f64; 3] {
    F::pick(
        [1.570796251296997, 7.549789415861596e-8, 5.390302953474238e-15],
        [FRAC_PI_2, 6.123233995736765e-17, 1.082856673921914e-32],
    )
}

/// Leaves to the C library the angles that are too large for [`half_pi_parts`].
fn for_any_angle<M: Machine, F: Float>(function: Math, x: Real<M, F>, value: Real<M, F>) -> Real<M, F> {
    value.provided(x.abs().below(F::pick(1.3e5, 1e11)), || Real::libm(function, [x]))
}

/// The quadrant of `x`, with `sin r` and `cos r`.
fn reduce<M: Machine, F: Float>(x: Real<M, F>) -> (Quadrant<M, F>, SinCos<M, F>) {
    let (k, quadrant) = Quadrant::nearest(x, FRAC_2_PI);
    let r = half_pi_parts::<F>().into_iter().fold(x, |rest, part| k.fma(-part, rest));
    let square = r * r;
    // Adding zero makes a zero product positive, so that the sine of -0 is -0.
    let sin_r = square.polynomial(&SIN).fma(square, 0.0).fma(r, r);
    (quadrant, (sin_r, square.polynomial(&COS).fma(square, 1.0)))
}

pub fn sin<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (quadrant, reduced) = reduce(x);
    for_any_angle(Math::Sin, x, quadrant.sin(reduced))
}

pub fn cos<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (quadrant, reduced) = reduce(x);
    for_any_angle(Math::Cos, x, quadrant.cos(reduced))
}

pub fn tan<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (k, quadrant) = Quadrant::nearest(x, FRAC_2_PI);
    let [first, second, third] = half_pi_parts::<F>();
    let step = Pair::product(k, -second).plus_product(k, -third);
    let r = Pair::ordered_sum(k.fma(-first, x), step.high).plus(step.low).normalised();
    for_any_angle(Math::Tan, x, x.equals(0.0).select(x, quadrant.tan(r)))
}

/// `sin r` and `cos r`, with a few bits to spare. The pairs are not normalised.
fn sin_cos_pairs<M: Machine, F: Float>(r: Pair<M, F>) -> (Pair<M, F>, Pair<M, F>) {
    let square = r.high * r.high;
    let minus_half = r.high * -0.5;
    let parabola = minus_half.fma(r.high, 1.0);
    let cos_r = Pair { high: parabola, low: minus_half.fma(r.high, 1.0 - parabola) }
        .plus_product(-r.high, r.low)
        .plus_product(square * square, square.polynomial(&COS_FINE));
    let sin_r = Pair { high: r.high, low: r.low * parabola }.plus_product(r.high * square, square.polynomial(&SIN));
    (sin_r, cos_r)
}

/// The quadrant of `π x`, and `r`. Whole turns are dropped exactly, so no argument is too large.
fn reduce_half_turns<M: Machine, F: Float>(x: Real<M, F>) -> (Quadrant<M, F>, Pair<M, F>) {
    let within_turn = (x * 0.5).round().fma(-2.0, x);
    let (k, quadrant) = Quadrant::nearest(within_turn, 2.0);
    (quadrant, Pair::multiple(k.fma(-0.5, within_turn), Constant::PI))
}

fn sin_cos_rounded<M: Machine, F: Float>(r: Pair<M, F>) -> SinCos<M, F> {
    let (sin_r, cos_r) = sin_cos_pairs(r);
    (sin_r.rounded(), cos_r.rounded())
}

/// A zero result has the sign of `x`.
pub fn sinpi<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (quadrant, r) = reduce_half_turns(x);
    let value = quadrant.sin(sin_cos_rounded(r));
    value.equals(0.0).select(x * 0.0, value)
}

/// A zero result is positive.
pub fn cospi<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (quadrant, r) = reduce_half_turns(x);
    quadrant.cos(sin_cos_rounded(r)) + 0.0
}

/// Zeros and poles have the signs of `sinpi x / cospi x`.
pub fn tanpi<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (quadrant, r) = reduce_half_turns(x);
    let on_axis = quadrant.negate_if_lower(quadrant.is_odd().select(f64::INFINITY, x * 0.0));
    r.high.equals(0.0).select(on_axis, quadrant.tan(r))
}
