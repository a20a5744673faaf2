//! The quick way through the text of integers and booleans, whose cells are too short to repay the general reader.
//!
//! It takes only decimal cells that are in range and followed by a comma. All else, errors included, it leaves.

use raido_ir::ScalarType;

/// No number of this many digits overflows a `u64`.
const MAX_DIGITS: usize = 19;

/// Appends the cells at the start of `text`, and gives their count and the length of their text.
pub(super) fn read(text: &[u8], elem: ScalarType, cells: &mut Vec<u8>) -> (usize, usize) {
    if elem == ScalarType::Bool {
        return run::<1>(text, cells, boolean);
    }
    let Some(range) = elem.integer_range().filter(|_| elem.is_integer()) else { return (0, 0) };
    match *elem.name().as_bytes() {
        [a, b] => run::<1>(text, cells, |text| integer(text, range, [a, b])),
        [a, b, c] if elem.bytes() == 2 => run::<2>(text, cells, |text| integer(text, range, [a, b, c])),
        [a, b, c] if elem.bytes() == 4 => run::<4>(text, cells, |text| integer(text, range, [a, b, c])),
        [a, b, c] => run::<8>(text, cells, |text| integer(text, range, [a, b, c])),
        _ => (0, 0),
    }
}

/// `cell` gives the bits of a cell, and the text after it.
#[inline]
fn run<const SIZE: usize>(
    text: &[u8],
    cells: &mut Vec<u8>,
    cell: impl Fn(&[u8]) -> Option<(u64, &[u8])>,
) -> (usize, usize) {
    let (mut rest, mut count) = (text, 0);
    while let Some((bits, [b',', after @ ..])) = cell(rest)
        && cells.try_reserve(SIZE).is_ok()
    {
        cells.extend_from_slice(&bits.to_le_bytes()[..SIZE]);
        (rest, count) = (after.strip_prefix(b" ").unwrap_or(after), count + 1);
    }
    (count, text.len() - rest.len())
}

/// Without a branch on the value, which in most data cannot be predicted.
#[inline]
fn boolean(text: &[u8]) -> Option<(u64, &[u8])> {
    let word = u64::from_le_bytes(*text.first_chunk()?);
    let is_true = word << 32 == u64::from_le_bytes(*b"\0\0\0\0true");
    let is_false = word << 24 == u64::from_le_bytes(*b"\0\0\0false");
    (u8::from(is_true) + u8::from(is_false) == 1).then(|| (is_true.into(), &text[5 - usize::from(is_true)..]))
}

#[inline]
fn integer<const N: usize>(text: &[u8], (least, most): (i128, i128), suffix: [u8; N]) -> Option<(u64, &[u8])> {
    let is_negative = *text.first()? == b'-';
    let text = &text[usize::from(is_negative)..];
    let (mut magnitude, mut length) = (0_u64, 0);
    while let Some(digit @ 0..=9) = text.get(length).map(|byte| byte.wrapping_sub(b'0')) {
        (magnitude, length) = (magnitude.wrapping_mul(10).wrapping_add(digit.into()), length + 1);
    }
    let value = i128::from(magnitude) * (1 - 2 * i128::from(is_negative));
    let rest = text[length..].strip_prefix(&suffix).unwrap_or(&text[length..]);
    ((1..=MAX_DIGITS).contains(&length) && (least..=most).contains(&value)).then_some((value as u64, rest))
}
