//! The type that operands have in common, and each class's constants.

use magnus::value::ReprValue;
use magnus::{Module, RArray, RClass, RComplex, Ruby, Value};
use raido::DType::{self, *};
use raido::array::{bf16, f16};
use raido_ruby_base::{Number, Object, Result, number, raise, ruby_float, ruby_integer};

use crate::namespace::Namespace;
use crate::narray::holds_objects;

/// What an operand is to promotion. Ruby's numbers count by their class, never by their value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    Typed(DType),
    /// An Integer or an Array, which takes the other operand's type.
    Yielding,
    Float,
    Complex,
    Objects,
}

impl Rank {
    #[inline]
    pub fn of(value: Value) -> Result<Self> {
        if number::fixnum(value).is_some() {
            return Ok(Self::Yielding);
        }
        if let Some(object) = Object::of(value) {
            return Ok(if holds_objects(value) { Self::Objects } else { Self::Typed(object.dtype()?) });
        }
        Ok(match number::read(value)? {
            Some(Number::Float(_)) if magnus::Integer::from_value(value).is_none() => Self::Float,
            Some(Number::Int(_) | Number::Float(_) | Number::Bool(_)) => Self::Yielding,
            _ if RComplex::from_value(value).is_some() => Self::Complex,
            _ if RArray::from_value(value).is_some() => Self::Yielding,
            _ => raise!(exception_type_error, "{} can't be coerced into an NArray", value.class()),
        })
    }
}

impl Namespace {
    /// The type of an operation on an array of `dtype` and another operand, or `None` for `RObject`.
    #[inline]
    pub fn promote(&self, dtype: DType, other: Rank) -> Option<DType> {
        Some(match other {
            Rank::Typed(other) => self.common_type(dtype, other),
            Rank::Yielding => dtype,
            Rank::Float if dtype.is_inexact() => dtype,
            Rank::Float => F64,
            Rank::Complex if dtype.is_inexact() => self.common_type(dtype, Complex64),
            Rank::Complex => Complex128,
            Rank::Objects => return None,
        })
    }

    #[inline]
    pub fn common_type(&self, first: DType, second: DType) -> DType {
        match (first.min(second), first.max(second)) {
            (I8, U8) => self.conventions.mixed_bytes,
            (I8, U16) => I32,
            (I8, U32) | (I8 | I16 | I32 | I64, U64) => I64,
            (signed @ (I16 | I32 | I64), U8 | U16) => signed,
            (signed @ (I16 | I32 | I64), U32) => signed.max(I32),
            (F16, BF16) => F32,
            (F64, Complex64) => Complex128,
            (_, later) => later,
        }
    }
}

/// `EPSILON`, `MIN` and `MAX` of a floating-point type, or of a complex one's parts.
pub fn float_limits(dtype: DType) -> [f64; 3] {
    match dtype.real() {
        F16 => [f16::EPSILON, f16::MIN_POSITIVE, f16::MAX].map(f64::from),
        BF16 => [bf16::EPSILON, bf16::MIN_POSITIVE, bf16::MAX].map(f64::from),
        F32 => [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from),
        _ => [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX],
    }
}

pub fn define(ruby: &Ruby, namespace: &Namespace) -> Result<(), magnus::Error> {
    let robject = namespace.robject.class();
    let mut ranks = vec![
        (ruby.class_array(), Rank::Yielding),
        (ruby.class_integer(), Rank::Yielding),
        (ruby.class_float(), Rank::Float),
        (ruby.class_complex(), Rank::Complex),
        (robject, Rank::Objects),
    ];
    ranks.extend(DType::ALL.map(|dtype| (namespace.class(dtype), Rank::Typed(dtype))));
    let define_table = |class: RClass, dtype: Option<DType>| {
        let table = ruby.hash_new();
        for &(other, rank) in &ranks {
            let common = dtype.and_then(|dtype| namespace.promote(dtype, rank));
            table.aset(other, common.map_or(robject, |common| namespace.class(common)))?;
        }
        table.freeze();
        class.const_set("UPCAST", table)
    };
    define_table(robject, None)?;
    define_sizes(robject, size_of::<Value>() * 8)?;
    for dtype in DType::ALL {
        let class = namespace.class(dtype);
        define_table(class, Some(dtype))?;
        define_sizes(class, if dtype == Bool { 1 } else { dtype.bytes() * 8 })?;
        if dtype.is_inexact() {
            for (name, limit) in ["EPSILON", "MIN", "MAX"].into_iter().zip(float_limits(dtype)) {
                class.const_set(name, ruby_float(limit))?;
            }
        } else if let Some((least, most)) = dtype.part().integer_range().filter(|_| dtype != Bool) {
            class.const_set("MIN", ruby_integer(least))?;
            class.const_set("MAX", ruby_integer(most))?;
        }
    }
    Ok(())
}

fn define_sizes(class: RClass, bits: usize) -> Result<(), magnus::Error> {
    class.const_set("ELEMENT_BIT_SIZE", bits)?;
    class.const_set(
        "ELEMENT_BYTE_SIZE",
        if bits < 8 { ruby_float(bits as f64 / 8.0) } else { ruby_integer(bits / 8) },
    )?;
    class.const_set("CONTIGUOUS_STRIDE", bits.div_ceil(8))
}
