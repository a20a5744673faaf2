//! Development tasks. `cargo xtask test [--full]` installs what the tests need, and runs every check.

mod bench;
mod clients;
mod folders;
mod gem;
mod gpu;
mod installs;
mod manual;
mod ports;
mod python;
mod ruby;
mod rust;
mod sanitizers;
mod steps;
mod tools;
mod venv;
mod wheel;

use std::process::ExitCode;

use steps::Steps;

const USAGE: &str = "usage: cargo xtask test [--full]
       cargo xtask test-PART [--full]
       cargo xtask dist [gem | wheel]
       cargo xtask gpu-bundle
       cargo xtask bench [--help | OPTIONS]

`test` installs what the tests need, with apt-get and pip, and runs these parts. Without --full it samples the
slow matrices, uses only the dev profile, and leaves out the last three parts.

  rust        rustfmt, clippy and the tests of the crates, and the lints of the Python beside them
  ruby        RuboCop and the gem's tests; with --full also under GC.stress and on Ruby 4.0
  python      ruff, mypy and the package's tests
  manual      every example in README.md and docs/
  programs    tests/ and examples/, with every C compiler and target
  clients     Futhark's Python packages, and programs in C and C++
  harness     the benchmark's own tests
  gpu         the GPU back ends, with no need of a GPU
  sanitizers  the generated code of the other front ends, under AddressSanitizer and UBSan
  ports       the oldest supported Rust, and aarch64
  installs    each way of installing, away from the checkout

`dist` writes the gem, the wheel or both to dist/.

`gpu-bundle` writes dist/raido-gpu/, which checks and times the GPU back ends on a machine without Rust.

`bench` times Raido through every door, beside the peers that are installed.";

/// A name, and what runs that part of the tests, whole or sampled.
type Part = (&'static str, fn(&mut Steps, bool));

const PARTS: [Part; 11] = [
    ("rust", rust::test),
    ("ruby", ruby::test),
    ("python", python::test),
    ("manual", |steps, _| _ = manual::test(steps)),
    ("programs", rust::test_programs),
    ("clients", clients::test),
    ("harness", |steps, _| bench::test(steps)),
    ("gpu", gpu::test),
    ("sanitizers", |steps, _| _ = sanitizers::test(steps)),
    ("ports", |steps, _| ports::test(steps)),
    ("installs", |steps, _| installs::test(steps)),
];

/// How many of the parts run without `--full`.
const USUAL_PARTS: usize = 8;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let words: Vec<_> = arguments.iter().map(String::as_str).collect();
    let full = words.contains(&"--full");
    let part = PARTS.iter().find(|(name, _)| words.first().and_then(|task| task.strip_prefix("test-")) == Some(name));
    let mut steps = Steps::default();
    match (&words[..], part) {
        (["test"], _) => test(&mut steps, &PARTS[..USUAL_PARTS], full),
        (["test", "--full"], _) => test(&mut steps, &PARTS, full),
        ([_] | [_, "--full"], Some(&part)) => test(&mut steps, &[part], full),
        (["gpu-bundle"], _) => gpu::bundle(&mut steps),
        (["dist"], _) => drop((gem::package(&mut steps), wheel::package(&mut steps))),
        (["dist", "gem"], _) => drop(gem::package(&mut steps)),
        (["dist", "wheel"], _) => drop(wheel::package(&mut steps)),
        (["bench", ..], _) => return bench::run(&arguments[1..]),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::FAILURE;
        }
    }
    steps.sum_up()
}

fn test(steps: &mut Steps, parts: &[Part], full: bool) {
    if tools::install(steps, &[&tools::WORKSPACE[..], &tools::TESTS].concat()) && gpu::install_nvrtc(steps) {
        parts.iter().for_each(|(_, run)| run(steps, full));
    }
}
