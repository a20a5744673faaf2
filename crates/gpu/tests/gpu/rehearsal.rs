//! Goes through a schedule with shapes but no cells, so that arrays of any size cost nothing.

use raido_gpu::{Argument, Dialect, Launch, Options, Schedule, Step};
use raido_ir::apply::apply;
use raido_ir::{Block, LoopKind, Op, Operand, Program, Scalar, Stmt, Vars};

use crate::Shapes;

#[derive(Default)]
pub struct Rehearsal {
    /// The strategy of each launch, and the name of each other step that works.
    pub steps: Vec<&'static str>,
    /// Each launch with its CUDA text.
    pub launches: Vec<(Launch, String)>,
    /// The cells that the host has read. Each counts as zero.
    pub reads: usize,
}

#[derive(Clone)]
enum Value {
    Scalar(Scalar),
    Array(Vec<i64>),
}

pub fn rehearse(program: &Program, options: &Options, shapes: Shapes) -> Rehearsal {
    let schedule = raido_gpu::lower(program, options);
    raido_ir::verify(&schedule.host).unwrap();
    let function = &schedule.host[schedule.host.entries[0].function];
    let values = vec![Value::Array(Vec::new()); function.vars.count()];
    let mut stage = Stage { schedule: &schedule, vars: &function.vars, values, seen: Rehearsal::default() };
    for (&param, shape) in function.params.iter().zip(shapes) {
        let is_array = function.vars[param].is_array();
        stage.values[param.index()] =
            if is_array { Value::Array(shape.to_vec()) } else { Value::Scalar(shape[0].into()) };
    }
    stage.block(&function.body);
    stage.seen
}

struct Stage<'a> {
    schedule: &'a Schedule,
    vars: &'a Vars,
    values: Vec<Value>,
    seen: Rehearsal,
}

impl Stage<'_> {
    fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Var(var) => self.values[var.index()].clone(),
            Operand::Const(value) => Value::Scalar(value),
        }
    }

    fn scalar(&self, operand: Operand) -> Scalar {
        let Value::Scalar(value) = self.value(operand) else { panic!("{operand:?} is an array") };
        value
    }

    fn int(&self, operand: Operand) -> i64 {
        self.scalar(operand).bits().cast_signed()
    }

    fn shape(&self, operand: impl Into<Operand>) -> Vec<i64> {
        if let Value::Array(shape) = self.value(operand.into()) { shape } else { Vec::new() }
    }

    fn block(&mut self, block: &Block) -> Vec<Value> {
        for stmt in &block.stmts {
            let values = self.stmt(stmt);
            stmt.results.iter().zip(values).for_each(|(result, value)| self.values[result.index()] = value);
        }
        block.results.iter().map(|&result| self.value(result)).collect()
    }

    fn stmt(&mut self, stmt: &Stmt) -> Vec<Value> {
        vec![match &stmt.op {
            Op::Prim(prim, args) => {
                Value::Scalar(apply(*prim, &args.iter().map(|&arg| self.scalar(arg)).collect::<Vec<_>>()))
            }
            Op::Dim(array, axis) => Value::Scalar(self.shape(*array)[*axis].into()),
            Op::Blank(shape) => Value::Array(shape.iter().map(|&extent| self.int(extent)).collect()),
            Op::View(_, window) => Value::Array(window.axes.iter().map(|axis| self.int(axis.extent)).collect()),
            Op::Flatten(array) => Value::Array(vec![self.shape(*array).iter().product()]),
            Op::Index(array, _) | Op::Load(array, _) => {
                self.seen.reads += 1;
                Value::Scalar(Scalar::zero(self.vars[*array].elem))
            }
            Op::If { condition, then, otherwise } => {
                return self.block(if self.int(*condition) != 0 { then } else { otherwise });
            }
            Op::Loop(repeat) => {
                let LoopKind::For { index, bound } = repeat.kind else { panic!("a loop depends on the cells") };
                let mut values: Vec<Value> = repeat.initial.iter().map(|&value| self.value(value)).collect();
                for step in 0..self.int(bound) {
                    self.values[index.index()] = Value::Scalar(step.into());
                    repeat.params.iter().zip(values).for_each(|(param, value)| self.values[param.index()] = value);
                    values = self.block(&repeat.body);
                }
                return values;
            }
            Op::Call(function, args) => return self.step(self.schedule.step(*function).unwrap(), args),
            op => panic!("{op:?} is not rehearsed"),
        }]
    }

    fn step(&mut self, step: &Step, args: &[Operand]) -> Vec<Value> {
        let kernel = match step {
            Step::Launch(kernel) => kernel,
            Step::Own => return vec![self.value(args[0])],
            Step::Cpu(_) | Step::MatrixProduct => {
                self.seen.steps.push(if matches!(step, Step::Cpu(_)) { "the CPU" } else { "the library" });
                return Vec::new();
            }
        };
        let layout = |&arg: &Operand| {
            let shape = self.shape(arg);
            ((0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect(), shape)
        };
        let layouts: Vec<(Vec<i64>, Vec<i64>)> = args.iter().map(layout).collect();
        let arguments =
            args.iter().zip(&layouts).enumerate().map(|(buffer, (&arg, (strides, extents)))| match self.value(arg) {
                Value::Scalar(value) => Argument::Scalar(value),
                Value::Array(_) => Argument::Array { buffer, offset: 0, extents, strides },
            });
        if let Some(launch) = kernel.bind(&arguments.collect::<Vec<_>>(), 1, &mut Vec::new()) {
            self.seen.steps.push(kernel.strategy);
            self.seen.launches.push((launch, kernel.source(Dialect::Cuda, launch.variant)));
        }
        Vec::new()
    }
}
