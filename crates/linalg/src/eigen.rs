//! Eigenvalues and eigenvectors, of Hermitian matrices and pencils and of general matrices.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{
    ComputeEigenvectors, evd_cplx, evd_real, evd_scratch, self_adjoint_evd, self_adjoint_evd_scratch,
};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{Mat, MatRef, Par, c64};

use crate::cholesky::lower_factor;
use crate::dense::{
    Field, adjoint, build, check_same_rows, check_usable, copy, order, power_of_two, rescaled, scratch, shape, zeros,
};
use crate::matrix::Stored;
use crate::svd::{Parts, decompose};
use crate::{Complex, Error, Matrix, Result, Size, Triangle};

/// The eigenvalues of a general matrix, with those of its eigenvectors that were asked for, as complex columns.
///
/// Each vector has a length of one, and its largest cell is real and positive.
#[derive(Clone, Debug)]
pub struct Eigen {
    pub values: Vec<Complex<f64>>,
    /// `uᴴ A = λ uᴴ`.
    pub left: Option<Matrix>,
    /// `A v = λ v`.
    pub right: Option<Matrix>,
}

/// Solves `A v = λ B v` for Hermitian `A` and positive definite `B`, which is the identity if it is not given.
/// Only one triangle of each is read.
///
/// The values ascend. If `vectors` are wanted they are the columns of a `V` for which `Vᴴ B V = I`.
pub fn eigh(a: &Matrix, b: Option<&Matrix>, side: Triangle, vectors: bool) -> Result<(Vec<f64>, Option<Matrix>)> {
    let a = a.hermitian(side)?;
    let (values, columns) = match b.map(|b| b.hermitian(side)).transpose()? {
        None => typed!(a => hermitian(a, vectors).map(|(values, columns)| (values, Matrix::from(columns)))),
        Some(b) => typed!(a, b => pencil(a, b, vectors).map(|(values, columns)| (values, Matrix::from(columns)))),
    }?;
    Ok((values, vectors.then_some(columns)))
}

fn wanted(vectors: bool) -> ComputeEigenvectors {
    if vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }
}

/// Room for `order` eigenvectors, or for none.
fn room<T: Field>(order: usize, is_wanted: bool) -> Result<Mat<T>> {
    zeros([order, if is_wanted { order } else { 0 }])
}

fn hermitian<T: Field>(a: MatRef<'_, T>, vectors: bool) -> Result<(Vec<f64>, Mat<T>)> {
    check_usable(a)?;
    let (order, (scaled, scale)) = (a.nrows(), rescaled(a)?);
    let mut values = Diag::<T>::zeros(order);
    let mut columns = room(order, vectors)?;
    let mut memory = scratch(self_adjoint_evd_scratch::<T>(order, wanted(vectors), Par::Seq, Default::default()))?;
    let target = vectors.then(|| columns.as_mut());
    let stack = MemStack::new(&mut memory);
    self_adjoint_evd(scaled.as_ref(), values.as_mut(), target, Par::Seq, stack, Default::default())
        .map_err(|_| Error::NoConvergence)?;
    Ok((values.column_vector().iter().map(|value| value.widen().re * scale).collect(), columns))
}

/// With `B = L Lᴴ`, the matrix `L⁻¹ A L⁻ᴴ` has the same eigenvalues, and the eigenvectors `Lᴴ v`.
fn pencil<T: Field>(a: MatRef<'_, T>, b: MatRef<'_, T>, vectors: bool) -> Result<(Vec<f64>, Mat<T>)> {
    check_same_rows(a, b)?;
    let (lower, mut half) = (lower_factor(b)?, copy(a)?);
    solve_lower_triangular_in_place(lower.as_ref(), half.as_mut(), Par::Seq);
    let mut reduced = adjoint(half.as_ref())?;
    solve_lower_triangular_in_place(lower.as_ref(), reduced.as_mut(), Par::Seq);
    let (values, mut columns) = hermitian(reduced.as_ref(), vectors)?;
    solve_upper_triangular_in_place(lower.adjoint(), columns.as_mut(), Par::Seq);
    Ok((values, columns))
}

/// The eigenvalues of a real matrix that are not real come in pairs, the one above the real axis first.
pub fn eig(a: &Matrix, left: bool, right: bool) -> Result<Eigen> {
    let sides = [left, right];
    let (balance, (values, [u, v])) = match &a.0 {
        Stored::Real(a) => Balance::around(a.as_ref(), |balanced| general_real(balanced, sides))?,
        Stored::Complex(a) => Balance::around(a.as_ref(), |balanced| general_complex(balanced, sides))?,
    };
    Ok(Eigen {
        values: values.iter().map(|value| value * balance.scale).collect(),
        left: left.then(|| normalised(u, |row| balance.weights[row].recip())),
        right: right.then(|| normalised(v, |row| balance.weights[row])),
    })
}

/// The values, and the left and the right vectors.
type Spectrum = (Vec<c64>, [Mat<c64>; 2]);

fn general_scratch<T: Field>(order: usize, [left, right]: [bool; 2]) -> Result<MemBuffer> {
    scratch(evd_scratch::<T>(order, wanted(left), wanted(right), Par::Seq, Default::default()))
}

fn general_complex(a: MatRef<'_, c64>, [left, right]: [bool; 2]) -> Result<Spectrum> {
    let order = a.nrows();
    let mut values = Diag::<c64>::zeros(order);
    let mut u = room(order, left)?;
    let mut v = room(order, right)?;
    let mut memory = general_scratch::<c64>(order, [left, right])?;
    let left = left.then(|| u.as_mut());
    let right = right.then(|| v.as_mut());
    let stack = MemStack::new(&mut memory);
    evd_cplx(a, values.as_mut(), left, right, Par::Seq, stack, Default::default()).map_err(|_| Error::NoConvergence)?;
    Ok((values.column_vector().iter().copied().collect(), [u, v]))
}

fn general_real(a: MatRef<'_, f64>, [left, right]: [bool; 2]) -> Result<Spectrum> {
    let order = a.nrows();
    let (mut re, mut im) = (Diag::<f64>::zeros(order), Diag::<f64>::zeros(order));
    let (mut u, mut v) = (room(order, left)?, room(order, right)?);
    let mut memory = general_scratch::<f64>(order, [left, right])?;
    let left = left.then(|| u.as_mut());
    let right = right.then(|| v.as_mut());
    let stack = MemStack::new(&mut memory);
    evd_real(a, re.as_mut(), im.as_mut(), left, right, Par::Seq, stack, Default::default())
        .map_err(|_| Error::NoConvergence)?;
    let values: Vec<c64> = (0..order).map(|at| c64::new(re[at], im[at])).collect();
    // The vectors of a pair are conjugate, and their two columns hold the real and the imaginary part.
    let unpack = |packed: Mat<f64>| {
        build(shape(packed.as_ref()), |row, column| match values[column].im {
            im if im > 0.0 => c64::new(packed[(row, column)], packed[(row, column + 1)]),
            im if im < 0.0 => c64::new(packed[(row, column - 1)], -packed[(row, column)]),
            _ => packed[(row, column)].into(),
        })
    };
    let vectors = [unpack(u)?, unpack(v)?];
    Ok((values, vectors))
}

/// The library's back substitution overflows where an eigenvalue is repeated many times. The vectors of such a
/// cluster are taken from the null spaces of `A - λ I` instead, and recur if the matrix has too few.
fn mended<T: Field>(a: MatRef<'_, T>, (values, mut sides): Spectrum) -> Result<Spectrum> {
    if !values.iter().all(|value| value.is_finite()) {
        return Err(Error::NoConvergence);
    }
    let order = values.len();
    let rounding = 16.0 * f64::EPSILON * a.norm_l2();
    for (at, value) in values.iter().enumerate() {
        if sides.iter().all(|side| side.ncols() == 0 || side.col(at).is_all_finite()) {
            continue;
        }
        let shifted = build(shape(a), |row, column| a[(row, column)].widen() - value * f64::from(row == column))?;
        let Parts { values: lengths, u, v } = decompose(shifted.as_ref(), Some(Size::Thin))?;
        let nullity = lengths.iter().filter(|&&length| length <= 2.0 * rounding).count().max(1);
        let cluster = (0..order).filter(|&other| (values[other] - value).magnitude() <= rounding);
        for (member, null) in cluster.zip((order - nullity..order).cycle()) {
            for (side, basis) in sides.iter_mut().zip([&u, &v]).filter(|(side, _)| side.ncols() > 0) {
                side.col_mut(member).copy_from(basis.col(null));
            }
        }
    }
    Ok((values, sides))
}

/// Weights the rows of vectors, and gives each its conventional length and phase.
fn normalised(mut vectors: Mat<c64>, weight: impl Fn(usize) -> f64) -> Matrix {
    for mut vector in vectors.col_iter_mut() {
        let mut largest = (0, c64::ZERO);
        let scale = power_of_two(vector.norm_max());
        for row in 0..vector.nrows() {
            vector[row] = vector[row] / scale * weight(row);
            if vector[row].magnitude() > largest.1.magnitude() {
                largest = (row, vector[row]);
            }
        }
        let turn = largest.1.conj() / largest.1.magnitude();
        let length = vector.norm_l2();
        (0..vector.nrows()).for_each(|row| vector[row] = vector[row] / length * turn);
        vector[largest.0].im = 0.0;
    }
    vectors.into()
}

/// The similar matrix `D⁻¹ A D / scale`, in which each row is about as long as its column. The errors of
/// eigenvalues grow with the matrix's norm, which that can shrink by many orders of magnitude.
struct Balance {
    /// The diagonal of `D`: powers of two.
    weights: Vec<f64>,
    scale: f64,
}

impl Balance {
    /// A step has to shrink the sum of the two lengths to this fraction, so the sweeps soon end.
    const WORTHWHILE: f64 = 0.95;

    fn around<T: Field>(
        a: MatRef<'_, T>,
        solve: impl FnOnce(MatRef<'_, T>) -> Result<Spectrum>,
    ) -> Result<(Self, Spectrum)> {
        let mut weights = vec![1.0; order(a)?];
        check_usable(a)?;
        let (mut balanced, scale) = rescaled(a)?;
        while Self::sweep(&mut balanced, &mut weights) {}
        let (balanced, further) = rescaled(balanced.as_ref())?;
        let spectrum = mended(balanced.as_ref(), solve(balanced.as_ref())?)?;
        Ok((Self { weights, scale: scale * further }, spectrum))
    }

    /// Whether it changed anything.
    fn sweep<T: Field>(a: &mut Mat<T>, weights: &mut [f64]) -> bool {
        let mut has_changed = false;
        for (at, weight) in weights.iter_mut().enumerate() {
            let column = a.col(at).norm_l2();
            let row = a.row(at).norm_l2();
            let factor = power_of_two((2.0 * row / column).sqrt());
            let is_safe = column > 0.0 && row > 0.0 && (*weight * factor).log2().abs() < 500.0;
            if is_safe && column * factor + row / factor < Self::WORTHWHILE * (column + row) {
                a.col_mut(at).iter_mut().for_each(|cell| *cell *= T::of(factor));
                a.row_mut(at).iter_mut().for_each(|cell| *cell = *cell / factor);
                *weight *= factor;
                has_changed = true;
            }
        }
        has_changed
    }
}
