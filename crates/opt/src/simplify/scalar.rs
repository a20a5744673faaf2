//! The algebra of scalar operations. No rule changes the bits of a float, a NaN's payload aside.

use raido_ir::apply::apply;
use raido_ir::{Interval, Math, Op, Operand, Prim, Scalar, ScalarType, Type};

use super::linear::Linear;
use super::{Key, Simplifier};
use Prim::*;

/// The largest constant exponent that becomes a chain of products.
const MAX_EXPONENT: i128 = 64;

impl Simplifier<'_> {
    /// The value of `prim` on `args`, by the cheapest means that is known.
    pub(super) fn prim(&mut self, prim: Prim, args: &[Operand]) -> Operand {
        if let Some(values) = args.iter().map(|arg| arg.as_const()).collect::<Option<Vec<_>>>() {
            return apply(prim, &values).into();
        }
        let ty = self.vars.type_of(args[args.len() - 1]).elem;
        let commutes = prim.is_commutative() && !(ty.is_float() && matches!(prim, Min | Max));
        if commutes && args[0].as_const().is_some() {
            return self.prim(prim, &[args[1], args[0]]);
        }
        let wrapped = ty.is_integer().then(|| self.facts.wrapped_result(prim, args)).flatten();
        let reduced = wrapped.as_ref().and_then(|form| self.shorter_sum(ty, form, args));
        if let Some(value) = reduced.or_else(|| self.rewrite(prim, args, ty)) {
            return value;
        }
        let key = match &wrapped {
            Some(form) => Key::Sum(ty, form.clone()),
            None if commutes && args[1] < args[0] => Key::Op(Op::Prim(prim, vec![args[1], args[0]])),
            None => Key::Op(Op::Prim(prim, args.to_vec())),
        };
        if let Some(var) = self.lookup(&key) {
            return self.facts.canonical(var.into());
        }
        let types: Vec<ScalarType> = args.iter().map(|&arg| self.vars.type_of(arg).elem).collect();
        let result = prim.result_type(&types).expect("the operation is well typed");
        let op = Op::Prim(prim, args.to_vec());
        let depth = if self.may_speculate(result) { self.outermost_depth(&op) } else { self.depth() };
        let var = self.intern(key, op, Type::scalar(result), depth);
        self.facts.define(var, prim, args, wrapped);
        var.into()
    }

    pub(super) fn add(&mut self, a: Operand, b: Operand) -> Operand {
        self.prim(Add, &[a, b])
    }

    pub(super) fn multiply(&mut self, a: Operand, b: Operand) -> Operand {
        self.prim(Mul, &[a, b])
    }

    pub(super) fn select(&mut self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand {
        self.prim(Select, &[condition, if_true, if_false])
    }

    /// Computes a wrapped form.
    pub(super) fn sum(&mut self, ty: ScalarType, form: &Linear) -> Operand {
        let mut sum = int(ty, 0);
        for &(atom, factor) in &form.terms {
            let term = self.multiply(atom.into(), int(ty, factor));
            sum = self.add(sum, term);
        }
        self.add(sum, int(ty, form.constant))
    }

    /// A sum whose terms cancel, or whose constants combine.
    fn shorter_sum(&mut self, ty: ScalarType, form: &Linear, args: &[Operand]) -> Option<Operand> {
        match form.terms[..] {
            [] => Some(int(ty, form.constant)),
            [(atom, 1)] if form.constant == 0 => Some(self.facts.canonical(atom.into())),
            [(atom, 1)] if !args.contains(&atom.into()) || args[1].as_var().is_some() => {
                Some(self.add(atom.into(), int(ty, form.constant)))
            }
            _ => None,
        }
    }

    fn rewrite(&mut self, prim: Prim, args: &[Operand], ty: ScalarType) -> Option<Operand> {
        match (prim, args) {
            (Select, &[condition, a, b]) => self.rewrite_select(condition, a, b, ty),
            (Convert(to) | Bitcast(to), &[a]) if to == ty => Some(a),
            (Convert(to), &[a]) => self.rewrite_conversion(a, ty, to).or_else(|| self.through_signed(a, ty, to)),
            (_, &[a]) => self.rewrite_unary(prim, a, ty),
            (Lt | Le, &[a, b]) if ty.is_float() => self.compare_root(prim, a, b, ty),
            (_, &[a, b]) if ty.is_float() => self.rewrite_float(prim, a, b, ty),
            (Eq | Ne | Lt | Le, &[a, b]) => self.rewrite_comparison(prim, a, b, ty),
            (Div | Mod | Quot | Rem, &[a, b]) => self.rewrite_division(prim, a, b, ty),
            (IntPow, &[a, b]) => self.rewrite_power(a, b, ty),
            (_, &[a, b]) => self.rewrite_integer(prim, a, b, ty),
            _ => None,
        }
    }

    fn rewrite_unary(&mut self, prim: Prim, a: Operand, ty: ScalarType) -> Option<Operand> {
        if prim == Abs && ty.is_integer() && self.facts.proves_non_negative(a) {
            return Some(a);
        }
        let (inner, [x, y, _]) = self.facts.definition(a)?;
        let ordered = !self.vars.type_of(x).elem.is_float();
        Some(match (prim, inner) {
            (Neg, Neg) | (Not, Not) => x,
            (Abs, Abs | Neg) => self.prim(Abs, &[x]),
            (Not, Eq) => self.prim(Ne, &[x, y]),
            (Not, Ne) => self.prim(Eq, &[x, y]),
            (Not, Lt) if ordered => self.prim(Le, &[y, x]),
            (Not, Le) if ordered => self.prim(Lt, &[y, x]),
            (Bitcast(_), Bitcast(_)) => self.prim(prim, &[x]),
            _ => return None,
        })
    }

    fn rewrite_float(&mut self, prim: Prim, a: Operand, b: Operand, ty: ScalarType) -> Option<Operand> {
        let constant = b.as_const()?.as_float()?;
        let is = |value: f64| constant.to_bits() == value.to_bits();
        Some(match prim {
            Add if is(-0.0) => a,
            Sub if is(0.0) => a,
            Mul | Div | Prim::Math(Math::Pow) if is(1.0) => a,
            Prim::Math(Math::Pow) if is(2.0) => self.multiply(a, a),
            Div => {
                let is_power_of_two = constant.is_normal() && constant.to_bits() << 12 == 0;
                let reciprocal = Scalar::from_float(ty, constant.recip());
                let exact = is_power_of_two && reciprocal.as_float() == Some(constant.recip());
                self.multiply(a, exact.then_some(reciprocal)?.into())
            }
            _ => return None,
        })
    }

    fn rewrite_integer(&mut self, prim: Prim, a: Operand, b: Operand, ty: ScalarType) -> Option<Operand> {
        let (zero, ones) = (int(ty, 0), int(ty, -1));
        Some(match prim {
            And | Or | Min | Max if a == b => a,
            Xor if a == b => zero,
            And | Mul if b == zero => zero,
            Or if b == ones => ones,
            And if b == ones => a,
            Or | Xor | Shl | Shr if b == zero => a,
            Shl | Shr if a == zero => zero,
            Xor if b == ones => self.prim(Not, &[a]),
            Mul if b == ones => self.prim(Neg, &[a]),
            Add => match self.facts.definition(b)? {
                (Neg, [negated, ..]) => self.prim(Sub, &[a, negated]),
                _ => return None,
            },
            Sub => return self.as_remainder(a, b),
            And if b.as_int().is_some_and(|mask| self.is_within_mask(a, mask)) => a,
            Min | Max if self.facts.proves_gap(a, b, 0) => [a, b][usize::from(prim == Max)],
            Min | Max if self.facts.proves_gap(b, a, 0) => [b, a][usize::from(prim == Max)],
            Mul if b.as_var().is_some() => {
                let (flag, other) = [(a, b), (b, a)].into_iter().find_map(|(x, y)| Some((self.as_flag(x)?, y)))?;
                self.select(flag, other, zero)
            }
            _ => return None,
        })
    }

    /// `a - b`, where `b` is `a` rounded down to a multiple of a power of two.
    fn as_remainder(&mut self, a: Operand, b: Operand) -> Option<Operand> {
        let (Mul, [quotient, divisor, _]) = self.facts.definition(b)? else { return None };
        let (Shr, [dividend, count, _]) = self.facts.definition(quotient)? else { return None };
        let power = 1i128.checked_shl(count.as_int()?.try_into().ok()?)?;
        (dividend == a && divisor.as_int() == Some(power)).then(|| self.prim(Mod, &[a, divisor]))
    }

    fn is_within_mask(&self, value: Operand, mask: i128) -> bool {
        let bounds = self.facts.interval(value);
        mask & (mask + 1) == 0 && bounds.low >= 0 && bounds.high <= mask
    }

    /// The boolean that `value` is converted from.
    fn as_flag(&self, value: Operand) -> Option<Operand> {
        match self.facts.definition(value)? {
            (Convert(_), [flag, ..]) if self.vars.type_of(flag) == Type::BOOL => Some(flag),
            _ => None,
        }
    }

    /// The integer or boolean that `value` is converted from, where that keeps its value.
    fn before_widening(&self, value: Operand) -> Option<Operand> {
        let (Convert(to), [source, ..]) = self.facts.definition(value)? else { return None };
        let whole = to.is_integer() && !self.vars.type_of(source).elem.is_float();
        (whole && self.facts.interval(source).fits(to)).then_some(source)
    }

    fn rewrite_conversion(&mut self, a: Operand, from: ScalarType, to: ScalarType) -> Option<Operand> {
        let (Convert(_), [source, ..]) = self.facts.definition(a)? else { return None };
        let first = self.vars.type_of(source).elem;
        let direct = match first.is_float() {
            true => from.is_float() && from.bits() > first.bits(),
            false => {
                let truncates = from.is_integer() && to.is_integer() && to.bits() <= from.bits();
                // A narrow integer becomes a float more cheaply than a wide one.
                let gains = !to.is_float() || first.bits() < from.bits();
                truncates || (gains && self.before_widening(a).is_some())
            }
        };
        direct.then(|| self.prim(Convert(to), &[source]))
    }

    /// Converts an integer to a float by way of a type that processors convert directly, where it fits one.
    fn through_signed(&mut self, a: Operand, from: ScalarType, to: ScalarType) -> Option<Operand> {
        use ScalarType::{I32, I64, U32, U64};
        let bounds = (to.is_float() && matches!(from, U32 | I64 | U64)).then(|| self.facts.interval(a))?;
        let signed = [I32, I64].into_iter().find(|&ty| ty.bits() <= from.bits() && bounds.fits(ty))?;
        (signed != from).then(|| {
            let value = self.prim(Convert(signed), &[a]);
            self.prim(Convert(to), &[value])
        })
    }

    fn rewrite_comparison(&mut self, prim: Prim, a: Operand, b: Operand, ty: ScalarType) -> Option<Operand> {
        let facts = &mut self.facts;
        let truth = match prim {
            Lt | Le if facts.proves_gap(a, b, (prim == Lt).into()) => Some(true),
            Lt | Le if facts.proves_gap(b, a, (prim == Le).into()) => Some(false),
            Eq | Ne if facts.proves_equal(a, b) => Some(prim == Eq),
            Eq | Ne if facts.proves_unequal(a, b) => Some(prim == Ne),
            _ => None,
        };
        if let Some(truth) = truth {
            return Some(truth.into());
        }
        if let (Eq | Ne, ScalarType::Bool, Some(constant)) = (prim, ty, b.as_int()) {
            return Some(if (constant == 1) == (prim == Eq) { a } else { self.prim(Not, &[a]) });
        }
        match (a.as_int(), b.as_int()) {
            (None, Some(constant)) => self.narrower(a, constant).map(|[a, b]| self.prim(prim, &[a, b])),
            (Some(constant), None) => self.narrower(b, constant).map(|[b, a]| self.prim(prim, &[a, b])),
            _ => None,
        }
    }

    /// An integer and a constant that it is compared with, in a type that fills a vector's lanes better.
    fn narrower(&mut self, value: Operand, constant: i128) -> Option<[Operand; 2]> {
        let fits = |ty| Interval::point(constant).fits(ty);
        if let Some(source) = self.before_widening(value) {
            let ty = self.vars.type_of(source).elem;
            return (ty.bits() <= 32 && fits(ty)).then(|| [source, int(ty, constant)]);
        }
        let ty = ScalarType::I32;
        let (And, [wide, mask, _]) = self.facts.definition(value)? else { return None };
        let mask = mask.as_int().filter(|&mask| mask >= 0 && Interval::point(mask).fits(ty))?;
        (self.vars.type_of(value).elem.bits() == 64 && fits(ty)).then(|| {
            let low_half = self.prim(Convert(ty), &[wide]);
            [self.prim(And, &[low_half, int(ty, mask)]), int(ty, constant)]
        })
    }

    fn rewrite_select(&mut self, condition: Operand, a: Operand, b: Operand, ty: ScalarType) -> Option<Operand> {
        if let Some(truth) = condition.as_int() {
            return Some(if truth == 1 { a } else { b });
        }
        if a == b {
            return Some(a);
        }
        if ty == ScalarType::Bool {
            let (prim, inverted, other) = match (a.as_int(), b.as_int()) {
                (Some(1), _) => (Or, false, b),
                (_, Some(0)) => (And, false, a),
                (Some(_), _) => (And, true, b),
                (_, Some(_)) => (Or, true, a),
                _ => return None,
            };
            let condition = if inverted { self.prim(Not, &[condition]) } else { condition };
            return Some(self.prim(prim, &[condition, other]));
        }
        Some(match self.facts.definition(condition)? {
            (Not, [opposite, ..]) => self.select(opposite, b, a),
            (Lt | Le, [x, y, _]) if ty.is_integer() && (x, y) == (a, b) => self.prim(Min, &[a, b]),
            (Lt | Le, [x, y, _]) if ty.is_integer() && (x, y) == (b, a) => self.prim(Max, &[a, b]),
            _ => return None,
        })
    }

    fn rewrite_power(&mut self, base: Operand, exponent: Operand, ty: ScalarType) -> Option<Operand> {
        Some(match (base.as_int(), exponent.as_int()) {
            (Some(1), _) | (_, Some(0)) => int(ty, 1),
            (_, Some(exponent @ 1..=MAX_EXPONENT)) => {
                let root = self.prim(IntPow, &[base, int(ty, exponent / 2)]);
                let square = self.multiply(root, root);
                if exponent % 2 == 1 { self.multiply(square, base) } else { square }
            }
            (Some(-1), _) => {
                let odd = self.prim(And, &[exponent, int(ty, 1)]);
                let twice = self.add(odd, odd);
                self.prim(Sub, &[int(ty, 1), twice])
            }
            (Some(base), _) if base > 0 && base.count_ones() == 1 => {
                let not_negative = self.prim(Le, &[int(ty, 0), exponent]);
                let fits = self.prim(Lt, &[exponent, int(ty, ty.bits().div_ceil(base.ilog2()).into())]);
                let in_range = self.prim(And, &[not_negative, fits]);
                let count = self.multiply(exponent, int(ty, base.ilog2().into()));
                let power = self.prim(Shl, &[int(ty, 1), count]);
                self.select(in_range, power, int(ty, 0))
            }
            _ => return None,
        })
    }
}

pub(super) fn int(ty: ScalarType, value: i128) -> Operand {
    Scalar::from_int(ty, value).into()
}
