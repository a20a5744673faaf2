//! The order in which a reduction combines its cells.
//!
//! It is chosen from the shape and the axes alone, and spelled out in the IR with serial operators.
//! Strides, fusion, tiers, vector widths and threads therefore cannot change a bit of the result. Where the
//! order cannot show, as among integers, that within a block is left to the code generator.

/// The partial results that a run of cells is dealt out to, in turn.
pub(crate) const LANES: i64 = 16;
/// The cells of a run that are folded together before they meet any others.
pub(crate) const BLOCK: i64 = 4096;
/// The same down a column.
pub(crate) const COLUMN_BLOCK: i64 = 64;
/// The lanes of each of a few columns, whose partial results are kept in memory.
pub(crate) const NARROW_LANES: i64 = 128;
pub(crate) const SWEEP: i64 = 4;
/// The fewest cells in a row and in a column for sweeps: rows of a page or more, and blocks for several threads.
const SWEPT: usize = 512;
/// Up to this many cells are simply folded in order.
const SHORT: usize = 32;
/// A run takes in reduced axes until it is this long, which repays folding its lanes. A run of
/// several axes that do not merge costs a division for each cell.
const LONG_RUN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tree {
    /// In order.
    Serial,
    /// One block: across [`LANES`] lanes, and then the lanes in order. The last cells go to the last lanes.
    Lanes,
    /// Each block as in `Lanes`, and then the blocks' totals as in `Columns`. A block is a part of one run,
    /// or as many whole runs as fit, each of which adds its own total to every lane. Where a few columns are kept,
    /// each has [`NARROW_LANES`].
    Blocks,
    /// The same tree, where the operands' last two axes could be walked as one. The lanes of a few columns
    /// then lie side by side.
    DenseBlocks,
    /// Each [`COLUMN_BLOCK`] cells in order, then as many of those totals, then the rest. The vectors are
    /// left to the last axis, which is kept.
    Columns,
    /// The same for a long and wide matrix, whose rows are taken [`SWEEP`] at a time from end to end, so
    /// that memory is read in a few long streams. Each sweep's total is then added to its block's.
    Sweeps,
}

/// What a reduction does with an axis. Neighbouring axes of one role can be walked as one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Kept,
    /// Reduced, and counts the runs.
    Outer,
    /// Reduced, and part of each run.
    Run,
}

impl Tree {
    /// The tree for reducing a set of axes, and those of them that make up a run.
    pub fn choose(shape: &[usize], axes: u16) -> (Self, u16) {
        let reduced = || (0..shape.len()).rev().filter(|axis| axes >> axis & 1 == 1);
        let cells: usize = reduced().map(|axis| shape[axis]).product();
        let kept_after = reduced().find(|&axis| shape[axis] != 1).map_or(0, |last| last + 1);
        let row: usize = shape[kept_after..].iter().product();
        if row.min(cells) >= SWEPT {
            return (Self::Sweeps, axes);
        }
        if row >= LANES as usize {
            return (if cells <= COLUMN_BLOCK as usize { Self::Serial } else { Self::Columns }, axes);
        }
        if cells <= SHORT {
            return (Self::Serial, axes);
        }
        let (mut run, mut length) = (0, 1);
        for axis in reduced() {
            if length < LONG_RUN {
                (run, length) = (run | 1 << axis, length * shape[axis]);
            }
        }
        if length == cells && cells <= BLOCK as usize { (Self::Lanes, axes) } else { (Self::Blocks, run) }
    }
}
