//! The test of whether two iterations of a loop can meet in a cell that one of them writes.
//!
//! Two accesses to one array are apart if they are so along some axis. There each subscript is
//! `slope * index + offset`, with an offset that lies in a range as the inner loops run. They are apart if
//!
//! - the slopes are equal, and one step of the loop moves further than the two ranges span together;
//! - the slopes are equal, and the offsets differ by no multiple of a step; or
//! - all that one reaches during the whole loop lies below all that the other does.
//!
//! What is not settled here becomes a condition that is tested when the loop starts.

use std::rc::Rc;

use raido_ir::{Operand, Prim, Var};

use super::Lowering;
use super::memory::{Array, Home};
use crate::code::{FALSE, Poly, TRUE};

/// More pairs of accesses would take too long to test.
const MOST_PAIRS: usize = 4096;

#[derive(Clone)]
pub(super) struct Access {
    pub array: Rc<Array>,
    /// `None` where any cell may be reached.
    pub subscripts: Option<Vec<Poly>>,
    pub is_write: bool,
}

impl Access {
    fn shares_view(&self, other: &Self) -> bool {
        self.array.cells == other.array.cells && self.array.strides == other.array.strides
    }
}

/// The loop that is tested.
pub(super) struct Axis {
    pub index: Var,
    pub step: Operand,
    /// The level of its body.
    pub level: usize,
}

/// A subscript as the loop sees it.
struct Line {
    slope: Poly,
    offsets: [Poly; 2],
    /// Its ends over the whole loop.
    reach: [Poly; 2],
}

impl Lowering<'_> {
    /// The condition under which the iterations are independent, or the reason why they are not.
    pub(super) fn independence(&mut self, axis: &Axis, all: Vec<Access>) -> Result<Operand, String> {
        let mut accesses: Vec<Access> = Vec::new();
        for access in all {
            let is_same = |other: &&mut Access| other.shares_view(&access) && other.subscripts == access.subscripts;
            match accesses.iter_mut().find(is_same) {
                Some(same) => same.is_write |= access.is_write,
                None => accesses.push(access),
            }
        }
        if accesses.iter().filter(|access| access.is_write).count() * accesses.len() > MOST_PAIRS {
            return Err("it has too many accesses to compare".into());
        }
        let lines = |access: &Access| access.subscripts.iter().flatten().map(|poly| self.line(poly, axis)).collect();
        let lines: Vec<Vec<Option<Line>>> = accesses.iter().map(lines).collect();
        let mut guard = TRUE;
        for (at, write) in accesses.iter().enumerate().filter(|(_, access)| access.is_write) {
            let name = &write.array.name;
            for (other_at, other) in accesses.iter().enumerate() {
                if other.array.storage != write.array.storage || (other.is_write && other_at < at) {
                    continue;
                }
                if !write.shares_view(other) {
                    return Err(format!("`{name}` is written, and may share cells with `{}`", other.array.name));
                }
                if write.array.repeats_cells {
                    return Err(format!("`{name}` is a view that has a cell more than once"));
                }
                let pairs = lines[at].iter().zip(&lines[other_at]).filter_map(|(a, b)| a.as_ref().zip(b.as_ref()));
                let apart = pairs.fold(FALSE, |apart, (a, b)| {
                    let here = self.are_apart(a, b, axis);
                    self.code.or(apart, here)
                });
                if apart == FALSE {
                    let is_computed = [at, other_at].iter().any(|&at| lines[at].iter().any(Option::is_none));
                    return Err(match write.array.home {
                        Home::Generator => format!("it draws from `{name}`"),
                        _ if is_computed => {
                            format!("`{name}` is written, and has computed subscripts, which may repeat")
                        }
                        _ if other.is_write => format!("two iterations may write one cell of `{name}`"),
                        _ => format!("one iteration reads a cell of `{name}` that another writes"),
                    });
                }
                guard = self.code.and(guard, apart);
            }
        }
        Ok(guard)
    }

    fn line(&mut self, subscript: &Poly, axis: &Axis) -> Option<Line> {
        let [low, high] = self.bounds(subscript, axis.level + 1)?;
        let (slope, low) = low.split(axis.index)?;
        let (other_slope, high) = high.split(axis.index)?;
        let is_invariant = [&slope, &low, &high].iter().all(|poly| self.code.poly_level(poly) < axis.level);
        let reach = self.bounds(subscript, axis.level)?;
        (is_invariant && slope == other_slope).then_some(Line { slope, offsets: [low, high], reach })
    }

    fn are_apart(&mut self, a: &Line, b: &Line, axis: &Axis) -> Operand {
        let (ahead, behind) = (&a.offsets[1] - &b.offsets[0], &b.offsets[1] - &a.offsets[0]);
        let is_single = a.offsets[0] == a.offsets[1] && b.offsets[0] == b.offsets[1];
        let mut apart = FALSE;
        if a.slope == b.slope && a.slope != Poly::default() {
            let pace = self.code.evaluate(&(&a.slope * &self.code.poly(axis.step)));
            let pace = self.code.prim(Prim::Abs, &[pace]);
            let [ahead_by, behind_by] = [&ahead, &behind].map(|distance| self.code.evaluate(distance));
            let span = self.code.max(ahead_by, behind_by);
            // A step is never zero.
            let moves = span == Operand::index(0) && a.slope.as_constant().is_some();
            apart = if moves { TRUE } else { self.code.lt(span, pace) };
            if is_single && pace != Operand::index(1) {
                let phase = self.code.prim(Prim::Mod, &[ahead_by, pace]);
                let interleaves = self.code.ne(phase, Operand::index(0));
                apart = self.code.or(apart, interleaves);
            }
        }
        // Ranges that move together are apart at run time only in loops that are too short to matter.
        let move_together = [0, 1].iter().all(|&end| (&a.reach[end] - &b.reach[end]).as_constant().is_some());
        [(a, b), (b, a)].into_iter().fold(apart, |apart, (lower, upper)| {
            let gap = self.code.evaluate(&(&upper.reach[0] - &lower.reach[1]));
            let is_below = self.code.lt(Operand::index(0), gap);
            let is_below = if move_together && is_below != TRUE { FALSE } else { is_below };
            self.code.or(apart, is_below)
        })
    }
}
