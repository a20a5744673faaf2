//! Gives a parallel loop the index space of what it reads, so that it can fuse with its producer.
//!
//! Each rule takes a simplified loop and builds code that gives its results, which is then walked.

use raido_ir::{Block, Builder, MAX_RANK, Op, Operand, Order, Par, Prim, Renamer, Sink, Stmt, Type, Var};

use super::Simplifier;
use super::array::Source;
use crate::rewrite::{Replacements, has_scan};

/// The most parts of a concatenation that one iteration takes together, and the size that it may get.
const MAX_PARTS: i128 = 8;
const MAX_JOINED_SIZE: usize = 1000;
/// A constant divisor below this costs less than rows that short.
const MIN_ROW: i128 = 16;

impl Simplifier<'_> {
    /// The results of `par` over a better index space, if there is one. It stands for the `old` results.
    pub(super) fn reindex(&mut self, par: &Par, old: &[Var]) -> Option<Vec<Operand>> {
        let keeps_order = |sink: &Sink| sink.monoid().is_some_and(|monoid| monoid.order == Order::Serial);
        if self.reindexings >= MAX_RANK || has_scan(par) || par.sinks.iter().any(keeps_order) {
            return None;
        }
        let first_new = self.vars.count();
        let code = match self.equal_parts(par) {
            Some((parts, length)) => self.build(|builder| join_parts(builder, par, parts, length)),
            None => {
                let factors = self.rows_and_columns(par)?;
                let are_natural = factors.iter().all(|&factor| self.facts.proves_non_negative(factor));
                self.build(|builder| split_into_rows(builder, par, factors, are_natural))
            }
        };
        if old.iter().any(|&result| self.updates.is_updated(result)) {
            (first_new..self.vars.count()).for_each(|var| self.updates.mark_updated(Var(var as u32)));
        }
        self.reindexings += 1;
        let results = self.block(&code);
        self.reindexings -= 1;
        Some(results)
    }

    fn build(&mut self, code: impl FnOnce(&mut Builder) -> Vec<Operand>) -> Block {
        let mut builder = Builder::with_vars(std::mem::take(&mut self.vars));
        let block = builder.block(code);
        self.adopt(builder.vars);
        block
    }

    /// The number and the length of the parts, where a loop that only emits walks a concatenation of equal ones.
    fn equal_parts(&mut self, par: &Par) -> Option<(i128, Operand)> {
        let is_unordered = |sink: &Sink| {
            matches!(sink, Sink::Accumulate { .. }) && sink.monoid().is_none_or(|op| op.order == Order::Commutative)
        };
        if par.sinks.is_empty() || !par.sinks.iter().all(is_unordered) {
            return None;
        }
        let mut boundaries = Vec::new();
        par.body.for_each_stmt(&mut |stmt| match &stmt.op {
            Op::Prim(Prim::Lt, args) if args[0] == par.index.into() && self.is_visible(args[1]) => {
                boundaries.push(args[1]);
            }
            _ => {}
        });
        let most = MAX_PARTS.min((MAX_JOINED_SIZE / par.body.size().max(1)) as i128);
        let mut splits = (2..=most).rev().flat_map(|parts| boundaries.iter().map(move |&length| (parts, length)));
        splits.find(|&(parts, length)| {
            self.facts.proves_at_least(par.extent, parts, length)
                && self.facts.proves_at_most(par.extent, parts, length, 0)
        })
    }

    /// The factors of the extent, where the loop walks a flattened array, or
    /// divides its index by one of them.
    fn rows_and_columns(&mut self, par: &Par) -> Option<[Operand; 2]> {
        let index = Operand::Var(par.index);
        let mut widths = Vec::new();
        par.body.for_each_stmt(&mut |stmt| match &stmt.op {
            Op::Index(array, indices) if indices[0] == index && self.is_visible(*array) => {
                widths.extend(self.worth_unflattening(*array).map(|whole| self.extent(whole, 1)));
            }
            Op::Prim(Prim::Div | Prim::Mod | Prim::Quot | Prim::Rem, args) if args[0] == index => {
                widths.extend(Some(args[1]).filter(|width| width.as_int().is_none_or(|width| width >= MIN_ROW)));
            }
            _ => {}
        });
        widths.into_iter().find_map(|width| {
            let height = match (par.extent.as_int(), width.as_int(), self.facts.definition(par.extent)) {
                (Some(cells), Some(width @ 2..), _) if cells > width && cells % width == 0 => {
                    Operand::index((cells / width) as i64)
                }
                (.., Some((Prim::Mul, [a, b, _]))) => {
                    [(a, b), (b, a)].into_iter().find(|&(_, factor)| self.facts.canonical(factor) == width)?.0
                }
                _ => return None,
            };
            Some([self.facts.canonical(height), width])
        })
    }

    /// The array that `array` flattens, if that is one that fusion may remove, or a view that would be copied.
    fn worth_unflattening(&self, array: Var) -> Option<Var> {
        let Source::Flatten(whole) = self.arrays[&array].source else { return None };
        matches!(
            self.arrays[&whole].source,
            Source::Stored(_) | Source::Stack(_) | Source::View(..) | Source::Flatten(_)
        )
        .then_some(whole)
    }
}

/// Takes one row of each part in every iteration, so that the tests for the part fold.
fn join_parts(builder: &mut Builder, par: &Par, parts: i128, length: Operand) -> Vec<Operand> {
    let index = builder.fresh(Type::INDEX);
    let body = builder.block(|builder| {
        for part in 0..parts {
            let offset = builder.prim(Prim::Mul, &[length, Operand::index(part as i64)]);
            let position = builder.prim(Prim::Add, &[index.into(), offset]);
            let mut renamer = Renamer::within(&mut builder.vars);
            renamer.replace(par.index, position);
            renamer.block(&par.body).stmts.into_iter().for_each(|stmt| builder.push_stmt(stmt));
        }
        Vec::new()
    });
    let joined = Par { index, extent: length, body, sinks: par.sinks.clone(), origins: par.origins.clone() };
    builder.par(joined).into_iter().map(Operand::Var).collect()
}

/// A loop over rows around a loop over columns. Accumulators belong to the outer one.
fn split_into_rows(builder: &mut Builder, par: &Par, factors: [Operand; 2], are_natural: bool) -> Vec<Operand> {
    let (divisor, zero) = (factors[1], Operand::index(0));
    let [height, width] = factors.map(|factor| match are_natural {
        true => factor,
        false => {
            let (is_empty, size) = (builder.prim(Prim::Eq, &[par.extent, zero]), builder.prim(Prim::Abs, &[factor]));
            builder.prim(Prim::Select, &[is_empty, zero, size])
        }
    });
    let (row, column) = (builder.fresh(Type::INDEX), builder.fresh(Type::INDEX));
    let cells = builder.block(|builder| {
        let start = builder.prim(Prim::Mul, &[row.into(), width]);
        builder.push_stmt(Stmt { results: vec![par.index], op: Op::Prim(Prim::Add, vec![start, column.into()]) });
        let mut coordinates = Replacements::default();
        par.body.for_each_stmt(&mut |stmt| match &stmt.op {
            Op::Prim(prim @ (Prim::Div | Prim::Mod | Prim::Quot | Prim::Rem), args)
                if args[..] == [par.index.into(), divisor] =>
            {
                coordinates.insert(stmt.results[0], coordinate(builder, *prim, row.into(), column.into(), divisor));
            }
            _ => {}
        });
        let mut body = par.body.clone();
        coordinates.apply_to_block(&mut body);
        body.stmts.into_iter().for_each(|stmt| builder.push_stmt(stmt));
        body.results
    });
    let origins = || par.origins.clone();
    let body = builder.block(|builder| {
        let sinks = par.sinks.iter().filter(|sink| !matches!(sink, Sink::Accumulate { .. })).cloned().collect();
        let columns = Par { index: column, extent: width, body: cells, sinks, origins: origins() };
        builder.par(columns).into_iter().map(Operand::Var).collect()
    });
    let mut sinks = par.sinks.clone();
    let mut is_stored = Vec::new();
    for sink in &mut sinks {
        is_stored.resize(is_stored.len() + sink.outputs(), matches!(sink, Sink::Store { .. }));
        if let Sink::Store { row_shape } = sink {
            row_shape.insert(0, width);
        }
    }
    let results = builder.par(Par { index: row, extent: height, body, sinks, origins: origins() });
    let flatten = |(result, is_stored): (Var, bool)| match is_stored {
        true => builder.push_one(Op::Flatten(result), builder.type_of(result).peeled(1)).into(),
        false => result.into(),
    };
    results.into_iter().zip(is_stored).map(flatten).collect()
}

/// What a division gives for the flat index `row · |divisor| + column`. Both factors of an extent can be negative.
fn coordinate(builder: &mut Builder, prim: Prim, row: Operand, column: Operand, divisor: Operand) -> Operand {
    let zero = Operand::index(0);
    let (positive, truncated, correction) = match prim {
        Prim::Div | Prim::Quot => (row, builder.prim(Prim::Neg, &[row]), Operand::index(-1)),
        _ => (column, column, divisor),
    };
    let is_inexact =
        if matches!(prim, Prim::Div | Prim::Mod) { builder.prim(Prim::Lt, &[zero, column]) } else { false.into() };
    let correction = builder.prim(Prim::Select, &[is_inexact, correction, zero]);
    let (is_negative, negative) =
        (builder.prim(Prim::Lt, &[divisor, zero]), builder.prim(Prim::Add, &[truncated, correction]));
    builder.prim(Prim::Select, &[is_negative, negative, positive])
}
