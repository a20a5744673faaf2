//! Python's virtual environments, and the lints of the benchmarks and of the NumPy tests.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::steps::{Steps, command, target_folder};
use crate::tools;

const BENCHMARKS: &str = "benchmarks/harness benchmarks/arrays/peers benchmarks/python benchmarks/gpu";
const NUMPY_TESTS: &str = "crates/array/tests/numpy";

pub const PIP_INSTALL: &str = "pip install --quiet --disable-pip-version-check";

/// `line` is a module and its arguments, apart by spaces.
pub fn module(python: &Path, line: &str) -> Command {
    let mut command = Command::new(python);
    command.arg("-m").args(line.split(' '));
    command
}

/// The Python of the virtual environment in `folder`, with the packages that the files `requirements` list.
pub fn environment(steps: &mut Steps, folder: &Path, requirements: &[&str]) -> Option<PathBuf> {
    let python = folder.join("bin/python");
    let exists = folder.join("bin/pip").exists()
        || tools::install(steps, &[tools::PYTHON])
            && steps.run("python3 -m venv", command("python3 -m venv").arg(folder));
    let line = requirements.iter().fold(PIP_INSTALL.to_owned(), |line, file| format!("{line} --requirement {file}"));
    (exists && (requirements.is_empty() || steps.run(&line, &mut module(&python, &line)))).then_some(python)
}

/// The one environment of all the tests and lints.
pub fn test_environment(steps: &mut Steps) -> Option<PathBuf> {
    static PYTHON: std::sync::OnceLock<Option<PathBuf>> = std::sync::OnceLock::new();
    let requirements = ["python/tests/requirements.txt", "crates/raido/tests/clients/requirements.txt"];
    PYTHON.get_or_init(|| environment(steps, &target_folder().join("python-venv"), &requirements)).clone()
}

/// Gives the Python that it has used, which has NumPy.
pub fn lint(steps: &mut Steps) -> Option<PathBuf> {
    let python = test_environment(steps)?;
    for tool in ["ruff format --check --config", "ruff check --config", "mypy --config-file"] {
        let line = format!("{tool} benchmarks/pyproject.toml {BENCHMARKS} {NUMPY_TESTS}");
        steps.run(&line, &mut module(&python, &line));
    }
    Some(python)
}
