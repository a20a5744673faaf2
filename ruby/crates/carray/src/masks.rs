//! Masks: asking about them, viewing them, and filling the cells that they hide.

use magnus::RClass;
use magnus::value::ReprValue;
use raido::{DType, Expr, GapFill, Over};
use raido_ruby_base::{Call, Content, Memo, Number, Object, Result, Value};
use raido_ruby_base::{
    assign, evaluate, methods, number, refuse, ruby_bool, ruby_integer, ruby_number, run, with_symbol_name,
};

use crate::classes::{MASK, VALUES, wrap_flagged_view};
use crate::convert::repeated;
use crate::query::receiver;
use crate::{FACE, Kind, Operand, axis, expr, store, wrap, writable};

pub(crate) fn define(class: RClass) {
    methods!(FACE, class, {
        "has_mask?" => |call| Ok(ruby_bool(has_mask(receiver(call)?)?)),
        "any_masked?" => |call| {
            let object = receiver(call)?;
            Ok(ruby_bool(has_mask(object)? && !store::holds_everywhere(!object.expr()?.is_masked())?))
        },
        "all_masked?" => |call| {
            let object = receiver(call)?;
            Ok(ruby_bool(has_mask(object)? && store::holds_everywhere(object.expr()?.is_masked())?))
        },
        "is_masked" => |call| repeated(Memo::of(call, 0), || Ok(receiver(call)?.expr()?.is_masked())),
        "is_not_masked" => |call| repeated(Memo::of(call, 0), || Ok(!receiver(call)?.expr()?.is_masked())),
        "count_masked" => |call| count(call, |masked| masked),
        "count_not_masked" => |call| count(call, |masked| !masked),
        "value" => |call| {
            let object = receiver(call)?;
            Ok(wrap_flagged_view(Kind::Refer, object, object.array()?.values()?.into(), VALUES))
        },
        "mask" => mask,
        "mask=" => set_mask,
        "invert_mask" => |call| {
            let mask = maskable(receiver(call)?)?;
            assign(&mask, !&mask).and(Ok(call.receiver))
        },
        "inherit_mask" => |call| inherit(call, call.object()?.expr()?.is_masked()),
        "inherit_mask_replace" => |call| inherit(call, Expr::scalar(false, DType::Bool)),
        "unmask" => unmask,
        "strip_mask" => |call| match filled(call)? {
            Some(cells) => Ok(wrap(evaluate(&cells)?)),
            None => refuse!(Value, "strip_mask needs a value for the masked cells, or a method:"),
        },
    });
}

fn has_mask(object: Object) -> Result<bool> {
    Ok(match object.content() {
        Content::Array(array) => array.has_mask(),
        Content::Lazy(expr) => expr.may_be_masked(),
        _ => object.array()?.has_mask(),
    })
}

fn count(call: Call, counted: fn(Expr) -> Expr) -> Result<Value> {
    let (call, [along, keeps]) = call.keywords(["axis", "keep_axis"])?;
    let cells = expr(receiver(call)?)?;
    let rank = cells.shape()?.len();
    let axes = along.map(|along| number::list(&[along], |value| Ok(axis(value, rank)? as isize))).transpose()?;
    let over = axes.map_or(Over::all(), |axes| Over::axes(&axes[..])).accumulate_in(DType::I64);
    let over = if keeps.is_some_and(|keeps| keeps.to_bool()) { over.keep_axes() } else { over };
    let counts = run(cells.shape()?.iter().product(), || counted(cells.is_masked()).sum(over).eval())?;
    Ok(if counts.rank() == 0 { ruby_number(counts.value()?) } else { wrap(counts) })
}

/// It is 0 where there is no mask.
fn mask(call: Call) -> Result<Value> {
    let object = receiver(call)?;
    if !has_mask(object)? {
        return Ok(ruby_integer(0));
    }
    Ok(wrap_flagged_view(Kind::Refer, object, object.array()?.mask()?.into(), MASK))
}

/// The writable mask of an array that can have one.
fn maskable(object: Object) -> Result<raido::Array> {
    if object.flags() & (VALUES | MASK) != 0 {
        refuse!(Type, "the value or mask of an array has no mask of its own");
    }
    Ok(writable(object)?.mask()?)
}

fn set_mask(call: Call) -> Result<Value> {
    let [value] = call.exactly()?;
    store::store(&maskable(call.object()?)?, value).and(Ok(value))
}

/// Masks the cells that are masked in `own` or in any array among the arguments.
fn inherit(call: Call, own: Expr) -> Result<Value> {
    let mask = maskable(call.object()?)?;
    let mut union = own;
    for other in call.args.iter().filter_map(|&value| Object::of(value)) {
        let masked = other.expr()?.is_masked();
        if !crate::is_scalar(other) && other.len()? != mask.len() {
            refuse!(Shape, "the mask of shape {:?} does not match shape {:?}", other.shape()?, mask.shape());
        }
        if has_mask(other)? {
            union = union | if crate::is_scalar(other) { masked } else { masked.reshape(mask.shape()) };
        }
    }
    assign(&mask, union).and(Ok(call.receiver))
}

fn gap_fill(method: Value) -> Result<GapFill> {
    let named = |name: &str| match name {
        "forward" | "ffill" => Some(GapFill::Forward),
        "backward" | "bfill" => Some(GapFill::Backward),
        "linear" => Some(GapFill::Linear),
        _ => None,
    };
    match with_symbol_name(method, named).flatten() {
        Some(fill) => Ok(fill),
        None => refuse!(Value, "method: is :forward, :backward or :linear, not {}", method.inspect()),
    }
}

/// The receiver's cells with the masked ones filled as the arguments say, if there are any.
fn filled(call: Call) -> Result<Option<Expr>> {
    let (call, [method, along]) = call.keywords(["method", "axis"])?;
    let (cells, ([], [fill])) = (call.object()?.expr()?, call.positional()?);
    let (dtype, shape) = (cells.dtype()?, cells.shape()?);
    Ok(match (fill, method, along) {
        (None, None, None) => None,
        (Some(fill), None, None) if Object::of(fill).is_some() => {
            let fill = store::fitted(Operand::read(fill)?.into_expr(), shape)?;
            Some(cells.filled(store::checked_cells(fill, dtype)?.cast(dtype)))
        }
        (Some(fill), None, None) => match store::checked(fill, dtype)? {
            Number::Masked => Some(cells),
            fill => Some(cells.filled(Expr::scalar(fill, dtype))),
        },
        (None, Some(method), along) => {
            let method = gap_fill(method)?;
            if method == GapFill::Linear && dtype == DType::Bool {
                refuse!(Type, "booleans cannot be interpolated");
            }
            let gapless = match along {
                Some(along) => cells.fill_gaps(method, axis(along, shape.len())? as isize),
                None => cells.flatten().fill_gaps(method, 0).reshape(shape),
            };
            // Cells that are there keep their values, which a float may not hold.
            Some(cells.filled(gapless.cast(dtype)))
        }
        _ => refuse!(Value, "give either a value for the masked cells, or a method: with perhaps an axis:"),
    })
}

fn unmask(call: Call) -> Result<Value> {
    let (cells, target) = (filled(call)?, call.object()?.writable()?);
    match cells {
        _ if !target.has_mask() => {}
        Some(cells) => assign(&target, cells)?,
        None => assign(&target.mask()?, false)?,
    }
    Ok(call.receiver)
}
