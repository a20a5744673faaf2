//! The Futhark front end: source text in, [`raido_ir::Program`] out.
//!
//! `raido_types` checks the program together with the prelude in `prelude/`, and the module `lower`
//! evaluates the checked tree into IR. The crate is pure: files come through a loader.

use std::path::Path;
use std::{fmt, io, panic, thread};

use raido_syntax::{Diagnostic, SourceMap};
use raido_types::{Input, STACK_BYTES};

pub use raido_syntax::Category;

pub mod exports;
mod lower;

macro_rules! prelude_files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../prelude/", $name, ".fut")))),*]
    };
}

const PRELUDE: &[(&str, &str)] =
    prelude_files!["prelude", "intrinsics", "array", "soacs", "zip", "functional", "math", "ad"];

/// Reads a source file: the main one, and each that is imported.
pub type Loader<'a> = dyn FnMut(&Path) -> io::Result<String> + Send + 'a;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Keeps the checks that the program waives with `#[unsafe]`.
    pub safe: bool,
    /// Top-level names of the main file that become entry points too.
    pub entry_points: Vec<String>,
    /// Whether diagnostics are coloured for a terminal.
    pub colour: bool,
}

#[derive(Clone, Debug)]
pub struct Compiled {
    pub program: raido_ir::Program,
    pub exports: exports::Exports,
    /// Rendered for the user.
    pub warnings: Vec<String>,
}

/// Why a program was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub category: Category,
    /// Rendered for the user, with the source lines concerned.
    pub text: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

impl std::error::Error for Error {}

/// Checks the program at `path`, and gives its warnings.
pub fn check(path: &Path, load: &mut Loader<'_>, options: &Options) -> Result<Vec<String>, Error> {
    let checked =
        with_input(path, load, options, |input, sources| Ok(((), raido_types::check(input, sources)?.warnings)));
    checked.map(|((), warnings)| warnings)
}

/// Checks the program at `path`, and gives the type of a value that it defines.
pub fn type_of(path: &Path, load: &mut Loader<'_>, name: &str, options: &Options) -> Result<String, Error> {
    let shown =
        with_input(path, load, options, |input, sources| Ok((raido_types::type_of(input, name, sources)?, Vec::new())));
    shown.map(|(ty, _)| ty)
}

/// Checks the program at `path` and lowers its entry points.
pub fn compile(path: &Path, load: &mut Loader<'_>, options: &Options) -> Result<Compiled, Error> {
    let lowered = with_input(path, load, options, |input, sources| {
        let tree = raido_types::check(input, sources)?;
        let (lowered, warnings) = lower::program(&tree, sources, options.safe)?;
        Ok((lowered, tree.warnings.into_iter().chain(warnings).collect()))
    });
    lowered.map(|((program, exports), warnings)| Compiled { program, exports, warnings })
}

/// Hands the program to `compile`, on a thread whose stack holds the deepest program allowed.
fn with_input<T: Send>(
    path: &Path,
    load: &mut Loader<'_>,
    options: &Options,
    compile: impl FnOnce(Input<'_>, &mut SourceMap) -> Result<(T, Vec<Diagnostic>), Box<Diagnostic>> + Send,
) -> Result<(T, Vec<String>), Error> {
    let refuse = |what: String, cause: io::Error| Error {
        category: Category::Module,
        text: format!("error[module]: cannot {what}: {cause}\n"),
    };
    let text = load(path).map_err(|cause| refuse(format!("read {}", path.display()), cause))?;
    let work = || {
        let mut sources = SourceMap::default();
        let input = Input { path, text: &text, prelude: PRELUDE, load, entry_points: &options.entry_points };
        let outcome = compile(input, &mut sources);
        let render = |diagnostic: &Diagnostic| diagnostic.render(&sources, options.colour);
        let reject = |diagnostic: &Diagnostic| Error { category: diagnostic.category, text: render(diagnostic) };
        let (result, warnings) = outcome.map_err(|diagnostic| reject(&diagnostic))?;
        Ok((result, warnings.iter().map(render).collect()))
    };
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let worker = worker.map_err(|cause| refuse("start the compiler's thread".into(), cause))?;
        worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}
