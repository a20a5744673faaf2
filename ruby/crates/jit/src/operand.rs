//! An array as a kernel addresses it: strided cells, under the extents that the loop gives it.

use magnus::Value;
use magnus::value::ReprValue;
use raido::Array;
use raido_kernel::{ArrayType, Layout, Stride};
use raido_ruby_base::{Face, Object, Result, evaluate, raise, refuse, run};
use smallvec::SmallVec;

use crate::error::unsupported;

pub type Shape = SmallVec<[usize; 4]>;

/// For few axes this is several times faster than a general copy.
#[inline(always)]
pub fn copied<T: Copy + Default>(items: &[T]) -> SmallVec<[T; 4]> {
    match items.len() {
        ..=4 => SmallVec::from_buf_and_len(
            std::array::from_fn(|at| items.get(at).copied().unwrap_or_default()),
            items.len(),
        ),
        _ => SmallVec::from_slice(items),
    }
}

pub struct Operand {
    /// The caller's array if that is strided, and otherwise a copy.
    pub array: Array,
    /// The caller's array, where `array` is a copy.
    original: Option<Array>,
    /// Those of `array`, until it is stretched or axes are merged.
    pub extents: Shape,
    pub strides: SmallVec<[i64; 4]>,
    /// Whether it is read at the cell that an implied loop is on.
    pub is_walked: bool,
    pub is_scalar: bool,
    /// The API that the caller's array belongs to. A generator's state has none.
    pub face: Option<&'static Face>,
    is_frozen: bool,
}

impl Operand {
    #[inline(always)]
    pub fn of(object: Object) -> Result<Self> {
        if object.is_unfilled() {
            // Numo gives a new array its cells when a view is first taken of it.
            let _: Value = object.value().funcall("view", ())?;
        }
        Self::with(object.array()?, Some(object.face()), object.is_frozen())
    }

    /// An array that no Ruby object shows.
    pub fn new(array: Array) -> Result<Self> {
        Self::with(array, None, false)
    }

    #[inline(always)]
    fn with(mut array: Array, face: Option<&'static Face>, is_frozen: bool) -> Result<Self> {
        let mut original = None;
        if array.strides().is_none() {
            let copy = evaluate(&array.lazy())?;
            original = Some(std::mem::replace(&mut array, copy));
        }
        let extents = copied(array.shape());
        let strides = copied(array.strides().unwrap_or_default());
        Ok(Self { is_scalar: extents.is_empty(), array, original, extents, strides, is_walked: false, face, is_frozen })
    }

    pub fn restore_axes(&mut self) {
        (self.extents, self.strides) = (copied(self.array.shape()), copied(self.array.strides().unwrap_or_default()));
    }

    /// The array that the caller knows.
    #[inline]
    pub fn view(&self) -> &Array {
        self.original.as_ref().unwrap_or(&self.array)
    }

    /// Whether it follows NumPy's rule of broadcasting rather than CArray's.
    pub fn gains_axes(&self) -> bool {
        self.face.is_some_and(|face| !std::ptr::eq(face, &raido_ruby_carray::FACE))
    }

    pub fn is_copy(&self) -> bool {
        self.original.is_some()
    }

    /// Goes over to a copy of the cells.
    pub fn detach(&mut self) -> Result<()> {
        let copy = evaluate(&self.array.lazy())?;
        self.original.get_or_insert(std::mem::replace(&mut self.array, copy));
        self.restore_axes();
        Ok(())
    }

    /// Makes the cells contiguous, as a C pointer needs them.
    pub fn pack(&mut self) -> Result<()> {
        if self.array.is_contiguous() { Ok(()) } else { self.detach() }
    }

    /// Gives the caller's array the cells of the copy that have changed.
    pub fn write_back(&self) -> Result<()> {
        self.original.as_ref().map_or(Ok(()), |original| run(original.len(), || original.take_changes(&self.array)))
    }

    #[inline]
    pub fn check_writable(&self, name: impl Fn() -> String) -> Result<()> {
        if self.is_frozen {
            raise!(exception_frozen_error, "can't modify frozen array {}", name());
        }
        if !self.view().is_writable() {
            refuse!(ReadOnly, "can not modify the read-only array {}: write to a copy of it", name());
        }
        if self.is_stretched() {
            let (name, shape) = (name(), self.array.shape());
            unsupported!("{name} has shape {shape:?}, less than the others: a stretched array cannot be written to");
        }
        Ok(())
    }

    #[inline]
    fn is_stretched(&self) -> bool {
        self.is_walked && self.extents.iter().product::<usize>() > self.array.len()
    }

    /// Whether a kernel can treat the two as one.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let traits = |operand: &Self| {
            (operand.is_scalar, operand.face.is_some(), operand.is_copy(), operand.view().is_writable())
        };
        self.view().is_same_view(other.view())
            && (&self.extents, &self.strides, traits(self)) == (&other.extents, &other.strides, traits(other))
    }

    /// Where its first cell lies in its span.
    pub fn offset(&self) -> i64 {
        let backwards = self.extents.iter().zip(&self.strides).filter(|_| !self.array.is_empty());
        backwards.map(|(&extent, &stride)| (extent as i64 - 1).max(0) * -stride.min(0)).sum()
    }

    #[inline]
    pub fn describe(&self, storage: u32) -> ArrayType {
        let (dtype, is_masked) = (self.array.dtype(), self.array.has_mask());
        ArrayType { dtype, layout: self.layout(), is_masked, is_scalar: self.is_scalar, storage }
    }

    #[inline]
    fn layout(&self) -> Layout {
        let mut run = 1;
        let follows = |(&extent, &stride): (&usize, &i64)| {
            let follows = extent == 1 || stride == run;
            run = run.wrapping_mul(extent as i64);
            follows
        };
        if self.extents.iter().zip(&self.strides).rev().all(follows) || self.extents.contains(&0) {
            return Layout::Contiguous { rank: self.extents.len() };
        }
        let class = |stride: &i64| match stride {
            0 => Stride::Zero,
            1 => Stride::One,
            _ => Stride::Any,
        };
        let repeats_cells = self.is_stretched() || self.array.may_repeat_cells();
        Layout::Strided { strides: self.strides.iter().map(class).collect(), repeats_cells }
    }
}
