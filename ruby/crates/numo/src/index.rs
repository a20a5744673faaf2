//! Subscripts: `[]`, `[]=`, `slice` and `at`.

use magnus::value::ReprValue;
use magnus::{RArray, Value};
use raido::array::Index;
use raido::{DType, Expr};
use raido_ruby_base::range::Sequence;
use raido_ruby_base::{
    Call, Object, Result, assign, methods, number, raise, refuse, ruby, ruby_integer, with_symbol_name,
};
use smallvec::SmallVec;

use crate::convert::{cell, is_scalar};
use crate::filling::source;
use crate::formula::Formula;
use crate::namespace::{NUMO_FACE, Namespace};
use crate::narray::{Cells, NArray, element, flag};

pub fn define(namespace: &Namespace) {
    // A single cell needs nothing of what `narray_methods!` prepares.
    methods!(NUMO_FACE, namespace.narray.class(), {
        "[]" => |call| read_cell(call).map_or_else(move || read(call), Ok),
        "[]=" => |call| write_cell(call).map_or_else(move || write(call), Ok),
    });
    narray_methods!(namespace.narray.class(), {
        "aref_cpu" => |this, call| {
            this.get_cell(call.args, element).map_or_else(|| read_view(this, call.args, true), Ok)
        },
        "slice" => |this, call| picked(this, call.args, true).and_then(|(cells, flags)| this.view(cells, flags)),
        "at" => at,
    });
}

/// An index counted from the start, if it is within the extent.
fn resolve(index: i64, extent: usize) -> Option<i64> {
    Some(if index < 0 { index + extent as i64 } else { index }).filter(|&index| (index as usize) < extent)
}

#[inline(always)]
fn read_cell(call: Call) -> Option<Value> {
    let this = NArray::of(call.receiver).filter(|this| this.namespace.gives_numbers())?;
    this.get_cell(call.args, element)
}

#[inline(never)]
fn read(call: Call) -> Result<Value> {
    NArray::receive(call, |this, call| read_view(this, call.args, this.namespace.gives_numbers()))
}

fn read_view(this: NArray, subscripts: &[Value], gives_number: bool) -> Result<Value> {
    // A part of an array that has not been filled is there to be written, but a cell of it is there to be read.
    if subscripts.iter().all(|&subscript| number::fixnum(subscript).is_some()) && this.len()? > 0 {
        _ = this.expr()?;
    }
    let (cells, flags) = picked(this, subscripts, false)?;
    match cells {
        Cells::Stored(array) if gives_number && array.rank() == 0 => Ok(element(array.value()?)),
        Cells::Lazy(expr) if gives_number && !expr.is_traced() && expr.shape()?.is_empty() => {
            Ok(element(expr.value()?))
        }
        // Positions that have several axes give cells of their own.
        Cells::Stored(array) if array.rank() > 1 && matches!(subscripts, &[only] if is_list(only)) => {
            Ok(this.sibling(this.namespace.evaluate(&array.lazy())?))
        }
        cells => this.view(cells, flags),
    }
}

#[inline(always)]
fn write_cell(call: Call) -> Option<Value> {
    let (this, (&value, subscripts)) = (NArray::of(call.receiver)?, call.args.split_last()?);
    (!this.has_frozen_owner()).then_some(())?;
    this.set_cell(subscripts, number::immediate(value)?).map(|()| value)
}

#[inline(never)]
fn write(call: Call) -> Result<Value> {
    NArray::receive(call, |this, call| {
        let Some((&value, subscripts)) = call.args.split_last() else {
            raise!(exception_arg_error, "wrong number of arguments (given 0, expected 1+)");
        };
        this.check_writable()?;
        // Bits, complex numbers and the like are single cells too, once they are converted.
        let is_cell = subscripts.iter().all(|&subscript| number::fixnum(subscript).is_some()) && is_scalar(value)?;
        let is_written =
            is_cell && cell(value, this.dtype()?).is_ok_and(|cell| this.set_cell(subscripts, cell).is_some());
        if !is_written {
            write_view(this, subscripts, value)?;
        }
        Ok(value)
    })
}

fn write_view(this: NArray, subscripts: &[Value], value: Value) -> Result<()> {
    let mut target = this.target()?;
    if !subscripts.is_empty()
        && let (Cells::Stored(part), _) = picked(this, subscripts, false)?
    {
        target = part;
    }
    if target.rank() == 0 && is_scalar(value)? {
        return Ok(target.set([0; 0], cell(value, target.dtype())?)?);
    }
    assign(&target, source(this, value, target.shape())?)
}

/// What one subscript picks along its axis.
enum Pick {
    One(i64),
    Span { first: i64, count: usize, step: i64 },
    List(Expr),
}

/// The subscripts that stand for no single axis.
enum Marker {
    Rest,
    New,
    Sum,
}

#[inline]
fn marker(subscript: Value) -> Option<Marker> {
    if !subscript.is_nil() && !subscript.to_bool() {
        return Some(Marker::Rest);
    }
    with_symbol_name(subscript, |name| match name {
        "rest" | "~" => Some(Marker::Rest),
        "new" | "-" => Some(Marker::New),
        "sum" | "reduce" | "+" => Some(Marker::Sum),
        _ => None,
    })?
}

/// The view that subscripts pick, and its flags. With `keeps_axes` an Integer leaves an axis of extent one.
fn picked(this: NArray, subscripts: &[Value], keeps_axes: bool) -> Result<(Cells, u32)> {
    let mut cells = this.cells()?;
    if let &[only] = subscripts
        && let Some(whole) = picked_by_array(this, &cells, only)?
    {
        return Ok((whole, 0));
    }
    if cells.shape()?.contains(&0) {
        refuse!(Shape, "cannot get element of empty array");
    }
    let (mut rests, mut taken, rank) = (0, 0, cells.shape()?.len());
    for &subscript in subscripts {
        match marker(subscript) {
            Some(Marker::Rest) => rests += 1,
            Some(Marker::New) => {}
            Some(Marker::Sum) | None => taken += 1,
        }
    }
    match (rests, taken) {
        (0, 1) if rank != 1 => cells = cells.flatten()?,
        (0, _) if taken == rank => {}
        (1, _) if taken <= rank => {}
        (0 | 1, _) => refuse!(Index, "# of index(={taken}) should be equal to ndim(={rank}) or 1"),
        _ => refuse!(Index, "multiple rest-dimension is not allowed"),
    }
    let mut extents = cells.shape()?.iter().copied().enumerate();
    let mut slices = SmallVec::<[Index; 4]>::new();
    let mut lists = SmallVec::<[_; 2]>::new();
    let mut flags = 0;
    for &subscript in subscripts {
        let new_axis = slices.iter().filter(|slice| !matches!(slice, Index::At(_))).count();
        match marker(subscript) {
            Some(Marker::New) => slices.push(Index::NewAxis),
            Some(Marker::Rest) => slices.extend(extents.by_ref().take(rank - taken).map(|_| Index::from(..))),
            Some(Marker::Sum) => {
                flags |= 1_u32.checked_shl(flag::FIRST_SUMMED + new_axis as u32).unwrap_or(0);
                slices.extend(extents.next().map(|_| Index::from(..)));
            }
            None => {
                let (axis, extent) = extents.next().expect("the subscripts have been counted");
                slices.push(match pick(this, subscript, axis, extent)? {
                    Pick::One(index) if keeps_axes => span(index, 1, 1),
                    Pick::One(index) => Index::At(index),
                    Pick::Span { first, count, step } => span(first, count, step),
                    Pick::List(indices) => {
                        lists.push((indices, new_axis));
                        Index::from(..)
                    }
                });
            }
        }
    }
    if lists.len() < slices.len() {
        cells = cells.slice(&slices)?;
    }
    for (indices, axis) in lists {
        cells = cells.take(indices, axis as isize)?;
    }
    Ok((cells, flags))
}

fn span(first: i64, count: usize, step: i64) -> Index {
    match count {
        0 => Index::from(0..0),
        _ => Index::Through { start: Some(first), last: first + (count as i64 - 1) * step, step },
    }
}

/// What a lone mask picks, or lone positions of any shape.
fn picked_by_array(this: NArray, cells: &Cells, subscript: Value) -> Result<Option<Cells>> {
    let is_nested = || RArray::from_value(subscript).is_some_and(|rows| rows.entry::<RArray>(0).is_ok());
    match Object::of(subscript) {
        Some(mask) if mask.dtype()? == DType::Bool => masked(cells, mask.expr()?).map(Some),
        Some(positions) if positions.rank()? == 0 || positions.rank()? == 1 && this.len()? == 0 => Ok(None),
        Some(_) if cells.shape()?.len() == 1 => cells.take(indices(this, subscript)?, 0).map(Some),
        None if !is_nested() => Ok(None),
        _ => cells.flatten()?.take(indices(this, subscript)?, 0).map(Some),
    }
}

/// The cells where a mask of their shape is set.
fn masked(cells: &Cells, mask: Expr) -> Result<Cells> {
    if mask.shape()? != cells.shape()? {
        refuse!(Shape, "mask and masked arrays must have the same shape: {:?} and {:?}", mask.shape()?, cells.shape()?);
    }
    cells.select(mask)
}

fn is_list(subscript: Value) -> bool {
    Object::of(subscript).is_some() || RArray::from_value(subscript).is_some()
}

/// An Array or an array of any type as integers.
fn indices(this: NArray, list: Value) -> Result<Expr> {
    let own_type = Object::of(list).map(Object::dtype).transpose()?.filter(|dtype| dtype.is_integer());
    Formula::new(this.namespace).operand(list, own_type.unwrap_or(DType::I64))
}

fn pick(this: NArray, subscript: Value, axis: usize, extent: usize) -> Result<Pick> {
    let one = |index| match resolve(index, extent) {
        Some(index) => Ok(Pick::One(index)),
        None => refuse!(Index, "index={index} out of shape[{axis}]={extent}"),
    };
    let whole = Pick::Span { first: 0, count: extent, step: 1 };
    if let Some(index) = number::fixnum(subscript) {
        return one(index);
    }
    if subscript.is_nil() || magnus::value::Qtrue::from_value(subscript).is_some() {
        return Ok(whole);
    }
    if let Some(sequence) = Sequence::of(subscript)? {
        return sequence_pick(sequence, subscript, extent);
    }
    if let Some(symbol) = magnus::Symbol::from_value(subscript) {
        return match &*symbol.name()? {
            "all" | "*" => Ok(whole),
            "reverse" => Ok(Pick::Span { first: extent as i64 - 1, count: extent, step: -1 }),
            name => refuse!(Index, "invalid symbol for index: :{name}"),
        };
    }
    if let Some(mask) = Object::of(subscript).filter(|mask| mask.dtype().is_ok_and(|dtype| dtype == DType::Bool)) {
        if *mask.shape()? != [extent] {
            refuse!(Index, "Bit-NArray size mismatch: shape {:?} for an axis of {extent}", mask.shape()?);
        }
        return Ok(Pick::List(mask.expr()?.nonzero()?.into()));
    }
    if is_list(subscript) {
        let list = indices(this, subscript)?;
        return match list.shape()?.len() {
            0 => one(list.cast(DType::I64).item()?),
            1 => Ok(Pick::List(list)),
            _ => refuse!(Index, "should be 1-d NArray"),
        };
    }
    if subscript.is_kind_of(ruby().class_numeric()) {
        return one(number::integer(subscript)?);
    }
    match range_of_enumerator(subscript) {
        Some(sequence) => sequence_pick(sequence, subscript, extent),
        None => refuse!(Index, "not allowed type for an index: {}", subscript.class()),
    }
}

/// The Range of `(first..last).each`. An Enumerator tells its receiver only through `inspect`.
fn range_of_enumerator(subscript: Value) -> Option<Sequence> {
    let text = subscript.is_kind_of(ruby().class_enumerator()).then(|| subscript.inspect())?;
    let (first, last) = text.strip_prefix("#<Enumerator: ")?.strip_suffix(":each>")?.split_once("..")?;
    let end = |digits: &str| digits.parse::<i64>().ok().map(ruby_integer);
    let (last, excludes_end) = last.strip_prefix('.').map_or((last, false), |last| (last, true));
    let last = if last.is_empty() { None } else { Some(end(last)?) };
    Some(Sequence { begin: Some(end(first)?), end: last, step: ruby_integer(1), excludes_end })
}

fn sequence_pick(sequence: Sequence, subscript: Value, extent: usize) -> Result<Pick> {
    let Some(step) = number::fixnum(sequence.step).filter(|&step| step != 0) else {
        raise!(exception_arg_error, "the step of an index has to be a nonzero Integer, not {}", sequence.step);
    };
    let (near, far) = if step > 0 { (0, extent as i64 - 1) } else { (extent as i64 - 1, 0) };
    let from_start = |end| number::integer(end).map(|index| if index < 0 { index + extent as i64 } else { index });
    let first = sequence.begin.map_or(Ok(near), from_start)?;
    let last = match sequence.end {
        Some(end) => from_start(end)?.saturating_sub(i64::from(sequence.excludes_end) * step.signum()),
        None => far,
    };
    if [first, last].iter().any(|&index| index as usize >= extent) {
        raise!(exception_range_error, "{} is out of range for size={extent}", subscript.inspect());
    }
    let distance = (last - first) * step.signum();
    Ok(Pick::Span { first, count: if distance < 0 { 0 } else { (distance / step.abs()) as usize + 1 }, step })
}

/// The cells at points, of which each subscript lists one coordinate.
fn at(this: NArray, call: Call) -> Result<Value> {
    let (cells, shape) = (this.cells()?, this.shape()?);
    if call.args.iter().any(|&subscript| marker(subscript).is_some()) {
        refuse!(Index, "`at` takes only lists of indices");
    }
    if call.args.len() != shape.len() {
        raise!(exception_arg_error, "the number of argument must be same as dimension");
    }
    let mut lists = Vec::<Expr>::new();
    for (axis, (&subscript, &extent)) in call.args.iter().zip(&shape).enumerate() {
        lists.push(match pick(this, subscript, axis, extent)? {
            Pick::One(_) => refuse!(Index, "`at` takes lists of indices, not {}", subscript.inspect()),
            Pick::Span { first, count, step } => Expr::positions([count]) * step + first,
            Pick::List(indices) => indices,
        });
        if lists[axis].shape()? != lists[0].shape()? {
            refuse!(Shape, "index array sizes mismatch");
        }
    }
    this.view(cells.at(lists)?, 0)
}
