//! Checks files, declarations and modules, and flattens them into one list of declarations.

mod files;
mod matching;
mod signature;

use std::rc::Rc;

use raido_syntax::ast::{self, Ident, ModuleKind};
use raido_syntax::{Category, Diagnostic, MAX_NESTING, Span};
use rustc_hash::FxHashSet;

use files::Files;
pub(crate) use files::{check_program, type_of};

use crate::Checked;
use crate::infer::{Inference, SelfReference};
use crate::scope::{FunctorType, Member, Members, Module, Scope, Space, TypeBinding, check_distinct};
use crate::solve::{Role, Solver};
use crate::tree::{Declaration, Entry, Functor};
use crate::ty::Id;
use crate::verify::{Speller, entry_point};

struct Checker<'a, 'input> {
    solver: Solver,
    scope: Scope,
    files: Files<'a, 'input>,
    /// The declarations of the program, then those of each parametric module that is being checked.
    output: Vec<Vec<Declaration>>,
    entries: Vec<Entry>,
    warnings: Vec<Diagnostic>,
    /// How many module expressions enclose the current one, across imports.
    depth: usize,
}

/// Where a list of declarations stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    MainFile,
    OtherFile,
    Module,
}

fn declared_name(declaration: &ast::Declaration) -> Option<(Space, &Ident)> {
    match declaration {
        ast::Declaration::Value(definition) => Some((Space::Term, &definition.name)),
        ast::Declaration::Module(name, _) => Some((Space::Term, name)),
        ast::Declaration::Type(head, _) => Some((Space::Type, &head.name)),
        ast::Declaration::Signature(name, _) => Some((Space::Signature, name)),
        ast::Declaration::Open(_) | ast::Declaration::Local(_) => None,
    }
}

impl Checker<'_, '_> {
    fn inference(&mut self) -> Inference<'_> {
        Inference::new(&mut self.solver, &mut self.scope, &mut self.warnings)
    }

    fn emit(&mut self, declaration: Declaration) {
        self.output.last_mut().expect("the program's own list stays").push(declaration);
    }

    /// Runs `check`, then takes the names that it binds out of scope.
    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let mark = self.scope.mark();
        let result = check(self);
        self.scope.restore(mark);
        result
    }

    /// Runs `check`, and gives what it emits as the body of a parametric module.
    fn functor_body<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<(T, Vec<Declaration>)> {
        self.output.push(Vec::new());
        let result = self.scoped(check)?;
        Ok((result, self.output.pop().unwrap_or_default()))
    }

    /// Checks declarations in order, and gives those that are not local.
    fn declarations(&mut self, declarations: &[ast::Declaration], level: Level) -> Checked<Members> {
        check_no_duplicates(declarations.iter().filter_map(declared_name))?;
        let mut exports = Members::default();
        for (position, declaration) in declarations.iter().enumerate() {
            self.declaration(declaration, level, Some(&mut exports))
                .map_err(|error| self.point_ahead(error, &declarations[position + 1..]))?;
        }
        Ok(exports)
    }

    /// If an error is about a name that only one of the `later` declarations defines, says so.
    fn point_ahead(&self, error: Diagnostic, later: &[ast::Declaration]) -> Diagnostic {
        let used = self.files.snippet(error.labels[0].span);
        let is_missing = |&(space, ident): &(Space, &Ident)| {
            ident.name.as_str() == used && self.scope.get(space, &ident.name).is_none()
        };
        match later.iter().filter_map(declared_name).find(is_missing) {
            Some((_, ident)) if error.category == Category::Name && error.labels.len() == 1 => {
                Diagnostic { notes: Vec::new(), ..error }
                    .label(ident.span, "it is defined here, but has to come before its use")
            }
            _ => error,
        }
    }

    fn declaration(
        &mut self,
        declaration: &ast::Declaration,
        level: Level,
        mut exports: Option<&mut Members>,
    ) -> Checked<()> {
        let members = match declaration {
            ast::Declaration::Local(inner) => return self.declaration(inner, level, None),
            ast::Declaration::Value(source) => vec![(source.name.name.clone(), self.value(source, level)?)],
            ast::Declaration::Type(head, ty) => {
                let binding = self.inference().abbreviation(head, ty)?;
                let parts = Speller { scope: &self.scope, params: &head.params }.ty(ty).parts;
                vec![(head.name.name.clone(), Member::Type(Rc::new(TypeBinding { parts, ..binding })))]
            }
            ast::Declaration::Signature(name, signature) => {
                vec![(name.name.clone(), Member::Signature(self.signature(signature)?))]
            }
            ast::Declaration::Module(name, module) => {
                let start = self.solver.next_id();
                let module = self.module(module)?;
                self.solver.qualify(&module, &name.name, start);
                vec![(name.name.clone(), Member::module(module))]
            }
            ast::Declaration::Open(module) => self.module(module)?.structure(module.span)?.iter().cloned().collect(),
        };
        for (name, member) in members {
            self.scope.bind(&name, member.clone());
            if let Some(exports) = &mut exports {
                exports.insert(name, member);
            }
        }
        Ok(())
    }

    fn value(&mut self, source: &ast::Definition, level: Level) -> Checked<Member> {
        let Ident { name, span } = &source.name;
        if source.is_entry && level == Level::Module {
            return Err(Diagnostic::error(Category::Module, *span, "an entry point cannot be inside a module")
                .note("define it with `def`, and name it in an `entry` at the top of the file"));
        }
        let is_operator = !name.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let own_name = match self.scope.get(Space::Term, name) {
            None => SelfReference::Certain,
            Some(_) if is_operator || self.files.is_in_prelude() => SelfReference::Unlikely,
            Some(_) => SelfReference::Likely,
        };
        let (definition, binding) = self.inference().top_level(source, own_name)?;
        let definition = Rc::new(definition);
        if level == Level::MainFile && (source.is_entry || self.files.is_entry_name(name)) {
            self.entries.push(entry_point(&mut self.solver, &self.scope, source, definition.clone())?);
        }
        self.emit(Declaration::Value(definition));
        Ok(Member::value(binding))
    }

    fn module(&mut self, module: &ast::Module) -> Checked<Module> {
        self.depth += 1;
        if self.depth > 2 * MAX_NESTING {
            let message = format!("modules and imports are nested more than {} deep", 2 * MAX_NESTING);
            return Err(Diagnostic::error(Category::Module, module.span, message));
        }
        let checked = match &module.kind {
            ModuleKind::Path(path) => {
                let named = self.scope.module(path)?;
                if self.files.is_intrinsics(&named) && !self.files.is_in_prelude() {
                    let error =
                        Diagnostic::error(Category::Module, module.span, "`intrinsics` cannot be used as a whole");
                    return Err(error.note("name its members one by one, as in `intrinsics.opaque`"));
                }
                named
            }
            ModuleKind::Import(name) => Module::Structure(self.import(name, module.span)?),
            ModuleKind::Structure(declarations) => {
                let members = self.scoped(|this| this.declarations(declarations, Level::Module))?;
                Module::Structure(Rc::new(members)).within_limits(module.span)?
            }
            ModuleKind::Ascribe(inner, source) => {
                let inner = self.module(inner)?;
                let signature = self.signature(source)?;
                let names = self.seal(&signature, &inner, module.span)?;
                self.solver.substitute_module(&signature, &names)
            }
            ModuleKind::Functor { param, signature, body } => self.functor(param, signature, body)?,
            ModuleKind::Apply(functor, argument) => {
                let Module::Functor(callee) = self.module(functor)? else {
                    let message = "this module is not parametric, so it takes no argument";
                    return Err(Diagnostic::error(Category::Module, functor.span, message));
                };
                let checked = self.module(argument)?;
                self.apply(&callee, &checked, argument.span)?
            }
        };
        self.depth -= 1;
        Ok(checked)
    }

    /// Brings the parameter of a parametric module, or of its type, into scope.
    fn bind_param(&mut self, name: Option<&Ident>, signature: &ast::Signature) -> Checked<Module> {
        let start = self.solver.next_id();
        let param = self.signature(signature)?;
        if let Some(Ident { name, .. }) = name {
            self.solver.qualify(&param, name, start);
            self.scope.bind(name, Member::module(param.clone()));
        }
        Ok(param)
    }

    fn functor(&mut self, name: &Ident, signature: &ast::Signature, body: &ast::Module) -> Checked<Module> {
        let ((param, result), body) =
            self.functor_body(|this| Ok((this.bind_param(Some(name), signature)?, this.module(body)?)))?;
        let mut mentioned = FxHashSet::default();
        self.solver.collect_mentions(&result, &mut mentioned);
        let mut results: Vec<Id> = body.iter().flat_map(declared_by).collect();
        results.retain(|id| mentioned.contains(id));
        let id = self.solver.invent(name.span, Role::Value);
        let params = param.declared();
        let functor = Functor { params: params.clone(), body, results: results.clone() };
        self.emit(Declaration::Functor { id, functor: Rc::new(functor) });
        Ok(Module::Functor(Rc::new(FunctorType { id, params, param, results, result })))
    }
}

fn declared_by(declaration: &Declaration) -> Vec<Id> {
    match declaration {
        Declaration::Value(definition) => [&[definition.id], definition.binds.as_slice()].concat(),
        Declaration::Apply { results, .. } => results.clone(),
        Declaration::Type { id, .. }
        | Declaration::Intrinsic { id, .. }
        | Declaration::IntrinsicType { id, .. }
        | Declaration::Functor { id, .. } => vec![*id],
    }
}

fn check_no_duplicates<'a>(names: impl Iterator<Item = (Space, &'a Ident)> + Clone) -> Checked<()> {
    let spaces = [(Space::Term, "name"), (Space::Type, "type"), (Space::Signature, "module type")];
    spaces.into_iter().try_for_each(|(space, what)| {
        check_distinct(names.clone().filter(|(other, _)| *other == space).map(|(_, name)| name), what)
    })
}

impl Module {
    /// Refuses a module that doubling has made too large to go through.
    fn within_limits(self, span: Span) -> Checked<Module> {
        const MAX_MEMBERS: usize = 1_000_000;
        /// About what a copy of one costs, with its tables.
        const NAMES_FOR_A_MODULE: usize = 20;
        fn spend(module: &Module, depth: usize, budget: usize) -> Option<usize> {
            let (depth, budget) = (depth.checked_sub(1)?, budget.checked_sub(NAMES_FOR_A_MODULE)?);
            match module {
                Module::Functor(functor) => spend(&functor.result, depth, spend(&functor.param, depth, budget)?),
                Module::Structure(members) => members.iter().try_fold(budget, |budget, (_, member)| {
                    let budget = budget.checked_sub(1)?;
                    member.inner_module().map_or(Some(budget), |inner| spend(inner, depth, budget))
                }),
            }
        }
        match spend(&self, MAX_NESTING, MAX_MEMBERS) {
            Some(_) => Ok(self),
            None => Err(Diagnostic::error(Category::Module, span, "this module is too large")
                .note(format!("a module may hold {MAX_MEMBERS} names, nested {MAX_NESTING} levels deep"))
                .note(format!("each module within it counts as {NAMES_FOR_A_MODULE} names"))),
        }
    }
}
