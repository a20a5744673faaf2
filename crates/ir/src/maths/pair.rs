//! Numbers held as the sum of two floats, for the steps at which one rounding would cost too much.

use std::ops::{Div, Mul};

use super::float::{Constant, Float};
use super::machine::Machine;
use super::real::{Arg, Floating, Real, Truth};

/// The number `high + low`. Products, quotients and roots want `low` to be about an ULP of `high`
/// at most, which [`Pair::normalised`] brings about.
#[derive(Clone, Copy)]
pub struct Pair<M: Machine, F: Float> {
    pub high: Real<M, F>,
    pub low: Real<M, F>,
}

impl<M: Machine, F: Float> Pair<M, F> {
    /// The exact sum of any two floats.
    pub fn sum(a: Real<M, F>, b: impl Arg<M, Floating<F>>) -> Self {
        let b = a.lift(b);
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// The exact sum, in half the operations, where `large` has no bit below the last place of `small`.
    pub fn ordered_sum(large: impl Arg<M, Floating<F>>, small: Real<M, F>) -> Self {
        let large = small.lift(large);
        let high = large + small;
        Self { high, low: (large - high) + small }
    }

    /// The exact product.
    pub fn product(a: Real<M, F>, b: impl Arg<M, Floating<F>>) -> Self {
        let high = a * b;
        Self { high, low: a.fma(b, -high) }
    }

    pub fn multiple(a: Real<M, F>, constant: Constant) -> Self {
        let (high, low) = constant.parts::<F>();
        Self::product(a, high).plus_product(a, low)
    }

    pub fn select(condition: Truth<M>, yes: Self, no: Self) -> Self {
        Self { high: condition.select(yes.high, no.high), low: condition.select(yes.low, no.low) }
    }

    /// Adds a term that is small enough to join the low part.
    pub fn plus(self, small: impl Arg<M, Floating<F>>) -> Self {
        Self { low: self.low + small, ..self }
    }

    /// Adds a product that is small enough to join the low part.
    pub fn plus_product(self, a: Real<M, F>, b: impl Arg<M, Floating<F>>) -> Self {
        Self { low: a.fma(b, self.low), ..self }
    }

    pub fn normalised(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    pub fn rounded(self) -> Real<M, F> {
        self.high + self.low
    }

    pub fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        let residual = (-high).fma(high, self.high) + self.low;
        Self { high, low: residual / high.fma(2.0, F::MIN_NORMAL) }
    }
}

impl<M: Machine, F: Float> Mul for Pair<M, F> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::product(self.high, other.high).plus_product(self.high, other.low).plus_product(self.low, other.high)
    }
}

impl<M: Machine, F: Float> Div for Pair<M, F> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let reciprocal = 1.0 / divisor.high;
        let high = self.high * reciprocal;
        let minus = -high;
        let residual = minus.fma(divisor.low, minus.fma(divisor.high, self.high) + self.low);
        Self { high, low: residual * reciprocal }
    }
}
