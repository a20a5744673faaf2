//! What a recipe needs to know of `f32` and `f64`.

use std::ops::{Add, Div, Mul, Sub};

use crate::ScalarType;

pub trait Float:
    Copy + PartialOrd + Into<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const TYPE: ScalarType;
    /// The integer types of the same width.
    const SIGNED: ScalarType;
    const UNSIGNED: ScalarType;
    const WIDTH: u32;
    /// How many bits lie below the exponent.
    const FRACTION: u32;
    const MIN_NORMAL: f64;

    const SINGLE: bool = Self::WIDTH == 32;
    const SIGN: u64 = 1 << (Self::WIDTH - 1);
    const BIAS: u64 = (Self::SIGN >> (Self::FRACTION + 1)) - 1;
    /// Adding this rounds a small number to an integer, which is left in the low bits of the sum.
    const ROUNDER: f64 = (3u64 << (Self::FRACTION - 1)) as f64;

    fn nearest(value: f64) -> Self;
    fn decode(bits: u64) -> Self;
    fn encode(self) -> u64;
    fn fma(self, factor: Self, addend: Self) -> Self;
    fn root(self) -> Self;
    fn round_to_even(self) -> Self;

    /// The first for `f32` and the second for `f64`.
    fn pick<T>(single: T, double: T) -> T {
        if Self::SINGLE { single } else { double }
    }

    fn bits_of(value: f64) -> u64 {
        Self::nearest(value).encode()
    }
}

macro_rules! float {
    ($float:ident, $ty:ident, $signed:ident, $unsigned:ident) => {
        impl Float for $float {
            const TYPE: ScalarType = ScalarType::$ty;
            const SIGNED: ScalarType = ScalarType::$signed;
            const UNSIGNED: ScalarType = ScalarType::$unsigned;
            const WIDTH: u32 = 8 * size_of::<$float>() as u32;
            const FRACTION: u32 = $float::MANTISSA_DIGITS - 1;
            const MIN_NORMAL: f64 = $float::MIN_POSITIVE as f64;

            fn nearest(value: f64) -> Self {
                value as $float
            }

            fn decode(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn encode(self) -> u64 {
                self.to_bits().into()
            }

            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }

            fn root(self) -> Self {
                self.sqrt()
            }

            fn round_to_even(self) -> Self {
                self.round_ties_even()
            }
        }
    };
}

float!(f32, F32, I32, U32);
float!(f64, F64, I64, U64);

/// A real constant to about 106 bits, as an `f64` and what that leaves over.
#[derive(Clone, Copy)]
pub struct Constant(f64, f64);

impl Constant {
    pub const LN_2: Self = Self(std::f64::consts::LN_2, 2.3190468138462996e-17);
    pub const LOG2_E: Self = Self(std::f64::consts::LOG2_E, 2.0355273740931033e-17);
    pub const LOG10_2: Self = Self(std::f64::consts::LOG10_2, -2.8037281277851704e-18);
    pub const LOG10_E: Self = Self(std::f64::consts::LOG10_E, 1.098319650216765e-17);
    pub const PI: Self = Self(std::f64::consts::PI, 1.2246467991473532e-16);
    pub const HALF_PI: Self = Self(Self::PI.0 / 2.0, Self::PI.1 / 2.0);
    pub const TWO_THIRDS: Self = Self(2.0 / 3.0, 3.700743415417188e-17);

    /// The nearest `F`, and what that leaves over.
    pub fn parts<F: Float>(self) -> (f64, f64) {
        let high: f64 = F::nearest(self.0).into();
        (high, (self.0 - high) + self.1)
    }
}
