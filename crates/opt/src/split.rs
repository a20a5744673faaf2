//! Gives the maths functions that follow the reductions of rows a loop of their own.
//!
//! In `par i { tanh(par k -> reduce { .. a[i, k] .. }) }` the vectors go along each row, which leaves `tanh` to
//! scalar code. Once the rows' totals are stored, a second loop takes them a vector at a time.

use raido_ir::{Block, Builder, Lambda, Op, Operand, Par, Prim, Program, Renamer, Sink, Stmt, Var};
use rustc_hash::FxHashSet;

use crate::analysis::calls::{ResultShapes, transform_functions};
use crate::analysis::cost::is_loop_or_call;
use crate::rewrite::{has_scan, with_builder};

/// The most values that are stored for each row.
const MAX_STORED: usize = 4;
/// Fewer rows do not repay a vector.
const MIN_ROWS: i128 = 4;

pub fn split(program: &mut Program) {
    transform_functions(program, |function, _| {
        with_builder(function, |builder, body| split_in(builder, body, false));
        ResultShapes::new()
    });
}

/// Within another parallel loop, each lane of that may need room for the totals. So a loop there is only split if
/// it stores as much already.
fn split_in(builder: &mut Builder, block: &mut Block, is_nested: bool) {
    builder.open();
    for mut stmt in std::mem::take(&mut block.stmts) {
        let is_within_par = is_nested || matches!(stmt.op, Op::Par(_));
        stmt.op.blocks_mut().into_iter().for_each(|inner| split_in(builder, inner, is_within_par));
        if let Op::Par(par) = &mut stmt.op
            && (!is_nested || par.sinks.iter().any(|sink| matches!(sink, Sink::Store { .. })))
            && let Some((cut, stored)) = cut(builder, par)
        {
            take_head(builder, par, cut, &stored);
        }
        builder.push_stmt(stmt);
    }
    block.stmts = builder.close(Vec::new()).stmts;
}

/// How many statements the first loop takes, and which of their results the second needs.
fn cut(builder: &Builder, par: &Par) -> Option<(usize, Vec<Var>)> {
    let cut = 1 + par.body.stmts.iter().rposition(|stmt| stmt.op.contains(is_loop_or_call))?;
    let (head, tail) = par.body.stmts.split_at(cut);
    let has_maths = tail.iter().any(|stmt| stmt.op.contains(|op| matches!(op, Op::Prim(Prim::Math(_), _))));
    let is_movable = |op: &Op| matches!(op, Op::Prim(..) | Op::Index(..) | Op::Check(_) | Op::If { .. } | Op::Par(_));
    let gains = has_maths
        && par.extent.as_int().is_none_or(|rows| rows >= MIN_ROWS)
        && head.iter().any(|stmt| reduces_row(&stmt.op, par.index));
    if !gains || has_scan(par) || head.iter().any(|stmt| stmt.op.contains(|op| !is_movable(op))) {
        return None;
    }
    let mut needed: FxHashSet<Var> = par.body.results.iter().filter_map(|result| result.as_var()).collect();
    tail.iter().for_each(|stmt| stmt.op.for_each_use(&mut |var| _ = needed.insert(var)));
    let stored: Vec<Var> =
        head.iter().flat_map(|stmt| &stmt.results).copied().filter(|var| needed.contains(var)).collect();
    (stored.len() <= MAX_STORED && stored.iter().all(|&var| !builder.vars[var].is_array())).then_some((cut, stored))
}

/// Whether `op` only reduces, along the last axis of an array whose rows follow `row`.
fn reduces_row(op: &Op, row: Var) -> bool {
    let Op::Par(inner) = op else { return false };
    let walks_row = |op: &Op| match op {
        Op::Index(_, indices) => indices.last() == Some(&inner.index.into()) && indices.contains(&row.into()),
        _ => false,
    };
    inner.sinks.iter().all(|sink| matches!(sink, Sink::Reduce(_))) && inner.body.contains(walks_row)
}

/// Moves the first statements of `par` to a loop before it, whose results it then loads.
fn take_head(builder: &mut Builder, par: &mut Par, cut: usize, stored: &[Var]) {
    let tail = par.body.stmts.split_off(cut);
    let results = stored.iter().map(|&var| Operand::Var(var)).collect();
    let head = Lambda { params: vec![par.index], body: Block { stmts: std::mem::take(&mut par.body.stmts), results } };
    let Lambda { params, body } = Renamer::within(&mut builder.vars).lambda(&head);
    let sinks = vec![Sink::Store { row_shape: Vec::new() }; stored.len()];
    let arrays = builder.par(Par { index: params[0], extent: par.extent, body, sinks, origins: par.origins.clone() });
    let load = |(&var, array)| Stmt { results: vec![var], op: Op::Index(array, vec![par.index.into()]) };
    par.body.stmts = stored.iter().zip(arrays).map(load).chain(tail).collect();
}
