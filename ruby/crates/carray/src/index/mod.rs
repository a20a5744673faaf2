//! `[]` and `[]=`: single cells at once, and every other form through the view that it names.

mod key;

use magnus::value::ReprValue;
use magnus::{RClass, Symbol};
use raido::array::{Index, Operation};
use raido::{Array, DType, Expr};
use raido_ruby_base::{Call, Number, Object, Result, Value};
use raido_ruby_base::{assign, methods, number, raise, refuse, ruby_number, tiny, with_symbol_name};
use smallvec::SmallVec;

use crate::operand::extent;
use crate::view::{View, on_view};
use crate::{FACE, Kind, is_scalar, store, writable};
use key::{Axis, Key};

pub(crate) fn define(class: RClass) {
    methods!(FACE, class, { "[]" => get, "[]=" => set });
}

fn get(call: Call) -> Result<Value> {
    let object = call.object()?;
    match object.get_cell(call.args, ruby_number) {
        Some(cell) => Ok(cell),
        None => get_view(call, object),
    }
}

#[inline(never)]
fn get_view(call: Call, object: Object) -> Result<Value> {
    if call.args.iter().any(|&key| makes_iterator(key)) {
        return Ok(call.receiver.funcall("iterator_for", call.args)?);
    }
    match pick(object, &with_answer(call.receiver, call.args)?)? {
        (_, view) if view.shape().is_empty() && !(object.is_lazy() && object.expr()?.is_traced()) => {
            Ok(ruby_number(view.value()?))
        }
        (kind, view) => view.wrap(kind, object),
    }
}

fn set(call: Call) -> Result<Value> {
    let (object, Some((&value, keys))) = (call.object()?, call.args.split_last()) else {
        raise!(exception_arg_error, "wrong number of arguments (given 0, expected 1+)");
    };
    if keys.is_empty() && tiny::assign(object, &[Operation::Cast(object.dtype()?)], &[value]) {
        return Ok(value);
    }
    let number = number::read(value)?;
    if number.and_then(|number| object.set_cell(keys, number)).is_none() {
        set_view(object, keys, value, number)?;
    }
    Ok(value)
}

#[inline(never)]
fn set_view(object: Object, keys: &[Value], value: Value, number: Option<Number>) -> Result<()> {
    let (whole, keys) = (writable(object)?, with_answer(object.value(), keys)?);
    if let (&[key], Some(number)) = (&keys[..], number)
        && let Some(selector) = selector(key, whole.shape())?
        && whole.is_contiguous()
    {
        // One pass, without listing the positions.
        let number = store::checked_number(number, whole.dtype())?;
        let is_selected = selector.filled(false);
        return match number {
            Number::Masked => assign(&whole.mask()?, whole.is_masked() | is_selected),
            _ => assign(&whole, is_selected.choose(Expr::scalar(number, whole.dtype()), &whole)),
        };
    }
    match pick(object, &keys)?.1 {
        View::Stored(target) if target.rank() == 0 => store::store(&target.flatten()?, value),
        View::Stored(target) => store::store(&target, value),
        View::Lazy(_) => refuse!(ReadOnly, "can not modify a read-only array"),
    }
}

/// Stores a number that has been checked.
pub(crate) fn set_cell(array: &Array, index: &[usize], number: Number) -> Result<()> {
    Ok(if number == Number::Masked { array.mask()?.set(index, true) } else { array.set(index, number) }?)
}

/// The symbols that stand for something other than a method.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sigil {
    Rest,
    NewAxis,
    Repeat,
    Slab,
}

fn sigil(key: Value) -> Option<Sigil> {
    let named = |name: &str| match name {
        "~" => Some(Sigil::Rest),
        "_" => Some(Sigil::NewAxis),
        "%" => Some(Sigil::Repeat),
        ">" => Some(Sigil::Slab),
        _ => None,
    };
    if key.is_nil() || key.to_bool() { with_symbol_name(key, named)? } else { Some(Sigil::Rest) }
}

/// A slab's axis, or a categorical, which is a plain Ruby object.
fn makes_iterator(key: Value) -> bool {
    sigil(key) == Some(Sigil::Slab)
        || magnus::RObject::from_value(key).is_some() && key.respond_to("codes", false).unwrap_or(false)
}

/// As many keys as an array can take, on the stack.
type Keys = SmallVec<[Value; 2 * raido::array::MAX_RANK]>;

/// The keys, where `a[:gt, 2]` stands for `a[a.gt(2)]`.
fn with_answer(receiver: Value, keys: &[Value]) -> Result<Keys> {
    match keys.split_first().and_then(|(&first, args)| Some((Symbol::from_value(first)?, args))) {
        Some((name, args)) if sigil(keys[0]).is_none() => Ok(Keys::from_slice(&[receiver.funcall_public(name, args)?])),
        _ if keys.len() > Keys::new().inline_size() => refuse!(Index, "{} keys are too many for any array", keys.len()),
        _ => Ok(Keys::from_slice(keys)),
    }
}

/// The key under the array's shape, if it is an array of booleans.
fn selector(key: Value, shape: &[usize]) -> Result<Option<Expr>> {
    let Some(object) = Object::of(key).filter(|object| matches!(object.dtype(), Ok(DType::Bool))) else {
        return Ok(None);
    };
    let selector = crate::expr(object)?;
    match selector.shape()? {
        own if own == shape => Ok(Some(selector)),
        &[count] if count == shape.iter().product::<usize>() => Ok(Some(selector.reshape(shape))),
        own => refuse!(Shape, "a selector of shape {own:?} does not match shape {shape:?}"),
    }
}

/// The view that keys name. It has no axes if they name one cell.
fn pick(object: Object, keys: &[Value]) -> Result<(Kind, View)> {
    let view = View::of(object)?;
    if is_scalar(object) {
        return match keys {
            [] => Ok((Kind::Refer, view.reshape(&[])?)),
            &[key] if number::fixnum(key) == Some(0) => Ok((Kind::Refer, view.reshape(&[])?)),
            _ => refuse!(Index, "a CScalar has one cell, which is s[] or s[0]"),
        };
    }
    match *keys {
        [] => Ok((Kind::Refer, view)),
        _ if keys.iter().any(|&key| sigil(key) == Some(Sigil::Repeat)) => Ok((Kind::Repeat, repeated(view, keys)?)),
        [key] if sigil(key).is_none() => pick_flat(view, key),
        _ => pick_by_axis(view, keys),
    }
}

/// One key addresses the cells in row-major order, whatever the shape is.
fn pick_flat(view: View, key: Value) -> Result<(Kind, View)> {
    if let Some(selector) = selector(key, view.shape())? {
        let cost: usize = view.shape().iter().product();
        return Ok((Kind::Select, raido_ruby_base::run(cost, || on_view!(view, select(&selector)))?));
    }
    let is_flat = view.shape().len() == 1;
    let flat = if is_flat { view } else { on_view!(view, flatten())? };
    match Object::of(key).filter(|&object| !is_scalar(object)) {
        Some(addresses) => {
            let addresses = addresses.array()?;
            key::check_integers(addresses.dtype())?;
            Ok((if addresses.rank() == 1 { Kind::Grid } else { Kind::Refer }, flat.take(&addresses, 0)?))
        }
        None if key.is_nil() && !is_flat => Ok((Kind::Refer, flat)),
        None => pick_by_axis(flat, &[key]),
    }
}

fn pick_by_axis(view: View, keys: &[Value]) -> Result<(Kind, View)> {
    let count = |wanted| keys.iter().filter(|&&key| sigil(key) == wanted).count();
    let rank = view.shape().len();
    let taken = count(None);
    let rests = count(Some(Sigil::Rest));
    if rests > 1 {
        refuse!(Index, "an index has at most one :~");
    }
    if taken > rank || taken < rank && rests == 0 {
        refuse!(Index, "{taken} keys do not fit shape {:?}: give one for each axis, or use :~", view.shape());
    }
    let (mut subscripts, mut lists) = (SmallVec::<[Index; 4]>::new(), Vec::new());
    let (mut kind, mut number, mut made) = (Kind::Block, 0, 0);
    for &key in keys {
        let (subscript, consumed, produced) = match sigil(key) {
            Some(Sigil::Rest) => (Index::Rest, rank - taken, rank - taken),
            Some(Sigil::NewAxis) => {
                kind = Kind::Stride;
                (Index::NewAxis, 0, 1)
            }
            Some(_) => refuse!(Index, "{} cannot be used here", key.inspect()),
            None => match (Axis { number, extent: view.shape()[number] }).key(key)? {
                Key::Strided(subscript) => (subscript, 1, usize::from(!matches!(subscript, Index::At(_)))),
                Key::List(positions) => {
                    lists.push((made, positions));
                    ((..).into(), 1, 1)
                }
            },
        };
        subscripts.push(subscript);
        (number, made) = (number + consumed, made + produced);
    }
    let sliced = on_view!(view, slice(&subscripts))?;
    let gathered = lists.iter().try_fold(sliced, |view, (axis, positions)| view.take(positions, *axis))?;
    Ok((if lists.is_empty() { kind } else { Kind::Grid }, gathered))
}

/// Each `:%` is one of the array's axes, and each count a new axis along which it repeats.
fn repeated(view: View, keys: &[Value]) -> Result<View> {
    let mut own = view.shape().iter().copied();
    let (mut narrow, mut wide) = (Vec::new(), Vec::new());
    for &key in keys {
        let is_own = sigil(key) == Some(Sigil::Repeat);
        let Some(extent) = (if is_own { own.next() } else { Some(extent(key)?) }) else { break };
        narrow.push(if is_own { extent } else { 1 });
        wide.push(extent);
    }
    if wide.len() < keys.len() || own.len() > 0 {
        refuse!(Shape, "repeating an array of shape {:?} takes one :% for each of its axes", view.shape());
    }
    Ok(on_view!(view.reshape(&narrow)?, broadcast_to(&wide))?)
}
