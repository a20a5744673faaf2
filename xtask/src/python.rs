//! Python's virtual environments, and the lints of the benchmarks and of the NumPy tests.

use std::path::PathBuf;
use std::process::Command;

use crate::steps::{Steps, command, install_packages, target_folder, works};

const BENCHMARKS: &str = "benchmarks/harness benchmarks/arrays/peers benchmarks/python benchmarks/gpu/gpu_report.py";
const NUMPY_TESTS: &str = "crates/array/tests/numpy";

/// The Python of a virtual environment in the target folder, with the packages that the file `requirements` lists.
pub fn environment(steps: &mut Steps, name: &str, requirements: &str) -> Option<PathBuf> {
    let folder = target_folder().join(name);
    let python = folder.join("bin/python");
    let exists = folder.join("bin/pip").exists()
        || (works("python3 -m ensurepip --version") || install_packages(steps, "python3-venv"))
            && steps.run(&format!("python3 -m venv {name}"), command("python3 -m venv").arg(&folder));
    let line = format!("pip install --quiet --disable-pip-version-check --requirement {requirements}");
    (exists && steps.run(&line, Command::new(&python).arg("-m").args(line.split(' ')))).then_some(python)
}

pub fn lint_environment(steps: &mut Steps) -> Option<PathBuf> {
    environment(steps, "lint-venv", "benchmarks/requirements-lint.txt")
}

/// Gives the Python that it has used, which has NumPy.
pub fn lint(steps: &mut Steps) -> Option<PathBuf> {
    let python = lint_environment(steps)?;
    for tool in ["ruff format --check --config", "ruff check --config", "mypy --config-file"] {
        let line = format!("{tool} benchmarks/pyproject.toml {BENCHMARKS} {NUMPY_TESTS}");
        steps.run(&line, Command::new(&python).arg("-m").args(line.split(' ')));
    }
    Some(python)
}
