//! The checks of the Rust crates, and of the Futhark programs on every C compiler and target.

use std::path::PathBuf;
use std::process::Command;

use crate::steps::{Steps, cache, command, install_packages, target_folder, works};

/// Each is a command, and the Debian package of that name.
const COMPILERS: [&str; 2] = ["gcc", "clang"];
const TARGETS: [&str; 3] = ["avx512", "avx2", "portable"];

/// Without `--full`, each pair of compiler and target tests a different one of this many parts of the programs.
const PARTS: usize = COMPILERS.len() * TARGETS.len();

/// Builds the extensions. With fewer packages, the tests' dependencies would be built again with other features.
pub const BUILD_LIBRARIES: &str = "cargo build --locked --workspace --all-features --lib";

pub fn install_tools(steps: &mut Steps) -> bool {
    let missing: Vec<_> = COMPILERS.into_iter().filter(|name| !works(&format!("{name} --version"))).collect();
    if !missing.is_empty() && !install_packages(steps, &format!("libc6-dev {}", missing.join(" "))) {
        return false;
    }
    works("cargo fmt --version") && works("cargo clippy --version")
        || steps.run_line("rustup component add rustfmt clippy")
}

pub fn check(steps: &mut Steps, python: Option<PathBuf>, full: bool) {
    steps.run_line("cargo fmt --all --check");
    steps.run_line("cargo clippy --locked --workspace --all-features --all-targets -- --deny warnings");
    let line = "cargo test --locked --workspace --all-features --no-fail-fast";
    let mut tests = command(line);
    tests.envs(python.map(|python| ("RAIDO_TEST_PYTHON", python)));
    steps.run(line, tests.env("RAIDO_CACHE", cache()).envs(full.then_some(("RAIDO_TEST_FULL", "1"))));
}

/// The command and the GPU benchmark. Built apart, they would each have their own copy of the crates.
pub fn build_programs(steps: &mut Steps) -> bool {
    steps.run_line("cargo build --locked --release --package raido --package bench-gpu")
}

/// Code for a target that this processor lacks is still compiled, and `raido test` says that it was not run.
pub fn test_programs(steps: &mut Steps, full: bool) {
    if !build_programs(steps) {
        return;
    }
    let mut test = |flags: &str, variables: &[(&str, &str)]| {
        let line = format!("test tests examples --verify {flags}");
        let settings: String = variables.iter().map(|(name, value)| format!("{name}={value} ")).collect();
        let mut raido = Command::new(target_folder().join("release/raido"));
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
