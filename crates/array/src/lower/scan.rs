//! Scans along one axis. Floats are combined in order, so each running sum is that of a plain loop.

use raido_ir::{Monoid, Op, Operand, Order, Type};

use super::code::{interleave, stack};
use super::reduce::read;
use super::reducer::{Folder, State};
use super::{Code, Emit, ORIGIN, Output, Space};
use crate::DType;
use crate::reduce::{Masking, Reducer};

/// An `axis` that the space lacks had an extent of one.
pub(super) fn scan(code: &mut Code, reducer: Reducer, space: Space, axis: usize, dtype: DType) -> Output {
    let folder = Folder::new(code, reducer, space, dtype).for_scan();
    let (unused, is_for_device) = (Operand::index(0), space.lowering.is_for_device);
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
            let monoid = folder.monoid(code, if folder.is_exact() || is_for_device { Order::Associative } else { Order::Serial });
            let running = |code: &mut Code, index: &[Operand]| {
                let state = lift(code, index);
                let state = running(code, monoid, state);
                finish(code, &state)
            };
            code.store(space.extents, running).cells
        }
        Some(_) if is_for_device => super::device::scan_across(code, folder, space, axis, dtype),
        // Whole rows are scanned, so that memory is walked in order and the vectors go along them.
        Some((leading, row)) => {
            let monoid = on_rows(code, folder, row);
            stack(code, leading, |code, outer| {
                let states = code.nest(row, &[ORIGIN], |code, inner| lift(code, &[outer, inner].concat()));
                let states = running(code, monoid, states);
                let mut shape = row.to_vec();
                let cells = stack(code, row, |code, inner| {
                    let state = read(code, &states, inner);
                    let cell = finish(code, &state);
                    let stored = interleave(code, cell);
                    shape.extend(&stored.1);
                    vec![stored]
                });
                vec![(cells[0].into(), shape)]
            })[0]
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

/// The monoid on arrays of states, which have the extents `row`.
fn on_rows(code: &mut Code, folder: Folder, row: &[Operand]) -> Monoid {
    let neutral = code.nest(row, &[ORIGIN], |_, _| folder.neutral());
    let types: Vec<Type> = neutral.iter().chain(&neutral).map(|&array| code.type_of(array)).collect();
    let op = code.lambda(&types, |code, params| {
        let params: Vec<Operand> = params.iter().map(|&param| param.into()).collect();
        code.nest(row, &[ORIGIN], |code, index| {
            let states = read(code, &params, index);
            folder.combine(code, &states[..neutral.len()], &states[neutral.len()..])
        })
    });
    Monoid { op, neutral, order: Order::Serial }
}
