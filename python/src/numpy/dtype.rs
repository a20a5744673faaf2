//! NumPy's types as Raido's, and the reverse.

use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use raido::DType;

use crate::error::{Result, raise};

/// `None` for a type that Raido lacks. The order of the bytes is no part of a type.
#[inline]
pub fn of(descriptor: &Bound<'_, PyArrayDescr>) -> Option<DType> {
    use DType::*;
    // `long` and `long long` have a number each.
    const NUMBERED: [DType; 13] = [Bool, I8, U8, I16, U16, I32, U32, I64, U64, I64, U64, F32, F64];
    match descriptor.num() {
        14 => Some(Complex64),
        15 => Some(Complex128),
        23 => Some(F16),
        number => NUMBERED.get(number as usize).copied(),
    }
}

/// NumPy's name for a type, unless it has no such type.
pub fn name(dtype: DType) -> Option<&'static str> {
    use DType::*;
    Some(match dtype {
        I8 => "int8",
        I16 => "int16",
        I32 => "int32",
        I64 => "int64",
        U8 => "uint8",
        U16 => "uint16",
        U32 => "uint32",
        U64 => "uint64",
        F16 => "float16",
        F32 => "float32",
        F64 => "float64",
        BF16 => return None,
        Bool | Complex64 | Complex128 => dtype.name(),
    })
}

/// The `numpy.dtype` of a type.
#[inline]
pub fn object<'py>(py: Python<'py>, dtype: DType) -> Result<&'py Bound<'py, PyArrayDescr>> {
    static OBJECTS: [PyOnceLock<Py<PyArrayDescr>>; DType::ALL.len()] = [const { PyOnceLock::new() }; DType::ALL.len()];
    let Some(name) = name(dtype) else { raise!(PyTypeError, "NumPy has no arrays of type {dtype}") };
    Ok(OBJECTS[dtype as usize].get_or_try_init(py, || PyArrayDescr::new(py, name).map(Bound::unbind))?.bind(py))
}
