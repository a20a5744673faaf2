//! Chooses how wide a vectorised loop's lanes are, and how many it keeps in flight.

use raido_ir::{Block, Loop, LoopKind, Monoid, Op, Operand, Par, Prim, ScalarType, Stmt};

use super::cost;
use super::facts::{Facts, has_loops, reductions};
use super::plan::{TREE_LANES, emits_in_lane_order, has_floats, has_inner_sums, monoids};
use super::variance::{Kind, Variance};
use crate::Target;
use crate::c::Width;

/// The most statements in a loop that has registers to spare for a second vector.
const LARGEST_SEARCH: usize = 40;
/// The most work in a body that is printed for four registers.
const LONGEST_CHAIN: f64 = 300.0;
/// The most statements in a nest that is.
const LARGEST_NEST: usize = 100;

/// The width of the widest varying value, if all are small integers or booleans and no result depends on the lanes.
pub fn packed_width(par: &Par, variance: &Variance, facts: &Facts) -> Option<Width> {
    let is_exact = monoids(par).all(|monoid| monoid.is_plain() && !has_floats(&monoid.neutral, facts.vars));
    let lanes_show = has_inner_sums(par, facts.vars) || emits_in_lane_order(par, variance, facts.vars);
    if !is_exact || par.scans().next().is_some() || lanes_show {
        return None;
    }
    let counts = reductions(par).filter(|(monoid, inputs)| tallied(monoid, inputs, facts).is_some());
    let counts: Vec<Operand> = counts.flat_map(|(_, inputs)| inputs).copied().collect();
    let mut widest = None;
    par.body.for_each_bound(&mut |var| {
        let needs_lanes = !variance.deferred.contains(&var) && !counts.contains(&var.into());
        if variance.kind(var) == Kind::Varying && needs_lanes {
            let ty = facts.vars[var].elem;
            widest = widest.max(Some(if ty.is_float() { Width::of(ty) } else { Width::exact(ty) }));
        }
    });
    widest.filter(|&width| width < Width::Narrow)
}

/// The conditions that a reduction counts, if that is all that it does. In packed lanes it counts the bits of their masks.
pub fn tallied(monoid: &Monoid, inputs: &[Operand], facts: &Facts) -> Option<Vec<Operand>> {
    let condition = |(at, &input): (usize, &Operand)| {
        let (Prim::Convert(to), &[condition]) = facts.prim(input)? else { return None };
        let is_count = to.is_integer() && facts.vars.type_of(condition).elem == ScalarType::Bool;
        (is_count && facts.uses(input.as_var()?) == 1 && monoid.operation(at) == Some(Prim::Add)).then_some(condition)
    };
    inputs.iter().enumerate().map(condition).collect()
}

/// The width that most values have, and the lanes in flight.
pub fn usual_lanes(
    par: &Par,
    variance: &Variance,
    facts: &Facts,
    target: Target,
    is_maskable: bool,
    is_long: bool,
) -> (Width, usize) {
    let (mut wide, mut narrow) = (0, 0);
    par.body.for_each_stmt(&mut |stmt| match stmt.results[..] {
        [result] if variance.kind(result) == Kind::Varying && facts.vars[result].elem != ScalarType::Bool => {
            let is_wide = facts.vars[result].elem.bytes() == 8 && !variance.is_word(result);
            *if is_wide { &mut wide } else { &mut narrow } += 1;
        }
        _ => {}
    });
    let width = if wide > narrow { Width::Wide } else { Width::Narrow };
    let is_chain = is_long && is_maskable && is_chain_of_maths(par, variance);
    let registers = if is_chain { 4 } else { registers_in_flight(par, variance, wide + narrow, target) };
    let mut lanes = (registers * 32 / width.bits()).max(1) * target.lanes();
    if waits_for_gathers(par, variance, facts) {
        lanes = lanes.max(2 * target.lanes());
    }
    // More lanes than a tree's need a mask or a long loop. A mask slows a plain stream through memory.
    let waits_in_loops = target == Target::Avx512 && has_loops(&par.body);
    // A deep nest mostly has few iterations, which have to keep the threads busy too.
    let is_shallow = deepest_loop(&par.body, variance).is_none_or(|innermost| innermost.depth <= 2);
    let has_room = match is_maskable {
        true => is_chain || waits_in_loops,
        false => is_long && is_shallow && waits_in_loops && !has_inner_sums(par, facts.vars),
    };
    let fills_more = par.extent.as_int().is_none_or(|extent| extent > TREE_LANES as i128);
    (width, lanes.min(if has_room && fills_more { 2 * TREE_LANES } else { TREE_LANES }))
}

/// More registers hide the latency of an inner loop's chain of operations, and the overhead of a tiny
/// body. A large body has enough to do without, and would spill unless there are 32 registers.
fn registers_in_flight(par: &Par, variance: &Variance, varying_values: usize, target: Target) -> usize {
    // Such a loop deals out the cells of its inner one, which fewer registers would read in several passes.
    let fills_trees = par.extent.as_int().is_some_and(|extent| extent % TREE_LANES as i128 == 0 && extent <= 128);
    match (deepest_loop(&par.body, variance), varying_values) {
        (None, ..=6) => 2,
        (None, _) | (_, 400..) => 1,
        (Some(Innermost { size: ..=5, .. } | Innermost { varying: ..=2, .. }), _) => 4,
        (Some(Innermost { size: ..=60, .. }), _) if fills_trees => 4,
        (Some(Innermost { size: ..=60, .. }), _) => 2,
        (Some(_), _) if target == Target::Avx512 => 2,
        _ => 1,
    }
}

/// Each step of a maths function waits for the one before, for longer than a processor can look ahead.
/// So does what follows a square root, in a sum that all lanes take together.
fn is_chain_of_maths(par: &Par, variance: &Variance) -> bool {
    let is_short =
        |par: &Par| !has_loops(&par.body) && cost::scalar_iteration(par, &cost::unvectorised) <= LONGEST_CHAIN;
    let has_root = |par: &Par| par.body.contains(|op| matches!(op, Op::Prim(Prim::Sqrt, _)));
    let is_sum_of_chains = |op: &Op| match op {
        Op::Par(sum) => !variance.varies(sum.extent) && is_short(sum) && (calls_maths(&sum.body) || has_root(sum)),
        _ => false,
    };
    (is_short(par) && calls_maths(&par.body))
        || (par.body.size() <= LARGEST_NEST && par.body.contains(is_sum_of_chains))
}

/// A search waits for each of its gathers, and only more of them in flight hides that.
fn waits_for_gathers(par: &Par, variance: &Variance, facts: &Facts) -> bool {
    let gathers =
        |op: &Op| op.as_read().is_some_and(|(array, at)| variance.usual_access(array, at, facts) == Kind::Varying);
    let is_search = |repeat: &Loop| repeat.kind == LoopKind::While && repeat.body.size() <= LARGEST_SEARCH;
    par.body.contains(|op| matches!(op, Op::Loop(repeat) if is_search(repeat) && repeat.body.contains(gathers)))
}

/// A loop with none within it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Innermost {
    depth: usize,
    /// Its statements, and those of them that work on vectors. A maths function counts as several.
    size: usize,
    varying: usize,
}

/// The largest of the most deeply nested loops, where the time goes.
fn deepest_loop(block: &Block, variance: &Variance) -> Option<Innermost> {
    let innermost = |body: &Block| {
        let maths = if calls_maths(body) { 10 } else { 0 };
        let mut varying = maths;
        body.for_each_bound(&mut |var| varying += usize::from(variance.kind(var) == Kind::Varying));
        Innermost { depth: 0, size: body.size() + maths, varying }
    };
    let within = |stmt: &Stmt| match &stmt.op {
        Op::Loop(Loop { body, .. }) | Op::Par(Par { body, .. }) => {
            let deepest = deepest_loop(body, variance).unwrap_or_else(|| innermost(body));
            Some(Innermost { depth: deepest.depth + 1, ..deepest })
        }
        op => op.blocks().into_iter().filter_map(|inner| deepest_loop(inner, variance)).max(),
    };
    block.stmts.iter().filter_map(within).max()
}

pub fn calls_maths(block: &Block) -> bool {
    block.contains(|op| matches!(op, Op::Prim(Prim::Math(_), _)))
}
