//! The extension's allocator: the system's, behind each thread's lists of small blocks that have been freed.
//!
//! The collector frees arrays by the thousand, and their records are then wanted again one by one. The C library
//! keeps seven blocks of a size at hand and merges the rest, which took a fifth of an operation on a small array.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// Sizes step by this, which is also the alignment of the lists' blocks.
const STEP: usize = 16;
const CLASSES: usize = 24;
/// The most that one thread keeps.
const SPARE_BYTES: usize = 8 << 20;

struct Lists {
    /// The first word of a spare block leads to the next.
    heads: [Cell<*mut u8>; CLASSES],
    bytes: Cell<usize>,
}

thread_local! {
    static LISTS: Lists = const { Lists { heads: [const { Cell::new(null_mut()) }; CLASSES], bytes: Cell::new(0) } };
}

#[inline]
fn class_of(layout: Layout) -> Option<usize> {
    Some(layout.size().saturating_sub(1) / STEP).filter(|&class| class < CLASSES && layout.align() <= STEP)
}

#[inline]
fn layout_of(class: usize) -> Layout {
    // SAFETY: the step is a power of two, and the size is small.
    unsafe { Layout::from_size_align_unchecked((class + 1) * STEP, STEP) }
}

impl Lists {
    #[inline]
    fn take(&self, class: usize) -> Option<*mut u8> {
        let block = Some(self.heads[class].get()).filter(|block| !block.is_null())?;
        // SAFETY: a listed block is this thread's alone, and starts with a link.
        self.heads[class].set(unsafe { block.cast::<*mut u8>().read() });
        self.bytes.set(self.bytes.get() - layout_of(class).size());
        Some(block)
    }

    /// # Safety
    /// The block has the class's layout, and nothing uses it.
    #[inline]
    unsafe fn keep(&self, class: usize, block: *mut u8) -> bool {
        let has_room = self.bytes.get() < SPARE_BYTES;
        if has_room {
            // SAFETY: the caller's promise.
            unsafe { block.cast::<*mut u8>().write(self.heads[class].replace(block)) };
            self.bytes.set(self.bytes.get() + layout_of(class).size());
        }
        has_room
    }
}

impl Drop for Lists {
    fn drop(&mut self) {
        for class in 0..CLASSES {
            while let Some(block) = self.take(class) {
                // SAFETY: the system gave it with this layout.
                unsafe { System.dealloc(block, layout_of(class)) };
            }
        }
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every block is the system's, and a small one always has the layout of its class.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = class_of(layout);
        let spare = class.and_then(|class| LISTS.try_with(|lists| lists.take(class)).ok()?);
        // SAFETY: neither layout is empty.
        spare.unwrap_or_else(|| unsafe { System.alloc(class.map_or(layout, layout_of)) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: neither layout is empty.
        unsafe { System.alloc_zeroed(class_of(layout).map_or(layout, layout_of)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = class_of(layout);
        // SAFETY: the caller gives the block up, and it was allocated with this layout or its class's.
        unsafe {
            if !class.is_some_and(|class| LISTS.try_with(|lists| lists.keep(class, block)) == Ok(true)) {
                System.dealloc(block, class.map_or(layout, layout_of));
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the new size, and the old block is freed only once it has been copied.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            if class_of(layout).or(class_of(wanted)).is_none() {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
