//! The geometry of a window that slides over the spatial axes of an array.

use crate::error::refuse;
use crate::{Array, Boundary, Index, MAX_RANK, Result};

/// The axes before the spatial ones: samples and channels.
pub(super) const LEADING: usize = 2;

/// A view of all the windows has two axes for each spatial one.
const MOST_AXES: usize = (MAX_RANK - LEADING) / 2;

/// Sizes, strides and padding below this cannot overflow the arithmetic of indices.
const MOST_CELLS: usize = i32::MAX as usize;

/// How the window of a convolution or of pooling moves. Each list has an entry for every spatial axis, or one for
/// them all.
///
/// Along an axis there are `(extent + 2 * pad - size) / stride + 1` windows, rounded down.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sliding {
    stride: Option<Vec<usize>>,
    pad: Option<Vec<usize>>,
}

impl Sliding {
    /// The distance between windows. By default it is one for a convolution, and the window's size for pooling.
    pub fn stride(self, stride: impl AsRef<[usize]>) -> Self {
        Self { stride: Some(stride.as_ref().into()), ..self }
    }

    /// The cells that are added at both ends of an axis: none by default.
    pub fn pad(self, pad: impl AsRef<[usize]>) -> Self {
        Self { pad: Some(pad.as_ref().into()), ..self }
    }

    pub(super) fn or_stride(&self, stride: &[usize]) -> Self {
        if self.stride.is_some() { self.clone() } else { self.clone().stride(stride) }
    }

    /// The window's size, its stride and the padding along each spatial axis of `shape`.
    fn resolve(&self, shape: &[usize], size: &[usize]) -> Result<Vec<[usize; 3]>> {
        let axes = spatial(shape)?.len();
        let lists = [
            ("the window's size", size, 1),
            ("the stride", self.stride.as_deref().unwrap_or(&[1]), 1),
            ("the padding", self.pad.as_deref().unwrap_or(&[0]), 0),
        ];
        for (name, list, least) in lists {
            if list.len() != 1 && list.len() != axes {
                refuse!(Value, "{name} {list:?} does not have an entry for each of {axes} spatial axes");
            }
            if !list.iter().all(|entry| (least..=MOST_CELLS).contains(entry)) {
                refuse!(Value, "{name} {list:?} is not between {least} and {MOST_CELLS}");
            }
        }
        Ok((0..axes).map(|axis| lists.map(|(_, list, _)| list[axis % list.len()])).collect())
    }

    /// The windows of a size over an array of `shape`.
    pub(super) fn over(&self, shape: &[usize], size: &[usize]) -> Result<Sweep> {
        let along = |([size, stride, pad], &extent): ([usize; 3], &usize)| match (extent + 2 * pad).checked_sub(size) {
            Some(room) => Ok(Pass { extent, size, stride, start: -(pad as i64), count: room / stride + 1 }),
            None => refuse!(Shape, "a window of {size} cells does not fit in {extent} cells with a padding of {pad}"),
        };
        self.resolve(shape, size)?.into_iter().zip(&shape[LEADING..]).map(along).collect::<Result<_>>().map(Sweep)
    }

    /// The least spatial extents that have a window for each place in `shape`.
    pub(super) fn least_extents(&self, shape: &[usize], size: &[usize]) -> Result<Vec<usize>> {
        let along = |([size, stride, pad], &count): ([usize; 3], &usize)| {
            let reach = count.checked_sub(1).and_then(|steps| steps.checked_mul(stride)?.checked_add(size));
            match reach.and_then(|reach| reach.checked_sub(2 * pad)) {
                Some(extent) => Ok(extent),
                None => refuse!(Shape, "no axis with a padding of {pad} has {count} windows of {size} cells"),
            }
        };
        self.resolve(shape, size)?.into_iter().zip(&shape[LEADING..]).map(along).collect()
    }
}

/// The spatial extents of a shape.
pub(super) fn spatial(shape: &[usize]) -> Result<&[usize]> {
    match shape.len().saturating_sub(LEADING) {
        0 => refuse!(Shape, "shape {shape:?} is not samples, channels and at least one spatial axis"),
        1..=MOST_AXES => Ok(&shape[LEADING..]),
        axes => refuse!(Limit, "a window slides along at most {MOST_AXES} axes, not {axes}"),
    }
}

/// The windows along one axis.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    /// The axis's own cells.
    pub extent: usize,
    /// The cells of a window.
    pub size: usize,
    pub stride: usize,
    /// The index of the first window's first cell, which is negative in the padding.
    pub start: i64,
    /// How many windows there are: at least one.
    pub count: usize,
}

impl Pass {
    /// The cells of padding before the axis.
    pub fn pad(&self) -> usize {
        (-self.start).max(0) as usize
    }

    /// The index after the last window's last cell.
    fn end(&self) -> i64 {
        self.start + ((self.count - 1) * self.stride + self.size) as i64
    }
}

/// The windows along each spatial axis.
pub(super) struct Sweep(pub Vec<Pass>);

impl Sweep {
    /// A shape with a cell for each window.
    pub fn shape(&self, samples: usize, channels: usize) -> Vec<usize> {
        [samples, channels].into_iter().chain(self.0.iter().map(|pass| pass.count)).collect()
    }

    /// A view `[samples, channels, windows..., cells of a window...]`. If the windows reach beyond the array, it is
    /// of a padded copy, so that reading them takes no test.
    pub fn windows(&self, array: &Array, boundary: Boundary) -> Result<Array> {
        let widths = self.0.iter().map(|pass| (pass.pad(), (pass.end() - pass.extent as i64).max(0) as usize));
        let widths: Vec<_> = [(0, 0); LEADING].into_iter().chain(widths).collect();
        let is_padded = widths.iter().any(|&width| width != (0, 0));
        let padded = if is_padded { array.lazy().pad(widths, boundary) } else { array.lazy() }.stored()?;
        let covered = self.0.iter().map(|pass| Index::from(pass.start.max(0)..pass.end() - pass.start.min(0)));
        let covered = padded.slice([Index::Rest].into_iter().chain(covered).collect::<Vec<_>>())?;
        let mut passes = self.0.iter().zip(LEADING as isize..);
        passes.try_fold(covered, |windows, (pass, axis)| windows.windows(axis, pass.size, pass.stride))
    }
}
