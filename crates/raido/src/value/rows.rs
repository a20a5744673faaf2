//! Takes rows out of arrays, and puts them in.

use std::ops::Range;

use raido_ir::{MAX_RANK, ScalarType};

use super::{Value, describe};
use crate::Error;

impl Value {
    pub fn zeros(elem: ScalarType, shape: Vec<usize>) -> Result<Self, Error> {
        Self::fill(elem, shape, |cells| cells.fill(0))
    }

    /// What stands for `()`.
    pub fn unit() -> Result<Self, Error> {
        Self::zeros(ScalarType::Bool, Vec::new())
    }

    /// The array whose first axes are `outer`, from as many rows as those hold, of which there is at least one.
    pub fn stack(outer: &[usize], rows: &[&Self]) -> Result<Self, Error> {
        let (elem, inner) = (rows[0].elem, rows[0].shape());
        rows.iter().try_for_each(|row| row.check_is(elem, inner))?;
        if outer.len() + inner.len() > MAX_RANK {
            return Err(Error::Usage(format!("an array can have at most {MAX_RANK} axes")));
        }
        Self::fill(elem, [outer, inner].concat(), |cells| {
            let targets = cells.chunks_mut(rows[0].bytes().len().max(1));
            targets.zip(rows).for_each(|(target, row)| target.copy_from_slice(row.bytes()));
        })
    }

    /// A copy of what is left after indexing the first axes.
    pub fn row(&self, index: &[i64]) -> Result<Self, Error> {
        let bytes = &self.bytes()[self.bytes_of_row(index)?];
        Self::from_bytes(self.elem, self.shape()[index.len()..].to_vec(), bytes)
    }

    /// The bytes that `row` may be copied over, in cells that no other value shares.
    pub(crate) fn row_like(&mut self, index: &[i64], row: &Self) -> Result<&mut [u8], Error> {
        let range = self.bytes_of_row(index)?;
        row.check_is(self.elem, &self.shape()[index.len()..])?;
        Ok(&mut self.array.bytes_mut()?[range])
    }

    fn check_is(&self, elem: ScalarType, shape: &[usize]) -> Result<(), Error> {
        match (self.elem, self.shape()) == (elem, shape) {
            true => Ok(()),
            false => {
                Err(Error::Usage(format!("an array of {} cannot hold a {}", describe(elem, shape), self.describe())))
            }
        }
    }

    fn bytes_of_row(&self, index: &[i64]) -> Result<Range<usize>, Error> {
        let outer = &self.shape()[..index.len().min(self.shape().len())];
        let is_within = |(&at, &extent): (&i64, &usize)| usize::try_from(at).is_ok_and(|at| at < extent);
        if outer.len() < index.len() || !index.iter().zip(outer).all(is_within) {
            return Err(Error::Usage(format!("the index {index:?} is out of bounds for the shape {outer:?}")));
        }
        let (mut start, mut size) = (0, self.bytes().len());
        for (&at, extent) in index.iter().zip(outer) {
            size /= extent;
            start += at as usize * size;
        }
        Ok(start..start + size)
    }
}
