//! Intervals of integers.

use crate::{Operand, Prim, ScalarType};

/// The integers from `low` to `high`, both included. It is empty only in code that never runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    /// Every value of an integer type or of `bool`.
    pub fn of(ty: ScalarType) -> Self {
        let (low, high) = ty.integer_range().expect("only integers have intervals");
        Self::new(low, high)
    }

    pub fn fits(self, ty: ScalarType) -> bool {
        self.meet(Self::of(ty)) == self
    }

    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    pub fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn plus(self, other: Self) -> Self {
        Self::new(self.low.saturating_add(other.low), self.high.saturating_add(other.high))
    }

    pub fn times(self, other: Self) -> Self {
        let by = |factor: i128| {
            Self::point(self.low.saturating_mul(factor)).join(Self::point(self.high.saturating_mul(factor)))
        };
        by(other.low).join(by(other.high))
    }

    /// Bounds on the integer that `prim` gives, before it wraps. `ty` is the type of its first operand.
    pub fn of_result(prim: Prim, ty: ScalarType, args: &[Operand], bounds: impl Fn(Operand) -> Self) -> Option<Self> {
        use Prim::*;
        match prim {
            _ if ty.is_float() => return None,
            Convert(ScalarType::Bool) | Eq | Ne | Lt | Le => return None,
            Convert(_) => return Some(bounds(args[0])),
            Select => return Some(bounds(args[1]).join(bounds(args[2]))),
            PopCount | Clz | Ctz => return Some(Self::new(0, ty.bits().into())),
            _ => {}
        }
        let (a, b) = (bounds(args[0]), bounds(args[args.len() - 1]));
        let up_to = |high| Self::new(0, high);
        Some(match prim {
            Add => a.plus(b),
            Sub => a.plus(b.times(Self::point(-1))),
            Mul => a.times(b),
            Min => Self::new(a.low.min(b.low), a.high.min(b.high)),
            Max => Self::new(a.low.max(b.low), a.high.max(b.high)),
            Abs => up_to(a.high.max(-a.low)),
            And => up_to([a, b].iter().filter(|side| side.low >= 0).map(|side| side.high).min()?),
            Or | Xor if a.low >= 0 && b.low >= 0 => {
                up_to((a.high.max(b.high).unsigned_abs() + 1).next_power_of_two() as i128 - 1)
            }
            Shl if b.low >= 0 && b.low <= b.high && b.high < ty.bits().into() => {
                a.times(Self::new(1 << b.low, 1 << b.high))
            }
            Shr if b.low == b.high => {
                let count = b.low.rem_euclid(ty.bits().into());
                Self::new(a.low >> count, a.high >> count)
            }
            Shr => a.join(Self::point(0)),
            Div if b.low == b.high && b.low > 0 => Self::new(a.low.div_euclid(b.low), a.high.div_euclid(b.low)),
            Quot if b.low == b.high && b.low > 0 => Self::new(a.low / b.low, a.high / b.low),
            Div | Quot if a.low >= 0 && b.low >= 0 => up_to(a.high / b.low.max(1)),
            Mod if b.low >= 0 => up_to((b.high - 1).max(0)),
            Rem if a.low >= 0 => up_to(a.high.min((b.high.max(-b.low) - 1).max(0))),
            _ => return None,
        })
    }
}
