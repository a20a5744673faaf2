//! Moves the loads, checks and loops that do not depend on a loop out of it.
//!
//! The simplifier has moved what is safe anywhere. What moves here runs only if the loop does, so it
//! goes into a branch on that, which the simplifier removes where it knows the answer.

use raido_ir::{Block, Builder, Function, LoopKind, Op, Operand, Prim, Program, Renamer, Scalar, Stmt, Var};
use rustc_hash::FxHashSet;

use crate::analysis::calls::{Context, ResultShapes, transform_functions};
use crate::analysis::cost::Cost;
use crate::analysis::updates::Updates;
use crate::rewrite::{placeholder, with_builder};

/// Moves invariant work before fusion can tie it to the loop around it.
///
/// Cheap arrays and arrays of several axes wait: fusion may remove them, which saves their memory.
pub fn hoist_early(program: &mut Program) {
    transform_functions(program, |function, context| hoist_in(function, context, true));
}

pub fn hoist(program: &mut Program) {
    transform_functions(program, |function, context| hoist_in(function, context, false));
}

fn hoist_in(function: &mut Function, context: &Context, before_fusion: bool) -> ResultShapes {
    let updates = Updates::of(function, context);
    with_builder(function, |builder, body| Hoister { builder, context, updates, before_fusion }.block(body));
    ResultShapes::new()
}

struct Hoister<'a> {
    builder: &'a mut Builder,
    context: &'a Context<'a>,
    updates: Updates,
    before_fusion: bool,
}

/// What the statements that have to stay in a loop mean for those after them.
#[derive(Default)]
struct Staying {
    defined: FxHashSet<Var>,
    /// What has left the loop, but only for the branch before it.
    guarded: FxHashSet<Var>,
    has_guard: bool,
    can_fail: bool,
}

impl Hoister<'_> {
    fn block(&mut self, block: &mut Block) {
        self.builder.open();
        for mut stmt in std::mem::take(&mut block.stmts) {
            stmt.op.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            self.hoist_from(&mut stmt.op);
            self.builder.push_stmt(stmt);
        }
        block.stmts = self.builder.close(Vec::new()).stmts;
    }

    fn hoist_from(&mut self, op: &mut Op) {
        let (bound, condition) = match op {
            Op::Par(par) => (Some(par.extent), true.into()),
            Op::Loop(repeat) => match repeat.kind {
                LoopKind::For { bound, .. } => (Some(bound), true.into()),
                LoopKind::While => (None, repeat.initial[0]),
            },
            _ => return,
        };
        let mut staying = Staying { defined: op.binders().into_iter().copied().collect(), ..Staying::default() };
        let invariant = self.extract(op.blocks_mut().swap_remove(0), &mut staying);
        if !invariant.is_empty() {
            let runs = bound.map_or(condition, |bound| {
                let zero = Scalar::zero(self.builder.type_of(bound).elem);
                self.builder.prim(Prim::Lt, &[zero.into(), bound])
            });
            let guarded = self.guarded(runs, true, invariant);
            self.builder.push_stmt(guarded);
        }
    }

    /// Takes the statements out of `block` that need nothing that stays.
    fn extract(&mut self, block: &mut Block, staying: &mut Staying) -> Vec<Stmt> {
        let mut invariant = Vec::new();
        for mut stmt in std::mem::take(&mut block.stmts) {
            let has_effects = self.context.has_effects(&stmt.op);
            let is_held = (staying.has_guard && !stmt.op.is_speculatable()) || (staying.can_fail && has_effects);
            let (mut varies, mut needs_guard) = (false, !stmt.op.is_speculatable());
            stmt.op.for_each_use(&mut |var| {
                varies |= staying.defined.contains(&var);
                needs_guard |= staying.guarded.contains(&var);
            });
            if !is_held && !varies && self.may_move(&stmt) {
                if needs_guard {
                    staying.guarded.extend(&stmt.results);
                    invariant.push(stmt);
                } else {
                    self.builder.push_stmt(stmt);
                }
                continue;
            }
            if let Op::If { condition, then, otherwise } = &mut stmt.op
                && !condition.as_var().is_some_and(|var| staying.defined.contains(&var))
                && !staying.has_guard
            {
                for (truth, side) in [(true, then), (false, otherwise)] {
                    let part = self.extract(side, staying);
                    invariant.extend((!part.is_empty()).then(|| self.guarded(*condition, truth, part)));
                }
            }
            staying.defined.extend(&stmt.results);
            staying.has_guard |= self.context.is_guard(&stmt.op);
            staying.can_fail |= has_effects && !matches!(stmt.op, Op::Emit { .. });
            block.stmts.push(stmt);
        }
        invariant
    }

    fn may_move(&self, stmt: &Stmt) -> bool {
        let counts = |op: &Op| matches!(op, Op::Emit { .. } | Op::Opaque(_));
        let rank = stmt.results.iter().map(|&result| self.builder.type_of(result).rank).max().unwrap_or(0);
        let waits = match &stmt.op {
            // These cost next to nothing, and reads see through them only outside a branch.
            Op::View(..) | Op::Blank(_) | Op::Scan { .. } => true,
            Op::Par(par) if rank == 1 && self.before_fusion => Cost::of(&par.body).is_cheap(),
            // Filling a row where it is wanted is no slower than copying it there.
            Op::Par(par) if rank == 1 => par.body.stmts.is_empty(),
            Op::Flatten(_) | Op::Stack(_) => self.before_fusion,
            _ => self.before_fusion && rank > 1,
        };
        !waits
            && !stmt.op.contains(counts)
            && !self.context.is_foreign(&stmt.op)
            && !stmt.results.iter().any(|&result| self.updates.is_updated(result))
    }

    /// A branch that runs `stmts` where `condition` is `truth`, and binds all that they did.
    fn guarded(&mut self, condition: Operand, truth: bool, stmts: Vec<Stmt>) -> Stmt {
        let results: Vec<Var> = stmts.iter().flat_map(|stmt| stmt.results.iter().copied()).collect();
        let block = Block { stmts, results: results.iter().map(|&result| result.into()).collect() };
        let taken = Renamer::within(&mut self.builder.vars).block(&block);
        let skipped = self
            .builder
            .block(|builder| results.iter().map(|&var| placeholder(builder, builder.type_of(var))).collect());
        let (then, otherwise) = if truth { (taken, skipped) } else { (skipped, taken) };
        Stmt { results, op: Op::If { condition, then, otherwise } }
    }
}
