//! Passing arrays to compiled code that is not the engine's own.

#![allow(unsafe_code, reason = "an array's buffer changes hands")]

use std::sync::Arc;

use super::Array;
use super::access::check_present;
use crate::graph::Kind;
use crate::{Error, Result};

impl Array {
    /// Lends the row-major bytes of several arrays at once. Each comes with a name for the error of a masked cell.
    ///
    /// Unlike nested calls of [`Self::with_bytes`], it takes the guards in the order that operations do, and so
    /// cannot deadlock with another thread's assignment.
    pub fn with_bytes_of_all<R>(arrays: &[(&str, Self)], read: impl FnOnce(&[&[u8]]) -> R) -> Result<R> {
        let mut loans = Vec::new();
        for (place, (name, array)) in arrays.iter().enumerate() {
            loans.push(Loan { place, name, array: array.contiguous().map_err(|cause| cause.within(name))? });
        }
        loans.sort_by_key(|loan| std::ptr::from_ref(loan.array.root()));
        lend(&loans, vec![&[]; loans.len()], read)
    }

    /// The cells, none of which is masked, for compiled code to update. They are not copied if they are
    /// contiguous, lie in memory that Raido has allocated, and are shared with no other array or expression.
    pub fn into_runtime(mut self) -> Result<raido_runtime::Array> {
        let (cell_bytes, shape) = (self.dtype().bytes(), self.shape().to_vec());
        if self.is_contiguous()
            && !self.is_empty()
            && self.with_bytes(|_, mask| check_present(mask).is_ok())?
            && let Some(node) = Arc::get_mut(&mut self.term)
            && let Kind::Stored(root, layout) = &mut node.kind
            && let Some(buffer) = Arc::get_mut(root).and_then(|root| root.take_buffer())
        {
            // SAFETY: the array's cells lie in its root's buffer, and the root is dropped without being read.
            return Ok(unsafe { buffer.into_array(layout.offset as usize * cell_bytes, cell_bytes, shape) });
        }
        self.with_bytes(|bytes, mask| {
            check_present(mask)?;
            raido_runtime::Array::from_bytes(cell_bytes, shape, bytes).map_err(Error::from)
        })?
    }
}

/// A contiguous array, and its place among those that are lent.
struct Loan<'a> {
    place: usize,
    name: &'a str,
    array: Array,
}

fn lend<R>(remaining: &[Loan], lent: Vec<&[u8]>, read: impl FnOnce(&[&[u8]]) -> R) -> Result<R> {
    let Some((loan, rest)) = remaining.split_first() else { return Ok(read(&lent)) };
    loan.array.with_bytes(|bytes, mask| {
        check_present(mask).map_err(|cause| cause.within(loan.name))?;
        // A new binding, whose slices may be as short-lived as this one.
        let mut lent = lent;
        lent[loan.place] = bytes;
        lend(rest, lent, read)
    })?
}
