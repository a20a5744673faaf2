//! Ranges and arithmetic sequences, taken apart.

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{Range, Value};
use rb_sys::VALUE;
use rb_sys::ruby_value_type::{RUBY_T_DATA, RUBY_T_STRUCT};

use crate::{Object, Result, protect};

/// A Range, whose step is 1, or what `step` and `%` make of one.
#[derive(Clone, Copy)]
pub struct Sequence {
    pub begin: Option<Value>,
    pub end: Option<Value>,
    pub step: Value,
    pub excludes_end: bool,
}

impl Sequence {
    #[inline]
    pub fn of(value: Value) -> Result<Option<Self>> {
        let raw = value.as_raw();
        let nil = rb_sys::Qnil as VALUE;
        let one = crate::ruby_integer(1).as_raw();
        let mut parts = rb_sys::rb_arithmetic_sequence_components_t { begin: nil, end: nil, step: one, exclude_end: 0 };
        let mut is_sequence = false;
        // Ruby would also take whatever has `begin` and `end`.
        // SAFETY: the value is alive.
        match unsafe { rb_sys::RB_TYPE(raw) } {
            RUBY_T_STRUCT if Range::from_value(value).is_some() => {
                let begin = &mut parts.begin;
                let end = &mut parts.end;
                let excludes_end = &mut parts.exclude_end;
                // SAFETY: it only reads a Range's members into the parts, which are on the stack.
                is_sequence = unsafe { rb_sys::rb_range_values(raw, begin, end, excludes_end) } != 0;
            }
            RUBY_T_DATA if Object::of(value).is_none() && value.is_kind_of(crate::ruby().class_enumerator()) => {
                protect(|| {
                    // SAFETY: it fills in the parts.
                    is_sequence = unsafe { rb_sys::rb_arithmetic_sequence_extract(raw, &mut parts) } != 0;
                    nil
                })?;
            }
            _ => {}
        }
        // SAFETY: they are `nil`, or parts of the sequence.
        let [begin, end, step] = [parts.begin, parts.end, parts.step].map(|part| unsafe { Value::from_raw(part) });
        let given = |end: Value| (!end.is_nil()).then_some(end);
        Ok(is_sequence.then(|| Self {
            begin: given(begin),
            end: given(end),
            step,
            excludes_end: parts.exclude_end != 0,
        }))
    }
}
