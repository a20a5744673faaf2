//! The memory behind arrays, and the guard that keeps its readers and writers apart.

#![allow(unsafe_code, reason = "cells are shared memory, reached under a guard")]

mod resident;

use std::any::Any;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError};

use raido_device::Device;
use raido_runtime::{Buffer, Span};
use smallvec::SmallVec;

use crate::error::refuse;
use crate::{DType, Result, Value, plan};
use resident::Resident;

/// What keeps a root's cells alive.
enum Owner {
    Buffer(Buffer),
    Foreign { _keeper: Box<dyn Any + Send + Sync> },
    Device(Box<Resident>),
}

/// The cells that an array and all its views share. They and the mask are touched only under the guard.
pub(crate) struct Root {
    pub dtype: DType,
    pub length: usize,
    /// For a root on a device it is null, until the host first takes the guard.
    cells: AtomicPtr<u8>,
    owner: Option<Owner>,
    /// One boolean for each cell, true where it has no value. It is made under the guard, by a writer.
    mask: OnceLock<Buffer>,
    guard: RwLock<()>,
    /// Whether a host has been told of its memory.
    is_claimed: AtomicBool,
}

// SAFETY: the pointer leads to memory that `owner` keeps, and the guard orders every access to it.
unsafe impl Send for Root {}
// SAFETY: as above.
unsafe impl Sync for Root {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Right {
    Read,
    Write,
}

/// Holds a root's guard until it is dropped.
#[expect(dead_code, reason = "the guards act when they are dropped")]
pub(crate) enum Guard<'a> {
    Read(RwLockReadGuard<'a, ()>),
    Write(RwLockWriteGuard<'a, ()>),
    /// This thread is already reading.
    Inherited,
}

thread_local! {
    /// The roots whose cells this thread has lent to a closure. Waiting for one of them would never end.
    static LENT: RefCell<Vec<(*const Root, Right)>> = const { RefCell::new(Vec::new()) };
}

impl Root {
    #[inline]
    pub fn new(dtype: DType, length: usize, cells: Buffer, mask: Option<Buffer>) -> Self {
        let (first, mask) = (cells.cells(), mask.map_or_else(OnceLock::new, OnceLock::from));
        Self::owned(dtype, length, first, Owner::Buffer(cells), mask)
    }

    #[inline]
    fn owned(dtype: DType, length: usize, cells: *mut u8, owner: Owner, mask: OnceLock<Buffer>) -> Self {
        let (cells, owner) = (AtomicPtr::new(cells), Some(owner));
        Self { dtype, length, cells, owner, mask, guard: RwLock::new(()), is_claimed: false.into() }
    }

    /// # Safety
    /// While `keeper` lives, `cells` leads to `length` valid cells.
    pub unsafe fn foreign(dtype: DType, length: usize, cells: *mut u8, keeper: Box<dyn Any + Send + Sync>) -> Self {
        Self::owned(dtype, length, cells, Owner::Foreign { _keeper: keeper }, OnceLock::new())
    }

    /// Guards it for the host, to which the cells of a root on a device are brought.
    #[inline]
    pub fn lock(&self, right: Right) -> Result<Guard<'_>> {
        self.try_lock(right).map_or_else(|| self.wait(right), Ok)
    }

    /// The guard, if it can be had at once. That of a root on a device never can.
    #[inline]
    pub fn try_lock(&self, right: Right) -> Option<Guard<'_>> {
        match right {
            Right::Read => if_free(self.guard.try_read()).map(Guard::Read),
            Right::Write => if_free(self.guard.try_write()).map(Guard::Write),
        }
    }

    #[cold]
    fn wait(&self, right: Right) -> Result<Guard<'_>> {
        let guard = self.wait_for_guard(right)?;
        self.fetch(right).map(|()| guard)
    }

    fn wait_for_guard(&self, right: Right) -> Result<Guard<'_>> {
        let guard = self.resident().map_or(&self.guard, |resident| &resident.guard);
        let lent = LENT.with_borrow(|lent| lent.iter().find(|&&(root, _)| std::ptr::eq(root, self)).copied());
        Ok(match (lent, right) {
            (None, Right::Read) => Guard::Read(guard.read().unwrap_or_else(PoisonError::into_inner)),
            (None, Right::Write) => Guard::Write(guard.write().unwrap_or_else(PoisonError::into_inner)),
            (Some((_, Right::Read)), Right::Read) => Guard::Inherited,
            (Some(_), _) => refuse!(Busy, "the array's cells are borrowed by a closure that is still running"),
        })
    }

    /// Runs a caller's code under the guard.
    pub fn lend<T>(&self, right: Right, borrower: impl FnOnce() -> T) -> Result<T> {
        struct Loan;
        impl Drop for Loan {
            fn drop(&mut self) {
                LENT.with_borrow_mut(Vec::pop);
            }
        }
        let _guard = self.lock(right)?;
        LENT.with_borrow_mut(|lent| lent.push((self, right)));
        let _loan = Loan;
        Ok(borrower())
    }

    /// Gives up the cells of a root that is about to be dropped, unless they are foreign.
    pub fn take_buffer(&mut self) -> Option<Buffer> {
        match self.owner.take_if(|owner| matches!(owner, Owner::Buffer(_)))? {
            Owner::Buffer(buffer) => Some(buffer),
            Owner::Foreign { .. } | Owner::Device(_) => None,
        }
    }

    /// The bytes of its cells and mask the first time that it is asked, and then zero.
    #[inline]
    pub fn claim_bytes(&self) -> usize {
        if self.is_claimed.load(Relaxed) {
            return 0;
        }
        self.is_claimed.store(true, Relaxed);
        self.length * (self.dtype.bytes() + usize::from(self.mask().is_some()))
    }

    /// The address of the cell at a position.
    #[inline]
    pub fn cell(&self, position: i64) -> *mut u8 {
        self.cells.load(Relaxed).wrapping_offset(position as isize * self.dtype.bytes() as isize)
    }

    /// # Safety
    /// The position lies in the root, which nothing is writing.
    #[inline(always)]
    pub unsafe fn read(&self, position: i64) -> Value {
        // SAFETY: the caller's promise.
        unsafe {
            match self.mask() {
                Some(mask) if *mask.cells.offset(position as isize) != 0 => Value::Masked,
                _ => Value::read(self.dtype, std::slice::from_raw_parts(self.cell(position), self.dtype.bytes())),
            }
        }
    }

    /// Sets a cell and unmasks it, or else masks it. It does nothing, and says so, if there is no mask to set.
    ///
    /// # Safety
    /// The position lies in the root, whose writer the caller is.
    #[inline(always)]
    pub unsafe fn write(&self, position: i64, value: Value) -> bool {
        let (mask, is_masked) = (self.mask(), matches!(value, Value::Masked));
        // SAFETY: the caller's promise.
        unsafe {
            mask.inspect(|mask| *mask.cells.offset(position as isize) = is_masked.into());
            if !is_masked {
                value.write(self.dtype, std::slice::from_raw_parts_mut(self.cell(position), self.dtype.bytes()));
            }
        }
        !is_masked || mask.is_some()
    }

    /// The cells, as the scalars that they are made of.
    #[inline]
    pub fn values(&self) -> Span {
        Span { cells: self.cell(0), length: self.length * self.dtype.parts(), cell_bytes: self.dtype.part().bytes() }
    }

    #[inline]
    pub fn mask(&self) -> Option<Span> {
        let cells = match self.mask.get() {
            Some(mask) => mask.cells(),
            None => self.resident()?.mask.get()?.host_address(),
        };
        Some(Span { cells, length: self.length, cell_bytes: 1 })
    }

    /// The mask, which is made clear if there is none. The caller is the root's writer.
    pub fn ensure_mask(&self) -> Result<Span> {
        if let Some(mask) = self.mask() {
            return Ok(mask);
        }
        let clear = zeroed(Some(self.length))?;
        let cells = match self.resident() {
            // SAFETY: the buffer has that size.
            Some(resident) => unsafe { resident.adopt_mask(clear, self.length) },
            None => self.mask.get_or_init(|| clear).cells(),
        };
        Ok(Span { cells, length: self.length, cell_bytes: 1 })
    }

    /// Whether the two have memory in common, as distinct roots over foreign memory can.
    pub fn overlaps(&self, other: &Self) -> bool {
        let bytes = |root: &Self| -> Range<usize> { root.cell(0).addr()..root.cell(root.length as i64).addr() };
        let (ours, theirs) = (bytes(self), bytes(other));
        let is_on_host = || self.resident().is_none() && other.resident().is_none();
        std::ptr::eq(self, other) && self.length > 0
            || ours.start < theirs.end && theirs.start < ours.end && is_on_host()
    }
}

/// Guards each root, for writing if any claim on it says so. Doing that in the order of their addresses rules out a
/// deadlock.
#[inline]
pub(crate) fn guard_all<'a>(
    claims: impl IntoIterator<Item = (&'a Root, bool)>,
    lock: impl Fn(&'a Root, Right) -> Result<Guard<'a>>,
) -> Result<SmallVec<[Guard<'a>; 4]>> {
    let mut claims: SmallVec<[_; 8]> = claims.into_iter().collect();
    // A root's writer comes first, and so stays.
    claims.sort_unstable_by_key(|&(root, writes)| (std::ptr::from_ref(root), !writes));
    claims.dedup_by_key(|(root, _)| std::ptr::from_ref(*root));
    let mut guards = SmallVec::new();
    for (root, writes) in claims {
        guards.push(lock(root, if writes { Right::Write } else { Right::Read })?);
    }
    Ok(guards)
}

/// How many roots this thread has lent.
pub(crate) fn loans() -> usize {
    LENT.with_borrow(Vec::len)
}

/// The device of the root that this thread has lent last.
pub(crate) fn innermost_loan() -> Option<Device> {
    // SAFETY: a root outlives its loan.
    LENT.with_borrow(|lent| unsafe { &*lent.last()?.0 }.device())
}

/// A panic in a borrower leaves only cells behind, and any cells are valid.
#[inline]
fn if_free<G>(attempt: Result<G, TryLockError<G>>) -> Option<G> {
    match attempt {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// `bytes` is `None` for a size that has overflowed.
pub(crate) fn zeroed(bytes: Option<usize>) -> Result<Buffer> {
    let buffer = Buffer::new(bytes)?;
    // SAFETY: the buffer is new, and holds that many bytes.
    unsafe { buffer.cells().write_bytes(0, bytes.unwrap_or(0)) };
    Ok(buffer)
}

impl Drop for Root {
    #[inline]
    fn drop(&mut self) {
        if let Some(Owner::Buffer(buffer)) = self.owner.take() {
            plan::recycle(buffer);
        }
        self.mask.take().into_iter().for_each(plan::recycle);
    }
}
