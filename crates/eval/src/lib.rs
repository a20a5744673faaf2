//! Runs Raido's IR without a C compiler: the plain scalar judge that compiled code is tested against.
//!
//! It does one thing at a time, in the order written. Whatever the IR leaves undefined, such as an
//! unchecked index out of bounds, is a [`Failure`] here. [`block`] is the fast way to run the same IR.

mod array;
pub mod block;
mod failure;
pub mod lifetimes;
mod machine;
mod parallel;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use raido_ir::{Entry, Program, Tensor, Type};

use array::Value;
pub use failure::{Failure, FailureKind};
use failure::{Outcome, fail};
use machine::Machine;

/// The stack of the thread that evaluates, which bounds recursion. Only what is used takes memory.
const STACK_BYTES: usize = 1 << 30;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The values of [`raido_ir::Op::Tunable`]s, by name.
    pub tuning: HashMap<String, i64>,
    /// Set from any thread to end the call.
    pub cancel: Arc<AtomicBool>,
}

/// Calls an entry point of a program that [`raido_ir::verify`] accepts.
pub fn run(program: &Program, entry: &Entry, args: Vec<Tensor>, settings: &Settings) -> Result<Vec<Tensor>, Failure> {
    let outcome = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("evaluator".into()).stack_size(STACK_BYTES);
        match thread.spawn_scoped(scope, || evaluate(program, entry, args, settings)) {
            Ok(running) => running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => fail(FailureKind::OutOfMemory, format!("Cannot start the evaluator's thread: {error}.")),
        }
    });
    outcome.map_err(|failure| *failure)
}

fn evaluate(program: &Program, entry: &Entry, args: Vec<Tensor>, settings: &Settings) -> Outcome<Vec<Tensor>> {
    let function = &program[entry.function];
    let expected: Vec<Type> = function.params.iter().map(|&param| function.vars[param]).collect();
    let found: Vec<Type> = args.iter().map(Tensor::ty).collect();
    if found != expected {
        let show = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        let message = format!("`{}` takes ({}), but was given ({}).", entry.name, show(&expected), show(&found));
        return fail(FailureKind::Arguments, message);
    }
    let plans: Vec<_> = program.functions.iter().map(|_| OnceCell::new()).collect();
    let results = Machine::run(program, settings, &plans, entry.function, args.into_iter().map(Value::from).collect())?;
    results.into_iter().map(Value::into_tensor).collect()
}
