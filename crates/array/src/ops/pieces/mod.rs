//! Dividing an array into moving windows, blocks or labelled groups, and reducing each of them.

mod grouping;
mod groups;
mod members;
mod sliding;

use std::ops::RangeInclusive;

use super::{Quantiles, deferred, parallel};
use crate::error::refuse;
use crate::layout::{check_one_each, checked_size};
use crate::reduce::types;
use crate::{Array, Boundary, DType, Expr, Index, Over, Reduction, Result, s};

pub use grouping::Grouping;
use groups::{Groups, group_by};
use sliding::Sliding;

/// About how many cells of windows are copied at once to be put in order.
const SLAB: usize = 1 << 17;

/// An array's lanes, windows, blocks or groups. Each reduction gives a cell for every one of them, with the
/// types and the rules for masks and NaN of the array's own.
///
/// Windows and blocks give lazy expressions. Groups and quantiles are computed when they are asked for.
///
/// ```
/// # use raido_array::{Array, Boundary};
/// let rain = Array::from([1.0, 3.0, 5.0, 11.0]);
/// assert_eq!(rain.rolling([-1..=0], Boundary::MASKED).mean().to_vec::<f64>()?, [1.0, 2.0, 4.0, 8.0]);
/// assert_eq!(rain.blocks([3]).max().to_vec::<f64>()?, [5.0, 11.0]);
/// assert_eq!(rain.group_by(Array::from([1, 0, 1, 0]), 0, 0).sum().to_vec::<f64>()?, [14.0, 6.0]);
/// # Ok::<(), raido_array::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "pieces do nothing until they are reduced"]
pub struct Pieces {
    /// Each piece lies along the axes of `over`, or is a group along the last one.
    cells: Expr,
    over: Over,
    groups: Option<Groups>,
    /// The cells that the pieces slide over, if they are plain moving windows.
    sliding: Option<Sliding>,
}

shared_methods! {
    /// The cells that a reduction with these axes and policies folds together.
    pub fn pieces(&self, over: impl Into<Over>) -> Pieces {
        Pieces { cells: self.lazy(), over: over.into(), groups: None, sliding: None }
    }

    /// The window around each cell, given by a range of offsets for each axis.
    ///
    /// `boundary` says what lies beyond the ends: [`Boundary::MASKED`] makes windows there smaller.
    /// With `None` only whole windows are kept, and the result shrinks. The cost of sums, products, means,
    /// extremes and counts does not grow with the window.
    pub fn rolling(
        &self,
        offsets: impl AsRef<[RangeInclusive<isize>]>,
        boundary: impl Into<Option<Boundary>>,
    ) -> Pieces {
        rolling(self.lazy(), offsets.as_ref(), boundary.into()).unwrap_or_else(Pieces::failed)
    }

    /// Tiles of the given size along each axis. Those at the far ends may be smaller.
    pub fn blocks(&self, sizes: impl AsRef<[usize]>) -> Pieces {
        blocks(self.lazy(), sizes.as_ref()).unwrap_or_else(Pieces::failed)
    }

    /// The cells along `axis` that share a label, for each label from zero up. There are `length`
    /// groups, or more if a label needs them. A masked label belongs to none, and a negative one is an error.
    ///
    /// An empty group's sum is zero; where it has no value, such as a mean, it is masked.
    /// [`Array::unique_all`] makes labels of any keys.
    pub fn group_by(&self, labels: impl Into<Expr>, axis: isize, length: usize) -> Pieces {
        group_by(self.lazy(), labels.into(), axis, length).unwrap_or_else(Pieces::failed)
    }
}

fn rolling(cells: Expr, offsets: &[RangeInclusive<isize>], boundary: Option<Boundary>) -> Result<Pieces> {
    let shape = cells.shape()?.to_vec();
    check_one_each(offsets.len(), "ranges of offsets", &shape)?;
    if let Some(empty) = offsets.iter().find(|range| range.is_empty()) {
        refuse!(Value, "the window {empty:?} has no cells");
    }
    let sizes: Vec<usize> =
        offsets.iter().map(|range| range.end().abs_diff(*range.start()).saturating_add(1)).collect();
    let Some(boundary) = boundary else { return Ok(Pieces::sliding(cells, sizes)) };

    let reach =
        |range: &RangeInclusive<isize>| (range.start().min(&0).unsigned_abs(), range.end().max(&0).unsigned_abs());
    // One more cell lets an empty axis have a window too, which is then cut away.
    let widths =
        offsets.iter().zip(&shape).map(|(range, &extent)| (reach(range).0, reach(range).1 + usize::from(extent == 0)));
    let padded = cells.pad(widths.collect::<Vec<_>>(), if shape.contains(&0) { Boundary::MASKED } else { boundary });
    let reached = |axis: usize| {
        let start = offsets[axis].start().max(&0).unsigned_abs();
        Index::from(start..start.saturating_add(shape[axis].max(1) - 1).saturating_add(sizes[axis]))
    };
    let pieces = Pieces::sliding(padded.slice((0..shape.len()).map(reached).collect::<Vec<_>>()), sizes);
    if !shape.contains(&0) {
        return Ok(pieces);
    }
    let own: Vec<_> = shape.iter().map(|&extent| Index::from(..extent)).collect();
    Ok(pieces.cells.slice(own).pieces(pieces.over))
}

fn blocks(cells: Expr, sizes: &[usize]) -> Result<Pieces> {
    let shape = cells.shape()?;
    check_one_each(sizes.len(), "sizes", shape)?;
    if sizes.contains(&0) {
        refuse!(Value, "blocks of shape {sizes:?} have no cells");
    }
    let sizes: Vec<usize> = sizes.iter().zip(shape).map(|(&size, &extent)| size.min(extent).max(1)).collect();
    let widths: Vec<_> =
        sizes.iter().zip(shape).map(|(&size, &extent)| (0, extent.next_multiple_of(size) - extent)).collect();
    let whole = if widths.iter().all(|&width| width == (0, 0)) { cells } else { cells.pad(widths, Boundary::MASKED) };
    Ok(Pieces::of_windows(whole, &sizes, |size| size))
}

macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident = $reduction:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Expr {
            self.reduce(Reduction::$reduction)
        }
    )*};
}

impl Pieces {
    fn failed(error: crate::Error) -> Self {
        Expr::from(error).pieces(..)
    }

    fn sliding(cells: Expr, sizes: Vec<usize>) -> Self {
        let windows = Self::of_windows(cells.clone(), &sizes, |_| 1);
        Self { sliding: windows.cells.shape().is_ok().then_some(Sliding { cells, sizes }), ..windows }
    }

    /// Each axis whose windows have several cells adds an axis along them.
    fn of_windows(mut cells: Expr, sizes: &[usize], step: fn(usize) -> usize) -> Self {
        let mut axes = Vec::new();
        for (axis, &size) in (0..).zip(sizes).filter(|(_, size)| **size > 1) {
            cells = cells.windows(axis, size, step(size));
            axes.push((sizes.len() + axes.len()) as isize);
        }
        cells.pieces(&axes[..])
    }

    /// The cells of all the pieces. Windows and blocks add an axis for each of theirs that has several cells.
    pub fn cells(&self) -> &Expr {
        &self.cells
    }

    /// How many cells each piece has, masked ones included. Groups have no one size.
    pub fn size(&self) -> Result<Option<usize>> {
        let shape = self.cells.shape()?;
        let axes = self.over.axis_set(shape.len())?;
        let extents = shape.iter().enumerate().filter(|(axis, _)| axes >> axis & 1 == 1);
        Ok(self.groups.is_none().then(|| extents.fold(1, |size: usize, (_, &extent)| size.saturating_mul(extent))))
    }

    /// The same pieces of what an elementwise function makes of the cells, and of any that pad them.
    pub fn map(self, function: impl Fn(&Expr) -> Expr) -> Self {
        let sliding = self.sliding.map(|sliding| Sliding { cells: function(&sliding.cells), ..sliding });
        Self { cells: function(&self.cells), sliding, ..self }
    }

    /// See [`Over::nan_loses`].
    pub fn nan_loses(self) -> Self {
        Self { over: self.over.nan_loses(), ..self }
    }

    /// See [`Over::skip_nan`].
    pub fn skip_nan(self) -> Self {
        Self { over: self.over.skip_nan(), ..self }
    }

    /// See [`Over::min_count`].
    pub fn min_count(self, count: usize) -> Self {
        Self { over: self.over.min_count(count), ..self }
    }

    /// See [`Over::ddof`].
    pub fn ddof(self, ddof: usize) -> Self {
        Self { over: self.over.ddof(ddof), ..self }
    }

    /// See [`Over::accumulate_in`].
    pub fn accumulate_in(self, dtype: DType) -> Self {
        Self { over: self.over.accumulate_in(dtype), ..self }
    }

    /// Multiplies the cells of each window or block by `weights`, which have its shape less any axes
    /// of extent one. The sum of weighted windows is a correlation. Groups take one for each place on their axis.
    pub fn weighted(self, weights: impl Into<Expr>) -> Self {
        Self { cells: self.cells * weights, sliding: None, ..self }
    }

    /// The sum of each piece under [`Self::weighted`], divided by that of the weights of its unmasked cells.
    /// It is masked where those add up to zero.
    pub fn weighted_mean(&self, weights: impl Into<Expr>) -> Expr {
        let weights = weights.into();
        deferred(|| {
            let dtype = types(Reduction::Mean, self.cells.dtype()?.promote(weights.dtype()?), &self.over)?.0;
            let (cells, weights) = (self.cells.cast(dtype), weights.cast(dtype));
            let cells = if self.over.skip_nan { cells.masked_where(cells.is_nan()) } else { cells };
            let sum = |cells| Self { cells, sliding: None, ..self.clone() }.sum();
            let total = sum(weights.masked_where(cells.is_masked()));
            Ok(sum(cells * weights) / total.masked_where(total.eq(0)))
        })
    }

    /// Folds each piece. A position counts in row-major order within a window or a block, and along
    /// the whole axis for a group.
    pub fn reduce(&self, reduction: Reduction) -> Expr {
        match (&self.groups, &self.sliding) {
            (Some(groups), _) => groups.restore(groups.reduce(&self.cells, reduction, &self.over).into()),
            (_, Some(sliding)) if sliding.suits(reduction) => deferred(|| sliding.reduce(reduction, &self.over)),
            _ => self.cells.reduce(reduction, self.over.clone()),
        }
    }

    reductions! {
        /// The sum of each piece.
        sum = Sum;
        /// The product of each piece.
        prod = Product;
        /// The mean of each piece.
        mean = Mean;
        /// The least cell of each piece.
        min = Min;
        /// The greatest cell of each piece.
        max = Max;
        /// How many cells of each piece are not skipped.
        count = Count;
    }

    /// The variance of each piece, in two passes.
    pub fn var(&self) -> Expr {
        match &self.groups {
            Some(groups) => groups.restore(groups.var(&self.cells, &self.over).into()),
            None => self.cells.var(self.over.clone()),
        }
    }

    /// The square root of [`Self::var`].
    pub fn std(&self) -> Expr {
        self.var().sqrt()
    }

    /// The median of each piece.
    pub fn median(&self) -> Expr {
        self.quantile(Quantiles::median())
    }

    /// Quantiles of each piece, as [`Array::quantile`] finds them.
    pub fn quantile(&self, quantiles: impl Into<Quantiles>) -> Expr {
        let quantiles = quantiles.into();
        match &self.groups {
            Some(groups) => deferred(|| groups.quantile(&self.cells, &quantiles, &self.over)),
            None => self.in_slabs(|cells| cells.quantile(quantiles.clone(), self.over.clone())).into(),
        }
    }

    /// Ordering copies overlapping windows apart, so `of` is given a slab of the first axis at a time.
    fn in_slabs(&self, of: impl Fn(&Expr) -> Result<Array>) -> Result<Array> {
        if self.sliding.is_none() {
            return of(&self.cells);
        }
        let shape = self.cells.shape()?;
        let (outer, window) = shape.split_at(shape.len() - self.over.axis_set(shape.len())?.count_ones() as usize);
        // Each slab computes any reduction within the operand again, which at most doubles the work.
        let slabs = (checked_size(shape)? / SLAB).min(checked_size(window)?).min(*outer.first().unwrap_or(&1));
        if slabs <= 1 {
            return of(&self.cells);
        }
        let slab = |number| of(&self.cells.slice(s![parallel::share(outer[0], slabs, number)]));
        Array::concatenate((0..slabs).map(slab).collect::<Result<Vec<_>>>()?, -(outer.len() as isize))
    }
}
