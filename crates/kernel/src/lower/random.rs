//! Draws from a xoshiro256++ generator, whose state is four cells of memory like any others.

use std::f64::consts::TAU;
use std::rc::Rc;

use raido_array::DType;
use raido_ir::{Math, Operand, Prim, ScalarType};

use super::bounds::Subscript;
use super::memory::{Array, Home};
use super::value::Value;
use super::{Lowering, Role};
use crate::error::refuse;
use crate::syntax::Expr;
use crate::{CaptureId, Entry, Place, Result, Span};

impl Lowering<'_> {
    pub(super) fn draw(
        &mut self,
        id: CaptureId,
        name: &str,
        method: &str,
        arguments: &[Expr],
        place: Place,
    ) -> Result<Value> {
        let has_order =
            !matches!(self.signature.entry, Entry::Stencil { .. } | Entry::Contract { .. } | Entry::Function { .. });
        if !has_order || matches!(self.frame.callee.role, Role::Function(_)) {
            refuse!(place, "a stencil, a contraction or a function cannot draw from the generator `{name}`");
        }
        let cells = self.span(Span::Cells(id), ScalarType::U64);
        let state = Rc::new(self.dense(name, Home::Generator, DType::U64, cells, vec![Operand::index(4)]));
        let (dtype, drawn) = match (method, arguments) {
            ("bits", []) => (DType::U64, self.bits(&state, place)?),
            ("random", []) => (DType::F64, self.uniform(&state, place)?),
            ("randomn", []) => (DType::F64, self.normal(&state, place)?),
            _ => refuse!(place, "unsupported method `{method}` of a generator: it has `random`, `randomn` and `bits`"),
        };
        Ok(Value::new(dtype, &[drawn]))
    }

    fn bits(&mut self, state: &Rc<Array>, place: Place) -> Result<Operand> {
        let cells = [0, 1, 2, 3].map(|at| self.locate(state, &[Subscript::trusted(Operand::index(at))], place));
        let [s0, s1, s2, s3] = cells.each_ref().map(|cell| self.read(cell).re);
        let sum = self.code.add(s0, s3);
        let turned = self.rotated(sum, 23);
        let drawn = self.code.add(turned, s0);

        let shifted = self.code.prim(Prim::Shl, &[s1, 17u64.into()]);
        let mut xor = |a, b| self.code.prim(Prim::Xor, &[a, b]);
        let (s2, s3) = (xor(s2, s0), xor(s3, s1));
        let next = [xor(s0, s3), xor(s1, s2), xor(s2, shifted), self.rotated(s3, 45)];
        for (cell, word) in cells.iter().zip(next) {
            self.write(cell, Value::new(DType::U64, &[word]), place)?;
        }
        Ok(drawn)
    }

    fn rotated(&mut self, word: Operand, left: u64) -> Operand {
        let high = self.code.prim(Prim::Shl, &[word, left.into()]);
        let low = self.code.prim(Prim::Shr, &[word, (64 - left).into()]);
        self.code.or(high, low)
    }

    /// The top 53 bits, as a fraction.
    fn uniform(&mut self, state: &Rc<Array>, place: Place) -> Result<Operand> {
        let bits = self.bits(state, place)?;
        let top = self.code.prim(Prim::Shr, &[bits, 11u64.into()]);
        let top = self.code.convert(top, ScalarType::I64);
        let top = self.code.convert(top, ScalarType::F64);
        Ok(self.code.mul(top, (f64::EPSILON / 2.0).into()))
    }

    /// Box and Muller's, without a spare.
    fn normal(&mut self, state: &Rc<Array>, place: Place) -> Result<Operand> {
        let (first, second) = (self.uniform(state, place)?, self.uniform(state, place)?);
        let code = &mut self.code;
        let positive = code.sub(1.0.into(), first);
        let logarithm = code.prim(Prim::Math(Math::Log), &[positive]);
        let square = code.mul((-2.0).into(), logarithm);
        let angle = code.mul(TAU.into(), second);
        let radius = code.prim(Prim::Sqrt, &[square]);
        let cosine = code.prim(Prim::Math(Math::Cos), &[angle]);
        Ok(code.mul(radius, cosine))
    }
}
