//! Keeps a gather of a gather of a gather from growing without end.

use smallvec::smallvec;

use super::gather::gather;
use crate::graph::{Gather, Kind, Node, Term};
use crate::layout::Layout;
use crate::{Array, Result, plan};

/// Reading through this many gathers costs more than a position for each cell does.
const MOST_GATHERS: usize = 4;

impl Array {
    /// The same view. If it reads through many gathers, they become one, which stores each cell's position.
    #[inline]
    pub fn with_shallow_gathers(self) -> Result<Self> {
        let (mut source, mut depth) = (&self.term, 0);
        while let Kind::Gather(gather) = &source.kind
            && gather.border.is_none()
        {
            (source, depth) = (&gather.source, depth + 1);
        }
        if depth < MOST_GATHERS {
            return Ok(self);
        }
        let positions = plan::evaluate(&positions(&self.term)?)?.term;
        let flat = Gather { source: source.clone(), indices: smallvec![positions], is_flat: true, border: None };
        Ok(Self { term: gather(flat, self.term.shape.clone())?, writing: self.writing })
    }
}

/// For each cell of a chain of gathers, its row-major position in the term at the end of the chain.
fn positions(term: &Term) -> Result<Term> {
    match &term.kind {
        Kind::Gather(inner) if inner.border.is_none() => {
            let (source, indices) = (positions(&inner.source)?, inner.indices.clone());
            gather(Gather { source, indices, is_flat: inner.is_flat, border: None }, term.shape.clone())
        }
        _ => Node::position(&term.shape, Layout::row_major(&term.shape)),
    }
}
