//! Packaging the wheel.

use std::path::PathBuf;
use std::{fs, io};

use crate::folders::{copy, fresh_folder, root, target_folder};
use crate::steps::Steps;
use crate::venv::{self, module};

/// Writes the wheel to `dist/`, and gives its path.
pub fn package(steps: &mut Steps) -> Option<PathBuf> {
    let python = venv::create(steps, &target_folder().join("wheel-venv"), &[])?;
    let made = target_folder().join("wheel");
    steps.attempt("make a folder for the wheel", || fresh_folder(&made))?;
    steps.run("pip wheel", module(&python, "pip wheel . --no-deps --verbose --wheel-dir").arg(&made)).then_some(())?;
    steps.attempt("copy the wheel to dist/", || {
        let name = fs::read_dir(&made)?.next().ok_or(io::ErrorKind::NotFound)??.file_name();
        let wheel = root().join("dist").join(&name);
        copy(&made.join(name), &wheel, &[]).map(|_| wheel)
    })
}
