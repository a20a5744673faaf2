//! The operands of every row: the same cells as `peers/inputs.py` makes, which describes the layouts.

use raido_array::{Array, DType, s};
use serde::Deserialize;

use crate::Result;

const INTEGER_RANGE: f64 = 100.0;
const MASKED_FRACTION: f64 = 0.1;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Layout {
    Contiguous,
    Strided,
    Reversed,
    Broadcast,
    Transposed,
}

#[derive(Deserialize)]
pub struct Inputs {
    shape: Vec<usize>,
    layout: Layout,
    dtype: String,
}

/// Numbers from 0 to 1, by SplitMix64.
fn uniform(shape: &[usize], seed: u64) -> raido_array::Result<Array> {
    Array::build::<f64>(shape, |cells| {
        for (at, cell) in (seed << 40..).zip(cells) {
            let bits = at.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
            *cell = (bits >> 11) as f64 / (1u64 << 53) as f64;
        }
        Ok(())
    })
}

fn filled(shape: &[usize], seed: u64, dtype: DType) -> raido_array::Result<Array> {
    let numbers = uniform(shape, seed)?;
    match dtype {
        DType::F64 => Ok(numbers),
        DType::Bool => numbers.ge(0.5).eval(),
        _ if dtype.is_integer() => (numbers * INTEGER_RANGE).cast(dtype).eval(),
        _ => numbers.lazy().cast(dtype).eval(),
    }
}

impl Inputs {
    /// The operand of this number, from 0. Its least cells may be masked.
    pub fn operand(&self, number: usize, is_masked: bool) -> Result<Array> {
        let dtype = DType::ALL.into_iter().find(|dtype| dtype.name() == self.dtype);
        let dtype = dtype.ok_or_else(|| format!("there is no type `{}`", self.dtype))?;
        let mut shape = self.shape.clone();
        match (self.layout, number, &mut shape[..]) {
            (Layout::Strided, _, [_, columns]) => *columns *= 2,
            (Layout::Broadcast, 1, [extent, _]) | (Layout::Broadcast, 2, [_, extent]) => *extent = 1,
            (Layout::Transposed, 1, shape) => shape.reverse(),
            _ => {}
        }
        let mut stored = filled(&shape, number as u64 + 1, dtype)?;
        if is_masked {
            stored = stored.masked_where(stored.lt(MASKED_FRACTION)).eval()?;
        }
        Ok(match self.layout {
            Layout::Strided => stored.slice(s![.., ..;2])?,
            Layout::Reversed => stored.flip(-1)?,
            Layout::Transposed if number == 1 => stored.transpose()?,
            _ => stored,
        })
    }
}
