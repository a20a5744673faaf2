//! The tasks that need Python: the array benchmark, and the lints of its code and of the NumPy tests.

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use crate::steps::{Steps, cache, command, install_packages, root, target_folder, works};

const BENCHMARK: &str = "benchmarks/arrays";
const GPU_REPORT: &str = "benchmarks/gpu/gpu_report.py";
const NUMPY_TESTS: &str = "crates/array/tests/numpy";

/// The Python of a virtual environment in the target folder, with the packages that the file `requirements` lists.
pub fn environment(steps: &mut Steps, name: &str, requirements: &str) -> Option<PathBuf> {
    let folder = target_folder().join(name);
    let python = folder.join("bin/python");
    let exists = folder.join("bin/pip").exists()
        || (works("python3 -m ensurepip --version") || install_packages(steps, "python3-venv"))
            && steps.run(&format!("python3 -m venv {name}"), command("python3 -m venv").arg(&folder));
    let line = format!("pip install --quiet --disable-pip-version-check --requirement {requirements}");
    (exists && steps.run(&line, Command::new(&python).arg("-m").args(line.split(' ')))).then_some(python)
}

pub fn lint_environment(steps: &mut Steps) -> Option<PathBuf> {
    environment(steps, "lint-venv", &format!("{BENCHMARK}/requirements-lint.txt"))
}

/// Gives the Python that it has used, which has NumPy.
pub fn lint(steps: &mut Steps) -> Option<PathBuf> {
    let python = lint_environment(steps)?;
    for tool in ["ruff format --check --config", "ruff check --config", "mypy --config-file"] {
        let line = format!("{tool} {BENCHMARK}/pyproject.toml {BENCHMARK}/compare {NUMPY_TESTS} {GPU_REPORT}");
        steps.run(&line, Command::new(&python).arg("-m").args(line.split(' ')));
    }
    Some(python)
}

pub fn bench_arrays(options: &[String]) -> ExitCode {
    let mut steps = Steps::default();
    if let Some(python) = environment(&mut steps, "bench-venv", &format!("{BENCHMARK}/requirements.txt"))
        && steps.run_line("cargo build --locked --release --package bench-arrays")
    {
        let mut compare = Command::new(python);
        compare
            .args(["-B", "-m", "compare", "--raido"])
            .arg(target_folder().join("release/bench-arrays"))
            .args(options);
        compare.env("PYTHONPATH", root().join(BENCHMARK)).env("RAIDO_CACHE", cache());
        // These can hold OpenBLAS to a slower kernel than the processor's own.
        compare.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        steps.run("the array benchmark", &mut compare);
    }
    steps.sum_up()
}
