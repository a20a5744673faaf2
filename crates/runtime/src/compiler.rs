//! Drives the C compiler: translation units in, the bytes of a shared object out.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use crate::cache::{Cache, Key, Provenance};
use crate::{Error, HEADER};

/// The source is already vectorised and carries its own target attributes, so the compiler is asked
/// for little but registers. The rest keeps arithmetic exact and saves time.
///
/// Only with `-fexpensive-optimizations` does gcc clear the upper halves of the vector registers before it
/// leaves our code. Left dirty, they stall the host's next SSE instruction.
const FLAGS: &str = "-O1 -fcaller-saves -fexpensive-optimizations -falign-loops=32 -std=c11 -fPIC -fwrapv \
                     -fno-strict-aliasing -ffp-contract=off -fno-math-errno \
                     -fno-stack-protector -fno-asynchronous-unwind-tables -w -pipe";

/// `-Bsymbolic` binds calls between units directly. The C library's symbols are bound at load time.
const LINK_FLAGS: &str = "-shared -nostdlib -Wl,-Bsymbolic -lgcc";

pub struct Compiler {
    program: PathBuf,
    /// They follow our flags, and so override them, unless `program` is a wrapper such as `ccache gcc`.
    arguments: Vec<String>,
}

impl Compiler {
    /// The command that `RAIDO_CC` or else `CC` holds, or `cc`.
    pub fn from_environment() -> Result<Self, Error> {
        let command = |name| std::env::var(name).ok().filter(|command| !command.is_empty());
        Self::new(&command("RAIDO_CC").or_else(|| command("CC")).unwrap_or_default())
    }

    /// `command` is a program and its arguments, apart by spaces; or the path of a program, spaces and all.
    pub fn new(command: &str) -> Result<Self, Error> {
        if command.contains('/') && Path::new(command).is_file() {
            return Ok(Self { program: command.into(), arguments: Vec::new() });
        }
        let mut words = command.split_whitespace();
        let name = words.next().unwrap_or("cc");
        let program = find_program(name).ok_or_else(|| Error::NoCompiler(name.to_owned()))?;
        Ok(Self { program, arguments: words.map(str::to_owned).collect() })
    }

    /// Stands for all that decides what [`Self::build`] gives. Programs are known by their files,
    /// since asking for their version would cost as much as a small build.
    pub fn key(&self, units: &[String]) -> Key {
        let wrapped = self.leading_words().iter().filter_map(|word| find_program(word));
        let identify = |program: PathBuf| {
            let file = program.metadata().map(|file| (file.len(), file.mtime())).ok();
            format!("{:?} {file:?}", program.canonicalize().unwrap_or(program))
        };
        let programs: Vec<_> = [self.program.clone()].into_iter().chain(wrapped).map(identify).collect();
        let fixed = [env!("CARGO_PKG_VERSION"), std::env::consts::ARCH, FLAGS, LINK_FLAGS, HEADER];
        // The source names its target, but `-march=native` overrides it, and machines may share a home folder.
        let processor = self.arguments.iter().any(|argument| argument.ends_with("=native")).then(processor_features);
        let varying = programs.iter().chain(&self.arguments).chain(&processor).chain(units);
        Key::of(fixed.into_iter().chain(varying.map(String::as_str)))
    }

    /// Compiles the units, all at once and each after `abi.h`, and links them.
    pub fn build(&self, units: &[String]) -> Result<Vec<u8>, Error> {
        self.build_in(Self::scratch_folder()?.path(), units)
    }

    /// The same through the environment's cache.
    pub fn build_cached(&self, provenance: Provenance) -> Result<Vec<u8>, Error> {
        let build = || self.build(provenance.units);
        match Cache::from_environment()? {
            Some(cache) => cache.get_or_build(self.key(provenance.units), provenance, build),
            None => build(),
        }
    }

    /// A private folder, which is removed when this is dropped.
    pub fn scratch_folder() -> Result<tempfile::TempDir, Error> {
        tempfile::Builder::new().prefix("raido-").tempdir().map_err(Error::Scratch)
    }

    /// The same as [`Self::build`], with its files in a scratch folder of the caller's.
    pub fn build_in(&self, folder: &Path, units: &[String]) -> Result<Vec<u8>, Error> {
        let output = folder.join("program.so");
        let from_input = ["-x", "c", "-"].map(OsString::from);
        let linking = LINK_FLAGS.split(' ').map(OsString::from);
        let last = if let [unit] = units {
            self.start(from_input.into_iter().chain(linking), Some(unit), &output)
        } else {
            let objects: Vec<_> = (0..units.len()).map(|unit| folder.join(format!("{unit}.o"))).collect();
            let compile = |(unit, object): (&String, &PathBuf)| {
                self.start(from_input.iter().cloned().chain(["-c".into()]), Some(unit), object)
            };
            let running: Vec<_> = units.iter().zip(&objects).map(compile).collect();
            // Every compiler is waited for, even after one has failed.
            let outcomes: Vec<_> = running.into_iter().map(|run| self.wait(run?)).collect();
            outcomes.into_iter().collect::<Result<(), _>>()?;
            self.start(objects.into_iter().map(OsString::from).chain(linking), None, &output)
        };
        self.wait(last?)?;
        std::fs::read(output).map_err(Error::Scratch)
    }

    /// The arguments before the first option.
    fn leading_words(&self) -> &[String] {
        let options = self.arguments.iter().position(|argument| argument.starts_with('-'));
        &self.arguments[..options.unwrap_or(self.arguments.len())]
    }

    /// The source and the messages are files beside `output`. Pipes would need threads, which a process that is
    /// short of memory cannot start, and could raise `SIGPIPE` in the host.
    fn start(&self, step: impl Iterator<Item = OsString>, unit: Option<&str>, output: &Path) -> Result<Run, Error> {
        let source = |unit| {
            let path = output.with_extension("c");
            std::fs::write(&path, format!("{HEADER}\n{unit}\n")).and_then(|()| File::open(path))
        };
        let input = unit.map(source).transpose().map_err(Error::Scratch)?.map_or(Stdio::null(), Stdio::from);
        let messages = output.with_extension("log");
        let (leading, options) = self.arguments.split_at(self.leading_words().len());
        let mut command = Command::new(&self.program);
        command.args(leading).args(FLAGS.split(' ')).args(options).args(step).arg("-o").arg(output);
        // The compiler passes the names of its own temporary files on, and a relative one could pass for an option.
        command.envs(output.parent().map(|folder| ("TMPDIR", folder)));
        command.stdin(input).stdout(Stdio::null()).stderr(File::create(&messages).map_err(Error::Scratch)?);
        Ok(Run { child: command.spawn().map_err(|source| self.cannot_run(source))?, output: output.into(), messages })
    }

    fn wait(&self, mut run: Run) -> Result<(), Error> {
        let status = run.status().map_err(|source| self.cannot_run(source))?;
        if status.success() {
            return Ok(());
        }
        let messages = std::fs::read(run.messages).map_err(Error::Scratch)?;
        let messages = String::from_utf8_lossy(&messages).lines().take(30).collect::<Vec<_>>().join("\n");
        Err(Error::Rejected { program: self.program.clone(), status, messages })
    }

    fn cannot_run(&self, source: std::io::Error) -> Error {
        Error::CannotRun { program: self.program.clone(), source }
    }
}

/// A compiler that has started, and the files that it writes.
struct Run {
    child: Child,
    output: PathBuf,
    messages: PathBuf,
}

impl Run {
    /// A host that ignores `SIGCHLD`, or reaps every child itself, leaves us no status once the compiler has ended.
    /// Then the output tells, since a compiler that fails removes it.
    fn status(&mut self) -> std::io::Result<ExitStatus> {
        const EXIT_CODE_ONE: i32 = 1 << 8;
        match self.child.wait() {
            Err(cause) if cause.raw_os_error() == Some(libc::ECHILD) => {
                Ok(ExitStatus::from_raw(if self.output.exists() { 0 } else { EXIT_CODE_ONE }))
            }
            outcome => outcome,
        }
    }
}

/// Generated C as a person reads it: complete in itself, under a comment that says where it came from.
pub fn listing(origin: &str, source: &str) -> String {
    // Nothing in the quoted text may end the comment, not even across a line that is continued. A compiler also
    // ends a line at a carriage return.
    let quote = |line: &str| format!(" * {}", line.replace("*/", "* /")).trim_end().to_owned() + "\n";
    format!(
        "/*\n{} */\n\n{HEADER}\n{source}",
        origin.lines().flat_map(|line| line.split('\r')).map(quote).collect::<String>()
    )
}

/// What the system says of the first processor's instructions.
fn processor_features() -> String {
    let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
    lines
        .map_while(Result::ok)
        .find(|line| line.starts_with("flags") || line.starts_with("Features"))
        .unwrap_or_default()
}

fn find_program(name: &str) -> Option<PathBuf> {
    let is_executable = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    if name.contains('/') {
        return Some(PathBuf::from(name)).filter(is_executable);
    }
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(is_executable)
}
