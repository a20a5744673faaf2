//! NumPy's file formats, and how files are opened and replaced.

mod header;
mod npy;
mod npz;

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use raido_runtime::Replacement;

pub use npz::{Compression, load_npz, save_npz};

use crate::error::refuse;
use crate::{Error, ErrorKind, Result};

fn file_error(cause: impl Display) -> Error {
    Error::new(ErrorKind::File, cause.to_string())
}

/// Gives `read` a file and its length. An error names the file.
fn load<T>(path: &Path, read: impl FnOnce(BufReader<File>, u64) -> Result<T>) -> Result<T> {
    let attempt = || {
        // Only a regular file has a length to check a header against, and opening a pipe may wait for ever.
        if !path.metadata().map_err(file_error)?.is_file() {
            refuse!(File, "it is not a regular file");
        }
        let file = File::open(path).map_err(file_error)?;
        let length = file.metadata().map_err(file_error)?.len();
        read(BufReader::new(file), length)
    };
    attempt().map_err(|cause| cause.within(format_args!("cannot read {}", path.display())))
}

/// Replaces a file all at once with what `write` writes, or else leaves it as it was. An error names the file.
///
/// `write` is also told whether it has to do without seeking.
fn save(path: &Path, write: impl FnOnce(&mut BufWriter<File>, bool) -> Result<()>) -> Result<()> {
    let attempt = || {
        let replacement = Replacement::of(path).map_err(file_error)?;
        let is_stream = replacement.is_stream();
        replacement.write_with(file_error, |output| write(output, is_stream))
    };
    attempt().map_err(|cause| cause.within(format_args!("cannot write {}", path.display())))
}
