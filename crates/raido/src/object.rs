//! A compiled program, and the executable that carries one.
//!
//! An executable is a copy of the `raido` command followed by the program's code, its manifest
//! in JSON and a trailer: the lengths of those two, their checksum, and a mark.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Error, Interface, Target, target, target_name};

const MARK: [u8; 8] = *b"\0raido\x01\n";
const TRAILER: usize = 8 + 8 + blake3::OUT_LEN + MARK.len();

/// The page cache keeps a file in the pieces that it was written in, and a process maps a whole
/// piece at a touch. Small ones keep the compiler, which an executable never runs, out of its memory.
const PIECE: usize = 16 << 10;

/// Native code, and how to call it.
#[derive(Clone)]
pub struct Object {
    pub(crate) interface: Interface,
    pub(crate) target: Target,
    pub(crate) threaded: bool,
    /// A shared object.
    pub(crate) code: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    interface: Interface,
    target: String,
    threaded: bool,
}

impl Object {
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Writes `runner` with this program attached to `path`, which is replaced all at once.
    pub fn write_executable(&self, runner: &Path, path: &Path) -> Result<(), Error> {
        let runner = std::fs::read(runner).map_err(Error::reading(runner))?;
        let write = || {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(folder)?;
            runner.chunks(PIECE).try_for_each(|piece| file.write_all(piece))?;
            file.write_all(&self.attachment()?)?;
            file.persist(path)?;
            Ok(())
        };
        // Renaming over something like /dev/null would replace it.
        let is_special = path.metadata().is_ok_and(|file| !file.is_file());
        if is_special { Err(io::Error::other("it is not a regular file")) } else { write() }
            .map_err(Error::writing(path))
    }

    fn attachment(&self) -> io::Result<Vec<u8>> {
        let target = target_name(self.target).to_owned();
        let manifest = Manifest { interface: self.interface.clone(), target, threaded: self.threaded };
        let manifest = serde_json::to_vec(&manifest)?;
        let body = [&self.code[..], &manifest].concat();
        let lengths = [self.code.len(), manifest.len()].map(|length| (length as u64).to_le_bytes());
        Ok([&body[..], lengths.as_flattened(), blake3::hash(&body).as_bytes(), &MARK].concat())
    }

    /// The program that an executable carries, if it carries one.
    pub fn attached_to(executable: &Path) -> Result<Option<Self>, Error> {
        Self::read_attachment(executable).map_err(Error::reading(executable))
    }

    fn read_attachment(executable: &Path) -> io::Result<Option<Self>> {
        let file = File::open(executable)?;
        let Some(body_end) = file.metadata()?.len().checked_sub(TRAILER as u64) else { return Ok(None) };
        let mut trailer = [0; TRAILER];
        file.read_exact_at(&mut trailer, body_end)?;
        let ([code_length, manifest_length, checksum @ .., MARK], []) = trailer.as_chunks::<8>() else {
            return Ok(None);
        };
        let damaged = || io::Error::other("the program in this executable is damaged; compile it again");
        let code_length = u64::from_le_bytes(*code_length);
        let length = code_length.saturating_add(u64::from_le_bytes(*manifest_length));
        let start = body_end.checked_sub(length).ok_or_else(damaged)?;
        let mut code = vec![0; length as usize];
        file.read_exact_at(&mut code, start)?;
        if blake3::hash(&code) != *checksum.as_flattened() {
            return Err(damaged());
        }
        let Manifest { interface, target, threaded } = serde_json::from_slice(&code.split_off(code_length as usize))?;
        Ok(Some(Self { interface, target: target::named(&target).ok_or_else(damaged)?, threaded, code }))
    }
}
