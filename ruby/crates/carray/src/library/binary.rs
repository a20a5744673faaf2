//! The raw bytes of cells, to and from Strings and IOs. Streams get a chunk at a time.

#![allow(unsafe_code, reason = "the bytes of Ruby's Strings are read and written in place")]

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{RClass, RString};
use raido::{Array, DType, s};
use raido_ruby_base::{Call, Object, Result, Value, methods, nil, number, protect, refuse, run};

use crate::operand::extent;
use crate::{FACE, array, types, wrap};

/// A whole number of cells of any type.
const CHUNK_BYTES: usize = 1 << 20;

pub(super) fn define(helpers: RClass) {
    methods!(FACE, helpers, {
        "bytes_of" => |call| string_of(&stored(Object::required(call.exactly::<1>()?[0])?)?, false),
        "write_cells" => write_cells,
        "read_cells" => read_cells,
    });
}

/// The row-major values, side by side.
fn stored(object: Object) -> Result<Array> {
    let cells = array(object)?;
    run(cells.len(), || if cells.is_contiguous() { Ok(cells) } else { cells.values()?.copy() })
}

fn swap_bytes(bytes: &mut [u8], dtype: DType) {
    bytes.chunks_exact_mut(dtype.part().bytes()).for_each(<[u8]>::reverse);
}

/// Fills `target` from a String of the same size.
fn copy_from(string: RString, target: &mut [u8]) {
    // SAFETY: nothing of Ruby's is called while its bytes are borrowed.
    target.copy_from_slice(unsafe { string.as_slice() });
}

fn string_of(cells: &Array, is_swapped: bool) -> Result<Value> {
    let size = cells.len() * cells.dtype().bytes();
    // SAFETY: without a source, Ruby leaves the bytes to be filled.
    let string = protect(|| unsafe { rb_sys::rb_str_new(std::ptr::null(), size as _) })?;
    // SAFETY: the String is new, has that many bytes, and stays in place while it is on the stack.
    let target = unsafe { rb_sys::RSTRING_PTR(string.as_raw()) }.cast_mut().cast::<u8>();
    cells.with_bytes(|bytes, _| {
        // SAFETY: as above, and the two are different allocations of the same size.
        let target = unsafe {
            target.copy_from_nonoverlapping(bytes.as_ptr(), size);
            std::slice::from_raw_parts_mut(target, size)
        };
        if is_swapped {
            swap_bytes(target, cells.dtype());
        }
    })?;
    Ok(string)
}

/// Takes an array, what has `write`, and whether to reverse the order of bytes.
fn write_cells(call: Call) -> Result<Value> {
    let [cells, output, is_swapped] = call.exactly()?;
    let cells = stored(Object::required(cells)?)?.flatten()?;
    let step = CHUNK_BYTES / cells.dtype().bytes();
    for start in (0..cells.len()).step_by(step) {
        let chunk = string_of(&cells.slice(s![start..start + step])?, is_swapped.to_bool())?;
        output.funcall::<_, _, Value>("write", (chunk,))?;
    }
    Ok(nil())
}

/// Takes what has `read`, a type, a shape, and whether to reverse the order of bytes.
fn read_cells(call: Call) -> Result<Value> {
    let [input, dtype, shape, is_swapped] = call.exactly()?;
    let (dtype, shape) = (types::read(dtype)?, number::list(&[shape], extent)?);
    let mut outcome = Ok(());
    let cells = Array::build_bytes(dtype, shape, |bytes| {
        outcome = read_exactly(input, bytes);
        if is_swapped.to_bool() {
            swap_bytes(bytes, dtype);
        }
        Ok(())
    })?;
    outcome.map(|()| wrap(cells))
}

fn read_exactly(input: Value, bytes: &mut [u8]) -> Result<()> {
    let mut filled = 0;
    while filled < bytes.len() {
        let wanted = CHUNK_BYTES.min(bytes.len() - filled);
        let Some(chunk) = input
            .funcall::<_, _, Option<RString>>("read", (wanted,))?
            .filter(|chunk| (1..=wanted).contains(&chunk.len()))
        else {
            refuse!(Value, "the input ends after {filled} of {} bytes", bytes.len());
        };
        copy_from(chunk, &mut bytes[filled..][..chunk.len()]);
        filled += chunk.len();
    }
    Ok(())
}
