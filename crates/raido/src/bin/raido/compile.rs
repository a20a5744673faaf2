//! `raido check`, the commands that write executables and libraries, and the flags of every command that reads a program.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};
use raido::device::Api;
use raido::ir::Program;
use raido::{CLibrary, Error, Observer, Options, Rejection, Source, SourceOptions};
use serde::{Deserialize, Serialize};

use crate::{OWN_EXECUTABLE, note};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Backend {
    /// One thread
    C,
    /// Every processor
    Multicore,
    /// An NVIDIA GPU
    Cuda,
    /// An OpenCL device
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
    no_warnings: bool,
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

    fn warn(&self, warnings: &[String]) -> Result<(), Error> {
        if self.warnings_are_errors || !self.no_warnings {
            warnings.iter().for_each(|warning| note(warning.trim_end()));
        }
        match self.warnings_are_errors && !warnings.is_empty() {
            true => Err(Error::Rejected(Rejection::plain("there are warnings, and --Werror makes them errors"))),
            false => Ok(()),
        }
    }
}

#[derive(Args)]
pub struct Check {
    /// The program
    file: PathBuf,
    #[command(flatten)]
    flags: CompilerFlags,
}

impl Check {
    pub fn execute(self) -> Result<(), Error> {
        self.flags.warn(&Source::check(&self.file, &self.flags.source_options(&[]))?)
    }
}

#[derive(Args)]
pub struct Compile {
    /// The program
    file: PathBuf,
    /// The executable to write, or a library's stem [default: the program's name without its extension]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Make this top-level function an entry point too
    #[arg(long, value_name = "NAME")]
    entry_point: Vec<String>,
    /// Write a server, which keeps values between calls and obeys commands on standard input
    #[arg(long, conflicts_with = "executable")]
    server: bool,
    /// Write a library with Futhark's C API: FILE.c, FILE.h and the manifest FILE.json
    #[arg(long, conflicts_with_all = ["executable", "server"])]
    library: bool,
    /// Write an executable, as is done anyway
    #[arg(long, hide = true)]
    executable: bool,
    #[command(flatten)]
    flags: CompilerFlags,
}

impl Compile {
    pub fn execute(self, backend: Backend) -> Result<(), Error> {
        let output = self.output.unwrap_or_else(|| self.file.with_extension(""));
        let options = self.flags.options(backend)?;
        let Source { program, exports, .. } = self.flags.load_source(&self.file, &self.entry_point)?;
        let (kind, written) = match self.library {
            true => ("library", CLibrary::paths(&output).to_vec()),
            false => ("executable", vec![output.clone()]),
        };
        let is_program = |path: PathBuf| self.file.canonicalize().is_ok_and(|file| file == path);
        if written.iter().any(|path| path.canonicalize().is_ok_and(is_program)) {
            let file = self.file.display();
            return Err(Error::Usage(format!("the {kind} would replace the program {file}: name it with -o")));
        }
        if program.entries.is_empty() && !self.flags.no_warnings {
            note(format!("warning: {} has no entry point: define `main`, or use `entry`", self.file.display()));
        }
        if self.library {
            return CLibrary::new(program, &exports, &options)?.write(&output);
        }
        let object = raido::build(program, &options)?;
        if self.server { object.serving(exports) } else { object }.write_executable(Path::new(OWN_EXECUTABLE), &output)
    }
}
