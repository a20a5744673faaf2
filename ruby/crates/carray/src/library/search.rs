//! Finding values: exactly, within a tolerance, in sorted cells, or the nearest.

use magnus::{RClass, Range};
use raido::{DType, Expr, Over};
use raido_ruby_base::{Call, Content, Number, Object, Result, Value};
use raido_ruby_base::{methods, nil, number, raise, refuse, ruby_integer, ruby_number, run};

use super::entity;
use super::order::{COST, check_ordered};
use crate::{FACE, Operand, axis, expr, wrap};

#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// The first cell that is equal, or for floats within a tolerance.
    Scan,
    Bisect,
    Nearest,
}

pub(super) fn define(class: RClass) {
    methods!(FACE, class, {
        "search" => |call| search(call, Method::Scan, false),
        "search_addr" => |call| search(call, Method::Scan, true),
        "bsearch" => |call| search(call, Method::Bisect, false),
        "bsearch_addr" => |call| search(call, Method::Bisect, true),
        "search_nearest" => |call| search(call, Method::Nearest, false),
        "search_nearest_addr" => |call| search(call, Method::Nearest, true),
        "is_in" => is_in,
    });
}

fn search(call: Call, method: Method, is_address: bool) -> Result<Value> {
    if let Some(place) = look_up(call, method) {
        return Ok(place.map_or(nil(), ruby_integer));
    }
    let (call, [along]) = call.keywords(["axis"])?;
    let ([query], [tolerance]) = call.positional()?;
    if method != Method::Scan {
        call.expect_count(1)?;
    }
    let cells = expr(call.object()?)?;
    let query = Operand::read(query)?.into_expr();
    let tolerance = read_tolerance(tolerance)?;
    check_ordered(&cells)?;
    let (shape, asked) = (cells.shape()?, query.shape()?);
    let along =
        along.map(|along| axis(along, shape.len())).transpose()?.filter(|_| shape.len() > 1).map(|at| at as isize);
    let as_lanes = |cells: &Expr| along.map_or_else(|| cells.flatten(), |along| cells.move_axis(along, -1));
    let lanes = as_lanes(&cells);
    let leading = &lanes.shape()?[..lanes.shape()?.len() - 1];

    // Queries go along a last axis: the same for every lane, or each lane's own.
    let is_one_each = asked.is_empty() || (leading.len() > 1 && asked == leading);
    let queries = match along {
        _ if asked.is_empty() => query.clone(),
        None => query.flatten(),
        Some(_) if is_one_each => query.insert_axis(-1),
        Some(_) if asked.len() == 1 => query.clone(),
        Some(along) if asked.len() == shape.len() => query.move_axis(along, -1),
        Some(_) => refuse!(Shape, "queries of shape {asked:?} do not fit a search of shape {shape:?}"),
    };
    let cost = if method == Method::Bisect && asked.is_empty() { leading } else { shape }.iter().product::<usize>();
    let found = run(cost.saturating_add(asked.iter().product()).saturating_mul(COST), || {
        let mut places = find(&lanes, &queries, method, tolerance)?;
        if is_address && along.is_some() {
            places = as_lanes(&Expr::positions(shape)).take_along(places, -1);
        }
        match along {
            None => places.reshape(asked),
            Some(_) if is_one_each => places.reshape(leading),
            Some(along) => places.move_axis(-1, along),
        }
        .eval()
    })?;
    Ok(match found.rank() {
        0 => Some(found.value()?).filter(|&place| place != Number::Masked).map_or(nil(), ruby_number),
        _ => wrap(found),
    })
}

/// The place of one plain number, if the engine can find that at once.
fn look_up(call: Call, method: Method) -> Option<Option<usize>> {
    let &[query] = call.args else { return None };
    let query = number::immediate(query)?;
    let Content::Array(cells) = Object::of(call.receiver)?.content() else { return None };
    match method {
        Method::Scan => cells.try_find_close(query, f64::EPSILON, 0.0),
        Method::Bisect => cells.try_find_sorted(query),
        Method::Nearest => None,
    }
}

fn read_tolerance(value: Option<Value>) -> Result<Option<f64>> {
    use magnus::value::ReprValue;
    match value.filter(|value| !value.is_nil()).map(number::float).transpose()? {
        Some(wrong) if wrong.is_nan() || wrong < 0.0 => refuse!(Value, "eps cannot be negative or NaN ({wrong})"),
        tolerance => Ok(tolerance),
    }
}

/// The places in each lane, along a last axis. One query is looked for in one pass, and several by sorting.
fn find(lanes: &Expr, queries: &Expr, method: Method, tolerance: Option<f64>) -> raido::array::Result<Expr> {
    let (dtype, is_single) = (lanes.dtype()?, queries.shape()?.is_empty());
    let is_match = |cells: &Expr| match (dtype, tolerance) {
        (DType::F32, None) => cells.is_close(queries, f32::EPSILON.into(), 0.0),
        (DType::F64, None) => cells.is_close(queries, f64::EPSILON, 0.0),
        (DType::F32 | DType::F64, Some(tolerance)) => cells.is_close(queries, 0.0, tolerance),
        _ => cells.eq(queries),
    };
    let first = || Over::axes(-1).keep_axes().skip_nan().min_count(1);
    Ok(match method {
        Method::Bisect if is_single => lanes.find_sorted(queries)?.lazy().insert_axis(-1),
        Method::Bisect => lanes.find_sorted(queries)?.lazy(),
        Method::Scan if is_single => Expr::indices(lanes.shape()?, -1).masked_where(!is_match(lanes)).min(first()),
        Method::Scan if dtype.is_float() && !lanes.shape()?.contains(&0) => {
            let nearest = lanes.find_nearest(queries)?.lazy();
            nearest.masked_where(!is_match(&lanes.take_along(&nearest, -1)))
        }
        Method::Scan => lanes.find(queries)?.lazy(),
        Method::Nearest if is_single && dtype.is_float() => {
            lanes.eq(queries).choose(0.0, (lanes.cast(DType::F64) - queries).abs()).argmin(first())
        }
        Method::Nearest if is_single => lanes.find_nearest(queries)?.lazy().insert_axis(-1),
        Method::Nearest => lanes.find_nearest(queries)?.lazy(),
    })
}

fn is_in(call: Call) -> Result<Value> {
    let [set] = call.exactly()?;
    if Range::from_value(set).is_some() {
        raise!(exception_arg_error, "is_in takes a list of values: use to_a, or is_between for an interval");
    }
    let (cells, set) = (expr(call.object()?)?, Operand::read(set)?.into_expr().flatten());
    entity(call.object()?.len()?.saturating_add(set.shape()?[0]).saturating_mul(COST), || {
        let found = cells.is_in(&set)?;
        // NaN is one value here, though it equals nothing.
        match set.dtype()?.is_float() && set.is_nan().filled(false).any(..).item()? {
            true => (found | cells.is_nan()).eval(),
            false => Ok(found),
        }
    })
}
