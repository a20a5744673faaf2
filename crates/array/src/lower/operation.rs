//! Elementwise operations on cells: what happens to masks, and the checks. Values are in `real` and `complex`.

use raido_ir::Prim::{self, And, Le, Lt, Ne, Not, Or, Select};
use raido_ir::{CheckKind, Operand, Piece, Scalar};

use super::formula::formula;
use super::{Cell, Code, Emit, complex, real};
use crate::{DType, Operation};

/// The cell, of type `dtype`, that an operation gives.
pub(super) fn apply(code: &mut Code, operation: Operation, dtype: DType, cells: &[Cell], in_derivative: bool) -> Cell {
    let union = |code: &mut Code| cells.iter().fold(None, |masked, cell| code.either(masked, cell.masked));
    match (operation, cells) {
        (Operation::Call(function, _), _) => {
            let (cell, masked) = ((function.emit)(code, cells), union(code));
            Cell { masked: code.either(cell.masked, masked), ..cell }
        }
        (Operation::Cast(to), &[cell]) => code.cast(cell, to),
        (Operation::Real, &[cell]) => Cell { dtype, im: None, ..cell },
        (Operation::Imag, &[cell]) => Cell { dtype, re: cell.im.unwrap_or(number(dtype, 0)), im: None, ..cell },
        (Operation::Values, &[cell]) => Cell { masked: None, ..cell },
        (Operation::Mask, &[cell]) => Cell::new(dtype, &[cell.masked.unwrap_or(false.into())]),
        (Operation::MaskWhere, &[cell, condition]) => {
            let masked = union(code);
            Cell { masked: code.either(masked, Some(condition.re)), ..cell }
        }
        (Operation::Fill, &[cell, fill]) => {
            cell.masked.map_or(cell, |masked| code.choose(masked, fill, Cell { masked: None, ..cell }))
        }
        (Operation::Choose, &[condition, if_true, if_false]) => {
            let cell = code.choose(condition.re, if_true, if_false);
            Cell { masked: code.either(condition.masked, cell.masked), ..cell }
        }
        (Operation::And | Operation::Or, &[a, b]) if dtype == DType::Bool && a.masked.or(b.masked).is_some() => {
            kleene(code, operation == Operation::Or, a, b)
        }
        (Operation::CheckIndex, &[index, extent, axis]) => check_index(code, index, extent.re, axis.re),
        _ => {
            let masked = union(code);
            check(code, operation, cells, masked);
            let mut cells = cells.to_vec();
            // A masked result has an adjoint of zero, which a NaN beneath the mask would turn into NaN.
            for cell in cells.iter_mut().filter(|cell| in_derivative && cell.dtype.is_inexact()) {
                let one = Cell::new(cell.dtype, &[number(cell.dtype, 1); 2]);
                *cell = masked.map_or(*cell, |masked| code.choose(masked, one, Cell { masked: None, ..*cell }));
            }
            Cell { masked, ..value(code, operation, dtype, &cells) }
        }
    }
}

fn number(dtype: DType, value: i128) -> Operand {
    Operand::Const(Scalar::from_int(dtype.part(), value))
}

/// The result's value. That of 16-bit floats is computed in `f32`, and rounded once.
#[doc(hidden)]
pub fn value(code: &mut Code, operation: Operation, dtype: DType, cells: &[Cell]) -> Cell {
    // The neighbour of a 16-bit float is not that of an `f32`.
    let widens = operation != Operation::Math(raido_ir::Math::NextAfter);
    let working = |cell: &Cell| if widens { cell.dtype.working() } else { cell.dtype };
    let inputs: Vec<Operand> = cells.iter().flat_map(|cell| code.cast(*cell, working(cell)).parts()).collect();
    let parts = match cells[0].dtype.is_complex() {
        true => formula(code, &inputs, |inputs| complex::value(operation, inputs)),
        false if operation == Operation::Complex => inputs,
        false => formula(code, &inputs, |inputs| vec![real::value(operation, inputs)]),
    };
    let parts: Vec<Operand> = parts.into_iter().map(|part| code.convert(part, dtype.part())).collect();
    Cell::new(dtype, &parts)
}

/// `a | b`, or `a & b`, where an operand that decides the result overrules the other's mask.
fn kleene(code: &mut Code, is_or: bool, a: Cell, b: Cell) -> Cell {
    let [a_decides, b_decides] = [a, b].map(|cell| {
        let decisive = if is_or { cell.re } else { code.prim(Not, &[cell.re]) };
        code.present(cell.masked, Some(decisive)).unwrap_or(decisive)
    });
    let decided = code.prim(Or, &[a_decides, b_decides]);
    let undecided = code.prim(Not, &[decided]);
    let masked = code.either(a.masked, b.masked).map(|masked| code.prim(And, &[masked, undecided]));
    Cell { masked, ..Cell::new(DType::Bool, &[if is_or { decided } else { undecided }]) }
}

fn require(code: &mut Code, holds: Operand, masked: Option<Operand>, kind: CheckKind, message: Vec<Piece>) {
    let condition = code.either(Some(holds), masked).unwrap_or(holds);
    code.check(condition, kind, message);
}

fn check(code: &mut Code, operation: Operation, cells: &[Cell], masked: Option<Operand>) {
    let last = cells[cells.len() - 1];
    if !operation.can_fail(last.dtype) {
        return;
    }
    let (prim, kind, message) = match operation {
        Operation::Power => (Le, CheckKind::Domain, "an integer cannot be raised to a negative power"),
        _ => (Ne, CheckKind::ZeroDivisor, "integer division by zero"),
    };
    let holds = code.prim(prim, &[number(last.dtype, 0), last.re]);
    require(code, holds, masked, kind, vec![Piece::Text(message.into())]);
}

fn check_index(code: &mut Code, index: Cell, extent: Operand, axis: Operand) -> Cell {
    let zero = Operand::index(0);
    let (is_negative, from_end) = (code.prim(Lt, &[index.re, zero]), code.prim(Prim::Add, &[index.re, extent]));
    let resolved = code.prim(Select, &[is_negative, from_end, index.re]);
    let bounds = [code.prim(Le, &[zero, resolved]), code.prim(Lt, &[resolved, extent])];
    let is_inside = code.prim(And, &bounds);
    let message = [("index ", index.re), (" is out of bounds for axis ", axis), (" of extent ", extent)];
    let message = message.into_iter().flat_map(|(text, value)| [Piece::Text(text.into()), Piece::Value(value)]);
    require(code, is_inside, index.masked, CheckKind::Bounds, message.collect());
    // The cell is read even under a masked index.
    Cell { re: index.masked.map_or(resolved, |masked| code.prim(Select, &[masked, zero, resolved])), ..index }
}
