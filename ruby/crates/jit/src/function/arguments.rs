//! Ruby's values as the arguments of a C function.

use magnus::value::ReprValue;
use magnus::{Integer, RString, Value};
use raido::array::Complex64;
use raido::{Array, DType};
use raido_kernel::{Entry, Parameter};
use raido_ruby_base::{Number, Object, Result, number, raise};
use raido_ruby_carray::types;

use super::CFunction;
use super::prototype::Declaration;
use crate::captures::{Captures, Held, NOTHING, words};
use crate::error::unsupported;
use crate::operand::Operand;

pub fn read(declaration: &Declaration, at: usize, value: Value) -> Result<Held> {
    let place = || format!("parameter {} of `{}`", at + 1, declaration.text);
    let (dtype, is_const, length) = match declaration.prototype.parameters[at] {
        Parameter::Number(dtype) => return Ok(Held::Words(words(convert(value, dtype, place)?))),
        Parameter::Pointer { dtype, is_const, length } => (dtype, is_const, length),
    };
    if value.is_nil() {
        return Ok(NOTHING);
    }
    let mut operand = match (Object::of(value), RString::from_value(value)) {
        (Some(object), _) => Operand::of(object)?,
        (_, Some(text)) if is_const && matches!(dtype, None | Some(DType::I8 | DType::U8)) => {
            Operand::new(c_string(text, dtype.unwrap_or(DType::U8))?)?
        }
        _ => match address(value, dtype.is_none())? {
            Some(address) => return Ok(Held::Words([address, 0])),
            None => unsupported!("{} takes an array or nil, not an instance of {}", place(), value.class()),
        },
    };
    let array = &operand.array;
    if let Some(dtype) = dtype.filter(|&dtype| dtype != array.dtype()) {
        let [wanted, given] = [dtype, array.dtype()].map(types::name);
        unsupported!("{} takes a {wanted} array, and this one is {given}", place());
    }
    if let Some(length) = length.filter(|&length| length > array.len() as u64) {
        unsupported!("{} reads {length} elements, and this array has {}", place(), array.len());
    }
    if array.has_mask() {
        unsupported!("{} is given an array that carries a mask, which C cannot see: use `strip_mask`", place());
    }
    operand.pack()?;
    Ok(Held::Cells(operand))
}

/// A number of the same kind as `dtype`, and within its range.
pub fn convert(value: Value, dtype: DType, place: impl Fn() -> String) -> Result<Number> {
    let number = match number::required(value)? {
        Number::Complex(complex) if dtype.is_complex() => Number::Complex(complex),
        Number::Bool(truth) if dtype == DType::Bool => Number::Bool(truth),
        Number::Int(integer @ 0..=1) if dtype == DType::Bool => Number::Bool(integer == 1),
        Number::Int(integer) if dtype.is_integer() => Number::Int(integer),
        Number::Float(float) if dtype.is_integer() && float.is_nan() => raise!(exception_float_domain_error, "NaN"),
        Number::Float(float) if dtype.is_integer() => Number::Int(float as i128),
        Number::Int(_) | Number::Float(_) if dtype.is_float() => Number::Float(number::float(value)?),
        Number::Int(_) | Number::Float(_) if dtype.is_complex() => {
            Number::Complex(Complex64::from(number::float(value)?))
        }
        _ => raise!(exception_type_error, "{} cannot be {}", place(), value.inspect()),
    };
    if !number.fits(dtype) {
        raise!(exception_range_error, "{} is out of range for {}", value.inspect(), place());
    }
    Ok(number)
}

fn c_string(text: RString, dtype: DType) -> Result<Array> {
    // SAFETY: nothing of Ruby's is called while the bytes are copied.
    let bytes = [unsafe { text.as_slice() }, &[0]].concat();
    let fill = |cells: &mut [u8]| {
        cells.copy_from_slice(&bytes);
        Ok(())
    };
    Ok(Array::build_bytes(dtype, [bytes.len()], fill)?)
}

/// The address that a foreign object stands for. Only a pointer that no compiled body can follow takes a bare
/// Integer or a function, so that there is no way to a stray write but through Fiddle.
pub fn address(value: Value, is_opaque: bool) -> Result<Option<u64>> {
    if let Some(function) = CFunction::of(value).filter(|_| is_opaque) {
        return function.address().map(Some);
    }
    let is_address =
        (is_opaque && Integer::from_value(value).is_some()) || crate::native().funcall("fiddle_address?", (value,))?;
    Ok(is_address.then(|| value.funcall("to_i", ())).transpose()?)
}

/// Tells the signature which pointer arguments may overlap, unless any leads to memory of unknown extent.
pub fn tell_storages(captures: &mut Captures) {
    let (overlaps, first) = (captures.storages(), captures.signature.captures.len());
    let Entry::Function { prototype, storages } = &mut captures.signature.entry else { return };
    let arguments = || prototype.parameters.iter().zip(&captures.held[first..]);
    if arguments()
        .any(|pair| matches!(pair, (Parameter::Pointer { dtype: Some(_), .. }, Held::Words([1..=u64::MAX, _]))))
    {
        return;
    }
    // Counting from the first array lets a function with one pointer share its code with foreign callers.
    let first_array = captures.held.iter().position(|held| matches!(held, Held::Cells(_))).unwrap_or(0);
    for (at, (_, held)) in arguments().enumerate() {
        if matches!(held, Held::Cells(_)) {
            storages[at] = overlaps[first + at] - first_array as u32;
        }
    }
}
