//! Says where a result differs from the one that is expected.

use raido_ir::Scalar;

use super::Value;
use super::print::scalar_text;

/// How far floats may differ. Any NaN matches any other, and all other types must be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    SameBits,
    /// That of Futhark's test runner: 0.002 times the array's greatest finite cell, and at least 0.002.
    Futhark,
}

impl Value {
    /// The first difference from `expected`, and how many there are, as a phrase.
    pub fn difference(&self, expected: &Self, tolerance: Tolerance) -> Option<String> {
        if self == expected {
            return None;
        }
        if (self.elem, self.shape()) != (expected.elem, expected.shape()) {
            return Some(format!("expected {}, got {}", expected.describe(), self.describe()));
        }
        let floats = expected.cells().map_while(Scalar::as_float);
        let allowed = 0.002 * floats.filter(|value| value.is_finite()).fold(1.0, f64::max);
        let is_near = |a: f64, b: f64| tolerance == Tolerance::Futhark && (a - b).abs() <= allowed;
        let matches = |got: Scalar, wanted: Scalar| match got.as_float().zip(wanted.as_float()) {
            Some((a, b)) => got == wanted || a.is_nan() && b.is_nan() || is_near(a, b),
            None => got == wanted,
        };
        let mut differing = self.cells().zip(expected.cells()).enumerate().filter(|&(_, (a, b))| !matches(a, b));
        let (at, (got, wanted)) = differing.next()?;
        let cells = format!("expected {}, got {}", scalar_text(wanted), scalar_text(got));
        if self.shape().is_empty() {
            return Some(cells);
        }
        let (count, all) = (1 + differing.count(), self.cells().len());
        Some(format!("at {:?} {cells} ({count} of {all} cells differ)", index_of(at, self.shape())))
    }
}

fn index_of(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (at, extent) in index.iter_mut().zip(shape).rev() {
        (*at, position) = (position % extent, position / extent);
    }
    index
}
