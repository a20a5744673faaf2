//! Writes values as text. A float gets the fewest digits that read back as the same float.

use std::fmt;
use std::io::{self, Write};

use raido_ir::{Scalar, ScalarType};

use super::Value;

/// How much text is gathered between writes.
const BATCH: usize = 64 << 10;

impl Value {
    pub fn write_text(&self, output: &mut impl Write) -> io::Result<()> {
        if self.bytes().is_empty() {
            return write!(output, "empty({})", self.describe());
        }
        let shape = self.shape();
        let mut text = vec![b'['; shape.len()];
        let mut index = vec![0; shape.len()];
        for cell in self.cells() {
            push_scalar(&mut text, cell);
            let ended = step(&mut index, shape);
            text.extend(std::iter::repeat_n(b']', ended));
            if ended < shape.len() {
                text.extend_from_slice(b", ");
                text.extend(std::iter::repeat_n(b'[', ended));
            }
            if text.len() >= BATCH {
                output.write_all(&text)?;
                text.clear();
            }
        }
        output.write_all(&text)
    }
}

/// Moves to the next cell, and returns how many axes have come to their end.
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

#[inline]
fn push_scalar(text: &mut Vec<u8>, cell: Scalar) {
    let ty = cell.ty();
    let mut push = |parts: &[&str]| parts.iter().for_each(|part| text.extend_from_slice(part.as_bytes()));
    match (cell.as_float(), cell.as_int().unwrap_or(0)) {
        (Some(value), _) if value.is_nan() => push(&[ty.name(), ".nan"]),
        (Some(value), _) if value.is_infinite() => push(&[if value < 0.0 { "-" } else { "" }, ty.name(), ".inf"]),
        (Some(value), _) if ty == ScalarType::F64 => push(&[ryu::Buffer::new().format_finite(value), ty.name()]),
        (Some(value), _) => push(&[ryu::Buffer::new().format_finite(value as f32), ty.name()]),
        (None, value) if ty == ScalarType::Bool => push(&[if value == 0 { "false" } else { "true" }]),
        (None, value) if ty.is_signed() => push(&[itoa::Buffer::new().format(value as i64), ty.name()]),
        (None, value) => push(&[itoa::Buffer::new().format(value as u64), ty.name()]),
    }
}

pub(super) fn scalar_text(cell: Scalar) -> String {
    let mut text = Vec::new();
    push_scalar(&mut text, cell);
    String::from_utf8_lossy(&text).into_owned()
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text).map_err(|_| fmt::Error)?;
        f.write_str(&String::from_utf8_lossy(&text))
    }
}
