//! Generated programs.

use crate::{fuzz, scaled};

fn check(count: u32, flags: &[&str]) {
    let count = scaled(count, 20);
    let tally = fuzz(&[&["--count", &count], flags].concat());
    assert!(tally.ends_with(&format!("{count} passed, 0 failed\n")), "{tally}");
}

#[test]
fn compiled_code_matches_the_evaluator() {
    check(24, &[]);
}

#[test]
fn derivatives_match_finite_differences_and_each_other() {
    check(12, &["--gradients"]);
}
