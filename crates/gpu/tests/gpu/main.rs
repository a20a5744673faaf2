//! The lowering: what it chooses for an H100's sizes, and what those kernels compute on an OpenCL device.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod choices;
mod rehearsal;
mod results;

use raido_ir::Program;

/// The program with just one of the entry points of `programs.ir`.
fn program(name: &str) -> Program {
    let mut program = parse(include_str!("programs.ir"));
    program.entries.retain(|entry| entry.name == name);
    program
}

fn parse(text: &str) -> Program {
    let program = raido_ir::parse(text).unwrap();
    raido_ir::verify(&program).unwrap();
    program
}

/// The shape of each argument. That of a scalar is its value.
type Shapes<'a> = &'a [&'a [i64]];
