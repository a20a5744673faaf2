//! The engine's types, numbers and operations, from the objects and names by which the tracer knows them.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use raido::DType;
use raido::array::{Complex64, Math, Operation, Reduction, Value};

use crate::error::{Result, raise};
use crate::numpy::dtype_object;

/// The type of a `numpy.dtype`.
pub fn dtype_of(object: &Bound<'_, PyAny>) -> Result<DType> {
    let mut known = DType::ALL.into_iter().filter_map(|dtype| Some((dtype, dtype_object(object.py(), dtype).ok()?)));
    let found = known.clone().find(|(_, known)| known.is(object));
    match found.or_else(|| known.find(|(_, known)| known.eq(object).unwrap_or(false))) {
        Some((dtype, _)) => Ok(dtype),
        None => raise!(PyTypeError, "Raido has no arrays of type {object}"),
    }
}

/// A number of Python's or NumPy's, as a cell of `dtype`.
#[inline]
pub fn value_of(number: &Bound<'_, PyAny>, dtype: DType) -> PyResult<Value> {
    let value = match dtype {
        DType::Bool => number.is_truthy()?.into(),
        DType::U64 => number.extract::<u64>()?.into(),
        _ if dtype.is_integer() => number.extract::<i64>()?.into(),
        _ if dtype.is_float() => return Ok(number.extract::<f64>()?.into()),
        _ => Value::from(Complex64::new(number.getattr("real")?.extract()?, number.getattr("imag")?.extract()?)),
    };
    if !value.fits(dtype) {
        raise!(PyOverflowError, "Python integer {number} out of bounds for {}", dtype_object(number.py(), dtype)?);
    }
    Ok(value)
}

/// The operation of a ufunc, by NumPy's name or the IR's.
pub fn operation(name: &str) -> Result<Operation> {
    use Operation::*;
    Ok(match name {
        "add" => Add,
        "subtract" => Subtract,
        "multiply" => Multiply,
        "divide" => Divide,
        "floor_divide" => FloorDivide,
        "remainder" => Modulo,
        "fmod" => Remainder,
        "power" => Power,
        "negative" => Negate,
        "absolute" => Abs,
        "sign" => Sign,
        "square" => Square,
        "reciprocal" => Reciprocal,
        "minimum" => Minimum,
        "maximum" => Maximum,
        "fmin" => MinimumNumber,
        "fmax" => MaximumNumber,
        "floor" => Floor,
        "ceil" => Ceil,
        "trunc" => Trunc,
        "rint" => Round,
        "copysign" => CopySign,
        "sqrt" => Sqrt,
        "logaddexp" => LogAddExp,
        "sinc" => Sinc,
        "conjugate" => Conjugate,
        "angle" => Angle,
        "real" => Real,
        "imag" => Imag,
        "equal" => Equal,
        "not_equal" => NotEqual,
        "less" => Less,
        "less_equal" => LessEqual,
        "isnan" => IsNan,
        "isinf" => IsInfinite,
        "isfinite" => IsFinite,
        "signbit" => SignBit,
        "bitwise_and" => And,
        "bitwise_or" => Or,
        "bitwise_xor" => Xor,
        "invert" => Not,
        "left_shift" => ShiftLeft,
        "right_shift" => ShiftRight,
        "where" => Choose,
        _ => match self::Math::NAMED.iter().find(|(_, known)| *known == name) {
            Some(&(function, _)) => Math(function),
            None => raise!(PyValueError, "there is no operation `{name}`"),
        },
    })
}

pub fn reduction(name: &str) -> Result<Reduction> {
    Ok(match name {
        "add" => Reduction::Sum,
        "multiply" => Reduction::Product,
        "minimum" | "fmin" => Reduction::Min,
        "maximum" | "fmax" => Reduction::Max,
        "argmin" => Reduction::ArgMin,
        "argmax" => Reduction::ArgMax,
        "logical_and" => Reduction::All,
        "logical_or" => Reduction::Any,
        _ => raise!(PyValueError, "there is no reduction `{name}`"),
    })
}
