//! Runs GPU kernels through the CUDA and OpenCL drivers.
//!
//! Both are loaded when a [`Device`] is first asked for, so one build works with either, both or neither.
//! An [`Executable`] is a program that has been lowered for one device. It is called on [`Value`]s, whose
//! [`Cells`] move between the host and the device when the other side needs them.

#![allow(unsafe_code, reason = "this crate is where Rust meets the GPU drivers")]

mod cells;
mod convolution;
mod counters;
mod cuda;
mod device;
mod driver;
mod error;
mod executable;
mod execute;
mod fork;
mod memory;
mod opencl;
mod settings;
mod value;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cells::Cells;
pub use convolution::{Convolution, Tensor};
pub use counters::Counts;
pub use cuda::nvrtc;
pub use device::Device;
pub use driver::{Api, Properties};
pub use error::{Error, Result};
pub use executable::{Argument, Executable, Host, NoHost};
pub use execute::Span;
pub use memory::PoolFigures;
pub use settings::Settings;
pub use value::{Layout, Value, View};

/// No lock of this crate guards state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
