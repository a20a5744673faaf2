//! Reductions and scans, with their `axis:`, `keepdims:` and `nan:`.
//!
//! `nan: true` makes sums and their kin skip NaNs, and makes extremes, which otherwise skip them, give NaN.

use magnus::value::ReprValue;
use magnus::{RArray, Value};
use raido::array::{Along, Index, Reduction};
use raido::{DType, Expr, Over};
use raido_ruby_base::range::Sequence;
use raido_ruby_base::{Call, Memo, Result, nested, number, raise, refuse, ruby, ruby_bool, ruby_integers};
use smallvec::SmallVec;

use crate::elementwise::{is_number, is_real, promoted};
use crate::formula::{Formula, on_objects, pair};
use crate::namespace::Namespace;
use crate::narray::{NArray, flag, index_type};

macro_rules! reductions {
    ($class:expr, { $($name:literal => $build:expr),* $(,)? }) => {
        narray_methods!($class, { $($name => |this, call| reduce(this, call, $build)),* })
    };
}

pub fn define(namespace: &Namespace) {
    narray_methods!(namespace.narray.class(), { "reduction_options" => reduction_options });
    for class in namespace.classes(|_| true) {
        reductions!(class, {
            "mean" => |cells, options| cells.mean(options.summing()),
            "var" => |cells, options| in_working_type(cells, |cells| variance(cells, options)),
            "stddev" => |cells, options| in_working_type(cells, |cells| variance(cells, options).sqrt()),
            "rms" => |cells, options| cells.rms(options.summing()),
        });
    }
    for class in namespace.classes(is_number) {
        reductions!(class, {
            "sum" => |cells, options| cells.sum(options.summing()),
            "prod" => |cells, options| cells.prod(options.summing()),
        });
        narray_methods!(class, {
            "mulsum" => mulsum,
            "cumsum" => |this, call| scan(this, call, Reduction::Sum),
            "cumprod" => |this, call| scan(this, call, Reduction::Product),
        });
    }
    for class in namespace.classes(|dtype| dtype.real() == DType::F64) {
        reductions!(class, { "kahan_sum" => |cells, options| cells.compensated_sum(options.summing()) });
    }
    for class in namespace.classes(is_real) {
        reductions!(class, {
            "min" => |cells, options| cells.min(options.comparing()),
            "max" => |cells, options| cells.max(options.comparing()),
            "ptp" => |cells, options| cells.ptp(options.comparing()),
            "argmin" => |cells, options| cells.argmin(options.comparing()).cast(options.index_type()),
            "argmax" => |cells, options| cells.argmax(options.comparing()).cast(options.index_type()),
            "min_index" => |cells, options| options.flat_position(cells.argmin(options.comparing())),
            "max_index" => |cells, options| options.flat_position(cells.argmax(options.comparing())),
        });
        narray_methods!(class, { "minmax" => minmax });
    }
}

/// A set of axes, a bit for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Axes(u32);

impl Axes {
    fn all(rank: usize) -> Self {
        Self((1 << rank) - 1)
    }

    /// The axes that the arguments or the `axis:` keyword name, by Integers, Ranges and Arrays. None means all.
    pub fn read(rank: usize, args: &[Value], keyword: Option<Value>) -> Result<Self> {
        if keyword.is_some() && !args.is_empty() {
            raise!(exception_arg_error, "cannot specify axis-arguments and axis-keyword simultaneously");
        }
        let mut axes = Self(0);
        for &value in args.iter().chain(&keyword) {
            match RArray::from_value(value) {
                Some(list) => nested::items(list).try_for_each(|item| axes.insert(item, rank))?,
                None => axes.insert(value, rank)?,
            }
        }
        Ok(if axes.0 == 0 { Self::all(rank) } else { axes })
    }

    fn insert(&mut self, value: Value, rank: usize) -> Result<()> {
        let from_start = |axis: i64| if axis < 0 { axis + rank as i64 } else { axis };
        let (first, last, step) = match (number::fixnum(value), Sequence::of(value)?) {
            (Some(axis), _) => (from_start(axis), from_start(axis), 1),
            (_, Some(Sequence { begin, end, step, excludes_end })) => {
                let last = |end| number::integer(end).map(|end| from_start(end) - i64::from(excludes_end));
                let first = from_start(begin.map_or(Ok(0), number::integer)?);
                (first, end.map_or(Ok(rank as i64 - 1), last)?, number::count(step, "the step")?)
            }
            _ => refuse!(Axis, "invalid dimension argument {}", value.class()),
        };
        if [first, last].iter().any(|&axis| axis as usize >= rank) {
            refuse!(Axis, "dimension is out of range: {} of {rank}", value.inspect());
        }
        (first..=last).step_by(step.max(1)).for_each(|axis| self.0 |= 1 << axis);
        Ok(())
    }

    pub fn contains(self, axis: usize) -> bool {
        self.0 >> axis & 1 == 1
    }

    fn list(self) -> SmallVec<[isize; 4]> {
        (0..(u32::BITS - self.0.leading_zeros()) as isize).filter(|&axis| self.contains(axis as usize)).collect()
    }
}

/// The arguments of a reduction, and the shape that it reduces.
pub struct Options {
    shape: SmallVec<[usize; 4]>,
    axes: Axes,
    keeps_axes: bool,
    pub nan: bool,
}

impl Options {
    /// For an array's own cells, whose `:sum` subscripts stand in for missing axes.
    #[inline]
    pub fn of(this: NArray, call: Call) -> Result<Self> {
        Self::read(&this.shape()?, Axes(this.flags() >> flag::FIRST_SUMMED), call)
    }

    #[inline]
    fn read(shape: &[usize], marked: Axes, call: Call) -> Result<Self> {
        let (call, [axis, keepdims, nan]) = call.keywords(["axis", "keepdims", "nan"])?;
        let is_marked = marked.0 != 0 && call.args.is_empty() && axis.is_none();
        let axes = if is_marked { marked } else { Axes::read(shape.len(), call.args, axis)? };
        let [keeps_axes, nan] = [keepdims, nan].map(|option| option.is_some_and(Value::to_bool));
        Ok(Self { shape: SmallVec::from_slice(shape), axes, keeps_axes, nan })
    }

    #[inline]
    pub fn require_cells(self) -> Result<Self> {
        if self.size() == 0 {
            refuse!(Shape, "cannot reduce empty NArray");
        }
        Ok(self)
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn index_type(&self) -> DType {
        index_type(self.size())
    }

    /// Whether the result has no axes.
    pub fn is_total(&self) -> bool {
        self.axes == Axes::all(self.shape.len()) && !self.keeps_axes
    }

    #[inline]
    pub fn over(&self) -> Over {
        let over =
            if self.axes == Axes::all(self.shape.len()) { Over::all() } else { Over::axes(&self.axes.list()[..]) };
        if self.keeps_axes { over.keep_axes() } else { over }
    }

    #[inline]
    fn summing(&self) -> Over {
        if self.nan { self.over().skip_nan() } else { self.over() }
    }

    #[inline]
    pub fn comparing(&self) -> Over {
        if self.nan { self.over() } else { self.over().skip_nan() }
    }

    /// The position in the whole array of each result of an arg-reduction.
    fn flat_position(&self, mut found: Expr) -> Expr {
        let start = |axis| match (self.axes.contains(axis), self.keeps_axes) {
            (true, true) => Index::from(..1),
            (true, false) => Index::At(0),
            (false, _) => Index::from(..),
        };
        let mut position = Expr::positions(&self.shape).slice((0..self.shape.len()).map(start).collect::<Vec<_>>());
        let axes = self.axes.list();
        for (count, &axis) in axes.iter().enumerate().rev() {
            let (extent, later) = (self.shape[axis as usize], &self.shape[axis as usize + 1..]);
            let index = if count == 0 { found.clone() } else { found.fmod(extent) };
            position = position + index * later.iter().product::<usize>();
            found = found.trunc_div(extent);
        }
        position.cast(self.index_type())
    }

    /// The engine's name for the lanes, if they go along one axis or through all the cells.
    pub fn along(&self) -> Option<Along> {
        match self.axes.list()[..] {
            [axis] => Some(axis.into()),
            _ => (self.axes == Axes::all(self.shape.len())).then(|| (..).into()),
        }
    }

    /// Applies `work` to the cells with the chosen axes merged into the one that it is told, and restores the shape.
    pub fn along_lanes(&self, work: impl FnOnce(&dyn Fn(&Expr) -> Expr, isize) -> Result<Expr>) -> Result<Expr> {
        let chosen = self.axes.list();
        if let &[axis] = &chosen[..] {
            return work(&Expr::clone, axis);
        }
        let rank = self.shape.len() as isize;
        let order: Vec<isize> = (0..rank).filter(|axis| !chosen.contains(axis)).chain(chosen.iter().copied()).collect();
        let permuted: Vec<usize> = order.iter().map(|&axis| self.shape[axis as usize]).collect();
        let (outer, inner) = permuted.split_at(order.len() - chosen.len());
        let merged = [outer, &[inner.iter().product()]].concat();
        let mut inverse: Vec<isize> = (0..rank).collect();
        inverse.sort_by_key(|&place| order[place as usize]);
        Ok(work(&|cells| cells.permute(&order).reshape(&merged), -1)?.reshape(&permuted).permute(inverse))
    }
}

/// `[axes, keepdims, nan]`, for the reductions of `RObject`.
fn reduction_options(this: NArray, call: Call) -> Result<Value> {
    let options = Options::of(this, call)?.require_cells()?;
    let parts = [ruby_integers(&options.axes.list()), ruby_bool(options.keeps_axes), ruby_bool(options.nan)];
    Ok(ruby().ary_new_from_values(&parts).as_value())
}

fn reduce(this: NArray, call: Call, build: fn(&Expr, &Options) -> Expr) -> Result<Value> {
    let memo = Memo::of(call, build as usize as u64);
    if let Some(result) = memo.repeat()? {
        return Ok(this.namespace.repeated(result));
    }
    let options = Options::of(this, call)?.require_cells()?;
    let (formula, cells) = Formula::over(this)?;
    let result = build(&cells, &options);
    memo.remember(&result)?;
    formula.finish_reduced(result, options.size())
}

fn minmax(this: NArray, call: Call) -> Result<Value> {
    let least = reduce(this, call, |cells, options| cells.min(options.comparing()))?;
    Ok(pair(least, reduce(this, call, |cells, options| cells.max(options.comparing()))?))
}

/// Computes a real statistic with integers as `f64` and 16-bit floats as `f32`, and rounds it once.
fn in_working_type(cells: &Expr, statistic: impl FnOnce(&Expr) -> Expr) -> Expr {
    let dtype = cells.dtype().ok().filter(|dtype| dtype.is_inexact()).unwrap_or(DType::F64);
    statistic(&cells.cast(dtype.working())).cast(dtype.real())
}

fn variance(cells: &Expr, options: &Options) -> Expr {
    let variance = cells.var(options.summing().ddof(1));
    if options.nan { cells.is_nan().all(options.over()).choose(0, variance) } else { variance }
}

fn mulsum(this: NArray, call: Call) -> Result<Value> {
    let Some((&other, args)) = call.args.split_first() else {
        raise!(exception_arg_error, "wrong number of arguments (given 0, expected 1+)");
    };
    let Some((formula, factors)) = promoted(this, other)? else { return on_objects(this, "mulsum", call.args) };
    sum_of_products(&formula, factors, |shape| Options::read(shape, Axes(0), Call { args, ..call }))
}

/// `options` is given the shape of the products.
pub fn sum_of_products(
    formula: &Formula,
    [a, b]: [Expr; 2],
    options: impl FnOnce(&[usize]) -> Result<Options>,
) -> Result<Value> {
    let dtype = a.dtype()?;
    let products = if dtype == dtype.working() { a * b } else { a.cast(dtype.working()) * b.cast(dtype.working()) };
    let options = options(products.shape()?)?.require_cells()?;
    formula.finish_reduced(products.sum(options.summing().accumulate_in(dtype.working())).cast(dtype), options.size())
}

/// The options of a reduction along one axis, counted from the last.
pub fn along_axis_from_end(shape: &[usize], from_end: usize) -> Options {
    let axes = Axes(shape.len().checked_sub(from_end).map_or(0, |axis| 1 << axis));
    Options { shape: SmallVec::from_slice(shape), axes, keeps_axes: false, nan: false }
}

/// With `nan: true` the running value passes over NaNs, but those before the first number stay.
fn scan(this: NArray, call: Call, reduction: Reduction) -> Result<Value> {
    let options = Options::of(this, call)?.require_cells()?;
    let (formula, cells) = Formula::over(this)?;
    let dtype = cells.dtype()?;
    formula.finish(options.along_lanes(|lanes, axis| {
        let (cells, over) = (lanes(&cells), Over::axes(axis).accumulate_in(dtype));
        if !(options.nan && dtype.is_inexact()) {
            return Ok(cells.scan(reduction, over));
        }
        let numbers = cells.is_nan().choose(i64::from(reduction == Reduction::Product), &cells);
        Ok(cells.is_nan().scan(Reduction::All, axis).choose(&cells, numbers.scan(reduction, over)))
    })?)
}
