//! The base of fused functions: it finds the trace that holds for a call, with no Python frame on the way.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use rustc_hash::FxHashMap;

use super::replay::{Call, Replay, Resized};
use crate::error::{Result, contain};
use crate::watch::lock;

/// The credit at which a layout gets a trace of its own. A call earns one, and one more for each [`CELLS_A_CREDIT`].
const WORTH_TRACING: usize = 32;
const CELLS_A_CREDIT: usize = 1 << 14;
/// Credit lapses after this many calls, so only layouts that make up a good part of them get traces.
const WINDOW: usize = 256;

/// The recent calls that traces for other sizes have served.
#[derive(Default)]
struct Tally {
    calls: usize,
    credits: FxHashMap<u64, usize>,
}

impl Tally {
    /// Counts a call, and tells whether its layouts are now worth a trace. They never are the first time.
    fn recurs(&mut self, layouts: u64, work: usize) -> bool {
        if self.calls.is_multiple_of(WINDOW) {
            self.credits.clear();
        }
        self.calls += 1;
        let credit = self.credits.entry(layouts).or_default();
        *credit += (1 + work / CELLS_A_CREDIT).min(WORTH_TRACING / 2);
        *credit >= WORTH_TRACING
    }
}

/// A subclass has the method `_trace(args, kwargs)`, which serves the calls that no trace holds for.
#[pyclass(frozen, subclass, module = "raido._native")]
pub struct Dispatcher {
    /// Those that are often used move towards the front.
    #[pyo3(get, name = "_replays")]
    replays: Py<PyList>,
    /// It is locked only under the GIL.
    tally: Mutex<Tally>,
}

impl Dispatcher {
    /// The result, unless the call needs a new trace.
    #[inline]
    fn replayed<'py>(&self, call: Call<'_, 'py>) -> Result<Option<Bound<'py, PyAny>>> {
        let replays = self.replays.bind(call.args.py());
        for (at, replay) in replays.iter().enumerate() {
            let Some(result) = replay.cast::<Replay>()?.get().attempt(call)? else { continue };
            // Another thread may have changed the list while the kernel ran.
            if at > 0 && replays.get_item(at).is_ok_and(|still| still.is(&replay)) {
                replays.set_item(at, replays.get_item(at / 2)?)?;
                replays.set_item(at / 2, replay)?;
            }
            return Ok(Some(result));
        }
        self.resized(call)
    }

    /// The result of a trace that was made for other sizes, unless the call is to have its own.
    #[inline(never)]
    fn resized<'py>(&self, call: Call<'_, 'py>) -> Result<Option<Bound<'py, PyAny>>> {
        for replay in self.replays.bind(call.args.py()) {
            let recurs = |layouts, work| lock(&self.tally).recurs(layouts, work);
            match replay.cast::<Replay>()?.get().attempt_resized(call, recurs)? {
                Resized::Served(result) => return Ok(Some(result)),
                Resized::DoesNotHold => {}
                Resized::NeedsOwnTrace => break,
            }
        }
        Ok(None)
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(py: Python<'_>, _args: &Bound<'_, PyTuple>, _kwargs: Option<&Bound<'_, PyDict>>) -> Self {
        Self { replays: PyList::empty(py).unbind(), tally: Mutex::default() }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let py = this.py();
        if let Some(result) = contain(|| this.get().replayed(Call { args, kwargs }))? {
            return Ok(result);
        }
        let kwargs = kwargs.cloned().unwrap_or_else(|| PyDict::new(py));
        Ok(this.call_method1(intern!(py, "_trace"), (args, kwargs))?)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.replays)
    }
}
