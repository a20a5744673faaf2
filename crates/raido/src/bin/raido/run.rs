//! `raido run` and executables: read the arguments, call an entry point, write the results.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser};
use raido::device::Api;
use raido::{
    Error, GpuSettings, Instance, Interface, Object, Options, Settings, Signature, Value, release_executable_pages,
};
use raido_runtime::{Replacement, replace_file};
use serde::{Deserialize, Serialize};

use crate::compile::{Backend, CompilerFlags};
use crate::data::{standard_input, standard_output};
use crate::gpu::{GpuFlags, list_devices};
use crate::{cannot_print, note, print};

/// The flags that set up an instance, whatever is then called.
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
    gpu: GpuFlags,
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

/// The flags by which a tool hands options to the compiler and the program.
#[derive(Args, Serialize, Deserialize)]
pub struct PassFlags {
    /// Give this option to each program, such as --num-threads=7
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pass_option: Vec<String>,
    /// Give this option to the compiler, such as --safe
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pass_compiler_option: Vec<String>,
    /// Accepted and ignored: this very command is the compiler
    #[arg(long, value_name = "PROGRAM", hide = true)]
    futhark: Option<String>,
    /// Accepted and ignored: there is one cache for all programs
    #[arg(long, value_name = "EXTENSION", hide = true)]
    cache_extension: Option<String>,
}

/// What those options may hold.
#[derive(Parser)]
#[command(name = "--pass-option", no_binary_name = true, args_override_self = true)]
pub struct Passed {
    #[command(flatten)]
    pub instance: InstanceFlags,
    #[command(flatten)]
    pub compiler: CompilerFlags,
}

impl PassFlags {
    pub fn parse(&self) -> Result<Passed, Error> {
        Passed::try_parse_from(self.pass_option.iter().chain(&self.pass_compiler_option)).map_err(|message| {
            let message = message.to_string();
            let reason = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
            Error::Usage(format!("in the options to pass on: {reason}"))
        })
    }
}

/// Runs the Futhark program that is compiled into this file, on the values on standard input.
#[derive(Parser)]
#[command(name = "program", args_override_self = true)]
pub struct Executable {
    /// The entry point to run
    #[arg(short, long, value_name = "NAME", default_value = "main")]
    entry_point: String,
    /// Write the results in the binary format
    #[arg(short, long)]
    binary_output: bool,
    /// Do not write the results
    #[arg(short, long)]
    no_print_result: bool,
    /// Save the result as a PNG: [h][w]u32 (0xRRGGBB), [h][w]u8, [h][w][3]u8 or [h][w][4]u8
    #[arg(long, value_name = "FILE", conflicts_with = "binary_output")]
    image: Option<PathBuf>,
    /// Run this many times, after one more to warm up
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Write the microseconds that each run takes
    #[arg(short = 't', long, value_name = "FILE")]
    write_runtime_to: Option<PathBuf>,
    #[command(flatten)]
    instance: InstanceFlags,
}

impl Executable {
    pub fn execute(&self, object: Object) -> Result<(), Error> {
        release_executable_pages();
        let settings = self.instance.settings(object.interface(), object.gpu())?;
        if self.instance.print_listings(object.interface(), object.gpu())? {
            return Ok(());
        }
        let instance = Instance::native(&object, settings)?;
        drop(object);
        self.drive(instance)
    }

    fn drive(&self, mut instance: Instance) -> Result<(), Error> {
        let signature = instance.interface().find(&self.entry_point)?.1.clone();
        // A path that cannot be written is found out before the waiting.
        let times_file = self.write_runtime_to.as_deref();
        times_file.iter().try_for_each(|path| Replacement::of(path).map(drop).map_err(Error::writing(path)))?;
        release_executable_pages();
        let arguments = read_arguments(&signature)?;
        release_executable_pages();
        let mut times = Vec::new();
        // A GPU's kernels are built in the first run, which therefore cannot be the one that is timed.
        let runs = self.runs.or((times_file.is_some() && instance.device().is_some()).then_some(1));
        for _ in 0..runs.unwrap_or(0) {
            times.push(self.call(&mut instance, copy_arguments(&arguments, &signature)?)?.1);
        }
        let (results, took) = self.call(&mut instance, arguments)?;
        times.push(took);
        release_executable_pages();
        if let Some(path) = times_file {
            let after_warm_up = times.iter().skip(usize::from(runs.is_some()));
            let lines: String = after_warm_up.map(|took| format!("{}\n", took.as_micros())).collect();
            replace_file(path, lines).map_err(Error::writing(path))?;
        }
        match &self.image {
            Some(path) => save_image(&results, path),
            None if self.no_print_result => Ok(()),
            None => write_results(&results, self.binary_output, standard_output()?).map_err(cannot_print),
        }
    }

    fn call(&self, instance: &mut Instance, arguments: Vec<Value>) -> Result<(Vec<Value>, Duration), Error> {
        self.instance.logged(instance, &self.entry_point, |instance| instance.call_timed(&self.entry_point, arguments))
    }
}

pub fn read_arguments(signature: &Signature) -> Result<Vec<Value>, Error> {
    if signature.inputs().next().is_none() {
        return Ok(Vec::new());
    }
    let params: Vec<_> = signature.params.iter().map(|slot| format!("({}: {})", slot.name, slot.source_type)).collect();
    Ok(standard_input(&format!("the arguments {}", params.join(" ")))?.read_exactly(signature.inputs())?)
}

/// The arguments for one of several runs, each of which may consume some.
pub fn copy_arguments(arguments: &[Value], signature: &Signature) -> Result<Vec<Value>, Error> {
    let copy = |(value, consumed): (&Value, bool)| if consumed { value.duplicate() } else { Ok(value.clone()) };
    // One too many is left for the call to refuse.
    arguments.iter().zip(signature.consumes().chain(std::iter::repeat(false))).map(copy).collect()
}

fn write_results(results: &[Value], binary: bool, mut output: impl Write) -> io::Result<()> {
    for value in results {
        if binary { value.write_binary(&mut output) } else { value.write_text(&mut output) }?;
        writeln!(output)?;
    }
    output.flush()
}

fn save_image(results: &[Value], path: &Path) -> Result<(), Error> {
    let [picture] = results else {
        return Err(Error::Usage(format!("--image needs one result, but there are {}", results.len())));
    };
    let mut png = Vec::new();
    picture.write_png(&mut png).and_then(|()| replace_file(path, png)).map_err(Error::writing(path))
}

#[derive(Args)]
pub struct Run {
    /// The program
    file: PathBuf,
    /// The back end to compile with
    #[arg(long, default_value = "multicore", conflicts_with = "interpret")]
    backend: Backend,
    /// Use the evaluator, which is slow but needs no C compiler
    #[arg(short, long)]
    interpret: bool,
    /// With --interpret, optimise the program first
    #[arg(long, requires = "interpret")]
    optimised: bool,
    #[command(flatten)]
    executable: Executable,
    #[command(flatten)]
    flags: CompilerFlags,
}

impl Run {
    pub fn execute(self) -> Result<(), Error> {
        let options = self.flags.options(self.backend)?;
        if let Some(api) = options.gpu.filter(|_| self.executable.instance.gpu.list_devices) {
            return list_devices(api);
        }
        let entry = &self.executable.entry_point;
        let mut program = self.flags.load(&self.file, &[])?;
        let interface = Interface::of(&program);
        let settings = self.executable.instance.settings(&interface, options.gpu)?;
        if self.executable.instance.print_listings(&interface, options.gpu)? {
            return Ok(());
        }
        interface.find(entry)?;
        program.entries.retain(|other| other.name == *entry);
        self.executable.drive(match self.interpret {
            true => Instance::interpreted(program, &Options { tuned: self.optimised, ..options }, settings)?,
            false => Instance::native(&raido::build(program, &options)?, settings)?,
        })
    }
}
