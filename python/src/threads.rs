//! How many threads an operation may use.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use raido::MAX_THREADS;

use crate::error::raise;

/// How many threads a call may use, the caller's among them.
#[pyfunction]
fn get_num_threads() -> usize {
    raido::array::threads()
}

/// Set how many threads each later call in this process may use. Results do not depend on it.
#[pyfunction]
fn set_num_threads(count: i64) -> PyResult<()> {
    match usize::try_from(count) {
        Ok(count @ 1..=MAX_THREADS) => raido::array::set_default_threads(count),
        _ => raise!(PyValueError, "the count of threads is from 1 to {MAX_THREADS}, not {count}"),
    }
    Ok(())
}

/// The process pools of Dask, joblib and others set `OMP_NUM_THREADS` to their workers' share of the cores.
fn from_environment() -> PyResult<usize> {
    let available = raido_runtime::available_threads();
    let share = std::env::var("OMP_NUM_THREADS").ok().and_then(|list| list.split(',').next()?.trim().parse().ok());
    let asked_for = raido_runtime::threads_from_environment().map_err(PyValueError::new_err)?;
    Ok(asked_for.or(share.filter(|share| (1..available).contains(share))).unwrap_or(available))
}

pub(crate) fn define(module: &Bound<'_, PyModule>) -> PyResult<()> {
    raido::array::set_default_threads(from_environment()?);
    module.add_function(wrap_pyfunction!(get_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(set_num_threads, module)?)
}
