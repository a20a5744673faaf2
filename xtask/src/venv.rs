//! Python's virtual environments.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::folders::target_folder;
use crate::steps::{Steps, command};
use crate::tools;

pub const PIP_INSTALL: &str = "pip install --quiet --disable-pip-version-check";

/// `line` is a module and its arguments, apart by spaces.
pub fn module(python: &Path, line: &str) -> Command {
    let mut command = Command::new(python);
    command.arg("-m").args(line.split(' '));
    command
}

/// The Python of the virtual environment in `folder`, with the packages that the files `requirements` list.
pub fn create(steps: &mut Steps, folder: &Path, requirements: &[&str]) -> Option<PathBuf> {
    let python = folder.join("bin/python");
    let exists = folder.join("bin/pip").exists()
        || tools::install(steps, &[tools::PYTHON])
            && steps.run("python3 -m venv", command("python3 -m venv").arg(folder));
    let line = requirements.iter().fold(PIP_INSTALL.to_owned(), |line, file| format!("{line} --requirement {file}"));
    (exists && (requirements.is_empty() || steps.run(&line, &mut module(&python, &line)))).then_some(python)
}

/// The one environment of all the tests and lints.
pub fn for_tests(steps: &mut Steps) -> Option<PathBuf> {
    static PYTHON: std::sync::OnceLock<Option<PathBuf>> = std::sync::OnceLock::new();
    let requirements = ["python/tests/requirements.txt", "crates/raido/tests/clients/requirements.txt"];
    PYTHON.get_or_init(|| create(steps, &target_folder().join("python-venv"), &requirements)).clone()
}
