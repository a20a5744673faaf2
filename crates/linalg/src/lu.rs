//! The LU factorisation with partial pivoting, and the solutions, inverses and determinants that it gives.

use faer::dyn_stack::MemStack;
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place_with_conj, solve_unit_lower_triangular_in_place_with_conj,
    solve_unit_upper_triangular_in_place_with_conj, solve_upper_triangular_in_place_with_conj,
};
use faer::perm::swap_rows_idx;
use faer::{Accum, Conj, Mat, MatRef, Par, c64};

use crate::dense::{Field, check_solvable, check_usable, copy, diagonal, identity, order, scratch, shape, triangle};
use crate::{Complex, Error, Matrix, Result, Triangle};

/// `A = P L U`, in LAPACK's form. A singular matrix has one too.
#[derive(Clone, Debug)]
pub struct Lu {
    /// `U`, and below the diagonal `L`, whose own diagonal is ones.
    pub factors: Matrix,
    /// At step `i`, row `i` changed places with row `pivots[i]`.
    pub pivots: Vec<usize>,
}

/// What stands in the place of `A` in a system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transposition {
    None,
    Transpose,
    Adjoint,
}

impl Lu {
    pub fn new(a: &Matrix) -> Result<Self> {
        typed!(a => factorise(a).map(|(factors, pivots)| Self { factors: factors.into(), pivots }))
    }

    /// The `X` for which `A X = B`.
    pub fn solve(&self, b: &Matrix, transposition: Transposition) -> Result<Matrix> {
        let factors = &self.factors;
        typed!(factors, b => Ok(substitute(factors, &self.pivots, copy(b)?, transposition)?.into()))
    }

    pub fn inverse(&self) -> Result<Matrix> {
        let factors = &self.factors;
        typed!(factors => Ok(substitute(factors, &self.pivots, identity(shape(factors))?, Transposition::None)?.into()))
    }

    /// `P`, which has a row and a column for each row of `A`.
    pub fn permutation(&self) -> Result<Matrix> {
        let rows = self.factors.shape()[0];
        let mut permutation = identity::<f64>([rows, rows])?;
        self.restore_rows(&mut permutation)?;
        Ok(permutation.into())
    }

    /// `L`, or `P L` if it is `permuted`.
    pub fn lower(&self, permuted: bool) -> Result<Matrix> {
        let factors = &self.factors;
        typed!(factors => {
            let mut lower = triangle(factors.get(.., ..self.steps()), Triangle::Lower)?;
            lower.diagonal_mut().fill(Field::of(1.0));
            if permuted {
                self.restore_rows(&mut lower)?;
            }
            Ok(lower.into())
        })
    }

    /// `U`.
    pub fn upper(&self) -> Result<Matrix> {
        let factors = &self.factors;
        typed!(factors => Ok(triangle(factors.get(..self.steps(), ..), Triangle::Upper)?.into()))
    }

    fn steps(&self) -> usize {
        let [rows, columns] = self.factors.shape();
        rows.min(columns)
    }

    fn restore_rows<T: Field>(&self, matrix: &mut Mat<T>) -> Result<()> {
        check_pivots(&self.pivots, self.factors.shape())?;
        exchange(matrix, self.pivots.iter().copied().enumerate().rev());
        Ok(())
    }
}

/// The `X` for which `A X = B`. Only a pivot of exactly zero counts as singular.
pub fn solve(a: &Matrix, b: &Matrix) -> Result<Matrix> {
    typed!(a => order(a))?;
    Lu::new(a)?.solve(b, Transposition::None)
}

pub fn inv(a: &Matrix) -> Result<Matrix> {
    typed!(a => order(a))?;
    Lu::new(a)?.inverse()
}

/// The determinant, whose imaginary part is zero if the matrix is real.
pub fn det(a: &Matrix) -> Result<Complex<f64>> {
    typed!(a => {
        let terms = determinant_terms(a)?;
        let is_singular = terms.iter().any(|term| term.is_zero());
        let product = terms.into_iter().reduce(|product, term| product * term);
        Ok(product.filter(|_| !is_singular).map_or(c64::ZERO, Field::widen))
    })
}

/// The determinant's direction and the logarithm of its magnitude, which cannot overflow. A singular
/// matrix gives zero and minus infinity.
pub fn slogdet(a: &Matrix) -> Result<(Complex<f64>, f64)> {
    let terms: Vec<c64> = typed!(a => determinant_terms(a)?.into_iter().map(Field::widen).collect());
    if terms.contains(&c64::ZERO) {
        return Ok((c64::ZERO, f64::NEG_INFINITY));
    }
    let direction = terms.iter().map(|&term| term / term.magnitude()).product();
    Ok((direction, terms.iter().map(|term| term.magnitude().ln()).sum()))
}

/// Numbers whose product is the determinant.
fn determinant_terms<T: Field>(a: MatRef<'_, T>) -> Result<Vec<T>> {
    order(a)?;
    let (factors, pivots) = factorise(a)?;
    let signed = |(step, pivot): (usize, T)| if pivots[step] == step { pivot } else { -pivot };
    Ok(diagonal(factors.as_ref()).enumerate().map(signed).collect())
}

fn factorise<T: Field>(a: MatRef<'_, T>) -> Result<(Mat<T>, Vec<usize>)> {
    check_usable(a)?;
    let [rows, columns] = shape(a);
    let mut factors = copy(a)?;
    let mut sources = vec![0_usize; rows];
    let mut places = vec![0; rows];
    let mut memory = scratch(lu_in_place_scratch::<usize, T>(rows, columns, Par::Seq, Default::default()))?;
    lu_in_place(factors.as_mut(), &mut sources, &mut places, Par::Seq, MemStack::new(&mut memory), Default::default());
    // The library divides by a pivot of zero.
    if !factors.is_all_finite() {
        return eliminate(a);
    }
    Ok((factors, exchanges(&sources, rows.min(columns))))
}

/// The first `steps` exchanges of those that bring row `sources[i]` to each place `i` in turn.
fn exchanges(sources: &[usize], steps: usize) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..sources.len()).collect();
    let mut places = rows.clone();
    let exchange = |step: usize| {
        let place = places[sources[step]];
        places.swap(rows[step], rows[place]);
        rows.swap(step, place);
        place
    };
    (0..steps).map(exchange).collect()
}

/// Gaussian elimination, which passes over a column that is zero already.
fn eliminate<T: Field>(a: MatRef<'_, T>) -> Result<(Mat<T>, Vec<usize>)> {
    let [rows, columns] = shape(a);
    let mut factors = copy(a)?;
    let mut pivots = Vec::new();
    for step in 0..rows.min(columns) {
        let size = |row: usize| factors[(row, step)].magnitude();
        let largest = (step..rows).fold(step, |best, row| if size(row) > size(best) { row } else { best });
        pivots.push(largest);
        exchange(&mut factors, [(step, largest)].into_iter());
        let pivot = factors[(step, step)];
        if pivot.is_zero() {
            continue;
        }
        let size = pivot.magnitude();
        let turn = (pivot / pivot.magnitude()).conjugate();
        factors.col_mut(step).iter_mut().skip(step + 1).for_each(|cell| *cell = *cell / size * turn);
        let (_, above, beside, rest) = factors.split_at_mut(step + 1, step + 1);
        let multipliers = beside.as_ref().subcols(step, 1);
        let head = above.as_ref().subrows(step, 1);
        matmul(rest, Accum::Add, multipliers, head, T::of(-1.0), Par::Seq);
    }
    Ok((factors, pivots))
}

fn exchange<T: Field>(matrix: &mut Mat<T>, pairs: impl Iterator<Item = (usize, usize)>) {
    pairs.filter(|(row, other)| row != other).for_each(|(row, other)| swap_rows_idx(matrix.as_mut(), row, other));
}

fn check_pivots(pivots: &[usize], [rows, columns]: [usize; 2]) -> Result<()> {
    let fits = pivots.len() == rows.min(columns) && pivots.iter().all(|&pivot| pivot < rows);
    if fits { Ok(()) } else { Err(Error::Pivots) }
}

/// Turns right-hand sides into solutions.
fn substitute<T: Field>(
    factors: MatRef<'_, T>,
    pivots: &[usize],
    mut x: Mat<T>,
    transposition: Transposition,
) -> Result<Mat<T>> {
    check_solvable(factors, x.as_ref())?;
    check_pivots(pivots, shape(factors))?;
    let pairs = pivots.iter().copied().enumerate();
    let conj = if transposition == Transposition::Adjoint { Conj::Yes } else { Conj::No };
    if transposition == Transposition::None {
        exchange(&mut x, pairs);
        solve_unit_lower_triangular_in_place_with_conj(factors, conj, x.as_mut(), Par::Seq);
        solve_upper_triangular_in_place_with_conj(factors, conj, x.as_mut(), Par::Seq);
    } else {
        solve_lower_triangular_in_place_with_conj(factors.transpose(), conj, x.as_mut(), Par::Seq);
        solve_unit_upper_triangular_in_place_with_conj(factors.transpose(), conj, x.as_mut(), Par::Seq);
        exchange(&mut x, pairs.rev());
    }
    Ok(x)
}

/// [`solve`], for the crate's own use.
pub(crate) fn divide<T: Field>(a: MatRef<'_, T>, b: Mat<T>) -> Result<Mat<T>> {
    let (factors, pivots) = factorise(a)?;
    substitute(factors.as_ref(), &pivots, b, Transposition::None)
}
