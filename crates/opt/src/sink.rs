//! Moves the work that only one side of a branch uses into that side.

use raido_ir::{Block, Op, Program, Stmt, Var};
use rustc_hash::FxHashMap;

use crate::analysis::calls::{Context, ResultShapes, transform_functions};
use crate::analysis::updates::Updates;

pub fn sink(program: &mut Program) {
    transform_functions(program, |function, context| {
        let updates = Updates::of(function, context);
        Sinker { context, updates }.block(&mut function.body);
        ResultShapes::new()
    });
}

/// One side of a branch: the branch's position among the statements that stay, from the end, and the side's.
type Side = (usize, usize);

struct Sinker<'a> {
    context: &'a Context<'a>,
    updates: Updates,
}

impl Sinker<'_> {
    fn block(&self, block: &mut Block) {
        if block.stmts.iter().any(|stmt| matches!(stmt.op, Op::If { .. })) {
            self.sink_into_branches(block);
        }
        block.stmts.iter_mut().flat_map(|stmt| stmt.op.blocks_mut()).for_each(|inner| self.block(inner));
    }

    fn sink_into_branches(&self, block: &mut Block) {
        // For each variable that is used further down, the side that has all of those uses.
        let mut users: FxHashMap<Var, Option<Side>> =
            block.results.iter().filter_map(|result| Some((result.as_var()?, None))).collect();
        let note = |users: &mut FxHashMap<Var, Option<Side>>, var: Var, side: Option<Side>| {
            users.entry(var).and_modify(|user| *user = side.filter(|_| *user == side)).or_insert(side);
        };
        let mut staying: Vec<Stmt> = Vec::new();
        let mut sunk: FxHashMap<Side, Vec<Stmt>> = FxHashMap::default();
        for stmt in std::mem::take(&mut block.stmts).into_iter().rev() {
            let mut sides = stmt.results.iter().filter_map(|result| users.get(result).copied());
            let only = sides.next().flatten().filter(|&side| sides.all(|other| other == Some(side)));
            if let Some(side) = only.filter(|_| self.may_sink(&stmt)) {
                stmt.op.for_each_use(&mut |var| note(&mut users, var, Some(side)));
                sunk.entry(side).or_default().push(stmt);
                continue;
            }
            stmt.op.for_each_direct_use(&mut |var| note(&mut users, var, None));
            for (at, inner) in stmt.op.blocks().into_iter().enumerate() {
                let side = matches!(stmt.op, Op::If { .. }).then_some((staying.len(), at));
                inner.for_each_use(&mut |var| note(&mut users, var, side));
            }
            staying.push(stmt);
        }
        for ((branch, side), stmts) in sunk {
            staying[branch].op.blocks_mut()[side].stmts.splice(..0, stmts.into_iter().rev());
        }
        block.stmts = staying.into_iter().rev().collect();
    }

    /// A load stays, as it is dearer under a vector's mask than without.
    fn may_sink(&self, stmt: &Stmt) -> bool {
        !matches!(stmt.op, Op::Index(..) | Op::Dim(..) | Op::Scan { .. } | Op::Opaque(_))
            && !self.context.has_effects(&stmt.op)
            && self.updates.read_by(stmt).is_empty()
    }
}
