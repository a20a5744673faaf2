//! The least and greatest value that each integer can have.

use raido_ir::Prim::{self, *};
use raido_ir::{Operand, ScalarType, Var};

use super::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    /// Of an array's extent.
    pub const EXTENT: Self = Self { low: 0, high: crate::UNKNOWN_LENGTH as i128 };

    pub fn of_type(ty: ScalarType) -> Self {
        let (low, high) = ty.integer_range().unwrap_or((i128::MIN, i128::MAX));
        Self { low, high }
    }

    pub fn fits(self, ty: ScalarType) -> bool {
        self.union(Self::of_type(ty)) == Self::of_type(ty)
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn size(self) -> i128 {
        self.high.max(-self.low)
    }

    /// Of a function that is monotonic in each operand.
    fn of_corners(a: Self, b: Self, function: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
        let points = corners.into_iter().map(|(a, b)| function(a, b).map(|value| Self { low: value, high: value }));
        points.collect::<Option<Vec<_>>>()?.into_iter().reduce(Self::union)
    }
}

impl Code {
    pub fn range(&self, operand: impl Into<Operand>) -> Range {
        let operand = operand.into();
        let known = operand.as_int().map(|value| Range { low: value, high: value });
        let known = known.or_else(|| self.ranges.get(&operand.as_var()?).copied());
        known.unwrap_or_else(|| Range::of_type(self.ty(operand)))
    }

    /// Records what holds of a variable wherever it is in scope.
    pub fn confine(&mut self, var: Var, range: Range) {
        let known = self.range(var);
        let (low, high) = (known.low.max(range.low), known.high.min(range.high));
        // An empty range is that of code that never runs.
        self.ranges.insert(var, Range { low, high: high.max(low) });
    }

    /// The range of an integer result that cannot wrap.
    pub(super) fn range_of(&self, prim: Prim, args: &[Operand], ty: ScalarType) -> Option<Range> {
        if !ty.is_integer() || args.iter().any(|&arg| self.ty(arg).is_float()) {
            return None;
        }
        let a = self.range(args[args.len().saturating_sub(2)]);
        let b = self.range(args[args.len() - 1]);
        let is_shift = b.low >= 0 && b.high < ty.bits().into();
        let range = match prim {
            Convert(_) => a,
            Select => a.union(b),
            Add => Range::of_corners(a, b, i128::checked_add)?,
            Sub => Range::of_corners(a, b, i128::checked_sub)?,
            Mul => Range::of_corners(a, b, i128::checked_mul)?,
            Min => Range::of_corners(a, b, |a, b| Some(a.min(b)))?,
            Max => Range::of_corners(a, b, |a, b| Some(a.max(b)))?,
            Div if b.low > 0 => Range::of_corners(a, b, i128::checked_div_euclid)?,
            Div => Range { low: -a.size(), high: a.size() },
            Mod => Range { low: (b.low + 1).min(0), high: (b.high - 1).max(0) },
            Shl if is_shift => Range::of_corners(a, b, |a, b| a.checked_mul(1 << b))?,
            Shr if is_shift => Range::of_corners(a, b, |a, b| Some(a >> b))?,
            Neg => Range { low: -a.high, high: -a.low },
            Abs => Range { low: 0, high: a.size() },
            And => Range { low: 0, high: [a, b].iter().filter(|side| side.low >= 0).map(|side| side.high).min()? },
            Or | Xor if a.low >= 0 && b.low >= 0 => {
                Range { low: 0, high: (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1 }
            }
            _ => return None,
        };
        range.fits(ty).then_some(range)
    }

    /// The outcome of a comparison of integers, where it is always the same.
    pub(super) fn decided(&self, prim: Prim, a: Operand, b: Operand) -> Option<bool> {
        if a == b {
            return Some(matches!(prim, Eq | Le));
        }
        let (a, b) = (self.range(a), self.range(b));
        match prim {
            Lt if a.high < b.low || a.low >= b.high => Some(a.high < b.low),
            Le if a.high <= b.low || a.low > b.high => Some(a.high <= b.low),
            Eq | Ne if a.high < b.low || b.high < a.low => Some(prim == Ne),
            _ => None,
        }
    }
}
