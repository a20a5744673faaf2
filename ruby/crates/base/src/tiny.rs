//! The short way from a Ruby operator to the engine, for arrays of a few cells. See [`Array::apply_tiny`].

use magnus::Value;
use raido::Array;
use raido::array::{Operation, Tiny};

use crate::{Content, Object, number};

/// Lends an array or an immediate number. `look` calls nothing of Ruby's.
#[inline(always)]
fn with_operand<R>(value: Value, look: impl FnOnce(Tiny<'_>) -> Option<R>) -> Option<R> {
    let Some(object) = Object::of(value) else { return look(number::immediate(value)?.into()) };
    let lend = |content: &Content| if let Content::Array(array) = content { look(array.into()) } else { None };
    // SAFETY: the callers only compute.
    unsafe { object.peek(lend) }
}

#[inline(always)]
fn with_operands<R>(values: &[Value], look: impl FnOnce(&[Tiny<'_>]) -> Option<R>) -> Option<R> {
    match *values {
        [only] => with_operand(only, |only| look(&[only])),
        [left, right] => with_operand(left, |left| with_operand(right, |right| look(&[left, right]))),
        _ => None,
    }
}

/// The result of the first of the operations that applies, if the operands are tiny and need no conversion.
pub fn apply(operations: &[Operation], values: &[Value]) -> Option<Array> {
    with_operands(values, |operands| operations.iter().find_map(|&operation| Array::apply_tiny(operation, operands)))
}

/// The same, stored in `target`. It tells whether it was.
pub fn assign(target: Object, operations: &[Operation], values: &[Value]) -> bool {
    let store = |content: &Content| {
        let Content::Array(target) = content else { return None };
        with_operands(values, |operands| {
            operations.iter().find_map(|&operation| target.assign_tiny(operation, operands))
        })
    };
    // SAFETY: it only computes.
    !target.is_frozen() && unsafe { target.peek(store) }.is_some()
}
