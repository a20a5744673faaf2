//! Each thread's settings, runtime context and recent plans, so that a warm call takes no global lock.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};

use raido_runtime::{Buffer, Context, MAX_THREADS, available_threads, threads_from_environment};
use rustc_hash::FxBuildHasher;

use super::key::Key;
use super::shortcut::Shortcuts;
use super::sketch::Sketch;
use super::{Plan, table};
use crate::Result;
use crate::error::refuse;

const RECENT_PLANS: usize = 128;

/// Zero leaves the count to the environment.
static DEFAULT_THREADS: AtomicUsize = AtomicUsize::new(0);
static THREADS_ASKED_FOR: LazyLock<Result<Option<usize>, String>> = LazyLock::new(threads_from_environment);

/// How operations are run. `RAIDO_TIER` sets the default: `auto`, `interpret` or `compile`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// Interprets a plan at first, and compiles it in the background once it has taken a few milliseconds.
    Auto,
    Interpret,
    /// Waits for each plan to be compiled. Only where there is no C compiler is it interpreted.
    Compile,
}

pub(super) struct Local {
    pub context: Context,
    pub recent: Recent,
    pub shortcuts: Shortcuts,
    pub sketch: Sketch,
    threads: usize,
}

pub(super) struct Recent([Option<Arc<Plan>>; RECENT_PLANS]);

thread_local! {
    static TIER: Cell<Option<Tier>> = const { Cell::new(None) };
    static THREADS: Cell<Option<usize>> = const { Cell::new(None) };
    static LOCAL: RefCell<Option<Box<Local>>> = const { RefCell::new(None) };
}

/// Sets one of this thread's settings while `work` runs.
fn with<T: Copy, R>(setting: &'static std::thread::LocalKey<Cell<Option<T>>>, value: T, work: impl FnOnce() -> R) -> R {
    struct Restore<T: Copy + 'static>(&'static std::thread::LocalKey<Cell<Option<T>>>, Option<T>);
    impl<T: Copy> Drop for Restore<T> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _restore = Restore(setting, setting.replace(Some(value)));
    work()
}

/// Runs the operations that this thread starts during `work` in one tier.
pub fn with_tier<R>(tier: Tier, work: impl FnOnce() -> R) -> R {
    with(&TIER, tier, work)
}

/// Runs the operations that this thread starts during `work` on so many threads. Results do not depend on it.
pub fn with_threads<R>(threads: usize, work: impl FnOnce() -> R) -> R {
    with(&THREADS, threads.clamp(1, MAX_THREADS), work)
}

/// Runs operations whose results go to memory that has left the cache, as it has when a collector frees it late.
/// Ordinary stores would first load that memory, so results are streamed from a much smaller size.
#[doc(hidden)]
pub fn with_cold_results<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let whole = Local::with(|local, _| Ok(local.context.change_cache_bytes(|bytes| bytes / 8)))?;
    let outcome = work();
    Local::with(|local, _| Ok(local.context.change_cache_bytes(|_| whole))).and(outcome)
}

/// What lets another thread stop this one's operations. Once it has been used, they all fail.
pub fn canceller() -> Result<raido_runtime::Canceller> {
    Local::with(|local, _| Ok(local.context.canceller()))
}

/// This thread's canceller, if it has one yet. Unlike [`canceller`] it never replaces the thread's context.
pub(crate) fn present_canceller() -> Option<raido_runtime::Canceller> {
    LOCAL.try_with(|local| Some(local.borrow().as_ref()?.context.canceller())).ok()?
}

/// How many threads an operation may use: by default `RAIDO_THREADS`, or else one for each processor.
#[inline]
pub fn threads() -> usize {
    THREADS.get().unwrap_or_else(|| match DEFAULT_THREADS.load(Relaxed) {
        0 => THREADS_ASKED_FOR.as_ref().ok().copied().flatten().unwrap_or_else(available_threads),
        threads => threads,
    })
}

/// Sets how many threads the process's operations use outside [`with_threads`].
pub fn set_default_threads(threads: usize) {
    DEFAULT_THREADS.store(threads.clamp(1, MAX_THREADS), Relaxed);
}

#[inline]
fn tier() -> Result<Tier> {
    static DEFAULT: OnceLock<Result<Tier>> = OnceLock::new();
    let from_environment = || match &*std::env::var_os("RAIDO_TIER").unwrap_or_default().to_string_lossy() {
        "" | "auto" => Ok(Tier::Auto),
        "interpret" => Ok(Tier::Interpret),
        "compile" => Ok(Tier::Compile),
        other => refuse!(Value, "RAIDO_TIER is `{other}`, but the tiers are auto, interpret and compile"),
    };
    TIER.get().map_or_else(|| DEFAULT.get_or_init(from_environment).clone(), Ok)
}

/// Whether neither a tier nor a device has been asked for, so that an operation may do without a plan.
#[inline]
pub(crate) fn is_left_to_choose() -> bool {
    !crate::device::are_in_use() && matches!(tier(), Ok(Tier::Auto))
}

impl Recent {
    #[inline]
    pub fn plan(&mut self, key: &Key) -> Result<&Arc<Plan>> {
        let slot = &mut self.0[FxBuildHasher.hash_one(key) as usize % RECENT_PLANS];
        let plan = slot.take().filter(|plan| plan.key == *key).map_or_else(|| table::plan(key), Ok)?;
        Ok(slot.insert(plan))
    }
}

impl Local {
    #[cold]
    fn new(threads: usize) -> Box<Self> {
        let (context, recent) = (Context::new(threads, HashMap::new()), Recent([const { None }; RECENT_PLANS]));
        Box::new(Self { context, recent, shortcuts: Shortcuts::new(), sketch: Sketch::default(), threads })
    }

    /// Lends this thread's state, and tells its tier.
    #[inline]
    pub fn with<T>(call: impl FnOnce(&mut Self, Tier) -> Result<T>) -> Result<T> {
        if let Err(fault) = &*THREADS_ASKED_FOR {
            refuse!(Value, "{fault}");
        }
        let (tier, threads) = (tier()?, threads());
        // It is taken out for the call, and a thread that is ending makes do with a new one.
        let kept = LOCAL.try_with(RefCell::take).ok().flatten();
        let mut local = kept.filter(|local| local.threads == threads).unwrap_or_else(|| Self::new(threads));
        let outcome = call(&mut local, tier);
        _ = LOCAL.try_with(|kept| kept.replace(Some(local)));
        outcome
    }
}

/// A buffer of unspecified but defined bytes: a recycled one, if this thread has one of the size.
pub(crate) fn allocate(bytes: Option<usize>) -> Result<Buffer> {
    let spare = LOCAL.try_with(|local| local.borrow_mut().as_mut()?.context.spare(bytes?)).ok().flatten();
    let Some(buffer) = spare else { return Ok(Buffer::new(bytes)?) };
    // SAFETY: the buffer is ours alone, and holds that many bytes.
    unsafe { buffer.cells().write_bytes(0, bytes.unwrap_or(0)) };
    Ok(buffer)
}

/// Keeps the buffer of an array that has been dropped for this thread's next result, if it is small.
#[inline]
pub(crate) fn recycle(buffer: Buffer) {
    _ = LOCAL.try_with(|local| local.borrow_mut().as_mut().map(|local| local.context.recycle(buffer)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_are_cold_only_during_the_work() -> Result<()> {
        let cache_bytes = || Local::with(|local, _| Ok(local.context.change_cache_bytes(|bytes| bytes)));
        let whole = cache_bytes()?;
        assert!(with_cold_results(cache_bytes)? < whole);
        assert_eq!(cache_bytes()?, whole);
        Ok(())
    }
}
