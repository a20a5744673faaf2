//! Turns Raido's IR into threaded, vectorised C.
//!
//! The C compiler is only the register allocator: vectors, masks, maths functions and the division
//! of work are all spelled out here, over the primitives in the `c` folder. Every choice that can
//! show in a float's last bit is made from the program and its shapes alone, never from the target
//! or the number of threads.

mod analysis;
mod c;
mod emit;
mod module;
mod target;

use raido_ir::{OriginId, Program};

pub use c::string_literal;
pub use target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    pub target: Target,
    /// Whether loops are spread over threads. Results do not depend on it.
    pub threads: bool,
    /// Without vectors the code is a plain reading of the IR, fit to judge the tuned code.
    pub vectors: bool,
    /// The most translation units to split a large program into.
    pub units: usize,
}

/// What became of one loop of the optimised program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopReport {
    /// The source loops that it stands for: several where they were fused.
    pub origins: Vec<OriginId>,
    /// How many loops enclose it in its function.
    pub depth: usize,
    pub threaded: bool,
    pub vectorised: bool,
    /// How it is threaded, or why not, as a phrase.
    pub threads: String,
    /// On which axis it is vectorised, or why not, as a phrase.
    pub vectors: String,
}

pub struct Generated {
    /// C translation units, each to be compiled after the runtime's `abi.h` and all linked with `-lm`.
    pub units: Vec<String>,
    pub loops: Vec<LoopReport>,
}

/// Generates C for a program that has no derivatives left.
pub fn generate(program: &Program, options: &Options) -> Generated {
    module::Module::new(program, *options).generate()
}

/// In the code of [`generate_marked`], the function that gives the address of the calling thread's note: a `u32`
/// that is zero outside every loop, and within one is one more than the loop's first origin.
pub const MARK_FUNCTION: &str = "rd_mark_address";

/// As [`generate`], but the code notes which loop it is in.
pub fn generate_marked(program: &Program, options: &Options) -> Generated {
    let mut module = module::Module::new(program, *options);
    module.mark_loops();
    module.generate()
}
