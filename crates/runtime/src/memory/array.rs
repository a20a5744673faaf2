//! The host's handle on an argument or a result.

use std::sync::Arc;

use super::Block;
use crate::Failure;

/// A scalar (no axes) or a row-major array, in memory that generated code can take over.
/// Clones share their cells.
#[derive(Clone)]
pub struct Array {
    pub(crate) block: Arc<Block>,
    /// Where the first cell lies among the block's.
    pub(crate) offset: usize,
    pub(crate) cell_bytes: usize,
    pub(crate) shape: Vec<usize>,
}

impl Array {
    /// The size of the cells of an array, unless it overflows.
    pub fn size_of(cell_bytes: usize, shape: &[usize]) -> Option<usize> {
        match shape.contains(&0) {
            true => Some(0),
            false => shape.iter().try_fold(cell_bytes, |size, &extent| size.checked_mul(extent)),
        }
    }

    /// An array whose cells `fill` writes. They arrive with unspecified contents, and those of a
    /// large array cost no memory until they are written.
    pub fn build<E: From<Failure>>(
        cell_bytes: usize,
        shape: Vec<usize>,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let size = Self::size_of(cell_bytes, &shape).ok_or_else(|| Failure::out_of_memory(None))?;
        let block = Block::for_host(size).ok_or_else(|| Failure::out_of_memory(Some(size)))?;
        // SAFETY: the block is ours alone, and holds `size` initialised bytes.
        fill(unsafe { std::slice::from_raw_parts_mut(block.cells(), size) })?;
        Ok(Self { block: Arc::new(block), offset: 0, cell_bytes, shape })
    }

    /// A copy of `bytes`, which holds exactly the cells of `shape`.
    pub fn from_bytes(cell_bytes: usize, shape: Vec<usize>, bytes: &[u8]) -> Result<Self, Failure> {
        Self::build(cell_bytes, shape, |cells| {
            cells.copy_from_slice(bytes);
            Ok(())
        })
    }

    /// An equal array that shares its cells with no other.
    pub fn duplicate(&self) -> Result<Self, Failure> {
        Self::from_bytes(self.cell_bytes, self.shape.clone(), self.bytes())
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        match Self::size_of(self.cell_bytes, &self.shape) {
            Some(0) | None => &[],
            // SAFETY: the cells lie in the block, and nothing writes a block that an array holds.
            Some(size) => unsafe { std::slice::from_raw_parts(self.cells(), size) },
        }
    }

    /// The cells, which are copied first if another array shares them.
    pub fn bytes_mut(&mut self) -> Result<&mut [u8], Failure> {
        if Arc::get_mut(&mut self.block).is_none() {
            *self = self.duplicate()?;
        }
        match self.bytes().len() {
            0 => Ok(&mut []),
            // SAFETY: the cells lie in the block, which this array alone holds.
            size => Ok(unsafe { std::slice::from_raw_parts_mut(self.cells(), size) }),
        }
    }

    pub(crate) fn cells(&self) -> *mut u8 {
        self.block.cells().wrapping_add(self.offset)
    }
}
