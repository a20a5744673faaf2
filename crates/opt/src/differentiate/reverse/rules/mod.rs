//! Restates the operations that the sweep has no rule for.
//!
//! A scan, or a reduction or histogram that is no sum, is taken out of its `Par`, which stores the
//! operands instead. The operation then runs on those arrays, and a custom adjoint is grafted onto
//! its results.
//!
//! A `while` loop is run once to count its iterations, so that its checkpoints can be planned. That
//! would copy any array that it updates in place, which an inner loop cannot afford: such a one stays
//! as it is, and its tape joins that of the loop around it.

mod histogram;
mod scan;
mod sequential;

use raido_ir::{
    Block, Builder, Lambda, Loop, LoopKind, Monoid, Op, Operand, OriginId, Par, Renamer, Sink, Stmt, Type, Var,
};
use rustc_hash::FxHashSet;

use super::loops::updated_in_place;
use crate::differentiate::activity::Activity;
use crate::differentiate::build::{self, alias, append, chosen, load, operands, rows, stores_like, types};
use crate::differentiate::calls::Functions;
use crate::differentiate::expr::e;
use crate::differentiate::operator::is_sum;
use crate::differentiate::splice::{keep, remove, remove_checks, remove_outer_emits, splice};

pub fn restate(b: &mut Builder, functions: &mut Functions, function: Lambda) -> Lambda {
    let activity = Activity::of(&function, &b.vars);
    let mut within_loops = FxHashSet::default();
    function.body.for_each_stmt(&mut |stmt| {
        if let Op::Loop(outer) = &stmt.op {
            outer.body.for_each_stmt(&mut |stmt| within_loops.extend(stmt.results.first().copied()));
        }
    });
    let can_count = |b: &Builder, results: &[Var], repeat: &Loop| {
        repeat.kind == LoopKind::While
            && (!within_loops.contains(&results[0]) || updated_in_place(repeat, b).is_empty())
    };
    let body = splice(b, function.body, &mut |b, stmt| {
        let results = operands(&stmt.results);
        let is_active = activity.involves(&stmt);
        match stmt.op {
            Op::Loop(repeat) if is_active && can_count(b, &stmt.results, &repeat) => {
                count_first(b, stmt.results, repeat)
            }
            Op::Par(par) if is_active => {
                let origin = par.origins.first().copied().unwrap_or_else(|| functions.unknown_origin());
                let mut stmts = b.block(|b| {
                    Rules { b, activity: &activity, origin }.par(&stmt.results, par);
                    Vec::new()
                });
                stmts.stmts.iter_mut().for_each(|stmt| super::attribute(&mut stmt.op, &[origin]));
                append(b, stmts.stmts);
            }
            _ => b.push_stmt(stmt),
        }
        results
    });
    Lambda { params: function.params, body }
}

/// A custom adjoint speaks only for its arguments. So that the variables that its primal function
/// reads from outside have their adjoints too, a copy of that function, on constant arguments, is
/// differentiated in the ordinary way.
pub fn expose_free_variables(b: &mut Builder, block: Block) -> Block {
    splice(b, block, &mut |b, stmt| {
        let Op::CustomAdjoint { primal, tape, args, .. } = &stmt.op else { return keep(b, stmt) };
        let closure =
            Op::CustomAdjoint { primal: primal.clone(), adjoint: Lambda::default(), tape: 0, args: Vec::new() };
        if !closure.free_vars().iter().any(|&var| b.vars[var].elem.is_float()) {
            return keep(b, stmt);
        }
        let primal = primal.clone();
        let tape = *tape;
        let args = args.clone();
        let values = keep(b, stmt);
        let args = operands(&constant(b, &args));
        let mut copy = b.block(|b| b.inline(&primal, &args).split_off(tape));
        remove_outer_emits(&mut copy.stmts);
        append(b, copy.stmts);
        let results = fresh_like(b, &values);
        graft(b, &results, &values, &[&values[..], &copy.results].concat(), |_, seeds| [seeds, seeds].concat());
        operands(&results)
    })
}

fn fresh_like(b: &mut Builder, values: &[Operand]) -> Vec<Var> {
    types(b, values).into_iter().map(|ty| b.fresh(ty)).collect()
}

/// The values, with no derivative.
fn constant(b: &mut Builder, values: &[Operand]) -> Vec<Var> {
    b.push(alias(values.to_vec()), &types(b, values))
}

/// Binds `results` to `values`, and has `adjoint` turn their adjoints into those of `args`.
fn graft(
    b: &mut Builder,
    results: &[Var],
    values: &[Operand],
    args: &[Operand],
    adjoint: impl FnOnce(&mut Builder, &[Operand]) -> Vec<Operand>,
) {
    let primal = b.lambda(&types(b, args), |_, _| values.to_vec());
    let adjoint = b.lambda(&types(b, values), |b, seeds| adjoint(b, &operands(seeds)));
    let op = Op::CustomAdjoint { primal, adjoint, tape: 0, args: args.to_vec() };
    b.push_stmt(Stmt { results: results.to_vec(), op });
}

fn count_first(b: &mut Builder, results: Vec<Var>, mut repeat: Loop) {
    let mut renamer = Renamer::within(&mut b.vars);
    let mut params: Vec<Var> = repeat.params.iter().map(|&param| renamer.bind(param)).collect();
    let body = renamer.block(&repeat.body);
    let counter = b.fresh(Type::INDEX);
    let mut body = b.block(|b| {
        append(b, body.stmts);
        [body.results, vec![(e(counter) + 1).build(b)]].concat()
    });
    remove_outer_emits(&mut body.stmts);
    params.push(counter);
    let initial = [&repeat.initial[..], &[Operand::index(0)]].concat();
    let bound = b.repeat(Loop { params, initial, kind: LoopKind::While, body, origin: repeat.origin })[results.len()];
    remove_checks(&mut repeat.body.stmts);
    repeat.kind = LoopKind::For { index: b.fresh(Type::INDEX), bound: bound.into() };
    b.push_stmt(Stmt { results, op: Op::Loop(repeat) });
}

/// Restates one `Par`.
struct Rules<'a> {
    b: &'a mut Builder,
    activity: &'a Activity,
    origin: OriginId,
}

/// An operation that has been taken out of a `Par`, and runs after it.
enum Deferred {
    Reduce {
        monoid: Monoid,
        values: Vec<Var>,
    },
    Histogram {
        targets: Vec<Var>,
        combine: Option<Monoid>,
        indices: Vec<Var>,
        values: Vec<Var>,
    },
    /// An accumulator that is sent values from deep in the body, or that has a general operator.
    Sequential(Sink),
}

impl Rules<'_> {
    fn par(&mut self, results: &[Var], mut par: Par) {
        while let Some(position) = par.body.stmts.iter().position(|stmt| matches!(stmt.op, Op::Scan { .. })) {
            self.take_out_scan(&mut par, position);
        }
        let whole = par.clone();
        let mut kept = Vec::new();
        par.sinks.clear();
        par.body.results.clear();
        let mut deferred = Vec::new();
        for (sink, inputs, outputs) in whole.wiring(results) {
            let sums = |monoid| {
                (0..outputs.len()).all(|position| !self.activity.has(outputs[position]) || is_sum(monoid, position))
            };
            let is_simple = match sink {
                Sink::Store { .. } => true,
                _ => sink.monoid().map_or(!self.activity.flags(outputs).contains(&true), sums),
            };
            if is_simple {
                par.sinks.push(sink.clone());
                par.body.results.extend(inputs);
                kept.extend(outputs);
            } else {
                deferred.push((outputs, self.take_out_sink(&mut par, &mut kept, sink, inputs)));
            }
        }
        self.b.push_stmt(Stmt { results: kept, op: Op::Par(par) });
        for (results, operation) in deferred {
            match operation {
                Deferred::Reduce { monoid, values } => self.reduce(results, monoid, &values),
                Deferred::Histogram { targets, combine, indices, values } => {
                    self.histogram(results, targets, combine, &indices, &values)
                }
                Deferred::Sequential(sink) => self.sequential(results, &whole, sink),
            }
        }
    }

    /// Runs the statements before a scan, and then the scan, ahead of the `Par`.
    fn take_out_scan(&mut self, par: &mut Par, position: usize) {
        let mut rest = par.body.stmts.split_off(position);
        let Stmt { results, op: Op::Scan { monoid, values } } = rest.remove(0) else { return };
        let sinks = stores_like(self.b, &monoid.neutral);
        let mut before =
            Lambda { params: vec![par.index], body: Block { stmts: par.body.stmts.clone(), results: values } };
        remove_outer_emits(&mut before.body.stmts);
        let values = build::par(self.b, par.extent, sinks, |b, index| b.inline(&before, &[index]));
        let scanned = fresh_like(self.b, &operands(&values));
        self.scan(&scanned, &self.activity.flags(&results), monoid, &values);
        for (result, array) in results.into_iter().zip(scanned) {
            par.body.stmts.push(load(result, array, self.b.row_window(array, &[par.index.into()])));
        }
        par.body.stmts.append(&mut rest);
    }

    fn take_out_sink(&mut self, par: &mut Par, results: &mut Vec<Var>, sink: &Sink, inputs: &[Operand]) -> Deferred {
        let mut store = |b: &mut Builder, par: &mut Par, values: &[Operand], sinks: Vec<Sink>| {
            let arrays: Vec<Var> = types(b, values).into_iter().map(|ty| b.fresh(ty.stacked())).collect();
            par.sinks.extend(sinks);
            par.body.results.extend(values);
            results.extend(&arrays);
            arrays
        };
        let (handle, targets, combine) = match sink {
            Sink::Accumulate { handle, targets, combine } => (*handle, targets.clone(), combine.clone()),
            _ => {
                let monoid = sink.monoid().expect("a store is never taken out").clone();
                let sinks = stores_like(self.b, &monoid.neutral);
                return Deferred::Reduce { values: store(self.b, par, inputs, sinks), monoid };
            }
        };
        let sends = |op: &Op| matches!(op, Op::Emit { handle: other, .. } if *other == handle);
        let mut sites = 0;
        par.body.for_each_stmt(&mut |stmt| sites += usize::from(sends(&stmt.op)));
        let direct = par.body.stmts.iter().find(|stmt| sends(&stmt.op)).map(|stmt| stmt.op.clone());
        remove(&mut par.body.stmts, &sends);
        match direct {
            Some(Op::Emit { indices, values, .. })
                if sites == 1
                    && combine.as_ref().is_none_or(|monoid| histogram::Special::of(self.b, monoid).is_some()) =>
            {
                let row = |b: &mut Builder, &target: &Var| Sink::Store {
                    row_shape: b.shape(target).split_off(indices.len()),
                };
                let sinks = targets.iter().map(|target| row(self.b, target)).collect();
                let values = store(self.b, par, &values, sinks);
                let sinks = stores_like(self.b, &indices);
                Deferred::Histogram { targets, combine, indices: store(self.b, par, &indices, sinks), values }
            }
            _ => Deferred::Sequential(sink.clone()),
        }
    }

    /// Binds the inactive results to their values, and grafts an adjoint onto the active ones.
    fn conclude(
        &mut self,
        results: &[Var],
        flags: &[bool],
        values: &[Var],
        args: &[Operand],
        adjoint: impl FnOnce(&mut Builder, &[Operand]) -> Vec<Operand>,
    ) {
        let (values, inactive): (_, Vec<bool>) = (operands(values), flags.iter().map(|flag| !flag).collect());
        self.b.push_stmt(Stmt { results: chosen(results, &inactive), op: alias(chosen(&values, &inactive)) });
        if flags.contains(&true) {
            graft(self.b, &chosen(results, flags), &chosen(&values, flags), args, adjoint);
        }
    }

    /// A copy of a monoid, with names of its own.
    fn copy(&mut self, monoid: &Monoid) -> Monoid {
        Monoid { op: Renamer::within(&mut self.b.vars).lambda(&monoid.op), ..monoid.clone() }
    }

    /// The reduction of some arrays.
    fn fold(&mut self, monoid: &Monoid, values: &[Var]) -> Vec<Var> {
        let extent = self.b.dim(values[0], 0);
        let sink = Sink::Reduce(self.copy(monoid));
        build::par(self.b, extent, vec![sink], |b, index| rows(b, values, index))
    }
}
