//! Reading and writing one cell without taking a handle on its array, which would cost more than the access.

use magnus::Value;
use raido::{Array, DType};

use crate::number::fixnum;
use crate::{Content, Number, Object};

/// The most axes of an array whose cells are reached at once.
const QUICK_RANK: usize = 6;

/// Evaluates `$reach` with the index that Fixnums name in a strided array. One key and two have code of their own.
macro_rules! with_index {
    ($array:expr, $keys:expr, |$index:ident| $reach:expr) => {
        match ($keys, $array.rank()) {
            (&[only], 1) => {
                let $index = &[fixnum(only)?];
                $reach
            }
            (&[row, column], 2) => {
                let $index = &[fixnum(row)?, fixnum(column)?];
                $reach
            }
            (_, rank) => {
                let $index = &index($array, $keys)?[..rank];
                $reach
            }
        }
    };
}

impl Object {
    /// The cell that Fixnums name: one for each axis, or a row-major address. `None` leaves it to the general way.
    ///
    /// Each way of reading has `convert` to itself, since a `Number` where they meet would go through memory.
    #[inline(always)]
    pub fn get_cell(self, keys: &[Value], convert: fn(Number) -> Value) -> Option<Value> {
        // SAFETY: only the cell is read.
        match unsafe { self.borrow_mut() } {
            Some(Content::Array(array)) => with_index!(array, keys, |index| Some(convert(array.try_get_alone(index)?))),
            Some(_) => None,
            None => self.get_frozen_cell(keys).map(convert),
        }
    }

    #[inline(never)]
    fn get_frozen_cell(self, keys: &[Value]) -> Option<Number> {
        // SAFETY: only the cell is read.
        let Content::Array(array) = (unsafe { self.borrow() }) else { return None };
        with_index!(array, keys, |index| array.try_get(index))
    }

    /// Writes such a cell, unless the object is frozen or the number needs more than storing.
    #[inline(always)]
    pub fn set_cell(self, keys: &[Value], number: Number) -> Option<()> {
        // SAFETY: only the cell is written.
        let Content::Array(array) = (unsafe { self.borrow_mut() })? else { return None };
        (array.dtype() != DType::Bool || matches!(number, Number::Bool(_) | Number::Masked)).then_some(())?;
        with_index!(array, keys, |index| array.try_set_alone(index, number))
    }
}

fn index(array: &Array, keys: &[Value]) -> Option<[i64; QUICK_RANK]> {
    let mut index = [0; QUICK_RANK];
    let places = index.get_mut(..array.rank())?;
    match *keys {
        _ if keys.len() == places.len() => {
            places.iter_mut().zip(keys).try_for_each(|(place, &key)| fixnum(key).map(|key| *place = key))?;
        }
        [address] => {
            let mut address = usize::try_from(fixnum(address)?).ok().filter(|&address| address < array.len())?;
            for (place, &extent) in places.iter_mut().zip(array.shape()).rev() {
                (*place, address) = ((address % extent) as i64, address / extent);
            }
        }
        _ => return None,
    }
    Some(index)
}
