//! Arrays over, or copied from, the memory that other libraries lend through Ruby's MemoryView protocol.
//!
//! The last view of such an array may be dropped by the collector or on another thread, where Ruby cannot be
//! called. So the loan is only queued then, and is given back by the next import or a wrap's finalizer.

#![allow(unsafe_code, reason = "the protocol is a C interface that hands out addresses")]

use std::ffi::{CStr, c_int};
use std::sync::{Mutex, PoisonError};

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Object as _, RClass, RModule, Ruby};
use raido::array::{Foreign, MAX_RANK};
use raido::{Array, DType};
use raido_ruby_base::{
    Call, Object, Pinned, Result, Value, assign, methods, nil, protect, refuse, ruby, ruby_bool, run,
};
use rb_sys::rb_memory_view_t;
use rb_sys::ruby_memory_view_flags::*;

use crate::{FACE, Kind, array, types, wrap};

static WRAP: Pinned = Pinned::new();
static FINALIZER: Pinned = Pinned::new();
static UNUSED: Mutex<Vec<View>> = Mutex::new(Vec::new());

pub(super) fn define(ruby: &Ruby, class: RClass, native: RModule) -> Result<(), magnus::Error> {
    WRAP.set(ruby.define_class("CAWrap", class)?);
    methods!(FACE, class.singleton_class()?, {
        "memory_view_available?" => |call| Ok(ruby_bool(is_available(call.exactly::<1>()?[0])?)),
        "from_memory_view" => |call| import(call, copy),
        "wrap_memory_view" => |call| import(call, share),
    });
    methods!(FACE, native.singleton_class()?, { "release_unused_views" => |_| release_unused().and(Ok(nil())) });
    FINALIZER.set(native.funcall::<_, _, Value>("method", ("release_unused_views",))?);
    Ok(())
}

fn is_available(value: Value) -> Result<bool> {
    // SAFETY: the value is alive.
    let ask = || ruby_bool(unsafe { rb_sys::rb_memory_view_available_p(value.as_raw()) }).as_raw();
    Ok(protect(ask)?.to_bool())
}

/// A copy of the cells of whatever exports a MemoryView, as an operand.
pub(crate) fn operand(value: Value) -> Result<Option<Array>> {
    is_available(value)?.then(|| Loan::of(value, None)?.copy()).transpose()
}

/// A view that has yet to be given back. Ruby keeps its object alive and in place until then.
struct View(Box<rb_memory_view_t>);

// SAFETY: other threads only move it. Its fields are read, and it is released, under the GVL.
unsafe impl Send for View {}
// SAFETY: as above.
unsafe impl Sync for View {}

struct Owner(Option<View>);

impl Drop for Owner {
    fn drop(&mut self) {
        UNUSED.lock().unwrap_or_else(PoisonError::into_inner).extend(self.0.take());
    }
}

fn release_unused() -> Result<()> {
    let next = || UNUSED.lock().unwrap_or_else(PoisonError::into_inner).pop();
    while let Some(View(mut view)) = next() {
        // SAFETY: the view was got from Ruby, and no array reads its memory any longer.
        protect(|| ruby_bool(unsafe { rb_sys::rb_memory_view_release(&mut *view) }).as_raw())?;
    }
    Ok(())
}

/// A view, and the cells that it describes.
struct Loan {
    owner: Owner,
    dtype: DType,
    first: *mut u8,
    shape: Vec<usize>,
    /// In bytes.
    strides: Vec<isize>,
    is_writable: bool,
}

impl Loan {
    /// `wanted` is the type of bytes that have no format, and has to agree with any other.
    fn of(source: Value, wanted: Option<DType>) -> Result<Self> {
        release_unused()?;
        let view = acquire(source)?;
        let (raw, owner) = (*view.0, Owner(Some(view)));
        // SAFETY: a format is a C string, which lives as long as its view.
        let format = (!raw.format.is_null()).then(|| unsafe { CStr::from_ptr(raw.format) }.to_string_lossy());
        let rank = raw.ndim as usize;
        if rank > MAX_RANK || !raw.sub_offsets.is_null() || (raw.shape.is_null() && rank > 1) {
            refuse!(Value, "the MemoryView is indirect, has no shape, or has more than {MAX_RANK} axes");
        }
        let dtype = match (format.as_deref().map(|format| parse(format, raw.item_size as usize)).transpose()?, wanted) {
            (Some(own), Some(wanted)) if own != wanted => {
                refuse!(Value, "the MemoryView holds {}, not {}", types::name(own), types::name(wanted))
            }
            (Some(dtype), _) | (None, Some(dtype)) => dtype,
            (None, None) => refuse!(Value, "the MemoryView is bytes without a format: give their data_type:"),
        };
        // SAFETY: a view's shape and strides have an item for each axis.
        let list = |items: *const rb_sys::ssize_t| unsafe { std::slice::from_raw_parts(items, rank) }.iter();
        let is_shaped = format.is_some() && !raw.shape.is_null();
        if !is_shaped && (rank > 1 || !(raw.byte_size as usize).is_multiple_of(dtype.bytes())) {
            refuse!(Value, "{} bytes under {rank} axes are not a list of {}", raw.byte_size, types::name(dtype));
        }
        let shape: Vec<_> = match is_shaped {
            true => list(raw.shape).map(|&extent| extent as usize).collect(),
            false => vec![raw.byte_size as usize / dtype.bytes()],
        };
        let strides = match is_shaped && !raw.strides.is_null() {
            true => list(raw.strides).map(|&stride| stride as isize).collect(),
            false => (1..=shape.len())
                .map(|axis| (shape[axis..].iter().product::<usize>() * dtype.bytes()) as isize)
                .collect(),
        };
        Ok(Self { owner, dtype, first: raw.data.cast(), shape, strides, is_writable: !raw.readonly })
    }

    /// Whether the engine can read the cells where they lie.
    fn is_regular(&self) -> bool {
        self.first.addr().is_multiple_of(self.dtype.part().bytes())
            && self.strides.iter().all(|stride| stride.unsigned_abs().is_multiple_of(self.dtype.bytes()))
            && self.dtype != DType::Bool
    }

    /// `strides` are multiples of the size of a `dtype`, which is not boolean.
    fn into_array(self) -> Result<Array> {
        let Self { owner, dtype, first, shape, strides, is_writable } = self;
        let strides: Vec<_> = strides.iter().map(|stride| stride / dtype.bytes() as isize).collect();
        let foreign =
            Foreign { dtype, first, shape: &shape, strides: &strides, writable: is_writable, owner: Box::new(owner) };
        // SAFETY: the producer promises that memory until the view is released, which the owner puts off.
        Ok(unsafe { Array::from_foreign(foreign) }?)
    }

    fn copy(mut self) -> Result<Array> {
        let dtype = self.dtype;
        let shape = self.shape.clone();
        let is_regular = self.is_regular();
        if !is_regular {
            self.dtype = DType::U8;
            if dtype.bytes() > 1 {
                self.shape.push(dtype.bytes());
            }
            self.strides.resize(self.shape.len(), 1);
        }
        let cells = self.into_array()?;
        let copy = run(cells.len(), move || match is_regular {
            true => cells.copy(),
            false => Array::build_bytes(dtype, shape, |copy| cells.with_bytes(|bytes, _| copy.copy_from_slice(bytes))),
        });
        release_unused().and(copy)
    }
}

/// A view to be written if the producer gives one, and otherwise one to be read.
fn acquire(source: Value) -> Result<View> {
    let described = RUBY_MEMORY_VIEW_STRIDES as c_int | RUBY_MEMORY_VIEW_FORMAT as c_int;
    for flags in [described | RUBY_MEMORY_VIEW_WRITABLE as c_int, described, RUBY_MEMORY_VIEW_SIMPLE as c_int] {
        // SAFETY: every field of a view may be zero.
        let mut view: Box<rb_memory_view_t> = Box::new(unsafe { std::mem::zeroed() });
        // SAFETY: the source is alive, and the view stays where it is.
        let get = || ruby_bool(unsafe { rb_sys::rb_memory_view_get(source.as_raw(), &mut *view, flags) }).as_raw();
        if protect(get)?.to_bool() {
            return Ok(View(view));
        }
    }
    let reason = Object::of(source).and_then(super::export::obstacle).map(|reason| format!(": {reason}"));
    refuse!(Value, "object does not support MemoryView{}", reason.unwrap_or_default())
}

/// The type of a format of Ruby's or of PEP 3118, in this machine's order of bytes.
fn parse(format: &str, size: usize) -> Result<DType> {
    use DType::*;
    let native = if cfg!(target_endian = "little") { '<' } else { '>' };
    let candidates: &[DType] =
        match format.trim_start_matches(['@', '=', '|', native]).trim_end_matches(['!', '_', native]) {
            "?" => &[Bool],
            "c" | "b" | "s" | "h" | "i" | "l" | "q" | "j" => &[I8, I16, I32, I64],
            "C" | "B" | "S" | "H" | "I" | "L" | "Q" | "J" => &[U8, U16, U32, U64],
            "f" | "d" => &[F32, F64],
            "e" | "E" if native == '<' => &[F32, F64],
            "Zf" | "Zd" | "ff" | "dd" | "f2" | "d2" => &[Complex64, Complex128],
            _ => &[],
        };
    match candidates.iter().find(|dtype| dtype.bytes() == size) {
        Some(&dtype) => Ok(dtype),
        None => refuse!(Value, "the MemoryView's format {format:?}, of {size} bytes, is no data type"),
    }
}

/// `make` is given the receiver, the source, its type, and whether the result is going to get a mask.
fn import(call: Call, make: fn(Value, Value, Option<DType>, bool) -> Result<Value>) -> Result<Value> {
    let (call, [dtype, mask]) = call.keywords(["data_type", "mask"])?;
    let result = make(call.receiver, call.exactly::<1>()?[0], dtype.map(types::read).transpose()?, mask.is_some())?;
    if let Some(mask) = mask {
        let (cells, mask) = (array(Object::required(result)?)?, Loan::of(mask, None)?.copy()?);
        if mask.shape() != cells.shape() || mask.dtype().bytes() != 1 {
            refuse!(
                Shape,
                "mask: needs one byte for each cell of shape {:?}, not shape {:?}",
                cells.shape(),
                mask.shape()
            );
        }
        assign(&cells.mask()?, mask.ne(0))?;
    }
    Ok(result)
}

fn copy(_: Value, source: Value, dtype: Option<DType>, _: bool) -> Result<Value> {
    Ok(wrap(Loan::of(source, dtype)?.copy()?))
}

fn share(receiver: Value, source: Value, dtype: Option<DType>, gets_mask: bool) -> Result<Value> {
    let own = Object::of(source).filter(|object| object.belongs_to(&FACE));
    if let Some(reason) = own.and_then(super::export::obstacle) {
        refuse!(Value, "object does not support MemoryView: {reason}");
    }
    let loan = Loan::of(source, dtype)?;
    if !loan.is_regular() {
        refuse!(Value, "booleans and cells that are not aligned cannot be wrapped: use from_memory_view");
    }
    // Sharing a root lets the guards, and the analyses of overlap, see that these are the same cells.
    let cells = match own.map(array).transpose()? {
        Some(own) if own.strides().is_some() && !gets_mask => own,
        _ => loan.into_array()?,
    };
    let class = match RClass::from_value(receiver) {
        _ if !cells.is_contiguous() => Kind::Stride.class(),
        Some(class) if magnus::Module::is_inherited(class, WRAP.class()) => class,
        _ => WRAP.class(),
    };
    let result = Object::new(&FACE, class, cells).value();
    let space: Value = magnus::Module::const_get(ruby().class_object(), "ObjectSpace")?;
    space.funcall::<_, _, Value>("define_finalizer", (result, FINALIZER.get()))?;
    Ok(result)
}
