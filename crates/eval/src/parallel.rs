//! Runs `Par`, `Scan` and `Emit`, one iteration after another.
//!
//! Everything folds from the left, except that a reduction that is not serial folds blocks of
//! [`BLOCK`] values and combines the blocks pairwise. That keeps the rounding error of a long float
//! sum small enough to judge compiled code by.

use raido_ir::{Monoid, Operand, Order, Par, Sink, Var};

use crate::array::{Array, Value, expect_shape, negative_extent};
use crate::failure::Outcome;
use crate::lifetimes::{Lifetimes, StmtLifetimes};
use crate::machine::Machine;

const BLOCK: i64 = 256;

/// A monoid, and the lifetimes of its operator's body.
type Operator<'p> = (&'p Monoid, &'p Lifetimes);

/// The running values of the scans of one `Par`, in the order in which its body meets them.
#[derive(Default)]
pub struct Scans {
    running: Vec<Value>,
    next: usize,
}

pub struct Accumulation<'p> {
    targets: Vec<Array>,
    combine: Option<Operator<'p>>,
}

/// What a sink has gathered so far.
enum Gathered<'p> {
    Store(Array),
    /// Tuples that are yet to be combined, one after another: the last is the block being folded.
    Reduce(Operator<'p>, Vec<Value>),
    /// The position in [`Machine::accumulations`].
    Accumulate(usize),
}

impl<'p> Machine<'p> {
    pub fn par(&mut self, par: &'p Par, lifetimes: &'p StmtLifetimes) -> Outcome {
        let extent = self.index(par.extent);
        if extent < 0 {
            return negative_extent(extent);
        }
        let outer_accumulations = self.accumulations.len();
        let mut sinks = self.open_sinks(par, extent, &lifetimes.blocks[1..])?;
        self.release(&lifetimes.early);
        self.scans.push(Scans::default());
        let mut results = Vec::new();
        for index in 0..extent {
            self.set(par.index, Value::Scalar(index.into()));
            self.innermost_scans().next = 0;
            self.block(&par.body, &lifetimes.blocks[0])?;
            // Reversed, so that the sinks pop them in order.
            results.extend(self.stack.drain(self.stack.len() - par.body.results.len()..).rev());
            for sink in &mut sinks {
                self.gather(sink, index, &mut results)?;
            }
        }
        self.scans.pop();
        sinks.into_iter().try_for_each(|sink| self.close_sink(sink))?;
        self.accumulations.truncate(outer_accumulations);
        Ok(())
    }

    fn open_sinks(&mut self, par: &'p Par, extent: i64, operators: &'p [Lifetimes]) -> Outcome<Vec<Gathered<'p>>> {
        let (mut sinks, mut operators, mut taken) = (Vec::new(), operators.iter(), 0);
        let mut operator = |monoid| (monoid, operators.next().expect("each operator has its lifetimes"));
        for sink in &par.sinks {
            sinks.push(match sink {
                Sink::Store { row_shape } => {
                    let shape = [&[extent], &self.indices(row_shape)[..]].concat();
                    Gathered::Store(Array::zeroed(self.elem(par.body.results[taken]), &shape)?)
                }
                Sink::Reduce(monoid) => {
                    Gathered::Reduce(operator(monoid), monoid.neutral.iter().map(|&value| self.value(value)).collect())
                }
                Sink::Accumulate { handle, targets, combine } => {
                    let position = self.accumulations.len();
                    let targets = targets.iter().map(|&target| self.slot(target).clone().into_array()).collect();
                    self.accumulations.push(Accumulation { targets, combine: combine.as_ref().map(&mut operator) });
                    self.set(*handle, Value::Handle(position));
                    Gathered::Accumulate(position)
                }
            });
            taken += sink.inputs();
        }
        Ok(sinks)
    }

    fn gather(&mut self, sink: &mut Gathered<'p>, index: i64, results: &mut Vec<Value>) -> Outcome {
        match sink {
            Gathered::Store(array) => array.set(&[index], results.pop().expect("arities are verified")),
            Gathered::Reduce(operator, partials) => {
                let starts_block = index > 0 && index % BLOCK == 0 && operator.0.order != Order::Serial;
                if starts_block {
                    // As in counting in binary, each carry joins two runs of equal length.
                    (0..(index / BLOCK).trailing_zeros()).try_for_each(|_| self.join_last(*operator, partials))?;
                }
                partials.extend(results.drain(results.len() - operator.0.neutral.len()..).rev());
                if starts_block { Ok(()) } else { self.join_last(*operator, partials) }
            }
            Gathered::Accumulate(_) => Ok(()),
        }
    }

    fn close_sink(&mut self, sink: Gathered<'p>) -> Outcome {
        match sink {
            Gathered::Store(array) => self.stack.push(Value::Array(array)),
            Gathered::Reduce(operator, mut partials) => {
                while partials.len() > operator.0.neutral.len() {
                    self.join_last(operator, &mut partials)?;
                }
                self.stack.append(&mut partials);
            }
            Gathered::Accumulate(at) => self.stack.extend(self.accumulations[at].targets.drain(..).map(Value::Array)),
        }
        Ok(())
    }

    /// Replaces the last two tuples by their combination.
    fn join_last(&mut self, operator: Operator<'p>, tuples: &mut Vec<Value>) -> Outcome {
        let width = operator.0.neutral.len();
        self.stack.extend(tuples.drain(tuples.len() - 2 * width..));
        self.combine(operator)?;
        tuples.extend(self.stack.drain(self.stack.len() - width..));
        Ok(())
    }

    /// Replaces the two tuples on top of the stack by their combination.
    fn combine(&mut self, (monoid, lifetimes): Operator<'p>) -> Outcome {
        self.bind(&monoid.op.params);
        self.block(&monoid.op.body, lifetimes)?;
        let results = &self.stack[self.stack.len() - monoid.neutral.len()..];
        for (result, neutral) in results.iter().zip(&monoid.neutral) {
            if let (Value::Array(result), Operand::Var(neutral)) = (result, neutral) {
                expect_shape(&result.layout.spans, self.slot(*neutral).spans())?;
            }
        }
        Ok(())
    }

    fn innermost_scans(&mut self) -> &mut Scans {
        self.scans.last_mut().expect("a `Par` is under way")
    }

    pub fn scan(&mut self, monoid: &'p Monoid, values: &[Operand], lifetimes: &'p StmtLifetimes) -> Outcome {
        let mut scans = std::mem::take(self.innermost_scans());
        let own = scans.next..scans.next + values.len();
        if scans.running.len() < own.end {
            scans.running.extend(monoid.neutral.iter().map(|&neutral| self.value(neutral)));
        }
        scans.next = own.end;
        self.stack.extend(scans.running[own.clone()].iter_mut().map(std::mem::take));
        self.push_all(values);
        self.combine((monoid, &lifetimes.blocks[0]))?;
        scans.running[own].clone_from_slice(&self.stack[self.stack.len() - values.len()..]);
        *self.innermost_scans() = scans;
        Ok(())
    }

    pub fn emit(&mut self, handle: Var, indices: &[Operand], values: &[Operand]) -> Outcome {
        let &Value::Handle(at) = self.slot(handle) else { unreachable!("{handle} is a handle") };
        let indices = self.indices(indices);
        let Accumulation { targets, combine } = &self.accumulations[at];
        if !targets.iter().all(|target| target.layout.contains(&indices)) {
            return Ok(());
        }
        let combine = *combine;
        for target in targets.iter().filter(|_| combine.is_some()) {
            self.stack.push(target.get(&indices)?);
        }
        self.push_all(values);
        if let Some(operator) = combine {
            self.combine(operator)?;
        }
        for target in (0..values.len()).rev() {
            let value = self.pop();
            self.accumulations[at].targets[target].set(&indices, value)?;
        }
        Ok(())
    }
}
