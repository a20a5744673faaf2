//! Lends arrays to other libraries through Ruby's MemoryView protocol.
//!
//! A consumer gets the cells themselves where their layout is one that it has asked for, and otherwise a
//! read-only copy. Booleans are always read-only, since a byte other than 0 or 1 is no valid cell.

#![allow(unsafe_code, reason = "the protocol is a C interface that hands out addresses")]

use std::ffi::{CStr, c_int};

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{Object as _, RClass};
use raido::{Array, DType};
use raido_ruby_base::{Content, Object, Value, methods, nil, ruby};
use rb_sys::ruby_memory_view_flags::*;
use rb_sys::{VALUE, rb_memory_view_entry_t, rb_memory_view_t, ssize_t};

use crate::FACE;
use crate::classes::VALUES;

static ENTRY: rb_memory_view_entry_t =
    rb_memory_view_entry_t { get_func: Some(get), release_func: Some(release), available_p_func: Some(is_available) };

pub(super) fn define(class: RClass) -> Result<(), magnus::Error> {
    // SAFETY: the entry is a static, and the class is alive.
    unsafe { rb_sys::rb_memory_view_register(class.as_raw(), &ENTRY) };
    methods!(FACE, class.singleton_class()?, {
        "memory_view_reject_reason" => |call| {
            let object = Object::of(call.exactly::<1>()?[0]).filter(|object| object.belongs_to(&FACE));
            Ok(object.and_then(obstacle).map_or(nil(), |reason| ruby().str_new(reason).as_value()))
        },
    });
    Ok(())
}

/// Ruby's letters, and PEP 3118's for the types that Ruby has none for.
fn format(dtype: DType) -> Option<&'static CStr> {
    use DType::*;
    Some(match dtype {
        Bool => c"?",
        I8 => c"c",
        U8 => c"C",
        I16 => c"s",
        U16 => c"S",
        I32 => c"i",
        U32 => c"I",
        I64 => c"q",
        U64 => c"Q",
        F32 => c"f",
        F64 => c"d",
        Complex64 => c"Zf",
        Complex128 => c"Zd",
        F16 | BF16 => return None,
    })
}

/// The cells, or why they cannot be exported even as a copy.
fn exportable(object: Object) -> Result<Array, &'static str> {
    match object.content() {
        Content::Array(array) if array.has_mask() => {
            Err("the array has a mask, which a MemoryView cannot carry: use its value, or strip_mask(fill)")
        }
        Content::Array(array) if format(array.dtype()).is_none() => Err("a MemoryView has no format for its cells"),
        Content::Array(array) => Ok(beneath_value(object, &array).unwrap_or(array)),
        _ => Err("the array is lazy, and has no cells in memory: use its copy"),
    }
}

/// The array of which this is the `value`. It has the same cells, and strides that the view hides.
fn beneath_value(object: Object, values: &Array) -> Option<Array> {
    let parent = Object::of(object.parent()).filter(|parent| (object.flags() & !parent.flags()) & VALUES != 0)?;
    let Content::Array(array) = parent.content() else { return None };
    Some(if values.is_writable() { array } else { array.read_only() })
}

/// Why an array's own cells cannot be shared.
pub(super) fn obstacle(object: Object) -> Option<&'static str> {
    let gathers =
        "the view's positions are not strides, so zero-copy wrap is not possible: use from_memory_view or copy";
    exportable(object).map_or_else(Some, |array| array.strides().is_none().then_some(gathers))
}

/// What a view's pointers lead to.
struct Loan {
    _cells: Array,
    shape: Vec<ssize_t>,
    strides: Vec<ssize_t>,
}

fn exported(object: VALUE) -> Option<Array> {
    // SAFETY: Ruby passes a live object.
    let array = exportable(Object::of(unsafe { Value::from_raw(object) })?).ok()?;
    if array.rank() == 0 { array.flatten().ok() } else { Some(array) }
}

unsafe extern "C" fn is_available(object: VALUE) -> bool {
    exported(object).is_some()
}

/// The array, or a copy of it, in a layout that the flags ask for.
fn laid_out(array: Array, flags: c_int) -> Option<Array> {
    let asks = |flag: rb_sys::ruby_memory_view_flags| flags & flag as c_int == flag as c_int;
    let wants_rows = asks(RUBY_MEMORY_VIEW_ROW_MAJOR);
    let wants_columns = asks(RUBY_MEMORY_VIEW_COLUMN_MAJOR);
    let is_by_columns = array.transpose().ok()?.is_contiguous();
    let fits = match (wants_rows, wants_columns) {
        (false, false) if asks(RUBY_MEMORY_VIEW_STRIDES) => array.strides().is_some(),
        (false, true) => is_by_columns,
        _ => array.is_contiguous() || (wants_columns && is_by_columns),
    };
    let array = match fits {
        true if array.dtype() == DType::Bool => array.read_only(),
        true => array,
        false if wants_columns && !wants_rows => array.transpose().ok()?.copy().ok()?.transpose().ok()?.read_only(),
        false => array.copy().ok()?.read_only(),
    };
    (array.is_writable() || !asks(RUBY_MEMORY_VIEW_WRITABLE)).then_some(array)
}

unsafe extern "C" fn get(object: VALUE, view: *mut rb_memory_view_t, flags: c_int) -> bool {
    let Some(array) = exported(object).and_then(|array| laid_out(array, flags)) else { return false };
    let (dtype, item_size) = (array.dtype(), array.dtype().bytes() as ssize_t);
    let in_bytes = |strides: &[isize]| strides.iter().map(|&stride| stride as ssize_t * item_size).collect();
    let Ok((first, strides)) = array.with_address(|first, strides| (first, in_bytes(strides))) else { return false };
    let Some(byte_size) = (array.len() as ssize_t).checked_mul(item_size) else { return false };
    let shape = array.shape().iter().map(|&extent| extent as ssize_t).collect();
    let readonly = !array.is_writable();
    let loan = Box::new(Loan { _cells: array, shape, strides });
    // SAFETY: Ruby passes a view to be filled, whose other fields may be zero. The loan keeps all that it points to.
    unsafe {
        view.write(rb_memory_view_t {
            obj: object,
            data: first.cast_mut().cast(),
            byte_size,
            readonly,
            format: format(dtype).map_or(std::ptr::null(), CStr::as_ptr),
            item_size,
            ndim: loan.shape.len() as ssize_t,
            shape: loan.shape.as_ptr(),
            strides: loan.strides.as_ptr(),
            private_data: Box::into_raw(loan).cast(),
            ..std::mem::zeroed()
        });
    }
    true
}

unsafe extern "C" fn release(_: VALUE, view: *mut rb_memory_view_t) -> bool {
    // SAFETY: `get` has boxed the loan, and Ruby releases a view once.
    drop(unsafe { Box::from_raw((*view).private_data.cast::<Loan>()) });
    true
}
