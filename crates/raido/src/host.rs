//! Lets a host language attend to its interrupts while long work runs.
//!
//! The work goes to a helper thread, and is cancelled only if the host's thread meets an interrupt that raises:
//! a signal handler that returns must not leave an update half made.

#![allow(unsafe_code, reason = "a job that borrows from its caller is lent to another thread")]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use raido_array::{Error, ErrorKind, canceller, default_device, threads, with_device, with_threads};
use raido_runtime::Canceller;

const INTERRUPT_LATENCY: Duration = Duration::from_millis(10);
/// Unbounded work often ends at once. The host's thread waits this long for it awake.
const BRIEF: Duration = Duration::from_micros(50);
/// How long a helper stays awake for the next call of a loop.
const HELPER_AWAKE: Duration = Duration::from_micros(200);
/// A yield that takes this long has given another thread a whole time slice.
const LOST_SLICE: Duration = Duration::from_micros(500);
/// How long the processors then count as busy.
const BUSY: Duration = Duration::from_secs(1);
const HELPER_STACK: usize = 64 << 20;

static IDLE_HELPERS: Mutex<Vec<Helper>> = Mutex::new(Vec::new());

/// Runs `work` on a helper thread, with this thread's device and count of threads.
///
/// Meanwhile `attend` is called again and again with a short wait, which it runs before it looks for interrupts.
/// After its first error the engine's operations are cancelled and `cancel` is called, perhaps several times.
/// That error is returned once the work has ended, and a panic of either function goes on only then.
pub fn run_interruptibly<T: Send, E: From<Error>>(
    mut attend: impl FnMut(&mut dyn FnMut()) -> Result<(), E>,
    cancel: impl Fn(),
    work: impl FnOnce() -> T + Send,
) -> Result<T, E> {
    let (mut work, mut outcome) = (Some(work), None);
    let mut job = || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
    Helper::idle()?.run(&mut attend, &cancel, &mut job)?;
    Ok(outcome.expect("the work has run").unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Work that does not panic.
type Job<'a> = &'a mut (dyn FnMut() + Send);
type Attend<'a, E> = &'a mut dyn FnMut(&mut dyn FnMut()) -> Result<(), E>;

/// A thread that runs long work. It ends when this is dropped.
struct Helper {
    jobs: Sender<Job<'static>>,
    finished: Receiver<()>,
    process: u32,
}

impl Helper {
    fn idle() -> Result<Self, Error> {
        let kept = IDLE_HELPERS.try_lock().ok().and_then(|mut idle| idle.pop());
        match kept {
            Some(helper) if helper.process == std::process::id() => return Ok(helper),
            // Its thread stayed in the parent of a fork, perhaps in the middle of using the channels.
            stale => std::mem::forget(stale),
        }
        let (jobs, queue) = channel::<Job>();
        let (report, finished) = channel();
        let serve = move || {
            while let Some(job) = poll(&queue, HELPER_AWAKE).or_else(|| queue.recv().ok()) {
                job();
                _ = report.send(());
            }
        };
        match std::thread::Builder::new().name("raido".into()).stack_size(HELPER_STACK).spawn(serve) {
            Ok(_) => Ok(Self { jobs, finished, process: std::process::id() }),
            Err(cause) => Err(Error::new(ErrorKind::Memory, format!("cannot start a thread: {cause}"))),
        }
    }

    fn run<E: From<Error>>(self, attend: Attend<E>, cancel: &dyn Fn(), job: Job) -> Result<(), E> {
        let engine = OnceLock::new();
        let threads = threads();
        let device = default_device()?;
        let mut job = || {
            with_threads(threads, || {
                _ = canceller().map(|canceller| engine.set(canceller));
                with_device(device, &mut *job);
            });
        };
        // SAFETY: `loan` lets this function return or unwind only once the helper has finished with the job, or is in
        // another process.
        _ = self.jobs.send(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(&mut job) });
        let mut loan = Loan { helper: &self, engine: &engine, is_finished: poll(&self.finished, BRIEF).is_some() };
        let mut interrupt = None;
        while loan.is_out() {
            if interrupt.is_none() {
                interrupt = attend(&mut || loan.wait()).err();
            } else {
                // The host is left alone from here on: Ruby resumes a jump that was caught from its thread's state.
                loan.cancel();
                cancel();
                loan.wait();
            }
        }
        let is_finished = loan.is_finished;
        drop(loan);
        match interrupt {
            // The helper is dropped, and its cancelled context with it.
            Some(interrupt) => Err(interrupt),
            None if is_finished => Ok(_ = IDLE_HELPERS.try_lock().map(|mut idle| idle.push(self))),
            None => {
                Err(Error::new(ErrorKind::Busy, "the operation stayed in the parent of this forked process").into())
            }
        }
    }
}

/// A job that a helper has, and that borrows from the caller. Dropping it cancels the job and waits for its end.
struct Loan<'a> {
    helper: &'a Helper,
    /// What stops the engine's operations on the helper's thread.
    engine: &'a OnceLock<Canceller>,
    is_finished: bool,
}

impl Loan<'_> {
    fn is_out(&self) -> bool {
        !self.is_finished && self.helper.process == std::process::id()
    }

    fn wait(&mut self) {
        self.is_finished =
            self.is_finished || self.helper.finished.recv_timeout(INTERRUPT_LATENCY) != Err(RecvTimeoutError::Timeout);
    }

    fn cancel(&self) {
        if let Some(engine) = self.engine.get() {
            engine.cancel();
        }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        while self.is_out() {
            self.cancel();
            self.wait();
        }
    }
}

/// What arrives within a short time, without the cost of sleeping and being woken.
///
/// On busy processors it does not wait. A thread that stays awake there, by yielding or by spinning, loses whole time
/// slices, whereas one that sleeps runs as soon as it is woken.
fn poll<T>(receiver: &Receiver<T>, patience: Duration) -> Option<T> {
    thread_local! {
        static BUSY_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    let (start, mut waited) = (Instant::now(), Duration::ZERO);
    let is_busy = BUSY_UNTIL.get().is_some_and(|until| start < until);
    loop {
        match receiver.try_recv() {
            Err(_) if waited < patience && !is_busy => std::thread::yield_now(),
            outcome => return outcome.ok(),
        }
        waited = start.elapsed();
        if waited > patience + LOST_SLICE {
            BUSY_UNTIL.set(Some(start + BUSY));
        }
    }
}
