//! The driver for OpenCL 1.2 and later, through whichever loader the system has.

use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device};
use opencl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
    CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::event::Event;
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_kernel, cl_mem};
use raido_gpu::KERNEL_NAME;

use crate::driver::{Dispatch, Driver, Handle, Place, cached};
use crate::error::Doing;
use crate::{Api, Error, Properties, Result, lock};

/// The host runs at most twice this many launches ahead. OpenCL itself would queue them without limit.
const LAUNCHES_AHEAD: usize = 256;

/// What some kernels need: doubles, and the atomics that report a failed check.
const EXTENSIONS: [&str; 3] = ["cl_khr_fp64", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"];

pub(crate) struct OpenCl {
    context: Context,
    queue: CommandQueue,
    options: String,
    /// What a binary depends on, besides its source and its options.
    identity: String,
    /// Those of [`EXTENSIONS`] that the device lacks.
    lacking: Vec<&'static str>,
    /// Also keeps threads from setting one kernel's arguments at once.
    pace: Mutex<Pace>,
}

#[derive(Default)]
struct Pace {
    launches: usize,
    checkpoint: Option<Event>,
}

/// Every device with its platform's name, GPUs first.
fn find_devices() -> Result<Vec<(Device, String)>> {
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(Error::Missing(
                "OpenCL is not installed: libOpenCL.so.1 is not found (on Debian it is in ocl-icd-libopencl1)".into(),
            ));
        }
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
        outcome => outcome.doing("list the OpenCL platforms")?,
    };
    let mut devices = Vec::new();
    for platform in platforms {
        let name = platform.name().doing("name an OpenCL platform")?;
        // A platform whose hardware is absent must not hide the others.
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        devices.extend(ids.into_iter().map(|id| (Device::new(id), name.clone())));
    }
    if devices.is_empty() {
        return Err(Error::Missing(
            "there is no OpenCL device: install your GPU's OpenCL driver, or PoCL to run on the processor".into(),
        ));
    }
    devices.sort_by_key(|(device, _)| !device.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_GPU != 0));
    Ok(devices)
}

pub(crate) fn list() -> Result<Vec<Properties>> {
    let describe = |(number, (device, platform)): (usize, (Device, String))| {
        Ok(Properties {
            api: Api::OpenCl,
            number,
            name: device.name()?,
            platform,
            driver_version: device.driver_version()?,
            memory_bytes: device.global_mem_size()? as usize,
            compute_units: device.max_compute_units()? as usize,
            max_group_size: device.max_work_group_size()?,
            local_bytes: device.local_mem_size()? as usize,
            capability: None,
        })
    };
    find_devices()?.into_iter().enumerate().map(describe).collect::<Result<_, ClError>>().doing("describe a device")
}

impl OpenCl {
    pub fn open(properties: &Properties) -> Result<Self> {
        let (device, _) = find_devices()?.swap_remove(properties.number);
        let context = Context::from_device(&device).doing("make a context")?;
        // SAFETY: the device is the context's. Without properties the queue works in order.
        let queue = unsafe { CommandQueue::create(&context, device.id(), 0) }.doing("make a queue")?;
        let rounds = device.single_fp_config().doing("describe a device")? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
        let options = format!("-w{}", if rounds { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" });
        let identity = format!("{} {} {}", properties.platform, properties.name, properties.driver_version);
        let offered = device.extensions().doing("describe a device")?;
        let lacking = EXTENSIONS.into_iter().filter(|extension| !offered.contains(extension)).collect();
        Ok(Self { context, queue, options, identity, lacking, pace: Mutex::default() })
    }

    /// From the cache if the driver takes what is there, and otherwise from the source.
    fn program(&self, source: &str, options: &[String]) -> Result<Program> {
        let options = options.iter().fold(self.options.clone(), |all, option| all + " " + option);
        let rejection = |log| match self.lacking.is_empty() {
            true => Error::Rejected(log),
            false => {
                Error::Missing(format!("the device lacks {}, and rejects a kernel: {log}", self.lacking.join(", ")))
            }
        };
        let from_source = || Program::create_and_build_from_source(&self.context, source, &options).map_err(rejection);
        let mut built = None;
        let binary = cached(&format!("{} {options}", self.identity), source, || {
            let binaries = built.insert(from_source()?).get_binaries().doing("give a kernel's binary")?;
            Ok(binaries.concat())
        })?;
        let from_binary = || Program::create_and_build_from_binary(&self.context, &[&binary], &options).ok();
        built.or_else(from_binary).map_or_else(from_source, Ok)
    }
}

/// The buffer of a handle, which is not released when this is dropped.
fn buffer(memory: Handle) -> ManuallyDrop<Buffer<u8>> {
    ManuallyDrop::new(Buffer::new(memory as cl_mem))
}

impl Driver for OpenCl {
    fn allocate(&self, bytes: usize) -> Result<Option<Handle>> {
        // SAFETY: the buffer has no memory on the host.
        match unsafe { Buffer::<u8>::create(&self.context, CL_MEM_READ_WRITE, bytes, null_mut()) } {
            Err(ClError(
                CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_INVALID_BUFFER_SIZE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY,
            )) => Ok(None),
            outcome => Ok(Some(ManuallyDrop::new(outcome.doing("allocate memory")?).get() as Handle)),
        }
    }

    unsafe fn free(&self, memory: Handle) -> Result<()> {
        drop(ManuallyDrop::into_inner(buffer(memory)));
        Ok(())
    }

    unsafe fn write(&self, target: Place, source: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise, and a blocking call is done with `source` when it returns.
        unsafe { self.queue.enqueue_write_buffer(&mut buffer(target.memory), CL_BLOCKING, target.offset, source, &[]) }
            .map(drop)
            .doing("copy to the device")
    }

    unsafe fn read(&self, source: Place, target: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise, and a blocking call is done with `target` when it returns.
        unsafe { self.queue.enqueue_read_buffer(&buffer(source.memory), CL_BLOCKING, source.offset, target, &[]) }
            .map(drop)
            .doing("copy from the device")
    }

    unsafe fn copy(&self, source: Place, target: Place, bytes: usize) -> Result<()> {
        let (from, mut to) = (buffer(source.memory), buffer(target.memory));
        // SAFETY: the caller's promise.
        unsafe { self.queue.enqueue_copy_buffer(&from, &mut to, source.offset, target.offset, bytes, &[]) }
            .map(drop)
            .doing("copy within the device")
    }

    unsafe fn clear(&self, target: Place, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise. The driver copies the pattern.
        unsafe { self.queue.enqueue_fill_buffer(&mut buffer(target.memory), &[0], target.offset, bytes, &[]) }
            .map(drop)
            .doing("clear memory")
    }

    fn build(&self, source: &str, options: &[String]) -> Result<Handle> {
        // A kernel keeps its program alive.
        let kernel =
            Kernel::create(&self.program(source, options)?, KERNEL_NAME).doing("find a kernel in its program")?;
        Ok(ManuallyDrop::new(kernel).get() as Handle)
    }

    unsafe fn unload(&self, kernel: Handle) -> Result<()> {
        drop(Kernel::new(kernel as cl_kernel));
        Ok(())
    }

    unsafe fn launch(&self, kernel: Handle, dispatch: &Dispatch) -> Result<()> {
        let &Dispatch { groups, group_size, shared_bytes, memories, words } = dispatch;
        let kernel = kernel as cl_kernel;
        let mut pace = lock(&self.pace);
        let pointers = memories.iter().map(|memory| (size_of::<cl_mem>(), std::ptr::from_ref(memory)));
        let arguments = pointers.chain([(size_of_val(words), words.as_ptr()), (shared_bytes, null())]);
        for ((bytes, value), at) in arguments.zip(0..) {
            // SAFETY: the caller vouches for the arguments, which the driver copies.
            unsafe { set_kernel_arg(kernel, at, bytes, value.cast()) }.map_err(ClError).doing("pass an argument")?;
        }
        let threads = groups * group_size;
        // SAFETY: there is one dimension, and the caller vouches for the rest.
        let event = unsafe { self.queue.enqueue_nd_range_kernel(kernel, 1, null(), &threads, &group_size, &[]) }
            .doing("launch a kernel")?;
        pace.launches += 1;
        if pace.launches.is_multiple_of(LAUNCHES_AHEAD) {
            self.queue.flush().doing("launch a kernel")?;
            pace.checkpoint.replace(event).map_or(Ok(()), |earlier| earlier.wait()).doing("finish a kernel")?;
        }
        Ok(())
    }

    fn synchronise(&self) -> Result<()> {
        self.queue.finish().doing("finish its work")
    }

    /// By the host's clock, since a queue that profiles is slower at all times.
    fn time(&self, work: &mut dyn FnMut()) -> Result<Duration> {
        self.synchronise()?;
        let start = Instant::now();
        work();
        self.synchronise().map(|()| start.elapsed())
    }
}
