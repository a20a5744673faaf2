//! Operations built on the core: ordering, counting, grouping, products, random numbers and gaps.
//!
//! Those that are IR fuse with their operands and run in either tier. Sorting and floating-point
//! matrix products are library calls on stored cells, which share the same pool of threads.

mod accurate;
mod count;
mod gaps;
mod histogram;
mod lanes;
mod neural;
mod order;
pub(crate) mod parallel;
mod pieces;
mod product;
mod random;
mod scatter;
mod statistics;
mod xoshiro;

pub use gaps::GapFill;
pub use histogram::{Bins, Histogram, histogram_nd};
pub use lanes::Along;
pub use neural::{BatchNorm, BatchStatistics, Pooling, Sliding};
pub use order::{Interpolation, Listing, Quantiles, Side, Sorting, Ties, Unique, lexsort};
pub use pieces::{Grouping, Pieces};
pub use product::einsum;
pub use random::{Draws, Random};
pub use xoshiro::Xoshiro;

use crate::array::Writing;
use crate::error::refuse;
use crate::graph::Kind;
use crate::{Array, Expr, Result};

impl Expr {
    /// Its cells in memory, to be read: its own if it only reads a strided view, and otherwise new ones.
    pub(crate) fn stored(&self) -> Result<Array> {
        match self.term()? {
            term if matches!(term.kind, Kind::Stored(..)) => {
                Ok(Array { term: term.clone(), writing: Writing::ReadOnly })
            }
            _ => self.eval(),
        }
    }
}

fn require_same_shape(what: &str, first: &Expr, second: &Expr) -> Result<()> {
    let (first, second) = (first.shape()?, second.shape()?);
    if first != second {
        refuse!(Shape, "{what} need one shape, not {first:?} and {second:?}");
    }
    Ok(())
}

fn require_real(operation: &str, cells: &Expr) -> Result<()> {
    let dtype = cells.dtype()?;
    if dtype.is_complex() {
        refuse!(Type, "{operation} is not defined for {dtype}");
    }
    Ok(())
}

/// An expression that keeps the error of building it.
fn deferred(build: impl FnOnce() -> Result<Expr>) -> Expr {
    build().unwrap_or_else(Expr::from)
}
