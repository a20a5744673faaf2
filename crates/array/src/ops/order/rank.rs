//! Each cell's place in the sorted order, and labels for whole slices that are equal.

use super::{Listing, Sorting};
use crate::layout::resolve_axis;
use crate::ops::{lanes, parallel};
use crate::{Array, Boundary, Expr, Result, s};

/// How equal cells are ranked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ties {
    /// One after the other, in the order that they have.
    Ordinal,
    /// With one rank, which the next value follows directly.
    Dense,
}

shared_methods! {
    /// The `i64` rank of each cell in its lane, from zero. Masked cells stay so.
    ///
    /// ```
    /// # use raido_array::{Array, Ties};
    /// assert_eq!(Array::from([5, 3, 5, 1]).ranks(0, Ties::Dense)?.to_vec::<i64>()?, [2, 1, 2, 0]);
    /// # Ok::<(), raido_array::Error>(())
    /// ```
    pub fn ranks(&self, sorting: impl Into<Sorting>, ties: Ties) -> Result<Array> {
        ranks(self.lazy(), sorting.into(), ties)
    }

    /// Numbers the slices along an axis as they first appear, with one number for those that are equal in
    /// every cell. Cells are equal as in [`Self::unique`], and masked ones equal each other.
    pub fn label_slices(&self, axis: isize) -> Result<Array> {
        label_slices(self.lazy(), axis)
    }
}

fn ranks(cells: Expr, sorting: Sorting, ties: Ties) -> Result<Array> {
    let (along, sorting) = sorting.apart();
    let cells = along.lanes(cells).stored()?;
    let order = cells.argsort(sorting)?;
    let ranks = match ties {
        Ties::Ordinal => inverse(&order)?.lazy(),
        Ties::Dense => {
            let ranks = differs_from_previous(&cells.lazy().take_along(&order, -1)).cumsum(-1) - 1;
            ranks.take_along(inverse(&order)?, -1)
        }
    };
    along.restore(if cells.has_mask() { ranks.masked_where(cells.is_masked()) } else { ranks }.eval()?)
}

/// Inverts the permutation in each lane.
pub(in crate::ops) fn inverse(order: &Array) -> Result<Array> {
    let length = lanes::split(order.shape()).1;
    super::with_bits(order, |sources: &[i64], _| {
        Array::build(order.shape(), |places: &mut [i64]| {
            parallel::rows(places, length, length, |first, places| {
                for (places, number) in places.chunks_exact_mut(length).zip(first..) {
                    (0..)
                        .zip(lanes::lane(sources, number, length))
                        .for_each(|(at, &source)| places[source as usize] = at);
                }
                Ok(())
            })
        })
    })
}

/// Whether each cell starts a run of equal ones along the last axis. NaNs are equal, and masked cells are not.
pub(in crate::ops) fn differs_from_previous(cells: &Expr) -> Expr {
    let mut amounts = vec![0; cells.shape().map_or(1, <[_]>::len).saturating_sub(1)];
    amounts.push(1);
    let previous = cells.shift(amounts, Boundary::MASKED);
    (cells.ne(&previous) & !(cells.is_nan() & previous.is_nan())).filled(true)
}

/// Each round gives one label to every pair of neighbouring labels, until a slice has one left.
fn label_slices(cells: Expr, axis: isize) -> Result<Array> {
    let shape = cells.shape()?;
    let count = shape[resolve_axis(axis, shape.len())?];
    if shape.contains(&0) {
        return Array::zeros(crate::DType::I64, [count]);
    }
    let mut keys = cells.move_axis(axis, 0).reshape([count, crate::INFER]);
    loop {
        let unique = keys.unique_all(Listing::FirstSeen)?;
        let (base, width) = (unique.values.len() + 1, keys.shape()?[1]);
        if width == 1 && !unique.inverse.has_mask() {
            return unique.inverse.reshape([count]);
        }
        let labels = unique.inverse.filled(base - 1).pad([(0, 0), (0, width % 2)], Boundary::fill(0));
        keys = labels.slice(s![.., ..; 2]) * base + labels.slice(s![.., 1..; 2]);
    }
}
