//! What a vectorised loop may do with memory that is written in place.
//!
//! Vector code runs some iterations twice: the last vector overlaps the one before, and a vector in
//! which a check fails is run again by scalar code. A body that reads what it has stored cannot bear that.

use raido_ir::{Block, Op, Par, Var};

use super::variance::Variance;

/// Whether a second run of an iteration could see what the first has stored.
pub fn rereads_memory(par: &Par, variance: &Variance) -> bool {
    let is_shared = |array: &Var| !variance.varies(*array);
    par.body.contains(|op| stores_shared(op, variance))
        && par.body.contains(|op| matches!(op, Op::Load(array, _) if is_shared(array)))
}

/// Whether a check can fail in an iteration that has already stored to memory which outlives it.
pub fn checks_after_store(block: &Block, variance: &Variance, mut has_stored: bool) -> bool {
    block.stmts.iter().any(|stmt| {
        let stores = stmt.op.contains(|op| stores_shared(op, variance));
        let fails_late = match &stmt.op {
            Op::Check(_) => has_stored,
            Op::If { then, otherwise, .. } => {
                [then, otherwise].iter().any(|arm| checks_after_store(arm, variance, has_stored))
                    // The lanes of the first arm store before those of the second are checked.
                    || (then.contains(|op| stores_shared(op, variance)) && checks_after_store(otherwise, variance, true))
            }
            op => op.blocks().iter().any(|body| checks_after_store(body, variance, has_stored || stores)),
        };
        has_stored |= stores;
        fails_late
    })
}

fn stores_shared(op: &Op, variance: &Variance) -> bool {
    matches!(op, Op::Store { array, .. } if !variance.varies(*array))
}
