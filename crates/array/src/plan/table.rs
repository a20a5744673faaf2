//! The plans that all threads share, and the lock that keeps them usable across `fork` and exit.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use raido_runtime::Compiler;
use rustc_hash::FxHashMap;

use super::Plan;
use super::key::Key;
use crate::Result;

/// Beyond this many, plans are forgotten: each compiled one holds a library.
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
    /// Where the C compiler is writing.
    scratch_folder: Option<PathBuf>,
    is_exiting: bool,
}

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(|| {
    // SAFETY: the handlers only take our own locks, and remove our own files.
    unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
        libc::atexit(at_exit);
    }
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
        table.plans.retain(|_, plan| plan.compiled.get().is_some() || plan.lowered.is_used());
        if table.plans.len() >= MOST_PLANS * 3 / 4 {
            table.plans.clear();
        }
    }
    table.statistics.plans += 1;
    Ok(table.plans.entry(key.clone()).or_insert(plan).clone())
}

/// Lends a folder that is removed afterwards, or at exit should that come first.
pub(super) fn with_scratch_folder<T>(
    build: impl FnOnce(&Path) -> Result<T, raido_runtime::Error>,
) -> Result<T, raido_runtime::Error> {
    let mut table = lock();
    if table.is_exiting {
        return Err(raido_runtime::Error::Scratch(std::io::Error::other("the process is exiting")));
    }
    let folder = Compiler::scratch_folder()?;
    table.scratch_folder = Some(folder.path().into());
    drop(table);
    let outcome = build(folder.path());
    drop(folder);
    lock().scratch_folder = None;
    outcome
}

/// Abandons the compile that is under way: without its folder, the C compiler can leave nothing behind.
extern "C" fn at_exit() {
    let mut table = lock();
    table.is_exiting = true;
    if let Some(folder) = table.scratch_folder.take() {
        _ = std::fs::remove_dir_all(folder);
    }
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
        table.scratch_folder = None;
    }
}
