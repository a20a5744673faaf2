//! The plans that all threads share, and the lock that keeps them usable across `fork`.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::Plan;
use super::key::Key;
use crate::Result;

/// Beyond this many, plans are forgotten: each compiled one holds a library and a file descriptor.
const MOST_PLANS: usize = 512;

/// What this process has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The plans that have been made.
    pub plans: usize,
    /// Those that have been compiled, or loaded from the cache.
    pub compiled: usize,
    /// Those that could not be compiled, and go on being interpreted.
    pub failed: usize,
}

pub fn statistics() -> Statistics {
    lock().statistics
}

#[derive(Default)]
pub(super) struct Table {
    plans: FxHashMap<Key, Arc<Plan>>,
    /// The plans that wait for the compiler, the first of which it is working on.
    pub queue: VecDeque<Arc<Plan>>,
    pub statistics: Statistics,
}

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(|| {
    // SAFETY: the handlers only take and release our own locks.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    Mutex::default()
});

/// Held while the background thread runs Raido's own compiler, whose lazily built tables a child of `fork`
/// must not find half made.
static TRANSLATING: Mutex<()> = Mutex::new(());

pub(super) fn lock() -> MutexGuard<'static, Table> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn translating() -> MutexGuard<'static, ()> {
    TRANSLATING.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
pub(super) fn plan(key: &Key) -> Result<Arc<Plan>> {
    if let Some(plan) = lock().plans.get(key) {
        return Ok(plan.clone());
    }
    let plan = Arc::new(Plan::new(key.clone())?);
    let mut table = lock();
    if table.plans.len() >= MOST_PLANS {
        // Compiled plans cost the most to make again, so they go last.
        table.plans.retain(|_, plan| plan.compiled.get().is_some());
        if table.plans.len() >= MOST_PLANS * 3 / 4 {
            table.plans.clear();
        }
    }
    table.statistics.plans += 1;
    Ok(table.plans.entry(key.clone()).or_insert(plan).clone())
}

thread_local! {
    static HELD: RefCell<Option<(MutexGuard<'static, ()>, MutexGuard<'static, Table>)>> = const { RefCell::new(None) };
}

extern "C" fn before_fork() {
    HELD.set(Some((translating(), lock())));
}

extern "C" fn in_parent() {
    HELD.take();
}

/// The compiler's thread is gone, and with it the compiles that were pending.
extern "C" fn in_child() {
    if let Some((_translating, mut table)) = HELD.take() {
        table.queue.clear();
    }
}
