//! The computation of one cell of the arrays that a nest of parallel loops stores.

use raido_ir::{Block, Lambda, Op, Operand, OriginId, Par, Sink, Stmt, Type, Var, Vars};
use rustc_hash::FxHashSet;

use super::cost::Cost;

/// It binds the same names as the nest that it is taken from, so only renamed copies may join that.
pub struct Cell {
    /// From an index for every axis to a cell of each array.
    pub lambda: Lambda,
    /// The cost of the part that the nest shares among all the cells of a row.
    pub shared: Cost,
    pub origins: Vec<OriginId>,
}

impl Cell {
    /// The cells of the arrays that `par` stores from `rows`, which have one rank. There are none
    /// where a row depends on a scan. Checks that no value depends on are left out.
    pub fn of(par: &Par, rows: &[Operand], vars: &mut Vars) -> Option<Self> {
        let mut cell = Self::of_block(&par.body, rows, vars)?;
        cell.lambda.params.insert(0, par.index);
        crate::rewrite::join_origins(&mut cell.origins, &par.origins);
        Some(cell)
    }

    /// The cells of `values`, which have one rank, as `block` computes them.
    pub fn of_block(block: &Block, values: &[Operand], vars: &mut Vars) -> Option<Self> {
        let params: Vec<Var> = (0..vars.type_of(*values.first()?).rank).map(|_| vars.fresh(Type::INDEX)).collect();
        let mut slicer = Slicer { vars, shared: Cost::default(), origins: Vec::new() };
        let body = slicer.cells(block, values, &params)?;
        Some(Self { lambda: Lambda { params, body }, shared: slicer.shared, origins: slicer.origins })
    }
}

struct Slicer<'a> {
    vars: &'a mut Vars,
    shared: Cost,
    origins: Vec<OriginId>,
}

impl Slicer<'_> {
    /// The part of `block` that gives the cells of `values` at `indices`.
    fn cells(&mut self, block: &Block, values: &[Operand], indices: &[Var]) -> Option<Block> {
        let mut tail = Block { stmts: Vec::new(), results: values.to_vec() };
        if !indices.is_empty() {
            block.stmts.iter().try_for_each(|stmt| self.descend(stmt, indices, &mut tail))?;
            for result in &mut tail.results {
                if let Some(array) = result.as_var().filter(|&var| self.vars[var].is_array()) {
                    let cell = self.vars.fresh(Type::scalar(self.vars[array].elem));
                    let op = Op::Index(array, indices.iter().map(|&index| index.into()).collect());
                    tail.stmts.push(Stmt { results: vec![cell], op });
                    *result = cell.into();
                }
            }
        }
        let mut needed = FxHashSet::default();
        tail.for_each_use(&mut |var| _ = needed.insert(var));
        let mut stmts = Vec::new();
        for stmt in block.stmts.iter().rev() {
            if !stmt.results.iter().any(|result| needed.contains(result)) {
                continue;
            }
            if matches!(stmt.op, Op::Scan { .. }) {
                return None;
            }
            if !indices.is_empty() {
                self.shared = self.shared.plus(Cost::of_op(&stmt.op));
            }
            stmt.op.for_each_use(&mut |var| _ = needed.insert(var));
            stmts.push(stmt.clone());
        }
        stmts.reverse();
        stmts.append(&mut tail.stmts);
        Some(Block { stmts, results: tail.results })
    }

    /// Where `stmt` is a loop or a branch that gives some of `tail`'s arrays, puts their cells in their place.
    fn descend(&mut self, stmt: &Stmt, indices: &[Var], tail: &mut Block) -> Option<()> {
        let position = |value: Operand| stmt.results.iter().position(|&result| value == result.into());
        let (slots, positions): (Vec<usize>, Vec<usize>) =
            tail.results.iter().enumerate().filter_map(|(slot, &value)| Some((slot, position(value)?))).unzip();
        let cells = match &stmt.op {
            _ if slots.is_empty() => return Some(()),
            Op::Par(par) => {
                let rows = positions.iter().map(|&at| stored_row(par, &stmt.results, stmt.results[at]));
                let mut inner = self.cells(&par.body, &rows.collect::<Option<Vec<_>>>()?, &indices[1..])?;
                inner.map_uses(&mut |var| if var == par.index { indices[0].into() } else { var.into() });
                crate::rewrite::join_origins(&mut self.origins, &par.origins);
                tail.stmts.append(&mut inner.stmts);
                inner.results
            }
            Op::If { condition, then, otherwise } => {
                let mut side = |block: &Block| {
                    self.cells(block, &positions.iter().map(|&at| block.results[at]).collect::<Vec<_>>(), indices)
                };
                let (then, otherwise) = (side(then)?, side(otherwise)?);
                let results: Vec<Var> =
                    then.results.iter().map(|&cell| self.vars.fresh(self.vars.type_of(cell))).collect();
                let op = Op::If { condition: *condition, then, otherwise };
                tail.stmts.push(Stmt { results: results.clone(), op });
                results.into_iter().map(Operand::Var).collect()
            }
            _ => return Some(()),
        };
        slots.into_iter().zip(cells).for_each(|(slot, cell)| tail.results[slot] = cell);
        Some(())
    }
}

/// The body's result that `par` stores in `array`, one of its `results`.
pub fn stored_row(par: &Par, results: &[Var], array: Var) -> Option<Operand> {
    let mut stores = par.wiring(results).filter(|(sink, ..)| matches!(sink, Sink::Store { .. }));
    stores.find(|(_, _, given)| given[0] == array).map(|(_, taken, _)| taken[0])
}
