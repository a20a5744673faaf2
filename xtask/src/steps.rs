//! Running commands as steps that pass or fail, and the folders that they use.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

pub fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Keeps the tests' code out of the user's own cache.
pub fn cache() -> PathBuf {
    target_folder().join("raido-cache")
}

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

/// Runs steps to the end even when some fail, so that one run shows every failure.
#[derive(Default)]
pub struct Steps {
    failed: Vec<String>,
}

impl Steps {
    pub fn run(&mut self, title: &str, command: &mut Command) -> bool {
        println!("\n== {title}");
        let start = Instant::now();
        let status = command.current_dir(root()).status();
        if let Err(cause) = &status {
            println!("cannot run {}: {cause}", command.get_program().display());
        }
        let passed = status.is_ok_and(|status| status.success());
        println!("== {} in {} s", if passed { "passed" } else { "FAILED" }, start.elapsed().as_secs());
        if !passed {
            self.failed.push(title.to_owned());
        }
        passed
    }

    pub fn run_line(&mut self, line: &str) -> bool {
        self.run(line, &mut command(line))
    }

    /// A step that is done here, without a command.
    pub fn attempt<T>(&mut self, title: &str, work: impl FnOnce() -> io::Result<T>) -> Option<T> {
        let outcome = work().inspect_err(|cause| println!("\n== FAILED to {title}: {cause}")).ok();
        self.failed.extend(outcome.is_none().then(|| title.to_owned()));
        outcome
    }

    pub fn sum_up(self) -> ExitCode {
        if self.failed.is_empty() {
            println!("\nEvery step passed.");
            return ExitCode::SUCCESS;
        }
        println!("\nThese steps failed:\n  {}", self.failed.join("\n  "));
        ExitCode::FAILURE
    }
}

pub fn install_packages(steps: &mut Steps, packages: &str) -> bool {
    let is_root = command("id -u").output().is_ok_and(|output| output.stdout.trim_ascii() == b"0");
    let apt = format!("{}env DEBIAN_FRONTEND=noninteractive apt-get", if is_root { "" } else { "sudo " });
    steps.run_line(&format!("{apt} update"))
        && steps.run_line(&format!("{apt} install --yes --no-install-recommends {packages}"))
}

/// The commands of `tools` that do not work name the Debian packages to install.
pub fn install_missing(steps: &mut Steps, tools: &[(&str, &str)]) -> bool {
    let missing: Vec<_> = tools.iter().filter(|(probe, _)| !works(probe)).map(|&(_, packages)| packages).collect();
    missing.is_empty() || install_packages(steps, &missing.join(" "))
}

/// Makes a folder that is empty.
pub fn fresh_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        std::fs::remove_dir_all(folder)?;
    }
    std::fs::create_dir_all(folder)
}
