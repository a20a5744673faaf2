//! Gives the arrays of an implied loop one shape, and as few axes as their layouts allow.

use raido_ruby_base::{Result, raise, refuse};

use crate::captures::Captures;
use crate::error::unsupported;
use crate::operand::{Operand, Shape, copied};

/// The shape that the walked arrays stretch to. With none but scalars it has no axes.
#[inline]
pub fn common_shape(captures: &Captures) -> Result<Shape> {
    let mut walked = captures.arrays().filter(|(_, operand)| operand.is_walked);
    let Some((_, first)) = walked.next() else {
        unsupported!(
            "the block reaches no array to walk, so nothing says how many cells there are: `jit_for` takes a count"
        );
    };
    let (mut shape, mut gains_axes) = (copied(first.array.shape()), first.gains_axes());
    for (id, operand) in walked {
        let other = operand.array.shape();
        gains_axes |= operand.gains_axes();
        if shape.iter().eq(other) {
            continue;
        }
        let ranks_fit = gains_axes || shape.len() == other.len() || shape.is_empty() || other.is_empty();
        // The classes are those of CArray's operators and of its `broadcast_to`.
        let clash = || format!("the shape {other:?} of {} does not broadcast with {shape:?}", captures.name(id));
        if !ranks_fit {
            refuse!(Shape, "{}: give it as many axes, as `v[:_, nil]` does", clash());
        }
        if shape.iter().rev().zip(other.iter().rev()).any(|(&a, &b)| a != b && a != 1 && b != 1) {
            raise!(exception_runtime_error, "{}: only an extent of one stretches", clash());
        }
        shape.insert_from_slice(0, &other[..other.len().saturating_sub(shape.len())]);
        for (extent, &wanted) in shape.iter_mut().rev().zip(other.iter().rev()).filter(|(extent, _)| **extent == 1) {
            *extent = wanted;
        }
    }
    if shape.iter().try_fold(1i64, |size, &extent| size.checked_mul(extent.max(1) as i64)).is_none() {
        refuse!(Memory, "the size of shape {shape:?} overflows");
    }
    Ok(shape)
}

/// Stretches an operand, whose own shape fits, to `shape`.
#[inline]
pub fn stretch(operand: &mut Operand, shape: &[usize]) {
    if operand.extents.iter().eq(shape) {
        return;
    }
    operand.restore_axes();
    let gained = shape.len() - operand.extents.len();
    let own = operand.extents.iter().zip(&operand.strides);
    let own = own.map(|(&extent, &stride)| if extent == 1 { 0 } else { stride });
    operand.strides = std::iter::repeat_n(0, gained).chain(own).collect();
    operand.extents = copied(shape);
}

/// Stretches the walked arrays to `shape`, and joins the axes that all of them can walk as one. Gives the extents.
#[inline]
pub fn flatten(captures: &mut Captures, shape: &[usize]) -> Shape {
    let mut extents = copied(if shape.is_empty() { &[1] } else { shape });
    captures.walked().for_each(|operand| stretch(operand, &extents));
    for inner in (1..extents.len()).rev() {
        let outer = inner - 1;
        let runs_on = |operand: &mut Operand| {
            operand.strides[outer] == operand.strides[inner].wrapping_mul(extents[inner] as i64)
        };
        let dropped = match extents[inner] {
            1 => inner,
            _ if extents[outer] == 1 || captures.walked().all(runs_on) => outer,
            _ => continue,
        };
        let inner_extent = extents.remove(inner);
        extents[outer] *= inner_extent;
        for operand in captures.walked() {
            operand.strides.remove(dropped);
            operand.extents.clone_from(&extents);
        }
    }
    extents
}
