//! Random sequences of calls on arrays, with arguments that are often wrong or absurd.
//!
//! Any refusal will do, but for an internal error. A view must read the same cell by cell as when it is copied,
//! and an assignment that fails must change nothing.

use raido::array::{
    BatchNorm, Bins, Complex64, ErrorKind, INFER, Index, Pooling, Reduction, Result, Side, Sliding, Sorting, Ties,
    Value,
};
use raido::{Array, Boundary, DType, Expr, GapFill, Over, Random};

use super::Trial;

const CALLS: usize = 30;

/// A larger result is only viewed, since work on it may rightly take for ever.
const MOST_CELLS: usize = 2000;

/// An argument that can be drawn.
trait Drawn: Sized {
    fn draw(trial: &mut Trial) -> Self;
}

macro_rules! drawn {
    ($($ty:ty: |$trial:ident| $draw:expr;)*) => {
        $(impl Drawn for $ty {
            fn draw($trial: &mut Trial) -> Self {
                $draw
            }
        })*
    };
}

/// One of the usual values, and now and then an odd one.
fn mostly<T: Clone>(trial: &mut Trial, usual: &[T], odd: &[T]) -> T {
    if trial.random.u8(..8) == 0 { trial.pick(odd) } else { trial.pick(usual) }
}

drawn! {
    bool: |trial| trial.random.bool();
    usize: |trial| mostly(trial, &[0, 1, 1, 2, 2, 3, 4], &[17, 1 << 40, 1 << 62, isize::MAX as usize, INFER - 1, INFER]);
    i64: |trial| mostly(trial, &[0, 0, 0, 1, 1, -1, -1, 2, -2], &[5, 64, 1 << 40, 1 << 62, i64::MAX, i64::MIN]);
    isize: |trial| i64::draw(trial) as isize;
    f64: |trial| mostly(trial, &[0.0, 0.5, 1.0, -2.5], &[f64::NAN, f64::INFINITY, f64::MIN, 5e-324]);
    DType: |trial| trial.pick(&DType::ALL);
    Reduction: |trial| {
        use Reduction::*;
        trial.pick(&[Sum, Product, Mean, Min, Max, ArgMin, ArgMax, All, Any, Count])
    };
    GapFill: |trial| trial.pick(&[GapFill::Forward, GapFill::Backward, GapFill::Linear]);
    Pooling: |trial| trial.pick(&[Pooling::Max, Pooling::Average, Pooling::AverageWithPadding]);
    Value: |trial| {
        let usual = [Value::Int(i64::draw(trial).into()), Value::Float(f64::draw(trial))];
        mostly(trial, &usual, &[Value::Masked, Value::Bool(true), Value::Int(i128::MIN), Complex64::I.into()])
    };
    Boundary: |trial| {
        let fill = Boundary::Fill(Value::draw(trial));
        trial.pick(&[fill, Boundary::Nearest, Boundary::Wrap, Boundary::Reflect])
    };
    Index: |trial| {
        let (start, stop, at, step) = (Drawn::draw(trial), Drawn::draw(trial), i64::draw(trial), i64::draw(trial));
        let ranges = [Index::Range { start, stop, step }, Index::Through { start, last: at, step }];
        mostly(trial, &[Index::At(at), ranges[0], ranges[1]], &[Index::NewAxis, Index::Rest])
    };
    Over: |trial| {
        let over = Option::<Vec<isize>>::draw(trial).map_or(Over::all(), |axes| Over::axes(&axes[..]));
        match trial.random.u8(..8) {
            0 => over.keep_axes(),
            1 => over.skip_nan(),
            2 => over.min_count(Drawn::draw(trial)),
            3 => over.ddof(Drawn::draw(trial)),
            4 => over.accumulate_in(Drawn::draw(trial)),
            _ => over,
        }
    };
}

impl<T: Drawn> Drawn for Option<T> {
    fn draw(trial: &mut Trial) -> Self {
        bool::draw(trial).then(|| T::draw(trial))
    }
}

impl<T: Drawn> Drawn for Vec<T> {
    fn draw(trial: &mut Trial) -> Self {
        (0..mostly(trial, &[1, 1, 2, 2, 3], &[0, 4, 16, 17])).map(|_| T::draw(trial)).collect()
    }
}

impl<A: Drawn, B: Drawn> Drawn for (A, B) {
    fn draw(trial: &mut Trial) -> Self {
        (A::draw(trial), B::draw(trial))
    }
}

/// Draws the arguments of one of the calls, records it and makes it.
macro_rules! one_of {
    ($trial:ident; $(($($name:ident: $ty:ty),*) => $call:expr;)*) => {{
        let mut left = $trial.random.usize(..[$(stringify!($call)),*].len()) + 1;
        'chosen: {
            $(
                left -= 1;
                if left == 0 {
                    $(let $name = <$ty>::draw($trial);)*
                    let arguments: &[String] = &[$(format!("{} = {:?}", stringify!($name), $name)),*];
                    $trial.record(format!("{}  {}", stringify!($call), arguments.join(", ")));
                    break 'chosen ($call);
                }
            )*
            unreachable!("one of the calls is chosen")
        }
    }};
}

pub(super) fn trial(trial: &mut Trial) -> bool {
    let first = Array::from([[1.0, f64::NAN, -3.0], [0.0, 2.0, 2.0]]).masked_invalid().eval();
    let mut arrays = vec![first.expect("the first array can be made"), Array::from([1, 0]), Array::from([true, false])];
    let mut vast = None;
    for _ in 0..CALLS {
        let (kind, [a, b]) = (trial.random.u8(..8), [(); 2].map(|()| trial.pick(&arrays)));
        let a = vast.take_if(|_| (1..=3).contains(&kind)).unwrap_or(a);
        trial.record(format!("a: {} {:?}, b: {} {:?}", a.dtype(), a.shape(), b.dtype(), b.shape()));
        let outcome = match kind {
            0 => make(trial),
            1..=3 => view(trial, &a, &b),
            4 | 5 => {
                expression(trial, &a, &b).and_then(|expr| if is_small(expr.shape()?) { expr.eval() } else { Ok(a) })
            }
            6 => operation(trial, &a, &b),
            _ => update(trial, &a, &b).map(|()| a),
        };
        match outcome {
            Ok(array) if is_small(array.shape()) => {
                check_cells(&array).unwrap_or_else(check_refusal);
                arrays.push(array);
            }
            Ok(array) => {
                array.get(vec![-1; array.rank()]).map(drop).unwrap_or_else(check_refusal);
                vast = Some(array);
            }
            Err(refusal) => check_refusal(refusal),
        }
    }
    true
}

/// Even an array without cells has its other axes walked.
fn is_small(shape: &[usize]) -> bool {
    shape.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent.max(1))) <= MOST_CELLS
}

fn check_refusal(refusal: raido::array::Error) {
    assert_ne!(refusal.kind(), ErrorKind::Internal, "{refusal}");
}

/// NaNs are equal in this form.
fn cells(array: &Array) -> Result<String> {
    Ok(format!("{:?}", array.to_values()?))
}

fn check_cells(array: &Array) -> Result<()> {
    drop(array.to_string());
    for (position, copied) in array.copy()?.to_values()?.into_iter().enumerate().take(12) {
        let mut rest = position;
        let mut index: Vec<usize> = array.shape().to_vec();
        index.iter_mut().rev().for_each(|extent| (rest, *extent) = (rest / *extent, rest % *extent));
        assert_eq!(format!("{:?}", array.get(&index)?), format!("{copied:?}"), "at {index:?}");
    }
    Ok(())
}

fn make(trial: &mut Trial) -> Result<Array> {
    one_of! { trial;
        (dtype: DType, shape: Vec<usize>, value: Value) => Array::full(dtype, shape, value);
        (dtype: DType, shape: Vec<usize>) => Expr::positions(shape).cast(dtype).eval();
        (dtype: DType, size: usize) => Array::eye(dtype, size);
        (start: f64, stop: f64, count: usize) => Array::linspace(start, stop, count);
        (cells: Vec<i64>, shape: Vec<usize>) => Array::from_vec(cells, shape);
        (cells: Vec<Option<f64>>) => Array::from_options(&cells, [cells.len()]);
        (dtype: DType, shape: Vec<usize>) => Random::new(1).normal(dtype, shape).eval();
        (dtype: DType, low: i64, high: i64) => Random::new(1).integers(dtype, low.into()..=high.into(), [3]).eval();
    }
}

fn view(trial: &mut Trial, a: &Array, b: &Array) -> Result<Array> {
    one_of! { trial;
        (subscripts: Vec<Index>) => a.slice(subscripts);
        () => a.transpose();
        (order: Vec<isize>) => a.permute(order);
        (from: isize, to: isize) => a.move_axis(from, to);
        (axis: isize) => a.flip(axis);
        (shape: Vec<usize>) => a.reshape(shape);
        (axis: isize) => a.insert_axis(axis);
        (axis: isize) => a.squeeze(axis);
        (offset: isize, first: isize, second: isize) => a.diagonal(offset, [first, second]);
        (axis: isize, length: usize, step: usize) => a.windows(axis, length, step);
        (offset: i64, axes: Vec<(usize, i64)>) => {
            let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
            a.restrided(offset, shape, strides)
        };
        (before: Vec<usize>) => a.broadcast_to([&before, a.shape()].concat());
        (amounts: Vec<isize>, boundary: Boundary) => a.shift(amounts, boundary);
        (amount: isize, axis: isize) => a.roll(amount, axis);
        (widths: Vec<(usize, usize)>, boundary: Boundary) => a.pad(widths, boundary);
        (start: i64, extent: usize, boundary: Boundary) => a.extended(vec![start; a.rank()], vec![extent; a.rank()], boundary);
        (counts: Vec<usize>) => a.tile(counts);
        (count: usize, axis: isize) => a.repeat(count, axis);
        () => a.select(b);
        (axis: isize) => a.take(b, axis);
        (axis: isize) => a.take_along(b, axis);
        () => a.at(vec![b; a.rank()]);
        () => a.grid(vec![b; a.rank()]);
        (dtype: DType) => a.cast(dtype);
        () => a.imag();
        () => a.values();
        () => a.mask();
        () => Ok(a.read_only());
    }
}

fn expression(trial: &mut Trial, a: &Array, b: &Array) -> Result<Expr> {
    Ok(one_of! { trial;
        (value: Value) => a * b + Expr::from(value);
        () => a / b - a % b;
        () => a.pow(b);
        () => a.shift_bits(b) & a;
        (exponent: i64) => a.powi(exponent);
        (digits: i64) => a.round_to_digits(digits.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
        (low: Value, high: Value) => a.clip(low, high);
        () => a.gt(b).choose(a, b).sin();
        (dtype: DType) => a.saturating_cast(dtype);
        (value: Value) => a.filled(value);
        (fill: GapFill, axis: isize) => a.fill_gaps(fill, axis);
        (reduction: Reduction, over: Over) => a.reduce(reduction, over);
        (reduction: Reduction, over: Over) => a.scan(reduction, over);
        (over: Over) => a.var(over);
        (over: Over) => a.compensated_sum(over);
        (over: Over) => a.weighted_mean(b, over);
        (sizes: Vec<usize>, reduction: Reduction) => a.blocks(sizes).reduce(reduction);
        (from: isize, to: isize, boundary: Option<Boundary>) => a.rolling(vec![from.max(-9)..=to.min(9); a.rank()], boundary).median();
        (axis: isize, length: usize, reduction: Reduction) => a.group_by(b, axis, length).reduce(reduction);
        (offsets: Vec<isize>, boundary: Boundary) => a.stencil(boundary, |cell| cell.at(&offsets) + 1);
        (over: Over) => raido::grad([a], |[a]| (&a * b).max(over).sum(..))[0].clone();
    })
}

fn operation(trial: &mut Trial, a: &Array, b: &Array) -> Result<Array> {
    one_of! { trial;
        (axis: isize) => Array::concatenate([a, b, a], axis);
        (axis: isize) => Array::stack([a, b], axis);
        (axis: isize) => a.sort(Sorting::along(axis).descending());
        (axis: isize) => a.argsort(axis);
        (ranks: Vec<isize>, axis: isize) => a.argpartition(ranks, axis);
        (axis: isize) => a.ranks(axis, Ties::Dense);
        (fractions: Vec<f64>, over: Over) => a.quantile(&fractions[..], over);
        () => a.searchsorted(b, Side::Right);
        () => a.is_in(b);
        () => a.unique();
        () => a.nonzero();
        (length: usize) => a.clip(-1, 99).cast(a.dtype()).bincount(length);
        (count: usize, low: f64, high: f64, over: Over) => a.histogram(Bins::uniform(count, low, high), over).map(|found| found.counts);
        (over: Over) => a.histogram(Bins::edges(b), over).map(|found| found.with_outliers);
        () => a.matmul(b);
        () => raido::einsum("...i,...j->ij...", [a, b]);
        (axis: isize) => Random::new(1).shuffled(a, axis);
        (stride: usize, pad: usize) => layer(a)?.conv(&layer(b)?, None, &sliding(stride, pad));
        (stride: usize, pad: usize) => layer(a)?.conv_transpose(&layer(b)?, None, &sliding(stride, pad), None);
        (pooling: Pooling, size: usize, stride: usize, pad: usize) => layer(a)?.pool(pooling, [size], &sliding(stride, pad));
        (axes: Vec<isize>, epsilon: f64) => BatchNorm::new(axes, epsilon).apply(a, b, b, b, b);
    }
}

/// One sample of one channel.
fn layer(array: &Array) -> Result<Array> {
    array.cast(DType::F32)?.reshape([1, 1, INFER])
}

fn sliding(stride: usize, pad: usize) -> Sliding {
    Sliding::default().stride([stride]).pad([pad])
}

fn update(trial: &mut Trial, a: &Array, b: &Array) -> Result<()> {
    let before = cells(a)?;
    let outcome = one_of! { trial;
        () => a.assign(b);
        (value: Value) => a.assign(value);
        () => a.update(|a| a % b);
        (axis: isize) => a.assign(a.flip(axis));
        (index: Vec<i64>, value: Value) => a.set(index, value);
        (value: Value, reduction: Reduction) => a.scatter_reduce(b, value, reduction);
    };
    if outcome.is_err() {
        assert_eq!(cells(a)?, before, "a failed update has changed cells");
    }
    outcome
}
