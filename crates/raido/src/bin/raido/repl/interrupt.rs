//! Lets Ctrl-C stop a running expression, and not the whole session.

#![allow(unsafe_code, reason = "a signal handler is installed")]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use raido::Instance;

const INTERVAL: Duration = Duration::from_millis(50);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

extern "C" fn on_interrupt(_: libc::c_int) {
    IS_INTERRUPTED.store(true, Relaxed);
}

/// The evaluator cannot be stopped, so under it Ctrl-C keeps its usual meaning.
pub fn cancellable<T>(instance: &mut Instance, call: impl FnOnce(&mut Instance) -> T) -> T {
    let Some(canceller) = instance.canceller() else { return call(instance) };
    IS_INTERRUPTED.store(false, Relaxed);
    // SAFETY: the handler only stores to an atomic.
    let before = unsafe { libc::signal(libc::SIGINT, on_interrupt as *const () as libc::sighandler_t) };
    // Dropping the sender ends the watch.
    let (_watching, ended) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            if IS_INTERRUPTED.load(Relaxed) {
                canceller.cancel();
            }
        }
    });
    let outcome = call(instance);
    // SAFETY: this is the disposition that the signal had.
    unsafe { libc::signal(libc::SIGINT, before) };
    outcome
}
