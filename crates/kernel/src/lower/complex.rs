//! Complex arithmetic where Ruby's differs from the array engine's: beside a real, and in division.
//!
//! Whatever can cancel is computed in `f64` and rounded once.

use std::f64::consts::PI;

use raido_array::{DType, Operation};
use raido_ir::{Math, Prim};

use super::Lowering;
use super::value::{Pending, Value};
use crate::code::FALSE;
use crate::{Place, Result};

/// The largest literal power that is multiplied out.
const MOST_FACTORS: i128 = 64;

impl Lowering<'_> {
    pub(super) fn complex_binary(
        &mut self,
        operator: &str,
        a: Value,
        b: Value,
        dtype: DType,
        place: Place,
    ) -> Result<Value> {
        let [a, b] = [a, b].map(|operand| self.complex_power(operand));
        let [z, w] = [self.widen(a, dtype, place)?, self.widen(b, dtype, place)?];
        // A real or an imaginary literal has an exact zero for its other part, which leaves the sign of a zero alone.
        Ok(match operator {
            "==" => self.apply(Operation::Equal, &[z, w]),
            "!=" => self.apply(Operation::NotEqual, &[z, w]),
            "+" => {
                let sum = self.apply(Operation::Add, &[z, w]);
                let is_imaginary = |operand: Value| operand.is_weak && operand.im.is_some() && operand.re == 0.0.into();
                let re = if is_imaginary(a) {
                    w.re
                } else if is_imaginary(b) {
                    z.re
                } else {
                    sum.re
                };
                let im = if a.is_real() {
                    w.im
                } else if b.is_real() {
                    z.im
                } else {
                    sum.im
                };
                Value { re, im, ..sum }
            }
            "-" => self.apply(Operation::Subtract, &[z, w]),
            "*" | "/" if b.is_real() => {
                let prim = if operator == "*" { Prim::Mul } else { Prim::Div };
                let parts: Vec<_> = z.parts().iter().map(|&part| self.code.prim(prim, &[part, w.re])).collect();
                self.result(dtype, &parts, &[z, w])
            }
            "*" => self.in_double(&[z, w], place, |this, wide| this.apply(Operation::Multiply, wide))?,
            "/" => self.in_double(&[z, w], place, |this, wide| this.complex_quotient(wide[0], wide[1]))?,
            _ => match b.re.as_int().filter(|times| b.masked == FALSE && (0..=MOST_FACTORS).contains(times)) {
                Some(times) => {
                    let one = z.giving(dtype, &[self.code.like(z.re, 1.0), self.code.like(z.re, 0.0)]);
                    self.repeated_product(one, z, times as u32, place)?
                }
                None => self.in_double(&[z, w], place, |this, wide| this.apply(Operation::Power, wide))?,
            },
        })
    }

    /// A function of complex numbers, in their type.
    pub(super) fn in_double(
        &mut self,
        operands: &[Value],
        place: Place,
        compute: impl FnOnce(&mut Self, &[Value]) -> Value,
    ) -> Result<Value> {
        let wide: Vec<_> = operands.iter().map(|&z| self.widen(z, DType::Complex128, place)).collect::<Result<_>>()?;
        let result = compute(self, &wide);
        self.widen(result, operands[0].dtype, place)
    }

    /// Smith's method, with the operations in Ruby's order.
    fn complex_quotient(&mut self, z: Value, w: Value) -> Value {
        let ([a, b], [c, d]) = ([z.re, z.parts()[1]], [w.re, w.parts()[1]]);
        let code = &mut self.code;
        let [size_c, size_d] = [c, d].map(|part| code.prim(Prim::Abs, &[part]));
        let is_wide = code.lt(size_d, size_c);
        let (larger, smaller) = (code.select(is_wide, c, d), code.select(is_wide, d, c));
        let ratio = code.div(smaller, larger);
        let square = code.mul(ratio, ratio);
        let stretch = code.add(1.0.into(), square);
        let scale = code.mul(larger, stretch);
        let [a_ratio, b_ratio] = [a, b].map(|part| code.mul(part, ratio));
        let if_wide = [code.add(a, b_ratio), code.sub(b, a_ratio)];
        let if_tall = [code.add(a_ratio, b), code.sub(b_ratio, a)];
        let parts = [0, 1].map(|part| {
            let numerator = code.select(is_wide, if_wide[part], if_tall[part]);
            code.div(numerator, scale)
        });
        self.result(z.dtype, &parts, &[z, w])
    }

    /// A real power as the Complex that Ruby gives for a negative base. Any other value is left alone.
    pub(super) fn complex_power(&mut self, value: Value) -> Value {
        let Some((_, &[base, exponent])) = self.code.definition(value.re).filter(|_| value.pending == Pending::Power)
        else {
            return value;
        };
        let code = &mut self.code;
        let (zero, size) = (code.like(base, 0.0), code.prim(Prim::Abs, &[base]));
        let whole = code.prim(Prim::Trunc, &[exponent]);
        let (is_negative, is_fraction) = (code.lt(base, zero), code.ne(whole, exponent));
        let is_complex = code.and(is_negative, is_fraction);
        let radius = code.prim(Prim::Libm(Math::Pow), &[size, exponent]);
        let angle = code.mul(exponent, code.like(base, PI));
        let [cosine, sine] = [Math::Cos, Math::Sin].map(|function| code.prim(Prim::Libm(function), &[angle]));
        // An odd number of quarter turns is exactly imaginary.
        let fraction = code.sub(exponent, whole);
        let fraction = code.prim(Prim::Abs, &[fraction]);
        let is_upright = code.eq(fraction, code.like(base, 0.5));
        let [re, im] = [cosine, sine].map(|direction| code.mul(radius, direction));
        let re = code.select(is_upright, zero, re);
        let parts = [code.select(is_complex, re, value.re), code.select(is_complex, im, zero)];
        value.giving(value.dtype.promote(DType::Complex64), &parts)
    }
}
