//! The groups of flags that several commands share.

mod compiler;
mod gpu;
mod instance;
mod passed;

pub use compiler::{Backend, CompilerFlags};
pub use gpu::list_devices;
pub use instance::InstanceFlags;
pub use passed::{PassFlags, Passed, TuningFlags};
