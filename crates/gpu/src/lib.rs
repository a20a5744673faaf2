//! Lowers optimised IR to a host [`Schedule`] and GPU [`Kernel`]s, which print as CUDA or OpenCL C.
//!
//! It knows no driver: an executor interprets the schedule, [`Kernel::bind`]s each launch to its arguments,
//! and builds a kernel's [`Kernel::source`] the first time that it meets a [`Variant`].
//!
//! `host` walks the sequential code. Each parallel loop is put into a simpler form by `normalise`, and `nest` cuts it
//! into kernels by rewriting that form. There are only two kinds of kernel for `print` to know: a thread for each point
//! of a space, or a group.

mod analysis;
mod code;
mod host;
mod kernel;
mod library;
mod nest;
mod normalise;
mod print;
mod schedule;

pub use host::lower;
pub use kernel::{Argument, Dialect, KERNEL_NAME, Kernel, Launch, Variant};
pub use library::{Sorted, dense_copy, sort, sort_rows};
pub use schedule::{KernelCheck, Placement, Schedule, Step, status};

/// What the lowering knows of a device. The defaults are those of an H100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The most threads in a group: a power of two from 16 to 1,024.
    pub group_size: usize,
    /// How many threads keep the device busy. Every choice of strategy follows from this and the group size,
    /// so that small values reach them all with small arrays.
    pub threads: usize,
    /// The shared memory that one group may use.
    pub shared_bytes: usize,
    /// Whether the executor can take a [`Step::MatrixProduct`].
    pub library: bool,
    /// Whether long scans take one pass, in which a group waits for earlier ones. Only CUDA promises that
    /// those make progress.
    pub single_pass_scan: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { group_size: 256, threads: 1 << 18, shared_bytes: 48 << 10, library: false, single_pass_scan: false }
    }
}
