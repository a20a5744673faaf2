//! The Rust side of `include/abi.h`, which documents every field.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicI32;

use crate::memory::Header;

/// The C declarations that every translation unit is compiled after.
pub const HEADER: &str = include_str!("../include/abi.h");

/// The most axes that an argument or result can have.
pub const MAX_RANK: usize = 16;

/// The distance from a buffer's header to its cells, and the alignment of both.
pub(crate) const CELLS: usize = 64;

pub(crate) type Task = unsafe extern "C" fn(*const Worker, *const c_void, i64) -> c_int;
pub(crate) type Entry = unsafe extern "C" fn(*const Worker, *const Value, *mut Value) -> c_int;

#[repr(C)]
pub(crate) struct Runtime {
    pub allocate: unsafe extern "C" fn(*const Worker, i64) -> *mut Header,
    pub free: unsafe extern "C" fn(*const Worker, *mut Header),
    pub parallel: unsafe extern "C" fn(*const Worker, Task, *const c_void, i64) -> c_int,
    pub fail: unsafe extern "C" fn(*const Worker, i32, *const c_char, *const c_char, *const i64),
    pub tunable: unsafe extern "C" fn(*const Worker, *const c_char, i64) -> i64,
}

#[repr(C)]
pub(crate) struct Worker {
    pub runtime: &'static Runtime,
    pub cancelled: *const AtomicI32,
    pub stack_limit: Cell<u64>,
    pub threads: Cell<i64>,
    pub cache_bytes: Cell<i64>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Value {
    pub bits: u64,
    pub cells: *mut u8,
    pub owner: *mut Header,
    pub shape: [i64; MAX_RANK],
}

impl Value {
    pub const EMPTY: Self =
        Self { bits: 0, cells: std::ptr::null_mut(), owner: std::ptr::null_mut(), shape: [0; MAX_RANK] };
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::{Compiler, FailureKind};

    macro_rules! layout {
        ($c:literal, $rust:ty, $($field:ident),*) => {
            vec![
                (format!("sizeof({})", $c), size_of::<$rust>()),
                $((format!("__builtin_offsetof({}, {})", $c, stringify!($field)), offset_of!($rust, $field))),*
            ]
        };
    }

    #[test]
    fn the_c_compiler_agrees_with_every_layout() {
        let kinds = "BOUNDS ZERO_DIVISOR SHAPE DOMAIN ASSERTION OUT_OF_MEMORY STACK_EXHAUSTED CANCELLED".split(' ');
        let facts = [
            layout!("rd_runtime", Runtime, allocate, free, parallel, fail, tunable),
            layout!("rd_worker", Worker, runtime, cancelled, stack_limit, threads, cache_bytes),
            layout!("rd_value", Value, bits, cells, owner, shape),
            vec![("__builtin_offsetof(rd_buffer, references)".into(), offset_of!(Header, references))],
            vec![("RD_CELLS".into(), CELLS)],
            kinds.zip(FailureKind::ALL).map(|(name, kind)| (format!("RD_{name}"), kind as usize)).collect(),
        ];
        let assertions = facts.iter().flatten().map(|(c, rust)| format!("_Static_assert({c} == {rust}, \"{c}\");\n"));
        Compiler::from_environment().unwrap().build(&[assertions.collect()]).unwrap();
    }
}
