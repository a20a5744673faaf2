//! The operands of every row: the same cells as `compare/inputs.py` makes for the peers.

use raido_array::{Array, DType, s};

use crate::Result;

pub const BINS: usize = 1000;
const MASKED_FRACTION: f64 = 0.1;

/// Numbers from 0 to 1, by SplitMix64.
fn uniform(shape: [usize; 2], seed: u64) -> Result<Array> {
    Ok(Array::build::<f64>(shape, |cells| {
        for (at, cell) in (seed << 40..).zip(cells) {
            let bits = at.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
            *cell = (bits >> 11) as f64 / (1u64 << 53) as f64;
        }
        Ok(())
    })?)
}

/// Three matrices. Strided ones are every other column, and broadcast ones a matrix, a row and a column.
pub struct Inputs {
    stored: [Array; 3],
    step: i64,
}

impl Inputs {
    pub fn new(rows: usize, columns: usize, layout: &str) -> Result<Self> {
        let ([a, b, c], step) = match layout {
            "contiguous" => ([[rows, columns]; 3], 1),
            "strided" => ([[rows, 2 * columns]; 3], 2),
            "broadcast" => ([[rows, columns], [1, columns], [rows, 1]], 1),
            _ => return Err(format!("there is no layout `{layout}`").into()),
        };
        Ok(Self { stored: [uniform(a, 1)?, uniform(b, 2)?, uniform(c, 3)?], step })
    }

    fn views(&self, of: impl Fn(&Array) -> raido_array::Result<Array>) -> Result<[Array; 3]> {
        let [a, b, c] = self.stored.each_ref().map(|matrix| of(matrix)?.slice(s![.., ..;self.step]));
        Ok([a?, b?, c?])
    }

    pub fn operands(&self) -> Result<[Array; 3]> {
        self.views(|matrix| Ok(matrix.clone()))
    }

    /// The operands, with the least cells of each masked.
    pub fn masked(&self) -> Result<[Array; 3]> {
        self.views(|matrix| matrix.masked_where(matrix.lt(MASKED_FRACTION)).eval())
    }

    pub fn labels(&self) -> Result<Array> {
        let [a, ..] = self.operands()?;
        Ok((a * BINS as f64).cast(DType::I64).flatten().eval()?)
    }
}
