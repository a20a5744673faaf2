//! The Ruby object that holds an array, whichever face it belongs to.
//!
//! An object that is not frozen belongs to one Ractor, whose GVL orders its uses, and a frozen one never changes.
//! Readers take handles of their own, so replacing what an object holds cannot pull memory from running work.

use std::ffi::c_void;

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{RClass, Ruby, Value};
use raido::{Array, DType, Expr};
use rb_sys::rbimpl_typeddata_flags::*;
use rb_sys::{VALUE, rb_data_type_t, ruby_value_type};
use smallvec::SmallVec;

use crate::{Face, Result, evaluate, memory, raise};

/// What an object holds.
#[derive(Clone)]
pub enum Content {
    /// Allocated and not yet initialised.
    Blank,
    /// A type and a shape without cells.
    Unfilled(DType, SmallVec<[usize; 2]>),
    Array(Array),
    /// An expression that carries no error.
    Lazy(Expr),
}

impl Content {
    #[inline]
    pub fn unfilled(dtype: DType, shape: &[usize]) -> Self {
        Self::Unfilled(dtype, SmallVec::from_slice(shape))
    }

    /// Its type and shape, which an unfilled one has too.
    #[inline(always)]
    fn outline(&self) -> Option<(DType, &[usize])> {
        #[cold]
        fn of_lazy(expr: &Expr) -> Option<(DType, &[usize])> {
            expr.dtype().ok().zip(expr.shape().ok())
        }
        match self {
            Self::Blank => None,
            Self::Unfilled(dtype, shape) => Some((*dtype, shape)),
            Self::Array(array) => Some((array.dtype(), array.shape())),
            Self::Lazy(expr) => of_lazy(expr),
        }
    }

    #[inline]
    pub(crate) fn size(&self) -> Option<usize> {
        Some(self.outline()?.1.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent)))
    }
}

impl From<Array> for Content {
    #[inline]
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

struct Holder {
    content: Content,
    face: &'static Face,
    parent: VALUE,
    /// What the collector has been told of.
    bytes: usize,
    flags: u32,
}

struct DataType(rb_data_type_t);

// SAFETY: it is never written, and points only to constants.
unsafe impl Sync for DataType {}

static DATA_TYPE: DataType = {
    // SAFETY: every field may be zero. Which fields there are depends on Ruby's version.
    let mut data_type: rb_data_type_t = unsafe { std::mem::zeroed() };
    data_type.wrap_struct_name = c"Raido array".as_ptr();
    data_type.function.dmark = Some(mark);
    data_type.function.dfree = Some(free);
    data_type.function.dsize = Some(size);
    data_type.function.dcompact = Some(compact);
    data_type.flags =
        RUBY_TYPED_FREE_IMMEDIATELY as VALUE | RUBY_TYPED_WB_PROTECTED as VALUE | RUBY_TYPED_FROZEN_SHAREABLE as VALUE;
    DataType(data_type)
};

unsafe extern "C" fn mark(holder: *mut c_void) {
    // SAFETY: the collector passes a live object's holder.
    unsafe { rb_sys::rb_gc_mark_movable((*holder.cast::<Holder>()).parent) };
}

unsafe extern "C" fn compact(holder: *mut c_void) {
    let holder = holder.cast::<Holder>();
    // SAFETY: the collector passes a live object's holder, and nothing else runs meanwhile.
    unsafe { (*holder).parent = rb_sys::rb_gc_location((*holder).parent) };
}

unsafe extern "C" fn size(holder: *const c_void) -> rb_sys::size_t {
    // SAFETY: the collector passes a live object's holder.
    unsafe { (*holder.cast::<Holder>()).bytes as rb_sys::size_t }
}

unsafe extern "C" fn free(holder: *mut c_void) {
    // SAFETY: the holder was boxed by `Object::with`, and its object is dead.
    let holder = unsafe { Box::from_raw(holder.cast::<Holder>()) };
    memory::released(holder.bytes);
}

/// The memory that an object answers for: its own records, and the cells that no other object has claimed.
#[inline]
fn claim_bytes(content: &Content) -> usize {
    const RECORDS: usize = 256;
    RECORDS + if let Content::Array(array) = content { array.claim_bytes() } else { 0 }
}

/// A Ruby object that holds a [`Content`], some flag bits that its face defines, and perhaps a parent.
#[derive(Clone, Copy)]
pub struct Object(Value);

impl Object {
    /// An instance of `class`, which has an [`allocator!`](crate::allocator).
    #[inline]
    pub fn new(face: &'static Face, class: RClass, content: impl Into<Content>) -> Self {
        Self::with(face, class, content.into(), 0, None)
    }

    /// The same with flags, and with an object to remember, such as the array that it is a view of.
    #[inline]
    pub fn with(face: &'static Face, class: RClass, content: Content, flags: u32, parent: Option<Value>) -> Self {
        let bytes = claim_bytes(&content);
        let holder = Box::into_raw(Box::new(Holder { content, face, parent: rb_sys::Qnil as VALUE, bytes, flags }));
        // SAFETY: the data type's functions take such a holder.
        let raw = unsafe { rb_sys::rb_data_typed_object_wrap(class.as_raw(), holder.cast(), &DATA_TYPE.0) };
        if let Some(parent) = parent {
            // SAFETY: the slot is that of this new object.
            unsafe { rb_sys::RB_OBJ_WRITE(raw, &raw mut (*holder).parent, parent.as_raw()) };
        }
        memory::gained(bytes);
        // SAFETY: Ruby has just made it.
        Self(unsafe { Value::from_raw(raw) })
    }

    /// The value, if it is an array of any face.
    #[inline]
    pub fn of(value: Value) -> Option<Self> {
        let raw = value.as_raw();
        // SAFETY: each test is the precondition of the next.
        let is_ours = unsafe {
            !rb_sys::SPECIAL_CONST_P(raw)
                && rb_sys::RB_BUILTIN_TYPE(raw) == ruby_value_type::RUBY_T_DATA
                && rb_sys::RTYPEDDATA_P(raw)
                && std::ptr::eq(rb_sys::RTYPEDDATA_TYPE(raw), &DATA_TYPE.0)
        };
        is_ours.then_some(Self(value))
    }

    /// The value, or a `TypeError` unless it is an array of some face.
    #[inline]
    pub fn required(value: Value) -> Result<Self> {
        match Self::of(value) {
            Some(object) => Ok(object),
            None => raise!(exception_type_error, "expected an array, not an instance of {}", value.class()),
        }
    }

    #[inline]
    pub fn value(self) -> Value {
        self.0
    }

    #[inline]
    fn holder(self) -> *mut Holder {
        // SAFETY: the value has this data type.
        unsafe { rb_sys::RTYPEDDATA_GET_DATA(self.0.as_raw()).cast() }
    }

    /// Lends the content without the cost of a handle. It is writable even if the object is frozen.
    ///
    /// # Safety
    /// `look` neither calls Ruby nor releases the GVL, either of which could let the content be replaced.
    #[inline]
    pub unsafe fn peek<R>(self, look: impl FnOnce(&Content) -> R) -> R {
        // SAFETY: the holder lives as long as the object, and the caller keeps it from changing.
        look(unsafe { self.borrow() })
    }

    /// The same without a closure.
    ///
    /// # Safety
    /// As for [`Self::peek`], while the reference lives.
    #[inline(always)]
    pub(crate) unsafe fn borrow<'a>(self) -> &'a Content {
        // SAFETY: the caller's promise.
        unsafe { &(*self.holder()).content }
    }

    /// The content of an object that is not frozen.
    ///
    /// # Safety
    /// As for [`Self::borrow`], and nothing else is borrowing it.
    #[inline(always)]
    pub(crate) unsafe fn borrow_mut<'a>(self) -> Option<&'a mut Content> {
        // SAFETY: the caller's promise, and this Ractor alone has an object that is not frozen.
        (!self.is_frozen()).then(|| unsafe { &mut (*self.holder()).content })
    }

    /// A handle on the content. The array of a frozen object is read-only.
    #[inline]
    pub fn content(self) -> Content {
        let is_frozen = self.is_frozen();
        let handle = |content: &Content| match content {
            Content::Array(array) if is_frozen => Content::Array(array.read_only()),
            content => content.clone(),
        };
        // SAFETY: cloning calls nothing of Ruby's.
        unsafe { self.peek(handle) }
    }

    /// The array, which is evaluated first if the object is lazy.
    #[inline]
    pub fn array(self) -> Result<Array> {
        match self.content() {
            Content::Array(array) => Ok(array),
            Content::Lazy(expr) => Ok(evaluate(&expr)?.read_only()),
            _ => self.lacks_cells(),
        }
    }

    /// The array, or an error if it cannot be written.
    #[inline]
    pub fn writable(self) -> Result<Array> {
        self.check_unfrozen()?;
        match self.content() {
            Content::Array(array) if array.is_writable() => Ok(array),
            Content::Array(_) | Content::Lazy(_) => crate::refuse!(ReadOnly, "can not modify a read-only array"),
            _ => self.lacks_cells(),
        }
    }

    /// The expression that reads it.
    #[inline]
    pub fn expr(self) -> Result<Expr> {
        match self.content() {
            Content::Array(array) => Ok(array.into()),
            Content::Lazy(expr) => Ok(expr),
            _ => self.lacks_cells(),
        }
    }

    #[cold]
    fn lacks_cells<T>(self) -> Result<T> {
        raise!(exception_runtime_error, "this {} has no cells: it has not been initialised or filled", self.0.class())
    }

    /// What `look` makes of the type and the shape. It must not call Ruby.
    #[inline]
    fn outline<R>(self, look: impl FnOnce(DType, &[usize]) -> R) -> Result<R> {
        let outline = |content: &Content| content.outline().map(|(dtype, shape)| look(dtype, shape));
        // SAFETY: the callers below only copy numbers.
        unsafe { self.peek(outline) }.map_or_else(|| self.lacks_cells(), Ok)
    }

    #[inline]
    pub fn dtype(self) -> Result<DType> {
        self.outline(|dtype, _| dtype)
    }

    #[inline]
    pub fn shape(self) -> Result<SmallVec<[usize; 4]>> {
        // For a few extents, a copy of a length that is not constant costs more than the rest of many a method.
        self.outline(|_, shape| match *shape {
            [only] => SmallVec::from_buf_and_len([only, 0, 0, 0], 1),
            [rows, columns] => SmallVec::from_buf_and_len([rows, columns, 0, 0], 2),
            _ => SmallVec::from_slice(shape),
        })
    }

    #[inline]
    pub fn rank(self) -> Result<usize> {
        self.outline(|_, shape| shape.len())
    }

    /// The number of cells.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "the faces differ on what is empty")]
    pub fn len(self) -> Result<usize> {
        // SAFETY: only the shape is read.
        unsafe { self.peek(Content::size) }.map_or_else(|| self.lacks_cells(), Ok)
    }

    #[inline]
    pub fn is_lazy(self) -> bool {
        // SAFETY: the test calls nothing.
        unsafe { self.peek(|content| matches!(content, Content::Lazy(_))) }
    }

    #[inline]
    pub fn is_unfilled(self) -> bool {
        // SAFETY: the test calls nothing.
        unsafe { self.peek(|content| matches!(content, Content::Unfilled(..))) }
    }

    #[inline]
    pub fn is_frozen(self) -> bool {
        // SAFETY: the object is on Ruby's heap, so it starts with these flags.
        let flags = unsafe { (*(self.0.as_raw() as *const rb_sys::RBasic)).flags };
        flags & rb_sys::ruby_fl_type::RUBY_FL_FREEZE as VALUE != 0
    }

    #[inline]
    pub fn check_unfrozen(self) -> Result<()> {
        if self.is_frozen() {
            raise!(exception_frozen_error, "can't modify frozen {}", self.0.class());
        }
        Ok(())
    }

    /// Gives the object other content, for `initialize`, `reshape!` or `free`. Its views keep the old cells.
    pub fn replace(self, content: impl Into<Content>) -> Result<()> {
        self.check_unfrozen()?;
        let content = content.into();
        // SAFETY: the object is not frozen, so this Ractor alone has it, and nothing is peeking.
        let holder = unsafe { &mut *self.holder() };
        let keeps_cells = match (&holder.content, &content) {
            (Content::Array(old), Content::Array(new)) => old.shares_storage(new),
            _ => false,
        };
        let gained = claim_bytes(&content);
        let released = if keeps_cells { 0 } else { holder.bytes };
        holder.bytes = holder.bytes - released + gained;
        drop(std::mem::replace(&mut holder.content, content));
        memory::released(released);
        memory::gained(gained);
        Ok(())
    }

    #[inline]
    pub fn face(self) -> &'static Face {
        // SAFETY: the holder lives as long as the object.
        unsafe { (*self.holder()).face }
    }

    #[inline]
    pub fn belongs_to(self, face: &'static Face) -> bool {
        std::ptr::eq(self.face(), face)
    }

    #[inline]
    pub fn flags(self) -> u32 {
        // SAFETY: the holder lives as long as the object.
        unsafe { (*self.holder()).flags }
    }

    #[inline]
    pub fn set_flags(self, flags: u32) -> Result<()> {
        self.check_unfrozen()?;
        // SAFETY: the object is not frozen, so this Ractor alone has it.
        unsafe { (*self.holder()).flags = flags };
        Ok(())
    }

    /// The object that it remembers, or `nil`.
    #[inline]
    pub fn parent(self) -> Value {
        // SAFETY: the holder lives as long as the object, and marks its parent.
        unsafe { Value::from_raw((*self.holder()).parent) }
    }

    pub fn set_parent(self, parent: Value) -> Result<()> {
        self.check_unfrozen()?;
        // SAFETY: the slot is this object's, which is not frozen.
        unsafe { rb_sys::RB_OBJ_WRITE(self.0.as_raw(), &raw mut (*self.holder()).parent, parent.as_raw()) };
        Ok(())
    }
}

impl magnus::IntoValue for Object {
    fn into_value_with(self, _: &Ruby) -> Value {
        self.0
    }
}

impl magnus::TryConvert for Object {
    fn try_convert(value: Value) -> Result<Self, magnus::Error> {
        Self::required(value).map_err(|error| crate::call::PLAIN.exception_for(error))
    }
}
