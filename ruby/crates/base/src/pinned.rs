//! Ruby objects that live in statics, such as classes, and are read with one load.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::ReprValue;
use magnus::{ExceptionClass, RClass, Value};

/// An object that is never collected or moved. It is `nil` until it is set.
pub struct Pinned(AtomicU64);

impl Pinned {
    #[expect(clippy::new_without_default, reason = "it is made only in statics")]
    pub const fn new() -> Self {
        Self(AtomicU64::new(rb_sys::Qnil as u64))
    }

    pub fn set<T: ReprValue>(&self, object: T) -> T {
        // SAFETY: the object is alive, and this keeps it so.
        unsafe { rb_sys::rb_gc_register_mark_object(object.as_raw()) };
        self.0.store(object.as_raw(), Release);
        object
    }

    #[inline]
    pub fn get(&self) -> Value {
        // SAFETY: it is `nil`, or a registered object.
        unsafe { Value::from_raw(self.0.load(Acquire)) }
    }

    #[inline]
    pub fn holds(&self, value: impl ReprValue) -> bool {
        self.0.load(Acquire) == value.as_raw()
    }

    #[inline]
    pub fn class(&self) -> RClass {
        RClass::from_value(self.get()).expect("a class has been pinned")
    }

    pub fn exception(&self) -> ExceptionClass {
        ExceptionClass::from_value(self.get()).expect("a class of exceptions has been pinned")
    }
}
