//! Scans along one axis. Floats are combined in order, so each running sum is that of a plain loop.

use raido_ir::{Monoid, Op, Operand, Order, Type, Var};

use super::code::{flatten, stack};
use super::reduce::read;
use super::reducer::{Folder, State};
use super::{Cell, Code, Emit, Field, ORIGIN, Output};
use crate::DType;
use crate::reduce::{Masking, Reducer};

/// An `axis` that the space lacks had an extent of one.
pub(super) fn scan(code: &mut Code, reducer: Reducer, space: Field, axis: usize, dtype: DType) -> Output {
    let folder = Folder::new(code, reducer, space, dtype).for_scan();
    let (unused, is_for_device) = (Operand::index(0), space.is_for_device);
    let lift = |code: &mut Code, index: &[Operand]| {
        let cell = space.cell(code, index);
        folder.lift(code, cell, unused)
    };
    let finish = |code: &mut Code, state: &[Operand]| folder.finish(code, state, unused, [unused; 2]);
    let cells = match space.extents.split_at_checked(axis + 1) {
        None => {
            let alone = |code: &mut Code, index: &[Operand]| {
                let state = lift(code, index);
                finish(code, &state)
            };
            code.store(space.extents, alone).cells
        }
        Some((_, [])) => {
            let monoid = folder
                .monoid(code, if folder.is_exact() || is_for_device { Order::Associative } else { Order::Serial });
            let running = |code: &mut Code, index: &[Operand]| {
                let state = lift(code, index);
                let state = running(code, monoid, state);
                finish(code, &state)
            };
            code.store(space.extents, running).cells
        }
        Some(_) if is_for_device => super::device::scan_across(code, folder, space, axis, dtype),
        Some((leading, row)) => {
            let (outer, length) = (&leading[..axis], leading[axis]);
            let plane = |code: &mut Code, outer: &[Operand]| {
                let lift = |code: &mut Code, index: &[Operand]| lift(code, &[outer, index].concat());
                row_by_row(code, folder, length, row, &lift, &finish, dtype)
            };
            if outer.is_empty() {
                plane(code, &[])
            } else {
                let size = code.product(&[&space.extents[axis..], &[Operand::index(dtype.parts() as i64)]].concat());
                stack(code, outer, |code, outer| vec![(plane(code, outer).into(), vec![size])])[0]
            }
        }
    };
    let has_mask = reducer.masking != Masking::Never && space.is_masked(code);
    let masks = |code: &mut Code, index: &[Operand]| {
        space.cell(code, index).masked.map(|masked| (masked, Vec::new())).into_iter().collect()
    };
    Output { dtype, cells, mask: has_mask.then(|| stack(code, space.extents, masks)[0]) }
}

pub(super) fn running(code: &mut Code, monoid: Monoid, values: State) -> State {
    let types: Vec<Type> = values.iter().map(|&value| code.type_of(value)).collect();
    code.push(Op::Scan { monoid, values }, &types).into_iter().map(Operand::Var).collect()
}

/// The flat cells of a scan down `length` rows. Memory is walked in order, and the vectors go along the rows.
fn row_by_row(
    code: &mut Code,
    folder: Folder,
    length: Operand,
    row: &[Operand],
    lift: &dyn Fn(&mut Code, &[Operand]) -> State,
    finish: &dyn Fn(&mut Code, &[Operand]) -> Cell,
    dtype: DType,
) -> Var {
    let width = code.product(&[row, &[Operand::index(dtype.parts() as i64)]].concat());
    let mut carried = code.nest(row, &[ORIGIN], |_, _| folder.neutral());
    carried.insert(0, code.push_one(Op::Blank(vec![length, width]), Type::array(dtype.part(), 2)).into());
    let scanned = code.for_loop(length, carried, ORIGIN, |code, at, carried| {
        let before: State = carried[1..].iter().map(|&totals| totals.into()).collect();
        let mut next = code.nest(row, &[ORIGIN], |code, index| {
            let (before, own) = (read(code, &before, index), lift(code, &[&[at.into()], index].concat()));
            folder.combine(code, &before, &own)
        });
        let finished = code.store(row, |code, index| {
            let state = read(code, &next, index);
            finish(code, &state)
        });
        let cells = flatten(code, finished.cells);
        next.insert(0, code.update(carried[0], &[at.into()], cells.into()).into());
        next
    });
    flatten(code, scanned[0])
}
