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
        let first = self.differences(expected, tolerance).next()?;
        if self.shape().is_empty() || self.describe() != expected.describe() {
            return Some(first);
        }
        let count = self.differing_cells(expected, tolerance).count();
        let all = self.cells().len();
        Some(format!("{first} ({count} of {all} cells differ)"))
    }

    /// Every difference from `expected`, each as a phrase.
    pub fn differences(&self, expected: &Self, tolerance: Tolerance) -> impl Iterator<Item = String> {
        let is_alike = (self.elem, self.shape()) == (expected.elem, expected.shape());
        let of_types = (!is_alike).then(|| format!("expected {}, got {}", expected.describe(), self.describe()));
        let cells = (is_alike && self != expected).then(|| self.differing_cells(expected, tolerance));
        let describe = |(at, (got, wanted))| {
            let cells = format!("expected {}, got {}", scalar_text(wanted, true), scalar_text(got, true));
            if self.shape().is_empty() { cells } else { format!("at {:?} {cells}", index_of(at, self.shape())) }
        };
        of_types.into_iter().chain(cells.into_iter().flatten().map(describe))
    }

    fn differing_cells(
        &self,
        expected: &Self,
        tolerance: Tolerance,
    ) -> impl Iterator<Item = (usize, (Scalar, Scalar))> {
        let floats = expected.cells().map_while(Scalar::as_float);
        let allowed = 0.002 * floats.filter(|value| value.is_finite()).fold(1.0, f64::max);
        let is_near = move |a: f64, b: f64| tolerance == Tolerance::Futhark && (a - b).abs() <= allowed;
        let matches = move |got: Scalar, wanted: Scalar| match got.as_float().zip(wanted.as_float()) {
            Some((a, b)) => got == wanted || a.is_nan() && b.is_nan() || is_near(a, b),
            None => got == wanted,
        };
        self.cells().zip(expected.cells()).enumerate().filter(move |&(_, (a, b))| !matches(a, b))
    }
}

fn index_of(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (at, extent) in index.iter_mut().zip(shape).rev() {
        (*at, position) = (position % extent, position / extent);
    }
    index
}
