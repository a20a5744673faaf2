//! Arguments for the tests: special values, and seeded draws from where recipes are at their weakest.

use std::f64::consts::FRAC_PI_2;

use crate::{Math, Scalar, ScalarType};

/// Two arguments, of which a unary function takes the first.
pub type Sample = [Scalar; 2];

pub fn samples(function: Math, ty: ScalarType) -> Vec<Sample> {
    let special = special_values(ty);
    let seconds = if function.arity() == 2 { &special[..] } else { &[0.0] };
    let mut pairs: Vec<[f64; 2]> = special.iter().flat_map(|&x| seconds.iter().map(move |&y| [x, y])).collect();

    let full = std::env::var_os("RAIDO_TEST_FULL").is_some_and(|value| value == "1");
    let mut random = Random { state: function as u64, ty };
    for round in 0..if full { 100_000 } else { 4000 } {
        let x = random.argument();
        // Random exponents nearly always overflow or underflow, so half are aimed within the range.
        let aimed = function == Math::Pow && round % 2 == 0;
        pairs.push(if aimed { [x.abs(), random.exponent() / x.abs().log2()] } else { [x, random.argument()] });
    }
    // Widening to long double quiets a signalling NaN, which `pow` and `hypot` tell from a quiet one.
    let quiet = |value: f64| if value.is_nan() { f64::NAN } else { value };
    pairs.into_iter().map(|pair| pair.map(|value| Scalar::from_float(ty, quiet(value)))).collect()
}

fn special_values(ty: ScalarType) -> Vec<f64> {
    let (least, normal, greatest, epsilon) = match ty {
        ScalarType::F32 => (1.4e-45, f32::MIN_POSITIVE.into(), f32::MAX.into(), f32::EPSILON.into()),
        _ => (5e-324, f64::MIN_POSITIVE, f64::MAX, f64::EPSILON),
    };
    let extremes =
        [0.0, least, normal - least, normal, normal.sqrt(), greatest.sqrt(), greatest, f64::INFINITY, f64::NAN];
    let plain = [epsilon / 2.0, epsilon, 0.25, 0.5, 1.0 - epsilon / 2.0, 1.0, 1.0 + epsilon, 1.5, 2.0, 2.5, 3.0];
    let last_fractions = [0.5 / epsilon + 0.5, 1.0 / epsilon + 1.0, 2.0 / epsilon + 2.0];
    let thresholds = [greatest.ln(), greatest.log2(), normal.ln(), least.ln(), least.log2(), least.log2() - 1.0];
    [&extremes[..], &plain, &last_fractions, &thresholds].concat().into_iter().flat_map(|x| [x, -x]).collect()
}

struct Random {
    state: u64,
    ty: ScalarType,
}

impl Random {
    /// SplitMix64.
    fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn within(&mut self, bound: f64) -> f64 {
        self.bits().cast_signed() as f64 / i64::MAX as f64 * bound
    }

    fn exponent(&mut self) -> f64 {
        self.within(if self.ty == ScalarType::F32 { 155.0 } else { 1080.0 })
    }

    fn argument(&mut self) -> f64 {
        match self.bits() % 9 {
            0 => super::float(Scalar::from_bits(self.ty, self.bits())),
            1 => self.within(1.0),
            2 => self.within(3.0),
            3 => self.within(30.0),
            4 => self.exponent(),
            5 => self.within(1.0) * self.within(60.0).exp2(),
            6 => self.within(1.0).signum() + self.within(1.0) / self.within(53.0).abs().exp2(),
            7 => self.within(38.0).abs().exp2().round() * FRAC_PI_2,
            _ => self.within(40.0).round() / 4.0,
        }
    }
}
