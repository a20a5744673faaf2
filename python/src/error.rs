//! The package's exception classes, and the exception for each of Raido's errors.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{
    PyException, PyIndexError, PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError, PyZeroDivisionError,
};
use pyo3::prelude::*;
use pyo3::{PyTypeInfo, create_exception, import_exception};
use raido::array::{self, ErrorKind};

create_exception!(raido, Error, PyException, "The base of Raido's own exceptions.");
create_exception!(raido, CompileError, Error, "A program is rejected, or the C compiler is missing or fails.");
create_exception!(raido, ProgramError, Error, "A program fails as it runs, such as on an index out of bounds.");
create_exception!(raido, DeviceError, Error, "A GPU or its driver is missing, or fails.");
create_exception!(raido, InternalError, Error, "A fault of Raido's own.");
import_exception!(numpy.exceptions, AxisError);

pub type Result<T, E = Raised> = std::result::Result<T, E>;

/// An exception, into which `?` turns Python's errors and Raido's alike. Making one does not need the GIL.
#[derive(Debug)]
pub struct Raised(Box<PyErr>);

impl From<PyErr> for Raised {
    #[cold]
    fn from(error: PyErr) -> Self {
        Self(Box::new(error))
    }
}

impl From<pyo3::CastError<'_, '_>> for Raised {
    fn from(error: pyo3::CastError<'_, '_>) -> Self {
        PyErr::from(error).into()
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        *raised.0
    }
}

/// The classes are those that NumPy would raise.
impl From<array::Error> for Raised {
    #[cold]
    fn from(error: array::Error) -> Self {
        let message = error.to_string();
        Self::from(match error.kind() {
            ErrorKind::Shape | ErrorKind::Value | ErrorKind::Limit | ErrorKind::ReadOnly => {
                PyValueError::new_err(message)
            }
            ErrorKind::Axis => AxisError::new_err(message),
            ErrorKind::Index => PyIndexError::new_err(message),
            ErrorKind::Type => PyTypeError::new_err(message),
            ErrorKind::ZeroDivisor => PyZeroDivisionError::new_err(message),
            ErrorKind::Memory => PyMemoryError::new_err(message),
            ErrorKind::File => PyOSError::new_err(message),
            ErrorKind::Busy => PyRuntimeError::new_err(message),
            ErrorKind::Device => DeviceError::new_err(message),
            _ => InternalError::new_err(message),
        })
    }
}

impl From<raido::Error> for Raised {
    #[cold]
    fn from(error: raido::Error) -> Self {
        let text = error.to_string();
        let message = text.strip_prefix("error: ").or(text.strip_prefix("Error: ")).unwrap_or(&text).to_owned();
        Self::from(match error {
            raido::Error::Array(error) => return error.into(),
            raido::Error::Usage(_) | raido::Error::Input(_) => PyValueError::new_err(message),
            raido::Error::File { source, .. } => std::io::Error::new(source.kind(), message).into(),
            raido::Error::Failed { .. } => ProgramError::new_err(message),
            raido::Error::Device(_) => DeviceError::new_err(message),
            raido::Error::Internal(_) => InternalError::new_err(message),
            _ => CompileError::new_err(message),
        })
    }
}

/// Returns an exception of a class, with a formatted message: `raise!(PyTypeError, "{name} is no array")`.
macro_rules! raise {
    ($class:ty, $($message:tt)*) => {
        return Err(<$class>::new_err(format!($($message)*)).into())
    };
}
pub(crate) use raise;

/// Makes a panic an `InternalError`. PyO3's own exception for one escapes `except Exception`, and does not pickle.
#[inline]
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(raido::Error::Internal(message.unwrap_or("a panic").to_owned()).into())
    })
}

pub(crate) fn define(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let classes = [
        Error::type_object,
        CompileError::type_object,
        ProgramError::type_object,
        DeviceError::type_object,
        InternalError::type_object,
    ];
    classes.into_iter().map(|class| class(module.py())).try_for_each(|class| module.add(class.name()?, class))
}
