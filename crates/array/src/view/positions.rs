//! The positions of the true cells, which selections are gathers at.

use crate::ops::parallel;
use crate::{Array, DType, Expr, Result};

/// So many truths make a word of bits.
const WORD: usize = 64;
/// So few truths in a word are found one by one.
const FEW: usize = 10;
/// The cells that one thread takes at a time.
const PART: usize = 1 << 16;

/// The row-major positions of the cells that are true and not masked.
pub(super) fn true_positions(truths: &Expr) -> Result<Array> {
    let truths = match truths.dtype()? == DType::Bool && !truths.may_be_masked() {
        true => truths.stored()?,
        false => truths.cast(DType::Bool).filled(false).eval()?,
    };
    if let Some(device) = truths.device().filter(|_| !truths.is_empty()) {
        return super::device::true_positions(device, &truths.contiguous()?);
    }
    truths.with_cells(|truths: &[bool], _| {
        let truths: &[u8] = bytemuck::cast_slice(truths);
        if truths.len() <= PART {
            return Array::build([count(truths)], |positions| {
                list(truths, 0, positions);
                Ok(())
            });
        }
        let counts = parallel::map(truths.chunks(PART).collect(), count);
        Array::build([counts.iter().sum()], |mut positions| {
            let shares = counts.iter().map(|&count| positions.split_off_mut(..count).expect("they add up"));
            let parts = truths.chunks(PART).zip((0..).step_by(PART)).zip(shares).collect();
            parallel::map(parts, |((truths, first), positions)| list(truths, first, positions));
            Ok(())
        })
    })?
}

fn count(truths: &[u8]) -> usize {
    // A sum of bytes is vectorised, and these are too few to overflow it.
    truths.chunks(2 * WORD).map(|part| usize::from(part.iter().sum::<u8>())).sum()
}

/// Fills `positions`, of which there is one for each truth. A branch on each cell would be unpredictable.
fn list(truths: &[u8], first: i64, mut positions: &mut [i64]) {
    let (words, rest) = truths.as_chunks::<WORD>();
    let mut last = [0; WORD];
    last[..rest.len()].copy_from_slice(rest);
    for (word, start) in words.iter().chain([&last]).zip((first..).step_by(WORD)) {
        let mut bits = packed(word);
        let count = bits.count_ones() as usize;
        if count > FEW && positions.len() >= count + 8 {
            list_by_bytes(bits, start, positions);
        } else {
            for slot in &mut positions[..count] {
                *slot = start + i64::from(bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
        positions = &mut positions[count..];
    }
}

/// Writes the positions of the set bits, and spoils up to eight slots after them.
fn list_by_bytes(bits: u64, first: i64, positions: &mut [i64]) {
    let mut filled = 0;
    for (byte, start) in bits.to_le_bytes().into_iter().zip((first..).step_by(8)) {
        let (offsets, count) = &SET_BITS[usize::from(byte)];
        positions[filled..][..8].iter_mut().zip(offsets).for_each(|(slot, offset)| *slot = start + offset);
        filled += count;
    }
}

/// The positions of each byte's set bits, and their number.
static SET_BITS: [([i64; 8], usize); 256] = {
    let (mut table, mut at) = ([([0; 8], 0); 256], 0);
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        let (offsets, count) = &mut table[byte];
        offsets[*count] = bit as i64;
        *count += byte >> bit & 1;
        at += 1;
    }
    table
};

fn packed(truths: &[u8; WORD]) -> u64 {
    // The product has the low bit of each byte in its highest byte.
    let eight = |bytes: &[u8; 8]| u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    truths.as_chunks().0.iter().rev().fold(0, |bits, bytes| bits << 8 | eight(bytes))
}
