//! Giving a block each cell, and making an array of what it has returned.

use magnus::value::ReprValue;
use magnus::{RArray, TryConvert, Value};
use raido::array::MAX_RANK;
use raido_ruby_base::{Call, Object, Result, methods, nested, number, ruby, ruby_integer};

use crate::convert::{cell, class_of};
use crate::namespace::{Class, NUMO_FACE, Namespace};
use crate::narray::{NArray, element, holds_objects};

pub fn define(namespace: &Namespace) -> Result<(), magnus::Error> {
    // A block runs outside `narray_methods!`, which would change its default device.
    methods!(NUMO_FACE, namespace.narray.class(), { "each" => each, "each_with_index" => each_with_index });
    narray_methods!(namespace.narray.class(), { "cells" => cells });
    class_methods!(namespace.narray.class(), { "from_cells" => from_cells });
    Ok(())
}

/// The cells as Ruby objects, in row-major order.
fn cells(this: NArray, _: Call) -> Result<Value> {
    nested::write_flat(&this.array()?, element)
}

/// The receiver's cells. They are in an Array, which the collector frees even if an Enumerator is abandoned.
fn listed(call: Call) -> Result<RArray> {
    call.expect_count(0)?;
    match holds_objects(call.receiver) {
        true => Ok(call.receiver.funcall("cells", ())?),
        false => Ok(RArray::try_convert(NArray::receive(call, cells)?)?),
    }
}

fn each(call: Call) -> Result<Value> {
    if !call.has_block() {
        return call.enumerator();
    }
    call.yield_each(nested::items(listed(call)?)).and(Ok(call.receiver))
}

/// It yields one Array, of the cell and its indices. The cell of an array without axes has the index zero.
fn each_with_index(call: Call) -> Result<Value> {
    if !call.has_block() {
        return call.enumerator();
    }
    let (cells, shape) = (listed(call)?, call.object()?.shape()?);
    let shape = if shape.is_empty() { &[1] } else { &shape[..] };
    let indexed = |(mut position, cell): (usize, Value)| {
        let mut items = [cell; 1 + MAX_RANK];
        for (index, &extent) in items[1..].iter_mut().zip(shape).rev() {
            (*index, position) = (ruby_integer(position % extent), position / extent);
        }
        ruby().ary_new_from_values(&items[..=shape.len()]).as_value()
    };
    call.yield_each(nested::items(cells).enumerate().map(indexed)).and(Ok(call.receiver))
}

/// The array of a shape whose row-major cells an Array lists.
fn from_cells(class: Class, call: Call) -> Result<Value> {
    let ([shape, items], dtype) = (call.exactly()?, class.dtype()?);
    let shape = number::list(&[shape], |extent| number::count(extent, "a size"))?;
    let items = RArray::try_convert(items)?;
    let array = nested::fill(dtype, &shape, |cells| {
        (0..shape.iter().product())
            .zip(nested::items(items))
            .try_for_each(|(at, item)| cells.set(at, cell(item, dtype)?))
    })?;
    Ok(Object::new(class.namespace.face, class_of(class)?, array).value())
}
