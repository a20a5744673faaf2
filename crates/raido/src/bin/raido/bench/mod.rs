//! `raido bench`: times the cases of test blocks, and checks their results.

mod program;
mod timing;

use std::num::NonZero;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clap::Args;
use raido::Error;
use regex_lite::Regex;
use serde_json::Map;

use crate::cases::{Exclusion, find_programs};
use crate::flags::{Backend, PassFlags, TuningFlags};
use timing::Plan;

#[derive(Args)]
pub struct Bench {
    /// Programs, or folders to search for .fut files
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// The back end to compile with
    #[arg(long, default_value = "c")]
    backend: Backend,
    /// The least number of runs of each case, or with --no-convergence-phase the exact number [default: 10]
    #[arg(short, long, value_name = "N")]
    runs: Option<NonZero<usize>>,
    /// Do not go on until the mean is known within 2%
    #[arg(long)]
    no_convergence_phase: bool,
    /// Go on for at most this long
    #[arg(long, value_name = "SECONDS", default_value = "300")]
    convergence_max_seconds: u64,
    /// Fail a case whose runs together take longer; negative for no limit
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    timeout: Option<i32>,
    /// Write the time of every run to this file, in Futhark's layout
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Add the time of each loop, from one more run, to the JSON
    #[arg(short = 'P', long, requires = "json")]
    profile: bool,
    /// Run only the cases of this entry point
    #[arg(short, long, value_name = "NAME")]
    entry_point: Option<String>,
    /// Skip the programs and cases that have this tag
    #[arg(long, value_name = "TAG")]
    exclude_case: Vec<String>,
    /// Skip the programs whose path matches
    #[arg(long, value_name = "REGEX")]
    ignore_files: Vec<Regex>,
    /// Take the cases from this file, which has test blocks without the `--`
    #[arg(long, value_name = "FILE")]
    spec_file: Option<PathBuf>,
    /// Use the server executable that lies beside each program
    #[arg(long)]
    skip_compilation: bool,
    #[command(flatten)]
    tuning: TuningFlags,
    /// Run under this program, such as oclgrind
    #[arg(long, value_name = "PROGRAM")]
    runner: Option<String>,
    /// Says that the runner has started this process
    #[arg(long, hide = true)]
    under_runner: bool,
    /// Accepted and ignored: nothing is prepared while something is timed
    #[arg(long, value_name = "N", hide = true)]
    concurrency: Option<usize>,
    /// Also print how many runs each case has had
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    #[command(flatten)]
    passed: PassFlags,
}

impl Bench {
    /// Whether every case has succeeded.
    pub fn execute(self) -> Result<bool, Error> {
        if let Some(runner) = self.runner.as_ref().filter(|runner| !runner.is_empty() && !self.under_runner) {
            let own = std::env::current_exe().map_err(Error::reading(Path::new(crate::OWN_EXECUTABLE)))?;
            let flags = std::env::args_os().skip(2);
            let source = Command::new(runner).arg(own).args(["bench", "--under-runner"]).args(flags).exec();
            return Err(Error::File { action: "run", path: runner.into(), source });
        }
        let mut files = Vec::new();
        self.paths.iter().try_for_each(|path| find_programs(path, &mut files))?;
        files.retain(|file| !self.ignore_files.iter().any(|pattern| pattern.is_match(&file.to_string_lossy())));
        let mut results = Map::new();
        // A path that cannot be written is found out before the waiting, and an interruption keeps what is done.
        self.save(&results)?;
        let mut passed = true;
        for file in &files {
            passed &= program::bench(&self, file, &mut results)?;
            self.save(&results)?;
        }
        if results.is_empty() {
            crate::note("warning: there is no case to run: a program needs a test block with `input`");
        }
        Ok(passed)
    }

    fn save(&self, results: &Map<String, serde_json::Value>) -> Result<(), Error> {
        let Some(path) = &self.json else { return Ok(()) };
        let write = || raido_runtime::replace_file(path, serde_json::to_vec(results)?);
        write().map_err(Error::writing(path))
    }

    fn plan(&self) -> Plan {
        let patience = Duration::from_secs(if self.no_convergence_phase { 0 } else { self.convergence_max_seconds });
        match self.runs.map(NonZero::get) {
            Some(runs) if self.no_convergence_phase => Plan::Exactly(runs),
            runs => Plan::AtLeast { runs: runs.unwrap_or(10), patience },
        }
    }

    fn excludes(&self, tags: &[String]) -> bool {
        Exclusion { tool_tag: "nobench", backend: Some(self.backend), asked: &self.exclude_case }.among(tags).is_some()
    }
}
