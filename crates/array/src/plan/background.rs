//! Compiles plans on a thread of their own, which nothing waits for: not even the exit of the process.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, PoisonError};

use super::compiled::Compiled;
use super::{Plan, internal, table};
use crate::{ErrorKind, Result};

/// The passes recurse over the program, whose size is limited.
const STACK_BYTES: usize = 64 << 20;

static PROGRESS: Condvar = Condvar::new();

/// Queues a plan, unless that has been done. The thread lives as long as the queue has work.
pub(super) fn request(plan: &Arc<Plan>) {
    let process = std::process::id();
    if plan.compiled.get().is_some() || plan.queued_by.swap(process, Relaxed) == process {
        return;
    }
    let mut table = table::lock();
    table.queue.push_back(plan.clone());
    if table.queue.len() == 1 {
        let thread = std::thread::Builder::new().name("raido-compiler".into()).stack_size(STACK_BYTES);
        if thread.spawn(work).is_err() {
            table.queue.clear();
            plan.queued_by.store(0, Relaxed);
        }
    }
}

fn work() {
    let mut next = table::lock().queue.front().cloned();
    while let Some(plan) = next {
        let build = std::panic::AssertUnwindSafe(|| Compiled::build(&plan.program));
        let outcome = std::panic::catch_unwind(build).unwrap_or_else(|_| Err(internal("the compiler panicked")));
        let mut table = table::lock();
        *if outcome.is_ok() { &mut table.statistics.compiled } else { &mut table.statistics.failed } += 1;
        _ = plan.compiled.set(outcome);
        table.queue.pop_front();
        next = table.queue.front().cloned();
        PROGRESS.notify_all();
    }
}

/// The plan's code once it is compiled, or `None` where there is no C compiler.
pub(super) fn compile_now(plan: &Arc<Plan>) -> Result<Option<&Compiled>> {
    if plan.compiled.get().is_none() {
        request(plan);
        let is_pending = |table: &mut table::Table| plan.compiled.get().is_none() && !table.queue.is_empty();
        drop(PROGRESS.wait_while(table::lock(), is_pending).unwrap_or_else(PoisonError::into_inner));
    }
    match plan.compiled.get() {
        Some(Ok(compiled)) => Ok(Some(compiled)),
        Some(Err(error)) if error.kind() != ErrorKind::File => Err(error.clone()),
        _ => Ok(None),
    }
}

/// Returns once every plan that has been queued so far is compiled. Only a benchmark needs this.
pub fn wait_for_compiler() {
    drop(PROGRESS.wait_while(table::lock(), |table| !table.queue.is_empty()).unwrap_or_else(PoisonError::into_inner));
}
