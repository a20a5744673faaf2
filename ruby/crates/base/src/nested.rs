//! Nested Ruby Arrays as the engine's arrays, and back.

use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::{RArray, Value};
use raido::array::MAX_RANK;
use raido::{Array, DType, Expr};

use crate::{Number, Object, Result, check_interrupts, number, protect, raise, refuse, ruby_number, run};

/// A walk looks for Ctrl-C after this many items: rows that are shared can make a small Array vast.
const ITEMS_BETWEEN_CHECKS: usize = 1 << 16;

/// The items that an Array has now. Should Ruby code shorten it meanwhile, the missing ones are `nil`.
pub fn items(array: RArray) -> impl ExactSizeIterator<Item = Value> {
    // SAFETY: the function checks the index, and returns a valid value.
    (0..array.len()).map(move |at| unsafe { Value::from_raw(rb_sys::rb_ary_entry(array.as_raw(), at as _)) })
}

/// What nested Arrays hold. Their items may be the arrays of any face.
#[derive(Debug, Default)]
pub struct Survey {
    /// The greatest length at each depth.
    pub shape: Vec<usize>,
    /// Whether some rows are shorter than others, or some cells lie less deep.
    pub is_ragged: bool,
    /// What holds every cell, where an Integer counts as `i64` and a Float as `f64`. `UNDEF` does not count.
    pub dtype: Option<DType>,
    /// The least and the greatest Integer, or zero.
    pub integers: [i128; 2],
    /// Whether some cell is no number.
    pub has_others: bool,
    cell_depth: Option<usize>,
    visited: usize,
}

impl Survey {
    /// Arrays that nest too deep, as one that contains itself does, are an `ArgumentError`.
    pub fn of(value: Value) -> Result<Self> {
        let mut survey = Self::default();
        survey.visit(value, 0)?;
        survey.is_ragged |= survey.cell_depth.is_some_and(|depth| depth != survey.shape.len());
        Ok(survey)
    }

    fn visit(&mut self, value: Value, depth: usize) -> Result<()> {
        count_visit(&mut self.visited)?;
        if let Some(row) = RArray::from_value(value) {
            self.note_extent(depth, row.len())?;
            return items(row).try_for_each(|item| self.visit(item, depth + 1));
        }
        if let Some(object) = Object::of(value) {
            let shape = object.shape()?;
            shape.iter().enumerate().try_for_each(|(axis, &extent)| self.note_extent(depth + axis, extent))?;
            self.note_cell(depth + shape.len(), Some(object.dtype()?));
            return Ok(());
        }
        let number = number::read(value)?;
        if let Some(Number::Int(integer)) = number {
            self.integers = [self.integers[0].min(integer), self.integers[1].max(integer)];
        }
        self.has_others |= number.is_none();
        self.note_cell(depth, number.filter(|&number| number != Number::Masked).map(Number::dtype));
        Ok(())
    }

    fn note_extent(&mut self, depth: usize, extent: usize) -> Result<()> {
        if depth == MAX_RANK {
            raise!(exception_arg_error, "the Array nests more than {MAX_RANK} deep, or contains itself");
        }
        match self.shape.get_mut(depth) {
            Some(known) => (self.is_ragged, *known) = (self.is_ragged || *known != extent, extent.max(*known)),
            None => self.shape.push(extent),
        }
        Ok(())
    }

    fn note_cell(&mut self, depth: usize, dtype: Option<DType>) {
        self.is_ragged |= *self.cell_depth.get_or_insert(depth) != depth;
        if let Some(dtype) = dtype.filter(|_| dtype != self.dtype) {
            self.dtype = Some(self.dtype.map_or(dtype, |known| known.promote(dtype)));
        }
    }
}

fn count_visit(visited: &mut usize) -> Result<()> {
    *visited += 1;
    if visited.is_multiple_of(ITEMS_BETWEEN_CHECKS) { check_interrupts() } else { Ok(()) }
}

/// The array of a type and a shape whose cells `convert` makes of the items of nested Arrays.
///
/// Cells that a short row lacks are zero, items beyond the shape are ignored, and a cell in the place of a row
/// is that row's first. The cells of an array among the items are passed to `convert` one by one.
pub fn read(
    value: Value,
    dtype: DType,
    shape: &[usize],
    convert: impl FnMut(Value) -> Result<Number>,
) -> Result<Array> {
    fill(dtype, shape, |cells| Reader { cells, convert, visited: 0 }.read(value, shape, 0))
}

struct Reader<'a, 'b, F> {
    cells: &'a mut Cells<'b>,
    convert: F,
    visited: usize,
}

impl<F: FnMut(Value) -> Result<Number>> Reader<'_, '_, F> {
    fn read(&mut self, value: Value, shape: &[usize], position: usize) -> Result<()> {
        count_visit(&mut self.visited)?;
        let value = match Object::of(value) {
            Some(object) => write(&object.array()?, ruby_number)?,
            None => value,
        };
        match (RArray::from_value(value), shape) {
            (Some(row), [extent, inner @ ..]) => {
                let stride: usize = inner.iter().product();
                let mut placed = items(row).take(*extent).enumerate();
                placed.try_for_each(|(at, item)| self.read(item, inner, position + at * stride))
            }
            _ if shape.contains(&0) => Ok(()),
            _ => self.cells.set(position, (self.convert)(value)?),
        }
    }
}

/// The row-major cells of an array that is being made. They start as zeros.
pub struct Cells<'a> {
    dtype: DType,
    bytes: &'a mut [u8],
    /// Empty until a cell is masked.
    mask: Vec<bool>,
}

impl Cells<'_> {
    /// Integers wrap, and floats are truncated to give integers.
    #[inline(always)]
    pub fn set(&mut self, position: usize, number: Number) -> Result<()> {
        let size = self.dtype.bytes();
        number.write(self.dtype, &mut self.bytes[position * size..][..size]);
        if matches!(number, Number::Masked) { self.hide(position) } else { Ok(()) }
    }

    fn hide(&mut self, position: usize) -> Result<()> {
        if self.mask.is_empty() {
            self.mask = copied(std::iter::repeat_n(false, self.bytes.len() / self.dtype.bytes()))?;
        }
        self.mask[position] = true;
        Ok(())
    }
}

/// A new array whose cells `set_cells` gives. It may call Ruby, since no guard is held.
pub fn fill(dtype: DType, shape: &[usize], set_cells: impl FnOnce(&mut Cells) -> Result<()>) -> Result<Array> {
    let mut outcome = Ok(Vec::new());
    let array = Array::build_bytes(dtype, shape, |bytes| {
        bytes.fill(0);
        let mut cells = Cells { dtype, bytes, mask: Vec::new() };
        outcome = set_cells(&mut cells).map(|()| cells.mask);
        Ok(())
    })?;
    let mask = outcome?;
    if !mask.is_empty() {
        array.mask()?.assign(Expr::from(Array::from_vec(mask, shape)))?;
    }
    Ok(array)
}

fn copied<T>(items: impl ExactSizeIterator<Item = T>) -> raido::array::Result<Vec<T>> {
    let mut copy = Vec::new();
    if copy.try_reserve_exact(items.len()).is_err() {
        refuse!(Memory, "cannot allocate a copy of {} cells", items.len());
    }
    copy.extend(items);
    Ok(copy)
}

/// A private copy of an array's row-major cells, which can be read between calls of Ruby.
pub struct Snapshot {
    dtype: DType,
    bytes: Vec<u8>,
    mask: Option<Vec<bool>>,
}

impl Snapshot {
    pub fn of(array: &Array) -> Result<Self> {
        let copy = |bytes: &[u8], mask: Option<&[bool]>| {
            let mask = mask.map(|mask| copied(mask.iter().copied())).transpose()?;
            Ok(Self { dtype: array.dtype(), bytes: copied(bytes.iter().copied())?, mask })
        };
        run(array.len(), || array.with_bytes(copy)?)
    }

    #[inline(always)]
    pub fn get(&self, position: usize) -> Number {
        match &self.mask {
            Some(mask) if mask[position] => Number::Masked,
            _ => Number::read(self.dtype, &self.bytes[position * self.dtype.bytes()..]),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Number> {
        (0..self.bytes.len() / self.dtype.bytes()).map(|position| self.get(position))
    }
}

/// Nested Arrays of what `convert`, which is usually [`ruby_number`], makes of each cell. No axes give one cell.
pub fn write(array: &Array, convert: impl Fn(Number) -> Value) -> Result<Value> {
    write_as(array, array.shape(), convert)
}

/// The same as one Array, in row-major order.
pub fn write_flat(array: &Array, convert: impl Fn(Number) -> Value) -> Result<Value> {
    write_as(array, &[array.len()], convert)
}

fn write_as(array: &Array, shape: &[usize], convert: impl Fn(Number) -> Value) -> Result<Value> {
    let cells = Snapshot::of(array)?;
    let cell = |position| convert(cells.get(position));
    protect(|| write_rows(shape, 0, &cell, &mut 0).as_raw())
}

/// The row with a `number` among those of its depth. It may raise, so it owns nothing.
fn write_rows(shape: &[usize], number: usize, cell: &impl Fn(usize) -> Value, unchecked: &mut usize) -> Value {
    let &[extent, ref inner @ ..] = shape else { return cell(number) };
    *unchecked += 1 + extent;
    if *unchecked >= ITEMS_BETWEEN_CHECKS {
        *unchecked = 0;
        // SAFETY: the GVL is held.
        unsafe { rb_sys::rb_thread_check_ints() };
    }
    match inner {
        [] => number::ruby_list(extent, |at| cell(number * extent + at)),
        _ => number::ruby_list(extent, |at| write_rows(inner, number * extent + at, cell, unchecked)),
    }
}
