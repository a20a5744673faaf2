//! Calls on a host language's own scalars and row-major arrays, which are read or updated where they lie.

use smallvec::SmallVec;

use super::{Buffer, Context, ResultLayout};
use crate::memory::Header;
use crate::{EntryPoint, Failure, abi};

pub type Extents = SmallVec<[usize; 4]>;

pub enum HostArgument {
    /// In the low bits.
    Scalar(u64),
    /// It is only read, unless it is donated. The call may then leave anything in it, such as a result.
    Array { cells: *mut u8, shape: Extents, is_donated: bool },
}

/// No two results of a call share cells.
pub enum HostResult {
    Scalar(u64),
    Made(Buffer, Extents),
    /// It starts `offset` bytes into the donated argument of that number.
    InPlace {
        argument: usize,
        offset: usize,
        shape: Extents,
    },
}

// SAFETY: only `call_on_host` follows the pointer, and its caller vouches for the cells.
unsafe impl Send for HostArgument {}
// SAFETY: as above.
unsafe impl Sync for HostArgument {}

impl Context {
    /// Gives `take` each result. A context that has been cancelled stays so.
    ///
    /// # Safety
    /// As for [`Self::call`]. The cells are valid, and nothing else uses those that are donated.
    pub unsafe fn call_on_host(
        &mut self,
        entry: EntryPoint<'_>,
        arguments: &[HostArgument],
        layouts: &[ResultLayout],
        mut take: impl FnMut(HostResult),
    ) -> Result<(), Failure> {
        let donated = |(at, argument): (usize, &HostArgument)| {
            matches!(argument, HostArgument::Array { is_donated: true, .. }).then(|| (at, Header::of_host()))
        };
        let mut headers = SmallVec::<[(usize, Header); 2]>::new();
        arguments.iter().enumerate().filter_map(donated).for_each(|header| headers.push(header));
        let mut values = std::mem::take(&mut self.values);
        let count = arguments.len() + layouts.len();
        values.resize(count.max(values.len()), abi::Value::EMPTY);
        values[..count].iter_mut().for_each(|value| value.owner = std::ptr::null_mut());
        let (passed, results) = values[..count].split_at_mut(arguments.len());
        passed.iter_mut().zip(arguments).for_each(|(value, argument)| pass(value, argument));
        headers.iter_mut().for_each(|(at, header)| passed[*at].owner = header);
        let worker = self.team.caller();
        // SAFETY: the caller vouches for the arguments, and the headers outlive the call.
        let outcome = match unsafe { (entry.function)(worker.as_abi(), passed.as_ptr(), results.as_mut_ptr()) } {
            0 => layouts.iter().enumerate().try_for_each(|(at, layout)| {
                // SAFETY: the entry point has succeeded, and each result is taken once, in order.
                unsafe { self.receive(passed, &results[at..], layout) }.map(&mut take)
            }),
            _ => Err(worker.take_failure()),
        };
        if outcome.is_err() {
            self.reclaim();
        }
        self.values = values;
        outcome
    }

    /// # Safety
    /// As for [`Self::claim`], but the result may also be a scalar or lie in an argument.
    unsafe fn receive(
        &self,
        passed: &[abi::Value],
        remaining: &[abi::Value],
        layout: &ResultLayout,
    ) -> Result<HostResult, Failure> {
        let result = &remaining[0];
        if layout.rank == 0 {
            return Ok(HostResult::Scalar(result.bits));
        }
        let shape = result.shape[..layout.rank].iter().map(|&extent| extent as usize).collect();
        let has_owner = |value: &abi::Value| value.owner == result.owner;
        Ok(match passed.iter().position(has_owner).filter(|_| !remaining[1..].iter().any(has_owner)) {
            Some(argument) => {
                let offset = result.cells.addr().wrapping_sub(passed[argument].cells.addr());
                HostResult::InPlace { argument, offset, shape }
            }
            // SAFETY: the caller's promise. A result in an argument comes here only to be copied.
            None => HostResult::Made(unsafe { self.claim(remaining, layout) }?, shape),
        })
    }
}

#[inline]
fn pass(value: &mut abi::Value, argument: &HostArgument) {
    match argument {
        HostArgument::Scalar(bits) => value.bits = *bits,
        HostArgument::Array { cells, shape, .. } => {
            value.cells = *cells;
            value.shape.iter_mut().zip(shape).for_each(|(slot, &extent)| *slot = extent as i64);
        }
    }
}
