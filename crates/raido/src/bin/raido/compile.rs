//! `raido check`, and the commands that write executables and libraries.

use std::path::{Path, PathBuf};

use clap::Args;
use raido::{CLibrary, Error, Source};

use crate::OWN_EXECUTABLE;
use crate::flags::{Backend, CompilerFlags};
use crate::streams::note;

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
