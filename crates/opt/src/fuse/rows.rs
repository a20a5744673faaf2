//! Turns operators that work on arrays cell by cell into operators on the cells.
//!
//! No row then has to be built, for an operand or for a partial result:
//! - a row that is emitted becomes a loop that emits its cells;
//! - a commutative reduction of rows becomes an accumulation into its neutral arrays;
//! - a scan of rows becomes a scan of each column, and a transposing view.

use raido_ir::{
    Axis, Block, Builder, Function, Lambda, Monoid, Op, Operand, Order, OriginId, Par, Sink, Stmt, Type, Var, Window,
};
use rustc_hash::FxHashMap;

use crate::analysis::calls::Context;
use crate::analysis::cell::Cell;
use crate::rewrite::{Replacements, only_stores, with_builder, with_freest_order};

/// The most work that a scan may do again for each column, where it did it once for a row.
const MAX_UNSHARED_WORK: u32 = 16;

pub fn split_row_operators(function: &mut Function, context: &Context) -> bool {
    with_builder(function, |builder, body| {
        let (fills, emitters) = Default::default();
        let mut splitter = Splitter { builder, context, fills, emitters, changed: false };
        splitter.block(body);
        splitter.changed
    })
}

/// An array whose cells are all one value.
#[derive(Clone)]
struct Fill {
    value: Operand,
    shape: Vec<Operand>,
}

struct Splitter<'a> {
    builder: &'a mut Builder,
    context: &'a Context<'a>,
    fills: FxHashMap<Var, Fill>,
    /// The handles whose rows are sent a cell at a time, with the origins of their loops.
    emitters: FxHashMap<Var, Vec<OriginId>>,
    changed: bool,
}

impl Splitter<'_> {
    fn block(&mut self, block: &mut Block) {
        self.builder.open();
        std::mem::take(&mut block.stmts).into_iter().for_each(|stmt| self.stmt(stmt));
        block.stmts = self.builder.close(Vec::new()).stmts;
    }

    fn stmt(&mut self, mut stmt: Stmt) {
        if let Op::Par(par) = &mut stmt.op {
            if self.scan_columns(par, &stmt.results).is_some() {
                return;
            }
            self.split_sinks(par);
        }
        stmt.op.blocks_mut().into_iter().for_each(|block| self.block(block));
        match &stmt.op {
            Op::Emit { handle, indices, values } if self.builder.type_of(values[0]).is_array() => {
                if let Some(origins) = self.emitters.get(handle).cloned() {
                    return self.emit_cells(*handle, indices, values, &origins);
                }
            }
            Op::Par(par) => self.note_fills(par, &stmt.results),
            Op::Stack(rows) if rows.iter().all(|&row| row == rows[0]) => {
                let fill = self.fill_of(rows[0], Operand::index(rows.len() as i64));
                self.fills.extend(fill.map(|fill| (stmt.results[0], fill)));
            }
            _ => {}
        }
        self.builder.push_stmt(stmt);
    }

    /// The fill of an array of `extent` copies of `row`.
    fn fill_of(&self, row: Operand, extent: Operand) -> Option<Fill> {
        let mut fill = match self.builder.type_of(row).is_array() {
            true => self.fills.get(&row.as_var()?)?.clone(),
            false => Fill { value: row, shape: Vec::new() },
        };
        fill.shape.insert(0, extent);
        Some(fill)
    }

    fn note_fills(&mut self, par: &Par, results: &[Var]) {
        let is_local = |var: Var| var == par.index || par.body.stmts.iter().any(|stmt| stmt.results.contains(&var));
        for (sink, taken, given) in par.wiring(results) {
            if let Sink::Store { row_shape } = sink
                && let Some(Fill { value, .. }) = self.fill_of(taken[0], par.extent)
                && !value.as_var().is_some_and(is_local)
            {
                self.fills.insert(given[0], Fill { value, shape: [&[par.extent], &row_shape[..]].concat() });
            }
        }
    }

    /// The operator on cells that `monoid` applies throughout arrays of one shape, and that shape.
    fn on_cells(&mut self, monoid: &Monoid) -> Option<(Monoid, Vec<Operand>)> {
        let fills = monoid.neutral.iter().map(|neutral| self.fills.get(&neutral.as_var()?).cloned());
        let fills: Vec<Fill> = fills.collect::<Option<_>>()?;
        let shape = fills.first()?.shape.clone();
        if fills.iter().any(|fill| fill.shape != shape) || self.context.block_has_effects(&monoid.op.body) {
            return None;
        }
        let vars = &mut self.builder.vars;
        let Lambda { params: indices, mut body } =
            Cell::of_block(&monoid.op.body, &monoid.op.body.results, vars)?.lambda;
        let params: Vec<Var> = monoid.op.params.iter().map(|&row| vars.fresh(Type::scalar(vars[row].elem))).collect();
        let place: Vec<Operand> = indices.iter().map(|&index| index.into()).collect();
        let cells: FxHashMap<Var, Var> = monoid.op.params.iter().copied().zip(params.iter().copied()).collect();
        let mut replacements = Replacements::default();
        remove_reads(&mut body, &place, &cells, &mut replacements);
        replacements.apply_to_block(&mut body);
        let mut is_cellwise = true;
        body.for_each_use(&mut |var| is_cellwise &= !cells.contains_key(&var) && !indices.contains(&var));
        let (op, neutral) = (Lambda { params, body }, fills.iter().map(|fill| fill.value).collect());
        is_cellwise.then(|| (with_freest_order(Monoid { op, neutral, order: monoid.order }), shape))
    }

    /// Gives the sinks of `par` operators on cells. The emits in its body are yet to follow.
    fn split_sinks(&mut self, par: &mut Par) {
        let mut position = 0;
        for sink in &mut par.sinks {
            match sink {
                Sink::Accumulate { handle, targets, combine: None } if targets.len() == 1 => {
                    self.emitters.insert(*handle, par.origins.clone());
                }
                Sink::Accumulate { handle, combine: Some(monoid), .. } => {
                    if let Some((on_cells, _)) = self.on_cells(monoid) {
                        *monoid = on_cells;
                        self.emitters.insert(*handle, par.origins.clone());
                    }
                }
                Sink::Reduce(monoid) => {
                    if let Some((on_cells, _)) =
                        self.on_cells(monoid).filter(|found| found.0.order == Order::Commutative)
                    {
                        let targets: Vec<Var> = monoid.neutral.iter().filter_map(|neutral| neutral.as_var()).collect();
                        let handle = self.builder.fresh(self.builder.type_of(targets[0]));
                        let values = par.body.results.drain(position..position + targets.len()).collect();
                        par.body
                            .stmts
                            .push(Stmt { results: Vec::new(), op: Op::Emit { handle, indices: Vec::new(), values } });
                        self.emitters.insert(handle, par.origins.clone());
                        *sink = Sink::Accumulate { handle, targets, combine: Some(on_cells) };
                    }
                }
                _ => {}
            }
            position += sink.inputs();
        }
    }

    fn emit_cells(&mut self, handle: Var, indices: &[Operand], rows: &[Operand], origins: &[OriginId]) {
        let shape = self.builder.shape(rows[0]);
        self.builder.nest(&shape, origins, |builder, place| {
            let values = rows.iter().filter_map(|row| Some(builder.index(row.as_var()?, place).into())).collect();
            builder.push(Op::Emit { handle, indices: [indices, place].concat(), values }, &[]);
            Vec::new()
        });
        self.changed = true;
    }

    /// Replaces a loop that only stores a scan of rows.
    fn scan_columns(&mut self, par: &Par, results: &[Var]) -> Option<()> {
        let scan = par.body.stmts.last()?;
        let Op::Scan { monoid, values } = &scan.op else { return None };
        let component = |row: &Operand| scan.results.iter().position(|&result| *row == result.into());
        let stored: Vec<usize> = par.body.results.iter().map(component).collect::<Option<_>>()?;
        if !only_stores(par) || self.context.block_has_effects(&par.body) {
            return None;
        }
        let (monoid, shape) = self.on_cells(monoid)?;
        let cell = Cell::of_block(&par.body, values, &mut self.builder.vars)?;
        if cell.shared.total() > MAX_UNSHARED_WORK {
            return None;
        }
        let Lambda { mut params, mut body } = cell.lambda;
        let sums: Vec<Var> = body.results.iter().map(|&cell| self.builder.fresh(self.builder.type_of(cell))).collect();
        let values = std::mem::replace(&mut body.results, stored.iter().map(|&at| sums[at].into()).collect());
        body.stmts.push(Stmt { results: sums, op: Op::Scan { monoid, values } });
        params.push(par.index);
        let (step, transposed) = (Lambda { params, body }, [&shape[..], &[par.extent]].concat());
        let columns = self.builder.nest(&transposed, &par.origins, |builder, place| builder.inline(&step, place));
        let mut axes: Vec<Axis> = shape.iter().enumerate().map(|(axis, &extent)| Axis::along(axis, extent)).collect();
        axes.insert(0, Axis::along(shape.len(), par.extent));
        let window = Window { start: vec![Operand::index(0); axes.len()], axes };
        for (&result, array) in results.iter().zip(columns.iter().filter_map(|array| array.as_var())) {
            self.builder.push_stmt(Stmt { results: vec![result], op: Op::View(array, window.clone()) });
        }
        self.changed = true;
        Some(())
    }
}

/// Removes the reads at `place` of the arrays that have `cells` to stand for them.
fn remove_reads(block: &mut Block, place: &[Operand], cells: &FxHashMap<Var, Var>, replacements: &mut Replacements) {
    block.stmts.retain_mut(|stmt| {
        if let Op::Index(array, indices) = &stmt.op
            && let Some(&cell) = cells.get(array).filter(|_| indices == place)
        {
            replacements.insert(stmt.results[0], cell);
            return false;
        }
        stmt.op.blocks_mut().into_iter().for_each(|inner| remove_reads(inner, place, cells, replacements));
        true
    });
}
