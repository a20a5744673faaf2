//! Sorting, partitioning and ranking. The other views in sorted order are made in Ruby, from these indices.

use magnus::{Object as _, RClass};
use raido::array::{Sorting, Ties, lexsort};
use raido::{Array, Expr};
use raido_ruby_base::{Call, Object, Result, Value, methods, refuse, run};

use super::{choice, entity, hide, is_set};
use crate::query::receiver;
use crate::{FACE, Kind, array, axis, expr, strict_integer, wrap_view};

/// Ordering a cell costs about as much as visiting this many.
pub(super) const COST: usize = 16;

type Sorted = raido::array::Result<Array>;

pub(super) fn define(class: RClass) -> Result<(), magnus::Error> {
    methods!(FACE, class, {
        "sort" => sorted_view,
        "sort_copy" => |call| sort(call, |cells, sorting| cells.sort(sorting)),
        "sort_index" => |call| sort(call, |cells, sorting| cells.argsort(sorting)),
        "order_descending" => |call| sort(call, |cells, sorting| cells.argsort(sorting.descending())),
        "partition_copy" => |call| partition(call, |cells, rank, sorting| cells.partition([rank], sorting)),
        "partition_index" => |call| partition(call, |cells, rank, sorting| cells.argpartition([rank], sorting)),
        "order" | "rank_index" => ranks,
    });
    methods!(FACE, class.singleton_class()?, { "sort_addr" => sort_by_keys });
    hide(class, &["order_descending"])
}

pub(super) fn check_ordered(cells: &Expr) -> Result<()> {
    if cells.dtype()?.is_complex() {
        refuse!(Type, "complex numbers have no order: take their abs, real or imag");
    }
    Ok(())
}

pub(super) fn ties(method: Option<Value>) -> Result<Ties> {
    choice(method, "method", &[("ordinal", Ties::Ordinal), ("dense", Ties::Dense)])
}

fn placing_masked(sorting: Sorting, position: Option<Value>) -> Result<Sorting> {
    choice(position, "masked_position", &[("last", sorting), ("first", sorting.masked_first())])
}

/// The receiver's cells, the cost of ordering them, and the order that the keywords ask for.
fn read(call: Call, [along, kind, masked_position]: [Option<Value>; 3]) -> Result<(Expr, usize, Sorting)> {
    let cells = expr(call.object()?)?;
    check_ordered(&cells)?;
    // The engine has one sort, which is stable.
    choice(kind, "kind", &[("quick", ()), ("stable", ())])?;
    let sorting = match along {
        Some(along) => Sorting::along(axis(along, cells.shape()?.len())? as isize),
        None => Sorting::along(..),
    };
    Ok((cells, call.object()?.len()?.saturating_mul(COST), placing_masked(sorting, masked_position)?))
}

fn sort(call: Call, sort: fn(&Expr, Sorting) -> Sorted) -> Result<Value> {
    let (call, keywords) = call.keywords(["axis", "kind", "masked_position"])?;
    call.expect_count(0)?;
    let (cells, cost, sorting) = read(call, keywords)?;
    entity(cost, || sort(&cells, sorting))
}

/// A view in ascending order: flat, or along `axis`. It is stable, and NaN follows the numbers.
fn sorted_view(call: Call) -> Result<Value> {
    let (call, keywords @ [along, ..]) = call.keywords(["axis", "kind", "masked_position"])?;
    let object = receiver(call)?;
    let ((_, cost, sorting), cells) = (read(call, keywords)?, array(object)?);
    let along = along.map(|along| axis(along, cells.rank())).transpose()?;
    let sorted = run(cost, || {
        let order = cells.argsort(sorting)?;
        match along {
            Some(along) => cells.take_along(order, along as isize),
            None => cells.flatten()?.take(order, 0),
        }
    });
    Ok(wrap_view(Kind::Remap, object, sorted?))
}

fn partition(call: Call, partition: fn(&Expr, isize, Sorting) -> Sorted) -> Result<Value> {
    let (call, keywords) = call.keywords(["axis", "kind", "masked_position"])?;
    let rank = strict_integer(call.exactly::<1>()?[0], "kth")? as isize;
    let (cells, cost, sorting) = read(call, keywords)?;
    entity(cost, || partition(&cells, rank, sorting))
}

fn ranks(call: Call) -> Result<Value> {
    let (call, [along, kind, masked_position, descending, method]) =
        call.keywords(["axis", "kind", "masked_position", "descending", "method"])?;
    call.expect_count(0)?;
    let (cells, cost, sorting) = read(call, [along, kind, masked_position])?;
    let ties = ties(method)?;
    let sorting = if is_set(descending) { sorting.descending() } else { sorting };
    entity(cost, || cells.ranks(sorting, ties)?.reshape(cells.shape()?))
}

/// The flat addresses that sort by the first key, its ties by the second, and so on.
fn sort_by_keys(call: Call) -> Result<Value> {
    let (call, [masked_position]) = call.keywords(["masked_position"])?;
    let (mut keys, mut cost) = (Vec::new(), 0usize);
    for &key in call.args {
        let key = Object::required(key)?;
        let cells = expr(key)?.flatten();
        check_ordered(&cells)?;
        keys.push(cells);
        cost = cost.saturating_add(key.len()?.saturating_mul(COST));
    }
    let sorting = placing_masked(Sorting::along(0), masked_position)?;
    entity(cost, || lexsort(keys, sorting))
}
