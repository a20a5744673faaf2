//! Short runs of each fuzzer, and with `RAIDO_TEST_FULL=1` longer ones.

mod generated;
mod robustness;

use std::process::Command;

const FUZZER: &str = env!("CARGO_BIN_EXE_raido-fuzz");

/// `count`, or `factor` times as many for a full run.
fn scaled(count: u32, factor: u32) -> String {
    let is_full = std::env::var_os("RAIDO_TEST_FULL").is_some_and(|value| value == "1");
    (if is_full { factor * count } else { count }).to_string()
}

/// The tally of a run, which has to succeed.
fn fuzz(arguments: &[&str]) -> String {
    let output = Command::new(FUZZER).args(arguments).output().expect("the fuzzer starts");
    let (report, tally) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{arguments:?}: {}\n{report}{tally}", output.status);
    tally.into_owned()
}
