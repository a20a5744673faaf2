//! How programs are lowered for a device and watched on it, as flags and the environment choose.

use std::path::PathBuf;

use raido_gpu::Options;

use crate::{Api, Device, Error, Result};

/// The threads that one multiprocessor of a recent GPU keeps in flight.
const THREADS_PER_UNIT: usize = 2048;
const GROUP_SIZES: std::ops::RangeInclusive<usize> = 16..=1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// The most threads in a group. It is capped to the device's limit, and rounded down to a power of two.
    pub group_size: Option<usize>,
    /// How many threads keep the device busy, which decides between the strategies for nested loops.
    pub threads: Option<usize>,
    /// Whether long scans take one pass. OpenCL does not promise the progress that this relies on.
    pub single_pass_scan: bool,
    /// Whether Raido's own kernels multiply matrices even where there is cuBLAS.
    pub no_library: bool,
    /// Whether convolutions on CUDA go through cuDNN, where it is installed.
    pub cudnn: bool,
    /// Further options for NVRTC or for OpenCL's compiler.
    pub compiler_options: Vec<String>,
    /// Whether each launch is timed, waited for, and reported on standard error.
    pub trace: bool,
    /// A folder that gets the text of each kernel that is launched, in both dialects.
    pub dump: Option<PathBuf>,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let count = |name| {
            let parse = |text: std::ffi::OsString| {
                let wrong = || Error::Setting(format!("{name} is `{}`, which is not a count", text.display()));
                text.to_string_lossy().trim().parse().map_err(|_| wrong())
            };
            variable(name).map(parse).transpose()
        };
        let flag = |name| variable(name).is_some_and(|value| value != "0");
        Ok(Self {
            group_size: count("RAIDO_GPU_GROUP_SIZE")?,
            threads: count("RAIDO_GPU_THREADS")?,
            single_pass_scan: flag("RAIDO_GPU_SINGLE_PASS"),
            no_library: flag("RAIDO_GPU_NO_LIBRARY"),
            cudnn: flag("RAIDO_GPU_CUDNN"),
            compiler_options: Vec::new(),
            trace: flag("RAIDO_GPU_TRACE"),
            dump: variable("RAIDO_GPU_DUMP").map(PathBuf::from),
        })
    }

    /// Sets the size of a group, and how many groups keep the device busy, where they are given.
    pub fn set_grid(&mut self, api: Api, group_size: Option<usize>, groups: Option<usize>) -> Result<()> {
        self.group_size = group_size.or(self.group_size);
        let group_size = self.options(api, None)?.group_size;
        self.threads = groups.map(|groups| groups.saturating_mul(group_size)).or(self.threads);
        Ok(())
    }

    /// The lowering's options for a device, or without one for a large GPU of that API.
    pub fn options(&self, api: Api, device: Option<Device>) -> Result<Options> {
        let defaults = Options::default();
        let properties = device.map(Device::properties);
        let group_size = self.group_size.unwrap_or(defaults.group_size);
        let group_size = properties.map_or(group_size, |device| group_size.min(device.max_group_size));
        if group_size < *GROUP_SIZES.start() {
            return Err(Error::Setting(format!(
                "a group has at least {} threads, not {group_size}",
                GROUP_SIZES.start()
            )));
        }
        let group_size = 1 << group_size.min(*GROUP_SIZES.end()).ilog2();
        let threads = self.threads.or(properties.map(|device| device.compute_units * THREADS_PER_UNIT));
        Ok(Options {
            group_size,
            threads: threads.unwrap_or(defaults.threads).clamp(group_size, 1 << 30),
            shared_bytes: properties.map_or(usize::MAX, |device| device.local_bytes).min(defaults.shared_bytes),
            // cuBLAS has no bf16 products before compute capability 8.0.
            library: api == Api::Cuda
                && !self.no_library
                && properties.is_none_or(|device| device.capability >= Some(80)),
            single_pass_scan: self.single_pass_scan,
        })
    }
}
