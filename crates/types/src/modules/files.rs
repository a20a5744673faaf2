//! Reads the prelude, the main file and their imports, each once.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use raido_syntax::{Category, Diagnostic, FileId, Name, Primitive, SourceMap, Span, parse_file, parse_specs};
use rustc_hash::FxHashMap;

use super::{Checker, Level};
use crate::advice::{missing_import, suggestion};
use crate::scope::{Member, Members, Module, Scope, Space, Term, TypeBinding};
use crate::solve::{Printer, Solver};
use crate::tree::{Builtin, Declaration, Program};
use crate::ty::{Liftedness, Type};
use crate::{Checked, Input};

const PRELUDE_FOLDER: &str = "/prelude";

pub(super) struct Files<'a, 'input> {
    input: Input<'input>,
    sources: &'a mut SourceMap,
    checked: FxHashMap<PathBuf, Rc<Members>>,
    /// The files being checked, each imported by the one before.
    open: Vec<PathBuf>,
    /// What is in scope in every file.
    built_in: Members,
    /// The members of the module `intrinsics`.
    intrinsics: Rc<Members>,
    /// What is also in scope outside the prelude.
    prelude: Rc<Members>,
}

impl Files<'_, '_> {
    pub fn is_in_prelude(&self) -> bool {
        self.open.last().is_none_or(|path| self.prelude_text(path).is_some())
    }

    pub fn snippet(&self, span: Span) -> &str {
        self.sources.snippet(span)
    }

    pub fn is_intrinsics(&self, module: &Module) -> bool {
        matches!(module, Module::Structure(members) if Rc::ptr_eq(members, &self.intrinsics))
    }

    /// Whether a definition of the main file is an entry point even without `entry`.
    pub fn is_entry_name(&self, name: &str) -> bool {
        name == "main" || self.input.entry_points.iter().any(|wanted| wanted == name)
    }

    fn prelude_text(&self, path: &Path) -> Option<&str> {
        let name = path.strip_prefix(PRELUDE_FOLDER).ok()?.to_str()?.strip_suffix(".fut")?;
        self.input.prelude.iter().find(|(file, _)| *file == name).map(|(_, text)| *text)
    }

    fn read(&mut self, path: &Path, span: Span) -> Checked<FileId> {
        let text = match self.prelude_text(path) {
            Some(text) => text.to_owned(),
            None => (self.input.load)(path).map_err(|cause| {
                let message = format!("cannot import `{}`", path.display());
                Diagnostic::error(Category::Module, span, message).here(cause.to_string()).notes(missing_import(path))
            })?,
        };
        Ok(self.sources.add(&path.to_string_lossy(), &text))
    }
}

/// A path without `.`, and without `..` after a folder's name.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Gives the checker, what the main file defines, and the start of that file.
fn check_files<'a, 'input>(
    input: Input<'input>,
    sources: &'a mut SourceMap,
) -> Checked<(Checker<'a, 'input>, Rc<Members>, Span)> {
    let path = normalise(input.path);
    let file = sources.add(&input.path.to_string_lossy(), input.text);
    let start = Span { file, start: 0, end: 0 };
    let (checked, open, built_in, intrinsics, prelude) = Default::default();
    let mut checker = Checker {
        solver: Solver::new(),
        scope: Scope::default(),
        files: Files { input, sources, checked, open, built_in, intrinsics, prelude },
        output: vec![Vec::new()],
        entries: Vec::new(),
        warnings: Vec::new(),
        depth: 0,
    };
    checker.files.built_in = checker.built_in(start)?;
    checker.files.prelude = checker.import(&format!("{PRELUDE_FOLDER}/prelude"), start)?;
    checker.warnings.clear();
    let members = checker.file(path, file, Level::MainFile)?;
    Ok((checker, members, start))
}

pub(crate) fn type_of(input: Input<'_>, name: &str, sources: &mut SourceMap) -> Checked<String> {
    let (checker, members, start) = check_files(input, sources)?;
    match members.get(Space::Term, &name.into()) {
        Some(Member::Term(Term::Value(value))) => Ok(Printer::new(&checker.solver).ty(&value.ty)),
        _ => Err(Diagnostic::error(Category::Name, start, format!("the program defines no value `{name}`"))),
    }
}

pub(crate) fn check_program(input: Input<'_>, sources: &mut SourceMap) -> Checked<Program> {
    let entry_points = input.entry_points;
    let (checker, members, start) = check_files(input, sources)?;
    let Checker { solver, output, entries, mut warnings, .. } = checker;
    if let Some(name) = entry_points.iter().find(|name| entries.iter().all(|entry| *entry.name != ***name)) {
        let error = Diagnostic::error(Category::Name, start, format!("the program defines no entry point `{name}`"));
        return Err(error.notes(suggestion(name, members.names(Space::Term), "")));
    }
    warnings.sort_by_key(|warning| warning.labels[0].span);
    let declarations = output.into_iter().flatten().collect();
    Ok(Program { declarations, entries, warnings, names: solver.into_names() })
}

impl Checker<'_, '_> {
    /// The primitive types, the overloaded operators and the module `intrinsics`.
    fn built_in(&mut self, span: Span) -> Checked<Members> {
        let mut built_in = Members::default();
        for primitive in Primitive::ALL {
            let binding = TypeBinding::plain(Type::Primitive(primitive), Liftedness::Unlifted, span);
            built_in.insert(primitive.name().into(), Member::Type(binding));
        }
        let operator = |(builtin, name): (Builtin, &str)| (Name::from(name), Member::Term(Term::Builtin(builtin)));
        built_in.extend(Builtin::NAMED.into_iter().filter(|&(builtin, _)| builtin != Builtin::Negate).map(operator));
        let file = self.files.read(&Path::new(PRELUDE_FOLDER).join("intrinsics.fut"), span)?;
        self.scope.open(&built_in);
        let mut intrinsics = self.specs(&parse_specs(self.files.sources, file)?)?;
        for (name, member) in intrinsics.iter() {
            let name = name.clone();
            match member {
                Member::Term(Term::Value(value)) => {
                    let id = value.id;
                    let params = value.params.clone();
                    let ty = value.ty.clone();
                    self.emit(Declaration::Intrinsic { id, name, params, ty });
                }
                Member::Type(binding) => {
                    if let Some(id) = binding.declares {
                        self.emit(Declaration::IntrinsicType { id, name });
                    }
                }
                _ => {}
            }
        }
        intrinsics.extend(built_in.iter().cloned().chain([operator((Builtin::Negate, Builtin::Negate.name()))]));
        self.files.intrinsics = Rc::new(intrinsics);
        built_in.insert("intrinsics".into(), Member::module(Module::Structure(self.files.intrinsics.clone())));
        Ok(built_in)
    }

    pub(super) fn import(&mut self, name: &str, span: Span) -> Checked<Rc<Members>> {
        let folder = self.files.open.last().and_then(|importer| importer.parent()).unwrap_or(Path::new(""));
        let path = normalise(&folder.join(format!("{name}.fut")));
        if let Some(members) = self.files.checked.get(&path) {
            return Ok(members.clone());
        }
        if let Some(first) = self.files.open.iter().position(|open| *open == path) {
            let cycle = self.files.open[first..].iter().chain([&path]).map(|path| path.display().to_string());
            return Err(Diagnostic::error(Category::Module, span, "these imports form a cycle")
                .note(cycle.collect::<Vec<_>>().join(" imports ")));
        }
        let file = self.files.read(&path, span)?;
        self.file(path, file, Level::OtherFile)
    }

    /// Checks a file by itself: in a scope of its own, and outside any parametric module.
    fn file(&mut self, path: PathBuf, file: FileId, level: Level) -> Checked<Rc<Members>> {
        let declarations = parse_file(self.files.sources, file)?;
        self.files.open.push(path);
        let importer = (std::mem::take(&mut self.scope), self.output.split_off(1));
        self.scope.open(&self.files.built_in);
        if !self.files.is_in_prelude() {
            self.scope.open(&self.files.prelude);
        }
        let members = Rc::new(self.declarations(&declarations, level)?);
        self.scope = importer.0;
        self.output.extend(importer.1);
        self.files.checked.extend(self.files.open.pop().map(|path| (path, members.clone())));
        Ok(members)
    }
}
