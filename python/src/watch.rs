//! A thread that stops calls which were expected to be quick and are not.
//!
//! Nothing bounds the time of a program's call, yet a quick one cannot afford a helper thread or a system call.
//! So it runs on the caller's thread, deaf to signals, and is cancelled from here if it lasts. Its caller then
//! starts it again in a way that can be interrupted.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use raido_runtime::Canceller;

/// A call is cancelled when it has lasted from one tick to the next.
pub const TICK: Duration = Duration::from_millis(10);
const TICKS_AWAKE: u32 = 100;

/// It is locked only under the GIL, and so never during a `fork`.
static CURRENT: Mutex<Option<&'static Watcher>> = Mutex::new(None);

#[derive(Default)]
pub struct Watcher {
    state: Mutex<State>,
    alarm: Condvar,
}

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    calls_made: u64,
    /// The thread sleeps while this is zero.
    ticks_left: u32,
}

struct Call {
    number: u64,
    canceller: Canceller,
    has_seen_tick: bool,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watcher {
    /// `None` if the system refuses a thread.
    #[inline]
    pub fn get(_: Python<'_>) -> Option<&'static Self> {
        let mut current = lock(&CURRENT);
        *current = current.or_else(Self::start);
        *current
    }

    #[cold]
    fn start() -> Option<&'static Self> {
        let watcher: &'static Self = Box::leak(Box::default());
        std::thread::Builder::new().name("raido-watcher".into()).spawn(|| watcher.serve()).ok().map(|_| watcher)
    }

    /// Runs a call, which is cancelled if it lasts. No cancelling comes after this has returned.
    #[inline]
    pub fn watch<T>(&self, canceller: Canceller, call: impl FnOnce() -> T) -> T {
        let mut state = self.wake();
        state.calls_made += 1;
        let number = state.calls_made;
        state.calls.push(Call { number, canceller, has_seen_tick: false });
        drop(state);
        let outcome = call();
        lock(&self.state).calls.retain(|call| call.number != number);
        outcome
    }

    #[inline]
    fn wake(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        if std::mem::replace(&mut state.ticks_left, TICKS_AWAKE) == 0 {
            self.alarm.notify_one();
        }
        state
    }

    fn serve(&self) -> ! {
        loop {
            drop(self.alarm.wait_while(lock(&self.state), |state| state.ticks_left == 0));
            while self.tick() {}
        }
    }

    /// Gives whether to stay awake.
    fn tick(&self) -> bool {
        std::thread::sleep(TICK);
        let mut state = lock(&self.state);
        for call in &mut state.calls {
            if std::mem::replace(&mut call.has_seen_tick, true) {
                call.canceller.cancel();
            }
        }
        state.ticks_left -= 1;
        state.ticks_left > 0
    }
}

/// The thread stays in the parent of a fork, perhaps with the lock.
#[pyfunction]
fn forget_watcher() {
    *lock(&CURRENT) = None;
}

pub(crate) fn define(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let hook = [("after_in_child", wrap_pyfunction!(forget_watcher, module)?)].into_py_dict(module.py())?;
    module.py().import("os")?.call_method("register_at_fork", (), Some(&hook)).map(drop)
}
