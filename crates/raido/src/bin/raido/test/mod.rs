//! `raido test`: finds the programs, tests each in a process of its own, and sums up.
//!
//! A child reports [`Event`]s as lines of JSON. One that crashes or runs out of time fails alone,
//! and its last event says where it was.

mod program;
mod tally;

use std::io::IsTerminal;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use clap::Args;
use raido::device::Api;
use raido::{Error, Options};
use serde::{Deserialize, Serialize};

use crate::OWN_EXECUTABLE;
use crate::cases::{Exclusion, find_programs};
use crate::flags::{Backend, PassFlags, TuningFlags};
use crate::streams::{note, print};
use tally::Tally;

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
    #[command(flatten)]
    tuning: TuningFlags,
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

    fn exclusion(&self) -> Exclusion<'_> {
        Exclusion { tool_tag: "notest", backend: (!self.interpret).then_some(self.backend), asked: &self.exclude }
    }
}

#[derive(Serialize, Deserialize)]
enum Event {
    /// What the child is about to do.
    Stage(String),
    Failed(String),
    /// One case is not run, for this reason.
    Skipped(String),
    /// The program expects nothing, and so passes once it compiles.
    Caseless,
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
