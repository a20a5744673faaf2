//! Single cells: of a type that is known at run time, and as Rust's own types.

use std::fmt;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};
use raido_ir::Scalar;

use crate::error::refuse;
use crate::{DType, Result};

/// The exact value of a cell of any type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// No value. Assigning it masks a cell.
    Masked,
    Bool(bool),
    Int(i128),
    Float(f64),
    Complex(Complex64),
}

impl Value {
    /// The type that it has where nothing else decides.
    pub fn dtype(self) -> DType {
        match self {
            Self::Masked | Self::Bool(_) => DType::Bool,
            Self::Int(value) if value > i64::MAX.into() => DType::U64,
            Self::Int(_) => DType::I64,
            Self::Float(_) => DType::F64,
            Self::Complex(_) => DType::Complex128,
        }
    }

    /// Whether converting it keeps clear of an integer's wrapping.
    #[inline]
    pub fn fits(self, dtype: DType) -> bool {
        let holds =
            |value: i128| dtype.part().integer_range().is_none_or(|(least, most)| (least..=most).contains(&value));
        match self {
            Self::Complex(_) => dtype.is_complex(),
            _ if dtype.is_inexact() || dtype == DType::Bool => true,
            Self::Int(value) => holds(value),
            Self::Float(value) => value.is_finite() && holds(value as i128),
            Self::Masked | Self::Bool(_) => true,
        }
    }

    pub(crate) fn check_fits(self, dtype: DType) -> Result<()> {
        if !self.fits(dtype) {
            refuse!(Value, "the number {self} does not fit in {dtype}");
        }
        Ok(())
    }

    /// Its real and imaginary parts as a cell of `dtype`.
    #[inline]
    pub(crate) fn parts(self, dtype: DType) -> [Scalar; 2] {
        let (ty, zero) = (dtype.part(), Scalar::zero(dtype.part()));
        match self {
            Self::Masked => [zero; 2],
            Self::Bool(value) => [Scalar::from_int(ty, value.into()), zero],
            Self::Int(value) => [Scalar::from_int(ty, value), zero],
            Self::Float(value) => [Scalar::from_float(ty, value), zero],
            Self::Complex(value) => [value.re, value.im].map(|part| Scalar::from_float(ty, part)),
        }
    }

    /// The cell that the first of `bytes` store, in this machine's order.
    #[inline(always)]
    pub fn read(dtype: DType, bytes: &[u8]) -> Self {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("the bytes hold a cell")
        }
        let single = |at: usize| f32::from_ne_bytes(first(&bytes[at..]));
        let double = |at: usize| f64::from_ne_bytes(first(&bytes[at..]));
        match dtype {
            DType::Bool => (bytes[0] != 0).into(),
            DType::I8 => i8::from_ne_bytes(first(bytes)).into(),
            DType::I16 => i16::from_ne_bytes(first(bytes)).into(),
            DType::I32 => i32::from_ne_bytes(first(bytes)).into(),
            DType::I64 => i64::from_ne_bytes(first(bytes)).into(),
            DType::U8 => bytes[0].into(),
            DType::U16 => u16::from_ne_bytes(first(bytes)).into(),
            DType::U32 => u32::from_ne_bytes(first(bytes)).into(),
            DType::U64 => u64::from_ne_bytes(first(bytes)).into(),
            DType::F16 => f16::from_ne_bytes(first(bytes)).into(),
            DType::BF16 => bf16::from_ne_bytes(first(bytes)).into(),
            DType::F32 => single(0).into(),
            DType::F64 => double(0).into(),
            DType::Complex64 => Complex32::new(single(0), single(4)).into(),
            DType::Complex128 => Complex64::new(double(0), double(8)).into(),
        }
    }

    /// Stores it in the first of `bytes` as a cell of `dtype`, converted as [`Array::cast`](crate::Array::cast) does.
    #[inline(always)]
    pub fn write(self, dtype: DType, bytes: &mut [u8]) {
        match (self, dtype) {
            (Self::Float(value), DType::F64) => bytes[..8].copy_from_slice(&value.to_ne_bytes()),
            (Self::Int(value), DType::I64) => bytes[..8].copy_from_slice(&(value as i64).to_ne_bytes()),
            (Self::Int(value), DType::I32) => bytes[..4].copy_from_slice(&(value as i32).to_ne_bytes()),
            (Self::Float(value), DType::F32) => bytes[..4].copy_from_slice(&(value as f32).to_ne_bytes()),
            (Self::Int(value), DType::U8) => bytes[0] = value as u8,
            // Up to 32 bits, the conversion is exact and one instruction.
            (Self::Int(value), DType::F64) if value as i32 as i128 == value => {
                bytes[..8].copy_from_slice(&f64::from(value as i32).to_ne_bytes());
            }
            _ => self.write_parts(dtype, bytes),
        }
    }

    fn write_parts(self, dtype: DType, bytes: &mut [u8]) {
        let size = dtype.part().bytes();
        for (part, bytes) in self.parts(dtype).iter().zip(bytes[..dtype.bytes()].chunks_exact_mut(size)) {
            bytes.copy_from_slice(&part.bits().to_le_bytes()[..size]);
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Masked => f.pad("_"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
            Self::Complex(value) => write!(f, "{:?}{:+?}i", value.re, value.im),
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is laid out as the cells of one [`DType`].
pub trait Element:
    sealed::Sealed + Copy + Default + PartialEq + fmt::Debug + Into<Value> + Send + Sync + 'static
{
    const DTYPE: DType;
}

macro_rules! values {
    ($($variant:ident: $($rust:ty $(= $dtype:ident)?),* => $convert:expr;)*) => {$($(
        impl From<$rust> for Value {
            #[inline]
            fn from(value: $rust) -> Self {
                Self::$variant($convert(value))
            }
        }

        $(
            impl sealed::Sealed for $rust {}

            impl Element for $rust {
                const DTYPE: DType = DType::$dtype;
            }
        )?
    )*)*};
}

values! {
    Bool: bool = Bool => bool::from;
    Int: i8 = I8, i16 = I16, i32 = I32, i64 = I64, u8 = U8, u16 = U16, u32 = U32, u64 = U64 => i128::from;
    Int: usize, isize => |value| value as i128;
    Float: f16 = F16, bf16 = BF16, f32 = F32, f64 = F64 => f64::from;
    Complex: Complex32 = Complex64 => |value: Complex32| Complex64::new(value.re.into(), value.im.into());
    Complex: Complex64 = Complex128 => Complex64::from;
}
