//! `raido explain`: what became of each loop of the source, or the code itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use raido::ir::{Op, Origin, Program};
use raido::{Error, Interface, LoopReport, Options};

use crate::compile::{Backend, CompilerFlags};
use crate::print;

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
    #[arg(long, default_value = "multicore")]
    /// The back end to explain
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
            None => print(account(&source_loops, &program, &generate().loops)),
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

fn account(source_loops: &BTreeSet<Origin>, program: &Program, reports: &[LoopReport]) -> String {
    // A source loop may have become several, by inlining or differentiation; those that fared alike are counted.
    let mut fates: BTreeMap<&Origin, BTreeMap<String, usize>> = BTreeMap::new();
    for report in reports {
        let origins: BTreeSet<&Origin> = report.origins.iter().map(|&origin| &program[origin]).collect();
        for &origin in &origins {
            *fates.entry(origin).or_default().entry(fate(origin, &origins, report)).or_default() += 1;
        }
    }
    let mut text = String::new();
    for origin in source_loops {
        text += &format!("{origin}: {}\n", origin.construct);
        let Some(fates) = fates.get(origin) else {
            text += "  removed: the optimiser left no loop for it\n";
            continue;
        };
        for (fate, &copies) in fates {
            if fates.len() > 1 {
                text += &format!(" in {copies} {}:\n", if copies == 1 { "copy" } else { "copies" });
            }
            text += fate;
        }
    }
    text
}

fn fate(origin: &Origin, fused: &BTreeSet<&Origin>, report: &LoopReport) -> String {
    const NAMED: usize = 6;
    let name = |other: &&Origin| match other.file == origin.file {
        true => format!("{} at {}:{}", other.construct, other.line, other.column),
        false => format!("{} at {other}", other.construct),
    };
    let partners: Vec<_> = fused.iter().filter(|&&other| other != origin).take(NAMED).map(name).collect();
    let fusion = match fused.len() - 1 {
        0 => "not fused".to_owned(),
        1..=NAMED => format!("fused with {}", partners.join(", ")),
        all => format!("fused with {} and {} more", partners.join(", "), all - NAMED),
    };
    let not = |done: bool| if done { "" } else { "not " };
    let LoopReport { threaded, threads, vectorised, vectors, .. } = report;
    format!("  {fusion}\n  {}threaded: {threads}\n  {}vectorised: {vectors}\n", not(*threaded), not(*vectorised))
}
