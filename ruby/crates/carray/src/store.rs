//! Storing: which values a cell accepts, and which shapes a target does.

use magnus::value::ReprValue;
use magnus::{RArray, RString};
use raido::{Array, DType, Expr};
use raido_ruby_base::nested::Survey;
use raido_ruby_base::{Number, Object, Result, Value, assign, evaluate, number, raise, refuse, ruby, run};

use crate::{Operand, create, types};

/// The number, if a cell of `dtype` can hold it but for a fraction.
#[inline]
pub fn checked_number(number: Number, dtype: DType) -> Result<Number> {
    match (number, dtype) {
        (Number::Float(_) | Number::Int(_), DType::F64 | DType::F32) | (Number::Masked | Number::Bool(_), _) => {
            Ok(number)
        }
        (Number::Int(bit @ (0 | 1)), DType::Bool) => Ok(Number::Bool(bit == 1)),
        _ if dtype != DType::Bool && number.fits(dtype) => Ok(number),
        _ => unfit(number, dtype),
    }
}

#[cold]
fn unfit(number: Number, dtype: DType) -> Result<Number> {
    let name = types::name(dtype);
    match number {
        _ if dtype == DType::Bool => refuse!(Type, "can't cast {number} to boolean, which is true, false, 0 or 1"),
        Number::Complex(complex) if complex.im == 0.0 => checked_number(Number::Float(complex.re), dtype),
        Number::Complex(_) => raise!(exception_range_error, "can't cast {number} to {name}: take its real part"),
        Number::Float(float) if !float.is_finite() => {
            raise!(exception_float_domain_error, "can't store {} in {name}", raido_ruby_base::ruby_float(float))
        }
        _ => raise!(exception_range_error, "{number} is out of range for {name}"),
    }
}

/// What storing a Ruby value puts in a cell of `dtype`. It takes a `CScalar` and a decimal String too.
#[inline]
pub fn checked(value: Value, dtype: DType) -> Result<Number> {
    checked_number(number::read(value)?.map_or_else(|| unusual_number(value, dtype), Ok)?, dtype)
}

fn unusual_number(value: Value, dtype: DType) -> Result<Number> {
    match Object::of(value) {
        Some(object) if object.len()? == 1 => Ok(object.array()?.value()?),
        _ if RString::from_value(value).is_some() && dtype != DType::Bool => {
            let kernel = ruby().module_kernel();
            number::required(match dtype.is_integer() {
                true => kernel.funcall("Integer", (value, 10))?,
                false => kernel.funcall("Float", (value,))?,
            })
        }
        _ => refuse!(Type, "can't store an instance of {} in a cell of {}", value.class(), types::name(dtype)),
    }
}

/// The type whose range a store into `target` has to keep to: that of the integers beneath a converting view.
#[inline]
pub(crate) fn checked_type(target: &Array) -> DType {
    match target.strides().is_none() && target.dtype().is_float() && target.stored_dtype().is_integer() {
        true => target.stored_dtype(),
        false => target.dtype(),
    }
}

/// `target[] = value`.
pub fn store(target: &Array, value: Value) -> Result<()> {
    let dtype = checked_type(target);
    if RArray::from_value(value).is_some() {
        let cells = create::from_survey(value, &Survey::of(value)?, dtype)?;
        let cells = if cells.len() == target.len() { cells.reshape(target.shape())? } else { cells };
        return store_cells(target, cells.into());
    }
    let operand = match RString::from_value(value).is_some() || value.is_nil() {
        true => Operand::Number(checked(value, dtype)?),
        false => Operand::read(value)?,
    };
    match operand {
        Operand::Number(number) => fill(target, number),
        Operand::Cells { expr, .. } if expr.shape()?.is_empty() => fill(target, evaluate(&expr)?.value()?),
        Operand::Cells { expr, .. } => store_cells(target, expr),
    }
}

/// Stores one number in every cell. `UNDEF` leaves the values beneath the mask as they were.
pub fn fill(target: &Array, number: Number) -> Result<()> {
    match checked_number(number, checked_type(target))? {
        Number::Masked => assign(&target.mask()?, true),
        number => assign(target, Expr::scalar(number, target.dtype())),
    }
}

/// Stores cells whose shape and values have yet to be checked.
pub fn store_cells(target: &Array, source: Expr) -> Result<()> {
    assign(target, checked_cells(fitted(source, target.shape())?, checked_type(target))?)
}

/// The source under a shape that stretches to the target's.
pub fn fitted(source: Expr, target: &[usize]) -> Result<Expr> {
    let shape = source.shape()?;
    let stretches =
        shape.len() == target.len() && shape.iter().zip(target).all(|(&ours, &its)| ours == its || ours == 1);
    if stretches || shape.is_empty() {
        return Ok(source);
    }
    let long = |shape: &[usize]| shape.iter().copied().filter(|&extent| extent != 1).collect::<Vec<_>>();
    let is_as_large = shape.iter().product::<usize>() == target.iter().product::<usize>();
    if is_as_large && (shape.len() == 1 || target.len() == 1 || long(shape) == long(target)) {
        return Ok(source.reshape(target));
    }
    raise!(
        exception_runtime_error,
        "shape mismatch writing to carray ({target:?} <- {shape:?}): the shapes have to agree but for axes of size 1, \
         or one has to be 1-D with as many cells (use flatten), or the source has to stretch (add axes with :_)"
    )
}

/// The source, unless a `dtype` cannot hold one of its floats or has no boolean for a cell. Its integers wrap.
pub(crate) fn checked_cells(source: Expr, dtype: DType) -> Result<Expr> {
    let own = source.dtype()?;
    if own.is_complex() && !dtype.is_complex() {
        refuse!(Type, "can't cast {} to {}: take its real part", types::name(own), types::name(dtype));
    }
    if may_not_fit(own, dtype) && !all_fit(&source, dtype)? {
        let first = evaluate(&source)?.select(!source.fits(dtype))?.get([0])?;
        if dtype == DType::Bool {
            raise!(
                exception_range_error,
                "{first} is out of range to cast to boolean (0 or 1): compare, as in a.ne(0)"
            );
        }
        unfit(first, dtype)?;
    }
    Ok(source)
}

pub(crate) fn may_not_fit(own: DType, dtype: DType) -> bool {
    if dtype == DType::Bool { own != dtype } else { own.is_inexact() && !dtype.is_inexact() }
}

pub(crate) fn all_fit(source: &Expr, dtype: DType) -> Result<bool> {
    run(source.shape()?.iter().product(), || source.all_fit(dtype))
}

/// Whether no cell of a boolean expression is false.
pub(crate) fn holds_everywhere(truths: Expr) -> Result<bool> {
    run(truths.shape()?.iter().product(), || truths.filled(true).all(..).item())
}
