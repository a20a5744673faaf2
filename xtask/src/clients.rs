//! Runs Futhark's own Python packages against the command.

use std::process::Command;

use crate::python;
use crate::steps::{Steps, cache, target_folder};

const TESTS: &str = "crates/raido/tests/clients";

/// The release build of the command exists.
pub fn test(steps: &mut Steps) {
    let Some(python) = python::environment(steps, "clients-venv", &format!("{TESTS}/requirements.txt")) else { return };
    let mut tests = Command::new(python);
    tests.arg("-B").arg(format!("{TESTS}/test_clients.py"));
    tests.env("RAIDO", target_folder().join("release/raido")).env("RAIDO_CACHE", cache());
    steps.run("futhark-server and futhark-data", &mut tests);
}
