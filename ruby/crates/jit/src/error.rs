//! The exceptions of kernels: refusals, build failures, and what a failing check stands for.

use magnus::{ExceptionClass, Module, RModule, Ruby};
use raido::array::ErrorKind;
use raido_kernel::ErrorClass;
use raido_ruby_base::{Error, Pinned, ruby};
use raido_runtime::{Failure, FailureKind};

pub static UNSUPPORTED: Pinned = Pinned::new();
static COMPILATION_ERROR: Pinned = Pinned::new();
static MATH_DOMAIN_ERROR: Pinned = Pinned::new();

/// Returns `CArray::JIT::Unsupported`, with a formatted message.
macro_rules! unsupported {
    ($($message:tt)*) => {
        raido_ruby_base::raise!(($crate::error::UNSUPPORTED.exception()), $($message)*)
    };
}

pub(crate) use unsupported;

pub fn define(ruby: &Ruby, jit: RModule) -> Result<(), magnus::Error> {
    let error = jit.define_error("Error", ruby.exception_standard_error())?;
    UNSUPPORTED.set(jit.define_error("Unsupported", error)?);
    COMPILATION_ERROR.set(jit.define_error("CompilationError", error)?);
    MATH_DOMAIN_ERROR.set(ruby.module_math().const_get::<_, ExceptionClass>("DomainError")?);
    Ok(())
}

pub fn refusal(cause: raido_kernel::Unsupported) -> Error {
    magnus::Error::new(UNSUPPORTED.exception(), cause.to_string()).into()
}

pub fn compilation_error(cause: impl ToString) -> Error {
    magnus::Error::new(COMPILATION_ERROR.exception(), cause.to_string()).into()
}

/// The error of building a routine.
pub fn build_error(cause: raido::array::Error) -> Error {
    if cause.kind() == ErrorKind::Memory { cause.into() } else { compilation_error(cause) }
}

/// What the serial Ruby loop would have raised.
pub fn failure_error(failure: &Failure) -> Error {
    let ruby = ruby();
    let Some((class, message)) = ErrorClass::of_failure(&failure.message) else {
        return match failure.kind {
            FailureKind::StackExhausted => {
                magnus::Error::new(ruby.exception_sys_stack_error(), "stack level too deep").into()
            }
            _ => Error::Engine(failure.clone().into()),
        };
    };
    let exception = match class {
        ErrorClass::Unsupported => UNSUPPORTED.exception(),
        ErrorClass::ZeroDivision => ruby.exception_zero_div_error(),
        ErrorClass::Index => ruby.exception_index_error(),
        ErrorClass::FloatDomain => ruby.exception_float_domain_error(),
        ErrorClass::Range => ruby.exception_range_error(),
        ErrorClass::Argument => ruby.exception_arg_error(),
        ErrorClass::MathDomain => MATH_DOMAIN_ERROR.exception(),
        ErrorClass::NoMemory => ruby.exception_no_mem_error(),
        ErrorClass::Runtime => ruby.exception_runtime_error(),
    };
    // A refusal names its place already, and the other messages are Ruby's own or the block's.
    let message = match line_and_column(&failure.place).filter(|_| class == ErrorClass::Index) {
        Some((line, column)) => format!("{message} (at line {line}, column {column})"),
        None => message.to_owned(),
    };
    magnus::Error::new(exception, message).into()
}

fn line_and_column(place: &str) -> Option<(&str, &str)> {
    let (rest, column) = place.rsplit_once(':')?;
    Some((rest.rsplit_once(':')?.1, column))
}
