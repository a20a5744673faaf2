//! The threads that share the chunks of a parallel loop with its caller.
//!
//! Each thread has a contiguous share of the chunks, the same one whenever the count is the same,
//! so that a time-stepping loop finds its data in its own cache. It takes chunks from the front of
//! that share, and then from the back of the others.
//!
//! Nobody joins or leaves a job. A thread reads the job only after claiming a chunk, and the job
//! ends when every chunk has been reported done. So the caller waits only for chunks that have
//! started, and does the whole loop itself while the other threads have no processor.

use std::cell::UnsafeCell;
use std::num::NonZero;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, OnceLock};

use crate::signal::Signal;

/// The most threads that a pool can have.
pub const MAX_THREADS: usize = 1024;

/// Recursive functions run on these stacks. Only what they touch costs memory.
const STACK_BYTES: usize = 256 << 20;

/// Some tens of microseconds.
const SPINS: u32 = 1500;

/// Runs a chunk, given the number of the thread (zero for the caller) and that of the chunk,
/// and says whether it succeeded.
type Job<'a> = &'a (dyn Fn(usize, u32) -> bool + Sync);

/// The processors that this process may use.
pub fn available_threads() -> usize {
    static AVAILABLE: OnceLock<usize> = OnceLock::new();
    *AVAILABLE.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get))
}

/// The count of threads that `RAIDO_THREADS` asks for, if it is set, or else what is wrong with it.
pub fn threads_from_environment() -> Result<Option<usize>, String> {
    let Some(text) = std::env::var_os("RAIDO_THREADS").filter(|text| !text.is_empty()) else { return Ok(None) };
    match text.to_string_lossy().trim().parse() {
        Ok(0) => Ok(Some(available_threads())),
        Ok(count @ ..=MAX_THREADS) => Ok(Some(count)),
        Ok(count) => Err(format!("RAIDO_THREADS is `{count}`, but the most is {MAX_THREADS}")),
        Err(_) => Err(format!("RAIDO_THREADS is `{}`, which is not a count", text.display())),
    }
}

/// Keeps what one thread writes off the cache lines that others poll.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

/// The unclaimed chunks of one thread: the first in the low half, the end in the high half.
#[derive(Default)]
struct Share(AtomicU64);

impl Share {
    fn pack(chunks: Range<u32>) -> u64 {
        u64::from(chunks.end) << 32 | u64::from(chunks.start)
    }

    fn set(&self, chunks: Range<u32>) {
        self.0.store(Self::pack(chunks), Release);
    }

    /// Keeps what `keep` chooses of a share that is not empty, and returns what there was.
    fn shrink(&self, keep: impl Fn(Range<u32>) -> Range<u32>) -> Option<Range<u32>> {
        let unpack = |word: u64| word as u32..(word >> 32) as u32;
        let update = |word| Some(unpack(word)).filter(|chunks| !chunks.is_empty()).map(&keep).map(Self::pack);
        self.0.fetch_update(Acquire, Relaxed, update).ok().map(unpack)
    }

    fn claim_first(&self) -> Option<u32> {
        self.shrink(|chunks| chunks.start + 1..chunks.end)?.next()
    }

    fn claim_last(&self) -> Option<u32> {
        self.shrink(|chunks| chunks.start..chunks.end - 1)?.next_back()
    }

    /// Drops the chunks from `limit` on, and counts them.
    fn cut_off(&self, limit: u32) -> u32 {
        let end = |chunks: &Range<u32>| limit.clamp(chunks.start, chunks.end);
        self.shrink(|chunks| chunks.start..end(&chunks)).map_or(0, |chunks| chunks.end - end(&chunks))
    }
}

/// What the caller writes and the other threads poll.
#[derive(Default)]
struct Posting {
    /// Changes with every job.
    number: AtomicU32,
    job: UnsafeCell<Option<Job<'static>>>,
}

// SAFETY: `job` is written by the one caller that holds `busy` while no chunk is outstanding,
// and read only by threads with a claimed chunk that they have not yet reported.
unsafe impl Sync for Posting {}

pub struct Pool {
    shares: Box<[Apart<Share>]>,
    posting: Apart<Posting>,
    unfinished: Apart<AtomicU32>,
    busy: Apart<AtomicBool>,
    posted: Apart<Signal>,
    finished: Apart<Signal>,
    started: OnceLock<()>,
    spins: u32,
}

/// One pool for each thread count that has been asked for. They last as long as the process.
pub(crate) type Pools = Vec<&'static Pool>;

/// The pool that was last asked for, which spares each call a lock.
static LATEST: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());

/// For the child of a `fork`, in which the pools have no threads.
pub(crate) fn forget(pools: &mut Pools) {
    pools.clear();
    LATEST.store(std::ptr::null_mut(), Relaxed);
}

pub(crate) fn lock_pools() -> MutexGuard<'static, Pools> {
    static POOLS: Mutex<Pools> = Mutex::new(Vec::new());
    crate::fork::prepare();
    crate::lock(&POOLS)
}

impl Pool {
    /// The process's pool of `threads`, which counts the caller.
    #[inline]
    pub fn shared(threads: usize) -> &'static Self {
        // SAFETY: it is null or a pool, and pools are never freed.
        let latest = unsafe { LATEST.load(Acquire).as_ref() };
        latest.filter(|pool| pool.shares.len() == threads).unwrap_or_else(|| {
            let pool = Self::find_or_make(threads);
            LATEST.store(std::ptr::from_ref(pool).cast_mut(), Release);
            pool
        })
    }

    #[cold]
    fn find_or_make(threads: usize) -> &'static Self {
        let mut pools = lock_pools();
        if let Some(pool) = pools.iter().find(|pool| pool.shares.len() == threads) {
            return pool;
        }
        let pool = Box::leak(Box::new(Self {
            shares: (0..threads).map(|_| Apart::default()).collect(),
            posting: Apart::default(),
            unfinished: Apart::default(),
            busy: Apart::default(),
            posted: Apart::default(),
            finished: Apart::default(),
            started: OnceLock::new(),
            // With more threads than processors, a spinner may be keeping out the thread that it waits for.
            spins: if threads <= available_threads() { SPINS } else { 0 },
        }));
        pools.push(pool);
        pool
    }

    /// Runs `job` once for each chunk below `chunks`. After a failure the
    /// higher chunks are dropped, but the lower ones still run, since one of them may fail too.
    /// While another caller has the pool, this one does all its chunks itself.
    /// A panic on any thread is a failure, and is resumed in the caller once the others have left the job.
    pub fn run(&'static self, chunks: u32, job: Job<'_>) {
        if self.busy.0.swap(true, Acquire) {
            _ = (0..chunks).all(|chunk| job(0, chunk));
            return;
        }
        self.started.get_or_init(|| self.start());
        let panic = Mutex::new(None);
        let guarded = |thread, chunk| {
            let outcome = catch_unwind(AssertUnwindSafe(|| job(thread, chunk)));
            outcome.map_err(|payload| *crate::lock(&panic) = Some(payload)) == Ok(true)
        };
        self.post(chunks, &guarded);
        self.work(0);
        self.finished.0.wait_until(self.spins, || self.unfinished.0.load(SeqCst) == 0);
        self.busy.0.store(false, Release);
        if let Ok(Some(payload)) = panic.into_inner() {
            resume_unwind(payload);
        }
    }

    fn start(&'static self) {
        for thread in 1..self.shares.len() {
            let builder = std::thread::Builder::new().name(format!("raido-{thread}")).stack_size(STACK_BYTES);
            // The others take the share of a thread that the system refuses.
            _ = builder.spawn(move || self.serve(thread));
        }
    }

    fn post(&self, chunks: u32, job: Job<'_>) {
        // SAFETY: see `Posting`. The job outlives its last use, because `run` waits for every chunk.
        unsafe { *self.posting.0.job.get() = Some(std::mem::transmute::<Job<'_>, Job<'static>>(job)) };
        self.unfinished.0.store(chunks, Relaxed);
        let threads = self.shares.len() as u64;
        let mut first = 0;
        for (share, thread) in self.shares.iter().zip(1..) {
            let end = (thread * u64::from(chunks)).div_ceil(threads) as u32;
            share.0.set(first..end);
            first = end;
        }
        self.posting.0.number.fetch_add(1, SeqCst);
        self.posted.0.notify();
    }

    fn serve(&self, thread: usize) -> ! {
        let mut seen = 0;
        loop {
            self.posted.0.wait_until(self.spins, || self.posting.0.number.load(SeqCst) != seen);
            seen = self.posting.0.number.load(SeqCst);
            self.work(thread);
        }
    }

    /// Drops the unclaimed chunks from `limit` on, and counts them.
    fn cut_off(&self, limit: u32) -> u32 {
        self.shares.iter().map(|share| share.0.cut_off(limit)).sum()
    }

    /// Runs chunks until none is left to claim.
    fn work(&self, thread: usize) {
        let mut has_failed = false;
        for owner in (thread..self.shares.len()).chain(0..thread) {
            let (share, mut done) = (&self.shares[owner].0, 0);
            // After a failure the lowest chunks come first, since a failure there spares all the others.
            while let Some(chunk) = if owner == thread || has_failed { share.claim_first() } else { share.claim_last() }
            {
                // SAFETY: see `Posting`.
                let job = unsafe { *self.posting.0.job.get() };
                if !job.expect("a job is posted before its chunks")(thread, chunk) {
                    has_failed = true;
                    done += self.cut_off(chunk);
                }
                done += 1;
            }
            if done > 0 && self.unfinished.0.fetch_sub(done, SeqCst) == done {
                // Any chunk that can be claimed from here on belongs to a later job, which `serve` will notice.
                return self.finished.0.notify();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_chunk_runs_once_whoever_calls() {
        let call = |threads| {
            for chunks in (0..2000).map(|round| round % 41) {
                let runs: Vec<_> = (0..chunks).map(|_| AtomicU32::new(0)).collect();
                Pool::shared(threads).run(chunks, &|thread, chunk| {
                    runs[chunk as usize].fetch_add(1, Relaxed);
                    thread < threads
                });
                assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
            }
        };
        std::thread::scope(|scope| [2, 2, 7, 7, 7].map(|threads| scope.spawn(move || call(threads))).len());
    }

    #[test]
    fn each_thread_starts_on_its_own_share_even_after_sleeping() {
        let first_chunks = || {
            let firsts = [const { OnceLock::new() }; 3];
            let all_have_started = std::sync::Barrier::new(3);
            Pool::shared(3).run(30, &|thread, chunk| {
                if firsts[thread].set(chunk).is_ok() {
                    all_have_started.wait();
                }
                true
            });
            std::thread::sleep(std::time::Duration::from_millis(20));
            firsts.map(OnceLock::into_inner)
        };
        let own = [Some(0), Some(10), Some(20)];
        assert_eq!(first_chunks(), own);
        // On a busy machine a thread may still be looking for work from the last job.
        assert!((0..20).any(|_| first_chunks() == own));
    }

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller() {
        let (pool, both_have_started) = (Pool::shared(4), std::sync::Barrier::new(2));
        for culprit in [0, 1] {
            let job = |_, chunk| {
                both_have_started.wait();
                chunk != culprit || resume_unwind(Box::new(culprit))
            };
            let payload = catch_unwind(AssertUnwindSafe(|| pool.run(2, &job))).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&culprit));
        }
    }

    #[test]
    fn the_caller_does_not_wait_for_threads_that_never_come() {
        let pool = Pool::shared(5);
        pool.started.get_or_init(|| ());
        let done = AtomicU32::new(0);
        pool.run(100, &|_, _| done.fetch_add(1, Relaxed) < 100);
        assert_eq!(done.into_inner(), 100);
    }
}
