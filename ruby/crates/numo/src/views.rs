//! The same cells under other axes: `transpose`, `reverse`, `diagonal`, `reshape` and their kin.

use magnus::value::ReprValue;
use magnus::{RArray, Value};
use raido::array::Index;
use raido_ruby_base::{Call, Content, Result, nested, number, raise, refuse};
use smallvec::{SmallVec, smallvec};

use crate::formula::Formula;
use crate::namespace::Namespace;
use crate::narray::{NArray, flag};
use crate::reductions::Axes;

type Order = SmallVec<[isize; 4]>;

pub fn define(namespace: &Namespace) {
    narray_methods!(namespace.narray.class(), {
        "view" => |this, _| this.view(this.cells()?, 0),
        "inplace" => |this, _| this.view(this.cells()?, flag::INPLACE),
        "flatten" => |this, _| this.view(if this.rank()? == 0 { this.cells()? } else { this.flatten()? }, 0),
        "transpose" => transpose,
        "swapaxes" => swapaxes,
        "reverse" => reverse,
        "expand_dims" => expand_dims,
        "diagonal" => diagonal,
        "section" => section,
        "reshape" => reshape,
        "reshape!" => reshape_in_place,
    });
}

/// One of `rank` axes, counted from the first.
pub fn axis(value: Value, rank: usize) -> Result<usize> {
    let given = number::integer(value)?;
    match usize::try_from(if given < 0 { given + rank as i64 } else { given }) {
        Ok(axis) if axis < rank => Ok(axis),
        _ => refuse!(Axis, "invalid axis ({given} for {rank}-dimension)"),
    }
}

/// Fewer axes than the array has permute the first ones, or if they are negative the last.
fn transpose(this: NArray, call: Call) -> Result<Value> {
    if call.args.is_empty() {
        return this.view(this.transpose()?, 0);
    }
    let (rank, given) = (this.rank()? as isize, number::list(call.args, number::integer)?);
    let mut order: Order = (0..rank).collect();
    if given.is_empty() {
        order.reverse();
    } else {
        let count = given.len() as isize;
        let first = if given.iter().all(|&axis| axis < 0) { rank - count } else { 0 };
        let axes: Order = given.iter().map(|&axis| axis as isize + if axis < 0 { rank } else { 0 }).collect();
        if count > rank || !(first..first + count).all(|axis| axes.contains(&axis)) {
            raise!(exception_arg_error, "{given:?} is not a permutation of the axes of {rank} dimensions");
        }
        order[first as usize..][..axes.len()].copy_from_slice(&axes);
    }
    this.view(this.permute(&order)?, 0)
}

fn swapaxes(this: NArray, call: Call) -> Result<Value> {
    let ([first, second], rank) = (call.exactly()?, this.rank()?);
    let mut order: Order = (0..rank as isize).collect();
    order.swap(axis(first, rank)?, axis(second, rank)?);
    this.view(this.permute(&order)?, 0)
}

fn reverse(this: NArray, call: Call) -> Result<Value> {
    if call.args.is_empty() && this.rank()? == 1 {
        return this.view(this.flip(0)?, 0);
    }
    let (call, [keyword]) = call.keywords(["axis"])?;
    let (rank, axes) = (this.rank()?, Axes::read(this.rank()?, call.args, keyword)?);
    let step = |axis| Index::from(..).step_by(if axes.contains(axis) { -1 } else { 1 });
    this.view(this.slice(&(0..rank).map(step).collect::<SmallVec<[_; 4]>>())?, 0)
}

/// A subscript for one axis, after whole ones for the axes before it.
fn along(axis: usize, subscript: Index) -> SmallVec<[Index; 4]> {
    let mut subscripts = smallvec![Index::from(..); axis];
    subscripts.push(subscript);
    subscripts
}

fn expand_dims(this: NArray, call: Call) -> Result<Value> {
    let axis = axis(call.exactly::<1>()?[0], this.rank()? + 1)?;
    this.view(this.insert_axis(axis as isize)?, 0)
}

/// The indices from `first` to before `stop` along one axis. Unlike a Range they may be none, or overshoot.
fn section(this: NArray, call: Call) -> Result<Value> {
    let [along_axis, first, stop] = call.exactly()?;
    let subscript = Index::from(number::integer(first)?..number::integer(stop)?);
    this.view(this.slice(&along(axis(along_axis, this.rank()?)?, subscript))?, 0)
}

/// The last two axes.
pub fn matrix_axes(shape: &[usize]) -> Result<[usize; 2]> {
    if shape.len() < 2 {
        refuse!(Axis, "less than 2-d array");
    }
    Ok([shape.len() - 2, shape.len() - 1])
}

pub fn check_diagonal(shape: &[usize], axes: [usize; 2], offset: i64) -> Result<()> {
    let extent = shape[axes[usize::from(offset >= 0)]];
    if offset.unsigned_abs() >= extent.max(1) as u64 {
        raise!(exception_arg_error, "invalid diagonal offset({offset}) for dimension size({extent})");
    }
    Ok(())
}

/// It takes an offset and a pair of axes, in either order.
fn diagonal(this: NArray, call: Call) -> Result<Value> {
    let ([], given) = call.positional::<0, 2>()?;
    let shape = this.shape()?;
    let (mut offset, mut axes) = (0, matrix_axes(&shape)?);
    for value in given.into_iter().flatten().filter(|value| !value.is_nil()) {
        match RArray::from_value(value) {
            Some(pair) if pair.len() == 2 => {
                for (slot, item) in axes.iter_mut().zip(nested::items(pair)) {
                    *slot = axis(item, shape.len())?;
                }
            }
            Some(_) => raise!(exception_arg_error, "axes must be 2-element array"),
            None => offset = number::integer(value)?,
        }
    }
    check_diagonal(&shape, axes, offset)?;
    this.view(this.diagonal(offset as isize, axes.map(|axis| axis as isize))?, 0)
}

/// The extents that `reshape` is given, where one `nil` or `true` stands for whatever makes the sizes agree.
fn new_shape(this: NArray, args: &[Value]) -> Result<SmallVec<[usize; 4]>> {
    if args.is_empty() {
        raise!(exception_arg_error, "wrong number of arguments (given 0, expected 1+)");
    }
    let is_open = |extent: Value| extent.is_nil() || magnus::value::Qtrue::from_value(extent).is_some();
    let given = number::list(args, |extent| (!is_open(extent)).then(|| number::count(extent, "a size")).transpose())?;
    this.namespace.check_rank(given.len())?;
    let (size, known) =
        (this.len()?, given.iter().flatten().try_fold(1_usize, |size, &extent| size.checked_mul(extent)));
    let inferred = match (given.iter().filter(|extent| extent.is_none()).count(), known) {
        (0, Some(known)) if known == size => 0,
        (1, Some(known @ 1..)) if size % known == 0 => size / known,
        (0 | 1, _) => raise!(exception_arg_error, "Total size must be same: the array has {size} elements"),
        _ => raise!(exception_arg_error, "multiple unfixed dimension"),
    };
    Ok(given.iter().map(|extent| extent.unwrap_or(inferred)).collect())
}

fn reshape(this: NArray, call: Call) -> Result<Value> {
    let shape = new_shape(this, call.args)?;
    let (formula, cells) = Formula::over(this)?;
    if formula.is_lazy() {
        return formula.finish_new(cells.reshape(shape));
    }
    Ok(this.sibling(this.namespace.evaluate(&cells)?.reshape(shape)?))
}

fn reshape_in_place(this: NArray, call: Call) -> Result<Value> {
    let shape = new_shape(this, call.args)?;
    if this.is_frozen() {
        this.check_writable()?;
    }
    this.replace(match this.content() {
        Content::Array(array) if array.is_contiguous() => Content::Array(array.reshape(shape)?),
        Content::Unfilled(dtype, _) => Content::unfilled(dtype, &shape),
        _ => raise!(exception_standard_error, "cannot change shape of non-contiguous NArray"),
    })?;
    Ok(this.value())
}
