//! Packaging the gem.

use std::fs;
use std::path::{Path, PathBuf};

use crate::folders::{copy, fresh_folder, root, target_folder};
use crate::steps::{Steps, command};
use crate::tools;

/// What lies at the top of the gem: from the gem's folder, and from the workspace's.
const RUBY_PARTS: [&str; 5] = ["raido.gemspec", "exe", "ext/raido/extconf.rb", "lib", "sig"];
const NOTICES: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];

/// What lies under `workspace/`. The lock file holds only with every member present.
const RUST_PARTS: [&str; 9] = [
    "Cargo.toml",
    "Cargo.lock",
    "crates",
    "python/Cargo.toml",
    "python/src",
    "ruby/crates",
    "ruby/ext",
    "benchmarks",
    "xtask",
];

/// Names that no build reads.
const LEFT_OUT: [&str; 4] = ["tests", "compare", "target", "__pycache__"];

/// Writes a source gem to `dist/`, and gives its path.
pub fn package(steps: &mut Steps) -> Option<PathBuf> {
    let (stage, dist) = (target_folder().join("gem"), root().join("dist"));
    tools::install(steps, &[tools::RUBY]).then_some(())?;
    steps.attempt("gather the gem's files", || {
        fresh_folder(&stage)?;
        fs::create_dir_all(&dist)?;
        let gather = |parts: &[&str], from: &Path, to: &Path| {
            parts.iter().try_for_each(|part| copy(&from.join(part), &to.join(part), &LEFT_OUT).map(drop))
        };
        gather(&RUBY_PARTS, &root().join("ruby"), &stage)?;
        gather(&NOTICES, root(), &stage)?;
        gather(&RUST_PARTS, root(), &stage.join("workspace"))
    })?;
    let mut check = command("cargo tree --locked --depth 0 --package raido-ruby --manifest-path");
    steps.run("the gem's workspace is whole", check.arg(stage.join("workspace/Cargo.toml"))).then_some(())?;
    let package = dist.join(concat!("raido-", env!("CARGO_PKG_VERSION"), ".gem"));
    let mut build = command("gem build raido.gemspec -C");
    steps.run("gem build", build.arg(&stage).arg("--output").arg(&package)).then_some(package)
}
