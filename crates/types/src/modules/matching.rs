//! Matches a module against a module type, for ascription and for application.
//!
//! Matching gives each id that the module type declares a meaning. Where a value or a functor is
//! more general than its spec, that meaning is an *adapter*: a declaration, emitted here, that has
//! the spec's parameters and instantiates the implementation.

use std::rc::Rc;

use raido_syntax::{Category, Diagnostic, Name, Span};

use super::Checker;
use crate::Checked;
use crate::advice::suggestion;
use crate::scope::{FunctorType, Member, Module, Term, TypeBinding, ValueBinding};
use crate::solve::{Clash, Printer, Replacement, Role, Substitution};
use crate::tree::{Declaration, Definition, Functor};
use crate::ty::{Id, Liftedness, Stars, Type, TypeParam};

/// The members of a module, each with the spec that it must meet and its path.
#[derive(Default)]
struct Pairing {
    /// What stands for each value and functor that the module type declares.
    names: Substitution,
    abstract_types: Vec<(Id, Rc<TypeBinding>)>,
    obligations: Vec<(String, Obligation)>,
}

enum Obligation {
    Type { spec: Rc<TypeBinding>, actual: Rc<TypeBinding> },
    Value { spec: Rc<ValueBinding>, actual: Term, adapter: Option<Id> },
    Functor { spec: Rc<FunctorType>, actual: Rc<FunctorType>, adapter: Id },
}

impl Pairing {
    /// `names`, and the definition of each abstract type.
    fn meanings(&self) -> Substitution {
        let mut meanings = self.names.clone();
        meanings.extend(self.abstract_types.iter().map(|(id, actual)| (*id, actual.as_replacement())));
        meanings
    }
}

/// Whether `actual` takes every list of arguments that `spec` does.
pub(super) fn same_parameters(spec: &TypeBinding, actual: &TypeBinding) -> bool {
    spec.params.len() == actual.params.len()
        && spec.params.iter().zip(&actual.params).all(|pair| match pair {
            (TypeParam::Size(_), TypeParam::Size(_)) => true,
            (TypeParam::Type(_, spec), TypeParam::Type(_, actual)) => spec <= actual,
            _ => false,
        })
}

fn error(span: Span, message: String) -> Diagnostic {
    Diagnostic::error(Category::Module, span, message)
}

const SPECIFIED: &str = "the module type specifies it here";

impl Checker<'_, '_> {
    /// Defines the abstract types of a module type as those of a module, and gives the ids that
    /// stand for its values and functors.
    pub(super) fn seal(&mut self, signature: &Module, module: &Module, span: Span) -> Checked<Substitution> {
        let pairing = self.match_module(signature, module, span)?;
        self.check_constants_have_sizes(&pairing, span)?;
        for (id, actual) in &pairing.abstract_types {
            self.define_type(*id, actual);
        }
        Ok(pairing.names)
    }

    pub(super) fn apply(&mut self, functor: &FunctorType, argument: &Module, span: Span) -> Checked<Module> {
        let mut pairing = self.match_module(&functor.param, argument, span)?;
        let mut meanings = pairing.meanings();
        for (param, actual) in &pairing.abstract_types {
            let id = self.solver.duplicate(*param);
            self.define_type(id, actual);
            pairing.names.insert(*param, Replacement::Id(id));
        }
        let arguments = functor.params.iter().map(|&param| pairing.names.rename(param)).collect();
        let results: Vec<Id> = functor.results.iter().map(|&id| self.solver.duplicate(id)).collect();
        meanings.extend(functor.results.iter().zip(&results).map(|(&old, &new)| (old, Replacement::Id(new))));
        self.emit(Declaration::Apply { functor: functor.id, arguments, results });
        Ok(self.solver.substitute_module(&functor.result, &meanings))
    }

    fn define_type(&mut self, id: Id, actual: &TypeBinding) {
        self.emit(Declaration::Type { id, params: actual.params.clone(), definition: actual.definition.clone() });
    }

    fn match_module(&mut self, signature: &Module, module: &Module, span: Span) -> Checked<Pairing> {
        let mut pairing = Pairing::default();
        self.pair(signature, module, "", span, &mut pairing)?;
        let meanings = pairing.meanings();
        for (path, obligation) in &pairing.obligations {
            match obligation {
                Obligation::Type { spec, actual } => self.match_type(spec, actual, &meanings, path)?,
                Obligation::Value { spec, actual, adapter } => {
                    self.match_value(spec, actual, *adapter, &meanings, (path, span))?;
                }
                Obligation::Functor { spec, actual, adapter } => {
                    let spec = self.solver.substitute_functor(spec, &meanings);
                    self.match_functor(&spec, actual, *adapter, span)?;
                }
            }
        }
        Ok(pairing)
    }

    /// Finds the member for each spec. `prefix` is the path of the module so far.
    fn pair(
        &mut self,
        signature: &Module,
        module: &Module,
        prefix: &str,
        span: Span,
        pairing: &mut Pairing,
    ) -> Checked<()> {
        let (specs, members) = match (signature, module) {
            (Module::Structure(specs), Module::Structure(members)) => (specs, members),
            (Module::Functor(spec), Module::Functor(actual)) => {
                let (spec, actual, adapter) = (spec.clone(), actual.clone(), self.solver.duplicate(spec.id));
                pairing.names.insert(spec.id, Replacement::Id(adapter));
                pairing.obligations.push((String::new(), Obligation::Functor { spec, actual, adapter }));
                return Ok(());
            }
            _ => {
                let name = prefix.strip_suffix('.').map_or("this module".to_owned(), |path| format!("`{path}`"));
                let not = if matches!(module, Module::Functor(_)) { " not" } else { "" };
                return Err(error(span, format!("the module type says that {name} must{not} be parametric")));
            }
        };
        for (name, spec) in specs.iter() {
            let path = [prefix, name].concat();
            let obligation = match (spec, members.get(spec.space(), name)) {
                (Member::Term(Term::Module(spec)), Some(Member::Term(Term::Module(actual)))) => {
                    self.pair(spec, actual, &(path + "."), span, pairing)?;
                    continue;
                }
                (Member::Type(spec), Some(Member::Type(actual))) => {
                    if !same_parameters(spec, actual) {
                        let message = format!("the type `{path}` has other parameters than in the module type");
                        return Err(error(actual.span, message).label(spec.span, SPECIFIED));
                    }
                    pairing.abstract_types.extend(spec.declares.map(|id| (id, actual.clone())));
                    Obligation::Type { spec: spec.clone(), actual: actual.clone() }
                }
                (Member::Term(Term::Value(spec)), Some(Member::Term(actual @ (Term::Value(_) | Term::Builtin(_))))) => {
                    let (id, is_adapter) = match actual {
                        Term::Value(value) if value.params.is_empty() && spec.params.is_empty() => (value.id, false),
                        _ => (self.solver.duplicate(spec.id), true),
                    };
                    pairing.names.insert(spec.id, Replacement::Id(id));
                    Obligation::Value { spec: spec.clone(), actual: actual.clone(), adapter: is_adapter.then_some(id) }
                }
                _ => return Err(missing(spec, name, &path, members.names(spec.space()), span)),
            };
            pairing.obligations.push((path, obligation));
        }
        Ok(())
    }

    fn match_type(
        &mut self,
        spec: &TypeBinding,
        actual: &TypeBinding,
        meanings: &Substitution,
        path: &str,
    ) -> Checked<()> {
        if spec.declares.is_some() {
            return self.match_abstract_type(spec, actual, path).map_err(|error| error.label(spec.span, SPECIFIED));
        }
        let arguments: Vec<_> = spec.params.iter().map(|param| param.as_argument(spec.span)).collect();
        let expected = self.solver.substitute(&spec.definition, meanings);
        let found = self.solver.substitute(&actual.definition, &Substitution::of_arguments(&actual.params, &arguments));
        let result = self.solver.unify(&expected, &found).and_then(|()| self.solver.unify(&found, &expected));
        result.map_err(|clash| {
            self.misfit(&clash, [&expected, &found], [spec.span, actual.span], &format!("the type `{path}`"))
        })
    }

    fn match_abstract_type(&mut self, spec: &TypeBinding, actual: &TypeBinding, path: &str) -> Checked<()> {
        let liftedness = if actual.definition.has_function() { Liftedness::Lifted } else { actual.liftedness };
        if liftedness > spec.liftedness {
            let keyword = if liftedness == Liftedness::Lifted { "type^" } else { "type~" };
            let message = format!("the type `{path}` is more lifted than the module type allows");
            return Err(error(actual.span, message).here(format!("this needs `{keyword}` in the module type")));
        }
        let sizes: Vec<Id> = actual.params.iter().filter_map(|param| param.as_size()).collect();
        match self.solver.first_unwitnessed(&sizes, &actual.definition) {
            None => Ok(()),
            Some(id) => {
                let message =
                    format!("each size parameter of the abstract type `{path}` must be the length of an array");
                Err(error(self.solver[id].span, message).here("no value would reveal this size"))
            }
        }
    }

    fn match_value(
        &mut self,
        spec: &ValueBinding,
        actual: &Term,
        adapter: Option<Id>,
        meanings: &Substitution,
        (path, span): (&str, Span),
    ) -> Checked<()> {
        let place = if let Term::Value(value) = actual { value.span } else { span };
        let ty = self.solver.substitute(&spec.ty, meanings);
        // A parameter of a size-lifted type may come with any sizes.
        let expected = match ty {
            Type::Function(_) => self.solver.open(&ty, true, &mut |solver, span| solver.invent(span, Role::Value)),
            _ => ty.clone(),
        };
        let mut inference = self.inference();
        let mut body = inference.solver.instantiate(actual, place);
        if let Err(clash) = inference.solver.unify_declared(&expected, &body.ty) {
            return Err(self.misfit(&clash, [&expected, &body.ty], [spec.span, place], &format!("`{path}`")));
        }
        inference.settle(&[])?;
        if let Some(id) = adapter {
            self.solver.resolve_exp(&mut body);
            self.emit(Declaration::Value(Rc::new(Definition {
                id,
                type_params: spec.params.clone(),
                params: Vec::new(),
                result: ty,
                fresh: Stars::None,
                body,
                binds: Vec::new(),
                recursive: false,
                attributes: Vec::new(),
                span: place,
            })));
        }
        Ok(())
    }

    fn misfit(&self, clash: &Clash, types: [&Type; 2], [spec, actual]: [Span; 2], what: &str) -> Diagnostic {
        let error = self.solver.mismatch(clash, types, actual, format!("{what} does not fit the module type"));
        Diagnostic { category: Category::Module, ..error }.label(spec, SPECIFIED)
    }

    /// The adapter takes what the spec's parameter offers, applies the functor, and seals the result.
    fn match_functor(&mut self, spec: &FunctorType, actual: &FunctorType, id: Id, span: Span) -> Checked<()> {
        let (param, inputs) = self.solver.refresh(&spec.param);
        let (result, outputs) = self.solver.refresh(&self.solver.substitute_module(&spec.result, &inputs));
        let (names, body) = self.functor_body(|this| {
            let applied = this.apply(actual, &param, span)?;
            this.seal(&result, &applied, span)
        })?;
        let params = spec.params.iter().map(|&id| inputs.rename(id)).collect();
        let results = spec.results.iter().map(|&id| names.rename(outputs.rename(id))).collect();
        self.emit(Declaration::Functor { id, functor: Rc::new(Functor { params, body, results }) });
        Ok(())
    }

    /// Refuses to hide the sizes of a constant behind a size-lifted abstract type.
    fn check_constants_have_sizes(&self, pairing: &Pairing, span: Span) -> Checked<()> {
        let is_sizeless = |actual: &TypeBinding| self.solver.has_existentials(&actual.definition, false);
        let hiding: Vec<Id> =
            pairing.abstract_types.iter().filter(|(_, actual)| is_sizeless(actual)).map(|pair| pair.0).collect();
        for (path, obligation) in &pairing.obligations {
            if let Obligation::Value { spec, .. } = obligation
                && spec.ty.has_component(&|ty| matches!(ty, Type::Named(id, _) if hiding.contains(id)))
            {
                let shown = Printer::new(&self.solver).ty(&spec.ty);
                return Err(error(span, format!("the constant `{path}` would have sizes that nothing names"))
                    .label(spec.span, format!("its type `{shown}` is defined with existential sizes"))
                    .note("make it a function that takes `()`"));
            }
        }
        Ok(())
    }
}

fn missing<'a>(
    spec: &Member,
    name: &Name,
    path: &str,
    present: impl Iterator<Item = &'a Name>,
    span: Span,
) -> Diagnostic {
    let (what, place) = match spec {
        Member::Type(binding) => ("type", Some(binding.span)),
        Member::Term(Term::Value(value)) => ("value", Some(value.span)),
        _ => ("module", None),
    };
    let error = error(span, format!("this module lacks the {what} `{path}`")).notes(suggestion(name, present, ""));
    place.into_iter().fold(error, |error, place| error.label(place, SPECIFIED))
}
