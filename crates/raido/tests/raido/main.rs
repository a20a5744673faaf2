//! The library and the command, as their users see them.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod benchmarks;
mod cache;
mod command;
mod executables;
mod gpu;
mod limits;
mod packages;
#[cfg(feature = "arrays")]
mod programs;
mod project;
mod samples;
mod sanitizers;
mod saving;
mod server;
mod test_blocks;
mod text;
mod tools;
mod values;
