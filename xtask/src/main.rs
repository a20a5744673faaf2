//! Development tasks. `cargo xtask test [--full]` installs what the tests need, and runs every check.

mod bench;
mod clients;
mod gem;
mod gpu;
mod python;
mod ruby;
mod rust;
mod steps;
mod wheel;

use std::process::ExitCode;

use steps::Steps;

const USAGE: &str = "usage: cargo xtask test [--full]
       cargo xtask test-ruby [--full]
       cargo xtask test-python [--full]
       cargo xtask test-gpu [--full]
       cargo xtask dist
       cargo xtask gpu-bundle
       cargo xtask bench [--help | OPTIONS]

`test` runs rustfmt, clippy, ruff, mypy, RuboCop, the Rust, Ruby and Python tests, and the programs in tests/
and examples/ with every C compiler and target. Without --full, slow matrices are sampled.

`test-ruby` is its part for the gem. With --full that also runs under GC.stress and on Ruby 4.0, and
installs the gem.

`test-python` is its part for the Python package. With --full that also installs the wheel.

`test-gpu` is its part for the GPU back ends, which needs no GPU.

`dist` writes the gem and the wheel to dist/.

`gpu-bundle` writes dist/raido-gpu/, which checks and times the GPU back ends on a machine without Rust.

`bench` times Raido through every door, beside the peers that are installed.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let full = arguments.iter().any(|argument| argument == "--full");
    let mut steps = Steps::default();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] | ["test", "--full"] => test(&mut steps, full),
        ["test-ruby"] | ["test-ruby", "--full"] => ruby::test(&mut steps, full),
        ["test-python"] | ["test-python", "--full"] => {
            _ = (ruby::install_tools(&mut steps) && gpu::install_tools(&mut steps))
                .then(|| wheel::test(&mut steps, full))
        }
        ["test-gpu"] | ["test-gpu", "--full"] => {
            _ = gpu::install_tools(&mut steps).then(|| gpu::test(&mut steps, full))
        }
        ["gpu-bundle"] => _ = gpu::bundle(&mut steps),
        ["dist"] => drop((gem::package(&mut steps), wheel::package(&mut steps))),
        ["bench", ..] => return bench::run(&arguments[1..]),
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
        wheel::test(steps, full);
        rust::test_programs(steps, full);
        clients::test(steps);
        bench::test(steps);
        gpu::test(steps, full);
    }
}
