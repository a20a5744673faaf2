//! The ways in which a call can end without results.

use raido_ir::{CheckKind, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// One of the program's own checks failed.
    Check(CheckKind),
    /// The program broke an assumption that no check guarded, such as an index being in bounds.
    /// Compiled code may do anything there.
    Unchecked,
    /// The arguments do not have the entry point's types.
    Arguments,
    OutOfMemory,
    StackOverflow,
    Cancelled,
    /// A call of a C function, or a derivative that has not been expanded.
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// The place of a failed check, and otherwise that of the nearest enclosing loop.
    pub origin: Option<Origin>,
}

/// Boxed, to keep the common path and the stack frames small.
pub(crate) type Outcome<T = ()> = Result<T, Box<Failure>>;

pub(crate) fn fail<T>(kind: FailureKind, message: impl Into<String>) -> Outcome<T> {
    Err(Box::new(Failure { kind, message: message.into(), origin: None }))
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.origin {
            Some(origin) => write!(f, "{origin}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Failure {}
