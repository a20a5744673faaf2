//! Moves sizes into and out of existential quantifiers.

use std::rc::Rc;

use raido_syntax::Span;

use super::{Role, Solver, Substitution, size_named};
use crate::tree::Exp;
use crate::ty::{FunctionType, Id, Size, Type, TypeArg};

/// Where in a type a size stands, from the most to the least accessible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    /// A dimension, which a value of the type reveals.
    Dimension,
    /// Inside a type argument of an abstract type, which may ignore it.
    Argument,
    /// Inside a function's result or an existential type.
    Result,
    /// Inside a function's parameter.
    Param,
}

impl Type {
    /// A copy of a resolved type with each size replaced.
    pub(crate) fn map_sizes(&self, replace: &mut dyn FnMut(&Size, Place) -> Size) -> Type {
        self.map_sizes_at(Place::Dimension, replace)
    }

    fn map_sizes_at(&self, place: Place, replace: &mut dyn FnMut(&Size, Place) -> Size) -> Type {
        let mut inner = |ty: &Type, at: Place| ty.map_sizes_at(place.max(at), replace);
        match self {
            Type::Primitive(_) => self.clone(),
            Type::Array(size, element) => Type::array(replace(size, place), element.map_sizes_at(place, replace)),
            Type::Record(_) | Type::Sum(_) => self.map_components(&mut |ty| inner(ty, place)),
            Type::Function(function) => Type::from(FunctionType {
                param: inner(&function.param, Place::Param),
                result: inner(&function.result, Place::Result),
                ..FunctionType::clone(function)
            }),
            Type::Exists(sizes, body) => Type::Exists(sizes.clone(), Rc::new(inner(body, Place::Result))),
            Type::Named(id, arguments) => {
                let arguments = arguments.iter().map(|argument| match argument {
                    TypeArg::Size(size) => TypeArg::Size(replace(size, place)),
                    TypeArg::Type(ty) => TypeArg::Type(ty.map_sizes_at(place.max(Place::Argument), replace)),
                });
                Type::Named(*id, arguments.collect())
            }
        }
    }

    /// A copy of a record or sum with each field or payload replaced.
    pub(crate) fn map_components(&self, replace: &mut dyn FnMut(&Type) -> Type) -> Type {
        match self {
            Type::Record(fields) => Type::Record(fields.iter().map(|(name, ty)| (name.clone(), replace(ty))).collect()),
            Type::Sum(constructors) => {
                let constructors = constructors
                    .iter()
                    .map(|(name, payload)| (name.clone(), payload.iter().map(&mut *replace).collect()));
                Type::Sum(constructors.collect())
            }
            other => other.clone(),
        }
    }

    /// Every size of a resolved type.
    pub(crate) fn sizes(&self) -> Vec<(Size, Place)> {
        let mut sizes = Vec::new();
        self.map_sizes(&mut |size, place| {
            sizes.push((size.clone(), place));
            size.clone()
        });
        sizes
    }

    /// The variables that stand alone as sizes of a resolved type, no deeper than `deepest`.
    pub(crate) fn witnesses(&self, deepest: Place) -> Vec<Id> {
        let sizes = self.sizes().into_iter().filter(|(_, place)| *place <= deepest);
        sizes.filter_map(|(size, _)| size.as_variable()).collect()
    }
}

impl Solver {
    /// Whether a value of this type, or with `params` an argument for it, has existential sizes.
    pub fn has_existentials(&self, ty: &Type, params: bool) -> bool {
        let inner = |ty: &Type| self.has_existentials(ty, params);
        match self.head(ty) {
            Type::Exists(..) => true,
            Type::Array(_, element) => params && inner(element),
            Type::Record(fields) => fields.iter().any(|(_, field)| inner(field)),
            Type::Sum(constructors) => constructors.iter().flat_map(|(_, types)| types).any(inner),
            Type::Function(function) if params => {
                inner(&function.param) || (self.is_function(&function.result) && inner(&function.result))
            }
            _ => false,
        }
    }

    fn is_function(&self, ty: &Type) -> bool {
        matches!(self.head(ty), Type::Function(_))
    }

    /// Removes the quantifiers that [`Solver::has_existentials`] finds, naming their sizes by `name`.
    pub fn open(&mut self, ty: &Type, params: bool, name: &mut dyn FnMut(&mut Solver, Span) -> Id) -> Type {
        if !self.has_existentials(ty, params) {
            return ty.clone();
        }
        match self.head(ty).clone() {
            Type::Exists(sizes, body) => {
                let names: Vec<Id> = sizes.iter().map(|&id| name(self, self[id].span)).collect();
                let body = self.substitute(&body, &Substitution::renaming(&sizes, &names));
                self.open(&body, params, name)
            }
            Type::Array(size, element) => Type::array(size, self.open(&element, params, name)),
            Type::Function(function) => {
                let mut function = FunctionType::clone(&function);
                function.param = self.open(&function.param, params, name);
                if self.is_function(&function.result) {
                    function.result = self.open(&function.result, params, name);
                }
                function.into()
            }
            other => other.map_components(&mut |ty| self.open(ty, params, name)),
        }
    }

    /// Gives the existential sizes in an expression's type new names, which the expression binds.
    pub fn unpack(&mut self, exp: &mut Exp, origin: &'static str) {
        exp.ty = self.open(&exp.ty, false, &mut |solver, _| {
            exp.binds.push(solver.invent(exp.span, Role::Unknown(origin)));
            exp.binds[exp.binds.len() - 1]
        });
    }

    /// A copy of the type with a new variable for each size that a value may have differently,
    /// and the old and new sizes in pairs.
    pub fn loosen(&mut self, ty: &Type) -> (Type, Vec<(Size, Size)>) {
        let mut pairs = Vec::new();
        let loose = self.resolve(ty).map_sizes(&mut |size, place| {
            if place > Place::Argument {
                return size.clone();
            }
            let new = self.free_size(size.span);
            pairs.push((size.clone(), new.clone()));
            new
        });
        (loose, pairs)
    }

    /// Replaces each size that mentions one of `gone` by an unknown size, and lists those.
    pub fn forget(&mut self, ty: &Type, gone: &[Id], span: Span, origin: &'static str) -> (Type, Vec<Id>) {
        if gone.is_empty() {
            return (ty.clone(), Vec::new());
        }
        let is_lost = |solver: &Solver, size: &Exp| solver.survey_size(size).free.iter().any(|id| gone.contains(id));
        self.forget_sizes(ty, is_lost, span, origin)
    }

    /// Replaces each size that `is_lost` by an unknown size, and lists those.
    ///
    /// Equal sizes stay equal, and small dimensions go first, so that `([m]a, [m + 1]a)` becomes
    /// `([k]a, [k + 1]a)`.
    pub fn forget_sizes(
        &mut self,
        ty: &Type,
        is_lost: impl Fn(&Solver, &Exp) -> bool,
        span: Span,
        origin: &'static str,
    ) -> (Type, Vec<Id>) {
        let ty = self.resolve(ty);
        let free = self.survey(&ty).free;
        let mut lost = ty.sizes();
        lost.retain(|(size, _)| is_lost(self, size));
        lost.sort_by_cached_key(|(size, place)| (*place, self.survey_size(size).weight));
        let mut names: Vec<(Size, Id)> = Vec::new();
        for (size, _) in lost {
            if !is_lost(self, &self.with_names(&size, &names)) {
                continue;
            }
            // A size that depends on a function's argument is not one size. Only its parts are.
            let parts = self.survey_size(&size).free;
            let wholes = match parts.iter().all(|id| free.contains(id)) {
                true => vec![size],
                false => parts.into_iter().map(|id| size_named(id, span)).collect(),
            };
            for whole in wholes {
                if is_lost(self, &self.with_names(&whole, &names)) {
                    names.push((whole, self.invent(span, Role::Unknown(origin))));
                }
            }
        }
        let ty = ty.map_sizes(&mut |size, _| Rc::new(self.with_names(size, &names)));
        (ty, names.into_iter().map(|(_, id)| id).collect())
    }

    /// A copy of a size in which the subexpressions that have names are replaced by them.
    fn with_names(&self, size: &Exp, names: &[(Size, Id)]) -> Exp {
        fn rename(solver: &Solver, exp: &mut Exp, names: &[(Size, Id)]) {
            match names.iter().find(|(size, _)| solver.same_size(size, exp)) {
                Some((_, id)) => *exp = Exp::variable(*id, exp.ty.clone(), solver[*id].span),
                None => exp.for_each_child_mut(&mut |child| rename(solver, child, names)),
            }
        }
        let mut copy = size.clone();
        rename(self, &mut copy, names);
        copy
    }

    /// One of `sizes` that cannot be read from a value of type `ty`.
    pub fn first_unwitnessed(&mut self, sizes: &[Id], ty: &Type) -> Option<Id> {
        if sizes.is_empty() {
            return None;
        }
        let opened = self.open(ty, false, &mut |solver, span| solver.invent(span, Role::Value));
        let witnesses = self.resolve(&opened).witnesses(Place::Dimension);
        sizes.iter().copied().find(|id| !witnesses.contains(id))
    }

    /// One of `sizes` that an argument would need to have, although no value reveals it.
    pub fn unobtainable(&self, ty: &Type, sizes: &[Id]) -> Option<Id> {
        if sizes.is_empty() {
            return None;
        }
        let witnesses = ty.witnesses(Place::Argument);
        let in_params = ty.sizes().into_iter().filter(|(_, place)| *place == Place::Param);
        in_params
            .flat_map(|(size, _)| self.survey_size(&size).free)
            .find(|id| sizes.contains(id) && !witnesses.contains(id))
    }
}
