//! The elementwise methods of arrays and expressions, with NumPy 2's types.

use raido_ir::Math::*;

use super::Operation::{self, *};
use crate::{DType, Expr, Value};

/// Methods that each apply one operation to `self` and their arguments.
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) = $operation:expr;)*) => {
        shared_methods! {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(&self $(, $operand: impl Into<Expr>)*) -> Expr {
                Expr::apply($operation, [self.lazy() $(, $operand.into())*])
            }
        )*}
    };
}

operations! {
    /// Division that rounds towards negative infinity. `%` gives its remainder, and `/` always a float.
    floor_div(divisor) = FloorDivide;
    /// Division that rounds towards zero.
    trunc_div(divisor) = Quotient;
    /// The remainder of [`Self::trunc_div`], which has the sign of the dividend.
    fmod(divisor) = Remainder;
    abs() = Abs;
    /// The square of the magnitude.
    abs_squared() = AbsSquared;
    /// -1, 0, 1 or NaN; for a complex number, its direction.
    sign() = Sign;
    square() = Square;
    recip() = Reciprocal;
    /// `self * factor + addend`, rounded once.
    mul_add(factor, addend) = MultiplyAdd;
    /// The lesser of each pair, or NaN if either is.
    minimum(other) = Minimum;
    /// The greater of each pair, or NaN if either is.
    maximum(other) = Maximum;
    /// The lesser of each pair, where a number beats NaN.
    fmin(other) = MinimumNumber;
    /// The greater of each pair, where a number beats NaN.
    fmax(other) = MaximumNumber;
    floor() = Floor;
    ceil() = Ceil;
    trunc() = Trunc;
    /// To the nearest integer, halves to the even one.
    round() = Round;
    /// To the nearest integer, halves away from zero.
    round_away() = RoundAway;
    /// What [`Self::trunc`] takes away.
    fract() = Fract;
    copysign(sign) = CopySign;
    next_after(towards) = Math(NextAfter);
    /// `self` times two to an integer power.
    ldexp(exponent) = Math(Ldexp);
    /// The binary exponent, as a float.
    logb() = Logb;
    sqrt() = Sqrt;
    /// The reciprocal of the square root.
    rsqrt() = ReciprocalSqrt;
    cbrt() = Math(Cbrt);
    hypot(other) = Math(Hypot);
    exp() = Math(Exp);
    exp2() = Math(Exp2);
    exp10() = Exp10;
    /// `exp(self) - 1`, accurate near zero.
    expm1() = Math(Expm1);
    /// The natural logarithm.
    log() = Math(Log);
    log2() = Math(Log2);
    log10() = Math(Log10);
    /// `log(1 + self)`, accurate near zero.
    log1p() = Math(Log1p);
    /// `log(exp(self) + exp(other))`, without overflow.
    log_add_exp(other) = LogAddExp;
    sin() = Math(Sin);
    cos() = Math(Cos);
    tan() = Math(Tan);
    asin() = Math(Asin);
    acos() = Math(Acos);
    atan() = Math(Atan);
    /// The angle of the point `(x, self)`.
    atan2(x) = Math(Atan2);
    sinh() = Math(Sinh);
    cosh() = Math(Cosh);
    tanh() = Math(Tanh);
    asinh() = Math(Asinh);
    acosh() = Math(Acosh);
    atanh() = Math(Atanh);
    /// `sin(πx) / πx`.
    sinc() = Sinc;
    erf() = Math(Erf);
    erfc() = Math(Erfc);
    gamma() = Math(Gamma);
    log_gamma() = Math(LogGamma);
    conj() = Conjugate;
    /// The argument of a complex number.
    angle() = Angle;
    /// The complex numbers with these real parts.
    complex(imag) = Complex;
    eq(other) = Equal;
    ne(other) = NotEqual;
    lt(other) = Less;
    le(other) = LessEqual;
    is_nan() = IsNan;
    is_infinite() = IsInfinite;
    is_finite() = IsFinite;
    sign_bit() = SignBit;
    /// `if_true` where `self` is true and `if_false` elsewhere. Only the chosen one's mask counts.
    choose(if_true, if_false) = Choose;
    /// Booleans that are true where a cell is masked, and never masked themselves.
    is_masked() = Mask;
    /// The same cells, masked too where `condition` is true or masked.
    masked_where(condition) = MaskWhere;
    /// The same cells, with `fill` in place of the masked ones.
    filled(fill) = Fill;
}

shared_methods! {
    pub fn gt(&self, other: impl Into<Expr>) -> Expr {
        other.into().lt(self)
    }

    pub fn ge(&self, other: impl Into<Expr>) -> Expr {
        other.into().le(self)
    }

    /// A negative integer power of an integer is an error.
    pub fn pow(&self, exponent: impl Into<Expr>) -> Expr {
        let exponent = exponent.into();
        let is_inexact = self.term().is_ok_and(|base| base.dtype.is_inexact());
        let is_complex = self.term().is_ok_and(|base| base.dtype.is_complex());
        match exponent.term().ok().and_then(|term| term.as_weak()) {
            Some(Value::Int(2) | Value::Float(2.0)) if is_inexact => self.square(),
            // Products are exact where the logarithm is not.
            Some(Value::Int(1)) if is_complex => self.lazy(),
            Some(Value::Int(power @ 3..100)) if is_complex => {
                let even = self.pow(power as i64 / 2).square();
                if power % 2 == 0 { even } else { even * self }
            }
            _ => Expr::apply(Operation::Power, [self.lazy(), exponent]),
        }
    }

    /// Held between two bounds.
    pub fn clip(&self, low: impl Into<Expr>, high: impl Into<Expr>) -> Expr {
        self.maximum(low).minimum(high)
    }

    /// Whether `|self - other| <= absolute + relative * |other|`, or both are the same infinity.
    pub fn is_close(&self, other: impl Into<Expr>, relative: f64, absolute: f64) -> Expr {
        let other = other.into();
        // Integers become floats first, so that their difference cannot wrap.
        let (ours, theirs) = (self * 1.0, &other * 1.0);
        let is_near = (ours - &theirs).abs().le(theirs.abs() * relative + absolute);
        is_near & other.is_finite() | self.eq(&other)
    }

    /// Whether both are other than zero, by Kleene's logic.
    pub fn logical_and(&self, other: impl Into<Expr>) -> Expr {
        self.lazy().cast(DType::Bool) & other.into().cast(DType::Bool)
    }

    /// Whether either is other than zero, by Kleene's logic.
    pub fn logical_or(&self, other: impl Into<Expr>) -> Expr {
        self.lazy().cast(DType::Bool) | other.into().cast(DType::Bool)
    }

    pub fn logical_not(&self) -> Expr {
        !self.lazy().cast(DType::Bool)
    }

    pub fn to_radians(&self) -> Expr {
        self * 1f64.to_radians()
    }

    pub fn to_degrees(&self) -> Expr {
        self * 1f64.to_degrees()
    }

    /// The same cells, with NaNs and infinities masked.
    pub fn masked_invalid(&self) -> Expr {
        self.masked_where(!self.is_finite())
    }
}
