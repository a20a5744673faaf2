//! An array's bytes, which have a side on the host and one on a device.
//!
//! Each side is allocated when it is first wanted, and is *fresh* while it has the latest bytes. With neither
//! fresh, the bytes are unspecified. Threads may read at once, but a writer of either side has to be alone.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use raido_runtime::Buffer;

use crate::driver::Place;
use crate::memory::Memory;
use crate::{Device, Result, fork, lock};

const HOST: u8 = 1;
const DEVICE: u8 = 2;

/// A transfer of a few bytes takes about as long as one of this many.
const BYTES_PER_LATENCY: usize = 64 << 10;

pub struct Cells {
    device: Device,
    bytes: usize,
    host: OnceLock<HostSide>,
    memory: OnceLock<Memory>,
    fresh: AtomicU8,
    /// Held while a side is allocated or brought up to date.
    moving: Mutex<()>,
    /// Of single cells, since a kernel last used them.
    small_transfers: AtomicUsize,
}

struct HostSide {
    first: *mut u8,
    _keeper: Option<Box<dyn Any + Send + Sync>>,
}

// SAFETY: the pointer leads to memory that outlives the cells, and writers are kept apart by the callers.
unsafe impl Send for HostSide {}
// SAFETY: as above.
unsafe impl Sync for HostSide {}

impl Cells {
    /// Unspecified bytes, which take no memory yet.
    #[inline]
    pub fn blank(device: Device, bytes: usize) -> Self {
        let (host, memory, fresh, moving, small_transfers) = Default::default();
        Self { device, bytes, host, memory, fresh, moving, small_transfers }
    }

    /// Bytes that are on the host.
    ///
    /// # Safety
    /// They stay valid while `keeper` lives, or without one while these cells do. They change through these cells
    /// alone, and unless they may be written, these are never donated to a call or written.
    #[inline]
    pub unsafe fn over(
        device: Device,
        first: *mut u8,
        bytes: usize,
        keeper: Option<Box<dyn Any + Send + Sync>>,
    ) -> Self {
        let host = OnceLock::from(HostSide { first, _keeper: keeper });
        Self { host, fresh: AtomicU8::new(HOST), ..Self::blank(device, bytes) }
    }

    /// A copy of `bytes`, which is on the host until a kernel wants it.
    pub fn from_bytes(device: Device, bytes: &[u8]) -> Result<Self> {
        let cells = Self::blank(device, bytes.len());
        // SAFETY: the cells are new, and have that size.
        unsafe { cells.host_to_write()?.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(cells)
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    fn is_fresh(&self, side: u8) -> bool {
        self.fresh.load(Acquire) & side != 0
    }

    /// Whether a kernel could read them without a transfer.
    pub fn are_on_device(&self) -> bool {
        self.is_fresh(DEVICE)
    }

    /// The host's side, whether or not it is fresh. It is null until that has been allocated.
    #[inline]
    pub fn host_address(&self) -> *mut u8 {
        self.host.get().map_or(std::ptr::null_mut(), |host| host.first)
    }

    /// The host's side, brought up to date.
    #[inline]
    pub fn host(&self) -> Result<*const u8> {
        if !self.is_fresh(HOST) {
            self.fetch()?;
        }
        Ok(self.host_address())
    }

    /// The same, for a writer: the device's side goes stale.
    pub fn host_to_write(&self) -> Result<*mut u8> {
        self.host()?;
        self.fresh.store(HOST, Release);
        Ok(self.host_address())
    }

    #[cold]
    fn fetch(&self) -> Result<()> {
        fork::check()?;
        let _moving = lock(&self.moving);
        if self.host.get().is_none() {
            let buffer = Buffer::new(Some(self.bytes))?;
            self.host.get_or_init(|| HostSide { first: buffer.cells(), _keeper: Some(Box::new(buffer)) });
        }
        if let (DEVICE, Some(memory)) = (self.fresh.load(Acquire), self.memory.get()) {
            // SAFETY: the host's side has that size, and nothing reads it while it is stale.
            memory.read(0, unsafe { std::slice::from_raw_parts_mut(self.host_address(), self.bytes) })?;
        }
        self.fresh.fetch_or(HOST, Release);
        Ok(())
    }

    /// Brings the device's side up to date.
    #[cold]
    pub fn upload(&self) -> Result<()> {
        fork::check()?;
        let _moving = lock(&self.moving);
        let memory = match self.memory.get() {
            Some(memory) => memory,
            None => self.device.allocate(self.bytes).map(|memory| self.memory.get_or_init(|| memory))?,
        };
        if self.fresh.load(Acquire) == HOST && self.bytes > 0 {
            // SAFETY: the host's side is fresh, and has that size.
            memory.write(0, unsafe { std::slice::from_raw_parts(self.host_address(), self.bytes) })?;
        }
        self.fresh.fetch_or(DEVICE, Release);
        Ok(())
    }

    /// The device's side, brought up to date. If it is to be written, the host's goes stale.
    #[inline]
    pub(crate) fn memory(&self, is_written: bool) -> Result<&Memory> {
        if !self.is_fresh(DEVICE) {
            self.upload()?;
        }
        if is_written {
            self.fresh.store(DEVICE, Release);
        }
        self.small_transfers.store(0, Relaxed);
        Ok(self.memory.get().expect("a fresh side is allocated"))
    }

    /// The driver's handle of the device's side, for another library to read or write. Waits for the queue.
    pub fn share(&self) -> Result<u64> {
        let handle = self.memory(true)?.handle();
        self.device.synchronise().map(|()| handle)
    }

    /// A copy of another library's memory on the device, which is complete on return.
    ///
    /// # Safety
    /// The handle is one that this device's driver can use, and has that range, which is not empty.
    pub unsafe fn copy_of(device: Device, handle: u64, offset: usize, bytes: usize) -> Result<Self> {
        let cells = Self::blank(device, bytes);
        let driver = device.driver()?;
        driver.wait_for_others()?;
        // SAFETY: the caller's promise, and the new memory has that size.
        unsafe { driver.copy(Place { memory: handle, offset }, cells.memory(true)?.place(0, bytes), bytes) }?;
        device.synchronise().map(|()| cells)
    }

    /// The device's side, if it is fresh and reaching a part of it is still cheaper than moving the whole to
    /// the host. Renting until the rent comes to the price never costs more than twice the better choice.
    fn rented(&self) -> Option<&Memory> {
        let is_cheaper = || self.small_transfers.fetch_add(1, Relaxed) <= self.bytes / BYTES_PER_LATENCY;
        self.memory.get().filter(|_| self.is_fresh(DEVICE) && is_cheaper())
    }

    /// Whether [`Self::read`] would wait for the device.
    #[inline]
    pub(crate) fn are_only_on_device(&self) -> bool {
        self.fresh.load(Acquire) == DEVICE
    }

    /// Reads a part, from whichever side is cheaper. It panics at a range that lies outside.
    #[inline]
    pub fn read(&self, offset: usize, target: &mut [u8]) -> Result<()> {
        self.check_range(offset, target.len());
        if self.are_only_on_device()
            && let Some(memory) = self.rented()
        {
            return memory.read(offset, target);
        }
        // SAFETY: the range lies within the host's side, which is fresh.
        unsafe { target.as_mut_ptr().copy_from_nonoverlapping(self.host()?.add(offset), target.len()) };
        Ok(())
    }

    /// # Safety
    /// Nothing else is using the cells.
    pub(crate) unsafe fn write(&self, offset: usize, source: &[u8]) -> Result<()> {
        self.check_range(offset, source.len());
        let host = match self.rented() {
            Some(memory) if self.are_only_on_device() => return memory.write(offset, source),
            Some(memory) => memory.write(offset, source).map(|()| self.host_address())?,
            None => self.host_to_write()?,
        };
        // SAFETY: the range lies within the host's side, and the caller's promise.
        unsafe { host.add(offset).copy_from_nonoverlapping(source.as_ptr(), source.len()) };
        Ok(())
    }

    /// Replaces every byte by those of other cells from `offset` on, on the side where they are.
    ///
    /// # Safety
    /// Nothing else is using these cells.
    pub unsafe fn copy_from(&self, source: &Self, offset: usize) -> Result<()> {
        source.check_range(offset, self.bytes);
        self.fresh.store(0, Release);
        if source.are_on_device() && source.device == self.device {
            return self.memory(true)?.copy_from(0, source.memory(false)?, offset, self.bytes);
        }
        // SAFETY: the host's side has that size, and the caller's promise.
        source.read(offset, unsafe { std::slice::from_raw_parts_mut(self.host_to_write()?, self.bytes) })
    }

    #[inline]
    fn check_range(&self, offset: usize, bytes: usize) {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "the range lies outside the cells");
    }
}
