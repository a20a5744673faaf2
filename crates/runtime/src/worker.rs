//! Each thread's state during a call, and the table of functions that generated code calls on it.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use crate::memory::{Block, FreeLists, Header, Ledger};
use crate::pool::Pool;
use crate::{Failure, FailureKind, abi, failure, lock, stack};

static TABLE: abi::Runtime = abi::Runtime { allocate, free, parallel, fail, tunable };

/// The tuning parameter that stands in for the size of the processor's last level of cache.
pub const CACHE_BYTES: &str = "raido.cache_bytes";

/// Taken to be endless where it is not known. A processor with many cores has one such cache for each eight or more.
fn cache_bytes(threads: usize) -> i64 {
    // `sysconf` gives that of the whole socket, even in a virtual machine with two cores.
    static KIBIBYTES: LazyLock<Option<i64>> = LazyLock::new(|| {
        let text = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index3/size").ok()?;
        text.trim().strip_suffix('K')?.parse().ok()
    });
    KIBIBYTES.map_or(i64::MAX, |each| each * 1024 * threads.div_ceil(8) as i64)
}

/// What the threads of one context have in common.
pub(crate) struct Team {
    /// The calling thread's, and then one for each other thread of the pool.
    pub workers: Box<[Worker]>,
    pub ledger: Ledger,
    pub tuning: HashMap<String, i64>,
    pub cancelled: Arc<AtomicI32>,
}

// SAFETY: a worker's cells are touched only by the thread that the pool gives its number to, or by the
// caller between jobs; the pool's claims and reports order those accesses. Its pointers lead into the team.
unsafe impl Sync for Team {}
// SAFETY: nothing in a team is tied to a thread between calls.
unsafe impl Send for Team {}

impl Team {
    pub fn new(threads: usize, tuning: HashMap<String, i64>) -> Arc<Self> {
        let cancelled = Arc::new(AtomicI32::new(0));
        let cache_bytes = tuning.get(CACHE_BYTES).copied().unwrap_or_else(|| cache_bytes(threads));
        Arc::new_cyclic(|team| {
            let workers =
                (0..threads).map(|_| Worker::new(team.as_ptr(), Arc::as_ptr(&cancelled), cache_bytes)).collect();
            Self { workers, ledger: Ledger::default(), tuning, cancelled }
        })
    }

    /// Replaces the size of cache that generated code is told of, and gives the former. No call may be running.
    pub fn change_cache_bytes(&self, change: impl FnOnce(i64) -> i64) -> i64 {
        let former = self.worker(0).abi.cache_bytes.get();
        let bytes = change(former);
        self.workers.iter().for_each(|worker| worker.abi.cache_bytes.set(bytes));
        former
    }

    fn worker(&self, thread: usize) -> &Worker {
        &self.workers[thread]
    }

    /// The calling thread's worker, ready for an entry point.
    #[inline]
    pub fn caller(&self) -> &Worker {
        let (worker, threads) = (self.worker(0), self.workers.len());
        worker.abi.stack_limit.set(stack::limit());
        worker.abi.threads.set(threads as i64);
        worker.pool.set((threads > 1).then(|| Pool::shared(threads)));
        worker
    }
}

#[repr(C, align(128))]
pub(crate) struct Worker {
    /// First, so that generated code's pointer to it is a pointer to the whole.
    abi: abi::Worker,
    team: *const Team,
    pub spare: FreeLists,
    /// Where parallel loops go: nowhere within a task.
    pool: Cell<Option<&'static Pool>>,
    failure: Cell<Option<Failure>>,
}

impl Worker {
    fn new(team: *const Team, cancelled: *const AtomicI32, cache_bytes: i64) -> Self {
        let (stack_limit, threads) = (Cell::new(0), Cell::new(1));
        let abi = abi::Worker { runtime: &TABLE, cancelled, stack_limit, threads, cache_bytes: cache_bytes.into() };
        Self { abi, team, spare: FreeLists::new(), pool: Cell::new(None), failure: Cell::new(None) }
    }

    pub fn as_abi(&self) -> *const abi::Worker {
        std::ptr::from_ref(self).cast()
    }

    /// # Safety
    /// The pointer came from [`Self::as_abi`], on this thread, during a call that has not ended.
    unsafe fn from_abi<'a>(worker: *const abi::Worker) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*worker.cast() }
    }

    fn team(&self) -> &Team {
        // SAFETY: a worker lives inside its team.
        unsafe { &*self.team }
    }

    /// The error that generated code recorded before it returned non-zero.
    pub fn take_failure(&self) -> Failure {
        self.failure.take().unwrap_or_else(|| Failure {
            kind: FailureKind::Assertion,
            place: String::new(),
            message: "Generated code failed without giving a reason; this is a bug in Raido".to_owned(),
        })
    }

    fn record(&self, failure: Failure) -> c_int {
        self.failure.set(Some(failure));
        1
    }

    #[cold]
    fn allocate_new(&self, bytes: i64) -> *mut Header {
        let bytes = usize::try_from(bytes).ok();
        match bytes.and_then(Block::new) {
            Some(block) => self.team().ledger.enter(block),
            None => {
                self.record(Failure::out_of_memory(bytes));
                std::ptr::null_mut()
            }
        }
    }

    fn run_chunk(&self, task: &Task, chunk: i64) -> c_int {
        if self.team().cancelled.load(Relaxed) != 0 {
            return self.record(Failure::cancelled());
        }
        // SAFETY: generated code passed this function with this environment, for any thread's worker.
        unsafe { (task.function)(self.as_abi(), task.environment, chunk) }
    }

    /// Runs a loop on the pool, and records the error of the lowest chunk that fails.
    fn share_out(&self, pool: &'static Pool, task: &Task, chunks: u32) -> c_int {
        let team = self.team();
        let failures = Mutex::new(Vec::new());
        pool.run(chunks, &|thread, chunk| {
            let worker = team.worker(thread);
            worker.abi.stack_limit.set(stack::limit());
            let succeeded = worker.run_chunk(task, chunk.into()) == 0;
            if !succeeded {
                lock(&failures).push((chunk, worker.take_failure()));
            }
            succeeded
        });
        let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
        failures.into_iter().min_by_key(|&(chunk, _)| chunk).map_or(0, |(_, failure)| self.record(failure))
    }
}

struct Task {
    function: abi::Task,
    environment: *const c_void,
}

// SAFETY: generated code hands over an environment for several threads to read at once.
unsafe impl Sync for Task {}

// The functions of the table. Generated code calls each as `abi.h` says, which is what makes them sound.

unsafe extern "C" fn allocate(worker: *const abi::Worker, bytes: i64) -> *mut Header {
    // SAFETY: generated code passes the worker that it was given.
    let worker = unsafe { Worker::from_abi(worker) };
    worker.spare.take(bytes as usize).unwrap_or_else(|| worker.allocate_new(bytes))
}

unsafe extern "C" fn free(worker: *const abi::Worker, buffer: *mut Header) {
    // SAFETY: generated code passes its worker, and a buffer of this call that it has done with.
    unsafe {
        let worker = Worker::from_abi(worker);
        worker.spare.give(buffer, &worker.team().ledger);
    }
}

unsafe extern "C" fn parallel(
    worker: *const abi::Worker,
    function: abi::Task,
    environment: *const c_void,
    chunks: i64,
) -> c_int {
    // SAFETY: generated code passes the worker that it was given.
    let worker = unsafe { Worker::from_abi(worker) };
    let task = Task { function, environment };
    let mut done = 0;
    if let Some(pool) = worker.pool.get().filter(|_| chunks > 1) {
        let shared = u32::try_from(chunks).unwrap_or(u32::MAX);
        let threads = worker.abi.threads.replace(1);
        worker.pool.set(None);
        let status = worker.share_out(pool, &task, shared);
        worker.pool.set(Some(pool));
        worker.abi.threads.set(threads);
        if status != 0 {
            return status;
        }
        done = i64::from(shared);
    }
    (done..chunks).map(|chunk| worker.run_chunk(&task, chunk)).find(|&status| status != 0).unwrap_or(0)
}

unsafe extern "C" fn fail(
    worker: *const abi::Worker,
    kind: i32,
    place: *const c_char,
    message: *const c_char,
    mut values: *const i64,
) {
    // SAFETY: generated code passes its worker and two C strings.
    let (worker, place, template) =
        unsafe { (Worker::from_abi(worker), CStr::from_ptr(place), CStr::from_ptr(message)) };
    let message = failure::fill_in(&template.to_string_lossy(), || {
        // SAFETY: it also passes a value for each `%d`.
        let value = unsafe { values.read() };
        values = values.wrapping_add(1);
        value
    });
    let kind = FailureKind::ALL.get(kind as usize).copied().unwrap_or(FailureKind::Assertion);
    worker.record(Failure { kind, place: place.to_string_lossy().into_owned(), message });
}

unsafe extern "C" fn tunable(worker: *const abi::Worker, name: *const c_char, fallback: i64) -> i64 {
    // SAFETY: generated code passes its worker and a C string.
    let (worker, name) = unsafe { (Worker::from_abi(worker), CStr::from_ptr(name)) };
    worker.team().tuning.get(name.to_string_lossy().as_ref()).copied().unwrap_or(fallback)
}
