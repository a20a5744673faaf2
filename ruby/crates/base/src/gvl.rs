//! Runs the engine's work so that long work lets other threads run, and can be interrupted.
//!
//! Small work is a plain call. Moderate work releases the GVL, and ends soon enough for an interrupt to wait.
//! Long work goes to a helper thread while Ruby's thread attends to interrupts, and is cancelled only if one
//! raises: a signal handler that returns, or `Thread#wakeup`, must not leave an update half made.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use magnus::value::ReprValue;
use magnus::{Module, RModule, Ruby, Value};
use raido::array::{canceller, default_device, threads, with_device, with_threads};
use raido::{Array, Expr};

use crate::call::PLAIN;
use crate::{Call, Error, Result, methods, protect, refuse};

/// The cost from which work releases the GVL. Getting it back from a busy thread takes 100 ms.
const MODERATE: usize = 1 << 18;
/// The cost from which work is worth the handing over to a helper.
const LONG: usize = 1 << 26;
const INTERRUPT_LATENCY: Duration = Duration::from_millis(10);
/// Unbounded work often ends at once. Ruby's thread waits this long for it awake, and keeps the GVL.
const BRIEF: Duration = Duration::from_micros(50);
/// How long a helper stays awake for the next call of a loop.
const HELPER_AWAKE: Duration = Duration::from_micros(200);
const HELPER_STACK: usize = 64 << 20;

/// How many pieces of work are running without the GVL, and may hold the guards of arrays.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// How many threads are about to fork. Work keeps the GVL meanwhile.
static FORKING: AtomicUsize = AtomicUsize::new(0);
static IDLE_HELPERS: Mutex<Vec<Helper>> = Mutex::new(Vec::new());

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
    run(expr.shape()?.iter().product(), || expr.eval())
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
    if cost >= LONG {
        return Helper::idle()?.run(cancel, job);
    }
    // Counted under the GVL, so that a thread which is about to fork cannot miss it.
    let mut running = Some(Running::new());
    without_gvl(&mut || {
        job();
        running.take();
    })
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

/// A thread that runs long work. It ends when this is dropped.
struct Helper {
    jobs: Sender<(Job<'static>, Running)>,
    finished: Receiver<()>,
    process: u32,
}

impl Helper {
    fn idle() -> Result<Self> {
        let kept = IDLE_HELPERS.try_lock().ok().and_then(|mut idle| idle.pop());
        match kept {
            Some(helper) if helper.process == std::process::id() => return Ok(helper),
            // Its thread stayed in the parent of a fork, perhaps in the middle of using the channels.
            stale => std::mem::forget(stale),
        }
        let ((jobs, queue), (report, finished)) = (channel::<(Job, Running)>(), channel());
        let serve = move || {
            while let Some((job, running)) = poll(&queue, HELPER_AWAKE).or_else(|| queue.recv().ok()) {
                job();
                drop(running);
                _ = report.send(());
            }
        };
        if let Err(cause) = std::thread::Builder::new().name("raido".into()).stack_size(HELPER_STACK).spawn(serve) {
            refuse!(Memory, "cannot start a thread: {cause}");
        }
        Ok(Self { jobs, finished, process: std::process::id() })
    }

    fn run(self, cancel: &dyn Fn(), job: Job) -> Result<()> {
        let (engine, threads, device) = (OnceLock::new(), threads(), default_device()?);
        let mut job = || {
            with_threads(threads, || {
                _ = canceller().map(|canceller| engine.set(canceller));
                with_device(device, &mut *job);
            });
        };
        // SAFETY: this function returns only once the helper has finished with the job, or is in another process.
        _ = self.jobs.send((unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(&mut job) }, Running::new()));
        let (mut is_finished, mut interrupt) = (poll(&self.finished, BRIEF).is_some(), None::<Error>);
        while !is_finished && self.process == std::process::id() {
            let mut wait = || {
                is_finished = self.finished.recv_timeout(INTERRUPT_LATENCY) != Err(RecvTimeoutError::Timeout);
            };
            if interrupt.is_none() {
                interrupt = without_gvl(&mut wait).err();
            } else {
                // Ruby is left alone from here on: a jump that has been caught is resumed from the thread's state.
                engine.get().inspect(|engine| engine.cancel());
                cancel();
                wait();
            }
        }
        match interrupt {
            // The helper is dropped, and its cancelled context with it.
            Some(interrupt) => Err(interrupt),
            None if is_finished => Ok(_ = IDLE_HELPERS.try_lock().map(|mut idle| idle.push(self))),
            None => refuse!(Busy, "the operation stayed in the parent of this forked process"),
        }
    }
}

/// What arrives within a short time, without the cost of sleeping and being woken.
fn poll<T>(receiver: &Receiver<T>, patience: Duration) -> Option<T> {
    let start = Instant::now();
    loop {
        match receiver.try_recv() {
            Err(_) if start.elapsed() < patience => std::thread::yield_now(),
            outcome => return outcome.ok(),
        }
    }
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
