//! Matrix products through the driver's library, after a copy of any factor whose layout it does not take.

use super::{Array, Machine};
use crate::driver::{Matrices, Product};
use crate::{Error, Layout, Result};

/// Whether the matrices are transposed, their pitch and their spacing, if one of a matrix's axes is contiguous
/// and the other steps over it.
fn arrangement(layout: &Layout) -> Option<(bool, i32, i64)> {
    let [count, rows, columns] = *layout.extents.first_chunk()?;
    let [spacing, row_stride, column_stride] = *layout.strides.first_chunk()?;
    let spacing = Some(if count == 1 { 0 } else { spacing }).filter(|&spacing| spacing >= 0)?;
    let pitch = |[lines, length]: [i64; 2], [between, along]: [i64; 2]| {
        let pitch = if lines == 1 { length } else { between };
        i32::try_from(pitch).ok().filter(|_| (length == 1 || along == 1) && pitch >= length)
    };
    match pitch([rows, columns], [row_stride, column_stride]) {
        Some(pitch) => Some((false, pitch, spacing)),
        None => Some((true, pitch([columns, rows], [column_stride, row_stride])?, spacing)),
    }
}

fn too_long() -> Error {
    Error::Driver(format!("cuBLAS takes extents up to {}: set RAIDO_GPU_NO_LIBRARY=1 for longer ones", i32::MAX))
}

impl Machine<'_> {
    /// Writes the products of `[count][rows][depth]` and `[count][depth][columns]` to a dense array.
    pub(super) fn multiply(&mut self, left: Array, right: Array, result: &Array) -> Result<()> {
        let mut suitable =
            |factor: Array| if arrangement(&factor.layout).is_some() { Ok(factor) } else { self.copy(&factor) };
        let (left, right) = (suitable(left)?, suitable(right)?);
        let first = |array: &Array, is_written| {
            array
                .cells()
                .memory(is_written)
                .map(|memory| memory.place(array.layout.offset as usize * array.elem.bytes(), 0))
        };
        let matrices = |factor: &Array| {
            let (is_transposed, pitch, spacing) = arrangement(&factor.layout).ok_or_else(too_long)?;
            Ok::<_, Error>(Matrices { first: first(factor, false)?, is_transposed, pitch, spacing })
        };
        let extent = |array: &Array, axis: usize| i32::try_from(array.layout.extents[axis]).map_err(|_| too_long());
        let product = Product {
            elem: left.elem,
            result_elem: result.elem,
            count: extent(result, 0)?,
            rows: extent(result, 1)?,
            depth: extent(&left, 2)?,
            columns: extent(result, 2)?,
            left: matrices(&left)?,
            right: matrices(&right)?,
            result: first(result, true)?,
        };
        let device = self.executable.device;
        device.counters().library_calls.add(1);
        let describe = || format!("cuBLAS, for {:?} by {:?}", left.layout.extents, right.layout.extents);
        // SAFETY: the matrices are those of three arrays, which lie within their cells.
        self.traced(describe, || unsafe { device.driver()?.multiply(&product) })
    }
}
