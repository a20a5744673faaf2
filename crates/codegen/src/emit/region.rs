//! A vectorised loop.
//!
//! Its range is cut into segments at the indices where an affine comparison changes. A segment that is
//! long enough runs in vectors, the last of which overlaps its neighbours or is masked.
//! Everything else is left to the scalar loop that follows: short segments, iterations that are
//! about to fail, what remains once too many lanes have idled, and whole loops for which an assumption of the vector code does not hold.

use std::rc::Rc;

use raido_ir::{Operand, Par, Prim, ScalarType, Var};
use rustc_hash::FxHashMap;

use super::Emitter;
use super::par::{Reduction, Run};
use super::value::{Array, Cell, Lanes, Value};
use crate::analysis::plan::{Plan, TREE_LANES};
use crate::analysis::variance::{Kind, Refusal, Variance};
use crate::c::{Atom, CType, Width, join};

/// The most bytes for each lane of an array that the body makes. Beyond it, a copy for every lane
/// would cost too much memory, and the inner loops are long enough to be vectorised instead.
const MOST_PRIVATE_BYTES: usize = 16 << 10;
/// The same for an array with an axis too short for that.
const MOST_PRIVATE_BYTES_IF_THIN: usize = 128 << 10;

/// The turns of single lanes that vectors may waste before scalar code takes over.
const CREDIT: usize = 2000;

/// The state of the vectorised loop being printed.
pub struct Region {
    pub lanes: usize,
    pub mask_width: Width,
    pub variance: Rc<Variance>,
    /// The first result of each scan along the vectorised axis.
    pub own_scans: Vec<Var>,
    pub staged_rows: FxHashMap<Var, Array>,
    pub active: Option<Cell>,
    /// A bit for each lane that is not there merely to fill the vector.
    pub fresh: Atom,
    /// The label that leaves this vector's iterations to the scalar loop.
    pub retreat: String,
    /// What the lanes of inner loops have done beyond the least that pays, and that least for each round.
    pub balance: Option<(Atom, usize)>,
    /// What the vector code assumes, as C conditions on values from before the loop.
    assumptions: Vec<String>,
    /// The last name from before the loop.
    horizon: Atom,
    index: Var,
    widened: FxHashMap<Var, Atom>,
}

/// The indices at which segments begin, and what has to hold for them to be right.
#[derive(Clone)]
pub struct Cuts {
    indices: Vec<Atom>,
    /// The ends of the segment in the middle of the loop, which is mostly the only long one.
    middle: [Atom; 2],
    assumptions: Vec<String>,
    /// The first value of each `i64` that is widened from an affine `i32`.
    widened: FxHashMap<Var, Atom>,
}

impl Emitter<'_, '_> {
    pub(super) fn region(&self) -> &Region {
        self.region.as_ref().expect("lanes differ only within a vectorised loop")
    }

    pub(super) fn region_mut(&mut self) -> &mut Region {
        self.region.as_mut().expect("lanes differ only within a vectorised loop")
    }

    pub(super) fn plan(&self, par: &Par) -> Result<Plan, Refusal> {
        if !self.module.options.vectors {
            return Err("vectors are turned off");
        }
        if self.region.is_some() {
            return Err("an outer axis is vectorised");
        }
        Plan::choose(par, &self.scope.facts, self.module.options.target, self.nesting.parallel_loops == 0)
    }

    /// Makes the vector code depend on a condition.
    pub(super) fn require(&mut self, condition: String) {
        let assumptions = &mut self.region_mut().assumptions;
        if !assumptions.contains(&condition) {
            assumptions.push(condition);
        }
    }

    pub(super) fn limit_private_size(&mut self, elem: ScalarType, shape: &[Atom]) {
        let horizon = self.region().horizon;
        let known = shape.iter().filter(|extent| extent.is_older_than(horizon));
        let bytes = known.clone().fold(format!("{}.0", elem.bytes()), |bytes, extent| format!("{bytes} * {extent}"));
        let is_thin = known.fold("0".to_owned(), |is_thin, extent| format!("{is_thin} | ({extent} < {TREE_LANES})"));
        self.require(format!("{bytes} <= ({is_thin} ? {MOST_PRIVATE_BYTES_IF_THIN} : {MOST_PRIVATE_BYTES})"));
    }

    /// Computes the affine values for one index, in scalar code.
    fn settle(&mut self, par: &Par, plan: &Plan, index: Atom) {
        self.bind(par.index, Cell::uniform(index));
        plan.affine.slice.iter().for_each(|stmt| self.stmt(stmt));
    }

    pub(super) fn cuts(&mut self, par: &Par, plan: &Plan) -> Cuts {
        self.settle(par, plan, Atom::index(0));
        let extent = self.uniform(par.extent);
        let assumptions = plan.affine.guarded.iter().map(|&(var, slope)| {
            let limit = if self.scope.facts.vars[var].elem == ScalarType::I32 { i32::MAX.into() } else { 1i64 << 60 };
            format!("rd_stays_within({}, {slope}, {extent}, {limit}ll)", self.uniform(var))
        });
        let assumptions = assumptions.collect();
        let mut crossings = Vec::new();
        for comparison in plan.affine.comparisons.iter().filter(|comparison| comparison.slope != 0) {
            let [left, right] = comparison.operands.map(|operand| self.uniform(operand));
            let slacks = match comparison.prim {
                Prim::Lt => 0..1,
                Prim::Le => 1..2,
                _ => 0..2,
            };
            crossings
                .extend(slacks.map(|slack| format!("rd_crossing({left}, {right}, {slack}, {})", comparison.slope)));
        }
        crossings.sort();
        crossings.dedup();
        let indices: Vec<Atom> = crossings.iter().map(|crossing| self.code.define(CType::INDEX, crossing)).collect();
        let middle = [Atom::index(0), extent].map(|end| self.code.define(CType::INDEX, end));
        if !indices.is_empty() {
            let half = self.code.define(CType::INDEX, format_args!("{extent} >> 1"));
            self.narrow_to_segment(middle, half, &indices);
        }
        let first =
            |&(var, narrow): &(Var, Operand)| (var, self.convert(&self.cell(narrow), ScalarType::I64).atoms()[0]);
        Cuts { indices, middle, assumptions, widened: plan.affine.widened.iter().map(first).collect() }
    }

    fn narrow_to_segment(&mut self, [first, past]: [Atom; 2], index: Atom, cuts: &[Atom]) {
        cuts.iter().for_each(|cut| self.code.line(format_args!("rd_cut({index}, {cut}, {first}, {past});")));
    }

    /// A widened index straight from the loop's own, which the C compiler cannot know to be the same.
    pub(super) fn widened_index(&mut self, var: Var) -> Option<Cell> {
        let Kind::Linear(step) = self.region().variance.kind(var) else { return None };
        let (first, step) = (*self.region().widened.get(&var)?, Atom::index(step?));
        let (index, _) = self.cell(self.region().index).as_linear()?;
        let distance = self.code.product(index, step);
        Some(Cell { ty: ScalarType::I64, lanes: Lanes::Linear { base: self.code.sum(distance, first), step } })
    }

    /// Lowers `stop` to the end of the segment that `next` is in, and runs as much of that as it can.
    pub(super) fn vectorised(
        &mut self,
        run: &Run,
        plan: &Plan,
        cuts: Cuts,
        reductions: &[Reduction],
        next: Atom,
        stop: Atom,
    ) {
        let [first, past] = cuts.middle.map(|end| self.code.define(CType::INDEX, end));
        if !cuts.indices.is_empty() {
            let extent = self.uniform(run.par.extent);
            self.code.open(format_args!("if ({next} < {first} || {next} >= {past})"));
            self.code.line(format_args!("if ({next} < {first}) {past} = {first}, {first} = 0;"));
            self.code.line(format_args!("else {first} = {past}, {past} = {extent};"));
            self.code.open(format_args!("if (rd_unlikely({past} - {first} >= {}))", plan.threshold));
            self.narrow_to_segment([first, past], next, &cuts.indices);
            self.code.close();
            self.code.close();
            self.code.assign(stop, format_args!("rd_min({stop}, {past})"));
        }
        let outside = self.code.suspend(self.code.depth() + 1);
        let assumptions = self.segment(run, plan, reductions, [next, stop, past], cuts.widened);
        let body = self.code.resume(outside);
        let long_enough = format!("{past} - {first} >= {}", plan.threshold);
        self.code.open(format_args!(
            "if ({})",
            join([long_enough].into_iter().chain(cuts.assumptions).chain(assumptions), " && ")
        ));
        self.code.append(&body);
        self.code.close();
    }

    /// Gives the assumptions that the code makes.
    fn segment(
        &mut self,
        run: &Run,
        plan: &Plan,
        reductions: &[Reduction],
        bounds: [Atom; 3],
        widened: FxHashMap<Var, Atom>,
    ) -> Vec<String> {
        let horizon = self.code.name(CType::INDEX);
        self.settle(run.par, plan, bounds[0]);
        for comparison in plan.affine.comparisons.iter().filter(|comparison| comparison.slope != 0) {
            // Where the sides are equal, the segment has one iteration.
            if let Prim::Eq | Prim::Ne = comparison.prim {
                self.bind(comparison.result, Cell::constant(comparison.prim == Prim::Ne));
            }
        }
        self.in_region(run.par, plan, horizon, widened, |this| this.vector_loop(run, plan, reductions, bounds))
    }

    /// Prints vector code, and gives the assumptions that it makes. `horizon` is the last name from before it.
    pub(super) fn in_region(
        &mut self,
        par: &Par,
        plan: &Plan,
        horizon: Atom,
        widened: FxHashMap<Var, Atom>,
        print: impl FnOnce(&mut Self),
    ) -> Vec<String> {
        self.module.uses_vectors = true;
        let least_lanes = plan.least_use.map(|share| (share * plan.lanes as f64).round() as usize);
        let balance = least_lanes.map(|least| (self.code.define(CType::INDEX, CREDIT), least));
        self.region = Some(Region {
            balance,
            lanes: plan.lanes,
            mask_width: plan.mask_width,
            variance: plan.variance.clone(),
            own_scans: par.scans().map(|(_, _, results)| results[0]).collect(),
            staged_rows: FxHashMap::default(),
            active: None,
            fresh: self.code.name(CType::BITS),
            retreat: format!("retreat_{horizon}"),
            assumptions: Vec::new(),
            horizon,
            index: par.index,
            widened,
        });
        for &(extent, limit) in &plan.only_if_short {
            self.require(format!("{} < {limit}", self.uniform(extent)));
        }
        for &size in &plan.variance.words.promised {
            self.require(format!("(u64){} <= {}", self.uniform(size), plan.variance.words.longest));
        }
        let outer = self.nesting;
        self.nesting.is_alternative |= !plan.only_if_short.is_empty();
        self.nesting.no_threads = Some("it is within a vectorised loop");
        self.nesting.vectorised = par.origins.first().copied();
        let with_spans =
            |value: &Value| if let Value::Array(array) = value { with_span(array).into() } else { value.clone() };
        self.rebound(&par.free_vars(), with_spans, print);
        self.nesting = outer;
        self.region.take().map(|region| region.assumptions).unwrap_or_default()
    }

    /// Prints code in which some variables stand for other values.
    pub(super) fn rebound<T>(
        &mut self,
        vars: &[Var],
        change: impl Fn(&Value) -> Value,
        print: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before: Vec<Value> = vars.iter().map(|&var| self.value(var)).collect();
        self.bind_all(vars, before.iter().map(change));
        let printed = print(self);
        self.bind_all(vars, before);
        printed
    }

    fn vector_loop(&mut self, run: &Run, plan: &Plan, reductions: &[Reduction], [next, stop, past]: [Atom; 3]) {
        let Region { lanes, fresh, ref own_scans, .. } = *self.region();
        let (own_scans, all) = (own_scans.clone(), self.all_bits());
        let lane_totals = self.start_lane_totals(reductions, plan);
        let stores = self.streamed_run(run, next, stop);
        let excess = self.misalignment(run.par, &stores, next);
        let (index, last_whole) = (self.code.define(CType::INDEX, next), format!("{stop} - {lanes}"));
        self.code.line(format_args!("u64 {fresh} = {all};"));
        let active = plan.masks_tail.then(|| self.declare_cell(ScalarType::Bool, true));
        active.iter().for_each(|active| self.assign_cell(active, &Cell::constant(true)));
        // An outer loop adds the odd vectors at either end, so that the inner one only counts.
        self.code.open(format_args!(
            "while ({index} {})",
            if plan.leaves_tail { format!("<= {last_whole}") } else { format!("< {stop}") }
        ));
        let last = self.code.define(CType::INDEX, &last_whole);
        if !plan.leaves_tail {
            self.code.open(format_args!("if ({index} > {last})"));
            self.code.assign(next, index);
            if !plan.masks_tail {
                self.code.assign(index, format_args!("rd_min({next}, {past} - {lanes})"));
            }
            self.code.assign(fresh, format_args!("((1ull << ({stop} - {next})) - 1) << ({next} - {index})"));
            if let Some(active) = &active {
                let mask = self.mask_of_bits(fresh);
                self.assign_cell(active, &mask);
            }
            self.code.assign(last, index);
            self.code.close();
        }
        excess.inspect(|excess| self.code.line(format_args!("if ({excess}) {last} = {index};")));
        self.code.open(format_args!("for (; {index} <= {last}; {index} += {lanes})"));
        let retreat = self.region().retreat.clone();
        if let Some((balance, _)) = self.region().balance {
            self.code.line(format_args!("if (rd_unlikely({balance} < 0)) goto {retreat};"));
        }
        // The scans advance in copies, which a retreat abandons.
        let scan_totals: Vec<Vec<Value>> = own_scans.iter().map(|scan| self.scans[scan].clone()).collect();
        for (&scan, totals) in own_scans.iter().zip(&scan_totals) {
            let copies = self.snapshot(totals);
            self.scans.insert(scan, copies);
        }
        let staged = self.stage_rows(run.par, index);
        self.region_mut().active = active;
        self.iteration(run.par, &stores, Cell::counting(index), |this| {
            this.region_mut().active = None;
            this.reduce_vector(&lane_totals, plan);
        });
        self.release_all(&staged);
        for (scan, totals) in own_scans.into_iter().zip(scan_totals) {
            let copies = self.scans[&scan].clone();
            self.assign(&totals, &copies);
            self.scans.insert(scan, totals);
        }
        self.code.close();
        excess.inspect(|excess| self.code.line(format_args!("{index} -= {excess}, {excess} = 0;")));
        self.code.close();
        self.code.line(format_args!("{retreat}: __attribute__((unused));"));
        self.code.assign(next, format_args!("rd_min(rd_max({next}, {index}), {stop})"));
        self.finish_lane_totals(&lane_totals, plan);
    }

    fn stage_rows(&mut self, par: &Par, index: Atom) -> Vec<Value> {
        let staged = self.region().variance.staged.clone();
        let stage = |var: Var| {
            let array = self.array(var);
            self.require(format!("{} <= {}", self.uniform(par.extent), array.shape[0]));
            let rows = self.place(&array, &[Cell::counting(index)]);
            self.limit_private_size(rows.elem, &rows.shape);
            let copy = self.allocate_local(rows.elem, &rows.shape, true);
            self.copy_cells(&copy, &rows);
            let (lanes, stride, cells) = (self.lane_count(), array.strides[0], array.cells);
            let bytes = lanes * array.elem.bytes();
            self.code.line(format_args!("rd_prefetch({cells} + ({index} + {lanes}) * {stride}, {bytes} * {stride});"));
            self.region_mut().staged_rows.insert(var, copy.clone());
            copy.into()
        };
        staged.into_iter().map(stage).collect()
    }
}

fn with_span(array: &Array) -> Array {
    let axes = array.shape.iter().zip(&array.strides);
    let span = match array.dense {
        true => format!("{} * {}", array.shape[0], array.strides[0]),
        false => join(axes.map(|(extent, stride)| format!("{extent} * __builtin_llabs({stride})")), " + "),
    };
    Array { span: Some(span.into()), ..array.clone() }
}
