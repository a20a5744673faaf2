//! `raido explain`: what became of each loop of the source, or the code itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use raido::device::{Api, Settings, nvrtc};
use raido::ir::{Op, Origin, OriginId, Program};
use raido::{Error, Interface, LoopReport, Options};
use raido_gpu::{Placement, Schedule};

use crate::flags::{Backend, CompilerFlags};
use crate::streams::print;

const INDENT: &str = "    ";
const MADE_UP: &str = "a loop that the optimiser made";

#[derive(Clone, Copy, ValueEnum)]
enum Code {
    /// The intermediate representation
    Ir,
    /// One C file, complete in itself
    C,
    /// For a GPU, the text of each kernel
    Kernels,
    /// For CUDA, each kernel's PTX for sm_90, and its registers
    Ptx,
    /// For a GPU, the host's part in the intermediate representation
    Schedule,
}

#[derive(Args)]
pub struct Explain {
    /// The program
    file: PathBuf,
    /// Print the code instead
    #[arg(long, value_name = "CODE")]
    emit: Option<Code>,
    /// Only this entry point
    #[arg(short, long, value_name = "NAME")]
    entry_point: Option<String>,
    /// The back end to explain
    #[arg(long, default_value = "multicore")]
    backend: Backend,
    /// Neither optimise nor vectorise
    #[arg(long)]
    unoptimised: bool,
    #[command(flatten)]
    flags: CompilerFlags,
}

impl Explain {
    pub fn execute(self) -> Result<(), Error> {
        let options = Options { tuned: !self.unoptimised, ..self.flags.options(self.backend)? };
        let mut program = self.flags.load(&self.file, &[])?;
        if let Some(name) = &self.entry_point {
            Interface::of(&program).find(name)?;
            program.entries.retain(|entry| entry.name == *name);
        }
        let source_loops = source_loops(&program);
        raido::optimise(&mut program, &options)?;
        let writer = Writer { program: &program, main_file: &self.file.to_string_lossy() };
        let generate = || raido::generate(&program, &options, 1);
        let lower =
            |api| Ok::<_, Error>(raido_gpu::lower(&program, &Settings::from_environment()?.options(api, None)?));
        match (self.emit, options.gpu) {
            (Some(Code::Ir), _) => print(&program),
            (Some(Code::C), None) => print(format_args!("{}\n{}", raido::HEADER, generate().units.concat())),
            (Some(Code::Schedule), Some(api)) => print(lower(api)?.host),
            (Some(Code::Kernels), Some(api)) => print_kernels(&lower(api)?, api, Ok),
            (Some(Code::Ptx), Some(Api::Cuda)) => print_kernels(&lower(Api::Cuda)?, Api::Cuda, ptx),
            (Some(_), _) => Err(Error::Usage(format!("the back end {} has no such code", self.backend.name()))),
            (None, _) if source_loops.is_empty() => print("The program has no loops.\n"),
            (None, None) => {
                let loops = generate().loops;
                let origins = loops.iter().flat_map(|report| &report.origins);
                print(writer.outline(&loops, 0) + &writer.removed(source_loops, origins))
            }
            (None, Some(api)) => {
                let Schedule { host, placements, .. } = &lower(api)?;
                let writer = Writer { program: host, ..writer };
                let origins = placements.iter().flat_map(|place| &place.origins);
                print(writer.placements(placements) + &writer.removed(source_loops, origins))
            }
        }
    }
}

/// Prints what `show` makes of each kernel's text, in the form that large dense arrays get.
fn print_kernels(schedule: &Schedule, api: Api, show: fn(String) -> Result<String, Error>) -> Result<(), Error> {
    let mut sources = schedule.kernels().map(|kernel| kernel.source(api.into(), kernel.usual_variant()));
    sources.try_for_each(|source| print(show(source)? + "\n"))
}

fn ptx(source: String) -> Result<String, Error> {
    let compiled = nvrtc::compile(&source, 90)?;
    let log: String = compiled.log.lines().map(|line| format!("// {line}\n")).collect();
    let strategy = source.lines().next().unwrap_or_default();
    Ok(format!("{strategy}\n{log}{}", compiled.ptx))
}

/// The loops that the entry points can reach.
fn source_loops(program: &Program) -> BTreeSet<Origin> {
    let mut loops = BTreeSet::new();
    let mut reached: BTreeSet<_> = program.entries.iter().map(|entry| entry.function).collect();
    let mut pending: Vec<_> = reached.iter().copied().collect();
    while let Some(function) = pending.pop() {
        program[function].body.for_each_stmt(&mut |stmt| match &stmt.op {
            Op::Call(callee, _) if reached.insert(*callee) => pending.push(*callee),
            Op::Par(par) => loops.extend(par.origins.iter().map(|&origin| program[origin].clone())),
            Op::Loop(repeat) => loops.extend([program[repeat.origin].clone()]),
            _ => {}
        });
    }
    loops
}

struct Writer<'a> {
    program: &'a Program,
    /// Places in this file go without its name.
    main_file: &'a str,
}

impl Writer<'_> {
    /// The source loops that none of the `kept` ones stands for.
    fn removed<'o>(&self, mut source_loops: BTreeSet<Origin>, kept: impl Iterator<Item = &'o OriginId>) -> String {
        kept.for_each(|&origin| _ = source_loops.remove(&self.program[origin]));
        match source_loops.is_empty() {
            true => String::new(),
            false => format!("removed by the optimiser: {}\n", self.list(source_loops.iter())),
        }
    }

    /// Says where each loop runs, in source order.
    fn placements(&self, placements: &[Placement]) -> String {
        let describe = |Placement { origins, on_device, how }: &Placement| {
            let origins: BTreeSet<&Origin> = origins.iter().map(|&origin| &self.program[origin]).collect();
            let name = if origins.is_empty() { MADE_UP.to_owned() } else { self.list(origins.iter().copied()) };
            (
                origins.first().copied(),
                format!("{name}\n| on the {}: {how}\n", if *on_device { "device" } else { "CPU" }),
            )
        };
        placements.iter().map(describe).collect::<BTreeSet<_>>().into_iter().map(|(_, text)| text).collect()
    }

    /// Lists loops in source order, each above those within it. Inlining and differentiation
    /// make copies of a loop; those that fared alike are listed once.
    fn outline(&self, reports: &[LoopReport], level: usize) -> String {
        let mut copies: BTreeMap<(Option<&Origin>, String), usize> = BTreeMap::new();
        let mut rest = reports;
        while let [report, after @ ..] = rest {
            let within;
            (within, rest) = after.split_at(after.iter().take_while(|inner| inner.depth > report.depth).count());
            let origins: BTreeSet<&Origin> = report.origins.iter().map(|&origin| &self.program[origin]).collect();
            let main = report.origins.first().map(|&origin| &self.program[origin]);
            let fused = self.list(origins.into_iter().filter(|&origin| Some(origin) != main));
            let text = Self::facts(report, &fused, level) + &self.outline(within, level + 1);
            *copies.entry((main, text)).or_default() += 1;
        }
        let describe = |((main, text), count): ((Option<&Origin>, String), usize)| {
            let name = main.map_or_else(|| MADE_UP.to_owned(), |origin| self.name(origin));
            let copies = if count > 1 { format!(" ({count} copies)") } else { String::new() };
            format!("{}{name}{copies}\n{text}", INDENT.repeat(level))
        };
        copies.into_iter().map(describe).collect()
    }

    fn facts(report: &LoopReport, fused: &str, level: usize) -> String {
        let indent = INDENT.repeat(level);
        let not = |done: bool| if done { "" } else { "not " };
        let fusion = if fused.is_empty() { String::new() } else { format!("{indent}| fused with {fused}\n") };
        let LoopReport { threaded, threads, vectorised, vectors, .. } = report;
        let fate = match !threaded && !vectorised && threads == vectors {
            true => format!("serial: {threads}"),
            false => format!("{}threaded: {threads}; {}vectorised: {vectors}", not(*threaded), not(*vectorised)),
        };
        format!("{fusion}{indent}| {fate}\n")
    }

    fn name(&self, origin: &Origin) -> String {
        match origin.file == self.main_file {
            true => format!("{} at {}:{}", origin.construct, origin.line, origin.column),
            false => format!("{} at {origin}", origin.construct),
        }
    }

    fn list<'o>(&self, origins: impl Iterator<Item = &'o Origin>) -> String {
        origins.map(|origin| self.name(origin)).collect::<Vec<_>>().join(", ")
    }
}
