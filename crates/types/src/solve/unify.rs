//! Unification of types and of sizes.
//!
//! It has a direction: a value of the *actual* type must be usable where the *expected* type is
//! wanted. So an expected existential size accepts any size, while an actual one equals nothing
//! else, and a function that observes its argument can stand in for one that consumes it.

use std::rc::Rc;

use super::constraint::pair_payloads;
use super::survey::{MAX_TYPE_WEIGHT, Survey};
use super::{Clash, Role, Shape, Solver, Substitution, constant};
use crate::tree::Exp;
use crate::ty::{FunctionType, Id, Liftedness, Type, TypeArg};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Expected,
    Actual,
}

pub(super) struct Unifier<'a> {
    pub solver: &'a mut Solver,
    /// Variables from this level on were made by this unification.
    start: Id,
    /// Sizes that the two types bind, which older variables may not mention.
    bound: Vec<Id>,
    /// No variable may come to mention a value or unknown size from this id on.
    forbidden: Option<Id>,
    /// Whether a result that is expected to be free of aliases must be declared so.
    compares_freshness: bool,
    /// The size variables solved so far, with their levels.
    trail: Vec<(Id, Id)>,
    /// How many pairs of types have been compared.
    steps: usize,
}

impl Solver {
    fn unifier(&mut self) -> Unifier<'_> {
        let start = self.next_id();
        let bound = Vec::new();
        let trail = Vec::new();
        let forbidden = None;
        Unifier { solver: self, start, bound, forbidden, compares_freshness: false, trail, steps: 0 }
    }

    pub fn unify(&mut self, expected: &Type, actual: &Type) -> Result<(), Clash> {
        self.unifier().types(expected, actual)
    }

    /// Unifies types whose stars are all settled, as they are in modules.
    pub fn unify_declared(&mut self, expected: &Type, actual: &Type) -> Result<(), Clash> {
        Unifier { compares_freshness: true, ..self.unifier() }.types(expected, actual)
    }

    pub fn unify_sizes(&mut self, expected: &Exp, actual: &Exp) -> Result<(), Clash> {
        self.unifier().sizes(expected, actual)
    }

    /// Makes two sizes equal if that needs nothing local from `start` on, or else changes nothing.
    pub fn try_equate(&mut self, a: &Exp, b: &Exp, start: Id) -> bool {
        let mut unifier = Unifier { forbidden: Some(start), ..self.unifier() };
        let succeeded = unifier.sizes(a, b).is_ok();
        if !succeeded {
            for (id, level) in unifier.trail {
                self[id].role = Role::FreeSize { level };
            }
        }
        succeeded
    }
}

impl Unifier<'_> {
    pub(super) fn types(&mut self, expected: &Type, actual: &Type) -> Result<(), Clash> {
        self.steps += 1;
        if self.steps > 2 * MAX_TYPE_WEIGHT {
            return Err(Clash::TooLarge);
        }
        let expected = self.solver.head(expected).clone();
        let actual = self.solver.head(actual).clone();
        match (self.solver.as_free_type(&expected), self.solver.as_free_type(&actual)) {
            (Some(a), Some(b)) if a == b => Ok(()),
            // The older variable stays, which keeps chains of solutions short.
            (Some(a), Some(b)) if a < b => self.solve_type(b, expected, Side::Actual),
            (Some(id), _) => self.solve_type(id, actual, Side::Expected),
            (None, Some(id)) if self.may_be_existential(id) || !matches!(expected, Type::Exists(..)) => {
                self.solve_type(id, expected, Side::Actual)
            }
            (None, _) => self.structures(&expected, &actual),
        }
    }

    fn may_be_existential(&self, variable: Id) -> bool {
        matches!(&self.solver[variable].role, Role::FreeType { constraint, .. }
            if constraint.liftedness() > Liftedness::Unlifted && matches!(constraint.shape, Shape::Any))
    }

    fn structures(&mut self, expected: &Type, actual: &Type) -> Result<(), Clash> {
        let mismatch = || Clash::Types(expected.clone(), actual.clone());
        match (expected, actual) {
            (Type::Primitive(a), Type::Primitive(b)) if a == b => Ok(()),
            (Type::Record(a), Type::Record(b)) if Rc::ptr_eq(a, b) => Ok(()),
            (Type::Sum(a), Type::Sum(b)) if Rc::ptr_eq(a, b) => Ok(()),
            (_, Type::Exists(..)) => {
                let actual = self.skolemise(actual);
                self.types(expected, &actual)
            }
            (Type::Exists(sizes, body), _) => {
                let solver = &mut *self.solver;
                let any: Vec<Id> = sizes.iter().map(|&id| solver.free_size_id(solver[id].span)).collect();
                let body = solver.substitute(body, &Substitution::renaming(sizes, &any));
                self.types(&body, actual)
            }
            (Type::Array(a, a_element), Type::Array(b, b_element)) => {
                self.types(a_element, b_element)?;
                self.sizes(a, b)
            }
            (Type::Record(a), Type::Record(b)) if a.iter().map(|f| &f.0).eq(b.iter().map(|f| &f.0)) => {
                a.iter().zip(b.iter()).try_for_each(|(a, b)| self.types(&a.1, &b.1))
            }
            (Type::Sum(a), Type::Sum(b)) if a.iter().map(|c| &c.0).eq(b.iter().map(|c| &c.0)) => {
                for (a, b) in a.iter().zip(b.iter()) {
                    let pairs = pair_payloads(&a.1, &b.1).ok_or_else(mismatch)?;
                    pairs.iter().try_for_each(|(a, b)| self.types(a, b))?;
                }
                Ok(())
            }
            (Type::Function(a), Type::Function(b)) => self.functions(a, b),
            (Type::Named(a, a_arguments), Type::Named(b, b_arguments)) if a == b => {
                a_arguments.iter().zip(b_arguments.iter()).try_for_each(|pair| match pair {
                    (TypeArg::Type(a), TypeArg::Type(b)) => self.types(a, b),
                    (TypeArg::Size(a), TypeArg::Size(b)) => self.sizes(a, b),
                    _ => Err(mismatch()),
                })
            }
            _ => Err(mismatch()),
        }
    }

    /// The body of an existential type, with sizes that equal nothing else.
    pub(super) fn skolemise(&mut self, ty: &Type) -> Type {
        let Type::Exists(sizes, body) = self.solver.head(ty).clone() else {
            return self.solver.head(ty).clone();
        };
        let role = Role::Unknown("a result that differs from call to call");
        let solver = &mut *self.solver;
        let names: Vec<Id> = sizes.iter().map(|&id| solver.invent(solver[id].span, role.clone())).collect();
        let body = solver.substitute(&body, &Substitution::renaming(&sizes, &names));
        self.bound.extend(names);
        self.skolemise(&body)
    }

    fn functions(&mut self, expected: &FunctionType, actual: &FunctionType) -> Result<(), Clash> {
        self.types(&actual.param, &expected.param).map_err(Clash::flipped)?;
        if actual.consumes.any() && !expected.consumes.covers(&actual.consumes, &self.solver.resolve(&actual.param)) {
            return Err(Clash::Consumes);
        }
        self.bound.extend(actual.binder.or(expected.binder));
        let expected_result = match (expected.binder, actual.binder) {
            (Some(old), Some(new)) => self.solver.substitute(&expected.result, &Substitution::renaming(&[old], &[new])),
            _ => expected.result.clone(),
        };
        self.types(&expected_result, &actual.result)?;
        if self.compares_freshness && !actual.fresh.covers(&expected.fresh, &self.solver.resolve(&actual.result)) {
            return Err(Clash::NotFresh);
        }
        Ok(())
    }

    /// The sizes bound inside the two types that a variable would carry out of them.
    fn escaping(&self, variable: Id, survey: &Survey) -> Vec<Id> {
        let Some(level) = self.solver.level(variable).filter(|&level| level < self.start) else {
            return Vec::new();
        };
        // A variable that was made inside a lambda may depend on the lambda's parameter.
        let is_inside = |id: Id| id < level && level < self.solver[id].scope_end;
        survey.visible().filter(|&id| self.bound.contains(&id) && !is_inside(id)).collect()
    }

    /// Checks that a variable may mention what the survey found, and lowers levels to its own.
    pub(super) fn admit(&mut self, variable: Id, survey: &Survey) -> Result<(), Clash> {
        if survey.is_too_large() {
            return Err(Clash::TooLarge);
        }
        if survey.all().any(|id| id == variable) {
            return Err(Clash::Circular(variable));
        }
        let own = self.solver.level(variable).unwrap_or(variable);
        for id in survey.visible() {
            let is_later = id >= own && matches!(self.solver[id].role, Role::Value | Role::TypeParam(_));
            if is_later || self.forbidden.is_some_and(|start| self.solver.is_local(id, start)) {
                return Err(Clash::OutOfScope { variable, name: id });
            }
        }
        for id in survey.all() {
            if let Role::FreeSize { level } | Role::FreeType { level, .. } = &mut self.solver[id].role {
                *level = own.min(*level);
            }
        }
        Ok(())
    }

    fn solve_type(&mut self, variable: Id, mut ty: Type, side: Side) -> Result<(), Clash> {
        let span = self.solver[variable].span;
        let mut survey = self.solver.survey(&ty);
        if self.solver.ignores_sizes && !survey.is_too_large() {
            ty = self.solver.resolve(&ty).map_sizes(&mut |_, _| constant(0, span));
            survey = self.solver.survey(&ty);
        }
        let escaping = self.escaping(variable, &survey);
        if let Some(&size) = escaping.first() {
            ty = self.quantify(variable, &ty, &escaping, side).ok_or(Clash::Varies(size))?;
            survey = self.solver.survey(&ty);
        }
        self.admit(variable, &survey)?;
        let solved = Role::SolvedType(ty.clone());
        let old = std::mem::replace(&mut self.solver[variable].role, solved);
        let Role::FreeType { constraint, .. } = &old else { return Ok(()) };
        let result = self.satisfy(&ty, (**constraint).clone(), variable, side);
        // The message shows the variable as it was.
        result.inspect_err(|_| self.solver[variable].role = old)
    }

    /// Hides sizes behind a quantifier, if the variable only receives values and may be lifted.
    fn quantify(&mut self, variable: Id, ty: &Type, sizes: &[Id], side: Side) -> Option<Type> {
        let Role::FreeType { constraint, .. } = &self.solver[variable].role else { return None };
        if side == Side::Actual || constraint.liftedness() == Liftedness::Unlifted {
            return None;
        }
        let (body, unknowns) = self.solver.forget(ty, sizes, self.solver[sizes[0]].span, "a result");
        let is_usable = self.solver.unobtainable(&body, &unknowns).is_none()
            && !self.solver.survey(&body).pending.iter().any(|id| sizes.contains(id));
        is_usable.then(|| Type::exists(unknowns, body))
    }

    fn sizes(&mut self, expected: &Exp, actual: &Exp) -> Result<(), Clash> {
        if self.solver.ignores_sizes || self.solver.same_size(expected, actual) {
            return Ok(());
        }
        self.size_parts(expected, actual)?.then_some(()).ok_or_else(|| {
            let whole = |size| Rc::new(self.solver.size_head(size).clone());
            Clash::Sizes(whole(expected), whole(actual))
        })
    }

    /// Says whether the sizes have the same form, having solved the variables in them.
    fn size_parts(&mut self, a: &Exp, b: &Exp) -> Result<bool, Clash> {
        let (a_free, b_free) = (self.solver.as_free_size(a), self.solver.as_free_size(b));
        match (a_free, b_free) {
            (Some(a), Some(b)) if a == b => {}
            (Some(older), Some(newer)) if older < newer => self.solve_size(newer, a)?,
            (Some(id), _) => self.solve_size(id, b)?,
            (None, Some(id)) => self.solve_size(id, a)?,
            (None, None) => {
                let (a, b) = (self.solver.essence(a).clone(), self.solver.essence(b).clone());
                if self.solver.as_free_size(&a).or(self.solver.as_free_size(&b)).is_some() {
                    return self.size_parts(&a, &b);
                }
                let Some(pairs) = self.solver.align(&a, &b) else { return Ok(false) };
                for (a, b) in pairs {
                    if !self.size_parts(a, b)? {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(true)
    }

    fn solve_size(&mut self, variable: Id, size: &Exp) -> Result<(), Clash> {
        let survey = self.solver.survey_size(size);
        if let Some(&size) = self.escaping(variable, &survey).first() {
            return Err(Clash::Varies(size));
        }
        self.admit(variable, &survey)?;
        self.trail.extend(self.solver.level(variable).map(|level| (variable, level)));
        self.solver[variable].role = Role::SolvedSize(Rc::new(self.solver.size_head(size).clone()));
        Ok(())
    }
}
