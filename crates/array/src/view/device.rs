//! Finds the true cells of a selector on a GPU, of which the host reads only the count.

#![allow(unsafe_code, reason = "the program trusts its operand's type")]

use raido_device::Device;

use crate::device::StandardProgram;
use crate::{Array, Result};

const TEXT: &str = "entry fn true_positions(truths: []bool) {
  size = dim(truths, 0)
  ends = par i < size -> store { yield scan(i64(truths[i])) commutative(0) add }
  room: []i64 = blank(ends[sub(size, 1)])
  positions = par i < size -> found = accumulate(room) {
    emit(found[select(truths[i], sub(ends[i], 1), -1)], i)
  }
  yield positions
}";

static TRUE_POSITIONS: StandardProgram = StandardProgram::new(|_| raido_ir::parse(TEXT).expect("the text is valid"));

/// `truths` are booleans, and there is at least one.
pub(super) fn true_positions(device: Device, truths: &Array) -> Result<Array> {
    // SAFETY: those are what the program takes.
    Ok(unsafe { TRUE_POSITIONS.call(device, &[&truths.flatten()?]) }?.remove(0))
}
