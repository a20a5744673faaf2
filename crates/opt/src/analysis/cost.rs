//! Rough sizes and costs of code.

use raido_ir::{Block, Op, Par};

/// The most iterations of a loop that is unrolled.
pub const MAX_UNROLLED_STEPS: i128 = 32;
/// What a loop of unknown length, or a call, multiplies its cost by.
const ASSUMED_STEPS: u32 = 64;
/// The work that is worth storing a cell and loading it again.
const WORTH_STORING: u32 = 60;

/// Whether a scan should read a producer's stored cells, since its two passes would each compute them.
pub fn is_too_dear_to_scan(producer: &Par) -> bool {
    Cost::of(&producer.body).work >= WORTH_STORING
}

/// Whether the time that `op` takes depends on more than its size.
pub fn is_loop_or_call(op: &Op) -> bool {
    matches!(op, Op::Loop(_) | Op::Par(_) | Op::Call(..))
}

/// The number of statements once the short loops are unrolled, and whether other loops remain.
pub fn unrolled_size(block: &Block) -> (usize, bool) {
    let (mut total, mut has_loops) = (0usize, false);
    for stmt in &block.stmts {
        let copies = match is_loop_or_call(&stmt.op) {
            true => stmt.op.counted().and_then(|(_, bound, _)| bound.as_int()).filter(|&n| n <= MAX_UNROLLED_STEPS),
            false => Some(1),
        };
        has_loops |= copies.is_none();
        total = total.saturating_add(1);
        for (size, nested) in stmt.op.blocks().into_iter().map(unrolled_size) {
            total = total.saturating_add(size.saturating_mul(copies.unwrap_or(1).max(1) as usize));
            has_loops |= nested;
        }
    }
    (total, has_loops)
}

/// What one run of some code takes, along its dearest path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub loads: u32,
    /// In additions.
    pub work: u32,
}

impl Cost {
    pub fn of(block: &Block) -> Self {
        block.stmts.iter().fold(Self::default(), |sum, stmt| sum.plus(Self::of_op(&stmt.op)))
    }

    pub fn of_op(op: &Op) -> Self {
        let work = |work| Self { loads: 0, work };
        match op {
            Op::Prim(prim, _) => work(prim.cost()),
            Op::Index(..) | Op::Load(..) => Self { loads: 1, work: 0 },
            Op::Dim(..) | Op::View(..) | Op::Constant(_) => work(0),
            Op::Check(_) | Op::Opaque(_) | Op::Tunable { .. } => work(1),
            Op::Stack(rows) => work(rows.len() as u32),
            Op::If { then, otherwise, .. } => {
                let (a, b) = (Self::of(then), Self::of(otherwise));
                Self { loads: a.loads.max(b.loads), work: a.work.max(b.work) }.plus(work(1))
            }
            _ => {
                let step = op.blocks().into_iter().map(Self::of).fold(work(1), Self::plus);
                work(step.total().saturating_mul(ASSUMED_STEPS))
            }
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { loads: self.loads.saturating_add(other.loads), work: self.work.saturating_add(other.work) }
    }

    pub fn total(self) -> u32 {
        self.loads.saturating_add(self.work)
    }

    /// Whether it costs about as much as one load.
    pub fn is_free(self) -> bool {
        matches!((self.loads, self.work), (0, ..=6) | (1, ..=2))
    }

    /// Whether doing it a few times costs less than a store and as many loads from distant memory.
    pub fn is_cheap(self) -> bool {
        self.loads <= 2 && self.work <= 7
    }
}
