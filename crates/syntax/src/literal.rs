//! The values of number, character and string tokens.

use crate::{Literal, Primitive};

/// A number's value and its type suffix, or `None` if it is malformed.
pub(crate) fn number(text: &str) -> Option<(Literal, Option<Primitive>)> {
    let text = text.replace('_', "");
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ => (10, &text[..]),
    };
    let is_hex_float = radix == 16 && digits.contains(['p', 'P']);
    // In a hexadecimal integer, `f32` is three more digits.
    let is_suffix = |primitive: &Primitive| {
        *primitive != Primitive::Bool
            && digits.ends_with(primitive.name())
            && (radix != 16 || is_hex_float || !primitive.is_float())
    };
    let suffix = Primitive::ALL.into_iter().find(is_suffix);
    let digits = &digits[..digits.len() - suffix.map_or(0, |suffix| suffix.name().len())];
    let is_integer = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    let value = match (suffix, radix) {
        (Some(suffix), _) if !suffix.is_float() => is_integer.then(|| Literal::Int(wrapping_integer(digits, radix)))?,
        _ if is_hex_float => Literal::Float(hex_float(digits)?),
        // Rounding through `f64` would round twice.
        (Some(Primitive::F32), 10) => Literal::Float(digits.parse::<f32>().ok()?.into()),
        (Some(_), 10) => Literal::Float(digits.parse().ok()?),
        _ => match i128::from_str_radix(digits, radix) {
            Ok(value) => Literal::Int(value),
            Err(_) if radix == 10 => Literal::Float(digits.parse().ok()?),
            Err(_) => return None,
        },
    };
    Some((value, suffix))
}

/// The low 64 bits, which are all that any integer type keeps.
fn wrapping_integer(digits: &str, radix: u32) -> i128 {
    let step = |value: u64, digit: u32| value.wrapping_mul(radix.into()).wrapping_add(digit.into());
    digits.chars().filter_map(|c| c.to_digit(radix)).fold(0, step).into()
}

fn hex_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut bits = 0u64;
    for c in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(c.to_digit(16)?);
        if bits >> 60 == 0 {
            bits = bits << 4 | digit;
        } else {
            // Digits beyond the precision only decide the rounding.
            bits |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    // Two factors, since the whole power of two may be out of range when the result is not.
    let exponent = exponent.clamp(-2000, 2000) as i32;
    Some(bits as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

/// The text between the quotes of a string or character, or `None` if an escape is unknown.
pub(crate) fn unquote(token: &str) -> Option<String> {
    let mut rest = &token[1..token.len() - 1];
    let mut text = String::new();
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let (character, length) = unescape(escape)?;
        text.push(character);
        rest = &escape[length..];
    }
    Some(text + rest)
}

/// The character that the text after a backslash stands for, and how much of the text says so.
fn unescape(escape: &str) -> Option<(char, usize)> {
    let code_point = |skip: usize, radix: u32| {
        let end = escape.len() - escape[skip..].trim_start_matches(|c: char| c.is_digit(radix)).len();
        Some((char::from_u32(u32::from_str_radix(&escape[skip..end], radix).ok()?)?, end))
    };
    let character = match escape.chars().next()? {
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        'a' => '\x07',
        'b' => '\x08',
        'v' => '\x0b',
        'f' => '\x0c',
        quoted @ ('\\' | '"' | '\'') => quoted,
        'x' => return code_point(1, 16),
        'o' => return code_point(1, 8),
        _ => return code_point(0, 10),
    };
    Some((character, 1))
}
