//! The axis that an operation works along, and the lanes of cells that run that way.

use std::ops::RangeFull;

use crate::{Array, Expr, Over, Result};

/// One axis, counted from the end when negative, or `..` for all cells in row-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along(Option<isize>);

impl From<isize> for Along {
    fn from(axis: isize) -> Self {
        Self(Some(axis))
    }
}

impl From<RangeFull> for Along {
    fn from(_: RangeFull) -> Self {
        Self(None)
    }
}

impl Along {
    /// The cells with this axis last.
    pub(super) fn lanes(self, cells: Expr) -> Expr {
        match self.0 {
            Some(-1) if cells.shape().is_ok_and(|shape| !shape.is_empty()) => cells,
            Some(axis) => cells.move_axis(axis, -1),
            None => cells.flatten(),
        }
    }

    /// Moves the last axis to where this one was.
    pub(super) fn restore(self, lanes: Array) -> Result<Array> {
        match self.0 {
            None | Some(-1) => Ok(lanes),
            Some(axis) => lanes.move_axis(-1, axis),
        }
    }
}

/// The extents before the last, and the last.
pub(super) fn split(shape: &[usize]) -> (&[usize], usize) {
    shape.split_last().map_or((shape, 1), |(&length, leading)| (leading, length))
}

/// Lane `lane` of row-major cells.
pub(super) fn lane<T>(cells: &[T], lane: usize, length: usize) -> &[T] {
    &cells[lane * length..][..length]
}

/// The cells with the axes of a reduction merged into a last one, and the shape that it leaves.
pub(super) fn merge(cells: &Expr, over: &Over) -> Result<(Expr, Vec<usize>)> {
    let shape = cells.shape()?;
    let reduced = over.axis_set(shape.len())?;
    let is_reduced = |axis: usize| reduced >> axis & 1 == 1;
    let (merged, kept): (Vec<_>, Vec<_>) = (0..shape.len()).partition(|&axis| is_reduced(axis));
    let length = merged.iter().fold(1, |length: usize, &axis| length.saturating_mul(shape[axis]));
    let lanes: Vec<_> = kept.iter().map(|&axis| shape[axis]).chain([length]).collect();
    let order: Vec<_> = kept.iter().chain(&merged).map(|&axis| axis as isize).collect();
    let cells = if order.is_sorted() { cells.clone() } else { cells.permute(order) };
    let left =
        |(axis, &extent): (usize, &usize)| if is_reduced(axis) { over.keep_axes.then_some(1) } else { Some(extent) };
    Ok((cells.reshape(lanes), shape.iter().enumerate().filter_map(left).collect()))
}
