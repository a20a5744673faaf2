//! Interprets a schedule's host program: its scalars, branches, loops and calls.
//!
//! Variables live in `slots`, a frame for each call under way. Blocks leave their results on `stack`.

mod arrays;
mod product;
mod replay;
mod status;
mod steps;

use std::cell::Cell;

use raido_eval::lifetimes::{Lifetimes, StmtLifetimes};
use raido_gpu::Step;
use raido_ir::apply::apply;
use raido_ir::{Block, Check, FunctionId, Loop, LoopKind, Op, Operand, Piece, Scalar, Stmt, Var, Vars};
use raido_runtime::Failure;

use crate::{Argument, Executable, Host, Result, Value};
use arrays::Array;
use replay::Recorder;
pub(crate) use replay::Replays;
pub use replay::Span;
pub(crate) use status::Status;

#[derive(Clone)]
enum Slot {
    Scalar(Scalar),
    Array(Array),
}

struct Machine<'a> {
    executable: &'a Executable,
    host: &'a mut dyn Host,
    slots: Vec<Slot>,
    /// Where the current call's slots start.
    frame: usize,
    stack: Vec<Slot>,
    /// Taken at the first launch.
    status: Option<Status>,
    /// Room for the words of a launch.
    words: Vec<u64>,
    /// Present while the call is being recorded.
    recorder: &'a mut Option<Box<Recorder>>,
}

thread_local! {
    /// The empty lists of this thread's last call. Allocating them would be a good part of a small one.
    static ROOM: Cell<(Vec<Slot>, Vec<Slot>, Vec<u64>)> = Cell::default();
}

impl Executable {
    /// Calls an entry point. It waits for the device only to read from it, or to learn whether a check has failed.
    ///
    /// An array that it gives is dense and the whole of its cells, which nothing else holds unless they were donated.
    ///
    /// # Safety
    /// The arguments have the entry point's types and lie within their cells, which are this device's. Until it
    /// returns nothing else writes them, or reads those that are donated. The program's indexing is in bounds,
    /// and it stores to memory only if that is donated.
    #[inline]
    pub unsafe fn call(
        &self,
        entry: usize,
        arguments: impl IntoIterator<Item = Argument>,
        host: &mut dyn Host,
    ) -> Result<Vec<Value>> {
        call(self, entry, &mut arguments.into_iter(), host, &mut None)
    }
}

/// The caller has made the promises of [`Executable::call`], on which all of this module's unsafe code relies.
fn call(
    executable: &Executable,
    entry: usize,
    arguments: &mut dyn Iterator<Item = Argument>,
    host: &mut dyn Host,
    recorder: &mut Option<Box<Recorder>>,
) -> Result<Vec<Value>> {
    let slot = |argument| match argument {
        Argument::Borrowed(Value::Scalar(value)) | Argument::Donated(Value::Scalar(value)) => Slot::Scalar(value),
        Argument::Borrowed(Value::Array(view)) => Slot::Array(Array::new(view, false)),
        Argument::Donated(Value::Array(view)) => Slot::Array(Array::new(view, true)),
    };
    let (slots, mut stack, words) = ROOM.try_with(Cell::take).unwrap_or_default();
    stack.extend(arguments.map(slot));
    let mut machine = Machine { executable, host, slots, frame: 0, stack, status: None, words, recorder };
    let outcome = machine.call(executable.schedule.host.entries[entry].function).and_then(|()| machine.results());
    // An error of the host's may be only the consequence of a kernel's.
    let outcome = machine.check_kernels().and(outcome);
    let Machine { mut slots, mut stack, status, words, .. } = machine;
    if let Some(status) = status {
        status.give_back(executable.device);
    }
    slots.clear();
    stack.clear();
    _ = ROOM.try_with(|room| room.set((slots, stack, words)));
    outcome
}

impl Machine<'_> {
    fn results(&mut self) -> Result<Vec<Value>> {
        let mut results = Vec::with_capacity(self.stack.len());
        while let Some(slot) = self.stack.pop() {
            results.push(match slot {
                Slot::Scalar(value) => Value::Scalar(value),
                Slot::Array(array) => Value::Array(self.whole(array)?),
            });
        }
        results.reverse();
        Ok(results)
    }

    #[inline]
    fn slot(&self, var: Var) -> &Slot {
        &self.slots[self.frame + var.index()]
    }

    #[inline]
    fn set(&mut self, var: Var, value: Slot) {
        self.slots[self.frame + var.index()] = value;
    }

    #[inline]
    fn scalar(&self, operand: Operand) -> Scalar {
        match operand {
            Operand::Const(value) => value,
            Operand::Var(var) => match self.slot(var) {
                Slot::Scalar(value) => *value,
                Slot::Array(_) => unreachable!("{var} is a scalar"),
            },
        }
    }

    #[inline]
    fn index(&self, operand: Operand) -> i64 {
        self.scalar(operand).bits().cast_signed()
    }

    #[inline]
    fn array(&self, var: Var) -> &Array {
        let Slot::Array(array) = self.slot(var) else { unreachable!("{var} is an array") };
        array
    }

    fn value(&self, operand: Operand) -> Slot {
        operand.as_var().map_or_else(|| Slot::Scalar(self.scalar(operand)), |var| self.slot(var).clone())
    }

    fn push_all(&mut self, operands: &[Operand]) {
        for &operand in operands {
            self.stack.push(self.value(operand));
        }
    }

    /// Moves the top of the stack into variables.
    fn bind(&mut self, vars: &[Var]) {
        for &var in vars.iter().rev() {
            let value = self.stack.pop().expect("arities are verified");
            self.set(var, value);
        }
    }

    #[inline]
    fn release(&mut self, vars: &[Var]) {
        for var in vars {
            if let Slot::Array(array) = &mut self.slots[self.frame + var.index()] {
                array.release();
            }
        }
    }

    /// Replaces the arguments on the stack by the function's results.
    fn call(&mut self, function: FunctionId) -> Result<()> {
        let plan = self.executable.plan(function);
        let caller = std::mem::replace(&mut self.frame, self.slots.len());
        let unset = Scalar::from(false);
        self.slots.resize_with(self.frame + plan.vars.count(), || Slot::Scalar(unset));
        self.bind(&plan.params);
        self.block(&plan.vars, &plan.body, &plan.lifetimes)?;
        self.slots.truncate(std::mem::replace(&mut self.frame, caller));
        Ok(())
    }

    /// Runs a block, and pushes its results.
    fn block(&mut self, vars: &Vars, block: &Block, lifetimes: &Lifetimes) -> Result<()> {
        self.release(&lifetimes.at_entry);
        for (stmt, lifetimes) in block.stmts.iter().zip(&lifetimes.stmts) {
            self.stmt(vars, stmt, lifetimes)?;
            self.release(&lifetimes.early);
            self.release(&lifetimes.late);
        }
        self.push_all(&block.results);
        self.release(&lifetimes.at_exit);
        Ok(())
    }

    #[inline]
    fn stmt(&mut self, vars: &Vars, stmt: &Stmt, lifetimes: &StmtLifetimes) -> Result<()> {
        let value = match &stmt.op {
            Op::Prim(prim, operands) => {
                let padded = [0, 1, 2].map(|at| self.scalar(operands[at.min(operands.len() - 1)]));
                apply(*prim, &padded[..operands.len()])
            }
            Op::Dim(array, axis) => self.array(*array).layout.extents[*axis].into(),
            Op::Index(array, indices) => self.cell(*array, indices)?,
            Op::Load(array, index) => self.cell(*array, &[*index])?,
            Op::Store { array, index, value } => return self.store(self.array(*array), &[*index], *value),
            Op::Tunable { name, default } => self.host.tunable(name).unwrap_or(self.index(*default)).into(),
            Op::Check(check) => return self.check(check),
            _ => return self.compound(vars, stmt, lifetimes).map(|()| self.bind(&stmt.results)),
        };
        self.set(stmt.results[0], Slot::Scalar(value));
        Ok(())
    }

    /// Runs a statement that may give arrays, and pushes its results.
    fn compound(&mut self, vars: &Vars, stmt: &Stmt, lifetimes: &StmtLifetimes) -> Result<()> {
        match &stmt.op {
            Op::If { condition, then, otherwise } => match self.index(*condition) != 0 {
                true => self.block(vars, then, &lifetimes.blocks[0]),
                false => self.block(vars, otherwise, &lifetimes.blocks[1]),
            },
            Op::Loop(repeat) => self.repeat(vars, repeat, lifetimes),
            Op::Call(function, arguments) => {
                let step = self.executable.schedule.step(*function);
                if let Some(Step::Launch(kernel)) = step {
                    return self.launch(*function, kernel, arguments);
                }
                self.push_all(arguments);
                self.release(&lifetimes.early);
                match step {
                    Some(step) => self.step(step, arguments.len()),
                    None => self.call(*function),
                }
            }
            Op::Opaque(operand) => {
                self.stack.push(self.value(*operand));
                Ok(())
            }
            op => {
                let array = self.make_array(op, vars[stmt.results[0]].elem, &lifetimes.early)?;
                self.stack.push(Slot::Array(array));
                Ok(())
            }
        }
    }

    fn check(&self, check: &Check) -> Result<()> {
        if self.index(check.condition) != 0 {
            return Ok(());
        }
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(value) => self.index(*value).to_string(),
        };
        Err(self.failure(check.kind, check.origin, check.message.iter().map(text).collect()))
    }

    fn repeat(&mut self, vars: &Vars, repeat: &Loop, lifetimes: &StmtLifetimes) -> Result<()> {
        self.push_all(&repeat.initial);
        self.release(&lifetimes.early);
        for count in 0.. {
            match repeat.kind {
                LoopKind::For { bound, .. } if Some(count) >= self.scalar(bound).as_int() => break,
                LoopKind::For { index, .. } => self.set(index, Slot::Scalar(Scalar::from_int(vars[index].elem, count))),
                LoopKind::While => match self.stack[self.stack.len() - repeat.params.len()] {
                    Slot::Scalar(goes_on) if goes_on.bits() == 0 => break,
                    _ => {}
                },
            }
            if self.host.is_cancelled() {
                return Err(Failure::cancelled().into());
            }
            self.bind(&repeat.params);
            self.block(vars, &repeat.body, &lifetimes.blocks[0])?;
        }
        Ok(())
    }
}
