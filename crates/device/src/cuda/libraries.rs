//! Finds NVIDIA's libraries, in versions that the driver can serve, and calls them.
//!
//! Only the driver is called through cudarc, which panics if a library is absent and otherwise takes whichever
//! version the system's linker finds first.

use std::ffi::{CStr, c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use crate::error::Doing;
use crate::{Error, Result};

/// Lists the folders of NVRTC and cuBLAS, such as `site-packages/nvidia/cu13/lib` for NVIDIA's wheels.
const FOLDERS_VARIABLE: &str = "RAIDO_CUDA_LIBRARIES";

/// The major versions of CUDA, best first. A driver runs the code of its own and of earlier ones.
const MAJORS: [c_int; 2] = [13, 12];

/// Calls a library's function of a name, whose parameters have the given types, and gives its status.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $type:ty),* $(,)?) => {{
        let function = $library.get::<unsafe extern "C" fn($($type),*) -> std::ffi::c_int>($name.as_bytes());
        $crate::error::Doing::doing(function, "find a function")?($($argument),*)
    }};
}
pub(super) use call;

/// Turns a status other than zero into an error, in the words of the library's function `describer`.
pub(super) fn check(library: &Library, describer: &str, status: c_int, action: &str) -> Result<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: each library's describer has that type, and gives a constant string for any status.
    let words = unsafe {
        let describe = library.get::<unsafe extern "C" fn(c_int) -> *const c_char>(describer.as_bytes());
        CStr::from_ptr(describe.doing("find a function")?(status))
    };
    Err(words.to_string_lossy()).doing(action)
}

/// Loads a library for good, from the folders that may hold it or else from the system's.
fn load(names: &[String]) -> Option<(&'static Library, PathBuf)> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let named = variable(FOLDERS_VARIABLE).map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
    let toolkits = ["CUDA_HOME", "CUDA_ROOT", "CUDA_PATH"].into_iter().filter_map(variable);
    let folders = (named.into_iter().flatten())
        .chain(toolkits.map(|toolkit| Path::new(&toolkit).join("lib64")))
        .chain([PathBuf::new(), PathBuf::from("/usr/local/cuda/lib64")]);
    let mut paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    paths.find_map(|path| Some((keep(&path)?, path)))
}

fn keep(path: &Path) -> Option<&'static Library> {
    // SAFETY: it is one of NVIDIA's libraries, whose initialisers ask nothing of the caller.
    Some(Box::leak(Box::new(unsafe { Library::new(path) }.ok()?)))
}

pub(super) fn driver() -> Result<&'static Library> {
    static DRIVER: OnceLock<Option<&Library>> = OnceLock::new();
    let missing = || Error::Missing("the NVIDIA driver is not installed: libcuda.so.1 is not found".into());
    DRIVER.get_or_init(|| Some(load(&["libcuda.so.1".into()])?.0)).ok_or_else(missing)
}

/// The latest CUDA that the driver serves, as its major and minor versions.
pub(super) fn driver_version() -> Result<[c_int; 2]> {
    let mut version = 0;
    // SAFETY: it writes one integer, and needs no `cuInit`.
    unsafe { call!(driver()?, "cuDriverGetVersion", &raw mut version => *mut c_int) };
    Ok([version / 1000, version % 1000 / 10])
}

/// The names of those versions of a library that the driver serves, or of all if there is no driver.
fn suitable(stem: &str) -> Vec<String> {
    let served = driver_version().map_or(MAJORS[0], |[major, _]| major);
    MAJORS.iter().filter(|&&major| major <= served).map(|major| format!("{stem}.so.{major}")).collect()
}

/// NVRTC opens a second library by name alone, and does not look beside itself for it.
fn load_nvrtc() -> Option<&'static Library> {
    let (nvrtc, path) = load(&suitable("libnvrtc"))?;
    let neighbours = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    for file in neighbours.filter(|file| file.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so.")) {
        keep(&file.path());
    }
    Some(nvrtc)
}

pub(super) fn nvrtc() -> Result<&'static Library> {
    static NVRTC: OnceLock<Option<&Library>> = OnceLock::new();
    NVRTC.get_or_init(load_nvrtc).ok_or_else(|| {
        let (major, wheel) = match driver_version() {
            Ok([major @ ..12, minor]) => {
                return Error::Missing(format!("the NVIDIA driver is for CUDA {major}.{minor}, and 12 is needed"));
            }
            Ok([12, _]) => (12, "nvidia-cuda-nvrtc-cu12"),
            _ => (13, "nvidia-cuda-nvrtc==13.0.*"),
        };
        Error::Missing(format!(
            "NVRTC {major}, which compiles CUDA kernels, is not found: install the CUDA toolkit, or \
             `pip install '{wheel}'` and set {FOLDERS_VARIABLE} to the folder of libnvrtc.so.{major}"
        ))
    })
}

pub(super) fn cublas() -> Option<&'static Library> {
    Some(load(&suitable("libcublas"))?.0)
}

pub(super) fn cudnn() -> Option<&'static Library> {
    Some(load(&["libcudnn.so.9".into()])?.0)
}
