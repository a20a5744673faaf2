//! Futhark's syntax: source files, the lexer, the parser and diagnostics.
//!
//! The crate is pure: it is handed text and returns trees or a [`Diagnostic`].

pub mod ast;
mod diagnostic;
mod lexer;
mod literal;
mod name;
mod parser;
mod primitive;
mod source;

pub use diagnostic::{Category, Diagnostic, Label, Severity};
pub use name::{Attribute, Name};
pub use parser::{parse_file, parse_specs};
pub use primitive::{Literal, Primitive};
pub use source::{FileId, Location, SourceMap, Span};

/// How deeply expressions, patterns, types and modules may nest. A chain of `let` bindings or of
/// left-associative operators counts as one level, whatever its length.
pub const MAX_NESTING: usize = 1000;
