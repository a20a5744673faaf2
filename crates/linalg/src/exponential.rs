//! The matrix exponential, by scaling and squaring.
//!
//! `exp(A) = exp(A / 2ˢ)^(2ˢ)`, and for a small matrix `exp(X) ≈ p(-X)⁻¹ p(X)`, where `p` is the numerator
//! of a Padé approximant.

use faer::{Mat, MatRef};

use crate::dense::{Field, build, check_usable, identity, order, product, shape};
use crate::lu::divide;
use crate::norm::of_columns;
use crate::{Error, Matrix, Result};

/// The degree of `p`.
const DEGREE: u32 = 13;
/// Up to this 1-norm, the approximant of that degree is right to double precision.
const SMALL: f64 = 5.37;

pub fn expm(a: &Matrix) -> Result<Matrix> {
    typed!(a => Ok(exponential(a)?.into()))
}

fn exponential<T: Field>(a: MatRef<'_, T>) -> Result<Mat<T>> {
    order(a)?;
    check_usable(a)?;
    let norm = of_columns(a, 1.0).into_iter().fold(0.0, f64::max);
    if norm.is_infinite() {
        return Err(Error::NotFinite);
    }
    let squarings = (norm / SMALL).log2().ceil().max(0.0);
    let small = build(shape(a), |row, column| a[(row, column)] / squarings.exp2())?;
    let mut term = identity(shape(a))?;
    let mut numerator = identity(shape(a))?;
    let mut denominator = identity(shape(a))?;
    for degree in 1..=DEGREE {
        let ratio = f64::from(degree * (2 * DEGREE + 1 - degree)) / f64::from(DEGREE + 1 - degree);
        let power = product(term.as_ref(), small.as_ref())?;
        term = build(shape(a), |row, column| power[(row, column)] / ratio)?;
        numerator += &term;
        if degree % 2 == 0 { denominator += &term } else { denominator -= &term }
    }
    let root = divide(denominator.as_ref(), numerator)?;
    (0..squarings as u32).try_fold(root, |root, _| product(root.as_ref(), root.as_ref()))
}
