//! The singular value decomposition, and what rests on it: ranks, subspaces, pseudo-inverses and least squares.

use faer::diag::Diag;
use faer::dyn_stack::MemStack;
use faer::linalg::svd::{ComputeSvdVectors, svd_scratch};
use faer::{Mat, MatRef, Par};

use crate::dense::{
    Field, adjoint, build, check_same_rows, check_usable, copy, identity, product, rescaled, scratch, shape, zeros,
};
use crate::qr::Reflections;
use crate::{Error, Matrix, Result, Size};

/// `A = U diag(values) Vᴴ`, with the values in descending order.
#[derive(Clone, Debug)]
pub struct Svd {
    pub values: Vec<f64>,
    pub u: Matrix,
    pub v_adjoint: Matrix,
}

/// The singular values that count as zero: those no greater than a bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cutoff {
    Absolute(f64),
    /// A fraction of the largest.
    Relative(f64),
    /// What rounding accounts for, when the cells were given in a precision with this epsilon.
    Rounding(f64),
}

#[derive(Clone, Debug)]
pub struct LeastSquares {
    /// Of all the `X` that minimise each column of `B - A X`, the shortest.
    pub solution: Matrix,
    /// The squared length of each of those columns.
    pub residuals: Vec<f64>,
    pub rank: usize,
    pub singular_values: Vec<f64>,
}

impl Cutoff {
    fn rank(self, values: &[f64], [rows, columns]: [usize; 2]) -> usize {
        let bound = match self {
            Self::Absolute(bound) => bound,
            Self::Relative(fraction) => fraction * values[0],
            Self::Rounding(epsilon) => {
                let of_cells = epsilon * (values.len() as f64).sqrt();
                let of_work = rows.max(columns) as f64;
                of_cells.max(of_work * f64::EPSILON) * values[0]
            }
        };
        values.partition_point(|&value| value > bound.max(0.0))
    }
}

pub fn svd(a: &Matrix, size: Size) -> Result<Svd> {
    typed!(a => {
        let Parts { values, u, v } = decompose(a, Some(size))?;
        Ok(Svd { values, u: u.into(), v_adjoint: adjoint(v.as_ref())?.into() })
    })
}

/// In descending order.
pub fn singular_values(a: &Matrix) -> Result<Vec<f64>> {
    typed!(a => Ok(decompose(a, None)?.values))
}

pub fn matrix_rank(a: &Matrix, cutoff: Cutoff) -> Result<usize> {
    Ok(cutoff.rank(&singular_values(a)?, a.shape()))
}

/// Orthonormal columns that span those of `A`.
pub fn orth(a: &Matrix, cutoff: Cutoff) -> Result<Matrix> {
    typed!(a => {
        let Parts { values, u, .. } = decompose(a, Some(Size::Thin))?;
        Ok(copy(u.get(.., ..cutoff.rank(&values, shape(a))))?.into())
    })
}

/// Orthonormal columns that span the vectors which `A` sends to zero.
pub fn null_space(a: &Matrix, cutoff: Cutoff) -> Result<Matrix> {
    typed!(a => {
        let Parts { values, v, .. } = decompose(a, Some(if a.nrows() < a.ncols() { Size::Full } else { Size::Thin }))?;
        Ok(copy(v.get(.., cutoff.rank(&values, shape(a))..))?.into())
    })
}

/// The Moore-Penrose pseudo-inverse.
pub fn pinv(a: &Matrix, cutoff: Cutoff) -> Result<Matrix> {
    typed!(a => {
        let parts = decompose(a, Some(Size::Thin))?;
        let rank = cutoff.rank(&parts.values, shape(a));
        Ok(product(parts.shrunk_v(rank)?.as_ref(), parts.u.get(.., ..rank).adjoint())?.into())
    })
}

pub fn lstsq(a: &Matrix, b: &Matrix, cutoff: Cutoff) -> Result<LeastSquares> {
    typed!(a, b => {
        check_same_rows(a, b)?;
        let parts = decompose(a, Some(Size::Thin))?;
        let rank = cutoff.rank(&parts.values, shape(a));
        let projection = product(parts.u.get(.., ..rank).adjoint(), b)?;
        let solution = product(parts.shrunk_v(rank)?.as_ref(), projection.as_ref())?;
        let fitted = product(a, solution.as_ref())?;
        let misfit = build(shape(b), |row, column| b[(row, column)] - fitted[(row, column)])?;
        let residuals = misfit.col_iter().map(|column| column.norm_l2().powi(2)).collect();
        Ok(LeastSquares { solution: solution.into(), residuals, rank, singular_values: parts.values })
    })
}

/// `u` and `v` have no columns unless they were asked for.
pub(crate) struct Parts<T> {
    pub values: Vec<f64>,
    pub u: Mat<T>,
    pub v: Mat<T>,
}

impl<T: Field> Parts<T> {
    /// The first columns of `V`, each divided by its singular value.
    fn shrunk_v(&self, rank: usize) -> Result<Mat<T>> {
        build([self.v.nrows(), rank], |row, column| self.v[(row, column)] / self.values[column])
    }
}

pub(crate) fn decompose<T: Field>(a: MatRef<'_, T>, size: Option<Size>) -> Result<Parts<T>> {
    check_usable(a)?;
    let [rows, columns] = shape(a);
    if rows < columns {
        let Parts { values, u, v } = decompose(adjoint(a)?.as_ref(), size)?;
        return Ok(Parts { values, u: v, v: u });
    }
    if 2 * rows <= 3 * columns {
        return decompose_squarish(a, size);
    }
    // A tall matrix is first reduced to a square one, here, before the library would do so with its own QR.
    let reflections = Reflections::new(a)?;
    let square = decompose_squarish(reflections.upper(columns)?.as_ref(), size)?;
    let Some(size) = size else { return Ok(square) };
    let mut u = identity([rows, size.vectors(rows, shape(a))])?;
    u.get_mut(..columns, ..columns).copy_from(&square.u);
    Ok(Parts { u: reflections.apply(u)?, ..square })
}

fn decompose_squarish<T: Field>(a: MatRef<'_, T>, size: Option<Size>) -> Result<Parts<T>> {
    let [rows, columns] = shape(a);
    let (scaled, scale) = rescaled(a)?;
    let vectors = |length| zeros([length, size.map_or(0, |size| size.vectors(length, shape(a)))]);
    let mut values = Diag::<T>::zeros(columns);
    let mut u = vectors(rows)?;
    let mut v = vectors(columns)?;
    let wanted = match size {
        None => ComputeSvdVectors::No,
        Some(Size::Thin) => ComputeSvdVectors::Thin,
        Some(Size::Full) => ComputeSvdVectors::Full,
    };
    let mut memory = scratch(svd_scratch::<T>(rows, columns, wanted, wanted, Par::Seq, Default::default()))?;
    let left = size.map(|_| u.as_mut());
    let right = size.map(|_| v.as_mut());
    let stack = MemStack::new(&mut memory);
    faer::linalg::svd::svd(scaled.as_ref(), values.as_mut(), left, right, Par::Seq, stack, Default::default())
        .map_err(|_| Error::NoConvergence)?;
    Ok(Parts { values: values.column_vector().iter().map(|value| value.widen().re * scale).collect(), u, v })
}
