//! A kernel, and how it is called.

use raido_ir::{Check, Operand, Scalar, ScalarType, Stmt, Type, Var};
use rustc_hash::FxHashMap;

use crate::Options;
use crate::analysis::access::{Run, VECTOR_BYTES};
use crate::analysis::size::Size;
use crate::analysis::storage::{Buffer, Home, Storage};
use crate::code::Targets;

/// The name of the one kernel in each source text.
pub const KERNEL_NAME: &str = "raido";

/// The most scratch memory that a launch asks for, unless a single group needs more.
const SCRATCH_BYTES: usize = 1 << 30;
/// Counts below this leave room in 32 bits for one more step of a loop.
const NARROW: usize = 1 << 30;
const WARP: usize = 32;
/// The fewest threads that can exchange values.
pub(crate) const LEAST_GROUP: usize = 16;
/// CUDA's limit on the parameters of a kernel.
const PARAMETER_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Cuda,
    OpenCl,
}

/// One argument of a launch.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    Scalar(Scalar),
    /// The offset and the strides count cells. `buffer` is any number that tells buffers apart.
    Array {
        buffer: usize,
        offset: i64,
        extents: &'a [i64],
        strides: &'a [i64],
    },
}

/// What a kernel's text is specialised to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub group_size: usize,
    /// Whether offsets need 64 bits.
    pub(crate) is_wide: bool,
    /// Whether the last stride of every array is one.
    pub(crate) is_unit: bool,
    /// Whether an array that is written shares its buffer with another.
    pub(crate) is_aliased: bool,
    /// Whether a group's arrays are too large for shared memory.
    pub(crate) spills: bool,
    /// Whether the grid is smaller than the work, so that its threads go round.
    pub(crate) strides: bool,
}

impl Variant {
    const USUAL: Self =
        Self { group_size: WARP, is_wide: false, is_unit: true, is_aliased: false, spills: false, strides: false };
}

/// How to launch a kernel on some arguments, over a grid of one axis. Its parameters are, in order:
///
/// 1. the status buffer;
/// 2. a scratch buffer of `scratch_bytes`, or any buffer if that is zero;
/// 3. the buffer of each array argument, from its start, which is aligned and padded to 16 bytes;
/// 4. the words that [`Kernel::bind`] gave, as one structure passed by value;
/// 5. in OpenCL alone, a local array of `shared_bytes`. CUDA takes that as its dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub variant: Variant,
    pub groups: usize,
    /// Never zero.
    pub shared_bytes: usize,
    /// It saturates where the size overflows.
    pub scratch_bytes: usize,
}

/// One axis of a kernel's index space. The host knows its extent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level {
    pub index: Var,
    pub extent: Operand,
}

/// What runs each point of the space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// One thread.
    Thread,
    /// A group, which shares out the outermost parallel loops of the body, and runs the rest in unison.
    Group,
    /// A group of exactly this size, in which `lane` numbers the threads. A thread takes single iterations,
    /// starting from its own number, so a loop over the group sees each thread's own scalars.
    Lanes { lane: Var, size: usize },
    /// A group that may scan across the points: a `Scan` outside all loops gives the combination over the
    /// *earlier* ones. Groups draw their points in order, and pass values through `links`, which starts zeroed.
    Chained { links: Var },
}

/// The first words of every launch. Those of the arguments follow, and then each buffer's offset in bytes.
pub(crate) enum Header {
    Serial,
    /// The runs of a kernel of threads, or the points of a kernel of groups.
    Items,
    /// The longest loop that a group shares out.
    Reach,
    /// The bytes of one group's arrays.
    Slab,
    Length,
}

#[derive(Debug)]
pub struct Kernel {
    /// What it does, as a phrase.
    pub strategy: &'static str,
    /// For each argument, whether it is an array whose cells the kernel changes.
    pub writes: Vec<bool>,
    pub can_fail: bool,
    /// Whether any kernel of the schedule can fail, so that this one has to look before it starts.
    pub(crate) is_guarded: bool,
    pub(crate) options: Options,
    pub(crate) form: Form,
    pub(crate) params: Vec<Var>,
    pub(crate) positions: FxHashMap<Var, usize>,
    pub(crate) types: FxHashMap<Var, Type>,
    /// Computes the scalars that the host has left on the device.
    pub(crate) prologue: Vec<Stmt>,
    pub(crate) levels: Vec<Level>,
    pub(crate) body: Vec<Stmt>,
    /// Along the last level.
    pub(crate) run: Run,
    /// For each loop that a group shares out, a bound on its extent if there is one, and the length of its runs.
    pub(crate) loops: Vec<(Option<Size>, usize)>,
    /// The size of the largest tuple that the threads of a group exchange.
    pub(crate) exchanged_bytes: usize,
    pub(crate) targets: Targets,
    pub(crate) storage: Storage,
    pub(crate) checks: FxHashMap<Check, usize>,
}

impl Kernel {
    /// Plans a launch, and fills `words`. There is none where there is no work.
    ///
    /// `serial` is not zero, and differs from that of every launch since the status was last read.
    pub fn bind(&self, args: &[Argument], serial: u64, words: &mut Vec<u64>) -> Option<Launch> {
        let leaf = |var: Var, axis: usize| match args[self.positions[&var]] {
            Argument::Scalar(value) => value,
            Argument::Array { extents, .. } => extents[axis].into(),
        };
        let count = |size: &Size| size.evaluate(&leaf).bits().cast_signed().max(0) as usize;
        let lengths = std::iter::once(self.run.length).chain(std::iter::repeat(1));
        let runs =
            self.levels.iter().rev().zip(lengths).map(|(level, run)| count(&Size::Host(level.extent)).div_ceil(run));
        let items = Some(runs.fold(1, usize::saturating_mul)).filter(|&items| items > 0)?;

        let cells = |shape: &Vec<Size>| shape.iter().map(count).fold(1, usize::saturating_mul);
        let bytes = |buffer: &Buffer| {
            let bytes = buffer.shapes.iter().map(cells).max().unwrap_or(0).saturating_mul(buffer.elem.bytes());
            bytes.div_ceil(VECTOR_BYTES).saturating_mul(VECTOR_BYTES)
        };
        let buffers = || self.storage.buffers.iter();
        let total = |home| buffers().filter(|buffer| buffer.home == home).map(bytes).fold(0, usize::saturating_add);
        let (slab, thread_bytes) = (total(Home::Group), total(Home::Interleaved));

        // A loop of unknown length gets a modest group, and room for many iterations in a failure's number.
        let reach = self.loops.iter().map(|(extent, _)| extent.as_ref().map_or(1 << 16, count)).max().unwrap_or(1);
        let lanes =
            |(extent, run): &(Option<Size>, usize)| extent.as_ref().map_or(2 * WARP, |size| count(size).div_ceil(*run));
        let group_size = self.group_size(self.loops.iter().map(lanes).max().unwrap_or(items), thread_bytes);
        let wanted = if self.form == Form::Thread { items.div_ceil(group_size) } else { items };

        let fixed = self.fixed_shared_bytes(group_size);
        let spilt = if slab > self.options.shared_bytes.saturating_sub(fixed) { slab } else { 0 };
        let group_bytes = thread_bytes.saturating_mul(group_size).saturating_add(spilt);
        let groups = match group_bytes {
            0 => wanted.min(NARROW),
            _ => wanted.min(SCRATCH_BYTES / group_bytes).min(self.options.threads / group_size).max(1),
        };
        let scratch_bytes = groups.saturating_mul(group_bytes);
        let is_wide = items.saturating_mul(self.run.length).max(scratch_bytes) >= NARROW;
        let mut variant =
            Variant { group_size, is_wide, spills: spilt > 0, strides: groups < wanted, ..Variant::USUAL };

        words.clear();
        words.extend([serial, items as u64, reach as u64, slab as u64]);
        self.pass(args, words, &mut variant);
        let mut in_slab = 0;
        let mut in_scratch = groups.saturating_mul(spilt);
        for buffer in buffers() {
            let (next, copies) = match buffer.home {
                Home::Group => (&mut in_slab, 1),
                Home::Interleaved => (&mut in_scratch, groups * group_size),
                Home::Private(_) => (&mut 0, 0),
            };
            words.push(*next as u64);
            *next = bytes(buffer).saturating_mul(copies).saturating_add(*next);
        }
        Some(Launch { variant, groups, shared_bytes: fixed + (slab - spilt), scratch_bytes })
    }

    /// Whether the pointers and the words are few enough for a launch.
    pub(crate) fn fits_parameters(&self) -> bool {
        let words = |param: &Var| match self.types[param].rank {
            0 => 1,
            rank => 2 + 2 * rank,
        };
        let others = 3 + Header::Length as usize + self.storage.buffers.len();
        8 * (self.params.iter().map(words).sum::<usize>() + others) <= PARAMETER_BYTES
    }

    /// Adds the words of the arguments: a scalar's bits, or an array's offset, extents and strides.
    fn pass(&self, args: &[Argument], words: &mut Vec<u64>, variant: &mut Variant) {
        for (at, arg) in args.iter().enumerate() {
            match *arg {
                Argument::Scalar(value) => words.push(value.bits()),
                Argument::Array { buffer, offset, extents, strides } => {
                    words.extend([offset].iter().chain(extents).chain(strides).map(|word| word.cast_unsigned()));
                    let span = |(extent, stride): (&i64, &i64)| extent.saturating_mul(stride.saturating_abs().max(1));
                    variant.is_wide |=
                        extents.iter().zip(strides).map(span).fold(offset, i64::saturating_add) >= NARROW as i64;
                    variant.is_unit &= strides.last() == Some(&1) || extents.last() <= Some(&1);
                    let is_same =
                        |other: &Argument| matches!(other, Argument::Array { buffer: same, .. } if *same == buffer);
                    variant.is_aliased |= self.writes[at] && args.iter().filter(|other| is_same(other)).count() > 1;
                }
            }
        }
    }

    pub(crate) fn elem(&self, operand: impl Into<Operand>) -> ScalarType {
        match operand.into() {
            Operand::Var(var) => self.types[&var].elem,
            Operand::Const(value) => value.ty(),
        }
    }

    /// The size of a group that has work for so many threads, each with so much scratch memory.
    fn group_size(&self, lanes: usize, thread_bytes: usize) -> usize {
        let most = self.options.group_size;
        let (mut size, least) = match self.form {
            Form::Lanes { size, .. } => return size,
            Form::Thread => (most, 1),
            Form::Group | Form::Chained { .. } => (lanes.max(WARP).min(most).next_power_of_two(), LEAST_GROUP),
        };
        let is_too_large = |size: usize| {
            // Each size is another text to compile, so idle threads are cut only if their memory matters.
            let allowed = if size / 2 >= lanes { SCRATCH_BYTES / 64 } else { SCRATCH_BYTES };
            thread_bytes.saturating_mul(size) > allowed || self.fixed_shared_bytes(size) > self.options.shared_bytes
        };
        while size > least && is_too_large(size) {
            size /= 2;
        }
        size
    }

    /// The cells that each component of an exchanged tuple has: one for each thread, padding and totals.
    pub(crate) fn exchange_slots(group_size: usize) -> usize {
        group_size + 48
    }

    /// The shared memory that comes before a group's arrays: four words, and the room for exchanges.
    pub(crate) fn fixed_shared_bytes(&self, group_size: usize) -> usize {
        VECTOR_BYTES + Self::exchange_slots(group_size) * self.exchanged_bytes
    }

    /// Complete source text, which includes nothing. Compile CUDA with `--fmad=false`.
    pub fn source(&self, dialect: Dialect, variant: Variant) -> String {
        crate::print::source(self, dialect, variant)
    }

    /// A variant of the kind that large dense arrays get, to show or to compile ahead.
    pub fn usual_variant(&self) -> Variant {
        Variant { group_size: self.group_size(usize::MAX, 0), ..Variant::USUAL }
    }
}
