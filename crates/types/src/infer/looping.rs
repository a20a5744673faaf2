//! Infers the types of loops, and which of their sizes change from iteration to iteration.
//!
//! The body is checked with a variable for each size of the parameter. A variable that the body
//! solves is fixed. Of the rest, the largest set that the body maps back to its initial values is
//! invariant, and the others vary: they are unknown sizes, inside the loop and after it.

use raido_syntax::ast;
use raido_syntax::{Category, Diagnostic, Span};

use super::Inference;
use crate::Checked;
use crate::solve::{Printer, Replacement, Role, Substitution, size_named};
use crate::tree::{Exp, ExpKind, Loop, LoopForm};
use crate::ty::{Id, Liftedness, Size};

const INITIAL_MISFIT: &str = "the initial value does not fit the loop's parameter";
const BODY_MISFIT: &str = "the body's value does not fit the loop's parameter";

/// A size of the loop's parameter, with its value before the first iteration and after any one.
struct Dimension {
    id: Id,
    initial: Size,
    next: Size,
}

impl Inference<'_> {
    pub(super) fn repetition(&mut self, source: &ast::Loop, span: Span) -> Checked<Exp> {
        let initial = self.exp(&source.initial)?;
        self.limit(&initial.ty, Liftedness::SizeLifted, initial.span, "a loop's parameter")?;
        let control = match &source.form {
            ast::LoopForm::For { bound, .. } => {
                Some(self.signed_exp(bound, "a loop's bound must be a signed integer")?)
            }
            ast::LoopForm::ForIn { array, .. } => Some(self.exp(array)?),
            ast::LoopForm::While(_) => None,
        };
        let start = self.solver.next_id();
        let (ty, _) = self.solver.loosen(&initial.ty);
        let param = self.pattern_for(&source.param, (&ty, initial.span))?;
        let form = self.loop_form(&source.form, control)?;
        let body = self.guarded(|this| this.exp(&source.body))?;
        let mut repetition = Loop { sizes: Vec::new(), param, initial, form, body };
        repetition.sizes = self.varying_sizes(&repetition, start)?;

        let role = Role::Unknown("this loop's result");
        let binds: Vec<Id> = repetition.sizes.iter().map(|_| self.solver.invent(span, role.clone())).collect();
        let ty = self.solver.substitute(&repetition.param.ty, &Substitution::renaming(&repetition.sizes, &binds));
        Ok(Exp { kind: ExpKind::Loop(Box::new(repetition)), ty, binds, span })
    }

    /// `control` is the bound or array, which is checked before the parameter is in scope.
    fn loop_form(&mut self, form: &ast::LoopForm, control: Option<Exp>) -> Checked<LoopForm> {
        match (form, control) {
            (ast::LoopForm::For { counter, .. }, Some(bound)) => {
                let counter = self.declare_local(counter)?;
                self.bind(counter, bound.ty.clone());
                Ok(LoopForm::For { counter, bound })
            }
            (ast::LoopForm::ForIn { element, .. }, Some(array)) => {
                let (_, ty) = self.array_type(&array.ty, array.span, "`for ... in` needs an array")?;
                Ok(LoopForm::ForIn { element: self.pattern_for(element, (&ty, array.span))?, array })
            }
            (ast::LoopForm::While(condition), _) => self.condition(condition).map(LoopForm::While),
            (_, None) => unreachable!("a `for` loop has a bound or an array"),
        }
    }

    /// Whether `id` is a size that is unsolved, and that nothing before the loop depends on.
    fn is_open(&self, id: Id, start: Id) -> bool {
        self.solver.is_free_size(id) && self.solver.level(id) >= Some(start)
    }

    fn varying_sizes(&mut self, repetition: &Loop, start: Id) -> Checked<Vec<Id>> {
        let Loop { param, initial, body, .. } = repetition;
        let mut ids = self.solver.survey(&param.ty).free;
        ids.retain(|&id| self.is_open(id, start));
        ids.sort();
        ids.dedup();
        let initials = self.values_of(&ids, repetition, initial, INITIAL_MISFIT)?;
        let nexts = self.values_of(&ids, repetition, body, BODY_MISFIT)?;
        self.check_contained(repetition, start)?;
        let dimensions = ids.iter().zip(initials).zip(nexts);
        let mut invariant: Vec<_> = dimensions.map(|((&id, initial), next)| Dimension { id, initial, next }).collect();
        for Dimension { id, next, .. } in &invariant {
            // A size that the body leaves open, as `rep` does, stays as it is.
            if self.solver.as_free_size(next).is_some_and(|free| !ids.contains(&free) && self.is_open(free, start)) {
                self.solver.try_equate(&size_named(*id, param.span), next, self.solver.next_id());
            }
        }
        let mut varying = Vec::new();
        loop {
            let initially: Substitution =
                invariant.iter().map(|d| (d.id, Replacement::Size(d.initial.clone()))).collect();
            let changes = |d: &mut Dimension| {
                self.is_open(d.id, start)
                    && !self.solver.same_size(&self.solver.substitute_size(&d.next, &initially), &d.initial)
            };
            let known = varying.len();
            varying.extend(invariant.extract_if(.., changes).map(|dimension| dimension.id));
            if varying.len() == known {
                break;
            }
        }
        for &id in &varying {
            self.solver[id].span = param.span;
            self.solver[id].role = Role::Unknown("this parameter, which changes with each iteration");
        }
        self.fix_sizes(invariant.iter().map(|d| (d.id, &d.initial)), repetition, initial, INITIAL_MISFIT)?;
        self.fix_sizes(invariant.iter().map(|d| (d.id, &d.next)), repetition, body, BODY_MISFIT)?;
        Ok(varying)
    }

    /// The sizes that a value has in the places where the loop's parameter has `ids`.
    fn values_of(&mut self, ids: &[Id], repetition: &Loop, value: &Exp, message: &str) -> Checked<Vec<Size>> {
        let param = &repetition.param;
        let any: Vec<Id> = ids.iter().map(|_| self.solver.free_size_id(value.span)).collect();
        let ty = self.solver.substitute(&param.ty, &Substitution::renaming(ids, &any));
        self.require_because((&ty, param.span), (&value.ty, value.result().span), message)?;
        Ok(any.into_iter().map(|id| size_named(id, value.span)).collect())
    }

    fn fix_sizes<'s>(
        &mut self,
        sizes: impl Iterator<Item = (Id, &'s Size)>,
        repetition: &Loop,
        value: &Exp,
        message: &str,
    ) -> Checked<()> {
        for (id, size) in sizes {
            if let Err(clash) = self.solver.unify_sizes(&size_named(id, value.span), size) {
                let types = [&repetition.param.ty, &value.ty];
                return Err(self.solver.mismatch(&clash, types, value.result().span, message));
            }
        }
        Ok(())
    }

    /// Refuses a parameter whose type needs a size that only exists inside the body.
    fn check_contained(&self, repetition: &Loop, start: Id) -> Checked<()> {
        let survey = self.solver.survey(&repetition.param.ty);
        let is_inner = |id: &Id| self.solver.is_local(*id, start);
        let Some(id) = survey.visible().find(is_inner) else { return Ok(()) };
        let message = "this parameter would need a size that is made inside the loop";
        let error = Diagnostic::error(Category::Size, repetition.param.span, message);
        Err(Printer::new(self.solver).size_origin(&size_named(id, repetition.param.span), error))
    }
}
