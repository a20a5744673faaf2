//! Arrays that a loop updates in place.
//!
//! They are not copied to the tape. Cells that the body reads one at a time are taped as they are read.
//! Where it needs the array itself, the cells that each update overwrites are taped, and the backward
//! loop starts from the final array and puts them back.

use raido_ir::{Block, Builder, Loop, Op, Operand, Sink, Stmt, Var, Window};
use rustc_hash::FxHashSet;

use crate::differentiate::build::{copy, extents};
use crate::differentiate::reverse::Sweep;
use crate::differentiate::reverse::replay::{Forward, Step};

/// A parameter that the backward loop restores by undoing updates.
pub struct Journal {
    pub position: usize,
    /// Its value at the end of an iteration.
    pub last: Var,
    /// Leads from there to its value at the start.
    pub undo: Vec<Stmt>,
}

impl Sweep<'_, '_> {
    /// Has the forward body keep the overwritten cells, where a parameter changes by updates alone.
    pub(super) fn journal(&mut self, forward: &mut Forward, repeat: &Loop, position: usize) -> Option<Journal> {
        let param = repeat.params[position];
        let mut version = repeat.body.results[position].as_var().filter(|_| self.b.vars[param].is_array())?;
        let mut updates: Vec<(usize, Var, Window)> = Vec::new();
        for (place, step) in forward.steps.iter().enumerate().rev() {
            if let Op::Update { array, window, .. } = &step.plain.op
                && step.plain.results == [version]
            {
                updates.push((place, *array, window.clone()));
                version = *array;
            }
        }
        if version != param {
            return None;
        }
        let last = if updates.is_empty() { param } else { self.b.fresh(self.b.vars[param]) };
        let (mut current, mut undo) = (last, Vec::new());
        for (place, array, window) in updates {
            let (stmts, value) = self.collect(|sweep| copy(sweep.b, array, &window));
            forward.steps.splice(place..place, stmts.iter().map(|stmt| Step::new(stmt, Vec::new())));
            self.shapes.set(value.as_var()?, extents(&window.axes));
            let before = if array == param { param } else { self.b.fresh(self.b.vars[param]) };
            undo.push(Stmt { results: vec![before], op: Op::Update { array: current, window, value } });
            current = before;
        }
        Some(Journal { position, last, undo })
    }
}

/// The array parameters that an iteration changes in place, with all their versions and views.
pub fn updated_in_place(repeat: &Loop, b: &Builder) -> Vec<Var> {
    let mut updated = Vec::new();
    for (&param, result) in
        repeat.params.iter().zip(&repeat.body.results).filter(|(param, _)| b.vars[**param].is_array())
    {
        let mut versions = FxHashSet::from_iter([param]);
        follow_storage(&repeat.body, &mut versions);
        if result.as_var().is_some_and(|result| versions.contains(&result)) {
            updated.extend(versions);
        }
    }
    updated
}

/// Adds the arrays of a block that take over, or share, the storage of those in `versions`.
fn follow_storage(block: &Block, versions: &mut FxHashSet<Var>) {
    fn inherit<T: Copy + Into<Operand>>(versions: &mut FxHashSet<Var>, from: &[T], to: &[Var]) {
        for (&from, &to) in from.iter().zip(to) {
            if from.into().as_var().is_some_and(|from| versions.contains(&from)) {
                versions.insert(to);
            }
        }
    }
    for Stmt { results, op } in &block.stmts {
        if let Op::Loop(repeat) = op {
            inherit(versions, &repeat.initial, &repeat.params);
        }
        op.blocks().into_iter().for_each(|inner| follow_storage(inner, versions));
        match op {
            Op::View(array, _) | Op::Flatten(array) | Op::Update { array, .. } => inherit(versions, &[*array], results),
            Op::If { .. } | Op::Loop(_) => {
                op.blocks().into_iter().for_each(|inner| inherit(versions, &inner.results, results))
            }
            Op::CustomAdjoint { primal, tape, .. } => inherit(versions, &primal.body.results[*tape..], results),
            Op::Par(par) => {
                for (sink, _, outputs) in par.wiring(results) {
                    if let Sink::Accumulate { targets, .. } = sink {
                        inherit(versions, targets, outputs);
                    }
                }
            }
            _ => {}
        }
    }
}
