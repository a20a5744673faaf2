//! Folds wide moving windows at a cost that does not grow with their width.
//!
//! This is the method of van Herk, and of Gil and Werman. An axis is cut into blocks as long as a window, so
//! that a window is the end of one block and the start of the next: a backward scan holds the first, and a
//! forward scan the second. Nothing is subtracted, so a large value, a NaN or an infinity spoils only the
//! windows that hold it. The axes are taken in turn.

use crate::reduce::types;
use crate::{Boundary, DType, Expr, Index, Over, Reduction, Result, s};

/// From this width on, two scans cost less than folding each window.
const WIDE: usize = 96;

/// Every window of `sizes` that lies wholly within `cells`.
#[derive(Clone, Debug)]
pub(super) struct Sliding {
    pub cells: Expr,
    pub sizes: Vec<usize>,
}

impl Sliding {
    /// Whether [`Self::reduce`] applies, and pays.
    pub fn suits(&self, reduction: Reduction) -> bool {
        use Reduction::*;
        let is_wide = self.sizes.iter().any(|&size| size >= WIDE) || self.size() >= 2 * WIDE;
        is_wide && matches!(reduction, Sum | Product | Mean | Min | Max | Count)
    }

    fn size(&self) -> usize {
        self.sizes.iter().fold(1, |cells: usize, &size| cells.saturating_mul(size))
    }

    pub fn reduce(&self, reduction: Reduction, over: &Over) -> Result<Expr> {
        use Reduction::*;
        let (folded, result) = types(reduction, self.cells.dtype()?, over)?;
        let (cells, is_extreme) = (self.cells.cast(folded), matches!(reduction, Min | Max));
        let numbers = if over.skip_nan { cells.masked_where(cells.is_nan()) } else { cells.clone() };
        let counted = if is_extreme && over.counts_nan { &cells } else { &numbers };
        let count = self.fold((!counted.is_masked()).cast(DType::I64), Sum, false)?;
        let ddof = if reduction == Mean { over.ddof.min(self.size()) } else { 0 };
        let values = match reduction {
            Count => count.clone(),
            Mean => self.fold(numbers, Sum, false)? / (&count - ddof).maximum(0).cast(folded.real()),
            _ => self.fold(numbers, reduction, is_extreme && over.skip_nan)?,
        };
        let values = values.cast(result);
        Ok(match (reduction, over.min_count) {
            (Count, None) | (_, Some(0)) => values,
            (_, Some(least)) => values.masked_where(count.lt(least.min(i64::MAX as usize))),
            // A fold of no cells is masked exactly if its operand has a mask, which is known only when it is read.
            (_, None) => {
                let masked_if_operand_is = cells.slice(s![..0]).any(..).choose(&values, &values);
                count.le(ddof).choose(masked_if_operand_is, values)
            }
        })
    }

    fn fold(&self, mut cells: Expr, reduction: Reduction, skip_nan: bool) -> Result<Expr> {
        let policy = Over { skip_nan, ..Over::all().min_count(0).accumulate_in(cells.dtype()?) };
        for (axis, &size) in self.sizes.iter().enumerate().filter(|(_, size)| **size > 1) {
            cells = match size < WIDE {
                true => cells.windows(axis as isize, size, 1).reduce(reduction, policy.along(-1)),
                false => by_scans(&cells, axis, size, reduction, &policy)?,
            };
        }
        Ok(cells)
    }
}

fn by_scans(cells: &Expr, axis: usize, size: usize, reduction: Reduction, policy: &Over) -> Result<Expr> {
    let mut shape = cells.shape()?.to_vec();
    let (length, count) = (shape[axis], shape[axis] + 1 - size);
    shape[axis] = length.next_multiple_of(size);
    let widths: Vec<_> = (0..shape.len()).map(|at| (0, if at == axis { shape[at] - length } else { 0 })).collect();
    let blocked = [&shape[..axis], &[shape[axis] / size, size], &shape[axis + 1..]].concat();
    let (blocks, within) = (cells.pad(widths, Boundary::Nearest).reshape(&blocked), axis as isize + 1);

    let part = |scanned: Expr, start: usize| {
        let whole = std::iter::repeat_n(Index::from(..), axis);
        scanned.reshape(&shape).slice(whole.chain([Index::from(start..start + count)]).collect::<Vec<_>>())
    };
    let head = part(blocks.flip(within).scan(reduction, policy.along(within)).flip(within), 0);
    let tail = part(blocks.scan(reduction, policy.along(within)), size - 1);
    let joined = match (reduction, policy.skip_nan) {
        (Reduction::Min, false) => return Ok(head.minimum(tail)),
        (Reduction::Max, false) => return Ok(head.maximum(tail)),
        (Reduction::Min, true) => return Ok(head.fmin(tail)),
        (Reduction::Max, true) => return Ok(head.fmax(tail)),
        (Reduction::Product, _) => &head * tail,
        _ => &head + tail,
    };
    // A window that is a whole block would be counted twice.
    Ok(part(Expr::indices(&blocked, within), 0).eq(0).choose(head, joined))
}
