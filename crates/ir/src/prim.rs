//! The table of scalar operations: their names, types and rough costs.
//!
//! Every one is total and pure, so it can be computed early, twice or not at all. A front end that
//! wants an error for a zero divisor puts a check first. `f16` and `bf16` arithmetic is done in
//! `f32` and rounded after each operation. [`crate::apply`] gives the values.

use crate::Scalar;
use crate::ScalarType::{self, Bool, I32};

/// Defines an enum with the names that its variants have in the text form.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* } $($extra:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$doc])* $variant,)* $($extra)* }

        impl $name {
            /// The variants that have no parameter, with their names.
            pub const NAMED: &[(Self, &str)] = &[$((Self::$variant, $text)),*];
        }
    };
}

named_enum! {
    /// A scalar operation. Its operands have one type, except where noted.
    Prim {
        /// Integers wrap, here and below.
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// Integers round towards negative infinity. An integer divided by zero is zero.
        Div = "div",
        /// Has the sign of the divisor, for floats too. An integer modulo zero is zero.
        Mod = "mod",
        /// Integer division that rounds towards zero; zero for a zero divisor.
        Quot = "quot",
        /// The remainder of `Quot`, and C's `fmod` for floats.
        Rem = "rem",
        /// Integer power. A negative exponent gives zero, unless the base is 1 or -1.
        IntPow = "ipow",
        Neg = "neg",
        Abs = "abs",
        /// For floats `b < a || a != a ? b : a`, so that a NaN loses to a number.
        Min = "min",
        /// For floats `b > a || a != a ? b : a`.
        Max = "max",
        /// On integers and booleans, as are `Or`, `Xor` and `Not`.
        And = "and",
        Or = "or",
        Xor = "xor",
        Not = "not",
        /// The count is taken modulo the width.
        Shl = "shl",
        /// Arithmetic for signed types. The count is taken modulo the width.
        Shr = "shr",
        /// The high half of the double-width product.
        MulHi = "mul_hi",
        /// Gives an `i32`, as do `Clz` and `Ctz`.
        PopCount = "popcount",
        Clz = "clz",
        Ctz = "ctz",
        Eq = "eq",
        Ne = "ne",
        /// `false` is less than `true`.
        Lt = "lt",
        Le = "le",
        /// `select(condition, if_true, if_false)`.
        Select = "select",
        Sqrt = "sqrt",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        /// To the nearest integer, ties to even.
        Round = "round",
        /// `a * b + c`, rounded once.
        Fma = "fma",
        CopySign = "copysign",
    }
    /// Converts a value, as [`crate::Scalar::from_int`] and [`crate::Scalar::from_float`] do.
    Convert(ScalarType),
    /// Reads the bits as another numeric type of the same width.
    Bitcast(ScalarType),
    /// An elementary function, as [`crate::maths`] defines it for every target.
    Math(Math),
    /// The C library's `f32` or `f64` function of the same name, for the rare cases of `maths`.
    Libm(Math),
}

named_enum! {
    /// The elementary functions of floats.
    Math {
        Exp = "exp",
        Exp2 = "exp2",
        Expm1 = "expm1",
        Log = "log",
        Log2 = "log2",
        Log10 = "log10",
        Log1p = "log1p",
        Pow = "pow",
        Cbrt = "cbrt",
        Hypot = "hypot",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        SinPi = "sinpi",
        CosPi = "cospi",
        TanPi = "tanpi",
        Asin = "asin",
        Acos = "acos",
        Atan = "atan",
        Atan2 = "atan2",
        Sinh = "sinh",
        Cosh = "cosh",
        Tanh = "tanh",
        Asinh = "asinh",
        Acosh = "acosh",
        Atanh = "atanh",
        Erf = "erf",
        Erfc = "erfc",
        Gamma = "tgamma",
        LogGamma = "lgamma",
        /// For `f32` and `f64`. [`crate::Builder::prim`] spells it out for 16-bit floats.
        NextAfter = "nextafter",
        /// The second operand is an `i32`.
        Ldexp = "ldexp",
    }
}

impl Math {
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].1
    }

    pub fn arity(self) -> usize {
        match self {
            Self::Pow | Self::Hypot | Self::Atan2 | Self::NextAfter | Self::Ldexp => 2,
            _ => 1,
        }
    }
}

impl Prim {
    pub fn arity(self) -> usize {
        use Prim::*;
        match self {
            Neg | Abs | Not | PopCount | Clz | Ctz | Sqrt | Floor | Ceil | Trunc | Round => 1,
            Convert(_) | Bitcast(_) => 1,
            Select | Fma => 3,
            Math(function) | Libm(function) => function.arity(),
            _ => 2,
        }
    }

    /// The result's type, or `None` where the operation does not take such operands.
    pub fn result_type(self, operands: &[ScalarType]) -> Option<ScalarType> {
        use Prim::*;
        if operands.len() != self.arity() {
            return None;
        }
        let alike = match (self, operands) {
            (Select, [condition, rest @ ..]) => (*condition == Bool).then_some(rest)?,
            (Math(self::Math::Ldexp) | Libm(self::Math::Ldexp), [_, exponent]) => {
                (*exponent == I32).then_some(&operands[..1])?
            }
            _ => operands,
        };
        let ty = alike[0];
        let allowed = match self {
            Add | Sub | Mul | Div | Mod | Rem | Neg | Abs | Min | Max => ty != Bool,
            Quot | IntPow | Shl | Shr | MulHi | PopCount | Clz | Ctz => ty.is_integer(),
            And | Or | Xor | Not => !ty.is_float(),
            Eq | Ne | Lt | Le | Select | Convert(_) => true,
            Sqrt | Floor | Ceil | Trunc | Round | Fma | CopySign | Math(_) => ty.is_float(),
            Libm(_) => matches!(ty, ScalarType::F32 | ScalarType::F64),
            Bitcast(to) => ty != Bool && to != Bool && to.bits() == ty.bits(),
        };
        (allowed && alike.iter().all(|&other| other == ty)).then_some(match self {
            Eq | Ne | Lt | Le => Bool,
            PopCount | Clz | Ctz => I32,
            Convert(to) | Bitcast(to) => to,
            _ => ty,
        })
    }

    /// Whether the two operands can change places, the sign of a zero and a NaN's payload aside.
    pub fn is_commutative(self) -> bool {
        use Prim::*;
        matches!(self, Add | Mul | Min | Max | And | Or | Xor | MulHi | Eq | Ne)
    }

    /// The neutral element of an associative operation.
    pub fn neutral(self, ty: ScalarType) -> Scalar {
        let (low, high) = ty.integer_range().unwrap_or((0, 1));
        match self {
            Self::Add if ty.is_float() => Scalar::from_float(ty, -0.0),
            Self::Min if ty.is_float() => Scalar::from_float(ty, f64::INFINITY),
            Self::Max if ty.is_float() => Scalar::from_float(ty, f64::NEG_INFINITY),
            Self::Min => Scalar::from_int(ty, high),
            Self::Max => Scalar::from_int(ty, low),
            Self::Mul => Scalar::from_int(ty, 1),
            Self::And => Scalar::from_int(ty, -1),
            _ => Scalar::zero(ty),
        }
    }

    /// Roughly how many additions the operation is worth.
    pub fn cost(self) -> u32 {
        use Prim::*;
        match self {
            Bitcast(_) => 0,
            Div | Mod | Quot | Rem | Sqrt => 8,
            IntPow => 20,
            Math(_) => 30,
            Libm(_) => 60,
            _ => 1,
        }
    }
}
