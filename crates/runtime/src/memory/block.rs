//! One allocation: a header, the cells, and a margin that vector code may read.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;

use super::pages;
use super::region::Extent;
use super::sanitizer::Sanitizer;
use crate::abi::CELLS;

/// A vector load that starts at the last cell stays within the block.
const MARGIN: usize = 64;

/// The most bytes of cells that a small block holds.
pub(super) const SMALL: usize = 128 << 10;
pub(super) const CLASSES: usize = class_of(SMALL) + 1;

/// The smallest class that holds `bytes`. Classes step by 64 bytes up to 512, then four to a doubling.
pub(super) const fn class_of(bytes: usize) -> usize {
    let last = bytes.saturating_sub(1);
    let step = (last | 256).ilog2() as usize - 2;
    4 * (step - 6) + (last >> step)
}

const fn capacity_of(class: usize) -> usize {
    if class < 4 { (class + 1) * 64 } else { (class % 4 + 5) << (class / 4 + 5) }
}

/// `rd_buffer`, and what the runtime keeps between it and the cells.
#[repr(C)]
pub(crate) struct Header {
    pub references: i64,
    /// The size class, or `CLASSES` for a large block.
    pub(super) class: usize,
    /// The next block of a free list.
    pub(super) next: *mut Header,
    /// The position in a ledger, touched only under that ledger's lock.
    pub(super) slot: usize,
    /// All the memory of the block.
    pub(super) extent: Extent,
}

const _: () = assert!(size_of::<Header>() <= CELLS);

/// The class of a header that stands for memory of the host's, which is never freed.
pub(super) const HOST: usize = CLASSES + 1;

/// The class of a block that the [`Sanitizer`] watches, which no free list takes.
const WATCHED: usize = CLASSES + 2;

impl Header {
    pub fn of_host() -> Self {
        Self { references: 1, class: HOST, next: std::ptr::null_mut(), slot: 0, extent: Extent { start: 0, len: 0 } }
    }
}

/// Owns an allocation, whose cells start out with unspecified contents.
pub(crate) struct Block(NonNull<Header>);

// SAFETY: a block is plain memory, which `&Block` gives no safe way to write.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// A block with one reference, or `None` when memory has run out.
    pub fn new(bytes: usize) -> Option<Self> {
        let sanitizer = Sanitizer::loaded();
        let (class, extent, start) = if let Some(sanitizer) = sanitizer {
            let start = sanitizer.allocate(bytes)?;
            (WATCHED, Extent { start, len: CELLS + bytes }, start)
        } else if bytes <= SMALL {
            let class = class_of(bytes);
            let len = CELLS + capacity_of(class) + MARGIN;
            // SAFETY: the size is not zero.
            let start = NonNull::new(unsafe { alloc(small_layout(len)) })?.as_ptr().expose_provenance();
            (class, Extent { start, len }, start)
        } else {
            let (extent, start) = pages::lock().allocate(bytes.checked_add(CELLS + MARGIN)?)?;
            (CLASSES, extent, start)
        };
        let header = NonNull::new(std::ptr::with_exposed_provenance_mut::<Header>(start))?;
        // SAFETY: the memory is ours, aligned to `CELLS` and at least as long.
        unsafe { header.write(Header { references: 1, class, next: std::ptr::null_mut(), slot: 0, extent }) };
        sanitizer.inspect(|sanitizer| sanitizer.forbid(start + size_of::<Header>(), start + CELLS));
        Some(Self(header))
    }

    /// A block whose first `bytes` Rust may read. Mapped pages always hold defined bytes, so those are left untouched.
    pub fn for_host(bytes: usize) -> Option<Self> {
        let block = Self::new(bytes)?;
        if bytes <= SMALL || Sanitizer::loaded().is_some() {
            // SAFETY: the block holds that many.
            unsafe { block.cells().write_bytes(0, bytes) };
        }
        Some(block)
    }

    #[inline]
    pub fn header(&self) -> *mut Header {
        self.0.as_ptr()
    }

    #[inline]
    pub fn cells(&self) -> *mut u8 {
        self.header().cast::<u8>().wrapping_add(CELLS)
    }
}

fn small_layout(len: usize) -> Layout {
    Layout::from_size_align(len, CELLS).expect("a small block has a valid layout")
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the header lives as long as the block.
        let (class, extent) = unsafe { ((*self.header()).class, (*self.header()).extent) };
        if class < CLASSES {
            // SAFETY: `new` allocated this pointer with this layout.
            unsafe { dealloc(self.header().cast(), small_layout(extent.len)) };
        } else if class == WATCHED {
            // SAFETY: the sanitizer's allocation starts with the header.
            unsafe { libc::free(self.header().cast()) };
        } else {
            pages::free(extent);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_size_gets_the_tightest_class() {
        for bytes in 0..=SMALL {
            let class = class_of(bytes);
            assert!(class < CLASSES && capacity_of(class) >= bytes, "{bytes}");
            assert!(class == 0 || capacity_of(class - 1) < bytes, "{bytes}");
        }
    }
}
