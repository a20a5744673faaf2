//! Integer division, which vectors lack: shifts, masks and comparisons in its place.

use raido_ir::{Op, Operand, Prim, ScalarType, Var};

use super::scalar::int;
use super::{ScopeKind, Simplifier};
use Prim::*;

impl Simplifier<'_> {
    pub(super) fn rewrite_division(&mut self, prim: Prim, a: Operand, b: Operand, ty: ScalarType) -> Option<Operand> {
        let (floors, is_quotient) = (matches!(prim, Div | Mod), matches!(prim, Div | Quot));
        let natural = self.facts.proves_non_negative(a);
        if natural && self.facts.proves_gap(a, b, 1) {
            return Some(if is_quotient { int(ty, 0) } else { a });
        }
        if !floors && !natural {
            return None;
        }
        if let Some(divisor) = b.as_int().filter(|&divisor| divisor > 0 && divisor.count_ones() == 1) {
            return Some(self.divide_by_shift(is_quotient, a, b, int(ty, divisor.ilog2().into())));
        }
        if let Some(count) = self.shift_count(b) {
            // The shift may have overflowed.
            let is_power = self.prim(Lt, &[int(ty, 0), b]);
            return self.unless_rare(prim, a, b, is_power, |this| this.divide_by_shift(is_quotient, a, b, count));
        }
        if !is_quotient
            && ty.is_signed()
            && let Some(index) = self.wrap_around(prim, a, b, ty)
        {
            return Some(index);
        }
        let narrow = ScalarType::I32;
        let divisors = self.facts.interval(b);
        if ty.bits() > narrow.bits() && divisors.low >= 0 && divisors.join(self.facts.interval(a)).fits(narrow) {
            let operands = [a, b].map(|operand| self.prim(Convert(narrow), &[operand]));
            let result = self.prim(prim, &operands);
            return Some(self.prim(Convert(ty), &[result]));
        }
        let truncating = if is_quotient { Quot } else { Rem };
        (floors && natural && self.facts.proves_non_negative(b)).then(|| self.prim(truncating, &[a, b]))
    }

    fn divide_by_shift(&mut self, is_quotient: bool, a: Operand, divisor: Operand, count: Operand) -> Operand {
        if is_quotient {
            return self.prim(Shr, &[a, count]);
        }
        let mask = self.prim(Sub, &[divisor, int(self.vars.type_of(a).elem, 1)]);
        self.prim(And, &[a, mask])
    }

    /// A `count` such that `value`, wherever it is positive, is `1 << count`.
    fn shift_count(&self, value: Operand) -> Option<Operand> {
        match self.facts.definition(value)? {
            (Shl, [one, count, _]) if one.as_int() == Some(1) => Some(count),
            (Select, [_, power, zero]) if zero.as_int() == Some(0) => self.shift_count(power),
            _ => None,
        }
    }

    /// `a` modulo `b`, where `a` is an index that has been moved, as in a rotation or on a torus.
    fn wrap_around(&mut self, prim: Prim, a: Operand, b: Operand, ty: ScalarType) -> Option<Operand> {
        if self.facts.proves_non_negative(a) && self.facts.proves_at_most(a, 2, b, -1) {
            return Some(self.wrap_once(a, b));
        }
        if self.facts.proves_non_negative(b) && self.facts.proves_at_least(a, -1, b) && self.facts.proves_gap(a, b, 1) {
            let (negative, wrapped) = (self.prim(Lt, &[a, int(ty, 0)]), self.add(a, b));
            return Some(self.select(negative, wrapped, a));
        }
        let form = self.facts.wrapped(a);
        let &(index, factor) = form.terms.iter().max_by_key(|term| self.depth_of(term.0))?;
        let is_near = match self.is_counter(index) {
            true => a != index.into(),
            false => form.terms.iter().all(|&(term, factor)| factor.abs() == 1 && !self.is_hash(term)),
        };
        if !is_near || b.as_const().is_some() || !self.varies_more(index.into(), b) {
            return None;
        }
        let offset = form.without(index);
        let is_fixed = offset.terms.iter().all(|term| self.varies_more(index.into(), term.0.into()));
        let is_shifted = factor == 1 && is_fixed && self.is_counter(index);
        if is_shifted && self.facts.proves_below(index.into(), b) && self.facts.is_exact(a) {
            // The offset is reduced outside the loop, which leaves at most one turn.
            let (offset, half) = (self.sum(ty, &offset), int(ty, 1 << (ty.bits() - 2)));
            if self.facts.proves_gap(b, half, 0) && self.facts.is_exact(offset) {
                let reduced = self.prim(Mod, &[offset, b]);
                let moved = self.add(index.into(), reduced);
                return Some(self.wrap_once(moved, b));
            }
        }
        let (not_negative, below) = (self.prim(Le, &[int(ty, 0), a]), self.prim(Lt, &[a, b]));
        let is_inside = self.prim(And, &[not_negative, below]);
        self.unless_rare(prim, a, b, is_inside, |_| a)
    }

    fn wrap_once(&mut self, a: Operand, b: Operand) -> Operand {
        let (within, wrapped) = (self.prim(Lt, &[a, b]), self.prim(Sub, &[a, b]));
        self.select(within, a, wrapped)
    }

    /// Whether `var` is the index of an open parallel loop, perhaps converted.
    fn is_counter(&self, var: Var) -> bool {
        match self.facts.definition(var.into()) {
            Some((Convert(_), [Operand::Var(source), ..])) => self.is_counter(source),
            _ => self.is_par_index(var),
        }
    }

    /// Whether `var` is computed in a way that scatters it far beyond any divisor.
    fn is_hash(&self, var: Var) -> bool {
        match self.facts.definition(var.into()) {
            Some((Convert(_), [Operand::Var(source), ..])) => {
                self.vars[source].elem.is_unsigned() || self.is_hash(source)
            }
            Some((Mul | Xor | Or | Shl | Shr, _)) => self.vars[var].elem.is_integer(),
            _ => false,
        }
    }

    /// Whether some loop changes `a` and not `b`.
    fn varies_more(&self, a: Operand, b: Operand) -> bool {
        self.loops_around(self.depth_of(a)) > self.loops_around(self.depth_of(b))
    }

    /// What `shortcut` gives where `usual` holds, and else the division itself. A branch pays only in
    /// a loop that the division cannot leave.
    fn unless_rare(
        &mut self,
        prim: Prim,
        a: Operand,
        b: Operand,
        usual: Operand,
        shortcut: impl FnOnce(&mut Self) -> Operand,
    ) -> Option<Operand> {
        if let Some(truth) = usual.as_int() {
            return (truth == 1).then(|| shortcut(self));
        }
        let (division, ty) = (Op::Prim(prim, vec![a, b]), self.vars.type_of(a));
        if !self.varies_more(a, b) || self.outermost_depth(&division) != self.depth() {
            return None;
        }
        self.open(ScopeKind::Branch);
        let value = shortcut(self);
        let then = self.close(vec![value]);
        self.open(ScopeKind::Branch);
        let divided = self.emit(division, &[ty])[0];
        self.facts.define(divided, prim, &[a, b], None);
        let otherwise = self.close(vec![divided.into()]);
        let result = self.emit_shared(Op::If { condition: usual, then, otherwise }, &[ty], &[])[0];
        self.facts.define_by_cases(result, usual, value, divided.into());
        Some(result.into())
    }
}
