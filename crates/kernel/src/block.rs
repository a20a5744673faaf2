//! A parsed block: what can be known of it before any type is.

use crate::error::refuse;
use crate::{Capture, CaptureId, Kernel, Place, Result, Signature};

/// The text of one block, and where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// `{ |i| ... }` or `do |i| ... end`, perhaps after `proc` or `lambda`; or `->(x) { ... }`, with or without its arrow.
    pub text: &'a str,
    pub file: &'a str,
    /// Of the first character.
    pub place: Place,
    /// The local variables around the block, which decide how Ruby reads `n -1` and `a [i]`.
    pub locals: &'a [String],
}

/// A name that is no parameter: a local variable, or a constant such as `N` or `Float::INFINITY`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    pub text: String,
    pub is_constant: bool,
    /// Whether the block has `name = ...`. That writes a cell where the name is an array in `jit_each` or
    /// `jit_map`, or a `CScalar` anywhere; otherwise it makes a local, and the capture may be `Absent`.
    pub is_assigned: bool,
    /// Whether it has `name[...] = ...`.
    pub is_stored: bool,
    /// Whether it is an argument of a call, which may take it as a pointer.
    pub is_passed: bool,
}

/// Blocks are equal when their texts and places are.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Block {}

/// The indices of a `jit_contract` block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contraction {
    /// The result's axes. With none, the result has one cell.
    pub free: Vec<Index>,
    pub summed: Vec<Index>,
    /// The factors, if the block is nothing but a product of cells whose subscripts are bare indices.
    pub terms: Option<Vec<Term>>,
    /// The array that the block assigns, if it does, with the result's axes in its own order.
    pub target: Option<Term>,
}

/// An index, and an axis whose extent it has. The kernel checks that the others agree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub array: CaptureId,
    pub axis: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub array: CaptureId,
    pub indices: Vec<String>,
}

impl Block {
    pub fn parse(source: Source<'_>) -> Result<Self> {
        refuse!(source.place, "blocks cannot be compiled")
    }

    pub fn parameters(&self) -> &[String] {
        &[]
    }

    /// The names to look up, in the order of their captures.
    pub fn names(&self) -> &[Name] {
        &[]
    }

    /// What the block means to `jit_contract`, given the result's axes if they are named.
    pub fn contraction(&self, _free: Option<&[String]>, _captures: &[Capture]) -> Result<Contraction> {
        refuse!(Place::default(), "blocks cannot be compiled")
    }

    pub fn specialise(&self, _signature: &Signature) -> Result<Kernel> {
        refuse!(Place::default(), "blocks cannot be compiled")
    }
}
