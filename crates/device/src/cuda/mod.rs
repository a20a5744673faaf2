//! The driver for CUDA: the device's primary context, which other libraries in the process share, and one stream.

mod blas;
mod dnn;
mod libraries;
pub mod nvrtc;

use std::ffi::{CString, c_void};
use std::sync::OnceLock;
use std::time::Duration;

use cudarc::driver::result::{self as cu, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute::*, CUresult};
use smallvec::SmallVec;

use crate::driver::{Dispatch, Driver, Handle, Place, Product, cached};
use crate::error::Doing;
use crate::{Api, Convolution, Device, Error, Properties, Result, Settings};
use blas::Blas;
use dnn::Dnn;

pub(crate) struct Cuda {
    context: sys::CUcontext,
    stream: sys::CUstream,
    capability: u32,
    /// Loaded for the first product, since that takes a good part of a second.
    blas: OnceLock<Result<Option<Blas>>>,
    dnn: OnceLock<Result<Option<Dnn>>>,
}

// SAFETY: any thread may use a context that it has made current, and that context's streams.
unsafe impl Send for Cuda {}
// SAFETY: as above.
unsafe impl Sync for Cuda {}

pub(crate) fn list() -> Result<Vec<Properties>> {
    libraries::require_driver()?;
    let none = |cause: &str| Error::Missing(format!("there is no CUDA device: {cause}"));
    cu::init().map_err(|cause| none(&format!("the NVIDIA driver is installed, but gives {cause}")))?;
    match cu::device::get_count().doing("count the devices")? {
        0 => Err(none("the NVIDIA driver is installed, but finds none")),
        count => (0..count).map(describe).collect::<Result<_, _>>().doing("describe a device"),
    }
}

fn describe(number: i32) -> Result<Properties, DriverError> {
    let (device, mut version) = (cu::device::get(number)?, 0);
    // SAFETY: the device is one that the driver has given.
    let attribute = |which| unsafe { cu::device::get_attribute(device, which) }.map(|value| value as usize);
    // SAFETY: it writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(Properties {
        api: Api::Cuda,
        number: number as usize,
        name: cu::device::get_name(device)?,
        platform: "NVIDIA CUDA".to_owned(),
        driver_version: format!("{}.{}", version / 1000, version % 1000 / 10),
        // SAFETY: the device is one that the driver has given.
        memory_bytes: unsafe { cu::device::total_mem(device) }?,
        compute_units: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        max_group_size: attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        local_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        capability: Some((10 * major + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as u32),
    })
}

impl Cuda {
    pub fn open(properties: &Properties) -> Result<Self> {
        libraries::require_nvrtc()?;
        let open = || {
            // SAFETY: the device is one that the driver has given, and its context is never released.
            let context = unsafe { cu::primary_ctx::retain(cu::device::get(properties.number as i32)?) }?;
            // SAFETY: the context is alive.
            unsafe { cu::ctx::set_current(context) }?;
            Ok::<_, DriverError>((context, cu::stream::create(cu::stream::StreamKind::NonBlocking)?))
        };
        let (context, stream) = open().doing("open the device")?;
        let (blas, dnn) = Default::default();
        Ok(Self { context, stream, capability: properties.capability.unwrap_or(0), blas, dnn })
    }

    /// Makes a call in this device's context, whichever one the thread has used last.
    #[inline]
    fn call<T>(&self, action: &str, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        // SAFETY: the context is never released.
        unsafe { cu::ctx::set_current(self.context) }.and_then(|()| call()).doing(action)
    }

    /// It leaves the context current, as cuBLAS needs.
    fn blas(&self) -> Result<Option<&Blas>> {
        self.call("use the device", || Ok(()))?;
        self.blas.get_or_init(|| Blas::open(self.stream)).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// The same for cuDNN, if the settings ask for it.
    fn dnn(&self) -> Result<Option<&Dnn>> {
        self.call("use the device", || Ok(()))?;
        let open = || if Settings::from_environment()?.cudnn { Dnn::open(self.stream) } else { Ok(None) };
        self.dnn.get_or_init(open).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    fn wait(&self) -> Result<(), DriverError> {
        // SAFETY: the stream is never destroyed.
        unsafe { cu::stream::synchronize(self.stream) }
    }
}

fn address(place: Place) -> sys::CUdeviceptr {
    place.memory + place.offset as u64
}

impl Driver for Cuda {
    fn allocate(&self, bytes: usize) -> Result<Option<Handle>> {
        // SAFETY: the memory is only an address until a kernel is given it.
        self.call("allocate memory", || match unsafe { cu::malloc_sync(bytes) } {
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            outcome => outcome.map(Some),
        })
    }

    unsafe fn free(&self, memory: Handle) -> Result<()> {
        // SAFETY: the caller's promise, and nothing that is queued uses it after the wait.
        self.call("free memory", || self.wait().and_then(|()| unsafe { cu::free_sync(memory) }))
    }

    unsafe fn write(&self, target: Place, source: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise. The wait covers a source that is pinned, and so read later.
        let copy = || unsafe { cu::memcpy_htod_async(address(target), source, self.stream) };
        self.call("copy to the device", || copy().and_then(|()| self.wait()))
    }

    unsafe fn read(&self, source: Place, target: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise, and the copy is done before `target` is given back.
        let mut copy = || unsafe { cu::memcpy_dtoh_async(target, address(source), self.stream) };
        self.call("copy from the device", || copy().and_then(|()| self.wait()))
    }

    unsafe fn copy(&self, source: Place, target: Place, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let copy = || unsafe { cu::memcpy_dtod_async(address(target), address(source), bytes, self.stream) };
        self.call("copy within the device", copy)
    }

    unsafe fn clear(&self, target: Place, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.call("clear memory", || unsafe { cu::memset_d8_async(address(target), 0, bytes, self.stream) })
    }

    fn build(&self, source: &str) -> Result<Handle> {
        let compile = || nvrtc::compile(source, self.capability).map(|compiled| compiled.cubin);
        let code = cached(&nvrtc::identity(self.capability)?, source, compile)?;
        let name = CString::new(raido_gpu::KERNEL_NAME).doing("name a kernel")?;
        self.call("load a kernel", || {
            // SAFETY: the code is a whole cubin, which the driver copies.
            unsafe { cu::module::get_function(cu::module::load_data(code.as_ptr().cast())?, name) }
        })
        .map(|function| function as Handle)
    }

    unsafe fn unload(&self, kernel: Handle) -> Result<()> {
        self.call("unload a kernel", || {
            let mut module = std::ptr::null_mut();
            self.wait()?;
            // SAFETY: the caller's promise. Each kernel has a module of its own, and none is running.
            unsafe {
                sys::cuFuncGetModule(&mut module, kernel as sys::CUfunction).result()?;
                cu::module::unload(module)
            }
        })
    }

    unsafe fn launch(&self, kernel: Handle, dispatch: &Dispatch) -> Result<()> {
        let &Dispatch { groups, group_size, shared_bytes, memories, words } = dispatch;
        // The driver is given the address of each parameter's value, and only reads there.
        let values = memories.iter().map(std::ptr::from_ref).chain([words.as_ptr()]);
        let mut values: SmallVec<[*mut c_void; 16]> = values.map(|value| value.cast_mut().cast()).collect();
        let (grid, block) = ((groups as u32, 1, 1), (group_size as u32, 1, 1));
        // SAFETY: the caller's promise.
        self.call("launch a kernel", || unsafe {
            cu::launch_kernel(kernel as sys::CUfunction, grid, block, shared_bytes as u32, self.stream, &mut values)
        })
    }

    fn has_library(&self) -> Result<bool> {
        Ok(self.blas()?.is_some())
    }

    unsafe fn multiply(&self, product: &Product) -> Result<()> {
        let blas = self.blas()?.ok_or_else(|| Error::Missing("cuBLAS is not found".into()))?;
        // SAFETY: the caller's promise, and the context is current.
        unsafe { blas.multiply(product) }
    }

    fn can_convolve(&self) -> Result<bool> {
        Ok(self.dnn()?.is_some())
    }

    unsafe fn convolve(&self, device: Device, convolution: &Convolution, places: [Place; 3]) -> Result<bool> {
        // SAFETY: the caller's promise, and the context is current.
        self.dnn()?.map_or(Ok(false), |dnn| unsafe { dnn.convolve(device, convolution, places) })
    }

    fn synchronise(&self) -> Result<()> {
        self.call("finish its work", || self.wait())
    }

    fn time(&self, work: &mut dyn FnMut()) -> Result<Duration> {
        let mark = || {
            let event = cu::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?;
            // SAFETY: the event and the stream are alive.
            unsafe { cu::event::record(event, self.stream) }.map(|()| event)
        };
        let start = self.call("record an event", mark)?;
        work();
        self.call("time its work", || {
            let end = mark()?;
            self.wait()?;
            // SAFETY: both events have been reached, and are not used again.
            unsafe {
                let milliseconds = cu::event::elapsed(start, end)?;
                cu::event::destroy(start).and(cu::event::destroy(end))?;
                Ok(Duration::from_secs_f32(milliseconds / 1e3))
            }
        })
    }
}
