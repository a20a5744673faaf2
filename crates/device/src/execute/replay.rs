//! Repeats a small call without interpreting its host program again, which would cost about as much as a launch.
//!
//! Unless it reads a cell of the device's, what a call allocates and launches follows from its words and from where
//! its arrays lie. Those are its *key*. A call whose key was also that of a recent one is recorded as it runs.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use raido_gpu::{Schedule, Step};
use raido_ir::{Op, ScalarType};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::device::Kernel;
use crate::driver::{Dispatch, Handle};
use crate::{Argument, Cells, Executable, Host, Layout, Result, Value, View, lock};

/// The keys that one program remembers.
const KEYS: usize = 16;
/// A replay holds all its new arrays at once. Kernels that fill more than this take far longer than their launches.
const MOST_BYTES: usize = 32 << 20;

/// Consecutive cells, as an argument of one axis.
pub struct Span {
    pub cells: Arc<Cells>,
    pub elem: ScalarType,
    /// Counted in cells.
    pub range: std::ops::Range<usize>,
    /// See [`Argument::Donated`].
    pub is_donated: bool,
}

impl Span {
    #[inline]
    pub fn whole(cells: Arc<Cells>, elem: ScalarType, is_donated: bool) -> Self {
        Self { range: 0..cells.bytes() >> elem.bytes().ilog2(), cells, elem, is_donated }
    }

    fn argument(&self) -> Argument {
        let layout = Layout { offset: self.range.start as i64, ..Layout::row_major([self.range.len() as i64]) };
        let pass = if self.is_donated { Argument::Donated } else { Argument::Borrowed };
        pass(Value::Array(View { cells: self.cells.clone(), elem: self.elem, layout }))
    }
}

/// A program's recent keys, by their hashes, and the recordings of those that have come twice.
pub(crate) struct Replays(Mutex<[(u64, Option<Arc<Recording>>); KEYS]>);

impl Replays {
    /// Only a schedule that just computes sizes, makes arrays and launches kernels that cannot fail has any.
    pub fn of(schedule: &Schedule) -> Option<Self> {
        let is_scalar = |op: &Op| matches!(op, Op::Prim(..) | Op::Dim(..) | Op::Index(..) | Op::Opaque(_));
        let is_control = |op: &Op| matches!(op, Op::Check(_) | Op::If { .. } | Op::Call(..));
        let is_layout = |op: &Op| matches!(op, Op::Blank(_) | Op::View(..) | Op::Flatten(_));
        let does_more = |op: &Op| !(is_scalar(op) || is_control(op) || is_layout(op));
        let is_plain = schedule.checks.is_empty()
            && schedule.steps.iter().flatten().all(|step| matches!(step, Step::Launch(_) | Step::Own))
            && !schedule.host.functions.iter().any(|function| function.body.contains(does_more));

        is_plain.then(|| Self(Mutex::default()))
    }
}

/// Arrays are numbered: the call's spans, and then those that it makes.
#[derive(Default)]
struct Recording {
    key: Vec<u64>,
    /// The bytes of each array that it makes.
    blanks: Vec<usize>,
    launches: Vec<Launch>,
    results: Vec<(usize, ScalarType, Layout)>,
}

struct Launch {
    kernel: Arc<Kernel>,
    groups: usize,
    group_size: usize,
    shared_bytes: usize,
    /// A kernel that cannot fail uses only its locks, which any number of calls can share.
    status: Handle,
    /// Each with whether it is written.
    arrays: Vec<(usize, bool)>,
    words: Vec<u64>,
}

/// Follows a call. Its methods give nothing once that has done what a replay could not.
pub(super) struct Recorder {
    words: Arc<Cells>,
    arrays: Vec<Arc<Cells>>,
    recording: Recording,
}

impl Recorder {
    fn number(&self, cells: &Arc<Cells>) -> Option<usize> {
        self.arrays.iter().position(|known| Arc::ptr_eq(known, cells))
    }

    pub fn read(self: Box<Self>, cells: &Arc<Cells>) -> Option<Box<Self>> {
        Arc::ptr_eq(cells, &self.words).then_some(self)
    }

    pub fn blank(mut self: Box<Self>, cells: &Arc<Cells>) -> Option<Box<Self>> {
        self.arrays.push(cells.clone());
        self.recording.blanks.push(cells.bytes());
        (self.recording.blanks.iter().copied().fold(0, usize::saturating_add) <= MOST_BYTES).then_some(self)
    }

    /// The launch has no scratch memory.
    pub fn launch<'a>(
        mut self: Box<Self>,
        kernel: &Arc<Kernel>,
        &Dispatch { groups, group_size, shared_bytes, memories, words }: &Dispatch,
        arrays: impl Iterator<Item = (&'a Arc<Cells>, bool)>,
    ) -> Option<Box<Self>> {
        let arrays =
            arrays.map(|(cells, is_written)| Some((self.number(cells)?, is_written))).collect::<Option<_>>()?;
        let kernel = kernel.clone();
        let status = memories[0];
        let words = words.to_vec();
        self.recording.launches.push(Launch { kernel, groups, group_size, shared_bytes, status, arrays, words });
        Some(self)
    }

    fn finish(self, results: &[Value]) -> Option<Recording> {
        let result = |value: &Value| match value {
            Value::Array(View { cells, elem, layout }) => Some((self.number(cells)?, *elem, layout.clone())),
            Value::Scalar(_) => None,
        };
        Some(Recording { results: results.iter().map(result).collect::<Option<_>>()?, ..self.recording })
    }
}

impl Executable {
    /// Calls the first entry point, whose parameters are an array of 64-bit integers and then arrays of one axis.
    /// It is [`Self::call`], but quicker where a call is repeated.
    ///
    /// # Safety
    /// As for [`Self::call`].
    pub unsafe fn call_flat(&self, words: &[i64], spans: &[Span], host: &mut dyn Host) -> Result<Vec<Value>> {
        let mut key = SmallVec::<[u64; 64]>::new();
        words.iter().for_each(|word| key.push(word.cast_unsigned()));
        for Span { cells, range, is_donated, .. } in spans {
            let first = spans.iter().take_while(|other| !Arc::ptr_eq(&other.cells, cells)).count();
            let place = [range.start, range.end, cells.bytes(), 2 * first + usize::from(*is_donated)];
            key.extend_from_slice(&place.map(|word| word as u64));
        }
        let hash = FxBuildHasher.hash_one(&key[..]);
        let replays = self.replays.as_ref();
        let slot = hash as usize % KEYS;
        let (last, recording) = replays.map_or((!hash, None), |replays| {
            let (last, recording) = &mut lock(&replays.0)[slot];
            (std::mem::replace(last, hash), recording.clone())
        });
        if let Some(recording) = recording.filter(|recording| recording.key[..] == key[..]) {
            // SAFETY: the caller's promise, and the call has that recording's key.
            return unsafe { self.replay(&recording, spans) };
        }

        // SAFETY: the words outlive the call, which only reads them.
        let words = unsafe { Cells::over(self.device, words.as_ptr().cast_mut().cast(), size_of_val(words), None) };
        let words = Span::whole(Arc::new(words), ScalarType::I64, false);
        let mut recorder = (last == hash).then(|| {
            let arrays = spans.iter().map(|span| span.cells.clone()).collect();
            let recording = Recording { key: key.to_vec(), ..Recording::default() };
            Box::new(Recorder { words: words.cells.clone(), arrays, recording })
        });
        let results =
            super::call(self, 0, &mut [&words].into_iter().chain(spans).map(Span::argument), host, &mut recorder)?;
        if let Some((replays, recording)) = replays.zip(recorder.and_then(|recorder| recorder.finish(&results))) {
            lock(&replays.0)[slot].1 = Some(Arc::new(recording));
        }
        Ok(results)
    }

    /// # Safety
    /// As for [`Self::call`], and the spans lie as those of the recorded call did.
    unsafe fn replay(&self, recording: &Recording, spans: &[Span]) -> Result<Vec<Value>> {
        let mut made = SmallVec::<[Arc<Cells>; 4]>::new();
        recording.blanks.iter().for_each(|&bytes| made.push(Arc::new(Cells::blank(self.device, bytes))));
        let array = |number: usize| spans.get(number).map_or_else(|| &made[number - spans.len()], |span| &span.cells);
        for &Launch { ref kernel, groups, group_size, shared_bytes, status, ref arrays, ref words } in
            &recording.launches
        {
            let mut memories = SmallVec::<[Handle; 16]>::from_slice(&[status; 2]);
            for &(number, is_written) in arrays {
                memories.push(array(number).memory(is_written)?.handle());
            }
            // SAFETY: this is the launch that the kernel has planned for such arguments.
            unsafe { kernel.launch(&Dispatch { groups, group_size, shared_bytes, memories: &memories, words }) }?;
        }
        let result = |(number, elem, layout): &(usize, ScalarType, Layout)| {
            Value::Array(View { cells: array(*number).clone(), elem: *elem, layout: layout.clone() })
        };
        Ok(recording.results.iter().map(result).collect())
    }
}
