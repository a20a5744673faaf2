//! One operation on a few cells, by the block interpreter's typed loop alone.
//!
//! On such arrays a plan costs several times what the arithmetic does, and more until it is compiled. The bits
//! are the same.

#![allow(unsafe_code, reason = "the loops are typed at run time, and read cells under their roots' guards")]

use std::mem::MaybeUninit;

use raido_eval::block::{GROUP, Stream, kernel, word_of};

use super::Operation;
use crate::graph::{Kind, Node};
use crate::layout::{copied, resolve_index};
use crate::storage::{Guard, Right, Root};
use crate::{Array, DType, Value, plan};

const MOST_CELLS: usize = 4 * GROUP;

/// Room for the cells of any real type.
type Cells = MaybeUninit<[u64; MOST_CELLS]>;

/// An operand of [`Array::apply_tiny`]. An array without axes goes with every cell, as does a number, which
/// takes the arrays' type and cannot be of a wider kind.
#[derive(Clone, Copy)]
pub struct Tiny<'a>(Source<'a>);

#[derive(Clone, Copy)]
enum Source<'a> {
    Cells(&'a Node),
    Number(Value),
}

impl<'a> From<&'a Array> for Tiny<'a> {
    #[inline]
    fn from(array: &'a Array) -> Self {
        Self(Source::Cells(&array.term))
    }
}

impl From<Value> for Tiny<'_> {
    #[inline]
    fn from(number: Value) -> Self {
        Self(Source::Number(number))
    }
}

impl Array {
    /// What [`Expr::apply_exact`](crate::Expr::apply_exact) evaluates to, without the cost of an expression.
    ///
    /// It gives nothing, and no error, unless the operation is a common one that succeeds, and the arrays are
    /// small, contiguous, unmasked, of one real type and shape, and not in use by another thread.
    #[inline]
    pub fn apply_tiny(operation: Operation, operands: &[Tiny<'_>]) -> Option<Self> {
        let model = match *operands {
            [Tiny(Source::Cells(first)), Tiny(Source::Cells(second))] if first.rank() == 0 => second,
            [Tiny(Source::Cells(node))] | [Tiny(Source::Cells(node)), _] | [_, Tiny(Source::Cells(node))] => node,
            _ => return None,
        };
        Task { operation, operands, dtype: model.dtype }.evaluate(model)
    }

    /// Assigns what [`Self::apply_tiny`] would give, if that has this array's type. Otherwise it does nothing.
    #[inline]
    pub fn assign_tiny(&self, operation: Operation, operands: &[Tiny<'_>]) -> Option<()> {
        Task { operation, operands, dtype: self.dtype() }.assign(self)
    }
}

/// The cells of an expression, if it is at most one such operation.
#[inline]
pub(crate) fn evaluate(node: &Node) -> Option<Array> {
    with_task(node, |task| task.evaluate(node))
}

/// The same, written to `target`.
#[inline]
pub(crate) fn assign(target: &Array, source: &Node) -> Option<()> {
    with_task(source, |task| task.assign(target))
}

/// A few stored indices as `i64`s that count from the start of an axis, if they all lie within it.
pub(crate) fn resolved_indices(indices: &Node, extent: usize) -> Option<Array> {
    let length = Some(indices.size()).filter(|length| (1..=GROUP).contains(length) && plan::is_left_to_choose())?;
    let (root, first) = side_by_side(indices)?;
    let (_guard, bytes, mut cells) = (guard(root, Right::Read)?, indices.dtype.bytes(), Cells::uninit());
    // SAFETY: that many cells lie side by side, and are guarded.
    let given = unsafe { std::slice::from_raw_parts(first, length * bytes) };
    for at in 0..length {
        let Value::Int(index) = Value::read(indices.dtype, &given[at * bytes..]) else { return None };
        let index = resolve_index(index.try_into().ok()?, 0, extent).ok()?;
        // SAFETY: there is room for several groups.
        unsafe { cells.as_mut_ptr().cast::<i64>().add(at).write(index) };
    }
    // SAFETY: each has been written.
    Some(unsafe { stored(DType::I64, indices, &cells) })
}

#[inline(always)]
fn with_task<R>(node: &Node, run: impl FnOnce(Task<'_>) -> Option<R>) -> Option<R> {
    let (operation, first, second) = match &node.kind {
        Kind::Map(operation, operands) => match &operands[..] {
            [only] => (*operation, &**only, None),
            [left, right] if left.dtype == right.dtype => (*operation, &**left, Some(&**right)),
            _ => return None,
        },
        _ => (Operation::Cast(node.dtype), node, None),
    };
    let operands = [leaf(first)?, leaf(second.unwrap_or(first))?];
    if node.size() > MOST_CELLS || !plan::is_left_to_choose() {
        return None;
    }
    run(Task { operation, operands: &operands[..1 + usize::from(second.is_some())], dtype: first.dtype })
}

#[inline]
fn leaf(node: &Node) -> Option<Tiny<'_>> {
    match node.kind {
        Kind::Stored(..) => Some(Tiny(Source::Cells(node))),
        Kind::Constant { value, .. } => Some(value.into()),
        _ => None,
    }
}

struct Task<'a> {
    operation: Operation,
    operands: &'a [Tiny<'a>],
    /// That of every operand.
    dtype: DType,
}

impl Task<'_> {
    /// The result has the shape of `model`.
    #[inline]
    fn evaluate(&self, model: &Node) -> Option<Array> {
        let (length, mut cells) = (model.size(), Cells::uninit());
        let dtype = self.compute(&model.shape, length, None, &mut cells)?;
        // SAFETY: these cells have just been computed.
        Some(unsafe { stored(dtype, model, &cells) })
    }

    #[inline]
    fn assign(&self, target: &Array) -> Option<()> {
        let (root, first) = side_by_side(&target.term).filter(|_| target.is_writable())?;
        let length = Some(target.len()).filter(|&length| length <= MOST_CELLS)?;
        let (_guard, mut cells) = (guard(root, Right::Write)?, Cells::uninit());
        let dtype = self.compute(target.shape(), length, Some(root), &mut cells)?;
        // SAFETY: the computed cells are as many as the array's, which lie side by side and are guarded.
        (dtype == target.dtype()).then(|| unsafe { first.copy_from(cells.as_ptr().cast(), length * dtype.bytes()) })
    }

    /// Computes the `length` cells of `shape`, and gives their type. The caller already guards `written`.
    fn compute(&self, shape: &[usize], length: usize, written: Option<&Root>, result: &mut Cells) -> Option<DType> {
        let &Self { operation, operands, dtype } = self;
        let is_alike = |operand: &Tiny| match operand.0 {
            Source::Cells(node) => node.dtype == dtype && (node.rank() == 0 || node.shape.iter().eq(shape)),
            Source::Number(number) => takes(dtype, number),
        };
        if !(1..=MOST_CELLS).contains(&length) || dtype.is_complex() || !operands.iter().all(is_alike) {
            return None;
        }
        let result_type = operation.result_type([dtype; 2].get(..operands.len())?)?;
        let (run, bytes) = (kernel(operation.prim(dtype.part())?, dtype.part())?, dtype.bytes());
        let groups = length.div_ceil(GROUP);
        let (mut copies, mut guards) = ([Cells::uninit(); 2], [None, None]);
        let mut streams = [Stream { start: std::ptr::null(), advance: 0 }; 3];
        for (at, operand) in operands.iter().enumerate() {
            let (copy, mut cell) = (copies[at].as_mut_ptr().cast::<u8>(), [0; 8]);
            let source = match operand.0 {
                Source::Number(number) => {
                    number.write(dtype, &mut cell);
                    None
                }
                Source::Cells(node) => {
                    let (root, first) = side_by_side(node)?;
                    if !written.is_some_and(|written| std::ptr::eq(written, root)) {
                        guards[at] = Some(guard(root, Right::Read)?);
                    }
                    // SAFETY: the array has a first cell, which is guarded.
                    cell = unsafe { first_cell(first, bytes) };
                    (node.rank() > 0).then_some(first)
                }
            };
            // SAFETY: the copy has room for whole groups, and the source has `length` cells.
            unsafe {
                // The last group is padded with a cell that is there, or is all of a uniform operand.
                let last = source.map_or(0, |_| groups - 1);
                copy.add(last * GROUP * bytes)
                    .cast::<[u64; GROUP]>()
                    .write([word_of(u64::from_le_bytes(cell), bytes); GROUP]);
                source.inspect(|&first| copy.copy_from_nonoverlapping(first, length * bytes));
            }
            streams[at] = Stream { start: copy, advance: source.map_or(0, |_| GROUP * bytes) };
        }
        if operation.can_fail(dtype) {
            let Stream { start, advance } = streams[operands.len() - 1];
            let count = if advance == 0 { 1 } else { length };
            // SAFETY: that many cells have been copied.
            let divisors = unsafe { std::slice::from_raw_parts(start, count * bytes) };
            divisors.chunks_exact(bytes).all(|divisor| divisor.iter().any(|&byte| byte != 0)).then_some(())?;
        }
        // SAFETY: the loop is for this type, and each stream and the result have room for that many groups.
        unsafe { run(result.as_mut_ptr().cast(), &streams, groups) };
        Some(result_type)
    }
}

/// The root and the first of some stored cells, if they lie in row-major order without gaps.
#[inline]
fn side_by_side(node: &Node) -> Option<(&Root, *mut u8)> {
    let Kind::Stored(root, layout) = &node.kind else { return None };
    layout.is_row_major(&node.shape).then(|| (&**root, root.cell(layout.offset)))
}

#[inline]
fn guard(root: &Root, right: Right) -> Option<Guard<'_>> {
    root.try_lock(right).filter(|_| root.mask().is_none())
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

/// A cell's bytes, and then zeros. A copy of a length that is not constant would be a call, and stall the next load.
///
/// # Safety
/// There is a cell of `bytes` at `first`.
#[inline]
unsafe fn first_cell(first: *const u8, bytes: usize) -> [u8; 8] {
    // SAFETY: the caller's promise, and cells are aligned.
    u64::to_le_bytes(unsafe {
        match bytes {
            1 => first.read().into(),
            2 => first.cast::<u16>().read().into(),
            4 => first.cast::<u32>().read().into(),
            _ => first.cast::<u64>().read(),
        }
    })
}

/// An array with the shape of `model`.
///
/// # Safety
/// As many of the cells are valid as that shape has.
#[inline]
unsafe fn stored(dtype: DType, model: &Node, cells: &Cells) -> Array {
    let length = model.size();
    // SAFETY: the caller's promise, and each has room for its cells.
    let root = unsafe {
        match length * dtype.bytes() {
            ..=32 => boxed::<4>(dtype, length, cells),
            33..=128 => boxed::<16>(dtype, length, cells),
            129..=384 => boxed::<48>(dtype, length, cells),
            _ => boxed::<MOST_CELLS>(dtype, length, cells),
        }
    };
    Array::of_root(root, copied(&model.shape))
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
