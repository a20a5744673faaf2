//! The back ends, and the flags of every command that reads a program.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use clap::{Args, ValueEnum};
use raido::device::Api;
use raido::ir::Program;
use raido::{Error, Observer, Options, Rejection, Source, SourceOptions};
use serde::{Deserialize, Serialize};

use crate::streams::note;

/// `C` uses one thread, and `Multicore` every processor.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Backend {
    C,
    Multicore,
    Cuda,
    Opencl,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Multicore => "multicore",
            Self::Cuda => "cuda",
            Self::Opencl => "opencl",
        }
    }

    /// Whether a tag such as `no_gpu` means it by `name`.
    pub fn is_called(self, name: &str) -> bool {
        name == self.name() || name == "gpu" && self.gpu().is_some()
    }

    pub fn gpu(self) -> Option<Api> {
        Api::from_name(self.name())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Compiler options")]
pub struct CompilerFlags {
    /// Print no warnings
    #[arg(short = 'w', short_alias = 'W', long)]
    pub no_warnings: bool,
    /// Treat warnings as errors
    #[arg(long = "Werror")]
    warnings_are_errors: bool,
    /// Ignore #[unsafe], and keep every check
    #[arg(long)]
    pub safe: bool,
    /// Print the time that each stage takes
    #[arg(short, long)]
    verbose: bool,
}

impl CompilerFlags {
    fn observer(&self) -> Option<Observer<'static>> {
        const PRINT: Observer = &|stage, took: Duration| note(format!("{:9.2} ms  {stage}", took.as_secs_f64() * 1e3));
        self.verbose.then_some(PRINT)
    }

    pub fn source_options(&self, entry_points: &[String]) -> SourceOptions<'static> {
        let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        SourceOptions { safe: self.safe, entry_points: entry_points.to_vec(), colour, observer: self.observer() }
    }

    pub fn options(&self, backend: Backend) -> Result<Options<'static>, Error> {
        Ok(Options {
            gpu: backend.gpu(),
            threads: backend == Backend::Multicore,
            observer: self.observer(),
            ..Options::from_environment()?
        })
    }

    /// Checks and lowers a program, and prints its warnings.
    pub fn load(&self, path: &Path, entry_points: &[String]) -> Result<Program, Error> {
        self.load_source(path, entry_points).map(|source| source.program)
    }

    /// The same, with the types of the entry points.
    pub fn load_source(&self, path: &Path, entry_points: &[String]) -> Result<Source, Error> {
        let source = Source::load(path, &self.source_options(entry_points))?;
        self.warn(&source.warnings)?;
        Ok(source)
    }

    /// Prints warnings, or makes them an error, as the flags say.
    pub fn warn(&self, warnings: &[String]) -> Result<(), Error> {
        if self.warnings_are_errors || !self.no_warnings {
            warnings.iter().for_each(|warning| note(warning.trim_end()));
        }
        match self.warnings_are_errors && !warnings.is_empty() {
            true => Err(Error::Rejected(Rejection::plain("there are warnings, and --Werror makes them errors"))),
            false => Ok(()),
        }
    }
}
