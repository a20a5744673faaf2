//! Why an operation was refused. One that fails has changed nothing.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Lets a host language raise its own class of error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes that do not fit together.
    Shape,
    /// An axis that the array lacks, or one that is named twice.
    Axis,
    /// An index out of bounds.
    Index,
    /// An operation that the type does not have.
    Type,
    /// An argument outside the operation's domain, or a number that its type cannot hold.
    Value,
    ZeroDivisor,
    ReadOnly,
    /// A size that overflows or cannot be allocated.
    Memory,
    /// The calling thread has itself borrowed the array's cells.
    Busy,
    /// Too many axes, or too large an expression.
    Limit,
    /// A file that is damaged, or cannot be read or written.
    File,
    /// A GPU or its driver is missing, or has failed.
    Device,
    /// A fault of Raido's own.
    Internal,
}

/// A kind, and a message that names the cause.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The same error, with what it concerns before its message.
    pub fn within(self, subject: impl fmt::Display) -> Self {
        Self::new(self.kind(), format!("{subject}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} error: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

impl From<raido_runtime::Failure> for Error {
    fn from(failure: raido_runtime::Failure) -> Self {
        use raido_runtime::FailureKind::*;
        let kind = match failure.kind {
            Bounds => ErrorKind::Index,
            ZeroDivisor => ErrorKind::ZeroDivisor,
            Shape => ErrorKind::Shape,
            Domain | Assertion => ErrorKind::Value,
            OutOfMemory | StackExhausted => ErrorKind::Memory,
            Cancelled => ErrorKind::Internal,
        };
        Self::new(kind, failure.to_string())
    }
}

impl From<raido_eval::Failure> for Error {
    fn from(failure: raido_eval::Failure) -> Self {
        use raido_eval::FailureKind::*;
        use raido_ir::CheckKind::*;
        let kind = match failure.kind {
            Check(Bounds) => ErrorKind::Index,
            Check(ZeroDivisor) => ErrorKind::ZeroDivisor,
            Check(Shape) => ErrorKind::Shape,
            Check(Domain | Assertion) => ErrorKind::Value,
            OutOfMemory | StackOverflow => ErrorKind::Memory,
            Unchecked | Arguments | Cancelled | Unsupported => ErrorKind::Internal,
        };
        Self::new(kind, failure.message)
    }
}

/// Returns an error of a kind, with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)*)))
    };
}
pub(crate) use refuse;
