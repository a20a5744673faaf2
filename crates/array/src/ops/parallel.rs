//! Shares the work of a library call among the pool's threads.

use std::sync::{Mutex, PoisonError};

use raido_runtime::{Canceller, Failure, Pool};

use crate::{Result, plan, threads, with_threads};

/// Light work on fewer cells than this is not worth handing to another thread.
const GRAIN: usize = 1 << 15;

/// Tells the tasks of a long call that the thread which began it has been cancelled.
pub(super) struct Watch(Option<Canceller>);

impl Watch {
    /// Short work is not watched.
    pub fn new(is_long: bool) -> Self {
        Self(is_long.then(plan::present_canceller).flatten())
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.as_ref().is_some_and(Canceller::is_cancelled)
    }

    /// Fails if tasks may have been left undone.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Failure::cancelled().into()) } else { Ok(()) }
    }
}

/// Runs `task` for each number below `count`. Tasks that are shared out have one thread each.
pub(super) fn each(count: usize, task: impl Fn(usize) + Sync) {
    if count <= 1 || threads() == 1 {
        return (0..count).for_each(task);
    }
    let chunks = count.min(64 * threads());
    Pool::shared(threads()).run(chunks as u32, &|_, chunk| {
        with_threads(1, || share(count, chunks, chunk as usize).for_each(&task));
        true
    });
}

/// Part `part` of `0..count`, when that is divided into `parts` nearly equal ones.
pub(super) fn share(count: usize, parts: usize, part: usize) -> std::ops::Range<usize> {
    let start = |part: usize| part * (count / parts) + part.min(count % parts);
    start(part)..start(part + 1)
}

pub(crate) fn map<T: Send, R: Send>(items: Vec<T>, task: impl Fn(T) -> R + Sync) -> Vec<R> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    each(slots.len(), |number| {
        let mut slot = slots[number].lock().unwrap_or_else(PoisonError::into_inner);
        slot.1 = slot.0.take().map(&task);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// Gives `task` whole rows of `cells` at a time, with the number of the first. Each row has `length`
/// cells and is worth `work` cells of light work.
pub(super) fn rows<T: Send>(
    cells: &mut [T],
    length: usize,
    work: usize,
    task: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
) -> Result<()> {
    if cells.is_empty() {
        return Ok(());
    }
    let count = cells.len() / length;
    let watch = Watch::new(count.saturating_mul(work) > GRAIN);
    // A sort that has been cancelled leaves its row in no order, so the check comes after it.
    let task = |first, cells: &mut [T]| watch.check().and_then(|()| task(first, cells)).and_then(|()| watch.check());
    // A few long rows are taken in turn, so that each can have all the threads.
    if count.saturating_mul(work) <= GRAIN || count < threads() {
        return task(0, cells);
    }
    let batch = GRAIN.div_ceil(work).max(count / (64 * threads()));
    let batches = cells.chunks_mut(batch * length).enumerate().collect();
    map(batches, |(number, cells)| task(number * batch, cells)).into_iter().collect()
}
