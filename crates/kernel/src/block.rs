//! A parsed block: what can be known of it before any type is.

use std::hash::{Hash, Hasher};

use crate::error::refuse;
use crate::syntax::{self, Kind, Tree};
use crate::{Capture, CaptureId, Kernel, Place, Result, Signature, lower};

/// Ample for the deepest block that is accepted. Only what is used of it is ever backed by memory.
const STACK_BYTES: usize = 256 << 20;

/// The text of one block, and where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// `{ |i| ... }` or `do |i| ... end`, perhaps after `proc` or `lambda`;
    /// or `->(x) { ... }`, with or without its arrow.
    pub text: &'a str,
    pub file: &'a str,
    /// Of the first character.
    pub place: Place,
    /// The local variables around the block, which decide how Ruby reads `n -1` and `a [i]`.
    pub locals: &'a [String],
}

/// A name that is no parameter: a local variable, or a constant such as `N` or `Physics::G`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    pub text: String,
    pub is_constant: bool,
    /// Whether the block has `name = ...`. That writes a cell where the name is an array in `jit_each` or
    /// `jit_map`; otherwise it makes a local, and the capture may be `Absent`.
    pub is_assigned: bool,
    /// Whether it has `name[...] = ...`.
    pub is_stored: bool,
    /// Whether it is read as `name` or `name[]`, other than as a direct argument of another name.
    pub is_bare: bool,
    /// For each time that it is such an argument: the other's place among the names, and the argument's.
    pub passed_to: Vec<(usize, usize)>,
}

/// Blocks are equal when their texts and places are.
#[derive(Debug)]
pub struct Block {
    text: String,
    file: String,
    place: Place,
    parameters: Vec<String>,
    tree: Tree,
}

/// The indices of a `jit_contract` block.
#[derive(Clone, Debug, PartialEq)]
pub struct Contraction {
    /// The result's axes. With none, the result has one cell.
    pub free: Vec<Index>,
    pub summed: Vec<Index>,
    /// The cells, if the block is nothing but a product of numbers and of cells whose subscripts are bare indices.
    pub terms: Option<Vec<Term>>,
    /// That product's numbers.
    pub scale: Vec<Factor>,
    /// The array that the block assigns, if it does, with the result's axes in its own order.
    pub target: Option<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Factor {
    Integer(i128),
    Float(f64),
    Captured(CaptureId),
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
        let tree = on_large_stack(source.place, || syntax::read(source))?;
        let parameters = tree.parameters.iter().map(|&symbol| tree.variables[symbol].text.clone()).collect();
        Ok(Self { text: source.text.into(), file: source.file.into(), place: source.place, parameters, tree })
    }

    pub fn parameters(&self) -> &[String] {
        &self.parameters
    }

    /// The names to look up, in the order of their captures.
    pub fn names(&self) -> &[Name] {
        &self.tree.names
    }

    /// What the block means to `jit_contract`, given the result's axes if they are named.
    pub fn contraction(&self, free: Option<&[String]>, captures: &[Capture]) -> Result<Contraction> {
        on_large_stack(self.place, || lower::contraction(self, free, captures))
    }

    pub fn specialise(&self, signature: &Signature) -> Result<Kernel> {
        on_large_stack(self.place, || lower::kernel(self, signature))
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.tree
    }

    pub(crate) fn file(&self) -> &str {
        &self.file
    }

    pub(crate) fn place(&self) -> Place {
        self.place
    }

    pub(crate) fn mentions_undef(&self) -> bool {
        self.tree.body.contains(|kind| matches!(kind, Kind::Undef))
    }
}

impl PartialEq for Block {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.file, self.place) == (&other.text, &other.file, other.place)
    }
}

impl Eq for Block {}

impl Hash for Block {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

/// The caller may be a fiber, whose stack is too small to recurse over a tree.
fn on_large_stack<T: Send>(place: Place, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(cause) => refuse!(place, "no thread can be started to compile the block: {cause}"),
    })
}
