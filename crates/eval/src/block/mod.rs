//! The block interpreter: runs IR at once, a block of cells per step, on the caller's memory and threads.
//!
//! The iterations of a [`raido_ir::Par`] run in lockstep as *lanes*, up to a thousand at a time, so that
//! choosing an operation is paid for once per block and the operation itself is a vectorised loop.
//! Whatever lanes cannot do together, a failing check included, is done again one iteration at a time.
//!
//! It gives the judge's bits and errors, except that it regroups monoids that are not serial, in a
//! way that does not depend on the number of threads. Where the IR leaves a result undefined, such as
//! at an unchecked index, it gives some value and touches no memory outside the array's storage.

#![allow(unsafe_code, reason = "it works on the caller's memory, through loops that are typed at run time")]

mod arithmetic;
mod array;
mod kernels;
mod lanes;
mod machine;
mod monoid;
mod parallel;
mod schedule;
mod transfer;

use std::any::Any;

use raido_ir::{FunctionId, Origin, Program, Scalar, Tensor};

use self::array::{Array, Owner, Value};
use self::lanes::Lanes;
use self::machine::Machine;
use self::schedule::Routine;
use crate::failure::{Failure, FailureKind, Outcome, fail};

pub use self::arithmetic::word_of;
pub use self::kernels::{Stream, kernel};
pub use self::lanes::GROUP;

/// The memory and threads that a call runs on.
///
/// # Safety
/// [`Host::allocate`] and [`Host::parallel`] keep the promises that they state.
pub unsafe trait Host: Sync {
    type Buffer: Send + Sync + 'static;

    /// A buffer, and the address of its `bytes`: aligned to 8, with any contents, and usable by
    /// nothing else until the buffer is dropped. `None` where memory has run out.
    fn allocate(&self, bytes: usize) -> Option<(Self::Buffer, *mut u8)>;

    /// Calls `job` with a thread's number and a chunk, once for each chunk below `chunks`, and returns
    /// when all have ended. It may leave out the chunks above one that returned `false`.
    fn parallel(&self, chunks: u32, job: &(dyn Fn(usize, u32) -> bool + Sync));

    /// Polled between blocks.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// A [`Host`] without its type, so that the interpreter is compiled once.
trait AnyHost: Sync {
    fn allocate(&self, bytes: usize) -> Option<(Box<dyn Any + Send + Sync>, *mut u8)>;
    fn parallel(&self, chunks: u32, job: &(dyn Fn(usize, u32) -> bool + Sync));
    fn is_cancelled(&self) -> bool;
}

impl<H: Host> AnyHost for H {
    fn allocate(&self, bytes: usize) -> Option<(Box<dyn Any + Send + Sync>, *mut u8)> {
        Host::allocate(self, bytes).map(|(buffer, cells)| (Box::new(buffer) as _, cells))
    }

    fn parallel(&self, chunks: u32, job: &(dyn Fn(usize, u32) -> bool + Sync)) {
        Host::parallel(self, chunks, job);
    }

    fn is_cancelled(&self) -> bool {
        Host::is_cancelled(self)
    }
}

/// A scalar, or the row-major cells of an array, aligned to their size.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// In the low bits.
    Scalar(u64),
    /// Only read.
    Borrowed { cells: *const u8, shape: &'a [usize] },
    /// Updated in place wherever the old array is dead, by a failing call too.
    Donated { cells: *mut u8, shape: &'a [usize] },
}

#[derive(Debug)]
pub enum Output<Buffer> {
    Scalar(Scalar),
    /// Row-major cells, from the start of a buffer that no other result shares.
    Allocated {
        buffer: Buffer,
        shape: Vec<usize>,
    },
    /// The cells of the argument at this position, in its shape.
    Donated {
        argument: usize,
    },
}

/// A function made ready to run, any number of times and from any thread.
pub struct Interpreter {
    routines: Vec<Routine>,
    main: FunctionId,
    constants: Vec<Tensor>,
    origins: Vec<Origin>,
}

impl Interpreter {
    /// Prepares a function of a program that [`raido_ir::verify`] accepts. Its tuning parameters keep their defaults.
    pub fn new(program: &Program, main: FunctionId) -> Self {
        let routines = program.functions.iter().map(Routine::of).collect();
        Self { routines, main, constants: program.constants.clone(), origins: program.origins.clone() }
    }

    /// # Safety
    /// Each array holds the cells of its shape in its parameter's type, booleans being 0 or 1, and
    /// nothing else writes them, or reads donated ones, until the call returns. A donated array may be
    /// passed once more as borrowed, if a cell of it is read only by the iteration that then writes it.
    pub unsafe fn run<H: Host>(&self, host: &H, arguments: &[Argument<'_>]) -> Result<Vec<Output<H::Buffer>>, Failure> {
        let typed = |output: Output<Box<dyn Any + Send + Sync>>| match output {
            Output::Scalar(value) => Output::Scalar(value),
            Output::Donated { argument } => Output::Donated { argument },
            Output::Allocated { buffer, shape } => {
                Output::Allocated { buffer: *buffer.downcast().expect("the host made this buffer"), shape }
            }
        };
        // SAFETY: the caller vouches for the arguments.
        let outputs = unsafe { self.run_untyped(host, arguments) }.map_err(|failure| *failure)?;
        Ok(outputs.into_iter().map(typed).collect())
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn run_untyped(
        &self,
        host: &dyn AnyHost,
        arguments: &[Argument<'_>],
    ) -> Outcome<Vec<Output<Box<dyn Any + Send + Sync>>>> {
        let main = &self.routines[self.main.index()];
        let plan = &main.plan;
        if arguments.len() != plan.params.len() {
            let message = format!("The function takes {} arguments, not {}.", plan.params.len(), arguments.len());
            return fail(FailureKind::Arguments, message);
        }
        let mut machine = Machine::new(self, host, main);
        for (position, (&argument, &param)) in arguments.iter().zip(&plan.params).enumerate() {
            let ty = plan.vars[param];
            let (cells, shape, owner) = match argument {
                Argument::Scalar(bits) if !ty.is_array() => {
                    machine.stack.push(Value::Lanes(Lanes::Uniform(Scalar::from_bits(ty.elem, bits).bits())));
                    continue;
                }
                Argument::Scalar(_) => (std::ptr::null_mut(), &[][..], Owner::Lender),
                Argument::Borrowed { cells, shape } => (cells.cast_mut(), shape, Owner::Lender),
                Argument::Donated { cells, shape } => (cells, shape, Owner::Donor(position)),
            };
            if !ty.is_array() || shape.len() != ty.rank {
                return fail(FailureKind::Arguments, format!("Argument {position} does not have the type {ty}."));
            }
            // SAFETY: the caller vouches for the cells.
            let mut array = unsafe { Array::over(cells, ty.elem, shape, owner) };
            array.is_frozen = !arguments.iter().enumerate().any(|(other, argument)| {
                other != position && matches!(argument, Argument::Donated { cells: donated, .. } if *donated == cells)
            });
            machine.stack.push(Value::Array(array));
        }
        machine.call(main)?;
        let results = std::mem::take(&mut machine.stack).into_iter().zip(&plan.body.results);
        let output = |(value, &result)| match value {
            Value::Array(array) => machine.lockstep.hand_over(array, arguments),
            scalar => Ok(Output::Scalar(Scalar::from_bits(plan.vars.type_of(result).elem, scalar.lanes().only()))),
        };
        results.map(output).collect()
    }
}
