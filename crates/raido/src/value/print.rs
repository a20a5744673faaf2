//! Writes values as text. A float gets the fewest digits that read back as the same float.

use std::fmt;
use std::io::{self, Write};

use raido_ir::{Scalar, ScalarType};

use super::Value;

/// How much text is gathered between writes.
const BATCH: usize = 64 << 10;

/// More than one cell and the brackets around it take.
const MARGIN: usize = 128;

impl Value {
    pub fn write_text(&self, output: &mut impl Write) -> io::Result<()> {
        use ScalarType::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
        if self.bytes().is_empty() {
            return write!(output, "empty({})", self.describe());
        }
        // A loop for each type, in which the cell's size and suffix are constants.
        macro_rules! cells {
            ($ty:ty, $method:ident) => {
                self.write_cells(output, |text, cell| text.$method(<$ty>::from_le_bytes(cell).into(), stringify!($ty)))
            };
        }
        match self.elem {
            I8 => cells!(i8, signed),
            I16 => cells!(i16, signed),
            I32 => cells!(i32, signed),
            I64 => cells!(i64, signed),
            U8 => cells!(u8, unsigned),
            U16 => cells!(u16, unsigned),
            U32 => cells!(u32, unsigned),
            U64 => cells!(u64, unsigned),
            F32 => cells!(f32, float),
            F64 => cells!(f64, float),
            ScalarType::Bool => self.write_cells(output, |text, [cell]| text.boolean(cell != 0)),
            half => self.write_cells(output, |text, cell| {
                text.scalar(Scalar::from_bits(half, u16::from_le_bytes(cell).into()));
            }),
        }
    }

    fn write_cells<const SIZE: usize>(
        &self,
        output: &mut impl Write,
        push: impl Fn(&mut Text, [u8; SIZE]),
    ) -> io::Result<()> {
        let shape = self.shape();
        let (cells, _) = self.bytes().as_chunks::<SIZE>();
        let mut storage = vec![0; MARGIN.saturating_mul(cells.len()).min(BATCH) + MARGIN];
        let mut text = Text { bytes: &mut storage, length: 0 };
        let (&row_length, outer) = shape.split_last().unwrap_or((&1, &[]));
        let mut index = vec![0; outer.len()];
        text.repeat("[", shape.len());
        for row in cells.chunks(row_length) {
            for &cell in row {
                if text.length >= BATCH {
                    output.write_all(&text.bytes[..std::mem::take(&mut text.length)])?;
                }
                push(&mut text, cell);
                text.push(", ");
            }
            text.length -= ", ".len();
            let ended = shape.len().min(1 + step(&mut index, outer));
            text.repeat("]", ended);
            if ended < shape.len() {
                text.push(", ");
                text.repeat("[", ended);
            }
        }
        output.write_all(&text.bytes[..text.length])
    }
}

/// Moves to the next row, and returns how many axes have come to their end.
#[inline]
fn step(index: &mut [usize], shape: &[usize]) -> usize {
    for (ended, (at, &extent)) in index.iter_mut().zip(shape).rev().enumerate() {
        *at += 1;
        if *at < extent {
            return ended;
        }
        *at = 0;
    }
    shape.len()
}

struct Text<'a> {
    bytes: &'a mut [u8],
    length: usize,
}

impl Text<'_> {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        self.bytes[self.length..][..text.len()].copy_from_slice(text.as_bytes());
        self.length += text.len();
    }

    /// Stores a whole word and keeps a part, which is faster than a copy of varying length.
    #[inline(always)]
    fn push_part(&mut self, word: u64, length: usize) {
        self.bytes[self.length..][..8].copy_from_slice(&word.to_le_bytes());
        self.length += length;
    }

    #[inline]
    fn repeat(&mut self, sign: &str, count: usize) {
        (0..count).for_each(|_| self.push(sign));
    }

    #[inline(always)]
    fn boolean(&mut self, value: bool) {
        self.push_part(u64::from_le_bytes(if value { *b"true    " } else { *b"false   " }), 5 - usize::from(value));
    }

    #[inline(always)]
    fn signed(&mut self, value: i64, suffix: &str) {
        self.push_part(b'-'.into(), usize::from(value < 0));
        self.unsigned(value.unsigned_abs(), suffix);
    }

    #[inline(always)]
    fn unsigned(&mut self, value: u64, suffix: &str) {
        const GROUP: u64 = 100_000_000;
        const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
        let high = value / GROUP / GROUP;
        let middle = value / GROUP % GROUP;
        let low = value % GROUP;
        let (first, full) = if high > 0 {
            (high, 2)
        } else if middle > 0 {
            (middle, 1)
        } else {
            (low, 0)
        };
        let digits = eight_digits(first);
        let zeros = (digits | 1 << 56).trailing_zeros() / 8;
        self.push_part((digits | ZEROS) >> (8 * zeros), 8 - zeros as usize);
        for &group in &[middle, low][2 - full..] {
            self.push_part(eight_digits(group) | ZEROS, 8);
        }
        self.push(suffix);
    }

    /// Every type but `f64` is held exactly by `f32`, and has its digits.
    #[inline(always)]
    fn float(&mut self, value: f64, ty: &str) {
        if !value.is_finite() {
            let sign = if value < 0.0 { "-" } else { "" };
            let name = if value.is_nan() { ".nan" } else { ".inf" };
            return [sign, ty, name].into_iter().for_each(|part| self.push(part));
        }
        let mut digits = ryu::Buffer::new();
        self.push(if ty == "f64" { digits.format_finite(value) } else { digits.format_finite(value as f32) });
        self.push(ty);
    }

    fn scalar(&mut self, cell: Scalar) {
        let ty = cell.ty();
        match (cell.as_float(), cell.as_int().unwrap_or(0)) {
            (Some(value), _) => self.float(value, ty.name()),
            (None, value) if ty == ScalarType::Bool => self.boolean(value != 0),
            (None, value) if ty.is_signed() => self.signed(value as i64, ty.name()),
            (None, value) => self.unsigned(value as u64, ty.name()),
        }
    }
}

/// The digits of a number below 10⁸, one in each byte, the most significant lowest. The number is halved three
/// times, and each division is a multiplication that serves all the halves at once.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

pub(crate) fn scalar_text(cell: Scalar, suffix: bool) -> String {
    let mut text = Text { bytes: &mut [0; MARGIN], length: 0 };
    text.scalar(cell);
    let text = String::from_utf8_lossy(&text.bytes[..text.length]);
    text.strip_suffix(cell.ty().name()).filter(|_| !suffix).unwrap_or(&text).to_owned()
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text).map_err(|_| fmt::Error)?;
        f.write_str(&String::from_utf8_lossy(&text))
    }
}
