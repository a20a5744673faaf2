//! `raido run` and executables: read the arguments, call an entry point, write the results.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser};
use raido::{Error, Instance, Interface, Object, Options, Signature, Value, release_executable_pages};
use raido_runtime::{Replacement, replace_file};

use crate::flags::{Backend, CompilerFlags, InstanceFlags, list_devices};
use crate::streams::{cannot_print, standard_input, standard_output};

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
    /// Refused, with a word on where arguments come from
    #[arg(hide = true, allow_negative_numbers = true)]
    stray: Vec<String>,
    #[command(flatten)]
    instance: InstanceFlags,
}

impl Executable {
    pub fn execute(&self, object: Object) -> Result<(), Error> {
        self.refuse_stray_arguments()?;
        release_executable_pages();
        let settings = self.instance.settings(object.interface(), object.gpu())?;
        if self.instance.print_listings(object.interface(), object.gpu())? {
            return Ok(());
        }
        let instance = Instance::native(&object, settings)?;
        drop(object);
        self.drive(instance)
    }

    fn refuse_stray_arguments(&self) -> Result<(), Error> {
        let Some(first) = self.stray.first() else { return Ok(()) };
        Err(Error::Usage(format!("unexpected argument `{first}`: a program reads its arguments from standard input")))
    }

    fn drive(&self, mut instance: Instance) -> Result<(), Error> {
        let signature = instance.interface().find(&self.entry_point)?.1.clone();
        // A path that cannot be written is found out before the waiting.
        let times_file = self.write_runtime_to.as_deref();
        for path in times_file.into_iter().chain(self.image.as_deref()) {
            Replacement::of(path).map_err(Error::writing(path))?;
        }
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
        self.executable.refuse_stray_arguments()?;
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
