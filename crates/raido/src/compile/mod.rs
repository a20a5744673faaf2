//! From a source file to an object, an executable or a C library.

pub mod c_library;
pub mod object;
pub mod pipeline;
pub mod source;
pub mod target;
