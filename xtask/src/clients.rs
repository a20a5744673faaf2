//! Runs Futhark's own Python packages against the command, and C programs against its libraries.

use std::process::Command;

use crate::folders::cache;
use crate::steps::Steps;
use crate::{rust, venv};

const TESTS: &str = "crates/raido/tests/clients";

pub fn test(steps: &mut Steps, full: bool) {
    run(steps, "futhark-server and futhark-data", "test_clients.py", full);
    run(steps, "C libraries, from C, C++ and futhark-ffi", "test_library.py", full);
    run(steps, "many calls, to a server and from C", "test_leaks.py", full);
}

pub fn run(steps: &mut Steps, title: &str, file: &str, full: bool) {
    let Some(python) = venv::for_tests(steps) else { return };
    let Some(programs) = rust::build_programs(steps, full) else { return };
    let mut tests = Command::new(&python);
    tests.arg("-B").arg(format!("{TESTS}/{file}")).envs(full.then_some(("RAIDO_TEST_FULL", "1")));
    steps.run(title, tests.env("RAIDO", programs.join("raido")).env("RAIDO_CACHE", cache()));
}
