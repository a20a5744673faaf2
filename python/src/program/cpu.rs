//! Runs an entry point's native code on NumPy's own memory.
//!
//! How a call is made goes by how long the last ones took. A brief one keeps the GIL and a longer one releases it,
//! both under the [`Watcher`]. One that may be long can be interrupted, which on the main thread takes a helper.

#![allow(unsafe_code, reason = "native code is called on NumPy's cells, once their types have been checked")]

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use raido::ir::Type;
use raido::{DType, Loaded};
use raido_runtime::{Context, Failure, FailureKind, HostArgument, HostResult};
use smallvec::SmallVec;

use super::arguments::{Leaf, Leaves};
use super::results::Results;
use crate::error::{Result, raise};
use crate::gil;
use crate::numpy::{self, Ndarray};
use crate::watch::{TICK, Watcher, lock};

/// A call that is over in this time keeps the GIL. Getting it back from a busy thread takes 5 ms.
const BRIEF: Duration = Duration::from_micros(50);
/// The bytes of arguments from which a call is not expected to be brief, and from which it is expected to be long.
const MODERATE_BYTES: usize = 256 << 10;
const LONG_BYTES: usize = 256 << 20;
/// The most donated bytes that are set aside, so that their call can be started again.
const SAVED_BYTES: usize = 64 << 10;
/// How many quick calls follow a long one before the next is watched. It bounds the share of work that is done twice.
const WARINESS: u32 = 16;

/// What is known of the time that an entry point takes.
pub struct Pace {
    was_brief: AtomicBool,
    /// How many more calls are expected to be long.
    wariness: AtomicU32,
}

impl Default for Pace {
    fn default() -> Self {
        Self { was_brief: false.into(), wariness: 1.into() }
    }
}

impl Pace {
    #[inline]
    fn learn(&self, took: Duration) {
        self.was_brief.store(took < BRIEF, Relaxed);
        let wariness = if took > TICK / 2 { WARINESS } else { self.wariness.load(Relaxed).saturating_sub(1) };
        self.wariness.store(wariness, Relaxed);
    }
}

pub struct Code {
    loaded: Loaded,
    /// Each call takes a context for its count of threads. This is locked only under the GIL, and so never in a fork.
    idle: Mutex<Vec<(usize, Context)>>,
}

type Arguments = SmallVec<[HostArgument; 6]>;
type Outcome = Result<SmallVec<[HostResult; 2]>, Failure>;

impl Code {
    pub fn new(loaded: Loaded) -> Self {
        Self { loaded, idle: Mutex::default() }
    }

    /// The leaves are those of the entry point's inputs, and `outputs` the types of its results.
    /// The inner error is the program's.
    #[inline]
    pub fn call<'py>(
        &self,
        py: Python<'py>,
        index: usize,
        leaves: &mut Leaves<'py>,
        outputs: &[DType],
        pace: &Pace,
    ) -> Result<Result<Results<'py>, raido::Error>> {
        let passed = Passed::new(py, leaves)?;
        let run = |context: &mut Context| -> Outcome {
            let (entry, layouts) = self.loaded.entry(index);
            let start = Instant::now();
            let mut results = SmallVec::new();
            // SAFETY: the arguments have the entry point's types, the leaves keep their cells, and no other
            // argument overlaps one that is donated. The user keeps other threads from writing them.
            let outcome = unsafe { context.call_on_host(entry, &passed.arguments, layouts, |made| results.push(made)) };
            pace.learn(start.elapsed());
            outcome.map(|()| results)
        };
        let outcome = match self.try_quickly(py, &passed, pace, run) {
            Some(outcome) => outcome,
            None => self.with_context(|context| {
                let canceller = context.canceller();
                gil::run_long(py, move || canceller.cancel(), || run(context))
            })?,
        };
        let wrap = |(result, &dtype)| wrap(py, result, dtype, leaves);
        match outcome {
            Ok(results) => results.into_iter().zip(outputs).map(wrap).collect::<Result<_>>().map(Ok),
            Err(failure) => Ok(Err(failure.into())),
        }
    }

    /// `None` for a call that has turned out long, or is expected to. The arguments are then as they were.
    #[inline]
    fn try_quickly(
        &self,
        py: Python<'_>,
        passed: &Passed,
        pace: &Pace,
        run: impl FnOnce(&mut Context) -> Outcome + Send,
    ) -> Option<Outcome> {
        if pace.wariness.load(Relaxed) > 0 || passed.bytes >= LONG_BYTES || passed.donated_bytes > SAVED_BYTES {
            return None;
        }
        let watcher = Watcher::get(py)?;
        // SAFETY: these are the cells of writable arrays, which nothing else uses.
        let saved: Vec<_> = passed.donated().map(|cells| unsafe { &*cells }.to_vec()).collect();
        let outcome = self.with_context(|context| {
            let watched = || watcher.watch(context.canceller(), || run(context));
            if passed.bytes < MODERATE_BYTES && pace.was_brief.load(Relaxed) { watched() } else { py.detach(watched) }
        });
        // A helper's stack is larger than this thread's.
        if !matches!(outcome, Err(Failure { kind: FailureKind::Cancelled | FailureKind::StackExhausted, .. })) {
            return Some(outcome);
        }
        // SAFETY: as above.
        passed.donated().zip(saved).for_each(|(cells, saved)| unsafe { &mut *cells }.copy_from_slice(&saved));
        None
    }

    /// The GIL is held before and after `call`.
    #[inline]
    fn with_context<T>(&self, call: impl FnOnce(&mut Context) -> T) -> T {
        let threads = raido::array::threads();
        let kept = lock(&self.idle).pop().filter(|(count, _)| *count == threads);
        let mut context = kept.map_or_else(|| Context::new(threads, Default::default()), |(_, context)| context);
        let outcome = call(&mut context);
        if !context.is_cancelled() {
            lock(&self.idle).push((threads, context));
        }
        outcome
    }
}

/// The arguments of one call, one for each leaf.
struct Passed {
    arguments: Arguments,
    /// The bytes of each.
    lengths: SmallVec<[usize; 6]>,
    bytes: usize,
    donated_bytes: usize,
}

impl Passed {
    /// A leaf that the code cannot read where it lies is replaced by a copy.
    #[inline]
    fn new<'py>(py: Python<'py>, leaves: &mut Leaves<'py>) -> Result<Self> {
        let mut passed = Self { arguments: SmallVec::new(), lengths: SmallVec::new(), bytes: 0, donated_bytes: 0 };
        for leaf in leaves {
            if let Leaf::Device(array) = leaf {
                let ty = Type::array(array.dtype().part(), array.rank());
                *leaf = Leaf::Host { ndarray: numpy::to_ndarray(py, array.clone())?, ty, is_donated: false };
            }
            let (argument, length) = match leaf {
                Leaf::Host { ndarray, ty, is_donated } => pass(ndarray, *ty, *is_donated)?,
                Leaf::Scalar(scalar) => (HostArgument::Scalar(scalar.bits()), 0),
                Leaf::Device(_) => unreachable!("it has been brought to the host"),
            };
            passed.arguments.push(argument);
            passed.lengths.push(length);
            passed.bytes += length;
        }
        for at in 0..passed.arguments.len() {
            if matches!(passed.arguments[at], HostArgument::Array { is_donated: true, .. }) {
                passed.confirm_donation(at);
            }
        }
        Ok(passed)
    }

    fn addresses(&self, at: usize) -> Range<usize> {
        match self.arguments[at] {
            HostArgument::Array { cells, .. } => cells.addr()..cells.addr() + self.lengths[at],
            HostArgument::Scalar(_) => 0..0,
        }
    }

    /// An array that another argument overlaps is only lent.
    fn confirm_donation(&mut self, at: usize) {
        let own = self.addresses(at);
        let mut others = (0..self.arguments.len()).filter(|&other| other != at).map(|other| self.addresses(other));
        let is_alone = !own.is_empty() && !others.any(|other| other.start < own.end && own.start < other.end);
        if let HostArgument::Array { is_donated, .. } = &mut self.arguments[at] {
            *is_donated = is_alone;
        }
        self.donated_bytes += if is_alone { own.len() } else { 0 };
    }

    #[inline]
    fn donated(&self) -> impl Iterator<Item = *mut [u8]> {
        self.arguments.iter().zip(&self.lengths).filter_map(|(argument, &length)| match *argument {
            HostArgument::Array { cells, is_donated: true, .. } => {
                Some(std::ptr::slice_from_raw_parts_mut(cells, length))
            }
            _ => None,
        })
    }
}

/// An argument, and its bytes.
#[inline]
fn pass(ndarray: &mut Bound<'_, PyAny>, ty: Type, is_donated: bool) -> Result<(HostArgument, usize)> {
    let dtype = DType::from(ty.elem);
    if let Some(array) = Ndarray::of(ndarray).filter(|array| !array.is_plain(dtype)) {
        *ndarray = array.copy(dtype)?;
    }
    let Some(array) = Ndarray::of(ndarray).filter(|array| array.shape().len() == ty.rank) else {
        raise!(PyRuntimeError, "an argument was reshaped during the call")
    };
    let cells = array.first();
    let shape = array.shape();
    let is_donated = is_donated && array.is_writable();
    let length = shape.iter().product::<usize>() * dtype.bytes();
    Ok((HostArgument::Array { cells, shape: SmallVec::from_slice(shape), is_donated }, length))
}

#[inline]
fn wrap<'py>(py: Python<'py>, result: HostResult, dtype: DType, leaves: &[Leaf<'py>]) -> Result<Bound<'py, PyAny>> {
    match result {
        HostResult::Scalar(bits) => numpy::scalar(py, dtype, &bits.to_le_bytes()),
        // SAFETY: the buffer holds the cells of this result, and of no other.
        HostResult::Made(buffer, shape) => unsafe { numpy::from_buffer(py, buffer, dtype, &shape) },
        HostResult::InPlace { argument, offset, shape } => {
            let Leaf::Host { ndarray, .. } = &leaves[argument] else { unreachable!("only arrays are donated") };
            let first = Ndarray::of(ndarray).expect("the leaf is an ndarray").first().wrapping_add(offset);
            // SAFETY: the result lies within that writable array.
            unsafe { numpy::wrap(ndarray.clone(), dtype, first, (&shape, None), true) }
        }
    }
}
