//! Decides how many iterations of a `Par` share a step: from its text what is allowed, and by trial what is best.

use raido_ir::{Block, Function, Op, Order, Par, Sink, Var, Vars};

use super::lanes::{BLOCK, Cost, VECTOR};
use crate::lifetimes::Plan;

/// What [`Tuner`] takes for a few iterations, and for the work of a long one.
const FEW: i64 = 16;
const LONG: u64 = 16 * BLOCK as u64;

/// What the text of a `Par` allows.
#[derive(Clone, Copy, Default)]
pub struct Freedom {
    /// Several iterations may run in lockstep.
    pub lanes: bool,
    /// Runs of iterations may go to different threads.
    pub threads: bool,
    /// It holds another `Par`, which might use the lanes better.
    pub is_nest: bool,
    /// Its constant extent is one vector, so its text has been written to give it the lanes.
    pub fills_vectors: bool,
}

/// A function made ready to run.
pub struct Routine {
    pub plan: Plan,
    /// For each `Par`, by its index.
    pub freedoms: Vec<Freedom>,
}

impl Routine {
    pub fn of(function: &Function) -> Self {
        // Scalars have lifetimes too, so that a few registers serve a long expression.
        let plan = Plan::tracking(function, |_| true);
        let mut ordered = Vec::new();
        let mut freedoms = vec![Freedom::default(); plan.vars.count()];
        plan.body.for_each_stmt(&mut |stmt| {
            let Op::Par(par) = &stmt.op else { return };
            for sink in &par.sinks {
                if let Sink::Accumulate { handle, combine: Some(monoid), .. } = sink {
                    ordered.extend((monoid.order != Order::Commutative).then_some(*handle));
                }
            }
            freedoms[par.index.index()] = freedom(par, &plan.vars, &ordered);
        });
        Self { plan, freedoms }
    }
}

/// `ordered` holds the handles whose values must arrive in order.
fn freedom(par: &Par, vars: &Vars, ordered: &[Var]) -> Freedom {
    let mut emits = Vec::new();
    par.body.for_each_stmt(&mut |stmt| {
        if let Op::Emit { handle, .. } = stmt.op {
            emits.push(handle);
        }
    });
    let mut inner = Vec::new();
    if !emits.is_empty() {
        par.body.for_each_bound(&mut |var| inner.push(var));
    }
    let scans = par.body.stmts.iter().filter_map(|stmt| match &stmt.op {
        Op::Scan { monoid, .. } => Some(monoid),
        _ => None,
    });
    let has_scan = scans.clone().next().is_some();
    let monoids = || par.sinks.iter().filter_map(Sink::monoid);
    let on_scalars = monoids().chain(scans).flat_map(|monoid| &monoid.op.params).all(|&param| !vars[param].is_array());
    // A step that has emitted cannot be taken again, so it must be sure not to diverge.
    let can_emit = || {
        let keeps_order = |&handle: &Var| {
            emits.iter().filter(|&&other| other == handle).count() <= 1 && !emits_in_loop(&par.body, handle)
        };
        let mut blocks = monoids().map(|monoid| &monoid.op.body).chain([&par.body]);
        ordered.iter().all(keeps_order) && blocks.all(|block| stays_together(block, vars, &inner))
    };
    Freedom {
        lanes: on_scalars && (emits.is_empty() || can_emit()),
        threads: !has_scan
            && emits.iter().all(|handle| inner.contains(handle))
            && par.sinks.iter().all(|sink| match sink {
                Sink::Store { .. } => true,
                // An array that is a neutral element may be gone before a chunk starts from it.
                Sink::Reduce(monoid) => monoid.order != Order::Serial && on_scalars,
                Sink::Accumulate { .. } => false,
            }),
        is_nest: par.body.contains(|op| matches!(op, Op::Par(_))),
        fills_vectors: par.extent.as_int() == Some(VECTOR as i128),
    }
}

fn emits_in_loop(block: &Block, wanted: Var) -> bool {
    let emits = |op: &Op| matches!(op, Op::Emit { handle, .. } if *handle == wanted);
    block.contains(|op| matches!(op, Op::Par(_) | Op::Loop(_)) && op.contains(emits))
}

/// Whether lanes can always run a block together, given the variables that may differ between them.
fn stays_together(block: &Block, vars: &Vars, varying: &[Var]) -> bool {
    let mut together = true;
    block.for_each_stmt(&mut |stmt| {
        together &= stmt.results.iter().all(|&result| !vars[result].is_array());
        together &= match &stmt.op {
            Op::Call(..) => false,
            Op::Par(par) => par.extent.as_var().is_none_or(|extent| !varying.contains(&extent)),
            Op::Emit { values, .. } => values.iter().all(|&value| !vars.type_of(value).is_array()),
            _ => true,
        };
    });
    together
}

/// Finds the width of the outer loop of a nest, which is not known before its extents and strides are.
///
/// It starts by leaving all the lanes to the inner loops, and takes more while an iteration gets
/// cheaper: as it does where those loops are short or strided. Each trial is a step of real work.
#[derive(Clone, Copy)]
pub struct Tuner {
    pub width: usize,
    pub is_settled: bool,
    /// The width before this one, and the cost of an iteration at it.
    previous: (usize, u64),
}

impl Tuner {
    pub fn new(freedom: Freedom) -> Self {
        let is_open = freedom.lanes && freedom.is_nest && !freedom.fills_vectors;
        let width = if freedom.lanes && !is_open { BLOCK } else { 1 };
        Self { width, is_settled: !is_open, previous: (1, u64::MAX) }
    }

    /// Learns from a step of `rows` of the loop's `extent` iterations.
    pub fn observe(&mut self, cost: Cost, rows: usize, extent: i64) {
        let each = cost.total() / rows as u64;
        // A few long iterations could not repay a trial that fails.
        let has_room = (self.width as i64) < extent.min(BLOCK as i64) && (extent >= FEW || cost.work < LONG);
        // Long iterations that share a step read distant streams, which costs more than is counted.
        let bearable_waste = if cost.work < LONG { cost.work / 2 } else { cost.work };
        self.is_settled = true;
        if each >= self.previous.1 - self.previous.1 / 8 {
            self.width = self.previous.0;
        } else if cost.waste > bearable_waste && has_room {
            let width = if self.width == 1 { 16 } else { 8 * self.width };
            *self = Self { width, is_settled: false, previous: (self.width, each) };
        }
    }
}
