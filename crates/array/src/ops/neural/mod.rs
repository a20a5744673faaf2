//! The layers of convolutional networks, with their backward forms: convolution, pooling and batch normalisation.
//!
//! Their input has the shape `[samples, channels, space...]`. Each is composed of views, expressions and matrix
//! products, and 16-bit floats are computed in `f32`.

mod convolution;
mod library;
mod normalisation;
mod pooling;
mod sweep;

pub use normalisation::{BatchNorm, BatchStatistics};
pub use pooling::Pooling;
pub use sweep::Sliding;

use crate::error::refuse;
use crate::{Array, DType, Result};

/// The type of a layer's input.
fn input_type(input: &Array) -> Result<DType> {
    if !input.dtype().is_float() {
        refuse!(Type, "a network's layers take real floats, not {}", input.dtype());
    }
    require_type("the input", input, input.dtype())?;
    Ok(input.dtype())
}

fn require_type(name: &str, operand: &Array, dtype: DType) -> Result<()> {
    if operand.dtype() != dtype {
        refuse!(Type, "{name} must be {dtype}, not {}", operand.dtype());
    }
    if operand.has_mask() {
        refuse!(Value, "{name} has a mask: use `filled` first");
    }
    Ok(())
}

fn require(name: &str, operand: &Array, dtype: DType, shape: &[usize]) -> Result<()> {
    require_type(name, operand, dtype)?;
    if operand.shape() != shape {
        refuse!(Shape, "{name} must have shape {shape:?}, not {:?}", operand.shape());
    }
    Ok(())
}
