//! Types and sizes.

use std::rc::Rc;

use raido_syntax::{Name, Primitive};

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
    /// function, the definition of a lifted abstract type or the argument for a lifted parameter.
    Exists(Rc<[Id]>, Rc<Type>),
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
}

/// The entry for a field or a constructor.
pub fn lookup<'a, T>(entries: &'a [(Name, T)], name: &Name) -> Option<&'a T> {
    entries.iter().find(|(key, _)| key == name).map(|(_, value)| value)
}
