//! Replaces statements by other code, at any depth.

use raido_ir::{Block, Builder, Op, Operand, Stmt, Var};
use rustc_hash::FxHashMap;

use super::build::operands;

/// Rebuilds a block, each statement after those within it. `replace` appends what stands for a
/// statement, and gives the values that stand for its results.
pub fn splice(b: &mut Builder, block: Block, replace: &mut dyn FnMut(&mut Builder, Stmt) -> Vec<Operand>) -> Block {
    splice_within(b, block, &mut FxHashMap::default(), replace)
}

fn splice_within(
    b: &mut Builder,
    block: Block,
    values: &mut FxHashMap<Var, Operand>,
    replace: &mut dyn FnMut(&mut Builder, Stmt) -> Vec<Operand>,
) -> Block {
    b.open();
    for mut stmt in block.stmts {
        stmt.op.map_direct_uses(&mut |var| lookup(values, var.into()));
        for inner in stmt.op.blocks_mut() {
            *inner = splice_within(b, std::mem::take(inner), values, replace);
        }
        let results = stmt.results.clone();
        values.extend(results.into_iter().zip(replace(b, stmt)).filter(|&(result, value)| value != result.into()));
    }
    b.close(block.results.iter().map(|&result| lookup(values, result)).collect())
}

/// What stands for an operand.
pub fn lookup(values: &FxHashMap<Var, Operand>, operand: Operand) -> Operand {
    operand.as_var().and_then(|var| values.get(&var).copied()).unwrap_or(operand)
}

/// Leaves a statement as it is.
pub fn keep(b: &mut Builder, stmt: Stmt) -> Vec<Operand> {
    let results = operands(&stmt.results);
    b.push_stmt(stmt);
    results
}

/// Leaves the primal function of each custom adjoint.
pub fn use_primals(b: &mut Builder, block: Block) -> Block {
    splice(b, block, &mut |b, stmt| match &stmt.op {
        Op::CustomAdjoint { primal, tape, args, .. } => b.inline(primal, args).split_off(*tape),
        _ => keep(b, stmt),
    })
}

/// Removes the statements that `unwanted` picks, at any depth.
pub fn remove(stmts: &mut Vec<Stmt>, unwanted: &impl Fn(&Op) -> bool) {
    stmts.retain(|stmt| !unwanted(&stmt.op));
    for block in stmts.iter_mut().flat_map(|stmt| stmt.op.blocks_mut()) {
        remove(&mut block.stmts, unwanted);
    }
}

pub fn remove_checks(stmts: &mut Vec<Stmt>) {
    remove(stmts, &|op| matches!(op, Op::Check(_)));
}

/// Removes what the statements send to accumulators that are not their own.
pub fn remove_outer_emits(stmts: &mut Vec<Stmt>) {
    let mut block = Block { stmts: std::mem::take(stmts), results: Vec::new() };
    let mut bound = rustc_hash::FxHashSet::default();
    block.for_each_bound(&mut |var| _ = bound.insert(var));
    remove(&mut block.stmts, &|op| matches!(op, Op::Emit { handle, .. } if !bound.contains(handle)));
    *stmts = block.stmts;
}

/// Makes statements fit to run a second time: their checks have passed, and their values are sent.
pub fn remove_effects(stmts: &mut Vec<Stmt>) {
    remove_checks(stmts);
    remove_outer_emits(stmts);
}
