//! Ruby's numbers, booleans and `UNDEF` as the engine's values, and back.

use std::mem::MaybeUninit;

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{Class, Module, RArray, RClass, Value};
use raido::array::Complex64;
use rb_sys::{VALUE, ruby_value_type::*};

use crate::{Number, Pinned, Result, protect, raise, ruby};

/// How many items an Array is given at a time.
const BATCH: usize = 32;

static UNDEF: Pinned = Pinned::new();

pub(crate) fn define_undef(class: RClass) -> Result<(), magnus::Error> {
    let undef = UNDEF.set(class.new_instance(())?);
    undef.freeze();
    class.undef_default_alloc_func();
    class.const_set("INSTANCE", undef)
}

/// What a masked cell reads as.
#[inline]
pub fn undef() -> Value {
    UNDEF.get()
}

#[inline]
pub fn is_undef(value: Value) -> bool {
    UNDEF.holds(value)
}

#[inline]
fn from_raw(raw: VALUE) -> Value {
    // SAFETY: this module passes only what Ruby has just made.
    unsafe { Value::from_raw(raw) }
}

#[inline]
pub fn nil() -> Value {
    from_raw(rb_sys::Qnil as VALUE)
}

#[inline]
pub fn ruby_bool(truth: bool) -> Value {
    from_raw(if truth { rb_sys::Qtrue } else { rb_sys::Qfalse } as VALUE)
}

#[inline]
pub fn ruby_float(float: f64) -> Value {
    from_raw(rb_sys::DBL2NUM(float))
}

#[inline]
pub fn ruby_integer(integer: impl TryInto<i128>) -> Value {
    let integer = integer.try_into().unwrap_or(i128::MAX);
    match i64::try_from(integer) {
        Ok(integer) => from_raw(rb_sys::LONG2NUM(integer)),
        Err(_) => ruby().integer_from_i128(integer).as_value(),
    }
}

/// An Array of Integers, such as a shape.
#[inline]
pub fn ruby_integers<T: TryInto<i128> + Copy>(integers: &[T]) -> Value {
    ruby_list(integers.len(), |at| ruby_integer(integers[at]))
}

/// The Array of what `item` gives for each place, in order. It owns nothing, so `item` may raise.
#[inline]
pub(crate) fn ruby_list(length: usize, mut item: impl FnMut(usize) -> Value) -> Value {
    // An Array takes many items at once for the price of one. They are on the stack meanwhile.
    let mut batch = [MaybeUninit::<Value>::uninit(); BATCH];
    let mut next_batch = |first: usize| {
        let slots = &mut batch[..(length - first).min(BATCH)];
        slots.iter_mut().zip(first..).for_each(|(slot, at)| _ = slot.write(item(at)));
        (slots.as_ptr().cast::<VALUE>(), slots.len() as _)
    };
    // SAFETY: a `Value` is laid out as a `VALUE`, and that many have been written.
    from_raw(unsafe {
        if length <= BATCH {
            let (items, count) = next_batch(0);
            rb_sys::rb_ary_new_from_values(count, items)
        } else {
            let append = |list, (items, count)| rb_sys::rb_ary_cat(list, items, count);
            (0..length).step_by(BATCH).map(next_batch).fold(rb_sys::rb_ary_new_capa(length as _), append)
        }
    })
}

#[inline(always)]
pub fn ruby_number(number: Number) -> Value {
    match number {
        Number::Masked => undef(),
        Number::Bool(truth) => ruby_bool(truth),
        Number::Int(integer) => ruby_integer(integer),
        Number::Float(float) => ruby_float(float),
        // SAFETY: it only allocates.
        Number::Complex(complex) => from_raw(unsafe { rb_sys::rb_dbl_complex_new(complex.re, complex.im) }),
    }
}

#[inline]
pub fn fixnum(value: Value) -> Option<i64> {
    // SAFETY: it has been tested.
    rb_sys::FIXNUM_P(value.as_raw()).then(|| unsafe { rb_sys::FIX2LONG(value.as_raw()) })
}

/// The value of any Numeric, `true`, `false` or `UNDEF`, and `None` for anything else.
///
/// A Rational, another real Numeric, and an Integer of more than 127 bits become the nearest float.
#[inline]
pub fn read(value: Value) -> Result<Option<Number>> {
    immediate(value).map_or_else(|| read_other(value), |number| Ok(Some(number)))
}

/// The value of an Integer or a Float that is no object on the heap.
#[inline(always)]
pub fn immediate(value: Value) -> Option<Number> {
    // SAFETY: converting a Float cannot raise.
    let float = || rb_sys::FLONUM_P(value.as_raw()).then(|| Number::Float(unsafe { rb_sys::NUM2DBL(value.as_raw()) }));
    fixnum(value).map(|integer| Number::Int(integer.into())).or_else(float)
}

fn read_other(value: Value) -> Result<Option<Number>> {
    let raw = value.as_raw();
    // SAFETY: the value is alive.
    Ok(Some(match unsafe { rb_sys::RB_TYPE(raw) } {
        RUBY_T_TRUE => Number::Bool(true),
        RUBY_T_FALSE => Number::Bool(false),
        // SAFETY: converting a Float cannot raise.
        RUBY_T_FLOAT => Number::Float(unsafe { rb_sys::NUM2DBL(raw) }),
        RUBY_T_BIGNUM => match magnus::Integer::from_value(value).map(|integer| integer.to_i128()) {
            Some(Ok(integer)) => Number::Int(integer),
            _ => Number::Float(float(value)?),
        },
        RUBY_T_COMPLEX => {
            // SAFETY: it is a Complex.
            let [re, im] = unsafe { [rb_sys::rb_complex_real(raw), rb_sys::rb_complex_imag(raw)] };
            Number::Complex(Complex64::new(float(from_raw(re))?, float(from_raw(im))?))
        }
        _ if is_undef(value) => Number::Masked,
        _ if value.is_kind_of(ruby().class_numeric()) => Number::Float(float(value)?),
        _ => return Ok(None),
    }))
}

/// The same, with a `TypeError` for what is no number.
#[inline]
pub fn required(value: Value) -> Result<Number> {
    match read(value)? {
        Some(number) => Ok(number),
        None => raise!(exception_type_error, "expected a number, not an instance of {}", value.class()),
    }
}

/// A real number, converted as Ruby's own methods convert one.
pub fn float(value: Value) -> Result<f64> {
    let mut float = 0.0;
    protect(|| {
        // SAFETY: the value is alive.
        float = unsafe { rb_sys::NUM2DBL(value.as_raw()) };
        rb_sys::Qnil as VALUE
    })?;
    Ok(float)
}

/// An Integer, or what has `to_int`.
#[inline]
pub fn integer(value: Value) -> Result<i64> {
    fixnum(value).map_or_else(|| Ok(magnus::TryConvert::try_convert(value)?), Ok)
}

/// An integer that is not negative. `what` names it in the `ArgumentError`.
#[inline]
pub fn count(value: Value, what: &str) -> Result<usize> {
    match integer(value)? {
        count @ 0.. => Ok(count as usize),
        negative => raise!(exception_arg_error, "{what} cannot be negative ({negative})"),
    }
}

/// What `read` makes of each value, or of each item of a sole Array: both `f(2, 3)` and `f([2, 3])`.
#[inline]
pub fn list<T>(values: &[Value], mut read: impl FnMut(Value) -> Result<T>) -> Result<smallvec::SmallVec<[T; 4]>> {
    // For a few items, pushing is several times faster than collecting results.
    let mut list = smallvec::SmallVec::new();
    let mut add = |value| read(value).map(|item| list.push(item));
    match values.first().and_then(|&first| RArray::from_value(first)) {
        Some(items) if values.len() == 1 => crate::nested::items(items).try_for_each(add)?,
        _ => values.iter().try_for_each(|&value| add(value))?,
    }
    Ok(list)
}
