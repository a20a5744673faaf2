//! Module types, and the operations that go through every member of a module.

use std::rc::Rc;

use raido_syntax::ast::{self, SignatureKind, Spec};
use raido_syntax::{Category, Diagnostic, Name};
use rustc_hash::FxHashSet;

use super::matching::same_parameters;
use super::{Checker, check_no_duplicates};
use crate::Checked;
use crate::scope::{FunctorType, Member, Members, Module, Space, Term, TypeBinding, ValueBinding};
use crate::solve::{Replacement, Role, Solver, Substitution};
use crate::ty::{Id, Type};

impl Checker<'_, '_> {
    /// A module type, whose abstract types, values and functors all have new ids.
    pub(super) fn signature(&mut self, signature: &ast::Signature) -> Checked<Module> {
        match &signature.kind {
            SignatureKind::Path(path) => Ok(self.solver.refresh(&self.scope.signature(path)?).0),
            SignatureKind::Specs(specs) => {
                Module::Structure(Rc::new(self.scoped(|this| this.specs(specs))?)).within_limits(signature.span)
            }
            SignatureKind::With { base, path, params, definition } => {
                let base = self.signature(base)?;
                let new = self.inference().type_function(path.last(), params, definition)?;
                self.refine(&base, path, new)
            }
            SignatureKind::Functor { name, param, result } => self.scoped(|this| {
                let param = this.bind_param(name.as_ref(), param)?;
                let result = this.signature(result)?;
                let id = this.solver.invent(signature.span, Role::Value);
                let functor = FunctorType { id, params: param.declared(), param, results: result.declared(), result };
                Module::Functor(Rc::new(functor)).within_limits(signature.span)
            }),
        }
    }

    pub(super) fn specs(&mut self, specs: &[Spec]) -> Checked<Members> {
        check_no_duplicates(specs.iter().filter_map(|spec| match spec {
            Spec::Value { name, .. } | Spec::Module(name, _) => Some((Space::Term, name)),
            Spec::Type(head, _) => Some((Space::Type, &head.name)),
            Spec::Include(_) => None,
        }))?;
        let mut members = Members::default();
        for spec in specs {
            for (name, member) in self.spec(spec, &members)? {
                self.scope.bind(&name, member.clone());
                if let (Some(Member::Type(old)), Member::Type(new)) = (members.get(Space::Type, &name), &member)
                    && let Some(id) = old.declares.filter(|_| same_parameters(old, new))
                {
                    // A module has only one type of this name, so both specs are about it.
                    if self.solver.survey(&new.definition).free.contains(&id) {
                        continue;
                    }
                    let substitution = [(id, new.as_replacement())].into_iter().collect();
                    members = self.solver.substitute_members(&members, &substitution);
                }
                members.insert(name, member);
            }
        }
        Ok(members)
    }

    fn spec(&mut self, spec: &Spec, earlier: &Members) -> Checked<Vec<(Name, Member)>> {
        let (name, member) = match spec {
            Spec::Value { name, type_params, ty } => {
                (name, Member::value(self.inference().value_spec(name, type_params, ty)?))
            }
            Spec::Type(head, None) => (&head.name, Member::Type(Rc::new(self.inference().abstract_type(head)?))),
            Spec::Type(head, Some(ty)) => (&head.name, Member::Type(Rc::new(self.inference().abbreviation(head, ty)?))),
            Spec::Module(name, signature) => (name, Member::module(self.signature(signature)?)),
            Spec::Include(signature) => {
                let included = self.signature(signature)?.structure(signature.span)?.clone();
                for (name, member) in included.iter() {
                    if member.space() == Space::Type && earlier.get(Space::Type, name).is_some() {
                        let message = format!("this inclusion shadows the type `{name}`");
                        self.warnings.push(Diagnostic::warning(Category::Module, signature.span, message));
                    }
                }
                return Ok(included.iter().cloned().collect());
            }
        };
        Ok(vec![(name.name.clone(), member)])
    }

    /// `base with path = new`
    fn refine(&mut self, base: &Module, path: &ast::Path, new: TypeBinding) -> Checked<Module> {
        let fault = |text: &str| Diagnostic::error(Category::Module, path.span(), format!("`{path}` {text}"));
        let mut members = base.structure(path.span())?;
        for qualifier in path.qualifiers() {
            let inner = members.get(Space::Term, &qualifier.name).and_then(Member::inner_module);
            members = inner.ok_or_else(|| fault("is not in the module type"))?.structure(qualifier.span)?;
        }
        let Some(Member::Type(old)) = members.get(Space::Type, &path.last().name) else {
            return Err(fault("is not a type of the module type"));
        };
        let Some(id) = old.declares else {
            return Err(fault("is not abstract, so it cannot be refined").label(old.span, "it is specified here"));
        };
        if !same_parameters(old, &new) {
            return Err(fault("has other parameters in the module type").label(old.span, "it is specified here"));
        }
        Ok(self.solver.substitute_module(base, &[(id, new.as_replacement())].into_iter().collect()))
    }
}

impl TypeBinding {
    pub(super) fn as_replacement(&self) -> Replacement {
        Replacement::Type(self.params.clone(), self.definition.clone())
    }
}

impl Module {
    /// The abstract types, values and functors that a module type declares.
    pub(super) fn declared(&self) -> Vec<Id> {
        let members = match self {
            Module::Functor(functor) => return vec![functor.id],
            Module::Structure(members) => members,
        };
        let mut ids = Vec::new();
        for (_, member) in members.iter() {
            match member {
                Member::Term(Term::Value(value)) => ids.push(value.id),
                Member::Term(Term::Module(inner)) => ids.extend(inner.declared()),
                Member::Type(binding) => ids.extend(binding.declares),
                Member::Term(Term::Builtin(_)) | Member::Signature(_) => {}
            }
        }
        ids
    }
}

impl Solver {
    /// A copy of a module type that declares new ids, and the renaming that made it.
    pub(super) fn refresh(&mut self, signature: &Module) -> (Module, Substitution) {
        let renaming = signature.declared().into_iter().map(|id| (id, Replacement::Id(self.duplicate(id)))).collect();
        (self.substitute_module(signature, &renaming), renaming)
    }

    pub(super) fn substitute_module(&self, module: &Module, substitution: &Substitution) -> Module {
        match module {
            Module::Structure(members) => Module::Structure(Rc::new(self.substitute_members(members, substitution))),
            Module::Functor(functor) => Module::Functor(Rc::new(self.substitute_functor(functor, substitution))),
        }
    }

    pub(super) fn substitute_functor(&self, functor: &FunctorType, substitution: &Substitution) -> FunctorType {
        FunctorType {
            id: substitution.rename(functor.id),
            params: functor.params.clone(),
            param: self.substitute_module(&functor.param, substitution),
            results: functor.results.clone(),
            result: self.substitute_module(&functor.result, substitution),
        }
    }

    fn substitute_members(&self, members: &Members, substitution: &Substitution) -> Members {
        members.map(|member| match member {
            Member::Term(Term::Value(value)) => Member::value(ValueBinding {
                id: substitution.rename(value.id),
                params: value.params.clone(),
                ty: self.substitute(&value.ty, substitution),
                span: value.span,
            }),
            Member::Term(Term::Builtin(_)) => member.clone(),
            Member::Term(Term::Module(inner)) => Member::module(self.substitute_module(inner, substitution)),
            Member::Signature(inner) => Member::Signature(self.substitute_module(inner, substitution)),
            Member::Type(binding) => {
                let mut new = TypeBinding::clone(binding);
                new.definition = self.substitute(&binding.definition, substitution);
                new.declares = binding.declares.map(|id| substitution.rename(id));
                if let Some(Replacement::Type(..)) = binding.declares.and_then(|id| substitution.get(id)) {
                    (new.declares, new.liftedness) = (None, new.liftedness.min(self.liftedness(&new.definition)));
                }
                Member::Type(Rc::new(new))
            }
        })
    }

    /// Adds every id that the type of a module refers to.
    pub(super) fn collect_mentions(&self, module: &Module, ids: &mut FxHashSet<Id>) {
        let members = match module {
            Module::Structure(members) => members,
            Module::Functor(functor) => {
                ids.insert(functor.id);
                self.collect_mentions(&functor.param, ids);
                return self.collect_mentions(&functor.result, ids);
            }
        };
        for (_, member) in members.iter() {
            match member {
                Member::Term(Term::Value(value)) => ids.extend(self.survey(&value.ty).all().chain([value.id])),
                Member::Type(binding) => ids.extend(self.survey(&binding.definition).all()),
                Member::Term(Term::Module(inner)) | Member::Signature(inner) => self.collect_mentions(inner, ids),
                Member::Term(Term::Builtin(_)) => {}
            }
        }
    }

    /// Names the abstract types made from `start` on by their paths, for the sake of messages.
    pub(super) fn qualify(&mut self, module: &Module, path: &str, start: Id) {
        let Module::Structure(members) = module else { return };
        // In reverse, so that the first name of a type is the one that stays.
        for (name, member) in members.iter().rev() {
            match member {
                Member::Term(Term::Module(inner)) => self.qualify(inner, &format!("{path}.{name}"), start),
                Member::Type(binding) => {
                    if let Type::Named(id, _) = binding.definition
                        && id >= start
                        && matches!(self[id].role, Role::Abstract(_))
                    {
                        self[id].name = format!("{path}.{name}").as_str().into();
                    }
                }
                _ => {}
            }
        }
    }
}
