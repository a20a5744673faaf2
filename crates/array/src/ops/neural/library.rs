//! Hands a convolution to the library of its arrays' GPU, which is cuDNN where that has been asked for.

use raido_device::{Argument, Convolution, Tensor, Value};

use super::sweep::Sweep;
use crate::graph::Kind;
use crate::{Array, Result};

/// The `wanted` array of a convolution, from the other two, unless no library takes it.
/// `shapes` are those of the input, the weights and the output.
pub(super) fn convolve(
    wanted: Tensor,
    given: [&Array; 2],
    shapes: [&[usize]; 3],
    sweep: &Sweep,
) -> Result<Option<Array>> {
    let Some(device) = given[0].device().filter(|&device| given[1].device() == Some(device)) else { return Ok(None) };
    if shapes.iter().any(|shape| shape.contains(&0)) || !device.can_convolve()? {
        return Ok(None);
    }
    let elem = given[0].dtype().part();
    let (stride, pad) = sweep.0.iter().map(|pass| (pass.stride, pass.pad())).unzip();
    let convolution = Convolution { elem, shapes: shapes.map(Vec::from), stride, pad, wanted };
    let arrays = vec![("an operand", aligned(given[0])?), ("an operand", aligned(given[1])?)];
    let result = Array::with_device_arguments(device, arrays, |arguments| {
        let cells = [0, 1].map(|at| match &arguments[at] {
            Argument::Borrowed(Value::Array(view)) | Argument::Donated(Value::Array(view)) => &*view.cells,
            _ => unreachable!("a convolution's arrays have axes"),
        });
        device.convolve(&convolution, cells)
    })??;
    let adopt = |cells| {
        Array::from_device_value(device, Value::dense(std::sync::Arc::new(cells), elem, shapes[wanted as usize]))
    };
    result.map(adopt).transpose()
}

/// Row-major cells at the start of their storage.
fn aligned(array: &Array) -> Result<Array> {
    match &array.term.kind {
        Kind::Stored(_, layout) if layout.offset == 0 => array.contiguous(),
        _ => array.copy(),
    }
}
