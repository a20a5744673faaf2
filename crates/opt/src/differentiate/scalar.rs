//! The one table of scalar derivatives.
//!
//! The partial derivative of a scalar operation is a multiplication by a number, and so its own
//! transpose: applied to an operand's tangent it gives a part of the result's tangent, and applied
//! to the result's adjoint a part of the operand's adjoint.
//!
//! Every type has derivatives, of that same type. Integers follow the formulas for floats in
//! wrapping arithmetic, and booleans add by `or`. A conversion converts the derivative. Comparisons,
//! rounding and operations on the bits of an integer have the derivative zero.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use raido_ir::{Math, Operand, Prim, Scalar, ScalarType, Vars};

use super::expr::{Expr, e, select};

/// One use of a scalar operation.
pub struct Application<'a> {
    pub prim: Prim,
    pub args: &'a [Operand],
    pub result: Operand,
}

impl Application<'_> {
    /// Whether the result has a derivative in the operand at `position` that can differ from zero.
    pub fn depends_on(&self, position: usize, vars: &Vars) -> bool {
        self.partial(position, self.result, vars.type_of(self.result).elem).is_some()
    }

    /// `seed` times the derivative in the operand at `position`, as a value of the type `to`.
    pub fn partial(&self, position: usize, seed: Operand, to: ScalarType) -> Option<Expr> {
        use Prim::*;
        let x = || e(self.args[0]);
        let y = || e(self.args[1]);
        let g = e(seed);
        let float = to.is_float();
        let boolean = to == ScalarType::Bool;
        let sign = |value: Expr| e(0).below(value.clone()).convert(to) - value.below(0).convert(to);
        let split = |first_wins: bool, second_wins: Expr, g: Expr| match first_wins {
            true => select(second_wins, 0, g),
            false => select(second_wins, g, 0),
        };
        Some(match (self.prim, position) {
            (Add, _) | (Sub | Mod | Rem, 0) | (Fma, 2) => g,
            (Sub | Neg, _) => -g,
            (Mul | Fma, _) => g * self.args[1 - position],
            (Div, 0) if float => g / y(),
            (Div, _) if float && self.args[0] == Operand::Const(Scalar::from_int(to, 1)) => {
                -(g * self.result * self.result)
            }
            (Div, _) if float => -(g / y() * self.result),
            (Div | Quot, 0) => g * e(1).binary(self.prim, y()),
            (Div | Quot, _) => g * (-x()).binary(self.prim, y() * y()),
            (Mod, _) if float => -g * (x() / y()).unary(Floor),
            (Rem, _) if float => -g * (x() / y()).unary(Trunc),
            (IntPow, 0) => g * y() * x().binary(IntPow, y() - 1),
            (Abs, _) => g * sign(x()),
            (CopySign, 0) => g * sign(x()) * e(1).binary(CopySign, y()),
            (Min, _) => split(position == 0, y().below(x()) | x().binary(Ne, x()), g),
            (Max, _) => split(position == 0, x().below(y()) | x().binary(Ne, x()), g),
            (Select, 1 | 2) => split(position == 2, x(), g),
            (And, _) if boolean => g & self.args[1 - position],
            (Or | Xor | Not, _) if boolean => g,
            (Shl, 0) => g.binary(Shl, y()),
            (Sqrt, _) => g / (e(self.result) * 2),
            (Convert(_), _) => g.convert(to),
            (Bitcast(_), _) => g.unary(Bitcast(to)),
            (Math(function) | Libm(function), _) => return self.elementary(function, position, g, to),
            _ => return None,
        })
    }

    fn elementary(&self, function: Math, position: usize, g: Expr, ty: ScalarType) -> Option<Expr> {
        use Math::*;
        let x = || e(self.args[0]);
        let y = || e(self.args[1]);
        let result = || e(self.result);
        let root = |value: Expr| value.unary(Prim::Sqrt);
        let hypot = |first: Expr, second: Expr| first.binary(Prim::Math(Hypot), second);
        let one = e(Operand::Const(Scalar::from_int(ty, 1)));
        Some(match (function, position) {
            (Exp, _) => g * result(),
            (Exp2, _) => g * result() * LN_2,
            (Expm1, _) => g * x().math(Exp),
            (Log, _) => g / x(),
            (Log2, _) => g / (x() * LN_2),
            (Log10, _) => g / (x() * LN_10),
            (Log1p, _) => g / (x() + 1),
            // The selects give zero, and not NaN, for x⁰ at zero and for 0ʸ.
            (Pow, 0) => g * y() * x().binary(Prim::Math(Pow), select(y().equals(0), one, y() - 1)),
            (Pow, _) => g * result() * select(e(0).below(x()), x(), one).math(Log),
            (Cbrt, _) => g / (result() * result() * 3),
            (Hypot, _) => g * self.args[position] / result(),
            (Sin, _) => g * x().math(Cos),
            (Cos, _) => -g * x().math(Sin),
            (Tan, _) => g * (result() * result() + 1),
            (SinPi, _) => g * x().math(CosPi) * PI,
            (CosPi, _) => -g * x().math(SinPi) * PI,
            (TanPi, _) => g * (result() * result() + 1) * PI,
            (Asin, _) => g / root((e(1) - x()) * (x() + 1)),
            (Acos, _) => -g / root((e(1) - x()) * (x() + 1)),
            (Atan, _) => g / (x() * x() + 1),
            (Atan2, 0) => g * y() / (x() * x() + y() * y()),
            (Atan2, _) => -g * x() / (x() * x() + y() * y()),
            (Sinh, _) => g * x().math(Cosh),
            (Cosh, _) => g * x().math(Sinh),
            (Tanh, _) => g * (e(1) - result() * result()),
            (Asinh, _) => g / hypot(x(), one),
            (Acosh, _) => g / (root(x() - 1) * root(x() + 1)),
            (Atanh, _) => g / ((e(1) - x()) * (x() + 1)),
            (Erf, _) => g * (-x() * x()).math(Exp) * FRAC_2_SQRT_PI,
            (Erfc, _) => -g * (-x() * x()).math(Exp) * FRAC_2_SQRT_PI,
            (Gamma, _) => g * result() * digamma(x()),
            (LogGamma, _) => g * digamma(x()),
            (NextAfter, 0) => g,
            (Ldexp, 0) => g.binary(Prim::Math(Ldexp), y()),
            (NextAfter | Ldexp, _) => return None,
        })
    }
}

/// ψ, the derivative of `ln Γ`.
///
/// Reflection, `ψ(x) = ψ(1 - x) - π / tan(πx)`, leaves `z ≥ ½`; the recurrence
/// `ψ(z) = ψ(z + 1) - 1/z` moves to `w > 10`; and there `ψ(w) ≈ ln w - 1/2w - Σ B₂ₖ / (2k w²ᵏ)` is
/// good to sixteen digits. Being a formula, it has derivatives in its turn.
fn digamma(x: Expr) -> Expr {
    const SHIFT: i32 = 10;
    const SERIES: [f64; 7] = [1. / 12., -1. / 120., 1. / 252., -1. / 240., 1. / 132., -691. / 32760., 1. / 12.];
    let reflected = || x.clone().below(0.5);
    let z = || select(reflected(), e(1) - x.clone(), x.clone());
    let w = || z() + SHIFT;
    let [lower @ .., highest] = SERIES;
    let over_square = |value: Expr| value / (w() * w());
    let series = lower.iter().rfold(over_square(e(highest)), |tail, &coefficient| over_square(tail + coefficient));
    let series = (0..SHIFT).fold(series, |sum, step| sum + e(1) / (z() + step));
    let pole = e(PI) / select(reflected(), x.clone(), 0.25).math(Math::TanPi);
    w().math(Math::Log) - e(0.5) / w() - series - select(reflected(), pole, 0)
}
