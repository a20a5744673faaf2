//! Roots that live on a device.
//!
//! Their cells have a side there and one on the host, which [`Root::lock`] brings up to date. Such a root's own guard
//! is taken for good, and it has another here. Every attempt at the first then fails over to a cold path, so the
//! CPU's arrays need no test for where they live.

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, RwLock};

use raido_device::{Cells, Device};
use raido_runtime::Buffer;

use super::{Guard, Owner, Right, Root};
use crate::{DType, Result, device};

pub(super) struct Resident {
    values: Arc<Cells>,
    pub mask: OnceLock<Arc<Cells>>,
    pub guard: RwLock<()>,
}

/// # Safety
/// The buffer has that many bytes.
unsafe fn over_buffer(device: Device, buffer: Buffer, bytes: usize) -> Arc<Cells> {
    // SAFETY: the caller's promise, and the buffer is the cells' alone.
    Arc::new(unsafe { Cells::over(device, buffer.cells(), bytes, Some(Box::new(buffer))) })
}

impl Resident {
    /// Gives the host's address of the new mask.
    ///
    /// # Safety
    /// The buffer has that many bytes.
    pub unsafe fn adopt_mask(&self, mask: Buffer, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        self.mask.get_or_init(|| unsafe { over_buffer(self.values.device(), mask, bytes) }).host_address()
    }
}

impl Root {
    /// The root of cells that nothing else holds.
    pub fn on_device(dtype: DType, values: Arc<Cells>, mask: Option<Arc<Cells>>) -> Self {
        device::note_use();
        let length = values.bytes() >> dtype.bytes().ilog2();
        let resident =
            Resident { values, mask: mask.map_or_else(OnceLock::new, OnceLock::from), guard: RwLock::new(()) };
        let root = Self::owned(dtype, length, std::ptr::null_mut(), Owner::Device(Box::new(resident)), OnceLock::new());
        std::mem::forget(root.guard.write());
        root
    }

    /// A new root whose memory nothing else can reach, moved to where new arrays go.
    #[inline]
    pub fn at_new_home(self) -> Self {
        // An error in the choice of device is reported by the first operation.
        match device::are_in_use().then(device::new_home) {
            Some(Ok(home)) => self.moved_to(home),
            _ => self,
        }
    }

    /// The same for a given home. The cells stay on the host until a kernel wants them.
    pub fn moved_to(mut self, home: Option<Device>) -> Self {
        let Some(device) = home else { return self };
        let keeper: Box<dyn Any + Send + Sync> = Box::new(self.owner.take());
        // SAFETY: the owner keeps those cells, and the mask has a byte for each.
        let (values, mask) = unsafe {
            let values = Cells::over(device, self.cell(0), self.length * self.dtype.bytes(), Some(keeper));
            (values, self.mask.take().map(|mask| over_buffer(device, mask, self.length)))
        };
        Self::on_device(self.dtype, Arc::new(values), mask)
    }

    #[inline]
    pub(super) fn resident(&self) -> Option<&Resident> {
        if let Some(Owner::Device(resident)) = &self.owner { Some(resident) } else { None }
    }

    #[inline]
    pub fn device(&self) -> Option<Device> {
        self.resident().map(|resident| resident.values.device())
    }

    /// Brings the host's side up to date, for the holder of a guard.
    pub(super) fn fetch(&self, right: Right) -> Result<()> {
        let Some(resident) = self.resident() else { return Ok(()) };
        for cells in [&resident.values].into_iter().chain(resident.mask.get()) {
            match right {
                Right::Read => drop(cells.host()?),
                Right::Write => drop(cells.host_to_write()?),
            }
        }
        self.cells.store(resident.values.host_address(), Relaxed);
        Ok(())
    }

    /// Brings the device's side up to date, if it has one.
    pub fn upload(&self) -> Result<()> {
        let Some(resident) = self.resident() else { return Ok(()) };
        let _guard = self.wait_for_guard(Right::Read)?;
        Ok([&resident.values].into_iter().chain(resident.mask.get()).try_for_each(|cells| cells.upload())?)
    }

    /// Replaces the mask, which has a boolean for each cell.
    pub fn set_mask(&self, mask: &[bool]) -> Result<()> {
        let _guard = self.lock(Right::Write)?;
        // SAFETY: the mask has that length, and this is its writer.
        unsafe { std::slice::from_raw_parts_mut(self.ensure_mask()?.cells.cast(), self.length) }.copy_from_slice(mask);
        Ok(())
    }

    /// Reads the bytes of one cell of a root on a device without fetching the rest, and tells whether it is masked.
    pub fn read_from_device(&self, position: usize, bytes: &mut [u8]) -> Result<bool> {
        let (resident, mut masked) = (self.resident().expect("the root is on a device"), [0]);
        let _guard = self.wait_for_guard(Right::Read)?;
        resident.values.read(position * bytes.len(), bytes)?;
        resident.mask.get().map_or(Ok(()), |mask| mask.read(position, &mut masked))?;
        Ok(masked != [0])
    }

    /// Guards it for work on a device. If it lives elsewhere, its cells are brought to the host.
    pub fn lock_on(&self, device: Device, right: Right) -> Result<Guard<'_>> {
        if self.device() == Some(device) { self.wait_for_guard(right) } else { self.lock(right) }
    }

    /// Its cells for a device, which uploads them if they live elsewhere.
    ///
    /// # Safety
    /// They are used only under [`Self::lock_on`], and written only if they live there.
    pub unsafe fn cells_on(&self, device: Device) -> Arc<Cells> {
        match self.resident().filter(|resident| resident.values.device() == device) {
            Some(resident) => resident.values.clone(),
            // SAFETY: the caller's promise.
            None => Arc::new(unsafe { Cells::over(device, self.cell(0), self.length * self.dtype.bytes(), None) }),
        }
    }

    /// The same for its mask.
    ///
    /// # Safety
    /// As for [`Self::cells_on`].
    pub unsafe fn mask_on(&self, device: Device) -> Option<Arc<Cells>> {
        match self.resident().filter(|resident| resident.values.device() == device) {
            Some(resident) => resident.mask.get().cloned(),
            // SAFETY: the caller's promise.
            None => self.mask().map(|mask| Arc::new(unsafe { Cells::over(device, mask.cells, mask.length, None) })),
        }
    }
}
