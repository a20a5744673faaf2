//! Runs the program of a [`super::Routine`] on a GPU, in place on the cells of arrays that live there.

use std::sync::Arc;

use raido_device::{Argument, Cells, Device, Executable, Layout, NoHost, Value, View};
use raido_ir::{Op, Program, ScalarType};
use raido_runtime::Failure;

use super::routine::guard_all;
use crate::device::Lowered;
use crate::error::refuse;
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
        let Some(executable) = self.0.on(device, || program.clone())?.filter(|built| !loops_on_host(built)) else {
            return Ok(None);
        };
        let claims = regions.iter().map(|region| (region.array, region.is_written));
        let _guards = guard_all(claims, |root, right| root.lock_on(device, right))?;
        // SAFETY: the words outlive the call, which only reads them.
        let cells = unsafe { Cells::over(device, words.as_mut_ptr().cast(), size_of_val(words), None) };
        let mut arguments = vec![Argument::Borrowed(Value::dense(Arc::new(cells), ScalarType::I64, &[words.len()]))];
        for region in regions {
            // SAFETY: its root is guarded until the call has ended, and lives on the device if it is written.
            arguments.push(unsafe { region.argument(device) }?);
        }
        // SAFETY: the caller's promise, and the guards are held.
        match unsafe { executable.call(0, arguments, &mut NoHost) } {
            Ok(_) => Ok(Some(Ok(()))),
            Err(raido_device::Error::Failed(failure)) => Ok(Some(Err(failure))),
            Err(cause) => Err(cause.into()),
        }
    }
}

/// A launch for each iteration of a serial loop would be far slower than the CPU.
fn loops_on_host(executable: &Executable) -> bool {
    let mut has_loop = false;
    for function in &executable.schedule().host.functions {
        function.body.for_each_stmt(&mut |stmt| has_loop |= matches!(stmt.op, Op::Loop(_)));
    }
    has_loop
}

impl Region<'_> {
    /// # Safety
    /// It is used only under its root's guard for the device, and written only if it lives there.
    unsafe fn argument(&self, device: Device) -> Result<Argument> {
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
        let layout =
            Layout { offset: (reach.start * parts) as i64, ..Layout::row_major([(reach.len() * parts) as i64]) };
        let pass = if self.is_written { Argument::Donated } else { Argument::Borrowed };
        Ok(pass(Value::Array(View { cells, elem, layout })))
    }
}
