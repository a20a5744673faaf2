//! Passing arrays to compiled code that is not the engine's own.

#![allow(unsafe_code, reason = "an array's buffer changes hands")]

use std::sync::Arc;

use super::Array;
use crate::Result;
use crate::graph::Kind;

/// An array's row-major bytes, and its mask.
pub type Loan<'a> = (&'a [u8], Option<&'a [bool]>);

impl Array {
    /// [`Self::with_bytes`] for several arrays at once. Unlike nested calls of that, it takes the guards in
    /// the order that operations do, and so cannot deadlock with another thread's assignment.
    pub fn with_bytes_of_all<R>(arrays: &[Self], read: impl FnOnce(&[Loan]) -> R) -> Result<R> {
        let arrays = arrays.iter().map(Self::contiguous).collect::<Result<Vec<_>>>()?;
        let mut order: Vec<_> = arrays.iter().enumerate().collect();
        order.sort_by_key(|(_, array)| std::ptr::from_ref(array.root()));
        lend(&order, vec![(&[], None); arrays.len()], read)
    }

    /// The values, for compiled code to update. They are not copied if they are contiguous, lie in memory
    /// that Raido has allocated, and are shared with no other array or expression.
    pub fn into_runtime(mut self) -> Result<raido_runtime::Array> {
        let (cell_bytes, shape) = (self.dtype().bytes(), self.shape().to_vec());
        if self.is_contiguous()
            && !self.is_empty()
            && let Some(node) = Arc::get_mut(&mut self.term)
            && let Kind::Stored(root, layout) = &mut node.kind
            && let Some(buffer) = Arc::get_mut(root).and_then(|root| root.take_buffer())
        {
            // SAFETY: the array's cells lie in its root's buffer, and the root is dropped without being read.
            return Ok(unsafe { buffer.into_array(layout.offset as usize * cell_bytes, cell_bytes, shape) });
        }
        Ok(self.with_bytes(|bytes, _| raido_runtime::Array::from_bytes(cell_bytes, shape, bytes))??)
    }
}

/// Fills in the loan of each remaining array, at the place that comes with it.
fn lend<R>(remaining: &[(usize, &Array)], loans: Vec<Loan>, read: impl FnOnce(&[Loan]) -> R) -> Result<R> {
    let Some((&(place, array), rest)) = remaining.split_first() else { return Ok(read(&loans)) };
    array.with_bytes(|bytes, mask| {
        // A new binding, whose loans may be as short as this one.
        let mut loans = loans;
        loans[place] = (bytes, mask);
        lend(rest, loans, read)
    })?
}
