//! Sorting, medians and `bincount`.

use magnus::Value;
use magnus::value::ReprValue;
use raido::array::{Interpolation, Quantiles, Sorting};
use raido::{Array, DType, Expr, eval_all, s};
use raido_ruby_base::{Call, Number, Object, Result, number, raise, refuse, run};

use crate::elementwise::is_real;
use crate::formula::Formula;
use crate::namespace::Namespace;
use crate::narray::{NArray, flag};
use crate::reductions::Options;

/// About how many times a sort visits each cell.
const SORT_PASSES: usize = 16;

pub fn define(namespace: &Namespace) {
    for class in namespace.classes(is_real) {
        narray_methods!(class, { "sort" => sort, "sort_index" => sort_index, "median" => median });
    }
    for class in namespace.classes(DType::is_integer) {
        narray_methods!(class, { "bincount" => bincount });
    }
}

fn sort(this: NArray, call: Call) -> Result<Value> {
    let options = Options::of(this, call)?.require_cells()?;
    let (formula, cells) = Formula::over(this)?;
    if let Some(along) = options.along().filter(|_| !this.has(flag::INPLACE) && !formula.is_lazy()) {
        let sorted = run(options.size().saturating_mul(SORT_PASSES), || cells.sort(along)?.contiguous())?;
        return Ok(this.namespace.wrap(sorted.reshape(cells.shape()?)?));
    }
    formula.finish(options.along_lanes(|lanes, axis| {
        let cells = lanes(&cells);
        run(options.size().saturating_mul(SORT_PASSES), || cells.sort(axis)).map(Expr::from)
    })?)
}

/// For each place, the position in the whole array of the cell that sorting would put there.
fn sort_index(this: NArray, call: Call) -> Result<Value> {
    let options = Options::of(this, call)?.require_cells()?;
    let (cells, positions) = (this.expr()?, Expr::positions(this.shape()?));
    let sorted = options.along_lanes(|lanes, axis| {
        let (cells, sorting) = (lanes(&cells), Sorting::along(axis).signed_zeros());
        let order = run(options.size().saturating_mul(SORT_PASSES), || cells.argsort(sorting))?;
        Ok(if order.rank() == 1 { order.into() } else { lanes(&positions).take_along(order, axis) })
    })?;
    Formula::new(this.namespace).finish_new(sorted.cast(options.index_type()))
}

fn median(this: NArray, call: Call) -> Result<Value> {
    let options = Options::of(this, call)?.require_cells()?;
    let (cells, over) = (this.expr()?, options.comparing());
    this.namespace.result(run(options.size().saturating_mul(SORT_PASSES), || {
        if cells.dtype()?.is_float() {
            return cells.median(over)?.filled(f64::NAN).values().eval();
        }
        let middle = |side| cells.quantile(Quantiles::at(0.5).by(side), over.clone());
        let (low, high) = (middle(Interpolation::Lower)?, middle(Interpolation::Higher)?);
        low.midpoint(high).values().eval()
    })?)
}

/// Counts, or sums of weights, along the last axis.
fn bincount(this: NArray, call: Call) -> Result<Value> {
    let (call, [minlength]) = call.keywords(["minlength"])?;
    let ([], [weights]) = call.positional()?;
    let least_length = minlength.map_or(Ok(0), |length| number::count(length, "minlength"))?;
    let weights = weights.filter(|weights| !weights.is_nil()).map(|weights| {
        let is_single =
            Object::of(weights).is_some_and(|weights| weights.dtype().is_ok_and(|dtype| dtype == DType::F32));
        Formula::new(this.namespace).operand(weights, if is_single { DType::F32 } else { DType::F64 })
    });
    let (weights, labels) = (weights.transpose()?, this.array()?);
    let length = label_count(&labels)?.max(least_length);
    let outer = &labels.shape()[..labels.rank().saturating_sub(1)];
    let Some(bins) = outer.iter().product::<usize>().checked_mul(length) else {
        raise!(exception_range_error, "too many bins: {length} for each of {outer:?}");
    };
    let counts = run(labels.len().max(bins), || {
        // Each row has a run of bins to itself.
        let flat = match outer {
            [] => labels.lazy(),
            _ => labels.lazy().cast(DType::I64) + Expr::positions(outer).insert_axis(-1) * length,
        };
        let counts = match weights {
            Some(weights) => flat.bincount_weighted(weights.broadcast_to(labels.shape()), bins)?,
            None => {
                flat.bincount(bins)?.cast(if labels.len() > u32::MAX as usize { DType::U64 } else { DType::U32 })?
            }
        };
        // Another thread may have raised a label since they were scanned.
        counts.slice(s![..bins])?.copy()?.reshape([outer, &[length]].concat())
    })?;
    Ok(this.namespace.wrap(counts))
}

/// One more than the greatest label.
fn label_count(labels: &Array) -> Result<usize> {
    if labels.is_empty() {
        refuse!(Shape, "cannot reduce empty NArray");
    }
    let [least, most] = run(labels.len(), || eval_all([labels.min(..), labels.max(..)]))?;
    match (least.value()?, most.value()?) {
        (Number::Int(0..), Number::Int(most)) if most < i128::from(i64::MAX / 8) => Ok(most as usize + 1),
        (Number::Int(0..), most) => raise!(exception_range_error, "the item {most} is too large to count"),
        _ => raise!(exception_arg_error, "array items must be non-negative"),
    }
}
