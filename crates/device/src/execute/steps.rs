//! The steps that a host program calls: launches, and the parts that run on the CPU.

use std::sync::Arc;

use raido_gpu::{Argument, Kernel, Step};
use raido_ir::{FunctionId, Operand};
use raido_runtime::Buffer;
use smallvec::SmallVec;

use super::{Array, Machine, Slot, Status};
use crate::driver::{Dispatch, Handle};
use crate::value::scalar_of;
use crate::{Cells, Error, Layout, Result};

impl Machine<'_> {
    pub(super) fn launch(&mut self, function: FunctionId, kernel: &Kernel, operands: &[Operand]) -> Result<()> {
        let device = self.executable.device;
        let status = match &mut self.status {
            Some(status) => status,
            empty => empty.insert(Status::take(device)?),
        };
        status.serial += 1;
        let serial = status.serial;
        let status_memory = status.memory;
        let mut words = std::mem::take(&mut self.words);
        let recorder = self.recorder.take();
        let array = |operand: &Operand| match self.slot(operand.as_var()?) {
            Slot::Array(array) => Some(array),
            Slot::Scalar(_) => None,
        };
        let argument = |operand: &Operand| match array(operand) {
            Some(array @ Array { layout: Layout { offset, extents, strides }, .. }) => {
                Argument::Array { buffer: Arc::as_ptr(array.cells()).addr(), offset: *offset, extents, strides }
            }
            None => Argument::Scalar(self.scalar(*operand)),
        };
        words.clear();
        let mut arguments = SmallVec::<[Argument; 16]>::new();
        operands.iter().for_each(|operand| arguments.push(argument(operand)));
        let Some(launch) = kernel.bind(&arguments, serial, &mut words) else {
            drop(arguments);
            *self.recorder = recorder;
            return Ok(());
        };
        drop(arguments);
        let built = self.executable.built(function, kernel, launch.variant)?;
        let scratch = (launch.scratch_bytes > 0).then(|| device.allocate(launch.scratch_bytes)).transpose()?;
        let mut memories = SmallVec::<[Handle; 16]>::new();
        memories.extend([status_memory, scratch.as_ref().map_or(status_memory, |scratch| scratch.handle())]);
        let passed = operands.iter().zip(&kernel.writes);
        let arrays = passed.filter_map(|(operand, &is_written)| Some((array(operand)?.cells(), is_written)));
        for (cells, is_written) in arrays.clone() {
            memories.push(cells.memory(is_written)?.handle());
        }
        let (groups, group_size, shared_bytes) = (launch.groups, launch.variant.group_size, launch.shared_bytes);
        let dispatch = Dispatch { groups, group_size, shared_bytes, memories: &memories, words: &words };
        *self.recorder =
            recorder.filter(|_| scratch.is_none()).and_then(|recorder| recorder.launch(built, &dispatch, arrays));
        if let Some(status) = &mut self.status {
            status.is_in_doubt |= kernel.can_fail;
        }
        let describe = || format!("{}, in {groups} groups of {group_size}", kernel.strategy);
        // SAFETY: this is the launch that the kernel has planned for these arguments.
        self.traced(describe, || unsafe { built.launch(&dispatch) })?;
        self.words = words;
        Ok(())
    }

    /// Queues work. Under a trace it is waited for too, so that a fault is reported with its cause.
    #[inline]
    pub(super) fn traced(&self, describe: impl Fn() -> String, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        let outcome = match self.executable.settings.trace {
            false => queue(),
            true => self.executable.device.time(queue).and_then(|(outcome, took)| {
                eprintln!("{:10.1} us  {}", took.as_secs_f64() * 1e6, describe());
                outcome
            }),
        };
        outcome.map_err(|error| match error {
            Error::Driver(cause) => Error::Driver(format!("{cause}, at or before: {}", describe())),
            other => other,
        })
    }

    /// Replaces the `count` arguments on the stack by the results of a step that is no launch.
    pub(super) fn step(&mut self, step: &Step, count: usize) -> Result<()> {
        match step {
            Step::Own => {
                let array = self.pop_array();
                self.own(array).map(|array| self.stack.push(Slot::Array(array)))
            }
            Step::Cpu(entry) => self.call_host(*entry, count),
            Step::MatrixProduct => {
                let [result, right, left] = [(); 3].map(|()| self.pop_array());
                self.multiply(left, right, &result)
            }
            Step::Launch(_) => unreachable!("a launch reads its arguments where they are"),
        }
    }

    fn pop_array(&mut self) -> Array {
        let Some(Slot::Array(array)) = self.stack.pop() else { unreachable!("the step takes an array") };
        array
    }

    fn call_host(&mut self, entry: usize, count: usize) -> Result<()> {
        self.check_kernels()?;
        let mut parcels = Vec::new();
        for slot in self.stack.split_off(self.stack.len() - count) {
            parcels.push(match slot {
                Slot::Scalar(value) => Parcel::Scalar(value.bits().to_le_bytes(), value.ty().bytes()),
                Slot::Array(array) => {
                    if self.executable.cpu_stores {
                        array.cells().host_to_write()?;
                    }
                    let is_ready = array.layout.is_dense() && array.bytes()? > 0;
                    Parcel::Array(array.layout.shape(), if is_ready { array } else { self.copy(&array)? })
                }
            });
        }
        let (device, cpu) = (self.executable.device, &self.executable.schedule.cpu);
        device.counters().host_calls.add(1);
        let results = self.host.call(entry, parcels.iter().map(Parcel::lent).collect::<Result<_>>()?)?;
        for (result, ty) in results.into_iter().zip(cpu[cpu.entries[entry].function].result_types()) {
            if !ty.is_array() {
                self.stack.push(Slot::Scalar(scalar_of(ty.elem, result.bytes())));
                continue;
            }
            let layout = Layout::row_major(result.shape().iter().map(|&n| n as i64));
            let bytes = result.bytes().len();
            let buffer = Buffer::of(result)?;
            // SAFETY: the buffer has those bytes, and is the cells' alone.
            let cells = unsafe { Cells::over(device, buffer.cells(), bytes, Some(Box::new(buffer))) };
            self.stack.push(Slot::Array(Array::of(cells, ty.elem, layout)));
        }
        Ok(())
    }
}

/// An argument for the CPU, kept while that reads it.
enum Parcel {
    /// A word, and how many of its bytes count.
    Scalar([u8; 8], usize),
    /// A shape, and a dense array that has it.
    Array(Vec<usize>, Array),
}

impl Parcel {
    fn lent(&self) -> Result<raido_runtime::Argument<'_>> {
        Ok(match self {
            Self::Scalar(word, bytes) => raido_runtime::Argument::Lent(&word[..*bytes], &[]),
            Self::Array(shape, array) => {
                // SAFETY: nothing writes the cells while the host program waits for the CPU.
                let cells = unsafe { std::slice::from_raw_parts(array.cells().host()?, array.cells().bytes()) };
                let start = array.layout.offset as usize * array.elem.bytes();
                raido_runtime::Argument::Lent(&cells[start..][..array.bytes()?], shape)
            }
        })
    }
}
