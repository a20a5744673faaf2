//! Builds what the benchmark needs, and starts its driver, which is in benchmarks/harness.

use std::path::Path;
use std::process::{Command, ExitCode};

use crate::folders::{root, target_folder};
use crate::steps::Steps;
use crate::{rust, tools, venv};

/// Each door, and the package that it needs.
const PACKAGES: [(&str, &str); 6] = [
    ("command", "raido"),
    ("rust", "bench-arrays"),
    ("carray", "raido-ruby"),
    ("numo", "raido-ruby"),
    ("kernels", "raido-ruby"),
    ("python", "raido-python"),
];

fn driver(python: &Path) -> Command {
    let mut driver = Command::new(python);
    driver.args(["-B", "-X", "utf8", "-m", "harness", "--target"]).arg(target_folder());
    driver.env("PYTHONPATH", root().join("benchmarks"));
    driver
}

/// One invocation builds them all, so that they share their crates.
fn build(steps: &mut Steps, options: &[String]) -> bool {
    let doors = options.iter().skip_while(|option| *option != "--doors").skip(1);
    let doors: Vec<_> = doors.take_while(|door| !door.starts_with('-')).map(String::as_str).collect();
    let chosen = PACKAGES.iter().filter(|(door, _)| doors.is_empty() || doors.contains(door));
    let mut packages: Vec<_> = chosen.map(|&(_, package)| package).collect();
    packages.dedup();
    // With no package the door's name is wrong, which the driver reports.
    packages.is_empty()
        || (!packages.contains(&"raido-ruby") || tools::install(steps, &tools::WORKSPACE))
            && steps.run_line(&format!("cargo build --locked --release --package {}", packages.join(" --package ")))
}

pub fn run(options: &[String]) -> ExitCode {
    let (mut steps, folder) = (Steps::default(), target_folder().join("bench-venv"));
    let mut names = options.iter().filter_map(|option| option.split('=').next());
    let needs_no_build = names.any(|name| ["--built", "--redraw", "--help", "-h"].contains(&name));
    if tools::install(&mut steps, &[tools::TIME, tools::GCC])
        && let Some(python) = venv::create(&mut steps, &folder, &["benchmarks/requirements.txt"])
        && (needs_no_build || build(&mut steps, options))
    {
        // Not a step: the paths among the options start from the caller's folder.
        return match driver(&python).args(options).status() {
            Ok(status) if status.success() => ExitCode::SUCCESS,
            Ok(_) => ExitCode::FAILURE,
            Err(cause) => {
                eprintln!("cannot run {}: {cause}", python.display());
                ExitCode::FAILURE
            }
        };
    }
    steps.sum_up()
}

/// The harness's own tests, which run a few rows on the dev build.
pub fn test(steps: &mut Steps) {
    let Some((python, built)) = venv::for_tests(steps).zip(rust::build(steps)) else { return };
    let mut tests = Command::new(python);
    tests.args(["-B", "-m", "unittest", "harness.tests"]).env("PYTHONPATH", root().join("benchmarks"));
    steps.run("the benchmark's harness", tests.env("RAIDO_TEST_BUILT", built).env("CARGO_TARGET_DIR", target_folder()));
}
