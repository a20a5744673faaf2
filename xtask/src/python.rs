//! The Python package's tests, and the lints of all the project's Python.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::folders::{fresh_folder, root};
use crate::steps::Steps;
use crate::venv::{self, module};
use crate::{gpu, rust};

const BENCHMARKS: &str = "benchmarks/harness benchmarks/arrays/peers benchmarks/python benchmarks/gpu";
const NUMPY_TESTS: &str = "crates/array/tests/numpy";

pub fn test(steps: &mut Steps, full: bool) {
    let Some(python) = venv::for_tests(steps) else { return };
    for line in ["ruff format --check", "ruff check", "mypy"] {
        steps.run(line, &mut module(&python, line));
    }
    let Some(folder) = build(steps) else { return };
    for line in ["mypy.stubtest raido._native --mypy-config-file pyproject.toml", "pytest --quiet"] {
        let mut check = module(&python, line);
        check.env("PYTHONPATH", &folder).env("RAIDO_TEST_OPENCL", "1").envs(full.then_some(("RAIDO_TEST_FULL", "1")));
        steps.run(line, gpu::with_pocl(&mut check, full));
    }
}

/// Gives a folder from which the package can be imported: links to its sources, beside a new build of the extension.
pub fn build(steps: &mut Steps) -> Option<PathBuf> {
    let built = rust::build(steps)?;
    let package = built.join("python/raido");
    steps.attempt("lay out the package", || {
        fresh_folder(&package)?;
        for entry in fs::read_dir(root().join("python/raido"))? {
            let path = entry?.path();
            if let Some(name) = path.file_name().filter(|_| path.extension().is_none_or(|suffix| suffix != "so")) {
                symlink(&path, package.join(name))?;
            }
        }
        fs::copy(built.join("libraido_python.so"), package.join("_native.abi3.so")).map(|_| built.join("python"))
    })
}

/// Lints the Python outside the package. Gives the interpreter that it has used, which has NumPy.
pub fn lint_scripts(steps: &mut Steps) -> Option<PathBuf> {
    let python = venv::for_tests(steps)?;
    for tool in ["ruff format --check --config", "ruff check --config", "mypy --config-file"] {
        let line = format!("{tool} benchmarks/pyproject.toml {BENCHMARKS} {NUMPY_TESTS}");
        steps.run(&line, &mut module(&python, &line));
    }
    Some(python)
}
