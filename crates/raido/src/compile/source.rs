//! Reads a program from its file: Futhark, or the IR's text form where the name ends in `.ir`.

use std::path::Path;

use raido_futhark::exports::Exports;
use raido_futhark::{Compiled, Loader};
use raido_ir::Program;

use super::pipeline::timed;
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

impl SourceOptions<'_> {
    fn for_front_end(&self) -> raido_futhark::Options {
        raido_futhark::Options { safe: self.safe, entry_points: self.entry_points.clone(), colour: self.colour }
    }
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
    pub exports: Exports,
    /// The text of each warning.
    pub warnings: Vec<String>,
}

impl Source {
    pub fn load(path: &Path, options: &SourceOptions) -> Result<Self, Error> {
        if is_ir(path) {
            let program = parse_ir(path)?;
            return Ok(Self { exports: Exports::of_ir(&program), program, warnings: Vec::new() });
        }
        Self::compile(path, &mut read, options)
    }

    /// A Futhark program whose imports are relative to the working directory.
    pub fn from_text(text: &str, options: &SourceOptions) -> Result<Self, Error> {
        Self::from_text_at(Path::new("<text>.fut"), text, options)
    }

    /// A Futhark program as if it were the file at `path`.
    pub fn from_text_at(path: &Path, text: &str, options: &SourceOptions) -> Result<Self, Error> {
        Self::compile(path, &mut read_instead(path, text), options)
    }

    /// Only checks such a program, and gives the type of the value `name`.
    pub fn type_of(path: &Path, text: &str, name: &str, options: &SourceOptions) -> Result<String, Error> {
        Ok(raido_futhark::type_of(path, &mut read_instead(path, text), name, &options.for_front_end())?)
    }

    /// A Futhark program whose files, the one at `path` among them, come from `load`.
    pub fn compile(path: &Path, load: &mut Loader, options: &SourceOptions) -> Result<Self, Error> {
        let compile = || raido_futhark::compile(path, load, &options.for_front_end());
        let Compiled { program, exports, warnings } = timed(options.observer, "check and lower", compile)?;
        Ok(Self { program, exports, warnings })
    }

    /// Only checks a program, and returns its warnings.
    pub fn check(path: &Path, options: &SourceOptions) -> Result<Vec<String>, Error> {
        if is_ir(path) {
            return parse_ir(path).map(|_| Vec::new());
        }
        Ok(timed(options.observer, "check", || raido_futhark::check(path, &mut read, &options.for_front_end()))?)
    }
}

/// The name without `.fut` is that of the executable, and is easily given in the program's place.
fn read(path: &Path) -> std::io::Result<String> {
    let program = path.with_extension("fut");
    std::fs::read_to_string(path).map_err(|cause| match path.extension().is_none() && program.is_file() {
        true => std::io::Error::new(cause.kind(), format!("{cause}; did you mean {}?", program.display())),
        false => cause,
    })
}

/// Reads files, but gives `text` for the one at `main`.
fn read_instead(main: &Path, text: &str) -> impl FnMut(&Path) -> std::io::Result<String> + Send {
    move |path| if path == main { Ok(text.to_owned()) } else { read(path) }
}

fn is_ir(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ir")
}

fn parse_ir(path: &Path) -> Result<Program, Error> {
    let reject = |cause: String| Error::Rejected(Rejection::plain(format_args!("{}:{cause}", path.display())));
    let text = read(path).map_err(Error::reading(path))?;
    let program = raido_ir::parse(&text).map_err(|cause| reject(cause.to_string()))?;
    raido_ir::verify(&program).map_err(|cause| reject(format!(" {cause}")))?;
    Ok(program)
}
