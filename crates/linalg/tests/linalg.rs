//! Each result against the equations that define it, over many shapes and kinds of matrix.

#![allow(clippy::unwrap_used, reason = "a failure here fails the test")]

use fastrand::Rng;
use raido_linalg::*;

type Number = Complex<f64>;

/// A matrix with the plainest arithmetic.
#[derive(Clone, Debug)]
struct Model {
    rows: usize,
    columns: usize,
    cells: Vec<Number>,
}

impl Model {
    fn new(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> Number) -> Self {
        Self { rows, columns, cells: (0..rows * columns).map(|at| cell(at / columns, at % columns)).collect() }
    }

    fn diagonal(rows: usize, columns: usize, values: &[impl Copy + Into<Number>]) -> Self {
        Self::new(rows, columns, |row, column| if row == column { values[row].into() } else { Number::ZERO })
    }

    fn identity(order: usize) -> Self {
        Self::diagonal(order, order, &vec![1.0; order])
    }

    fn random(random: &mut Rng, rows: usize, columns: usize, is_complex: bool) -> Self {
        Self::new(rows, columns, |_, _| Number::new(random.f64() - 0.5, f64::from(is_complex) * (random.f64() - 0.5)))
    }

    fn of(matrix: &Matrix) -> Self {
        let cells = match matrix.cells() {
            Cells::Real(cells) => cells.into_iter().map(Number::from).collect(),
            Cells::Complex(cells) => cells,
        };
        Self { rows: matrix.shape()[0], columns: matrix.shape()[1], cells }
    }

    fn matrix(&self) -> Matrix {
        let (shape, real) = ([self.rows, self.columns], self.cells.iter().map(|cell| cell.re).collect::<Vec<_>>());
        let is_real = self.cells.iter().all(|cell| cell.im == 0.0);
        if is_real { Matrix::real(&real, shape) } else { Matrix::complex(&self.cells, shape) }.unwrap()
    }

    fn at(&self, row: usize, column: usize) -> Number {
        self.cells[row * self.columns + column]
    }

    fn times(&self, other: &Self) -> Self {
        assert_eq!(self.columns, other.rows);
        let cell = |row, column| (0..self.columns).map(|at| self.at(row, at) * other.at(at, column)).sum();
        Self::new(self.rows, other.columns, cell)
    }

    fn scaled(&self, factor: f64) -> Self {
        Self::new(self.rows, self.columns, |row, column| self.at(row, column) * factor)
    }

    fn adjoint(&self) -> Self {
        Self::new(self.columns, self.rows, |row, column| self.at(column, row).conj())
    }

    #[track_caller]
    fn assert_is(&self, other: &Self) {
        assert_eq!([self.rows, self.columns], [other.rows, other.columns]);
        let is_close = |(a, b): (&Number, &Number)| (a - b).norm_sqr() < 1e-20;
        assert!(self.cells.iter().zip(&other.cells).all(is_close), "{self:?} is not {other:?}");
    }

    #[track_caller]
    fn assert_orthonormal(&self) {
        self.adjoint().times(self).assert_is(&Self::identity(self.columns));
    }
}

fn real<const COLUMNS: usize>(rows: &[[f64; COLUMNS]]) -> Matrix {
    Matrix::real(rows.as_flattened(), [rows.len(), COLUMNS]).unwrap()
}

/// Real and complex matrices of each shape, with their ranks: full, low, with a column of zeros, and all zeros.
fn samples(shapes: &[[usize; 2]]) -> Vec<(Model, usize)> {
    let (mut random, mut samples) = (Rng::with_seed(7), Vec::new());
    for (&[rows, columns], is_complex) in shapes.iter().flat_map(|shape| [(shape, false), (shape, true)]) {
        let mut draw = |rows, columns| Model::random(&mut random, rows, columns, is_complex);
        let (full, rank) = (draw(rows, columns), rows.min(columns));
        let gapped = Model::new(rows, columns, |row, column| full.at(row, column) * f64::from(column != 0));
        samples.push((draw(rows, rank.div_ceil(2)).times(&draw(rank.div_ceil(2), columns)), rank.div_ceil(2)));
        samples.extend([(gapped, rows.min(columns - 1)), (full.scaled(0.0), 0), (full, rank)]);
    }
    samples
}

const SHAPES: [[usize; 2]; 10] = [[1, 1], [2, 2], [1, 4], [4, 1], [5, 5], [4, 3], [3, 7], [19, 19], [40, 18], [17, 35]];
const SQUARES: [[usize; 2]; 5] = [[1, 1], [2, 2], [3, 3], [6, 6], [21, 21]];
const ROUNDING: Cutoff = Cutoff::Rounding(f64::EPSILON);

fn regular_samples() -> impl Iterator<Item = Model> {
    samples(&SQUARES).into_iter().filter(|(a, rank)| *rank == a.rows).map(|(a, _)| a)
}

#[test]
fn lu_factors_multiply_back() {
    for (a, _) in samples(&SHAPES) {
        let lu = Lu::new(&a.matrix()).unwrap();
        let [p, l, pl, u] =
            [lu.permutation(), lu.lower(false), lu.lower(true), lu.upper()].map(|m| Model::of(&m.unwrap()));
        p.times(&l).assert_is(&pl);
        pl.times(&u).assert_is(&a);
    }
}

#[test]
fn systems_are_solved() {
    for a in regular_samples() {
        let (matrix, b) = (a.matrix(), Model::random(&mut Rng::with_seed(1), a.rows, 2, true));
        a.times(&Model::of(&solve(&matrix, &b.matrix()).unwrap())).assert_is(&b);
        a.times(&Model::of(&inv(&matrix).unwrap())).assert_is(&Model::identity(a.rows));
        let transposed = Model::new(a.rows, a.rows, |row, column| a.at(column, row));
        for (left, how) in [(transposed, Transposition::Transpose), (a.adjoint(), Transposition::Adjoint)] {
            left.times(&Model::of(&Lu::new(&matrix).unwrap().solve(&b.matrix(), how).unwrap())).assert_is(&b);
        }
    }
}

#[test]
fn determinants_are_the_products_of_eigenvalues() {
    for (a, _) in samples(&SQUARES) {
        let expected: Number = eig(&a.matrix(), false, false).unwrap().values.iter().product();
        let (direction, logarithm) = slogdet(&a.matrix()).unwrap();
        for found in [det(&a.matrix()).unwrap(), direction * logarithm.exp()] {
            assert!((found - expected).norm_sqr() < 1e-20, "{found} is not {expected}");
        }
    }
    let huge = real(&[[0.0, 1e300], [1e300, 0.0]]);
    assert_eq!(det(&huge), Ok(f64::NEG_INFINITY.into()));
    assert_eq!(slogdet(&huge), Ok(((-1.0).into(), 2.0 * 1e300_f64.ln())));
}

#[test]
fn cholesky_reads_one_triangle() {
    for (root, side) in regular_samples().flat_map(|a| [(a.clone(), Triangle::Lower), (a, Triangle::Upper)]) {
        let (gram, identity) = (root.times(&root.adjoint()), Model::identity(root.rows));
        let a = Model::new(root.rows, root.rows, |row, column| gram.at(row, column) + identity.at(row, column));
        let is_read = |row, column| if side == Triangle::Lower { row >= column } else { row <= column };
        let half = Model::new(a.rows, a.rows, |i, j| if is_read(i, j) { a.at(i, j) } else { f64::NAN.into() });
        let factor = cholesky(&half.matrix(), side).unwrap();
        let lower = if side == Triangle::Lower { Model::of(&factor) } else { Model::of(&factor).adjoint() };
        lower.times(&lower.adjoint()).assert_is(&a);
        a.times(&Model::of(&cholesky_inverse(&factor, side).unwrap())).assert_is(&identity);
        a.times(&Model::of(&cholesky_solve(&factor, side, &root.matrix()).unwrap())).assert_is(&root);
    }
}

#[test]
fn qr_factors_multiply_back() {
    for (a, _) in samples(&SHAPES) {
        for size in [Size::Full, Size::Thin] {
            let [q, r] = qr(&a.matrix(), size).unwrap().each_ref().map(Model::of);
            q.assert_orthonormal();
            q.times(&r).assert_is(&a);
            assert_eq!(q.columns, if size == Size::Full { a.rows } else { a.rows.min(a.columns) });
        }
    }
    let [packed, factors] = qr_reflectors(&real(&[[3.0], [4.0]])).unwrap().each_ref().map(Model::of);
    packed.assert_is(&Model::of(&real(&[[-5.0], [0.5]])));
    factors.assert_is(&Model::of(&real(&[[1.6]])));
}

#[test]
fn a_nearly_dependent_column_keeps_its_singular_value() {
    let a = Model::new(2000, 2, |row, column| (1.0 + 1e-12 * (column * (row % 2)) as f64).into());
    let smallest = singular_values(&a.matrix()).unwrap()[1];
    assert!((smallest / (0.5e-12 * 1000_f64.sqrt()) - 1.0).abs() < 0.01, "{smallest}");
}

#[test]
fn singular_vectors_give_ranks_subspaces_and_least_squares() {
    for (a, rank) in samples(&SHAPES) {
        let matrix = a.matrix();
        for size in [Size::Full, Size::Thin] {
            let Svd { values, u, v_adjoint } = svd(&matrix, size).unwrap();
            let (u, v_adjoint) = (Model::of(&u), Model::of(&v_adjoint));
            assert!(values.is_sorted_by(|a, b| a >= b));
            u.assert_orthonormal();
            v_adjoint.adjoint().assert_orthonormal();
            u.times(&Model::diagonal(u.columns, v_adjoint.rows, &values)).times(&v_adjoint).assert_is(&a);
        }
        assert_eq!(matrix_rank(&matrix, ROUNDING), Ok(rank));
        let [range, kernel, inverse] = [orth, null_space, pinv].map(|of| Model::of(&of(&matrix, ROUNDING).unwrap()));
        assert_eq!([range.columns, kernel.columns], [rank, a.columns - rank]);
        a.times(&kernel).assert_is(&Model::new(a.rows, kernel.columns, |_, _| Number::ZERO));
        a.times(&inverse).assert_is(&range.times(&range.adjoint()));
        inverse.times(&a).times(&inverse).assert_is(&inverse);
        let b = Model::random(&mut Rng::with_seed(2), a.rows, 2, false);
        Model::of(&lstsq(&matrix, &b.matrix(), ROUNDING).unwrap().solution).assert_is(&inverse.times(&b));
    }
    let fit = lstsq(&real(&[[1.0], [1.0]]), &real(&[[1.0], [5.0]]), ROUNDING).unwrap();
    assert!((fit.residuals[0] - 8.0).abs() < 1e-12 && fit.rank == 1);
}

#[test]
fn hermitian_eigenvectors_are_orthonormal_under_the_second_matrix() {
    for (root, _) in samples(&SQUARES) {
        let (order, gram) = (root.rows, root.times(&root.adjoint()));
        let a = Model::new(order, order, |row, column| root.at(row, column) + root.at(column, row).conj());
        let definite = Model::new(order, order, |row, column| gram.at(row, column) + f64::from(row == column));
        for (b, given) in [(Model::identity(order), None), (definite.clone(), Some(&definite.matrix()))] {
            let (values, vectors) = eigh(&a.matrix(), given, Triangle::Upper, true).unwrap();
            let (vectors, scales) = (Model::of(&vectors.unwrap()), Model::diagonal(order, order, &values));
            assert!(values.is_sorted());
            a.times(&vectors).assert_is(&b.times(&vectors).times(&scales));
            vectors.adjoint().times(&b).times(&vectors).assert_is(&Model::identity(order));
            Model::diagonal(order, order, &eigh(&a.matrix(), given, Triangle::Lower, false).unwrap().0)
                .assert_is(&scales);
        }
    }
}

#[test]
fn general_eigenvectors_satisfy_their_equations() {
    let cycle = Model::new(5, 5, |row, column| f64::from((row + 1) % 5 == column).into());
    let shift = Model::new(30, 30, |row, column| f64::from(row + 1 == column || row == column).into());
    let turns = Model::new(4, 4, |row, column| (f64::from(row ^ 1 == column) * (row as f64 - column as f64)).into());
    let special = [cycle, shift, turns, Model::identity(3), Model::of(&real(&[[1.0, 1.0], [0.0, 1.0]]))];
    for a in samples(&SQUARES).into_iter().map(|(a, _)| a).chain(special) {
        let Eigen { values, left, right } = eig(&a.matrix(), true, true).unwrap();
        let (left, right) = (Model::of(&left.unwrap()).adjoint(), Model::of(&right.unwrap()));
        let scales = Model::diagonal(a.rows, a.rows, &values);
        a.times(&right).assert_is(&right.times(&scales));
        left.times(&a).assert_is(&scales.times(&left));
        let lengths = [right, left.adjoint()].map(|vectors| column_norms(&vectors.matrix(), 2.0)).concat();
        lengths.iter().for_each(|length| assert!((length - 1.0).abs() < 1e-12));
    }
}

#[test]
fn scale_does_not_spoil_spectra() {
    let a = Model::of(&real(&[[2.0, 1.0, 0.0], [1.0, 2.0, 1.0], [0.0, 1.0, 2.0]]));
    let is_right = |largest: f64| (largest - 2.0 - 2_f64.sqrt()).abs() < 1e-12;
    let largest = |a: &Model| eig(&a.matrix(), false, false).unwrap().values.iter().fold(0.0, |a, b| b.re.max(a));
    for scale in [1e-300, 1e300] {
        assert!(is_right(singular_values(&a.scaled(scale).matrix()).unwrap()[0] / scale));
        assert!(is_right(eigh(&a.scaled(scale).matrix(), None, Triangle::Upper, false).unwrap().0[2] / scale));
        assert!(is_right(largest(&a.scaled(scale)) / scale));
    }
    let skewed = Model::new(3, 3, |row, column| a.at(row, column) * 1e12_f64.powi(row as i32 - column as i32));
    assert!(is_right(largest(&skewed)));
}

#[test]
fn norms_have_their_textbook_values() {
    use Norm::*;
    let a = real(&[[3.0, 0.0], [-4.0, 5.0]]);
    let expected = [
        (Frobenius, 50_f64.sqrt()),
        (Nuclear, 80_f64.sqrt()),
        (LargestColumn, 7.0),
        (SmallestColumn, 5.0),
        (LargestRow, 9.0),
        (SmallestRow, 3.0),
        (LargestSingular, 45_f64.sqrt()),
        (SmallestSingular, 5_f64.sqrt()),
    ];
    expected.iter().for_each(|&(kind, value)| assert!((norm(&a, kind).unwrap() - value).abs() < 1e-12, "{kind:?}"));
    assert!((cond(&a, LargestSingular).unwrap() - 3.0).abs() < 1e-12);
    assert!((cond(&a, LargestColumn).unwrap() - 4.2).abs() < 1e-12);
    assert_eq!(cond(&real(&[[1.0, 1.0], [1.0, 1.0]]), Frobenius), Ok(f64::INFINITY));
    assert_eq!([0.0, f64::NEG_INFINITY].map(|power| column_norms(&a, power)), [[2.0, 1.0], [3.0, 0.0]]);
    for (scale, power) in [(1e200, 2.0), (1e-200, 2.0), (1e200, 3.0), (1e-200, -2.0)] {
        assert!((column_norms(&real(&[[scale], [-scale]]), power)[0] / scale - power.recip().exp2()).abs() < 1e-12);
    }
    for power in [1.0, 2.0, 3.0, f64::INFINITY] {
        let norms = column_norms(&real(&[[f64::NAN, f64::INFINITY], [1.0, 1.0]]), power);
        assert!(norms[0].is_nan() && norms[1] == f64::INFINITY);
    }
}

#[test]
fn the_exponential_of_a_generator_is_a_rotation() {
    for angle in [0.0, 0.3, 40.0_f64] {
        let rotation = real(&[[angle.cos(), -angle.sin()], [angle.sin(), angle.cos()]]);
        Model::of(&expm(&real(&[[0.0, -angle], [angle, 0.0]])).unwrap()).assert_is(&Model::of(&rotation));
    }
}

#[test]
fn faults_are_values() {
    let (wide, singular) = (real(&[[1.0, 2.0]]), real(&[[1.0, 2.0], [2.0, 4.0]]));
    let invalid = real(&[[1.0, f64::NAN], [f64::INFINITY, 1.0]]);
    assert_eq!(Matrix::real::<f32>(&[], [0, 3]).err(), Some(Error::Empty));
    assert_eq!(Matrix::real(&[1.0], [2, 2]).err(), Some(Error::CellCount(1, [2, 2])));
    assert_eq!(inv(&wide).err(), Some(Error::NotSquare([1, 2])));
    assert_eq!(inv(&singular).err(), Some(Error::Singular));
    assert_eq!(solve(&singular, &wide).err(), Some(Error::Mismatch([2, 2], [1, 2])));
    assert_eq!(cholesky(&singular, Triangle::Lower).err(), Some(Error::NotPositiveDefinite(2)));
    assert_eq!(Lu { factors: singular, pivots: vec![0, 2] }.inverse().err(), Some(Error::Pivots));
    let refusals = [
        inv(&invalid).err(),
        qr(&invalid, Size::Thin).err(),
        svd(&invalid, Size::Thin).err(),
        eig(&invalid, false, true).err(),
        eigh(&invalid, None, Triangle::Upper, true).err(),
        cholesky(&invalid, Triangle::Lower).err(),
        expm(&invalid).err(),
    ];
    assert!(refusals.iter().all(|refusal| *refusal == Some(Error::NotFinite)), "{refusals:?}");
}
