//! Register tiling: computes four rows of a contraction at once, so that they share its loads.
//!
//! In `par i { par j { loop k { .. a[i, k] .. b[k, j] .. } } }`, each cell of `b` is loaded again for
//! every `i`. The outer loop is unrolled and the copies of the inner loops are jammed into one, whatever
//! their operators. Each cell is computed by the same operations in the same order as before. Where
//! the rows do not divide by four, the last tile computes the last row several times.

use raido_ir::{
    Axis, Block, Builder, LoopKind, Op, Operand, Par, Prim, Program, Renamer, Sink, Stmt, Type, Var, Window,
};
use rustc_hash::FxHashSet;

use crate::analysis::calls::{Context, ResultShapes, transform_functions};
use crate::analysis::cost::{Cost, contains, is_loop_or_call, size};
use crate::rewrite::Replacements;

const ROWS: usize = 4;
/// With fewer rows, too much of the last tile would be wasted.
const MIN_ROWS: i64 = 8;
/// The most statements in a nest that is tiled.
const MAX_SIZE: usize = 80;
/// The most work in a step of the contraction for loads still to matter.
const MAX_STEP_WORK: u32 = 8;

pub fn tile(program: &mut Program) {
    transform_functions(program, |function, context| {
        let mut builder = Builder::with_vars(std::mem::take(&mut function.vars));
        tile_block(&mut builder, &mut function.body, context);
        function.vars = builder.vars;
        ResultShapes::new()
    });
}

fn tile_block(builder: &mut Builder, block: &mut Block, context: &Context) {
    builder.open();
    for mut stmt in std::mem::take(&mut block.stmts) {
        match &stmt.op {
            Op::Par(par) if is_contraction(par) && !context.block_has_effects(&par.body) => {
                let condition = builder.prim(Prim::Le, &[Operand::index(MIN_ROWS), par.extent]);
                let then = builder.block(|builder| tiled(builder, par));
                let otherwise = builder.block(|builder| builder.par(par.clone()).into_iter().map(Into::into).collect());
                stmt.op = Op::If { condition, then, otherwise };
            }
            _ => stmt.op.blocks_mut().into_iter().for_each(|inner| tile_block(builder, inner, context)),
        }
        builder.push_stmt(stmt);
    }
    block.stmts = builder.close(Vec::new()).stmts;
}

/// The index, the bound and the body of a loop that can be jammed.
fn counted(op: &Op) -> Option<(Var, Operand, &Block)> {
    match op {
        Op::Par(par) if !par.sinks.iter().any(|sink| matches!(sink, Sink::Accumulate { .. })) => {
            Some((par.index, par.extent, &par.body))
        }
        Op::Loop(raido_ir::Loop { kind: LoopKind::For { index, bound }, body, .. }) => Some((*index, *bound, body)),
        _ => None,
    }
}

/// `index`, and the variables of `block` that are computed from it.
fn dependents(block: &Block, index: Var) -> FxHashSet<Var> {
    let mut found = FxHashSet::from_iter([index]);
    block.for_each_stmt(&mut |stmt| {
        if stmt.op.free_vars().iter().any(|var| found.contains(var)) {
            found.extend(&stmt.results);
        }
    });
    found
}

fn is_contraction(rows: &Par) -> bool {
    let only_stores = rows.sinks.iter().all(|sink| matches!(sink, Sink::Store { .. }));
    if !only_stores || size(&rows.body) > MAX_SIZE || contains(&rows.body, |op| matches!(op, Op::Scan { .. })) {
        return false;
    }
    let by_row = dependents(&rows.body, rows.index);
    let same_in_all_rows = |op| counted(op).filter(|(_, bound, _)| bound.as_var().is_none_or(|n| !by_row.contains(&n)));
    let parallel = rows.body.stmts.iter().map(|stmt| &stmt.op).filter(|op| matches!(op, Op::Par(_)));
    parallel.filter_map(same_in_all_rows).any(|(column, _, cell)| {
        let by_column = dependents(cell, column);
        let is_shared_load = |stmt: &Stmt| match (&stmt.op, &stmt.results[..]) {
            (Op::Index(..), [value]) => by_column.contains(value) && !by_row.contains(value),
            _ => false,
        };
        cell.stmts.iter().filter_map(|stmt| same_in_all_rows(&stmt.op)).any(|(_, _, step)| {
            step.stmts.iter().any(is_shared_load)
                && !contains(step, is_loop_or_call)
                && Cost::of(step).work <= MAX_STEP_WORK
        })
    })
}

/// The results of `par`, a tile of rows at a time.
fn tiled(builder: &mut Builder, par: &Par) -> Vec<Operand> {
    let tile_rows = Operand::index(ROWS as i64);
    let last = builder.prim(Prim::Sub, &[par.extent, Operand::index(1)]);
    let rounded_up = builder.prim(Prim::Add, &[last, tile_rows]);
    let extent = builder.prim(Prim::Div, &[rounded_up, tile_rows]);
    let index = builder.fresh(Type::INDEX);
    let body = builder.block(|builder| {
        let first = builder.prim(Prim::Mul, &[index.into(), tile_rows]);
        let mut copies: [Replacements; ROWS] = Default::default();
        for (offset, copy) in copies.iter_mut().enumerate() {
            let row = builder.prim(Prim::Add, &[first, Operand::index(offset as i64)]);
            copy.insert(par.index, builder.prim(Prim::Min, &[row, last]));
        }
        let results = jam(builder, &par.body, &mut copies);
        let stack = |at: usize| {
            let rows: Vec<Operand> = results.iter().skip(at).step_by(par.sinks.len()).copied().collect();
            let ty = builder.type_of(rows[0]).stacked();
            builder.push_one(Op::Stack(rows), ty).into()
        };
        (0..par.sinks.len()).map(stack).collect()
    });
    let mut sinks = par.sinks.clone();
    for sink in &mut sinks {
        if let Sink::Store { row_shape } = sink {
            row_shape.insert(0, tile_rows);
        }
    }
    let tiles = builder.par(Par { index, extent, body, sinks, origins: par.origins.clone() });
    let wanted_rows = |tiles: Var| {
        let padded = builder.push_one(Op::Flatten(tiles), builder.type_of(tiles).peeled(1));
        let mut window: Window = builder.row_window(padded, &[]);
        window.axes[0] = Axis::along(0, par.extent);
        builder.view(padded, window).into()
    };
    tiles.into_iter().map(wanted_rows).collect()
}

/// Appends the `copies` of `block` statement by statement, and gives the results of one after another.
fn jam(builder: &mut Builder, block: &Block, copies: &mut [Replacements; ROWS]) -> Vec<Operand> {
    for stmt in &block.stmts {
        let mut clones = copies.each_mut().map(|copy| clone(builder, stmt, copy));
        let bounds = clones.each_ref().map(|clone| counted(&clone.op).map(|(_, bound, _)| bound));
        let Some((index, _, body)) = counted(&stmt.op).filter(|_| bounds.iter().all(|&bound| bound == bounds[0]))
        else {
            clones.into_iter().for_each(|clone| builder.push_stmt(clone));
            continue;
        };
        let shared_index = counted(&clones[0].op).map_or(index, |(index, ..)| index);
        for (copy, clone) in copies.iter_mut().zip(&mut clones) {
            stmt.op.binders().into_iter().zip(clone.op.binders()).for_each(|(&old, &new)| copy.insert(old, new));
            copy.insert(index, shared_index);
        }
        let body = builder.block(|builder| jam(builder, body, copies));
        let [mut jammed, others @ ..] = clones;
        others.into_iter().for_each(|other| append_header(&mut jammed, other));
        *jammed.op.blocks_mut()[0] = body;
        builder.push_stmt(jammed);
    }
    let results = |copy: &Replacements| {
        let mut results = block.results.clone();
        copy.apply_to_operands(&mut results);
        results
    };
    copies.iter().flat_map(results).collect()
}

fn clone(builder: &mut Builder, stmt: &Stmt, copy: &mut Replacements) -> Stmt {
    let mut clone = Renamer::within(&mut builder.vars).stmt(stmt);
    copy.apply_to_op(&mut clone.op);
    clone.op.blocks_mut().into_iter().for_each(|block| copy.apply_to_block(block));
    stmt.results.iter().zip(&clone.results).for_each(|(&old, &new)| copy.insert(old, new));
    clone
}

/// Gives a loop the sinks, or the parameters, and the results of another.
fn append_header(jammed: &mut Stmt, other: Stmt) {
    jammed.results.extend(other.results);
    match (&mut jammed.op, other.op) {
        (Op::Par(par), Op::Par(other)) => par.sinks.extend(other.sinks),
        (Op::Loop(repeat), Op::Loop(other)) => {
            repeat.params.extend(other.params);
            repeat.initial.extend(other.initial);
        }
        _ => unreachable!("both are copies of one loop"),
    }
}
