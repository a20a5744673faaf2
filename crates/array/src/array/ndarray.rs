//! Conversions to and from the arrays of the `ndarray` crate, which have no masks.

#![allow(unsafe_code, reason = "an owned array's cells are taken over where they lie")]

use ndarray::{ArrayD, ArrayViewD, Dimension};

use super::access::check_present;
use super::{Array, Foreign};
use crate::{Element, Error, ErrorKind, Result};

/// Takes over the cells without a copy, whatever their strides.
impl<T: Element, D: Dimension> TryFrom<ndarray::Array<T, D>> for Array {
    type Error = Error;

    fn try_from(array: ndarray::Array<T, D>) -> Result<Self> {
        let (shape, strides) = (&array.shape().to_vec(), &array.strides().to_vec());
        let (mut cells, offset) = array.into_raw_vec_and_offset();
        let first = cells.as_mut_ptr().wrapping_add(offset.unwrap_or(0)).cast();
        let foreign = Foreign { dtype: T::DTYPE, first, shape, strides, writable: true, owner: Box::new(cells) };
        // SAFETY: the cells lie in the vector, which nothing else can reach, and moving it does not move them.
        unsafe { Self::from_foreign(foreign) }
    }
}

impl Array {
    /// Lends the cells as [`Self::with_cells`] does. They are of type `T`, and none is masked.
    pub fn with_ndarray<T: Element, R>(&self, read: impl FnOnce(ArrayViewD<T>) -> R) -> Result<R> {
        self.with_cells(|cells, mask| {
            check_present(mask)?;
            ArrayViewD::from_shape(self.shape(), cells).map(read).map_err(too_large)
        })?
    }

    /// A copy of the cells. They are of type `T`, and none is masked.
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(self.shape(), self.to_vec()?).map_err(too_large)
    }
}

fn too_large(cause: ndarray::ShapeError) -> Error {
    Error::new(ErrorKind::Shape, format!("ndarray refuses the shape: {cause}"))
}
