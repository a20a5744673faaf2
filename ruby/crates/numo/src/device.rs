//! Where each namespace makes its arrays, and Cumo's calls on devices and their memory pools.
//!
//! The CPU counts as one device, which has no pool.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use magnus::{Module, Object as _, RModule, Ruby, Value};
use raido::Device;
use raido::array::{Error as EngineError, ErrorKind, device_named, devices_are_in_use, with_device};
use raido::device::{Api, PoolFigures};
use raido_ruby_base::{Call, Pinned, Result, methods, nil, number, raise, ruby, ruby_bool, ruby_integer, run};

use crate::namespace::{CUMO, CUMO_FACE, NUMO, Namespace};

/// The cost that makes a wait for a device release the GVL.
const WAIT: usize = 1 << 20;

static FIRST: OnceLock<Option<Device>> = OnceLock::new();
static RUNTIME_ERROR: Pinned = Pinned::new();
static CPU_POOL_IS_ENABLED: AtomicBool = AtomicBool::new(true);

thread_local! {
    /// What `cudaSetDevice` has chosen for this thread.
    static CHOSEN: Cell<Option<Device>> = const { Cell::new(None) };
}

/// Finds the device that `RAIDO_DEVICE` names, or else the first CUDA one. Libraries probe for Cumo by
/// rescuing `LoadError`, so that is what a missing device raises.
pub fn find_first(ruby: &Ruby) -> Result<(), magnus::Error> {
    let name = std::env::var("RAIDO_DEVICE").ok().filter(|name| !name.is_empty());
    let is_pool_off = |value: String| ["0", "OFF", "NO"].contains(&&*value.to_uppercase());
    let found = device_named(name.as_deref().unwrap_or("cuda")).and_then(|device| {
        if std::env::var("CUMO_MEMORY_POOL").is_ok_and(is_pool_off) {
            enable_pool(device, false)?;
        }
        Ok(device)
    });
    let device = found.map_err(|cause| {
        let message = format!("Cumo has no device: {cause}. To use another, set RAIDO_DEVICE=cpu or opencl");
        magnus::Error::new(ruby.exception_load_error(), message)
    })?;
    FIRST.get_or_init(|| device);
    Ok(())
}

#[inline]
fn current() -> Option<Device> {
    FIRST.get().copied().flatten().map(|first| CHOSEN.get().unwrap_or(first))
}

impl Namespace {
    /// Where it makes arrays now. `None` is the CPU.
    #[inline]
    pub fn device(&self) -> Option<Device> {
        if self.conventions.uses_devices { current() } else { None }
    }

    /// Runs a method so that its arrays and its errors are this namespace's.
    #[inline(always)]
    pub fn enter<R>(&self, receiver: R, call: Call, method: fn(R, Call) -> Result<Value>) -> Result<Value> {
        // Errors that are left alone become Numo's.
        if std::ptr::eq(self, &NUMO) && !devices_are_in_use() {
            return method(receiver, call);
        }
        self.enter_on_device(receiver, call, method)
    }

    #[inline(never)]
    fn enter_on_device<R>(&self, receiver: R, call: Call, method: fn(R, Call) -> Result<Value>) -> Result<Value> {
        self.raising(match self.device() {
            None if !devices_are_in_use() => method(receiver, call),
            device => with_device(device, || method(receiver, call)),
        })
    }
}

pub fn define_cuda(ruby: &Ruby) -> Result<(), magnus::Error> {
    let cuda = RModule::from_value(CUMO.module.get()).expect("a namespace is a module").define_module("CUDA")?;
    RUNTIME_ERROR.set(cuda.define_error("RuntimeError", ruby.exception_standard_error())?);
    CUMO.errors.memory.set(cuda.define_error("OutOfMemoryError", ruby.exception_standard_error())?);
    methods!(CUMO_FACE, cuda.define_module("Runtime")?.singleton_class()?, {
        "cudaGetDeviceCount" => |_| Ok(ruby_integer(device_count())),
        "cudaGetDevice" => |_| Ok(ruby_integer(current().map_or(0, |device| device.properties().number))),
        "cudaSetDevice" => choose,
        "cudaDeviceSynchronize" => synchronise,
        "cudaDeviceGetAttributes" => attribute,
        "cudaDriverGetVersion" | "cudaRuntimeGetVersion" => version,
    });
    methods!(CUMO_FACE, cuda.define_module("MemoryPool")?.singleton_class()?, {
        "enable" => |_| Ok(ruby_bool(enable_pool(current(), true)?)),
        "disable" => |_| Ok(ruby_bool(enable_pool(current(), false)?)),
        "enabled?" => |_| Ok(ruby_bool(pool()?.map_or(CPU_POOL_IS_ENABLED.load(Relaxed), |pool| pool.is_enabled))),
        "free_all_blocks" => trim_pool,
        "n_free_blocks" => |_| figure(|pool| pool.free_blocks),
        "used_bytes" => |_| figure(|pool| pool.used_bytes),
        "free_bytes" => |_| figure(|pool| pool.free_bytes),
        "total_bytes" => |_| figure(|pool| pool.used_bytes + pool.free_bytes),
    });
    Ok(())
}

fn device_count() -> usize {
    current().map_or(1, |device| device.properties().api.devices().map_or(0, <[_]>::len))
}

/// The device with a number, among those of the current one's kind.
fn numbered(id: Value) -> Result<Option<Device>> {
    let (id, count) = (number::integer(id)?, device_count());
    if id as usize >= count {
        raise!((RUNTIME_ERROR.exception()), "invalid device ordinal {id}: the device count is {count}");
    }
    let name = current().map(|device| format!("{}:{id}", device.properties().api.name()));
    Ok(name.map_or(Ok(None), |name| device_named(&name))?)
}

fn choose(call: Call) -> Result<Value> {
    CHOSEN.set(numbered(call.exactly::<1>()?[0])?);
    Ok(nil())
}

fn synchronise(_: Call) -> Result<Value> {
    if let Some(device) = current() {
        run(WAIT, || Ok(device.synchronise()?))?;
    }
    Ok(nil())
}

/// It takes the number of a `cudaDeviceAttr`. What a device does not have is zero.
fn attribute(call: Call) -> Result<Value> {
    let [attribute, id] = call.exactly()?;
    let properties = numbered(id)?.map(Device::properties);
    let capability = properties.and_then(|properties| properties.capability).unwrap_or(0) as usize;
    Ok(ruby_integer(match number::integer(attribute)? {
        1 => properties.map_or(0, |properties| properties.max_group_size),
        8 => properties.map_or(0, |properties| properties.local_bytes),
        16 => properties.map_or(0, |properties| properties.compute_units),
        75 => capability / 10,
        76 => capability % 10,
        other => raise!((RUNTIME_ERROR.exception()), "attribute {other} is not known: those are 1, 8, 16, 75 and 76"),
    }))
}

/// The CUDA version of the driver, as 13000 for 13.0, and zero on any other device.
fn version(_: Call) -> Result<Value> {
    let properties = current().map(Device::properties).filter(|properties| properties.api == Api::Cuda);
    let numbers =
        properties.iter().flat_map(|properties| properties.driver_version.split(|c: char| !c.is_ascii_digit()));
    let parts = numbers.filter_map(|digits| digits.parse::<u32>().ok());
    Ok(ruby_integer(parts.zip([1000, 10]).map(|(part, weight)| part * weight).sum::<u32>()))
}

fn pool() -> Result<Option<PoolFigures>> {
    Ok(current().map(Device::pool_figures).transpose().map_err(EngineError::from)?)
}

fn figure(of: fn(PoolFigures) -> usize) -> Result<Value> {
    Ok(ruby_integer(pool()?.map_or(0, of)))
}

fn trim_pool(_: Call) -> Result<Value> {
    if let Some(device) = current() {
        device.trim_pool().map_err(EngineError::from)?;
    }
    Ok(nil())
}

/// Gives whether it was enabled.
fn enable_pool(device: Option<Device>, is_enabled: bool) -> raido::array::Result<bool> {
    Ok(device
        .map_or_else(|| Ok(CPU_POOL_IS_ENABLED.swap(is_enabled, Relaxed)), |device| device.enable_pool(is_enabled))?)
}

/// Runs work again after a collection if it ran out of memory, which garbage arrays may be holding.
#[inline]
pub fn retrying<T>(work: impl Fn() -> Result<T>) -> Result<T> {
    match work() {
        Err(raido_ruby_base::Error::Engine(error)) if error.kind() == ErrorKind::Memory => {
            ruby().gc_start();
            work()
        }
        outcome => outcome,
    }
}
