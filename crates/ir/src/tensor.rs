//! Row-major data held by the host: a program's constants, arguments and results.

use crate::{Scalar, ScalarType, Type};

/// A scalar (no axes) or a row-major array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    elem: ScalarType,
    shape: Vec<usize>,
    /// Whole words, so that the cells of every type are aligned.
    words: Vec<u64>,
}

impl Tensor {
    /// An array of zeros, or `None` where its size overflows or cannot be allocated.
    pub fn zeroed(elem: ScalarType, shape: Vec<usize>) -> Option<Self> {
        let bytes = match shape.contains(&0) {
            true => 0,
            false => shape.iter().try_fold(elem.bytes(), |size, &extent| size.checked_mul(extent))?,
        };
        let words = bytemuck::allocation::try_zeroed_vec(bytes.div_ceil(8)).ok()?;
        Some(Self { elem, shape, words })
    }

    /// An array of one axis.
    pub fn from_cells(elem: ScalarType, cells: &[Scalar]) -> Self {
        let words = vec![0; (cells.len() * elem.bytes()).div_ceil(8)];
        let mut tensor = Self { elem, shape: vec![cells.len()], words };
        for (at, &cell) in cells.iter().enumerate() {
            tensor.set(at, cell);
        }
        tensor
    }

    /// The same cells under a shape that holds as many.
    pub fn reshaped(mut self, shape: Vec<usize>) -> Self {
        let cells = self.len();
        self.shape = shape;
        assert_eq!(self.len(), cells, "a reshape keeps the number of cells");
        self
    }

    pub fn elem(&self) -> ScalarType {
        self.elem
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn ty(&self) -> Type {
        Type::array(self.elem, self.shape.len())
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        if self.is_empty() { 0 } else { self.shape.iter().product() }
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len() * self.elem.bytes()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let size = self.len() * self.elem.bytes();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..size]
    }

    /// The cell at a row-major position.
    pub fn get(&self, at: usize) -> Scalar {
        let size = self.elem.bytes();
        let mut word = [0; 8];
        word[..size].copy_from_slice(&bytemuck::cast_slice(&self.words)[at * size..][..size]);
        Scalar::from_bits(self.elem, u64::from_le_bytes(word))
    }

    pub fn set(&mut self, at: usize, cell: Scalar) {
        debug_assert_eq!(cell.ty(), self.elem);
        let size = self.elem.bytes();
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.words);
        bytes[at * size..][..size].copy_from_slice(&cell.bits().to_le_bytes()[..size]);
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = Scalar> + '_ {
        (0..self.len()).map(|at| self.get(at))
    }
}

impl From<Scalar> for Tensor {
    fn from(cell: Scalar) -> Self {
        Self { elem: cell.ty(), shape: Vec::new(), words: vec![cell.bits()] }
    }
}
