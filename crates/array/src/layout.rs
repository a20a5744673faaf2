//! Shapes, and the affine maps from indices to positions.

use smallvec::{SmallVec, smallvec};

use crate::error::refuse;
use crate::{MAX_RANK, Result};

pub(crate) type Shape = SmallVec<[usize; 4]>;
pub(crate) type Strides = SmallVec<[i64; 4]>;

/// A list with an item for each axis. For few axes this is several times faster than collecting one.
#[inline(always)]
pub(crate) fn filled<T: Copy + Default>(rank: usize, item: impl Fn(usize) -> T) -> SmallVec<[T; 4]> {
    #[cold]
    fn spilled<T>(rank: usize, item: impl Fn(usize) -> T) -> SmallVec<[T; 4]> {
        (0..rank).map(item).collect()
    }
    if rank > 4 {
        return spilled(rank, item);
    }
    let mut items = [T::default(); 4];
    for (axis, slot) in items.iter_mut().enumerate() {
        if axis < rank {
            *slot = item(axis);
        }
    }
    SmallVec::from_buf_and_len(items, rank)
}

#[inline]
pub(crate) fn copied(shape: &[usize]) -> Shape {
    filled(shape.len(), |axis| shape[axis])
}

/// The cell at an index lies at `offset + Σ index[k] · strides[k]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub offset: i64,
    pub strides: Strides,
}

impl Layout {
    #[inline]
    pub fn row_major(shape: &[usize]) -> Self {
        let mut strides = filled(shape.len(), |_| 0i64);
        let mut size = 1;
        for (stride, &extent) in strides.iter_mut().zip(shape).rev() {
            *stride = size;
            size = size.wrapping_mul(extent as i64);
        }
        Self { offset: 0, strides }
    }

    /// The index along one of `rank` axes.
    pub fn along(axis: usize, rank: usize) -> Self {
        Self { offset: 0, strides: (0..rank).map(|other| i64::from(other == axis)).collect() }
    }

    #[inline]
    pub fn is_row_major(&self, shape: &[usize]) -> bool {
        let grow = |size: usize, (&extent, &stride)| (extent == 1 || stride == size as i64).then(|| size * extent);
        shape.iter().zip(&self.strides).rev().try_fold(1, grow).is_some() || shape.contains(&0)
    }

    /// This layout of `shape`, read at the index that `axes` gives: a layout for each axis of `shape`.
    pub fn through(&self, shape: &[usize], axes: &[Self], rank: usize) -> Self {
        let mut result = Self { offset: self.offset, strides: smallvec![0; rank] };
        let stretched = axes.iter().rev().zip(self.strides.iter().zip(shape).rev());
        for (axis, (&stride, _)) in stretched.filter(|(_, (_, extent))| **extent != 1) {
            result.offset = result.offset.wrapping_add(axis.offset.wrapping_mul(stride));
            for (total, step) in result.strides.iter_mut().zip(&axis.strides) {
                *total = total.wrapping_add(step.wrapping_mul(stride));
            }
        }
        result
    }

    /// The least and the greatest position of a shape that has cells.
    pub fn reach(&self, shape: &[usize]) -> [i128; 2] {
        let mut ends = [self.offset.into(); 2];
        for (&extent, &stride) in shape.iter().zip(&self.strides) {
            ends[usize::from(stride > 0)] += (extent as i128 - 1) * i128::from(stride);
        }
        ends
    }

    /// Whether no two indices can share a position. It may say no of interleaved axes that never meet.
    pub fn is_distinct(&self, shape: &[usize]) -> bool {
        let axes = self.strides.iter().map(|stride| stride.unsigned_abs()).zip(shape.iter().copied());
        let mut axes: SmallVec<[(u64, usize); 4]> = axes.filter(|&(_, extent)| extent > 1).collect();
        axes.sort_unstable();
        let grow = |reach: u64, &(stride, extent): &(u64, usize)| {
            (stride > reach).then(|| reach.saturating_add(stride.saturating_mul(extent as u64 - 1)))
        };
        axes.iter().try_fold(0, grow).is_some()
    }

    /// The same cells in the same order under another shape, if strides can say that.
    pub fn reshaped(&self, old: &[usize], new: &[usize]) -> Option<Self> {
        let mut result = Self { offset: self.offset, ..Self::row_major(new) };
        if self.is_row_major(old) {
            return Some(result);
        }
        let mut axes = old.iter().zip(&self.strides).rev().filter(|(extent, _)| **extent != 1);
        // What is left of a run of evenly spaced cells, and their spacing.
        let (mut run, mut spacing) = (1, 1i64);
        for (stride, &extent) in result.strides.iter_mut().zip(new).rev() {
            while run % extent != 0 {
                let (&next, &step) = axes.next()?;
                if run == 1 {
                    spacing = step;
                } else if step != spacing * run as i64 {
                    return None;
                }
                run *= next;
            }
            *stride = spacing;
            (run, spacing) = (run / extent, spacing.wrapping_mul(extent as i64));
        }
        Some(result)
    }
}

/// The number of cells of a shape that an array may have.
#[inline]
pub(crate) fn checked_size(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_RANK {
        refuse!(Limit, "an array has at most {MAX_RANK} axes, not {}", shape.len());
    }
    // Empty axes are left out, so that the product of any of the extents is in range.
    let grow = |size: i64, &extent: &usize| size.checked_mul(extent.max(1).try_into().ok()?);
    match shape.iter().try_fold(1, grow) {
        Some(_) => Ok(shape.iter().product()),
        None => refuse!(Memory, "the size of shape {shape:?} overflows"),
    }
}

/// Widens `shape` to take in `other`: trailing axes are paired, and an extent of one stretches.
#[inline]
pub(crate) fn broadcast(shape: &mut Shape, other: &[usize]) -> Result<()> {
    if shape.is_empty() {
        *shape = copied(other);
        return Ok(());
    }
    if other.is_empty() || shape.iter().eq(other) {
        return Ok(());
    }
    if shape.iter().rev().zip(other.iter().rev()).any(|(&a, &b)| a != b && a != 1 && b != 1) {
        refuse!(Shape, "shapes {shape:?} and {other:?} do not broadcast: trailing axes must be equal or 1");
    }
    shape.insert_from_slice(0, &other[..other.len().saturating_sub(shape.len())]);
    for (extent, &wanted) in shape.iter_mut().rev().zip(other.iter().rev()).filter(|(extent, _)| **extent == 1) {
        *extent = wanted;
    }
    Ok(())
}

/// Refuses a `shape` that does not stretch to `target`.
pub(crate) fn check_stretches(shape: &[usize], target: &[usize]) -> Result<()> {
    if shape.len() > target.len() || shape.iter().rev().zip(target.iter().rev()).any(|(&a, &b)| a != b && a != 1) {
        refuse!(Shape, "shape {shape:?} does not broadcast to {target:?}");
    }
    Ok(())
}

/// Refuses a list of `count` things, unless there is one for each axis.
pub(crate) fn check_one_each(count: usize, what: &str, shape: &[usize]) -> Result<()> {
    if count != shape.len() {
        refuse!(Axis, "{count} {what} are not one for each axis of shape {shape:?}");
    }
    Ok(())
}

/// An axis that may count from the end.
#[inline]
pub(crate) fn resolve_axis(axis: isize, rank: usize) -> Result<usize> {
    match if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) } {
        Some(resolved) if resolved < rank => Ok(resolved),
        _ => refuse!(Axis, "axis {axis} is out of range for an array of rank {rank}"),
    }
}

/// Axes that may count from the end, and are all different.
pub(crate) fn resolve_axes(axes: &[isize], rank: usize) -> Result<Shape> {
    let mut resolved = Shape::new();
    for &axis in axes {
        let axis = resolve_axis(axis, rank)?;
        if resolved.contains(&axis) {
            refuse!(Axis, "axis {axis} is named twice in {axes:?}");
        }
        resolved.push(axis);
    }
    Ok(resolved)
}

/// An index that may count from the end.
#[inline]
pub(crate) fn resolve_index(index: i64, axis: usize, extent: usize) -> Result<i64> {
    let resolved = if index < 0 { index + extent as i64 } else { index };
    if !(0..extent as i64).contains(&resolved) {
        refuse!(Index, "index {index} is out of bounds for axis {axis} of extent {extent}");
    }
    Ok(resolved)
}
