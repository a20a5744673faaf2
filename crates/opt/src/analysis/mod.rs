//! What several passes need to know about a program.

pub mod calls;
pub mod cell;
pub mod cost;
pub mod updates;
