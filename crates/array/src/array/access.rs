//! Reading and writing cells from Rust, under the storage's guard.

#![allow(unsafe_code, reason = "stored cells are lent as slices")]

use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;

use smallvec::SmallVec;

use super::Array;
use crate::error::refuse;
use crate::graph::Kind;
use crate::layout::resolve_index;
use crate::storage::{Right, Root};
use crate::{Element, Index, MAX_RANK, Result, Value};

impl Array {
    /// The cell at an index. Negative indices count from the end.
    #[inline]
    pub fn get<I: TryInto<i64> + Copy>(&self, index: impl AsRef<[I]>) -> Result<Value> {
        self.try_get(index.as_ref()).map_or_else(|| self.cell_view(index.as_ref())?.value(), Ok)
    }

    /// The same where it takes a few instructions: in bounds, in a strided array that no other thread is writing.
    #[inline(always)]
    pub fn try_get<I: TryInto<i64> + Copy>(&self, index: &[I]) -> Option<Value> {
        let (root, position) = self.locate(index)?;
        let _guard = root.try_lock(Right::Read)?;
        // SAFETY: the position lies in the root, which is guarded.
        Some(unsafe { root.read(position) })
    }

    /// Sets the cell at an index, and unmasks it unless `value` is [`Value::Masked`].
    #[inline]
    pub fn set<I: TryInto<i64> + Copy>(&self, index: impl AsRef<[I]>, value: impl Into<Value>) -> Result<()> {
        let (index, value) = (index.as_ref(), value.into());
        self.try_set(index, value).map_or_else(|| self.cell_view(index)?.assign(value), Ok)
    }

    /// The same where it takes a few instructions, as for [`Self::try_get`]. Otherwise it does nothing.
    #[inline(always)]
    pub fn try_set<I: TryInto<i64> + Copy>(&self, index: &[I], value: Value) -> Option<()> {
        let (root, position) = self.locate(index).filter(|_| self.accepts(value))?;
        let _guard = root.try_lock(Right::Write)?;
        // SAFETY: the position lies in the root, whose writer this is.
        unsafe { root.write(position, value) }.then_some(())
    }

    /// [`Self::try_get`], which needs no guard if this is the only handle on the storage.
    #[inline(always)]
    pub fn try_get_alone<I: TryInto<i64> + Copy>(&mut self, index: &[I]) -> Option<Value> {
        let is_alone = self.is_alone();
        let (root, position) = self.locate(index)?;
        let _guard = if is_alone { None } else { Some(root.try_lock(Right::Read)?) };
        // SAFETY: the position lies in the root, which is guarded unless nothing else can reach it.
        Some(unsafe { root.read(position) })
    }

    /// The same for [`Self::try_set`].
    #[inline(always)]
    pub fn try_set_alone<I: TryInto<i64> + Copy>(&mut self, index: &[I], value: Value) -> Option<()> {
        let is_alone = self.is_alone();
        self.accepts(value).then_some(())?;
        let (root, position) = self.locate(index)?;
        let _guard = if is_alone { None } else { Some(root.try_lock(Right::Write)?) };
        // SAFETY: the position lies in the root, which is guarded unless nothing else can reach it.
        unsafe { root.write(position, value) }.then_some(())
    }

    /// Whether its cells are on the host, and no other array or expression has them.
    #[inline(always)]
    fn is_alone(&mut self) -> bool {
        // There are no weak handles, so a count of one stays so. `Arc::get_mut` would cost as much as the guard.
        let Kind::Stored(root, _) = &self.term.kind else { return false };
        let is_alone = Arc::strong_count(&self.term) == 1 && Arc::strong_count(root) == 1 && root.device().is_none();
        // What the handles that have been dropped did comes before what follows.
        fence(Acquire);
        is_alone
    }

    #[inline(always)]
    fn accepts(&self, value: Value) -> bool {
        self.is_writable() && value.fits(self.dtype())
    }

    /// Where the cell at an index is stored, if the array is strided and the index is in bounds.
    #[inline(always)]
    fn locate<I: TryInto<i64> + Copy>(&self, index: &[I]) -> Option<(&Root, i64)> {
        let (root, layout) = self.stored().filter(|_| index.len() == self.rank())?;
        let mut position = layout.offset;
        for ((&index, &extent), &stride) in index.iter().zip(self.shape()).zip(&layout.strides) {
            let index: i64 = index.try_into().ok()?;
            let index = if index < 0 { index + extent as i64 } else { index };
            position += Some(index).filter(|&index| (index as usize) < extent)? * stride;
        }
        Some((root, position))
    }

    fn cell_view<I: TryInto<i64> + Copy>(&self, index: &[I]) -> Result<Self> {
        if index.len() != self.rank() {
            refuse!(Index, "{} indices do not pick one cell of shape {:?}", index.len(), self.shape());
        }
        let resolve = |(axis, (&index, &extent)): (usize, (&I, &usize))| {
            resolve_index(index.try_into().unwrap_or(i64::MAX), axis, extent).map(Index::At)
        };
        self.slice(index.iter().zip(self.shape()).enumerate().map(resolve).collect::<Result<SmallVec<[_; 4]>>>()?)
    }

    /// The only cell, which may be masked.
    pub fn value(&self) -> Result<Value> {
        self.check_single()?;
        if let Some(value) = self.try_get(&[0; MAX_RANK][..self.rank()]) {
            return Ok(value);
        }
        if let Some((root, layout)) = self.stored().filter(|(root, _)| root.device().is_some()) {
            let bytes = &mut [0; 16][..self.dtype().bytes()];
            let is_masked = root.read_from_device(layout.offset as usize, bytes)?;
            return Ok(if is_masked { Value::Masked } else { Value::read(self.dtype(), bytes) });
        }
        self.with_bytes(
            |bytes, mask| if mask == Some(&[true]) { Value::Masked } else { Value::read(self.dtype(), bytes) },
        )
    }

    /// The only cell, which is of type `T` and not masked.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.check_single()?;
        self.with_cells(|cells: &[T], mask| check_present(mask).map(|()| cells[0]))?
    }

    fn check_single(&self) -> Result<()> {
        if self.len() != 1 {
            refuse!(Shape, "an array of shape {:?} is not a single cell", self.shape());
        }
        Ok(())
    }

    /// The cells in row-major order. They are of type `T`, and none is masked.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.with_cells(|cells: &[T], mask| check_present(mask).and_then(|()| collect(cells.iter().copied())))?
    }

    /// The cells in row-major order, with `None` for the masked ones.
    pub fn to_options<T: Element>(&self) -> Result<Vec<Option<T>>> {
        self.with_cells(|cells: &[T], mask| {
            collect(cells.iter().enumerate().map(|(at, &cell)| mask.is_none_or(|mask| !mask[at]).then_some(cell)))
        })?
    }

    /// The cells of any type, in row-major order.
    pub fn to_values(&self) -> Result<Vec<Value>> {
        self.with_bytes(|bytes, mask| {
            collect(bytes.chunks_exact(self.dtype().bytes()).enumerate().map(|(at, cell)| match mask {
                Some(mask) if mask[at] => Value::Masked,
                _ => Value::read(self.dtype(), cell),
            }))
        })?
    }

    /// Lends the row-major cells and the mask, which are copied only if the array is not contiguous.
    ///
    /// Other threads' writes wait meanwhile, and one from `read` itself is an error.
    pub fn with_cells<T: Element, R>(&self, read: impl FnOnce(&[T], Option<&[bool]>) -> R) -> Result<R> {
        self.check_element::<T>()?;
        // SAFETY: the bytes are those of aligned cells of this type.
        self.with_bytes(|bytes, mask| read(unsafe { from_raw_parts(bytes.as_ptr().cast(), self.len()) }, mask))
    }

    /// The same for the cells' bytes, in this machine's order.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8], Option<&[bool]>) -> R) -> Result<R> {
        let Some((root, layout)) = self.stored().filter(|_| self.is_contiguous()) else {
            return self.copy()?.with_bytes(read);
        };
        let (first, length) = (if self.is_empty() { 0 } else { layout.offset }, self.len());
        root.lend(Right::Read, || {
            // SAFETY: the cells lie in the root, which nothing writes while it is lent.
            let bytes = unsafe { from_raw_parts(root.cell(first), length * root.dtype.bytes()) };
            // SAFETY: the same, and a mask holds only zeros and ones.
            let mask = root.mask().map(|mask| unsafe { from_raw_parts(mask.cells.add(first as usize).cast(), length) });
            read(bytes, mask)
        })
    }

    /// Lends the bytes of a contiguous array that has no mask, if no other thread is writing it. `read` uses no array.
    #[inline]
    pub(crate) fn try_with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Option<R> {
        let (root, layout) = self.stored().filter(|_| self.is_contiguous() && !self.is_empty())?;
        let _guard = root.try_lock(Right::Read).filter(|_| root.mask().is_none())?;
        // SAFETY: the cells lie in the root, which is guarded.
        Some(read(unsafe { from_raw_parts(root.cell(layout.offset), self.len() * root.dtype.bytes()) }))
    }

    /// Lends the address of the first cell and the strides, in cells. Only a view that gathers or converts is copied.
    pub fn with_strided<T: Element, R>(&self, read: impl FnOnce(*const T, &[isize]) -> R) -> Result<R> {
        self.check_element::<T>()?;
        self.with_address(|first, strides| read(first.cast(), strides))
    }

    /// The same for cells of any type.
    pub fn with_address<R>(&self, read: impl FnOnce(*const u8, &[isize]) -> R) -> Result<R> {
        let Some((root, layout)) = self.stored() else { return self.copy()?.with_address(read) };
        let strides: SmallVec<[isize; 4]> = layout.strides.iter().map(|&stride| stride as isize).collect();
        root.lend(Right::Read, || {
            read(root.cell(if self.is_empty() { 0 } else { layout.offset }).cast_const(), &strides)
        })
    }

    /// Lends the cells of a contiguous array to be changed, and leaves the mask as it is.
    ///
    /// Other threads wait meanwhile, and any other use of the same storage by `write` is an error.
    pub fn with_cells_mut<T: Element, R>(&self, write: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        self.check_element::<T>()?;
        self.check_writable()?;
        let Some((root, layout)) = self.stored().filter(|_| self.is_contiguous()) else {
            refuse!(Value, "only a contiguous array can lend its cells to be changed");
        };
        let first = if self.is_empty() { 0 } else { layout.offset };
        // SAFETY: the cells lie in the root, which nothing else touches while it is lent.
        root.lend(Right::Write, || write(unsafe { from_raw_parts_mut(root.cell(first).cast(), self.len()) }))
    }

    fn check_element<T: Element>(&self) -> Result<()> {
        if self.dtype() != T::DTYPE {
            refuse!(Type, "the cells are {}, not {}: cast the array first", self.dtype(), T::DTYPE);
        }
        Ok(())
    }
}

pub(crate) fn check_present(mask: Option<&[bool]>) -> Result<()> {
    match mask.and_then(|mask| mask.iter().position(|&masked| masked)) {
        Some(at) => refuse!(Value, "the cell at position {at} is masked: use `filled`, `to_options` or `value`"),
        None => Ok(()),
    }
}

fn collect<T>(cells: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    if vector.try_reserve_exact(cells.len()).is_err() {
        refuse!(Memory, "cannot allocate a vector of {} cells", cells.len());
    }
    vector.extend(cells);
    Ok(vector)
}
