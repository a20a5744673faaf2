//! The values of elementwise operations on complex numbers.
//!
//! The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions", so the sign of a
//! zero picks the side of a cut. Infinite operands may give NaN where C's Annex G gives an infinity.

use std::f64::consts::{LN_2, LN_10, PI};
use std::ops;

use raido_ir::Math::{self, *};

use super::formula::Num;
use super::real;
use crate::Operation;

#[derive(Clone, Copy)]
struct Complex<'a> {
    re: Num<'a>,
    im: Num<'a>,
}

fn complex<'a>(re: Num<'a>, im: Num<'a>) -> Complex<'a> {
    Complex { re, im }
}

/// The parts of the result, given those of the operands.
pub(super) fn value<'a>(operation: Operation, parts: &[Num<'a>]) -> Vec<Num<'a>> {
    use Operation::*;
    let (z, w) = (complex(parts[0], parts[1]), complex(parts[parts.len() - 2], parts[parts.len() - 1]));
    let each = |part| real::value(operation, &[part]);
    let result = match operation {
        Abs => return vec![z.abs()],
        AbsSquared => return vec![z.re * z.re + z.im * z.im],
        Angle => return vec![z.im.atan2(z.re)],
        Equal => return vec![z.re.eq(w.re) & z.im.eq(w.im)],
        NotEqual => return vec![z.re.ne(w.re) | z.im.ne(w.im)],
        Less | LessEqual => return vec![z.compare(operation, w)],
        IsNan | IsInfinite => return vec![each(z.re) | each(z.im)],
        IsFinite => return vec![each(z.re) & each(z.im)],
        Negate | Floor | Ceil | Trunc | Round | RoundAway | Fract => complex(each(z.re), each(z.im)),
        Add => complex(z.re + w.re, z.im + w.im),
        Subtract => complex(z.re - w.re, z.im - w.im),
        Multiply => z * w,
        Divide => z / w,
        Square => z * z,
        Reciprocal => z.real(1.0) / z,
        Conjugate => z.conj(),
        Sign => z.unless(z.is_zero(), complex(z.re / z.abs(), z.im / z.abs())),
        Minimum => z.unless(z.compare(LessEqual, w) | z.is_nan(), w),
        Maximum => z.unless(w.compare(LessEqual, z) | z.is_nan(), w),
        MinimumNumber => z.unless(z.compare(LessEqual, w) | w.is_nan(), w),
        MaximumNumber => z.unless(w.compare(LessEqual, z) | w.is_nan(), w),
        Power | TruncatedPower | Math(Pow) => z.pow(w),
        Sqrt => z.sqrt(),
        ReciprocalSqrt => z.real(1.0) / z.sqrt(),
        Exp10 => z.scale(LN_10).exp(),
        Sinc => z.real(1.0).unless(z.is_zero(), z.scale(PI).elementary(Sin) / z.scale(PI)),
        Math(function) => z.elementary(function),
        _ => unreachable!("{operation:?} does not take complex numbers"),
    };
    vec![result.re, result.im]
}

impl<'a> Complex<'a> {
    /// A real constant of the same type.
    fn real(self, value: f64) -> Self {
        complex(self.re.like(value), self.re.like(0.0))
    }

    /// Itself where `keep` holds, and `other` elsewhere.
    fn unless(self, keep: Num<'a>, other: Self) -> Self {
        complex(keep.select(self.re, other.re), keep.select(self.im, other.im))
    }

    fn scale(self, factor: f64) -> Self {
        complex(self.re * factor, self.im * factor)
    }

    fn conj(self) -> Self {
        complex(self.re, -self.im)
    }

    fn abs(self) -> Num<'a> {
        self.re.hypot(self.im)
    }

    fn is_zero(self) -> Num<'a> {
        self.re.eq(0.0) & self.im.eq(0.0)
    }

    fn is_nan(self) -> Num<'a> {
        self.re.is_nan() | self.im.is_nan()
    }

    /// By real part, and then by imaginary part.
    fn compare(self, order: Operation, other: Self) -> Num<'a> {
        let by_real = self.re.lt(other.re) & !(self.im.is_nan() | other.im.is_nan());
        by_real | self.re.eq(other.re) & real::value(order, &[self.im, other.im])
    }

    fn sqrt(self) -> Self {
        let Self { re, im } = self;
        let larger = (re.abs() * 0.5 + self.abs() * 0.5).sqrt();
        let smaller = larger.eq(0.0).select(0.0, im.abs() / larger * 0.5);
        let root = complex(smaller, larger.copysign(im)).unless(re.lt(0.0), complex(larger, smaller.copysign(im)));
        complex(im.abs(), im).unless(im.is_infinite(), root)
    }

    fn exp(self) -> Self {
        let radius = self.re.math(Exp);
        complex(radius * self.im.math(Cos), self.im.eq(0.0).select(self.im, radius * self.im.math(Sin)))
    }

    fn log(self) -> Self {
        let (a, b) = (self.re.abs(), self.im.abs());
        let (larger, smaller) = (a.lt(b).select(b, a), a.lt(b).select(a, b));
        // Near the unit circle, rounding the magnitude would lose the logarithm's leading digits.
        let near_one = ((larger - 1.0) * (larger + 1.0) + smaller * smaller).math(Log1p) * 0.5;
        complex((larger.gt(0.5) & larger.lt(2.0)).select(near_one, self.abs().math(Log)), self.im.atan2(self.re))
    }

    fn pow(self, exponent: Self) -> Self {
        let power = self.real(0.0).unless(self.is_zero() & exponent.re.gt(0.0), (exponent * self.log()).exp());
        self.real(1.0).unless(exponent.is_zero(), power)
    }

    /// A circular function from its hyperbolic twin `f`, as `-i f(iz)`.
    fn turned(self, twin: Math) -> Self {
        let value = complex(-self.im, self.re).elementary(twin);
        complex(value.im, -value.re)
    }

    fn elementary(self, function: Math) -> Self {
        let Self { re: x, im: y } = self;
        // The roots of `1 - z` and `1 + z`.
        let roots = || (complex(1.0 - x, -y).sqrt(), complex(1.0 + x, y).sqrt());
        match function {
            Exp => self.exp(),
            Exp2 => self.scale(LN_2).exp(),
            Expm1 => {
                let half_sine = (y * 0.5).math(Sin);
                complex(x.math(Expm1) * y.math(Cos) - 2.0 * half_sine * half_sine, self.exp().im)
            }
            Log => self.log(),
            Log2 => self.log().scale(1.0 / LN_2),
            Log10 => self.log().scale(1.0 / LN_10),
            Log1p => {
                let (far, near) = (complex(1.0 + x, y).log(), (x * (2.0 + x) + y * y).math(Log1p) * 0.5);
                complex(self.abs().lt(0.5).select(near, far.re), far.im)
            }
            Sinh => complex(x.math(Sinh) * y.math(Cos), y.eq(0.0).select(y, x.math(Cosh) * y.math(Sin))),
            Cosh => complex(
                x.math(Cosh) * y.math(Cos),
                y.eq(0.0).select(y * x.like(1.0).copysign(x), x.math(Sinh) * y.math(Sin)),
            ),
            Tanh => {
                let (tangent, sine) = (y.math(Tan), x.math(Sinh));
                let (secant_squared, cosine) = (1.0 + tangent * tangent, (1.0 + sine * sine).sqrt());
                let divisor = 1.0 + secant_squared * sine * sine;
                let near = complex(secant_squared * cosine * sine / divisor, tangent / divisor);
                let far = complex(x.like(1.0).copysign(x), 4.0 * tangent / secant_squared * (x.abs() * -2.0).math(Exp));
                far.unless(x.abs().gt(20.0), near)
            }
            Sin => self.turned(Sinh),
            Cos => complex(-y, x).elementary(Cosh),
            Tan => self.turned(Tanh),
            Asin => {
                let (minus, plus) = roots();
                complex(x.atan2((minus * plus).re), (minus.conj() * plus).im.math(Asinh))
            }
            Acos => {
                let (minus, plus) = roots();
                complex(2.0 * minus.re.atan2(plus.re), (plus.conj() * minus).im.math(Asinh))
            }
            Acosh => {
                let (minus, plus) = (complex(x - 1.0, y).sqrt(), complex(x + 1.0, y).sqrt());
                complex((minus.conj() * plus).re.math(Asinh), 2.0 * minus.im.atan2(plus.re))
            }
            Atanh => {
                let size = x.abs();
                let re = (4.0 * size / ((1.0 - size) * (1.0 - size) + y * y)).math(Log1p) * 0.25;
                complex(re.copysign(x), (2.0 * y).atan2((1.0 - x) * (1.0 + x) - y * y) * 0.5)
            }
            Asinh => self.turned(Asin),
            Atan => self.turned(Atanh),
            _ => unreachable!("{function:?} does not take complex numbers"),
        }
    }
}

impl ops::Mul for Complex<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        complex(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }
}

/// Smith's method, which scales by the divisor's larger part so that nothing overflows needlessly.
impl ops::Div for Complex<'_> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        // Both are turned by a quarter where that makes the divisor's real part the larger.
        let turn = |z: Self| complex(z.im, -z.re).unless(divisor.re.abs().lt(divisor.im.abs()), z);
        let (z, w) = (turn(self), turn(divisor));
        let ratio = w.im / w.re;
        let scale = w.re + w.im * ratio;
        let by_zero = complex(self.re / divisor.re.abs(), self.im / divisor.re.abs());
        by_zero.unless(divisor.is_zero(), complex((z.re + z.im * ratio) / scale, (z.im - z.re * ratio) / scale))
    }
}
