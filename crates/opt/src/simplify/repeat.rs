//! Sequential loops: parameters and shapes that never change, and unrolling.

use raido_ir::{Loop, LoopKind, Op, Operand, Var};

use super::array::Source;
use super::scalar::int;
use super::tiny::{Packing, is_built_statically, is_worth_unpacking, unpacked_types};
use super::{ScopeKind, Simplifier};
use crate::analysis::cost::{MAX_UNROLLED_STEPS, unrolled_size};

/// The most statements that an unrolled loop may have.
const MAX_UNROLLED_SIZE: usize = 256;

/// A simplified loop over the parameters that change.
struct Rebuilt {
    repeat: Loop,
    packing: Packing,
    /// What is known of the shape of each new parameter.
    shapes: Vec<Vec<Option<Operand>>>,
}

impl Simplifier<'_> {
    pub(super) fn repeat(&mut self, repeat: &Loop, old: &[Var]) -> Vec<Operand> {
        let mut values = self.operands(&repeat.initial);
        if let Some(steps) = self.steps_to_unroll(repeat, &values) {
            for step in 0..steps {
                if let LoopKind::For { index, .. } = repeat.kind {
                    self.bind(index, int(self.vars[index].elem, step));
                }
                self.bind_all(&repeat.params, &values);
                values = self.block(&repeat.body);
            }
            return values;
        }
        self.bind_all(&repeat.params, &values);
        let is_condition = |at| at == 0 && repeat.kind == LoopKind::While;
        let stays = |at: usize| [repeat.params[at].into(), repeat.initial[at]].contains(&repeat.body.results[at]);
        let changing: Vec<usize> = (0..values.len()).filter(|&at| is_condition(at) || !stays(at)).collect();
        for &at in &changing {
            if self.updates.is_updated(repeat.params[at]) {
                self.overwrite(values[at]);
            }
        }
        let initial: Vec<Operand> = changing.iter().map(|&at| values[at]).collect();
        let Rebuilt { repeat, packing, shapes } = loop {
            if let Some(rebuilt) = self.rebuild_loop(repeat, &changing, &initial) {
                break rebuilt;
            }
        };
        let types = self.types(&repeat.params);
        let results = self.emit_shared(Op::Loop(repeat), &types, old);
        results.iter().zip(&shapes).for_each(|(&result, shape)| self.describe(result, shape, Source::Unknown));
        let results: Vec<Operand> = results.into_iter().map(Operand::Var).collect();
        changing.iter().zip(self.pack(&results, &packing)).for_each(|(&at, result)| values[at] = result);
        values
    }

    fn steps_to_unroll(&mut self, repeat: &Loop, initial: &[Operand]) -> Option<i128> {
        let LoopKind::For { bound, .. } = repeat.kind else { return (initial[0] == false.into()).then_some(0) };
        let steps = self.operand(bound).as_int()?.max(0);
        let (size, has_loops) = unrolled_size(&repeat.body);
        let is_small = steps <= MAX_UNROLLED_STEPS && size.saturating_mul(steps as usize) <= MAX_UNROLLED_SIZE;
        (steps <= 1 || (is_small && self.is_settled(bound) && !has_loops)).then_some(steps)
    }

    /// Whether a bound that is now constant was so before this walk. Only then are the bounds of the
    /// loops within known too, and with them the size of an unrolled nest.
    pub(super) fn is_settled(&mut self, old_bound: Operand) -> bool {
        self.unfinished |= old_bound.as_var().is_some();
        old_bound.as_const().is_some()
    }

    /// Simplifies the body in the hope that it keeps the shapes of the `initial` values. If it does,
    /// they hold by induction. If not, the axes that change are noted for the next attempt.
    fn rebuild_loop(&mut self, repeat: &Loop, changing: &[usize], initial: &[Operand]) -> Option<Rebuilt> {
        let params: Vec<Var> = changing.iter().map(|&at| repeat.params[at]).collect();
        let hoped = |simplifier: &Self, param: Var, value: Operand| -> Vec<Option<Operand>> {
            let keep = |(axis, extent)| (!simplifier.varying_axes.contains(&(param, axis))).then_some(extent);
            simplifier.shape(value).into_iter().enumerate().map(keep).collect()
        };
        let hopes: Vec<_> = params.iter().zip(initial).map(|(&param, &value)| hoped(self, param, value)).collect();
        let packing: Packing = (0..params.len())
            .map(|at| {
                let shape = self.tiny_shape(initial[at]).filter(|_| !hopes[at].contains(&None))?;
                is_worth_unpacking(&shape, is_built_statically(&repeat.body, changing[at], params[at])).then_some(shape)
            })
            .collect();
        let initial = self.unpack(initial, &packing);
        let unpacked_shapes = |(shape, hope): (&Option<Vec<usize>>, &Vec<Option<Operand>>)| match shape {
            Some(shape) => vec![Vec::new(); shape.iter().product()],
            None => vec![hope.clone()],
        };
        let shapes: Vec<_> = packing.iter().zip(&hopes).flat_map(unpacked_shapes).collect();

        let bound = match repeat.kind {
            LoopKind::For { index, bound } => Some((index, self.operand(bound))),
            LoopKind::While => None,
        };
        self.open(ScopeKind::Repeated);
        let (new_params, values) = self.unpacked_params(&params, &packing, &shapes);
        self.bind_all(&params, &values);
        let kind = match bound {
            Some((index, bound)) => {
                let index = self.bind_param(index, &[]);
                self.facts.assume_index(index, bound);
                LoopKind::For { index, bound }
            }
            None => {
                self.assume(values[0], true);
                LoopKind::While
            }
        };
        let results = self.block(&repeat.body);
        let results: Vec<Operand> = changing.iter().map(|&at| results[at]).collect();
        let mut as_hoped = true;
        for ((&param, hope), &result) in params.iter().zip(&hopes).zip(&results) {
            for (axis, (hope, extent)) in hope.iter().zip(self.shape(result)).enumerate() {
                if hope.is_some_and(|hope| !self.facts.proves_equal(hope, extent)) {
                    self.varying_axes.insert((param, axis));
                    as_hoped = false;
                }
            }
        }
        let results = if as_hoped { self.unpack(&results, &packing) } else { results };
        let body = self.close(results);
        let repeat = Loop { params: new_params, initial, kind, body, origin: repeat.origin };
        as_hoped.then_some(Rebuilt { repeat, packing, shapes })
    }

    /// New parameters with the given `shapes` for the unpacked `old` ones, and the values that they pack to.
    pub(super) fn unpacked_params(
        &mut self,
        old: &[Var],
        packing: &Packing,
        shapes: &[Vec<Option<Operand>>],
    ) -> (Vec<Var>, Vec<Operand>) {
        let params: Vec<Var> = unpacked_types(&self.types(old), packing).into_iter().map(|ty| self.fresh(ty)).collect();
        params.iter().zip(shapes).for_each(|(&param, shape)| self.describe(param, shape, Source::Unknown));
        let values = self.pack(&params.iter().map(|&param| param.into()).collect::<Vec<_>>(), packing);
        (params, values)
    }
}
