//! `raido test`: finds the programs, tests each in a process of its own, and sums up.
//!
//! A child reports [`Event`]s as lines of JSON. One that crashes or runs out of time fails alone,
//! and its last event says where it was.

pub mod block;
pub mod inputs;
pub mod judge;
mod program;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use clap::Args;
use raido::device::Api;
use raido::{Error, Options};
use serde::{Deserialize, Serialize};

use crate::compile::Backend;
use crate::run::PassFlags;
use crate::{OWN_EXECUTABLE, note, print};
pub use program::differences;

/// How each program is tested.
#[derive(Args, Serialize, Deserialize)]
struct Flags {
    /// The back end to compile with
    #[arg(long, default_value = "multicore")]
    backend: Backend,
    /// Use the evaluator, and skip the cases tagged `compiled`
    #[arg(short, overrides_with_all = ["compiled", "compile_only", "type_check"])]
    interpret: bool,
    /// Compile the programs and run them, as is the default
    #[arg(short, overrides_with_all = ["compile_only", "type_check"])]
    compiled: bool,
    /// Compile every entry point, and run nothing
    #[arg(short = 'C', overrides_with = "type_check")]
    compile_only: bool,
    /// Only check syntax and types
    #[arg(short)]
    type_check: bool,
    /// Skip the programs and cases that have this tag
    #[arg(long, value_name = "TAG")]
    exclude: Vec<String>,
    /// Run only the cases of this entry point
    #[arg(long, value_name = "NAME")]
    entry_point: Option<String>,
    /// Let any compile error or warning match an expected one; a syntax error only where one is expected
    #[arg(long)]
    any_error: bool,
    #[command(flatten)]
    passed: PassFlags,
    /// Set the tuning parameters of PROGRAM.fut from PROGRAM.fut.EXTENSION
    #[arg(long, value_name = "EXTENSION", default_value = "tuning")]
    tuning: String,
    /// Read no tuning files
    #[arg(long)]
    no_tuning: bool,
    /// Fail a program that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value = "600")]
    timeout: NonZero<u64>,
    /// Require the same bits on 1, 2 and 7 threads and on every target that this processor has
    #[arg(long, conflicts_with = "interpret", help_heading = "Testing the compiler")]
    same_bits: bool,
    /// Verify the IR after each pass, and that compiled code frees its buffers
    #[arg(long, help_heading = "Testing the compiler")]
    verify: bool,
    /// With -i, optimise the programs first
    #[arg(long, requires = "interpret", help_heading = "Testing the compiler")]
    optimised: bool,
    /// Neither optimise nor vectorise the compiled code
    #[arg(long, conflicts_with = "interpret", help_heading = "Testing the compiler")]
    unoptimised: bool,
}

impl Flags {
    fn gpu(&self) -> Option<Api> {
        self.backend.gpu().filter(|_| !self.interpret)
    }
}

#[derive(Serialize, Deserialize)]
enum Event {
    /// What the child is about to do.
    Stage(String),
    Failed(String),
    /// One case is not run, for this reason.
    Skipped(String),
    /// The whole program is not tested, for this reason.
    Excluded(String),
    Finished,
}

#[derive(Args)]
pub struct Child {
    /// The parent's `Flags`, as JSON.
    flags: String,
    file: PathBuf,
}

impl Child {
    pub fn execute(self) -> Result<(), Error> {
        let flags: Flags = serde_json::from_str(&self.flags).map_err(|cause| Error::Usage(cause.to_string()))?;
        let tell = |event| _ = serde_json::to_string(&event).map(|line| print(line + "\n"));
        let seconds = flags.timeout.get();
        // The child keeps its own time, so that it ends even if the parent has been killed.
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_secs(seconds));
            note(format!("It is still not done after {seconds} s; --timeout allows more."));
            std::process::exit(1);
        });
        if let Err(error) = (program::Tester { path: &self.file, flags: &flags, tell: &tell }).test() {
            tell(Event::Failed(error.to_string()));
        }
        tell(Event::Finished);
        Ok(())
    }
}

#[derive(Args)]
pub struct Test {
    /// Programs, or folders to search for .fut files
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// How many programs to test at once [default: one for each processor]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZero<usize>>,
    /// Test only every Nth program, starting with the Ith
    #[arg(long, value_name = "I/N", value_parser = shard, default_value = "1/1", hide_default_value = true)]
    shard: (usize, usize),
    /// Report progress once a minute, even on a terminal
    #[arg(long)]
    no_terminal: bool,
    #[command(flatten)]
    flags: Flags,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(first, step)| Some((first.parse().ok()?, step.parse().ok()?)));
    numbers.filter(|&(first, step)| (1..=step).contains(&first)).ok_or("expected I/N, where I is from 1 to N")
}

impl Test {
    /// Whether no program failed.
    pub fn execute(self) -> Result<bool, Error> {
        // A mistake that every child would report is reported once.
        program::check_device(&self.flags)?;
        Options::from_environment()?;
        let mut files = Vec::new();
        self.paths.iter().try_for_each(|path| find_programs(path, &mut files))?;
        if files.is_empty() {
            return Err(Error::Usage("there is no .fut file to test".to_owned()));
        }
        let files: Vec<_> = files.into_iter().skip(self.shard.0 - 1).step_by(self.shard.1).collect();
        let flags = serde_json::to_string(&self.flags).map_err(|cause| Error::Internal(cause.to_string()))?;
        let concurrency = self.concurrency.or(std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
        let mut tally = Tally::new(files.len(), !self.no_terminal && std::io::stderr().is_terminal());
        let next = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for sender in vec![sender; concurrency.min(files.len())] {
                let mut claimed = std::iter::from_fn(|| files.get(next.fetch_add(1, Ordering::Relaxed)));
                let flags = &flags;
                scope.spawn(move || claimed.try_for_each(|file| sender.send((file, run_child(file, flags)))));
            }
            receiver.into_iter().try_for_each(|(file, events)| tally.add(file, events))
        })?;
        tally.finish()
    }
}

pub fn find_programs(path: &Path, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    if !path.metadata().map_err(Error::reading(path))?.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(Error::reading(path))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        // Links to folders are not followed, so that the search ends.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_programs(&entry.path(), files)?;
        } else if entry.path().extension().is_some_and(|extension| extension == "fut") {
            files.push(entry.path());
        }
    }
    Ok(())
}

fn run_child(file: &Path, flags: &str) -> Vec<Event> {
    let child = Command::new(OWN_EXECUTABLE).args(["test-child", flags, "--"]).arg(file).stdin(Stdio::null()).output();
    let output = match child {
        Ok(output) => output,
        Err(cause) => return vec![Event::Failed(format!("cannot start a process for it: {cause}"))],
    };
    let lines = String::from_utf8_lossy(&output.stdout);
    let mut events: Vec<Event> = lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    if !matches!(events.last(), Some(Event::Finished)) {
        let stage =
            events.iter().rev().find_map(|event| if let Event::Stage(stage) = event { Some(&**stage) } else { None });
        let messages = String::from_utf8_lossy(&output.stderr);
        let last_words =
            messages.lines().skip(messages.lines().count().saturating_sub(20)).collect::<Vec<_>>().join("\n");
        let stage = stage.unwrap_or("starting");
        events.push(Event::Failed(format!("stopped while {stage} ({})\n{last_words}", output.status)));
    }
    events
}

/// Prints failures as they come, progress, and the summary.
struct Tally {
    left: usize,
    passed: usize,
    failed: usize,
    /// How many programs or cases were left out, by what they are and why.
    skipped: BTreeMap<(&'static str, String), usize>,
    on_terminal: bool,
    last_progress: Instant,
}

impl Tally {
    fn new(left: usize, on_terminal: bool) -> Self {
        let tally =
            Self { left, passed: 0, failed: 0, skipped: BTreeMap::new(), on_terminal, last_progress: Instant::now() };
        tally.redraw(&tally.progress());
        tally
    }

    fn progress(&self) -> String {
        format!("{} to go ({} passed and {} failed so far)", self.left, self.passed, self.failed)
    }

    fn redraw(&self, line: &str) {
        if self.on_terminal {
            eprint!("\r\x1b[K{line}");
        }
    }

    fn add(&mut self, file: &Path, events: Vec<Event>) -> Result<(), Error> {
        let (mut failures, mut tested) = (String::new(), true);
        for event in events {
            match event {
                Event::Failed(message) => {
                    failures.extend(message.trim_end().lines().flat_map(|line| ["  ", line, "\n"]))
                }
                Event::Skipped(reason) => *self.skipped.entry(("case", reason)).or_default() += 1,
                Event::Excluded(reason) => {
                    *self.skipped.entry(("program", reason)).or_default() += 1;
                    tested = false;
                }
                Event::Stage(_) | Event::Finished => {}
            }
        }
        self.left -= 1;
        if failures.is_empty() {
            self.passed += usize::from(tested);
        } else {
            self.failed += 1;
            self.redraw("");
            print(format_args!("FAILED {}\n{failures}\n", file.display()))?;
        }
        self.redraw(&self.progress());
        if !self.on_terminal && self.last_progress.elapsed() >= Duration::from_secs(60) {
            note(self.progress());
            self.last_progress = Instant::now();
        }
        Ok(())
    }

    fn finish(self) -> Result<bool, Error> {
        self.redraw("");
        for ((what, reason), count) in &self.skipped {
            print(format_args!("Skipped {count} {what}{}: {reason}\n", if *count == 1 { "" } else { "s" }))?;
        }
        print(format_args!("{} passed, {} failed\n", self.passed, self.failed))?;
        Ok(self.failed == 0)
    }
}
