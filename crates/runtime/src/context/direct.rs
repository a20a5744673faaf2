//! Calls on memory that the host keeps: nothing is copied, and a small call allocates nothing.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Context, ResultLayout};
use crate::memory::{Block, Header};
use crate::pool::Pool;
use crate::{Array, EntryPoint, Failure, abi};

/// Cells that the host owns alone.
pub struct Buffer {
    block: Block,
    offset: usize,
}

impl Buffer {
    /// `bytes` bytes of unspecified contents; `None` stands for a size that has overflowed.
    pub fn new(bytes: Option<usize>) -> Result<Self, Failure> {
        let block = bytes.and_then(Block::for_host).ok_or_else(|| Failure::out_of_memory(bytes))?;
        Ok(Self { block, offset: 0 })
    }

    /// Takes over an array's cells, which are copied if another array shares them.
    pub fn of(array: Array) -> Result<Self, Failure> {
        match Arc::try_unwrap(array.block) {
            Ok(block) => Ok(Self { block, offset: array.offset }),
            Err(block) => Self::of(Array { block, ..array }.duplicate()?),
        }
    }

    /// The array whose cells start `offset` bytes into the buffer.
    ///
    /// # Safety
    /// The buffer holds all of those cells.
    pub unsafe fn into_array(self, offset: usize, cell_bytes: usize, shape: Vec<usize>) -> Array {
        Array { block: Arc::new(self.block), offset: self.offset + offset, cell_bytes, shape }
    }

    #[inline]
    pub fn cells(&self) -> *mut u8 {
        self.block.cells().wrapping_add(self.offset)
    }
}

/// An argument of one axis.
#[derive(Clone, Copy)]
pub struct Span {
    pub cells: *mut u8,
    pub length: usize,
    pub cell_bytes: usize,
}

impl Context {
    /// Keeps a small buffer for the next result of its size.
    #[inline]
    pub fn recycle(&mut self, buffer: Buffer) {
        let team = &*self.team;
        // SAFETY: the block was the host's alone, and has just entered the ledger of these lists.
        unsafe { team.workers[0].spare.give(team.ledger.enter(buffer.block), &team.ledger) };
    }

    /// A recycled buffer of at least `bytes`, whose contents are to be written before they are read.
    pub fn spare(&mut self, bytes: usize) -> Option<Buffer> {
        let header = self.team.workers[0].spare.take(bytes)?;
        // SAFETY: the block has just left its list, and is still in the ledger.
        Some(Buffer { block: unsafe { self.team.ledger.remove(header) }, offset: 0 })
    }

    /// The threads that share this context's parallel loops, unless it has only one.
    pub fn pool(&self) -> Option<&'static Pool> {
        let threads = self.team.workers.len();
        (threads > 1).then(|| Pool::shared(threads))
    }

    /// Calls an entry point whose parameters are the `borrowed` arrays and then the `targets`, and whose
    /// results are the targets' new values and then arrays of the given `layouts`. The targets are
    /// updated where they lie; `take` is given each other result, with its shape.
    ///
    /// # Safety
    /// The spans are valid and have the entry point's types, and nothing else uses the targets.
    pub unsafe fn call_in_place(
        &mut self,
        entry: EntryPoint<'_>,
        [borrowed, targets]: [&[Span]; 2],
        layouts: &[ResultLayout],
        take: impl FnMut(Buffer, &[i64]),
    ) -> Result<(), Failure> {
        let mut headers = SmallVec::<[Header; 2]>::new();
        targets.iter().for_each(|_| headers.push(Header::of_host()));
        let (passed, returned) = (borrowed.len() + targets.len(), targets.len() + layouts.len());
        let mut values = std::mem::take(&mut self.values);
        if values.len() < passed + returned {
            values.resize(passed + returned, abi::Value::EMPTY);
        }
        let (arguments, results) = values[..passed + returned].split_at_mut(passed);
        let pass = |value: &mut abi::Value, span: &Span, owner| {
            (value.cells, value.owner, value.shape[0]) = (span.cells, owner, span.length as i64);
        };
        arguments.iter_mut().zip(borrowed).for_each(|(value, span)| pass(value, span, std::ptr::null_mut()));
        for ((value, span), header) in arguments[borrowed.len()..].iter_mut().zip(targets).zip(&mut headers) {
            pass(value, span, header);
        }
        let worker = self.team.caller();
        // SAFETY: the caller vouches for the arguments, and the headers outlive the call.
        let outcome = match unsafe { (entry.function)(worker.as_abi(), arguments.as_ptr(), results.as_mut_ptr()) } {
            // SAFETY: the entry point has succeeded, with these results.
            0 => unsafe { self.deliver(results, targets, layouts, take) },
            _ => Err(worker.take_failure()),
        };
        if outcome.is_err() {
            self.reclaim();
        }
        self.values = values;
        outcome
    }

    /// # Safety
    /// An entry point has just returned these results.
    unsafe fn deliver(
        &mut self,
        results: &[abi::Value],
        targets: &[Span],
        layouts: &[ResultLayout],
        mut take: impl FnMut(Buffer, &[i64]),
    ) -> Result<(), Failure> {
        let (updated, made) = results.split_at(targets.len());
        let mut has_copies = false;
        for (result, target) in updated.iter().zip(targets).filter(|(result, target)| result.cells != target.cells) {
            // SAFETY: generated code has chosen to update a copy, which has the target's size.
            unsafe { target.cells.copy_from(result.cells, target.length * target.cell_bytes) };
            has_copies = true;
        }
        for (at, (result, layout)) in made.iter().zip(layouts).enumerate() {
            // SAFETY: the caller's promise, and each result is claimed once, in order.
            take(unsafe { self.claim(&made[at..], layout) }?, &result.shape[..layout.rank]);
        }
        if has_copies {
            self.reclaim();
        }
        Ok(())
    }

    /// The cells of the first of `remaining`, which are copied if a later result has the same owner.
    ///
    /// # Safety
    /// An entry point has just returned these results, the first is an array of this layout, and none is claimed yet.
    #[inline]
    pub(super) unsafe fn claim(&self, remaining: &[abi::Value], layout: &ResultLayout) -> Result<Buffer, Failure> {
        let result = &remaining[0];
        if remaining[1..].iter().any(|later| later.owner == result.owner) {
            let extents = result.shape[..layout.rank].iter();
            let bytes = extents.fold(layout.cell_bytes, |size, &extent| size.wrapping_mul(extent as usize));
            let copy = Buffer::new(Some(bytes))?;
            // SAFETY: both hold that many bytes, and the later result keeps the owner alive.
            unsafe { copy.cells().copy_from_nonoverlapping(result.cells, bytes) };
            return Ok(copy);
        }
        // SAFETY: the owner is in the ledger, and this is the last result that has it.
        let block = unsafe { self.team.ledger.remove(result.owner) };
        Ok(Buffer { offset: result.cells.addr().wrapping_sub(block.cells().addr()), block })
    }
}
