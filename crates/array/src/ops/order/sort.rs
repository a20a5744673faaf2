//! Sorting and partitioning, of cells and of their indices.

use super::keys::{Comparison, Encoding};
use super::permutation::{partitioned_order, stable_order};
use super::quicksort::Wanted;
use super::steps::{Key, Steps};
use super::{device, with_bits, with_columns};
use crate::error::refuse;
use crate::ops::lanes::{self, Along, lane};
use crate::ops::parallel;
use crate::{Array, DType, Device, Error, ErrorKind, Expr, Over, Result};

/// Sorting a cell costs about this many cells of light work.
pub(super) const WORK: usize = 8;

/// How many arrays [`lexsort`] can order by.
const MAX_KEYS: usize = 64;

/// The axis and the direction of a sort. An axis or `..` alone converts to the ascending one.
#[derive(Clone, Copy, Debug)]
pub struct Sorting {
    along: Along,
    comparison: Comparison,
}

impl<A: Into<Along>> From<A> for Sorting {
    fn from(along: A) -> Self {
        Self::along(along)
    }
}

impl Sorting {
    /// Ascending along an axis, or with `..` over the flattened cells.
    pub fn along(along: impl Into<Along>) -> Self {
        Self { along: along.into(), comparison: Comparison::default() }
    }

    /// The greatest number first. NaN stays last, and ties keep their order.
    pub fn descending(mut self) -> Self {
        self.comparison.descending = true;
        self
    }

    /// Masked cells before all others.
    pub fn masked_first(mut self) -> Self {
        self.comparison.masked_first = true;
        self
    }

    /// Its axis, and the same direction along the last axis with masked cells last.
    pub(super) fn apart(self) -> (Along, Self) {
        (self.along, Self { along: (-1).into(), comparison: Comparison { masked_first: false, ..self.comparison } })
    }

    /// Indices of `-0.0` before those of `0.0`, where they would tie. Sorted values always are so.
    pub fn signed_zeros(mut self) -> Self {
        self.comparison.signed_zeros = true;
        self
    }
}

shared_methods! {
    /// The cells in order along an axis, or flattened and in order for `..`.
    ///
    /// ```
    /// # use raido_array::{Array, Sorting};
    /// let heights = Array::from([3.0, 1.0, 2.0]);
    /// assert_eq!(heights.sort(0)?.to_vec::<f64>()?, [1.0, 2.0, 3.0]);
    /// assert_eq!(heights.argsort(Sorting::along(0).descending())?.to_vec::<i64>()?, [0, 2, 1]);
    /// # Ok::<(), raido_array::Error>(())
    /// ```
    pub fn sort(&self, sorting: impl Into<Sorting>) -> Result<Array> {
        arranged(self.lazy(), sorting.into(), None)
    }

    /// The `i64` indices that would sort each lane. Equal cells keep their order.
    pub fn argsort(&self, sorting: impl Into<Sorting>) -> Result<Array> {
        indices(&[self.lazy()], sorting.into(), None)
    }

    /// The cells, with those at `ranks` where sorting would put them: none before one of those is
    /// greater, and none after it less. A negative rank counts from the end.
    pub fn partition(&self, ranks: impl AsRef<[isize]>, sorting: impl Into<Sorting>) -> Result<Array> {
        arranged(self.lazy(), sorting.into(), Some(ranks.as_ref()))
    }

    /// The `i64` indices that would partition each lane at `ranks`.
    pub fn argpartition(&self, ranks: impl AsRef<[isize]>, sorting: impl Into<Sorting>) -> Result<Array> {
        indices(&[self.lazy()], sorting.into(), Some(ranks.as_ref()))
    }
}

/// The indices that would sort by the first array, its ties by the second, and so on, for up to 64
/// arrays of one shape. NumPy's function of this name takes its keys in the opposite order.
pub fn lexsort(keys: impl IntoIterator<Item = impl Into<Expr>>, sorting: impl Into<Sorting>) -> Result<Array> {
    let keys: Vec<Expr> = keys.into_iter().map(Into::into).collect();
    if !(1..=MAX_KEYS).contains(&keys.len()) {
        refuse!(Value, "lexsort takes 1 to {MAX_KEYS} keys, not {}", keys.len());
    }
    for key in &keys {
        crate::ops::require_same_shape("the keys of a sort", &keys[0], key)?;
    }
    indices(&keys, sorting.into(), None)
}

/// Ascending places in a lane of `length`.
fn resolve(ranks: Option<&[isize]>, length: usize) -> Result<Option<Vec<usize>>> {
    let Some(ranks) = ranks else { return Ok(None) };
    let place = |&rank: &isize| {
        let place = if rank < 0 { length.checked_add_signed(rank) } else { Some(rank.unsigned_abs()) };
        let outside = || Error::new(ErrorKind::Index, format!("rank {rank} is outside an axis of {length} cells"));
        place.filter(|&place| place < length).ok_or_else(outside)
    };
    let mut places = ranks.iter().map(place).collect::<Result<Vec<_>>>()?;
    places.sort_unstable();
    Ok(Some(places))
}

/// The device that sorts these cells, if they are on one and there are any. It sorts where a partition would do.
fn device_for(cells: &Expr) -> Option<Device> {
    cells.device().filter(|_| cells.shape().is_ok_and(|shape| !shape.contains(&0)))
}

fn indices(keys: &[Expr], sorting: Sorting, ranks: Option<&[isize]>) -> Result<Array> {
    if let Some(device) = keys.iter().find_map(device_for) {
        let keys = keys.iter().map(|key| sorting.along.lanes(key.clone()).stored()).collect::<Result<Vec<_>>>()?;
        resolve(ranks, lanes::split(keys[0].shape()).1)?;
        return sorting.along.restore(device::order(device, &keys, sorting.comparison)?);
    }
    let mut columns = Vec::new();
    for key in keys {
        columns.extend(sorting.comparison.columns(&sorting.along.lanes(key.clone()).stored()?)?);
    }
    let ranks = resolve(ranks, lanes::split(columns[0].shape()).1)?;
    sorting.along.restore(order_of(&columns, ranks.as_deref())?)
}

/// The places in each lane, ordered by the columns at least as far as `ranks` ask.
pub(super) fn order_of(columns: &[Array], ranks: Option<&[usize]>) -> Result<Array> {
    let (shape, steps) = (columns[0].shape(), Steps::best());
    let length = lanes::split(shape).1;
    with_columns(columns, |columns| {
        Array::build(shape, |order: &mut [i64]| {
            parallel::rows(order, length, WORK * length, |first, order| {
                let mut keys = columns.to_vec();
                for (order, number) in order.chunks_exact_mut(length).zip(first..) {
                    keys.iter_mut().zip(columns).for_each(|(keys, column)| *keys = lane(column, number, length));
                    match (&keys[..], ranks) {
                        ([keys], Some(ranks)) => partitioned_order(steps, keys, ranks, order),
                        _ => stable_order(steps, &keys, order),
                    }
                }
                Ok(())
            })
        })
    })
}

fn arranged(cells: Expr, sorting: Sorting, ranks: Option<&[isize]>) -> Result<Array> {
    let (dtype, cells) = (cells.dtype()?, sorting.along.lanes(cells));
    if let Some(device) = device_for(&cells) {
        resolve(ranks, lanes::split(cells.shape()?).1)?;
        return sorting.along.restore(device::arrange(device, &cells.stored()?, sorting.comparison)?);
    }
    let cells = match dtype {
        DType::F16 | DType::BF16 => cells.cast(DType::F32),
        _ if dtype.bytes() < 4 => cells.cast(DType::I32),
        _ => cells,
    };
    let cells = cells.stored()?;
    let arranged = if dtype.is_complex() {
        let order = indices(&[cells.lazy()], Sorting { along: (-1).into(), ..sorting }.signed_zeros(), ranks)?;
        cells.lazy().take_along(order, -1).eval()?
    } else {
        let ranks = resolve(ranks, lanes::split(cells.shape()).1)?;
        let arrange = if dtype.bytes() == 8 { arrange_lanes::<i64> } else { arrange_lanes::<i32> };
        let values = arrange(&cells, sorting.comparison, ranks.as_deref())?;
        if cells.has_mask() || values.dtype() != dtype {
            mask_the_rest(values.lazy().cast(dtype), &cells, sorting.comparison).eval()?
        } else {
            values
        }
    };
    sorting.along.restore(arranged)
}

/// Masks the end of each lane that the present cells of `cells` do not reach.
fn mask_the_rest(values: Expr, cells: &Array, comparison: Comparison) -> Expr {
    if !cells.has_mask() {
        return values;
    }
    let places = Expr::indices(cells.shape(), -1);
    let places = if comparison.masked_first { places.flip(-1) } else { places };
    values.masked_where(places.ge(cells.count(Over::axes(-1).keep_axes())))
}

/// Each lane's present cells, arranged at one end of it.
fn arrange_lanes<K: Key>(cells: &Array, comparison: Comparison, ranks: Option<&[usize]>) -> Result<Array> {
    let (encoding, steps) = (Encoding::<K>::new(cells.dtype(), comparison.descending), Steps::best());
    let length = lanes::split(cells.shape()).1;
    let arrange = |source: &[K], mask: Option<&[bool]>, target: &mut [K]| {
        let present = encoding.encode_present(source, mask, target)?;
        let start = if comparison.masked_first { length - present } else { 0 };
        target[present..].fill(K::wrap(0));
        target.rotate_right(start);
        let keys = &mut target[start..][..present];
        steps.arrange(keys, start, ranks.map_or(Wanted::All, Wanted::Ranks));
        encoding.decode_all(keys)
    };
    with_bits(cells, |source, mask| {
        Array::build_bytes(cells.dtype(), cells.shape(), |bytes| {
            parallel::rows(bytemuck::cast_slice_mut(bytes), length, WORK * length, |first, targets| {
                targets.chunks_exact_mut(length).zip(first..).try_for_each(|(target, number)| {
                    arrange(lane(source, number, length), mask.map(|mask| lane(mask, number, length)), target)
                })
            })
        })
    })
}
