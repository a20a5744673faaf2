//! The types of cells, and how NumPy 2 combines them.

use std::fmt;

use raido_ir::ScalarType;

/// The type of an array's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DType {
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
    /// Two `f32`s.
    Complex64,
    /// Two `f64`s.
    Complex128,
}

use DType::*;

impl DType {
    pub const ALL: [Self; 15] =
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, Complex64, Complex128];

    pub fn name(self) -> &'static str {
        match self {
            Complex64 => "complex64",
            Complex128 => "complex128",
            _ => self.part().name(),
        }
    }

    /// The scalar that a cell is, or that a complex cell is two of.
    #[inline]
    pub fn part(self) -> ScalarType {
        ScalarType::ALL[self.real() as usize]
    }

    /// How many scalars make a cell.
    #[inline]
    pub fn parts(self) -> usize {
        if self.is_complex() { 2 } else { 1 }
    }

    /// The type of a complex type's parts; any other type itself.
    #[inline]
    pub fn real(self) -> Self {
        match self {
            Complex64 => F32,
            Complex128 => F64,
            _ => self,
        }
    }

    #[inline]
    pub fn bytes(self) -> usize {
        [1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16][self as usize]
    }

    pub fn is_signed(self) -> bool {
        self.part().is_signed()
    }

    pub fn is_unsigned(self) -> bool {
        self.part().is_unsigned()
    }

    pub fn is_integer(self) -> bool {
        self.part().is_integer()
    }

    /// Whether it is a real floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Complex64 | Complex128)
    }

    /// Whether it is a floating-point type, real or complex.
    pub fn is_inexact(self) -> bool {
        self >= F16
    }

    /// The type in which arithmetic is done: `f32` for the 16-bit floats.
    pub fn working(self) -> Self {
        if matches!(self, F16 | BF16) { F32 } else { self }
    }

    /// The smallest type that holds the values of both, or else the nearest floating-point one.
    #[inline]
    pub fn promote(self, other: Self) -> Self {
        let (low, high) = (self.min(other), self.max(other));
        match (low, high) {
            _ if low == high || low == Bool => high,
            (_, Complex64) if low.promote(F32) == F64 => Complex128,
            (_, Complex64 | Complex128) => high,
            (F16, BF16) => F32,
            (I8 | U8, BF16) => BF16,
            _ if high.is_float() => low.inexact().max(high),
            _ if low.is_signed() == high.is_signed() => high,
            (_, U8) => low.max(I16),
            (_, U16) => low.max(I32),
            (_, U32) => I64,
            _ => F64,
        }
    }

    /// The type that functions such as `sqrt` give for it.
    pub fn inexact(self) -> Self {
        match self {
            Bool | I8 | U8 => F16,
            I16 | U16 => F32,
            I32 | U32 | I64 | U64 => F64,
            _ => self,
        }
    }

    /// What it becomes beside a bare number of type `weak`, which has a kind but no width.
    pub(crate) fn promote_weak(self, weak: Self) -> Self {
        match (self, weak) {
            (Bool, _) => weak,
            (_, Complex128) if self.is_inexact() => self.promote(Complex64),
            (_, F64 | Complex128) if self.is_integer() => weak,
            _ => self,
        }
    }
}

impl From<ScalarType> for DType {
    fn from(ty: ScalarType) -> Self {
        Self::ALL[ty as usize]
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
