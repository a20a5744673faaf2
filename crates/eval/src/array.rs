//! Run-time values. An array is a strided view of shared cells, which are copied before a write
//! unless the writer is their only holder.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use raido_ir::{Scalar, ScalarType, Tensor};

use crate::failure::FailureKind::{OutOfMemory, Unchecked};
use crate::failure::{Outcome, fail};

/// One axis of an array: `extent` cells, `stride` apart. The strides of an empty array mean nothing.
#[derive(Clone, Copy)]
pub struct Span {
    pub extent: i64,
    stride: i64,
}

/// One axis of a window, as [`raido_ir::Axis`] with its operands known.
pub struct Walk {
    pub source: usize,
    pub extent: i64,
    pub step: i64,
}

/// Where the cells of an array, or of a window on it, lie in its storage.
#[derive(Clone)]
pub struct Layout {
    offset: i64,
    pub spans: Rc<[Span]>,
}

#[derive(Clone)]
pub struct Array {
    cells: Rc<RefCell<Tensor>>,
    pub layout: Layout,
}

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    Scalar(Scalar),
    Array(Array),
    /// What stays of an array once its cells are no longer needed.
    Shape(Rc<[Span]>),
    /// The position of an accumulation among those under way.
    Handle(usize),
}

impl Value {
    pub fn spans(&self) -> &[Span] {
        match self {
            Self::Array(array) => &array.layout.spans,
            Self::Shape(spans) => spans,
            _ => &[],
        }
    }

    pub fn into_array(self) -> Array {
        let Self::Array(array) = self else { unreachable!("the verifier and the lifetimes promise a live array") };
        array
    }

    pub fn into_tensor(self) -> Outcome<Tensor> {
        match self {
            Self::Scalar(cell) => Ok(cell.into()),
            array => array.into_array().into_tensor(),
        }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        if tensor.ty().is_array() { Self::Array(tensor.into()) } else { Self::Scalar(tensor.get(0)) }
    }
}

pub fn extents(spans: &[Span]) -> impl Iterator<Item = i64> {
    spans.iter().map(|span| span.extent)
}

fn show_shape(extents: impl Iterator<Item = i64>) -> String {
    extents.map(|extent| format!("[{extent}]")).collect()
}

pub fn expect_shape(found: &[Span], expected: &[Span]) -> Outcome {
    if extents(found).eq(extents(expected)) {
        return Ok(());
    }
    let (found, expected) = (show_shape(extents(found)), show_shape(extents(expected)));
    fail(Unchecked, format!("An array of shape {found} stands where one of shape {expected} is needed."))
}

impl Layout {
    fn row_major(extents: &[usize]) -> Self {
        let mut spans: Vec<Span> = extents.iter().map(|&extent| Span { extent: extent as i64, stride: 1 }).collect();
        for axis in (1..spans.len()).rev() {
            spans[axis - 1].stride = spans[axis].stride.wrapping_mul(spans[axis].extent);
        }
        Self { offset: 0, spans: spans.into() }
    }

    fn is_empty(&self) -> bool {
        extents(&self.spans).any(|extent| extent == 0)
    }

    /// Whether its cells are consecutive and in order, so that no two of them share a place.
    fn is_dense(&self) -> bool {
        let mut long_spans = self.spans.iter().rev().filter(|span| span.extent != 1);
        long_spans
            .try_fold(1, |size: i64, span| size.checked_mul(span.extent).filter(|_| span.stride == size))
            .is_some()
    }

    fn out_of_bounds<T>(&self, index: i128, axis: usize) -> Outcome<T> {
        let shape = show_shape(extents(&self.spans));
        fail(Unchecked, format!("Index [{index}] out of bounds for axis {axis} of an array of shape {shape}."))
    }

    /// Where the cell or row under the leading `indices` starts.
    pub fn position(&self, indices: &[i64]) -> Outcome<i64> {
        let mut position = self.offset;
        for (axis, &index) in indices.iter().enumerate() {
            let span = self.spans[axis];
            if index < 0 || index >= span.extent {
                return self.out_of_bounds(index.into(), axis);
            }
            position = position.wrapping_add(index.wrapping_mul(span.stride));
        }
        Ok(position)
    }

    pub fn contains(&self, indices: &[i64]) -> bool {
        indices.iter().zip(extents(&self.spans)).all(|(index, extent)| (0..extent).contains(index))
    }

    fn row(&self, indices: &[i64]) -> Outcome<Self> {
        Ok(Self { offset: self.position(indices)?, spans: self.spans[indices.len()..].into() })
    }

    /// The layout of a window. One with no cells may start anywhere.
    pub fn window(&self, start: &[i64], walks: &[Walk]) -> Outcome<Self> {
        if let Some(walk) = walks.iter().find(|walk| walk.extent < 0) {
            return negative_extent(walk.extent);
        }
        let span =
            |walk: &Walk| Span { extent: walk.extent, stride: walk.step.wrapping_mul(self.spans[walk.source].stride) };
        let mut window = Self { offset: 0, spans: walks.iter().map(span).collect() };
        if window.is_empty() {
            return Ok(window);
        }
        window.offset = self.position(start)?;
        for (axis, &first) in start.iter().enumerate() {
            let (mut least, mut most) = (i128::from(first), i128::from(first));
            for walk in walks.iter().filter(|walk| walk.source == axis) {
                let end = if walk.step < 0 { &mut least } else { &mut most };
                *end += i128::from(walk.extent - 1) * i128::from(walk.step);
                if !(0..self.spans[axis].extent.into()).contains(end) {
                    return self.out_of_bounds(*end, axis);
                }
            }
        }
        Ok(window)
    }
}

pub fn negative_extent<T>(extent: i64) -> Outcome<T> {
    fail(Unchecked, format!("An array cannot have the extent {extent}."))
}

pub fn too_large<T>(extents: impl Iterator<Item = i64>, elem: ScalarType) -> Outcome<T> {
    fail(OutOfMemory, format!("Out of memory: cannot allocate an array of type {}{elem}.", show_shape(extents)))
}

/// Copies cell by cell between two layouts of one shape, each given as a position and its spans.
fn copy_cells(target: &mut Tensor, to: (i64, &[Span]), source: &Tensor, from: (i64, &[Span])) {
    let ([outer_to, inner_to @ ..], [outer_from, inner_from @ ..]) = (to.1, from.1) else {
        return target.set(to.0 as usize, source.get(from.0 as usize));
    };
    if inner_to.is_empty() && outer_to.stride == 1 && outer_from.stride == 1 {
        let size = source.elem().bytes();
        let bytes = &source.bytes()[from.0 as usize * size..][..outer_to.extent as usize * size];
        return target.bytes_mut()[to.0 as usize * size..][..bytes.len()].copy_from_slice(bytes);
    }
    for index in 0..outer_to.extent {
        let (to, from) = (to.0 + index * outer_to.stride, from.0 + index * outer_from.stride);
        copy_cells(target, (to, inner_to), source, (from, inner_from));
    }
}

impl From<Tensor> for Array {
    fn from(tensor: Tensor) -> Self {
        Self { layout: Layout::row_major(tensor.shape()), cells: Rc::new(tensor.into()) }
    }
}

impl Array {
    pub fn zeroed(elem: ScalarType, shape: &[i64]) -> Outcome<Self> {
        if let Some(&extent) = shape.iter().find(|&&extent| extent < 0) {
            return negative_extent(extent);
        }
        match Tensor::zeroed(elem, shape.iter().map(|&extent| extent as usize).collect()) {
            Some(tensor) => Ok(tensor.into()),
            None => too_large(shape.iter().copied(), elem),
        }
    }

    /// The same storage under another layout.
    pub fn viewed(&self, layout: Layout) -> Self {
        Self { cells: Rc::clone(&self.cells), layout }
    }

    /// The cell or row under the leading `indices`.
    pub fn get(&self, indices: &[i64]) -> Outcome<Value> {
        Ok(match indices.len() == self.layout.spans.len() {
            true => Value::Scalar(self.cells.borrow().get(self.layout.position(indices)? as usize)),
            false => Value::Array(self.viewed(self.layout.row(indices)?)),
        })
    }

    /// Replaces the cell or row under the leading `indices`.
    pub fn set(&mut self, indices: &[i64], value: Value) -> Outcome {
        let Value::Scalar(cell) = value else { return self.assign(|layout| layout.row(indices), value.into_array()) };
        let (mut cells, layout) = self.writable()?;
        cells.set(layout.position(indices)? as usize, cell);
        Ok(())
    }

    /// Changes a cell of memory, for all who hold it.
    pub fn store(&self, index: i64, cell: Scalar) -> Outcome {
        self.cells.borrow_mut().set(self.layout.position(&[index])? as usize, cell);
        Ok(())
    }

    /// Replaces the part that `choose` picks from the array's layout.
    pub fn assign(&mut self, choose: impl FnOnce(&Layout) -> Outcome<Layout>, mut source: Self) -> Outcome {
        if Rc::ptr_eq(&self.cells, &source.cells) {
            source = source.copied()?;
        }
        let (mut cells, layout) = self.writable()?;
        let part = choose(layout)?;
        expect_shape(&source.layout.spans, &part.spans)?;
        source.copy_to(&mut cells, &part);
        Ok(())
    }

    fn copy_to(&self, cells: &mut Tensor, to: &Layout) {
        if !to.is_empty() {
            copy_cells(cells, (to.offset, &to.spans), &self.cells.borrow(), (self.layout.offset, &self.layout.spans));
        }
    }

    /// Makes the array the dense and only view of its storage, by a copy if it is not.
    fn writable(&mut self) -> Outcome<(RefMut<'_, Tensor>, &Layout)> {
        if Rc::strong_count(&self.cells) > 1 || !self.layout.is_dense() {
            *self = self.copied()?;
        }
        Ok((self.cells.borrow_mut(), &self.layout))
    }

    fn copied(&self) -> Outcome<Self> {
        let copy = Self::zeroed(self.cells.borrow().elem(), &extents(&self.layout.spans).collect::<Vec<_>>())?;
        self.copy_to(&mut copy.cells.borrow_mut(), &copy.layout);
        Ok(copy)
    }

    /// Joins the first two axes, without a copy where one stride can walk them both.
    pub fn flattened(&self) -> Outcome<Self> {
        let (outer, inner) = (self.layout.spans[0], self.layout.spans[1]);
        let Some(extent) = outer.extent.checked_mul(inner.extent) else {
            return too_large(extents(&self.layout.spans), self.cells.borrow().elem());
        };
        let stride = if inner.extent == 1 { outer.stride } else { inner.stride };
        if outer.extent > 1 && !self.layout.is_empty() && outer.stride != stride.wrapping_mul(inner.extent) {
            return self.copied()?.flattened();
        }
        let spans = [Span { extent, stride }].into_iter().chain(self.layout.spans[2..].iter().copied()).collect();
        Ok(self.viewed(Layout { offset: self.layout.offset, spans }))
    }

    fn into_tensor(self) -> Outcome<Tensor> {
        let same_shape =
            extents(&self.layout.spans).eq(self.cells.borrow().shape().iter().map(|&extent| extent as i64));
        let whole = if same_shape && self.layout.is_dense() { self } else { self.copied()? };
        Ok(Rc::unwrap_or_clone(whole.cells).into_inner())
    }
}
