//! Raido's intermediate representation: first-order, monomorphic, structured SSA.
//!
//! Every front end builds it and every back end reads it; it knows no source language and no device.
//!
//! **Arrays are values.** No operation changes an array that can still be read, so a pass cannot
//! break a program by sharing, moving or keeping one. [`Op::Update`] costs only the cells it writes
//! when the old array and its views are dead, and a whole copy otherwise: passes must therefore not
//! stretch the life of an array past its update.
//!
//! **Checks are explicit.** Indexing and views assume that they are in bounds; a front end puts a
//! [`Check`] before each one that it cannot vouch for. Such an operation may not move above a check
//! or out of a branch or loop (see [`Op::is_speculatable`]).

pub mod apply;
mod builder;
mod folding;
mod interval;
pub mod maths;
mod op;
mod prim;
mod program;
mod scalar;
mod tensor;
mod text;
mod typing;
mod verify;
mod visit;

pub use builder::Builder;
pub use folding::folding_operator;
pub use interval::Interval;
pub use op::{
    Axis, Block, Check, CheckKind, Derivative, Lambda, Loop, LoopKind, Mode, Monoid, Op, Operand, Order, Par, Piece,
    Sink, Stmt, Window,
};
pub use prim::{Math, Prim};
pub use program::{
    ConstantId, Entry, Function, FunctionId, Inlining, Origin, OriginId, Port, Program, Type, Var, Vars,
};
pub use scalar::{Scalar, ScalarType};
pub use tensor::Tensor;
pub use text::{ParseError, parse};
pub use verify::{VerifyError, verify};
pub use visit::Renamer;

/// The most axes that an array can have.
pub const MAX_RANK: usize = 16;
