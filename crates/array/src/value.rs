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
    pub(crate) fn fits(self, dtype: DType) -> bool {
        match (self, dtype.part().integer_range()) {
            (Self::Int(value), Some((least, most))) if dtype != DType::Bool => (least..=most).contains(&value),
            (Self::Float(value), Some((least, most))) if dtype != DType::Bool => {
                value.is_finite() && (least..=most).contains(&(value as i128))
            }
            (Self::Complex(_), _) => dtype.is_complex(),
            _ => true,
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

    /// The cell that `bytes` stores.
    pub(crate) fn read(dtype: DType, bytes: &[u8]) -> Self {
        let size = dtype.part().bytes();
        let part = |at: usize| {
            let mut word = [0; 8];
            word[..size].copy_from_slice(&bytes[at * size..][..size]);
            Scalar::from_bits(dtype.part(), u64::from_le_bytes(word))
        };
        let float = |at| part(at).as_float().unwrap_or_default();
        match part(0).as_int() {
            Some(value) if dtype == DType::Bool => Self::Bool(value != 0),
            Some(value) => Self::Int(value),
            None if dtype.is_complex() => Self::Complex(Complex64::new(float(0), float(1))),
            None => Self::Float(float(0)),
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
