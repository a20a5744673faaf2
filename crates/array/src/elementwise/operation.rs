//! The elementwise operations, and the types that each takes and gives. No rule here converts an operand.

use raido_ir::{Math, Prim, ScalarType};

use crate::DType::{self, Bool, Complex64, Complex128, F32, F64, I64, U64};
use crate::kernel::CellFunction;

/// A function of one cell from each operand. Its result is masked where any of those is, except as noted.
///
/// Integers wrap. An integer zero divisor is an error, unless the result is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    /// Of floats and complex numbers.
    Divide,
    /// Rounds towards negative infinity.
    FloorDivide,
    /// Rounds towards zero.
    Quotient,
    /// The remainder of `FloorDivide`, which has the sign of the divisor.
    Modulo,
    /// The remainder of `Quotient`, which has the sign of the dividend.
    Remainder,
    /// A negative integer exponent is an error.
    Power,
    /// A negative integer exponent gives zero, unless the base is 1 or -1.
    TruncatedPower,
    Negate,
    Abs,
    /// The square of the magnitude.
    AbsSquared,
    Sign,
    Square,
    Reciprocal,
    /// `a * b + c`, rounded once.
    MultiplyAdd,
    /// Gives NaN if either operand is NaN, as does `Maximum`.
    Minimum,
    Maximum,
    /// Prefers a number to NaN, as does `MaximumNumber`.
    MinimumNumber,
    MaximumNumber,
    Floor,
    Ceil,
    Trunc,
    /// Halves go to the even neighbour.
    Round,
    /// Halves go away from zero.
    RoundAway,
    /// What `Trunc` takes away.
    Fract,
    CopySign,
    Sqrt,
    ReciprocalSqrt,
    Exp10,
    /// The exponent of a float, as C's `logb` gives it.
    Logb,
    /// `log(exp(a) + exp(b))`, without overflow.
    LogAddExp,
    /// `sin(πx) / πx`.
    Sinc,
    /// An elementary function. The second operand of `Ldexp` is an `i32`.
    Math(Math),
    Conjugate,
    /// The argument of a complex number.
    Angle,
    /// The complex number with two floats as its parts.
    Complex,
    /// Comparisons also take an `i64` with a `u64`. Complex numbers are ordered by real part first.
    Equal,
    NotEqual,
    Less,
    LessEqual,
    IsNan,
    IsInfinite,
    IsFinite,
    SignBit,
    /// On booleans it is false where either is false, though the other be masked.
    And,
    /// On booleans it is true where either is true, though the other be masked.
    Or,
    Xor,
    Not,
    /// A count that is negative, or not below the width, shifts every bit out.
    ShiftLeft,
    ShiftRight,
    /// The second operand where a boolean first is true, and else the third. The other's mask does not count.
    Choose,
    /// The first operand, masked too where a boolean second is true.
    MaskWhere,
    /// The first operand, or the second where that is masked.
    Fill,
    Cast(DType),
    Real,
    Imag,
    /// The operand without its mask.
    Values,
    /// Whether the operand is masked.
    Mask,
    /// Takes an index, an extent and the number of its axis. Gives the index from the start, or fails.
    CheckIndex,
    /// A function that is defined elsewhere, with the type of its result.
    Call(&'static CellFunction, DType),
}

use Operation::*;

impl Operation {
    /// The type of its result, or `None` if it does not take operands of these types.
    #[inline]
    pub fn result_type(self, operands: &[DType]) -> Option<DType> {
        match (self, operands) {
            (Call(_, result), _) => Some(result),
            (Choose, &[Bool, a, b]) if a == b => Some(a),
            (MaskWhere, &[a, Bool]) => Some(a),
            (Math(Math::Ldexp), &[a, DType::I32]) if a.is_float() => Some(a),
            (Equal | NotEqual | Less | LessEqual, [I64, U64] | [U64, I64]) => Some(Bool),
            (_, &[a, ref others @ ..]) if operands.len() == self.arity() && others.iter().all(|&other| other == a) => {
                self.takes(a).then(|| self.gives(a))
            }
            _ => None,
        }
    }

    fn arity(self) -> usize {
        match self {
            MultiplyAdd | Choose | CheckIndex => 3,
            Add | Subtract | Multiply | Divide | FloorDivide | Quotient | Modulo | Remainder | Power => 2,
            TruncatedPower | Minimum | Maximum | MinimumNumber | MaximumNumber | CopySign | LogAddExp | Complex => 2,
            Equal | NotEqual | Less | LessEqual | And | Or | Xor | ShiftLeft | ShiftRight | MaskWhere | Fill => 2,
            Math(function) => function.arity(),
            _ => 1,
        }
    }

    /// Whether it takes operands that are all of one type.
    fn takes(self, dtype: DType) -> bool {
        use raido_ir::Math::*;
        match self {
            Add | Subtract | Multiply | Power | TruncatedPower | Negate | AbsSquared | Sign | Square => dtype != Bool,
            FloorDivide | Quotient | Modulo | Remainder | MultiplyAdd => dtype.is_integer() || dtype.is_float(),
            Reciprocal => dtype != Bool,
            Divide | Sqrt | ReciprocalSqrt | Exp10 | Sinc | Angle => dtype.is_inexact(),
            Math(Exp | Exp2 | Expm1 | Log | Log2 | Log10 | Log1p | Pow | Sin | Cos | Tan) => dtype.is_inexact(),
            Math(Sinh | Cosh | Tanh | Asin | Acos | Atan | Asinh | Acosh | Atanh) => dtype.is_inexact(),
            Math(Ldexp) | Choose | MaskWhere => false,
            Math(_) | CopySign | Logb | LogAddExp => dtype.is_float(),
            Complex => matches!(dtype, F32 | F64),
            SignBit => !dtype.is_complex(),
            And | Or | Xor | Not => !dtype.is_inexact(),
            ShiftLeft | ShiftRight => dtype.is_integer(),
            CheckIndex => dtype == I64,
            _ => true,
        }
    }

    fn gives(self, dtype: DType) -> DType {
        match self {
            Equal | NotEqual | Less | LessEqual | IsNan | IsInfinite | IsFinite | SignBit | Mask => Bool,
            Abs | AbsSquared | Angle | Real | Imag => dtype.real(),
            Complex if dtype == F32 => Complex64,
            Complex => Complex128,
            Cast(to) => to,
            _ => dtype,
        }
    }

    /// The scalar operation that it is on a real type that it takes, if it is just one.
    #[inline]
    pub(crate) fn prim(self, ty: ScalarType) -> Option<Prim> {
        Some(match self {
            Add => Prim::Add,
            Subtract => Prim::Sub,
            Multiply => Prim::Mul,
            Divide => Prim::Div,
            Remainder => Prim::Rem,
            Negate => Prim::Neg,
            Equal => Prim::Eq,
            NotEqual => Prim::Ne,
            Less => Prim::Lt,
            LessEqual => Prim::Le,
            And => Prim::And,
            Or => Prim::Or,
            Xor => Prim::Xor,
            Not => Prim::Not,
            Sqrt => Prim::Sqrt,
            CopySign => Prim::CopySign,
            Math(function) => Prim::Math(function),
            Cast(to) if !to.is_complex() => Prim::Convert(to.part()),
            Abs if ty.is_float() || ty.is_signed() => Prim::Abs,
            MinimumNumber if ty != ScalarType::Bool => Prim::Min,
            MaximumNumber if ty != ScalarType::Bool => Prim::Max,
            Minimum if ty.is_integer() => Prim::Min,
            Maximum if ty.is_integer() => Prim::Max,
            FloorDivide if ty.is_integer() => Prim::Div,
            Quotient if ty.is_integer() => Prim::Quot,
            Modulo if ty.is_integer() => Prim::Mod,
            Floor if ty.is_float() => Prim::Floor,
            Ceil if ty.is_float() => Prim::Ceil,
            Trunc if ty.is_float() => Prim::Trunc,
            Round if ty.is_float() => Prim::Round,
            _ => return None,
        })
    }

    /// Whether it checks its operands, given the type of its result.
    pub(crate) fn can_fail(self, result: DType) -> bool {
        match self {
            FloorDivide | Quotient | Modulo | Remainder | Reciprocal | Power => result.is_integer(),
            CheckIndex | Call(..) => true,
            _ => false,
        }
    }

    /// Whether an array's cells can be written through it.
    pub(crate) fn is_view(self) -> bool {
        matches!(self, Cast(_) | Real | Imag | Values | Mask)
    }
}
