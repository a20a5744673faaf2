//! Sorting on a GPU: cells become unsigned keys, which a stable sort orders one column at a time.

#![allow(unsafe_code, reason = "the sort trusts its operand's type")]

use raido_device::Device;
use raido_gpu::Sorted;
use raido_ir::{Operand, Prim, Scalar, ScalarType};

use super::keys::Comparison;
use crate::device::StandardProgram;
use crate::ops::lanes;
use crate::{Array, Cell, CellFunction, Code, DType, Emit, Expr, Result};

/// Lanes up to this length are sorted by counting, which for each key takes work in proportion to the length.
const SHORT_LANE: usize = 1024;

/// Sorts keys along one axis: in lanes of that `length` if they are short, and otherwise as a whole.
fn sort(device: Device, keys: Expr, length: usize, wanted: Sorted) -> Result<Array> {
    static WHOLE: [StandardProgram; 2] = [
        StandardProgram::new(|key| raido_gpu::sort(key.part(), Sorted::Keys)),
        StandardProgram::new(|key| raido_gpu::sort(key.part(), Sorted::Places)),
    ];
    static BY_LANES: [StandardProgram; 2] = [
        StandardProgram::new(|key| raido_gpu::sort_rows(key.part(), Sorted::Keys)),
        StandardProgram::new(|key| raido_gpu::sort_rows(key.part(), Sorted::Places)),
    ];
    let keys = keys.eval()?;
    let (programs, keys) = match length <= SHORT_LANE {
        true => (&BY_LANES, keys.reshape([keys.len() / length, length])?),
        false => (&WHOLE, keys),
    };
    // SAFETY: the keys are 32-bit or 64-bit unsigned integers, with the program's number of axes.
    Ok(unsafe { programs[wanted as usize].call(device, &[&keys]) }?.remove(0))
}

/// The type that a real one's cells are widened to, and that of their keys.
fn widths(dtype: DType) -> (DType, DType) {
    match dtype {
        DType::F64 | DType::I64 | DType::U64 => (dtype, DType::U64),
        _ if dtype.is_float() => (DType::F32, DType::U32),
        _ => (if dtype.part().is_signed() { DType::I32 } else { DType::U32 }, DType::U32),
    }
}

/// Gives the bits that, inverted, turn a cell into its key or back: the top one of a signed type, and all those of a
/// negative float.
fn flips(code: &mut Code, ty: ScalarType, is_negative: impl FnOnce(&mut Code, Operand) -> Operand) -> Operand {
    let bits = |bits| Operand::Const(Scalar::from_bits(widths(ty.into()).1.part(), bits));
    let top = bits(1 << (ty.bits() - 1));
    if !ty.is_float() {
        return if ty.is_signed() { top } else { bits(0) };
    }
    let is_negative = is_negative(code, top);
    code.prim(Prim::Select, &[is_negative, bits(u64::MAX), top])
}

fn reinterpret(code: &mut Code, value: Operand, to: ScalarType) -> Operand {
    if to.is_float() || code.type_of(value).elem.is_float() {
        code.prim(Prim::Bitcast(to), &[value])
    } else {
        code.convert(value, to)
    }
}

/// Flipping leaves the negative NaNs at the bottom. Subtracting their number wraps them round to the top.
fn negative_nans(dtype: DType) -> Operand {
    let count = match dtype {
        DType::F32 => (1 << (f32::MANTISSA_DIGITS - 1)) - 1,
        DType::F64 => (1 << (f64::MANTISSA_DIGITS - 1)) - 1,
        _ => 0,
    };
    Operand::Const(Scalar::from_bits(widths(dtype).1.part(), count))
}

static ENCODE: CellFunction = CellFunction {
    name: "sort_key",
    emit: |code, operands| {
        let (cell, key_type) = (operands[0], widths(operands[0].dtype).1);
        let bits = reinterpret(code, cell.re, key_type.part());
        let flips = flips(code, cell.dtype.part(), |code, top| code.prim(Prim::Le, &[top, bits]));
        let flipped = code.prim(Prim::Xor, &[bits, flips]);
        Cell::new(key_type, &[code.minus(flipped, negative_nans(cell.dtype))])
    },
};

/// Its second operand has the result's type.
static DECODE: CellFunction = CellFunction {
    name: "sorted_cell",
    emit: |code, operands| {
        let dtype = operands[1].dtype;
        let key = code.prim(Prim::Add, &[operands[0].re, negative_nans(dtype)]);
        let flips = flips(code, dtype.part(), |code, top| code.prim(Prim::Lt, &[key, top]));
        let bits = code.prim(Prim::Xor, &[key, flips]);
        Cell::new(dtype, &[reinterpret(code, bits, dtype.part())])
    },
};

impl Comparison {
    /// Widened cells in the order that is wanted. Reversing twice restores them.
    fn directed(self, cells: Expr) -> Result<Expr> {
        Ok(match cells.dtype()?.is_float() {
            _ if !self.descending => cells,
            true => -cells,
            false => !cells,
        })
    }

    /// One to one, with the NaNs last.
    fn exact_keys(self, cells: &Expr) -> Result<Expr> {
        let (wide, key_type) = widths(cells.dtype()?);
        Ok(Expr::call(&ENCODE, key_type, &[self.directed(cells.cast(wide))?]))
    }

    /// Equal for cells that tie.
    fn unsigned_keys(self, cells: &Expr) -> Result<Expr> {
        if !cells.dtype()?.is_float() {
            return self.exact_keys(cells);
        }
        // Adding zero makes a negative zero positive.
        let cells = if self.signed_zeros { cells.clone() } else { cells + 0.0 };
        self.exact_keys(&cells.is_nan().choose(f64::NAN, &cells))
    }
}

/// For each lane of the last axis, the row-major positions of its cells in the order of the `keys`.
fn positions(device: Device, keys: &[Array], comparison: Comparison) -> Result<Array> {
    let (shape, size) = (keys[0].shape(), keys[0].len());
    let length = lanes::split(shape).1;
    let mut columns = Vec::new();
    if size > length && length > SHORT_LANE {
        let lane = Expr::positions([size]).floor_div(length);
        columns.push(lane.cast(if size / length > u32::MAX as usize { DType::U64 } else { DType::U32 }));
    }
    for key in keys {
        let mut values = key.lazy();
        if key.has_mask() {
            columns.push((key.is_masked() ^ comparison.masked_first).cast(DType::U32));
            values = values.filled(false);
        }
        if key.dtype().is_complex() {
            columns.extend([values.is_nan().cast(DType::U32), comparison.unsigned_keys(&values.real())?]);
            values = values.imag();
        }
        columns.push(comparison.unsigned_keys(&values)?);
    }
    let (last, earlier) = columns.split_last().expect("there is a key");
    let mut order = sort(device, last.flatten(), length, Sorted::Places)?;
    for column in earlier.iter().rev() {
        let places = sort(device, column.flatten().take(&order, 0), length, Sorted::Places)?;
        order = order.lazy().take(places, 0).eval()?;
    }
    order.reshape(shape)
}

/// The places that would sort each lane of arrays that are not empty.
pub(super) fn order(device: Device, keys: &[Array], comparison: Comparison) -> Result<Array> {
    let (positions, length) = (positions(device, keys, comparison)?, lanes::split(keys[0].shape()).1);
    if keys[0].len() == length { Ok(positions) } else { (positions % length).eval() }
}

/// The sorted lanes of an array that is not empty.
pub(super) fn arrange(device: Device, cells: &Array, comparison: Comparison) -> Result<Array> {
    let (dtype, comparison) = (cells.dtype(), Comparison { signed_zeros: true, ..comparison });
    let length = lanes::split(cells.shape()).1;
    if cells.has_mask() || dtype.is_complex() || (cells.len() > length && length > SHORT_LANE) {
        return cells.lazy().flatten().take(positions(device, std::slice::from_ref(cells), comparison)?, 0).eval();
    }
    let (keys, wide) = (comparison.exact_keys(&cells.lazy())?.flatten(), widths(dtype).0);
    let keys = sort(device, keys, length, Sorted::Keys)?;
    let sorted = Expr::call(&DECODE, wide, &[keys.lazy(), Expr::scalar(0, wide)]);
    comparison.directed(sorted)?.cast(dtype).reshape(cells.shape()).eval()
}
