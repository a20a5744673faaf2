//! Decides whether a parallel loop is the one of its nest to vectorise, and in what form.

use std::rc::Rc;

use raido_ir::{Block, Loop, LoopKind, Monoid, Op, Operand, Par, Sink, Type, Var, Vars};

use super::affine::Affine;
use super::cost::{self, NOMINAL_LANES, VectorCost};
use super::facts::{Facts, has_loops};
use super::lanes::{calls_maths, packed_width, usual_lanes};
use super::memory::{checks_after_store, rereads_memory};
use super::short_row;
use super::variance::{Kind, Refusal, Variance, reduces_in_lanes, works_on_vectors};
use crate::Target;
use crate::c::Width;

/// The lanes of a reduction's partial results on every target, so that its tree does not move.
pub const TREE_LANES: usize = 16;
/// Larger bodies would take the C compiler too long.
const MOST_STATEMENTS: usize = 4000;
/// Finding segments and finishing the last vector; then the same for combining lanes.
const SET_UP: f64 = 30.0;
/// An iteration of this cost, or with a maths function, is worth a vector that only `LEAST_COSTLY` iterations fill.
const COSTLY: f64 = 100.0;
const LEAST_COSTLY: usize = 3;
/// An extent beside which a wide vector's unused lanes do not count.
const LONG: i128 = 256;
/// The cost model already allows for some waiting, and scalar code guesses wrong at every exit of a loop.
const CAUTION: f64 = 2.5;
/// A share of working lanes that is so low that counting them would cost more than it could save.
const RARELY_IDLER: f64 = 0.125;
const TOO_SHORT: Refusal = "it is shorter than a vector";
const INNER_AXIS: Refusal = "an inner axis suits vectors better";

pub(super) type Analyses = (Affine, Variance);

pub struct Plan {
    pub affine: Rc<Affine>,
    pub variance: Rc<Variance>,
    /// The iterations in flight: one or more registers of 32-bit lanes.
    pub lanes: usize,
    /// The shortest segment to vectorise: the same on every target, where that can show in a result.
    pub threshold: usize,
    /// Whether a segment's last vector is masked. Otherwise it overlaps, and no segment is shorter than it.
    pub masks_tail: bool,
    /// Whether what is left after a segment's whole vectors goes to scalar code, since no iteration may run twice.
    pub leaves_tail: bool,
    /// Whether the two halves of the lanes are combined before they join the totals, which halves the wait for those.
    pub folds_pairs: bool,
    /// The lanes that most work is on, whose masks are the cheapest to keep. Below 32 bits, small integers are packed.
    pub mask_width: Width,
    /// The extents of the inner loops that suit vectors better, each with the length from which it does.
    pub only_if_short: Vec<(Operand, usize)>,
    /// The share of the lanes that has to be at work in inner loops for vectors to pay, where that is in doubt.
    pub least_use: Option<f64>,
    /// The plan for segments below the threshold, where that is too many iterations to leave to scalar code.
    pub for_shorter: Option<Box<Plan>>,
}

impl Plan {
    pub fn choose(par: &Par, facts: &Facts, target: Target, is_outermost: bool) -> Result<Self, Refusal> {
        let ((affine, variance), only_if_short) = match weigh(par, facts).1 {
            Err(INNER_AXIS) => short_row::across(par, facts, target).ok_or(INNER_AXIS)?,
            verdict => (verdict?, Vec::new()),
        };
        let least_use = least_use(par, &variance, facts);
        let is_long = par.extent.as_int().map_or(is_outermost, |extent| extent >= LONG);
        let (affine, variance) = (Rc::new(affine), Rc::new(variance));
        let in_form = |(mask_width, lanes, threshold): Form| {
            let masks_tail = lanes > threshold;
            Self {
                affine: affine.clone(),
                variance: variance.clone(),
                lanes,
                threshold,
                masks_tail,
                leaves_tail: par.scans().next().is_some() || (!masks_tail && rereads_memory(par, &variance)),
                folds_pairs: is_long && waits_for_operator(par),
                mask_width,
                only_if_short: only_if_short.clone(),
                least_use,
                for_shorter: None,
            }
        };
        let unpacked = || in_form(unpacked_form(par, &variance, facts, target, is_long));
        Ok(match packed_form(par, &variance, facts, target, is_long).map(in_form) {
            Some(packed) if is_long || packed.threshold <= 2 * TREE_LANES => packed,
            Some(packed) => Self { for_shorter: Some(unpacked().into()), ..packed },
            None => unpacked(),
        })
    }
}

/// The width of the masks, the lanes and the shortest segment.
type Form = (Width, usize, usize);

/// The form in which small integers have lanes of their own width.
fn packed_form(par: &Par, variance: &Variance, facts: &Facts, target: Target, is_long: bool) -> Option<Form> {
    let (width, lanes) = (packed_width(par, variance, facts)?, 4 * target.lanes());
    let threshold = match target {
        Target::Avx2 | Target::Portable => lanes,
        Target::Avx512 if is_long => lanes,
        Target::Avx512 if is_maskable(par, variance, facts, Width::Byte) => TREE_LANES,
        Target::Avx512 if !has_loops(&par.body) => lanes,
        Target::Avx512 => return None,
    };
    par.extent.as_int().is_none_or(|extent| extent >= threshold as i128).then_some((width, lanes, threshold))
}

/// The form in which no lane has less than 32 bits.
fn unpacked_form(par: &Par, variance: &Variance, facts: &Facts, target: Target, is_long: bool) -> Form {
    let is_maskable = is_maskable(par, variance, facts, Width::Narrow);
    let (mask_width, lanes) = usual_lanes(par, variance, facts, target, is_maskable, is_long);
    if is_long && waits_for_operator(par) {
        return (mask_width, 2 * TREE_LANES, 2 * TREE_LANES);
    }
    let lanes = if order_depends_on_lanes(par, variance, facts.vars) { TREE_LANES } else { lanes };
    let threshold = match (is_maskable && is_costly(par), has_inner_sums(par, facts.vars)) {
        (true, _) => LEAST_COSTLY,
        (false, true) => TREE_LANES,
        (false, false) if is_maskable => lanes.min(TREE_LANES),
        (false, false) => lanes,
    };
    (mask_width, lanes, threshold)
}

/// Whether the loop does little but apply an operator of several steps, as a search for a minimum's position does.
fn waits_for_operator(par: &Par) -> bool {
    let is_chain = |sink: &Sink| match sink {
        Sink::Reduce(monoid) => {
            reduces_in_lanes(monoid) && !monoid.is_plain() && par.body.size() <= monoid.op.body.size()
        }
        _ => false,
    };
    matches!(&par.sinks[..], [sink] if is_chain(sink)) && !has_loops(&par.body) && par.scans().next().is_none()
}

/// The share of a nest's scalar cost that is left under its best plan.
pub fn share_with_vectors(par: &Par, facts: &Facts) -> f64 {
    (weigh(par, facts).0 / cost::unvectorised(par)).min(1.0)
}

/// The cost of the whole loop under its best plan, and what vectorising this axis would need.
fn weigh(par: &Par, facts: &Facts) -> (f64, Result<Analyses, Refusal>) {
    let trips = cost::trips(par.extent);
    let best = |inner: &Par| weigh(inner, facts).0;
    let otherwise = trips * cost::scalar_iteration(par, &best);
    let attempt = analyse(par, facts).and_then(|(affine, variance)| {
        let reductions = par.sinks.iter().filter(|sink| matches!(sink, Sink::Reduce(_))).count() as f64;
        let vector = VectorCost { facts, variance: &variance, inner: &best, passes_over_vector: false }.iteration(par);
        match SET_UP * (1.0 + reductions) + (trips / NOMINAL_LANES).ceil() * vector {
            cost if cost < otherwise => Ok((cost, (affine, variance))),
            _ if par.body.contains(|op| matches!(op, Op::Par(_))) => Err(INNER_AXIS),
            _ => Err("gathers and work on single lanes would cost more than vectors gain"),
        }
    });
    match attempt {
        Ok((cost, analyses)) => (cost, Ok(analyses)),
        Err(refusal) => (otherwise, Err(refusal)),
    }
}

/// The cost of an iteration with this axis vectorised, over its cost with none.
pub(super) fn share_in_lockstep(par: &Par, variance: &Variance, facts: &Facts) -> f64 {
    let vector = VectorCost { facts, variance, inner: &cost::unvectorised, passes_over_vector: false }.iteration(par);
    vector / NOMINAL_LANES / cost::scalar_iteration(par, &cost::unvectorised)
}

pub(super) fn analyse(par: &Par, facts: &Facts) -> Result<Analyses, Refusal> {
    let is_below = |least: usize| par.extent.as_int().is_some_and(|extent| extent < least as i128);
    if is_below(if is_costly(par) { LEAST_COSTLY } else { TREE_LANES }) {
        return Err(TOO_SHORT);
    }
    if par.body.size() > MOST_STATEMENTS {
        return Err("its body is too large");
    }
    // What is left of a scan after its last whole vector depends on the threads, and runs in the
    // scalar code, whose inner sums may have another tree.
    if par.scans().next().is_some() && has_inner_sums(par, facts.vars) {
        return Err("it scans the results of inner float reductions");
    }
    let affine = Affine::of(par, facts);
    let variance = Variance::of_loop(par, &affine, facts)?;
    if is_below(TREE_LANES) && !is_maskable(par, &variance, facts, Width::Narrow) {
        return Err(TOO_SHORT);
    }
    if rereads_memory(par, &variance) {
        if checks_after_store(&par.body, &variance, false) {
            return Err("it can fail after changing a cell that it reads");
        }
        if has_inner_sums(par, facts.vars) {
            return Err("it changes cells by the results of inner float reductions");
        }
    }
    Ok((affine, variance))
}

/// Lanes wait for the slowest, which in trial division is nearly all that they do. Only the data can tell.
fn least_use(par: &Par, variance: &Variance, facts: &Facts) -> Option<f64> {
    let diverges = |op: &Op| match op {
        Op::Loop(Loop { kind: LoopKind::While, params, .. }) => variance.varies(params[0]),
        op => op.counted().is_some_and(|(_, bound, _)| variance.varies(bound)),
    };
    if !par.body.contains(diverges) || has_inner_sums(par, facts.vars) {
        return None;
    }
    Some(share_in_lockstep(par, variance, facts) / CAUTION).filter(|&share| share > RARELY_IDLER)
}

/// Inner float reductions are grouped differently in lockstep than when they have the vectors.
pub fn has_inner_sums(par: &Par, vars: &Vars) -> bool {
    par.body.contains(|op| matches!(op, Op::Par(inner) if rounds(inner, vars)))
}

pub(super) fn is_costly(par: &Par) -> bool {
    !has_loops(&par.body) && (calls_maths(&par.body) || cost::scalar_iteration(par, &cost::unvectorised) >= COSTLY)
}

/// Whether the whole body can run under a mask at little cost, where the cells that can be masked have the `least` width.
pub(super) fn is_maskable(par: &Par, variance: &Variance, facts: &Facts, least: Width) -> bool {
    let fills_lanes = |ty: Type| Width::exact(ty.elem) >= least;
    let stores_well = par.sink_inputs().all(|(sink, inputs)| match sink {
        Sink::Store { row_shape } => row_shape.is_empty() && fills_lanes(facts.vars.type_of(inputs[0])),
        _ => true,
    });
    let is_awkward_place = |array: Var, indices: &[Operand]| match variance.access(array, indices, facts) {
        Kind::Uniform => false,
        Kind::Linear(Some(1)) => !fills_lanes(facts.vars[array]),
        Kind::Varying => facts.vars[array].elem.bytes() < 4,
        Kind::Linear(_) => true,
    };
    let is_awkward = |op: &Op| match op {
        Op::Index(..) | Op::Load(..) => op.as_read().is_some_and(|(array, at)| is_awkward_place(array, at)),
        Op::Store { array, index, .. } => is_awkward_place(*array, &[*index]),
        Op::Par(inner) => inner.sinks.iter().any(|sink| !matches!(sink, Sink::Reduce(_))),
        _ => !matches!(op, Op::Prim(..) | Op::Check(_) | Op::If { .. } | Op::Loop(_) | Op::Emit { .. } | Op::Dim(..)),
    };
    stores_well && variance.staged.is_empty() && !par.body.contains(is_awkward)
}

/// Every operator of the loop.
pub fn monoids(par: &Par) -> impl Iterator<Item = &Monoid> {
    let of_sinks = par.sinks.iter().filter_map(|sink| match sink {
        Sink::Reduce(monoid) | Sink::Accumulate { combine: Some(monoid), .. } => Some(monoid),
        _ => None,
    });
    of_sinks.chain(par.scans().map(|(monoid, ..)| monoid))
}

pub fn has_floats(values: &[Operand], vars: &Vars) -> bool {
    values.iter().any(|&value| vars.type_of(value).elem.is_float())
}

/// Whether the grouping of the loop's operands can show in its results.
pub fn rounds(par: &Par, vars: &Vars) -> bool {
    monoids(par).any(|monoid| has_floats(&monoid.neutral, vars))
}

/// An operator is applied across the lanes, or floats reach one cell from several places in the body.
pub(super) fn order_depends_on_lanes(par: &Par, variance: &Variance, vars: &Vars) -> bool {
    let reduces = par.sinks.iter().any(|sink| matches!(sink, Sink::Reduce(monoid) if works_on_vectors(monoid)));
    reduces
        || par.scans().any(|(monoid, ..)| has_floats(&monoid.neutral, vars))
        || emits_in_lane_order(par, variance, vars)
}

pub(super) fn emits_in_lane_order(par: &Par, variance: &Variance, vars: &Vars) -> bool {
    let mut order = EmitOrder { variance, vars, loop_indices: Vec::new(), handles: Vec::new(), moves: false };
    order.visit(&par.body);
    order.moves
}

struct EmitOrder<'a> {
    variance: &'a Variance,
    vars: &'a Vars,
    /// The index of each enclosing inner loop, where it has one.
    loop_indices: Vec<Option<Var>>,
    handles: Vec<Var>,
    moves: bool,
}

impl EmitOrder<'_> {
    fn visit(&mut self, block: &Block) {
        for stmt in &block.stmts {
            let depth = self.loop_indices.len();
            match &stmt.op {
                Op::Emit { handle, indices, values }
                    if self.variance.is_shared(*handle) && has_floats(values, self.vars) =>
                {
                    let picks_cell = |index: &Option<Var>| index.is_some_and(|index| indices.contains(&index.into()));
                    self.moves |= self.handles.contains(handle) || !self.loop_indices.iter().all(picks_cell);
                    self.handles.push(*handle);
                }
                Op::Par(par) => self.loop_indices.push(Some(par.index)),
                Op::Loop(_) => self.loop_indices.push(None),
                _ => {}
            }
            stmt.op.blocks().into_iter().for_each(|inner| self.visit(inner));
            self.loop_indices.truncate(depth);
        }
    }
}

/// Whether a loop within a threaded one should be able to take the threads, should that be short.
pub fn worth_nested_threads(par: &Par, depth: usize, vars: &Vars) -> bool {
    has_loops(&par.body) || (depth == 1 && !rounds(par, vars))
}
