//! The names of data types, and the types that operands meet in.

use magnus::value::ReprValue;
use magnus::{Module, RClass, RString};
use raido::DType::{self, *};
use raido_ruby_base::{Result, Value, raise, refuse, ruby, with_symbol_name};

/// In the order of promotion: arithmetic on two types has the later one.
pub const ORDER: [DType; 15] = [Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64, Complex64, Complex128];

/// The place of each of the engine's types in [`ORDER`].
const PLACES: [u8; 15] = {
    let (mut places, mut place) = ([0; 15], 0);
    while place < ORDER.len() {
        places[ORDER[place] as usize] = place as u8;
        place += 1;
    }
    places
};

/// The 16-bit floats have names only because other faces' arrays may have them.
pub fn name(dtype: DType) -> &'static str {
    match dtype {
        Bool => "boolean",
        I8 => "int8",
        I16 => "int16",
        I32 => "int32",
        I64 => "int64",
        U8 => "uint8",
        U16 => "uint16",
        U32 => "uint32",
        U64 => "uint64",
        F16 => "float16",
        BF16 => "bfloat16",
        F32 => "float32",
        F64 => "float64",
        Complex64 => "cmplx64",
        Complex128 => "cmplx128",
    }
}

pub fn symbol(dtype: DType) -> Value {
    ruby().sym_new(name(dtype)).as_value()
}

fn named(text: &str) -> Option<DType> {
    match text {
        "byte" => Some(U8),
        "short" => Some(I16),
        "int" => Some(I32),
        "float" => Some(F32),
        "double" => Some(F64),
        "complex" => Some(Complex64),
        "dcomplex" => Some(Complex128),
        _ => ORDER.into_iter().find(|&dtype| name(dtype) == text),
    }
}

/// The type that a Symbol, a String or a class such as `CArray::Int32` names.
pub fn read(value: Value) -> Result<DType> {
    if let Some(dtype) = with_symbol_name(value, named).flatten() {
        return Ok(dtype);
    }
    let text = match (RString::from_value(value), RClass::from_value(value)) {
        (Some(text), _) => text.to_string().ok(),
        (_, Some(class)) => class.const_get("DataType").ok().and_then(|name| with_symbol_name(name, str::to_owned)),
        _ => with_symbol_name(value, str::to_owned),
    };
    match text.as_deref() {
        Some(outer @ ("object" | "fixlen")) => {
            refuse!(Type, "Raido has no {outer} arrays: cells are numbers or booleans")
        }
        text => text
            .and_then(named)
            .map_or_else(|| raise!(exception_arg_error, "unknown data type {}", value.inspect()), Ok),
    }
}

/// The type of arithmetic on two arrays. It may lose what one of them holds, as [`DType::promote`] does not.
#[inline]
pub fn arithmetic(left: DType, right: DType) -> DType {
    if PLACES[left as usize] < PLACES[right as usize] { right } else { left }
}

/// Boolean, integer, float or complex, in that order.
#[inline]
fn kind(dtype: DType) -> u8 {
    u8::from(dtype != Bool) + u8::from(dtype.is_inexact()) + u8::from(dtype.is_complex())
}

/// The type of arithmetic on an array and a scalar, which counts only if it is of a later kind.
#[inline]
pub fn beside_scalar(array: DType, scalar: DType) -> DType {
    if kind(scalar) > kind(array) { scalar } else { array }
}

/// The type of `sqrt` and its kin.
#[inline]
pub fn inexact(dtype: DType) -> DType {
    if dtype.is_inexact() { dtype } else { F64 }
}

/// The type of arithmetic, in which booleans count as integers.
#[inline]
pub fn numeric(dtype: DType) -> DType {
    if dtype == Bool { I64 } else { dtype }
}
