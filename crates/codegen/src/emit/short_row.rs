//! An inner loop of a few vectors at most, the last of them masked, with none of a long loop's set-up.

use raido_ir::Operand;
use rustc_hash::FxHashMap;

use super::Emitter;
use super::par::{Reduction, Run};
use super::value::{Array, Cell, Value};
use crate::analysis::plan::Plan;
use crate::analysis::short_row::MOST_MASKED;
use crate::c::{Atom, CType, join};

impl Emitter<'_, '_> {
    /// Runs a whole loop if it is short enough, and then sets `next` to its end. A failing check leaves `next` alone.
    pub(super) fn short_row(&mut self, run: &Run, plan: &Plan, reductions: &[Reduction], next: Atom) {
        let (horizon, end) = (self.code.name(CType::INDEX), run.end);
        let outside = self.code.suspend(self.code.depth() + 1);
        let assumptions = self.in_region(run.par, plan, horizon, FxHashMap::default(), |this| {
            this.few_vectors(run, reductions);
            this.code.assign(next, end);
            this.code.line(format_args!("{}: __attribute__((unused));", this.region().retreat.clone()));
        });
        let body = self.code.resume(outside);
        let fits = format!("{end} >= {} && {end} <= {MOST_MASKED}", plan.threshold);
        self.code.open(format_args!("if ({})", join([fits].into_iter().chain(assumptions), " && ")));
        self.code.append(&body);
        self.code.close();
    }

    fn few_vectors(&mut self, run: &Run, reductions: &[Reduction]) {
        let (lanes, fresh, end) = (self.lane_count(), self.region().fresh, run.end);
        let in_lanes = |reduction: &Reduction<'_>| self.neutral_totals(reduction.monoid);
        let lane_totals: Vec<Vec<Value>> = reductions.iter().map(in_lanes).collect();
        let index = self.code.define(CType::INDEX, 0);
        self.code.line(format_args!("u64 {fresh} = {};", self.all_bits()));
        if self.module.options.target.has_mask_registers() {
            let left = self.code.define(CType::BITS, format_args!("-1ull >> (64 - {end})"));
            // In two steps, since C does not define a shift by the whole width.
            self.code.open(format_args!("for (; {left}; {left} = {left} >> 1 >> {}, {index} += {lanes})", lanes - 1));
            self.code.assign(fresh, format_args!("{left} & {}", self.all_bits()));
        } else {
            // Here masks are slow to make and to use, so only the last vector has one.
            self.code.open(format_args!("for (; {index} + {lanes} <= {end}; {index} += {lanes})"));
            self.one_vector(run, reductions, &lane_totals, index, None);
            self.code.close();
            self.code.assign(fresh, format_args!("(1ull << ({end} & {})) - 1", lanes - 1));
            self.code.open(format_args!("if ({fresh})"));
        }
        let active = self.mask_of_bits(fresh);
        self.one_vector(run, reductions, &lane_totals, index, Some(active));
        self.code.close();
        for (reduction, totals) in reductions.iter().zip(lane_totals) {
            let merged = self.fold_lanes(reduction.monoid, &totals);
            self.combine_outside_lanes(reduction.monoid, &reduction.totals, &merged);
        }
    }

    fn one_vector(
        &mut self,
        run: &Run,
        reductions: &[Reduction],
        lane_totals: &[Vec<Value>],
        index: Atom,
        active: Option<Cell>,
    ) {
        let counts = active.clone().unwrap_or(Cell::constant(true));
        self.region_mut().active = active;
        let stores: Vec<Array> = run.stores.iter().map(|store| Array { streams: None, ..store.clone() }).collect();
        self.iteration(run.par, &stores, Cell::counting(index), |this| {
            this.region_mut().active = None;
            for (Reduction { monoid, inputs, .. }, totals) in reductions.iter().zip(lane_totals) {
                let choose = |(&input, &neutral): (&Operand, &Operand)| {
                    Value::from(this.select(&counts, &this.cell(input), &this.cell(neutral)))
                };
                let operands: Vec<Value> = inputs.iter().zip(&monoid.neutral).map(choose).collect();
                this.add_to_totals(monoid, totals, &operands);
            }
        });
    }
}
