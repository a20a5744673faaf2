//! Passes a GPU's memory to and from other libraries in the process.

#![allow(unsafe_code, reason = "another library's memory is taken on trust")]

use std::sync::Arc;

use raido_device::{Cells, Device};

use crate::error::refuse;
use crate::layout::{Layout, checked_size};
use crate::storage::{Right, Root};
use crate::{Array, DType, Result, with_device};

/// A place in a GPU's memory.
#[derive(Clone, Copy, Debug)]
pub struct DeviceMemory {
    /// CUDA's pointer, in the device's primary context, or OpenCL's buffer, in Raido's own context.
    pub handle: u64,
    /// In bytes.
    pub offset: usize,
}

impl Array {
    /// Where the cells of a contiguous array on a device lie, once all the work that is queued there is done.
    ///
    /// They stay there while the array lives, and may be written: the host's copy of them is forgotten.
    pub fn share_device_memory(&self) -> Result<DeviceMemory> {
        let Some(device) = self.device().filter(|_| self.is_contiguous()) else {
            refuse!(Value, "only a contiguous array on a device has memory to share");
        };
        let _guard = self.root().lock_on(device, Right::Write)?;
        // SAFETY: the root lives on the device, and this is its writer.
        let handle = unsafe { self.root().cells_on(device) }.share()?;
        let first = if let crate::graph::Kind::Stored(_, layout) = &self.term.kind { layout.offset } else { 0 };
        Ok(DeviceMemory { handle, offset: first as usize * self.dtype().bytes() })
    }

    /// A row-major copy of cells on a device, whose `strides` are in cells. It is complete on return.
    ///
    /// # Safety
    /// The strides lead from `first` to valid cells, which only work on CUDA's default stream may still be writing.
    pub unsafe fn copy_of_device_memory(
        device: Device,
        first: DeviceMemory,
        dtype: DType,
        shape: &[usize],
        strides: Option<&[i64]>,
    ) -> Result<Self> {
        if checked_size(shape)? == 0 {
            return with_device(Some(device), || Self::zeros(dtype, shape));
        }
        let layout =
            strides.map_or_else(|| Layout::row_major(shape), |strides| Layout { offset: 0, strides: strides.into() });
        let [lowest, highest] = layout.reach(shape).map(|position| position as isize);
        let (length, before) = ((highest - lowest + 1) as usize, lowest.unsigned_abs() * dtype.bytes());
        // Only a pointer, which is CUDA's, can have cells before it.
        let (handle, offset) = match first.offset.checked_sub(before) {
            Some(offset) => (first.handle, offset),
            None => (first.handle - (before - first.offset) as u64, 0),
        };
        // SAFETY: the caller's promise.
        let cells = unsafe { Cells::copy_of(device, handle, offset, length * dtype.bytes()) }?;
        let span = Self::of_root(Root::on_device(dtype, Arc::new(cells), None), [length][..].into());
        span.restrided(-lowest as i64, shape, &layout.strides)?.contiguous()
    }
}
