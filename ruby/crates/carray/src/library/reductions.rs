//! Reductions and order statistics: their keywords, their result types, and what they give for too few cells.

use magnus::value::ReprValue;
use magnus::{RArray, RClass};
use raido::array::{Interpolation, Pieces, Quantiles, Reduction};
use raido::{DType, Expr, s};
use raido_ruby_base::{Call, Content, Memo, Number, Result, Value};
use raido_ruby_base::{evaluate, methods, number, raise, refuse, ruby, ruby_number, run};

use super::division::Division;
use super::{choice, is_set, wrap_content};
use crate::operand::extent;
use crate::{FACE, Operand, expr, store, types, wrap};

type Built = raido::array::Result<Expr>;

pub(super) fn define(class: RClass) {
    methods!(FACE, class, {
        "sum" => |call| total(call, Reduction::Sum, total_type),
        "prod" => |call| total(call, Reduction::Product, total_type),
        "accumulate" => |call| total(call, Reduction::Sum, ordered_type),
        "mean" => |call| moment(call, 0, Pieces::mean),
        "variance" => |call| moment(call, 1, Pieces::var),
        "stddev" => |call| moment(call, 1, Pieces::std),
        "variancep" => |call| moment(call, 0, Pieces::var),
        "stddevp" => |call| moment(call, 0, Pieces::std),
        "wsum" => |call| weighted(call, |pieces, weights| pieces.weighted(weights).sum()),
        "wmean" => |call| weighted(call, |pieces, weights| pieces.weighted_mean(weights)),
        "min" => |call| extreme(call, Reduction::Min),
        "max" => |call| extreme(call, Reduction::Max),
        "minmax" => |call| {
            let (least, greatest) = (extreme(call, Reduction::Min)?, extreme(call, Reduction::Max)?);
            Ok(ruby().ary_new_from_values(&[least, greatest]).as_value())
        },
        "min_index" => |call| position(call, Reduction::ArgMin, false),
        "max_index" => |call| position(call, Reduction::ArgMax, false),
        "min_addr" => |call| position(call, Reduction::ArgMin, true),
        "max_addr" => |call| position(call, Reduction::ArgMax, true),
        "count" => count,
        "all" => |call| truth(call, Reduction::All, false),
        "any" => |call| truth(call, Reduction::Any, false),
        "none" => |call| truth(call, Reduction::Any, true),
        "first" => |call| member(call, Pieces::first),
        "last" => |call| member(call, Pieces::last),
        "nunique" => count_distinct,
        "median" => |call| {
            let folding = Folding::read_alone(call)?;
            folding.check_one_axis()?;
            folding.fold(|request, pieces| request.ranked(pieces, Quantiles::at(0.5).by(Interpolation::Midpoint)))
        },
        "percentile" => |call| percentiles(call, None),
        "quantile" => |call| percentiles(call, Some(&[0.0, 0.25, 0.5, 0.75, 1.0])),
    });
}

/// The type of means.
#[inline]
fn mean_type(dtype: DType) -> DType {
    if dtype.is_complex() { DType::Complex128 } else { DType::F64 }
}

/// The type of sums and products.
#[inline]
pub(super) fn total_type(dtype: DType) -> DType {
    if dtype == DType::Bool { DType::U64 } else { mean_type(dtype) }
}

/// The cells' own type, with booleans as the bytes that they are.
#[inline]
pub(super) fn ordered_type(dtype: DType) -> DType {
    if dtype == DType::Bool { DType::U8 } else { dtype }
}

/// The receiver of a reduction, and its keywords.
struct Request {
    cells: Expr,
    dtype: DType,
    division: Division,
    /// Zero where none is given.
    min_count: usize,
    /// Whether `axis:` is an Array.
    lists_axes: bool,
}

/// A request, and what is to replace masked results.
struct Folding {
    request: Request,
    fill: Option<Value>,
    memo: Option<Memo>,
}

impl Folding {
    /// Also gives the call without its keywords.
    #[inline]
    fn read(call: Call<'_>) -> Result<(Self, Call<'_>)> {
        let (call, keywords) = call.keywords(["axis", "keep_axis", "min_count", "fill_value"])?;
        Ok((Self::new(call, keywords)?, call))
    }

    /// The same for a method without parameters.
    #[inline]
    fn read_alone(call: Call) -> Result<Self> {
        let (folding, call) = Self::read(call)?;
        call.expect_count(0).and(Ok(folding))
    }

    #[inline]
    fn new(call: Call, [along, keep, min_count, fill]: [Option<Value>; 4]) -> Result<Self> {
        let cells = expr(call.object()?)?;
        let request = Request {
            division: Division::read(along, is_set(keep), &cells)?,
            dtype: cells.dtype()?,
            cells,
            min_count: min_count.map_or(Ok(0), extent)?,
            lists_axes: along.and_then(RArray::from_value).is_some(),
        };
        Ok(Self { request, fill, memo: None })
    }

    /// The result of `build` as Ruby sees it.
    #[inline]
    fn fold(&self, build: impl FnOnce(&Request, Pieces) -> Built + Send) -> Result<Value> {
        self.finish(self.compute(build)?)
    }

    /// What is being differentiated stays an expression.
    #[inline]
    fn compute(&self, build: impl FnOnce(&Request, Pieces) -> Built + Send) -> Result<Content> {
        let request = &self.request;
        let (cells, formula) = run(request.division.cost(request.cells.shape()?), || {
            let formula = build(request, request.division.divide(&request.cells)?)?;
            Ok(((!formula.is_traced()).then(|| formula.eval()).transpose()?, formula))
        })?;
        if let (Some(memo), None) = (&self.memo, self.fill) {
            memo.remember(&formula)?;
        }
        Ok(cells.map_or(Content::Lazy(formula), Content::Array))
    }

    #[inline]
    fn finish(&self, result: Content) -> Result<Value> {
        let filled = |cells: Expr, fill| match store::checked(fill, cells.dtype()?)? {
            Number::Masked => Result::<_>::Ok(cells),
            fill => Ok(cells.filled(Expr::scalar(fill, cells.dtype()?))),
        };
        let result = match (result, self.fill) {
            (Content::Array(array), Some(fill)) => Content::Array(evaluate(&filled(array.into(), fill)?)?),
            (Content::Lazy(cells), Some(fill)) => Content::Lazy(filled(cells, fill)?),
            (result, _) => result,
        };
        Ok(match result {
            Content::Array(array) if array.rank() == 0 => ruby_number(array.value()?),
            result => wrap_content(result),
        })
    }

    fn check_one_axis(&self) -> Result<()> {
        if self.request.lists_axes {
            refuse!(Axis, "an order statistic goes along one axis, not an Array of them");
        }
        Ok(())
    }
}

impl Request {
    /// Pieces whose result is masked where they have fewer than `needed` cells, and has a mask only if it may be.
    #[inline]
    fn needing(&self, needed: usize, pieces: Pieces) -> raido::array::Result<Pieces> {
        let may_lack = self.min_count > needed || pieces.size()?.is_some_and(|size| size < needed);
        Ok(if may_lack { pieces.min_count(self.min_count.max(needed)) } else { pieces })
    }

    fn ranked(&self, pieces: Pieces, quantiles: Quantiles) -> Built {
        Ok(self.needing(1, pieces)?.quantile(quantiles.nan_is_greatest()).cast(DType::F64))
    }
}

/// Repeats a call that has been met before, and otherwise goes the `general` way.
#[inline(always)]
fn repeatable(call: Call, part: u64, general: impl FnOnce(Option<Memo>) -> Result<Value>) -> Result<Value> {
    let memo = Memo::of(call, part);
    match memo.repeat()? {
        Some(result) => Ok(result.cell().map_or_else(|| wrap(result.into()), ruby_number)),
        None => general(Some(memo)),
    }
}

/// A method without parameters, whose result is the expression that `build` gives.
#[inline]
fn fold(call: Call, part: u64, build: impl FnOnce(&Request, Pieces) -> Built + Send) -> Result<Value> {
    repeatable(call, part, |memo| Folding { memo, ..Folding::read_alone(call)? }.fold(build))
}

#[inline]
fn total(call: Call, reduction: Reduction, result_type: fn(DType) -> DType) -> Result<Value> {
    fold(call, 0, |request, pieces| {
        Ok(pieces.accumulate_in(result_type(request.dtype)).min_count(request.min_count).reduce(reduction))
    })
}

#[inline]
fn moment(call: Call, ddof: usize, statistic: fn(&Pieces) -> Expr) -> Result<Value> {
    fold(call, 0, |request, pieces| {
        Ok(statistic(&request.needing(ddof + 1, pieces.accumulate_in(mean_type(request.dtype)).ddof(ddof))?))
    })
}

fn weighted(call: Call, statistic: fn(Pieces, Expr) -> Expr) -> Result<Value> {
    repeatable(call, 0, |memo| {
        let (folding, call) = Folding::read(call)?;
        let (request, [weights]) = (&folding.request, call.exactly()?);
        let weights = request.division.weights(Operand::read(weights)?.into_expr(), request.cells.shape()?)?;
        let dtype = mean_type(types::arithmetic(request.dtype, weights.dtype()?));
        Folding { memo, ..folding }.fold(|request, pieces| {
            Ok(statistic(pieces.map(|cells| cells.cast(dtype)).min_count(request.min_count), weights.cast(dtype)))
        })
    })
}

#[inline]
fn extreme(call: Call, reduction: Reduction) -> Result<Value> {
    fold(call, reduction as u64, |request, pieces| {
        let extreme = request.needing(1, pieces.nan_loses())?.reduce(reduction);
        Ok(if request.dtype == DType::Bool { extreme.cast(DType::U8) } else { extreme })
    })
}

fn position(call: Call, reduction: Reduction, is_address: bool) -> Result<Value> {
    fold(call, 0, |request, pieces| {
        // Where there are only NaNs, no cell wins.
        let pieces = if request.dtype.is_float() { pieces.skip_nan().min_count(1) } else { pieces };
        let places = request.needing(1, pieces)?.reduce(reduction);
        Ok(if is_address { request.division.divide_addresses(request.cells.shape()?)?.at(places) } else { places })
    })
}

fn count(call: Call) -> Result<Value> {
    let (mut folding, call) = Folding::read(call)?;
    let tally =
        |request: &Request, truths: Pieces| Ok(truths.accumulate_in(DType::I64).min_count(request.min_count).sum());
    let ([], [Some(wanted)]) = call.positional()? else {
        return folding.fold(|request, pieces| Ok(pieces.min_count(request.min_count).count()));
    };
    let wanted = match (Operand::read(wanted)?, folding.request.dtype == DType::Bool) {
        (Operand::Number(Number::Masked), _) => {
            return folding.fold(|request, pieces| tally(request, pieces.map(Expr::is_masked)));
        }
        (Operand::Number(Number::Bool(_)), false) | (Operand::Number(Number::Float(_) | Number::Complex(_)), true) => {
            raise!(exception_type_error, "{} is no value of {}", wanted.inspect(), types::name(folding.request.dtype))
        }
        (Operand::Number(number), true) => store::checked_number(number, DType::Bool)?.into(),
        (wanted, _) => wanted.into_expr(),
    };
    // Several values go along new axes after the array's own.
    let (request, added) = (&mut folding.request, wanted.shape()?);
    if !added.is_empty() {
        let Division::Axes { axes, .. } = &mut request.division else {
            refuse!(Value, "an iterator counts one value at a time");
        };
        let shape = request.cells.shape()?;
        axes.get_or_insert_with(|| (0..shape.len() as isize).collect());
        let stretched = request.cells.reshape([shape, &vec![1; added.len()]].concat());
        request.cells = stretched.broadcast_to([shape, added].concat());
    }
    folding.fold(|request, pieces| tally(request, pieces.map(|cells| cells.eq(&wanted))))
}

fn truth(call: Call, reduction: Reduction, is_negated: bool) -> Result<Value> {
    let (call, [along, keep, skip_masked]) = call.keywords(["axis", "keep_axis", "skip_masked"])?;
    call.expect_count(0)?;
    let folding = Folding::new(call, [along, keep, None, None])?;
    if folding.request.dtype != DType::Bool {
        refuse!(Type, "all, any and none need booleans, not {}: compare first", types::name(folding.request.dtype));
    }
    let is_kleene = skip_masked.is_some() && !is_set(skip_masked) && folding.request.cells.may_be_masked();
    folding.fold(|_, pieces| {
        let pieces = pieces.min_count(0);
        let mut result = pieces.reduce(reduction);
        if is_kleene {
            let is_undecided = result.eq(reduction == Reduction::All);
            result = result.masked_where(is_undecided & pieces.map(Expr::is_masked).reduce(Reduction::Any));
        }
        Ok(if is_negated { !result } else { result })
    })
}

fn member(call: Call, pick: fn(&Pieces) -> Expr) -> Result<Value> {
    let (call, [along, keep]) = call.keywords(["axis", "keep_axis"])?;
    call.expect_count(0)?;
    Folding::new(call, [along, keep, None, None])?.fold(|_, pieces| Ok(pick(&pieces)))
}

fn count_distinct(call: Call) -> Result<Value> {
    let (call, keywords) = call.keywords(["axis", "keep_axis", "along"])?;
    call.expect_count(0)?;
    match keywords {
        [along, keep, None] => {
            Folding::new(call, [along, keep, None, None])?.fold(|_, pieces| Ok(pieces.count_distinct()))
        }
        [None, None, Some(along)] => {
            Ok(call.receiver.funcall::<_, _, Value>("slice_labels", (along,))?.funcall("nunique", ())?)
        }
        _ => refuse!(Value, "along: compares whole slices, so it cannot be given with axis: or keep_axis:"),
    }
}

/// One result for one percentage, and an Array of them for several. `fixed` takes the place of the arguments.
fn percentiles(call: Call, fixed: Option<&[f64]>) -> Result<Value> {
    use Interpolation::*;
    let (call, [along, keep, min_count, fill, method]) =
        call.keywords(["axis", "keep_axis", "min_count", "fill_value", "method"])?;
    let methods =
        [("linear", Linear), ("lower", Lower), ("higher", Higher), ("nearest", Nearest), ("midpoint", Midpoint)];
    let folding = Folding::new(call, [along, keep, min_count, fill])?;
    let method = choice(method, "method", &methods)?;
    folding.check_one_axis()?;
    let fractions = match fixed {
        Some(fractions) => call.expect_count(0).map(|()| fractions.into())?,
        None => number::list(call.args, fraction)?,
    };
    if fractions.is_empty() {
        refuse!(Value, "percentile needs at least one percentage");
    }
    let found = folding.compute(|request, pieces| request.ranked(pieces, Quantiles::at(&fractions[..]).by(method)))?;
    let Content::Array(found) = found else { unreachable!("quantiles are computed at once") };
    let results = ruby().ary_new();
    for at in 0..fractions.len() {
        results.push(folding.finish(evaluate(&found.slice(s![at]).into())?.into())?)?;
    }
    Ok(if fractions.len() == 1 { results.entry(0)? } else { results.as_value() })
}

fn fraction(percentage: Value) -> Result<f64> {
    match number::float(percentage)? {
        percentage @ 0.0..=100.0 => Ok(percentage / 100.0),
        wrong => refuse!(Value, "a percentile lies from 0 to 100, not at {wrong}"),
    }
}
