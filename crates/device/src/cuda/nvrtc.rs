//! Compiles CUDA source with NVRTC, which needs neither a GPU nor its driver.

use std::ffi::{CString, c_char};

use cudarc::nvrtc::result::{compile_program, create_program};
use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};

use super::libraries;
use crate::error::Doing;
use crate::{Error, Result};

/// Floats are not fused, and divisions and roots are rounded correctly, as they are by default.
const OPTIONS: [&str; 3] = ["--fmad=false", "--disable-warnings", "--ptxas-options=--verbose"];

pub struct Compiled {
    /// Machine code, which the driver loads without compiling it again.
    pub cubin: Vec<u8>,
    pub ptx: String,
    /// It has the assembler's account of registers and spills.
    pub log: String,
}

struct Program(nvrtcProgram);

impl Program {
    /// One of the things that NVRTC gives by its size and then its contents.
    fn output(
        &self,
        size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        contents: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut length = 0;
        // SAFETY: the program is alive, and this writes one size.
        unsafe { size(self.0, &mut length) }.result().doing("measure NVRTC's output")?;
        let mut bytes = vec![0_u8; length];
        // SAFETY: this writes that many bytes.
        unsafe { contents(self.0, bytes.as_mut_ptr().cast()) }.result().doing("give NVRTC's output")?;
        Ok(bytes)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is not used again.
        unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
    }
}

/// What a cubin depends on, besides its source.
pub(super) fn identity(capability: u32) -> Result<String> {
    libraries::require_nvrtc()?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: it writes two integers.
    unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result().doing("tell NVRTC's version")?;
    Ok(format!("NVRTC {major}.{minor} sm_{capability} {}", OPTIONS.join(" ")))
}

/// `capability` is that of the GPU, such as 90 for `sm_90`.
pub fn compile(source: &str, capability: u32) -> Result<Compiled> {
    libraries::require_nvrtc()?;
    let source = CString::new(source).doing("take a kernel's source")?;
    let program = Program(create_program(&source, None).doing("take a kernel's source")?);
    let architecture = format!("--gpu-architecture=sm_{capability}");
    // SAFETY: the program is alive, and has not been compiled.
    let outcome = unsafe { compile_program(program.0, &[&OPTIONS[..], &[&architecture]].concat()) };
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned();
    let log = text(program.output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog)?);
    if let Err(cause) = outcome {
        return Err(Error::Rejected(format!("{cause} for sm_{capability}\n{log}")));
    }
    let ptx = text(program.output(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX)?);
    Ok(Compiled { cubin: program.output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN)?, ptx, log })
}
