//! The reductions of a vectorised loop, from its first vector to their scalar totals.

use raido_ir::Operand;

use super::Emitter;
use super::par::Reduction;
use super::value::{Cell, Value};
use crate::analysis::lanes::tallied;
use crate::analysis::plan::Plan;
use crate::analysis::variance::reduces_in_lanes;
use crate::c::{CType, Width};

/// A reduction, and how it takes in a vector.
pub struct LaneTotals<'a, 'p> {
    reduction: &'a Reduction<'p>,
    form: Form,
}

enum Form {
    /// Each lane has a total of its own, in these variables.
    InLanes(Vec<Value>),
    /// The scalar totals count the lanes in which these conditions hold.
    Tally(Vec<Operand>),
    /// The lanes join the scalar totals in order.
    Across,
}

impl Emitter<'_, '_> {
    pub(super) fn start_lane_totals<'a, 'p>(
        &mut self,
        reductions: &'a [Reduction<'p>],
        plan: &Plan,
    ) -> Vec<LaneTotals<'a, 'p>> {
        let start = |reduction: &'a Reduction<'p>| {
            let Reduction { monoid, inputs, .. } = reduction;
            let form = match tallied(monoid, inputs, &self.scope.facts) {
                Some(conditions) if plan.mask_width < Width::Narrow => Form::Tally(conditions),
                _ if reduces_in_lanes(monoid) => {
                    Form::InLanes(self.with_total_lanes(plan, |this| this.neutral_totals(monoid)))
                }
                _ => Form::Across,
            };
            LaneTotals { reduction, form }
        };
        reductions.iter().map(start).collect()
    }

    /// Takes in the fresh lanes of the body's results.
    pub(super) fn reduce_vector(&mut self, all: &[LaneTotals], plan: &Plan) {
        for LaneTotals { reduction, form } in all {
            match form {
                Form::InLanes(totals) => self.reduce_in_lanes(reduction, totals, plan),
                Form::Tally(conditions) => self.tally(reduction, conditions),
                Form::Across => self.reduce_across(reduction.monoid, &reduction.totals, &self.values(reduction.inputs)),
            }
        }
    }

    pub(super) fn finish_lane_totals(&mut self, all: &[LaneTotals], plan: &Plan) {
        for LaneTotals { reduction, form } in all {
            let Form::InLanes(totals) = form else { continue };
            let merged = self.with_total_lanes(plan, |this| this.fold_lanes(reduction.monoid, totals));
            self.combine_outside_lanes(reduction.monoid, &reduction.totals, &merged);
        }
    }

    fn reduce_in_lanes(&mut self, &Reduction { monoid, inputs, .. }: &Reduction, totals: &[Value], plan: &Plan) {
        let operands = self.neutral_outside(monoid, &self.values(inputs), self.region().fresh);
        if !plan.folds_pairs {
            return self.add_to_totals(monoid, totals, &operands);
        }
        let [lower, upper] = [0, 1].map(|which| operands.iter().map(|all| half(all.cell(), which)).collect::<Vec<_>>());
        self.with_total_lanes(plan, |this| {
            this.combine(monoid, &lower, &upper);
            this.add_to_totals(monoid, totals, &lower);
        });
    }

    fn tally(&mut self, Reduction { monoid, totals, .. }: &Reduction, conditions: &[Operand]) {
        let count = |(&condition, total): (&Operand, &Value)| {
            let bits = format!("{} & {}", self.bits_of(&self.cell(condition)), self.region().fresh);
            let count = self.code.define(CType::Scalar(total.cell().ty), format_args!("__builtin_popcountll({bits})"));
            Value::from(Cell::uniform(count))
        };
        let counts: Vec<Value> = conditions.iter().zip(totals).map(count).collect();
        self.combine_outside_lanes(monoid, totals, &counts);
    }

    /// Prints code for as many lanes as the totals have.
    fn with_total_lanes<T>(&mut self, plan: &Plan, print: impl FnOnce(&mut Self) -> T) -> T {
        self.region_mut().lanes = if plan.folds_pairs { plan.lanes / 2 } else { plan.lanes };
        let printed = print(self);
        self.region_mut().lanes = plan.lanes;
        printed
    }
}

/// The lower or the upper lanes of a value that has registers.
fn half(cell: &Cell, which: usize) -> Value {
    let registers = cell.atoms();
    let count = registers.len() / 2;
    Cell::varying(cell.ty, registers[which * count..][..count].to_vec()).into()
}
