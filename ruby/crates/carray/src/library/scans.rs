//! Scans along an axis, and the operations that give each cell a value from its own group.

use magnus::RClass;
use raido::array::{Grouping, Reduction};
use raido::{Expr, GapFill, Over};
use raido_ruby_base::{Call, Content, Memo, Object, Result, Value, methods};

use super::order::{COST, check_ordered, ties};
use super::reductions::{ordered_type, total_type};
use super::{choice, entity, is_set, wrap_content};
use crate::{FACE, axis, expr, strict_integer, wrap};

pub(super) fn define(class: RClass, helpers: RClass) {
    methods!(FACE, class, {
        "cumsum" => |call| along_axis(call, Reduction::Sum),
        "cumprod" => |call| along_axis(call, Reduction::Product),
        "cummax" => |call| along_axis(call, Reduction::Max),
        "cummin" => |call| along_axis(call, Reduction::Min),
        "cumcount" => |call| along_axis(call, Reduction::Count),
    });
    methods!(FACE, helpers, { "within_groups" => within_groups });
}

/// A scan under CArray's rules. A masked cell holds the running value, which an extreme lacks before the first cell.
fn running(
    cells: &Expr,
    reduction: Reduction,
    over: Over,
    scan: impl Fn(Reduction, Over) -> Expr,
) -> raido::array::Result<Expr> {
    let (dtype, over) = (cells.dtype()?, over.min_count(0));
    if !matches!(reduction, Reduction::Min | Reduction::Max) {
        return Ok(scan(reduction, over.accumulate_in(total_type(dtype))));
    }
    let extremes = scan(reduction, over.clone().nan_loses()).cast(ordered_type(dtype));
    Ok(if cells.may_be_masked() { extremes.masked_where(scan(Reduction::Count, over).eq(0)) } else { extremes })
}

fn along_axis(call: Call, reduction: Reduction) -> Result<Value> {
    let memo = Memo::of(call, 0);
    if let Some(result) = memo.repeat()? {
        return Ok(wrap(result.into()));
    }
    let (call, [along]) = call.keywords(["axis"])?;
    call.expect_count(0)?;
    let cells = expr(call.object()?)?;
    let over = match along {
        Some(along) => Over::axes(axis(along, cells.shape()?.len())? as isize),
        None => Over::all(),
    };
    let result = running(&cells, reduction, over, |reduction, over| cells.scan(reduction, over))?;
    if result.is_traced() {
        return Ok(wrap_content(Content::Lazy(result)));
    }
    memo.remember(&result)?;
    entity(call.object()?.len()?, || result.eval())
}

#[derive(Clone, Copy)]
enum Within {
    Scan(Reduction),
    Lag,
    Order,
    Fill,
    Sort,
}

/// Takes an array, a label for each of its cells, the name of a method, and that method's arguments.
fn within_groups(call: Call) -> Result<Value> {
    use Reduction::*;
    let ([cells, labels, name], [first, second]) = call.positional()?;
    let cells = Object::required(cells)?;
    let labels = expr(Object::required(labels)?)?.flatten();
    let (cost, cells) = (cells.len()?.saturating_mul(COST), expr(cells)?.flatten());
    let scans = [("cumsum", Sum), ("cumprod", Product), ("cummax", Max), ("cummin", Min), ("cumcount", Count)];
    let others =
        [("lag", Within::Lag), ("order", Within::Order), ("strip_mask", Within::Fill), ("sort_addr", Within::Sort)];
    let names = [&scans.map(|(name, reduction)| (name, Within::Scan(reduction)))[..], &others].concat();
    let groups = || Grouping::new(&labels);
    match choice(Some(name), "name", &names)? {
        Within::Scan(reduction) => entity(cost, || {
            let groups = groups()?;
            running(&cells, reduction, Over::all(), |reduction, over| groups.scan(&cells, reduction, over).into())?
                .eval()
        }),
        Within::Lag => {
            let steps = first.map_or(Ok(1), |steps| strict_integer(steps, "a lag"))?;
            entity(cost, || groups()?.lag(&cells, steps as isize))
        }
        Within::Order => {
            let (is_descending, ties) = (is_set(first), ties(second)?);
            entity(cost, || groups()?.ranks(&cells, is_descending, ties))
        }
        Within::Fill => {
            let (forward, backward) = (GapFill::Forward, GapFill::Backward);
            let fills = [("forward", forward), ("ffill", forward), ("backward", backward), ("bfill", backward)];
            let fill = choice(first, "method", &fills)?;
            entity(cost, || groups()?.fill_gaps(&cells, fill))
        }
        Within::Sort => check_ordered(&cells).and_then(|()| entity(cost, || groups()?.argsort(&cells))),
    }
}
