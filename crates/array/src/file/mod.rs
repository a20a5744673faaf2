//! NumPy's file formats, and how files are opened and replaced.

mod header;
mod npy;
mod npz;

use std::fmt::Display;
use std::fs::{File, Permissions};
use std::io::{BufReader, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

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
fn save(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let attempt = || {
        // A link keeps leading to the file, and the file keeps its permissions.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(file_error)?;
        let old = target.metadata().ok();
        let Some(folder) = target.parent().filter(|_| old.as_ref().is_none_or(|old| old.is_file())) else {
            refuse!(File, "it is not a regular file");
        };
        let new = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        let new = new.map_err(file_error)?;
        if let Some(old) = old {
            new.as_file().set_permissions(old.permissions()).map_err(file_error)?;
        }
        let mut output = BufWriter::new(new.as_file());
        write(&mut output)?;
        output.flush().and_then(|()| new.as_file().sync_all()).map_err(file_error)?;
        drop(output);
        new.persist(&target).map(drop).map_err(file_error)
    };
    attempt().map_err(|cause| cause.within(format_args!("cannot write {}", path.display())))
}
