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
//! The compiler recurses on the nesting of a program: run it under [`with_large_stack`].

mod c_library;
pub mod composite;
mod error;
mod gpu;
#[cfg(feature = "arrays")]
mod host;
mod instance;
mod interface;
mod loaded;
mod object;
mod pipeline;
mod profile;
#[cfg(feature = "arrays")]
mod program;
mod source;
mod target;
pub mod value;

pub use c_library::CLibrary;
pub use composite::Composite;
pub use error::Error;
pub use gpu::GpuSettings;
#[cfg(feature = "arrays")]
pub use host::run_interruptibly;
pub use instance::{Instance, Settings};
pub use interface::{Interface, Signature, Slot};
pub use loaded::Loaded;
pub use object::Object;
pub use pipeline::{Observer, Options, build, generate, optimise, with_large_stack};
pub use profile::{LoopTime, Profiler};
#[cfg(feature = "arrays")]
pub use program::{Argument, Program};
#[cfg(feature = "arrays")]
pub use raido_array::{self as array, Array, Boundary, DType, Expr, GapFill, Over, Random, einsum, eval_all, grad, s};
pub use raido_codegen::{Generated, LoopReport, Target};
pub use raido_device::{self as device, Device};
pub use raido_futhark::exports::{self, Exports};
pub use raido_ir as ir;
pub use raido_runtime::{HEADER, MAX_THREADS, release_executable_pages};
pub use source::{Rejection, Source, SourceOptions};
pub use target::{TARGETS, runs_here, target_name};
pub use value::Value;

#[cfg(all(doctest, feature = "arrays"))]
#[doc = include_str!("../../../docs/arrays.md")]
struct Manual;

#[cfg(all(doctest, feature = "arrays"))]
#[doc = include_str!("../../../docs/gpu.md")]
struct GpuManual;
