//! Generates Futhark programs, and checks that every way of running them gives one answer.
//! Its subcommands are the trials of [`robustness`].

mod case;
mod compare;
mod expr;
mod generate;
mod judge;
mod robustness;
mod shrink;
mod supervise;
mod trial;
mod types;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;

use case::Case;
use judge::{Extent, OPENCL, UNSTABLE};
use supervise::{Finding, examine};

/// Tests Raido on generated programs, and prints each failing one, shrunk, as a Futhark test.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    campaign: Option<robustness::Campaign>,
    /// The seed of the first program; the others count on from it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long, default_value_t = 100)]
    count: u64,
    /// Generate differentiable programs, and check their derivatives too.
    #[arg(long)]
    gradients: bool,
    /// Compile no C: test the front end and the optimiser alone.
    #[arg(long, conflicts_with = "target")]
    interpret: bool,
    /// Compile for this target alone, and not for each that the processor has.
    #[arg(long, value_parser = raido::Target::ALL.map(raido::Target::name))]
    target: Option<String>,
    /// Run on an OpenCL device instead.
    #[arg(long, conflicts_with_all = ["interpret", "target"])]
    opencl: bool,
    /// How many programs to compile together.
    #[arg(long, default_value_t = 25, value_parser = clap::value_parser!(u16).range(1..))]
    batch: u16,
    /// How many programs to shrink for each symptom; the rest are only listed.
    #[arg(long, default_value_t = 3)]
    shrink: usize,
    /// Print the programs, and run nothing.
    #[arg(long)]
    print: bool,
    #[arg(long, hide = true)]
    serve: Option<PathBuf>,
}

/// How long to go on shrinking one program.
const SHRINKING_TIME: Duration = Duration::from_secs(90);

fn main() -> io::Result<ExitCode> {
    let arguments = Arguments::parse();
    if let Some(campaign) = arguments.campaign {
        let has_passed = campaign.run().unwrap_or_else(|error| {
            eprintln!("{error}");
            false
        });
        return Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    if let Some(folder) = &arguments.serve {
        return supervise::serve(folder).map(|()| ExitCode::SUCCESS);
    }
    let seeds = (0..arguments.count).map(|offset| arguments.seed.wrapping_add(offset));
    let mut cases = seeds.map(|seed| generate::generate(seed, arguments.gradients));
    if arguments.print {
        cases.for_each(|case| print!("{}", case.trial().source(&format!("seed{}_", case.seed))));
        return Ok(ExitCode::SUCCESS);
    }
    let compiled = arguments.target.clone().map_or(Extent::Everything, Extent::Target);
    let compiled = if arguments.opencl { Extent::OpenCl } else { compiled };
    let extent = if arguments.interpret { Extent::Evaluated } else { compiled };
    let (mut seen, mut passed, mut failed) = (HashMap::new(), 0, 0);
    while passed + failed < arguments.count {
        let batch: Vec<Case> = cases.by_ref().take(arguments.batch.into()).collect();
        let findings = examine(&batch.iter().map(Case::trial).collect::<Vec<_>>(), &extent)?;
        for (case, finding) in batch.into_iter().zip(findings) {
            let Some(finding) = finding else {
                passed += 1;
                continue;
            };
            failed += 1;
            println!("-- Seed {}, {}: {}", case.seed, finding.stage, finding.fault.symptom);
            let count = seen.entry((finding.stage.clone(), finding.fault.symptom.clone())).or_insert(0);
            *count += 1;
            if *count <= arguments.shrink {
                report(case, finding);
            }
        }
        eprintln!("{passed} passed, {failed} failed");
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Shrinks a failing case, and prints it.
fn report(mut case: Case, mut finding: Finding) {
    case.runs = vec![case.runs[finding.run.unwrap_or(0)]];
    let extent = match raido::Target::ALL.map(raido::Target::name).contains(&&*finding.stage) {
        true if finding.fault.symptom == UNSTABLE => Extent::Everything,
        true => Extent::Target(finding.stage.clone()),
        false if finding.stage == OPENCL => Extent::OpenCl,
        false => Extent::Evaluated,
    };
    let start = Instant::now();
    let case = shrink::shrink(case, |candidate| {
        let found = (start.elapsed() < SHRINKING_TIME).then(|| examine(&[candidate.trial()], &extent).ok()?.pop()?);
        let is_alike = |other: &Finding| other.stage == finding.stage && other.fault.symptom == finding.fault.symptom;
        found.flatten().filter(is_alike).map(|found| finding = found).is_some()
    });
    let trial = case.trial();
    finding.fault.detail.lines().take(30).for_each(|line| println!("-- {line}"));
    println!("-- ==\n-- input {{ {} }}", judge::show(&trial.arguments(0)));
    finding.fault.expected.iter().for_each(|expected| println!("-- {expected}"));
    println!("\n{}", trial.source("main"));
}
