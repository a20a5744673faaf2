//! Everything that can go wrong between a file and its results.

use std::io;
use std::path::{Path, PathBuf};

use crate::Rejection;
use crate::value::ReadError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program breaks the rules of its language.
    #[error("{}", .0.text.trim_end())]
    Rejected(Rejection),
    /// The program failed as it ran. `place` is `file:line:column`, or empty.
    #[error("Error: {message}{}{place}", if place.is_empty() { "" } else { "\n  at " })]
    Failed { message: String, place: String },
    #[error("error: {0}")]
    Input(#[from] ReadError),
    #[error("error: cannot {action} {}: {source}", path.display())]
    File { action: &'static str, path: PathBuf, source: io::Error },
    #[error("error: {0}")]
    Build(#[from] raido_runtime::Error),
    /// A GPU or its driver is missing, or cannot do its work.
    #[error("error: {0}")]
    Device(raido_device::Error),
    #[cfg(feature = "arrays")]
    #[error("error: {0}")]
    Array(#[from] raido_array::Error),
    /// A request that cannot be met, such as for an entry point that does not exist.
    #[error("error: {0}")]
    Usage(String),
    /// A fault of Raido's own.
    #[error("internal error: {0}\nThis is a bug in Raido. Please report it, with the program that shows it.")]
    Internal(String),
}

impl Error {
    /// Whether a program has run out of the host's memory or of a device's.
    pub fn is_out_of_memory(&self) -> bool {
        match self {
            Self::Failed { message, .. } => message.starts_with("Out of memory"),
            Self::Device(error) => matches!(error, raido_device::Error::OutOfMemory { .. }),
            _ => false,
        }
    }

    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { action: "read", path: path.to_owned(), source }
    }

    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::File { action: "write", path: path.to_owned(), source }
    }
}

impl From<raido_runtime::Failure> for Error {
    fn from(failure: raido_runtime::Failure) -> Self {
        Self::Failed { message: failure.message, place: failure.place }
    }
}

impl From<raido_device::Error> for Error {
    fn from(error: raido_device::Error) -> Self {
        match error {
            raido_device::Error::Failed(failure) => failure.into(),
            raido_device::Error::Rejected(_) => Self::Internal(error.to_string()),
            other => Self::Device(other),
        }
    }
}

impl From<raido_eval::Failure> for Error {
    fn from(failure: raido_eval::Failure) -> Self {
        let place = failure.origin.filter(|origin| !origin.file.is_empty()).map(|origin| origin.to_string());
        Self::Failed { message: failure.message, place: place.unwrap_or_default() }
    }
}

impl From<raido_futhark::Error> for Error {
    fn from(error: raido_futhark::Error) -> Self {
        Self::Rejected(Rejection {
            text: error.text,
            is_syntax_error: error.category == raido_futhark::Category::Syntax,
        })
    }
}

impl From<raido_opt::Error> for Error {
    fn from(error: raido_opt::Error) -> Self {
        match error {
            raido_opt::Error::Differentiation(message) => Self::Rejected(Rejection::plain(message)),
            raido_opt::Error::Invalid { pass, cause } => {
                Self::Internal(format!("the pass `{pass}` left an invalid program: {cause}"))
            }
        }
    }
}
