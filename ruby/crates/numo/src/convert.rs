//! Ruby's numbers and Arrays, and arrays of other types, as cells of a type: `cast`, `[]` and `join`.

use magnus::value::ReprValue;
use magnus::{RArray, TryConvert, Value};
use raido::array::MAX_RANK;
use raido::{Array, DType, Expr};
use raido_ruby_base::nested::{self, Survey};
use raido_ruby_base::range::Sequence;
use raido_ruby_base::{Call, Number, Object, Result, number, raise, refuse, ruby, ruby_integer, ruby_integers, run};

use crate::device::retrying;
use crate::formula::Formula;
use crate::namespace::{Class, Kind, Namespace};
use crate::narray::{NArray, element, holds_objects};

pub fn define(namespace: &Namespace) -> Result<(), magnus::Error> {
    class_methods!(namespace.narray.class(), {
        "cast" => |class, call| cast(class, call.exactly::<1>()?[0]),
        "[]" => |class, call| cast(class, ruby().ary_new_from_values(call.args).as_value()),
        "array_shape" => array_shape,
        "array_type" => array_type,
        "join" => join,
    });
    Ok(())
}

/// A Ruby value as one cell of `dtype`.
#[inline(always)]
pub fn cell(value: Value, dtype: DType) -> Result<Number> {
    match number::immediate(value) {
        Some(number) if dtype.is_inexact() => Ok(number),
        _ => checked_cell(value, dtype),
    }
}

fn checked_cell(value: Value, dtype: DType) -> Result<Number> {
    if let Some(object) = Object::of(value) {
        if object.len()? != 1 {
            refuse!(Shape, "narray size should be 1");
        }
        return match holds_objects(value) {
            true => cell(value.funcall("aref_cpu", (0,))?, dtype),
            false => cell(element(object.array()?.value()?), dtype),
        };
    }
    Ok(match number::read(value)? {
        Some(Number::Int(integer)) if dtype.is_integer() => Number::Int(wrapped(integer, dtype)?),
        Some(number @ (Number::Int(_) | Number::Float(_))) if dtype.is_inexact() => number,
        _ if dtype == DType::Bool => Number::Bool(value.to_bool() && !value.equal(ruby_integer(0))?),
        Some(complex @ Number::Complex(_)) if dtype.is_complex() => complex,
        Some(Number::Float(float)) if dtype.is_integer() && !float.is_finite() => {
            raise!(exception_range_error, "float {value} out of range of integer")
        }
        Some(Number::Float(float)) => Number::Int(wrapped(float as i128, dtype)?),
        _ if dtype.is_integer() => Number::Int(wrapped(number::integer(value)?.into(), dtype)?),
        _ if value.is_nil() => Number::Float(f64::NAN),
        _ => Number::Float(number::float(value)?),
    })
}

/// An integer has to fit the C type that it would be passed in, and then wraps.
#[inline]
fn wrapped(integer: i128, dtype: DType) -> Result<i128> {
    let carrier = dtype.bytes().max(4) as u32 * 8;
    if integer < -1 << (carrier - 1) || integer >= 1 << (carrier - u32::from(dtype.is_signed())) {
        raise!(exception_range_error, "integer {integer} is out of range for {dtype}");
    }
    let spare = 128 - dtype.bytes() as u32 * 8;
    Ok(if dtype.is_signed() { integer << spare >> spare } else { ((integer << spare) as u128 >> spare) as i128 })
}

/// Whether it is a number, or what stands for one in an array.
pub fn is_scalar(value: Value) -> Result<bool> {
    Ok(number::read(value)?.is_some() || value.is_nil())
}

impl Namespace {
    /// Cells of any type as cells of `dtype`.
    #[inline]
    pub fn converted(&self, cells: Expr, dtype: DType) -> Result<Expr> {
        let source = cells.dtype()?;
        if source == dtype {
            return Ok(cells);
        }
        if source.is_complex() && !dtype.is_complex() && dtype != DType::Bool {
            let [source, dtype] = [source, dtype].map(|dtype| self.class(dtype));
            raise!((self.errors.cast.exception()), "unknown conversion from {source} to {dtype}");
        }
        // A float that is beyond a narrow integer wraps, as an integer does.
        Ok(match dtype {
            DType::U32 if source.is_float() => cells.cast(DType::I64).cast(dtype),
            _ if source.is_float() && dtype.is_integer() && dtype.bytes() < 4 => cells.cast(DType::I32).cast(dtype),
            _ => cells.cast(dtype),
        })
    }

    /// The array that nested Arrays spell out. It has `shape` if one is given, whatever their lengths.
    pub fn read_rows(&self, rows: Value, dtype: DType, shape: Option<&[usize]>) -> Result<Array> {
        let (mut rows, survey) = surveyed(rows)?;
        let shape = shape.unwrap_or(&survey.shape);
        self.check_rank(shape.len())?;
        for &extent in survey.shape.iter().take(survey.shape.len().saturating_sub(shape.len())) {
            match RArray::from_value(rows) {
                Some(outer) if extent == 1 => rows = outer.entry(0)?,
                _ => refuse!(Shape, "an Array of shape {:?} cannot be stored in shape {shape:?}", survey.shape),
            }
        }
        if let Some(parts) =
            whole_arrays(rows).filter(|_| !survey.is_ragged && shape.len() > 1 && *survey.shape == *shape)
        {
            let parts = nested::items(parts).map(|part| self.converted(Object::required(part)?.expr()?, dtype));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            return run(shape.iter().product(), || Array::stack(parts, 0));
        }
        nested::read(rows, dtype, shape, |item| cell(item, dtype))
    }
}

/// The Array, if it has only arrays in it, which can be copied without going through Ruby's numbers.
fn whole_arrays(rows: Value) -> Option<RArray> {
    RArray::from_value(rows)
        .filter(|&rows| !rows.is_empty() && nested::items(rows).all(|row| Object::of(row).is_some()))
}

/// Nested Arrays in which each Range has given way to its members, and what they hold.
fn surveyed(rows: Value) -> Result<(Value, Survey)> {
    let survey = Survey::of(rows)?;
    match RArray::from_value(rows) {
        Some(rows) if survey.has_others || first_item(rows.as_value(), &survey).is_some_and(holds_objects) => {
            let rows = expanded(rows, 0)?.as_value();
            Ok((rows, Survey::of(rows)?))
        }
        _ => Ok((rows, survey)),
    }
}

/// The first item of nested Arrays, if it is an array.
fn first_item(rows: Value, survey: &Survey) -> Option<Value> {
    let inward = |outer, _| RArray::from_value(outer).and_then(|row| nested::items(row).next()).unwrap_or(outer);
    Some(survey.shape.iter().fold(rows, inward)).filter(|&item| Object::of(item).is_some())
}

fn expanded(row: RArray, depth: usize) -> Result<RArray> {
    let result = ruby().ary_new_capa(row.len());
    for item in nested::items(row) {
        match (RArray::from_value(item), Sequence::of(item)?) {
            (Some(inner), _) if depth < MAX_RANK => result.push(expanded(inner, depth + 1)?)?,
            (_, Some(Sequence { begin: None, .. } | Sequence { end: None, .. })) => {
                raise!(exception_range_error, "{} has no end", item.inspect())
            }
            (_, Some(_)) if magnus::Range::from_value(item).is_some() => {
                result.concat(item.funcall::<_, _, Value>("step", (1,))?.funcall("to_a", ())?)?;
            }
            (_, Some(_)) => result.concat(item.funcall("to_a", ())?)?,
            _ => result.push(without_objects(item)?)?,
        }
    }
    Ok(result)
}

/// The type that holds a number or the items of nested Arrays, or `None` if only `RObject` does.
pub fn inferred_type(value: Value) -> Result<Option<DType>> {
    let (rows, survey) = surveyed(value)?;
    // The survey counts Rationals and vast Integers as floats.
    let may_have_objects = survey.has_others || survey.dtype.is_some_and(|dtype| dtype > DType::I64);
    if may_have_objects && has_objects(rows, 0)? {
        return Ok(None);
    }
    let fits = |integer: &i128| i32::try_from(*integer).is_ok();
    Ok(Some(match survey.dtype {
        Some(dtype) if first_item(rows, &survey).is_some() => dtype,
        Some(DType::I64) if survey.integers.iter().all(fits) => DType::I32,
        Some(dtype) => dtype,
        None if survey.has_others => DType::Bool,
        None => DType::I32,
    }))
}

fn has_objects(value: Value, depth: usize) -> Result<bool> {
    let Some(row) = RArray::from_value(value).filter(|_| depth < MAX_RANK) else {
        return Ok(match number::read(value)? {
            Some(Number::Int(integer)) => i64::try_from(integer).is_err(),
            Some(Number::Float(_)) => magnus::Float::from_value(value).is_none(),
            Some(_) => false,
            None => !value.is_nil() && Object::of(value).is_none(),
        });
    };
    nested::items(row).try_fold(false, |found, item| Ok(found || has_objects(item, depth + 1)?))
}

/// An `RObject`'s cells as nested Arrays, or its only cell if it has no axes. Any other value is left alone.
pub fn without_objects(value: Value) -> Result<Value> {
    if !holds_objects(value) {
        return Ok(value);
    }
    Ok(value.funcall(if Object::required(value)?.rank()? == 0 { "extract_cpu" } else { "to_a" }, ())?)
}

fn cast(class: Class, value: Value) -> Result<Value> {
    let namespace = class.namespace;
    let own_class = if class.kind == Kind::Inferred { namespace.narray.class() } else { class_of(class)? };
    if value.is_kind_of(own_class) {
        return Ok(value);
    }
    let mut value = without_objects(value)?;
    if Object::of(value).is_none() && RArray::from_value(value).is_none() && number::read(value)?.is_none() {
        if Sequence::of(value)?.is_some() {
            value = ruby().ary_new_from_values(&[value]).as_value();
        } else if value.respond_to("to_a", false)? {
            value = value.funcall::<_, _, RArray>("to_a", ())?.as_value();
        } else if class.kind == Kind::Inferred {
            raise!(exception_type_error, "invalid type for NArray: {}", value.class());
        }
    }
    let (dtype, own_class) = match class.kind {
        Kind::Numbers(dtype) => (dtype, own_class),
        _ => match inferred_type(value)? {
            Some(dtype) => (dtype, namespace.class(dtype)),
            None => return Ok(namespace.robject.get().funcall("cast", (value,))?),
        },
    };
    let array = match Object::of(value) {
        Some(object) => {
            let mut formula = Formula::new(namespace);
            let cells = formula.operand(value, dtype)?;
            if object.is_lazy() {
                return formula.finish_new(cells);
            }
            if object.belongs_to(namespace.face) {
                namespace.evaluate(&cells)?
            } else {
                check_unmasked(&object.array()?)?;
                namespace.evaluate(&cells.values())?.to_device(namespace.device())?
            }
        }
        None if RArray::from_value(value).is_some() => namespace.read_rows(value, dtype, None)?,
        None if is_scalar(value)? => scalar_array(cell(value, dtype)?, dtype)?,
        None => raise!((namespace.errors.cast.exception()), "cannot cast {} to {own_class}", value.class()),
    };
    Ok(Object::new(namespace.face, own_class, array).value())
}

/// The arrays that an Array lists, one after another along an axis.
fn join(class: Class, call: Call) -> Result<Value> {
    let ([listed, axis], dtype) = (call.exactly()?, class.dtype()?);
    let mut parts = Vec::new();
    let mut size = 0_usize;
    let axis = number::integer(axis)? as isize;
    for part in nested::items(RArray::try_convert(listed)?) {
        let object = Object::required(part)?;
        // The nested Arrays of an empty `RObject` do not show its shape.
        parts.push(Formula::new(class.namespace).operand(part, dtype)?.reshape(object.shape()?));
        size = size.saturating_add(object.len()?);
    }
    let joined = retrying(|| run(size, || Array::concatenate(&parts, axis)))?;
    Ok(Object::new(class.namespace.face, class_of(class)?, joined).value())
}

pub fn class_of(class: Class) -> Result<magnus::RClass> {
    Ok(TryConvert::try_convert(class.value)?)
}

/// An array without axes.
pub fn scalar_array(number: Number, dtype: DType) -> Result<Array> {
    nested::fill(dtype, &[], |cells| cells.set(0, number))
}

/// An NArray has no way to show a masked cell.
pub fn check_unmasked(array: &Array) -> Result<()> {
    if array.has_mask() && run(array.len(), || array.is_masked().any(..).item())? {
        refuse!(Value, "an NArray cannot hold masked cells: give them values first");
    }
    Ok(())
}

fn array_shape(_: Class, call: Call) -> Result<Value> {
    let [rows] = call.exactly()?;
    Ok(ruby_integers(&surveyed(rows)?.1.shape))
}

fn array_type(class: Class, call: Call) -> Result<Value> {
    let [rows] = call.exactly()?;
    let namespace = class.namespace;
    Ok(match NArray::of(rows) {
        Some(narray) => narray.class().as_value(),
        None => inferred_type(rows)?.map_or(namespace.robject.get(), |dtype| namespace.class(dtype).as_value()),
    })
}
