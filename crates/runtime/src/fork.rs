//! Keeps the process-wide state usable in the child of a `fork`.
//!
//! Only the forking thread lives on in the child. It therefore holds both global locks across the
//! fork, so that no vanished thread does, and the child forgets the threads that are gone.

use std::cell::RefCell;
use std::sync::{MutexGuard, Once};

use crate::memory::pages::{self, Pages};
use crate::pool::{self, Pools};

thread_local! {
    static HELD: RefCell<Option<(MutexGuard<'static, Pools>, MutexGuard<'static, Pages>)>> =
        const { RefCell::new(None) };
}

/// Called before either global lock is taken.
pub(crate) fn prepare() {
    static REGISTERED: Once = Once::new();
    // SAFETY: the handlers only take and release our own locks.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) });
}

extern "C" fn before() {
    HELD.set(Some((pool::lock_pools(), pages::lock())));
}

extern "C" fn in_parent() {
    HELD.take();
}

extern "C" fn in_child() {
    if let Some((mut pools, mut pages)) = HELD.take() {
        pool::forget(&mut pools);
        pages.is_watched = false;
    }
}
