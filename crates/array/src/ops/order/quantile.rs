//! Medians and percentiles, by selection.

use std::ops::Range;

use super::keys::{Encoding, widest};
use super::quicksort::Wanted;
use super::steps::Steps;
use super::{sort, with_bits};
use crate::error::refuse;
use crate::layout::checked_size;
use crate::ops::{lanes, parallel, require_real};
use crate::{Array, DType, Expr, Over, Result, s};

/// What a quantile is when it falls between two cells. These are NumPy's methods of the same names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Interpolation {
    /// The point that far along the line between them.
    #[default]
    Linear,
    /// The lesser cell.
    Lower,
    /// The greater cell.
    Higher,
    /// The nearer cell, or the one of even rank.
    Nearest,
    /// The mean of the two.
    Midpoint,
}

/// Which quantiles to find, and how. Fractions alone convert to the linear ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantiles {
    fractions: Vec<f64>,
    is_single: bool,
    interpolation: Interpolation,
    nan_is_greatest: bool,
}

impl From<f64> for Quantiles {
    fn from(fraction: f64) -> Self {
        Self { is_single: true, ..Self::from([fraction]) }
    }
}

impl From<&[f64]> for Quantiles {
    fn from(fractions: &[f64]) -> Self {
        let interpolation = Interpolation::Linear;
        Self { fractions: fractions.to_vec(), is_single: false, interpolation, nan_is_greatest: false }
    }
}

impl<const N: usize> From<[f64; N]> for Quantiles {
    fn from(fractions: [f64; N]) -> Self {
        Self::from(&fractions[..])
    }
}

impl Quantiles {
    /// The quantile at one fraction, or at each of a list, which adds a first axis to the result.
    pub fn at(fractions: impl Into<Self>) -> Self {
        fractions.into()
    }

    /// Chooses what lies between two cells.
    pub fn by(self, interpolation: Interpolation) -> Self {
        Self { interpolation, ..self }
    }

    /// Ranks NaN above every number, where it would make the quantile NaN.
    pub fn nan_is_greatest(self) -> Self {
        Self { nan_is_greatest: true, ..self }
    }

    pub(in crate::ops) fn median() -> Self {
        Self::at(0.5).by(Interpolation::Midpoint)
    }

    fn require_within(&self, name: &str, limit: f64) -> Result<()> {
        match self.fractions.iter().find(|fraction| !(0.0..=limit).contains(*fraction)) {
            Some(wrong) => refuse!(Value, "a {name} lies from 0 to {limit}, not at {wrong}"),
            None => Ok(()),
        }
    }

    fn interpolates(&self) -> bool {
        matches!(self.interpolation, Interpolation::Linear | Interpolation::Midpoint)
    }

    /// The ranks among `count` cells that a quantile lies between, and how far towards the second.
    fn locate(&self, fraction: f64, count: usize) -> ([usize; 2], f64) {
        let exact = fraction * (count - 1) as f64;
        let position = match self.interpolation {
            Interpolation::Linear | Interpolation::Midpoint => exact,
            Interpolation::Lower => exact.floor(),
            Interpolation::Higher => exact.ceil(),
            Interpolation::Nearest => exact.round_ties_even(),
        };
        ([position.floor() as usize, position.ceil() as usize], position.fract())
    }

    fn between(&self, low: f64, high: f64, weight: f64) -> f64 {
        let span = high - low;
        match self.interpolation {
            _ if low == high => low,
            Interpolation::Midpoint => low.midpoint(high),
            _ if !span.is_finite() => low * (1.0 - weight) + high * weight,
            // Starting from the nearer end keeps the result monotonic, and exact at both.
            _ if weight < 0.5 => low + span * weight,
            _ => high - span * (1.0 - weight),
        }
    }

    /// The quantiles of each segment of each lane, under `shape` and after the axis of the fractions.
    pub(in crate::ops) fn of_segments(
        &self,
        cells: Expr,
        segments: &[Range<usize>],
        over: &Over,
        shape: &[usize],
    ) -> Result<Expr> {
        self.require_within("quantile", 1.0)?;
        require_real("a quantile", &cells)?;
        let dtype = cells.dtype()?;
        let cells = cells.cast(widest(dtype)).stored()?;
        let selector = Selector { quantiles: self, dtype: cells.dtype(), skip_nan: over.skip_nan };
        let (values, counts) = selector.select_all(&cells, segments)?;

        let can_lack_cells = cells.has_mask() || segments.iter().any(Range::is_empty);
        let values = match over.min_count.or(can_lack_cells.then_some(1)) {
            None | Some(0) => values.lazy(),
            Some(least) => values.masked_where(counts.lt(least)),
        };
        let values = if self.interpolates() && !dtype.is_float() { values } else { values.cast(dtype) };
        let listed = &[self.fractions.len()][usize::from(self.is_single)..];
        Ok(values.transpose().reshape([listed, shape].concat()))
    }
}

shared_methods! {
    /// The middle value of the cells that are not masked, or the mean of the two middle ones.
    /// Integers give `f64`.
    pub fn median(&self, over: impl Into<Over>) -> Result<Array> {
        self.quantile(Quantiles::median(), over)
    }

    /// The values below which given fractions, from 0 to 1, of the unmasked cells lie.
    ///
    /// Interpolated integers give `f64`, and everything else keeps its type. A NaN makes the result
    /// NaN unless `over` skips it or the quantiles rank it. With no cell to take, the result is masked.
    pub fn quantile(&self, quantiles: impl Into<Quantiles>, over: impl Into<Over>) -> Result<Array> {
        quantile(&self.lazy(), &quantiles.into(), &over.into())?.eval()
    }

    /// The quantiles at percentages from 0 to 100.
    pub fn percentile(&self, percentages: impl Into<Quantiles>, over: impl Into<Over>) -> Result<Array> {
        let mut quantiles = percentages.into();
        quantiles.require_within("percentile", 100.0)?;
        quantiles.fractions.iter_mut().for_each(|fraction| *fraction /= 100.0);
        self.quantile(quantiles, over)
    }
}

fn quantile(cells: &Expr, quantiles: &Quantiles, over: &Over) -> Result<Expr> {
    let (cells, shape) = lanes::merge(cells, over)?;
    let whole = 0..lanes::split(cells.shape()?).1;
    quantiles.of_segments(cells, std::slice::from_ref(&whole), over, &shape)
}

/// Finds quantiles among cells of a 64-bit type.
struct Selector<'a> {
    quantiles: &'a Quantiles,
    dtype: DType,
    skip_nan: bool,
}

impl Selector<'_> {
    /// A row for each segment of each lane: of its quantiles, and of how many cells it counted.
    fn select_all(&self, cells: &Array, segments: &[Range<usize>]) -> Result<(Array, Array)> {
        let ((leading, length), width) = (lanes::split(cells.shape()), self.quantiles.fractions.len());
        let count = checked_size(&[checked_size(leading)?, segments.len()])?;
        let longest = segments.iter().map(Range::len).max().unwrap_or(0);
        let select_rows = |source: &[i64], mask: Option<&[bool]>, first: usize, rows: &mut [i64], keys: &mut [i64]| {
            let mut ranks = Vec::new();
            for (row, number) in rows.chunks_exact_mut(width + 1).zip(first..) {
                let (start, segment) = (number / segments.len() * length, &segments[number % segments.len()]);
                let span = start + segment.start..start + segment.end;
                let present =
                    self.encoding().encode_present(&source[span.clone()], mask.map(|mask| &mask[span]), keys)?;
                row[width] = self.select(&mut keys[..present], &mut ranks, &mut row[..width]) as i64;
            }
            Ok(())
        };
        // The count is one more cell of each row.
        let rows = with_bits(cells, |source, mask| {
            Array::build([count, width + 1], |rows| {
                parallel::rows(rows, width + 1, sort::WORK * length / segments.len().max(1), |first, rows| {
                    Array::build([longest], |keys| select_rows(source, mask, first, rows, keys)).map(drop)
                })
            })
        })?;
        let dtype = if self.quantiles.interpolates() { DType::F64 } else { self.dtype };
        let values = with_bits(&rows, |bits: &[i64], _| {
            Array::build_bytes(dtype, rows.shape(), |bytes| {
                bytes.copy_from_slice(bytemuck::cast_slice(bits));
                Ok(())
            })
        })?;
        Ok((values.slice(s![.., ..width])?, rows.slice(s![.., width..])?))
    }

    fn encoding(&self) -> Encoding<i64> {
        Encoding::new(self.dtype, false)
    }

    /// Writes the bits of each quantile of `keys`, and gives the number of them that counted.
    fn select(&self, keys: &mut [i64], ranks: &mut Vec<usize>, results: &mut [i64]) -> usize {
        let (quantiles, encoding) = (self.quantiles, self.encoding());
        let nans = keys.iter().filter(|&&key| encoding.is_nan(key)).count();
        let count = keys.len() - if self.skip_nan { nans } else { 0 };
        if count == 0 || (nans > 0 && !self.skip_nan && !quantiles.nan_is_greatest) {
            let gives_floats = quantiles.interpolates() || self.dtype == DType::F64;
            results.fill(if gives_floats { f64::NAN.to_bits().cast_signed() } else { 0 });
            return count;
        }
        ranks.clear();
        ranks.extend(quantiles.fractions.iter().flat_map(|&fraction| quantiles.locate(fraction, count).0));
        ranks.sort_unstable();
        Steps::best().arrange(keys, 0, Wanted::Ranks(ranks));
        for (result, &fraction) in results.iter_mut().zip(&quantiles.fractions) {
            let (ranks, weight) = quantiles.locate(fraction, count);
            let [low, high] = ranks.map(|rank| encoding.decode(keys[rank]));
            *result = match quantiles.interpolates() {
                true => quantiles.between(self.number(low), self.number(high), weight).to_bits().cast_signed(),
                false => low,
            };
        }
        count
    }

    fn number(&self, bits: i64) -> f64 {
        match self.dtype {
            DType::F64 => f64::from_bits(bits.cast_unsigned()),
            DType::U64 => bits.cast_unsigned() as f64,
            _ => bits as f64,
        }
    }
}
