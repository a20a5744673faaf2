//! Matrix products and Einstein sums.

mod contraction;
mod device;
mod einsum;
mod library;
mod subscripts;

pub use einsum::einsum;

use crate::error::refuse;
use crate::layout::{Shape, broadcast};
use crate::{Array, Complex32, Complex64, DType, Expr, Over, Result};

shared_methods! {
    /// The matrix product over the last two axes, with the axes before them broadcast. A vector is a row
    /// on the left and a column on the right, and that axis is dropped from the result.
    ///
    /// Types promote as for `*`. Integers wrap, and 16-bit floats accumulate in `f32`. Terms with a
    /// masked factor are skipped, and a cell with no other is masked. Floats go through a library that fuses
    /// and groups its operations as suits the machine, so their last bits may differ from another's.
    pub fn matmul(&self, right: impl Into<Expr>) -> Result<Array> {
        matmul(&self.lazy(), &right.into())
    }
}

fn matmul(left: &Expr, right: &Expr) -> Result<Array> {
    let (left_shape, right_shape) = (left.shape()?, right.shape()?);
    let (left_batch, rows, depth) = match left_shape {
        [batch @ .., rows, depth] => (batch, Some(*rows), Some(depth)),
        vector => (&[][..], None, vector.first()),
    };
    let (right_batch, right_depth, columns) = match right_shape {
        [batch @ .., depth, columns] => (batch, Some(depth), Some(*columns)),
        vector => (&[][..], vector.first(), None),
    };
    let mut batch = Shape::from(left_batch);
    if depth.is_none() || depth != right_depth || broadcast(&mut batch, right_batch).is_err() {
        refuse!(Shape, "shapes {left_shape:?} and {right_shape:?} have no matrix product");
    }
    let dtype = left.dtype()?.promote(right.dtype()?);
    let left = if rows.is_some() { left.clone() } else { left.insert_axis(0) };
    let right = if columns.is_some() { right.clone() } else { right.insert_axis(1) };
    // A GPU multiplies 16-bit floats as they are. A dot product is a sum like any other.
    let is_dot = rows.unwrap_or(1) == 1 && columns.unwrap_or(1) == 1;
    let product = match left.device().or(right.device()).filter(|_| !is_dot) {
        Some(device) => device::multiply(device, left.cast(dtype).stored()?, right.cast(dtype).stored()?, &batch)?,
        None => multiply(left.cast(dtype.working()), right.cast(dtype.working()), &batch)?,
    };
    batch.extend(rows.into_iter().chain(columns));
    product.cast(dtype)?.contiguous()?.reshape(batch)
}

/// The product of two stacks of matrices of one type, whose leading axes broadcast to `batch`.
fn multiply(left: Expr, right: Expr, batch: &[usize]) -> Result<Array> {
    let side = |matrices: &Expr, from_end: usize| matrices.shape().map(|shape| shape[shape.len() - from_end]);
    let (rows, depth, columns) = (side(&left, 2)?, side(&left, 1)?, side(&right, 1)?);
    // A dot product reads each cell once, so it fuses with its operands as any sum does.
    if rows == 1 && columns == 1 {
        return total(&(left * right.swap_axes(-1, -2)), Over::axes(-1).keep_axes()).eval();
    }
    let (left, right) = (left.stored()?, right.stored()?);
    if !left.dtype().is_inexact() || [&left, &right].iter().any(|operand| operand.has_mask() || operand.is_empty()) {
        return summed(left.lazy(), right.lazy());
    }
    let (left, right) = (
        left.broadcast_to([batch, &[rows, depth]].concat())?,
        right.broadcast_to([batch, &[depth, columns]].concat())?,
    );
    crate::device::beside([&left.term], || match left.dtype() {
        DType::F32 => library::multiply(&left, &right, 1_f32),
        DType::F64 => library::multiply(&left, &right, 1_f64),
        DType::Complex64 => library::multiply(&left, &right, Complex32::ONE),
        _ => library::multiply(&left, &right, Complex64::ONE),
    })
}

/// The same product as a reduction, which serves for every type, and for masks.
fn summed(left: Expr, right: Expr) -> Result<Array> {
    total(&(left.insert_axis(-1) * right.insert_axis(-3)), Over::axes(-2)).eval()
}

/// A sum that keeps its type.
fn total(terms: &Expr, over: Over) -> Expr {
    match terms.dtype() {
        Ok(DType::Bool) | Err(_) => terms.any(over),
        Ok(dtype) => terms.sum(over.accumulate_in(dtype)),
    }
}
