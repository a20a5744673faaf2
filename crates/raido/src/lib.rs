//! An array compiler and runtime.
//!
//! An [`Array`] has cells that may be masked, views, and expressions that run as one pass. A [`Program`] is
//! Futhark that is compiled at run time and called with arrays. The module [`mod@array`] has the whole array API.
//!
//! Beneath those, a [`Source`] is a file that has been checked and lowered to the IR. Any [`ir::Program`] can be
//! [`build`]t into an [`Object`] of native code, and an [`Instance`] calls that, or the evaluator,
//! on [`Value`]s.
//!
//! ```
//! use raido::{Instance, Options, Settings, value::Reader};
//!
//! let program = raido::ir::parse("entry fn main(x: i64) { yield mul(x, x) }")?;
//! let object = raido::build(program, &Options::from_environment()?)?;
//! let mut instance = Instance::native(&object, Settings::default())?;
//! let arguments = Reader::new(&b"12i64"[..], "the example").read_all()?;
//! assert_eq!(instance.call("main", arguments)?[0].to_string(), "144i64");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The compiler recurses on the nesting of a program: run it under [`with_large_stack`]. The IR is taken on trust:
//! it has only the bounds checks that it spells out, as has Futhark with `#[unsafe]` unless [`SourceOptions::safe`] is set.

mod call;
mod compile;
mod error;
#[cfg(feature = "arrays")]
mod host;
#[cfg(feature = "arrays")]
mod program;
pub mod value;

pub use call::composite::{self, Composite};
pub use call::gpu::GpuSettings;
pub use call::instance::{Instance, Settings};
pub use call::interface::{Interface, Signature, Slot};
pub use call::loaded::Loaded;
pub use call::profile::{LoopTime, Profiler};
pub use compile::c_library::CLibrary;
pub use compile::object::Object;
pub use compile::pipeline::{Observer, Options, build, generate, optimise, with_large_stack};
pub use compile::source::{Rejection, Source, SourceOptions};
pub use error::Error;
#[cfg(feature = "arrays")]
pub use host::run_interruptibly;
#[cfg(feature = "arrays")]
pub use program::{Argument, Program};
#[cfg(feature = "arrays")]
pub use raido_array::{
    self as array, Array, Boundary, DType, Expr, GapFill, Over, Random, assign_repeatedly, einsum, eval_all, grad, s,
};
pub use raido_codegen::{Generated, LoopReport, Target};
pub use raido_device::{self as device, Device};
pub use raido_futhark::exports::{self, Exports};
pub use raido_ir as ir;
pub use raido_runtime::{HEADER, MAX_THREADS, release_executable_pages};

pub use value::Value;

#[cfg(all(doctest, feature = "arrays"))]
#[doc = include_str!("../../../docs/arrays.md")]
struct Manual;

#[cfg(all(doctest, feature = "arrays"))]
#[doc = include_str!("../../../docs/gpu.md")]
struct GpuManual;
