//! The flags that choose and set up a GPU, under Futhark's names.

use std::path::PathBuf;

use clap::Args;
use raido::device::Api;
use raido::{Error, GpuSettings};

use crate::streams::print;

const MODULE_FLAGS: [&str; 7] =
    ["dump-ptx", "dump-opencl", "dump-opencl-binary", "load-cuda", "load-ptx", "load-opencl", "load-opencl-binary"];

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "GPU options")]
pub struct GpuFlags {
    /// Use the first device whose name contains NAME, or for #K the Kth from zero
    #[arg(short, long, value_name = "NAME")]
    device: Option<String>,
    /// The same for the OpenCL platform
    #[arg(short, long, value_name = "NAME")]
    platform: Option<String>,
    /// List the devices, and stop
    #[arg(long)]
    pub list_devices: bool,
    /// The most threads in a group, held to the device's limit [default: 256]
    #[arg(long, alias = "default-thread-block-size", value_name = "N")]
    default_group_size: Option<usize>,
    /// How many groups keep the device busy
    #[arg(long, alias = "default-num-thread-blocks", value_name = "N")]
    default_num_groups: Option<usize>,
    /// How many threads keep the device busy, which decides how nested loops are run
    #[arg(long, value_name = "N", conflicts_with = "default_num_groups")]
    default_threshold: Option<usize>,
    /// Write the text of each kernel that is launched to this folder
    #[arg(long, value_name = "FOLDER")]
    dump_kernels: Option<PathBuf>,
    /// Give this option to the kernels' compiler, which is NVRTC or OpenCL's
    #[arg(long, visible_alias = "nvrtc-option", value_name = "OPTION", allow_hyphen_values = true)]
    build_option: Vec<String>,
    /// Accepted and ignored: a tile's size follows from its kernel
    #[arg(long, alias = "default-reg-tile-size", value_name = "N", hide = true)]
    default_tile_size: Option<usize>,
    /// Futhark's flags for saving or replacing its one module of kernels
    #[arg(long = "dump-cuda", aliases = MODULE_FLAGS, hide = true)]
    module_flag: Option<String>,
}

impl GpuFlags {
    /// `api` is that of the program, unless it is for the CPU.
    pub fn settings(&self, api: Option<Api>, trace: bool) -> Result<GpuSettings, Error> {
        if self.module_flag.is_some() {
            let flags = MODULE_FLAGS.join(", --");
            return Err(Error::Usage(format!("Raido has no --dump-cuda, --{flags}; --dump-kernels shows the kernels")));
        }
        let Some(api) = api else {
            let refusal = || Error::Usage("the GPU options are for the back ends cuda and opencl".to_owned());
            return (*self == Self::default()).then(GpuSettings::default).ok_or_else(refusal);
        };
        let mut lowering = raido::device::Settings::from_environment()?;
        lowering.set_grid(api, self.default_group_size, self.default_num_groups)?;
        lowering.threads = self.default_threshold.or(lowering.threads);
        lowering.dump = self.dump_kernels.clone().or(lowering.dump);
        lowering.compiler_options.clone_from(&self.build_option);
        lowering.trace |= trace;
        Ok(GpuSettings { platform: self.platform.clone(), device: self.device.clone(), lowering: Some(lowering) })
    }
}

pub fn list_devices(api: Api) -> Result<(), Error> {
    api.devices()?.iter().try_for_each(|device| {
        let number = device.number;
        let name = &device.name;
        let platform = &device.platform;
        let memory = device.memory_bytes >> 20;
        print(format_args!("#{number} {name} ({platform}; {} units, {memory} MiB)\n", device.compute_units))
    })
}
