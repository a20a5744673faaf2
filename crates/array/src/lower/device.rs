//! Reductions for a GPU, in their plainest form: its back end chooses the grouping.

use raido_ir::{Operand, Order};

use super::reducer::Folder;
use super::{Code, Emit, Field, Output};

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
