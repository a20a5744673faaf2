//! Scalar literals, which keep every bit: `3` (an `i64`), `3u8`, `0.5` (an `f64`), `-inf_f32`, `true`.
//!
//! A NaN is written as its bits, such as `0x7fc00000_f32`.

use std::fmt::{self, Display, Formatter};

use crate::{Scalar, ScalarType};

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ty = self.ty();
        match (self.as_bool(), self.as_int(), self.as_float().unwrap_or_default()) {
            (Some(truth), ..) => write!(f, "{truth}"),
            (_, Some(value), _) if ty == ScalarType::I64 => write!(f, "{value}"),
            (_, Some(value), _) => write!(f, "{value}{ty}"),
            (.., value) if value.is_nan() => write!(f, "{:#x}_{ty}", self.bits()),
            (.., value) if value.is_infinite() => write!(f, "{value:+}_{ty}"),
            (.., value) if ty == ScalarType::F64 => write!(f, "{value:?}"),
            (.., value) => write!(f, "{:?}{ty}", value as f32),
        }
    }
}

/// Reads a literal. One without a suffix has the `default` type, where there is one.
pub(super) fn parse_literal(text: &str, default: Option<ScalarType>) -> Option<Scalar> {
    if let Ok(truth) = text.parse::<bool>() {
        return Some(truth.into());
    }
    // In reverse, so that `bf16` is tried before `f16`.
    let suffixed = ScalarType::ALL.into_iter().rev().find_map(|ty| Some((text.strip_suffix(ty.name())?, ty)));
    let is_whole = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    let natural = if is_whole { ScalarType::I64 } else { ScalarType::F64 };
    let (digits, ty) = suffixed.unwrap_or((text, default.unwrap_or(natural)));
    let digits = digits.trim_end_matches('_');
    if let Some(hex) = digits.strip_prefix("0x") {
        let bits = u64::from_str_radix(hex, 16).ok()?;
        return Some(Scalar::from_bits(ty, bits)).filter(|value| value.bits() == bits);
    }
    match ty.integer_range() {
        Some((least, most)) => {
            digits.parse().ok().filter(|value| (least..=most).contains(value)).map(|value| Scalar::from_int(ty, value))
        }
        None if ty == ScalarType::F32 => digits.parse::<f32>().ok().map(Scalar::from),
        None => digits.parse().ok().map(|value| Scalar::from_float(ty, value)),
    }
}
