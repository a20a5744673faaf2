//! Parallel loops: their operators, unrolling, and results that need no loop or no storage.

use raido_ir::{Axis, Lambda, Monoid, Op, Operand, Par, ScalarType, Sink, Type, Var, Vars, Window};
use rustc_hash::FxHashMap;

use super::array::{Producer, Source};
use super::tiny::{Packing, is_built_statically, is_worth_unpacking};
use super::{ScopeKind, Simplifier};
use crate::analysis::cell::Cell;
use crate::analysis::cost::{Cost, MAX_UNROLLED_STEPS, unrolled_size};
use crate::rewrite::{only_stores, with_freest_order};

/// The most statements that an unrolled parallel loop may have.
const MAX_UNROLLED_SIZE: usize = 400;
/// Up to this extent a loop is unrolled wherever it stands, and from the next one on it can fill a vector.
const TINY_EXTENT: i128 = 4;
const VECTOR_EXTENT: i128 = 16;
/// A larger body is not searched for cheap results.
const MAX_PRODUCER_SIZE: usize = 200;

fn is_producer(par: &Par) -> bool {
    only_stores(par) && Cost::of(&par.body).is_free()
}

pub(super) fn is_short_producer(op: &Op) -> bool {
    matches!(op, Op::Par(par) if par.extent.as_int().is_some_and(|count| count < VECTOR_EXTENT) && is_producer(par))
}

impl Simplifier<'_> {
    pub(super) fn par(&mut self, par: &Par, old: &[Var]) -> Vec<Operand> {
        let extent = self.operand(par.extent);
        if let Some(count) = extent.as_int().filter(|&count| self.should_unroll(par, count)) {
            return self.unroll(par, count, old);
        }
        self.facts.assume_extent(extent);
        let (sinks, packings): (Vec<Sink>, Vec<Packing>) = par.sinks.iter().map(|sink| self.sink(sink)).unzip();
        for stmt in &par.body.stmts {
            if let (Op::Scan { monoid, .. }, Some(&first)) = (&stmt.op, stmt.results.first()) {
                let simplified = self.unpacked_monoid(monoid);
                self.scans.insert(first, simplified);
            }
        }
        let index = self.fresh_at(Type::INDEX, self.depth() + 1);
        self.open(ScopeKind::Par(index));
        self.credit(&par.origins);
        self.bind(par.index, index.into());
        self.facts.assume_index(index, extent);
        let results = self.block(&par.body);
        let mut inputs = Vec::new();
        let mut rest = &results[..];
        for (sink, packing) in par.sinks.iter().zip(&packings) {
            let taken = rest.split_off(..sink.inputs()).expect("there is a result for each sink");
            inputs.extend(self.unpack(taken, packing));
        }
        let origins = self.enclosing_par().map(|scope| std::mem::take(&mut scope.origins)).unwrap_or_default();
        let body = self.close(inputs);
        let new = Par { index, extent, body, sinks, origins };
        let results = self.reindex(&new, old).unwrap_or_else(|| self.emit_par(new, par, old));
        self.pack(&results, &packings.concat())
    }

    /// The new sink, and how its results are packed.
    fn sink(&mut self, sink: &Sink) -> (Sink, Packing) {
        match sink {
            Sink::Store { row_shape } => (Sink::Store { row_shape: self.operands(row_shape) }, vec![None]),
            Sink::Reduce(monoid) => {
                let (monoid, packing) = self.unpacked_monoid(monoid);
                (Sink::Reduce(monoid), packing)
            }
            Sink::Accumulate { handle, targets, combine } => {
                let targets: Vec<Var> = targets.iter().map(|&target| self.array(target)).collect();
                targets.iter().for_each(|&target| self.overwrite(target.into()));
                let packing = vec![None; targets.len()];
                // An operator on rows has to stay a loop for fusion to turn it into one on cells.
                let unrolls = std::mem::replace(&mut self.unrolls, false);
                let combine = combine.as_ref().map(|monoid| self.monoid(monoid, &packing));
                self.unrolls = unrolls;
                let new = self.fresh_at(self.vars[*handle], self.depth() + 1);
                self.bind(*handle, new.into());
                (Sink::Accumulate { handle: new, targets, combine }, packing)
            }
        }
    }

    fn unpacked_monoid(&mut self, monoid: &Monoid) -> (Monoid, Packing) {
        let unpacked = |(at, neutral)| {
            let is_static = || is_built_statically(&monoid.op.body, at, monoid.op.params[at]);
            self.tiny_shape(neutral).filter(|shape| is_worth_unpacking(shape, is_static()))
        };
        let packing = self.operands(&monoid.neutral).into_iter().enumerate().map(unpacked).collect();
        (self.monoid(monoid, &packing), packing)
    }

    fn monoid(&mut self, monoid: &Monoid, packing: &Packing) -> Monoid {
        let neutral = self.unpack(&self.operands(&monoid.neutral), packing);
        let shapes: Vec<_> = neutral.iter().map(|&value| self.known_shape(value)).collect();
        self.open(ScopeKind::Repeated);
        let (left, right) = monoid.op.params.split_at(monoid.neutral.len());
        let (left, right) =
            (self.unpacked_params(left, packing, &shapes), self.unpacked_params(right, packing, &shapes));
        let results = self.apply(&monoid.op, &[left.1, right.1].concat());
        let results = self.unpack(&results, packing);
        let op = Lambda { params: [left.0, right.0].concat(), body: self.close(results) };
        with_freest_order(Monoid { order: monoid.order, op, neutral })
    }

    pub(super) fn scan(&mut self, values: &[Operand], old: &[Var]) -> Vec<Operand> {
        let Some((monoid, packing)) = old.first().and_then(|first| self.scans.remove(first)) else { return Vec::new() };
        let values = self.unpack(&self.operands(values), &packing);
        let types: Vec<Type> = values.iter().map(|&value| self.vars.type_of(value)).collect();
        let shapes: Vec<_> = monoid.neutral.iter().map(|&neutral| self.shape(neutral)).collect();
        let results = self.emit(Op::Scan { monoid, values }, &types);
        results.iter().zip(shapes).for_each(|(&result, shape)| self.describe_fully(result, shape, Source::Unknown));
        self.pack(&results.into_iter().map(Operand::Var).collect::<Vec<_>>(), &packing)
    }

    /// Emits a simplified loop. A stored result may be replaced by a view or by an equal result.
    fn emit_par(&mut self, par: Par, old_par: &Par, old: &[Var]) -> Vec<Operand> {
        let is_simple = par.body.size() <= MAX_PRODUCER_SIZE && !self.context.block_has_effects(&par.body);
        let mut outputs: Vec<(Type, Vec<Operand>, Source)> = Vec::new();
        let mut replacements = Vec::new();
        let mut stored = FxHashMap::default();
        let mut inputs = &par.body.results[..];
        for (sink, (_, _, old)) in par.sinks.iter().zip(old_par.wiring(old)) {
            let taken = inputs.split_off(..sink.inputs()).expect("there is a result for each sink");
            let like = |value: Operand| (self.vars.type_of(value), self.shape(value), Source::Unknown);
            match sink {
                Sink::Reduce(monoid) => outputs.extend(monoid.neutral.iter().copied().map(like)),
                Sink::Accumulate { targets, .. } => outputs.extend(targets.iter().map(|&target| like(target.into()))),
                Sink::Store { row_shape } => {
                    let (at, row) = (outputs.len(), taken[0]);
                    if !self.updates.is_updated(old[0]) {
                        let view = is_simple.then(|| self.as_view(&par, row, row_shape)).flatten();
                        replacements.push((at, view, *stored.entry(row).or_insert(at)));
                    }
                    let producer = is_simple.then(|| self.as_producer(&par, row)).flatten();
                    let shape = [&[par.extent], &row_shape[..]].concat();
                    outputs.push((self.vars.type_of(row).stacked(), shape, Source::Stored(producer)));
                }
            }
        }
        let types: Vec<Type> = outputs.iter().map(|output| output.0).collect();
        let mut results = self.emit_shared(Op::Par(par), &types, old);
        for (&result, (_, shape, source)) in results.iter().zip(outputs) {
            self.describe_fully(result, shape, source);
        }
        for (at, view, first) in replacements {
            results[at] = view.unwrap_or(results[first]);
        }
        results.into_iter().map(Operand::Var).collect()
    }

    /// The view that has the rows that `par` stores, where it only copies from an array that stays as it is.
    fn as_view(&mut self, par: &Par, row: Operand, row_shape: &[Operand]) -> Option<Var> {
        let row = row.as_var()?;
        let (array, mut window) = match &par.body.stmts.iter().rfind(|stmt| stmt.results == [row])?.op {
            Op::Index(array, indices) => (*array, Window { start: indices.clone(), axes: Vec::new() }),
            Op::View(array, window) => (*array, window.clone()),
            _ => return None,
        };
        let forms: Vec<_> = window.start.iter().map(|&start| self.facts.wrapped(start)).collect();
        let mut moving = forms.iter().enumerate().filter(|(_, form)| form.coefficient(par.index) != 0);
        let (Some((source, form)), None) = (moving.next(), moving.next()) else { return None };
        let mut atoms = forms.iter().flat_map(|form| &form.terms).map(|term| term.0);
        let is_affine = atoms.all(|atom| atom == par.index || self.is_visible(atom))
            && window.axes.iter().all(|axis| self.is_visible(axis.step));
        if !is_affine || !self.is_visible(array) || self.updates.is_updated(self.arrays[&array].root) {
            return None;
        }
        window.axes.iter_mut().zip(row_shape).for_each(|(axis, &extent)| axis.extent = extent);
        let step = Operand::index(form.coefficient(par.index) as i64);
        window.axes.insert(0, Axis { source, extent: par.extent, step });
        window.start = forms.iter().map(|form| self.sum(ScalarType::I64, &form.without(par.index))).collect();
        Some(self.view(array, window))
    }

    fn as_producer(&mut self, par: &Par, row: Operand) -> Option<Producer> {
        let mut vars = std::mem::take(&mut self.vars);
        let cell = Cell::of(par, &[row], &mut vars);
        self.adopt(vars);
        let cell = cell?;
        let cost = Cost::of(&cell.lambda.body);
        let mut inputs = Vec::new();
        cell.lambda.body.for_each_use(&mut |var| {
            inputs.extend((self.arrays.contains_key(&var) && self.is_visible(var)).then_some(var));
        });
        // Arithmetic on indices mostly leaves an inner loop or hides behind it; that on floats competes with it.
        let mut has_floats = false;
        cell.lambda.body.for_each_stmt(&mut |stmt| {
            has_floats |= matches!(stmt.op, Op::Prim(..)) && self.vars[stmt.results[0]].elem.is_float();
        });
        cost.is_cheap().then(|| Producer { cell, inputs, is_free: cost.is_free() && !has_floats })
    }

    /// Takes back the variables after code has been built without the rules. The new ones lie within a loop.
    pub(super) fn adopt(&mut self, vars: Vars) {
        for var in self.depths.len()..vars.count() {
            self.renamed.push(None);
            self.depths.push(self.depth() + 1);
            self.facts.declare(vars[Var(var as u32)].elem);
        }
        self.vars = vars;
    }

    fn should_unroll(&mut self, par: &Par, count: i128) -> bool {
        let accumulates = par.sinks.iter().any(|sink| matches!(sink, Sink::Accumulate { .. }));
        if !(0..=MAX_UNROLLED_STEPS).contains(&count) || (count > 0 && (accumulates || !self.unrolls)) {
            return false;
        }
        let is_nested = self.enclosing_par().is_some();
        let (size, has_loops) = unrolled_size(&par.body);
        let gains = if count <= TINY_EXTENT {
            // A few long sequential iterations are still worth threads.
            is_nested || !par.body.contains(|op| matches!(op, Op::Loop(_) | Op::Call(..)))
        } else {
            // A producer that is left as it is can be computed at any index.
            let is_producer = is_producer(par) && !self.context.is_fused;
            is_nested && !has_loops && ((count < VECTOR_EXTENT && !is_producer) || self.walks_a_stack(par))
        };
        let is_small = size.saturating_mul(count as usize) <= MAX_UNROLLED_SIZE;
        count <= 1 || (gains && is_small && self.is_settled(par.extent))
    }

    /// Whether the loop reads, at its own index, a stack that unrolling would leave in scalars.
    fn walks_a_stack(&self, par: &Par) -> bool {
        par.body.stmts.iter().any(|stmt| match &stmt.op {
            Op::Index(array, indices) if indices[..] == [par.index.into()] => {
                let stack = self.renamed[array.index()].and_then(|array| self.source(array));
                matches!(stack, Some(Source::Stack(_)))
            }
            _ => false,
        })
    }

    fn unroll(&mut self, par: &Par, count: i128, old: &[Var]) -> Vec<Operand> {
        self.credit(&par.origins);
        let mut prefixes: FxHashMap<usize, Vec<Operand>> = FxHashMap::default();
        let mut iterations = Vec::new();
        for index in 0..count {
            self.bind(par.index, Operand::index(index as i64));
            for (at, stmt) in par.body.stmts.iter().enumerate() {
                let Op::Scan { monoid, values } = &stmt.op else {
                    self.stmt(stmt);
                    continue;
                };
                let before = prefixes.remove(&at).unwrap_or_else(|| self.operands(&monoid.neutral));
                let after = self.apply(&monoid.op, &[before, self.operands(values)].concat());
                self.bind_all(&stmt.results, &after);
                prefixes.insert(at, after);
            }
            iterations.push(self.operands(&par.body.results));
        }
        let (mut values, mut taken) = (Vec::new(), 0);
        for (sink, _, old) in par.wiring(old) {
            let inputs = iterations.iter().map(|results| &results[taken..taken + sink.inputs()]);
            match sink {
                Sink::Store { row_shape } if count == 0 => {
                    let shape = [vec![Operand::index(0)], self.operands(row_shape)].concat();
                    values.push(self.blank(shape, self.vars[old[0]]).into());
                }
                Sink::Store { .. } => values.push(self.stack(inputs.map(|row| row[0]).collect()).into()),
                Sink::Reduce(monoid) => {
                    let neutral = self.operands(&monoid.neutral);
                    values.extend(inputs.fold(neutral, |sum, next| self.apply(&monoid.op, &[&sum, next].concat())));
                }
                Sink::Accumulate { targets, .. } => {
                    values.extend(targets.iter().map(|&target| self.operand(target)));
                }
            }
            taken += sink.inputs();
        }
        values
    }
}
