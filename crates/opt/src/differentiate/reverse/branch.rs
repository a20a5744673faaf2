//! The adjoint of a branch: a branch on the same condition, whose arms run backwards.
//!
//! What an arm adds to a scalar, or to one cell, leaves as a result that is zero in the other arm,
//! so that a guarded read in a map is still a term. An array with larger additions is passed
//! through both arms and updated in place, or where it is shared has them sent to its accumulator.

use std::collections::{BTreeMap, BTreeSet};

use raido_ir::{Block, Op, Operand, Stmt, Var};
use rustc_hash::FxHashMap;

use super::adjoint::Adjoint;
use super::hoist::Scope;
use super::replay::{Cost, Step, variables};
use super::term::Term;
use super::{Sweep, Swept};
use crate::differentiate::build::zero;
use crate::differentiate::splice::lookup;
use crate::rewrite::placeholder;

/// The results of a branch that is being built.
#[derive(Default)]
struct Results {
    vars: Vec<Var>,
    values: [Vec<Operand>; 2],
}

impl Sweep<'_, '_> {
    pub(super) fn branch(&mut self, results: &[Var], condition: Operand, arms: [&Block; 2]) -> Vec<Stmt> {
        let runs = self.runs(results);
        let seeds: Vec<Adjoint> = results.iter().map(|&result| self.take(result)).collect();
        let mut bases = BTreeMap::new();
        for var in self.active_inputs(&arms, &[]).into_iter().filter(|&var| self.b.vars[var].is_array()) {
            bases.extend(self.adjoints.get(&var).and_then(|adjoint| Some((var, adjoint.value?))));
        }
        let mut swept = arms.map(|arm| {
            self.block(arm, runs, |sweep| {
                sweep.adjoints.extend(bases.iter().map(|(&var, &base)| (var, Adjoint::of(base))));
                arm.results.iter().zip(seeds.clone()).for_each(|(&result, seed)| sweep.add_adjoint(result, seed));
            })
        });

        let mut backward = Results::default();
        let cells: Vec<_> =
            [0, 1].into_iter().flat_map(|side| self.bring_out_cells(&mut swept[side], side, &mut backward)).collect();
        let is_changed =
            |(var, adjoint): &(&Var, &Adjoint)| !adjoint.terms.is_empty() || adjoint.value != bases.get(var).copied();
        let changed: BTreeSet<Var> =
            swept.iter().flat_map(|arm| &arm.adjoints).filter(is_changed).map(|(&var, _)| var).collect();
        let mut totals = Vec::new();
        for var in changed {
            let values = swept.each_mut().map(|arm| self.resume(arm, |sweep| sweep.take_value(var)));
            totals.push((var, self.result(&mut backward, values)));
        }

        let mut forward = Results { vars: results.to_vec(), values: arms.map(|arm| arm.results.clone()) };
        let mut placeholders = [Vec::new(), Vec::new()];
        let [then, otherwise] = [0, 1].map(|side| {
            let body =
                Block { stmts: std::mem::take(&mut swept[side].backward), results: backward.values[side].clone() };
            self.replay_arm(&swept[side], body, runs, |sweep, var| {
                let (stmts, nothing) = sweep.collect(|sweep| placeholder(sweep.b, sweep.b.vars[var]));
                placeholders[1 - side].extend(stmts);
                sweep.one_sided(&mut forward, side, var.into(), nothing)
            })
        });
        self.b.push_stmt(Stmt { results: backward.vars, op: Op::If { condition, then, otherwise } });
        for (var, total) in totals {
            if bases.contains_key(&var) {
                self.take_base(var);
            }
            self.add(var, total);
        }
        cells.into_iter().for_each(|(var, term)| self.add_term(var, term));

        if forward.vars.len() == results.len() {
            return Vec::new();
        }
        let [then, otherwise] = [0, 1].map(|side| {
            let stmts =
                [swept[side].forward.run_for(&forward.values[side]), std::mem::take(&mut placeholders[side])].concat();
            Block { stmts, results: forward.values[side].clone() }
        });
        let record = |sweep: &mut Self| {
            sweep.b.push_stmt(Stmt { results: forward.vars.clone(), op: Op::If { condition, then, otherwise } });
            forward.vars[results.len()..].iter().for_each(|&var| sweep.shapes.measure(sweep.b, var));
        };
        self.collect(record).0
    }

    fn result(&mut self, results: &mut Results, values: [Operand; 2]) -> Var {
        results.values.iter_mut().zip(values).for_each(|(arm, value)| arm.push(value));
        results.vars.push(self.b.fresh(self.b.type_of(values[0])));
        results.vars[results.vars.len() - 1]
    }

    fn one_sided(&mut self, results: &mut Results, side: usize, value: Operand, otherwise: Operand) -> Var {
        self.result(results, if side == 0 { [value, otherwise] } else { [otherwise, value] })
    }

    /// Gives an arm's terms for single cells as they are outside, and sends its other terms for
    /// shared arrays.
    fn bring_out_cells(&mut self, arm: &mut Swept, side: usize, results: &mut Results) -> Vec<(Var, Term)> {
        let scope = Scope::new(None, arm.forward.every_form().chain(&arm.backward));
        let mut cells = Vec::new();
        for (var, adjoint) in std::mem::take(&mut arm.adjoints) {
            let (terms, rest) = adjoint.partition(|term| term.axes.is_empty());
            for term in terms {
                let value = self.resume(arm, |sweep| term.evaluate(sweep.b, &[]));
                let value = self.one_sided(results, side, value, zero(term.ty(self.b)));
                let mut outside = |&index: &Operand| match scope.affine(index) {
                    Some(index) => index.offset.build(self.b),
                    None => self.one_sided(results, side, index, Operand::index(0)).into(),
                };
                let indices = term.start.iter().map(&mut outside).collect();
                cells.push((var, Term { overhangs: true, ..Term::cell(indices, value.into()) }));
            }
            if self.is_shared(var) {
                self.resume(arm, |sweep| rest.terms.into_iter().for_each(|term| sweep.send(var, term)));
            } else {
                arm.adjoints.insert(var, rest);
            }
        }
        cells
    }

    /// Completes a backward arm. `save` makes a variable a result of the forward branch.
    fn replay_arm(
        &mut self,
        arm: &Swept,
        mut body: Block,
        runs: bool,
        mut save: impl FnMut(&mut Self, Var) -> Var,
    ) -> Block {
        let mut live = variables(&body.results);
        body.for_each_use(&mut |var| _ = live.insert(var));
        let should_save = |step: &Step, wanted: &[Var]| match step.reads(&self.overwritten) {
            true => !wanted.iter().any(|var| self.overwritten.contains(var)),
            false => runs && step.cost() > Cost::Cheap && wanted.iter().all(|&var| !self.b.vars[var].is_array()),
        };
        let replay = arm.forward.replay(live, should_save);
        let saved: FxHashMap<Var, Operand> = replay.saved.iter().map(|&var| (var, save(self, var).into())).collect();
        body.stmts.splice(..0, replay.stmts);
        body.map_uses(&mut |var| lookup(&saved, var.into()));
        body
    }
}
