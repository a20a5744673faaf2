//! The values of scalar operations: what the evaluator computes and constant folding relies on.

use std::cmp::Ordering;

use crate::{Prim, Scalar, ScalarType, maths};

/// The value of `prim` on `args`. Operands that [`Prim::result_type`] refuses are the caller's fault, and panic.
pub fn apply(prim: Prim, args: &[Scalar]) -> Scalar {
    let first = args[0];
    match prim {
        Prim::Select => args[if first.bits() != 0 { 1 } else { 2 }],
        Prim::Bitcast(to) => Scalar::from_bits(to, first.bits()),
        Prim::Convert(to) => match first.as_float() {
            Some(value) => Scalar::from_float(to, value),
            None => Scalar::from_int(to, integer(first)),
        },
        Prim::Eq => (compare(first, args[1]) == Some(Ordering::Equal)).into(),
        Prim::Ne => (compare(first, args[1]) != Some(Ordering::Equal)).into(),
        Prim::Lt => compare(first, args[1]).is_some_and(Ordering::is_lt).into(),
        Prim::Le => compare(first, args[1]).is_some_and(Ordering::is_le).into(),
        _ => match first.ty() {
            ScalarType::F32 => on_f32(prim, args),
            ScalarType::F64 => on_f64(prim, args),
            ScalarType::F16 | ScalarType::BF16 => through_f32(prim, args),
            _ => on_integers(prim, args),
        },
    }
}

fn integer(value: Scalar) -> i128 {
    value.as_int().expect("the operand is an integer or a boolean")
}

fn compare(a: Scalar, b: Scalar) -> Option<Ordering> {
    match (a.as_float(), b.as_float()) {
        (Some(a), Some(b)) => a.partial_cmp(&b),
        _ => Some(integer(a).cmp(&integer(b))),
    }
}

/// Works on exact values, and wraps at the end.
fn on_integers(prim: Prim, args: &[Scalar]) -> Scalar {
    let ty = args[0].ty();
    let width = ty.bits();
    let bits = args[0].bits();
    let a = integer(args[0]);
    let b = args.get(1).copied().map_or(0, integer);
    let shift = b as u32 % width;
    let exact = match prim {
        Prim::Add => a + b,
        Prim::Sub => a - b,
        Prim::Mul => a.wrapping_mul(b),
        Prim::Div | Prim::Mod | Prim::Quot | Prim::Rem if b == 0 => 0,
        Prim::Div => floor_div(a, b),
        Prim::Mod => a - floor_div(a, b) * b,
        Prim::Quot => a / b,
        Prim::Rem => a % b,
        Prim::IntPow => wrapping_pow(a, b),
        Prim::Neg => -a,
        Prim::Abs => a.abs(),
        Prim::Min => a.min(b),
        Prim::Max => a.max(b),
        Prim::And => a & b,
        Prim::Or => a | b,
        Prim::Xor => a ^ b,
        Prim::Not => !a,
        Prim::Shl => a << shift,
        Prim::Shr => a >> shift,
        Prim::MulHi => a.wrapping_mul(b) >> width,
        Prim::PopCount => return bits.count_ones().cast_signed().into(),
        Prim::Clz => return (bits.leading_zeros() - (64 - width)).cast_signed().into(),
        Prim::Ctz => return bits.trailing_zeros().min(width).cast_signed().into(),
        _ => panic!("{prim:?} does not take {ty}"),
    };
    Scalar::from_bits(ty, exact as u64)
}

fn floor_div(a: i128, b: i128) -> i128 {
    (a * b.signum()).div_euclid(b.abs())
}

fn wrapping_pow(base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let mut power = 1i128;
    let mut square = base;
    let mut rest = exponent.unsigned_abs();
    while rest != 0 {
        if rest & 1 == 1 {
            power = power.wrapping_mul(square);
        }
        square = square.wrapping_mul(square);
        rest >>= 1;
    }
    power
}

macro_rules! on_floats {
    ($name:ident, $float:ty) => {
        fn $name(prim: Prim, args: &[Scalar]) -> Scalar {
            let arg = |at: usize| <$float>::from_bits(args[at].bits() as _);
            let a = arg(0);
            Scalar::from(match prim {
                Prim::Add => a + arg(1),
                Prim::Sub => a - arg(1),
                Prim::Mul => a * arg(1),
                Prim::Div => a / arg(1),
                Prim::Rem => a % arg(1),
                Prim::Mod => {
                    let (remainder, divisor) = (a % arg(1), arg(1));
                    let opposed = remainder != 0.0 && (remainder < 0.0) != (divisor < 0.0);
                    if opposed { remainder + divisor } else { remainder }
                }
                Prim::Neg => -a,
                Prim::Abs => a.abs(),
                Prim::Min => arg(usize::from(arg(1) < a || a.is_nan())),
                Prim::Max => arg(usize::from(arg(1) > a || a.is_nan())),
                Prim::Sqrt => a.sqrt(),
                Prim::Floor => a.floor(),
                Prim::Ceil => a.ceil(),
                Prim::Trunc => a.trunc(),
                Prim::Round => a.round_ties_even(),
                Prim::Fma => a.mul_add(arg(1), arg(2)),
                Prim::CopySign => a.copysign(arg(1)),
                Prim::Math(function) => return maths::value(function, args),
                Prim::Libm(function) => return maths::libm::call(function, args),
                _ => panic!("{prim:?} does not take {}", args[0].ty()),
            })
        }
    };
}

on_floats!(on_f32, f32);
on_floats!(on_f64, f64);

fn through_f32(prim: Prim, args: &[Scalar]) -> Scalar {
    let mut wide = [args[0]; 3];
    for (slot, &arg) in wide.iter_mut().zip(args) {
        *slot = arg.as_float().map_or(arg, |value| Scalar::from_float(ScalarType::F32, value));
    }
    apply(Prim::Convert(args[0].ty()), &[on_f32(prim, &wide[..args.len()])])
}

#[cfg(test)]
mod tests {
    use super::apply;
    use crate::Prim::{self, *};
    use crate::ScalarType::{self, *};
    use crate::{Math, Scalar};

    fn on_integers(prim: Prim, ty: ScalarType, args: &[i128]) -> i128 {
        let args: Vec<_> = args.iter().map(|&arg| Scalar::from_int(ty, arg)).collect();
        apply(prim, &args).as_int().unwrap()
    }

    #[test]
    fn integer_operations_are_total_and_wrap() {
        let (min, max) = (i64::MIN.into(), u64::MAX.into());
        let cases: &[(Prim, ScalarType, &[i128], i128)] = &[
            (Add, I8, &[127, 1], -128),
            (Mul, U64, &[max, max], 1),
            (MulHi, U64, &[max, max], max - 1),
            (MulHi, I8, &[-128, 3], -2),
            (Div, I32, &[-7, 2], -4),
            (Div, I32, &[7, -2], -4),
            (Div, I64, &[min, -1], min),
            (Div, U8, &[7, 0], 0),
            (Mod, I32, &[-7, 2], 1),
            (Mod, I32, &[7, -2], -1),
            (Mod, I32, &[7, 0], 0),
            (Quot, I32, &[-7, 2], -3),
            (Rem, I32, &[-7, 2], -1),
            (IntPow, U8, &[3, 6], 217),
            (IntPow, I32, &[0, 0], 1),
            (IntPow, I32, &[2, -1], 0),
            (IntPow, I32, &[-1, -3], -1),
            (Abs, I64, &[min], min),
            (Max, U64, &[max, 1], max),
            (Not, Bool, &[1], 0),
            (Shl, I8, &[1, -1], -128),
            (Shr, I16, &[-8, 17], -4),
            (Shr, U8, &[128, 7], 1),
            (PopCount, I8, &[-1], 8),
            (Clz, I16, &[1], 15),
            (Ctz, U8, &[0], 8),
            (Lt, Bool, &[0, 1], 1),
            (Le, I8, &[-1, 0], 1),
            (Convert(U16), I8, &[-1], 65535),
        ];
        for &(prim, ty, args, expected) in cases {
            assert_eq!(on_integers(prim, ty, args), expected, "{prim:?} {ty} {args:?}");
        }
    }

    #[test]
    fn a_long_integer_is_rounded_once() {
        for sign in [1i64, -1] {
            let just_above_a_tie = sign * ((1 << 60) + (1 << 52) + 1);
            let nearest = Scalar::from_float(BF16, (sign * ((1 << 60) + (1 << 53))) as f64);
            assert_eq!(apply(Convert(BF16), &[just_above_a_tie.into()]), nearest);
        }
    }

    #[test]
    fn float_operations_agree_in_every_width() {
        let cases: &[(Prim, &[f64], f64)] = &[
            (Mod, &[-5.5, 2.0], 0.5),
            (Mod, &[5.5, -2.0], -0.5),
            (Mod, &[-4.0, 2.0], -0.0),
            (Rem, &[-5.5, 2.0], -1.5),
            (Min, &[f64::NAN, 1.0], 1.0),
            (Max, &[1.0, f64::NAN], 1.0),
            (Min, &[0.0, -0.0], 0.0),
            (Round, &[2.5], 2.0),
            (Round, &[-0.5], -0.0),
            (Fma, &[2.0, 3.0, 1.0], 7.0),
            (CopySign, &[2.0, -0.0], -2.0),
            (Div, &[1.0, 3.0], 1.0 / 3.0),
            (Prim::Math(Math::Pow), &[3.0, 4.0], 81.0),
        ];
        for ty in [F16, BF16, F32, F64] {
            let scalar = |&value: &f64| Scalar::from_float(ty, value);
            for (prim, args, expected) in cases {
                let args: Vec<_> = args.iter().map(scalar).collect();
                assert_eq!(apply(*prim, &args), scalar(expected), "{prim:?} {args:?}");
            }
            let nans = [scalar(&f64::NAN); 2];
            assert_eq!([Eq, Ne, Lt, Le].map(|prim| apply(prim, &nans)), [false, true, false, false].map(Scalar::from));
            assert_eq!(apply(Prim::Math(Math::Ldexp), &[scalar(&3.0), 2.into()]), scalar(&12.0));
        }
    }
}
