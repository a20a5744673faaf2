//! Reading and writing one cell without taking a handle on its array, which would cost more than the access.

use magnus::Value;
use raido::{Array, DType};

use crate::{Content, Number, Object, number};

/// The most axes of an array whose cells are reached at once.
const QUICK_RANK: usize = 6;

impl Object {
    /// The cell that Fixnums name: one for each axis, or a row-major address. `None` leaves it to the general way.
    #[inline(always)]
    pub fn get_cell(self, keys: &[Value]) -> Option<Number> {
        self.with_cell(keys, |array, index| array.try_get(index))
    }

    /// Writes such a cell, unless the object is frozen or the number needs more than storing. Gives whether it did.
    #[inline]
    pub fn set_cell(self, keys: &[Value], number: Number) -> bool {
        let write = |array: &Array, index: &[i64]| {
            let is_plain = array.dtype() != DType::Bool || matches!(number, Number::Bool(_) | Number::Masked);
            (is_plain && number.fits(array.dtype())).then(|| array.set(index, number).ok())?
        };
        !self.is_frozen() && self.with_cell(keys, write).is_some()
    }

    /// Gives `reach` a strided array, and the index that the keys name in it.
    #[inline(always)]
    fn with_cell<R>(self, keys: &[Value], reach: impl FnOnce(&Array, &[i64]) -> Option<R>) -> Option<R> {
        let mut index = [0; QUICK_RANK];
        for (place, &key) in index.get_mut(..keys.len())?.iter_mut().zip(keys) {
            *place = number::fixnum(key)?;
        }
        let look = |content: &Content| {
            let Content::Array(array) = content else { return None };
            array.strides()?;
            if keys.len() != array.rank() {
                let mut address = usize::try_from(index[0]).ok().filter(|&at| keys.len() == 1 && at < array.len())?;
                for (place, &extent) in index.get_mut(..array.rank())?.iter_mut().zip(array.shape()).rev() {
                    (*place, address) = ((address % extent) as i64, address / extent);
                }
            }
            reach(array, &index[..array.rank()])
        };
        // SAFETY: the callers only read or write the cell.
        unsafe { self.peek(look) }
    }
}
