//! Runs a few dozen generated programs, or with `RAIDO_TEST_FULL=1` some hundreds.

use std::process::Command;

fn fuzz(count: u32, flags: &[&str]) {
    let is_full = std::env::var_os("RAIDO_TEST_FULL").is_some_and(|value| value == "1");
    let count = if is_full { 20 * count } else { count };
    let mut command = Command::new(env!("CARGO_BIN_EXE_raido-fuzz"));
    let output = command.args(["--count", &count.to_string()]).args(flags).output().expect("the fuzzer starts");
    let (report, tally) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && tally.ends_with(&format!("{count} passed, 0 failed\n")), "{report}{tally}");
}

#[test]
fn compiled_code_matches_the_evaluator() {
    fuzz(24, &[]);
}

#[test]
fn derivatives_match_finite_differences_and_each_other() {
    fuzz(12, &["--gradients"]);
}
