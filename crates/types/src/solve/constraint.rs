//! What is known of a type variable, and how a type is held to it.

use raido_syntax::{Name, Span};

use super::unify::{Side, Unifier};
use super::{Clash, Role, Solver};
use crate::builtin::Primitives;
use crate::ty::{Id, Liftedness, Type, TypeArg, TypeParam, lookup};

/// The place that imposes a restriction, and what stands there: "an array's element".
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reason {
    pub span: Span,
    pub what: &'static str,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Shape {
    #[default]
    Any,
    OneOf(Primitives),
    /// A record with at least these fields.
    Fields(Vec<(Name, Type)>),
    /// A sum with at least these constructors.
    Constructors(Vec<(Name, Vec<Type>)>),
}

impl Shape {
    pub fn for_each_type(&self, visit: impl FnMut(&Type)) {
        match self {
            Shape::Any | Shape::OneOf(_) => {}
            Shape::Fields(fields) => fields.iter().map(|(_, ty)| ty).for_each(visit),
            Shape::Constructors(list) => list.iter().flat_map(|(_, types)| types).for_each(visit),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Constraint {
    pub shape: Shape,
    /// Set unless the type may be fully lifted.
    pub limit: Option<(Liftedness, Reason)>,
    /// The place where values of the type are compared.
    pub equality: Option<Span>,
}

impl Constraint {
    pub fn shaped(shape: Shape) -> Constraint {
        Constraint { shape, ..Constraint::default() }
    }

    pub fn limited(liftedness: Liftedness, span: Span, what: &'static str) -> Constraint {
        let limit = (liftedness != Liftedness::Lifted).then_some((liftedness, Reason { span, what }));
        Constraint { limit, ..Constraint::default() }
    }

    pub fn liftedness(&self) -> Liftedness {
        self.limit.map_or(Liftedness::Lifted, |(liftedness, _)| liftedness)
    }
}

impl Solver {
    fn constraint_mut(&mut self, id: Id) -> Option<&mut Constraint> {
        match &mut self[id].role {
            Role::FreeType { constraint, .. } => Some(constraint),
            _ => None,
        }
    }

    /// Requires that a type be no more lifted than `limit`.
    pub fn limit(&mut self, ty: &Type, limit: Liftedness, reason: Reason) -> Result<(), Clash> {
        let refusal = |ty: &Type| Err(Clash::Lifted { ty: ty.clone(), limit, reason });
        match self.head(ty).clone() {
            // An array's element has been held to the strictest limit.
            Type::Primitive(_) | Type::Array(..) => Ok(()),
            Type::Record(fields) => fields.iter().try_for_each(|f| self.limit(&f.1, limit, reason)),
            Type::Sum(constructors) => {
                let mut payloads = constructors.iter().flat_map(|(_, payload)| payload);
                payloads.try_for_each(|payload| self.limit(payload, limit, reason))
            }
            Type::Exists(_, body) if limit > Liftedness::Unlifted => self.limit(&body, limit, reason),
            Type::Exists(..) | Type::Function(_) => refusal(ty),
            Type::Named(id, _) => match &mut self[id].role {
                Role::FreeType { constraint, .. } if constraint.liftedness() > limit => {
                    constraint.limit = Some((limit, reason));
                    Ok(())
                }
                Role::TypeParam(lifted) | Role::Abstract(lifted) if *lifted > limit => refusal(ty),
                _ => Ok(()),
            },
        }
    }

    /// Requires that values of a type can be compared.
    fn require_equality(&mut self, ty: &Type, span: Span) -> Result<(), Clash> {
        match self.head(ty).clone() {
            Type::Primitive(_) => Ok(()),
            Type::Array(_, inner) | Type::Exists(_, inner) => self.require_equality(&inner, span),
            Type::Record(fields) => fields.iter().try_for_each(|f| self.require_equality(&f.1, span)),
            Type::Sum(constructors) => {
                let mut payloads = constructors.iter().flat_map(|(_, payload)| payload);
                payloads.try_for_each(|payload| self.require_equality(payload, span))
            }
            Type::Named(id, _) if self.level(id).is_some() => {
                self.constraint_mut(id).map(|constraint| constraint.equality.get_or_insert(span));
                Ok(())
            }
            Type::Named(..) | Type::Function(_) => Err(Clash::NoEquality(ty.clone(), span)),
        }
    }

    /// How lifted a resolved type is.
    pub fn liftedness(&self, ty: &Type) -> Liftedness {
        let most = |types: &mut dyn Iterator<Item = &Type>| {
            types.map(|ty| self.liftedness(ty)).max().unwrap_or(Liftedness::Unlifted)
        };
        match ty {
            Type::Primitive(_) | Type::Array(..) => Liftedness::Unlifted,
            Type::Record(fields) => most(&mut fields.iter().map(|(_, field)| field)),
            Type::Sum(constructors) => most(&mut constructors.iter().flat_map(|(_, types)| types)),
            Type::Function(_) => Liftedness::Lifted,
            Type::Exists(_, body) => self.liftedness(body).max(Liftedness::SizeLifted),
            Type::Named(id, _) => match self[*id].role {
                Role::TypeParam(liftedness) | Role::Abstract(liftedness) => liftedness,
                _ => Liftedness::Unlifted,
            },
        }
    }

    /// A new variable for each parameter of a polymorphic name that is used at `span`.
    pub fn instance(&mut self, params: &[TypeParam], span: Span) -> Vec<TypeArg> {
        let argument = |param: &TypeParam| match *param {
            TypeParam::Size(_) => TypeArg::Size(self.free_size(span)),
            TypeParam::Type(_, liftedness) => {
                let what = "a type parameter of this function";
                TypeArg::Type(self.free_type(span, Constraint::limited(liftedness, span, what)))
            }
        };
        params.iter().map(argument).collect()
    }
}

impl Unifier<'_> {
    /// Holds `ty` to the constraint of the variable `origin`, which stood on `side`.
    pub(super) fn satisfy(&mut self, ty: &Type, constraint: Constraint, origin: Id, side: Side) -> Result<(), Clash> {
        if let Some((limit, reason)) = constraint.limit {
            self.solver.limit(ty, limit, reason)?;
        }
        if let Some(span) = constraint.equality {
            self.solver.require_equality(ty, span)?;
        }
        if matches!(constraint.shape, Shape::Any) {
            return Ok(());
        }
        let ty = self.skolemise(ty);
        let pairs = match self.solver.as_free_type(&ty) {
            Some(other) => self.merge_shapes(&constraint.shape, origin, other)?,
            None => fit_shape(&constraint.shape, &ty),
        };
        let Some(pairs) = pairs else {
            return Err(Clash::Shape { shape: constraint.shape, origin, ty });
        };
        pairs.iter().try_for_each(|(ours, theirs)| match side {
            Side::Expected => self.types(ours, theirs),
            Side::Actual => self.types(theirs, ours),
        })
    }

    /// Adds a shape to that of the variable `other`. Gives the types that both have a say in.
    fn merge_shapes(&mut self, shape: &Shape, origin: Id, other: Id) -> Result<Option<Pairs>, Clash> {
        let mut admitted = Ok(());
        shape.for_each_type(|ty| {
            if admitted.is_ok() {
                admitted = self.admit(other, &self.solver.survey(ty));
            }
        });
        admitted?;
        let Some(theirs) = self.solver.constraint_mut(other) else { return Ok(None) };
        let mut pairs = Pairs::new();
        match (shape, &mut theirs.shape) {
            (_, theirs @ Shape::Any) => {
                *theirs = shape.clone();
                self.solver[other].span = self.solver[origin].span;
            }
            (Shape::OneOf(ours), Shape::OneOf(theirs)) => match ours.intersection(*theirs) {
                Some(common) => *theirs = common,
                None => return Ok(None),
            },
            (Shape::Fields(ours), Shape::Fields(theirs)) => {
                for (name, ty) in ours {
                    match lookup(theirs, name) {
                        Some(their_ty) => pairs.push((ty.clone(), their_ty.clone())),
                        None => theirs.push((name.clone(), ty.clone())),
                    }
                }
            }
            (Shape::Constructors(ours), Shape::Constructors(theirs)) => {
                for (name, payload) in ours {
                    match lookup(theirs, name).map(|theirs| pair_payloads(payload, theirs)) {
                        Some(Some(more)) => pairs.extend(more),
                        Some(None) => return Ok(None),
                        None => theirs.push((name.clone(), payload.clone())),
                    }
                }
            }
            _ => return Ok(None),
        }
        Ok(Some(pairs))
    }
}

type Pairs = Vec<(Type, Type)>;

pub(super) fn pair_payloads(ours: &[Type], theirs: &[Type]) -> Option<Pairs> {
    (ours.len() == theirs.len()).then(|| ours.iter().cloned().zip(theirs.iter().cloned()).collect())
}

/// The types that must agree for a known type to have a shape, if it can have it.
fn fit_shape(shape: &Shape, ty: &Type) -> Option<Pairs> {
    match (shape, ty) {
        (Shape::OneOf(set), Type::Primitive(primitive)) => set.contains(*primitive).then(Vec::new),
        (Shape::Fields(ours), Type::Record(theirs)) => {
            ours.iter().map(|(name, ty)| Some((ty.clone(), lookup(theirs, name)?.clone()))).collect()
        }
        (Shape::Constructors(ours), Type::Sum(theirs)) => {
            let mut pairs = Pairs::new();
            for (name, payload) in ours {
                pairs.extend(pair_payloads(payload, lookup(theirs, name)?)?);
            }
            Some(pairs)
        }
        _ => None,
    }
}
