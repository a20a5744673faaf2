//! Run-time values. An array is a strided view of shared storage, whose start may differ from lane to lane.

use std::any::Any;
use std::sync::Arc;

use raido_ir::ScalarType;

use super::lanes::{BLOCK, Lanes, Lockstep};
use super::{Argument, Output};
use crate::array::{negative_extent, too_large};
use crate::failure::{FailureKind, Outcome, fail};

/// The most cells of an array that has a copy in each of several lanes.
const PRIVATE_CELLS: usize = 64 * BLOCK;

/// Gives up a step of several lanes, which is then taken one iteration at a time.
pub fn diverge<T>() -> Outcome<T> {
    fail(FailureKind::Unsupported, String::new())
}

pub enum Owner {
    /// The cells are only to be read.
    Lender,
    /// The position of a donated argument.
    Donor(usize),
    Host(Box<dyn Any + Send + Sync>),
}

struct Storage {
    cells: *mut u8,
    capacity: usize,
    owner: Owner,
}

// SAFETY: threads write only their own rows of an array that is being built, or one that they hold alone.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub extent: i64,
    pub stride: i64,
}

#[derive(Clone)]
pub struct Array {
    storage: Arc<Storage>,
    pub elem: ScalarType,
    pub offset: Lanes,
    pub spans: Arc<[Span]>,
    /// Whether its storage outlasts, unchanged, any step that reads it, so that lanes can point into it.
    /// That holds for one made by a single lane, since a step only borrows the arrays from outside it.
    pub is_frozen: bool,
}

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    Lanes(Lanes),
    Array(Array),
    /// What stays of an array once its cells are no longer needed.
    Shape(Arc<[Span]>),
    /// Where an array that is yet to be made will end up, and so had best be built.
    Destination(Array),
    /// The position of an accumulation among those under way.
    Handle(usize),
}

impl Value {
    /// Lets go of its cells.
    pub fn release(&mut self) {
        *self = if let Self::Array(array) = self { Self::Shape(array.spans.clone()) } else { Self::Unset };
    }

    /// An assignment that skips the call to drop a value which holds nothing, as a variable's old one mostly does.
    #[inline(always)]
    pub fn set(&mut self, lanes: Lanes) {
        match self {
            Self::Unset | Self::Lanes(Lanes::Uniform(_) | Lanes::Affine(_)) => {
                std::mem::forget(std::mem::replace(self, Self::Lanes(lanes)));
            }
            _ => *self = Self::Lanes(lanes),
        }
    }

    #[inline(always)]
    pub fn lanes(&self) -> &Lanes {
        let Self::Lanes(lanes) = self else { unreachable!("the verifier and the lifetimes promise a live scalar") };
        lanes
    }

    pub fn array(&self) -> &Array {
        let Self::Array(array) = self else { unreachable!("the verifier and the lifetimes promise a live array") };
        array
    }
}

/// Values of a single lane, which hold no register and so can go to another thread.
pub struct Portable(Vec<Value>);

// SAFETY: registers are all that ties a value to its thread, and `new` lets none in.
unsafe impl Send for Portable {}
// SAFETY: as above.
unsafe impl Sync for Portable {}

impl Portable {
    /// Any others are left over from earlier steps, and become unset.
    pub fn new(values: &[Value]) -> Self {
        let keep = |value: &Value| match value {
            Value::Lanes(Lanes::Uniform(_))
            | Value::Array(Array { offset: Lanes::Uniform(_), .. })
            | Value::Shape(_) => value.clone(),
            _ => Value::Unset,
        };
        Self(values.iter().map(keep).collect())
    }

    pub fn values(&self) -> &[Value] {
        &self.0
    }
}

/// Row-major spans, whose cells are `gap` apart.
fn row_major(extents: impl Iterator<Item = i64>, gap: usize) -> Arc<[Span]> {
    let mut spans: Arc<[Span]> = extents.map(|extent| Span { extent, stride: 0 }).collect();
    let mut stride = gap as i64;
    for span in Arc::make_mut(&mut spans).iter_mut().rev() {
        span.stride = stride;
        stride = stride.wrapping_mul(span.extent);
    }
    spans
}

impl Array {
    /// # Safety
    /// `cells` holds such an array for as long as this one or a view of it is used.
    pub unsafe fn over(cells: *mut u8, elem: ScalarType, shape: &[usize], owner: Owner) -> Self {
        let capacity = if shape.contains(&0) { 0 } else { shape.iter().product() };
        let spans = row_major(shape.iter().map(|&extent| extent as i64), 1);
        Self {
            storage: Arc::new(Storage { cells, capacity, owner }),
            elem,
            offset: Lanes::index(0),
            spans,
            is_frozen: true,
        }
    }

    /// The start of its storage.
    pub fn cells(&self) -> *mut u8 {
        self.storage.cells
    }

    /// How many cells its storage has.
    pub fn capacity(&self) -> usize {
        self.storage.capacity
    }

    pub fn extents(&self) -> impl Iterator<Item = i64> + Clone {
        self.spans.iter().map(|span| span.extent)
    }

    pub fn viewed(&self, offset: Lanes, spans: Arc<[Span]>) -> Self {
        Self { storage: Arc::clone(&self.storage), offset, spans, ..*self }
    }

    pub fn shares_storage(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    /// Whether it is all of its storage, in order, and the only one to hold it, with the right to write.
    fn is_exclusive(&self) -> bool {
        let mut long_spans = self.spans.iter().rev().filter(|span| span.extent != 1);
        let size =
            long_spans.try_fold(1, |size: i64, span| size.checked_mul(span.extent).filter(|_| span.stride == size));
        let is_whole = size == Some(self.capacity() as i64) && matches!(self.offset, Lanes::Uniform(0));
        is_whole && Arc::strong_count(&self.storage) == 1 && !matches!(self.storage.owner, Owner::Lender)
    }
}

impl Lockstep<'_> {
    /// An array for each lane, to be filled. Their cells are interleaved, so that a row of lanes is a slice.
    pub fn allocate(&self, elem: ScalarType, extents: impl Iterator<Item = i64> + Clone) -> Outcome<Array> {
        if let Some(extent) = extents.clone().find(|&extent| extent < 0) {
            return negative_extent(extent);
        }
        let lanes = self.grid.count;
        let capacity = match extents.clone().any(|extent| extent == 0) {
            true => 0,
            false => extents.clone().fold(lanes, |size, extent| size.saturating_mul(extent as usize)),
        };
        if lanes > 1 && capacity > PRIVATE_CELLS {
            return diverge();
        }
        let bytes = capacity.checked_mul(elem.bytes()).filter(|&bytes| isize::try_from(bytes).is_ok());
        let Some((buffer, cells)) = bytes.and_then(|bytes| self.host.allocate(bytes)) else {
            return too_large(extents, elem);
        };
        self.spend(0, 5 * super::arithmetic::DISPATCH);
        let storage = Arc::new(Storage { cells, capacity, owner: Owner::Host(buffer) });
        let (offset, spans) = (self.grid.numbers().into(), row_major(extents, lanes));
        Ok(Array { storage, elem, offset, spans, is_frozen: lanes == 1 })
    }

    pub fn zeroed(&self, elem: ScalarType, extents: &[i64]) -> Outcome<Array> {
        let array = self.allocate(elem, extents.iter().copied())?;
        // SAFETY: the storage is new, and has this size.
        unsafe { array.cells().write_bytes(0, array.capacity() * elem.bytes()) };
        Ok(array)
    }

    /// Where the cell or row under the leading `indices` starts.
    pub fn place(&self, array: &Array, indices: impl IntoIterator<Item = Lanes>) -> Lanes {
        let moves = indices.into_iter().zip(array.spans.iter());
        moves.fold(array.offset.clone(), |place, (index, span)| self.advance(&place, &index, span.stride))
    }

    pub fn row(&self, array: &Array, indices: &[Lanes]) -> Array {
        array.viewed(self.place(array, indices.iter().cloned()), array.spans[indices.len()..].into())
    }

    /// The cell or row under the leading `indices`.
    pub fn get(&self, array: &Array, indices: &[Lanes]) -> Value {
        match indices.len() == array.spans.len() {
            true => Value::Lanes(self.load(array, &self.place(array, indices.iter().cloned()))),
            false => Value::Array(self.row(array, indices)),
        }
    }

    /// Replaces the cell or row under the leading `indices`.
    pub fn set(&mut self, array: &Array, indices: &[Lanes], value: &Value) {
        match value {
            Value::Array(source) => self.copy(&self.row(array, indices), source),
            cell => self.store(array, &self.place(array, indices.iter().cloned()), cell.lanes()),
        }
    }

    /// Copies between arrays of one shape.
    pub fn copy(&mut self, target: &Array, source: &Array) {
        let is_in_place = target.shares_storage(source)
            && target.spans == source.spans
            && target.offset.as_affine().is_some_and(|offset| source.offset.as_affine() == Some(offset));
        if !is_in_place && target.extents().all(|extent| extent > 0) {
            self.copy_from_axis(0, (target, &target.offset), (source, &source.offset));
        }
    }

    fn copy_from_axis(&mut self, axis: usize, (target, to): (&Array, &Lanes), (source, from): (&Array, &Lanes)) {
        let Some(span) = target.spans.get(axis) else { return self.store(target, to, &self.load(source, from)) };
        let (outer, mut start) = (self.grid, 0);
        // An axis gets lanes unless its rows are long enough to use them.
        let row = target.extents().skip(axis + 1).fold(1, i64::saturating_mul);
        let width = if row < 32 { outer.room() } else { 1 };
        while start < span.extent {
            let rows = width.min((span.extent - start) as usize);
            let index = outer.row_index(start, rows);
            self.grid = outer.with_rows(rows);
            let (to, from) =
                (self.advance(to, &index, span.stride), self.advance(from, &index, source.spans[axis].stride));
            self.copy_from_axis(axis + 1, (target, &to), (source, &from));
            start += rows as i64;
        }
        self.grid = outer;
    }

    pub fn copied(&mut self, array: &Array) -> Outcome<Array> {
        let copy = self.allocate(array.elem, array.extents())?;
        self.copy(&copy, array);
        Ok(copy)
    }

    /// The array itself if it can be written, and otherwise a copy.
    pub fn writable(&mut self, array: Array) -> Outcome<Array> {
        if array.is_exclusive() { Ok(array) } else { self.copied(&array) }
    }

    /// Joins the first two axes, without a copy where one stride can walk them both.
    pub fn flattened(&mut self, array: &Array) -> Outcome<Array> {
        let (outer, inner) = (array.spans[0], array.spans[1]);
        let Some(extent) = outer.extent.checked_mul(inner.extent) else {
            return too_large(array.extents(), array.elem);
        };
        let stride = if inner.extent == 1 { outer.stride } else { inner.stride };
        if outer.extent > 1 && extent > 0 && outer.stride != stride.wrapping_mul(inner.extent) {
            let copy = self.copied(array)?;
            return self.flattened(&copy);
        }
        let spans = [Span { extent, stride }].into_iter().chain(array.spans[2..].iter().copied()).collect();
        Ok(array.viewed(array.offset.clone(), spans))
    }

    /// Makes a result of an array.
    pub fn hand_over(
        &mut self,
        array: Array,
        arguments: &[Argument<'_>],
    ) -> Outcome<Output<Box<dyn Any + Send + Sync>>> {
        let shape: Vec<usize> = array.extents().map(|extent| extent as usize).collect();
        let is_reshaped = matches!(array.storage.owner, Owner::Donor(argument)
            if !matches!(arguments[argument], Argument::Donated { shape: donated, .. } if donated == shape));
        let array = if is_reshaped { self.copied(&array) } else { self.writable(array) }?;
        match Arc::into_inner(array.storage).map(|storage| storage.owner) {
            Some(Owner::Host(buffer)) => Ok(Output::Allocated { buffer, shape }),
            Some(Owner::Donor(argument)) => Ok(Output::Donated { argument }),
            _ => unreachable!("a writable array holds its storage alone"),
        }
    }
}
