//! Generated code against the evaluator, on each target and with each C compiler.

mod accesses;
mod harness;
mod loops;
mod operations;
