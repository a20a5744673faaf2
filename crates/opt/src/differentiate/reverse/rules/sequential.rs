//! Accumulators with any operator, and sent values from any depth.
//!
//! The `Par` becomes a loop that updates the bins in place, and that loop has an adjoint like any
//! other: it tapes each bin as it is read, so time and memory are linear in the values. The bins
//! start from the neutral element, and are combined with the targets at the end.

use raido_ir::{Block, Builder, Loop, LoopKind, Monoid, Op, Operand, OriginId, Par, Renamer, Sink, Stmt, Var};

use super::{Rules, fresh_like};
use crate::differentiate::build::{self, append, array, cell, guarded, in_bounds, operands};
use crate::differentiate::splice::{remove, remove_outer_emits};

impl Rules<'_> {
    pub(super) fn sequential(&mut self, results: &[Var], par: &Par, sink: Sink) {
        let Sink::Accumulate { handle, targets, combine } = sink else { return };
        let sends = Sends { handle, combine: combine.as_ref(), origin: self.origin };
        let b = &mut *self.b;
        let Some(monoid) = &combine else {
            return sends.iterate(b, results.to_vec(), par, operands(&targets));
        };
        let mut bins = b.shape(targets[0]);
        bins.truncate(bins.len() - b.type_of(monoid.neutral[0]).rank);
        let empty = for_each_bin(b, &bins, &monoid.neutral, &[], &|_, _| monoid.neutral.clone());
        let filled = fresh_like(b, &empty);
        sends.iterate(b, filled.clone(), par, empty);
        let mut total = b.block(|b| {
            for_each_bin(b, &bins, &monoid.neutral, &[], &|b, bin| {
                let sides: Vec<Operand> = targets.iter().chain(&filled).map(|&array| cell(b, array, bin)).collect();
                b.inline(&monoid.op, &sides)
            })
        });
        total.stmts.last_mut().expect("the bins have an axis").results = results.to_vec();
        append(b, total.stmts);
    }
}

/// Stores values with the shapes of `like`, for each bin under the leading indices `at`.
fn for_each_bin(
    b: &mut Builder,
    bins: &[Operand],
    like: &[Operand],
    at: &[Operand],
    values: &dyn Fn(&mut Builder, &[Operand]) -> Vec<Operand>,
) -> Vec<Operand> {
    let [extent, inner @ ..] = &bins[at.len()..] else { return values(b, at) };
    let sinks = like.iter().map(|&value| Sink::Store { row_shape: [inner, &b.shape(value)].concat() }).collect();
    operands(&build::par(b, *extent, sinks, |b, index| for_each_bin(b, bins, like, &[at, &[index]].concat(), values)))
}

/// Turns what is sent to one handle into updates of arrays that are passed along.
struct Sends<'a> {
    handle: Var,
    combine: Option<&'a Monoid>,
    origin: OriginId,
}

impl Sends<'_> {
    fn picks(&self, op: &Op) -> bool {
        matches!(op, Op::Emit { handle, .. } if *handle == self.handle)
    }

    /// A loop over a copy of the body of a `Par` that runs elsewhere for all else that it does.
    fn iterate(&self, b: &mut Builder, results: Vec<Var>, par: &Par, initial: Vec<Operand>) {
        let mut renamer = Renamer::within(&mut b.vars);
        let index = renamer.bind(par.index);
        let stmts = renamer.block(&par.body).stmts;
        let params = fresh_like(b, &initial);
        let mut body = self.block(b, Block { stmts, results: Vec::new() }, operands(&params));
        remove_outer_emits(&mut body.stmts);
        let kind = LoopKind::For { index, bound: par.extent };
        b.push_stmt(Stmt { results, op: Op::Loop(Loop { params, initial, kind, body, origin: self.origin }) });
    }

    /// Gives the arrays after the block's own results.
    fn block(&self, b: &mut Builder, block: Block, mut arrays: Vec<Operand>) -> Block {
        b.block(|b| {
            for stmt in block.stmts {
                arrays = self.stmt(b, stmt, arrays);
            }
            [block.results, arrays].concat()
        })
    }

    fn stmt(&self, b: &mut Builder, mut stmt: Stmt, arrays: Vec<Operand>) -> Vec<Operand> {
        if !stmt.op.contains(|op| self.picks(op)) {
            b.push_stmt(stmt);
            return arrays;
        }
        let after = fresh_like(b, &arrays);
        match &mut stmt.op {
            Op::Emit { indices, values, .. } => return self.update(b, &arrays, indices, values),
            Op::If { then, otherwise, .. } => {
                for arm in [then, otherwise] {
                    *arm = self.block(b, std::mem::take(arm), arrays.clone());
                }
                stmt.results.extend(&after);
            }
            Op::Loop(repeat) => {
                let params = fresh_like(b, &arrays);
                repeat.body = self.block(b, std::mem::take(&mut repeat.body), operands(&params));
                repeat.params.extend(params);
                repeat.initial.extend(arrays);
                stmt.results.extend(&after);
            }
            Op::Par(par) => {
                self.iterate(b, after.clone(), par, arrays);
                remove(&mut par.body.stmts, &|op| self.picks(op));
            }
            _ => unreachable!("an `Emit` stands only in the bodies of branches and loops"),
        }
        b.push_stmt(stmt);
        operands(&after)
    }

    fn update(&self, b: &mut Builder, arrays: &[Operand], indices: &[Operand], values: &[Operand]) -> Vec<Operand> {
        let bounds = b.shape(arrays[0]);
        guarded(b, in_bounds(indices, &bounds), arrays, |b| {
            let mut values = values.to_vec();
            if let Some(monoid) = self.combine {
                let copy = |&bins: &Operand| {
                    let window = b.row_window(array(bins), indices);
                    build::copy(b, array(bins), &window)
                };
                let sides = [arrays.iter().map(copy).collect(), values].concat();
                values = b.inline(&monoid.op, &sides);
            }
            arrays.iter().zip(values).map(|(&bins, value)| b.update(array(bins), indices, value).into()).collect()
        })
    }
}
