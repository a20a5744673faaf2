//! Compiled Futhark programs. The classes that users see are built on these, in `raido/_program.py`.

mod arguments;
mod cpu;
mod entry;
mod form;
mod gpu;
mod results;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use raido::array::device_named;
use raido::exports::Export;
use raido::{Exports, Loaded, Options, Program, Source, SourceOptions, with_large_stack};

use crate::error::Result;
use crate::gil;

/// The path and the text of each file of a program, the main one first.
type Files = Vec<(OsString, String)>;

enum Code {
    Cpu(cpu::Code),
    Gpu(Box<Program>),
}

#[pyclass(frozen, module = "raido._native")]
struct Compiled {
    #[pyo3(get)]
    files: Files,
    /// A hash of the files' texts.
    #[pyo3(get)]
    digest: String,
    #[pyo3(get)]
    warnings: Vec<String>,
    exports: Exports,
    code: Code,
}

/// An entry point's name, its parameters' names and types, the type of its result, and its comment.
type Declaration = (String, Vec<(String, String)>, String, Option<String>);

#[pymethods]
impl Compiled {
    /// Imports that are not among `files` are read from the disk.
    #[new]
    fn new(py: Python<'_>, files: Files, device: String) -> Result<Self> {
        Ok(gil::run_or_abandon(py, move || with_large_stack(|| Self::build(files, &device)))??)
    }

    #[getter]
    fn declarations(&self) -> Vec<Declaration> {
        let declare = |entry: &Export| {
            let spell = |ty, is_starred| format!("{}{}", if is_starred { "*" } else { "" }, self.exports[ty].name);
            let params = entry.params.iter().map(|param| (param.name.clone(), spell(param.ty, param.is_consumed)));
            (entry.name.clone(), params.collect(), spell(entry.result, false), entry.doc.clone())
        };
        self.exports.entries.iter().map(declare).collect()
    }
}

impl Compiled {
    fn build(given: Files, device: &str) -> Result<Self, raido::Error> {
        let device = device_named(device)?;
        let main = given.first().map(|(path, _)| PathBuf::from(path)).unwrap_or_default();
        let (given, mut files) = (HashMap::<_, _>::from_iter(given), Files::new());
        let mut read = |path: &Path| -> io::Result<String> {
            let text = given.get(path.as_os_str()).cloned().map_or_else(|| std::fs::read_to_string(path), Ok)?;
            files.push((path.into(), text.clone()));
            Ok(text)
        };
        // Every check is kept, whatever the program says: a wrong index must not take Python down.
        let source = Source::compile(&main, &mut read, &SourceOptions { safe: true, ..Default::default() })?;
        let code = match device {
            Some(_) => Code::Gpu(Box::new(Program::from_source(&source, device)?)),
            None => {
                let object = raido::build(source.program, &Options::from_environment()?)?;
                Code::Cpu(cpu::Code::new(Loaded::new(&object)?))
            }
        };
        let mut digest = blake3::Hasher::new();
        files.iter().for_each(|(_, text)| _ = digest.update(blake3::hash(text.as_bytes()).as_bytes()));
        let digest = digest.finalize().to_string();
        Ok(Self { files, digest, warnings: source.warnings, exports: source.exports, code })
    }
}

pub(crate) fn define(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Compiled>()?;
    module.add_class::<entry::Caller>()
}
