//! Register tiling: computes four rows of a contraction at once, so that they share its loads.
//!
//! In `par i { par j { loop k { .. a[i, k] .. b[k, j] .. } } }`, each cell of `b` is loaded again for
//! every `i`. The outer loop is unrolled and the copies of the inner loops are jammed into one, whatever
//! their operators. Each cell is computed by the same operations in the same order as before. Where
//! the rows do not divide by four, the last tile computes the last row several times.
//!
//! An operand that is read as `b[j, k]` is first copied transposed, so that the columns, which fill
//! the lanes of a vector, lie side by side.

use raido_ir::{Axis, Block, Builder, Op, Operand, Par, Prim, Program, Renamer, Sink, Stmt, Type, Var, Window};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::calls::{Context, ResultShapes, transform_functions};
use crate::analysis::cost::{Cost, is_loop_or_call};
use crate::rewrite::{Replacements, only_stores, placeholder, with_builder};

const ROWS: usize = 4;
/// With fewer rows, too much of the last tile would be wasted.
const MIN_ROWS: i64 = 8;
/// Fewer columns do not fill a vector, so they gain nothing from a transposed copy.
const MIN_COLUMNS: i64 = 16;
/// The most statements, and inner loops, in a nest that is tiled. A larger one does more than contract.
const MAX_SIZE: usize = 80;
const MAX_LOOPS: usize = 3;
/// The most work in a step of the contraction for loads still to matter.
const MAX_STEP_WORK: u32 = 8;

pub fn tile(program: &mut Program) {
    transform_functions(program, |function, context| {
        let (levels, depths) = Default::default();
        with_builder(function, |builder, body| Tiler { builder, context, levels, depths }.block(body));
        ResultShapes::new()
    });
}

/// A statement around the one that is being looked at.
struct Level {
    /// Its index, if it is a counted loop.
    index: Option<Var>,
    /// What is to come before it.
    copies: Vec<Stmt>,
}

/// The inner loops of a nest that is worth tiling.
struct Contraction {
    columns: Operand,
    steps: Operand,
    /// The shared loads whose last two indices are the column and the step: their results, arrays and indices.
    strided: Vec<(Var, Var, Vec<Operand>)>,
}

struct Tiler<'a> {
    builder: &'a mut Builder,
    context: &'a Context<'a>,
    levels: Vec<Level>,
    /// How many levels lie around each variable that has been passed.
    depths: FxHashMap<Var, usize>,
}

impl Tiler<'_> {
    fn block(&mut self, block: &mut Block) {
        self.builder.open();
        for mut stmt in std::mem::take(&mut block.stmts) {
            if let Op::Par(par) = &stmt.op
                && let Some(contraction) = contraction(par).filter(|_| !self.context.block_has_effects(&par.body))
            {
                stmt.op = self.versions(par, &contraction);
            } else {
                self.descend(&mut stmt.op);
            }
            self.depths.extend(stmt.results.iter().map(|&result| (result, self.levels.len())));
            self.builder.push_stmt(stmt);
        }
        block.stmts = self.builder.close(Vec::new()).stmts;
    }

    fn descend(&mut self, op: &mut Op) {
        self.levels.push(Level { index: op.counted().map(|(index, ..)| index), copies: Vec::new() });
        self.depths.extend(op.binders().into_iter().map(|&binder| (binder, self.levels.len())));
        op.blocks_mut().into_iter().for_each(|inner| self.block(inner));
        self.levels.pop().into_iter().flat_map(|level| level.copies).for_each(|copy| self.builder.push_stmt(copy));
    }

    /// A branch between the tiled nest and, for few rows, the plain one.
    fn versions(&mut self, par: &Par, contraction: &Contraction) -> Op {
        let mut packed = par.clone();
        let mut transposes = FxHashMap::default();
        let outer = par.free_vars();
        let is_outer = |value: &Operand| value.as_var().is_none_or(|var| outer.contains(&var));
        let can_pack = |(_, array, indices): &&(Var, Var, Vec<Operand>)| {
            let needs = [(*array).into(), contraction.columns, contraction.steps];
            needs.iter().chain(&indices[..indices.len() - 2]).all(is_outer)
        };
        let strided: Vec<_> = contraction.strided.iter().filter(can_pack).collect();
        let columns = if strided.is_empty() { Operand::index(MIN_COLUMNS) } else { contraction.columns };
        let condition = is_large(self.builder, par.extent, columns);
        for (result, array, indices) in strided {
            transposes.insert(*result, self.pack(par, contraction, *array, indices));
        }
        replace_loads(&mut packed.body, &mut transposes);
        let then = self.builder.block(|builder| tiled(builder, &packed));
        let otherwise = self.builder.block(|builder| builder.par(par.clone()).into_iter().map(Into::into).collect());
        Op::If { condition, then, otherwise }
    }

    /// The load that replaces one of `array` at `indices`, from a copy with the last two axes swapped.
    ///
    /// Where outer loops walk all the other axes, the whole array is copied once before them.
    fn pack(&mut self, par: &Par, contraction: &Contraction, array: Var, indices: &[Operand]) -> Op {
        let (leading, last_two) = indices.split_at(indices.len() - 2);
        let needs = [array.into(), par.extent, contraction.columns];
        let depth = |value: Operand| value.as_var().and_then(|var| self.depths.get(&var)).copied().unwrap_or(0);
        let after_branch = self.levels.iter().rposition(|level| level.index.is_none()).map_or(0, |level| level + 1);
        let outermost = needs.map(depth).into_iter().fold(after_branch, usize::max);
        let crossed = &self.levels[outermost..];
        let is_walked = |&index: &Operand| crossed.iter().any(|level| level.index == index.as_var());
        let is_whole = !crossed.is_empty() && leading.iter().all(is_walked);
        let (fixed, walked) = leading.split_at(if is_whole { 0 } else { leading.len() });

        let builder = &mut *self.builder;
        builder.open();
        let condition = is_large(builder, par.extent, contraction.columns);
        let then = builder.block(|builder| {
            let shape = if is_whole { builder.shape(array) } else { vec![contraction.columns, contraction.steps] };
            builder.nest(&swap_last_two(&shape), &par.origins, |builder, place| {
                vec![builder.index(array, &[fixed, &swap_last_two(place)].concat()).into()]
            })
        });
        let ty = builder.type_of(then.results[0]);
        let otherwise = builder.block(|builder| vec![placeholder(builder, ty)]);
        let copy = builder.branch(condition, then, otherwise)[0];
        // The simplifier would otherwise read through the copy.
        let copy = builder.push_one(Op::Opaque(copy.into()), ty);
        let stmts = builder.close(Vec::new()).stmts;
        match is_whole {
            true => self.levels[outermost].copies.extend(stmts),
            false => stmts.into_iter().for_each(|stmt| builder.push_stmt(stmt)),
        }
        Op::Index(copy, [walked, &swap_last_two(last_two)].concat())
    }
}

fn is_large(builder: &mut Builder, rows: Operand, columns: Operand) -> Operand {
    let many_rows = builder.prim(Prim::Le, &[Operand::index(MIN_ROWS), rows]);
    let many_columns = builder.prim(Prim::Le, &[Operand::index(MIN_COLUMNS), columns]);
    builder.prim(Prim::And, &[many_rows, many_columns])
}

fn swap_last_two(operands: &[Operand]) -> Vec<Operand> {
    let mut swapped = operands.to_vec();
    swapped.swap(operands.len() - 2, operands.len() - 1);
    swapped
}

/// Gives the statements that bind the keys of `loads` those operations.
fn replace_loads(block: &mut Block, loads: &mut FxHashMap<Var, Op>) {
    for stmt in &mut block.stmts {
        match stmt.results.first().and_then(|result| loads.remove(result)) {
            Some(load) => stmt.op = load,
            None => stmt.op.blocks_mut().into_iter().for_each(|inner| replace_loads(inner, loads)),
        }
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

fn contraction(rows: &Par) -> Option<Contraction> {
    let cannot_jam = |op: &Op| matches!(op, Op::Scan { .. } | Op::Emit { .. });
    let mut loops = 0;
    rows.body.for_each_stmt(&mut |stmt| loops += usize::from(is_loop_or_call(&stmt.op)));
    if !only_stores(rows) || loops > MAX_LOOPS || rows.body.size() > MAX_SIZE || rows.body.contains(cannot_jam) {
        return None;
    }
    let by_row = dependents(&rows.body, rows.index);
    let is_same_in_all_rows =
        |(_, bound, _): &(Var, Operand, &Block)| bound.as_var().is_none_or(|n| !by_row.contains(&n));
    let is_map = |op: &Op| matches!(op, Op::Par(par) if only_stores(par));
    let maps = rows.body.stmts.iter().map(|stmt| &stmt.op).filter(|op| is_map(op));
    maps.filter_map(Op::counted).filter(is_same_in_all_rows).find_map(|(column, columns, cell)| {
        let by_column = dependents(cell, column);
        let folds = cell.stmts.iter().map(|stmt| &stmt.op).filter(|op| !is_map(op));
        folds.filter_map(Op::counted).filter(is_same_in_all_rows).find_map(|(step, steps, body)| {
            let shared_load = |stmt: &Stmt| match (&stmt.op, &stmt.results[..]) {
                (Op::Index(array, indices), &[value]) if by_column.contains(&value) && !by_row.contains(&value) => {
                    Some((value, *array, indices.clone()))
                }
                _ => None,
            };
            let mut loads: Vec<_> = body.stmts.iter().filter_map(shared_load).collect();
            let pays = !loads.is_empty() && !body.contains(is_loop_or_call) && Cost::of(body).work <= MAX_STEP_WORK;
            loads.retain(|(.., indices)| indices.ends_with(&[column.into(), step.into()]));
            pays.then_some(Contraction { columns, steps, strided: loads })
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
        let bounds = clones.each_ref().map(|clone| clone.op.counted().map(|(_, bound, _)| bound));
        let Some((index, _, body)) = stmt.op.counted().filter(|_| bounds.iter().all(|&bound| bound == bounds[0]))
        else {
            clones.into_iter().for_each(|clone| builder.push_stmt(clone));
            continue;
        };
        let shared_index = clones[0].op.counted().map_or(index, |(index, ..)| index);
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
