//! Seeded random values, for tests and `raido dataset`.

use raido_ir::{Scalar, ScalarType};

use super::Value;
use crate::Error;

impl Value {
    /// Integers and booleans are uniform over their type, and floats between zero and one.
    pub fn random(elem: ScalarType, shape: Vec<usize>, seed: u64) -> Result<Self, Error> {
        let mut random = fastrand::Rng::with_seed(seed);
        match elem {
            ScalarType::Bool => Self::generate(elem, shape, || random.bool().into()),
            _ if elem.is_float() => Self::generate(elem, shape, || Scalar::from_float(elem, random.f64())),
            _ => Self::fill(elem, shape, |cells| random.fill(cells)),
        }
    }

    /// Cells that are uniform from `least` to `most`, which are finite, in order and of one type.
    pub fn random_between(least: Scalar, most: Scalar, shape: Vec<usize>, seed: u64) -> Result<Self, Error> {
        let elem = least.ty();
        let mut random = fastrand::Rng::with_seed(seed);
        let span =
            most.as_int().zip(least.as_int()).map_or(most.bits() ^ least.bits(), |(most, least)| (most - least) as u64);
        Self::generate(elem, shape, || match least.as_float().zip(most.as_float()) {
            Some((least, most)) => {
                let share = random.f64();
                Scalar::from_float(elem, (least * (1.0 - share) + most * share).clamp(least, most))
            }
            None => Scalar::from_bits(elem, least.bits().wrapping_add(random.u64(0..=span))),
        })
    }

    fn generate(elem: ScalarType, shape: Vec<usize>, mut next: impl FnMut() -> Scalar) -> Result<Self, Error> {
        Self::fill(elem, shape, |cells| {
            for cell in cells.chunks_exact_mut(elem.bytes()) {
                cell.copy_from_slice(&next().bits().to_le_bytes()[..cell.len()]);
            }
        })
    }
}
