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
use raido_ir::ScalarType;
use smallvec::SmallVec;

use crate::driver::{Dispatch, Driver, Handle, Place, Product, cached};
use crate::error::Doing;
use crate::{Api, Convolution, Device, Error, Properties, Result, Settings};
use blas::Blas;
use dnn::Dnn;
use libraries::call;

/// The size of the largest cell, a complex number of doubles.
const CELL_BYTES: usize = 16;

/// A library's handle, a descriptor or memory.
type Raw = *mut c_void;

pub(crate) struct Cuda {
    context: sys::CUcontext,
    stream: sys::CUstream,
    capability: u32,
    /// Whether it is the device that a thread without a context stands for.
    is_default: bool,
    /// Loaded for the first product, since that takes a good part of a second.
    blas: OnceLock<Result<Option<Blas>>>,
    dnn: OnceLock<Result<Option<Dnn>>>,
}

// SAFETY: any thread may use a context that it has made current, and that context's streams.
unsafe impl Send for Cuda {}
// SAFETY: as above.
unsafe impl Sync for Cuda {}

pub(crate) fn list() -> Result<Vec<Properties>> {
    let [major, minor] = libraries::driver_version()?;
    let describe = |number| describe(number, format!("{major}.{minor}"));
    let none = |cause: &str| Error::Missing(format!("there is no CUDA device: {cause}"));
    cu::init().map_err(|cause| none(&format!("the NVIDIA driver is installed, but gives {}", in_words(cause))))?;
    match cu::device::get_count().doing("count the devices")? {
        0 => Err(none("the NVIDIA driver is installed, but finds none")),
        count => (0..count).map(describe).collect::<Result<_, _>>().doing("describe a device"),
    }
}

/// Such as `CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)`.
#[cold]
fn in_words(error: DriverError) -> String {
    match error.error_string() {
        Ok(words) => format!("{:?} ({})", error.0, words.to_string_lossy()),
        Err(_) => format!("{:?}", error.0),
    }
}

fn describe(number: i32, driver_version: String) -> Result<Properties, DriverError> {
    let device = cu::device::get(number)?;
    // SAFETY: the device is one that the driver has given.
    let attribute = |which| unsafe { cu::device::get_attribute(device, which) }.map(|value| value as usize);
    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Ok(Properties {
        api: Api::Cuda,
        number: number as usize,
        name: cu::device::get_name(device)?,
        platform: "NVIDIA CUDA".to_owned(),
        driver_version,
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
        libraries::nvrtc()?;
        let device = cu::device::get(properties.number as i32).doing("open the device")?;
        // SAFETY: the device is one that the driver has given, and its context is never released.
        let context = unsafe { cu::primary_ctx::retain(device) }.doing("open the device")?;
        let opened = Self {
            context,
            stream: std::ptr::null_mut(),
            capability: properties.capability.unwrap_or(0),
            is_default: properties.number == 0,
            blas: OnceLock::new(),
            dnn: OnceLock::new(),
        };
        let stream = opened.call("make a stream", || cu::stream::create(cu::stream::StreamKind::NonBlocking))?;
        Ok(Self { stream, ..opened })
    }

    /// Does some work in this device's context. Any other that the thread had is put back, since that is how the
    /// other libraries in the process know their current device.
    #[inline]
    fn within<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the context is this device's, which is never released, or null, or was current a moment ago.
        let enter = |context| unsafe { cu::ctx::set_current(context) }.doing("use the device");
        match cu::ctx::get_current().doing("use the device")? {
            Some(current) if current == self.context => work(),
            None if self.is_default => enter(self.context).and_then(|()| work()),
            other => {
                enter(self.context)?;
                let outcome = work();
                enter(other.unwrap_or(std::ptr::null_mut())).and(outcome)
            }
        }
    }

    #[inline]
    fn call<T>(&self, action: &str, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        self.within(|| call().map_err(in_words).doing(action))
    }

    fn blas(&self) -> Result<Option<&Blas>> {
        let open = || self.within(|| Blas::open(self.stream));
        self.blas.get_or_init(open).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// There is none unless the settings ask for it.
    fn dnn(&self) -> Result<Option<&Dnn>> {
        let open = || match Settings::from_environment()?.cudnn {
            true => self.within(|| Dnn::open(self.stream)),
            false => Ok(None),
        };
        self.dnn.get_or_init(open).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// Queues the setting of a few bytes. They travel within the commands, so there is no transfer to wait for.
    ///
    /// # Safety
    /// There is room for them at the address.
    unsafe fn set(&self, first: sys::CUdeviceptr, bytes: &[u8]) -> Result<(), DriverError> {
        let (words, rest) = if first.is_multiple_of(4) { bytes.as_chunks() } else { (&[][..], bytes) };
        for (&word, at) in words.iter().zip((first..).step_by(4)) {
            // SAFETY: the caller's promise, and the address is aligned.
            unsafe { sys::cuMemsetD32Async(at, u32::from_le_bytes(word), 1, self.stream) }.result()?;
        }
        let mut rest = rest.iter().zip(first + size_of_val(words) as u64..);
        // SAFETY: the caller's promise.
        rest.try_for_each(|(&byte, at)| unsafe { cu::memset_d8_async(at, byte, 1, self.stream) })
    }

    fn wait(&self) -> Result<(), DriverError> {
        // SAFETY: the stream is never destroyed.
        unsafe { cu::stream::synchronize(self.stream) }
    }
}

fn address(place: Place) -> sys::CUdeviceptr {
    place.memory + place.offset as u64
}

/// A one and a zero to scale a library's sums by: doubles for doubles, and singles for the other floats.
fn coefficients(elem: ScalarType) -> [*const c_void; 2] {
    static SINGLES: [f32; 2] = [1.0, 0.0];
    static DOUBLES: [f64; 2] = [1.0, 0.0];
    [0, 1].map(|at| match elem {
        ScalarType::F64 => (&raw const DOUBLES[at]).cast(),
        _ => (&raw const SINGLES[at]).cast(),
    })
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
        if source.len() <= CELL_BYTES {
            // SAFETY: the caller's promise.
            return self.call("set a cell", || unsafe { self.set(address(target), source) });
        }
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

    fn build(&self, source: &str, options: &[String]) -> Result<Handle> {
        let compile = || nvrtc::compile_with(source, self.capability, options).map(|compiled| compiled.cubin);
        let code = cached(&nvrtc::identity(self.capability, options)?, source, compile)?;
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
        let mut values: SmallVec<[Raw; 16]> = values.map(|value| value.cast_mut().cast()).collect();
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
        self.within(|| unsafe { blas.multiply(product) })
    }

    fn can_convolve(&self) -> Result<bool> {
        Ok(self.dnn()?.is_some())
    }

    unsafe fn convolve(&self, device: Device, convolution: &Convolution, places: [Place; 3]) -> Result<bool> {
        // SAFETY: the caller's promise, and the context is current.
        self.dnn()?.map_or(Ok(false), |dnn| self.within(|| unsafe { dnn.convolve(device, convolution, places) }))
    }

    fn wait_for_others(&self) -> Result<()> {
        // SAFETY: the null stream is the current context's default one.
        self.call("wait for the default stream", || unsafe { cu::stream::synchronize(std::ptr::null_mut()) })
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
        let end = self.call("time its work", || mark().and_then(|end| self.wait().map(|()| end)))?;
        let mut milliseconds = 0.0;
        // cudarc would ask for a later form of this function, which drivers before CUDA 12.8 lack.
        // SAFETY: those are its parameters. Both events have been reached, and are not used again.
        self.within(|| unsafe {
            let status = call!(
                libraries::driver()?, "cuEventElapsedTime",
                &raw mut milliseconds => *mut f32, start => sys::CUevent, end => sys::CUevent,
            );
            cu::event::destroy(start).and(cu::event::destroy(end)).doing("time its work")?;
            if status == 0 { Ok(()) } else { Err(format!("error {status}")).doing("time its work") }
        })?;
        Ok(Duration::from_secs_f32(milliseconds / 1e3))
    }
}
