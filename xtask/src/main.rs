//! Development tasks. `cargo xtask test [--full]` installs what the tests need, and runs every check.

mod python;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

/// Each is a command, and the Debian package of that name.
const COMPILERS: [&str; 2] = ["gcc", "clang"];
const TARGETS: [&str; 3] = ["avx512", "avx2", "portable"];

/// Without `--full`, each pair of compiler and target tests a different one of this many parts of the programs.
const PARTS: usize = COMPILERS.len() * TARGETS.len();

const USAGE: &str = "usage: cargo xtask test [--full]
       cargo xtask bench-arrays [--help | OPTIONS]

`test` runs rustfmt, clippy, ruff, mypy, the Rust tests, and the programs in tests/ and examples/
with every C compiler and target. Without --full, slow matrices are sampled.

`bench-arrays` times Raido's arrays beside NumPy, numexpr, Numba and JAX, which it installs.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let full = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] => false,
        ["test", "--full"] => true,
        ["bench-arrays", ..] => return python::bench_arrays(&arguments[1..]),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::FAILURE;
        }
    };
    let mut steps = Steps::default();
    if install_tools(&mut steps) {
        let python = python::lint(&mut steps);
        check_rust(&mut steps, python, full);
        test_programs(&mut steps, full);
    }
    steps.sum_up()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

/// `line` is a program and its arguments, apart by spaces.
fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

fn works(line: &str) -> bool {
    command(line).stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

/// Runs steps to the end even when some fail, so that one run shows every failure.
#[derive(Default)]
struct Steps {
    failed: Vec<String>,
}

impl Steps {
    fn run(&mut self, title: &str, command: &mut Command) -> bool {
        println!("\n== {title}");
        let start = Instant::now();
        let status = command.current_dir(root()).status();
        if let Err(cause) = &status {
            println!("cannot run {}: {cause}", command.get_program().display());
        }
        let passed = status.is_ok_and(|status| status.success());
        println!("== {} in {} s", if passed { "passed" } else { "FAILED" }, start.elapsed().as_secs());
        if !passed {
            self.failed.push(title.to_owned());
        }
        passed
    }

    fn run_line(&mut self, line: &str) -> bool {
        self.run(line, &mut command(line))
    }

    fn sum_up(self) -> ExitCode {
        if self.failed.is_empty() {
            println!("\nEvery step passed.");
            return ExitCode::SUCCESS;
        }
        println!("\nThese steps failed:\n  {}", self.failed.join("\n  "));
        ExitCode::FAILURE
    }
}

fn install_packages(steps: &mut Steps, packages: &str) -> bool {
    let is_root = command("id -u").output().is_ok_and(|output| output.stdout.trim_ascii() == b"0");
    let apt = format!("{}env DEBIAN_FRONTEND=noninteractive apt-get", if is_root { "" } else { "sudo " });
    steps.run_line(&format!("{apt} update"))
        && steps.run_line(&format!("{apt} install --yes --no-install-recommends {packages}"))
}

fn install_tools(steps: &mut Steps) -> bool {
    let missing: Vec<_> = COMPILERS.into_iter().filter(|name| !works(&format!("{name} --version"))).collect();
    if !missing.is_empty() && !install_packages(steps, &format!("libc6-dev {}", missing.join(" "))) {
        return false;
    }
    works("cargo fmt --version") && works("cargo clippy --version")
        || steps.run_line("rustup component add rustfmt clippy")
}

fn check_rust(steps: &mut Steps, python: Option<PathBuf>, full: bool) {
    steps.run_line("cargo fmt --all --check");
    steps.run_line("cargo clippy --locked --workspace --all-features --all-targets -- --deny warnings");
    let line = "cargo test --locked --workspace --all-features --no-fail-fast";
    let mut tests = command(line);
    tests.envs(python.map(|python| ("RAIDO_TEST_PYTHON", python)));
    steps.run(line, tests.env("RAIDO_CACHE", cache()).envs(full.then_some(("RAIDO_TEST_FULL", "1"))));
}

fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Keeps the tests' code out of the user's own cache.
fn cache() -> PathBuf {
    target_folder().join("raido-cache")
}

/// Code for a target that this processor lacks is still compiled, and `raido test` says that it was not run.
fn test_programs(steps: &mut Steps, full: bool) {
    if !steps.run_line("cargo build --locked --release --package raido") {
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
