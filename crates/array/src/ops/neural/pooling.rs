//! Maximum and average pooling, and their adjoints.
//!
//! An adjoint gathers: each cell of the input sums what it receives from the few windows that cover it. Nothing
//! is scattered, so the order of those sums is fixed.

use super::sweep::{LEADING, Pass, Sweep};
use super::{Sliding, input_type, require};
use crate::device::beside;
use crate::error::refuse;
use crate::layout::checked_size;
use crate::{Array, Boundary, Expr, Over, Result};

/// What pooling makes of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// Its greatest cell, or NaN if it holds one. The gradient goes to the first such cell.
    Max,
    /// The mean of its cells that are not padding.
    Average,
    /// The mean of all its cells, where padding is zero.
    AverageWithPadding,
}

impl Array {
    /// Pools each window of `[samples, channels, space...]`. `size` has an entry for every spatial axis, or one for
    /// them all, and exceeds the padding.
    pub fn pool(&self, pooling: Pooling, size: impl AsRef<[usize]>, sliding: &Sliding) -> Result<Self> {
        let (dtype, sweep) = (input_type(self)?, sweep(self, size.as_ref(), sliding)?);
        if pooling == Pooling::Max {
            return sweep.windows(self, Boundary::fill(f64::NEG_INFINITY))?.max(within(&sweep)).eval();
        }
        let totals = sweep.windows(self, Boundary::fill(0))?.sum(within(&sweep).accumulate_in(dtype.working()));
        (totals / divisor(self, pooling, &sweep)?).cast(dtype).eval()
    }

    /// The adjoint of [`Self::pool`] at this input. `gradient` is that of its result.
    pub fn pool_backward(
        &self,
        gradient: &Self,
        pooling: Pooling,
        size: impl AsRef<[usize]>,
        sliding: &Sliding,
    ) -> Result<Self> {
        let (dtype, sweep) = (input_type(self)?, sweep(self, size.as_ref(), sliding)?);
        require("the gradient", gradient, dtype, &sweep.shape(self.shape()[0], self.shape()[1]))?;
        let (cover, gradient) = (beside([&self.term], || Cover::new(&sweep))?, gradient.lazy().cast(dtype.working()));
        let received = if pooling == Pooling::Max {
            // Padding is masked, so that it cannot tie with a cell of minus infinity.
            let winners = sweep.windows(self, Boundary::MASKED)?.argmax(within(&sweep)).eval()?;
            cover.gather(&winners.values()?)?.eq(&cover.tap).choose(cover.gather(&gradient.stored()?), 0)
        } else {
            let shares = (gradient / divisor(self, pooling, &sweep)?).eval()?;
            cover.tap.ge(0).choose(cover.gather(&shares), 0)
        };
        let covering: Vec<isize> = (LEADING as isize..).step_by(2).take(sweep.0.len()).collect();
        received.sum(Over::axes(&covering[..]).accumulate_in(dtype)).eval()
    }
}

fn sweep(input: &Array, size: &[usize], sliding: &Sliding) -> Result<Sweep> {
    let sweep = sliding.or_stride(size).over(input.shape(), size)?;
    if let Some(pass) = sweep.0.iter().find(|pass| pass.extent == 0 || pass.pad() >= pass.size) {
        let Pass { extent, size, .. } = pass;
        refuse!(Value, "a window of {size} cells would hold only padding, with {} around {extent} cells", pass.pad());
    }
    Ok(sweep)
}

/// The axes of [`Sweep::windows`] that go along a window.
fn within(sweep: &Sweep) -> Over {
    Over::axes(&(-(sweep.0.len() as isize)..0).collect::<Vec<_>>()[..])
}

/// A table for one spatial axis, followed by `later` axes of extent one.
fn table(cells: Expr, later: usize) -> Result<Array> {
    cells.eval()?.reshape([cells.shape()?, &vec![1; later]].concat())
}

/// What the sum of each window is divided by.
fn divisor(input: &Array, pooling: Pooling, sweep: &Sweep) -> Result<Expr> {
    let dtype = input.dtype().working();
    let mut count = Expr::scalar(1, dtype);
    for (later, pass) in sweep.0.iter().rev().enumerate() {
        if pooling == Pooling::AverageWithPadding || pass.start == 0 {
            count = count * pass.size as f64;
            continue;
        }
        let first = Expr::positions([pass.count]) * pass.stride as i64 + pass.start;
        let inside = (&first + pass.size as i64).minimum(pass.extent as i64) - first.maximum(0);
        count = count * beside([&input.term], || table(inside.cast(dtype), later))?;
    }
    Ok(count)
}

/// The windows that may cover each cell. Each spatial axis becomes two: the candidates, and then the cells.
struct Cover {
    /// For each spatial axis, the index of each candidate.
    windows: Vec<Array>,
    /// The cell's row-major position within the candidate, or a negative number if it lies outside.
    tap: Expr,
}

impl Cover {
    fn new(sweep: &Sweep) -> Result<Self> {
        let cells = checked_size(&sweep.0.iter().map(|pass| pass.size).collect::<Vec<_>>())? as i64;
        let (mut windows, mut tap, mut weight) = (Vec::new(), Expr::from(0), cells);
        for (axis, pass) in sweep.0.iter().enumerate() {
            let (stride, last) = (pass.stride as i64, pass.count as i64 - 1);
            let shape = [pass.size.div_ceil(pass.stride).min(pass.count), pass.extent];
            let padded = Expr::indices(shape, 1) - pass.start;
            let window = padded.trunc_div(stride).minimum(last) - Expr::indices(shape, 0);
            let place = padded - &window * stride;
            let is_inside = window.ge(0) & place.lt(pass.size as i64);
            weight /= pass.size as i64;
            tap = tap + table(is_inside.choose(place * weight, -cells), 2 * (sweep.0.len() - axis - 1))?;
            windows.push(window.maximum(0).eval()?);
        }
        Ok(Self { windows, tap })
    }

    /// What an array with a cell for each window holds for the candidates.
    fn gather(&self, array: &Array) -> Result<Array> {
        let mut axes = self.windows.iter().zip((LEADING as isize..).step_by(2));
        axes.try_fold(array.clone(), |gathered, (windows, axis)| gathered.take(windows, axis))
    }
}
