//! The binary operators on integers, reals and booleans.

use std::collections::BTreeSet;

use raido_array::{DType, Operation};
use raido_ir::{Math, Operand, Prim, ScalarType};

use super::value::{Pending, Value, common_type, describe};
use super::{Lowering, message};
use crate::code::FALSE;
use crate::error::refuse;
use crate::{ErrorClass, Place, Result};

pub(super) fn is_operator(name: &str) -> bool {
    ["+", "-", "*", "/", "%", "**", "&", "|", "^", "<<", ">>", "<", "<=", ">", ">=", "==", "!="].contains(&name)
}

impl Lowering<'_> {
    pub(super) fn binary(&mut self, operator: &str, a: Value, b: Value, place: Place) -> Result<Value> {
        if let "<<" | ">>" = operator {
            return self.shift(operator == "<<", a, b, place);
        }
        let dtype = common_type(a, b, place)?;
        let is_bitwise = matches!(operator, "&" | "|" | "^");
        let takes = match dtype {
            _ if matches!(operator, "==" | "!=") => true,
            DType::Bool => is_bitwise,
            DType::Complex64 | DType::Complex128 => matches!(operator, "+" | "-" | "*" | "/" | "**"),
            _ => dtype.is_integer() || !is_bitwise,
        };
        if !takes {
            refuse!(place, "`{operator}` does not take {}", describe(dtype));
        }
        if dtype.is_complex() {
            return self.complex_binary(operator, a, b, dtype, place);
        }
        let [a, b] = self.meet(a, b, place)?;
        let prim = match operator {
            "+" => Prim::Add,
            "-" => Prim::Sub,
            "*" => Prim::Mul,
            "/" => Prim::Div,
            "%" => Prim::Mod,
            "&" => Prim::And,
            "|" => Prim::Or,
            "^" => Prim::Xor,
            "**" => return self.power(a, b, place),
            "==" => return Ok(self.compare(Prim::Eq, a, b)),
            "!=" => return Ok(self.compare(Prim::Ne, a, b)),
            "<" => return Ok(self.compare(Prim::Lt, a, b)),
            "<=" => return Ok(self.compare(Prim::Le, a, b)),
            ">" => return Ok(self.compare(Prim::Lt, b, a)),
            _ => return Ok(self.compare(Prim::Le, b, a)),
        };
        if prim == Prim::Mod || (prim == Prim::Div && dtype.is_integer()) {
            self.check_divisor(a, b, place);
        }
        Ok(self.combine(prim, a, b))
    }

    /// A primitive whose operands and result have one real type.
    pub(super) fn combine(&mut self, prim: Prim, a: Value, b: Value) -> Value {
        let result = self.code.prim(prim, &[a.re, b.re]);
        self.result(a.dtype, &[result], &[a, b])
    }

    pub(super) fn check_divisor(&mut self, dividend: Value, divisor: Value, place: Place) {
        let is_nonzero = self.code.ne(divisor.re, self.code.like(divisor.re, 0.0));
        let masked = self.code.or(dividend.masked, divisor.masked);
        self.check(is_nonzero, masked, ErrorClass::ZeroDivision, message!["divided by 0"], place);
    }

    pub(super) fn compare(&mut self, prim: Prim, a: Value, b: Value) -> Value {
        if a.dtype == DType::I64 {
            let difference = &self.code.poly(a.re) - &self.code.poly(b.re);
            let indices: BTreeSet<_> = difference.atoms().filter(|atom| self.counters.contains_key(atom)).collect();
            if !indices.is_empty() {
                self.compared.insert(indices);
            }
        }
        let result = self.code.prim(prim, &[a.re, b.re]);
        self.result(DType::Bool, &[result], &[a, b])
    }

    /// A negative count shifts the other way, and a large one shifts every bit out.
    fn shift(&mut self, is_left: bool, a: Value, count: Value, place: Place) -> Result<Value> {
        if let Some(other) = [a, count].iter().find(|operand| !operand.dtype.is_integer()) {
            refuse!(place, "a shift takes integers, and this is {}", describe(other.dtype));
        }
        let is_reversed = self.code.lt(count.re, self.code.like(count.re, 0.0));
        let size = if is_reversed == FALSE { count.re } else { self.code.prim(Prim::Abs, &[count.re]) };
        let size = count.giving(a.dtype, &[self.code.convert(size, a.dtype.part())]);
        let [left, right] = [Operation::ShiftLeft, Operation::ShiftRight].map(|shift| self.apply(shift, &[a, size]));
        let [usual, reversed] = if is_left { [left, right] } else { [right, left] };
        Ok(usual.giving(a.dtype, &[self.code.select(is_reversed, reversed.re, usual.re)]))
    }

    fn power(&mut self, base: Value, exponent: Value, place: Place) -> Result<Value> {
        let literal = exponent.re.as_const().filter(|_| exponent.masked == FALSE);
        if base.dtype.is_float() {
            // Ruby multiplies for a square, and otherwise calls the C library, whose every bit this keeps.
            if literal.and_then(|literal| literal.as_float()) == Some(2.0) {
                return Ok(self.combine(Prim::Mul, base, base));
            }
            return Ok(Value { pending: Pending::Power, ..self.combine(Prim::Libm(Math::Pow), base, exponent) });
        }
        match literal.and_then(|literal| literal.as_int()) {
            Some(..0) if exponent.is_weak => {
                refuse!(place, "an Integer to a negative power is a Rational: use a Float")
            }
            Some(times @ 0..=64) => {
                let one = base.giving(base.dtype, &[self.code.like(base.re, 1.0)]);
                self.repeated_product(one, base, times as u32, place)
            }
            _ => {
                let is_natural = self.code.le(self.code.like(exponent.re, 0.0), exponent.re);
                let masked = self.code.or(base.masked, exponent.masked);
                let message = message!["an Integer to a negative power is a Rational"];
                self.check(is_natural, masked, ErrorClass::Range, message, place);
                Ok(self.combine(Prim::IntPow, base, exponent))
            }
        }
    }

    /// A power by squaring.
    pub(super) fn repeated_product(&mut self, one: Value, base: Value, times: u32, place: Place) -> Result<Value> {
        match times {
            0 => Ok(one),
            1 => Ok(base),
            _ => {
                let square = self.binary("*", base, base, place)?;
                let even = self.repeated_product(one, square, times / 2, place)?;
                if times.is_multiple_of(2) { Ok(even) } else { self.binary("*", base, even, place) }
            }
        }
    }

    pub(super) fn divmod(&mut self, a: Value, b: Value, place: Place) -> Result<[Value; 2]> {
        let remainder = self.binary("%", a, b, place)?;
        let [a, b] = self.meet(a, b, place)?;
        let quotient = self.apply(Operation::FloorDivide, &[a, b]);
        Ok([self.whole(quotient, place), remainder])
    }

    /// The integer that a real truncates to.
    pub(super) fn whole(&mut self, value: Value, place: Place) -> Value {
        if value.dtype.is_integer() {
            return value;
        }
        let pending = Pending::Rounding(self.check_integer(value, ScalarType::I64, place));
        Value { pending, ..value.giving(DType::I64, &[self.code.convert(value.re, ScalarType::I64)]) }
    }

    /// `Comparable#clamp`, in the receiver's type.
    pub(super) fn clamp(&mut self, x: Value, bounds: [Value; 2], place: Place) -> Result<Value> {
        if let Some(bound) =
            bounds.iter().find(|bound| !bound.is_real() || (bound.dtype.is_float() && !x.dtype.is_float()))
        {
            refuse!(place, "`clamp` of {} cannot have {} as a bound", describe(x.dtype), describe(bound.dtype));
        }
        let [low, high] = [self.widen(bounds[0], x.dtype, place)?, self.widen(bounds[1], x.dtype, place)?];
        let masked = self.result(x.dtype, &[x.re], &[x, low, high]).masked;
        for operand in [x, low, high] {
            let is_ordered = self.code.eq(operand.re, operand.re);
            self.check(is_ordered, masked, ErrorClass::Argument, message!["comparison with NaN failed"], place);
        }
        let in_order = self.code.le(low.re, high.re);
        let message = message!["min argument must be less than or equal to max argument"];
        self.check(in_order, masked, ErrorClass::Argument, message, place);
        let raised = self.extreme(true, x.re, low.re);
        let clamped = self.extreme(false, raised, high.re);
        Ok(self.result(x.dtype, &[clamped], &[x, low, high]))
    }

    /// The greater or the lesser of two reals: the first, unless the second is strictly so.
    pub(super) fn extreme(&mut self, is_max: bool, first: Operand, second: Operand) -> Operand {
        if self.code.ty(first).is_integer() {
            return if is_max { self.code.max(first, second) } else { self.code.min(first, second) };
        }
        let replaces = if is_max { self.code.lt(first, second) } else { self.code.lt(second, first) };
        self.code.select(replaces, second, first)
    }
}
