//! Runs blocks and sequential statements in lockstep; `parallel.rs` runs `Par`, and `monoid.rs` what combines in it.
//!
//! Variables live in `slots`, a frame for each call under way. A statement or block leaves its results
//! on `stack`, from which they are bound.

use std::sync::OnceLock;

use raido_ir::ScalarType::{self, Bool, F32, F64, I64};
use raido_ir::{
    Block, Check, Loop, LoopKind, Math, Op, Operand, OriginId, Par, Piece, Prim, Scalar, Stmt, Var, Window, maths,
};

use super::arithmetic::{DISPATCH, Split};
use super::array::{Array, Owner, Span, Value, diverge};
use super::lanes::{Affine, GROUP, Lanes, Lockstep};
use super::monoid::{Accumulation, Scans};
use super::schedule::{Routine, Tuner};
use super::{AnyHost, Interpreter};
use crate::failure::{Failure, FailureKind, Outcome, fail};
use crate::lifetimes::{Lifetimes, StmtLifetimes};
use crate::machine::native_stack_address;

/// How much of the caller's stack recursion may use.
const STACK_BYTES: usize = 1 << 19;

pub struct Machine<'p> {
    pub interpreter: &'p Interpreter,
    pub lockstep: Lockstep<'p>,
    pub slots: Vec<Value>,
    /// Where the current call's slots start, and its code.
    pub frame: (usize, &'p Routine),
    pub stack: Vec<Value>,
    /// Those of the innermost `Par`.
    pub scans: Scans,
    pub accumulations: Vec<Accumulation<'p>>,
    /// One for each nest that has been met.
    pub tuners: Vec<(&'p Par, Tuner)>,
    /// How many steps have been trials.
    pub trials: usize,
    /// Whether it runs a chunk of a loop that already has the threads.
    pub is_chunk: bool,
    native_stack_start: usize,
}

/// The recipe of a maths function, as code for lanes.
fn recipe(function: Math, ty: ScalarType) -> &'static Routine {
    static RECIPES: [[OnceLock<Routine>; 2]; Math::NAMED.len()] =
        [const { [const { OnceLock::new() }; 2] }; Math::NAMED.len()];
    RECIPES[function as usize][usize::from(ty == F64)].get_or_init(|| Routine::of(maths::definition(function, ty)))
}

impl<'p> Machine<'p> {
    pub fn new(interpreter: &'p Interpreter, host: &'p dyn AnyHost, routine: &'p Routine) -> Self {
        Self {
            interpreter,
            lockstep: Lockstep::new(host),
            slots: Vec::new(),
            frame: (0, routine),
            stack: Vec::new(),
            scans: Scans::default(),
            accumulations: Vec::new(),
            tuners: Vec::new(),
            trials: 0,
            is_chunk: false,
            native_stack_start: native_stack_address(),
        }
    }

    #[inline(always)]
    pub fn slot(&self, var: Var) -> &Value {
        &self.slots[self.frame.0 + var.index()]
    }

    #[inline(always)]
    pub fn slot_mut(&mut self, var: Var) -> &mut Value {
        &mut self.slots[self.frame.0 + var.index()]
    }

    pub fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Var(var) => self.slot(var).clone(),
            Operand::Const(cell) => Value::Lanes(Lanes::Uniform(cell.bits())),
        }
    }

    pub fn lanes(&self, operand: Operand) -> Lanes {
        match operand {
            Operand::Var(var) => self.slot(var).lanes().clone(),
            Operand::Const(cell) => Lanes::Uniform(cell.bits()),
        }
    }

    /// An extent or a step, on which the lanes have to agree.
    pub fn agreed(&self, operand: Operand) -> Outcome<i64> {
        self.lockstep.agreed(&self.lanes(operand)).map_or_else(diverge, Ok)
    }

    #[inline(always)]
    pub fn elem(&self, operand: impl Into<Operand>) -> ScalarType {
        self.frame.1.plan.vars.type_of(operand).elem
    }

    pub fn push_all(&mut self, operands: &[Operand]) {
        for &operand in operands {
            self.stack.push(self.value(operand));
        }
    }

    pub fn pop_all(&mut self, count: usize) -> Vec<Value> {
        self.stack.split_off(self.stack.len() - count)
    }

    /// Moves the top of the stack into variables.
    pub fn bind(&mut self, vars: &[Var]) {
        for &var in vars.iter().rev() {
            *self.slot_mut(var) = self.stack.pop().expect("arities are verified");
        }
    }

    #[inline(always)]
    pub fn release(&mut self, vars: &[Var]) {
        for &var in vars {
            let slot = self.slot_mut(var);
            if let Value::Array(_) | Value::Lanes(Lanes::Varying(_)) = slot {
                slot.release();
            }
        }
    }

    /// Gives a failure the first of `origins` as its place, unless it has one.
    fn locate(&self, mut failure: Box<Failure>, origins: &[OriginId]) -> Box<Failure> {
        failure.origin = failure.origin.or_else(|| Some(self.interpreter.origins[origins.first()?.index()].clone()));
        failure
    }

    pub fn poll(&self) -> Outcome {
        if self.lockstep.host.is_cancelled() { fail(FailureKind::Cancelled, "The call was cancelled.") } else { Ok(()) }
    }

    /// Runs a block, and pushes its results.
    pub fn block(&mut self, block: &'p Block, lifetimes: &'p Lifetimes) -> Outcome {
        self.release(&lifetimes.at_entry);
        for (stmt, lifetimes) in block.stmts.iter().zip(&lifetimes.stmts) {
            match &stmt.op {
                Op::Prim(Prim::Math(_), _) => self.stmt(stmt, lifetimes)?,
                Op::Prim(prim, args) => {
                    if self.index_arithmetic(*prim, args, stmt.results[0]).is_none() {
                        self.prim(*prim, args, stmt.results[0]);
                    }
                }
                Op::Index(array, indices) => self.index(*array, indices, stmt.results[0]),
                _ => self.stmt(stmt, lifetimes)?,
            }
            self.release(&lifetimes.early);
            self.release(&lifetimes.late);
        }
        self.push_all(&block.results);
        self.release(&lifetimes.at_exit);
        Ok(())
    }

    /// Most statements compute an index, and are done here, in the processor's registers.
    #[inline(always)]
    fn index_arithmetic(&mut self, prim: Prim, args: &[Operand], result: Var) -> Option<()> {
        let (&[a, b], I64) = (args, self.elem(result)) else { return None };
        let value = self.affine(a)?.apply(prim, self.affine(b)?)?;
        self.lockstep.spend(0, DISPATCH / 4);
        self.slot_mut(result).set(value.into());
        Some(())
    }

    #[inline(always)]
    fn affine(&self, operand: Operand) -> Option<Affine> {
        match operand {
            Operand::Var(var) => self.slot(var).lanes().as_affine(),
            Operand::Const(cell) => Some(Affine::constant(cell.bits().cast_signed())),
        }
    }

    fn prim(&mut self, prim: Prim, args: &[Operand], result: Var) {
        let mut constants = [const { Lanes::TRUE }; 3];
        let mut operands = [(&Lanes::TRUE, Bool); 3];
        for ((operand, constant), &arg) in operands.iter_mut().zip(&mut constants).zip(args) {
            *operand = match arg {
                Operand::Var(var) => (self.slot(var).lanes(), self.elem(var)),
                Operand::Const(cell) => {
                    *constant = Lanes::Uniform(cell.bits());
                    (&*constant, cell.ty())
                }
            };
        }
        let value = self.lockstep.prim(prim, &operands[..args.len()], self.elem(result));
        self.slot_mut(result).set(value);
    }

    fn index(&mut self, array: Var, indices: &[Operand], result: Var) {
        let array = self.slot(array).array();
        let is_flat = matches!((&array.offset, &array.spans[..]), (Lanes::Uniform(0), [Span { stride: 1, .. }]));
        let value = match *indices {
            [Operand::Var(index)] if is_flat => self.lockstep.load(array, self.slot(index).lanes()),
            [Operand::Const(index)] if is_flat => self.lockstep.load(array, &Lanes::Uniform(index.bits())),
            _ => self.lockstep.load(array, &self.lockstep.place(array, indices.iter().map(|&index| self.lanes(index)))),
        };
        self.slot_mut(result).set(value);
    }

    /// Runs a statement, and binds its results. It recurses, so its frame is kept small.
    fn stmt(&mut self, stmt: &'p Stmt, lifetimes: &'p StmtLifetimes) -> Outcome {
        match &stmt.op {
            Op::Prim(prim @ Prim::Math(function), args) => {
                let ty = self.elem(args[0]);
                let varies = args.iter().any(|&arg| !matches!(self.lanes(arg), Lanes::Uniform(_)));
                // A recipe has dozens of steps, which a few lanes do not repay.
                if !(matches!(ty, F32 | F64) && varies && self.lockstep.grid.count > GROUP) {
                    self.prim(*prim, args, stmt.results[0]);
                    return Ok(());
                }
                self.push_all(args);
                self.call(recipe(*function, ty))
            }
            Op::If { condition, then, otherwise } => match self.lockstep.split(&self.lanes(*condition)) {
                Split::Agreed(true) => self.block(then, &lifetimes.blocks[0]),
                Split::Agreed(false) => self.block(otherwise, &lifetimes.blocks[1]),
                Split::Divided(holding, failing) => self.both([(then, holding), (otherwise, failing)], lifetimes),
            },
            Op::Call(function, args) => {
                self.push_all(args);
                self.release(&lifetimes.early);
                self.call(&self.interpreter.routines[function.index()])
            }
            Op::Loop(repeat) => {
                self.repeat(repeat, lifetimes).map_err(|failure| self.locate(failure, &[repeat.origin]))
            }
            Op::Par(par) => {
                self.par(par, &stmt.results, lifetimes).map_err(|failure| self.locate(failure, &par.origins))
            }
            Op::Scan { monoid, values } => self.scan((monoid, &lifetimes.blocks[0]), values),
            Op::Emit { handle, indices, values } => self.emit(*handle, indices, values),
            Op::Check(check) => self.check(check),
            _ => self.simple(stmt, lifetimes).map(|value| self.stack.push(value)),
        }?;
        self.bind(&stmt.results);
        Ok(())
    }

    /// The one result of a statement that has no blocks.
    fn simple(&mut self, stmt: &Stmt, lifetimes: &StmtLifetimes) -> Outcome<Value> {
        Ok(Value::Array(match &stmt.op {
            Op::Dim(array, axis) => {
                let (Value::Array(Array { spans, .. }) | Value::Shape(spans)) = self.slot(*array) else {
                    unreachable!("{array} is an array")
                };
                return Ok(Value::Lanes(Lanes::index(spans[*axis].extent)));
            }
            Op::Opaque(value) | Op::Tunable { default: value, .. } => return Ok(self.value(*value)),
            Op::View(array, window) => self.window(self.slot(*array).array(), window)?,
            Op::Flatten(array) => self.lockstep.flattened(&self.slot(*array).array().clone())?,
            Op::Update { array, window, value } => self.update(*array, window, *value, lifetimes)?,
            Op::Stack(rows) => self.stack_rows(rows)?,
            Op::Blank(shape) => {
                let shape = shape.iter().map(|&extent| self.agreed(extent)).collect::<Outcome<Vec<_>>>()?;
                self.lockstep.zeroed(self.elem(stmt.results[0]), &shape)?
            }
            Op::Constant(id) => {
                let tensor = &self.interpreter.constants[id.index()];
                // SAFETY: the interpreter outlives the call, and a lender's cells are never written.
                unsafe { Array::over(tensor.bytes().as_ptr().cast_mut(), tensor.elem(), tensor.shape(), Owner::Lender) }
            }
            _ => {
                fail(FailureKind::Unsupported, "The interpreter runs no derivatives, C functions or stores to memory.")?
            }
        }))
    }

    fn window(&self, array: &Array, window: &Window) -> Outcome<Array> {
        let span = |axis: &raido_ir::Axis| {
            let stride = self.agreed(axis.step)?.wrapping_mul(array.spans[axis.source].stride);
            match self.agreed(axis.extent)? {
                extent if extent < 0 => crate::array::negative_extent(extent),
                extent => Ok(Span { extent, stride }),
            }
        };
        let offset = self.lockstep.place(array, window.start.iter().map(|&index| self.lanes(index)));
        Ok(array.viewed(offset, window.axes.iter().map(span).collect::<Outcome<_>>()?))
    }

    fn update(&mut self, array: Var, window: &Window, value: Operand, lifetimes: &StmtLifetimes) -> Outcome<Array> {
        if !self.lockstep.is_single() {
            return diverge();
        }
        let (array, mut value) = (self.slot(array).array().clone(), self.value(value));
        // The scalars of a single lane outlive their release.
        self.release(&lifetimes.early);
        if let Value::Array(source) = &mut value
            && source.shares_storage(&array)
        {
            *source = self.lockstep.copied(source)?;
        }
        let array = self.lockstep.writable(array)?;
        let part = self.window(&array, window)?;
        self.lockstep.set(&part, &[], &value);
        Ok(array)
    }

    fn stack_rows(&mut self, rows: &[Operand]) -> Outcome<Array> {
        let mut shape = vec![rows.len() as i64];
        if let Value::Array(first) = self.value(rows[0]) {
            shape.extend(first.extents());
        }
        let array = self.lockstep.allocate(self.elem(rows[0]), shape.into_iter())?;
        for (index, &row) in (0..).zip(rows) {
            self.lockstep.set(&array, &[Lanes::index(index)], &self.value(row));
        }
        Ok(array)
    }

    fn check(&self, check: &Check) -> Outcome {
        if matches!(self.lockstep.split(&self.lanes(check.condition)), Split::Agreed(true)) {
            return Ok(());
        }
        if !self.lockstep.is_single() {
            return diverge();
        }
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(value) => self.lanes(*value).only().cast_signed().to_string(),
        };
        let message: String = check.message.iter().map(text).collect();
        fail(FailureKind::Check(check.kind), message).map_err(|failure| self.locate(failure, &[check.origin]))
    }

    /// Runs a block with only `active` lanes heeded.
    fn masked(&mut self, active: Lanes, block: &'p Block, lifetimes: &'p Lifetimes) -> Outcome {
        if block.results.iter().any(|&result| self.frame.1.plan.vars.type_of(result).is_array()) {
            return diverge();
        }
        let outer = std::mem::replace(&mut self.lockstep.active, active);
        self.block(block, lifetimes)?;
        self.lockstep.active = outer;
        Ok(())
    }

    /// Keeps the results of a block, which are on top of the stack, in the `chosen` lanes, and puts `others` elsewhere.
    fn merge(&mut self, block: &Block, chosen: &Lanes, others: &[Value]) {
        let first = self.stack.len() - others.len();
        for ((at, other), &result) in (first..).zip(others).zip(&block.results) {
            let merged = self.lockstep.select(chosen, self.stack[at].lanes(), other.lanes(), self.elem(result));
            self.stack[at] = Value::Lanes(merged);
        }
    }

    /// Runs the two sides of a branch, each for its own lanes.
    fn both(&mut self, [then, otherwise]: [(&'p Block, Lanes); 2], lifetimes: &'p StmtLifetimes) -> Outcome {
        // Each side releases the variables that die in the branch.
        let dying: Vec<Value> = lifetimes.late.iter().map(|&var| self.slot(var).clone()).collect();
        self.masked(then.1, then.0, &lifetimes.blocks[0])?;
        let results = self.pop_all(then.0.results.len());
        self.stack.extend(dying);
        self.bind(&lifetimes.late);
        self.masked(otherwise.1.clone(), otherwise.0, &lifetimes.blocks[1])?;
        self.merge(otherwise.0, &otherwise.1, &results);
        Ok(())
    }

    fn repeat(&mut self, repeat: &'p Loop, lifetimes: &'p StmtLifetimes) -> Outcome {
        let counter = match repeat.kind {
            LoopKind::For { index, bound } => Some((index, self.lanes(bound), self.elem(bound))),
            LoopKind::While => None,
        };
        let first = self.stack.len();
        self.push_all(&repeat.initial);
        self.release(&lifetimes.early);
        for count in 0.. {
            self.poll()?;
            let goes_on = match &counter {
                Some((index, bound, ty)) => {
                    let count = Lanes::Uniform(Scalar::from_int(*ty, count).bits());
                    *self.slot_mut(*index) = Value::Lanes(count.clone());
                    self.lockstep.prim(Prim::Lt, &[(&count, *ty), (bound, *ty)], Bool)
                }
                None => self.stack[first].lanes().clone(),
            };
            match self.lockstep.split(&goes_on) {
                Split::Agreed(false) => break,
                Split::Agreed(true) => {
                    self.bind(&repeat.params);
                    self.block(&repeat.body, &lifetimes.blocks[0])?;
                }
                Split::Divided(running, _) => {
                    let finished = self.stack[first..].to_vec();
                    self.bind(&repeat.params);
                    self.masked(running, &repeat.body, &lifetimes.blocks[0])?;
                    self.merge(&repeat.body, &goes_on, &finished);
                }
            }
        }
        Ok(())
    }

    /// Replaces the arguments on the stack by the routine's results.
    pub fn call(&mut self, routine: &'p Routine) -> Outcome {
        if self.native_stack_start.abs_diff(native_stack_address()) > STACK_BYTES {
            return fail(FailureKind::StackOverflow, "Stack overflow: the recursion is too deep.");
        }
        let plan = &routine.plan;
        let caller = std::mem::replace(&mut self.frame, (self.slots.len(), routine));
        self.slots.resize_with(self.frame.0 + plan.vars.count(), Value::default);
        self.bind(&plan.params);
        self.block(&plan.body, &plan.lifetimes)?;
        self.slots.truncate(self.frame.0);
        self.frame = caller;
        Ok(())
    }
}
