//! Sequential loops, which run under a mask where the lanes disagree on their length.

use raido_ir::{Block, Loop, LoopKind, Prim, ScalarType, Var};

use super::Emitter;
use super::value::{Cell, Lanes, Value};
use crate::analysis::facts::{has_loops, updated_params};
use crate::c::{Atom, CType};

/// This many iterations of an innermost loop are over too soon to need cancelling.
const BRIEF: i128 = 1 << 16;
/// In a loop of up to this many statements, keeping the mask is a large part of the work.
const LARGEST_PEELED: usize = 32;

impl Emitter<'_, '_> {
    pub(super) fn repeat(&mut self, repeat: &Loop, results: &[Var]) {
        self.report_sequential(repeat);
        let variables = self.declare_like(&repeat.params);
        // Owning an array outright from the start spares each update a test of its count.
        let writable = updated_params(repeat, false);
        self.assign_writable(&variables, &repeat.initial, &writable);
        let iteration = |this: &mut Self| {
            let values = this.read(&variables);
            this.bind_all(&repeat.params, values);
            this.nesting.loops += 1;
            let held = this.holders(&repeat.params);
            this.block(&repeat.body, held, |this| this.assign_writable(&variables, &repeat.body.results, &writable));
            this.nesting.loops -= 1;
        };
        let finals = match repeat.kind {
            LoopKind::For { index, bound } => {
                let bound = self.cell(bound);
                let counter = self.code.define(CType::Scalar(bound.ty), 0);
                self.bind(index, Cell::uniform(counter));
                self.counted_loop(&variables, counter, &bound, &repeat.body, iteration)
            }
            LoopKind::While => self.conditional_loop(&variables, iteration),
        };
        self.bind_all(results, finals);
    }

    /// Counts up to `bound`, and gives the last values of the variables.
    pub(super) fn counted_loop(
        &mut self,
        variables: &[Value],
        counter: Atom,
        bound: &Cell,
        body: &Block,
        iteration: impl Fn(&mut Self),
    ) -> Vec<Value> {
        let is_innermost = !has_loops(body);
        if let Some(end) = bound.as_uniform() {
            self.count_together(counter, end, is_innermost, iteration);
            return self.read(variables);
        }
        // The lanes of a triangular nest agree for all but their last few steps.
        if is_innermost
            && body.size() <= LARGEST_PEELED
            && let Some(shortest) = self.least_lane(bound)
        {
            self.count_together(counter, shortest, is_innermost, &iteration);
            self.credit_rounds(counter, &self.active_bits());
        }
        let goes_on = |this: &mut Self| this.prim(Prim::Lt, &[Cell::uniform(counter), bound.clone()]);
        self.divergent_loop(variables, goes_on, |this| {
            iteration(this);
            this.code.line(format_args!("{counter}++;"));
        })
    }

    /// The least value of a signed integer with a small step, or a negative one if it wraps between the lanes.
    fn least_lane(&mut self, value: &Cell) -> Option<Atom> {
        let (first, step) = value.as_linear().filter(|_| value.ty.is_signed())?;
        let span = i16::try_from(step.as_int()?).ok().map(|step| i64::from(step) * (self.lane_count() as i64 - 1))?;
        let last = self.code.define(first.ty(), format_args!("(u64){first} + {span}"));
        Some(self.code.define(first.ty(), format_args!("rd_min({first}, {last})")))
    }

    /// Counts rounds in which the lanes of `bits` have worked, where too few would leave the loop to scalar code.
    fn credit_rounds(&mut self, rounds: Atom, bits: &str) {
        if let Some((balance, least)) = self.region().balance {
            self.code.line(format_args!("{balance} += (i64){rounds} * (__builtin_popcountll({bits}) - {least});"));
        }
    }

    fn count_together(&mut self, counter: Atom, end: Atom, is_innermost: bool, iteration: impl FnOnce(&mut Self)) {
        let is_small = matches!(end.ty(), CType::Scalar(ty) if ty.bytes() <= 2);
        let is_brief = is_small || end.as_int().is_some_and(|end| end <= BRIEF);
        let in_strips = is_innermost && !is_brief;
        let mut stop = end;
        if in_strips {
            self.code.open(format_args!("while ({counter} < {end})"));
            stop = self.code.define(end.ty(), end);
            self.code.open(format_args!("if (rd_unlikely({end} - {counter} > {BRIEF}))"));
            self.code.line("rd_poll();");
            self.code.assign(stop, format_args!("{counter} + {BRIEF}"));
            self.code.close();
        }
        self.code.open(format_args!("for (; {counter} < {stop}; {counter}++)"));
        if !is_innermost {
            self.code.line("rd_poll();");
        }
        iteration(self);
        self.code.close();
        if in_strips {
            self.code.close();
        }
    }

    fn conditional_loop(&mut self, variables: &[Value], iteration: impl FnOnce(&mut Self)) -> Vec<Value> {
        let condition = variables[0].cell();
        let Some(goes_on) = condition.as_uniform() else {
            return self.divergent_loop(variables, |_| condition.clone(), iteration);
        };
        self.code.open(format_args!("while ({goes_on})"));
        self.code.line("rd_poll();");
        iteration(self);
        self.code.close();
        self.read(variables)
    }

    /// Runs until no lane goes on, and gives the values that each lane left the loop with.
    ///
    /// The variables themselves run on unmasked, which keeps the blends out of the chain of
    /// operations that each iteration has to wait for. Arrays are updated under the mask instead.
    fn divergent_loop(
        &mut self,
        variables: &[Value],
        goes_on: impl Fn(&mut Self) -> Cell,
        iteration: impl FnOnce(&mut Self),
    ) -> Vec<Value> {
        let declare = |variable: &Value| match variable {
            Value::Cell(Cell { ty, lanes: Lanes::Varying(registers) }) => {
                self.declare_lanes(*ty, registers[0].ty()).into()
            }
            Value::Cell(uniform) => self.declare_cell(uniform.ty, true).into(),
            array => array.clone(),
        };
        let finals: Vec<Value> = variables.iter().map(declare).collect();
        self.assign(&finals, variables);
        let (running, first) = (self.declare_cell(ScalarType::Bool, true), goes_on(self));
        let first = self.among_active(first);
        self.assign_cell(&running, &first);
        self.code.open(format_args!("while ({})", Self::any(&running)));
        self.code.line("rd_poll();");
        self.credit_rounds(Atom::index(1), &self.bits_of(&running));
        self.masked(Some(running.clone()), iteration);
        for (last, variable) in finals.iter().zip(variables) {
            if let (Value::Cell(last), Value::Cell(variable)) = (last, variable) {
                let kept = self.select(&running, variable, last);
                self.assign_cell(last, &kept);
            }
        }
        let next = goes_on(self);
        let next = self.prim(Prim::And, &[running.clone(), next]);
        self.assign_cell(&running, &next);
        self.code.close();
        self.read(&finals)
    }
}
