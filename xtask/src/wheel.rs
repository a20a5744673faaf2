//! The Python package: its lints and tests, and its wheel.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{fs, io};

use crate::python::{self, module};
use crate::steps::{Steps, copy, fresh_folder, root, target_folder};
use crate::{gpu, rust};

pub fn test(steps: &mut Steps, full: bool) {
    let Some(python) = python::test_environment(steps) else { return };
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

/// Writes the wheel to `dist/`, and gives its path.
pub fn package(steps: &mut Steps) -> Option<PathBuf> {
    let python = python::environment(steps, &target_folder().join("wheel-venv"), &[])?;
    let made = target_folder().join("wheel");
    steps.attempt("make a folder for the wheel", || fresh_folder(&made))?;
    steps.run("pip wheel", module(&python, "pip wheel . --no-deps --verbose --wheel-dir").arg(&made)).then_some(())?;
    steps.attempt("copy the wheel to dist/", || {
        let name = fs::read_dir(&made)?.next().ok_or(io::ErrorKind::NotFound)??.file_name();
        let wheel = root().join("dist").join(&name);
        copy(&made.join(name), &wheel, &[]).map(|_| wheel)
    })
}
