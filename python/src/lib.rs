//! The native extension of the Python package: `raido._native`.

pub mod device;
mod dlpack;
pub mod error;
mod fuse;
pub mod gil;
pub mod numpy;
mod program;
mod threads;
mod watch;

use pyo3::prelude::*;

/// A call on small arrays makes several small allocations, for which the C library's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    error::define(module)?;
    device::define(module)?;
    fuse::define(module)?;
    program::define(module)?;
    threads::define(module)?;
    watch::define(module)?;
    // PyO3 has listed every name there, but only those that the package exports are public.
    module.delattr("__all__")
}
