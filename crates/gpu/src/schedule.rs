//! What the lowering gives: a host program, and the steps that it calls.

use raido_ir::{CheckKind, FunctionId, OriginId, Piece, Program};

use crate::Kernel;

/// A program, ready to be run on a GPU by an executor that interprets [`Self::host`].
///
/// The host program has the entries, constants and origins of the original, and no `Par`, `Scan`, `Emit`
/// or derivative. An array is a strided view of a counted buffer, whose cells may be on the host, on the
/// device or both, and move only when the other side reads them. Its operations ask this of an executor:
///
/// | Operation | Work |
/// |---|---|
/// | `Blank` | A dense buffer that a kernel is about to fill. It needs no zeroing, and no host side. |
/// | `View`, `Dim`, `Opaque` | None but arithmetic on the layout. |
/// | `Flatten` | The same where the strides allow it, and otherwise after a [`crate::dense_copy`]. |
/// | `Index` | Reads one cell, which waits for the device if the cell is there alone. |
/// | `Update` | Of one cell only. In place if the buffer has no other holder. |
/// | `Stack` | Of scalars only, on the host. |
/// | `Call` | Of a host function, which is never recursive, or of a [`Step`]. |
///
/// A variable must let go of its buffer at its last use, so that [`Step::Own`] finds no other holder.
#[derive(Debug, Default)]
pub struct Schedule {
    pub host: Program,
    /// The parts that stay on the CPU, each an entry point.
    pub cpu: Program,
    /// For each function of `host`, the step that stands in for it. Such a function's body means nothing.
    pub steps: Vec<Option<Step>>,
    /// Whether `host` has a sequential loop.
    pub loops: bool,
    /// The checks within kernels, as the status record numbers them.
    pub checks: Vec<KernelCheck>,
    /// Where each of the source's loops runs.
    pub placements: Vec<Placement>,
}

#[derive(Debug)]
pub enum Step {
    /// Runs a kernel on the arguments, and has no results. It changes those that [`Kernel::writes`] in
    /// place, whoever else holds them: each comes from a `Blank` or from `Own`.
    Launch(Box<Kernel>),
    /// Gives its one argument as a dense array that nothing else holds: itself if it is one, or else a copy.
    Own,
    /// Calls this entry of [`Schedule::cpu`].
    Cpu(usize),
    /// Takes `a: [batch][m][k]`, `b: [batch][k][n]` and a dense `c: [batch][m][n]`, and writes the products to
    /// `c`. The factors have any strides, zero included, and one float type. `c` has that type, or `f32` for
    /// 16-bit factors. No extent is zero. Only with [`crate::Options::library`].
    MatrixProduct,
}

/// A check that a kernel makes.
#[derive(Clone, Debug)]
pub struct KernelCheck {
    pub kind: CheckKind,
    pub origin: OriginId,
    pub(crate) message: Vec<Piece>,
}

/// Where one loop runs, for `raido explain`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The source loops that it stands for: several where they were fused.
    pub origins: Vec<OriginId>,
    pub on_device: bool,
    /// The strategies among which the sizes choose, or why it stays on the CPU, as a phrase.
    pub how: String,
}

/// The status buffer is 64-bit words, zeroed once, and again after a failure. It starts with the record of a
/// failed check, and goes on with locks.
///
/// | Word | Holds |
/// |---|---|
/// | 0 | The serial number of the launch that failed, or zero. Later launches do nothing. |
/// | 1 | In its low half, the number of the check. |
/// | 2 and on | In their low halves, the low and the high half of each value of the message. |
///
/// Their high halves hold the complement of the failing iteration. An atomic maximum on each word thus leaves
/// the record of the first, without a lock.
pub mod status {
    /// The words of the record, which are all that the host reads.
    pub const RECORD_WORDS: usize = 2 + 2 * MESSAGE_VALUES;
    /// The size of the buffer.
    pub const BYTES: usize = 8 * RECORD_WORDS + 4 * LOCKS;
    pub(crate) const MESSAGE_VALUES: usize = 63;
    pub(crate) const LOCKS: usize = 1 << 14;
}

impl Schedule {
    pub fn step(&self, function: FunctionId) -> Option<&Step> {
        self.steps[function.index()].as_ref()
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        self.steps.iter().filter_map(|step| match step {
            Some(Step::Launch(kernel)) => Some(&**kernel),
            _ => None,
        })
    }

    /// The check that has failed, if any, with its message.
    ///
    /// After launching a kernel that [`Kernel::can_fail`], an executor asks before it uses anything that it
    /// reads from the device, before it reports an error of its own, and before it returns.
    pub fn failure(&self, record: &[u64; status::RECORD_WORDS]) -> Option<(&KernelCheck, String)> {
        let check = self.checks.get(record[1] as u32 as usize).filter(|_| record[0] != 0)?;
        let mut values = record[2..].chunks(2).map(|halves| (halves[1] << 32 | halves[0] & 0xffff_ffff) as i64);
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(_) => values.next().map_or("?".into(), |value| value.to_string()),
        };
        Some((check, check.message.iter().map(text).collect()))
    }
}
