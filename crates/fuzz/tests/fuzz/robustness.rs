//! Damaged input, odd calls and leaks.

use std::path::Path;

use crate::{FUZZER, fuzz, scaled};

#[test]
fn readers_survive_mutated_files() {
    let readers = "syntax source test-block text-values binary-values npy npz package ir einsum";
    for reader in readers.split(' ') {
        let tally = fuzz(&["reader", reader, "--count", &scaled(if reader == "source" { 15 } else { 500 }, 50)]);
        assert!(!tally.starts_with("0 accepted") && !tally.contains(" 0 refused"), "{reader}: {tally}");
    }
}

#[test]
fn a_server_answers_mutated_commands() {
    // Cargo tells a test only of its own package's programs. A build of the workspace puts this one beside them.
    let command = Path::new(FUZZER).with_file_name("raido");
    if !command.exists() {
        return eprintln!("skipped: {} has not been built", command.display());
    }
    fuzz(&["server", &command.to_string_lossy(), "--count", &scaled(30, 50)]);
}

#[test]
fn arrays_survive_random_calls() {
    fuzz(&["arrays", "--count", &scaled(50, 50)]);
}

#[test]
fn repeated_calls_leak_nothing() {
    fuzz(&["leaks", "--calls", &scaled(5000, 200)]);
}
