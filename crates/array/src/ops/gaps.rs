//! Filling masked cells from their neighbours along an axis, by scans of the places that have values.

use super::deferred;
use crate::layout::resolve_axis;
use crate::{DType, Expr, Result};

/// Where a masked cell gets its value. [`Array::filled`](crate::Array::filled) gives it a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapFill {
    /// The nearest cell before it.
    Forward,
    /// The nearest cell after it.
    Backward,
    /// The line between those two. Integers give `f64`.
    Linear,
}

shared_methods! {
    /// The cells, with masked ones filled along an axis. Those with nothing to be filled from stay masked.
    pub fn fill_gaps(&self, fill: GapFill, axis: isize) -> Expr {
        deferred(|| fill_gaps(self.lazy(), fill, axis))
    }
}

fn fill_gaps(cells: Expr, fill: GapFill, axis: isize) -> Result<Expr> {
    let shape = cells.shape()?;
    let last = shape[resolve_axis(axis, shape.len())?].saturating_sub(1);
    let (places, is_gap) = (Expr::indices(shape, axis), cells.is_masked());
    // A gap that reaches an end leads to the cell there, which is masked itself.
    let before = is_gap.choose(0, &places).cummax(axis);
    let after = is_gap.choose(last, &places).flip(axis).cummin(axis).flip(axis);
    Ok(match fill {
        GapFill::Forward => cells.take_along(before, axis),
        GapFill::Backward => cells.take_along(after, axis),
        GapFill::Linear => {
            let dtype = if cells.dtype()?.is_inexact() { cells.dtype()? } else { DType::F64 };
            let [start, end] = [&before, &after].map(|places| cells.take_along(places, axis).cast(dtype.working()));
            let weight = ((places - &before) / (after - &before)).cast(dtype.working().real());
            cells.cast(dtype).filled((&start + (end - &start) * weight).cast(dtype))
        }
    })
}
