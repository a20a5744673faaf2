//! The solver: a table of every binder and inference variable, and the operations on types that
//! consult it.
//!
//! An inference variable is an [`Id`] like any other: a type variable is a [`Type::Named`] and a
//! size variable is a size that names it. Ids are handed out in the order that the source is
//! read, so they double as scope levels: a variable of level `l` may only come to mention names
//! and type parameters whose ids are below `l`.

mod clash;
mod constraint;
mod existential;
mod show;
mod size;
mod substitute;
mod survey;
mod unify;

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use raido_syntax::{Name, Span};

pub(crate) use clash::Clash;
pub(crate) use constraint::{Constraint, Reason, Shape};
pub(crate) use existential::Place;
pub(crate) use show::{Printer, counted, record};
pub(crate) use size::{Unfit, arithmetic, builtin_type, constant, constant_value, size_named};
pub(crate) use substitute::{Replacement, Substitution};
pub(crate) use survey::too_large;

use crate::consumption::Forwarding;
use crate::tree::Exp;
use crate::ty::{Id, Liftedness, Size, Type};

#[derive(Clone, Debug)]
pub(crate) enum Role {
    /// A value, a size parameter or a parametric module.
    Value,
    /// The operand that an operator section leaves out. It cannot escape, so sizes may hold it.
    SectionOperand,
    /// A size that is only known at run time, with what it is the size of.
    Unknown(&'static str),
    TypeParam(Liftedness),
    Abstract(Liftedness),
    FreeSize {
        level: Id,
    },
    FreeType {
        level: Id,
        constraint: Box<Constraint>,
    },
    SolvedSize(Size),
    SolvedType(Type),
}

#[derive(Debug)]
pub(crate) struct Binder {
    /// Empty if the checker made it up.
    pub name: Name,
    pub span: Span,
    pub role: Role,
    /// For the parameter of a function: the first id after the function.
    pub scope_end: Id,
    /// Whether the pattern that binds it states its type.
    pub is_annotated: bool,
    /// Whether it deserves a warning if it stays unused.
    pub awaits_use: bool,
    pub forwarding: Option<Forwarding>,
}

#[derive(Debug)]
pub(crate) struct Solver {
    binders: Vec<Binder>,
    anonymous: Name,
    /// Makes all sizes equal, to find the rest of the types first.
    pub ignores_sizes: bool,
}

impl Index<Id> for Solver {
    type Output = Binder;

    fn index(&self, id: Id) -> &Binder {
        &self.binders[id.index()]
    }
}

impl IndexMut<Id> for Solver {
    fn index_mut(&mut self, id: Id) -> &mut Binder {
        &mut self.binders[id.index()]
    }
}

impl Solver {
    pub fn new() -> Solver {
        Solver { binders: Vec::new(), anonymous: "".into(), ignores_sizes: false }
    }

    pub fn next_id(&self) -> Id {
        Id(self.binders.len() as u32)
    }

    /// The ids made from `start` until now.
    pub fn ids_since(&self, start: Id) -> impl Iterator<Item = Id> + use<> {
        (start.0..self.next_id().0).map(Id)
    }

    pub fn into_names(self) -> Vec<Name> {
        let made_up = Name::from("x");
        let name = |binder: Binder| if binder.name.is_empty() { made_up.clone() } else { binder.name };
        self.binders.into_iter().map(name).collect()
    }

    pub fn declare(&mut self, name: &Name, span: Span, role: Role) -> Id {
        let id = self.next_id();
        let (name, scope_end) = (name.clone(), Id(0));
        self.binders.push(Binder {
            name,
            span,
            role,
            scope_end,
            is_annotated: false,
            awaits_use: false,
            forwarding: None,
        });
        id
    }

    pub fn invent(&mut self, span: Span, role: Role) -> Id {
        self.declare(&self.anonymous.clone(), span, role)
    }

    /// A new binder like `original`, less any module names.
    pub fn duplicate(&mut self, original: Id) -> Id {
        let Binder { name, span, role, .. } = &self[original];
        let name = match (role, name.rsplit_once('.')) {
            (Role::Abstract(_), Some((_, last))) => last.into(),
            _ => name.clone(),
        };
        self.declare(&name, *span, role.clone())
    }

    pub fn free_size_id(&mut self, span: Span) -> Id {
        self.invent(span, Role::FreeSize { level: self.next_id() })
    }

    pub fn free_size(&mut self, span: Span) -> Size {
        size_named(self.free_size_id(span), span)
    }

    pub fn free_type(&mut self, span: Span, constraint: Constraint) -> Type {
        let role = Role::FreeType { level: self.next_id(), constraint: Box::new(constraint) };
        Type::named(self.invent(span, role))
    }

    pub fn any_type(&mut self, span: Span) -> Type {
        self.free_type(span, Constraint::default())
    }

    /// The level of an unsolved variable.
    pub fn level(&self, id: Id) -> Option<Id> {
        match self[id].role {
            Role::FreeSize { level } | Role::FreeType { level, .. } => Some(level),
            _ => None,
        }
    }

    pub fn is_free_size(&self, id: Id) -> bool {
        matches!(self[id].role, Role::FreeSize { .. })
    }

    /// Whether `id` is a value or unknown size that came into being at `start` or later.
    pub fn is_local(&self, id: Id, start: Id) -> bool {
        id >= start && matches!(self[id].role, Role::Value | Role::Unknown(_))
    }

    /// Follows solved variables at the top of a type.
    pub fn head<'a>(&'a self, mut ty: &'a Type) -> &'a Type {
        while let Type::Named(id, _) = ty
            && let Role::SolvedType(solution) = &self[*id].role
        {
            ty = solution;
        }
        ty
    }

    /// Follows solved variables at the top of a size.
    pub fn size_head<'a>(&'a self, mut size: &'a Exp) -> &'a Exp {
        while let Some(id) = size.as_variable()
            && let Role::SolvedSize(solution) = &self[id].role
        {
            size = Rc::as_ref(solution);
        }
        size
    }

    /// The unsolved variable that a type is.
    pub fn as_free_type(&self, ty: &Type) -> Option<Id> {
        match self.head(ty) {
            Type::Named(id, _) if self.level(*id).is_some() => Some(*id),
            _ => None,
        }
    }

    /// The unsolved variable that a size is.
    pub fn as_free_size(&self, size: &Exp) -> Option<Id> {
        self.size_head(size).as_variable().filter(|&id| self.is_free_size(id))
    }
}
