//! The Cholesky factorisation of Hermitian positive definite matrices, and what it solves.

use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatRef, Par};

use crate::dense::{Field, adjoint, check_solvable, check_usable, copy, identity, scratch, shape, triangle};
use crate::{Error, Matrix, Result, Triangle};

/// The `L` for which `A = L Lᴴ`, or the `U` for which `A = Uᴴ U`. Only that triangle of `A` is read.
pub fn cholesky(a: &Matrix, side: Triangle) -> Result<Matrix> {
    let a = a.hermitian(side)?;
    typed!(a => Ok(match side {
        Triangle::Lower => lower_factor(a)?.into(),
        Triangle::Upper => adjoint(lower_factor(a)?.as_ref())?.into(),
    }))
}

/// The `X` for which `A X = B`, given the factor of `A`. Only its own triangle is read.
pub fn cholesky_solve(factor: &Matrix, side: Triangle, b: &Matrix) -> Result<Matrix> {
    typed!(factor, b => substitute(factor, side, copy(b)?))
}

/// The inverse of `A`, given its factor.
pub fn cholesky_inverse(factor: &Matrix, side: Triangle) -> Result<Matrix> {
    typed!(factor => substitute(factor, side, identity(shape(factor))?))
}

pub(crate) fn lower_factor<T: Field>(hermitian: MatRef<'_, T>) -> Result<Mat<T>> {
    check_usable(hermitian)?;
    let mut factor = copy(hermitian)?;
    let mut memory = scratch(cholesky_in_place_scratch::<T>(factor.nrows(), Par::Seq, Default::default()))?;
    cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, MemStack::new(&mut memory), Default::default())
        .map_err(|LltError::NonPositivePivot { index }| Error::NotPositiveDefinite(index + 1))?;
    triangle(factor.as_ref(), Triangle::Lower)
}

fn substitute<T: Field>(factor: MatRef<'_, T>, side: Triangle, mut x: Mat<T>) -> Result<Matrix> {
    let factor = triangle(factor, side)?;
    check_solvable(factor.as_ref(), x.as_ref())?;
    let lower = if side == Triangle::Lower { factor } else { adjoint(factor.as_ref())? };
    solve_lower_triangular_in_place(lower.as_ref(), x.as_mut(), Par::Seq);
    solve_upper_triangular_in_place(lower.adjoint(), x.as_mut(), Par::Seq);
    Ok(x.into())
}
