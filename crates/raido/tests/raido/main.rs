//! The library and the command, as their users see them.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod cache;
mod command;
mod executables;
mod gpu;
#[cfg(feature = "arrays")]
mod programs;
mod project;
mod test_blocks;
mod values;
