//! What the algorithms share: their two kinds of number, allocation that can fail, and checks.

use std::ops::{Div, Mul, Neg, Sub};

use faer::dyn_stack::{MemBuffer, StackReq};
use faer::linalg::matmul::matmul;
use faer::traits::{ComplexField, Conjugate};
use faer::{Accum, Mat, MatRef, Par, c64};

use crate::matrix::Stored;
use crate::{Error, Result, Triangle};

/// `f64` or its complex numbers.
pub(crate) trait Field:
    ComplexField<Real = f64> + Copy + Neg<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<f64, Output = Self>
{
    fn of(real: f64) -> Self;
    fn widen(self) -> c64;
    fn conjugate(self) -> Self;
    fn magnitude(self) -> f64;
    fn store(matrix: Mat<Self>) -> Stored;

    fn is_zero(self) -> bool {
        self.widen() == c64::ZERO
    }
}

impl Field for f64 {
    fn of(real: f64) -> Self {
        real
    }

    fn widen(self) -> c64 {
        self.into()
    }

    fn conjugate(self) -> Self {
        self
    }

    fn magnitude(self) -> f64 {
        self.abs()
    }

    fn store(matrix: Mat<Self>) -> Stored {
        Stored::Real(matrix)
    }
}

impl Field for c64 {
    fn of(real: f64) -> Self {
        real.into()
    }

    fn widen(self) -> c64 {
        self
    }

    fn conjugate(self) -> Self {
        self.conj()
    }

    fn magnitude(self) -> f64 {
        self.re.hypot(self.im)
    }

    fn store(matrix: Mat<Self>) -> Stored {
        Stored::Complex(matrix)
    }
}

pub(crate) fn shape<T>(a: MatRef<'_, T>) -> [usize; 2] {
    [a.nrows(), a.ncols()]
}

pub(crate) fn build<T>([rows, columns]: [usize; 2], cell: impl FnMut(usize, usize) -> T) -> Result<Mat<T>> {
    let mut matrix = Mat::new();
    matrix.try_reserve(rows, columns).map_err(|_| Error::Memory)?;
    matrix.resize_with(rows, columns, cell);
    Ok(matrix)
}

pub(crate) fn zeros<T: Field>(shape: [usize; 2]) -> Result<Mat<T>> {
    build(shape, |_, _| T::of(0.0))
}

pub(crate) fn identity<T: Field>(shape: [usize; 2]) -> Result<Mat<T>> {
    build(shape, |row, column| T::of(f64::from(row == column)))
}

pub(crate) fn copy<T: Field>(a: MatRef<'_, T>) -> Result<Mat<T>> {
    build(shape(a), |row, column| a[(row, column)])
}

pub(crate) fn adjoint<T: Field>(a: MatRef<'_, T>) -> Result<Mat<T>> {
    build([a.ncols(), a.nrows()], |row, column| a[(column, row)].conjugate())
}

/// A copy with zeros outside a triangle.
pub(crate) fn triangle<T: Field>(a: MatRef<'_, T>, kept: Triangle) -> Result<Mat<T>> {
    build(shape(a), |row, column| if kept.holds(row, column) { a[(row, column)] } else { T::of(0.0) })
}

/// A copy whose largest cell is near one, and the power of two that it was divided by. Squaring its cells
/// cannot overflow.
pub(crate) fn rescaled<T: Field>(a: MatRef<'_, T>) -> Result<(Mat<T>, f64)> {
    let scale = power_of_two(a.norm_max());
    Ok((build(shape(a), |row, column| a[(row, column)] / scale)?, scale))
}

/// A normal power of two near a magnitude: dividing by it rounds nothing.
pub(crate) fn power_of_two(magnitude: f64) -> f64 {
    magnitude.log2().floor().clamp(-1022.0, 1022.0).exp2()
}

pub(crate) fn product<T: Field>(
    left: MatRef<'_, impl Conjugate<Canonical = T>>,
    right: MatRef<'_, impl Conjugate<Canonical = T>>,
) -> Result<Mat<T>> {
    let mut product = zeros([left.nrows(), right.ncols()])?;
    matmul(product.as_mut(), Accum::Replace, left, right, T::of(1.0), Par::Seq);
    Ok(product)
}

pub(crate) fn scratch(need: StackReq) -> Result<MemBuffer> {
    MemBuffer::try_new(need).map_err(|_| Error::Memory)
}

/// The number of rows of a square matrix.
pub(crate) fn order<T>(a: MatRef<'_, T>) -> Result<usize> {
    if a.nrows() == a.ncols() { Ok(a.nrows()) } else { Err(Error::NotSquare(shape(a))) }
}

/// Refuses what no factorisation takes.
pub(crate) fn check_usable<T: Field>(a: MatRef<'_, T>) -> Result<()> {
    if shape(a).contains(&0) {
        return Err(Error::Empty);
    }
    if a.is_all_finite() { Ok(()) } else { Err(Error::NotFinite) }
}

pub(crate) fn check_same_rows<T>(a: MatRef<'_, T>, b: MatRef<'_, T>) -> Result<()> {
    if a.nrows() == b.nrows() { Ok(()) } else { Err(Error::Mismatch(shape(a), shape(b))) }
}

pub(crate) fn diagonal<T: Field>(a: MatRef<'_, T>) -> impl Iterator<Item = T> {
    (0..a.nrows().min(a.ncols())).map(move |at| a[(at, at)])
}

/// Refuses a triangular system that has no single solution.
pub(crate) fn check_solvable<T: Field>(factor: MatRef<'_, T>, b: MatRef<'_, T>) -> Result<()> {
    order(factor)?;
    check_same_rows(factor, b)?;
    check_usable(factor)?;
    if diagonal(factor).any(T::is_zero) { Err(Error::Singular) } else { Ok(()) }
}
