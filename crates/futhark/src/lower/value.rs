//! What expressions evaluate to: trees with IR operands at their leaves.
//!
//! Array dimensions are pushed down to the leaves, so an array of records is a record of arrays, and
//! `zip` changes nothing. Each leaf carries its extents as operands. That lets arrays whose types
//! have one size share one operand, which is what fusion looks for.

use std::rc::Rc;

use raido_ir::{Operand, Var};

/// The structure that values and their layouts share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Tree<L> {
    /// A primitive or an array of one. `()` is a boolean, so that an array of it has a shape.
    Leaf(L),
    /// The fields, in the order of the type.
    Record(Rc<[Tree<L>]>),
    /// The tag, then a record of the payload of every constructor.
    Sum(Rc<[Tree<L>]>),
    Static(Static),
}

/// A value that exists only during lowering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Static {
    /// An index into the closures.
    Function(usize),
    /// The handle to emit to. A hole of this type has none.
    Accumulator(Option<Var>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    pub operand: Operand,
    pub shape: Vec<Operand>,
}

pub type Value = Tree<Leaf>;

impl<L> Tree<L> {
    /// The fields of a record, or the tag and payloads of a sum.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Record(parts) | Self::Sum(parts) => parts,
            Self::Leaf(_) | Self::Static(_) => &[],
        }
    }

    /// A record or a sum, as this is, of other parts.
    pub fn with_parts<M>(&self, parts: impl IntoIterator<Item = Tree<M>>) -> Tree<M> {
        let parts = parts.into_iter().collect();
        if matches!(self, Self::Sum(_)) { Tree::Sum(parts) } else { Tree::Record(parts) }
    }

    pub fn leaves(&self) -> Vec<&L> {
        fn collect<'a, L>(tree: &'a Tree<L>, leaves: &mut Vec<&'a L>) {
            match tree {
                Tree::Leaf(leaf) => leaves.push(leaf),
                _ => tree.parts().iter().for_each(|part| collect(part, leaves)),
            }
        }
        let mut leaves = Vec::new();
        collect(self, &mut leaves);
        leaves
    }

    pub fn map<M>(&self, change: &mut impl FnMut(&L) -> M) -> Tree<M> {
        match self {
            Self::Leaf(leaf) => Tree::Leaf(change(leaf)),
            Self::Static(value) => Tree::Static(*value),
            Self::Record(parts) | Self::Sum(parts) => self.with_parts(parts.iter().map(|part| part.map(change))),
        }
    }

    /// The same structure around other leaves, of which it takes as many as it needs.
    pub fn with_leaves<M>(&self, leaves: impl IntoIterator<Item = M>) -> Tree<M> {
        let mut leaves = leaves.into_iter();
        self.map(&mut |_| leaves.next().expect("there is a leaf for each place"))
    }

    pub fn has_static(&self, test: fn(Static) -> bool) -> bool {
        match self {
            Self::Static(value) => test(*value),
            _ => self.parts().iter().any(|part| part.has_static(test)),
        }
    }
}

impl Leaf {
    pub fn scalar(operand: impl Into<Operand>) -> Self {
        Self { operand: operand.into(), shape: Vec::new() }
    }

    pub fn array(&self) -> Var {
        self.operand.as_var().expect("an array is a variable")
    }
}

impl Value {
    pub fn scalar(operand: impl Into<Operand>) -> Self {
        Self::Leaf(Leaf::scalar(operand))
    }

    pub fn tuple(fields: impl IntoIterator<Item = Self>) -> Self {
        let fields: Rc<[Self]> = fields.into_iter().collect();
        if fields.is_empty() { Self::scalar(false) } else { Self::Record(fields) }
    }

    fn first_leaf(&self) -> &Leaf {
        match self {
            Self::Leaf(leaf) => leaf,
            _ => self.parts()[0].first_leaf(),
        }
    }

    /// The operand of a primitive.
    pub fn operand(&self) -> Operand {
        self.first_leaf().operand
    }

    pub fn operands(&self) -> Vec<Operand> {
        self.leaves().into_iter().map(|leaf| leaf.operand).collect()
    }

    /// The extents of an array, followed by those within the first part of its elements.
    pub fn shape(&self) -> &[Operand] {
        &self.first_leaf().shape
    }

    /// The number of rows of an array.
    pub fn length(&self) -> Operand {
        self.shape()[0]
    }

    pub fn has_arrays(&self) -> bool {
        match self {
            Self::Leaf(leaf) => !leaf.shape.is_empty(),
            _ => self.parts().iter().any(Self::has_arrays),
        }
    }

    /// A value of the same shape that is held in other variables.
    pub fn held_in(&self, vars: &[Var]) -> Self {
        let leaves = self.leaves().into_iter().zip(vars);
        self.with_leaves(leaves.map(|(leaf, &var)| Leaf { operand: var.into(), shape: leaf.shape.clone() }))
    }
}
