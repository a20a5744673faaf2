//! Runs the engine's work so that long work lets other threads run, and can be interrupted.
//!
//! Small work is a plain call. Moderate work releases the GIL, and ends soon enough for a signal to wait.
//! Long work goes to a helper thread while the main thread runs Python's signal handlers.

use std::sync::mpsc::{RecvTimeoutError, channel};

use pyo3::intern;
use pyo3::prelude::*;

use crate::error::{Raised, Result, contain};
use crate::watch::TICK;

/// The cost from which work releases the GIL. Getting it back from a busy thread takes 5 ms.
pub const MODERATE: usize = 1 << 14;
/// The cost from which work is worth the handing over to a helper.
const LONG: usize = 1 << 26;

/// Runs work that calls nothing of Python's. `cost` is about the number of cells that it visits, and
/// `usize::MAX` where nothing bounds it.
#[inline]
pub fn run<T: Send, E: Into<Raised> + Send>(
    py: Python<'_>,
    cost: usize,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> Result<T> {
    let work = || contain(|| work().map_err(Into::into));
    match cost {
        ..MODERATE => work(),
        MODERATE..LONG => py.detach(work),
        _ => run_long(py, || (), work)?,
    }
}

/// Runs work of any length. `cancel` tells it to stop, perhaps several times, once a signal handler has raised.
/// That error comes only after the work has ended.
pub fn run_long<T: Send>(py: Python<'_>, cancel: impl Fn() + Send, work: impl FnOnce() -> T + Send) -> Result<T> {
    let attend = |wait: &mut dyn FnMut()| {
        wait();
        Ok(Python::attach(|py| py.check_signals())?)
    };
    match is_main_thread(py)? {
        true => py.detach(|| raido::run_interruptibly(attend, cancel, work)),
        false => Ok(py.detach(work)),
    }
}

/// Runs work that cannot be cancelled on a thread of its own, which is left to itself if a signal handler raises.
pub fn run_or_abandon<T: Send + 'static>(py: Python<'_>, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (report, outcome) = channel();
    std::thread::Builder::new().spawn(move || _ = report.send(contain(|| Ok(work())))).map_err(PyErr::from)?;
    py.detach(move || {
        loop {
            match outcome.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                received => return received.expect("the thread reports before it ends"),
            }
        }
    })
}

/// Whether this is the one thread on which Python runs signal handlers.
fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import(intern!(py, "threading"))?;
    let main = threading.call_method0(intern!(py, "main_thread"))?.getattr(intern!(py, "ident"))?;
    main.eq(threading.call_method0(intern!(py, "get_ident"))?)
}
