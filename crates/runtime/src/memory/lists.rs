//! The blocks that running code holds, and each thread's spare ones.

use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::block::{Block, CLASSES, HOST, Header, SMALL, class_of};
use crate::lock;

/// The most that one thread keeps spare. It bounds what piles up where one thread frees what others allocate.
const SPARE_BYTES: usize = 4 << 20;

/// Owns every block that generated code may use or that lies in a free list.
#[derive(Default)]
pub(crate) struct Ledger(Mutex<Vec<Block>>);

impl Ledger {
    /// Takes a block over, and gives it one reference.
    pub fn enter(&self, block: Block) -> *mut Header {
        let header = block.header();
        let mut blocks = lock(&self.0);
        // SAFETY: we own the block.
        unsafe { ((*header).slot, (*header).references) = (blocks.len(), 1) };
        blocks.push(block);
        header
    }

    /// # Safety
    /// The block is in this ledger and in no free list.
    pub unsafe fn remove(&self, header: *mut Header) -> Block {
        let mut blocks = lock(&self.0);
        // SAFETY: the block is alive, and the lock guards its slot.
        let slot = unsafe { (*header).slot };
        let block = blocks.swap_remove(slot);
        if let Some(moved) = blocks.get(slot) {
            // SAFETY: as above; no other field is touched, so the thread that uses the block is not disturbed.
            unsafe { (*moved.header()).slot = slot };
        }
        block
    }

    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }

    /// # Safety
    /// Nothing uses the blocks any more, and no free list holds one.
    pub unsafe fn clear(&self) {
        lock(&self.0).clear();
    }
}

/// One thread's spare small blocks, by size class. They stay in the ledger that they came from.
pub(crate) struct FreeLists {
    heads: [Cell<*mut Header>; CLASSES],
    bytes: Cell<usize>,
}

impl FreeLists {
    pub fn new() -> Self {
        Self { heads: [const { Cell::new(null_mut()) }; CLASSES], bytes: Cell::new(0) }
    }

    /// A spare block of at least `bytes`, with one reference.
    #[inline]
    pub fn take(&self, bytes: usize) -> Option<*mut Header> {
        if bytes <= SMALL { self.pop(class_of(bytes)) } else { None }
    }

    #[inline]
    fn pop(&self, class: usize) -> Option<*mut Header> {
        let header = self.heads[class].get();
        if header.is_null() {
            return None;
        }
        // SAFETY: a listed block is alive, and only this list reaches it.
        unsafe {
            self.heads[class].set((*header).next);
            self.bytes.set(self.bytes.get() - (*header).extent.len);
            (*header).references = 1;
        }
        Some(header)
    }

    /// # Safety
    /// Nothing uses the block, which is in `ledger` like every other block of these lists.
    #[inline]
    pub unsafe fn give(&self, header: *mut Header, ledger: &Ledger) {
        // SAFETY: the caller hands the block over.
        unsafe {
            let Some(head) = self.heads.get((*header).class) else { return release(header, ledger) };
            (*header).next = head.replace(header);
            self.bytes.set(self.bytes.get() + (*header).extent.len);
            if self.bytes.get() > SPARE_BYTES {
                self.release_all(ledger);
            }
        }
    }

    /// # Safety
    /// Every block of these lists is in `ledger`.
    #[cold]
    pub unsafe fn release_all(&self, ledger: &Ledger) {
        for class in 0..CLASSES {
            while let Some(header) = self.pop(class) {
                // SAFETY: the block has just left its list.
                unsafe { release(header, ledger) };
            }
        }
    }

    pub fn count(&self) -> usize {
        let mut count = 0;
        for head in &self.heads {
            let mut header = head.get();
            while !header.is_null() {
                count += 1;
                // SAFETY: a listed block is alive.
                header = unsafe { (*header).next };
            }
        }
        count
    }
}

/// # Safety
/// Nothing uses the block, which is the host's, or else in `ledger` and in no free list.
#[cold]
unsafe fn release(header: *mut Header, ledger: &Ledger) {
    // SAFETY: the caller's promise.
    unsafe {
        if (*header).class != HOST {
            drop(ledger.remove(header));
        }
    }
}
