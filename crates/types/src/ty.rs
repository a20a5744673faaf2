//! Types and sizes.

use std::rc::Rc;

use raido_syntax::{Name, Primitive, Span};

use crate::tree::Exp;

/// A binder: a value, a size, a type parameter, an abstract type or a parametric module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub(crate) u32);

impl Id {
    /// Ids are dense, from zero.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An expression of type `i64` that neither binds nor consumes anything.
pub type Size = Rc<Exp>;

#[derive(Clone, Debug)]
pub enum Type {
    Primitive(Primitive),
    Array(Size, Rc<Type>),
    /// Fields in the order of their names. A tuple is a record with the fields `0`, `1` and so on.
    Record(Rc<[(Name, Type)]>),
    /// Constructors in the order of their names, each with its payload.
    Sum(Rc<[(Name, Vec<Type>)]>),
    Function(Rc<FunctionType>),
    /// A type parameter, or an abstract type with its arguments.
    Named(Id, Rc<[TypeArg]>),
    /// A type some of whose sizes each value decides for itself. It occurs as the result of a
    /// function, and wherever a lifted type or type parameter has been replaced by its meaning.
    Exists(Rc<[Id]>, Rc<Type>),
}

impl Type {
    pub(crate) const I64: Type = Type::Primitive(Primitive::I64);
    pub(crate) const BOOL: Type = Type::Primitive(Primitive::Bool);

    pub(crate) fn named(id: Id) -> Type {
        Type::Named(id, Rc::default())
    }

    pub(crate) fn array(size: Size, element: Type) -> Type {
        Type::Array(size, Rc::new(element))
    }

    pub(crate) fn record(mut fields: Vec<(Name, Type)>) -> Type {
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        Type::Record(fields.into())
    }

    /// A function that neither names nor consumes its argument.
    pub(crate) fn function(param: Type, result: Type) -> Type {
        let (consumes, fresh) = (Stars::None, Stars::None);
        FunctionType { binder: None, param, consumes, result, fresh }.into()
    }

    pub(crate) fn exists(sizes: Vec<Id>, body: Type) -> Type {
        if sizes.is_empty() { body } else { Type::Exists(sizes.into(), Rc::new(body)) }
    }

    /// The type inside any existential quantifiers.
    pub fn unquantified(&self) -> &Type {
        match self {
            Type::Exists(_, body) => body.unquantified(),
            other => other,
        }
    }

    /// The arrows of a curried function, first to last.
    pub(crate) fn arrows(&self) -> impl Iterator<Item = &FunctionType> {
        fn arrow(ty: &Type) -> Option<&FunctionType> {
            if let Type::Function(function) = ty.unquantified() { Some(function) } else { None }
        }
        std::iter::successors(arrow(self), |function| arrow(&function.result))
    }

    /// Whether `test` holds for this type, or for a field or payload at any depth.
    pub(crate) fn has_component(&self, test: &impl Fn(&Type) -> bool) -> bool {
        match self.unquantified() {
            Type::Record(fields) => fields.iter().any(|(_, field)| field.has_component(test)),
            Type::Sum(constructors) => {
                let mut payloads = constructors.iter().flat_map(|(_, payload)| payload);
                payloads.any(|payload| payload.has_component(test))
            }
            other => test(other),
        }
    }

    pub(crate) fn has_function(&self) -> bool {
        self.has_component(&|ty| matches!(ty, Type::Function(_)))
    }

    /// Whether two values of this type can share memory.
    pub(crate) fn can_alias(&self) -> bool {
        self.has_component(&|ty| !matches!(ty, Type::Primitive(_)))
    }
}

impl From<FunctionType> for Type {
    fn from(function: FunctionType) -> Type {
        Type::Function(Rc::new(function))
    }
}

#[derive(Clone, Debug)]
pub struct FunctionType {
    /// The name by which sizes in `result` may refer to the argument.
    pub binder: Option<Id>,
    pub param: Type,
    /// The parts of the argument that the function consumes.
    pub consumes: Stars,
    pub result: Type,
    /// The parts of the result that alias nothing.
    pub fresh: Stars,
}

#[derive(Clone, Debug)]
pub enum TypeArg {
    Type(Type),
    Size(Size),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeParam {
    Type(Id, Liftedness),
    Size(Id),
}

impl TypeParam {
    pub fn id(self) -> Id {
        match self {
            TypeParam::Type(id, _) | TypeParam::Size(id) => id,
        }
    }

    pub(crate) fn as_size(self) -> Option<Id> {
        matches!(self, TypeParam::Size(_)).then_some(self.id())
    }

    /// The argument that stands for the parameter itself.
    pub(crate) fn as_argument(self, span: Span) -> TypeArg {
        match self {
            TypeParam::Type(id, _) => TypeArg::Type(Type::named(id)),
            TypeParam::Size(id) => TypeArg::Size(Rc::new(Exp::variable(id, Type::I64, span))),
        }
    }
}

pub use raido_syntax::ast::Liftedness;

/// Which parts of a type are marked with `*`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Stars {
    #[default]
    None,
    All,
    /// Some fields of a record. Those not listed have no star.
    Fields(Rc<[(Name, Stars)]>),
}

impl Stars {
    pub fn any(&self) -> bool {
        *self != Stars::None
    }

    pub fn field(&self, name: &Name) -> Stars {
        match self {
            Stars::Fields(fields) => lookup(fields, name).cloned().unwrap_or_default(),
            whole => whole.clone(),
        }
    }

    pub(crate) fn of_fields(fields: impl IntoIterator<Item = (Name, Stars)>) -> Stars {
        let starred: Vec<_> = fields.into_iter().filter(|(_, stars)| stars.any()).collect();
        if starred.is_empty() { Stars::None } else { Stars::Fields(starred.into()) }
    }

    pub(crate) fn union(&self, other: &Stars) -> Stars {
        match (self, other) {
            (Stars::All, _) | (_, Stars::None) => self.clone(),
            (Stars::Fields(ours), Stars::Fields(theirs)) => {
                let only_theirs = theirs.iter().filter(|(name, _)| lookup(ours, name).is_none());
                let merged = |(name, stars): &(Name, Stars)| (name.clone(), stars.union(&other.field(name)));
                Stars::of_fields(ours.iter().map(merged).chain(only_theirs.cloned()))
            }
            _ => other.clone(),
        }
    }

    /// Whether every part of `ty` that can alias and has a star in `other` has one here.
    pub(crate) fn covers(&self, other: &Stars, ty: &Type) -> bool {
        match (self, other, ty.unquantified()) {
            (Stars::All, ..) | (_, Stars::None, _) => true,
            (.., Type::Record(fields)) => {
                fields.iter().all(|(name, field)| self.field(name).covers(&other.field(name), field))
            }
            _ => !ty.can_alias(),
        }
    }
}

/// The entry for a field or a constructor.
pub fn lookup<'a, T>(entries: &'a [(Name, T)], name: &Name) -> Option<&'a T> {
    entries.iter().find(|(key, _)| key == name).map(|(_, value)| value)
}

/// Whether these are the fields of a tuple.
pub fn is_tuple<T>(fields: &[(Name, T)]) -> bool {
    fields.len() != 1 && fields.iter().enumerate().all(|(index, (name, _))| name.as_position() == Some(index))
}
