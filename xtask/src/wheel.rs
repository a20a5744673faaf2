//! The Python package: its lints and tests, and its wheel.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::steps::{Steps, fresh_folder, root, target_folder};
use crate::{gpu, python, rust};

fn environment(steps: &mut Steps) -> Option<PathBuf> {
    python::environment(steps, "python-venv", "python/tests/requirements.txt")
}

/// `line` is a module and its arguments, apart by spaces.
fn module(python: &Path, line: &str) -> Command {
    let mut command = Command::new(python);
    command.arg("-m").args(line.split(' '));
    command
}

pub fn test(steps: &mut Steps, full: bool) {
    let Some(python) = environment(steps) else { return };
    for line in ["ruff format --check", "ruff check", "mypy"] {
        steps.run(line, &mut module(&python, line));
    }
    let folder = target_folder().join("debug/python");
    if !steps.run_line(rust::BUILD_LIBRARIES)
        || steps.attempt("lay out the package", || lay_out(&folder.join("raido"))).is_none()
    {
        return;
    }
    for line in ["mypy.stubtest raido._native --mypy-config-file pyproject.toml", "pytest --quiet"] {
        let mut check = module(&python, line);
        check.env("PYTHONPATH", &folder).env("RAIDO_TEST_OPENCL", "1").envs(full.then_some(("RAIDO_TEST_FULL", "1")));
        steps.run(line, gpu::with_pocl(&mut check, full));
    }
    if full && let Some(wheel) = package(steps) {
        try_installing(steps, &wheel);
    }
}

/// Links to the package's sources, beside the extension that has just been built.
fn lay_out(folder: &Path) -> io::Result<()> {
    fresh_folder(folder)?;
    for entry in fs::read_dir(root().join("python/raido"))? {
        let path = entry?.path();
        if let Some(name) = path.file_name().filter(|_| path.extension().is_none_or(|extension| extension != "so")) {
            symlink(&path, folder.join(name))?;
        }
    }
    fs::copy(target_folder().join("debug/libraido_python.so"), folder.join("_native.abi3.so")).map(drop)
}

/// Writes the wheel to `dist/`, and gives its path.
pub fn package(steps: &mut Steps) -> Option<PathBuf> {
    let (python, made) = (environment(steps)?, target_folder().join("wheel"));
    steps.attempt("make a folder for the wheel", || fresh_folder(&made))?;
    let mut build = module(&python, "pip wheel . --no-deps --no-build-isolation --verbose --wheel-dir");
    steps.run("pip wheel", build.arg(&made)).then_some(())?;
    steps.attempt("copy the wheel to dist/", || {
        let name = fs::read_dir(&made)?.next().ok_or(io::ErrorKind::NotFound)??.file_name();
        let wheel = root().join("dist").join(&name);
        fs::create_dir_all(root().join("dist"))?;
        fs::copy(made.join(name), &wheel).map(|_| wheel)
    })
}

/// Installs the wheel outside the checkout, and runs the command and the manual's examples from there.
fn try_installing(steps: &mut Steps, wheel: &Path) {
    let home = std::env::temp_dir().join(format!("raido-wheel-{}", std::process::id()));
    let python = home.join("bin/python");
    let mut install = module(&python, "pip install --quiet --requirement python/tests/requirements.txt");
    if steps.run("python3 -m venv", module(Path::new("python3"), "venv").arg(&home))
        && steps.run("pip install", install.arg(wheel))
    {
        steps.run("the installed command", Command::new(home.join("bin/raido")).arg("--version"));
        let mut examples = module(&python, "pytest --quiet python/tests/test_docs.py");
        steps.run("the examples on the installed wheel", gpu::with_pocl(&mut examples, true));
    }
    steps.attempt("remove the installed wheel", || fs::remove_dir_all(&home));
}
