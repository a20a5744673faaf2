//! What every face of the Ruby gem shares: one array object, method calls, numbers, errors and the GVL.
//!
//! A face is a [`Face`], classes whose instances are [`Object`]s, and [`methods!`] of the type
//! `fn(Call) -> Result<Value>`, in which `?` takes the engine's errors and Ruby's alike.
//!
//! ```ignore
//! static FACE: Face = Face { name: "Vector", exception: standard_exception, wrap: None };
//! static VECTOR: Pinned = Pinned::new();
//!
//! fn scale(call: Call) -> Result<Value> {
//!     let (call, [offset]) = call.keywords(["offset"])?;
//!     let [factor] = call.exactly()?;
//!     let offset = offset.map_or(Ok(0.0), number::float)?;
//!     let scaled = call.object()?.expr()? * number::required(factor)? + offset;
//!     Ok(Object::new(&FACE, VECTOR.class(), evaluate(&scaled)?).value())
//! }
//!
//! let class = VECTOR.set(ruby.define_class("Vector", ruby.class_object())?);
//! allocator!(FACE, class);
//! methods!(FACE, class, { "scale" | "*" => scale, "size" => |call| Ok(ruby_integer(call.object()?.len()?)) });
//! ```
//!
//! Three rules keep the process safe.
//!
//! - Ruby is never called while cells are lent (`with_cells` and its kin): take a [`Snapshot`]. No holder
//!   of a guard then waits for the GVL, so the two cannot deadlock.
//! - Whatever may raise is called through magnus or [`protect`], so that no `longjmp` crosses Rust's frames.
//! - Ruby's values stay on the stack, where the collector sees them: never in a `Vec` or a `Box`.

#![allow(unsafe_code, reason = "this crate is where Rust meets Ruby's C interface")]

mod call;
mod cell;
pub mod device;
mod error;
mod gvl;
mod memo;
mod memory;
pub mod nested;
pub mod number;
mod object;
mod pinned;
pub mod range;
pub mod tiny;

use magnus::{Module, Ruby};

pub use magnus::Value;
/// The engine's exact value of one cell. `Masked` is Ruby's `UNDEF`.
pub use raido::array::Value as Number;

#[doc(hidden)]
pub use call::raw;
pub use call::{Call, with_symbol_name};
pub use error::{Error, Face, Result, protect, standard_exception};
pub use gvl::{assign, check_interrupts, evaluate, run, run_cancellable};
pub use memo::Memo;
pub use nested::Snapshot;
pub use number::{is_undef, nil, ruby_bool, ruby_float, ruby_integer, ruby_integers, ruby_number, undef};
pub use object::{Content, Object};
pub use pinned::Pinned;

/// The handle on Ruby's interface. It is not for use within the work that [`run`] is given.
#[inline]
pub fn ruby() -> Ruby {
    debug_assert!(Ruby::get().is_ok(), "Ruby is called without the GVL");
    // SAFETY: the gem's code runs in methods, which hold the GVL, except for work that `run` is given.
    unsafe { Ruby::get_unchecked() }
}

/// Defines `Raido::Undefined`, the class of `UNDEF`, and makes `fork` wait for other threads' work.
pub fn define(ruby: &Ruby) -> Result<(), magnus::Error> {
    let raido = ruby.define_module("Raido")?;
    number::define_undef(raido.define_class("Undefined", ruby.class_object())?)?;
    device::define(raido)?;
    gvl::define_fork_hook(ruby, raido.define_module("Native")?.define_module("Fork")?)
}
