//! The little that Raido asks of a GPU driver.
//!
//! Each device has one queue, whose work is done in order. Memory can therefore be reused as soon as its
//! last use has been queued.

use std::time::Duration;

use raido_ir::ScalarType;
use raido_runtime::{Cache, Key, Provenance};

use crate::{Convolution, Device, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    Cuda,
    OpenCl,
}

impl Api {
    pub const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.name() == name)
    }
}

/// What is known of a device before it is opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Properties {
    pub api: Api,
    /// Its place among the devices of its API. OpenCL's GPUs come before its other devices.
    pub number: usize,
    pub name: String,
    pub platform: String,
    pub driver_version: String,
    pub memory_bytes: usize,
    /// Multiprocessors, or whatever else runs groups side by side.
    pub compute_units: usize,
    pub max_group_size: usize,
    /// The memory that the threads of one group can share.
    pub local_bytes: usize,
    /// CUDA's compute capability, such as 90 for 9.0.
    pub capability: Option<u32>,
}

/// A driver's name for memory or for a kernel. That of memory is also what a kernel is passed.
pub(crate) type Handle = u64;

/// A kernel's grid and arguments. Its parameters are a pointer for each of `memories`, the words as one
/// structure, and in OpenCL an array of local memory, which CUDA takes as dynamic shared memory.
pub(crate) struct Dispatch<'a> {
    pub groups: usize,
    pub group_size: usize,
    pub shared_bytes: usize,
    pub memories: &'a [Handle],
    pub words: &'a [u64],
}

/// A place in the device's memory.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub memory: Handle,
    pub offset: usize,
}

/// Equally spaced matrices, one of whose axes is contiguous.
#[derive(Clone, Copy)]
pub(crate) struct Matrices {
    pub first: Place,
    /// Whether a column is contiguous, rather than a row.
    pub is_transposed: bool,
    /// The cells from one row to the next, or one column if it is transposed.
    pub pitch: i32,
    /// The cells from one matrix to the next.
    pub spacing: i64,
}

/// `count` products of a `rows` by `depth` matrix and a `depth` by `columns` one, stored in row-major order.
pub(crate) struct Product {
    pub elem: ScalarType,
    /// The same type, or `f32` for 16-bit factors.
    pub result_elem: ScalarType,
    pub count: i32,
    pub rows: i32,
    pub depth: i32,
    pub columns: i32,
    pub left: Matrices,
    pub right: Matrices,
    pub result: Place,
}

/// Its unsafe methods ask that handles be alive and this driver's, and that ranges lie within their memory
/// and not be empty.
pub(crate) trait Driver: Send + Sync {
    /// `None` where the device has no room.
    fn allocate(&self, bytes: usize) -> Result<Option<Handle>>;

    /// The memory is freed once the work that has been queued is done.
    unsafe fn free(&self, memory: Handle) -> Result<()>;

    /// Returns once `source` may be changed.
    unsafe fn write(&self, target: Place, source: &[u8]) -> Result<()>;

    /// Waits for the queue.
    unsafe fn read(&self, source: Place, target: &mut [u8]) -> Result<()>;

    unsafe fn copy(&self, source: Place, target: Place, bytes: usize) -> Result<()>;

    unsafe fn clear(&self, target: Place, bytes: usize) -> Result<()>;

    /// Builds a kernel, or finds it in the cache. `options` are the user's, for the compiler.
    fn build(&self, source: &str, options: &[String]) -> Result<Handle>;

    /// Gives up a kernel, once the work that has been queued is done.
    unsafe fn unload(&self, kernel: Handle) -> Result<()>;

    /// The arguments are the kernel's own, and keep it within their memory.
    unsafe fn launch(&self, kernel: Handle, dispatch: &Dispatch) -> Result<()>;

    /// Whether it has a library for [`Self::multiply`], which this loads.
    fn has_library(&self) -> Result<bool> {
        Ok(false)
    }

    unsafe fn multiply(&self, _product: &Product) -> Result<()> {
        Err(Error::Missing("the device has no library for matrix products".into()))
    }

    /// Whether it has a library for [`Self::convolve`], which this loads.
    fn can_convolve(&self) -> Result<bool> {
        Ok(false)
    }

    /// Whether the library has taken it. The places are those of the two given arrays and of the result.
    unsafe fn convolve(&self, _device: Device, _convolution: &Convolution, _places: [Place; 3]) -> Result<bool> {
        Ok(false)
    }

    fn synchronise(&self) -> Result<()>;

    /// Waits for what other libraries have queued by default, where they can share the device's memory.
    fn wait_for_others(&self) -> Result<()> {
        Ok(())
    }

    /// How long the device takes over what `work` queues.
    fn time(&self, work: &mut dyn FnMut()) -> Result<Duration>;
}

/// The code of a kernel, which `build` makes unless the disk cache has it. `compiler` is whatever else it depends on.
pub(crate) fn cached(compiler: &str, source: &str, build: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let Some(cache) = Cache::from_environment().map_err(|cause| Error::Setting(cause.to_string()))? else {
        return build();
    };
    let provenance = Provenance { origin: &format!("a GPU kernel for {compiler}"), units: &[source.to_owned()] };
    cache.get_or_build(Key::of([compiler, source]), provenance, build)
}
