//! Norms of vectors and of matrices, and condition numbers.

use faer::{ColRef, MatRef};

use crate::dense::Field;
use crate::{Error, Matrix, Result, inv, singular_values};

/// A norm of matrices, or the smallest of the quantities whose largest is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    Frobenius,
    /// The sum of the singular values.
    Nuclear,
    /// The 1-norm: the largest sum of a column's magnitudes.
    LargestColumn,
    SmallestColumn,
    /// The ∞-norm: the largest sum of a row's magnitudes.
    LargestRow,
    SmallestRow,
    /// The 2-norm.
    LargestSingular,
    SmallestSingular,
}

/// A NaN in the matrix gives NaN, except that singular values refuse it.
pub fn norm(a: &Matrix, norm: Norm) -> Result<f64> {
    use Norm::*;
    let parts = match norm {
        Frobenius => {
            let lengths = column_norms(a, 2.0);
            return Ok(vector_norm(ColRef::from_slice(&lengths), 2.0));
        }
        Nuclear => return Ok(singular_values(a)?.iter().sum()),
        LargestColumn | SmallestColumn => column_norms(a, 1.0),
        LargestRow | SmallestRow => typed!(a => of_columns(a.transpose(), 1.0)),
        LargestSingular | SmallestSingular => singular_values(a)?,
    };
    let is_largest = matches!(norm, LargestColumn | LargestRow | LargestSingular);
    Ok(vector_norm(ColRef::from_slice(&parts), if is_largest { f64::INFINITY } else { f64::NEG_INFINITY }))
}

/// `(Σ |x|ᵖ)^(1/p)` for each column, without overflow on the way. A `power` of zero counts the cells that are
/// not zero, and the infinities give the largest and the smallest magnitude.
pub fn column_norms(a: &Matrix, power: f64) -> Vec<f64> {
    typed!(a => of_columns(a, power))
}

/// The product of the norms of a matrix and of its inverse, which is infinite if the matrix is singular.
/// The norms that singular values give do not need a square matrix.
pub fn cond(a: &Matrix, measure: Norm) -> Result<f64> {
    if let Norm::LargestSingular | Norm::SmallestSingular = measure {
        let values = singular_values(a)?;
        let largest = values[0];
        let smallest = values[values.len() - 1];
        let ratio = if smallest == 0.0 { f64::INFINITY } else { largest / smallest };
        return Ok(if measure == Norm::LargestSingular { ratio } else { ratio.recip() });
    }
    match inv(a) {
        Err(Error::Singular) => Ok(f64::INFINITY),
        inverse => Ok(norm(a, measure)? * norm(&inverse?, measure)?),
    }
}

pub(crate) fn of_columns<T: Field>(a: MatRef<'_, T>, power: f64) -> Vec<f64> {
    a.col_iter().map(|column| vector_norm(column, power)).collect()
}

fn vector_norm<T: Field>(vector: ColRef<'_, T>, power: f64) -> f64 {
    let magnitudes = || vector.iter().map(|cell| cell.magnitude());
    if power == 0.0 {
        return magnitudes().filter(|&magnitude| magnitude != 0.0).count() as f64;
    }
    if power == 1.0 {
        return magnitudes().sum();
    }
    if power == 2.0 && vector.is_all_finite() {
        // The library guards against overflow only in cells that lie side by side.
        return ColRef::from_slice(&vector.iter().copied().collect::<Vec<T>>()).norm_l2();
    }
    let dominates = |next: f64, best: f64| next.is_nan() || if power > 0.0 { next > best } else { next < best };
    let dominant = magnitudes().reduce(|best, next| if dominates(next, best) { next } else { best }).unwrap_or(0.0);
    if power.is_infinite() || dominant == 0.0 || !dominant.is_finite() {
        return dominant;
    }
    dominant * magnitudes().map(|magnitude| (magnitude / dominant).powf(power)).sum::<f64>().powf(power.recip())
}
