//! Compiles the CUDA kernels that `RAIDO_GPU_DUMP` has collected, and reads off what decides their speed.

use std::path::{Path, PathBuf};

use raido::Error;
use raido::device::nvrtc;
use serde::Serialize;

#[derive(Serialize)]
pub struct Kernel {
    file: PathBuf,
    strategy: String,
    capability: u32,
    registers: usize,
    spilled_bytes: usize,
    has_wide_loads: bool,
}

/// The number before a phrase of the assembler's log.
fn figure(log: &str, phrase: &str) -> Option<usize> {
    log.split_once(phrase)?.0.split_whitespace().next_back()?.parse().ok()
}

/// Whether a line of PTX loads 16 bytes of global memory.
fn is_wide_load(line: &str) -> bool {
    let is_wide = |load: &str| {
        [(".v4.", "32"), (".v2.", "64")].iter().any(|(lanes, bits)| load.contains(lanes) && load.ends_with(bits))
    };
    line.split_whitespace().any(|word| word.starts_with("ld.global") && is_wide(word))
}

fn kernel(file: &Path, capability: u32) -> Result<Kernel, Error> {
    let source = std::fs::read_to_string(file).map_err(Error::reading(file))?;
    let strategy = source.lines().next().unwrap_or_default().trim_start_matches("// ").to_owned();
    let complain = |cause: &dyn std::fmt::Display| Error::Usage(format!("{} ({strategy}): {cause}", file.display()));
    let nvrtc::Compiled { ptx, log, .. } = nvrtc::compile(&source, capability).map_err(|cause| complain(&cause))?;
    let read =
        |phrase| figure(&log, phrase).ok_or_else(|| complain(&format!("there is no `{phrase}` in the log\n{log}")));
    let registers = read(" registers")?;
    let spilled_bytes = read(" bytes spill stores")?;
    let has_wide_loads = ptx.lines().any(is_wide_load);
    Ok(Kernel { file: file.to_owned(), strategy, capability, registers, spilled_bytes, has_wide_loads })
}

/// It is an error if one does not compile.
pub fn folder(folder: &Path, capabilities: &[u32]) -> Result<Vec<Kernel>, Error> {
    let entries = folder.read_dir().map_err(Error::reading(folder))?.flatten().map(|entry| entry.path());
    let files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|extension| extension == "cu")).collect();
    std::thread::scope(|scope| {
        let compile = |&capability| {
            let files = &files;
            scope.spawn(move || files.iter().map(|file| kernel(file, capability)).collect::<Vec<_>>())
        };
        let threads: Vec<_> = capabilities.iter().map(compile).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("compiling does not panic")).collect()
    })
}
