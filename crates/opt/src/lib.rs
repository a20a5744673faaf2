//! Raido's IR-to-IR passes: inlining, simplification, differentiation, fusion and code motion.
//!
//! [`optimise`] runs them in the order that `pipeline.rs` lists. They know no device. Every one keeps
//! a program's results, the bits of its floats included, except that a reduction may be regrouped as
//! far as its operator allows. A program that fails still fails, with one of the errors that it has.

mod analysis;
mod arguments;
mod dead_code;
mod differentiate;
mod fuse;
mod group;
mod hoist;
mod inline;
mod narrow;
mod outline;
mod parallelise;
mod pipeline;
mod prune;
mod rewrite;
mod simplify;
mod sink;
mod split;
mod tabulate;
mod tile;

pub use differentiate::{Application, DifferentiateError, Formula, differentiate};
pub use pipeline::{Error, Observer, Options, optimise};
