//! Plans for rows whose length is only known at run time, and may be short.
//!
//! The shortest rows are vectorised across, on the outer axis. Longer ones take a few vectors and a mask each, and only
//! beyond those does a row repay the segments and the loop of its usual plan.

use raido_ir::{Op, Operand, Par, Sink};

use super::affine::Affine;
use super::cost::{self, USUAL_TRIPS};
use super::facts::{Facts, has_loops};
use super::lanes::packed_width;
use super::memory::rereads_memory;
use super::plan::{
    Analyses, Plan, TREE_LANES, analyse, emits_in_lane_order, has_inner_sums, is_costly, is_maskable,
    order_depends_on_lanes, rounds, share_in_lockstep,
};
use super::variance::{Variance, reduces_in_lanes};
use crate::Target;
use crate::c::Width;

/// Below this extent, a row spends more on the set-up of its usual plan than vectors gain.
const LEAST_USUAL: usize = 24;
/// From this extent on, a masked vector beats scalar code.
const LEAST_MASKED: usize = 5;
/// Beyond this one, the usual plan's set-up no longer shows.
pub const MOST_MASKED: usize = 64;
/// What a row costs in a masked vector, with the folding of its lanes.
const MASKED_ROW: f64 = 34.0;
/// The most that full vectors may leave of the scalar cost, since these are often half empty.
const MOST_SHARE: f64 = 0.5;
/// The largest nest that is worth a further form, and the largest row.
const LARGEST_NEST: usize = 48;
const LARGEST_ROW: usize = 24;

/// Whether a loop is small, of unknown length, and does little but store and fold.
fn is_plain_row(row: &Par) -> bool {
    let fits_lanes = |sink: &Sink| match sink {
        Sink::Store { .. } => true,
        Sink::Reduce(monoid) => reduces_in_lanes(monoid),
        Sink::Accumulate { .. } => false,
    };
    // A load has to wait for a masked store to the same cells, as every row's sum into one row would.
    let adds_to_one_row = |op: &Op| matches!(op, Op::Emit { indices, .. } if indices[..] == [row.index.into()]);
    row.extent.as_const().is_none()
        && row.body.size() <= LARGEST_ROW
        && !has_loops(&row.body)
        && !is_costly(row)
        && row.scans().next().is_none()
        && row.sinks.iter().all(fits_lanes)
        && !row.body.contains(adds_to_one_row)
}

/// The plan for a row in a few vectors, the last of which is masked.
pub fn plan(row: &Par, facts: &Facts, target: Target) -> Option<Plan> {
    // A float reduction has to be grouped alike on every target, whether its masks are quick or not.
    let is_exact = !rounds(row, facts.vars);
    if !is_plain_row(row) || (is_exact && target == Target::Portable) {
        return None;
    }
    let masks_small_cells = is_exact && target.has_mask_registers();
    let least = if masks_small_cells { Width::Byte } else { Width::Narrow };
    let affine = Affine::default();
    let variance = Variance::of_loop(row, &affine, facts).ok()?;
    let is_safe = !rereads_memory(row, &variance) && !emits_in_lane_order(row, &variance, facts.vars);
    let gains = share_in_lockstep(row, &variance, facts) <= MOST_SHARE;
    if !is_safe || !gains || !is_maskable(row, &variance, facts, least) {
        return None;
    }
    let packed = packed_width(row, &variance, facts).filter(|_| masks_small_cells);
    Some(Plan {
        affine: affine.into(),
        variance: variance.into(),
        lanes: if packed.is_some() { 4 * target.lanes() } else { TREE_LANES },
        threshold: LEAST_MASKED,
        masks_tail: true,
        leaves_tail: false,
        folds_pairs: false,
        mask_width: packed.unwrap_or(Width::Narrow),
        only_if_short: Vec::new(),
        least_use: None,
        for_shorter: None,
    })
}

/// The analyses for vectorising the outer axis, and each row's extent with the length below which that pays.
pub(super) fn across(par: &Par, facts: &Facts, target: Target) -> Option<(Analyses, Vec<(Operand, usize)>)> {
    let mut rows = Vec::new();
    par.body.for_each_stmt(&mut |stmt| {
        if let Op::Par(row) = &stmt.op {
            rows.push(row);
        }
    });
    let outer = par.free_vars();
    let may_be_short = |row: &&Par| {
        row.extent.as_var().is_some_and(|extent| outer.contains(&extent))
            && !row.body.contains(|op| matches!(op, Op::Par(_)))
    };
    if par.body.size() > LARGEST_NEST || !rows.iter().all(may_be_short) {
        return None;
    }
    let (affine, variance) = analyse(par, facts).ok()?;
    let share = share_in_lockstep(par, &variance, facts);
    let choice_shows = has_inner_sums(par, facts.vars) || order_depends_on_lanes(par, &variance, facts.vars);
    let target = if choice_shows { Target::Avx2 } else { target };
    let mut limit = LEAST_USUAL;
    if rows.iter().all(|row| plan(row, facts, target).is_some()) {
        let cell_in_lockstep = share * cost::scalar_iteration(par, &cost::unvectorised) / USUAL_TRIPS;
        let even = cost::scalar_iteration(par, &|_| MASKED_ROW) / cell_in_lockstep;
        limit = (even.ceil() as usize).clamp(LEAST_MASKED, LEAST_USUAL);
    }
    (share < 1.0).then(|| ((affine, variance), rows.iter().map(|row| (row.extent, limit)).collect()))
}
