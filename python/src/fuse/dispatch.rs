//! The base of fused functions: it finds the trace that holds for a call, with no Python frame on the way.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::replay::Replay;
use crate::error::Result;

/// A subclass has the method `_trace(args, kwargs)`, which serves the calls that no trace holds for.
#[pyclass(frozen, subclass, module = "raido._native")]
pub struct Dispatcher {
    /// Those that are often used move towards the front.
    #[pyo3(get, name = "_replays")]
    replays: Py<PyList>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<'_, PyTuple>, _kwargs: Option<&Bound<'_, PyDict>>) -> Self {
        Self { replays: PyList::empty(_args.py()).unbind() }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let (py, replays) = (this.py(), this.get().replays.bind(this.py()));
        for (at, replay) in replays.iter().enumerate() {
            let Some(result) = replay.cast::<Replay>()?.get().attempt(args, kwargs)? else { continue };
            // Another thread may have changed the list while the kernel ran.
            if at > 0 && replays.get_item(at).is_ok_and(|still| still.is(&replay)) {
                replays.set_item(at, replays.get_item(at / 2)?)?;
                replays.set_item(at / 2, replay)?;
            }
            return Ok(result);
        }
        let kwargs = kwargs.cloned().unwrap_or_else(|| PyDict::new(py));
        Ok(this.call_method1(intern!(py, "_trace"), (args, kwargs))?)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.replays)
    }
}
