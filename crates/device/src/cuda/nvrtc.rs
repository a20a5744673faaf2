//! Compiles CUDA source with NVRTC, which needs neither a GPU nor its driver.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

use super::libraries::{self, call};
use crate::error::Doing;
use crate::{Error, Result};

/// Floats are not fused, and divisions and roots are rounded correctly, as they are by default.
const OPTIONS: [&str; 3] = ["--fmad=false", "--disable-warnings", "--ptxas-options=--verbose"];

/// Of Raido's options, only the architecture can be one that NVRTC does not know.
const INVALID_OPTION: c_int = 5;

pub struct Compiled {
    /// Machine code, which the driver loads without compiling it again.
    pub cubin: Vec<u8>,
    pub ptx: String,
    /// It has the assembler's account of registers and spills.
    pub log: String,
}

fn check(library: &Library, status: c_int) -> Result<()> {
    libraries::check(library, "nvrtcGetErrorString", status, "use NVRTC")
}

struct Program {
    library: &'static Library,
    raw: *mut c_void,
}

impl Program {
    fn new(source: &str) -> Result<Self> {
        let library = libraries::nvrtc()?;
        let source = CString::new(source).doing("take a kernel's source")?;
        let mut raw = null_mut();
        // SAFETY: those are the function's parameters. It copies the source, which has no name and no headers.
        let status = unsafe {
            call!(
                library, "nvrtcCreateProgram",
                &raw mut raw => *mut *mut c_void, source.as_ptr() => *const c_char, null() => *const c_char,
                0 => c_int, null() => *const *const c_char, null() => *const *const c_char,
            )
        };
        check(library, status).map(|()| Self { library, raw })
    }

    /// One of the things that NVRTC gives by its size and then its contents.
    fn output(&self, name: &str) -> Result<Vec<u8>> {
        let (&Self { library, raw }, mut length) = (self, 0);
        // SAFETY: the program is alive. The first call writes one size, and the second that many bytes.
        unsafe {
            let measure = format!("nvrtcGet{name}Size");
            check(library, call!(library, measure, raw => *mut c_void, &raw mut length => *mut usize))?;
            let give = format!("nvrtcGet{name}");
            let mut bytes = vec![0; length];
            check(library, call!(library, give, raw => *mut c_void, bytes.as_mut_ptr() => *mut u8)).map(|()| bytes)
        }
    }

    fn text(&self, name: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(name)?).trim_end_matches('\0').to_owned())
    }

    fn destroy(&mut self) -> Result<c_int> {
        // SAFETY: the program is alive, and is not used again.
        Ok(unsafe { call!(self.library, "nvrtcDestroyProgram", &raw mut self.raw => *mut *mut c_void) })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = self.destroy();
    }
}

/// What a cubin depends on, besides its source.
pub(super) fn identity(capability: u32, further: &[String]) -> Result<String> {
    Ok(format!("{} {}", version()?, options(capability, further).join(" ")))
}

/// NVRTC refuses an option that is given twice, so one of ours gives way to the user's.
fn options(capability: u32, further: &[String]) -> Vec<String> {
    let name = |option: &str| option.trim_start_matches('-').split('=').next().map(str::to_owned);
    let ours = OPTIONS.into_iter().filter(|ours| further.iter().all(|theirs| name(theirs) != name(ours)));
    let architecture = format!("--gpu-architecture=sm_{capability}");
    ours.map(str::to_owned).chain(further.iter().cloned()).chain([architecture]).collect()
}

fn version() -> Result<String> {
    let library = libraries::nvrtc()?;
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: it writes two integers.
    let status = unsafe { call!(library, "nvrtcVersion", &raw mut major => *mut c_int, &raw mut minor => *mut c_int) };
    check(library, status).map(|()| format!("NVRTC {major}.{minor}"))
}

/// `capability` is that of the GPU, such as 90 for `sm_90`.
pub fn compile(source: &str, capability: u32) -> Result<Compiled> {
    compile_with(source, capability, &[])
}

/// The same, with further options of the user's.
pub fn compile_with(source: &str, capability: u32, further: &[String]) -> Result<Compiled> {
    let program = Program::new(source)?;
    let options: Vec<String> = options(capability, further).into_iter().map(|option| option + "\0").collect();
    let options: Vec<*const u8> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the program is alive and has not been compiled, and each option ends in a zero.
    let status = unsafe {
        call!(
            program.library, "nvrtcCompileProgram",
            program.raw => *mut c_void, options.len() as c_int => c_int, options.as_ptr() => *const *const u8,
        )
    };
    if status == INVALID_OPTION && further.is_empty() {
        let (major, minor) = (capability / 10, capability % 10);
        return Err(Error::Missing(format!(
            "{} has no code for a GPU of compute capability {major}.{minor}",
            version()?
        )));
    }
    let log = program.text("ProgramLog")?;
    if status != 0 {
        return Err(Error::Rejected(format!("NVRTC's status is {status} for sm_{capability}\n{log}")));
    }
    Ok(Compiled { cubin: program.output("CUBIN")?, ptx: program.text("PTX")?, log })
}
