//! Tells Ruby's collector of the memory that arrays hold, so that garbage arrays prompt a collection.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Changes are reported once they add up to this many bytes.
const BATCH: usize = 64 << 10;

static GAINED: AtomicUsize = AtomicUsize::new(0);
static RELEASED: AtomicUsize = AtomicUsize::new(0);

/// Not one atomic step, which would be slower: what racing Ractors lose only delays a collection.
#[inline]
fn add(counter: &AtomicUsize, bytes: usize) -> usize {
    let total = counter.load(Relaxed).saturating_add(bytes);
    counter.store(total, Relaxed);
    total
}

/// It may run the collector.
#[inline]
pub(crate) fn gained(bytes: usize) {
    if add(&GAINED, bytes) >= BATCH {
        report();
    }
}

/// It calls nothing of Ruby's, so the collector may call it.
#[inline]
pub(crate) fn released(bytes: usize) {
    add(&RELEASED, bytes);
}

#[cold]
fn report() {
    let take = |counter: &AtomicUsize| counter.swap(0, Relaxed).min(isize::MAX as usize) as rb_sys::ssize_t;
    // SAFETY: the GVL is held, and the byte is freed by the allocator that gave it.
    unsafe {
        // Ruby's count stops at zero, so a net figure would hide the gain.
        rb_sys::rb_gc_adjust_memory_usage(-take(&RELEASED));
        rb_sys::rb_gc_adjust_memory_usage(take(&GAINED));
        // Ruby compares that count with its limit only when it allocates.
        rb_sys::ruby_xfree(rb_sys::ruby_xmalloc(1));
    }
}
