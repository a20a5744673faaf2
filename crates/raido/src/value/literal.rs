//! The text of one scalar: `-3`, `0xffu8`, `1_000i64`, `2.5e-3f32`, `0x1.8p3`, `-f64.inf`, `true`.

use std::borrow::Cow;

use raido_ir::Scalar;
use raido_ir::ScalarType::{self, Bool, F32, F64, I32};

/// A literal without a suffix has the type that is expected, or else `i32` or `f64`.
#[inline]
pub(super) fn parse(word: &[u8], expected: Option<ScalarType>, overflows: bool) -> Result<Scalar, String> {
    match expected.and_then(|ty| parse_plain(word, ty)) {
        Some(value) => Ok(value),
        None => parse_any(&String::from_utf8_lossy(word), expected, overflows),
    }
}

/// The plain decimal numbers that fill large files. All else, errors included, is left to [`parse_any`].
#[inline]
fn parse_plain(word: &[u8], ty: ScalarType) -> Option<Scalar> {
    let text = std::str::from_utf8(word.strip_suffix(ty.name().as_bytes()).unwrap_or(word)).ok()?;
    match ty {
        F32 => text.parse::<f32>().ok().filter(|value| value.is_finite()).map(Scalar::from),
        F64 => text.parse::<f64>().ok().filter(|value| value.is_finite()).map(Scalar::from),
        _ if ty.is_integer() => {
            let value = text.parse::<i64>().ok()?;
            let (least, most) = ty.integer_range()?;
            (least..=most).contains(&value.into()).then(|| Scalar::from_bits(ty, value as u64))
        }
        _ => None,
    }
}

fn parse_any(word: &str, expected: Option<ScalarType>, overflows: bool) -> Result<Scalar, String> {
    let shown = if word.len() > 40 { format!("{}...", &word[..40]) } else { word.to_owned() };
    let literal = Literal::split(word);
    let ty = literal.suffix.or(expected).unwrap_or_else(|| literal.default_type());
    let value = match literal.value(ty) {
        Err(Fault::Range(Some(value))) if overflows && literal.suffix.is_some() => Ok(value),
        value => value,
    };
    match (value, expected) {
        (Ok(_), Some(expected)) if expected != ty => Err(format!("expected {expected}, but `{shown}` has type {ty}")),
        (Ok(value), _) => Ok(value),
        (Err(Fault::Range(_)), _) => Err(format!("`{shown}` is out of range for {ty}")),
        (Err(Fault::Form), Some(expected)) => Err(format!("expected {expected}, but found `{shown}`")),
        (Err(Fault::Form), None) => Err(format!("expected a value, but found `{shown}`")),
    }
}

enum Fault {
    Form,
    /// With the value that it overflows to, if it has one.
    Range(Option<Scalar>),
}

struct Literal<'a> {
    negative: bool,
    radix: u32,
    /// Without sign, radix, suffix or underscores.
    digits: Cow<'a, str>,
    suffix: Option<ScalarType>,
}

impl<'a> Literal<'a> {
    fn split(word: &'a str) -> Self {
        let negative = word.starts_with('-');
        let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
        let literal = |radix, digits: &'a str, suffix| {
            let digits = if digits.contains('_') { digits.replace('_', "").into() } else { digits.into() };
            Self { negative, radix, digits, suffix }
        };
        if let "true" | "false" = word {
            return literal(10, word, Some(Bool));
        }
        if let Some((ty, name @ ("inf" | "nan"))) = unsigned.split_once('.')
            && let Some(ty) = ScalarType::from_name(ty)
        {
            return literal(10, name, Some(ty));
        }
        let (radix, body) = match unsigned.get(..2) {
            Some("0x" | "0X") => (16, &unsigned[2..]),
            Some("0b" | "0B") if unsigned != "0bf16" => (2, &unsigned[2..]),
            _ => (10, unsigned),
        };
        // In `0x1f32` the `f32` is digits.
        let may_end = |ty: &ScalarType| *ty != Bool && (!ty.is_float() || radix != 16 || body.contains(['p', 'P']));
        let without = |ty: ScalarType| Some(literal(radix, body.strip_suffix(ty.name())?, Some(ty)));
        // Backwards, so that `bf16` is tried before `f16`.
        ScalarType::ALL
            .into_iter()
            .rev()
            .filter(may_end)
            .find_map(without)
            .unwrap_or_else(|| literal(radix, body, None))
    }

    fn is_integer(&self) -> bool {
        !self.digits.is_empty() && self.digits.chars().all(|digit| digit.is_digit(self.radix))
    }

    fn default_type(&self) -> ScalarType {
        if self.is_integer() { I32 } else { F64 }
    }

    fn value(&self, ty: ScalarType) -> Result<Scalar, Fault> {
        match ty {
            Bool => {
                self.digits.parse::<bool>().ok().filter(|_| self.suffix.is_some()).map(Scalar::from).ok_or(Fault::Form)
            }
            _ if ty.is_float() => self.float(ty),
            _ => self.integer(ty),
        }
    }

    fn integer(&self, ty: ScalarType) -> Result<Scalar, Fault> {
        if !self.is_integer() {
            return Err(Fault::Form);
        }
        let magnitude = i128::from_str_radix(&self.digits, self.radix).map_err(|_| Fault::Range(None))?;
        let value = if self.negative { -magnitude } else { magnitude };
        // A suffix or a radix shows that a bit pattern may be meant, as in `-1u32` and `0xffi8`.
        let (least, most) = match ty.integer_range() {
            Some(range) if self.suffix.is_none() && self.radix == 10 => range,
            _ => (-(1 << (ty.bits() - 1)), (1 << ty.bits()) - 1),
        };
        let wrapped = Scalar::from_int(ty, value);
        if (least..=most).contains(&value) { Ok(wrapped) } else { Err(Fault::Range(Some(wrapped))) }
    }

    fn float(&self, ty: ScalarType) -> Result<Scalar, Fault> {
        let magnitude = match self.radix {
            _ if self.digits.starts_with(['-', '+']) => None,
            10 if ty == F32 => self.digits.parse::<f32>().ok().map(f64::from),
            10 => self.digits.parse().ok(),
            _ => self.binary_float(),
        };
        let magnitude = magnitude.ok_or(Fault::Form)?;
        let value = Scalar::from_float(ty, if self.negative { -magnitude } else { magnitude });
        let is_named = self.radix == 10 && self.digits.starts_with(char::is_alphabetic);
        if is_named || value.as_float().is_some_and(f64::is_finite) {
            Ok(value)
        } else {
            Err(Fault::Range(Some(value)))
        }
    }

    /// Hexadecimal or binary digits, with an optional point and power of two.
    fn binary_float(&self) -> Option<f64> {
        let (mantissa, exponent) = self.digits.split_once(['p', 'P']).unwrap_or((&self.digits, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mantissa = u128::from_str_radix(&[whole, fraction].concat(), self.radix).ok()?;
        let shift = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64 * i64::from(self.radix.ilog2());
        // In two steps, because the power alone may be out of range where the product is not.
        let half = (shift.clamp(-2000, 2000) / 2) as i32;
        Some(mantissa as f64 * 2_f64.powi(half) * 2_f64.powi(shift.clamp(-2000, 2000) as i32 - half))
    }
}
