//! A program as a C library: the code for each target, and the checks of its constants.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use raido_clib::{Contents, Engine, Unit};
use raido_ir::{Block, Entry, Function, Lambda, Op, Program, Renamer, Stmt, Vars};
use raido_runtime::replace_file;

use super::object::text_of;
use super::target;
use crate::{Error, Exports, Options, Target, generate, optimise};

/// The texts of the C file, the header and the manifest.
pub struct CLibrary(raido_clib::Library);

impl CLibrary {
    /// For the CPU it has code for the target that `RAIDO_TARGET` names, or else for every one. No C compiler is needed.
    pub fn new(mut program: Program, exports: &Exports, options: &Options) -> Result<Self, Error> {
        let constant_checks = constant_checks(&program, exports, options)?;
        optimise(&mut program, options)?;
        let targets = target::asked_for()?.map_or(Target::ALL.to_vec(), |only| vec![only]);
        let forms = targets.into_iter().map(|target| (target, unit(&program, &Options { target, ..*options })));
        let engine = match options.gpu {
            Some(api) => Engine::Gpu { api: api.name(), program: text_of(&program) },
            None => Engine::Cpu { threaded: options.threads, forms: forms.collect() },
        };
        Ok(Self(raido_clib::generate(&Contents { exports, engine, constant_checks })))
    }

    /// The three files: `stem` with `.c`, `.h` and `.json` after it.
    pub fn paths(stem: &Path) -> [PathBuf; 3] {
        [".c", ".h", ".json"].map(|extension| {
            let mut path = stem.as_os_str().to_owned();
            path.push(extension);
            path.into()
        })
    }

    pub fn write(&self, stem: &Path) -> Result<(), Error> {
        let raido_clib::Library { source, header, manifest } = &self.0;
        Self::paths(stem)
            .iter()
            .zip([source, header, manifest])
            .try_for_each(|(path, text)| replace_file(path, text).map_err(Error::writing(path)))
    }
}

fn unit(program: &Program, options: &Options) -> Unit {
    Unit { text: generate(program, options, 1).units.concat(), entries: program.entries.len() }
}

/// Futhark's API reports a failing constant when a context is made. The optimiser leaves only what can fail, and works
/// on a program apart, so that the entry points get the very code that they have in an executable.
fn constant_checks(program: &Program, exports: &Exports, options: &Options) -> Result<Option<Unit>, Error> {
    let mut prologues = Vec::new();
    for (entry, export) in program.entries.iter().zip(&exports.entries) {
        let prologue = start_of(&program[entry.function], export.prologue);
        if !prologue.body.stmts.is_empty() && !prologues.contains(&prologue) {
            prologues.push(prologue);
        }
    }
    if prologues.is_empty() {
        return Ok(None);
    }
    let mut checks = Program { entries: Vec::new(), ..program.clone() };
    for (number, prologue) in prologues.into_iter().enumerate() {
        let function = checks.add_function(prologue);
        checks.entries.push(Entry { name: format!("constants{number}"), function, params: vec![], results: vec![] });
    }
    let options = Options { target: Target::Portable, gpu: None, observer: None, ..*options };
    optimise(&mut checks, &options)?;
    checks.entries.retain(|entry| !checks.functions[entry.function.index()].body.stmts.is_empty());
    Ok((!checks.entries.is_empty()).then(|| unit(&checks, &options)))
}

/// The first statements of a function, as one that takes and gives nothing. Equal code makes equal functions.
fn start_of(function: &Function, length: usize) -> Function {
    let mut body = Block { stmts: function.body.stmts[..length].to_vec(), results: Vec::new() };
    let mut used = HashSet::new();
    body.for_each_use(&mut |var| _ = used.insert(var));
    body.stmts.retain(|Stmt { results, op }| !matches!(op, Op::Constant(_)) || used.contains(&results[0]));
    let mut vars = Vars::default();
    let Lambda { body, .. } = Renamer::between(&function.vars, &mut vars).lambda(&Lambda { params: Vec::new(), body });
    Function { name: "constants".to_owned(), vars, body, ..Function::default() }
}
