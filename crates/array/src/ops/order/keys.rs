//! Turns cells into integers that compare as the cells do, with NaN last, and back.

use super::steps::Key;
use crate::ops::parallel;
use crate::{Array, DType, Expr, Result};

/// A one-to-one map from the bits of a 32-bit or 64-bit cell to a key of the same width.
///
/// A negative float has its magnitude inverted, which leaves the negative NaNs at the bottom.
/// Subtracting their number wraps them round to the top, beside the positive ones.
#[derive(Clone, Copy)]
pub(super) struct Encoding<K> {
    /// Inverted first: the top bit of an unsigned integer, and whatever reverses the order.
    flips: K,
    /// Inverted in negative cells.
    magnitude: K,
    negative_nans: K,
    /// The least key of a NaN, or the greatest key where there are none.
    nan: K,
}

impl<K: Key> Encoding<K> {
    pub fn new(dtype: DType, descending: bool) -> Self {
        let top = 1_i64 << (8 * size_of::<K>() - 1);
        let (reversal, magnitude, negative_nans) = match dtype {
            DType::F32 => (top, !top, (1 << (f32::MANTISSA_DIGITS - 1)) - 1),
            DType::F64 => (top, !top, (1 << (f64::MANTISSA_DIGITS - 1)) - 1),
            _ => (-1, 0, 0),
        };
        let flips = if descending { reversal } else { 0 } ^ if dtype.part().is_unsigned() { top } else { 0 };
        let nan = !top - (2 * negative_nans - 1).max(0);
        let [flips, magnitude, negative_nans, nan] = [flips, magnitude, negative_nans, nan].map(K::wrap);
        Self { flips, magnitude, negative_nans, nan }
    }

    #[inline]
    fn mirror(self, bits: K) -> K {
        bits ^ (bits.sign_bits() & self.magnitude)
    }

    #[inline]
    pub fn encode(self, bits: K) -> K {
        self.mirror(bits ^ self.flips).wrapping_sub(self.negative_nans)
    }

    #[inline]
    pub fn decode(self, key: K) -> K {
        self.mirror(key.wrapping_add(self.negative_nans)) ^ self.flips
    }

    pub fn is_nan(self, key: K) -> bool {
        key >= self.nan && self.nan != K::MAX
    }

    /// Writes the keys of the cells that are not masked to the front of `keys`, and counts them.
    pub fn encode_present(self, cells: &[K], mask: Option<&[bool]>, keys: &mut [K]) -> Result<usize> {
        let Some(mask) = mask else {
            parallel::rows(&mut keys[..cells.len()], 1, 1, |first, keys| {
                keys.iter_mut().zip(&cells[first..]).for_each(|(key, &cell)| *key = self.encode(cell));
                Ok(())
            })?;
            return Ok(cells.len());
        };
        let mut present = 0;
        for (&cell, &is_masked) in cells.iter().zip(mask) {
            keys[present] = self.encode(cell);
            present += usize::from(!is_masked);
        }
        Ok(present)
    }

    pub fn decode_all(self, keys: &mut [K]) -> Result<()> {
        parallel::rows(keys, 1, 1, |_, keys| {
            keys.iter_mut().for_each(|key| *key = self.decode(*key));
            Ok(())
        })
    }
}

/// The 64-bit type that holds every value of a real one.
pub(super) fn widest(dtype: DType) -> DType {
    match dtype {
        DType::U64 => dtype,
        _ if dtype.part().is_float() => DType::F64,
        _ => DType::I64,
    }
}

/// How cells compare. NaNs come after the numbers, and tie with each other.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Comparison {
    pub descending: bool,
    pub masked_first: bool,
    pub signed_zeros: bool,
}

impl Comparison {
    /// Row-major columns of keys that order `cells`, the most significant first. Cells tie exactly
    /// where all their keys do.
    pub fn columns(self, cells: &Array) -> Result<Vec<Array>> {
        let mut columns = Vec::new();
        let mut values = cells.lazy();
        if cells.has_mask() {
            columns.push((cells.is_masked() ^ self.masked_first).cast(DType::I64).eval()?);
            values = values.filled(false);
        }
        if cells.dtype().is_complex() {
            columns.push(values.is_nan().cast(DType::I64).eval()?);
            columns.push(self.keys(values.real())?);
            values = values.imag();
        }
        columns.push(self.keys(values)?);
        Ok(columns)
    }

    fn keys(self, values: Expr) -> Result<Array> {
        let dtype = widest(values.dtype()?);
        let encoding = Encoding::<i64>::new(dtype, self.descending);
        let tied_zero = if dtype == DType::F64 && !self.signed_zeros { i64::MIN } else { 0 };
        let values = values.cast(dtype).stored()?;
        super::with_bits(&values, |cells: &[i64], _| {
            Array::build(values.shape(), |keys: &mut [i64]| {
                parallel::rows(keys, 1, 1, |first, keys| {
                    for (key, &bits) in keys.iter_mut().zip(&cells[first..]) {
                        *key = encoding.encode(if bits == tied_zero { 0 } else { bits }).min(encoding.nan);
                    }
                    Ok(())
                })
            })
        })
    }
}
