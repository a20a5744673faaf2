//! Joining arrays into a new one.

use super::Array;
use crate::error::refuse;
use crate::layout::resolve_axis;
use crate::{Expr, Index, Result, device};

impl Array {
    /// The parts one after another along an axis, in the type that they have in common.
    pub fn concatenate(parts: impl IntoIterator<Item: Into<Expr>>, axis: isize) -> Result<Self> {
        let parts = parts.into_iter().map(|part| part.into().0).collect::<Result<Vec<_>>>()?;
        let Some(first) = parts.first() else { refuse!(Value, "there is nothing to join") };
        let axis = resolve_axis(axis, first.rank())?;
        let (mut dtype, mut shape) = (first.dtype, first.shape.clone());
        for part in &parts[1..] {
            let fits = |other: usize| other == axis || part.shape[other] == shape[other];
            if part.rank() != first.rank() || !(0..first.rank()).all(fits) {
                refuse!(Shape, "shapes {:?} and {:?} cannot be joined along axis {axis}", first.shape, part.shape);
            }
            (dtype, shape[axis]) = (dtype.promote(part.dtype), shape[axis].saturating_add(part.shape[axis]));
        }
        let joined = match device::are_in_use() {
            true => device::beside(&parts, || Self::zeros(dtype, shape))?,
            // Every cell is about to be assigned.
            false => Self::build_bytes(dtype, shape, |_| Ok(()))?,
        };
        let (mut subscripts, mut start) = (vec![Index::from(..); axis + 1], 0);
        for part in parts {
            let stop = start + part.shape[axis];
            (subscripts[axis], start) = ((start..stop).into(), stop);
            joined.slice(&subscripts)?.assign(Expr(Ok(part)))?;
        }
        Ok(joined)
    }

    /// Parts of one shape, side by side along a new axis.
    pub fn stack(parts: impl IntoIterator<Item: Into<Expr>>, axis: isize) -> Result<Self> {
        Self::concatenate(parts.into_iter().map(|part| part.into().insert_axis(axis)), axis)
    }
}
