//! Making arrays: from formulas, from Rust's values, and over memory that something else owns.

#![allow(unsafe_code, reason = "new cells are filled through slices, and foreign ones are taken on trust")]

use std::any::Any;
use std::sync::Arc;

use raido_runtime::Buffer;

use super::{Array, Writing};
use crate::error::refuse;
use crate::graph::{Kind, Node};
use crate::layout::{Layout, checked_size};
use crate::storage::{Root, zeroed};
use crate::{DType, Element, Expr, Result, Value};

/// Cells in memory that something else owns.
pub struct Foreign<'a> {
    pub dtype: DType,
    /// The cell whose indices are all zero.
    pub first: *mut u8,
    pub shape: &'a [usize],
    /// In cells, one for each axis. They may be negative or zero.
    pub strides: &'a [isize],
    pub writable: bool,
    /// Dropped with the last view of the array.
    pub owner: Box<dyn Any + Send + Sync>,
}

impl Array {
    pub fn zeros(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(dtype, shape, 0)
    }

    pub fn ones(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::full(dtype, shape, 1)
    }

    pub fn full(dtype: DType, shape: impl AsRef<[usize]>, value: impl Into<Value>) -> Result<Self> {
        Expr::scalar(value, dtype).broadcast_to(shape).eval()
    }

    /// The `i64`s from zero to below `count`.
    pub fn arange(count: usize) -> Result<Self> {
        Expr::positions([count]).eval()
    }

    /// `count` evenly spaced `f64`s, from `start` to exactly `stop`.
    pub fn linspace(start: f64, stop: f64, count: usize) -> Result<Self> {
        let last = count.max(2) - 1;
        Self::from_fn([count], |[i]| i.eq(last).choose(stop, &i * ((stop - start) / last as f64) + start))
    }

    /// The identity matrix.
    pub fn eye(dtype: DType, size: usize) -> Result<Self> {
        Self::from_fn([size, size], |[i, j]| i.eq(j).cast(dtype))
    }

    /// The cells that `cell` gives for each index. It is called once, with expressions for the indices,
    /// and what it builds from them runs as one kernel.
    pub fn from_fn<const RANK: usize, E: Into<Expr>>(
        shape: [usize; RANK],
        cell: impl FnOnce([Expr; RANK]) -> E,
    ) -> Result<Self> {
        Expr::from_fn(shape, cell).eval()
    }

    /// A copy of row-major cells.
    pub fn from_slice<T: Element>(cells: &[T], shape: impl AsRef<[usize]>) -> Result<Self> {
        check_count(cells.len(), shape.as_ref())?;
        Self::build(shape, |fresh| {
            fresh.copy_from_slice(cells);
            Ok(())
        })
    }

    /// Takes over row-major cells, without a copy.
    pub fn from_vec<T: Element>(mut cells: Vec<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let length = check_count(cells.len(), shape.as_ref())?;
        // SAFETY: moving the vector does not move its cells, and nothing else can reach them.
        let root = unsafe { Root::foreign(T::DTYPE, length, cells.as_mut_ptr().cast(), Box::new(cells)) };
        Ok(Self::of_root(root.at_new_home(), shape.as_ref().into()))
    }

    /// Row-major cells, masked where they are `None`.
    pub fn from_options<T: Element>(cells: &[Option<T>], shape: impl AsRef<[usize]>) -> Result<Self> {
        let values = Self::from_vec(cells.iter().map(|cell| cell.unwrap_or_default()).collect(), &shape)?;
        values.mask()?.assign(Self::from_vec(cells.iter().map(Option::is_none).collect(), &shape))?;
        Ok(values)
    }

    /// An array whose row-major cells `fill` writes. They arrive with unspecified values.
    pub fn build<T: Element>(shape: impl AsRef<[usize]>, fill: impl FnOnce(&mut [T]) -> Result<()>) -> Result<Self> {
        let (length, buffer) = allocate(T::DTYPE, shape.as_ref())?;
        // SAFETY: the buffer is new and aligned, and its bytes are valid for `T`.
        fill(unsafe { std::slice::from_raw_parts_mut(buffer.cells().cast(), length) })?;
        Ok(Self::of_root(Root::new(T::DTYPE, length, buffer, None).at_new_home(), shape.as_ref().into()))
    }

    /// The same for the cells' bytes, in this machine's order. Any byte but zero is a true boolean.
    pub fn build_bytes(
        dtype: DType,
        shape: impl AsRef<[usize]>,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let (length, buffer) = allocate(dtype, shape.as_ref())?;
        // SAFETY: the buffer is new, and holds that many initialised bytes.
        let bytes = unsafe { std::slice::from_raw_parts_mut(buffer.cells(), length * dtype.bytes()) };
        fill(bytes)?;
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(Self::of_root(Root::new(dtype, length, buffer, None).at_new_home(), shape.as_ref().into()))
    }

    /// Takes over a result of compiled code, without a copy unless it shares its cells.
    pub fn from_runtime(dtype: DType, array: raido_runtime::Array) -> Result<Self> {
        let (shape, length) = (array.shape().into(), checked_size(array.shape())?);
        let has_bad_booleans = dtype == DType::Bool && array.bytes().iter().any(|&byte| byte > 1);
        if Some(array.bytes().len()) != length.checked_mul(dtype.bytes()) || has_bad_booleans {
            refuse!(Type, "the array's cells are not of type {dtype}");
        }
        Ok(Self::of_root(Root::new(dtype, length, Buffer::of(array)?, None).at_new_home(), shape))
    }

    /// An array over memory that something else owns, without a copy. Its mask, if it gets one, is its own.
    ///
    /// # Safety
    /// While `owner` lives, the memory from the lowest cell to the highest can be read, and written if
    /// `writable`; its booleans are zeros and ones; and nothing but this array's views writes it during
    /// an operation that reads it, or touches it during one that writes it.
    pub unsafe fn from_foreign(foreign: Foreign<'_>) -> Result<Self> {
        let Foreign { dtype, first, shape, strides, writable, owner } = foreign;
        if strides.len() != shape.len() {
            refuse!(Shape, "shape {shape:?} and strides {strides:?} have different lengths");
        }
        if checked_size(shape)? == 0 {
            return Self::zeros(dtype, shape).map(|empty| if writable { empty } else { empty.read_only() });
        }
        if first.is_null() || !first.addr().is_multiple_of(dtype.part().bytes()) {
            refuse!(Value, "the address {first:p} is null, or not aligned for {dtype}");
        }
        let mut layout = Layout { offset: 0, strides: strides.iter().map(|&stride| stride as i64).collect() };
        let [lowest, highest] = layout.reach(shape);
        if highest - lowest >= (isize::MAX as usize / dtype.bytes()) as i128 {
            refuse!(Memory, "the span of shape {shape:?} with strides {strides:?} overflows");
        }
        layout.offset = -lowest as i64;
        let cells = first.wrapping_offset(lowest as isize * dtype.bytes() as isize);
        let writing = match (writable, layout.is_distinct(shape)) {
            (false, _) => Writing::ReadOnly,
            (true, false) => Writing::Repeating,
            (true, true) => Writing::Distinct,
        };
        // SAFETY: the caller's promise.
        let root = unsafe { Root::foreign(dtype, (highest - lowest + 1) as usize, cells, owner) };
        Ok(Self { term: Node::leaf(dtype, shape.into(), Kind::Stored(Arc::new(root), layout)), writing })
    }
}

fn check_count(count: usize, shape: &[usize]) -> Result<usize> {
    if checked_size(shape)? != count {
        refuse!(Shape, "shape {shape:?} does not hold {count} cells");
    }
    Ok(count)
}

/// The number of cells, and memory whose bytes are valid for them.
fn allocate(dtype: DType, shape: &[usize]) -> Result<(usize, Buffer)> {
    let length = checked_size(shape)?;
    let bytes = length.checked_mul(dtype.bytes());
    Ok((length, if dtype == DType::Bool { zeroed(bytes)? } else { crate::plan::allocate(bytes)? }))
}

/// A cell, or Rust arrays of cells to any depth.
pub trait Nested {
    type Cell: Element;

    /// Appends the extents, outermost first.
    fn extents(shape: &mut Vec<usize>);

    /// Appends the cells in row-major order.
    fn append_to(&self, cells: &mut Vec<Self::Cell>);
}

impl<T: Element> Nested for T {
    type Cell = T;

    fn extents(_: &mut Vec<usize>) {}

    fn append_to(&self, cells: &mut Vec<T>) {
        cells.push(*self);
    }
}

impl<T: Nested, const N: usize> Nested for [T; N] {
    type Cell = T::Cell;

    fn extents(shape: &mut Vec<usize>) {
        shape.push(N);
        T::extents(shape);
    }

    fn append_to(&self, cells: &mut Vec<T::Cell>) {
        self.iter().for_each(|row| row.append_to(cells));
    }
}

/// An array from a literal such as `[[1.0, 2.0], [3.0, 4.0]]`. It panics beyond [`crate::MAX_RANK`] levels.
impl<T: Nested, const N: usize> From<[T; N]> for Array {
    fn from(rows: [T; N]) -> Self {
        let (mut shape, mut cells) = (Vec::new(), Vec::new());
        <[T; N]>::extents(&mut shape);
        rows.append_to(&mut cells);
        Self::from_vec(cells, shape).expect("a literal has few enough axes")
    }
}

/// An array of one axis, without a copy.
impl<T: Element> From<Vec<T>> for Array {
    fn from(cells: Vec<T>) -> Self {
        let shape = [cells.len()];
        Self::from_vec(cells, shape).expect("a vector's length is a valid extent")
    }
}

impl<T: Element> FromIterator<T> for Array {
    fn from_iter<I: IntoIterator<Item = T>>(cells: I) -> Self {
        Vec::from_iter(cells).into()
    }
}
