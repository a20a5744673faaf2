//! Does `i64` arithmetic in 32 bits where that gives the same answer, which doubles a vector's lanes.
//!
//! The low half of a sum, a product or a bit operation depends only on the low halves of its operands.
//! So each `i64` that comes from narrower cells has a twin of that half, which stands in for it where
//! its range fits or it is about to be truncated. Whichever of the two goes unused is dropped.

use raido_ir::Prim::{self, *};
use raido_ir::ScalarType::{I32, I64};
use raido_ir::{Operand, Scalar, Var};

use super::Code;

impl Code {
    fn low_half(&self, operand: Operand) -> Option<Operand> {
        match operand {
            _ if self.ty(operand) != I64 => None,
            Operand::Const(value) => Some(Operand::Const(Scalar::from_bits(I32, value.bits()))),
            Operand::Var(var) => self.low_halves.get(&var).copied(),
        }
    }

    /// An `i32` with the value of an `i64`.
    pub fn in_32_bits(&self, operand: Operand) -> Option<Operand> {
        self.low_half(operand).filter(|_| self.range(operand).fits(I32))
    }

    /// The operands of the operation that gives a result's low half.
    fn low_operands(&self, prim: Prim, args: &[Operand]) -> Option<Vec<Operand>> {
        let is_short_shift = || args[1].as_int().is_some_and(|count| (0..32).contains(&count));
        let whole = || args.iter().map(|&arg| self.in_32_bits(arg)).collect();
        match prim {
            Select => Some(vec![args[0], self.low_half(args[1])?, self.low_half(args[2])?]),
            Shl | Shr if !is_short_shift() => None,
            Add | Sub | Mul | Neg | And | Or | Xor | Not | Shl => args.iter().map(|&arg| self.low_half(arg)).collect(),
            Abs | Min | Max | Div | Mod | Shr => whole(),
            _ => None,
        }
    }

    pub(super) fn narrowed(&mut self, prim: Prim, args: &[Operand]) -> Option<Operand> {
        let last = args[args.len() - 1];
        if self.ty(last) != I64 {
            return None;
        }
        let narrow = match prim {
            Convert(to) if to.is_integer() && to.bits() <= 32 => vec![self.low_half(last)?],
            // Vectors convert an `i32` in one instruction, and an `i64` in many.
            Convert(to) if to.is_float() && self.range(last).fits(I32) => vec![self.convert(last, I32)],
            Eq | Ne | Lt | Le => vec![self.in_32_bits(args[0])?, self.in_32_bits(last)?],
            _ => {
                let range = self.range_of(prim, args, I64).filter(|range| range.fits(I32))?;
                let low = self.low_operands(prim, args)?;
                let low = self.prim(prim, &low);
                low.as_var().into_iter().for_each(|low| self.confine(low, range));
                return Some(self.convert(low, I64));
            }
        };
        Some(self.prim(prim, &narrow))
    }

    pub(super) fn note_low_half(&mut self, result: Var, prim: Prim, args: &[Operand]) {
        let from = self.ty(args[0]);
        let low = match prim {
            _ if self.ty(result) != I64 => None,
            Convert(_) => (!from.is_float() && from.bits() <= 32).then(|| self.convert(args[0], I32)),
            _ => self.low_operands(prim, args).map(|low| self.prim(prim, &low)),
        };
        let level = self.level(result);
        if let Some(low) = low.filter(|&low| self.level(low) <= level) {
            self.low_halves.insert(result, low);
        }
    }
}
