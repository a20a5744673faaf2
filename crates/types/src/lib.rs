//! Futhark's static semantics: modules, types, sizes and consumption.
//!
//! [`check`] turns source text into the checked [`tree`]. The crate is pure: files come through a
//! loader, and the prelude is handed in.
//!
//! `modules` reads files and declarations in order. Each top-level definition goes through `infer`,
//! which builds its tree with the help of `solve`; then, with all types known, through the checks
//! of `verify` and `consumption`.

use std::io;
use std::path::Path;

use raido_syntax::{Diagnostic, SourceMap};

mod advice;
mod builtin;
mod consumption;
mod infer;
mod modules;
mod scope;
mod solve;
pub mod tree;
pub mod ty;
mod verify;
mod walk;

pub use tree::*;
pub use ty::*;

/// The stack on which [`check`], and dropping its result, survive the deepest program allowed.
pub const STACK_BYTES: usize = 512 << 20;

type Checked<T> = Result<T, Diagnostic>;

/// What a program is made from.
pub struct Input<'a> {
    /// The main file's path, to which its imports are relative.
    pub path: &'a Path,
    pub text: &'a str,
    /// The prelude's files as (`name`, text), each importable as `"/prelude/name"`. The file
    /// `prelude` is opened in every file outside the prelude. The file `intrinsics` is a list of
    /// specs, and is the module of that name in every file.
    pub prelude: &'a [(&'a str, &'a str)],
    /// Reads an imported file.
    pub load: &'a mut dyn FnMut(&Path) -> io::Result<String>,
    /// Definitions of the main file to treat as entry points, besides `main` and each `entry`.
    pub entry_points: &'a [String],
}

/// Checks a program, stopping at its first error. Every file read is added to `sources`.
pub fn check(input: Input<'_>, sources: &mut SourceMap) -> Result<Program, Diagnostic> {
    modules::check_program(input, sources)
}

/// Checks a program, and gives the type of a value that its main file defines, in Futhark's notation.
pub fn type_of(input: Input<'_>, name: &str, sources: &mut SourceMap) -> Result<String, Diagnostic> {
    modules::type_of(input, name, sources)
}
