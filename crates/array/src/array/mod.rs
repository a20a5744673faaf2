//! The array: a handle on stored cells, or on a view of them.

mod access;
mod assign;
mod create;
mod display;
mod join;
mod native;
#[cfg(feature = "ndarray")]
mod ndarray;

use std::sync::Arc;

use rustc_hash::FxHashSet as HashSet;

use crate::graph::{Kind, Node, Term};
use crate::layout::{Layout, Shape};
use crate::storage::Root;
use crate::{DType, Expr, Result};

pub(crate) use access::check_present;
pub use assign::assign_repeatedly;
pub use create::{Foreign, Nested};

/// Cells of one [`DType`] under a shape, any of which may be masked.
///
/// A clone, like every view, shares its values and its mask: use [`Array::copy`] for cells of its own.
/// Arrays may be used from any thread. Each operation holds a reader-writer guard on the storage that it
/// touches, so it sees the whole of an assignment or none of it.
#[derive(Clone)]
pub struct Array {
    /// Stored cells, under any number of gathers and conversions.
    pub(crate) term: Term,
    pub(crate) writing: Writing,
}

/// How a view may be written. A view of a view has the later of their two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Writing {
    /// Each of its cells is a different stored one, so they can be written in any order.
    Distinct,
    /// A stored cell may appear twice, and then keeps the later value.
    Repeating,
    ReadOnly,
}

impl Array {
    /// The whole of a root, in row-major order.
    #[inline]
    pub(crate) fn of_root(root: Root, shape: Shape) -> Self {
        let (dtype, layout) = (root.dtype, Layout::row_major(&shape));
        Self { term: Node::leaf(dtype, shape, Kind::Stored(Arc::new(root), layout)), writing: Writing::Distinct }
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.term.dtype
    }

    /// The type that its cells are stored in, beneath any conversion.
    pub fn stored_dtype(&self) -> DType {
        self.root().dtype
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.term.shape
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.term.rank()
    }

    /// The number of cells.
    #[inline]
    pub fn len(&self) -> usize {
        self.term.size()
    }

    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// The distances between neighbouring cells along each axis, in cells, unless it gathers or converts.
    #[inline]
    pub fn strides(&self) -> Option<&[i64]> {
        self.stored().map(|(_, layout)| &layout.strides[..])
    }

    /// Whether its cells lie side by side in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.stored().is_some_and(|(_, layout)| layout.is_row_major(self.shape()))
    }

    #[inline]
    pub fn is_writable(&self) -> bool {
        self.writing != Writing::ReadOnly
    }

    /// A view that refuses writes, as do its own views. It still sees what is written through others.
    pub fn read_only(&self) -> Self {
        Self { term: self.term.clone(), writing: Writing::ReadOnly }
    }

    /// Whether it has a mask, even one that is all clear.
    pub fn has_mask(&self) -> bool {
        has_mask(&self.term, &mut HashSet::default())
    }

    /// Whether both are views of the same memory, though perhaps of different parts of it.
    pub fn shares_storage(&self, other: &Self) -> bool {
        self.root().overlaps(other.root())
    }

    /// The bytes of the storage that it keeps alive and that no array has claimed before, for a host's collector.
    #[inline]
    pub fn claim_bytes(&self) -> usize {
        self.stored().map_or_else(|| claim_bytes(&self.term), |(root, _)| root.claim_bytes())
    }

    /// The expression that reads it.
    #[inline]
    pub fn lazy(&self) -> Expr {
        Expr(Ok(self.term.clone()))
    }

    /// A row-major array with its own values and mask.
    pub fn copy(&self) -> Result<Self> {
        crate::plan::evaluate(&self.term)
    }

    /// Itself if it is contiguous, and otherwise a copy.
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() { Ok(self.clone()) } else { self.copy() }
    }

    #[inline]
    pub(crate) fn term(&self) -> Result<&Term> {
        Ok(&self.term)
    }

    #[inline]
    fn stored(&self) -> Option<(&Root, &Layout)> {
        if let Kind::Stored(root, layout) = &self.term.kind { Some((root, layout)) } else { None }
    }

    pub(crate) fn root(&self) -> &Root {
        let mut node = &*self.term;
        loop {
            node = match &node.kind {
                Kind::Stored(root, _) => return root,
                Kind::Map(_, operands) => &operands[0],
                Kind::Gather(gather) => &gather.source,
                _ => unreachable!("an array is a view of stored cells"),
            }
        }
    }
}

fn claim_bytes(term: &Term) -> usize {
    match &term.kind {
        Kind::Stored(root, _) => root.claim_bytes(),
        Kind::Map(_, operands) => claim_bytes(&operands[0]),
        Kind::Gather(gather) => gather.indices.iter().chain([&gather.source]).map(claim_bytes).sum(),
        _ => 0,
    }
}

impl Expr {
    /// Whether an elementwise expression reads a mask, or makes one.
    pub fn may_be_masked(&self) -> bool {
        self.term().is_ok_and(|term| has_mask(term, &mut HashSet::default()))
    }
}

/// `seen` holds the operations that have been visited, since an expression may use each many times.
fn has_mask(term: &Term, seen: &mut HashSet<*const Node>) -> bool {
    use crate::Operation::{Fill, Mask, MaskWhere, Values};
    match &term.kind {
        Kind::Stored(root, _) => root.mask().is_some(),
        Kind::Constant { value, .. } => *value == crate::Value::Masked,
        Kind::Map(Values | Mask, _) => false,
        Kind::Map(MaskWhere, _) => true,
        Kind::Map(_, operands) if operands.len() > 1 && !seen.insert(Arc::as_ptr(term)) => false,
        Kind::Map(Fill, operands) => has_mask(&operands[1], seen),
        Kind::Map(_, operands) => operands.iter().any(|operand| has_mask(operand, seen)),
        Kind::Gather(gather) => {
            let mut parts = gather.indices.iter().chain([&gather.source]).chain(gather.border.iter().flatten());
            parts.any(|part| has_mask(part, seen))
        }
        _ => false,
    }
}
