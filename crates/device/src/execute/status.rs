//! How a kernel's failed check comes back: through a buffer that each call has to itself.

use raido_gpu::status::{BYTES, RECORD_WORDS};
use raido_ir::{CheckKind, OriginId};
use raido_runtime::{Failure, FailureKind};

use super::Machine;
use crate::driver::{Handle, Place};
use crate::{Device, Error, Result, lock};

/// A status buffer, which is clear between calls. It is no part of the pool, and is never freed.
pub(crate) struct Status {
    pub(super) memory: Handle,
    /// That of the latest launch.
    pub(super) serial: u64,
    /// Whether a kernel that can fail has been launched since it was read.
    pub(super) is_in_doubt: bool,
}

impl Status {
    pub(super) fn take(device: Device) -> Result<Self> {
        let driver = device.driver()?;
        if let Some(status) = lock(&device.0.statuses).pop() {
            return Ok(status);
        }
        let memory = driver.allocate(BYTES)?.ok_or_else(|| Failure::out_of_memory(Some(BYTES)))?;
        // SAFETY: the memory is new, and has that size.
        unsafe { driver.clear(Place { memory, offset: 0 }, BYTES) }?;
        Ok(Self { memory, serial: 0, is_in_doubt: false })
    }

    /// One whose state is unknown, after an error of the driver's, is dropped.
    pub(super) fn give_back(self, device: Device) {
        if !self.is_in_doubt {
            lock(&device.0.statuses).push(self);
        }
    }
}

impl Machine<'_> {
    /// Waits for the kernels that can fail, and gives the error of the first that has.
    #[inline]
    pub(super) fn check_kernels(&mut self) -> Result<()> {
        let Some(status) = self.status.as_mut().filter(|status| status.is_in_doubt) else { return Ok(()) };
        let device = self.executable.device;
        let place = Place { memory: status.memory, offset: 0 };
        let mut words = [[0; 8]; RECORD_WORDS];
        device.counters().status_reads.add(1);
        // SAFETY: the buffer starts with the record.
        unsafe { device.driver()?.read(place, words.as_flattened_mut()) }?;
        let failure = self.executable.schedule.failure(&words.map(u64::from_le_bytes));
        if failure.is_some() {
            // SAFETY: the buffer has that size.
            unsafe { device.driver()?.clear(place, BYTES) }?;
        }
        status.is_in_doubt = false;
        failure.map_or(Ok(()), |(check, message)| Err(self.failure(check.kind, check.origin, message)))
    }

    #[cold]
    pub(super) fn failure(&self, kind: CheckKind, origin: OriginId, message: String) -> Error {
        let kind = match kind {
            CheckKind::Bounds => FailureKind::Bounds,
            CheckKind::ZeroDivisor => FailureKind::ZeroDivisor,
            CheckKind::Shape => FailureKind::Shape,
            CheckKind::Domain => FailureKind::Domain,
            CheckKind::Assertion => FailureKind::Assertion,
        };
        let origin = &self.executable.schedule.host[origin];
        let place = if origin.file.is_empty() { String::new() } else { origin.to_string() };
        Error::Failed(Failure { kind, place, message })
    }
}
