//! Notices a `fork`. Neither driver survives one: their threads are gone in the child, and calls hang or fail.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Error, Result};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Called before a driver is first loaded.
pub(crate) fn watch() {
    extern "C" fn in_child() {
        IS_CHILD.store(true, Relaxed);
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler only sets a flag.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

/// Called before any driver call or lock, which a thread that has vanished may hold.
#[inline]
pub(crate) fn check() -> Result<()> {
    if IS_CHILD.load(Relaxed) { Err(Error::Forked) } else { Ok(()) }
}
