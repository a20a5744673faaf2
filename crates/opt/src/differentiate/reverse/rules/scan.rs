//! Scans and reductions with any operator.
//!
//! Both are a chain of steps `yᵢ = yᵢ₋₁ ⊙ xᵢ`, from `y₋₁`, the neutral element. Let `rᵢ` be the whole
//! adjoint of `yᵢ`, later steps included. With the `yᵢ₋₁` held constant the steps are a map, and the
//! sweep takes the `rᵢ` through it to the `xᵢ`, the neutral element and whatever else `⊙` reads. So
//! only the `rᵢ` are wanted here.
//!
//! **Scan.** With `Jᵢ` the derivative of step `i` in its left operand, `rᵢ = ȳᵢ + Jᵢ₊₁ᵀ rᵢ₊₁`. For a sum
//! `J = 1`, and `r` is the sum of `ȳ` from the right. Otherwise each step is an affine map, and these
//! compose associatively, so a scan from the right solves the recurrence. For tuples of `k` values
//! that costs `k³` a step where a loop costs `k²`, so wide tuples and arrays take the loop.
//!
//! **Reduction.** By associativity the result is `yᵢ ⊙ sᵢ`, with `sᵢ = xᵢ₊₁ ⊙ … ⊙ xₙ₋₁` from a second
//! scan. So `rᵢ` is the result's adjoint, taken through that one operation to its left operand.

use raido_ir::{Builder, Derivative, Mode, Monoid, Op, Operand, Order, OriginId, Renamer, Scalar, Stmt, Type, Var};

use super::histogram::{Bins, Special};
use super::{Rules, constant, fresh_like};
use crate::differentiate::build::{
    add, array, chosen, guarded, operands, par, reversed, rows, scan, stores_like, substituted, types, zero, zeros_like,
};
use crate::differentiate::expr::e;
use crate::differentiate::operator::is_sum;

/// The most active components for which the recurrence is solved by a scan.
const WIDEST_SCAN: usize = 2;

/// The steps of a scan that has run.
struct Chain {
    monoid: Monoid,
    /// Which components are active.
    flags: Vec<bool>,
    length: Operand,
    values: Vec<Var>,
    scanned: Vec<Var>,
}

impl Rules<'_> {
    pub(super) fn scan(&mut self, results: &[Var], flags: &[bool], monoid: Monoid, values: &[Var]) {
        let only_sums = (0..flags.len()).all(|position| !flags[position] || is_sum(&monoid, position));
        let is_sum = only_sums && !self.activity.flags(&monoid.neutral).contains(&true);
        let chain = self.chain(monoid, flags, values);
        let origin = self.origin;
        let steps =
            if is_sum || !flags.contains(&true) { operands(&chosen(values, flags)) } else { chain.steps(self.b) };
        let active = types(self.b, &chosen(&chain.monoid.neutral, flags));
        let is_narrow = active.len() <= WIDEST_SCAN
            && active.iter().all(|&ty| ty == active[0] && !ty.is_array() && ty != Type::BOOL)
            && chain.monoid.order != Order::Serial;
        self.conclude(results, flags, &chain.scanned, &steps, |b, seeds| {
            let seeds: Vec<Var> = seeds.iter().map(|&seed| array(seed)).collect();
            match (is_sum, is_narrow) {
                (true, _) => chain.suffix_sums(b, &seeds),
                (false, true) => chain.solve_by_scan(b, &seeds),
                (false, false) => chain.solve_by_loop(b, &seeds, origin),
            }
        });
    }

    pub(super) fn reduce(&mut self, results: &[Var], monoid: Monoid, values: &[Var]) {
        let flags = self.activity.flags(results);
        if let Some(special) = Special::of(self.b, &monoid) {
            let total = self.fold(&monoid, values);
            let initial = monoid.neutral[0];
            let bins = Bins { indices: &[], values: values[0], initial, total: total[0] };
            return self.conclude(results, &flags, &total, &[initial, values[0].into()], |b, seeds| {
                special.adjoint(b, &bins, seeds[0])
            });
        }
        if monoid.order == Order::Serial || self.activity.flags(&monoid.neutral).contains(&true) {
            return self.last_of_scan(results, &flags, monoid, values);
        }
        let total = self.fold(&monoid, values);
        let chain = self.chain(monoid, &flags, values);
        let steps = chain.steps(self.b);
        self.conclude(results, &flags, &total, &steps, |b, seeds| chain.through_suffixes(b, seeds));
    }

    /// For an operator that is not associative, or a neutral element that is a first operand.
    fn last_of_scan(&mut self, results: &[Var], flags: &[bool], monoid: Monoid, values: &[Var]) {
        let length = self.b.dim(values[0], 0);
        let neutral = monoid.neutral.clone();
        let scanned = fresh_like(self.b, &operands(values));
        self.scan(&scanned, flags, monoid, values);
        let condition = e(0).below(length).build(self.b);
        let then = self.b.block(|b| {
            let last = (e(length) - 1).build(b);
            rows(b, &scanned, last)
        });
        let otherwise = self.b.block(|_| neutral);
        self.b.push_stmt(Stmt { results: results.to_vec(), op: Op::If { condition, then, otherwise } });
    }

    fn chain(&mut self, monoid: Monoid, flags: &[bool], values: &[Var]) -> Chain {
        let copy = self.copy(&monoid);
        let scanned = scan(self.b, copy, values);
        Chain { monoid, flags: flags.to_vec(), length: self.b.dim(values[0], 0), values: values.to_vec(), scanned }
    }
}

impl Chain {
    fn active_neutral(&self) -> Vec<Operand> {
        chosen(&self.monoid.neutral, &self.flags)
    }

    /// The left operand of step `index`.
    fn before(&self, b: &mut Builder, scanned: &[Var], index: Operand) -> Vec<Operand> {
        guarded(b, e(0).below(index), &self.monoid.neutral, |b| {
            let previous = (e(index) - 1).build(b);
            rows(b, scanned, previous)
        })
    }

    /// Every step as a map, with the results of the steps before it held constant.
    fn steps(&self, b: &mut Builder) -> Vec<Operand> {
        let scanned = constant(b, &operands(&self.scanned));
        let sinks = stores_like(b, &self.active_neutral());
        operands(&par(b, self.length, sinks, |b, index| {
            let args = [self.before(b, &scanned, index), rows(b, &self.values, index)].concat();
            chosen(&b.inline(&self.monoid.op, &args), &self.flags)
        }))
    }

    /// The adjoint of the left operand of `left ⊙ right`.
    fn pull_back(&self, b: &mut Builder, left: &[Operand], right: &[Operand], seeds: Vec<Operand>) -> Vec<Operand> {
        let point = chosen(left, &self.flags);
        let types = types(b, &point);
        let function = b.lambda(&types, |b, params| {
            let args = [&substituted(left, &self.flags, &operands(params))[..], right].concat();
            chosen(&b.inline(&self.monoid.op, &args), &self.flags)
        });
        let op = Op::Derivative(Derivative { mode: Mode::Reverse, function, point, seeds });
        operands(&b.push(op, &[&types[..], &types].concat())[types.len()..])
    }

    fn suffix_sums(&self, b: &mut Builder, seeds: &[Var]) -> Vec<Operand> {
        let mut sums = Vec::new();
        for (&seed, like) in seeds.iter().zip(self.active_neutral()) {
            let op = b.lambda(&[b.type_of(like); 2], |b, sides| vec![add(b, sides[0].into(), sides[1].into())]);
            let monoid = Monoid { op, neutral: vec![zeros_like(b, like)], order: Order::Commutative };
            sums.extend(scan_from_right(b, monoid, &[seed]));
        }
        operands(&sums)
    }

    /// Step `i` is `r ↦ ȳᵢ + Jᵢ₊₁ᵀ r`, held as its offset and then the columns of its matrix.
    fn solve_by_scan(&self, b: &mut Builder, seeds: &[Var]) -> Vec<Operand> {
        let (width, ty) = (seeds.len(), b.vars[seeds[0]].elem);
        let unit =
            |column: usize| (0..width).map(move |row| Operand::Const(Scalar::from_int(ty, (row == column).into())));
        let neutral: Vec<Operand> = vec![zero(ty); width].into_iter().chain((0..width).flat_map(unit)).collect();
        let sinks = stores_like(b, &neutral);
        let maps = par(b, self.length, sinks, |b, index| {
            let next = (e(index) + 1).build(b);
            let matrix = guarded(b, e(next).below(self.length), &neutral[width..], |b| {
                let (left, right) = (rows(b, &self.scanned, index), rows(b, &self.values, next));
                (0..width).flat_map(|column| self.pull_back(b, &left, &right, unit(column).collect())).collect()
            });
            [rows(b, seeds, index), matrix].concat()
        });
        let op = b.lambda(&vec![Type::scalar(ty); 2 * neutral.len()], |b, params| {
            let first = &params[..neutral.len()];
            let (offset, matrix) = params[neutral.len()..].split_at(width);
            let mut composed = Vec::new();
            for (position, vector) in first.chunks(width).enumerate() {
                for row in 0..width {
                    let start = if position == 0 { e(offset[row]) } else { e(zero(ty)) };
                    let sum =
                        (0..width).fold(start, |sum, column| sum + e(matrix[column * width + row]) * vector[column]);
                    composed.push(sum.build(b));
                }
            }
            composed
        });
        operands(&scan_from_right(b, Monoid { op, neutral, order: Order::Associative }, &maps)[..width])
    }

    /// Fills in the solution, last row first.
    fn solve_by_loop(&self, b: &mut Builder, seeds: &[Var], origin: OriginId) -> Vec<Operand> {
        let mut initial: Vec<Operand> = self.active_neutral().into_iter().map(|like| zeros_like(b, like)).collect();
        for &seed in seeds {
            let shape = b.shape(seed);
            initial.push(b.push_one(Op::Blank(shape), b.vars[seed]).into());
        }
        let results = b.for_loop(self.length, initial, origin, |b, counter, state| {
            let (passed_on, solution) = state.split_at(seeds.len());
            let index = (e(self.length) - 1 - counter).build(b);
            let own = rows(b, seeds, index);
            let whole: Vec<Operand> =
                own.into_iter().zip(passed_on).map(|(own, &later)| add(b, own, later.into())).collect();
            let solution: Vec<Var> =
                solution.iter().zip(&whole).map(|(&array, &row)| b.update(array, &[index], row)).collect();
            let left = self.before(b, &self.scanned, index);
            let right = rows(b, &self.values, index);
            [self.pull_back(b, &left, &right, whole), operands(&solution)].concat()
        });
        operands(&results[seeds.len()..])
    }

    /// The adjoint of each step of a reduction.
    fn through_suffixes(&self, b: &mut Builder, seeds: &[Operand]) -> Vec<Operand> {
        let mut op = Renamer::within(&mut b.vars).lambda(&self.monoid.op);
        op.params.rotate_left(self.values.len());
        let suffixes = scan_from_right(b, Monoid { op, ..self.monoid.clone() }, &self.values);
        let sinks = stores_like(b, seeds);
        operands(&par(b, self.length, sinks, |b, index| {
            let next = (e(index) + 1).build(b);
            guarded(b, e(next).below(self.length), seeds, |b| {
                let left = rows(b, &self.scanned, index);
                let right = rows(b, &suffixes, next);
                self.pull_back(b, &left, &right, seeds.to_vec())
            })
        }))
    }
}

/// The operator's left operand is the one from further right.
fn scan_from_right(b: &mut Builder, monoid: Monoid, arrays: &[Var]) -> Vec<Var> {
    let backwards: Vec<Var> = arrays.iter().map(|&array| reversed(b, array)).collect();
    scan(b, monoid, &backwards).into_iter().map(|array| reversed(b, array)).collect()
}
