//! The flags that set up an instance of a program, whatever is then called.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use raido::device::Api;
use raido::{Error, GpuSettings, Instance, Interface, Settings};

use super::gpu::{GpuFlags, list_devices};
use crate::streams::{note, print};

#[derive(Args)]
pub struct InstanceFlags {
    /// How many threads to use; below 1, one for each processor
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    num_threads: Option<i32>,
    /// Set a tuning parameter
    #[arg(long, value_name = "NAME=INT", value_parser = assignment)]
    param: Vec<(String, i64)>,
    /// Read NAME=INT lines that set tuning parameters
    #[arg(long, value_name = "FILE")]
    pub tuning: Option<PathBuf>,
    /// Log each call's time to standard error, and on a GPU its launches and transfers
    #[arg(short = 'L', long)]
    log: bool,
    /// The same, and on a GPU wait for each kernel and log its time
    #[arg(short = 'P', long, short_alias = 'D', alias = "debugging")]
    pub profile: bool,
    /// List the tuning parameters, and stop
    #[arg(long)]
    print_params: bool,
    /// Accepted and ignored: an executable has nothing to keep between runs
    #[arg(long, value_name = "FILE", hide = true)]
    cache_file: Option<PathBuf>,
    #[command(flatten)]
    pub gpu: GpuFlags,
}

fn assignment(text: &str) -> Result<(String, i64), String> {
    let parts =
        text.split_once('=').and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)));
    parts.ok_or_else(|| format!("expected NAME=INT, but found `{text}`"))
}

impl InstanceFlags {
    /// Prints the list that a flag asks for, and says whether there is one.
    pub fn print_listings(&self, interface: &Interface, api: Option<Api>) -> Result<bool, Error> {
        match api.filter(|_| self.gpu.list_devices) {
            Some(api) => list_devices(api)?,
            None if self.print_params => {
                interface.tunables.iter().try_for_each(|name| print(format!("{name} (user)\n")))?
            }
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Makes a call of `entry`, and logs it if that is asked for.
    pub fn logged<T>(
        &self,
        instance: &mut Instance,
        entry: &str,
        call: impl FnOnce(&mut Instance) -> Result<(T, Duration), Error>,
    ) -> Result<(T, Duration), Error> {
        let before = instance.device().map(|device| (device, device.counts()));
        let (results, took) = call(instance)?;
        if self.log || self.profile {
            note(format!("{entry} took {} us", took.as_micros()));
            if let Some((device, before)) = before {
                let counts: Vec<_> =
                    (device.counts() - before).named().map(|(name, count)| format!("{name}={count}")).collect();
                note(format!("{device}: {}", counts.join(" ")));
            }
        }
        Ok((results, took))
    }

    pub fn gpu_settings(&self, api: Option<Api>) -> Result<GpuSettings, Error> {
        self.gpu.settings(api, self.profile)
    }

    /// `api` is that of the program, unless it is for the CPU.
    pub fn settings(&self, interface: &Interface, api: Option<Api>) -> Result<Settings, Error> {
        let mut tuning = self.tuning.as_deref().map_or_else(|| Ok(HashMap::new()), read_tuning)?;
        tuning.extend(self.param.iter().cloned());
        if let Some(name) = tuning.keys().filter(|&name| !interface.tunables.contains(name)).min() {
            return Err(Error::Usage(format!("there is no tuning parameter `{name}`; --print-params lists them")));
        }
        let threads = self.num_threads.map(|threads| usize::try_from(threads).unwrap_or(0));
        Ok(Settings { threads, tuning, gpu: self.gpu_settings(api)? })
    }
}

fn read_tuning(path: &Path) -> Result<HashMap<String, i64>, Error> {
    let text = std::fs::read_to_string(path).map_err(Error::reading(path))?;
    let lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let parse = |(line, number)| {
        assignment(line).map_err(|message| Error::Usage(format!("{}:{number}: {message}", path.display())))
    };
    lines.map(parse).collect()
}
