//! One operation on a few cells, by the block interpreter's typed loop alone.
//!
//! On such arrays a graph and a plan cost several times what the arithmetic does. The bits are the same.

#![allow(unsafe_code, reason = "the loops are typed at run time, and read cells under their roots' guards")]

use std::mem::MaybeUninit;

use raido_eval::block::{GROUP, Stream, kernel};
use raido_ir::Prim;

use super::Operation;
use crate::graph::Kind;
use crate::layout::copied;
use crate::storage::{Guard, Right, Root};
use crate::{Array, DType, Value};

const MOST_CELLS: usize = 4 * GROUP;

/// Room for the cells of any real type.
type Cells = MaybeUninit<[u64; MOST_CELLS]>;

/// An operand of [`Array::apply_tiny`].
#[derive(Clone, Copy)]
pub enum Tiny<'a> {
    /// One without axes goes with every cell.
    Array(&'a Array),
    /// It takes the arrays' type, and cannot be of a wider kind.
    Number(Value),
}

impl Array {
    /// What [`Expr::apply_exact`](crate::Expr::apply_exact) evaluates to, at a fraction of the cost.
    ///
    /// It gives nothing, and no error, unless the operation is a common one that succeeds, and the arrays are
    /// small, contiguous, unmasked, of one real type and shape, and not in use by another thread.
    #[inline]
    pub fn apply_tiny(operation: Operation, operands: &[Tiny<'_>]) -> Option<Self> {
        let (model, mut cells) = (model(operands)?, Cells::uninit());
        let dtype = compute(operation, operands, model, None, &mut cells)?;
        // SAFETY: these cells have just been computed.
        let root = unsafe {
            match model.len() * dtype.bytes() {
                ..=128 => boxed::<16>(dtype, model.len(), &cells),
                129..=384 => boxed::<48>(dtype, model.len(), &cells),
                _ => boxed::<MOST_CELLS>(dtype, model.len(), &cells),
            }
        };
        Some(Self::of_root(root, copied(model.shape())))
    }

    /// Assigns what [`Self::apply_tiny`] would give, if that has this array's type. Otherwise it does nothing.
    #[inline]
    pub fn assign_tiny(&self, operation: Operation, operands: &[Tiny<'_>]) -> Option<()> {
        let (root, first) = self.tiny_cells().filter(|_| self.is_writable() && operands.len() <= 2)?;
        let (_guard, mut cells) = (guard(root, Right::Write)?, Cells::uninit());
        let dtype = compute(operation, operands, self, Some(root), &mut cells)?;
        // SAFETY: the computed cells are as many as the array's, which lie side by side and are guarded.
        (dtype == self.dtype()).then(|| unsafe { first.copy_from(cells.as_ptr().cast(), self.len() * dtype.bytes()) })
    }

    #[inline]
    fn tiny_cells(&self) -> Option<(&Root, *mut u8)> {
        let Kind::Stored(root, layout) = &self.term.kind else { return None };
        let mut size = 1;
        for (&extent, &stride) in self.shape().iter().zip(&layout.strides).rev() {
            size = (extent == 1 || stride == size as i64).then(|| size * extent)?;
        }
        (1..=MOST_CELLS).contains(&size).then(|| (&**root, root.cell(layout.offset)))
    }
}

/// The array whose type and shape the others have to share.
#[inline]
fn model<'a>(operands: &[Tiny<'a>]) -> Option<&'a Array> {
    match *operands {
        [Tiny::Array(first), Tiny::Array(second)] if first.rank() == 0 => Some(second),
        [Tiny::Array(array)] | [Tiny::Array(array), _] | [_, Tiny::Array(array)] => Some(array),
        _ => None,
    }
    .filter(|array| array.len() <= MOST_CELLS)
}

#[inline]
fn guard(root: &Root, right: Right) -> Option<Guard<'_>> {
    root.try_lock(right).filter(|_| root.mask().is_none())
}

#[inline]
fn prim(operation: Operation, dtype: DType) -> Option<Prim> {
    match operation {
        Operation::FloorDivide if dtype.is_integer() => Some(Prim::Div),
        Operation::Modulo if dtype.is_integer() => Some(Prim::Mod),
        Operation::Abs if dtype.is_float() || dtype.is_signed() => Some(Prim::Abs),
        Operation::Cast(to) if to == dtype || to.is_float() => Some(Prim::Convert(to.part())),
        _ => operation.prim(),
    }
}

/// Computes the result of one or two operands, and gives its type. The caller already guards `written`.
fn compute(
    operation: Operation,
    operands: &[Tiny<'_>],
    model: &Array,
    written: Option<&Root>,
    result: &mut Cells,
) -> Option<DType> {
    let (dtype, length) = (Some(model.dtype()).filter(|dtype| !dtype.is_complex())?, model.len());
    let result_type = operation.result_type(&[dtype; 2][..operands.len()])?;
    let (run, bytes) = (kernel(prim(operation, dtype)?, dtype.part())?, dtype.bytes());
    let groups = length.div_ceil(GROUP);
    let (mut copies, mut guards) = ([Cells::uninit(); 2], [None, None]);
    let mut streams = [Stream { start: std::ptr::null(), advance: 0 }; 3];
    for (at, operand) in operands.iter().enumerate() {
        let (copy, mut cell) = (copies[at].as_mut_ptr().cast::<u8>(), [0; 8]);
        let source = match *operand {
            Tiny::Number(number) => {
                takes(dtype, number).then(|| number.write(dtype, &mut cell))?;
                None
            }
            Tiny::Array(array) => {
                let is_alike = array.dtype() == dtype && (array.rank() == 0 || array.shape().iter().eq(model.shape()));
                let (root, first) = array.tiny_cells().filter(|_| is_alike)?;
                if !written.is_some_and(|written| std::ptr::eq(written, root)) {
                    guards[at] = Some(guard(root, Right::Read)?);
                }
                // SAFETY: the array has a first cell, which is guarded.
                unsafe { cell.as_mut_ptr().copy_from(first, bytes) };
                (array.rank() > 0).then_some(first)
            }
        };
        // SAFETY: the copy has room for whole groups, and the source has `length` cells.
        unsafe {
            // The last group is padded with a cell that is there, or is all of a uniform operand.
            let last = source.map_or(0, |_| groups - 1);
            copy.add(last * GROUP * bytes).cast::<[u64; GROUP]>().write([repeated(cell, bytes); GROUP]);
            source.inspect(|&first| copy.copy_from_nonoverlapping(first, length * bytes));
        }
        streams[at] = Stream { start: copy, advance: source.map_or(0, |_| GROUP * bytes) };
    }
    if operation.can_fail(dtype) {
        let Stream { start, advance } = streams[operands.len() - 1];
        // SAFETY: that many cells have been copied.
        let divisors = unsafe { std::slice::from_raw_parts(start, if advance == 0 { bytes } else { length * bytes }) };
        divisors.chunks_exact(bytes).all(|divisor| divisor.iter().any(|&byte| byte != 0)).then_some(())?;
    }
    // SAFETY: the loop is for this type, and each stream and the result have room for that many groups.
    unsafe { run(result.as_mut_ptr().cast(), &streams, groups) };
    Some(result_type)
}

#[inline]
fn takes(dtype: DType, number: Value) -> bool {
    match number {
        Value::Bool(_) => dtype == DType::Bool,
        Value::Int(_) => dtype.is_float() || dtype.is_integer() && number.fits(dtype),
        Value::Float(_) => dtype.is_float(),
        Value::Masked | Value::Complex(_) => false,
    }
}

/// A word that is filled with a cell of `bytes`.
#[inline]
fn repeated(cell: [u8; 8], bytes: usize) -> u64 {
    const ONES: [u64; 4] = [0x0101_0101_0101_0101, 0x0001_0001_0001_0001, 0x0000_0001_0000_0001, 1];
    u64::from_le_bytes(cell) * ONES[bytes.trailing_zeros() as usize]
}

/// A root in one allocation of `WORDS`, without the header and the margins of the runtime's buffers.
///
/// # Safety
/// The first `length` of the cells are valid, and fit.
#[inline]
unsafe fn boxed<const WORDS: usize>(dtype: DType, length: usize, cells: &Cells) -> Root {
    let keeper = Box::into_raw(Box::new(MaybeUninit::<[u64; WORDS]>::uninit()));
    // SAFETY: the box is new, and the caller vouches for the cells.
    unsafe {
        keeper.copy_from_nonoverlapping(cells.as_ptr().cast(), 1);
        Root::foreign(dtype, length, keeper.cast(), Box::from_raw(keeper))
    }
}
