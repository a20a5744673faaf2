//! Why a block is refused, and which Ruby error a failing kernel stands for.

use std::fmt;

/// A line and a column of the block's file, both from one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub line: u32,
    pub column: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// A construct outside the language. It displays as the message of `CArray::JIT::Unsupported`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    pub message: String,
    pub place: Place,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (at {})", self.message, self.place)
    }
}

impl std::error::Error for Unsupported {}

pub type Result<T> = std::result::Result<T, Unsupported>;

/// Returns an [`Unsupported`] for a place, with a formatted message.
macro_rules! refuse {
    ($place:expr, $($message:tt)*) => {
        return Err($crate::Unsupported { message: format!($($message)*), place: $place })
    };
}

pub(crate) use refuse;

/// The Ruby class that a failing check raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// `CArray::JIT::Unsupported`, for the subscripts and shapes that are checked before anything runs.
    Unsupported,
    ZeroDivision,
    Index,
    FloatDomain,
    Range,
    Argument,
    /// `Math::DomainError`.
    MathDomain,
    NoMemory,
    Runtime,
}

impl ErrorClass {
    const ALL: [Self; 9] = [
        Self::Unsupported,
        Self::ZeroDivision,
        Self::Index,
        Self::FloatDomain,
        Self::Range,
        Self::Argument,
        Self::MathDomain,
        Self::NoMemory,
        Self::Runtime,
    ];

    /// What the message of each of its checks starts with.
    pub(crate) fn prefix(self) -> String {
        format!("{self:?}: ")
    }

    /// The class and the text for the message of a failure, unless that is one of the runtime's own.
    pub fn of_failure(message: &str) -> Option<(Self, &str)> {
        Self::ALL.into_iter().find_map(|class| Some((class, message.strip_prefix(&class.prefix())?)))
    }
}
