//! Loads a compiled program into this process.

use std::fs::File;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libloading::os::unix::{Library as Handle, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

use crate::{Error, abi};

pub struct Library {
    handle: Handle,
    _maths: Handle,
}

/// A function of a loaded library.
#[derive(Clone, Copy)]
pub struct EntryPoint<'a> {
    pub(crate) function: abi::Entry,
    library: PhantomData<&'a Library>,
}

impl Library {
    /// Loads a shared object from memory, so that the bytes that were checked are the bytes that run.
    /// Where `RAIDO_KEEP` names a folder it goes through a file there, for profilers and debuggers to find.
    ///
    /// # Safety
    /// `object` was built by a [`crate::Compiler`] from code that keeps to `abi.h` and suits this processor.
    pub unsafe fn load(object: &[u8]) -> Result<Self, Error> {
        let written = match std::env::var_os("RAIDO_KEEP").filter(|folder| !folder.is_empty()) {
            Some(folder) => kept_file(Path::new(&folder), object),
            None => memory_file(object),
        };
        let (_file, path) = written.map_err(|error| Error::Load(error.to_string()))?;
        let open = |path: &Path, scope| {
            // SAFETY: neither the C library nor generated code runs anything harmful when it is loaded.
            unsafe { Handle::open(Some(path), RTLD_NOW | scope) }.map_err(|error| Error::Load(error.to_string()))
        };
        // Objects are linked against no library, which halves the linker's time; their symbols are found here.
        let maths = open(Path::new("libm.so.6"), RTLD_GLOBAL)?;
        Ok(Self { handle: open(&path, RTLD_LOCAL)?, _maths: maths })
    }

    pub fn entry(&self, index: usize) -> Result<EntryPoint<'_>, Error> {
        // SAFETY: `abi.h` gives the symbol this type.
        let symbol = unsafe { self.handle.get::<abi::Entry>(format!("rd_entry_{index}").as_bytes()) };
        let function = *symbol.map_err(|error| Error::Load(error.to_string()))?;
        Ok(EntryPoint { function, library: PhantomData })
    }

    /// The address of a symbol, which is valid while the library is loaded.
    pub fn address(&self, name: &str) -> Result<*mut std::ffi::c_void, Error> {
        // SAFETY: the symbol is only taken as an address.
        let symbol = unsafe { self.handle.get::<*mut std::ffi::c_void>(name.as_bytes()) };
        Ok(*symbol.map_err(|error| Error::Load(error.to_string()))?)
    }
}

fn memory_file(object: &[u8]) -> io::Result<(File, PathBuf)> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"raido".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and ours alone.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(object)?;
    // The loader knows a library by its path, and the descriptor is closed and reused. So each load spells the
    // path in a way of its own.
    static LOADS: AtomicU64 = AtomicU64::new(0);
    let spelling = format!("{:b}", LOADS.fetch_add(1, Relaxed)).replace('1', "./").replace('0', "/");
    let path = format!("/proc/self/fd/{spelling}{}", file.as_raw_fd());
    Ok((file, path.into()))
}

fn kept_file(folder: &Path, object: &[u8]) -> io::Result<(File, PathBuf)> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().prefix("raido-").suffix(".so").tempfile_in(folder)?;
    file.write_all(object)?;
    Ok(file.keep()?)
}
