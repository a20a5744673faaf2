//! The adjoint of a `Par` that stores, sums and adds to accumulators.
//!
//! It is a `Par` again. Iteration `i` gives its results the adjoints of row `i`, or of the sum, and
//! runs its body backwards. What remains is to bring out what it adds to variables from outside:
//!
//! | The place that was read | Its adjoint |
//! |---|---|
//! | a scalar, or one cell in every iteration | a reduction |
//! | moves with `i` along one axis | the term gains that axis |
//! | one window in every iteration | the term gains a sum over `i` |
//! | anything else | an `Emit` to an accumulator |
//!
//! A term that leaves is still a formula, and the `Par` stores the values that the formula reads.
//! For `y = W x` in each iteration, it stores `ȳ` and `x`, and not their outer product; the adjoint
//! of `W` is then the matrix product `Σᵢ ȳᵢ xᵢᵀ`. Where that would store rows for every iteration of
//! an outermost `Par`, it runs in [`blocks`] on a CPU. A GPU wants the product whole.

mod blocks;
mod sums;

use raido_ir::{Axis, Block, Op, Operand, Par, Sink, Stmt, Var, Window};

use super::hoist::{Capture, Scope};
use super::replay::{Cost, Step, prune, variables};
use super::term::Term;
use super::{Sweep, Swept};
use crate::differentiate::build::{array, cell, load, operands, sum_monoid};

/// What the results of the body get in iteration `i`.
enum Seed {
    Rows(Vec<Term>),
    Total(Term),
}

/// A term on its way out of the body.
struct Departure {
    root: Var,
    term: Term,
    /// The term's `start` in iteration zero.
    start: Vec<Operand>,
    /// How it moves with the index. Where it does not, it is summed.
    axis: Option<Axis>,
    capture: Capture,
}

/// The backward body, and what it has to hand out.
#[derive(Default)]
struct Body {
    stmts: Vec<Stmt>,
    /// Scalars to sum, each with the variable, and the cell of it, that the sum is added to.
    sums: Vec<(Operand, Var, Vec<Operand>)>,
    departures: Vec<Departure>,
}

impl Sweep<'_, '_> {
    pub(super) fn par(&mut self, results: &[Var], par: &Par) -> Vec<Stmt> {
        let runs = self.runs(results);
        let seeds = self.seed_sinks(results, par);
        self.depth += 1;
        let swept = self.block(&par.body, runs, |sweep| {
            for (result, seed) in seeds {
                match seed {
                    Seed::Rows(terms) => {
                        terms.into_iter().for_each(|term| sweep.add_term(result, term.row(par.index.into())))
                    }
                    Seed::Total(term) => sweep.add_term(result, term),
                }
            }
        });
        self.depth -= 1;
        let (recording, stmts) = self.replay_iteration(results, par, &swept, runs);
        let (body, in_blocks) = self.sort_out(par, stmts, swept);
        if in_blocks {
            self.run_in_blocks(par, body)
        } else {
            self.run_whole(par, body)
        }
        recording
    }

    fn seed_sinks(&mut self, results: &[Var], par: &Par) -> Vec<(Operand, Seed)> {
        let mut seeds = Vec::new();
        for (sink, inputs, outputs) in par.wiring(results) {
            if let Sink::Store { .. } = sink {
                let adjoint = self.take(outputs[0]);
                seeds.push((inputs[0], Seed::Rows(self.spread_over_rows(outputs[0], adjoint))));
                continue;
            }
            let mut take = |output| self.adjoints.contains_key(output).then(|| self.take_value(*output));
            let totals: Vec<Option<Operand>> = outputs.iter().map(&mut take).collect();
            let present = totals.iter().enumerate().filter_map(|(position, total)| Some((position, (*total)?)));
            for (position, total) in present {
                match sink {
                    Sink::Accumulate { handle, targets, .. } => {
                        self.received.insert(*handle, totals.clone());
                        self.add(targets[position], total);
                    }
                    _ => {
                        seeds.push((inputs[position], Seed::Total(self.as_term(outputs[position], total))));
                        sink.monoid().into_iter().for_each(|monoid| self.add(monoid.neutral[position], total));
                    }
                }
            }
        }
        seeds
    }

    /// The forward `Par` with what it saves, and the backward body with what it recomputes.
    fn replay_iteration(&mut self, results: &[Var], par: &Par, swept: &Swept, runs: bool) -> (Vec<Stmt>, Vec<Stmt>) {
        let scope = Scope::new(Some(par.index), swept.forward.every_form());
        let is_store = |sink: &Sink| matches!(sink, Sink::Store { .. });
        let stores: Vec<(Operand, Var)> = par
            .wiring(results)
            .filter(|(sink, ..)| is_store(sink))
            .map(|(_, inputs, outputs)| (inputs[0], outputs[0]))
            .collect();
        let stored_rank = stores.iter().map(|&(value, _)| self.b.type_of(value).rank).max();
        // Memory stays of the order of the results, or else of the work of one outer iteration.
        let fits = |step: &Step, var: Var| {
            self.has_outer_shape(&scope, var)
                && (Some(self.b.vars[var].rank) <= stored_rank || self.depth > 0 && step.cost() == Cost::Deep)
        };
        let should_save = |step: &Step, wanted: &[Var]| {
            runs && step.cost() > Cost::Cheap && wanted.iter().all(|&var| fits(step, var))
        };
        let replay = swept.forward.replay(swept.live(&self.shapes), should_save);

        let mut forward = Par { body: Block { stmts: Vec::new(), results: par.body.results.clone() }, ..par.clone() };
        let mut outputs = results.to_vec();
        let mut stmts = Vec::new();
        for &var in &replay.saved {
            let table = stores.iter().find(|&&(value, _)| value == var.into()).map(|&(_, output)| output);
            let table = table.unwrap_or_else(|| {
                forward.body.results.push(var.into());
                forward.sinks.push(Sink::Store { row_shape: self.shapes.of(var) });
                outputs.push(self.table(var, par.extent));
                outputs[outputs.len() - 1]
            });
            stmts.push(self.load_row(var, table, par.index));
        }
        stmts.extend(replay.stmts);
        forward.body.stmts = swept.forward.run_for(&forward.body.results);
        let recording = (outputs.len() > results.len()).then_some(Stmt { results: outputs, op: Op::Par(forward) });
        (recording.into_iter().collect(), stmts)
    }

    fn has_outer_shape(&self, scope: &Scope, var: Var) -> bool {
        !self.b.vars[var].is_array()
            || self.shapes.known(var).is_some_and(|shape| shape.iter().all(|&extent| scope.is_outer(extent)))
    }

    /// A new variable for `rows` values of `var`.
    fn table(&mut self, var: Var, rows: Operand) -> Var {
        let table = self.b.fresh(self.b.vars[var].stacked());
        self.shapes.set(table, [vec![rows], self.shapes.of(var)].concat());
        table
    }

    fn load_row(&self, var: Var, table: Var, index: Var) -> Stmt {
        let axes: Vec<Axis> =
            (1..).zip(self.shapes.of(var)).map(|(source, extent)| Axis::along(source, extent)).collect();
        let start = [vec![index.into()], vec![Operand::index(0); axes.len()]].concat();
        load(var, table, Window { start, axes })
    }

    /// Decides how each addition to an outer variable leaves, and whether to run in blocks.
    fn sort_out(&mut self, par: &Par, replay: Vec<Stmt>, swept: Swept) -> (Body, bool) {
        let mut body = Body { stmts: [replay, swept.backward].concat(), ..Body::default() };
        let scope = Scope::new(Some(par.index), &body.stmts);
        let used_once = sums::used_once(&body.stmts, &swept.adjoints);
        let mut departures = Vec::new();
        for (var, adjoint) in swept.adjoints {
            if let Some(value) = adjoint.value {
                let to = if var == par.index { par.extent.as_var() } else { Some(var) };
                body.sums.extend(to.map(|to| (value, to, Vec::new())));
            }
            for mut term in adjoint.terms {
                sums::reopen_sum(self.b, &mut term, &used_once, &scope);
                match self.follow(&scope, par, &term) {
                    Some((start, axis)) => {
                        let capture = scope.capture(&term, &[], self.depth, &self.b.vars);
                        departures.push(Departure { root: var, term, start, axis, capture });
                    }
                    None => body.stmts.extend(self.collect(|sweep| sweep.send(var, term)).0),
                }
            }
        }
        // What one term has stored, no other computes again.
        let stored = stored_by(&departures);
        for departure in &mut departures {
            departure.capture = scope.capture(&departure.term, &stored, self.depth, &self.b.vars);
        }
        // The rank of the widest row that a term needs stored, if it can leave as it is.
        let widest = |sweep: &Self, Departure { term, capture, .. }: &Departure| {
            let can_leave = term.sums.iter().all(|&(_, extent)| scope.is_outer(extent))
                && capture.stored.iter().all(|&var| sweep.has_outer_shape(&scope, var));
            can_leave.then(|| capture.stored.iter().map(|&var| sweep.b.vars[var].rank).max().unwrap_or(0))
        };
        let reuses_rows = |departure: &Departure| {
            departure.axis.is_none()
                && widest(self, departure).is_some_and(|rank| (1..departure.term.axes.len()).contains(&rank))
        };
        let in_blocks = self.functions.for_cpu && self.depth == 0 && departures.iter().any(reuses_rows);
        for departure in departures {
            let widest = widest(self, &departure);
            let axes = departure.term.axes.len();
            let (stmts, ()) = self.collect(|sweep| match (departure.axis, widest) {
                (None, _) if axes == 0 => {
                    body.sums.push((departure.term.evaluate(sweep.b, &[]), departure.root, departure.start));
                }
                (None, Some(rank)) if rank < axes || in_blocks && rank == axes => body.departures.push(departure),
                (None, _) => sweep.send(departure.root, departure.term),
                (Some(_), Some(rank)) if rank <= axes => body.departures.push(departure),
                (Some(_), _) => body.departures.push(sweep.condense(departure)),
            });
            body.stmts.extend(stmts);
        }
        (body, in_blocks)
    }

    /// Where a term's window starts in iteration zero and how it moves, if it keeps its form.
    fn follow(&mut self, scope: &Scope, par: &Par, term: &Term) -> Option<(Vec<Operand>, Option<Axis>)> {
        if !term.axes.iter().all(|(_, axis)| scope.is_outer(axis.extent) && scope.is_outer(axis.step)) {
            return None;
        }
        let (mut start, mut axes) = (Vec::new(), Vec::new());
        for (source, &index) in term.start.iter().enumerate() {
            let index = scope.affine(index)?;
            start.push(index.offset.build(self.b));
            let step = index.step.map(|step| step.build(self.b)).filter(|&step| step != Operand::index(0));
            axes.extend(step.map(|step| Axis { source, extent: par.extent, step }));
        }
        (axes.len() <= 1).then(|| (start, axes.pop()))
    }

    /// Computes a term within the body, so that only its values have to be stored.
    fn condense(&mut self, mut departure: Departure) -> Departure {
        let term = &mut departure.term;
        term.sort_axes();
        let shape = term.extents();
        let values = self.b.tabulate(&shape, &[], |b, at| term.evaluate(b, at));
        let indices: Vec<Operand> = term.axes.iter().map(|&(index, _)| index.into()).collect();
        term.body = self.b.block(|b| vec![cell(b, values, &indices)]);
        term.sums.clear();
        self.shapes.set(array(values), shape);
        departure.capture = Capture { stored: vec![array(values)], repeated: Vec::new() };
        departure
    }

    fn run_whole(&mut self, par: &Par, body: Body) {
        let stored = stored_by(&body.departures);
        let tables: Vec<Var> = stored.iter().map(|&var| self.table(var, par.extent)).collect();
        let (backward, totals) = self.iterations(par, par.index, par.extent, &body, &stored);
        let outputs = [&totals[..], &tables].concat();
        self.finish(backward, outputs);
        self.hand_out(par, body, &totals, &stored, &tables);
    }

    /// The `Par` that gives the body's sums, for which it makes variables, and then stores `stored`.
    fn iterations(&mut self, par: &Par, index: Var, extent: Operand, body: &Body, stored: &[Var]) -> (Par, Vec<Var>) {
        let mut results: Vec<Operand> = body.sums.iter().map(|&(value, ..)| value).collect();
        let totals: Vec<Var> = results.iter().map(|&value| self.b.fresh(self.b.type_of(value))).collect();
        let mut sinks = self.sum_sinks(&totals);
        sinks.extend(stored.iter().map(|&var| Sink::Store { row_shape: self.shapes.of(var) }));
        results.extend(operands(stored));
        let stmts = prune(body.stmts.clone(), &mut variables(&results));
        (Par { index, extent, body: Block { stmts, results }, sinks, origins: par.origins.clone() }, totals)
    }

    fn sum_sinks(&mut self, totals: &[Var]) -> Vec<Sink> {
        totals.iter().map(|&total| Sink::Reduce(sum_monoid(self.b, self.b.vars[total].elem))).collect()
    }

    /// Appends the backward `Par`, with a sink for each array of the current block that it emits to.
    fn finish(&mut self, mut backward: Par, mut outputs: Vec<Var>) {
        let roots: Vec<Var> = self.emitted.iter().copied().filter(|&root| !self.is_shared(root)).collect();
        for root in roots {
            self.emitted.remove(&root);
            let targets = vec![array(self.take_base(root))];
            let ty = self.b.vars[root];
            let combine = Some(sum_monoid(self.b, ty.elem));
            backward.sinks.push(Sink::Accumulate { handle: self.handles[&root], targets, combine });
            outputs.push(self.b.fresh(ty));
            self.add(root, outputs[outputs.len() - 1]);
        }
        if !outputs.is_empty() || !backward.body.stmts.is_empty() {
            self.b.push_stmt(Stmt { results: outputs, op: Op::Par(backward) });
        }
    }

    fn hand_out(&mut self, par: &Par, body: Body, totals: &[Var], stored: &[Var], tables: &[Var]) {
        for ((_, var, cell), &total) in body.sums.into_iter().zip(totals) {
            // With no iterations, nothing has shown that the cell exists.
            self.add_term(var, Term { overhangs: true, ..Term::cell(cell, total.into()) });
        }
        for departure in body.departures {
            let root = departure.root;
            let term = self.depart(departure, par.index, par.extent, stored, tables);
            self.add_term(root, term);
        }
    }

    /// The term for all iterations, which reads each of `stored` from its table.
    fn depart(&self, departure: Departure, index: Var, extent: Operand, stored: &[Var], tables: &[Var]) -> Term {
        let Departure { mut term, start, axis, capture, .. } = departure;
        let loads = capture.stored.iter().map(|&var| self.load_row(var, tables[position(stored, var)], index));
        term.body.stmts.splice(..0, loads.chain(capture.repeated));
        term.start = start;
        match axis {
            Some(axis) => term.axes.insert(0, (index, axis)),
            None => term.sums.insert(0, (index, extent)),
        }
        term.overhangs |= axis.is_none();
        term
    }
}

/// What the terms need stored, each variable once.
fn stored_by(departures: &[Departure]) -> Vec<Var> {
    let mut stored: Vec<Var> = departures.iter().flat_map(|departure| &departure.capture.stored).copied().collect();
    stored.sort();
    stored.dedup();
    stored
}

fn position(stored: &[Var], var: Var) -> usize {
    stored.partition_point(|&other| other < var)
}
