//! Reading and writing at positions that arrays give, and joining arrays.

use magnus::{Object as _, RClass};
use raido::array::Reduction;
use raido::{Array, DType, Expr};
use raido_ruby_base::{Call, Content, Object, Result, Value, assign, methods, number, refuse, run};

use crate::classes::VIEW;
use crate::operand::{check_shapes, extent};
use crate::query::receiver;
use crate::{FACE, Kind, Operand, array, axis, expr, store, types, wrap, wrap_view, writable};

pub(crate) fn define(class: RClass) -> Result<(), magnus::Error> {
    methods!(FACE, class, {
        "where" => |call| {
            let cells = expr(receiver(call)?)?;
            run(call.object()?.len()?, || cells.nonzero()).map(wrap)
        },
        "take_along_axis" => take_along_axis,
        "repeat" => repeat,
        "at_points" => at_points,
        "scatter_add!" => |call| scatter(call, Reduction::Sum, |values| values),
        "scatter_sub!" => |call| scatter(call, Reduction::Sum, |values| -values),
        "scatter_mul!" => |call| scatter(call, Reduction::Product, |values| values),
        "scatter_min!" => |call| scatter(call, Reduction::Min, |values| values),
        "scatter_max!" => |call| scatter(call, Reduction::Max, |values| values),
        "scatter_replace!" => scatter_replace,
    });
    methods!(FACE, class.singleton_class()?, {
        "concatenate" => |call| joined(call, false).map(wrap),
        "meld" => |call| sealed(Kind::Meld, joined(call, false)?),
        "stack" => |call| sealed(Kind::Stack, joined(call, true)?),
    });
    Ok(())
}

fn integers(value: Value) -> Result<Operand> {
    match Operand::read(value)? {
        operand if operand.dtype().is_some_and(DType::is_integer) => Ok(operand),
        operand if operand.shape().contains(&0) => Operand::cells(operand.into_expr().cast(DType::I64), false),
        operand => refuse!(Value, "positions are integers, not {}", operand.dtype().map_or("UNDEF", types::name)),
    }
}

fn take_along_axis(call: Call) -> Result<Value> {
    let (call, [along]) = call.keywords(["axis"])?;
    let (object, indices) = (call.object()?, integers(call.exactly::<1>()?[0])?.into_expr());
    let cells = array(object)?;
    let along = along.map_or(Ok(0), |along| axis(along, cells.rank()))? as isize;
    let taken = run(indices.shape()?.iter().product(), || cells.take_along(&indices, along))?;
    Ok(wrap_view(Kind::Remap, object, taken))
}

/// Each cell so many times: one count for all, or one for each.
fn repeat(call: Call) -> Result<Value> {
    let (call, [along]) = call.keywords(["axis"])?;
    let (object, [counts]) = (call.object()?, call.exactly()?);
    let cells = array(object)?;
    let (cells, along) = match along {
        Some(along) => (cells.clone(), axis(along, cells.rank())?),
        None => (cells.flatten()?, 0),
    };
    if number::read(counts)?.is_some() {
        return Ok(wrap_view(Kind::Grid, object, cells.repeat(extent(counts)?, along as isize)?));
    }
    let counts = integers(counts)?.into_expr().cast(DType::I64);
    if counts.shape()? != [cells.shape()[along]] || !store::holds_everywhere(counts.ge(0).filled(false))? {
        refuse!(Shape, "repeat takes a count of 0 or more for each of {} positions", cells.shape()[along]);
    }
    let total: f64 = counts.cast(DType::F64).sum(..).item()?;
    let repeated = run(total as usize, || {
        let places = counts.cumsum(0).searchsorted(Expr::positions([total as usize]), raido::array::Side::Right)?;
        cells.take(places, along as isize)
    });
    Ok(wrap_view(Kind::Grid, object, repeated?))
}

/// The view of the cells, or the sub-arrays, at coordinates along the leading axes.
fn at_points(call: Call) -> Result<Value> {
    let (object, coordinates) = (call.object()?, number::list(call.args, integers)?);
    check_shapes(&coordinates)?;
    let cost = coordinates.iter().map(|coordinate| coordinate.shape().iter().product()).max().unwrap_or(0);
    let cells = array(object)?;
    let picked = run(cost, || cells.at(coordinates.into_iter().map(Operand::into_expr)))?;
    Ok(wrap_view(Kind::Remap, object, if picked.rank() == 0 { picked.flatten()? } else { picked }))
}

/// The target of a scatter, its flat addresses, and values of its type: one, or one for each address.
fn scatter_arguments(call: Call) -> Result<(Array, Expr, Expr)> {
    let (target, [addresses, values]) = (writable(call.object()?)?, call.exactly()?);
    let (addresses, dtype) = (integers(addresses)?.into_expr().flatten(), target.dtype());
    if !store::holds_everywhere(addresses.ge(0))? {
        refuse!(Index, "the addresses of a scatter cannot be negative");
    }
    let values = match Operand::read(values)? {
        scalar if scalar.shape().is_empty() => scalar.converted(dtype)?,
        cells => store::checked_cells(cells.into_expr().flatten(), dtype)?.cast(dtype),
    };
    if !values.shape()?.is_empty() && values.shape()? != addresses.shape()? {
        refuse!(Shape, "{} values do not match {} addresses", values.shape()?[0], addresses.shape()?[0]);
    }
    Ok((target, addresses, values))
}

fn scatter(call: Call, reduction: Reduction, change: fn(Expr) -> Expr) -> Result<Value> {
    let (target, addresses, values) = scatter_arguments(call)?;
    if target.dtype() == DType::Bool {
        refuse!(Type, "only scatter_replace! writes to a boolean array");
    }
    let skips_nan = matches!(reduction, Reduction::Min | Reduction::Max) && target.dtype().is_float();
    run(addresses.shape()?[0], || {
        let values = if skips_nan { values.masked_where(values.is_nan()) } else { change(values) };
        if skips_nan {
            // A NaN in the target loses to any value, so it is first replaced by one of them.
            let touched = target.flatten()?.take(addresses.masked_where(values.is_masked()), 0)?;
            touched.values()?.assign(touched.values()?.is_nan().choose(&values, touched.values()))?;
        }
        target.scatter_reduce(&addresses, values, reduction)
    })?;
    Ok(call.receiver)
}

fn scatter_replace(call: Call) -> Result<Value> {
    let (target, addresses, values) = scatter_arguments(call)?;
    assign(&run(addresses.shape()?[0], || target.flatten()?.take(&addresses, 0))?, values).and(Ok(call.receiver))
}

/// The parts along one of their axes, or along a new one.
fn joined(call: Call, adds_axis: bool) -> Result<Array> {
    let (call, [along, dtype]) = call.keywords(["axis", "data_type"])?;
    let dtype = dtype.map(types::read).transpose()?;
    let part = |value| {
        let cells = Operand::read(value)?.into_expr();
        let cells = if cells.shape()?.is_empty() { cells.flatten() } else { cells };
        dtype.map_or(Ok(cells.clone()), |dtype| Ok(store::checked_cells(cells, dtype)?.cast(dtype)))
    };
    let parts = number::list(call.args, part)?;
    let Some(first) = parts.first() else { refuse!(Value, "there is nothing to join") };
    let along = along.map_or(Ok(0), |along| axis(along, first.shape()?.len() + usize::from(adds_axis)))? as isize;
    let cost = first.shape()?.iter().product::<usize>().saturating_mul(parts.len());
    run(cost, || if adds_axis { Array::stack(parts, along) } else { Array::concatenate(parts, along) })
}

/// A join that stands in for a view of its parts. It is read-only, since a write would not reach them.
fn sealed(kind: Kind, joined: Array) -> Result<Value> {
    Ok(Object::with(&FACE, kind.class(), Content::Array(joined.read_only()), VIEW, None).value())
}
