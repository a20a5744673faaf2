//! One error type for the engine's refusals and Ruby's exceptions, and each face's choice of classes.

use magnus::rb_sys::FromRawValue;
use magnus::{ExceptionClass, Ruby, Value};
use raido::array::{self, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// It gets its class from the [`Face`] whose method returns it.
    Engine(array::Error),
    /// An exception, or a jump such as `break` or `throw`.
    Ruby(magnus::Error),
}

impl From<array::Error> for Error {
    fn from(error: array::Error) -> Self {
        Self::Engine(error)
    }
}

impl From<magnus::Error> for Error {
    fn from(error: magnus::Error) -> Self {
        Self::Ruby(error)
    }
}

/// One API over the engine. Faces are told apart by their addresses, so each is a `static`.
pub struct Face {
    pub name: &'static str,
    /// The class to raise for each kind of the engine's errors.
    pub exception: fn(&Ruby, ErrorKind) -> ExceptionClass,
    /// A new array as an object of this face, for results that follow their operands.
    pub wrap: Option<fn(array::Array) -> Value>,
}

impl Face {
    /// The error as Ruby will see it. [`methods!`](crate::methods) applies this to what a method returns.
    #[cold]
    pub fn exception_for(&self, error: impl Into<Error>) -> magnus::Error {
        match error.into() {
            Error::Engine(error) => {
                magnus::Error::new((self.exception)(&crate::ruby(), error.kind()), error.to_string())
            }
            Error::Ruby(error) => error,
        }
    }
}

/// The class that Ruby's own library would raise. A face's table falls back on it.
pub fn standard_exception(ruby: &Ruby, kind: ErrorKind) -> ExceptionClass {
    match kind {
        ErrorKind::Shape | ErrorKind::Axis | ErrorKind::Value | ErrorKind::Limit => ruby.exception_arg_error(),
        ErrorKind::Index => ruby.exception_index_error(),
        ErrorKind::Type => ruby.exception_type_error(),
        ErrorKind::ZeroDivisor => ruby.exception_zero_div_error(),
        ErrorKind::Memory => ruby.exception_no_mem_error(),
        ErrorKind::File => ruby.exception_io_error(),
        _ => ruby.exception_runtime_error(),
    }
}

/// Calls a function of Ruby's C interface that may raise. `call` owns nothing that has to be dropped.
#[inline]
pub fn protect(call: impl FnOnce() -> rb_sys::VALUE) -> Result<Value> {
    // SAFETY: Ruby's functions return valid values.
    Ok(unsafe { Value::from_raw(magnus::rb_sys::protect(call)?) })
}

/// Returns an error of one of the engine's kinds, whose class the face chooses: `refuse!(Shape, "{shape:?}")`.
#[macro_export]
macro_rules! refuse {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::raw::EngineError::new($crate::raw::ErrorKind::$kind, format!($($message)*)).into())
    };
}

/// Returns an exception of the class that a method of [`Ruby`] gives, or of any other:
/// `raise!(exception_range_error, "{number} is too large")`, `raise!((CLASS.exception()), "...")`.
#[macro_export]
macro_rules! raise {
    ($class:ident, $($message:tt)*) => {
        $crate::raise!(($crate::ruby().$class()), $($message)*)
    };
    (($class:expr), $($message:tt)*) => {
        return Err($crate::raw::RubyError::new($class, format!($($message)*)).into())
    };
}
