//! Finds the functions of shared libraries, which stay loaded from then on.

use std::ffi::{CStr, CString, c_void};

/// The highest version that is tried of a library whose name has none.
const LATEST_VERSION: u32 = 40;

/// The address of a symbol in the named library, or else among what the process has loaded.
pub fn find(symbol: &str, library: Option<&str>) -> Result<u64, String> {
    let handle = library.map_or(Ok(libc::RTLD_DEFAULT), open)?;
    let name = CString::new(symbol).map_err(|cause| cause.to_string())?;
    // SAFETY: the handle is open, and the name is a C string.
    let address = unsafe { libc::dlsym(handle, name.as_ptr()) };
    match library {
        _ if !address.is_null() => Ok(address.expose_provenance() as u64),
        Some(library) => Err(format!("the library `{library}` has no `{symbol}`")),
        None => Err(format!("nothing that this process has loaded has `{symbol}`: name its library with `from:`")),
    }
}

/// `libm` is `libm.so.6`: the file without a version is for the linker, and is often absent or no library.
fn open(name: &str) -> Result<*mut c_void, String> {
    let versions = (0..=LATEST_VERSION).rev().map(|version| format!("{name}.so.{version}"));
    let mut others = std::iter::once(format!("{name}.so")).chain(versions);
    open_file(name).or_else(|cause| others.find_map(|file| open_file(&file).ok()).ok_or(cause))
}

fn open_file(file: &str) -> Result<*mut c_void, String> {
    let name = CString::new(file).map_err(|cause| cause.to_string())?;
    // SAFETY: the name is a C string, and so is the message that a failure leaves. The caller trusts the library.
    unsafe {
        match libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) {
            handle if handle.is_null() => {
                Err(format!("cannot load the library `{file}`: {}", CStr::from_ptr(libc::dlerror()).to_string_lossy()))
            }
            handle => Ok(handle),
        }
    }
}
