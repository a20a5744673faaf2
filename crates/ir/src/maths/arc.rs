//! The inverse trigonometric functions.
//!
//! Each is a whole number of quarter turns plus or minus an angle that one polynomial gives.

use super::float::{Constant, Float};
use super::machine::Machine;
use super::pair::Pair;
use super::polynomials::{ASIN, ATAN, Polynomial};
use super::real::{Real, Truth};
use crate::Math;

/// `quarters π/2 + s + s square P(square)`.
fn angle<M: Machine, F: Float>(
    quarters: Real<M, F>,
    s: Real<M, F>,
    square: Real<M, F>,
    polynomial: &Polynomial,
) -> Real<M, F> {
    let (high, low) = Constant::HALF_PI.parts::<F>();
    let head = Pair::ordered_sum(quarters * high, s);
    head.plus_product(quarters, low).plus_product(s * square, square.polynomial(polynomial)).rounded()
}

/// Whether `|x| > 1/2`, the square `z` for [`ASIN`], and `2√z`. Past 1/2, `acos |x| = 2 asin √z`
/// with `z = (1 - |x|) / 2`.
fn fold<M: Machine, F: Float>(size: Real<M, F>) -> (Truth<M>, Real<M, F>, Real<M, F>) {
    let steep = size.above(0.5);
    (steep, steep.select(size.fma(-0.5, 0.5), size * size), size.fma(-2.0, 2.0).sqrt())
}

pub fn asin<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let size = x.abs();
    let (steep, square, chord) = fold(size);
    angle(steep.select(1.0, 0.0), steep.select(-chord, size), square, &ASIN).with_sign_of(x)
}

pub fn acos<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (steep, square, chord) = fold(x.abs());
    let quarters = steep.select(x.below(0.0).select::<F>(2.0, 0.0), 1.0);
    angle(quarters, steep.select(chord.with_sign_of(x), -x), square, &ASIN)
}

/// Past 1, `atan x = π/2 - atan (1/x)`.
pub fn atan<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let size = x.abs();
    let steep = size.above(1.0);
    let slope = steep.select(-1.0 / size, size);
    angle(steep.select(1.0, 0.0), slope, slope * slope, &ATAN).with_sign_of(x)
}

/// Measures from the nearest axis, in the upper half plane.
pub fn atan2<M: Machine, F: Float>(y: Real<M, F>, x: Real<M, F>) -> Real<M, F> {
    let height = y.abs();
    let steep = height.above(x.abs());
    let quarters = steep.select(1.0, x.bits().has_top_bit().select::<F>(2.0, 0.0));
    let run = steep.select(height, x);
    // The run is zero only at the origin, which has the angle of its side of the horizontal axis.
    let slope = steep.select(-x, height) / run.equals(0.0).select(1.0, run);
    let value = angle(quarters, slope, slope * slope, &ATAN).with_sign_of(y);
    value.provided(slope.equals(slope), || Real::libm(Math::Atan2, [y, x]))
}
