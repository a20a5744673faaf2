//! Parallel loops on one thread: their sinks, their scans and their operators.

use std::rc::Rc;

use raido_ir::{Monoid, Operand, Order, Par, Prim, Scalar, Sink, Var};

use super::Emitter;
use super::value::{Accumulator, Array, Cell, Value};
use crate::analysis::facts::{has_loops, reductions};
use crate::analysis::plan::{Plan, has_floats};
use crate::analysis::short_row;
use crate::c::{Atom, CType};

/// A float reduction starts afresh after this many iterations, so that it never adds a small value
/// to the total of a long run.
const BLOCK: i64 = 2048;
/// In a scalar loop of up to this many statements, counting the iterations is a large part of the work.
const MOST_UNROLLED: usize = 6;

/// A reduction, with the variables of its running total.
#[derive(Clone)]
pub struct Reduction<'p> {
    pub monoid: &'p Monoid,
    pub inputs: &'p [Operand],
    pub totals: Vec<Value>,
}

/// Some consecutive iterations of a parallel loop.
pub struct Run<'p> {
    pub par: &'p Par,
    pub plan: Option<&'p Plan>,
    /// The array of each `Store` sink.
    pub stores: &'p [Array],
    pub begin: Atom,
    pub end: Atom,
}

fn stored(par: &Par) -> impl Iterator<Item = Operand> {
    par.sink_inputs().filter(|(sink, _)| matches!(sink, Sink::Store { .. })).map(|(_, inputs)| inputs[0])
}

impl Emitter<'_, '_> {
    pub(super) fn par(&mut self, par: &Par, results: &[Var]) {
        let plan = self.plan(par);
        let has_lanes = plan.as_ref().is_ok_and(|plan| plan.only_if_short.is_empty());
        let (mut stores, mut reduced) = (Vec::new(), Vec::new());
        for (at, (sink, _, outputs)) in par.wiring(results).enumerate() {
            match sink {
                Sink::Store { row_shape } => {
                    let shape = self.uniforms(&[&[par.extent], &row_shape[..]].concat());
                    stores.push(match has_lanes && self.scope.facts.is_wanted_transposed(par, at) {
                        true => self.transposed_storage(outputs[0], &shape),
                        false => self.storage(outputs[0], &shape),
                    });
                    self.bind(outputs[0], stores[stores.len() - 1].clone());
                }
                Sink::Reduce(_) => reduced.extend_from_slice(outputs),
                Sink::Accumulate { handle, targets, combine } => {
                    let targets: Vec<Array> =
                        targets.iter().map(|&target| self.take_writable(target, self.varies(*handle))).collect();
                    self.bind_all(outputs, targets.iter().cloned().map(Value::from));
                    self.bind(*handle, Value::Handle(Accumulator { targets, combine: combine.clone().map(Rc::new) }));
                }
            }
        }
        let threads = self.threads_refused(par);
        self.report_parallel(par, &plan, threads);
        let outer = self.nesting;
        self.nesting.parallel_loops += 1;
        self.nesting.no_threads = outer.no_threads.or(threads.map(|_| "it is within a loop that runs on one thread"));
        let totals = match (self.cell(par.extent).as_uniform(), threads) {
            (None, _) => self.divergent_par(par),
            (Some(_), None) => {
                let stores = self.choose_streaming(par, &stores);
                self.threaded(par, plan.as_ref().ok(), &stores)
            }
            (Some(end), Some(_)) => {
                self.run(&Run { par, plan: plan.as_ref().ok(), stores: &stores, begin: Atom::index(0), end }, &[])
            }
        };
        self.nesting = outer;
        self.bind_all(&reduced, totals);
    }

    /// Variables for an operator's running total, which start as `first`.
    pub(super) fn totals(&mut self, monoid: &Monoid, first: &[Value]) -> Vec<Value> {
        let totals = self.declare_like(&monoid.op.params[..first.len()]);
        let claim = |(total, value): (&Value, &Value)| match (total, value) {
            (Value::Array(total), Value::Array(array)) => {
                self.retain(array.owner);
                self.densify(array.clone(), total.private).into()
            }
            _ => value.clone(),
        };
        let first: Vec<Value> = totals.iter().zip(first).map(claim).collect();
        self.assign(&totals, &first);
        totals
    }

    pub(super) fn neutral_totals(&mut self, monoid: &Monoid) -> Vec<Value> {
        self.totals(monoid, &self.values(&monoid.neutral))
    }

    /// Combines `values` into the variables `totals`.
    pub(super) fn combine(&mut self, monoid: &Monoid, totals: &[Value], values: &[Value]) {
        let (left, right) = monoid.op.params.split_at(totals.len());
        let present = self.read(totals);
        self.bind_all(left, present);
        self.bind_all(right, values.iter().cloned());
        let outer = self.nesting.no_threads.replace("it is part of an operator");
        self.block(&monoid.op.body, self.holders(left), |this| {
            _ = this.assign_operands(totals, &monoid.op.body.results)
        });
        self.nesting.no_threads = outer;
    }

    pub(super) fn release_all(&mut self, values: &[Value]) {
        for value in values {
            if let Value::Array(array) = value {
                self.release(array.owner);
            }
        }
    }

    /// Starts each scan from its `carries`, or from its neutral element if there are none.
    fn start(&mut self, par: &Par, carries: &[Vec<Value>]) {
        for (at, (monoid, _, results)) in par.scans().enumerate() {
            let first = carries.get(at).cloned().unwrap_or_else(|| self.values(&monoid.neutral));
            let totals = self.totals(monoid, &first);
            self.scans.insert(results[0], totals);
        }
    }

    fn start_reductions<'p>(&mut self, par: &'p Par) -> Vec<Reduction<'p>> {
        reductions(par)
            .map(|(monoid, inputs)| Reduction { monoid, inputs, totals: self.neutral_totals(monoid) })
            .collect()
    }

    fn finish_scans(&mut self, par: &Par) {
        for (_, _, results) in par.scans() {
            let totals = self.scans[&results[0]].clone();
            self.release_all(&totals);
        }
    }

    /// Gives the totals of the reductions.
    pub(super) fn run(&mut self, run: &Run, carries: &[Vec<Value>]) -> Vec<Value> {
        self.start(run.par, carries);
        let reductions = self.start_reductions(run.par);
        let is_long = run.par.extent.as_int().is_none_or(|extent| extent > BLOCK.into());
        let in_blocks: Vec<bool> =
            reductions.iter().map(|reduction| is_long && self.sums_in_blocks(reduction.monoid)).collect();
        let next = self.code.define(CType::INDEX, run.begin);
        let is_whole_row = run.plan.is_some() && run.begin.as_int() == Some(0) && self.nesting.parallel_loops > 1;
        let target = self.module.options.target;
        if let Some(plan) = is_whole_row.then(|| short_row::plan(run.par, &self.scope.facts, target)).flatten() {
            self.short_row(run, &plan, &reductions, next);
            self.code.open(format_args!("if ({next} < {})", run.end));
            self.stretches(run, &reductions, &in_blocks, next);
            self.code.close();
        } else if run.plan.is_none() && !in_blocks.contains(&true) {
            self.scalar_loop(run, &reductions, next, run.end);
        } else {
            self.stretches(run, &reductions, &in_blocks, next);
        }
        self.finish_scans(run.par);
        reductions.iter().flat_map(|reduction| self.read(&reduction.totals)).collect()
    }

    fn sums_in_blocks(&self, monoid: &Monoid) -> bool {
        let vars = self.scope.facts.vars;
        let all_scalars = monoid.neutral.iter().all(|&value| !vars.type_of(value).is_array());
        monoid.order != Order::Serial && all_scalars && has_floats(&monoid.neutral, vars)
    }

    /// Takes the iterations a stretch at a time: up to the end of a block, or of a segment.
    fn stretches(&mut self, run: &Run, reductions: &[Reduction], in_blocks: &[bool], next: Atom) {
        let (cuts, end) = (run.plan.map(|plan| self.cuts(run.par, plan)), run.end);
        self.code.open(format_args!("while ({next} < {end})"));
        let stop = self.code.define(CType::INDEX, end);
        let mut partials = reductions.to_vec();
        for (partial, _) in partials.iter_mut().zip(in_blocks).filter(|(_, in_blocks)| **in_blocks) {
            partial.totals = self.neutral_totals(partial.monoid);
        }
        let is_first = self.code.define(CType::BOOL, format_args!("{next} == {}", run.begin));
        if in_blocks.contains(&true) {
            self.code.line(format_args!("if ({stop} - {next} > {BLOCK}) {stop} = {next} + {BLOCK};"));
        }
        if run.par.sinks.iter().all(|sink| !matches!(sink, Sink::Store { .. })) {
            self.code.line("rd_poll();");
        }
        if let (Some(plan), Some(cuts)) = (run.plan, cuts) {
            self.vectorised(run, plan, cuts.clone(), &partials, next, stop);
            if let Some(shorter) = &plan.for_shorter {
                self.code.open(format_args!("if ({next} < {stop})"));
                self.vectorised(run, shorter, cuts, &partials, next, stop);
                self.code.close();
            }
        }
        self.scalar_loop(run, &partials, next, stop);
        for ((reduction, partial), _) in
            reductions.iter().zip(&partials).zip(in_blocks).filter(|(_, in_blocks)| **in_blocks)
        {
            self.code.open(format_args!("if ({is_first})"));
            self.assign(&reduction.totals, &partial.totals);
            self.code.otherwise();
            self.combine(reduction.monoid, &reduction.totals, &partial.totals);
            self.code.close();
        }
        self.code.close();
    }

    fn scalar_loop(&mut self, run: &Run, reductions: &[Reduction], next: Atom, stop: Atom) {
        if run.plan.is_none() && run.par.body.size() <= MOST_UNROLLED && !has_loops(&run.par.body) {
            self.code.line("#pragma GCC unroll 4");
        }
        self.code.open(format_args!("for (; {next} < {stop}; {next}++)"));
        self.iteration(run.par, run.stores, Cell::uniform(next), |this| this.reduce_all(reductions));
        self.code.close();
    }

    fn reduce_all(&mut self, reductions: &[Reduction]) {
        for reduction in reductions {
            self.add_to_totals(reduction.monoid, &reduction.totals, &self.values(reduction.inputs));
        }
    }

    /// As `combine`, for totals that began as the neutral element. An extreme of those has skipped every NaN.
    pub(super) fn add_to_totals(&mut self, monoid: &Monoid, totals: &[Value], values: &[Value]) {
        let is_extreme = |&at: &usize| {
            let neutral = monoid.neutral[at].as_const().and_then(Scalar::as_float);
            neutral.is_some_and(|neutral| !neutral.is_nan())
                && matches!(monoid.operation(at), Some(Prim::Min | Prim::Max))
        };
        self.extremes = (0..totals.len()).filter(is_extreme).map(|at| monoid.op.params[at]).collect();
        self.combine(monoid, totals, values);
        self.extremes.clear();
    }

    /// Prints the body and its stores, and then `finish`, while the body's results are still alive.
    pub(super) fn iteration(&mut self, par: &Par, stores: &[Array], index: Cell, finish: impl FnOnce(&mut Self)) {
        if self.nesting.parallel_loops == 1 && has_loops(&par.body) {
            self.code.line("rd_poll();");
        }
        self.bind(par.index, index.clone());
        let mut writes = Vec::new();
        for (store, row) in stores.iter().zip(stored(par)) {
            let place = self.place(&store.borrowed(), std::slice::from_ref(&index));
            if place.shape.is_empty() || !self.build_in_place(&par.body, row, &place) {
                writes.push((place, row));
            }
        }
        self.nesting.loops += 1;
        self.block(&par.body, Vec::new(), |this| {
            writes.iter().for_each(|(place, row)| this.write(place, &this.value(*row)));
            finish(this);
        });
        self.nesting.loops -= 1;
    }

    /// A loop whose extent differs between the lanes, which therefore stores nothing.
    fn divergent_par(&mut self, par: &Par) -> Vec<Value> {
        self.start(par, &[]);
        let reductions = self.start_reductions(par);
        let totals: Vec<Value> = reductions.iter().flat_map(|reduction| reduction.totals.clone()).collect();
        let (index, extent) = (self.code.define(CType::INDEX, 0), self.cell(par.extent));
        let finals = self.counted_loop(&totals, index, &extent, &par.body, |this| {
            this.iteration(par, &[], Cell::uniform(index), |this| this.reduce_all(&reductions));
        });
        self.finish_scans(par);
        finals
    }

    pub(super) fn scan(&mut self, monoid: &Monoid, operands: &[Operand], results: &[Var]) {
        let (totals, values) = (self.scans[&results[0]].clone(), self.values(operands));
        let prefixes = if self.region.as_ref().is_some_and(|region| region.own_scans.contains(&results[0])) {
            self.scan_across(monoid, &totals, operands)
        } else {
            self.combine(monoid, &totals, &values);
            let prefixes = self.snapshot(&totals);
            for prefix in &prefixes {
                if let Value::Array(array) = prefix {
                    self.retain(array.owner);
                }
            }
            prefixes
        };
        self.bind_all(results, prefixes);
    }
}
