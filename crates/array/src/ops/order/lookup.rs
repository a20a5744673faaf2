//! Finding one number among a few cells, which takes less time than finding a plan would.

use crate::{Array, DType, Value};

/// A scan of more cells than this is quicker in vectors.
const MOST_SCANNED: usize = 256;

impl Array {
    /// The first row-major place where [`Self::is_close`] holds of floats, or equality of integers.
    ///
    /// The outer `None` declines all but few contiguous `f64`s or integers, without a mask, and a number of their kind.
    pub fn try_find_close(&self, wanted: Value, relative: f64, absolute: f64) -> Option<Option<usize>> {
        let wanted = self.as_own(wanted).filter(|_| self.len() <= MOST_SCANNED)?;
        let is_close = |cell: Value| match (cell, wanted) {
            (Value::Float(cell), Value::Float(wanted)) if wanted.is_finite() => {
                (cell - wanted).abs() <= wanted.abs() * relative + absolute
            }
            _ => cell == wanted,
        };
        self.look_through(|cells| (0..self.len()).find(|&place| is_close(cells(place))))
    }

    /// The same for [`Self::find_sorted`], among any number of cells.
    pub fn try_find_sorted(&self, wanted: Value) -> Option<Option<usize>> {
        let (wanted, length) = (self.as_own(wanted)?, self.len());
        let precedes = |cell: Value| match (cell, wanted) {
            (Value::Float(cell), Value::Float(wanted)) => cell < wanted,
            (Value::Int(cell), Value::Int(wanted)) => cell < wanted,
            _ => false,
        };
        self.look_through(|cells| {
            // These are the kernel's steps, so that the two agree on cells that are not in order too.
            let step = |known: usize, bit: u32| {
                let count = length.min(known + (1 << bit));
                if precedes(cells(count - 1)) { count } else { known }
            };
            let place = (0..usize::BITS - length.leading_zeros()).rev().fold(0, step);
            (place < length && cells(place) == wanted).then_some(place)
        })
    }

    /// The number as its cells hold it, if that needs no rounding.
    fn as_own(&self, number: Value) -> Option<Value> {
        match (number, self.dtype()) {
            (Value::Float(_), DType::F64) => Some(number),
            (Value::Int(integer), DType::F64) => i32::try_from(integer).ok().map(|exact| f64::from(exact).into()),
            (Value::Int(_), dtype) if dtype.is_integer() && number.fits(dtype) => Some(number),
            _ => None,
        }
    }

    fn look_through<R>(&self, look: impl FnOnce(&dyn Fn(usize) -> Value) -> R) -> Option<R> {
        let dtype = self.dtype();
        self.try_with_bytes(|bytes| look(&|place| Value::read(dtype, &bytes[place * dtype.bytes()..])))
    }
}
