//! Visiting cells one by one with a Ruby block.

use magnus::RClass;
use raido::Array;
use raido_ruby_base::{Call, Number, Result, Snapshot, Value, methods, nested, ruby_integer, ruby_number};
use smallvec::{SmallVec, smallvec};

use crate::query::receiver;
use crate::{FACE, array, index, store, types, wrap, writable};

/// What a block is given: the cell or not, and then its place in some form.
#[derive(Clone, Copy)]
struct Yields {
    cell: bool,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Nothing,
    Address,
    Index,
}

const CELL: Yields = Yields { cell: true, place: Place::Nothing };
const ADDRESS: Yields = Yields { cell: false, place: Place::Address };
const INDEX: Yields = Yields { cell: false, place: Place::Index };
const CELL_AND_ADDRESS: Yields = Yields { cell: true, ..ADDRESS };
const CELL_AND_INDEX: Yields = Yields { cell: true, ..INDEX };

pub(crate) fn define(class: RClass) {
    methods!(FACE, class, {
        "each" => |call| each(call, CELL),
        "each_addr" => |call| each(call, ADDRESS),
        "each_index" => |call| each(call, INDEX),
        "each_with_addr" => |call| each(call, CELL_AND_ADDRESS),
        "each_with_index" => |call| each(call, CELL_AND_INDEX),
        "map!" | "collect!" => |call| map(call, CELL),
        "map_addr!" | "collect_addr!" => |call| map(call, ADDRESS),
        "map_index!" | "collect_index!" => |call| map(call, INDEX),
        "map_with_addr!" | "collect_with_addr!" => |call| map(call, CELL_AND_ADDRESS),
        "map_with_index!" | "collect_with_index!" => |call| map(call, CELL_AND_INDEX),
        "convert" => convert,
    });
}

/// Visits each address and index of a valid shape, in row-major order.
pub(crate) fn each_index(shape: &[usize], mut visit: impl FnMut(usize, &[usize]) -> Result<()>) -> Result<()> {
    let mut index: SmallVec<[usize; 4]> = smallvec![0; shape.len()];
    for address in 0..shape.iter().product() {
        visit(address, &index)?;
        for (place, &extent) in index.iter_mut().zip(shape).rev() {
            *place = if *place + 1 < extent { *place + 1 } else { 0 };
            if *place > 0 {
                break;
            }
        }
    }
    Ok(())
}

/// A block's arguments. They all lie on the stack, where the collector sees the cell.
#[inline]
pub(crate) fn ruby_index(cell: Option<Value>, index: &[usize]) -> SmallVec<[Value; 1 + raido::array::MAX_RANK]> {
    let mut values = SmallVec::new();
    if let Some(cell) = cell {
        values.push(cell);
    }
    index.iter().for_each(|&place| values.push(ruby_integer(place)));
    values
}

/// Yields for each cell, and passes on what the block returns. A strided array is read as the block leaves it.
fn visit(call: Call, cells: &Array, yields: Yields, mut take: impl FnMut(&[usize], Value) -> Result<()>) -> Result<()> {
    let snapshot = (yields.cell && cells.strides().is_none()).then(|| Snapshot::of(cells)).transpose()?;
    each_index(cells.shape(), |address, index| {
        let cell = match &snapshot {
            Some(snapshot) => Some(snapshot.get(address)),
            None => yields.cell.then(|| cells.get(index)).transpose()?,
        };
        let place = match yields.place {
            Place::Nothing => &[],
            Place::Address => std::slice::from_ref(&address),
            Place::Index => index,
        };
        take(index, call.yield_values(&ruby_index(cell.map(ruby_number), place))?)
    })
}

fn each(call: Call, yields: Yields) -> Result<Value> {
    let object = receiver(call)?;
    if !call.has_block() {
        return call.enumerator();
    }
    visit(call, &array(object)?, yields, |_, _| Ok(())).and(Ok(call.receiver))
}

fn map(call: Call, yields: Yields) -> Result<Value> {
    let object = receiver(call)?;
    if !call.has_block() {
        return call.enumerator();
    }
    let cells = writable(object)?;
    let replace = |index: &[usize], value| {
        let number = store::checked(value, store::checked_type(&cells))?;
        // The block may have frozen the array.
        object.check_unfrozen()?;
        index::set_cell(&cells, index, number)
    };
    visit(call, &cells, yields, replace).and(Ok(call.receiver))
}

/// A new array of what the block makes of each cell that is not masked.
fn convert(call: Call) -> Result<Value> {
    let (call, [_bytes]) = call.keywords(["bytes"])?;
    let (source, ([], [dtype])) = (call.object()?.array()?, call.positional()?);
    let dtype =
        dtype.filter(|dtype| !magnus::value::ReprValue::is_nil(*dtype)).map_or(Ok(source.dtype()), types::read)?;
    let snapshot = Snapshot::of(&source)?;
    let converted = nested::fill(dtype, source.shape(), |cells| {
        snapshot.iter().enumerate().try_for_each(|(address, cell)| match cell {
            Number::Masked => cells.set(address, cell),
            _ => cells.set(address, store::checked(call.yield_values(&[ruby_number(cell)])?, dtype)?),
        })
    });
    converted.map(wrap)
}
