//! The environment: what each binder means in each activation of the code around it.

use raido_syntax::Name;
use raido_types::{Definition, Functor, Id, Type, TypeParam};
use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::size::Extent;
use super::value::Value;

/// One activation of a function, a branch, a loop body or a module. It lives as long as lowering
/// does, so closures and unevaluated sizes hold it by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(u32);

#[derive(Clone)]
pub enum Meaning<'p> {
    Value(Value),
    Size(Extent),
    /// A function, or a polymorphic constant.
    Definition(Defined<'p>),
    /// A top-level constant or one of its sizes, under the id that its definition binds.
    Constant(usize, Id),
    Intrinsic(Intrinsic<'p>),
    /// The argument for a type parameter.
    Type(Layout),
    AbstractType {
        params: &'p [TypeParam],
        definition: &'p Type,
        home: Scope,
    },
    AccumulatorType,
    Functor(&'p Functor, Scope),
}

#[derive(Clone, Copy)]
pub struct Defined<'p> {
    pub definition: &'p Definition,
    pub home: Scope,
    pub top_level: bool,
}

#[derive(Clone, Copy)]
pub struct Intrinsic<'p> {
    pub name: &'p Name,
    pub params: &'p [TypeParam],
    pub ty: &'p Type,
    pub home: Scope,
}

#[derive(Default)]
pub struct Scopes<'p> {
    parents: Vec<Option<Scope>>,
    meanings: FxHashMap<(Scope, Id), Meaning<'p>>,
}

impl<'p> Scopes<'p> {
    pub fn root(&mut self) -> Scope {
        self.add(None)
    }

    pub fn within(&mut self, parent: Scope) -> Scope {
        self.add(Some(parent))
    }

    fn add(&mut self, parent: Option<Scope>) -> Scope {
        self.parents.push(parent);
        Scope(self.parents.len() as u32 - 1)
    }

    pub fn bind(&mut self, scope: Scope, id: Id, meaning: Meaning<'p>) {
        self.meanings.insert((scope, id), meaning);
    }

    /// `None` only for what a size mentions before it has a value.
    pub fn lookup(&self, scope: Scope, id: Id) -> Option<&Meaning<'p>> {
        let mut chain = std::iter::successors(Some(scope), |scope| self.parents[scope.0 as usize]);
        chain.find_map(|scope| self.meanings.get(&(scope, id)))
    }
}
