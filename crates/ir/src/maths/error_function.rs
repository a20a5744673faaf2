//! The error function and its complement.

use super::exponential::{exp_pair, exp2_parts};
use super::float::Float;
use super::machine::Machine;
use super::pair::Pair;
use super::polynomials::{ERF, ERF_TAIL, ERFC, EXP2};
use super::real::Real;

pub fn erf<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let size = x.abs().at_most(F::pick(4.0, 6.0));
    let near = (size * size).polynomial(&ERF).fma(size, size);
    let (exponent, fraction) = exp2_parts((size - 1.0).polynomial(&ERF_TAIL), F::pick(EXP2.single, EXP2.double));
    let far = (-fraction).fma(exponent.power(), 1.0);
    size.above(1.0).select(far, near).with_sign_of(x)
}

pub fn erfc<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let size = x.abs().at_most(F::pick(10.5, 27.5));
    let near = Pair::ordered_sum(1.0, -x).plus_product(-x, (x * x).polynomial(&ERF)).rounded();
    let far = upper_tail(size);
    size.above(0.5).select(x.below(0.0).select(2.0 - far, far), near)
}

/// `erfc x = e^(-x²) (1 + P) / (1 + 2x)`, in which the polynomial is small and varies little.
fn upper_tail<M: Machine, F: Float>(x: Real<M, F>) -> Real<M, F> {
    let (exponent, gaussian) = exp_pair(Pair::product(-x, x));
    let series = Pair::ordered_sum(1.0, ((x - 3.0) / (x + 3.0)).polynomial(&ERFC));
    exponent.scale((gaussian.normalised() * series / Pair::ordered_sum(x + x, x.lift(1.0))).rounded())
}
