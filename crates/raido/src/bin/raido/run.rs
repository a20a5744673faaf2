//! `raido run` and executables: read the arguments, call an entry point, write the results.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser};
use raido::device::Api;
use raido::value::Reader;
use raido::{
    Error, GpuSettings, Instance, Interface, Object, Options, Settings, Signature, Value, release_executable_pages,
};

use crate::compile::{Backend, CompilerFlags};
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
    profile: bool,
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
    /// List the tuning parameters, and stop
    #[arg(long)]
    print_params: bool,
    #[command(flatten)]
    instance: InstanceFlags,
}

impl Executable {
    pub fn execute(&self, object: Object) -> Result<(), Error> {
        release_executable_pages();
        let settings = self.instance.settings(object.interface(), object.gpu())?;
        if let Some(api) = object.gpu().filter(|_| self.instance.gpu.list_devices) {
            return list_devices(api);
        }
        let instance = Instance::native(&object, settings)?;
        drop(object);
        self.drive(instance)
    }

    fn drive(&self, mut instance: Instance) -> Result<(), Error> {
        if self.print_params {
            return instance.interface().tunables.iter().try_for_each(|name| print(format!("{name} (user)\n")));
        }
        let signature = instance.interface().find(&self.entry_point)?.1.clone();
        let times_file =
            self.write_runtime_to.as_deref().map(|path| create(path).map(|file| (file, path))).transpose()?;
        release_executable_pages();
        let arguments = read_arguments(&signature)?;
        release_executable_pages();
        let mut times = Vec::new();
        // A GPU's kernels are built in the first run, which therefore cannot be the one that is timed.
        let runs = self.runs.or((times_file.is_some() && instance.device().is_some()).then_some(1));
        for _ in 0..runs.unwrap_or(0) {
            let copy = |(value, consumed): (&Value, bool)| if consumed { value.duplicate() } else { Ok(value.clone()) };
            let arguments = arguments.iter().zip(signature.consumes()).map(copy).collect::<Result<_, _>>()?;
            times.push(self.call(&mut instance, arguments)?.1);
        }
        let (results, took) = self.call(&mut instance, arguments)?;
        times.push(took);
        release_executable_pages();
        if let Some((mut file, path)) = times_file {
            let mut after_warm_up = times.iter().skip(usize::from(runs.is_some()));
            let written = after_warm_up.try_for_each(|took| writeln!(file, "{}", took.as_micros()));
            written.and_then(|()| file.flush()).map_err(Error::writing(path))?;
        }
        match &self.image {
            Some(path) => save_image(&results, path),
            None if self.no_print_result => Ok(()),
            None => write_results(&results, self.binary_output).map_err(cannot_print),
        }
    }

    fn call(&self, instance: &mut Instance, arguments: Vec<Value>) -> Result<(Vec<Value>, Duration), Error> {
        let before = instance.device().map(|device| (device, device.counts()));
        let (results, took) = instance.call_timed(&self.entry_point, arguments)?;
        if self.instance.log || self.instance.profile {
            note(format!("{} took {} us", self.entry_point, took.as_micros()));
            if let Some((device, before)) = before {
                let counts: Vec<_> =
                    (device.counts() - before).named().map(|(name, count)| format!("{name}={count}")).collect();
                note(format!("{device}: {}", counts.join(" ")));
            }
        }
        Ok((results, took))
    }
}

fn create(path: &Path) -> Result<BufWriter<File>, Error> {
    File::create(path).map(BufWriter::new).map_err(Error::writing(path))
}

/// A standard stream without the library's line buffering.
fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

fn read_arguments(signature: &Signature) -> Result<Vec<Value>, Error> {
    if signature.inputs().next().is_none() {
        return Ok(Vec::new());
    }
    let input = unbuffered(io::stdin()).map_err(Error::reading(Path::new("the standard input")))?;
    if io::IsTerminal::is_terminal(&input) {
        let params: Vec<_> =
            signature.params.iter().map(|slot| format!("({}: {})", slot.name, slot.source_type)).collect();
        note(format!("Type the arguments {}, and then Ctrl-D.", params.join(" ")));
    }
    Ok(Reader::from_file(input, "<stdin>").read_exactly(signature.inputs())?)
}

fn write_results(results: &[Value], binary: bool) -> io::Result<()> {
    let mut output = BufWriter::new(unbuffered(io::stdout())?);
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
    picture.write_png(&mut png).and_then(|()| std::fs::write(path, png)).map_err(Error::writing(path))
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
        interface.find(entry)?;
        program.entries.retain(|other| other.name == *entry);
        self.executable.drive(match self.interpret {
            true => Instance::interpreted(program, &Options { tuned: self.optimised, ..options }, settings)?,
            false => Instance::native(&raido::build(program, &options)?, settings)?,
        })
    }
}
