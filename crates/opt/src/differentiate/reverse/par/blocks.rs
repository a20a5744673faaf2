//! Runs a backward `Par` in blocks, so that the rows which its contractions read stay few.
//!
//! Iteration `j` of block `k` is iteration `k · BLOCK + j`. A block runs its iterations, and then
//! adds its part of each summed term to an accumulator:
//!
//! ```text
//! for each block:  for each j:  Y[·, j] = ȳⱼ,  X[·, j] = xⱼ
//!                  for each r, c:  W̄[r, c] += Σⱼ Y[r, j] · X[c, j]
//! ```
//!
//! The tables have `j` last. It is the one axis that is known to be long, so both steps fill their
//! vectors from neighbouring cells, however short the rows.

use raido_ir::{Builder, Op, Operand, Par, Prim, Sink, Stmt, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Body, Departure, position, stored_by};
use crate::differentiate::build::{emit, for_each_index, guarded, locate, operands, update};
use crate::differentiate::expr::e;
use crate::differentiate::reverse::Sweep;
use crate::differentiate::reverse::term::Term;

/// The iterations in a block: enough to outweigh adding to the accumulator, and few enough that
/// their rows stay in the cache.
const BLOCK: i64 = 128;
/// The length of a table's last axis. At a power of two, the rows would compete for the same sets of the cache.
const PITCH: i64 = BLOCK + 16;

/// The bytes of the neighbouring cells that one loop sums together, so that they share a factor's
/// loads. Their partial sums fill half of sixteen vector registers.
const TILE_BYTES: usize = 16;

impl Departure {
    /// The one stored array of a term that applies the same matrix to it in every iteration.
    fn linear_input(&self, index: Var) -> Option<Var> {
        let [input] = self.capture.stored[..] else { return None };
        let is_product = !self.term.sums.is_empty() && self.capture.repeated.is_empty();
        (is_product && self.term.is_linear_in(input, index)).then_some(input)
    }
}

impl Sweep<'_, '_> {
    pub(super) fn run_in_blocks(&mut self, par: &Par, mut body: Body) {
        let [block, offset] = [(); 2].map(|()| self.b.fresh(Type::INDEX));
        let length = Operand::index(BLOCK);
        let blocks = ((e(par.extent) + length - 1) / length).build(self.b);
        let (mut summed, moving): (Vec<Departure>, _) =
            std::mem::take(&mut body.departures).into_iter().partition(|departure| departure.axis.is_none());
        body.departures = moving;
        let mut own_rows = FxHashMap::default();
        summed.iter_mut().for_each(|departure| self.store_own_rows(par, departure, &mut own_rows, &mut body.stmts));
        let factors = stored_by(&summed);
        let kept = stored_by(&body.departures);

        self.b.open();
        let first = (e(block) * length).build(self.b);
        let count = (e(par.extent) - first).min(length).build(self.b);
        let index = Stmt { results: vec![par.index], op: Op::Prim(Prim::Add, vec![first, offset.into()]) };
        body.stmts.insert(0, index.clone());
        let columns: Vec<Sink> = factors.iter().map(|&var| self.write_column(var, offset, &mut body.stmts)).collect();
        let (mut inner, parts) = self.iterations(par, offset, count, &body, &kept);
        inner.sinks.extend(columns);
        let rows: Vec<Var> = kept.iter().map(|&var| self.table(var, count)).collect();
        let tables: Vec<Var> = factors.iter().map(|&var| self.table(var, count)).collect();
        let transposed: Vec<Var> = tables.iter().map(|&table| self.b.fresh(self.b.vars[table])).collect();
        self.b.push_stmt(Stmt { results: [&parts[..], &rows, &transposed].concat(), op: Op::Par(inner) });
        for (&table, transposed) in tables.iter().zip(transposed) {
            let mut window = self.b.row_window(transposed, &[]);
            window.axes.rotate_right(1);
            self.b.push_stmt(Stmt { results: vec![table], op: Op::View(transposed, window) });
        }
        for departure in summed {
            let root = departure.root;
            let term = if let Some(input) = departure.linear_input(par.index) {
                self.apply_to_sum(departure, input, tables[position(&factors, input)])
            } else {
                let mut term = self.depart(departure, offset, count, &factors, &tables);
                term.body.stmts.insert(0, index.clone());
                term
            };
            let handle = self.handle(root);
            send_in_tiles(self.b, term, handle);
        }
        // The rows for the other terms are padded to whole blocks, and laid end to end.
        let mut results = operands(&parts);
        let mut sinks = self.sum_sinks(&parts);
        for (&var, rows) in kept.iter().zip(rows) {
            let row_shape = [vec![length], self.shapes.of(var)].concat();
            let blank = self.b.push_one(Op::Blank(row_shape.clone()), self.b.vars[rows]);
            let window = self.b.row_window(rows, &[]);
            results.push(update(self.b, blank, window, rows.into()).into());
            sinks.push(Sink::Store { row_shape });
        }
        let outer = self.b.close(results);

        let totals: Vec<Var> = parts.iter().map(|&part| self.b.fresh(self.b.vars[part])).collect();
        let padded: Vec<Var> = kept.iter().map(|&var| self.b.fresh(self.b.vars[var].stacked().stacked())).collect();
        let backward = Par { index: block, extent: blocks, body: outer, sinks, origins: par.origins.clone() };
        self.finish(backward, [&totals[..], &padded].concat());
        let flatten = |&table: &Var| self.b.push_one(Op::Flatten(table), self.b.vars[table].peeled(1));
        let tables: Vec<Var> = padded.iter().map(flatten).collect();
        self.hand_out(par, body, &totals, &kept, &tables);
    }

    /// `Σⱼ A xⱼ = A Σⱼ xⱼ`: the term for a whole block, which applies its formula once.
    fn apply_to_sum(&mut self, departure: Departure, input: Var, table: Var) -> Term {
        let mut rows = Term::whole(self.b, table.into(), &self.shapes.of(table));
        let (row, axis) = rows.axes.remove(0);
        rows.sums.push((row, axis.extent));
        let total = self.b.tabulate(&rows.extents(), &[], |b, at| rows.evaluate(b, at));
        let mut term = departure.term;
        term.body.map_uses(&mut |var| if var == input { total } else { var.into() });
        Term { start: departure.start, ..term }
    }

    /// Where a contraction reads the iteration's own row of an outer array, has it read a table instead.
    fn store_own_rows(
        &mut self,
        par: &Par,
        Departure { term, capture, .. }: &mut Departure,
        rows: &mut FxHashMap<Var, Var>,
        body: &mut Vec<Stmt>,
    ) {
        let mut inner = FxHashSet::from_iter(capture.stored.iter().copied());
        inner.extend(capture.repeated.iter().chain(&term.body.stmts).flat_map(|stmt| &stmt.results));
        for stmt in &mut term.body.stmts {
            let Op::Index(array, indices) = &mut stmt.op else { continue };
            let shape = self.shapes.of(*array);
            let is_own = indices[0] == par.index.into() && shape.first() == Some(&par.extent) && !inner.contains(array);
            if is_own && (2..=term.axes.len()).contains(&indices.len()) {
                let source = *array;
                *array = *rows.entry(source).or_insert_with(|| {
                    let row = self.b.fresh(self.b.vars[source].peeled(1));
                    self.shapes.set(row, shape[1..].to_vec());
                    body.push(self.load_row(row, source, par.index));
                    row
                });
                indices.remove(0);
                capture.stored.extend((!capture.stored.contains(array)).then_some(*array));
            }
        }
    }

    /// Has an iteration write `var` to its column of a new table, and gives the sink for that.
    fn write_column(&mut self, var: Var, offset: Var, stmts: &mut Vec<Stmt>) -> Sink {
        let shape = self.shapes.of(var);
        let ty = self.b.vars[var].stacked();
        let table = self.b.push_one(Op::Blank([&shape[..], &[Operand::index(PITCH)]].concat()), ty);
        let handle = self.b.fresh(ty);
        let mut column = Term::whole(self.b, var.into(), &shape);
        column.start.push(offset.into());
        stmts.extend(self.collect(|sweep| column.send(sweep.b, handle)).0);
        Sink::Accumulate { handle, targets: vec![table], combine: None }
    }
}

/// Sends a term, and where it is a matrix computes a few cells of each row at a time. The last tile
/// of a row repeats its last cell.
fn send_in_tiles(b: &mut Builder, mut term: Term, handle: Var) {
    term.sort_axes();
    let extents = term.extents();
    let width = (TILE_BYTES / term.ty(b).bytes().max(4)) as i32;
    let Some((columns, rows)) = extents.split_last().filter(|(_, rows)| !rows.is_empty()) else {
        return term.send(b, handle);
    };
    let tiles = ((e(*columns) + (width - 1)) / width).build(b);
    for_each_index(b, &[rows, &[tiles]].concat(), Vec::new(), |b, at| {
        let row = &at[..rows.len()];
        let first = e(at[rows.len()]) * width;
        let mut cell = |offset| {
            let column = (first.clone() + offset).build(b);
            let at = [row, &[e(column).min(e(*columns) - 1).build(b)]].concat();
            (column, locate(b, &term.window(), &at), term.evaluate(b, &at))
        };
        for (column, indices, value) in (0..width).map(&mut cell).collect::<Vec<_>>() {
            guarded(b, e(column).below(*columns), &[], |b| {
                emit(b, handle, indices, vec![value]);
                Vec::new()
            });
        }
    });
}
