//! The folders that the tasks work in, and making and copying them.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

pub fn target_folder() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Keeps the tests' code out of the user's own cache.
pub fn cache() -> PathBuf {
    target_folder().join("raido-cache")
}

/// Makes a folder that is empty.
pub fn fresh_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)
}

/// Copies a file, or a folder without whatever has a name in `left_out`, and gives the size of the copy.
pub fn copy(from: &Path, to: &Path, left_out: &[&str]) -> io::Result<u64> {
    if !from.is_dir() {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        return fs::copy(from, to);
    }
    let mut bytes = 0;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if !left_out.iter().any(|left_out| name == *left_out) {
            bytes += copy(&from.join(&name), &to.join(&name), left_out)?;
        }
    }
    Ok(bytes)
}
