//! Compares a square root with a bound that no loop changes, without taking the root.
//!
//! A correctly rounded root never decreases, so `sqrt(x) < r` holds exactly for the `x` from zero up
//! to some float, which lies within a few steps of `r * r`. That float is found once, by trying each.

use raido_ir::{Operand, Prim, Scalar, ScalarType};

use super::Simplifier;
use super::scalar::int;
use Prim::*;

/// How many floats on each side of the bound's square are tried. The rounding of the root and of the
/// square together move the last float by less than that.
const REACH: i128 = 4;

impl Simplifier<'_> {
    /// `a < b` or `a <= b`, where one side is the root of something that varies in a loop.
    pub(super) fn compare_root(&mut self, prim: Prim, a: Operand, b: Operand, ty: ScalarType) -> Option<Operand> {
        let bits = match ty {
            ScalarType::F32 if self.may_speculate(ty) => ScalarType::I32,
            ScalarType::F64 if self.may_speculate(ty) => ScalarType::I64,
            _ => return None,
        };
        let varies = |value| self.loops_around(self.depth_of(value)) > 0;
        let radicand = |root, bound| match self.facts.definition(root)? {
            (Sqrt, [radicand, ..]) if varies(root) && !varies(bound) => Some(radicand),
            _ => None,
        };
        let (below, above) = (radicand(a, b), radicand(b, a));
        let radicand = below.or(above)?;
        let holds = if below.is_some() {
            let last = self.last_radicand(prim, b, ty, bits);
            self.prim(Le, &[radicand, last])
        } else {
            // Where no root is on the other side of the bound, `last` is a NaN and every root passes.
            let last = self.last_radicand(if prim == Lt { Le } else { Lt }, a, ty, bits);
            let fails = self.prim(Le, &[radicand, last]);
            let (passes, is_number) = (self.prim(Not, &[fails]), self.prim(Eq, &[a, a]));
            self.prim(And, &[passes, is_number])
        };
        if below.is_some() && self.is_sum_of_squares(radicand, 3) {
            return Some(holds);
        }
        let has_root = self.prim(Le, &[Scalar::zero(ty).into(), radicand]);
        Some(self.prim(And, &[holds, has_root]))
    }

    /// The largest float whose root is below, or not above, `bound`; a NaN if there is none.
    fn last_radicand(&mut self, prim: Prim, bound: Operand, ty: ScalarType, bits: ScalarType) -> Operand {
        let zero = Scalar::zero(ty).into();
        let (is_natural, square) = (self.prim(Le, &[zero, bound]), self.multiply(bound, bound));
        let square = self.select(is_natural, square, zero);
        let middle = self.prim(Bitcast(bits), &[square]);
        let middle = self.prim(Max, &[middle, int(bits, REACH)]);
        // The bits before those of zero are a NaN's.
        let mut last = self.add(middle, int(bits, -REACH - 1));
        for step in -REACH..=REACH {
            let candidate = self.add(middle, int(bits, step));
            let radicand = self.prim(Bitcast(ty), &[candidate]);
            let root = self.prim(Sqrt, &[radicand]);
            let passes = self.prim(prim, &[root, bound]);
            last = self.select(passes, candidate, last);
        }
        self.prim(Bitcast(ty), &[last])
    }

    /// Whether a float is plainly not below zero, looking `depth` sums deep.
    fn is_sum_of_squares(&self, value: Operand, depth: u32) -> bool {
        match self.facts.definition(value) {
            Some((Mul, [a, b, _])) => a == b,
            Some((Add, [a, b, _])) => depth > 0 && [a, b].iter().all(|&term| self.is_sum_of_squares(term, depth - 1)),
            _ => false,
        }
    }
}
