//! Running commands as steps that pass or fail.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, io};

use crate::folders::root;

/// `line` is a program and its arguments, apart by spaces.
pub fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

pub fn works(line: &str) -> bool {
    command(line).stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

/// A value for `PATH` in which `folders` come first.
pub fn path_with(folders: &[&Path]) -> OsString {
    let mut path = OsString::new();
    folders.iter().for_each(|folder| path.extend([folder.as_os_str(), ":".as_ref()]));
    path.extend(env::var_os("PATH"));
    path
}

/// Runs steps to the end even when some fail, so that one run shows every failure.
#[derive(Default)]
pub struct Steps {
    failed: Vec<String>,
    skipped: Vec<String>,
}

impl Steps {
    /// The command runs in the workspace, unless it names another folder.
    pub fn run(&mut self, title: &str, command: &mut Command) -> bool {
        if command.get_current_dir().is_none() {
            command.current_dir(root());
        }
        self.time(title, || match command.status() {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(io::Error::other(status.to_string())),
            Err(cause) => Err(io::Error::other(format!("cannot run {}: {cause}", command.get_program().display()))),
        })
    }

    pub fn run_line(&mut self, line: &str) -> bool {
        self.run(line, &mut command(line))
    }

    /// A step that is announced and timed.
    pub fn time(&mut self, title: &str, work: impl FnOnce() -> io::Result<()>) -> bool {
        println!("\n== {title}");
        let start = Instant::now();
        let passed = work().inspect_err(|cause| println!("{cause}")).is_ok();
        println!("== {} in {} s", if passed { "passed" } else { "FAILED" }, start.elapsed().as_secs());
        self.failed.extend((!passed).then(|| title.to_owned()));
        passed
    }

    /// A small step, which is mentioned only if it fails.
    pub fn attempt<T>(&mut self, title: &str, work: impl FnOnce() -> io::Result<T>) -> Option<T> {
        let outcome = work().inspect_err(|cause| println!("\n== FAILED to {title}: {cause}")).ok();
        self.failed.extend(outcome.is_none().then(|| title.to_owned()));
        outcome
    }

    pub fn skip(&mut self, what: &str) {
        self.skipped.push(what.to_owned());
    }

    pub fn sum_up(self) -> ExitCode {
        self.skipped.iter().for_each(|what| println!("\nSKIPPED {what}"));
        if self.failed.is_empty() {
            println!("\nEvery step passed.");
            return ExitCode::SUCCESS;
        }
        println!("\nThese steps failed:\n  {}", self.failed.join("\n  "));
        ExitCode::FAILURE
    }
}
