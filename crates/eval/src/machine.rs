//! Runs blocks and sequential statements; `parallel.rs` runs `Par` and what stands in it.
//!
//! Variables live in `slots`, a frame for each call under way. A statement or block leaves its results
//! on `stack`, from which they are bound. Neither allocates once it has grown.

use std::cell::OnceCell;
use std::sync::atomic::Ordering;

use raido_ir::apply::apply;
use raido_ir::{
    Block, Check, ConstantId, FunctionId, Loop, LoopKind, MAX_RANK, Op, Operand, OriginId, Piece, Prim, Program,
    Scalar, ScalarType, Stmt, Var, Vars, Window,
};

use crate::array::{Array, Value, Walk, extents};
use crate::failure::{Failure, FailureKind, Outcome, fail};
use crate::lifetimes::{Lifetimes, Plan, StmtLifetimes};
use crate::parallel::{Accumulation, Scans};
use crate::{STACK_BYTES, Settings};

pub struct Machine<'p> {
    program: &'p Program,
    settings: &'p Settings,
    plans: &'p [OnceCell<Plan>],
    constants: Vec<Option<Value>>,
    slots: Vec<Value>,
    /// Where the current call's slots start, and their types.
    frame: (usize, &'p Vars),
    pub stack: Vec<Value>,
    /// One for each `Par` under way.
    pub scans: Vec<Scans>,
    pub accumulations: Vec<Accumulation<'p>>,
    native_stack_start: usize,
}

/// Indices that need no allocation.
pub struct Indices([i64; MAX_RANK], usize);

impl std::ops::Deref for Indices {
    type Target = [i64];

    fn deref(&self) -> &[i64] {
        &self.0[..self.1]
    }
}

pub fn native_stack_address() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

impl<'p> Machine<'p> {
    /// Runs a function. `plans` has a cell for each function of the program.
    pub fn run(
        program: &'p Program,
        settings: &'p Settings,
        plans: &'p [OnceCell<Plan>],
        function: FunctionId,
        args: Vec<Value>,
    ) -> Outcome<Vec<Value>> {
        let mut machine = Self {
            program,
            settings,
            plans,
            constants: vec![None; program.constants.len()],
            slots: Vec::new(),
            frame: (0, &program[function].vars),
            stack: args,
            scans: Vec::new(),
            accumulations: Vec::new(),
            native_stack_start: native_stack_address(),
        };
        machine.call(function)?;
        Ok(machine.stack)
    }

    pub fn slot(&self, var: Var) -> &Value {
        &self.slots[self.frame.0 + var.index()]
    }

    pub fn set(&mut self, var: Var, value: Value) {
        self.slots[self.frame.0 + var.index()] = value;
    }

    pub fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Var(var) => self.slot(var).clone(),
            Operand::Const(cell) => Value::Scalar(cell),
        }
    }

    fn scalar(&self, operand: Operand) -> Scalar {
        match operand {
            Operand::Const(cell) => cell,
            Operand::Var(var) => match self.slot(var) {
                Value::Scalar(cell) => *cell,
                _ => unreachable!("{var} is a scalar"),
            },
        }
    }

    pub fn index(&self, operand: Operand) -> i64 {
        self.scalar(operand).bits().cast_signed()
    }

    fn holds(&self, condition: Operand) -> bool {
        self.scalar(condition).bits() != 0
    }

    pub fn indices(&self, operands: &[Operand]) -> Indices {
        let mut indices = Indices([0; MAX_RANK], operands.len());
        for (at, &operand) in operands.iter().enumerate() {
            indices.0[at] = self.index(operand);
        }
        indices
    }

    fn array(&self, var: Var) -> &Array {
        let Value::Array(array) = self.slot(var) else { unreachable!("{var} is a live array") };
        array
    }

    pub fn elem(&self, operand: impl Into<Operand>) -> ScalarType {
        self.frame.1.type_of(operand).elem
    }

    pub fn push_all(&mut self, operands: &[Operand]) {
        for &operand in operands {
            self.stack.push(self.value(operand));
        }
    }

    pub fn pop(&mut self) -> Value {
        self.stack.pop().expect("arities are verified")
    }

    /// Moves the top of the stack into variables.
    pub fn bind(&mut self, vars: &[Var]) {
        for &var in vars.iter().rev() {
            let value = self.pop();
            self.set(var, value);
        }
    }

    pub fn release(&mut self, vars: &[Var]) {
        for &var in vars {
            if let Value::Array(array) = self.slot(var) {
                self.set(var, Value::Shape(array.layout.spans.clone()));
            }
        }
    }

    /// Gives a failure the first of `origins` as its place, unless it has one.
    pub fn locate(&self, mut failure: Box<Failure>, origins: &[OriginId]) -> Box<Failure> {
        failure.origin = failure.origin.or_else(|| origins.first().map(|&id| self.program[id].clone()));
        failure
    }

    /// Runs a block, and pushes its results.
    pub fn block(&mut self, block: &'p Block, lifetimes: &'p Lifetimes) -> Outcome {
        if self.settings.cancel.load(Ordering::Relaxed) {
            return fail(FailureKind::Cancelled, "The call was cancelled.");
        }
        self.release(&lifetimes.at_entry);
        for (stmt, lifetimes) in block.stmts.iter().zip(&lifetimes.stmts) {
            if let Op::Prim(prim, args) = &stmt.op {
                self.set(stmt.results[0], Value::Scalar(self.prim(*prim, args)));
                continue;
            }
            self.stmt(stmt, lifetimes)?;
            self.bind(&stmt.results);
            self.release(&lifetimes.early);
            self.release(&lifetimes.late);
        }
        self.push_all(&block.results);
        self.release(&lifetimes.at_exit);
        Ok(())
    }

    /// Runs a statement, and pushes its results. It recurses, so its frame is kept small.
    fn stmt(&mut self, stmt: &'p Stmt, lifetimes: &'p StmtLifetimes) -> Outcome {
        match &stmt.op {
            Op::If { condition, then, otherwise } => match self.holds(*condition) {
                true => self.block(then, &lifetimes.blocks[0]),
                false => self.block(otherwise, &lifetimes.blocks[1]),
            },
            Op::Call(function, args) => {
                self.push_all(args);
                self.release(&lifetimes.early);
                self.call(*function)
            }
            Op::Loop(repeat) => {
                self.repeat(repeat, lifetimes).map_err(|failure| self.locate(failure, &[repeat.origin]))
            }
            Op::Par(par) => self.par(par, lifetimes).map_err(|failure| self.locate(failure, &par.origins)),
            Op::Scan { monoid, values } => self.scan(monoid, values, lifetimes),
            Op::Emit { handle, indices, values } => self.emit(*handle, indices, values),
            Op::Check(check) => self.check(check),
            Op::Store { array, index, value } => self.array(*array).store(self.index(*index), self.scalar(*value)),
            _ => self.simple(stmt, lifetimes).map(|value| self.stack.push(value)),
        }
    }

    /// The one result of a statement that has no blocks.
    fn simple(&mut self, stmt: &Stmt, lifetimes: &StmtLifetimes) -> Outcome<Value> {
        Ok(match &stmt.op {
            Op::Dim(array, axis) => Value::Scalar(self.slot(*array).spans()[*axis].extent.into()),
            Op::Index(array, indices) => self.array(*array).get(&self.indices(indices))?,
            Op::View(array, window) => {
                let array = self.array(*array);
                Value::Array(array.viewed(array.layout.window(&self.indices(&window.start), &self.walks(window))?))
            }
            Op::Flatten(array) => Value::Array(self.array(*array).flattened()?),
            Op::Update { array, window, value } => Value::Array(self.update(*array, window, *value, lifetimes)?),
            Op::Stack(rows) => Value::Array(self.stack_rows(rows)?),
            Op::Constant(id) => self.constant(*id),
            Op::Blank(shape) => Value::Array(Array::zeroed(self.elem(stmt.results[0]), &self.indices(shape))?),
            Op::Load(array, index) => self.array(*array).get(&[self.index(*index)])?,
            Op::Scratch(length) => Value::Array(Array::zeroed(self.elem(stmt.results[0]), &[self.index(*length)])?),
            Op::Opaque(value) => self.value(*value),
            Op::Tunable { name, default } => {
                self.value(self.settings.tuning.get(name).map_or(*default, |&value| Operand::index(value)))
            }
            Op::CallC { .. } => fail(FailureKind::Unsupported, "The evaluator cannot call a C function.")?,
            Op::Derivative(_) | Op::CustomAdjoint { .. } => {
                fail(FailureKind::Unsupported, "A program must be differentiated before it is evaluated.")?
            }
            _ => unreachable!("`block` and `stmt` run the other operations"),
        })
    }

    fn prim(&self, prim: Prim, args: &[Operand]) -> Scalar {
        match *args {
            [a] => apply(prim, &[self.scalar(a)]),
            [a, b] => apply(prim, &[self.scalar(a), self.scalar(b)]),
            [a, b, c] => apply(prim, &[self.scalar(a), self.scalar(b), self.scalar(c)]),
            _ => unreachable!("arities are verified"),
        }
    }

    fn constant(&mut self, id: ConstantId) -> Value {
        self.constants[id.index()].get_or_insert_with(|| self.program[id].clone().into()).clone()
    }

    fn walks(&self, window: &Window) -> Vec<Walk> {
        let axes = window.axes.iter();
        axes.map(|axis| Walk { source: axis.source, extent: self.index(axis.extent), step: self.index(axis.step) })
            .collect()
    }

    fn update(&mut self, array: Var, window: &Window, value: Operand, lifetimes: &StmtLifetimes) -> Outcome<Array> {
        let (mut array, value, start) = (self.array(array).clone(), self.value(value), self.indices(&window.start));
        self.release(&lifetimes.early);
        match value {
            Value::Array(value) => array.assign(|layout| layout.window(&start, &self.walks(window)), value)?,
            cell => array.set(&start, cell)?,
        }
        Ok(array)
    }

    fn stack_rows(&self, rows: &[Operand]) -> Outcome<Array> {
        let shape: Vec<i64> = [rows.len() as i64].into_iter().chain(extents(self.value(rows[0]).spans())).collect();
        let mut array = Array::zeroed(self.elem(rows[0]), &shape)?;
        (0..).zip(rows).try_for_each(|(index, &row)| array.set(&[index], self.value(row)))?;
        Ok(array)
    }

    fn check(&self, check: &Check) -> Outcome {
        if self.holds(check.condition) {
            return Ok(());
        }
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Value(value) => self.index(*value).to_string(),
        };
        let message: String = check.message.iter().map(text).collect();
        fail(FailureKind::Check(check.kind), message).map_err(|failure| self.locate(failure, &[check.origin]))
    }

    fn repeat(&mut self, repeat: &'p Loop, lifetimes: &'p StmtLifetimes) -> Outcome {
        self.push_all(&repeat.initial);
        self.release(&lifetimes.early);
        for count in 0.. {
            match repeat.kind {
                LoopKind::For { index, bound } => {
                    let bound = self.scalar(bound);
                    if Some(count) >= bound.as_int() {
                        break;
                    }
                    self.set(index, Value::Scalar(Scalar::from_int(bound.ty(), count)));
                }
                LoopKind::While => {
                    if matches!(self.stack[self.stack.len() - repeat.params.len()], Value::Scalar(go) if go.bits() == 0)
                    {
                        break;
                    }
                }
            }
            self.bind(&repeat.params);
            self.block(&repeat.body, &lifetimes.blocks[0])?;
        }
        Ok(())
    }

    /// Replaces the arguments on the stack by the function's results.
    fn call(&mut self, function: FunctionId) -> Outcome {
        // The margin is for the blocks that nest within one call.
        let used = self.native_stack_start.abs_diff(native_stack_address()) + size_of_val(&self.slots[..]);
        if used > STACK_BYTES / 8 * 7 {
            return fail(FailureKind::StackOverflow, "Stack overflow: the recursion is too deep.");
        }
        let plan = self.plans[function.index()].get_or_init(|| Plan::of(&self.program[function]));
        let caller = std::mem::replace(&mut self.frame, (self.slots.len(), &plan.vars));
        self.slots.resize_with(self.frame.0 + plan.vars.count(), Value::default);
        self.bind(&plan.params);
        self.block(&plan.body, &plan.lifetimes)?;
        self.slots.truncate(self.frame.0);
        self.frame = caller;
        Ok(())
    }
}
