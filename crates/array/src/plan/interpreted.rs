//! The cold tier: a plan's program in the block interpreter, on the runtime's memory and threads.

use std::sync::Mutex;

use raido_eval::block::{Argument, Host, Interpreter, Output};
use raido_runtime::{Buffer, Canceller, Context, Pool, Span};
use smallvec::SmallVec;

use crate::Result;
use crate::layout::filled;

struct Runtime<'a> {
    pool: Option<&'static Pool>,
    canceller: Canceller,
    context: Mutex<&'a mut Context>,
}

// SAFETY: a buffer is aligned and its holder's alone, and the pool runs each chunk once.
unsafe impl Host for Runtime<'_> {
    type Buffer = Buffer;

    fn allocate(&self, bytes: usize) -> Option<(Buffer, *mut u8)> {
        let spare = self.context.try_lock().ok().and_then(|mut context| context.spare(bytes));
        let buffer = spare.or_else(|| Buffer::new(Some(bytes)).ok())?;
        let cells = buffer.cells();
        Some((buffer, cells))
    }

    fn is_cancelled(&self) -> bool {
        self.canceller.is_cancelled()
    }

    fn parallel(&self, chunks: u32, job: &(dyn Fn(usize, u32) -> bool + Sync)) {
        match self.pool {
            Some(pool) => pool.run(chunks, job),
            None => _ = (0..chunks).all(|chunk| job(0, chunk)),
        }
    }
}

/// # Safety
/// The borrowed spans and the targets are valid for the interpreter's function.
pub(super) unsafe fn call(
    interpreter: &Interpreter,
    context: &mut Context,
    [borrowed, targets]: [&[Span]; 2],
    take: &mut dyn FnMut(Buffer, &[i64]),
) -> Result<()> {
    use std::slice::from_ref;
    let borrowed = borrowed.iter().map(|span| Argument::Borrowed { cells: span.cells, shape: from_ref(&span.length) });
    let donated = targets.iter().map(|span| Argument::Donated { cells: span.cells, shape: from_ref(&span.length) });
    let arguments: SmallVec<[Argument; 8]> = borrowed.chain(donated).collect();
    let runtime = Runtime { pool: context.pool(), canceller: context.canceller(), context: Mutex::new(context) };
    // SAFETY: the caller's promise.
    let outputs = unsafe { interpreter.run(&runtime, &arguments) }?;
    for (at, output) in outputs.into_iter().enumerate() {
        let Output::Allocated { buffer, shape } = output else { continue };
        match targets.get(at) {
            // SAFETY: the interpreter has chosen to update a copy, which has the target's size.
            Some(target) => unsafe { target.cells.copy_from(buffer.cells(), target.length * target.cell_bytes) },
            None => take(buffer, &filled(shape.len(), |axis| shape[axis] as i64)),
        }
    }
    Ok(())
}
