//! Buffers, threads, the C compiler driver and the code cache.
//!
//! A [`Compiler`] turns C into a shared object, which a [`Cache`] keeps and a [`Library`] loads.
//! A [`Context`] calls its entry points, and gives them memory, threads and a way to fail through
//! the table that `include/abi.h` declares. Nothing here knows what the code means.

#![allow(unsafe_code, reason = "this crate is where Rust meets generated code and the system")]

mod abi;
mod cache;
mod compiler;
mod context;
mod failure;
mod footprint;
mod fork;
mod library;
mod memory;
mod pool;
mod replace;
mod signal;
mod stack;
mod worker;

use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use abi::{HEADER, MAX_RANK};
pub use cache::{Cache, CacheContents, CacheEntry, Key, Provenance};
pub use compiler::{Compiler, listing};
pub use context::{Argument, Buffer, Canceller, Context, HostArgument, HostResult, ResultLayout, Span};
pub use failure::{Failure, FailureKind};
pub use footprint::release_executable_pages;
pub use library::{EntryPoint, Library};
pub use memory::Array;
pub use memory::pages::{note_dropped_result, release_free_pages};
pub use pool::{MAX_THREADS, Pool, available_threads, threads_from_environment};
pub use replace::{Replacement, replace_file};
pub use worker::CACHE_BYTES;

/// Why code could not be built or loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find the C compiler `{0}`: install gcc or clang, or name one in CC")]
    NoCompiler(String),
    #[error("cannot run the C compiler {}: {source}", program.display())]
    CannotRun { program: PathBuf, source: std::io::Error },
    #[error("the C compiler {} failed on the generated code ({status})\n{messages}", program.display())]
    Rejected { program: PathBuf, status: ExitStatus, messages: String },
    #[error("cannot use a temporary folder (TMPDIR chooses another): {0}")]
    Scratch(std::io::Error),
    #[error(
        "another user can write to the cache folder {}: make it yours alone (chmod 700), or name another in RAIDO_CACHE",
        .0.display()
    )]
    SharedCache(PathBuf),
    #[error("{name} is `{text}`, which is not a count")]
    NotACount { name: &'static str, text: String },
    #[error("cannot load the compiled program: {0}")]
    Load(String),
}

/// No lock of this crate guards state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
