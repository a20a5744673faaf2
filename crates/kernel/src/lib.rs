//! Compiles the source of Ruby blocks to Raido's IR. It never knows the Ruby VM.
//!
//! 1. [`Block::parse`] reads a block once, and lists the [`Name`]s that may come from outside it.
//! 2. The host looks those up, and describes what it finds in a [`Signature`].
//! 3. [`Block::specialise`] gives the [`Kernel`] for that signature, which says what to pass.
//! 4. When a call fails, [`ErrorClass::of_failure`] gives the Ruby error.
//!
//! A kernel's answer is that of the serial Ruby loop. `docs/kernel-language.md` defines the language.

mod block;
mod code;
mod error;
mod kernel;
mod lower;
mod signature;
mod syntax;
mod work;

pub use block::{Block, Contraction, Factor, Index, Name, Source, Term};
pub use error::{ErrorClass, Place, Result, Unsupported};
pub use kernel::{Kernel, Output, Printer, Span, UNKNOWN_LENGTH, Word};
pub use raido_array::DType;
pub use signature::{
    ArrayType, Border, Capture, CaptureId, Closure, Entry, Layout, Parameter, Prototype, Signature, Step, Stride,
    Target,
};
pub use work::InnerLoops;
