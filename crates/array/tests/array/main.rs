//! The array engine, through its public API.

#![allow(clippy::unwrap_used, reason = "a failure here fails the test")]

mod assignment;
mod chains;
mod devices;
mod elementwise;
mod files;
mod formulas;
mod functions;
mod gradients;
mod numpy;
mod operations;
mod reductions;
mod tiers;
mod tiny;
mod views;
