//! The distinct values of an array, found as the runs of its sorted cells.

use super::keys::Comparison;
use super::sort::order_of;
use super::{with_bits, with_columns};
use crate::{Array, Expr, Result, s};

/// The order in which distinct values are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Ascending, with NaN last.
    Sorted,
    /// As they first appear in row-major order.
    FirstSeen,
}

/// The distinct values of an array, and how its cells map to them. All but the values are `i64`.
#[derive(Clone, Debug)]
pub struct Unique {
    /// Each value once.
    pub values: Array,
    /// The row-major position of each value's first cell.
    pub first: Array,
    /// How many cells have each value.
    pub counts: Array,
    /// Each cell's place in `values`, in the array's shape and under its mask.
    pub inverse: Array,
}

shared_methods! {
    /// The distinct values of the cells that are not masked, in ascending order. NaNs count as one
    /// value, as do the two zeros.
    pub fn unique(&self) -> Result<Array> {
        let sorted = self.sort(..)?;
        let present = sorted.slice(s![..sorted.count(..).item::<i64>()?])?.values()?;
        present.lazy().take(run_starts(&Comparison::default().columns(&present)?)?, 0).eval()
    }

    /// The distinct values, with their first positions, their counts and each cell's place among them.
    pub fn unique_all(&self, listing: Listing) -> Result<Unique> {
        let cells = self.lazy();
        unique_all(&cells.flatten().stored()?, cells.shape()?, listing)
    }
}

/// The places at which sorted columns of keys change.
fn run_starts(columns: &[Array]) -> Result<Array> {
    let is_new = with_columns(columns, |columns| {
        Array::build([columns[0].len()], |is_new: &mut [bool]| {
            is_new.iter_mut().enumerate().for_each(|(place, is_new)| *is_new = place == 0);
            for keys in columns {
                is_new.iter_mut().skip(1).zip(keys.windows(2)).for_each(|(is_new, pair)| *is_new |= pair[0] != pair[1]);
            }
            Ok(())
        })
    })?;
    is_new.nonzero()
}

fn unique_all(cells: &Array, shape: &[usize], listing: Listing) -> Result<Unique> {
    let columns = Comparison::default().columns(cells)?;
    let present = cells.count(..).item::<i64>()?;
    let order = order_of(&columns, None)?.slice(s![..present])?;
    let sorted = columns.iter().map(|keys| keys.lazy().take(&order, 0).eval()).collect::<Result<Vec<_>>>()?;
    let starts = run_starts(&sorted)?;
    let ends = starts.lazy().shift([-1], crate::Boundary::fill(present));
    let runs = match listing {
        Listing::Sorted => Expr::positions(starts.shape()),
        Listing::FirstSeen => order.lazy().take(&starts, 0).argsort(0)?.lazy(),
    };
    let [starts, counts] = crate::eval_all([starts.lazy(), ends - &starts].map(|column| column.take(&runs, 0)))?;
    let first = order.lazy().take(&starts, 0).eval()?;

    let inverse = with_columns(&[starts, counts.clone()], |runs| {
        with_bits(&order, |order: &[i64], _| {
            Array::build(shape, |inverse: &mut [i64]| {
                if cells.has_mask() {
                    inverse.fill(0);
                }
                for ((&start, &count), value) in runs[0].iter().zip(runs[1]).zip(0..) {
                    order[start as usize..][..count as usize].iter().for_each(|&place| inverse[place as usize] = value);
                }
                Ok(())
            })
        })
    })?;
    let inverse =
        if cells.has_mask() { inverse.masked_where(cells.is_masked().reshape(shape)).eval()? } else { inverse };
    Ok(Unique { values: cells.lazy().values().take(&first, 0).eval()?, first, counts, inverse })
}
