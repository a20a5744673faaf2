//! The native extension of the Python package: `raido._native`.

pub mod error;
pub mod gil;
pub mod numpy;

use pyo3::prelude::*;

/// A call on small arrays makes several small allocations, for which the C library's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    numpy::load(module.py())?;
    error::define(module)?;
    Ok(())
}
