//! Contractions: a reduction over `k` at each `i` and `j`, whose loads each depend on one of the two at most.
//!
//! A plain matrix product can go to the library. Any other is computed in [`super::tiles`].

use raido_ir::{Axis, Block, Monoid, Op, Operand, Par, Prim, ScalarType, Stmt, Var, Window};

use super::{Context, Lowered, Version};
use crate::Step;
use crate::analysis::access::{Slope, Slopes};
use crate::analysis::size::Sizes;
use crate::code::{
    Code, Reach, VarSet, has_check, is_cheap, is_map, is_parallel, operands, reductions, scans, vars_of,
};
use crate::host::Lowering;
use crate::kernel::Level;
use crate::normalise::sole_prim;

/// The most bytes of a tuple of totals, and the most statements that give one.
const TOTAL_BYTES: usize = 16;
const STATEMENTS: usize = 40;
/// The most results, for each thread of the device, that are stored only so that a contraction can be tiled.
const STORED_RESULTS: i64 = 1024;

pub(super) struct Contraction<'a> {
    pub context: &'a Context,
    /// The levels of `i` and `j`.
    pub square: [Level; 2],
    pub par: &'a Par,
    pub depth: Operand,
    pub totals: &'a [Var],
    /// All that the reduction's operands are computed from, within the loop and before it.
    pub inputs: Vec<Stmt>,
    /// The loads that depend on `k`: the cell, which of `i` and `j` it may depend on, and whether it lies along `k`.
    pub loads: Vec<(Var, usize, bool)>,
    /// The statements without the loop.
    before: Vec<Stmt>,
    after: &'a [Stmt],
}

impl Lowering<'_> {
    /// The side of the square of threads that computes a tile.
    fn tile_threads(&self) -> i64 {
        1 << (self.options.group_size.min(256).ilog2() / 2)
    }

    /// Host code for whether some statements hold a large contraction that only their distribution would bring out,
    /// as each layer of a network does once the layers are fused row by row. `sizes` covers them.
    pub(super) fn hides_product(&mut self, context: &Context, stmts: &[Stmt], sizes: &Sizes) -> Operand {
        let (mut context, mut found) = (context.clone(), Vec::new());
        for stmt in stmts {
            match &stmt.op {
                op if is_cheap(op) => context.prelude.push(stmt.clone()),
                _ if !self.can_leave(sizes, stmt) => {}
                Op::Par(par) => {
                    let Some(extent) = sizes.exact(par.extent).filter(|_| has_inner_loops(par)) else { continue };
                    let inner = context.within(par.index, extent.emit_extent(&mut self.code));
                    found.push(self.is_large_product(&inner, &par.body.stmts, sizes));
                    found.push(self.hides_product(&inner, &par.body.stmts, sizes));
                }
                op => found.extend(op.blocks().iter().map(|block| self.hides_product(&context, &block.stmts, sizes))),
            }
        }
        found.retain(|found| found.as_var().is_some());
        found.into_iter().reduce(|a, b| self.code.or(a, b)).unwrap_or(false.into())
    }

    /// Host code for whether some statements are a contraction whose tiles gain more than storing its results costs.
    pub(super) fn is_large_product(&mut self, context: &Context, stmts: &[Stmt], sizes: &Sizes) -> Operand {
        let Some(Contraction { square, depth, .. }) = self.contraction(context, stmts, sizes) else {
            return false.into();
        };
        let least = 2 * self.tile_threads();
        let threads = self.options.threads as i64;
        let points = self.code.product(context.extents());
        let bounds = [
            (least.into(), square[0].extent),
            (least.into(), square[1].extent),
            (least.into(), depth),
            ((threads / 4).into(), points),
            (points, (threads * STORED_RESULTS).into()),
        ];
        bounds.into_iter().fold(true.into(), |all: Operand, (lesser, greater): (Operand, Operand)| {
            let holds = self.code.le(lesser, greater);
            self.code.and(all, holds)
        })
    }

    pub(super) fn products(&mut self, context: &Context, stmts: &[Stmt], sizes: &Sizes) -> Vec<Version> {
        let Some(contraction) = self.contraction(context, stmts, sizes) else { return Vec::new() };
        let threads = self.tile_threads();
        let code = &mut self.code;
        let [tall, wide] = contraction.square.map(|level| code.le(2 * threads, level.extent));
        let is_square = code.and(tall, wide);
        let is_deep = code.le(threads / 2, contraction.depth);
        let is_large = code.and(is_square, is_deep);
        // Few results of long sums are better shared out along `k`.
        let points = code.product(context.extents());
        let are_many = code.le(self.options.threads as i64 / 4, points);
        let is_short = code.le(contraction.depth, 64 * threads);
        let has_room = code.or(are_many, is_short);
        let by_tiles = code.and(is_large, has_room);

        let mut versions = Vec::new();
        if self.options.library {
            let any = self.code.lt(0i64, points);
            versions.push((self.code.and(is_large, any), self.version(|lowering| lowering.by_library(&contraction))));
        }
        versions.push((by_tiles, self.version(|lowering| lowering.by_tiles(&contraction, threads))));
        versions
    }

    fn contraction<'a>(&mut self, context: &'a Context, stmts: &'a [Stmt], sizes: &Sizes) -> Option<Contraction<'a>> {
        let at = stmts.iter().position(|stmt| !is_cheap(&stmt.op))?;
        let ([_, .., i, j], Op::Par(par), after) = (&context.levels[..], &stmts[at].op, &stmts[at + 1..]) else {
            return None;
        };
        let before = [&context.prelude, &stmts[..at]].concat();
        let totals = &stmts[at].results;
        let all = [&before[..], &par.body.stmts].concat();
        let inputs = self.code.targets.slice(&all, vars_of(&par.body.results).collect(), |_| false);
        let is_plain = all.iter().all(|stmt| is_cheap(&stmt.op) && !has_check(&stmt.op)) && !has_check(&stmts[at].op);
        let bytes: usize = totals.iter().map(|&total| self.code.vars[total].elem.bytes()).sum();
        let is_small = bytes <= TOTAL_BYTES && inputs.len() <= STATEMENTS;
        let only_reduces = !is_map(par) && scans(&par.body.stmts).next().is_none();
        let is_last_loop = !after.iter().any(|stmt| is_parallel(&stmt.op));
        if !(is_plain && is_small && only_reduces && is_last_loop) {
            return None;
        }
        let (sinks, extent) = (par.sinks.clone(), Operand::index(0));
        let captured = Par { index: par.index, extent, body: Block::default(), sinks, origins: Vec::new() }.free_vars();
        let local = crate::code::bound_in(&before);
        if captured.iter().any(|var| local.contains(var) || context.levels.iter().any(|level| level.index == *var)) {
            return None;
        }
        let [by_i, by_j, by_k] =
            [i.index, j.index, par.index].map(|index| Slopes::of(&self.code.targets, index, &inputs));
        let mut loads = Vec::new();
        for stmt in inputs.iter().filter(|stmt| by_k.access(&stmt.op).is_some_and(|slope| slope != Slope::Zero)) {
            let [on_i, on_j] = [&by_i, &by_j].map(|slopes| slopes.access(&stmt.op) != Some(Slope::Zero));
            if on_i && on_j {
                return None;
            }
            loads.push((stmt.results[0], usize::from(on_j), by_k.access(&stmt.op) == Some(Slope::One)));
        }
        let has_both = [0, 1].iter().all(|&side| loads.iter().any(|load| load.1 == side));
        let depth = sizes.exact(par.extent).filter(|_| has_both && loads.len() <= 4)?;
        let depth = depth.emit_extent(&mut self.code);
        Some(Contraction { context, square: [*i, *j], par, depth, totals, inputs, loads, before, after })
    }

    fn by_library(&mut self, contraction: &Contraction) -> Lowered {
        const OTHER: &str = "it is not a plain matrix product";
        let Contraction { context, square: [i, j], par, depth, totals, .. } = *contraction;
        let [a, b] = contraction.factors(&self.code).ok_or(OTHER)?;
        let batches = &context.levels[..context.levels.len() - 2];
        let mut real = batches.iter().filter(|level| level.extent.as_int() != Some(1));
        let batch = real.next().copied().unwrap_or(batches[0]);
        if real.next().is_some() {
            return Err(OTHER);
        }
        let k = Level { index: par.index, extent: depth };
        let a = contraction.matrices(&mut self.code, a, [batch, i, k]).ok_or(OTHER)?;
        let b = contraction.matrices(&mut self.code, b, [batch, k, j]).ok_or(OTHER)?;
        let (shape, place): (Vec<_>, Vec<_>) =
            [batch, i, j].iter().map(|level| (level.extent, Operand::Var(level.index))).unzip();

        // A result that is only stored needs no second kernel, even if it is rounded to the factors' type first.
        let narrowing = Op::Prim(Prim::Convert(self.code.vars[a].elem), operands(totals));
        let (stored, rest) = match contraction.after {
            [first, rest @ ..] if first.op == narrowing => (&first.results[..], rest),
            all => (totals, all),
        };
        if let [Stmt { op: Op::Emit { handle, indices, values }, .. }] = rest
            && let target = &self.code.targets[*handle]
            && target.reach == Reach::Filled
            && let (&[array], true) = (&target.arrays[..], *values == operands(stored))
            && let Some(skipped) = [0, 1].into_iter().find(|&skipped| *indices == place[skipped..])
            && (skipped == 0 || batch.extent.as_int() == Some(1))
            && !crate::code::bound_in(&contraction.before).contains(&array)
        {
            let axis = |at: usize| Axis::along(at.saturating_sub(skipped), shape[at]);
            let window = Window { start: vec![Operand::index(0); indices.len()], axes: (0..3).map(axis).collect() };
            let c = self.code.view(array, window);
            self.step("matrix product", Step::MatrixProduct, &[a, b, c], Vec::new());
            return Ok(());
        }
        let c = self.code.blank(totals[0], shape);
        self.step("matrix product", Step::MatrixProduct, &[a, b, c], Vec::new());
        let rest = contraction.finished(&self.code, [(totals[0], Op::Index(c, place))].into_iter());
        self.threads(&Context { prelude: Vec::new(), ..context.clone() }, &rest)
    }
}

/// Whether a loop could become an axis of a contraction.
pub(super) fn has_inner_loops(par: &Par) -> bool {
    scans(&par.body.stmts).next().is_none() && par.body.stmts.iter().any(|stmt| is_parallel(&stmt.op))
}

impl Contraction<'_> {
    /// The statements around the loop, with its totals given by other means.
    pub fn finished(&self, code: &Code, totals: impl Iterator<Item = (Var, Op)>) -> Vec<Stmt> {
        let before = code.targets.slice(&self.before, code.targets.uses(self.after), |_| false);
        before
            .into_iter()
            .chain(totals.map(|(total, op)| Stmt { results: vec![total], op }))
            .chain(self.after.to_vec())
            .collect()
    }

    fn definition(&self, value: Operand) -> Option<&Op> {
        let var = value.as_var()?;
        self.inputs.iter().find(|stmt| stmt.results.contains(&var)).map(|stmt| &stmt.op)
    }

    /// The operands of the product, if the reduction is a sum of products of floats.
    pub fn product(&self, monoid: &Monoid, values: &[Operand], code: &Code) -> Option<&[Operand]> {
        let is_sum = sole_prim(monoid) == Some(Prim::Add) && code.type_of(values[0]).elem.is_float();
        match self.definition(values[0]) {
            Some(Op::Prim(Prim::Mul, factors)) if is_sum => Some(factors),
            _ => None,
        }
    }

    /// The left and the right load of a plain product.
    fn factors(&self, code: &Code) -> Option<[Var; 2]> {
        let [(monoid, values, _)] = reductions(self.par, self.totals).collect::<Vec<_>>()[..] else { return None };
        let load = |&factor: &Operand| match self.definition(factor)? {
            Op::Prim(Prim::Convert(ScalarType::F32), half)
                if code.type_of(half[0]).elem.is_float() && code.type_of(half[0]).elem.bytes() == 2 =>
            {
                half[0].as_var()
            }
            _ => factor.as_var(),
        };
        let loads: Vec<Var> = self.product(monoid, values, code)?.iter().filter_map(load).collect();
        let [a, b] = [0, 1].map(|side| self.loads.iter().find(|load| load.1 == side && loads.contains(&load.0)));
        let starts_at_zero = monoid.neutral[0].as_const()?.as_float() == Some(0.0);
        Some([a?.0, b?.0]).filter(|&[a, b]| starts_at_zero && code.vars[a] == code.vars[b])
    }

    /// The host's view of all the cells that a load reads, if its indices are linear in the levels.
    fn matrices(&self, code: &mut Code, load: Var, levels: [Level; 3]) -> Option<Var> {
        let Op::Index(array, indices) = self.definition(load.into())? else { return None };
        let mut array = *array;
        let mut indices = indices.clone();
        let mut stmts = self.inputs.clone();
        while let Some(Op::View(source, window)) = self.definition(array.into()) {
            stmts.extend(code.aside(|code| indices = code.through(window, &indices)));
            array = *source;
        }
        let address = code.targets.slice(&stmts, vars_of(&indices).chain([array]).collect(), |_| false);
        let all: Vec<Var> = self.context.levels.iter().map(|level| level.index).chain([self.par.index]).collect();
        let mut varying: VarSet = all.iter().copied().collect();
        for stmt in &address {
            let Op::Prim(prim, args) = &stmt.op else { return None };
            match (prim, vars_of(args).filter(|var| varying.contains(var)).count()) {
                (_, 0) => {}
                (Prim::Add | Prim::Sub, _) | (Prim::Mul | Prim::Neg, 1) => _ = varying.insert(stmt.results[0]),
                _ => return None,
            }
        }
        let at = |code: &mut Code, one: Option<Var>| {
            let bindings: Vec<_> =
                all.iter().map(|&index| (index, Operand::index((Some(index) == one).into()))).collect();
            code.copied(&address, &bindings, &indices)
        };
        let (start, mut axes) = (at(code, None), Vec::new());
        for level in levels {
            let slopes = Slopes::of(&code.targets, level.index, &address);
            let moved: Vec<usize> =
                (0..indices.len()).filter(|&axis| slopes.slope(indices[axis]) != Slope::Zero).collect();
            let source = Some(moved.first().copied().unwrap_or(0)).filter(|_| moved.len() <= 1)?;
            let next = at(code, Some(level.index))[source];
            axes.push(Axis { source, extent: level.extent, step: code.minus(next, start[source]) });
        }
        Some(code.view(array, Window { start, axes }))
    }
}
