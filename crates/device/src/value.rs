//! The arguments and results of a call: scalars, and strided views of cells.

use std::sync::Arc;

use raido_ir::{Scalar, ScalarType};
use smallvec::SmallVec;

use crate::Cells;

pub(crate) type Axes = SmallVec<[i64; 3]>;

/// Where an array's cells lie, counted in cells. The offset and strides of an empty one mean nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub offset: i64,
    pub extents: Axes,
    pub strides: Axes,
}

impl Layout {
    #[inline]
    pub fn row_major(extents: impl IntoIterator<Item = i64>) -> Self {
        let mut axes = Axes::new();
        // For a few axes, pushing is quicker than collecting.
        extents.into_iter().for_each(|extent| axes.push(extent));
        let mut strides = Axes::from_slice(&axes);
        let extents = axes;
        let mut size = 1_i64;
        for stride in strides.iter_mut().rev() {
            (*stride, size) = (size, size.wrapping_mul(*stride));
        }
        Self { offset: 0, extents, strides }
    }

    /// The number of cells, unless it overflows or an extent is negative.
    #[inline]
    pub fn size(&self) -> Option<usize> {
        match self.extents.contains(&0) {
            true => Some(0),
            false => self.extents.iter().try_fold(1_usize, |size, &extent| size.checked_mul(extent.try_into().ok()?)),
        }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.extents.iter().map(|&extent| extent as usize).collect()
    }

    /// Whether its cells are consecutive and in row-major order.
    #[inline]
    pub(crate) fn is_dense(&self) -> bool {
        let mut long_axes = self.extents.iter().zip(&self.strides).rev().filter(|&(&extent, _)| extent != 1);
        let follows = |size: i64, (&extent, &stride)| size.checked_mul(extent).filter(|_| stride == size);
        long_axes.try_fold(1, follows).is_some()
    }

    #[inline]
    pub(crate) fn position(&self, indices: impl Iterator<Item = i64>) -> i64 {
        let step = |position: i64, (index, &stride): (i64, &i64)| position.wrapping_add(index.wrapping_mul(stride));
        indices.zip(&self.strides).fold(self.offset, step)
    }

    /// The axis along which the cells lie closest without repeating.
    pub(crate) fn fastest_axis(&self) -> usize {
        let walked = (0..self.extents.len()).rev().filter(|&axis| self.extents[axis] > 1 && self.strides[axis] != 0);
        walked.min_by_key(|&axis| self.strides[axis].unsigned_abs()).unwrap_or(self.extents.len() - 1)
    }

    /// With its first two axes joined, if one stride can walk them both.
    pub(crate) fn flattened(&self) -> Option<Self> {
        let [outer, inner] = *self.extents.first_chunk()?;
        let [outer_stride, inner_stride] = *self.strides.first_chunk()?;
        let stride = if inner == 1 { outer_stride } else { inner_stride };
        if outer > 1 && self.size() != Some(0) && outer_stride != stride.wrapping_mul(inner) {
            return None;
        }
        let mut extents = Axes::from_slice(&self.extents[1..]);
        let mut strides = Axes::from_slice(&self.strides[1..]);
        (extents[0], strides[0]) = (outer.checked_mul(inner)?, stride);
        Some(Self { offset: self.offset, extents, strides })
    }
}

/// An array of at least one axis.
#[derive(Clone)]
pub struct View {
    pub cells: Arc<Cells>,
    pub elem: ScalarType,
    pub layout: Layout,
}

#[derive(Clone)]
pub enum Value {
    Scalar(Scalar),
    Array(View),
}

impl Value {
    /// A row-major array that is the whole of its cells.
    #[inline]
    pub fn dense(cells: Arc<Cells>, elem: ScalarType, shape: &[usize]) -> Self {
        Self::Array(View { cells, elem, layout: Layout::row_major(shape.iter().map(|&extent| extent as i64)) })
    }

    /// The scalar whose little-endian bytes these are.
    pub fn scalar(elem: ScalarType, bytes: &[u8]) -> Self {
        Self::Scalar(scalar_of(elem, bytes))
    }
}

pub(crate) fn scalar_of(elem: ScalarType, bytes: &[u8]) -> Scalar {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    Scalar::from_bits(elem, u64::from_le_bytes(word))
}
