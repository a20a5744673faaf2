//! Development tasks. `cargo xtask test [--full]` installs what the tests need, and runs every check.

mod clients;
mod gem;
mod gpu;
mod python;
mod ruby;
mod rust;
mod steps;

use std::process::ExitCode;

use steps::Steps;

const USAGE: &str = "usage: cargo xtask test [--full]
       cargo xtask test-ruby [--full]
       cargo xtask test-gpu [--full]
       cargo xtask dist
       cargo xtask gpu-bundle
       cargo xtask bench-arrays [--help | OPTIONS]
       cargo xtask bench-ruby [--help | OPTIONS]

`test` runs rustfmt, clippy, ruff, mypy, RuboCop, the Rust and Ruby tests, and the programs in tests/ and
examples/ with every C compiler and target. Without --full, slow matrices are sampled.

`test-ruby` is its part for the gem. With --full that also runs under GC.stress and on Ruby 4.0, and
installs the gem.

`test-gpu` is its part for the GPU back ends, which needs no GPU.

`dist` writes the gem to dist/.

`gpu-bundle` writes dist/raido-gpu/, which checks and times the GPU back ends on a machine without Rust.

`bench-arrays` times Raido's arrays beside NumPy, numexpr, Numba and JAX, which it installs.

`bench-ruby` times the gem beside the libraries that it stands in for.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let full = arguments.iter().any(|argument| argument == "--full");
    let mut steps = Steps::default();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] | ["test", "--full"] => test(&mut steps, full),
        ["test-ruby"] | ["test-ruby", "--full"] => ruby::test(&mut steps, full),
        ["test-gpu"] | ["test-gpu", "--full"] => {
            _ = gpu::install_tools(&mut steps).then(|| gpu::test(&mut steps, full))
        }
        ["gpu-bundle"] => _ = gpu::bundle(&mut steps),
        ["dist"] => drop(gem::package(&mut steps)),
        ["bench-arrays", ..] => return python::bench_arrays(&arguments[1..]),
        ["bench-ruby", ..] => ruby::bench(&mut steps, &arguments[1..]),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::FAILURE;
        }
    }
    steps.sum_up()
}

fn test(steps: &mut Steps, full: bool) {
    // The workspace includes the extension, so even clippy needs Ruby's headers.
    if rust::install_tools(steps) && ruby::install_tools(steps) && gpu::install_tools(steps) {
        let python = python::lint(steps);
        rust::check(steps, python, full);
        ruby::test(steps, full);
        rust::test_programs(steps, full);
        clients::test(steps);
        gpu::test(steps, full);
    }
}
