//! The checks of the Rust crates, and of the Futhark programs on every C compiler and target.

use std::path::PathBuf;
use std::process::Command;

use crate::folders::{cache, target_folder};
use crate::python;
use crate::steps::{Steps, command, works};

const COMPILERS: [&str; 2] = ["gcc", "clang"];
const TARGETS: [&str; 3] = ["avx512", "avx2", "portable"];

/// Without `--full`, each pair of compiler and target tests a different one of this many parts of the programs.
const PARTS: usize = COMPILERS.len() * TARGETS.len();

/// Builds every program and extension, and gives their folder. With fewer packages, the tests' dependencies would be
/// built again with other features.
pub fn build(steps: &mut Steps) -> Option<PathBuf> {
    steps.run_line("cargo build --locked --workspace --all-features").then(|| target_folder().join("debug"))
}

/// Builds the command and the GPU benchmark, and gives their folder. The tests spend their time in C compilers and
/// drivers, so optimising ours costs far more than it saves.
pub fn build_programs(steps: &mut Steps, optimised: bool) -> Option<PathBuf> {
    if !optimised {
        return build(steps);
    }
    let line = "cargo build --locked --release --package raido --package bench-gpu";
    steps.run_line(line).then(|| target_folder().join("release"))
}

pub fn test(steps: &mut Steps, full: bool) {
    if !works("cargo fmt --version") || !works("cargo clippy --version") {
        steps.run_line("rustup component add rustfmt clippy");
    }
    let python = python::lint_scripts(steps);
    steps.run_line("cargo fmt --all --check");
    steps.run_line("cargo clippy --locked --workspace --all-features --all-targets -- --deny warnings");
    let line = "cargo test --locked --workspace --all-features --no-fail-fast";
    let mut tests = command(line);
    tests.envs(python.map(|python| ("RAIDO_TEST_PYTHON", python)));
    steps.run(line, tests.env("RAIDO_CACHE", cache()).envs(full.then_some(("RAIDO_TEST_FULL", "1"))));
}

/// Code for a target that this processor lacks is still compiled, and `raido test` says that it was not run.
pub fn test_programs(steps: &mut Steps, full: bool) {
    let Some(programs) = build_programs(steps, full) else { return };
    let mut test = |flags: &str, variables: &[(&str, &str)]| {
        let line = format!("test tests examples --verify {flags}");
        let settings: String = variables.iter().map(|(name, value)| format!("{name}={value} ")).collect();
        let mut raido = Command::new(programs.join("raido"));
        raido.args(line.split(' ')).env("RAIDO_CACHE", cache()).envs(variables.iter().copied());
        steps.run(&format!("{settings}raido {line}"), &mut raido);
    };
    let part = |number: usize| if full { "--shard=1/1".to_owned() } else { format!("--shard={number}/{PARTS}") };
    test("-i", &[]);
    test("--same-bits", &[("CC", "gcc")]);
    test(&format!("--backend=c {}", part(1)), &[("CC", "gcc")]);
    let pairs = COMPILERS.into_iter().flat_map(|compiler| TARGETS.map(|target| (compiler, target)));
    for ((compiler, target), number) in pairs.zip(1..) {
        test(&part(number), &[("CC", compiler), ("RAIDO_TARGET", target)]);
    }
}
