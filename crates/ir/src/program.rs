//! Programs, functions, variables and their types.

use std::ops::{Index, IndexMut};

use crate::{Block, Operand, ScalarType, Tensor};

macro_rules! typed_index {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

typed_index! {
    /// A variable of one function, bound exactly once in it.
    Var;
    FunctionId;
    ConstantId;
    OriginId;
}

/// A scalar (rank zero) or a regular array of scalars. Extents are values: see [`crate::Op::Dim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub elem: ScalarType,
    pub rank: usize,
}

impl Type {
    /// The type of indices and extents.
    pub const INDEX: Self = Self::scalar(ScalarType::I64);
    pub const BOOL: Self = Self::scalar(ScalarType::Bool);

    pub const fn scalar(elem: ScalarType) -> Self {
        Self { elem, rank: 0 }
    }

    pub const fn array(elem: ScalarType, rank: usize) -> Self {
        Self { elem, rank }
    }

    pub fn is_array(self) -> bool {
        self.rank > 0
    }

    /// The type of an array whose rows have this type.
    pub fn stacked(self) -> Self {
        Self::array(self.elem, self.rank + 1)
    }

    /// What is left after `axes` indices.
    pub fn peeled(self, axes: usize) -> Self {
        Self::array(self.elem, self.rank - axes)
    }
}

/// The types of a function's variables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vars(Vec<Type>);

impl Vars {
    pub fn fresh(&mut self, ty: Type) -> Var {
        self.0.push(ty);
        Var(self.0.len() as u32 - 1)
    }

    /// One more than the highest variable: the size of a side table.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn type_of(&self, operand: impl Into<Operand>) -> Type {
        match operand.into() {
            Operand::Var(var) => self[var],
            Operand::Const(value) => Type::scalar(value.ty()),
        }
    }
}

impl Index<Var> for Vars {
    type Output = Type;

    fn index(&self, var: Var) -> &Type {
        &self.0[var.index()]
    }
}

/// What the source asks of the inliner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlining {
    #[default]
    ByCost,
    Always,
    Never,
}

/// A closed function. It may call itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// For readers only: any text, and not unique.
    pub name: String,
    pub vars: Vars,
    pub params: Vec<Var>,
    pub body: Block,
    pub inlining: Inlining,
}

impl Function {
    pub fn result_types(&self) -> Vec<Type> {
        self.body.results.iter().map(|&result| self.vars.type_of(result)).collect()
    }
}

/// A place in the user's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// What stands there, such as `map` or `loop`; empty for a check.
    pub construct: String,
    /// For a check, the calls that lead to it, innermost first, as far as there is only one way.
    pub callers: Vec<Origin>,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)?;
        self.callers.iter().try_for_each(|caller| write!(f, "\n  called from {caller}"))
    }
}

/// One parameter or result of an entry point as its source declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub name: String,
    /// The type in the source language's own notation.
    pub source_type: String,
    /// How many consecutive parameters or results of the function stand for it.
    pub values: usize,
    /// Whether it is anything but one scalar or one array of scalars.
    pub opaque: bool,
    /// Whether the caller is expected to give the argument up, to be updated in place.
    pub consumed: bool,
}

/// A function that the host can call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub function: FunctionId,
    pub params: Vec<Port>,
    pub results: Vec<Port>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub functions: Vec<Function>,
    pub entries: Vec<Entry>,
    pub constants: Vec<Tensor>,
    pub origins: Vec<Origin>,
}

impl Program {
    pub fn add_function(&mut self, function: Function) -> FunctionId {
        self.functions.push(function);
        FunctionId(self.functions.len() as u32 - 1)
    }

    pub fn add_constant(&mut self, constant: Tensor) -> ConstantId {
        self.constants.push(constant);
        ConstantId(self.constants.len() as u32 - 1)
    }

    pub fn add_origin(&mut self, origin: Origin) -> OriginId {
        self.origins.push(origin);
        OriginId(self.origins.len() as u32 - 1)
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}

macro_rules! program_table {
    ($($id:ident => $field:ident: $item:ty;)*) => {$(
        impl Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

program_table! {
    FunctionId => functions: Function;
    ConstantId => constants: Tensor;
    OriginId => origins: Origin;
}
