//! Distinct values, counts of labels, and the counting beneath histograms.

use magnus::value::ReprValue;
use magnus::{RArray, RClass, TryConvert};
use raido::array::{Bins, Listing, histogram_nd};
use raido::{DType, Expr, s};
use raido_ruby_base::{Call, Object, Result, Value, methods, nested, number, refuse, ruby, run};

use super::order::COST;
use super::{entity, hide};
use crate::operand::extent;
use crate::{FACE, Operand, axis, expr, types, wrap};

pub(super) fn define(class: RClass, helpers: RClass) -> Result<(), magnus::Error> {
    methods!(FACE, class, {
        "bincount" => bincount,
        "distinct" => distinct,
        "sorted_distinct" => |call| {
            let (cells, cost) = receiver(call)?;
            entity(cost, || cells.unique())
        },
        "slice_labels" => |call| {
            let (cells, cost) = receiver(call)?;
            let along = axis(call.exactly::<1>()?[0], cells.shape()?.len())?;
            entity(cost, || cells.label_slices(along as isize))
        },
    });
    methods!(FACE, helpers, { "histogram" => histogram });
    hide(class, &["distinct", "sorted_distinct", "slice_labels"])
}

/// The cells, and the cost of ordering them.
fn receiver(call: Call) -> Result<(Expr, usize)> {
    Ok((expr(call.object()?)?, call.object()?.len()?.saturating_mul(COST)))
}

/// The distinct values as they first appear, their counts, and each cell's place among them.
fn distinct(call: Call) -> Result<Value> {
    let (cells, cost) = receiver(call)?;
    let unique = run(cost, || cells.unique_all(Listing::FirstSeen))?;
    Ok(ruby().ary_from_iter([unique.values, unique.counts, unique.inverse].into_iter().map(wrap)).as_value())
}

fn bincount(call: Call) -> Result<Value> {
    let (call, [weights, length]) = call.keywords(["weights", "length"])?;
    call.expect_count(0)?;
    let (labels, length) = (expr(call.object()?)?.flatten(), length.map_or(Ok(0), extent)?);
    let count = labels.shape()?[0];
    if !labels.dtype()?.is_integer() {
        refuse!(Type, "bincount needs integer labels, not {}", types::name(labels.dtype()?));
    }
    let Some(weights) = weights else {
        let dtype = if u32::try_from(count.max(length)).is_ok() { DType::U32 } else { DType::U64 };
        return entity(count.max(length), || labels.bincount(length)?.cast(dtype));
    };
    let weights = Operand::read(weights)?.into_expr().flatten();
    let (dtype, given) = (weights.dtype()?, weights.shape()?[0]);
    if dtype == DType::Bool {
        refuse!(Type, "bincount needs numeric weights, not booleans");
    }
    if given != count {
        refuse!(Shape, "bincount needs one weight for each of {count} labels, not {given}");
    }
    entity(count.max(length), || labels.bincount_weighted(weights, length)?.cast(dtype))
}

/// The counts with their outliers. It takes the samples, their axis or that and the axis of their coordinates, the
/// edges of each coordinate, whether each last bin is closed, and the weights or `nil`.
fn histogram(call: Call) -> Result<Value> {
    let [samples, along, edges, closed, weights] = call.exactly()?;
    let samples = Object::required(samples)?;
    let edges = RArray::try_convert(edges)?;
    let closed = RArray::try_convert(closed)?;
    let cells = expr(samples)?;
    let shape = cells.shape()?;
    let (coordinates, sampled) = match number::list(&[along], |along| axis(along, shape.len()))?[..] {
        [sampled] => (cells.insert_axis(0), sampled),
        [sampled, channel] if sampled != channel => {
            (cells.move_axis(channel as isize, 0), sampled - usize::from(sampled > channel))
        }
        _ => refuse!(Axis, "axis: is that of the samples, or that and another for their coordinates"),
    };
    if coordinates.shape()?[0] != edges.len() {
        refuse!(Shape, "{} lists of edges do not fit samples of {} coordinates", edges.len(), coordinates.shape()?[0]);
    }
    let mut variables = Vec::new();
    for (at, (edges, is_closed)) in nested::items(edges).zip(nested::items(closed)).enumerate() {
        let bins = Bins::edges(expr(Object::required(edges)?)?);
        variables.push((coordinates.slice(s![at]), if is_closed.to_bool() { bins } else { bins.right_open() }));
    }
    let weights = (!weights.is_nil()).then(|| Operand::read(weights)).transpose()?;
    let weights = weights.map(|weights| weights.into_expr().cast(DType::F64));
    entity(samples.len()?.saturating_mul(COST), || {
        Ok(histogram_nd(&variables, weights, sampled as isize)?.with_outliers)
    })
}
