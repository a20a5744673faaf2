//! Runs the engine's work so that long work lets other threads run, and can be interrupted.
//!
//! Small work is a plain call. Moderate work releases the GVL, and ends soon enough for an interrupt to wait.
//! Long work goes to a helper thread while Ruby's thread attends to interrupts, and is cancelled only if one
//! raises: a signal handler that returns, or `Thread#wakeup`, must not leave an update half made.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use magnus::value::ReprValue;
use magnus::{Module, RModule, Ruby, Value};
use raido::array::with_cold_results;
use raido::{Array, Expr};

use crate::call::PLAIN;
use crate::{Call, Result, methods, protect};

/// The cost from which work releases the GVL. Getting it back from a busy thread takes 100 ms.
const MODERATE: usize = 1 << 18;
/// The cost from which work is worth the handing over to a helper.
const LONG: usize = 1 << 26;
/// A result of fewer cells is never streamed past the cache.
const STREAMED: usize = 1 << 16;

/// How many pieces of work are running without the GVL, and may hold the guards of arrays.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// How many threads are about to fork. Work keeps the GVL meanwhile.
static FORKING: AtomicUsize = AtomicUsize::new(0);

/// Runs work that calls nothing of Ruby's. `cost` is about the number of cells that it visits, and
/// `usize::MAX` where nothing bounds it.
#[inline]
pub fn run<T: Send>(cost: usize, work: impl FnOnce() -> raido::array::Result<T> + Send) -> Result<T> {
    Ok(run_cancellable(cost, || (), work)??)
}

/// The same for work that is not the engine's: `cancel` tells it to stop, perhaps several times.
/// The outer error is the interrupt's, and comes only after the work has ended.
#[inline]
pub fn run_cancellable<T: Send>(cost: usize, cancel: impl Fn(), work: impl FnOnce() -> T + Send) -> Result<T> {
    if cost < MODERATE || FORKING.load(SeqCst) > 0 {
        return Ok(work());
    }
    let (mut work, mut outcome) = (Some(work), None);
    detach(cost, &cancel, &mut || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work))))?;
    Ok(outcome.expect("the work has run").unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Evaluates an expression whose cost goes by the size of its result, as that of a reduction does not.
#[inline]
pub fn evaluate(expr: &Expr) -> Result<Array> {
    let cells = expr.shape()?.iter().product();
    // The collector lets tens of megabytes pile up before it frees any.
    run(cells, || if cells < STREAMED { expr.eval() } else { with_cold_results(|| expr.eval()) })
}

/// [`Array::assign`], under [`run`].
#[inline]
pub fn assign(target: &Array, source: impl Into<Expr>) -> Result<()> {
    let source = source.into();
    run(target.len(), || target.assign(source))
}

/// Lets Ctrl-C, `Timeout` and other threads in. Any Ruby code may run.
pub fn check_interrupts() -> Result<()> {
    let check = || {
        // SAFETY: the GVL is held.
        unsafe { rb_sys::rb_thread_check_ints() };
        rb_sys::Qnil as rb_sys::VALUE
    };
    protect(check).map(drop)
}

/// Work that does not panic.
type Job<'a> = &'a mut (dyn FnMut() + Send);

fn detach(cost: usize, cancel: &dyn Fn(), job: Job) -> Result<()> {
    // Counted under the GVL, so that a thread which is about to fork cannot miss it.
    let mut running = Some(Running::new());
    let mut counted = || {
        job();
        running.take();
    };
    if cost >= LONG { raido::run_interruptibly(without_gvl, cancel, counted) } else { without_gvl(&mut counted) }
}

struct Running;

impl Running {
    fn new() -> Self {
        RUNNING.fetch_add(1, SeqCst);
        Self
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}

/// Ruby attends to interrupts before and after the job, which does not panic. After an error it may not have run.
fn without_gvl(mut job: &mut dyn FnMut()) -> Result<()> {
    unsafe extern "C" fn call(job: *mut c_void) -> *mut c_void {
        // SAFETY: it is the job below, which outlives the call.
        unsafe { (*job.cast::<&mut dyn FnMut()>())() };
        std::ptr::null_mut()
    }
    let release = || {
        // SAFETY: the job calls nothing of Ruby's.
        unsafe { rb_sys::rb_thread_call_without_gvl(Some(call), (&raw mut job).cast(), None, std::ptr::null_mut()) };
        rb_sys::Qnil as rb_sys::VALUE
    };
    protect(release).map(drop)
}

pub(crate) fn define_fork_hook(ruby: &Ruby, hook: RModule) -> Result<(), magnus::Error> {
    methods!(PLAIN, hook, { "_fork" => fork });
    ruby.module_process().funcall::<_, _, magnus::RClass>("singleton_class", ())?.prepend_module(hook)
}

/// Waits for other threads' work before forking: their guards would stay taken for ever in the child.
fn fork(_: Call) -> Result<Value> {
    let settle_and_fork = || {
        while RUNNING.load(SeqCst) > 0 {
            without_gvl(&mut || std::thread::sleep(Duration::from_millis(1)))?;
        }
        Ok(crate::ruby().call_super::<_, Value>(())?)
    };
    FORKING.fetch_add(1, SeqCst);
    let outcome = settle_and_fork();
    match outcome {
        Ok(pid) if crate::number::fixnum(pid) == Some(0) => FORKING.store(0, SeqCst),
        _ => _ = FORKING.fetch_sub(1, SeqCst),
    }
    outcome
}
