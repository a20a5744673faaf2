//! What the emitter has to know before it writes a line.

pub mod affine;
pub mod cost;
pub mod deferral;
pub mod facts;
pub mod filter;
pub mod lanes;
pub mod lineage;
pub mod locality;
pub mod memory;
pub mod plan;
pub mod short_row;
pub mod staging;
pub mod variance;
pub mod words;
