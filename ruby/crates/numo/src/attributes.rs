//! What an array says of itself: its shape and flags, its cells as Ruby objects, and whether it equals another.

use std::sync::atomic::Ordering::Relaxed;

use magnus::value::ReprValue;
use magnus::{RArray, RModule, Value};
use raido_ruby_base::{Call, Content, Object, Result, methods, nested, number, ruby_bool};
use raido_ruby_base::{ruby_integer, ruby_integers, run};

use crate::convert::{cell, check_unmasked, scalar_array};
use crate::formula::{Formula, on_objects, pair};
use crate::namespace::{CUMO, Class, NUMO_FACE, Namespace};
use crate::narray::{NArray, element, flag};
use crate::promotion::Rank;

pub fn define(namespace: &Namespace) -> Result<(), magnus::Error> {
    // These need nothing of what `narray_methods!` prepares.
    methods!(NUMO_FACE, namespace.narray.class(), {
        "shape" => |call| Ok(ruby_integers(&call.object()?.shape()?)),
        "size" | "length" | "total" => |call| Ok(ruby_integer(call.object()?.len()?)),
        "ndim" | "rank" => |call| Ok(ruby_integer(call.object()?.rank()?)),
    });
    narray_methods!(namespace.narray.class(), {
        "empty?" => |this, _| Ok(ruby_bool(this.len()? == 0)),
        "view?" => |this, _| Ok(ruby_bool(this.is_view())),
        "filled?" => |this, _| Ok(ruby_bool(matches!(this.content(), Content::Array(_) | Content::Lazy(_)))),
        "contiguous?" => |this, _| Ok(ruby_bool(is_contiguous(this))),
        "inplace?" => |this, _| Ok(ruby_bool(this.has(flag::INPLACE))),
        "inplace!" => |this, _| this.mark(flag::INPLACE, true),
        "out_of_place!" | "not_inplace!" => |this, _| this.mark(flag::INPLACE, false),
        "byte_swapped?" | "network_order?" => |this, _| Ok(ruby_bool(this.has(flag::SWAPPED))),
        "mark_swapped" => |this, call| this.mark(flag::SWAPPED, call.exactly::<1>()?[0].to_bool()),
        "device" => |_, call| raido_ruby_base::device::of_array(call),
        "lazy" => lazy,
        "lazy?" => |this, _| Ok(ruby_bool(this.is_lazy())),
        "to_a" => to_a,
        "extract" => |this, _| if this.namespace.gives_numbers() { extract(this) } else { Ok(this.value()) },
        "extract_cpu" => |this, _| extract(this),
        "==" => equals,
        "coerce" => coerce,
        "share_with" => share_with,
    });
    class_methods!(namespace.narray.class(), { "share" => share });
    if std::ptr::eq(namespace, &CUMO) {
        let cumo = RModule::from_value(namespace.module.get()).expect("a namespace is a module");
        methods!(NUMO_FACE, magnus::Object::singleton_class(cumo)?, {
            "compatible_mode_enabled?" => |_| Ok(ruby_bool(CUMO.gives_numbers())),
            "enable_compatible_mode" => |_| Ok(ruby_bool(CUMO.gives_numbers.swap(true, Relaxed))),
            "disable_compatible_mode" => |_| Ok(ruby_bool(CUMO.gives_numbers.swap(false, Relaxed))),
        });
    }
    Ok(())
}

fn is_contiguous(this: NArray) -> bool {
    match this.content() {
        Content::Array(array) => array.is_contiguous(),
        content => !matches!(content, Content::Lazy(_)),
    }
}

fn lazy(this: NArray, _: Call) -> Result<Value> {
    if this.is_lazy() {
        return Ok(this.value());
    }
    Ok(Object::new(this.namespace.face, this.class(), Content::Lazy(this.expr()?)).value())
}

fn to_a(this: NArray, _: Call) -> Result<Value> {
    let array = this.array()?;
    if array.rank() == 0 { nested::write_flat(&array, element) } else { nested::write(&array, element) }
}

fn extract(this: NArray) -> Result<Value> {
    Ok(if this.rank()? == 0 { element(this.array()?.value()?) } else { this.value() })
}

/// Whether the shapes and all the cells are equal. An Array takes the receiver's type.
fn equals(this: NArray, call: Call) -> Result<Value> {
    let [other] = call.exactly()?;
    if Object::of(other).is_none() && RArray::from_value(other).is_none() && number::read(other)?.is_none() {
        return Ok(ruby_bool(false));
    }
    let Some(dtype) = this.namespace.promote(this.dtype()?, Rank::of(other)?) else {
        return on_objects(this, "==", call.args);
    };
    let mut formula = Formula::new(this.namespace);
    let ours = formula.operand(this.value(), dtype)?;
    let theirs = formula.operand(other, dtype)?;
    Ok(ruby_bool(ours.shape()? == theirs.shape()? && run(this.len()?, || ours.eq(&theirs).all(..).item())?))
}

fn coerce(this: NArray, call: Call) -> Result<Value> {
    let [other] = call.exactly()?;
    let namespace = this.namespace;
    let dtype = namespace.promote(this.dtype()?, Rank::of(other)?);
    let other = match dtype {
        Some(dtype) if number::read(other)?.is_some() => namespace.wrap(scalar_array(cell(other, dtype)?, dtype)?),
        _ => dtype.map_or(namespace.robject.class(), |dtype| namespace.class(dtype)).funcall("cast", (other,))?,
    };
    Ok(pair(other, this.value()))
}

/// An array of this namespace over the cells of an array of any face.
fn share(class: Class, call: Call) -> Result<Value> {
    let [source] = call.exactly()?;
    let array = Object::required(source)?.array()?;
    check_unmasked(&array)?;
    class.namespace.check_rank(array.rank())?;
    let array = if array.has_mask() { array.values()? } else { array };
    let own_class = class.namespace.class(array.dtype());
    Ok(Object::with(class.namespace.face, own_class, array.into(), 0, Some(source)).value())
}

/// An array of the same face and class as `model`, over these cells.
fn share_with(this: NArray, call: Call) -> Result<Value> {
    let model = Object::required(call.exactly::<1>()?[0])?;
    let array = if this.check_writable().is_ok() { this.array()? } else { this.array()?.read_only() };
    Ok(Object::new(model.face(), model.value().class(), array).value())
}
