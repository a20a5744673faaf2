//! Runs the program of a [`super::Routine`] on a GPU, in place on the cells of arrays that live there.

use raido_device::{Device, NoHost, Span};
use raido_ir::{Program, ScalarType};
use raido_runtime::Failure;

use crate::device::Lowered;
use crate::error::refuse;
use crate::storage::guard_all;
use crate::{Array, Result};

/// One argument: what [`Array::cell_span`] or [`Array::mask_span`] is on the CPU.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub array: &'a Array,
    pub is_mask: bool,
    pub is_written: bool,
}

/// One program, for each device that has wanted it.
#[doc(hidden)]
#[derive(Default)]
pub struct DeviceRoutine(Lowered);

impl DeviceRoutine {
    /// Gives `None`, and does nothing, if it has a serial loop or writes an array that lives elsewhere. The inner error
    /// is the program's own. It needs a large stack.
    ///
    /// # Safety
    /// `program` is the same in every call, takes these words and regions, and stores only to those that are written.
    pub unsafe fn call(
        &self,
        device: Device,
        program: &Program,
        words: &mut [u64],
        regions: &[Region],
    ) -> Result<Option<Result<(), Failure>>> {
        if regions.iter().any(|region| region.is_written && region.array.device() != Some(device)) {
            return Ok(None);
        }
        // A launch for each iteration of a serial loop would be far slower than the CPU.
        let Some(executable) = self.0.on(device, || program.clone())?.filter(|built| !built.schedule().loops) else {
            return Ok(None);
        };
        let claims = regions.iter().map(|region| (region.array, region.is_written));
        let _guards =
            guard_all(claims.map(|(array, writes)| (array.root(), writes)), |root, right| root.lock_on(device, right))?;
        // SAFETY: each root is guarded until the call has ended, and lives on the device if it is written.
        let spans = regions.iter().map(|region| unsafe { region.span(device) }).collect::<Result<Vec<_>>>()?;
        let words: Vec<i64> = words.iter().map(|word| word.cast_signed()).collect();
        // SAFETY: the caller's promise, and the guards are held.
        match unsafe { executable.call_flat(&words, &spans, &mut NoHost) } {
            Ok(_) => Ok(Some(Ok(()))),
            Err(raido_device::Error::Failed(failure)) => Ok(Some(Err(failure))),
            Err(cause) => Err(cause.into()),
        }
    }
}

impl Region<'_> {
    /// # Safety
    /// It is used only under its root's guard for the device, and written only if it lives there.
    unsafe fn span(&self, device: Device) -> Result<Span> {
        let (root, reach) = (self.array.root(), self.array.reach());
        let (cells, elem, parts) = match self.is_mask {
            // SAFETY: the caller's promise.
            true => (unsafe { root.mask_on(device) }, ScalarType::Bool, 1),
            // SAFETY: the same.
            false => (Some(unsafe { root.cells_on(device) }), root.dtype.part(), root.dtype.parts()),
        };
        let Some(cells) = cells else {
            refuse!(Internal, "a fault in Raido: a kernel expects a mask that the array lacks");
        };
        Ok(Span { cells, elem, range: reach.start * parts..reach.end * parts, is_donated: self.is_written })
    }
}
