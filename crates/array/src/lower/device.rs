//! Reductions and scans for a GPU, in their plainest form: its back end chooses the grouping.

use raido_ir::{Op, Operand, Order, Sink, Type, Var};

use super::code::part_positions;
use super::reducer::Folder;
use super::scan::running;
use super::{Code, Emit, Field, Output};
use crate::DType;

/// The index of a space, from those of two sets of its axes.
fn merged(rank: usize, chosen: u16, of_chosen: &[Operand], of_others: &[Operand]) -> Vec<Operand> {
    let (mut of_chosen, mut of_others) = (of_chosen.iter(), of_others.iter());
    (0..rank)
        .filter_map(|axis| if chosen >> axis & 1 == 1 { of_chosen.next() } else { of_others.next() })
        .copied()
        .collect()
}

fn extents_of(space: Field, axes: u16) -> Vec<Operand> {
    space.extents.iter().enumerate().filter(|(axis, _)| axes >> axis & 1 == 1).map(|(_, &extent)| extent).collect()
}

/// `limits` are the least count and the ddof.
pub(super) fn reduce(code: &mut Code, folder: Folder, space: Field, reduced: u16, limits: [Operand; 2]) -> Output {
    let folded = extents_of(space, reduced);
    let count = code.product(&folded);
    code.store(&extents_of(space, !reduced), |code, kept| {
        let lift = |code: &mut Code, position| {
            let within = code.unravel(position, &folded);
            let cell = space.cell(code, &merged(space.extents.len(), reduced, &within, kept));
            folder.lift(code, cell, position)
        };
        let state = code.fold(count, lift, |code| folder.monoid(code, Order::Commutative));
        folder.finish(code, &state, count, limits)
    })
}

/// The flat cells of a scan along an axis that is not the last. Each lane scatters its own.
pub(super) fn scan_across(code: &mut Code, folder: Folder, space: Field, axis: usize, dtype: DType) -> Var {
    let size = code.product(&[space.extents, &[Operand::index(dtype.parts() as i64)]].concat());
    let blank = code.push_one(Op::Blank(vec![size]), Type::array(dtype.part(), 1));
    let handle = code.fresh(code.vars[blank]);
    let loops = [extents_of(space, !(1 << axis)), vec![space.extents[axis]]].concat();
    let monoid = folder.monoid(code, Order::Associative);
    let sink = Sink::Accumulate { handle, targets: vec![blank], combine: None };
    nest(code, &loops, Vec::new(), vec![sink], &|code, index| {
        let (lane, along) = index.split_at(index.len() - 1);
        let (index, unused) = (merged(index.len(), 1 << axis, along, lane), Operand::index(0));
        let cell = space.cell(code, &index);
        let state = folder.lift(code, cell, unused);
        let state = running(code, monoid.clone(), state);
        let cell = folder.finish(code, &state, unused, [unused; 2]);
        let position = code.ravel(&index, space.extents);
        for (place, part) in part_positions(code, dtype, position).into_iter().zip(cell.parts()) {
            code.push(Op::Emit { handle, indices: vec![place], values: vec![part] }, &[]);
        }
    })[0]
}

/// Parallel loops that give nothing, but for the `sinks` of the outermost.
pub(super) fn nest(
    code: &mut Code,
    extents: &[Operand],
    mut index: Vec<Operand>,
    sinks: Vec<Sink>,
    body: &dyn Fn(&mut Code, &[Operand]),
) -> Vec<Var> {
    let Some(&extent) = extents.get(index.len()) else {
        body(code, &index);
        return Vec::new();
    };
    code.each(extent, sinks, |code, next| {
        index.push(next);
        nest(code, extents, index, Vec::new(), body);
        Vec::new()
    })
}
