//! Replaces ids in types and trees. Solved variables are replaced by their solutions on the way.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Role, Solver};
use crate::tree::{Definition, Exp, ExpKind, LoopForm, Pattern, PatternKind, Statement};
use crate::ty::{FunctionType, Id, Size, Type, TypeArg, TypeParam};

#[derive(Clone, Debug)]
pub(crate) enum Replacement {
    /// Another binder of the same kind.
    Id(Id),
    Size(Size),
    /// A type, with the parameters that the arguments of the replaced type stand for.
    Type(Vec<TypeParam>, Type),
}

impl From<TypeArg> for Replacement {
    fn from(argument: TypeArg) -> Replacement {
        match argument {
            TypeArg::Type(ty) => Replacement::Type(Vec::new(), ty),
            TypeArg::Size(size) => Replacement::Size(size),
        }
    }
}

/// Replacements that are all made at once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Substitution(FxHashMap<Id, Replacement>);

impl Substitution {
    pub fn of_size(id: Id, size: Size) -> Substitution {
        [(id, Replacement::Size(size))].into_iter().collect()
    }

    pub fn of_arguments(params: &[TypeParam], arguments: &[TypeArg]) -> Substitution {
        let pairs = params.iter().zip(arguments);
        pairs.map(|(param, argument)| (param.id(), argument.clone().into())).collect()
    }

    pub fn renaming(old: &[Id], new: &[Id]) -> Substitution {
        old.iter().zip(new).map(|(&old, &new)| (old, Replacement::Id(new))).collect()
    }

    pub fn insert(&mut self, id: Id, replacement: Replacement) {
        self.0.insert(id, replacement);
    }

    pub fn get(&self, id: Id) -> Option<&Replacement> {
        self.0.get(&id)
    }

    /// The new name of a binder.
    pub fn rename(&self, id: Id) -> Id {
        match self.get(id) {
            Some(Replacement::Id(new)) => *new,
            _ => id,
        }
    }
}

impl FromIterator<(Id, Replacement)> for Substitution {
    fn from_iter<I: IntoIterator<Item = (Id, Replacement)>>(pairs: I) -> Substitution {
        Substitution(pairs.into_iter().collect())
    }
}

impl Extend<(Id, Replacement)> for Substitution {
    fn extend<I: IntoIterator<Item = (Id, Replacement)>>(&mut self, pairs: I) {
        self.0.extend(pairs);
    }
}

impl Solver {
    fn rewriter<'a>(&'a self, substitution: &'a Substitution) -> Rewriter<'a> {
        Rewriter { solver: self, substitution, shadowed: Vec::new(), solved: FxHashMap::default() }
    }

    pub fn substitute(&self, ty: &Type, substitution: &Substitution) -> Type {
        self.rewriter(substitution).ty(ty).unwrap_or_else(|| ty.clone())
    }

    pub fn substitute_size(&self, size: &Size, substitution: &Substitution) -> Size {
        self.rewriter(substitution).size(size).unwrap_or_else(|| size.clone())
    }

    /// The type with every solved variable replaced.
    pub fn resolve(&self, ty: &Type) -> Type {
        self.substitute(ty, &Substitution::default())
    }

    /// Replaces every solved variable in an expression.
    pub fn resolve_exp(&self, exp: &mut Exp) {
        self.rewriter(&Substitution::default()).exp(exp);
    }

    /// Replaces every solved variable in a definition.
    pub fn resolve_definition(&self, definition: &mut Definition) {
        let substitution = Substitution::default();
        let mut rewriter = self.rewriter(&substitution);
        rewriter.header(definition);
        rewriter.exp(&mut definition.body);
    }
}

/// Its methods on types and sizes return `None` for no change, so that types stay shared.
struct Rewriter<'a> {
    solver: &'a Solver,
    substitution: &'a Substitution,
    /// Ids that the type binds at this point.
    shadowed: Vec<Id>,
    /// What each solved type variable has been rewritten to.
    solved: FxHashMap<Id, Type>,
}

/// A rewritten copy of `items`, unless `rewrite` changes none.
fn rewrite_all<T: Clone>(items: &[T], mut rewrite: impl FnMut(&T) -> Option<T>) -> Option<Vec<T>> {
    let mut copy: Option<Vec<T>> = None;
    for (index, item) in items.iter().enumerate() {
        if let Some(new) = rewrite(item) {
            copy.get_or_insert_with(|| items.to_vec())[index] = new;
        }
    }
    copy
}

impl<'a> Rewriter<'a> {
    fn replacement(&self, id: Id) -> Option<&'a Replacement> {
        self.substitution.get(id).filter(|_| !self.shadowed.contains(&id))
    }

    fn under(&mut self, binders: &[Id], ty: &Type) -> Option<Type> {
        let outer = self.shadowed.len();
        self.shadowed.extend(binders.iter().filter(|&&id| self.substitution.get(id).is_some()));
        let rewritten = self.ty(ty);
        self.shadowed.truncate(outer);
        rewritten
    }

    fn ty(&mut self, ty: &Type) -> Option<Type> {
        match ty {
            Type::Primitive(_) => None,
            Type::Array(size, element) => match (self.size(size), self.ty(element)) {
                (None, None) => None,
                (new_size, new_element) => Some(Type::Array(
                    new_size.unwrap_or_else(|| size.clone()),
                    new_element.map_or_else(|| element.clone(), Rc::new),
                )),
            },
            Type::Record(fields) => {
                let fields = rewrite_all(fields, |(name, ty)| Some((name.clone(), self.ty(ty)?)))?;
                Some(Type::Record(fields.into()))
            }
            Type::Sum(constructors) => {
                let constructors = rewrite_all(constructors, |(name, payload)| {
                    Some((name.clone(), rewrite_all(payload, |ty| self.ty(ty))?))
                })?;
                Some(Type::Sum(constructors.into()))
            }
            Type::Function(function) => self.function(function),
            Type::Exists(sizes, body) => Some(Type::Exists(sizes.clone(), Rc::new(self.under(sizes, body)?))),
            Type::Named(id, arguments) => self.named(*id, arguments),
        }
    }

    fn function(&mut self, function: &FunctionType) -> Option<Type> {
        let param = self.ty(&function.param);
        let result = self.under(function.binder.as_slice(), &function.result);
        if param.is_none() && result.is_none() {
            return None;
        }
        let mut new = function.clone();
        new.param = param.unwrap_or(new.param);
        new.result = result.unwrap_or(new.result);
        Some(new.into())
    }

    fn named(&mut self, id: Id, arguments: &Rc<[TypeArg]>) -> Option<Type> {
        if let Role::SolvedType(solution) = &self.solver[id].role {
            return Some(self.solution(id, solution));
        }
        let new_arguments = rewrite_all(arguments, |argument| self.argument(argument));
        let replacement = self.replacement(id);
        if new_arguments.is_none() && replacement.is_none() {
            return None;
        }
        let arguments = new_arguments.map_or_else(|| arguments.clone(), Rc::from);
        Some(match replacement {
            Some(Replacement::Type(params, ty)) if params.is_empty() => ty.clone(),
            Some(Replacement::Type(params, ty)) => {
                self.solver.substitute(ty, &Substitution::of_arguments(params, &arguments))
            }
            _ => Type::Named(self.substitution.rename(id), arguments),
        })
    }

    fn solution(&mut self, id: Id, solution: &Type) -> Type {
        let is_worth_sharing = self.shadowed.is_empty() && !matches!(solution, Type::Primitive(_) | Type::Named(..));
        if let Some(known) = self.solved.get(&id).filter(|_| is_worth_sharing) {
            return known.clone();
        }
        let rewritten = self.ty(solution).unwrap_or_else(|| solution.clone());
        if is_worth_sharing {
            self.solved.insert(id, rewritten.clone());
        }
        rewritten
    }

    fn argument(&mut self, argument: &TypeArg) -> Option<TypeArg> {
        match argument {
            TypeArg::Type(ty) => self.ty(ty).map(TypeArg::Type),
            TypeArg::Size(size) => self.size(size).map(TypeArg::Size),
        }
    }

    /// The size that a variable gives way to, if it does.
    fn size_for(&mut self, id: Id) -> Option<Size> {
        match (&self.solver[id].role, self.replacement(id)) {
            (Role::SolvedSize(size), _) => Some(self.size(size).unwrap_or_else(|| size.clone())),
            (_, Some(Replacement::Size(size))) => Some(size.clone()),
            _ => None,
        }
    }

    fn size(&mut self, size: &Size) -> Option<Size> {
        let is_resolved = matches!(size.ty, Type::Primitive(_));
        match &size.kind {
            ExpKind::Literal(_) if is_resolved => return None,
            ExpKind::Var { id, instance } => {
                if let Some(replacement) = self.size_for(*id) {
                    return Some(replacement);
                }
                if is_resolved && instance.is_empty() && self.replacement(*id).is_none() {
                    return None;
                }
            }
            _ => {}
        }
        let mut copy = Exp::clone(size);
        self.exp(&mut copy);
        Some(Rc::new(copy))
    }

    fn update(&mut self, ty: &mut Type) {
        if let Some(new) = self.ty(ty) {
            *ty = new;
        }
    }

    fn exp(&mut self, exp: &mut Exp) {
        if let Some(size) = exp.as_variable().and_then(|id| self.size_for(id)) {
            *exp = Exp::clone(&size);
            return;
        }
        self.update(&mut exp.ty);
        match &mut exp.kind {
            ExpKind::Var { id, instance } => {
                if self.replacement(*id).is_some() {
                    *id = self.substitution.rename(*id);
                }
                if let Some(new) = rewrite_all(instance, |argument| self.argument(argument)) {
                    *instance = new;
                }
            }
            ExpKind::Lambda(lambda) => {
                Rc::make_mut(lambda).params.iter_mut().for_each(|param| self.pattern(param));
            }
            ExpKind::Block(statements, _) => {
                for statement in statements {
                    match statement {
                        Statement::Let { pattern, .. } => self.pattern(pattern),
                        Statement::Function(function) => self.header(Rc::make_mut(function)),
                    }
                }
            }
            ExpKind::Match(_, cases) => {
                cases.iter_mut().for_each(|case| self.pattern(&mut case.pattern));
            }
            ExpKind::Loop(repetition) => {
                self.pattern(&mut repetition.param);
                if let LoopForm::ForIn { element, .. } = &mut repetition.form {
                    self.pattern(element);
                }
            }
            _ => {}
        }
        exp.for_each_child_mut(&mut |child| self.exp(child));
    }

    fn header(&mut self, definition: &mut Definition) {
        definition.params.iter_mut().for_each(|param| self.pattern(param));
        self.update(&mut definition.result);
    }

    fn pattern(&mut self, pattern: &mut Pattern) {
        self.update(&mut pattern.ty);
        match &mut pattern.kind {
            PatternKind::Record(fields) => fields.iter_mut().for_each(|(_, p)| self.pattern(p)),
            PatternKind::Construct(_, payload) => payload.iter_mut().for_each(|p| self.pattern(p)),
            PatternKind::Wildcard | PatternKind::Bind(_) | PatternKind::Literal(_) => {}
        }
    }
}
