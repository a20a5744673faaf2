//! Keeps compiled code on disk.
//!
//! An entry is a file named by its key, which holds a checksum, then where the code came from, its source and the
//! code itself. It appears by renaming, so concurrent builds need no lock, and one whose checksum is wrong counts
//! as absent. The cache is only ever a saving: when it cannot be read or written, the code is built again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use crate::{Error, lock};

/// The size that the cache is held to.
const CAPACITY: u64 = 512 << 20;

/// How many days an unused entry is kept.
const MAX_AGE_DAYS: u64 = 30;

/// Entries are spread over folders by the first digit of their key, each with its part of the
/// capacity, so that a store lists only a part of the cache.
const FOLDERS: u64 = 16;

/// Ends the name of every file that we write, finished or not. No other file is ever removed.
const SUFFIX: &str = ".raido";

/// Goes into every checksum, so that an entry of another layout counts as absent.
const LAYOUT: &[u8] = b"origin, source, code";

/// The folder that the program has chosen, which the environment overrides.
static CHOSEN_ROOT: Mutex<Option<PathBuf>> = Mutex::new(None);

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
    fn checksum(self, body: &[u8]) -> blake3::Hash {
        blake3::Hasher::new_keyed(self.0.as_bytes()).update(LAYOUT).update(body).finalize()
    }
}

/// What is kept beside the code, for people to read. It is no part of the key.
#[derive(Clone, Copy, Default)]
pub struct Provenance<'a> {
    /// Its first line says where the code was written, and any others quote it.
    pub origin: &'a str,
    pub units: &'a [String],
}

/// A file of the cache.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CacheEntry {
    pub last_used: SystemTime,
    pub bytes: u64,
    path: PathBuf,
}

/// What an entry holds.
pub struct CacheContents {
    pub origin: String,
    pub source: String,
    code: Vec<u8>,
}

impl CacheEntry {
    /// The key in hexadecimal.
    pub fn name(&self) -> &str {
        self.path.file_stem().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// `None` if it is damaged. Looking does not count as a use.
    pub fn contents(&self) -> Option<CacheContents> {
        read(&File::open(&self.path).ok()?, self.key()?)
    }

    /// `None` for a file that is still being written, or never was finished.
    fn key(&self) -> Option<Key> {
        blake3::Hash::from_hex(self.name()).ok().map(Key)
    }
}

pub struct Cache {
    root: PathBuf,
    capacity: u64,
    most_entries: Option<u64>,
    max_age_days: u64,
}

impl Cache {
    /// The cache at [`Self::location`], within the limits that the environment sets; `None` where there is none.
    pub fn from_environment() -> Result<Option<Self>, Error> {
        let (most_entries, max_age_days) = (count("RAIDO_CACHE_LIMIT")?, count("RAIDO_CACHE_MAX_AGE_DAYS")?);
        let cache = Self::location().map_or(Ok(None), |root| Self::open(root, CAPACITY))?;
        Ok(cache.map(|cache| Self { most_entries, max_age_days: max_age_days.unwrap_or(MAX_AGE_DAYS), ..cache }))
    }

    /// The folder in `RAIDO_CACHE`, or else the chosen one, or else one in the user's cache folder.
    pub fn location() -> Option<PathBuf> {
        let path = |name| variable(name).map(PathBuf::from);
        if variable("RAIDO_NO_CACHE").is_some_and(|value| value != "0") || path("RAIDO_CACHE") == Some("none".into()) {
            return None;
        }
        // A relative one would put a cache in every working directory, and the XDG specification has it ignored.
        let absolute = |name| path(name).filter(|folder| folder.is_absolute());
        let default =
            || Some(absolute("XDG_CACHE_HOME").or(absolute("HOME").map(|home| home.join(".cache")))?.join("raido"));
        path("RAIDO_CACHE").or_else(|| lock(&CHOSEN_ROOT).clone()).or_else(default)
    }

    /// Chooses this process's folder. `None` restores the default.
    pub fn choose_location(root: Option<PathBuf>) {
        *lock(&CHOSEN_ROOT) = root;
    }

    /// Makes the folder if need be. It is an error if another user could put code in it.
    pub fn open(root: PathBuf, capacity: u64) -> Result<Option<Self>, Error> {
        match create_private(&root).and_then(|()| root.metadata()) {
            Ok(folder) if is_private(&folder) => {
                Ok(Some(Self { root, capacity, most_entries: None, max_age_days: MAX_AGE_DAYS }))
            }
            Ok(_) => Err(Error::SharedCache(root)),
            Err(_) => Ok(None),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The most bytes that it keeps.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    pub fn most_entries(&self) -> Option<u64> {
        self.most_entries
    }

    /// The code under `key`, which `build` makes unless it is there.
    pub fn get_or_build<E>(
        &self,
        key: Key,
        provenance: Provenance,
        build: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let name = key.0.to_hex();
        let folder = self.root.join(&name[..1]);
        let path = folder.join(format!("{name}{SUFFIX}"));
        if let Ok(file) = File::open(&path)
            && let Some(contents) = read(&file, key)
        {
            // The time of last use decides what is evicted.
            _ = file.set_modified(SystemTime::now());
            return Ok(contents.code);
        }
        let code = build()?;
        let body = body(provenance, &code);
        if create_private(&folder).is_ok() {
            self.make_room(&folder, (blake3::OUT_LEN + body.len()) as u64);
            _ = write(&folder, &path, key, &body);
        }
        if let Some(most) = self.most_entries {
            remove(self.entries().iter().skip(most.try_into().unwrap_or(usize::MAX)));
        }
        Ok(code)
    }

    /// The finished entries, most recently used first.
    pub fn entries(&self) -> Vec<CacheEntry> {
        let mut entries: Vec<_> = self.files().filter(|file| file.key().is_some()).collect();
        entries.sort_by(|a, b| b.cmp(a));
        entries
    }

    /// Removes every entry, and counts them. Code that has been loaded goes on working.
    pub fn clear(&self) -> usize {
        self.files().filter(|file| fs::remove_file(&file.path).is_ok() && file.key().is_some()).count()
    }

    fn files(&self) -> impl Iterator<Item = CacheEntry> {
        (0..FOLDERS).flat_map(|digit| files_in(&self.root.join(format!("{digit:x}"))))
    }

    /// Removes the files that have been idle too long, and the least recently used until `incoming` more bytes fit.
    fn make_room(&self, folder: &Path, incoming: u64) {
        let max_age = Duration::from_secs(self.max_age_days.saturating_mul(24 * 60 * 60));
        let mut files = files_in(folder);
        files.sort();
        let mut kept = incoming;
        remove(files.iter().rev().filter(|file| {
            kept += file.bytes;
            kept > self.capacity / FOLDERS || file.last_used.elapsed().is_ok_and(|idle| idle > max_age)
        }));
    }
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn count(name: &'static str) -> Result<Option<u64>, Error> {
    let parse = |text: std::ffi::OsString| {
        let text = text.to_string_lossy();
        text.trim().parse().map_err(|_| Error::NotACount { name, text: text.into_owned() })
    };
    variable(name).map(parse).transpose()
}

fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn is_private(file: &fs::Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

fn files_in(folder: &Path) -> Vec<CacheEntry> {
    let describe = |entry: fs::DirEntry| {
        let file = entry.metadata().ok().filter(|_| entry.file_name().to_string_lossy().ends_with(SUFFIX))?;
        Some(CacheEntry { last_used: file.modified().ok()?, bytes: file.len(), path: entry.path() })
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect()
}

fn remove<'a>(files: impl Iterator<Item = &'a CacheEntry>) {
    files.for_each(|file| _ = fs::remove_file(&file.path));
}

/// The two texts, each after its length, and then the code.
fn body(provenance: Provenance, code: &[u8]) -> Vec<u8> {
    let mut body = Vec::new();
    for text in [provenance.origin, &provenance.units.join("\n")] {
        body.extend((text.len() as u64).to_le_bytes());
        body.extend(text.as_bytes());
    }
    body.extend(code);
    body
}

fn read(mut file: &File, key: Key) -> Option<CacheContents> {
    file.metadata().ok().filter(is_private)?;
    let (mut checksum, mut body) = ([0; blake3::OUT_LEN], Vec::new());
    file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut body)).ok()?;
    let mut rest = (key.checksum(&body) == checksum).then_some(&body[..])?;
    let mut text = || {
        let (length, after) = rest.split_first_chunk()?;
        let text;
        (text, rest) = after.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        Some(String::from_utf8_lossy(text).into_owned())
    };
    Some(CacheContents { origin: text()?, source: text()?, code: rest.to_vec() })
}

fn write(folder: &Path, path: &Path, key: Key, body: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(folder)?;
    file.write_all(key.checksum(body).as_bytes())?;
    file.write_all(body)?;
    file.persist(path)?;
    Ok(())
}
