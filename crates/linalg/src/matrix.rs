//! The matrix that callers pass and receive, which is real or complex at run time.

use std::borrow::Cow;

use faer::{Mat, MatRef, c64};

use crate::dense::{Field, build};
use crate::{Complex, Error, Result};

/// A real or a complex matrix. Only a result can be empty.
#[derive(Clone, Debug)]
pub struct Matrix(pub(crate) Stored);

#[derive(Clone, Debug)]
pub(crate) enum Stored {
    Real(Mat<f64>),
    Complex(Mat<c64>),
}

/// A matrix's cells, in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub enum Cells {
    Real(Vec<f64>),
    Complex(Vec<Complex<f64>>),
}

/// One side of a matrix, with its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    Lower,
    Upper,
}

/// Evaluates generic code with each named [`Matrix`] as a `MatRef`. Two are both real or both complex.
macro_rules! typed {
    ($a:ident => $body:expr) => {
        match &$a.0 {
            $crate::matrix::Stored::Real($a) => typed!(@ $a => $body),
            $crate::matrix::Stored::Complex($a) => typed!(@ $a => $body),
        }
    };
    ($a:ident, $b:ident => $body:expr) => {
        match (&$a.0, &$b.0) {
            ($crate::matrix::Stored::Real($a), $crate::matrix::Stored::Real($b)) => typed!(@ $a, $b => $body),
            _ => {
                let ($a, $b) = ($a.as_complex()?, $b.as_complex()?);
                let ($a, $b) = (&*$a, &*$b);
                typed!(@ $a, $b => $body)
            }
        }
    };
    (@ $($name:ident),+ => $body:expr) => {{
        $(let $name = $name.as_ref();)+
        $body
    }};
}

impl Matrix {
    /// A matrix of row-major `f32`s or `f64`s.
    pub fn real<T: Copy + Into<f64>>(cells: &[T], shape: [usize; 2]) -> Result<Self> {
        check_count(cells.len(), shape)?;
        Ok(build(shape, |row, column| cells[row * shape[1] + column].into())?.into())
    }

    /// A matrix of row-major complex numbers, whose parts are `f32`s or `f64`s.
    pub fn complex<T: Copy + Into<f64>>(cells: &[Complex<T>], shape: [usize; 2]) -> Result<Self> {
        check_count(cells.len(), shape)?;
        let widen = |cell: Complex<T>| c64::new(cell.re.into(), cell.im.into());
        Ok(build(shape, |row, column| widen(cells[row * shape[1] + column]))?.into())
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        let a = self;
        typed!(a => [a.nrows(), a.ncols()])
    }

    pub fn cells(&self) -> Cells {
        match &self.0 {
            Stored::Real(a) => Cells::Real(row_major(a.as_ref())),
            Stored::Complex(a) => Cells::Complex(row_major(a.as_ref())),
        }
    }

    /// The Hermitian matrix that one triangle stands for. The imaginary parts of the diagonal are dropped.
    pub fn hermitian(&self, triangle: Triangle) -> Result<Self> {
        let a = self;
        typed!(a => mirror(a, triangle, true))
    }

    /// The symmetric matrix that one triangle stands for.
    pub fn symmetric(&self, triangle: Triangle) -> Result<Self> {
        let a = self;
        typed!(a => mirror(a, triangle, false))
    }

    pub(crate) fn as_complex(&self) -> Result<Cow<'_, Mat<c64>>> {
        Ok(match &self.0 {
            Stored::Real(a) => Cow::Owned(build(self.shape(), |row, column| a[(row, column)].into())?),
            Stored::Complex(a) => Cow::Borrowed(a),
        })
    }
}

impl<T: Field> From<Mat<T>> for Matrix {
    fn from(matrix: Mat<T>) -> Self {
        Self(T::store(matrix))
    }
}

impl Triangle {
    pub(crate) fn holds(self, row: usize, column: usize) -> bool {
        match self {
            Self::Lower => row >= column,
            Self::Upper => row <= column,
        }
    }
}

fn check_count(count: usize, shape: [usize; 2]) -> Result<()> {
    match shape[0].checked_mul(shape[1]) {
        Some(0) => Err(Error::Empty),
        Some(size) if size == count => Ok(()),
        _ => Err(Error::CellCount(count, shape)),
    }
}

fn row_major<T: Field>(a: MatRef<'_, T>) -> Vec<T> {
    let mut cells = Vec::with_capacity(a.nrows() * a.ncols());
    a.row_iter().for_each(|row| cells.extend(row.iter()));
    cells
}

fn mirror<T: Field>(a: MatRef<'_, T>, triangle: Triangle, conjugate: bool) -> Result<Matrix> {
    let order = crate::dense::order(a)?;
    let cell = |row, column| match (triangle.holds(row, column), conjugate) {
        (true, true) if row == column => T::of(a[(row, row)].widen().re),
        (true, _) => a[(row, column)],
        (false, true) => a[(column, row)].conjugate(),
        (false, false) => a[(column, row)],
    };
    Ok(build([order, order], cell)?.into())
}
