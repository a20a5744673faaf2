//! The `raido` command, which is also the runner inside every executable that it writes.

mod cache;
mod compile;
mod explain;
mod gpu;
mod run;
mod test;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use raido::{Error, Object};

use compile::Backend;

/// This very file, even after it has been moved or replaced.
const OWN_EXECUTABLE: &str = "/proc/self/exe";

const ENVIRONMENT: &str = "\
Environment:
  CC             The C compiler, with any arguments [default: cc]
  RAIDO_CACHE    The folder for compiled code, or none [default: ~/.cache/raido]
  RAIDO_THREADS  How many threads run a program [default: one for each processor]
  RAIDO_TARGET   avx512, avx2 or portable [default: the fastest that this processor has]
  RAIDO_CUDA_LIBRARIES
                 The folder of NVRTC and cuBLAS, if the system does not find them";

/// Compiles Futhark programs to vectorised, multi-threaded native code, or for GPUs.
#[derive(Parser)]
#[command(name = "raido", version, propagate_version = true, args_override_self = true, after_help = ENVIRONMENT)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a program and run it on the values on standard input
    Run(run::Run),
    /// Check a program's syntax and types
    Check(compile::Check),
    /// Compile a program to an executable that uses one thread
    C(compile::Compile),
    /// Compile a program to an executable that uses every processor
    Multicore(compile::Compile),
    /// Compile a program to an executable that uses an NVIDIA GPU
    Cuda(compile::Compile),
    /// Compile a program to an executable that uses an OpenCL device
    Opencl(compile::Compile),
    /// Run the test blocks of programs
    Test(test::Test),
    /// Say how each loop of a program is fused, threaded and vectorised, or run on a GPU
    Explain(explain::Explain),
    /// Inspect or empty the cache of compiled code
    Cache(cache::Inspect),
    /// Test one program for `raido test`
    #[command(hide = true)]
    TestChild(test::Child),
}

/// The exit codes are Futhark's, with one more for our own faults.
#[derive(Clone, Copy)]
enum Exit {
    Success = 0,
    Failure = 1,
    Rejected = 2,
    Bug = 70,
}

fn main() -> ExitCode {
    raido::release_executable_pages();
    // The message itself is reported when the panic reaches `with_large_stack`.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|panic| {
            panic.location().into_iter().for_each(|place| note(format!("raido {} panicked at {place}", version())));
        }));
    }
    let exit = raido::with_large_stack(dispatch).unwrap_or_else(|error| report(&error));
    ExitCode::from(exit as u8)
}

fn version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

fn dispatch() -> Result<Exit, Error> {
    if let Some(object) = Object::attached_to(Path::new(OWN_EXECUTABLE))? {
        raido::release_executable_pages();
        return parse_then(|executable: run::Executable| executable.execute(object).map(|()| Exit::Success));
    }
    parse_then(|Arguments { command }| {
        match command {
            Command::Run(run) => match run.execute() {
                // `futhark run` has one code for every failure.
                Err(Error::Rejected(rejection)) => {
                    report(&Error::Rejected(rejection));
                    return Ok(Exit::Failure);
                }
                outcome => outcome,
            },
            Command::Check(check) => check.execute(),
            Command::C(compile) => compile.execute(Backend::C),
            Command::Multicore(compile) => compile.execute(Backend::Multicore),
            Command::Cuda(compile) => compile.execute(Backend::Cuda),
            Command::Opencl(compile) => compile.execute(Backend::Opencl),
            Command::Test(test) => {
                return test.execute().map(|passed| if passed { Exit::Success } else { Exit::Failure });
            }
            Command::Explain(explain) => explain.execute(),
            Command::Cache(cache) => cache.execute(),
            Command::TestChild(child) => child.execute(),
        }?;
        Ok(Exit::Success)
    })
}

fn parse_then<P: Parser>(execute: impl FnOnce(P) -> Result<Exit, Error>) -> Result<Exit, Error> {
    P::try_parse().map_or_else(
        |message| {
            _ = message.print();
            Ok(if message.use_stderr() { Exit::Failure } else { Exit::Success })
        },
        execute,
    )
}

fn report(error: &Error) -> Exit {
    // A reader that has seen enough, such as `head`, is not worth a message.
    if !matches!(error, Error::File { source, .. } if source.kind() == std::io::ErrorKind::BrokenPipe) {
        note(error);
    }
    match error {
        Error::Rejected(_) => Exit::Rejected,
        Error::Internal(_) => Exit::Bug,
        _ => Exit::Failure,
    }
}

/// Prints a line on standard error. Where that is closed, there is nobody left to tell.
fn note(line: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "{line}");
}

fn cannot_print(source: std::io::Error) -> Error {
    Error::writing(Path::new("the standard output"))(source)
}

/// Prints text on standard output.
fn print(text: impl std::fmt::Display) -> Result<(), Error> {
    write!(std::io::stdout(), "{text}").map_err(cannot_print)
}
