//! Runs the tests of the other front ends again, with their generated code under AddressSanitizer and UBSan.
//! The tests of the `raido` crate do that for the Futhark programs.

use std::process::Command;

use crate::folders::{cache, root};
use crate::steps::{Steps, command};
use crate::{python, ruby, venv};

const SANITIZED: &str = "crates/raido/tests/sanitized.sh";

/// The code generator's own tests, the arrays', and generated programs.
/// The sanitizer keeps freed memory, so the test of the arrays' peak is left out.
const RUST_TESTS: [(&str, &str); 3] =
    [("generated", ""), ("array", "--skip a_fused_expression_allocates_its_result"), ("fuzz", "generated::")];

pub fn test(steps: &mut Steps) -> Option<()> {
    let (python, package, extension) = (venv::for_tests(steps)?, python::build(steps)?, ruby::build(steps)?);
    let mut run = |title: &str, command: &mut Command| {
        steps.run(&format!("{title}, under the sanitizers"), command.env("RAIDO_CACHE", cache()));
    };
    let script = root().join(SANITIZED);
    for (tests, filter) in RUST_TESTS {
        let mut cargo = command(&format!("cargo test --locked --workspace --all-features --test {tests} --config"));
        cargo.arg(format!("target.'cfg(unix)'.runner = [{script:?}]")).arg("--").args(filter.split_whitespace());
        run(&format!("the tests `{tests}`"), &mut cargo);
    }
    let mut kernels = Command::new(&script);
    run("Ruby's kernels", kernels.args(["ruby", "-I"]).arg(extension).args(["ruby/test/run.rb", "ruby/test/jit"]));
    let mut fused = Command::new(&script);
    fused.arg(python).args("-m pytest --quiet -k test_fuse_numpy".split(' '));
    run("Python's fused functions", fused.env("PYTHONPATH", package));
    Some(())
}
