//! Copies and conversions of type, lazy arrays, and what promotion tells its users.

use magnus::{Object as _, RClass};
use raido::{Array, DType, Expr};
use raido_ruby_base::{Call, Content, Memo, Number, Object, Result, Value, nested};
use raido_ruby_base::{evaluate, methods, number, refuse, ruby, ruby_number};

use crate::classes::wrap_flagged_view;
use crate::operand::common_type;
use crate::query::receiver;
use crate::view::{View, on_view};
use crate::{FACE, Kind, Operand, array, store, types, wrap, wrap_view};

pub(crate) fn define(class: RClass) -> Result<(), magnus::Error> {
    methods!(FACE, class, {
        "copy" => |call| Ok(wrap(evaluate(&receiver(call)?.expr()?)?)),
        "to_a" => |call| nested::write(&array(receiver(call)?)?, ruby_number),
        "to_ca" => to_ca,
        "to_type" => |call| to_type(call, type_argument(call)?),
        "as_type" | "fake" => |call| as_type(call.object()?, type_argument(call)?),
        "clip_type" => |call| Ok(wrap(evaluate(&call.object()?.expr()?.saturating_cast(type_argument(call)?))?)),
        "real" => |call| on_view!(View::whole(call)?, real())?.wrap(Kind::Field, call.object()?),
        "imag" => |call| on_view!(View::whole(call)?, imag())?.wrap(Kind::Field, call.object()?),
        "lazy" => lazy,
        "coerce" => coerce,
    });
    methods!(FACE, class.singleton_class()?, { "result_type" => result_type, "joint_type" => joint_type });
    Ok(())
}

fn type_argument(call: Call) -> Result<DType> {
    types::read(call.keywords(["bytes"])?.0.exactly::<1>()?[0])
}

fn to_ca(call: Call) -> Result<Value> {
    let (call, [is_written]) = call.keywords(["writable"])?;
    let object = receiver(call)?;
    if is_written.is_some_and(magnus::value::ReprValue::to_bool) {
        object.writable()?;
    }
    Ok(if object.is_lazy() { wrap(evaluate(&object.expr()?)?) } else { call.receiver })
}

/// A copy in another type, in which integers wrap and floats that have no such integer are masked.
pub(crate) fn converted(cells: &Expr, dtype: DType) -> Result<Array> {
    if cells.dtype()?.is_float() && dtype.is_integer() {
        let (cast, fits) = (cells.cast(dtype), store::all_fit(cells, dtype)?);
        return evaluate(&if fits { cast } else { cast.masked_where(!cells.fits(dtype)) });
    }
    evaluate(&store::checked_cells(cells.clone(), dtype)?.cast(dtype))
}

/// Converts the receiver of a call whose arguments have been read.
pub(crate) fn to_type(call: Call, dtype: DType) -> Result<Value> {
    let (object, call) = (call.object()?, Call { args: &[], ..call });
    let own = object.dtype()?;
    // Only a conversion that looks at no cell first can be repeated.
    if store::may_not_fit(own, dtype) {
        return Ok(wrap(converted(&object.expr()?, dtype)?));
    }
    repeated(Memo::of(call, dtype as u64), || Ok(store::checked_cells(object.expr()?, dtype)?.cast(dtype)))
}

/// The new entity of a method that can be repeated.
#[inline]
pub(crate) fn repeated(memo: Memo, build: impl FnOnce() -> Result<Expr>) -> Result<Value> {
    if let Some(result) = memo.repeat()? {
        return Ok(wrap(result.into()));
    }
    let cells = build()?;
    memo.remember(&cells)?;
    evaluate(&cells).map(wrap)
}

pub(crate) fn as_type(object: Object, dtype: DType) -> Result<Value> {
    let own = object.dtype()?;
    if own.is_complex() && !dtype.is_complex() {
        refuse!(Type, "can't cast {} to {}: take its real part", types::name(own), types::name(dtype));
    }
    Ok(match object.content() {
        Content::Lazy(expr) => crate::elementwise::wrap_lazy(Kind::Unary, expr.cast(dtype))?,
        _ => wrap_view(Kind::Fake, object, object.array()?.cast(dtype)?),
    })
}

fn lazy(call: Call) -> Result<Value> {
    let object = receiver(call)?;
    if object.is_lazy() {
        return Ok(call.receiver);
    }
    Ok(wrap_flagged_view(Kind::LazyMarker, object, Content::Lazy(object.expr()?), 0))
}

/// Makes `2 * a` the product of a `CScalar` and `a`. The scalar already has the type that it will take.
fn coerce(call: Call) -> Result<Value> {
    let ([other], dtype) = (call.exactly()?, call.object()?.dtype()?);
    let left = match Operand::read(other)? {
        Operand::Number(number) => {
            let taken = types::beside_scalar(dtype, number.dtype());
            let candidates = [taken, number.dtype(), DType::F64];
            let dtype = candidates.into_iter().find(|&dtype| number.fits(dtype)).unwrap_or(taken);
            nested::fill(dtype, &[], |cells| cells.set(0, number))?
        }
        Operand::Cells { expr, .. } => evaluate(&expr)?,
    };
    Ok(magnus::value::ReprValue::as_value(ruby().ary_new_from_values(&[wrap(left), call.receiver])))
}

/// An operand, or the name of a type, which counts as an array of it.
fn typed_operand(value: Value) -> Result<Operand> {
    let is_name = magnus::Symbol::from_value(value).is_some()
        || magnus::RString::from_value(value).is_some()
        || RClass::from_value(value).is_some();
    match is_name {
        true => Operand::cells(Expr::scalar(Number::Masked, types::read(value)?).flatten(), false),
        false => Operand::read(value),
    }
}

fn result_type(call: Call) -> Result<Value> {
    if call.args.is_empty() {
        refuse!(Value, "result_type needs at least one type or operand");
    }
    let operands = call.args.iter().map(|&value| typed_operand(value)).collect::<Result<Vec<_>>>()?;
    Ok(types::symbol(common_type(&operands)))
}

/// The type that holds the cells of every array in a list, as a join needs.
fn joint_type(call: Call) -> Result<Value> {
    let dtypes = number::list(call.args, |value| Ok(typed_operand(value)?.dtype()))?;
    Ok(types::symbol(dtypes.into_iter().flatten().reduce(DType::promote).unwrap_or(DType::F64)))
}
