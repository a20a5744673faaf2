//! An inner loop of a few vectors at most, the last of them masked, with none of a long loop's set-up.

use rustc_hash::FxHashMap;

use super::Emitter;
use super::par::{Reduction, Run};
use super::value::{Array, Cell};
use crate::analysis::plan::Plan;
use crate::analysis::short_row::MOST_MASKED;
use crate::c::{Atom, CType, join};

impl Emitter<'_, '_> {
    /// Runs a whole loop if it is short enough, and then sets `next` to its end. A failing check leaves `next` alone.
    pub(super) fn short_row(&mut self, run: &Run, plan: &Plan, reductions: &[Reduction], next: Atom) {
        let (horizon, end) = (self.code.name(CType::INDEX), run.end);
        let outside = self.code.suspend(self.code.depth() + 1);
        let assumptions = self.in_region(run.par, plan, horizon, FxHashMap::default(), |this| {
            this.few_vectors(run, plan, reductions);
            this.code.assign(next, end);
            this.code.line(format_args!("{}: __attribute__((unused));", this.region().retreat.clone()));
        });
        let body = self.code.resume(outside);
        let fits = format!("{end} >= {} && {end} <= {MOST_MASKED}", plan.threshold);
        self.code.open(format_args!("if ({})", join([fits].into_iter().chain(assumptions), " && ")));
        self.code.append(&body);
        self.code.close();
    }

    fn few_vectors(&mut self, run: &Run, plan: &Plan, reductions: &[Reduction]) {
        let (lanes, fresh, end) = (plan.lanes, self.region().fresh, run.end);
        let stores: Vec<Array> = run.stores.iter().map(|store| Array { streams: None, ..store.clone() }).collect();
        let lane_totals = self.start_lane_totals(reductions, plan);
        let index = self.code.define(CType::INDEX, 0);
        let vector = |this: &mut Self| {
            this.iteration(run.par, &stores, Cell::counting(index), |this| {
                this.region_mut().active = None;
                this.reduce_vector(&lane_totals, plan);
            });
        };
        self.code.line(format_args!("u64 {fresh} = {};", self.all_bits()));
        self.code.open(format_args!("for (; {index} + {lanes} <= {end}; {index} += {lanes})"));
        vector(self);
        self.code.close();
        self.code.assign(fresh, format_args!("(1ull << ({end} & {})) - 1", lanes - 1));
        self.code.open(format_args!("if ({fresh})"));
        self.region_mut().active = Some(self.mask_of_bits(fresh));
        vector(self);
        self.code.close();
        self.finish_lane_totals(&lane_totals, plan);
    }
}
