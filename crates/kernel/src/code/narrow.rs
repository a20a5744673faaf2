//! Does integer arithmetic in half as many bits where that gives the same answer, which doubles a vector's lanes.
//!
//! The low half of a sum, a product or a bit operation depends only on the low halves of its operands.
//! So each `i64` that comes from narrower cells has a twin of that half, which stands in for it where
//! its range fits or it is about to be truncated. Whichever of the two goes unused is dropped.
//! In a kernel over small cells, the twins have twins in turn, down to a byte.

use raido_ir::Prim::{self, *};
use raido_ir::ScalarType::{self, I8, I16, I32, I64, U8, U16};
use raido_ir::{Function, Op, Operand, Scalar, Var};

use super::{Code, Range};

/// Whether a function widens no small integer. Otherwise those take 32-bit lanes, where their twins only add work.
pub(crate) fn stays_small(function: &Function) -> bool {
    let mut widens = false;
    function.body.for_each_stmt(&mut |stmt| {
        if let Op::Prim(Convert(to), args) = &stmt.op {
            widens |= function.vars.type_of(args[0]).elem.bytes() <= 2 && to.bytes() > 2;
        }
    });
    !widens
}

/// The types as wide as a twin in which a whole value may be computed, the quicker first.
fn whole_types(half: ScalarType) -> &'static [ScalarType] {
    match half {
        I8 => &[I8, U8],
        I16 => &[I16, U16],
        _ => &[I32],
    }
}

impl Code {
    /// The type of the twins of a type's values.
    fn half_of(&self, ty: ScalarType) -> Option<ScalarType> {
        match ty {
            I64 => Some(I32),
            I32 if self.narrows_to_bytes => Some(I16),
            I16 | U16 if self.narrows_to_bytes => Some(I8),
            _ => None,
        }
    }

    fn low_half(&self, operand: Operand) -> Option<Operand> {
        let half = self.half_of(self.ty(operand))?;
        match operand {
            Operand::Const(value) => Some(Operand::Const(Scalar::from_bits(half, value.bits()))),
            Operand::Var(var) => self.low_halves.get(&var).copied(),
        }
    }

    /// An `i32` with the value of an `i64`.
    pub fn in_32_bits(&self, operand: Operand) -> Option<Operand> {
        self.low_half(operand).filter(|_| self.ty(operand) == I64 && self.range(operand).fits(I32))
    }

    /// A twin as a value of `ty`, given that the whole value has a range which fits that.
    fn as_whole(&mut self, low: Operand, ty: ScalarType, range: Range) -> Operand {
        let whole = self.convert(low, ty);
        if let Some(var) = whole.as_var() {
            self.confine(var, range);
        }
        whole
    }

    /// The operands in the first of the types that holds them all.
    fn whole_operands(&mut self, args: &[Operand], types: &[ScalarType]) -> Option<Vec<Operand>> {
        let lows: Vec<Operand> = args.iter().map(|&arg| self.low_half(arg)).collect::<Option<_>>()?;
        let &ty = types.iter().find(|&&ty| args.iter().all(|&arg| self.range(arg).fits(ty)))?;
        Some(lows.into_iter().zip(args).map(|(low, &arg)| self.as_whole(low, ty, self.range(arg))).collect())
    }

    /// The low half of an operation's result, from the twins of its operands.
    fn low_result(&mut self, prim: Prim, args: &[Operand], half: ScalarType) -> Option<Operand> {
        let is_short_shift = || args[1].as_int().is_some_and(|count| (0..half.bits().into()).contains(&count));
        let operands = match prim {
            Select => vec![args[0], self.low_half(args[1])?, self.low_half(args[2])?],
            Shl | Shr if !is_short_shift() => return None,
            // Vectors of small integers lack these.
            Mul | Shl | Shr | Div if half == I8 => return None,
            Mod if half != I32 => return None,
            Div if half == I16 => self.whole_operands(args, &[U16])?,
            Add | Sub | Mul | Neg | And | Or | Xor | Not | Shl => {
                args.iter().map(|&arg| self.low_half(arg)).collect::<Option<_>>()?
            }
            Abs | Min | Max | Div | Mod | Shr => self.whole_operands(args, whole_types(half))?,
            _ => return None,
        };
        let result = self.prim(prim, &operands);
        Some(self.convert(result, half))
    }

    pub(super) fn narrowed(&mut self, prim: Prim, args: &[Operand]) -> Option<Operand> {
        let last = args[args.len() - 1];
        let (ty, half) = (self.ty(last), self.half_of(self.ty(last))?);
        let narrow = match prim {
            Convert(to) if to.is_integer() && to.bits() <= half.bits() => vec![self.low_half(last)?],
            // Vectors convert an `i32` in one instruction, and an `i64` in many.
            Convert(to) if to.is_float() && ty == I64 && self.range(last).fits(I32) => vec![self.convert(last, I32)],
            Eq | Ne | Lt | Le => {
                let sides = [self.comparable(args[0], last), self.comparable(last, args[0])];
                self.whole_operands(&sides, whole_types(half))?
            }
            _ => {
                let range = self.range_of(prim, args, ty)?;
                let &narrow = whole_types(half).iter().find(|&&narrow| range.fits(narrow))?;
                let low = self.low_result(prim, args, half)?;
                let whole = self.as_whole(low, narrow, range);
                return Some(self.convert(whole, ty));
            }
        };
        Some(self.prim(prim, &narrow))
    }

    /// A value that compares with `cell` as `limit` does. A limit from further out is clamped, and so gains twins.
    fn comparable(&mut self, limit: Operand, cell: Operand) -> Operand {
        let Range { low, high } = self.range(cell);
        let beyond = Range { low: low - 1, high: high + 1 };
        let is_outer = self.level(limit) < self.level(cell) && self.in_32_bits(limit).is_none();
        if !is_outer || self.in_32_bits(cell).is_none() || !beyond.fits(I32) {
            return limit;
        }
        let raised = self.max(limit, Operand::index(beyond.low as i64));
        let clamped = self.min(raised, Operand::index(beyond.high as i64));
        let mut wide = clamped;
        while let (Some(var), Some(half)) = (wide.as_var(), self.half_of(self.ty(wide))) {
            wide = self.emit(Convert(half), &[wide]).into();
            self.low_halves.insert(var, wide);
        }
        clamped
    }

    pub(super) fn note_low_half(&mut self, result: Var, prim: Prim, args: &[Operand]) {
        let (from, Some(half)) = (self.ty(args[0]), self.half_of(self.ty(result))) else { return };
        let low = match prim {
            Convert(_) if from.is_float() => None,
            Convert(_) if from.bits() <= half.bits() => Some(self.convert(args[0], half)),
            Convert(_) => self.low_half(args[0]).filter(|&low| self.ty(low) == half),
            _ => self.low_result(prim, args, half),
        };
        let level = self.level(result);
        if let Some(low) = low.filter(|&low| self.level(low) <= level) {
            self.low_halves.insert(result, low);
        }
    }
}
