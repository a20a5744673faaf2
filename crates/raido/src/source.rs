//! Reads a program from its file: Futhark, or the IR's text form where the name ends in `.ir`.

use std::path::Path;

use raido_ir::Program;

use crate::pipeline::timed;
use crate::{Error, Observer};

#[derive(Clone, Default)]
pub struct SourceOptions<'a> {
    /// Whether to ignore `#[unsafe]`.
    pub safe: bool,
    /// Top-level functions to make entry points, besides those that are declared so.
    pub entry_points: Vec<String>,
    /// Whether messages are coloured for a terminal.
    pub colour: bool,
    pub observer: Option<Observer<'a>>,
}

/// Why a program is not accepted.
#[derive(Clone, Debug)]
pub struct Rejection {
    /// The whole message, with the source lines that it points at.
    pub text: String,
    pub is_syntax_error: bool,
}

impl Rejection {
    pub fn plain(message: impl std::fmt::Display) -> Self {
        Self { text: format!("error: {message}"), is_syntax_error: false }
    }
}

/// A program that has been checked and lowered.
pub struct Source {
    pub program: Program,
    /// The text of each warning.
    pub warnings: Vec<String>,
}

impl Source {
    pub fn load(path: &Path, options: &SourceOptions) -> Result<Self, Error> {
        let text = read(path)?;
        timed(options.observer, "parse IR", || parse_ir(path, &text))
    }

    /// Only checks a program, and returns its warnings.
    pub fn check(path: &Path, options: &SourceOptions) -> Result<Vec<String>, Error> {
        Ok(Self::load(path, options)?.warnings)
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let unreadable = |cause| Error::Rejected(Rejection::plain(format_args!("cannot read {}: {cause}", path.display())));
    std::fs::read_to_string(path).map_err(unreadable)
}

fn parse_ir(path: &Path, text: &str) -> Result<Source, Error> {
    let program = raido_ir::parse(text).map_err(|cause| {
        Error::Rejected(Rejection {
            is_syntax_error: true,
            ..Rejection::plain(format_args!("{}:{cause}", path.display()))
        })
    })?;
    raido_ir::verify(&program)
        .map_err(|cause| Error::Rejected(Rejection::plain(format_args!("{}: {cause}", path.display()))))?;
    Ok(Source { program, warnings: Vec::new() })
}
