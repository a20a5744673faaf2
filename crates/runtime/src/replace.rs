//! Replaces a file all at once: the one way in which Raido saves what a user asks for.
//!
//! The new contents go to a file beside the old one, which then takes its name. Links keep leading to it, and it
//! keeps the old one's permissions. Some targets cannot be replaced, and are written in place:
//!
//! - pipes, devices, and open descriptors such as `/dev/stdout`;
//! - an empty file, which has nothing to lose, and which whoever made it may be holding open to read the result;
//! - a file in a folder that cannot be written, and one that is a mount point.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A save that is under way. Dropped unfinished, it leaves the old contents.
pub struct Replacement {
    /// Where the links lead.
    target: PathBuf,
    way: Way,
}

enum Way {
    Beside {
        new: NamedTempFile,
        has_old: bool,
    },
    /// A failure empties it again.
    IntoEmptyFile,
    InPlace,
}

impl Replacement {
    pub fn of(path: &Path) -> io::Result<Self> {
        Self::begin(path, 0o666)
    }

    /// The same for a file that whoever can read it can run.
    pub fn of_executable(path: &Path) -> io::Result<Self> {
        Self::begin(path, 0o777)
    }

    fn begin(path: &Path, fresh_mode: u32) -> io::Result<Self> {
        let old = match path.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            outcome => Some(outcome?),
        };
        let target = follow_links(std::path::absolute(path)?);
        let Some(old) = old else {
            let way = Way::Beside { new: file_beside(&target, fresh_mode)?, has_old: false };
            return Ok(Self { target, way });
        };
        if !old.is_file() && !old.is_dir() || is_descriptor(&target) {
            return Ok(Self { target, way: Way::InPlace });
        }
        // Renaming would pass over a write protection. A program that is running cannot be opened, but can be replaced.
        let opened = match File::options().write(true).open(&target) {
            Err(cause) if cause.kind() == ErrorKind::ExecutableFileBusy => None,
            outcome => Some(outcome?),
        };
        let mode = old.mode() & 0o777 | (old.mode() & 0o444) >> 2 & fresh_mode & 0o111;
        let way = match opened {
            Some(file) if old.len() == 0 => {
                inherit(&file, &old, mode);
                Way::IntoEmptyFile
            }
            _ => match file_beside(&target, 0o600) {
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Way::InPlace,
                outcome => {
                    let new = outcome?;
                    inherit(new.as_file(), &old, mode);
                    Way::Beside { new, has_old: true }
                }
            },
        };
        Ok(Self { target, way })
    }

    /// Whether the writer may have to do without seeking.
    pub fn is_stream(&self) -> bool {
        matches!(self.way, Way::InPlace)
    }

    /// Writes the new contents, and finishes. `convert` makes the writer's kind of error.
    pub fn write_with<E>(
        self,
        convert: impl Fn(io::Error) -> E,
        write: impl FnOnce(&mut BufWriter<File>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut output = BufWriter::new(self.open().map_err(&convert)?);
        write(&mut output)?;
        output.flush().map_err(&convert)?;
        drop(output);
        self.finish().map_err(convert)
    }

    pub fn write(self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<()> {
        self.write_with(|cause| cause, write)
    }

    /// The file to write, for a host that opens it by itself and then calls [`Self::finish`].
    pub fn path(&self) -> &Path {
        if let Way::Beside { new, .. } = &self.way { new.path() } else { &self.target }
    }

    fn open(&self) -> io::Result<File> {
        let is_own =
            |number: &str| Path::new("/proc/self/fd").canonicalize().is_ok_and(|own| own.join(number) == self.target);
        match &self.way {
            Way::Beside { new, .. } => new.as_file().try_clone(),
            // Opened afresh, a stream that is redirected to a file would be emptied, and written from its start.
            Way::InPlace if is_own("1") => io::stdout().as_fd().try_clone_to_owned().map(File::from),
            Way::InPlace if is_own("2") => io::stderr().as_fd().try_clone_to_owned().map(File::from),
            _ => File::create(&self.target),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        let Way::Beside { new, has_old } = std::mem::replace(&mut self.way, Way::InPlace) else { return Ok(()) };
        if has_old {
            // Otherwise a loss of power could leave neither.
            new.as_file().sync_all()?;
        }
        match new.persist(&self.target) {
            Err(refusal) if refusal.error.kind() == ErrorKind::ResourceBusy => {
                fs::copy(refusal.file.path(), &self.target).map(drop)
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        if let Way::IntoEmptyFile = self.way {
            _ = File::create(&self.target);
        }
    }
}

/// Makes `contents` the whole of the file at `path`.
pub fn replace_file(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    Replacement::of(path)?.write(|output| output.write_all(contents.as_ref()))
}

/// Where a path leads, even if nothing is there yet. The link of a descriptor is not followed.
fn follow_links(mut path: PathBuf) -> PathBuf {
    // The system's own limit. A longer chain has been refused by now, unless it has just changed.
    const MOST_LINKS: usize = 40;
    for _ in 0..MOST_LINKS {
        let Some(folder) = path.parent().and_then(|folder| folder.canonicalize().ok()) else { break };
        let Ok(link) = path.read_link() else { break };
        path = folder.join(path.file_name().unwrap_or_default());
        if is_descriptor(&path) {
            break;
        }
        path = folder.join(link);
    }
    path
}

fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/proc") && path.parent().is_some_and(|folder| folder.ends_with("fd"))
}

/// It is opened here, because `tempfile` would hide the system's error behind one that names the temporary file.
fn file_beside(target: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
    tempfile::Builder::new().prefix(".raido-").make_in(target.parent().unwrap_or(target), create)
}

/// Only root can give a file away, and some file systems have no permissions. Neither is a reason not to save.
fn inherit(file: &File, old: &Metadata, mode: u32) {
    _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    _ = file.set_permissions(Permissions::from_mode(mode));
}
