//! A compiled program, and the executable that carries one.
//!
//! An executable is a copy of the `raido` command followed by the program's code, its manifest
//! in JSON and a trailer: the lengths of those two, their checksum, and a mark.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use raido_device::Api;
use raido_ir::{Program, ScalarType, Type};
use raido_runtime::Replacement;
use serde::{Deserialize, Serialize};

use super::target;
use crate::{Error, Exports, Interface, Target};

const MARK: [u8; 8] = *b"\0raido\x01\n";
const TRAILER: usize = 8 + 8 + blake3::OUT_LEN + MARK.len();

/// The page cache keeps a file in the pieces that it was written in, and a process maps a whole
/// piece at a touch. Small ones keep the compiler, which an executable never runs, out of its memory.
const PIECE: usize = 16 << 10;

/// A compiled program, and how to call it.
#[derive(Clone)]
pub struct Object {
    pub(crate) interface: Interface,
    pub(crate) code: Code,
    pub(crate) served: Option<Exports>,
}

#[derive(Clone)]
pub(crate) enum Code {
    /// `library` is a shared object.
    Native { target: Target, threaded: bool, library: Vec<u8> },
    /// The program is optimised, and an executable carries its text.
    Gpu { api: Api, program: Program },
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    interface: Interface,
    target: String,
    threaded: bool,
    served: Option<Exports>,
}

impl Object {
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Makes its executable a server for these entry points. It knows every primitive, whether they mention it or not.
    pub fn serving(self, mut exports: Exports) -> Self {
        let primitives = ScalarType::ALL.into_iter().filter(|&ty| ty != ScalarType::BF16);
        primitives.for_each(|ty| _ = exports.add_leaf(Type::scalar(ty)));
        Self { served: Some(exports), ..self }
    }

    /// What it serves, if its executable is a server.
    pub fn served(&self) -> Option<&Exports> {
        self.served.as_ref()
    }

    /// The kind of GPU that it runs on, if it is not for the CPU.
    pub fn gpu(&self) -> Option<Api> {
        if let Code::Gpu { api, .. } = self.code { Some(api) } else { None }
    }

    /// Writes `runner` with this program attached to `path`, which is replaced all at once.
    pub fn write_executable(&self, runner: &Path, path: &Path) -> Result<(), Error> {
        let runner = std::fs::read(runner).map_err(Error::reading(runner))?;
        let write = |output: &mut io::BufWriter<File>| {
            runner.chunks(PIECE).try_for_each(|piece| output.write_all(piece))?;
            output.write_all(&self.attachment()?)
        };
        Replacement::of_executable(path).and_then(|replacement| replacement.write(write)).map_err(Error::writing(path))
    }

    fn attachment(&self) -> io::Result<Vec<u8>> {
        let (target, threaded, code) = match &self.code {
            Code::Native { target, threaded, library } => (target.name(), *threaded, library.clone()),
            Code::Gpu { api, program } => (api.name(), true, text_of(program).into_bytes()),
        };
        let manifest = Manifest {
            interface: self.interface.clone(),
            target: target.to_owned(),
            threaded,
            served: self.served.clone(),
        };
        let manifest = serde_json::to_vec(&manifest)?;
        let body = [&code[..], &manifest].concat();
        let lengths = [code.len(), manifest.len()].map(|length| (length as u64).to_le_bytes());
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
        let Manifest { interface, target, threaded, served } =
            serde_json::from_slice(&code.split_off(code_length as usize))?;
        let code = match Api::from_name(&target) {
            Some(api) => {
                Code::Gpu { api, program: raido_ir::parse(&String::from_utf8_lossy(&code)).map_err(|_| damaged())? }
            }
            None => Code::Native { target: target::named(&target).ok_or_else(damaged)?, threaded, library: code },
        };
        Ok(Some(Self { interface, code, served }))
    }
}

/// The text form has no callers, so each place is given a file name that makes it print as it does with them.
pub(crate) fn text_of(program: &Program) -> String {
    let mut program = program.clone();
    for origin in &mut program.origins {
        let printed = origin.to_string();
        if let Some(last) = origin.callers.last()
            && let Some(file) = printed.strip_suffix(&format!(":{}:{}", last.line, last.column))
        {
            (origin.file, origin.line, origin.column) = (file.to_owned(), last.line, last.column);
        }
    }
    program.to_string()
}
