//! Calls entry points: passes arguments in, takes results out and reclaims the rest.

mod direct;
mod hosted;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{Block, Header, pages};
use crate::worker::Team;
use crate::{Array, EntryPoint, Failure, MAX_THREADS, abi};

pub use direct::{Buffer, Span};
pub use hosted::{HostArgument, HostResult};

pub enum Argument<'a> {
    /// Only read.
    Borrowed(&'a Array),
    /// Given up, so that the call may update it in place. It is copied if it shares its cells.
    Owned(Array),
    /// Only read: row-major cells that the host keeps, and their shape.
    Lent(&'a [u8], &'a [usize]),
}

impl Argument<'_> {
    /// The cells and their shape.
    pub fn contents(&self) -> (&[u8], &[usize]) {
        match self {
            Self::Borrowed(array) => (array.bytes(), array.shape()),
            Self::Owned(array) => (array.bytes(), array.shape()),
            Self::Lent(bytes, shape) => (bytes, shape),
        }
    }
}

/// What the runtime needs to know of a result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResultLayout {
    pub cell_bytes: usize,
    pub rank: usize,
}

/// Stops the call that a context is making, or else its next one, from any thread.
#[derive(Clone)]
pub struct Canceller(Arc<AtomicI32>);

impl Canceller {
    pub fn cancel(&self) {
        self.0.store(1, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed) != 0
    }
}

/// Makes one call at a time. Host threads that call at once have a context each, and share the pool.
///
/// Memory is kept from one call to the next, and goes back to the system when the context is dropped.
pub struct Context {
    team: Arc<Team>,
    leaked: usize,
    /// Room for the arguments and results of [`Self::call_in_place`].
    values: Vec<abi::Value>,
}

// SAFETY: the pointers in `values` mean nothing between calls.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// `threads` counts the caller, and is held between one and [`MAX_THREADS`].
    /// `tuning` holds the tuning parameters that are set.
    pub fn new(threads: usize, tuning: HashMap<String, i64>) -> Self {
        Self { team: Team::new(threads.clamp(1, MAX_THREADS), tuning), leaked: 0, values: Vec::new() }
    }

    /// Replaces the size of cache that decides which results are streamed past it, and gives the former.
    pub fn change_cache_bytes(&mut self, change: impl FnOnce(i64) -> i64) -> i64 {
        self.team.change_cache_bytes(change)
    }

    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::clone(&self.team.cancelled))
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.team.cancelled.load(Relaxed) != 0
    }

    /// How many buffers successful calls have neither freed nor returned. They are reclaimed all the
    /// same, but each is a fault of the code generator.
    pub fn leaked_buffers(&self) -> usize {
        self.leaked
    }

    /// # Safety
    /// The arguments and `layouts` have the number, cell sizes and ranks that the entry point was
    /// generated for, and its boolean arguments hold only zeros and ones.
    pub unsafe fn call(
        &mut self,
        entry: EntryPoint<'_>,
        arguments: Vec<Argument<'_>>,
        layouts: &[ResultLayout],
    ) -> Result<Vec<Array>, Failure> {
        let outcome = arguments.into_iter().map(|argument| self.pass(argument)).collect::<Result<Vec<_>, _>>();
        let outcome = outcome.and_then(|arguments| {
            let mut results = vec![abi::Value::EMPTY; layouts.len()];
            let worker = self.team.caller();
            // SAFETY: the caller vouches for the types, and borrowed arguments outlive this function.
            match unsafe { (entry.function)(worker.as_abi(), arguments.as_ptr(), results.as_mut_ptr()) } {
                // SAFETY: the entry point has succeeded, with results of these layouts.
                0 => unsafe { self.take_results(&results, layouts) },
                _ => Err(worker.take_failure()),
            }
        });
        let abandoned = self.reclaim();
        if outcome.is_ok() {
            self.leaked += abandoned;
        }
        self.team.cancelled.store(0, Relaxed);
        outcome
    }

    fn pass(&self, argument: Argument<'_>) -> Result<abi::Value, Failure> {
        let (bytes, shape) = argument.contents();
        let mut value = abi::Value::EMPTY;
        if shape.is_empty() {
            let mut word = [0; 8];
            word[..bytes.len()].copy_from_slice(bytes);
            value.bits = u64::from_le_bytes(word);
            return Ok(value);
        }
        value.shape.iter_mut().zip(shape).for_each(|(slot, &extent)| *slot = extent as i64);
        value.cells = match &argument {
            Argument::Borrowed(array) => array.cells(),
            Argument::Owned(array) => array.cells(),
            Argument::Lent(bytes, _) => bytes.as_ptr().cast_mut(),
        };
        if let Argument::Owned(array) = argument {
            match Arc::try_unwrap(array.block) {
                Ok(block) => value.owner = self.team.ledger.enter(block),
                Err(block) => return self.pass(Argument::Owned(Array { block, ..array }.duplicate()?)),
            }
        }
        Ok(value)
    }

    /// # Safety
    /// An entry point has just returned these results.
    unsafe fn take_results(&self, results: &[abi::Value], layouts: &[ResultLayout]) -> Result<Vec<Array>, Failure> {
        let mut owners: HashMap<*mut Header, Arc<Block>> = HashMap::new();
        let take = |(result, &ResultLayout { cell_bytes, rank }): (&abi::Value, &ResultLayout)| {
            let shape: Vec<usize> = result.shape[..rank].iter().map(|&extent| extent as usize).collect();
            if rank == 0 {
                return Array::from_bytes(cell_bytes, shape, &result.bits.to_le_bytes()[..cell_bytes]);
            }
            // SAFETY: an array result has an owner in the ledger, which `owners` lets us remove only once.
            let remove = || Arc::new(unsafe { self.team.ledger.remove(result.owner) });
            let block = Arc::clone(owners.entry(result.owner).or_insert_with(remove));
            let offset = result.cells.addr().wrapping_sub(block.cells().addr());
            Ok(Array { block, offset, cell_bytes, shape })
        };
        results.iter().zip(layouts).map(take).collect()
    }

    /// Frees the buffers that the last call left behind, and counts them.
    fn reclaim(&mut self) -> usize {
        let Team { workers, ledger, .. } = &*self.team;
        let abandoned = ledger.count() - workers.iter().map(|worker| worker.spare.count()).sum::<usize>();
        if abandoned > 0 {
            self.free_all();
        }
        abandoned
    }

    fn free_all(&mut self) {
        let Team { workers, ledger, .. } = &*self.team;
        // SAFETY: no call is running, and the free lists are emptied before the ledger is.
        unsafe {
            workers.iter().for_each(|worker| worker.spare.release_all(ledger));
            ledger.clear();
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        pages::release_free_pages();
    }
}
