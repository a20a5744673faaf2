//! Futhark's values as arrays, and arrays as Futhark's values.

use raido_array::ErrorKind;

use crate::{Array, DType, Error, Value};

/// Takes over the cells, which are copied only if a clone of the value shares them.
impl TryFrom<Value> for Array {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        Ok(Self::from_runtime(value.elem.into(), value.array)?)
    }
}

/// Takes over the cells as [`Array::into_runtime`] does. Futhark has no masks, complex numbers or `bf16`.
impl TryFrom<Array> for Value {
    type Error = Error;

    fn try_from(array: Array) -> Result<Self, Error> {
        let dtype = array.dtype();
        if dtype.is_complex() || dtype == DType::BF16 {
            return Err(raido_array::Error::new(ErrorKind::Type, format!("Futhark has no type for {dtype}")).into());
        }
        Ok(Self { elem: dtype.part(), array: array.into_runtime()? })
    }
}
