//! Ranges and arithmetic sequences, taken apart.

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{Range, Value};
use rb_sys::VALUE;

use crate::{Result, protect};

/// A Range, whose step is 1, or what `step` and `%` make of one.
#[derive(Clone, Copy)]
pub struct Sequence {
    pub begin: Option<Value>,
    pub end: Option<Value>,
    pub step: Value,
    pub excludes_end: bool,
}

impl Sequence {
    pub fn of(value: Value) -> Result<Option<Self>> {
        // SAFETY: the value is alive.
        let is_data = unsafe { rb_sys::RB_TYPE(value.as_raw()) } == rb_sys::ruby_value_type::RUBY_T_DATA;
        // Ruby would also take whatever has `begin` and `end`.
        if Range::from_value(value).is_none() && !(is_data && value.is_kind_of(crate::ruby().class_enumerator())) {
            return Ok(None);
        }
        let nil = rb_sys::Qnil as VALUE;
        let mut parts = rb_sys::rb_arithmetic_sequence_components_t { begin: nil, end: nil, step: nil, exclude_end: 0 };
        let mut is_sequence = false;
        protect(|| {
            // SAFETY: it fills in the parts, which are on the stack.
            is_sequence = unsafe { rb_sys::rb_arithmetic_sequence_extract(value.as_raw(), &mut parts) } != 0;
            nil
        })?;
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
