//! The values of elementwise operations on booleans, integers and real floats.

use std::f64::consts::{LN_2, PI};

use raido_ir::{Math, Prim, ScalarType};

use super::formula::Num;
use crate::Operation::{self, *};

pub(super) fn value<'a>(operation: Operation, operands: &[Num<'a>]) -> Num<'a> {
    let (a, b, others) = (operands[0], operands[operands.len() - 1], &operands[1..]);
    match (operation, operation.prim(a.ty())) {
        (Equal | NotEqual | Less | LessEqual, _) if a.ty() != b.ty() => compare_across_signs(operation, a, b),
        (_, Some(prim)) => a.prim(prim, others),
        (Square | AbsSquared, _) => a * a,
        (Conjugate, _) => a,
        _ if a.ty().is_float() => of_floats(operation, operands),
        _ => of_integers(operation, operands),
    }
}

/// An `i64` with a `u64`: a negative number is the lesser, and any other fits in a `u64`.
fn compare_across_signs<'a>(operation: Operation, a: Num<'a>, b: Num<'a>) -> Num<'a> {
    let unsigned = value(operation, &[a.to(ScalarType::U64), b.to(ScalarType::U64)]);
    let is_negative = if a.ty().is_signed() { a.lt(0.0) } else { b.lt(0.0) };
    let holds_if_negative = operation == NotEqual || (operation != Equal && a.ty().is_signed());
    if holds_if_negative { unsigned | is_negative } else { unsigned & !is_negative }
}

fn of_integers<'a>(operation: Operation, operands: &[Num<'a>]) -> Num<'a> {
    let (a, b, ty) = (operands[0], operands[operands.len() - 1], operands[0].ty());
    let never = a.like(0.0).to(ScalarType::Bool);
    let bits = f64::from(ty.bits());
    let is_short_shift = || !b.lt(0.0) & b.lt(bits);
    match operation {
        Minimum | MinimumNumber if ty == ScalarType::Bool => a & b,
        Maximum | MaximumNumber if ty == ScalarType::Bool => a | b,
        Power | TruncatedPower => a.with(Prim::IntPow, b),
        Reciprocal => a.like(1.0).with(Prim::Quot, a),
        MultiplyAdd => a * operands[1] + b,
        Abs | Floor | Ceil | Trunc | Round | RoundAway => a,
        Fract => a.like(0.0),
        Sign => a.gt(0.0).to(ty) - a.lt(0.0).to(ty),
        IsNan | IsInfinite => never,
        IsFinite => !never,
        SignBit => a.lt(0.0),
        ShiftRight if ty.is_signed() => a.with(Prim::Shr, is_short_shift().select(b, b.like(bits - 1.0))),
        ShiftRight => is_short_shift().select(a.with(Prim::Shr, b), a.like(0.0)),
        ShiftLeft => is_short_shift().select(a.with(Prim::Shl, b), a.like(0.0)),
        _ => unreachable!("{operation:?} does not take {ty}"),
    }
}

fn of_floats<'a>(operation: Operation, operands: &[Num<'a>]) -> Num<'a> {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let trunc = |x: Num<'a>| x.prim(Prim::Trunc, &[]);
    match operation {
        Minimum => (a.lt(b) | a.is_nan()).select(a, b),
        Maximum => (a.gt(b) | a.is_nan()).select(a, b),
        FloorDivide => floor_divide(a, b),
        Quotient => trunc(a / b),
        Modulo => {
            let remainder = a.with(Prim::Mod, b);
            remainder.eq(0.0).select(a.like(0.0).copysign(b), remainder)
        }
        Power | TruncatedPower => a.with(Prim::Math(Math::Pow), b),
        Reciprocal => 1.0 / a,
        MultiplyAdd => a.prim(Prim::Fma, &operands[1..]),
        Sign => a.is_nan().select(a, a.gt(0.0).to(a.ty()) - a.lt(0.0).to(a.ty())),
        RoundAway => (a - trunc(a)).abs().eq(0.5).select(a + a.like(0.5).copysign(a), a.prim(Prim::Round, &[])),
        Fract => a.is_infinite().select(0.0, a - trunc(a)).copysign(a),
        ReciprocalSqrt => 1.0 / a.sqrt(),
        Exp10 => a.like(10.0).with(Prim::Math(Math::Pow), a),
        Logb => logb(a),
        LogAddExp => {
            let larger = a.with(Prim::Max, b) + (-(a - b).abs()).math(Math::Exp).math(Math::Log1p);
            a.eq(b).select((a * 0.5 + b * 0.5) + LN_2, larger)
        }
        Sinc => {
            // The unused branch is kept from dividing by zero, for the sake of its derivative.
            let safe = a.eq(0.0).select(1.0, a);
            a.eq(0.0).select(1.0, safe.math(Math::SinPi) / (safe * PI))
        }
        Angle => a.like(0.0).atan2(a),
        IsNan => a.is_nan(),
        IsInfinite => a.is_infinite(),
        IsFinite => a.abs().lt(f64::INFINITY),
        SignBit => a.like(1.0).copysign(a).lt(0.0),
        _ => unreachable!("{operation:?} does not take floats"),
    }
}

/// The quotient that goes with the remainder, which `floor(a / b)` misses where the division rounds up.
fn floor_divide<'a>(a: Num<'a>, b: Num<'a>) -> Num<'a> {
    let remainder = a.with(Prim::Rem, b);
    let is_opposed = remainder.ne(0.0) & remainder.lt(0.0).ne(b.lt(0.0));
    let quotient = ((a - remainder) / b - is_opposed.to(a.ty())).prim(Prim::Round, &[]);
    b.eq(0.0).select(a / b, quotient.eq(0.0).select(a.like(0.0).copysign(a / b), quotient))
}

/// The logarithm may round up to the next integer, which the power of two then shows.
fn logb(a: Num<'_>) -> Num<'_> {
    let guess = a.abs().math(Math::Log2).prim(Prim::Floor, &[]);
    a.abs().lt(guess.math(Math::Exp2)).select(guess - 1.0, guess)
}
