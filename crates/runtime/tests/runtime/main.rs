//! The runtime as generated code and its host see it.

#![allow(unsafe_code, reason = "the tests call native code")]
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod building;
mod calls;
mod replacing;
