//! Runs Futhark's own Python packages against the command, and C programs against its libraries.

use std::process::Command;

use crate::python;
use crate::steps::{Steps, cache, install_missing, target_folder};

const TESTS: &str = "crates/raido/tests/clients";

/// The release build of the command exists.
pub fn test(steps: &mut Steps) {
    let Some(python) = python::environment(steps, "clients-venv", &format!("{TESTS}/requirements.txt")) else { return };
    let run = |steps: &mut Steps, title: &str, file: &str| {
        let mut tests = Command::new(&python);
        tests.arg("-B").arg(format!("{TESTS}/{file}"));
        steps.run(title, tests.env("RAIDO", target_folder().join("release/raido")).env("RAIDO_CACHE", cache()));
    };
    run(steps, "futhark-server and futhark-data", "test_clients.py");
    if install_missing(steps, &[("valgrind --version", "valgrind"), ("python3-config --includes", "python3-dev")]) {
        run(steps, "C libraries, from C, C++ and futhark-ffi", "test_library.py");
    }
}
