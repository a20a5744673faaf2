//! Packaging the gem, and trying the package as a user would.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::steps::{Steps, cache, command, fresh_folder, install_missing, root, target_folder};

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
    install_missing(steps, &[("gem --version", "ruby")]).then_some(())?;
    steps.attempt("gather the gem's files", || {
        fresh_folder(&stage)?;
        fs::create_dir_all(&dist)?;
        RUBY_PARTS.iter().try_for_each(|part| copy(&root().join("ruby").join(part), &stage.join(part)))?;
        NOTICES.iter().try_for_each(|part| copy(&root().join(part), &stage.join(part)))?;
        RUST_PARTS.iter().try_for_each(|part| copy(&root().join(part), &stage.join("workspace").join(part)))
    })?;
    let mut check = command("cargo tree --locked --depth 0 --package raido-ruby --manifest-path");
    steps.run("the gem's workspace is whole", check.arg(stage.join("workspace/Cargo.toml"))).then_some(())?;
    let package = dist.join(concat!("raido-", env!("CARGO_PKG_VERSION"), ".gem"));
    let mut build = command("gem build raido.gemspec -C");
    steps.run("gem build", build.arg(&stage).arg("--output").arg(&package)).then_some(package)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        return fs::copy(from, to).map(drop);
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if !LEFT_OUT.iter().any(|left_out| name == *left_out) {
            copy(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}

/// Installs the package outside the checkout, and runs the command and an example from there.
pub fn try_installing(steps: &mut Steps, package: &Path) {
    let home = std::env::temp_dir().join(format!("raido-gems-{}", std::process::id()));
    let at_home = |mut command: Command| {
        command.env("GEM_HOME", &home).env("RAIDO_CACHE", cache()).env_remove("CARGO_TARGET_DIR");
        command
    };
    let mut install = at_home(command("gem install --local --no-document --bindir"));
    if steps.run("gem install", install.arg(home.join("bin")).arg(package)) {
        steps.run("the installed command", at_home(Command::new(home.join("bin/raido"))).arg("--version"));
        steps.run("an example on the installed gem", &mut at_home(command("ruby examples/ruby/futhark.rb")));
    }
    steps.attempt("remove the installed gem", || fs::remove_dir_all(&home));
}
