//! Waiting for another thread: by spinning, then by yielding, then asleep.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::lock;

/// How long a waiter stays awake. Waking a sleeper takes up to 100 µs, which a loop that alternates
/// short parallel and serial steps cannot afford.
const AWAKE: Duration = Duration::from_micros(600);

/// Lets threads wait for a condition on atomics, which both sides access with `SeqCst`.
#[derive(Default)]
pub(crate) struct Signal {
    someone_sleeps: AtomicBool,
    mutex: Mutex<()>,
    condvar: Condvar,
}

impl Signal {
    /// Polls `spins` times before it first offers the processor to other threads.
    pub fn wait_until(&self, spins: u32, ready: impl Fn() -> bool) {
        for _ in 0..spins {
            if ready() {
                return;
            }
            std::hint::spin_loop();
        }
        let start = Instant::now();
        while start.elapsed() < AWAKE {
            if ready() {
                return;
            }
            std::thread::yield_now();
        }
        let mut guard = lock(&self.mutex);
        loop {
            self.someone_sleeps.store(true, SeqCst);
            if ready() {
                return;
            }
            guard = self.condvar.wait(guard).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Called after the condition has come true. It costs one load unless a waiter sleeps.
    #[inline]
    pub fn notify(&self) {
        if self.someone_sleeps.load(SeqCst) && self.someone_sleeps.swap(false, SeqCst) {
            // A waiter holds the mutex from its last look at the condition until it sleeps.
            drop(lock(&self.mutex));
            self.condvar.notify_all();
        }
    }
}
