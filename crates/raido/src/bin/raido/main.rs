//! The `raido` command, which is also the runner inside every executable that it writes.

mod bench;
mod cache;
mod cases;
mod compile;
mod datacmp;
mod dataset;
mod explain;
mod flags;
mod pkg;
mod profile;
mod repl;
mod report;
mod run;
mod script;
mod server;
mod streams;
mod test;

use std::path::Path;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, Parser, Subcommand};
use raido::{Error, Object};

use flags::Backend;
use streams::{note, print};

/// This very file, even after it has been moved or replaced.
const OWN_EXECUTABLE: &str = "/proc/self/exe";

/// Futhark's commands that Raido lacks, with what comes nearest.
const ABSENT: [(&[&str], &str); 5] = [
    (&["hip", "ispc", "wasm", "wasm-multicore"], "; its back ends are c, multicore, cuda and opencl"),
    (&["python", "pyopencl"], "; the Python package `raido` calls Futhark programs directly"),
    (&["check-syntax"], "; `check` checks syntax and types"),
    (&["dev"], "; `explain` shows what the compiler does"),
    (
        &[
            "autotune", "benchcmp", "dataget", "defs", "doc", "fmt", "hash", "imports", "literate", "lsp", "query",
            "thanks", "tokens",
        ],
        "",
    ),
];

const AFTER_HELP: &str = "\
To begin:
  echo 'def main (xs: []f32) = f32.sum xs' > sum.fut
  echo '[1, 2, 3]' | raido run sum.fut      Run it
  raido multicore sum.fut                   Write the executable ./sum
  raido dataset -b -g '[1000000]f32' | ./sum
  raido run --help                          See a command's flags

Environment:
  CC             The C compiler, with any arguments [default: cc]
  RAIDO_CACHE    The folder for compiled code, or none [default: ~/.cache/raido]
  RAIDO_THREADS  How many threads run a program [default: one for each processor]
  RAIDO_TARGET   avx512, avx2 or portable [default: the fastest that this processor has]
  RAIDO_CUDA_LIBRARIES
                 The folder of NVRTC and cuBLAS, if the system does not find them";

/// Compiles Futhark programs to vectorised, multi-threaded native code, or for GPUs.
#[derive(Parser)]
#[command(name = "raido", version, propagate_version = true, args_override_self = true, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a program and run it on the values on standard input
    Run(run::Run),
    /// Evaluate expressions and declarations as you type them
    Repl(repl::Repl),
    /// Print the values of expressions
    Eval(repl::Eval),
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
    /// Time the cases of programs' test blocks
    Bench(bench::Bench),
    /// Run a program once on the values on standard input, and say how long each loop takes
    Profile(profile::Profile),
    /// Say how each loop of a program is fused, threaded and vectorised, or run on a GPU
    Explain(explain::Explain),
    /// Call a program's entry points from a FutharkScript expression
    Script(script::Script),
    /// Generate random values, or convert values between text and binary
    Dataset(dataset::Dataset),
    /// Compare two files of values
    Datacmp(datacmp::Compare),
    /// Manage the packages in futhark.pkg and lib/
    Pkg(pkg::Pkg),
    /// Print the completions for a shell, as in `source <(raido completions bash)`
    Completions { shell: clap_complete::Shell },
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
    /// Also for files that differ.
    Rejected = 2,
    Bug = 70,
}

fn main() -> ExitCode {
    raido::release_executable_pages();
    // The message itself is reported when the panic reaches `with_large_stack`.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|panic| {
            if let Some(place) = panic.location() {
                note(format!("raido {} panicked at {place}", version()));
            }
        }));
    }
    let exit = raido::with_large_stack(dispatch).unwrap_or_else(|error| report(&error));
    ExitCode::from(exit as u8)
}

fn version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

/// The C library grows a thread's heap a page at a time, which took an eighth of a small program's start.
#[allow(unsafe_code, reason = "the C library's allocator is set up")]
fn grow_heaps_in_large_steps() {
    // SAFETY: it only sets a number that the allocator reads, and no other thread is allocating yet.
    unsafe { libc::mallopt(libc::M_TOP_PAD, 8 << 20) };
}

fn dispatch() -> Result<Exit, Error> {
    if let Some(object) = Object::attached_to(Path::new(OWN_EXECUTABLE))? {
        raido::release_executable_pages();
        return match object.served() {
            Some(exports) => {
                parse_then(|server: server::Server, _| server.execute(&object, exports).map(|()| Exit::Success))
            }
            None => parse_then(|executable: run::Executable, _| executable.execute(object).map(|()| Exit::Success)),
        };
    }
    refuse_absent_command()?;
    grow_heaps_in_large_steps();
    parse_then(|Arguments { command }, matches| {
        let verdict = |passed, otherwise| if passed { Exit::Success } else { otherwise };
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
            Command::Test(test) => return Ok(verdict(test.execute()?, Exit::Failure)),
            Command::Bench(bench) => return Ok(verdict(bench.execute()?, Exit::Failure)),
            Command::Datacmp(compare) => return Ok(verdict(compare.execute()?, Exit::Rejected)),
            Command::Dataset(dataset) => dataset.execute(),
            Command::Profile(profile) => profile.execute(),
            Command::Repl(repl) => repl.execute(),
            Command::Eval(eval) => eval.execute(),
            Command::Script(script) => script.execute(matches.subcommand().map_or(matches, |(_, own)| own)),
            Command::Pkg(pkg) => pkg.execute(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), program_name(), &mut script);
                print(String::from_utf8_lossy(&script))
            }
            Command::Explain(explain) => explain.execute(),
            Command::Cache(cache) => cache.execute(),
            Command::TestChild(child) => child.execute(),
        }?;
        Ok(Exit::Success)
    })
}

/// The name that the command was started by: `raido`, or that of a link such as `futhark`.
fn program_name() -> String {
    let path = std::env::args_os().next().unwrap_or_default();
    Path::new(&path).file_name().map_or("raido".into(), |name| name.to_string_lossy().into_owned())
}

fn refuse_absent_command() -> Result<(), Error> {
    let command = std::env::args_os().nth(1).unwrap_or_default();
    if Path::new(&command).extension().is_some_and(|extension| extension == "fut") {
        return Err(Error::Usage(format!(
            "a command comes first, as in `{} run {}`",
            program_name(),
            command.display()
        )));
    }
    if command == "build" || command == "compile" {
        return Err(Error::Usage(format!(
            "a back end's name compiles a program, as in `{} multicore prog.fut`",
            program_name()
        )));
    }
    match ABSENT.iter().find(|(names, _)| names.iter().any(|&name| command == name)) {
        Some((_, hint)) => Err(Error::Usage(format!("Raido does not have Futhark's `{}`{hint}", command.display()))),
        None => Ok(()),
    }
}

fn parse_then<P: Parser>(execute: impl FnOnce(P, &ArgMatches) -> Result<Exit, Error>) -> Result<Exit, Error> {
    let parsed = P::command().try_get_matches().and_then(|matches| Ok((P::from_arg_matches(&matches)?, matches)));
    parsed.map_or_else(
        |message| {
            _ = message.print();
            Ok(if message.use_stderr() { Exit::Failure } else { Exit::Success })
        },
        |(arguments, matches)| execute(arguments, &matches),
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
