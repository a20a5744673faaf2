//! Ordering, counting, grouping, products and random numbers, against models that take a cell at a time.

mod counting;
mod neural;
mod ordering;
mod pieces;
mod products;
mod random;

use fastrand::Rng;
use raido_array::{Array, DType, ErrorKind, Expr, Result, Tier, Value, with_threads, with_tier};

/// Small numbers with many ties, some of them masked if `gaps`, and seen through a reversed transpose.
fn sample(random: &mut Rng, dtype: DType, shape: &[usize], gaps: bool) -> Array {
    let reversed: Vec<usize> = shape.iter().rev().copied().collect();
    let mut draw = |range: std::ops::Range<i64>| {
        let cells: Vec<i64> = (0..shape.iter().product()).map(|_| random.i64(range.clone())).collect();
        Array::from_slice(&cells, &reversed).unwrap().lazy()
    };
    let cells = match dtype {
        DType::Bool => draw(0..2),
        _ if dtype.is_unsigned() => draw(0..9),
        _ if dtype.is_complex() => draw(-2..3).complex(draw(-2..3)),
        _ => draw(-4..5),
    };
    let cells = if gaps { cells.masked_where(draw(0..4).eq(0)) } else { cells };
    cells.cast(dtype).eval().unwrap().transpose().unwrap().flip(0).unwrap()
}

/// The same as `f64`s, of which some are NaN.
fn sample_with_nans(random: &mut Rng, shape: &[usize], gaps: bool) -> Array {
    let cells = sample(random, DType::F64, shape, gaps);
    cells.eq(3).choose(-f64::NAN, &cells).eval().unwrap()
}

/// Row-major numbers, with `None` for the masked ones.
fn numbers(cells: impl Into<Expr>) -> Vec<Option<f64>> {
    cells.into().cast(DType::F64).eval().unwrap().to_options().unwrap()
}

/// The numbers of each lane along an axis.
fn lanes(cells: impl Into<Expr>, axis: isize) -> Vec<Vec<Option<f64>>> {
    let cells = cells.into().move_axis(axis, -1);
    let length = *cells.shape().unwrap().last().unwrap();
    numbers(cells).chunks(length.max(1)).map(<[_]>::to_vec).collect()
}

fn values(cells: impl Into<Expr>) -> Vec<Value> {
    cells.into().eval().unwrap().to_values().unwrap()
}

fn indices(cells: impl Into<Expr>) -> Vec<Option<i64>> {
    cells.into().eval().unwrap().to_options().unwrap()
}

#[track_caller]
fn assert_close(found: &[Option<f64>], expected: &[Option<f64>]) {
    let is_close = |pair: (&Option<f64>, &Option<f64>)| match pair {
        (Some(a), Some(b)) => a == b || (a - b).abs() < 1e-9 || (a.is_nan() && b.is_nan()),
        (a, b) => a == b,
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, phrase: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(phrase), "{:?}: {error}", error.kind());
}

/// The result has the same bits in both tiers, and on one thread and three.
#[track_caller]
fn assert_steady(compute: impl Fn() -> Result<Array>) -> Array {
    let settings = [(Tier::Interpret, 1), (Tier::Interpret, 3), (Tier::Compile, 1), (Tier::Compile, 3)];
    let [first, others @ ..] =
        settings.map(|(tier, threads)| with_tier(tier, || with_threads(threads, &compute).unwrap()));
    let text = |array: &Array| format!("{:?}", array.to_values().unwrap());
    assert!(others.iter().all(|other| text(other) == text(&first)), "the tier or the threads changed a result");
    first
}
