//! Keeps compiled code on disk.
//!
//! An entry is a file named by its key, which holds a checksum and then the code. It appears by
//! renaming, so concurrent builds need no lock, and one whose checksum is wrong counts as absent.
//! The cache is only ever a saving: when it cannot be read or written, the code is built again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Error;

/// The size that the cache is held to.
const CAPACITY: u64 = 512 << 20;

/// Entries are spread over folders by the first digit of their key, each with its part of the
/// capacity, so that a store lists only a part of the cache.
const FOLDERS: u64 = 16;

/// Ends the name of every file that we write, finished or not. No other file is ever removed.
const SUFFIX: &str = ".raido";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(blake3::Hash);

impl Key {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        Self(hasher.finalize())
    }

    /// It depends on the key too, so that an entry under another's name is not believed.
    fn checksum(self, code: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), code)
    }
}

pub struct Cache {
    root: PathBuf,
    capacity: u64,
}

impl Cache {
    /// The cache in `RAIDO_CACHE`, or else in the user's cache folder; `None` where there is no folder to be had.
    pub fn from_environment() -> Result<Option<Self>, Error> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let default =
            || Some(variable("XDG_CACHE_HOME").or(variable("HOME").map(|home| home.join(".cache")))?.join("raido"));
        variable("RAIDO_CACHE").or_else(default).map_or(Ok(None), |root| Self::open(root, CAPACITY))
    }

    /// Makes the folder if need be. It is an error if another user could put code in it.
    pub fn open(root: PathBuf, capacity: u64) -> Result<Option<Self>, Error> {
        match create_private(&root).and_then(|()| root.metadata()) {
            Ok(folder) if is_private(&folder) => Ok(Some(Self { root, capacity })),
            Ok(_) => Err(Error::SharedCache(root)),
            Err(_) => Ok(None),
        }
    }

    /// The code under `key`, which `build` makes unless it is there.
    pub fn get_or_build(&self, key: Key, build: impl FnOnce() -> Result<Vec<u8>, Error>) -> Result<Vec<u8>, Error> {
        let name = key.0.to_hex();
        let folder = self.root.join(&name[..1]);
        let path = folder.join(format!("{name}{SUFFIX}"));
        if let Some(code) = read(&path, key) {
            return Ok(code);
        }
        let code = build()?;
        _ = create_private(&folder).and_then(|()| evict(&folder, self.capacity / FOLDERS, code.len() as u64));
        _ = write(&folder, &path, key, &code);
        Ok(code)
    }
}

fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn is_private(file: &fs::Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

fn read(path: &Path, key: Key) -> Option<Vec<u8>> {
    let mut file = File::open(path).ok().filter(|file| file.metadata().is_ok_and(|file| is_private(&file)))?;
    let (mut checksum, mut code) = ([0; blake3::OUT_LEN], Vec::new());
    file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut code)).ok()?;
    // The time of last use decides what is evicted.
    _ = file.set_modified(SystemTime::now());
    (key.checksum(&code) == checksum).then_some(code)
}

fn write(folder: &Path, path: &Path, key: Key, code: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(folder)?;
    file.write_all(key.checksum(code).as_bytes())?;
    file.write_all(code)?;
    file.persist(path)?;
    Ok(())
}

/// Removes the least recently used files, until `incoming` more bytes fit in `capacity`.
fn evict(folder: &Path, capacity: u64, incoming: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok().filter(|_| entry.file_name().to_string_lossy().ends_with(SUFFIX))?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort();
    let mut kept = incoming;
    for (_, size, path) in files.iter().rev() {
        kept += size;
        if kept > capacity {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}
