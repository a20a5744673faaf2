//! The shared library that a C library of the back ends `cuda` and `opencl` loads, to run its program.
//!
//! The C API itself is in the C library, whose `gpu.c` declares what is defined here.

#![allow(unsafe_code, reason = "C calls these functions, with pointers to its own memory")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use raido::device::Api;
use raido::{Error, GpuSettings, Instance, Options, Settings};
use raido_runtime::{Argument, MAX_RANK};

const MISUSE: c_int = 1;
const PROGRAM_ERROR: c_int = 2;
const OUT_OF_MEMORY: c_int = 3;

/// `rd_value`.
#[repr(C)]
pub struct Leaf {
    bits: [u8; 8],
    cells: *const u8,
    owner: *mut c_void,
    shape: [usize; MAX_RANK],
}

/// `rd_gpu_host`.
#[repr(C)]
pub struct Host {
    context: *mut c_void,
    fail: unsafe extern "C" fn(*mut c_void, c_int, *const c_char) -> c_int,
    copy_cells: unsafe extern "C" fn(*mut c_void, *mut Leaf, *const u8, usize) -> c_int,
    tuning: unsafe extern "C" fn(*mut c_void, *const c_char) -> *const i64,
}

/// `rd_gpu_setup`.
#[repr(C)]
pub struct Setup {
    api: *const c_char,
    program: *const c_char,
    platform: *const c_char,
    device: *const c_char,
    /// One to a line.
    compiler_options: *const c_char,
    group_size: c_int,
    groups: c_int,
    threads: c_int,
}

impl Host {
    /// Runs work that gives the API's code, and reports its error or its panic.
    fn attempt(&self, work: impl FnOnce() -> Result<c_int, Error>) -> c_int {
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::Internal("a panic".into())));
        outcome.unwrap_or_else(|error| {
            let code = match &error {
                _ if error.is_out_of_memory() => OUT_OF_MEMORY,
                Error::Failed { .. } => PROGRAM_ERROR,
                _ => MISUSE,
            };
            // SAFETY: the host's function takes its own context, and copies the text.
            unsafe { (self.fail)(self.context, code, c_text(&error.to_string()).as_ptr()) }
        })
    }

    fn tuning(&self, name: &str) -> Option<i64> {
        // SAFETY: the host's function takes its own context, and gives null or the address of a value.
        unsafe { (self.tuning)(self.context, c_text(name).as_ptr()).as_ref().copied() }
    }
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// # Safety
/// The pointer is null or a C string.
unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
}

/// # Safety
/// Each text of the setup is null or a C string.
unsafe fn open(setup: &Setup, host: &Host) -> Result<Instance, Error> {
    let texts = [setup.api, setup.program, setup.platform, setup.device, setup.compiler_options];
    // SAFETY: the caller's promise.
    let [api, program, platform, device, compiler_options] = texts.map(|pointer| unsafe { text(pointer) });
    let damaged = |cause: String| Error::Usage(format!("the program in this library is damaged: {cause}"));
    let api = api.as_deref().and_then(Api::from_name).ok_or_else(|| damaged("it names no back end".into()))?;
    let object = raido::with_large_stack(|| {
        let program = raido::ir::parse(&program.unwrap_or_default()).map_err(|cause| damaged(cause.to_string()))?;
        // It has been optimised already.
        raido::build(program, &Options { gpu: Some(api), tuned: false, ..Options::from_environment()? })
    })?;

    let positive = |count: c_int| usize::try_from(count).ok().filter(|&count| count > 0);
    let mut lowering = raido::device::Settings::from_environment()?;
    lowering.set_grid(api, positive(setup.group_size), positive(setup.groups))?;
    lowering.compiler_options = compiler_options.unwrap_or_default().lines().map(str::to_owned).collect();
    let tunables = object.interface().tunables.iter();
    let settings = Settings {
        threads: positive(setup.threads),
        tuning: tunables.filter_map(|name| Some((name.clone(), host.tuning(name)?))).collect(),
        gpu: GpuSettings { platform, device, lowering: Some(lowering) },
    };
    raido::with_large_stack(|| Instance::native(&object, settings))
}

/// Finds the device and readies the program for it. Nothing but `host.fail` is used unless `version` is this library's.
///
/// # Safety
/// `version` is a C string, and each text of the setup is one or is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raido_gpu_open(
    version: *const c_char,
    host: &Host,
    setup: &Setup,
    instance: &mut *mut Instance,
) -> c_int {
    host.attempt(|| {
        // SAFETY: the caller's promise.
        let (theirs, ours) = (unsafe { text(version) }.unwrap_or_default(), env!("CARGO_PKG_VERSION"));
        if theirs != ours {
            return Err(Error::Usage(format!("the program is from Raido {theirs}, but the GPU library from {ours}")));
        }
        // SAFETY: the caller's promise.
        *instance = Box::into_raw(Box::new(unsafe { open(setup, host) }?));
        Ok(0)
    })
}

/// Moves the arguments to the device, runs an entry point, and has the host copy each resulting array.
///
/// # Safety
/// The arguments are the entry point's, with booleans that are zeros and ones, and there is room for its results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raido_gpu_call(
    instance: &mut Instance,
    host: &Host,
    entry: c_int,
    arguments: *const Leaf,
    results: *mut Leaf,
) -> c_int {
    host.attempt(|| {
        let types = instance.interface().entries[entry as usize].params.iter().flat_map(|slot| &slot.types);
        let lend = |(at, ty): (usize, &raido::ir::Type)| {
            // SAFETY: the caller's promise.
            let leaf = unsafe { &*arguments.add(at) };
            let shape = &leaf.shape[..ty.rank];
            let bytes = match shape {
                [] => &leaf.bits[..ty.elem.bytes()],
                _ if shape.contains(&0) => &[],
                // SAFETY: an array has the cells that its shape asks for, and nothing writes to them during the call.
                _ => unsafe { slice::from_raw_parts(leaf.cells, shape.iter().product::<usize>() * ty.elem.bytes()) },
            };
            Argument::Lent(bytes, shape)
        };
        let arguments = types.enumerate().map(lend).collect();
        // SAFETY: the caller's promise.
        let (values, _) = unsafe { instance.call_unchecked(entry as usize, arguments) }?;
        for (at, value) in values.iter().enumerate() {
            // SAFETY: the caller's promise.
            let (leaf, bytes) = (unsafe { &mut *results.add(at) }, value.bytes());
            leaf.shape[..value.shape().len()].copy_from_slice(value.shape());
            if value.shape().is_empty() {
                leaf.bits[..bytes.len()].copy_from_slice(bytes);
                continue;
            }
            // SAFETY: the host's function takes its own context, and reads that many bytes.
            match unsafe { (host.copy_cells)(host.context, leaf, bytes.as_ptr(), bytes.len()) } {
                0 => {}
                code => return Ok(code),
            }
        }
        Ok(0)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn raido_gpu_close(instance: Box<Instance>) {
    drop(instance);
}
