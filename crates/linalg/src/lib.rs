//! Dense factorisations, solvers and eigenproblems of real and complex matrices, over `faer`.
//!
//! A [`Matrix`] is made from row-major cells, in single or double precision. The work is done in double
//! precision, on the calling thread, and an operation on a real and a complex matrix is complex.
//!
//! ```
//! use raido_linalg::{Cells, Error, Matrix, solve};
//!
//! let b = Matrix::real(&[4.0, 6.0], [2, 1])?;
//! let x = solve(&Matrix::real(&[0.0, 2.0, 4.0, 1.0], [2, 2])?, &b)?;
//! assert_eq!(x.cells(), Cells::Real(vec![1.0, 2.0]));
//! assert_eq!(solve(&Matrix::real(&[1.0, 2.0, 2.0, 4.0], [2, 2])?, &b).err(), Some(Error::Singular));
//! # Ok::<(), Error>(())
//! ```
//!
//! No public function passes a type on to `faer`, whose generic code is therefore compiled once, here.

#[macro_use]
mod matrix;

mod cholesky;
mod dense;
mod eigen;
mod exponential;
mod lu;
mod norm;
mod qr;
mod svd;

pub use faer::complex::Complex;

pub use cholesky::{cholesky, cholesky_inverse, cholesky_solve};
pub use eigen::{Eigen, eig, eigh};
pub use exponential::expm;
pub use lu::{Lu, Transposition, det, inv, slogdet, solve};
pub use matrix::{Cells, Matrix, Triangle};
pub use norm::{Norm, column_norms, cond, norm};
pub use qr::{Size, qr, qr_reflectors};
pub use svd::{Cutoff, LeastSquares, Svd, lstsq, matrix_rank, null_space, orth, pinv, singular_values, svd};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the matrix is empty")]
    Empty,
    #[error("{0} cells do not make a matrix of shape {1:?}")]
    CellCount(usize, [usize; 2]),
    #[error("a matrix of shape {0:?} is not square")]
    NotSquare([usize; 2]),
    #[error("matrices of shapes {0:?} and {1:?} differ in their number of rows")]
    Mismatch([usize; 2], [usize; 2]),
    #[error("the pivots do not name a row of the matrix for each of its columns")]
    Pivots,
    #[error("the matrix holds a NaN or an infinity")]
    NotFinite,
    #[error("the matrix is singular")]
    Singular,
    #[error("the matrix is not positive definite: its leading minor of order {0} is not positive")]
    NotPositiveDefinite(usize),
    #[error("the iteration did not converge")]
    NoConvergence,
    #[error("cannot allocate the memory that the matrix needs")]
    Memory,
}
