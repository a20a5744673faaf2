//! Memory on a device, and the pool that keeps it for reuse.
//!
//! A driver takes tens of microseconds to allocate, and waits for the device when it frees. Dropped memory
//! therefore stays in a list for its size class, until an allocation fails or the pool is trimmed.

use rustc_hash::FxHashMap;

use crate::device::Retired;
use crate::driver::{Handle, Place};
use crate::{Device, Error, Result, fork, lock};

/// The smallest size class, of which every other is a multiple.
const GRANULE: usize = 512;
/// The classes between two powers of two. At most one part in this many is wasted.
const CLASSES_PER_DOUBLING: usize = 8;
/// The widest gap between classes, so that the largest arrays can fill the device.
const WIDEST_STEP: usize = 32 << 20;

/// The state of a device's pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolFigures {
    /// Held by arrays.
    pub used_bytes: usize,
    /// Kept for reuse.
    pub free_bytes: usize,
    pub free_blocks: usize,
    /// What the two may come to together: by default the device's memory.
    pub limit_bytes: usize,
    /// Whether dropped memory is kept.
    pub is_enabled: bool,
}

pub(crate) struct Pool {
    figures: PoolFigures,
    spare: FxHashMap<usize, Vec<Handle>>,
}

impl Pool {
    pub fn new(limit_bytes: usize) -> Self {
        let figures = PoolFigures { used_bytes: 0, free_bytes: 0, free_blocks: 0, limit_bytes, is_enabled: true };
        Self { figures, spare: FxHashMap::default() }
    }

    fn reuse(&mut self, class: usize) -> Option<Handle> {
        let handle = self.spare.get_mut(&class)?.pop()?;
        self.figures.free_bytes -= class;
        self.figures.free_blocks -= 1;
        Some(handle)
    }

    fn grow(&mut self, device: Device, class: usize) -> Result<Option<Handle>> {
        // OpenCL drivers put off the real allocation, and so may not refuse one that is too large.
        let PoolFigures { used_bytes, free_bytes, limit_bytes, .. } = self.figures;
        if class > limit_bytes.saturating_sub(used_bytes + free_bytes) {
            return Ok(None);
        }
        device.counters().allocations.add(1);
        device.release_retired()?;
        device.driver()?.allocate(class)
    }

    fn trim(&mut self, device: Device) -> Result<()> {
        let driver = device.driver()?;
        (self.figures.free_bytes, self.figures.free_blocks) = (0, 0);
        // SAFETY: each handle is in one list, and no `Memory` has it.
        self.spare.drain().flat_map(|(_, handles)| handles).try_for_each(|handle| unsafe { driver.free(handle) })?;
        device.synchronise()
    }
}

fn size_class(bytes: usize) -> Option<usize> {
    let step = (1 << bytes.max(1).ilog2()) / CLASSES_PER_DOUBLING;
    bytes.max(1).checked_next_multiple_of(step.clamp(GRANULE, WIDEST_STEP))
}

impl Device {
    /// Memory of unspecified contents. If the device is full, the pool is emptied and it is asked again.
    pub(crate) fn allocate(self, bytes: usize) -> Result<Memory> {
        let mut pool = self.pool()?;
        if let Some(class) = size_class(bytes) {
            let mut handle = pool.reuse(class).map_or_else(|| pool.grow(self, class), |handle| Ok(Some(handle)))?;
            if handle.is_none() {
                pool.trim(self)?;
                handle = pool.grow(self, class)?;
            }
            if let Some(handle) = handle {
                pool.figures.used_bytes += class;
                return Ok(Memory { device: self, handle, bytes, class });
            }
        }
        let PoolFigures { used_bytes: used, limit_bytes: limit, .. } = pool.figures;
        Err(Error::OutOfMemory { device: self.to_string(), wanted: bytes, used, limit })
    }

    pub fn pool_figures(self) -> Result<PoolFigures> {
        Ok(self.pool()?.figures)
    }

    /// Gives the memory that no array holds back to the driver.
    pub fn trim_pool(self) -> Result<()> {
        self.pool()?.trim(self)
    }

    /// Says whether dropped memory is kept for reuse, or freed at the next allocation or wait. Gives the earlier setting.
    pub fn enable_pool(self, is_enabled: bool) -> Result<bool> {
        Ok(std::mem::replace(&mut self.pool()?.figures.is_enabled, is_enabled))
    }

    /// Refuses allocations that would take the pool beyond so many bytes.
    pub fn limit_pool(self, bytes: usize) -> Result<()> {
        self.pool()?.figures.limit_bytes = bytes;
        Ok(())
    }

    fn pool(self) -> Result<std::sync::MutexGuard<'static, Pool>> {
        fork::check().map(|()| lock(&self.0.pool))
    }
}

/// Bytes on a device, aligned for any kernel. Its methods panic at a range that does not lie within it.
pub(crate) struct Memory {
    device: Device,
    handle: Handle,
    bytes: usize,
    class: usize,
}

impl Memory {
    #[inline]
    pub(crate) fn handle(&self) -> Handle {
        self.handle
    }

    pub(crate) fn place(&self, offset: usize, bytes: usize) -> Place {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "the range lies outside the device's memory");
        Place { memory: self.handle, offset }
    }

    pub fn write(&self, offset: usize, source: &[u8]) -> Result<()> {
        if source.is_empty() {
            return Ok(());
        }
        self.device.counters().uploads.add(1);
        self.device.counters().uploaded_bytes.add(source.len());
        // SAFETY: the memory is alive, and has that range.
        unsafe { self.device.driver()?.write(self.place(offset, source.len()), source) }
    }

    /// Waits for all the work that has been queued.
    pub fn read(&self, offset: usize, target: &mut [u8]) -> Result<()> {
        if target.is_empty() {
            return Ok(());
        }
        self.device.counters().downloads.add(1);
        self.device.counters().downloaded_bytes.add(target.len());
        // SAFETY: the memory is alive, and has that range.
        unsafe { self.device.driver()?.read(self.place(offset, target.len()), target) }
    }

    /// Queues a copy from other memory on the same device.
    pub fn copy_from(&self, offset: usize, source: &Self, source_offset: usize, bytes: usize) -> Result<()> {
        assert!(
            self.device == source.device && self.handle != source.handle,
            "a copy is between two blocks of a device"
        );
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: both are alive, and have those ranges.
        unsafe { self.device.driver()?.copy(source.place(source_offset, bytes), self.place(offset, bytes), bytes) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let Ok(mut pool) = self.device.pool() else { return };
        pool.figures.used_bytes -= self.class;
        if pool.figures.is_enabled {
            pool.spare.entry(self.class).or_default().push(self.handle);
            pool.figures.free_bytes += self.class;
            pool.figures.free_blocks += 1;
        } else {
            self.device.retire(Retired::Memory(self.handle));
        }
    }
}
