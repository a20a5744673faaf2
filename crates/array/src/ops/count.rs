//! Counting the cells that bear each label.

use super::scatter::{Coordinate, scatter};
use crate::error::refuse;
use crate::{Array, DType, Expr, Over, Reduction, Result, Value, eval_all, s};

/// From this many labels on, their range is guessed from a sample.
const GUESSED: usize = 1 << 16;
const SAMPLE: usize = 1 << 9;
/// So few labels are counted in less time than two plans take to start.
const FEW: usize = 256;

shared_methods! {
    /// How often each label from zero up occurs among the cells that are not masked, as `i64`s.
    /// There are `length` counts, or more if a label needs them. A negative label is an error.
    ///
    /// ```
    /// # use raido_array::Array;
    /// assert_eq!(Array::from([3u8, 1, 3]).bincount(0)?.to_vec::<i64>()?, [0, 1, 0, 2]);
    /// # Ok::<(), raido_array::Error>(())
    /// ```
    pub fn bincount(&self, length: usize) -> Result<Array> {
        bincount(&self.lazy().flatten(), length)
    }

    /// The sum of the weights of each label, with [`Self::bincount`]'s rules. Masked weights are left
    /// out. The sums have the type that [`Self::sum`] gives, and floats are added in 64 bits.
    pub fn bincount_weighted(&self, weights: impl Into<Expr>, length: usize) -> Result<Array> {
        let (labels, weights) = (self.lazy(), weights.into());
        super::require_same_shape("labels and their weights", &labels, &weights)?;
        let labels = Coordinate::labels(labels.flatten(), label_count(&labels)?.max(length));
        weighted(&weights.flatten(), &[labels])
    }
}

fn require_labels(labels: &Expr) -> Result<()> {
    let dtype = labels.dtype()?;
    if dtype.is_inexact() {
        refuse!(Type, "labels are integers, not {dtype}");
    }
    Ok(())
}

/// One more than the greatest label, all of which are checked.
pub(super) fn label_count(labels: &Expr) -> Result<usize> {
    require_labels(labels)?;
    let over = Over::all().min_count(1);
    let [least, greatest] = eval_all([labels.min(over.clone()), labels.max(over)])?;
    match (least.value()?, greatest.value()?) {
        (Value::Int(least @ ..0), _) => refuse!(Value, "labels start from zero, but one is {least}"),
        (_, Value::Int(greatest)) => Ok(usize::try_from(greatest + 1).unwrap_or(usize::MAX)),
        (_, Value::Bool(greatest)) => Ok(1 + usize::from(greatest)),
        _ => Ok(0),
    }
}

/// How many cells each bin gets.
pub(super) fn counted(coordinates: &[Coordinate]) -> Result<Array> {
    let cells = Expr::scalar(true, DType::Bool).broadcast_to(coordinates[0].cells.shape()?);
    scatter(&cells, coordinates, Reduction::Count, &Over::all())
}

/// The sum of the weights that each bin gets.
pub(super) fn weighted(weights: &Expr, coordinates: &[Coordinate]) -> Result<Array> {
    let (dtype, over) = (weights.dtype()?, Over::all().min_count(0));
    if !dtype.is_inexact() {
        return scatter(weights, coordinates, Reduction::Sum, &over);
    }
    let sums = scatter(weights, coordinates, Reduction::Sum, &over.accumulate_in(dtype.promote(DType::F64)))?;
    sums.cast(dtype)?.contiguous()
}

fn bincount(labels: &Expr, length: usize) -> Result<Array> {
    require_labels(labels)?;
    if labels.shape()?[0] <= FEW
        && !crate::device::are_in_use()
        && let Some(counts) = count_few(&labels.cast(DType::I64).stored()?, length)
    {
        return counts;
    }
    let count = |bins: usize| counted(&[Coordinate::labels(labels.clone(), bins)]);
    let (total, guess) = (labels.shape()?[0], guess_label_count(labels)?.max(length));
    if guess > 0 {
        let counts = count(guess)?;
        let (counted, used) = counts.with_cells(|counts: &[i64], _| {
            let last_beyond = counts[length..].iter().rposition(|&count| count > 0);
            (counts.iter().sum::<i64>(), length + last_beyond.map_or(0, |last| last + 1))
        })?;
        // The guess was right if no label fell outside it.
        if counted == total as i64 || counted == labels.count(..).item::<i64>()? {
            return counts.slice(s![..used]);
        }
    }
    count(label_count(labels)?.max(length))
}

/// It declines labels that are masked or negative.
fn count_few(labels: &Array, length: usize) -> Option<Result<Array>> {
    labels.try_with_bytes(|bytes| {
        let labels: &[i64] = bytemuck::cast_slice(bytes);
        let grow = |bins: usize, &label: &i64| Some(bins.max(usize::try_from(label).ok()? + 1));
        Some(Array::build([labels.iter().try_fold(length, grow)?], |counts: &mut [i64]| {
            counts.fill(0);
            labels.iter().for_each(|&label| counts[label as usize] += 1);
            Ok(())
        }))
    })?
}

/// A likely bound on a list of labels, which saves reading them twice, or zero where a guess would not pay.
fn guess_label_count(labels: &Expr) -> Result<usize> {
    let total = labels.shape()?[0];
    if total < GUESSED {
        return Ok(0);
    }
    let seen = label_count(&labels.slice(s![..; (total / SAMPLE) as i64]))?;
    Ok(if seen <= total / 16 { seen + seen / 2 + 16 } else { 0 })
}
