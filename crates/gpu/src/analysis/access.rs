//! How the cells that a loop touches move with its index, which decides what is coalesced.
//!
//! The last axis of a host array is taken to be its contiguous one. That steers speed alone: kernels use the
//! real strides.

use raido_ir::{Op, Operand, Prim, ScalarType, Stmt, Type, Var};
use rustc_hash::FxHashMap;

use crate::code::{Reach, Target, Targets, VarSet, for_each_stmt, has_check, has_loop};

/// The widest access of a thread.
pub const VECTOR_BYTES: usize = 16;

/// How a value changes from one iteration to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slope {
    Zero,
    /// An `i64` that grows by exactly one.
    One,
    /// By other arithmetic on the index.
    Steep,
    /// With the data.
    Data,
}

pub struct Slopes<'a> {
    targets: &'a Targets,
    slopes: FxHashMap<Var, Slope>,
    /// The views whose last axis is not that of their source.
    turned: VarSet,
}

impl<'a> Slopes<'a> {
    pub fn of(targets: &'a Targets, index: Var, stmts: &[Stmt]) -> Self {
        let mut slopes =
            Self { targets, slopes: [(index, Slope::One)].into_iter().collect(), turned: VarSet::default() };
        for_each_stmt(stmts, &mut |stmt| slopes.learn(stmt));
        slopes
    }

    pub fn slope(&self, operand: impl Into<Operand>) -> Slope {
        operand.into().as_var().and_then(|var| self.slopes.get(&var).copied()).unwrap_or(Slope::Zero)
    }

    /// That of the address which a load or an `Emit` touches.
    pub fn access(&self, op: &Op) -> Option<Slope> {
        match op {
            Op::Emit { handle, indices, .. } => Some(self.address(self.targets[*handle].arrays[0], indices)),
            _ => op.as_read().map(|(array, indices)| self.address(array, indices)),
        }
    }

    fn address(&self, array: Var, indices: &[Operand]) -> Slope {
        let term = |(axis, &index): (usize, &Operand)| match self.slope(index) {
            Slope::One if axis + 1 < indices.len() || self.turned.contains(&array) => Slope::Steep,
            slope => slope,
        };
        indices.iter().enumerate().map(term).fold(self.slope(array), sum)
    }

    fn learn(&mut self, stmt: &Stmt) {
        let mut steepest = Slope::Zero;
        if !has_loop(&stmt.op) {
            stmt.op.for_each_use(&mut |var| steepest = steepest.max(self.slope(var)));
        }
        let at_least = |least: Slope| if steepest == Slope::Zero { steepest } else { steepest.max(least) };
        let slope = match &stmt.op {
            Op::Prim(Prim::Add, args) => sum(self.slope(args[0]), self.slope(args[1])),
            Op::Prim(Prim::Sub, args) if self.slope(args[1]) == Slope::Zero => steepest,
            Op::Prim(Prim::Convert(ScalarType::I64), _) => steepest,
            Op::Prim(..) | Op::Dim(..) => at_least(Slope::Steep),
            Op::View(array, window) => {
                let last = window.axes[window.axes.len() - 1];
                if last.source + 1 < window.start.len() || last.step.as_int() != Some(1) || self.turned.contains(array)
                {
                    self.turned.insert(stmt.results[0]);
                }
                let is_fixed = |operand| self.slope(operand) == Slope::Zero;
                match window.axes.iter().all(|axis| is_fixed(axis.extent) && is_fixed(axis.step)) {
                    true => self.address(*array, &window.start),
                    false => at_least(Slope::Steep),
                }
            }
            Op::Index(..) => at_least(Slope::Data),
            op @ Op::If { .. } if crate::code::is_cheap(op) => at_least(Slope::Data),
            _ => Slope::Data,
        };
        if let Op::Loop(repeat) = &stmt.op {
            self.slopes.extend(repeat.params.iter().map(|&param| (param, Slope::Data)));
        }
        self.slopes.extend(stmt.results.iter().map(|&result| (result, slope)));
    }
}

fn sum(a: Slope, b: Slope) -> Slope {
    if a == Slope::One && b == Slope::One { Slope::Steep } else { a.max(b) }
}

/// The consecutive iterations that one thread takes, so as to load and store whole vectors.
#[derive(Debug)]
pub struct Run {
    pub length: usize,
    /// The statements of the body, by position, that become vector accesses.
    pub vectors: Vec<usize>,
}

impl Run {
    pub const SINGLE: Self = Self { length: 1, vectors: Vec::new() };

    /// `is_ordered` tells that threads meet after each run, which makes longer ones pay in any case.
    pub fn of(targets: &Targets, type_of: impl Fn(Var) -> Type, index: Var, body: &[Stmt], is_ordered: bool) -> Self {
        /// Larger bodies are bound by arithmetic, and would crowd the registers.
        const MOST_STATEMENTS: usize = 120;
        let mut size = 0;
        for_each_stmt(body, &mut |_| size += 1);
        let is_involved = |op: &Op| matches!(op, Op::Loop(_) | Op::Par(_) | Op::Blank(_) | Op::Load(..));
        if size > MOST_STATEMENTS || body.iter().any(|stmt| stmt.op.contains(is_involved)) {
            return Self::SINGLE;
        }
        let slopes = Slopes::of(targets, index, body);
        let first_check = body.iter().position(|stmt| has_check(&stmt.op)).unwrap_or(body.len());
        // A store that waits for the end of the run must not overtake another to the same cell.
        let can_wait = |target: &Target| {
            let mut stores = 0;
            for_each_stmt(body, &mut |stmt| {
                stores +=
                    usize::from(matches!(stmt.op, Op::Emit { handle, .. } if targets[handle].arrays == target.arrays));
            });
            target.combine.is_none() && (stores == 1 || target.reach != Reach::Memory)
        };
        let (mut vectors, mut widest) = (Vec::new(), 0);
        for (at, stmt) in body.iter().enumerate() {
            let array = match &stmt.op {
                Op::Index(array, _) if at < first_check => *array,
                Op::Emit { handle, .. } if can_wait(&targets[*handle]) => targets[*handle].arrays[0],
                _ => continue,
            };
            if slopes.access(&stmt.op) == Some(Slope::One) && slopes.slope(array) == Slope::Zero {
                vectors.push(at);
                widest = widest.max(type_of(array).elem.bytes());
            }
        }
        // Runs would spread a warp's other regular accesses over more lines.
        let mut regular = 0;
        for_each_stmt(body, &mut |stmt| {
            regular += usize::from(matches!(slopes.access(&stmt.op), Some(Slope::One | Slope::Steep)));
        });
        match is_ordered {
            true => Self { length: 2 * VECTOR_BYTES / widest.max(4), vectors },
            false if vectors.is_empty() || regular > vectors.len() => Self::SINGLE,
            false => Self { length: VECTOR_BYTES / widest, vectors },
        }
    }
}
