//! The adjoint of a sequential loop.
//!
//! For `pᵢ₊₁ = f(pᵢ, θ)`, the adjoints obey `(p̄ᵢ, θ̄ᵢ) = f′(pᵢ, θ)ᵀ p̄ᵢ₊₁` and `θ̄ = Σ θ̄ᵢ`: a loop from
//! the last iteration to the first. The forward loop pushes a frame for each iteration, with the
//! parameters and costly values that the backward body needs, and the backward loop pops them.

mod in_place;
mod segments;

use raido_ir::{Block, Loop, LoopKind, Op, Operand, ScalarType, Stmt, Type, Var};

use super::adjoint::Adjoint;
use super::hoist::Scope;
use super::replay::{Cost, Step, variables};
use super::tape::{Slot, Tape};
use super::{Sweep, Swept};
use crate::differentiate::build::{append, operands, types};
use crate::differentiate::expr::e;
use in_place::Journal;
pub use in_place::updated_in_place;
use segments::{Plan, Record};

impl Sweep<'_, '_> {
    pub(super) fn repeat(&mut self, results: &[Var], repeat: &Loop) -> Vec<Stmt> {
        let (index, bound) = match repeat.kind {
            LoopKind::For { index, bound } => (index, Some(bound)),
            LoopKind::While => (self.b.fresh(Type::INDEX), None),
        };
        let active: Vec<usize> =
            (0..results.len()).filter(|&position| self.activity.has(repeat.params[position])).collect();
        let mut inputs = self.active_inputs(&[&repeat.body], &repeat.params);
        inputs.retain(|&var| !self.is_shared(var));
        let mut initial: Vec<Operand> = active.iter().map(|&position| self.take_value(results[position])).collect();
        initial.extend(inputs.iter().map(|&var| self.take_base(var)).collect::<Vec<_>>());
        let mut carried: Vec<Var> = types(self.b, &initial).into_iter().map(|ty| self.b.fresh(ty)).collect();

        let enclosing = self.overwritten.clone();
        self.overwritten.extend(updated_in_place(repeat, self.b));
        let mut swept = self.block(&repeat.body, true, |sweep| {
            let (seeds, bases) = carried.split_at(active.len());
            sweep.adjoints.extend(inputs.iter().zip(bases).map(|(&var, &base)| (var, Adjoint::of(base))));
            for (&position, &seed) in active.iter().zip(seeds) {
                sweep.add(repeat.body.results[position], seed);
            }
        });
        let owners: Vec<Var> =
            active.iter().map(|&position| repeat.params[position]).chain(inputs.iter().copied()).collect();
        let next: Vec<Operand> = self.resume(&mut swept, |sweep| {
            let next = owners.iter().map(|&var| sweep.take_value(var)).collect();
            for (root, adjoint) in std::mem::take(&mut sweep.adjoints) {
                adjoint.terms.into_iter().for_each(|term| sweep.send(root, term));
            }
            next
        });
        let (mut tape, journals, mut backward) = self.replay_body(repeat, index, &mut swept, next);
        self.overwritten = enclosing;
        for journal in journals {
            initial.push(results[journal.position].into());
            carried.push(journal.last);
            backward.stmts.splice(..0, journal.undo);
            backward.results.push(repeat.params[journal.position].into());
        }

        tape.grows |= bound.is_none();
        let (mut recording, iterations) =
            self.collect(|sweep| bound.map_or(e(0), e).convert(ScalarType::I64).max(0).build(sweep.b));
        let body = swept.forward.run_for(&[repeat.body.results.clone(), tape.variables()].concat());
        let plan = Plan { repeat, index, iterations, tape, recording: body, carried, backward };
        let record = if plan.tape.is_empty() && bound.is_some() {
            append(self.b, recording.drain(..));
            Record::empty(iterations)
        } else {
            let (stmts, record) = self.collect(|sweep| sweep.record(&plan, results));
            recording.extend(stmts);
            record
        };
        let totals = plan.unwind_all(self.b, &record, initial);
        let receivers =
            active.iter().map(|&position| repeat.initial[position]).chain(inputs.iter().map(|&var| var.into()));
        // The arrays that were taken from the inputs go back first, to stay the ones that are added to.
        for (receiver, total) in receivers.zip(totals).collect::<Vec<_>>().into_iter().rev() {
            self.add(receiver, total);
        }
        recording
    }

    /// Decides what goes on the tape, and completes the backward body.
    fn replay_body(
        &mut self,
        repeat: &Loop,
        index: Var,
        swept: &mut Swept,
        next: Vec<Operand>,
    ) -> (Tape, Vec<Journal>, Block) {
        let mut live = swept.live(&self.shapes);
        live.extend(variables(&next));
        // The tape of an inner loop is made again, unless what that loop reads is gone by then.
        let should_save = |step: &Step, wanted: &[Var]| match step.reads(&self.overwritten) {
            true => !wanted.iter().any(|var| self.overwritten.contains(var)),
            false => step.cost() > Cost::Cheap && !wanted.iter().any(|var| self.tapes.contains(var)),
        };
        let mut replay = swept.forward.replay(live, should_save);
        let mut journals = Vec::new();
        for (position, &param) in repeat.params.iter().enumerate().filter(|(_, param)| replay.live.contains(param)) {
            match self.journal(&mut swept.forward, repeat, position) {
                Some(journal) => journals.push(journal),
                None => replay.saved.push(param),
            }
        }
        let scope = Scope::new(Some(index), swept.forward.every_form());
        let is_outer = |value: Operand| scope.is_outer(value) && !operands(&repeat.params).contains(&value);
        for stmt in journals.iter().flat_map(|journal| &journal.undo) {
            let Op::Update { array, .. } = stmt.op else { continue };
            let varies = |&var: &Var| var != array && var != index && !is_outer(var.into());
            replay.saved.extend(stmt.op.free_vars().into_iter().filter(varies));
        }
        replay.saved.sort();
        replay.saved.dedup();
        let slots = replay.saved.iter().map(|&var| self.slot(var, var, is_outer)).collect();
        let stmts = [replay.stmts, std::mem::take(&mut swept.backward)].concat();
        (Tape::new(self.b, slots), journals, Block { stmts, results: next })
    }

    /// The slot for `var`, which has the shape of `like`.
    fn slot(&self, var: Var, like: Var, is_steady: impl Fn(Operand) -> bool) -> Slot {
        let shape = self.shapes.of(like);
        let extent = |axis| shape.get(axis).copied().filter(|&extent| is_steady(extent));
        Slot { var, shape: (0..self.b.vars[var].rank).map(extent).collect() }
    }
}
