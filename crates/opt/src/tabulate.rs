//! Computes elementary functions once, into a table, where they repeat across an outer loop.
//!
//! In `par i { par j { .. cos(j * step) .. } }` the cosine depends on the inner index, so it cannot
//! be hoisted, and yet each value is computed for every `i`. A table over the inner indices is made
//! before the outer loop. It is used only if it turns out small enough to stay in a cache and the
//! outer loop long enough to pay for it; otherwise it is left empty.

use std::collections::BTreeSet;

use raido_ir::{Block, Builder, Lambda, Op, Operand, OriginId, Prim, Program, Renamer, ScalarType, Stmt, Var};
use rustc_hash::FxHashMap;

use crate::analysis::calls::{Context, ResultShapes, transform_functions};
use crate::rewrite::{placeholder, with_builder};

const MAX_AXES: usize = 2;
const MAX_CELLS: i64 = 1 << 16;
/// The fewest iterations of the outer loop that pay for a table.
const MIN_USES: i64 = 4;
/// The most statements that a table's values may be computed by.
const MAX_SLICE: usize = 40;

pub fn tabulate(program: &mut Program) {
    transform_functions(program, |function, context| {
        let (levels, bindings) = Default::default();
        with_builder(function, |builder, body| Tabulator { builder, context, levels, bindings }.block(body));
        ResultShapes::new()
    });
}

/// The index of a loop, and its bound.
type Counter = (Var, Operand);

/// A statement around the one that is being looked at.
struct Level {
    counter: Option<Counter>,
    origins: Vec<OriginId>,
    /// Whether its block has had a check, which a load may rely on.
    is_guarded: bool,
    /// What is to come before it.
    tables: Vec<Stmt>,
}

/// How a variable within a loop or a branch is bound.
#[derive(Clone)]
struct Binding {
    /// The level whose block it belongs to.
    level: usize,
    /// Its statement, if that can be run elsewhere.
    stmt: Option<Stmt>,
    /// The innermost level with a check that the statement may rely on.
    guard: Option<usize>,
}

/// What some values are computed from.
#[derive(Default)]
struct Slice {
    stmts: Vec<Stmt>,
    /// The levels whose indices they depend on, in order.
    axes: BTreeSet<usize>,
}

struct Tabulator<'a> {
    builder: &'a mut Builder,
    context: &'a Context<'a>,
    levels: Vec<Level>,
    bindings: FxHashMap<Var, Binding>,
}

fn is_elementary(stmt: &Stmt) -> bool {
    matches!(stmt.op, Op::Prim(Prim::Math(_), _))
}

impl Tabulator<'_> {
    fn block(&mut self, block: &mut Block) {
        self.builder.open();
        let mut stmts = std::mem::take(&mut block.stmts).into_iter().peekable();
        while let Some(stmt) = stmts.next() {
            // Neighbours such as the sine and the cosine of one angle share a table's loop and its test.
            let mut group = vec![stmt];
            while is_elementary(&group[0])
                && let Some(next) = stmts.next_if(is_elementary)
            {
                group.push(next);
            }
            if !is_elementary(&group[0]) || !self.look_up(&group) {
                group.into_iter().for_each(|stmt| self.stmt(stmt));
            }
        }
        block.stmts = self.builder.close(Vec::new()).stmts;
    }

    fn stmt(&mut self, mut stmt: Stmt) {
        let counter = stmt.op.counted().map(|(index, bound, _)| (index, bound));
        let origins = if let Op::Par(par) = &stmt.op { par.origins.clone() } else { Vec::new() };
        let level = self.levels.len();
        self.bindings
            .extend(stmt.op.binders().into_iter().map(|&binder| (binder, Binding { level, stmt: None, guard: None })));
        for (at, block) in stmt.op.blocks_mut().into_iter().enumerate() {
            let counter = counter.filter(|_| at == 0);
            self.levels.push(Level { counter, origins: origins.clone(), is_guarded: false, tables: Vec::new() });
            self.block(block);
            self.levels
                .pop()
                .into_iter()
                .flat_map(|level| level.tables)
                .for_each(|table| self.builder.push_stmt(table));
        }
        let is_movable =
            matches!(stmt.op, Op::Index(..)) || !stmt.op.contains(|op| !matches!(op, Op::Prim(..) | Op::If { .. }));
        self.bind(&stmt.results, Some(&stmt).filter(|_| is_movable));
        if let Some(level) = self.levels.last_mut() {
            level.is_guarded |= self.context.is_guard(&stmt.op);
        }
        self.builder.push_stmt(stmt);
    }

    fn bind(&mut self, results: &[Var], stmt: Option<&Stmt>) {
        if let Some(level) = self.levels.len().checked_sub(1) {
            let loads = stmt.is_some_and(|stmt| matches!(stmt.op, Op::Index(..)));
            let guard = self.levels.iter().rposition(|level| loads && level.is_guarded);
            self.bindings.extend(results.iter().map(|&result| (result, Binding { level, stmt: stmt.cloned(), guard })));
        }
    }

    /// Whether `value` is bound within the level `outer`.
    fn is_within(&self, value: Operand, outer: usize) -> bool {
        value.as_var().and_then(|var| self.bindings.get(&var)).is_some_and(|binding| binding.level >= outer)
    }

    /// Adds what `stmt` needs from within the level `outer`, and then `stmt`, unless that depends on its index.
    fn add_to_slice(&self, stmt: &Stmt, outer: usize, slice: &mut Slice, budget: &mut usize) -> Option<()> {
        *budget = budget.checked_sub(1)?;
        for var in stmt.op.free_vars() {
            if !self.is_within(var.into(), outer) || slice.stmts.iter().any(|stmt| stmt.results.contains(&var)) {
                continue;
            }
            let Binding { level, stmt, .. } = self.bindings.get(&var).filter(|binding| binding.guard < Some(outer))?;
            if let Some(stmt) = stmt {
                self.add_to_slice(stmt, outer, slice, budget)?;
            } else {
                self.levels[*level].counter.filter(|counter| counter.0 == var && *level > outer)?;
                slice.axes.insert(*level);
            }
        }
        slice.stmts.push(stmt.clone());
        Some(())
    }

    /// The outermost loop that `group` repeats across, with the counters from there in, and its slice.
    fn plan(&self, group: &[Stmt]) -> Option<(usize, Vec<Counter>, Slice)> {
        let first = self.levels.iter().rposition(|level| level.counter.is_none()).map_or(0, |level| level + 1);
        (first..self.levels.len()).find_map(|outer| {
            let (mut slice, mut budget) = (Slice::default(), MAX_SLICE);
            group.iter().try_for_each(|stmt| self.add_to_slice(stmt, outer, &mut slice, &mut budget))?;
            let counters: Vec<_> = self.levels[outer..].iter().filter_map(|level| level.counter).collect();
            let is_regular = !counters.iter().any(|counter| self.is_within(counter.1, outer));
            (is_regular && (1..=MAX_AXES).contains(&slice.axes.len())).then_some((outer, counters, slice))
        })
    }

    /// Replaces the statements of `group` by reads of a table, if they have one.
    fn look_up(&mut self, group: &[Stmt]) -> bool {
        let Some((outer, counters, slice)) = self.plan(group) else { return false };
        let axes: Vec<Counter> = slice.axes.iter().map(|level| counters[level - outer]).collect();
        let results: Vec<Var> = group.iter().map(|stmt| stmt.results[0]).collect();
        let values: Vec<Operand> = results.iter().map(|&result| result.into()).collect();
        let origins = &self.levels[self.levels.len() - 1].origins;
        let builder = &mut *self.builder;

        builder.open();
        let pays = pays(builder, &counters, &axes);
        let tables = build_tables(builder, pays, &axes, Block { stmts: slice.stmts, results: values.clone() }, origins);
        let setup = builder.close(Vec::new());

        let then = builder.block(|builder| {
            let place: Vec<Operand> = axes.iter().map(|&(index, _)| as_index(builder, index.into())).collect();
            tables.iter().map(|&table| builder.index(table, &place).into()).collect()
        });
        let otherwise = Renamer::within(&mut builder.vars).block(&Block { stmts: group.to_vec(), results: values });
        builder.push_stmt(Stmt { results: results.clone(), op: Op::If { condition: pays, then, otherwise } });
        self.levels[outer].tables.extend(setup.stmts);
        self.bind(&results, None);
        true
    }
}

fn as_index(builder: &mut Builder, value: Operand) -> Operand {
    builder.prim(Prim::Convert(ScalarType::I64), &[value])
}

/// Whether all the loops of `counters` run, the first of them often, and those of `axes` are short.
fn pays(builder: &mut Builder, counters: &[Counter], axes: &[Counter]) -> Operand {
    let mut conditions = Vec::new();
    for (at, &(_, bound)) in counters.iter().enumerate() {
        let (least, bound) = (if at == 0 { MIN_USES } else { 1 }, as_index(builder, bound));
        conditions.push(builder.prim(Prim::Le, &[Operand::index(least), bound]));
    }
    let mut cells = Operand::index(1);
    for &(_, bound) in axes {
        let extent = as_index(builder, bound);
        let capped = builder.prim(Prim::Min, &[extent, Operand::index(MAX_CELLS + 1)]);
        cells = builder.prim(Prim::Mul, &[cells, capped]);
    }
    let is_small = builder.prim(Prim::Le, &[cells, Operand::index(MAX_CELLS)]);
    conditions.into_iter().fold(is_small, |all, condition| builder.prim(Prim::And, &[all, condition]))
}

/// An array of each result of `cell` over `axes`, which is empty unless `wanted`.
fn build_tables(
    builder: &mut Builder,
    wanted: Operand,
    axes: &[Counter],
    cell: Block,
    origins: &[OriginId],
) -> Vec<Var> {
    let then = builder.block(|builder| {
        let shape: Vec<Operand> = axes.iter().map(|&(_, bound)| as_index(builder, bound)).collect();
        builder.nest(&shape, origins, |builder, place| {
            let params: Vec<Var> = axes.iter().map(|axis| axis.0).collect();
            let narrow =
                |(&index, &param)| builder.prim(Prim::Convert(builder.type_of(Operand::Var(param)).elem), &[index]);
            let indices: Vec<Operand> = place.iter().zip(&params).map(narrow).collect();
            builder.inline(&Lambda { params, body: cell }, &indices)
        })
    });
    let otherwise = builder
        .block(|builder| then.results.iter().map(|&table| placeholder(builder, builder.type_of(table))).collect());
    builder.branch(wanted, then, otherwise)
}
