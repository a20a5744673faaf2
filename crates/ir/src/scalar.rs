//! Scalar types and their values.

use half::{bf16, f16};

/// The type of one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ScalarType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

use ScalarType::*;

impl ScalarType {
    pub const ALL: [Self; 13] = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64];

    pub fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// The size of a stored cell. A boolean is a byte that holds 0 or 1.
    pub fn bytes(self) -> usize {
        match self {
            Bool | I8 | U8 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, I8 | I16 | I32 | I64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, U8 | U16 | U32 | U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// The least and greatest values of an integer type, or of `bool` as 0 and 1.
    pub fn integer_range(self) -> Option<(i128, i128)> {
        match self {
            Bool => Some((0, 1)),
            I8 | I16 | I32 | I64 => Some((-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1)),
            U8 | U16 | U32 | U64 => Some((0, (1 << self.bits()) - 1)),
            F16 | BF16 | F32 | F64 => None,
        }
    }
}

impl std::fmt::Display for ScalarType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// One cell. Equality compares bits, so a NaN equals itself and the two zeros differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scalar {
    ty: ScalarType,
    bits: u64,
}

impl Scalar {
    pub const TRUE: Self = Self { ty: Bool, bits: 1 };
    pub const FALSE: Self = Self { ty: Bool, bits: 0 };

    /// The value that is stored as the low bits of `bits`.
    pub fn from_bits(ty: ScalarType, bits: u64) -> Self {
        let mask = if ty == Bool { 1 } else { u64::MAX >> (64 - ty.bits()) };
        Self { ty, bits: bits & mask }
    }

    /// `value` as a `ty`: wrapped for an integer, rounded for a float, "is not zero" for a boolean.
    pub fn from_int(ty: ScalarType, value: i128) -> Self {
        match ty {
            Bool => (value != 0).into(),
            F32 => (value as f32).into(),
            F64 => (value as f64).into(),
            F16 | BF16 => Self::from_float(ty, integer_to_odd(value)),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// `value` as a `ty`: rounded for a float, "is not zero" for a boolean. For an integer it is
    /// truncated to an `i64` (a `u64` for that type), saturating with NaN as zero, and then wrapped.
    pub fn from_float(ty: ScalarType, value: f64) -> Self {
        match ty {
            Bool => (value != 0.0).into(),
            F16 => Self::from_bits(ty, f16::from_f32(round_to_odd(value)).to_bits().into()),
            BF16 => Self::from_bits(ty, bf16::from_f32(round_to_odd(value)).to_bits().into()),
            F32 => (value as f32).into(),
            F64 => value.into(),
            U64 if value >= 0.0 => Self::from_bits(ty, value as u64),
            _ => Self::from_bits(ty, value as i64 as u64),
        }
    }

    pub fn zero(ty: ScalarType) -> Self {
        Self::from_bits(ty, 0)
    }

    pub fn ty(self) -> ScalarType {
        self.ty
    }

    /// The stored bits, zero-extended.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer, or of a boolean as 0 or 1.
    pub fn as_int(self) -> Option<i128> {
        let unused = 64 - self.ty.bits();
        match self.ty {
            ty if ty.is_float() => None,
            ty if ty.is_signed() => Some((((self.bits << unused) as i64) >> unused).into()),
            _ => Some(self.bits.into()),
        }
    }

    /// The exact value of a float.
    pub fn as_float(self) -> Option<f64> {
        match self.ty {
            F16 => Some(f16::from_bits(self.bits as u16).to_f64()),
            BF16 => Some(bf16::from_bits(self.bits as u16).to_f64()),
            F32 => Some(f32::from_bits(self.bits as u32).into()),
            F64 => Some(f64::from_bits(self.bits)),
            _ => None,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.ty == Bool).then_some(self.bits != 0)
    }
}

/// Narrows so that a second rounding, to a 16-bit float, gives what one direct rounding would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let rounded_away = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(rounded_away)) | 1)
}

/// The same for an integer, whose low bits beyond 2^53 count only by whether any is set.
fn integer_to_odd(value: i128) -> f64 {
    let low = if value.unsigned_abs() >> 53 == 0 { 0 } else { 0x7ff };
    ((value | ((value & low) + low)) & !low) as f64
}

macro_rules! scalar_from {
    ($($rust:ty => $ty:ident by $bits:expr;)*) => {$(
        impl From<$rust> for Scalar {
            fn from(value: $rust) -> Self {
                Self::from_bits($ty, $bits(value) as u64)
            }
        }
    )*};
}

scalar_from! {
    bool => Bool by u64::from;
    i32 => I32 by i64::from;
    i64 => I64 by i64::cast_unsigned;
    u32 => U32 by u64::from;
    u64 => U64 by u64::cast_signed;
    f32 => F32 by f32::to_bits;
    f64 => F64 by f64::to_bits;
}
