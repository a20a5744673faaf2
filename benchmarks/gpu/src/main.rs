//! Raido's side of the GPU bundle. Each command does one thing and prints JSON, for `gpu_report.py` to read.
//!
//! A fault leaves a CUDA context unusable, so each case has a process of its own.

mod cases;
mod check;
mod inspect;
mod measure;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use raido::{Device, Error};
use serde_json::{Value, json};

use cases::{CASES, Case};

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value = "cuda")]
    device: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Describe the device, and the cases with inputs of this side
    List { side: usize },
    /// Compare a case with the CPU, at each side
    Check { case: String, sides: Vec<usize> },
    /// Check that errors come back from kernels, and that the pool recovers from a full device
    Faults,
    /// Time a case on the device
    Time { case: String, side: usize, repeats: u32 },
    /// Time what a launch costs the host
    Launch,
    /// Compile a folder's CUDA kernels with NVRTC, and describe their code
    Inspect {
        folder: PathBuf,
        /// The compute capabilities to compile for, such as 90
        #[arg(required = true)]
        capabilities: Vec<u32>,
        /// Give only the number of kernels
        #[arg(long)]
        count: bool,
    },
}

fn main() -> ExitCode {
    match execute(Arguments::parse()) {
        Ok(answer) => println!("{answer}"),
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn execute(Arguments { device, command }: Arguments) -> Result<Value, Error> {
    let device = || Device::named(&device);
    match command {
        Command::List { side } => {
            let device = device()?.properties();
            let name = format!("{} ({}, driver {})", device.name, device.platform, device.driver_version);
            let cases: Vec<_> = CASES.iter().map(|case| case.describe(side)).collect();
            Ok(json!({ "device": name, "capability": device.capability, "cases": cases }))
        }
        Command::Check { case, sides } => {
            check::compare(device()?, Case::named(&case)?, &sides)?;
            Ok(json!({ "library_calls": device()?.counts().library_calls }))
        }
        Command::Faults => check::faults(device()?).map(|()| Value::Null),
        Command::Time { case, side, repeats } => measure::time(device()?, Case::named(&case)?, side, repeats),
        Command::Launch => measure::launch(device()?),
        Command::Inspect { folder, capabilities, count } => {
            let kernels = inspect::folder(&folder, &capabilities)?;
            Ok(if count { json!({ "compiled": kernels.len() }) } else { json!(kernels) })
        }
    }
}
