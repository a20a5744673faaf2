//! Why a call of generated code failed.

use std::fmt;

/// The classes of failure, in the order of their codes in `abi.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    Bounds,
    ZeroDivisor,
    Shape,
    Domain,
    Assertion,
    OutOfMemory,
    StackExhausted,
    Cancelled,
}

impl FailureKind {
    pub(crate) const ALL: [Self; 8] = [
        Self::Bounds,
        Self::ZeroDivisor,
        Self::Shape,
        Self::Domain,
        Self::Assertion,
        Self::OutOfMemory,
        Self::StackExhausted,
        Self::Cancelled,
    ];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    /// `file:line:column`, or empty.
    pub place: String,
    pub message: String,
}

impl Failure {
    fn nowhere(kind: FailureKind, message: String) -> Self {
        Self { kind, place: String::new(), message }
    }

    /// `bytes` is `None` for a size that overflowed.
    pub fn out_of_memory(bytes: Option<usize>) -> Self {
        let message = match bytes {
            Some(bytes) => format!("Out of memory: cannot allocate {bytes} bytes"),
            None => "Out of memory: the size of an array overflows".to_owned(),
        };
        Self::nowhere(FailureKind::OutOfMemory, message)
    }

    pub fn cancelled() -> Self {
        Self::nowhere(FailureKind::Cancelled, "The call was cancelled".to_owned())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place.as_str() {
            "" => f.write_str(&self.message),
            place => write!(f, "{place}: {}", self.message),
        }
    }
}

impl std::error::Error for Failure {}

/// Replaces each `%d` of a template by the next value, and each `%%` by a percent sign.
pub(crate) fn fill_in(template: &str, mut next_value: impl FnMut() -> i64) -> String {
    let mut text = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('%') {
        text += before;
        if let Some(after) = after.strip_prefix('d') {
            text += &next_value().to_string();
            rest = after;
        } else {
            text.push('%');
            rest = after.strip_prefix('%').unwrap_or(after);
        }
    }
    text + rest
}
