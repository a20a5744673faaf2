//! `raido explain`: what became of each loop of the source, or the code itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use raido::ir::{Op, Origin, Program};
use raido::{Error, Interface, LoopReport, Options};

use crate::compile::{Backend, CompilerFlags};
use crate::print;

const INDENT: &str = "    ";

#[derive(Clone, Copy, ValueEnum)]
enum Code {
    /// The intermediate representation
    Ir,
    /// One C file, complete in itself
    C,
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
        let generate = || raido::generate(&program, &options, 1);
        match self.emit {
            Some(Code::Ir) => print(&program),
            Some(Code::C) => print(format_args!("{}\n{}", raido::HEADER, generate().units.concat())),
            None if source_loops.is_empty() => print("The program has no loops.\n"),
            None => {
                let writer = Writer { program: &program, main_file: &self.file.to_string_lossy() };
                print(account(source_loops, &writer, &generate().loops))
            }
        }
    }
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

/// The loops of the optimised program as an outline, and then the source loops that none of them stands for.
fn account(mut source_loops: BTreeSet<Origin>, writer: &Writer, reports: &[LoopReport]) -> String {
    let mut text = writer.outline(reports, 0);
    for &origin in reports.iter().flat_map(|report| &report.origins) {
        source_loops.remove(&writer.program[origin]);
    }
    if !source_loops.is_empty() {
        text += &format!("removed by the optimiser: {}\n", writer.list(source_loops.iter()));
    }
    text
}

struct Writer<'a> {
    program: &'a Program,
    /// Places in this file go without its name.
    main_file: &'a str,
}

impl Writer<'_> {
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
            let name = main.map_or_else(|| "a loop that the optimiser made".to_owned(), |origin| self.name(origin));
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
