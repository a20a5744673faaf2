//! Scans along one axis. Floats are combined in order, so each running sum is that of a plain loop.

use raido_ir::{Op, Operand, Order, Sink, Type, Var};

use super::code::{block, count_blocks, nest, part_positions, running, stack};
use super::reduce::read;
use super::reducer::{Folder, State};
use super::{Code, Emit, Field, ORIGIN, Output};
use crate::DType;
use crate::reduce::{Masking, Reducer};

/// The columns that one thread scans down together: a page of `f64`s.
const STRIP: i64 = 512;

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
            let order = if folder.is_associative() || is_for_device { Order::Associative } else { Order::Serial };
            let monoid = folder.monoid(code, order);
            let running = |code: &mut Code, index: &[Operand]| {
                let state = lift(code, index);
                let state = running(code, monoid, state);
                finish(code, &state)
            };
            code.store(space.extents, running).cells
        }
        Some(_) => across(code, folder, space, axis, dtype),
    };
    let has_mask = reducer.masking != Masking::Never && space.is_masked(code);
    let masks = |code: &mut Code, index: &[Operand]| {
        space.cell(code, index).masked.map(|masked| (masked, Vec::new())).into_iter().collect()
    };
    Output { dtype, cells, mask: has_mask.then(|| stack(code, space.extents, masks)[0]) }
}

/// The flat cells of a scan along an axis that is not the last, each of which is scattered to its place.
fn across(code: &mut Code, folder: Folder, space: Field, axis: usize, dtype: DType) -> Var {
    let size = code.product(&[space.extents, &[Operand::index(dtype.parts() as i64)]].concat());
    let blank = code.push_one(Op::Blank(vec![size]), Type::array(dtype.part(), 1));
    let handle = code.fresh(code.vars[blank]);
    let sinks = vec![Sink::Accumulate { handle, targets: vec![blank], combine: None }];
    let (unused, length, mut others) = (Operand::index(0), space.extents[axis], space.extents.to_vec());
    others.remove(axis);
    // Finishes the cell at a step along one lane, whose running state `advance` makes of the cell's own.
    let visit = |code: &mut Code, lane: &[Operand], step: Operand, advance: &dyn Fn(&mut Code, State) -> State| {
        let index = [&lane[..axis], &[step], &lane[axis..]].concat();
        let cell = space.cell(code, &index);
        let own = folder.lift(code, cell, unused);
        let state = advance(code, own);
        let (cell, position) = (folder.finish(code, &state, unused, [unused; 2]), code.ravel(&index, space.extents));
        for (place, part) in part_positions(code, dtype, position).into_iter().zip(cell.parts()) {
            code.push(Op::Emit { handle, indices: vec![place], values: vec![part] }, &[]);
        }
        state
    };
    if space.is_for_device {
        let monoid = folder.monoid(code, Order::Associative);
        return nest(code, &[&others[..], &[length]].concat(), Vec::new(), sinks, &|code, index| {
            let (lane, step) = index.split_at(others.len());
            visit(code, lane, step[0], &|code, own| running(code, monoid.clone(), own));
        })[0];
    }
    // The vectors go along the rows, and the threads take strips of them.
    let width = others.pop().expect("an axis comes after the scan's");
    let is_one_strip = width.as_int().is_some_and(|width| width <= STRIP.into());
    others.push(if is_one_strip { Operand::index(1) } else { count_blocks(code, width, Operand::index(STRIP)) });
    nest(code, &others, Vec::new(), sinks, &|code, index| {
        let (leading, strip) = index.split_at(index.len() - 1);
        let (start, count) = match is_one_strip {
            true => (Operand::index(0), width),
            false => block(code, strip[0], width, Operand::index(STRIP)),
        };
        let neutral = code.nest(&[count], &[ORIGIN], |_, _| folder.neutral());
        code.for_loop(length, neutral, ORIGIN, |code, step, totals| {
            let totals: State = totals.iter().map(|&total| total.into()).collect();
            code.nest(&[count], &[ORIGIN], |code, column| {
                let (before, lane) = (read(code, &totals, column), [leading, &[code.plus(start, column[0])]].concat());
                visit(code, &lane, step.into(), &|code, own| folder.combine(code, &before, &own))
            })
        });
    })[0]
}
