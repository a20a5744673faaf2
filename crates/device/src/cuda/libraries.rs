//! Finds NVIDIA's libraries. cudarc panics at a call into one that is absent, so each is looked for first.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, Result};

/// Names the folder of NVRTC and cuBLAS, such as `site-packages/nvidia/cu13/lib` for NVIDIA's wheels.
const FOLDER_VARIABLE: &str = "RAIDO_CUDA_LIBRARIES";

/// Loads a library for good, from the folders that may hold it or else from the system's. The dynamic linker
/// then knows it by its file's name, which is one that cudarc asks for.
fn load(names: &[&str]) -> Option<(&'static Library, PathBuf)> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let toolkits = ["CUDA_HOME", "CUDA_ROOT", "CUDA_PATH"].into_iter().filter_map(variable);
    let folders = (variable(FOLDER_VARIABLE).into_iter())
        .chain(toolkits.map(|toolkit| toolkit.join("lib64")))
        .chain([PathBuf::new(), PathBuf::from("/usr/local/cuda/lib64")]);
    let mut paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    paths.find_map(|path| Some((keep(&path)?, path)))
}

fn keep(path: &Path) -> Option<&'static Library> {
    // SAFETY: it is one of NVIDIA's libraries, whose initialisers ask nothing of the caller.
    Some(Box::leak(Box::new(unsafe { Library::new(path) }.ok()?)))
}

/// NVRTC opens a second library by name alone, and does not look beside itself for it.
fn load_nvrtc() -> bool {
    let Some((_, nvrtc)) = load(&["libnvrtc.so.13", "libnvrtc.so.12"]) else { return false };
    let neighbours = nvrtc.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    for file in neighbours.filter(|file| file.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so.")) {
        keep(&file.path());
    }
    true
}

pub(super) fn require_driver() -> Result<()> {
    static IS_PRESENT: OnceLock<bool> = OnceLock::new();
    let missing = || Error::Missing("the NVIDIA driver is not installed: libcuda.so.1 is not found".into());
    IS_PRESENT.get_or_init(|| load(&["libcuda.so.1"]).is_some()).then_some(()).ok_or_else(missing)
}

pub(super) fn require_nvrtc() -> Result<()> {
    static IS_PRESENT: OnceLock<bool> = OnceLock::new();
    let missing = || {
        Error::Missing(format!(
            "NVRTC, which compiles CUDA kernels, is not found: install the CUDA toolkit, or \
             `pip install 'nvidia-cuda-nvrtc==13.0.*'` and set {FOLDER_VARIABLE} to the folder of libnvrtc.so.13"
        ))
    };
    IS_PRESENT.get_or_init(load_nvrtc).then_some(()).ok_or_else(missing)
}

pub(super) fn has_cublas() -> bool {
    load(&["libcublas.so.13", "libcublas.so.12"]).is_some()
}

pub(super) fn cudnn() -> Option<&'static Library> {
    load(&["libcudnn.so.9"]).map(|(library, _)| library)
}
