//! Memory for arrays, in three layers.
//!
//! 1. A thread's [`FreeLists`] hand small blocks out and take them back with no lock or atomic.
//! 2. A context's [`Ledger`] lists every block that its calls hold, so that a failed call leaks none.
//! 3. A [`Block`] comes from the system allocator when it is small, and from [`pages`] when large.

mod array;
mod block;
mod capacity;
mod lists;
pub(crate) mod pages;
mod region;
mod sanitizer;

pub use array::Array;
pub(crate) use block::{Block, Header};
pub(crate) use lists::{FreeLists, Ledger};
