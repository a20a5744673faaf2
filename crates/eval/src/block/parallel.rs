//! Runs `Par`: in steps of many iterations, and in chunks of many steps on the host's threads.
//!
//! Chunks follow from estimated costs alone, and are the same on one thread as on many.

use std::ops::Range;
use std::sync::OnceLock;

use raido_ir::{Op, Operand, Par, Sink, Var};

use super::array::{Portable, Value, diverge};
use super::lanes::{Cost, Lanes};
use super::machine::Machine;
use super::monoid::{Accumulation, Operator, Scans};
use super::schedule::{Freedom, Tuner};
use crate::array::negative_extent;
use crate::failure::Outcome;
use crate::lifetimes::{Lifetimes, StmtLifetimes};

/// The least cost of a chunk: some tens of microseconds.
const GRAIN: u64 = 100_000;
const MOST_CHUNKS: u64 = 256;
/// With fewer steps than this left, the threads are left to the inner loops.
const FEWEST_STEPS: u64 = 4;

/// A `Par` under way.
struct Run<'p> {
    par: &'p Par,
    lifetimes: &'p StmtLifetimes,
    freedom: Freedom,
    /// What the sinks have gathered, one for each result of the body: an array that is being filled,
    /// or part of a reduction's total.
    gathered: Vec<Value>,
    scans: Scans,
    /// Room for the results of a step.
    results: Vec<Value>,
}

/// Each sink, with its monoid's operator and the positions of the body's results that it takes.
fn sinks<'p>(
    par: &'p Par,
    lifetimes: &'p StmtLifetimes,
) -> impl Iterator<Item = (&'p Sink, Option<Operator<'p>>, Range<usize>)> {
    let (mut operators, mut taken) = (lifetimes.blocks[1..].iter(), 0);
    par.sinks.iter().map(move |sink| {
        let operator = sink.monoid().and_then(|monoid| Some((monoid, operators.next()?)));
        taken += sink.inputs();
        (sink, operator, taken - sink.inputs()..taken)
    })
}

impl<'p> Machine<'p> {
    pub fn par(&mut self, par: &'p Par, results: &[Var], lifetimes: &'p StmtLifetimes) -> Outcome {
        let extent = self.agreed(par.extent)?;
        if extent < 0 {
            return negative_extent(extent);
        }
        let outer_accumulations = self.accumulations.len();
        let gathered = self.open_sinks(par, extent, results, lifetimes)?;
        self.release(&lifetimes.early);
        for at in outer_accumulations..self.accumulations.len() {
            let targets = std::mem::take(&mut self.accumulations[at].targets).into_iter();
            self.accumulations[at].targets =
                targets.map(|target| self.lockstep.writable(target)).collect::<Outcome<_>>()?;
        }
        let freedom = self.frame.1.freedoms[par.index.index()];
        let scans = Scans { outer: self.lockstep.grid, ..Scans::default() };
        let mut run = Run { par, lifetimes, freedom, gathered, scans, results: Vec::new() };
        self.iterate(&mut run, 0..extent)?;
        let (mut gathered, mut accumulations) =
            (run.gathered.into_iter(), self.accumulations.drain(outer_accumulations..));
        for sink in &par.sinks {
            self.stack.extend(gathered.by_ref().take(sink.inputs()));
            if let Sink::Accumulate { .. } = sink {
                self.stack.extend(accumulations.next().into_iter().flat_map(|done| done.targets).map(Value::Array));
            }
        }
        Ok(())
    }

    fn open_sinks(
        &mut self,
        par: &'p Par,
        extent: i64,
        results: &[Var],
        lifetimes: &'p StmtLifetimes,
    ) -> Outcome<Vec<Value>> {
        let mut gathered = Vec::with_capacity(par.body.results.len());
        for ((sink, combine, _), (_, _, given)) in sinks(par, lifetimes).zip(par.wiring(results)) {
            match sink {
                Sink::Store { row_shape } => {
                    let mut shape = [extent; raido_ir::MAX_RANK];
                    for (axis, &extent) in (1..).zip(row_shape) {
                        shape[axis] = self.agreed(extent)?;
                    }
                    let shape = shape[..=row_shape.len()].iter().copied();
                    gathered.push(Value::Array(match std::mem::take(self.slot_mut(given[0])) {
                        Value::Destination(array) if array.extents().eq(shape.clone()) => array,
                        _ => self.lockstep.allocate(self.elem(given[0]), shape)?,
                    }));
                }
                Sink::Reduce(monoid) => gathered.extend(monoid.neutral.iter().map(|&neutral| self.value(neutral))),
                Sink::Accumulate { .. } if !self.lockstep.is_single() => return diverge(),
                Sink::Accumulate { handle, targets, .. } => {
                    *self.slot_mut(*handle) = Value::Handle(self.accumulations.len());
                    let targets = targets.iter().map(|&target| self.slot(target).array().clone()).collect();
                    self.accumulations.push(Accumulation { targets, combine });
                }
            }
        }
        Ok(gathered)
    }

    fn iterate(&mut self, run: &mut Run<'p>, Range { mut start, end }: Range<i64>) -> Outcome {
        if !self.lockstep.is_single() {
            // A few rows would not fill the room, and would break up the consecutive cells of the loops within.
            let room = self.lockstep.grid.room();
            let leaves_room = run.freedom.is_nest && end - start <= room as i64 / 8;
            let width = if run.freedom.lanes && !leaves_room { room } else { 1 };
            return (start..end).step_by(width).try_for_each(|at| self.step(run, at, width.min((end - at) as usize)));
        }
        let known = self.tuners.iter().position(|&(par, _)| std::ptr::eq(par, run.par));
        let mut tuner = known.map_or(Tuner::new(run.freedom), |at| self.tuners[at].1);
        let known = known.or_else(|| {
            self.tuners.extend((!tuner.is_settled).then_some((run.par, tuner)));
            (!tuner.is_settled).then(|| self.tuners.len() - 1)
        });
        while start < end {
            let rows = tuner.width.min((end - start) as usize);
            let (spent, trials) = (self.lockstep.spent.get(), self.trials);
            self.step_or_retry(run, start, rows)?;
            start += rows as i64;
            let cost = self.lockstep.spent.get().since(spent);
            // A step in which an inner loop made a trial says little about this loop.
            if self.trials != trials {
                continue;
            }
            if let Some(at) = known.filter(|_| !tuner.is_settled) {
                tuner.observe(cost, rows, end);
                self.tuners[at].1 = tuner;
                self.trials += 1;
            } else if run.freedom.threads && !self.is_chunk {
                let steps = ((end - start) as u64).div_ceil(tuner.width as u64);
                let chunks = (steps.saturating_mul(cost.total()) / GRAIN).min(steps).min(MOST_CHUNKS);
                if chunks > 1 && steps >= FEWEST_STEPS {
                    return self.share(run, start..end, tuner.width, chunks as u32);
                }
            }
        }
        Ok(())
    }

    /// Takes a step from a single lane. If its lanes diverge or fail, their iterations are run one by
    /// one, which also makes the error that of the first.
    fn step_or_retry(&mut self, run: &mut Run<'p>, start: i64, rows: usize) -> Outcome {
        if rows == 1 {
            return self.step(run, start, 1);
        }
        let (gathered, scans, outer_scans) = (run.gathered.clone(), run.scans.clone(), self.scans.clone());
        let (grid, frame) = (self.lockstep.grid, self.frame);
        let heights = (self.slots.len(), self.stack.len(), self.accumulations.len());
        if self.step(run, start, rows).is_ok() {
            return Ok(());
        }
        (run.gathered, run.scans, self.scans) = (gathered, scans, outer_scans);
        (self.lockstep.grid, self.lockstep.active, self.frame) = (grid, Lanes::TRUE, frame);
        self.slots.truncate(heights.0);
        self.stack.truncate(heights.1);
        self.accumulations.truncate(heights.2);
        (start..start + rows as i64).try_for_each(|at| self.step(run, at, 1))
    }

    /// Runs `rows` iterations from `start` on, in each of the present lanes.
    fn step(&mut self, run: &mut Run<'p>, start: i64, rows: usize) -> Outcome {
        self.poll()?;
        let (par, outer) = (run.par, self.lockstep.grid);
        let index = [outer.row_index(start, rows)];
        self.lockstep.grid = outer.with_rows(rows);
        *self.slot_mut(par.index) = Value::Lanes(index[0].clone());
        if run.freedom.is_nest {
            self.offer_rows(run, &index);
        }
        self.body(par, &run.lifetimes.blocks[0], &mut run.scans)?;
        run.results.clear();
        run.results.extend(self.stack.drain(self.stack.len() - par.body.results.len()..));
        let results = &run.results;
        for (sink, operator, taken) in sinks(par, run.lifetimes) {
            match (sink, operator) {
                (Sink::Store { .. }, _) => {
                    self.lockstep.set(run.gathered[taken.start].array(), &index, &results[taken.start])
                }
                (Sink::Reduce(_), Some(operator)) => {
                    self.reduce(operator, outer, &mut run.gathered[taken.clone()], &results[taken])?;
                }
                _ => {}
            }
        }
        run.results.clear();
        self.lockstep.grid = outer;
        Ok(())
    }

    fn body(&mut self, par: &'p Par, lifetimes: &'p Lifetimes, scans: &mut Scans) -> Outcome {
        scans.next = 0;
        std::mem::swap(&mut self.scans, scans);
        self.block(&par.body, lifetimes)?;
        std::mem::swap(&mut self.scans, scans);
        Ok(())
    }

    /// Lets the inner loops that make this step's rows build them in place.
    fn offer_rows(&mut self, run: &Run<'p>, index: &[Lanes]) {
        for (sink, _, taken) in sinks(run.par, run.lifetimes) {
            if let Sink::Store { row_shape } = sink
                && !row_shape.is_empty()
                && let Operand::Var(row) = run.par.body.results[taken.start]
                && run.par.body.stmts.iter().any(|stmt| matches!(stmt.op, Op::Par(_)) && stmt.results.contains(&row))
            {
                let mut destination = self.lockstep.row(run.gathered[taken.start].array(), index);
                destination.is_frozen = false;
                *self.slot_mut(row) = Value::Destination(destination);
            }
        }
    }

    /// Runs the rest of a loop as `chunks` runs of whole steps, each on a machine of its own.
    fn share(&mut self, run: &mut Run<'p>, Range { start, end }: Range<i64>, width: usize, chunks: u32) -> Outcome {
        let (par, lifetimes, freedom) = (run.par, run.lifetimes, run.freedom);
        let mut fresh = run.gathered.clone();
        for (_, operator, taken) in sinks(par, lifetimes) {
            let neutral = operator.iter().flat_map(|(monoid, _)| &monoid.neutral);
            fresh[taken].iter_mut().zip(neutral).for_each(|(total, &neutral)| *total = self.value(neutral));
        }
        let (fresh, slots) = (Portable::new(&fresh), Portable::new(&self.slots[self.frame.0..]));
        let (interpreter, host, routine, tuners) = (self.interpreter, self.lockstep.host, self.frame.1, &self.tuners);
        let steps = ((end - start) as u128).div_ceil(width as u128);
        let border = |chunk: u32| {
            end.min(start.saturating_add((steps * u128::from(chunk) / u128::from(chunks)) as i64 * width as i64))
        };
        let outcomes: Vec<OnceLock<Outcome<(Portable, Cost)>>> = (0..chunks).map(|_| OnceLock::new()).collect();
        host.parallel(chunks, &|_, chunk| {
            let mut machine = Machine::new(interpreter, host, routine);
            (machine.slots, machine.tuners, machine.is_chunk) = (slots.values().to_vec(), tuners.clone(), true);
            let (gathered, scans) = (fresh.values().to_vec(), Scans::default());
            let mut run = Run { par, lifetimes, freedom, gathered, scans, results: Vec::new() };
            let outcome = machine.iterate(&mut run, border(chunk)..border(chunk + 1));
            let outcome = outcome.map(|()| (Portable::new(&run.gathered), machine.lockstep.spent.get()));
            outcomes[chunk as usize].get_or_init(|| outcome).is_ok()
        });
        for outcome in outcomes {
            let (gathered, cost) = outcome.into_inner().expect("the host runs every chunk up to a failure")?;
            self.lockstep.spend(cost.work as usize, cost.waste as usize);
            for (_, operator, taken) in sinks(par, lifetimes) {
                if let Some(operator) = operator {
                    self.combine(operator, &mut run.gathered[taken.clone()], gathered.values()[taken].iter().cloned())?;
                }
            }
        }
        Ok(())
    }
}
