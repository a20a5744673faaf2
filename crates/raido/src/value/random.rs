//! Seeded random values, for tests.

use raido_ir::{Scalar, ScalarType};
use raido_runtime::{Array, Failure};

use super::Value;
use crate::Error;

impl Value {
    /// Integers and booleans are uniform over their type, and floats between zero and one.
    pub fn random(elem: ScalarType, shape: Vec<usize>, seed: u64) -> Result<Self, Error> {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = Array::build(elem.bytes(), shape, |cells| {
            match elem {
                ScalarType::Bool => cells.fill_with(|| random.bool().into()),
                _ if elem.is_integer() => random.fill(cells),
                _ => {
                    for cell in cells.chunks_exact_mut(elem.bytes()) {
                        let bits = Scalar::from_float(elem, random.f64()).bits();
                        cell.copy_from_slice(&bits.to_le_bytes()[..cell.len()]);
                    }
                }
            }
            Ok::<_, Failure>(())
        })?;
        Ok(Self { elem, array })
    }
}
