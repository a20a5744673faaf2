//! Operations that compare cells: sorting, selection, searching and distinct values.
//!
//! NaN comes after every number, and a masked cell after that. Complex numbers compare by their
//! real parts and then by their imaginary ones.

mod device;
mod keys;
mod lookup;
mod permutation;
mod quantile;
mod quicksort;
mod rank;
mod search;
mod sort;
mod steps;
mod unique;
#[cfg(target_arch = "x86_64")]
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use quantile::{Interpolation, Quantiles};
pub use rank::Ties;
pub(super) use rank::{differs_from_previous, inverse};
pub use search::Side;
pub(super) use search::count_before;
pub use sort::{Sorting, lexsort};
pub use unique::{Listing, Unique};

use crate::{Array, Result};

/// Reads the row-major cells of an array as integers of their own width, beside its mask.
fn with_bits<K: steps::Key, R>(array: &Array, read: impl FnOnce(&[K], Option<&[bool]>) -> Result<R>) -> Result<R> {
    array.with_bytes(|bytes, mask| read(bytemuck::cast_slice(bytes), mask))?
}

/// Reads several columns of keys at once.
fn with_columns<R>(columns: &[Array], read: impl FnOnce(&[&[i64]]) -> Result<R>) -> Result<R> {
    fn hold<R>(rest: &[Array], held: &[&[i64]], read: impl FnOnce(&[&[i64]]) -> Result<R>) -> Result<R> {
        match rest {
            [] => read(held),
            [next, rest @ ..] => with_bits(next, |keys, _| hold(rest, &[held, &[keys]].concat(), read)),
        }
    }
    hold(columns, &[], read)
}
