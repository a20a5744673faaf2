//! Identifiers and attributes, which the syntax tree and the checked tree share.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

/// An identifier, operator, field or constructor (without its `#`). Cheap to clone.
///
/// Names are ordered as record fields are: numbers first and by value, then the rest by text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name(Rc<str>);

impl Name {
    /// The name of a tuple's field.
    pub fn position(index: usize) -> Name {
        Name::from(index.to_string().as_str())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The tuple position that this field name stands for.
    pub fn as_position(&self) -> Option<usize> {
        self.0.parse().ok()
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Name {
        Name(text.into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Name) -> Ordering {
        let rank = |name: &Name| name.as_position().unwrap_or(usize::MAX);
        rank(self).cmp(&rank(other)).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Name) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `#[name]`, `#[3]` or `#[name(arguments)]`. A number is kept as its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    pub name: Name,
    pub arguments: Vec<Attribute>,
}
