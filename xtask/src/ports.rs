//! The oldest supported Rust, and aarch64. rustup is not asked for either, so that the user's toolchains stay as they are.

use crate::clients;
use crate::folders::target_folder;
use crate::steps::{Steps, command, path_with};
use crate::tools::{self, Tool};

const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");
const ARM: &str = "aarch64-unknown-linux-gnu";

const ARM_TOOLS: [Tool; 2] = [
    ("aarch64-linux-gnu-gcc --version", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross"),
    ("qemu-aarch64 --version", "qemu-user"),
];

pub fn test(steps: &mut Steps) {
    if !tools::install(steps, &ARM_TOOLS) {
        return;
    }
    clients::run(steps, "the portable C, on aarch64", "test_arm.py", false);

    let folder = target_folder().join(format!("rust-{OLDEST_RUST}"));
    let packages = format!("rust={OLDEST_RUST} rust-std-{ARM}={OLDEST_RUST}");
    let Some(programs) = tools::from_conda_forge(steps, &packages, &folder.join("conda")) else { return };
    // The gem's crates would need the headers of a Ruby for that processor.
    for choice in ["--all-features".to_owned(), format!("--exclude raido-ruby* --target {ARM}")] {
        let line = format!("cargo check --locked --workspace {choice}");
        let mut check = command(&line);
        check.env("PATH", path_with(&[&programs])).env("CARGO_TARGET_DIR", &folder);
        steps.run(&format!("{line}, with Rust {OLDEST_RUST}"), &mut check);
    }
}
