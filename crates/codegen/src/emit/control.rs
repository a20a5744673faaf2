//! Checks, branches and sequential loops, which run under a mask where the lanes disagree.

use raido_ir::{Block, Check, CheckKind, Loop, LoopKind, Operand, Piece, Prim, Scalar, ScalarType, Var};

use super::Emitter;
use super::value::{Cell, Lanes, Value};
use crate::c::{Atom, CType, join, string_literal};

/// A counted loop with at most this constant length is over too soon to need cancelling.
const BRIEF: i128 = 4096;

impl Emitter<'_, '_> {
    pub(super) fn check(&mut self, check: &Check) {
        if self.region.is_some() {
            return self.check_lanes(check.condition);
        }
        let (mut message, mut values) = (String::new(), Vec::new());
        for piece in &check.message {
            match piece {
                Piece::Text(text) => message += &text.replace('%', "%%").replace('\0', "\u{fffd}"),
                Piece::Value(value) => {
                    message += "%d";
                    values.push(self.uniform(*value));
                }
            }
        }
        let kind = match check.kind {
            CheckKind::Bounds => "RD_BOUNDS",
            CheckKind::ZeroDivisor => "RD_ZERO_DIVISOR",
            CheckKind::Shape => "RD_SHAPE",
            CheckKind::Domain => "RD_DOMAIN",
            CheckKind::Assertion => "RD_ASSERTION",
        };
        let place = self.module.program.origins.get(check.origin.index()).map(ToString::to_string).unwrap_or_default();
        let (place, message) = (string_literal(place.as_bytes()), string_literal(message.as_bytes()));
        let values = if values.is_empty() { "0".into() } else { format!("(i64[]){{{}}}", join(values, ", ")) };
        let condition = self.uniform(check.condition);
        self.code.line(format_args!(
            "if (rd_unlikely(!{condition})) return rd_fail(worker, {kind}, {place}, {message}, {values});"
        ));
    }

    /// Vector code reports no error itself: the scalar code runs the same iterations, and meets the first.
    fn check_lanes(&mut self, condition: Operand) {
        let holds = self.cell(condition);
        let shortcut = holds.as_uniform().map_or_else(|| self.surely(condition), |_| None);
        if let Some(surely) = &shortcut {
            self.code.open(format_args!("if (rd_unlikely(!({surely})))"));
        }
        let mut fails = self.prim(Prim::Not, &[holds]);
        if fails.as_uniform().is_none() {
            fails = self.among_active(fails);
        }
        let retreat = self.region().retreat.clone();
        self.code.line(format_args!("if (rd_unlikely({})) goto {retreat};", Self::any(&fails)));
        if shortcut.is_some() {
            self.code.close();
        }
    }

    /// A scalar condition that implies `truth` in every lane, where it only bounds linear values.
    fn surely(&mut self, truth: Operand) -> Option<String> {
        if let Some(uniform) = self.cell(truth).as_uniform() {
            return Some(uniform.to_string());
        }
        match self.scope.facts.prim(truth)? {
            (Prim::And, &[a, b]) => Some(format!("{} && {}", self.surely(a)?, self.surely(b)?)),
            (prim @ (Prim::Lt | Prim::Le), &[a, b]) => {
                let ([_, most, valid_a], [least, _, valid_b]) = (self.extremes(a)?, self.extremes(b)?);
                Some(format!("{valid_a} && {valid_b} && {most} {} {least}", if prim == Prim::Lt { "<" } else { "<=" }))
            }
            _ => None,
        }
    }

    /// The least and the greatest lane, and the condition under which they are that.
    fn extremes(&mut self, operand: Operand) -> Option<[Atom; 3]> {
        let narrow = self.scope.facts.widened_from(operand).map(|narrow| self.cell(narrow));
        let cell = [Some(self.cell(operand)), narrow].into_iter().flatten().find(|cell| cell.as_linear().is_some())?;
        let (base, step) = match cell.lanes {
            Lanes::Linear { base, step } => {
                (base, step.as_int().filter(|step| step.abs() <= 1 << 16 && cell.ty.is_signed())?)
            }
            _ => return cell.as_uniform().map(|value| [value, value, Atom::Const(true.into())]),
        };
        let reach = Atom::Const(Scalar::from_int(cell.ty, step * (self.lane_count() as i128 - 1)));
        let last = self.uniform_prim(Prim::Add, cell.ty, &[base, reach], cell.ty);
        let ends = if step < 0 { [last, base] } else { [base, last] };
        Some([ends[0], ends[1], self.uniform_prim(Prim::Le, cell.ty, &ends, ScalarType::Bool)])
    }

    pub(super) fn branch(&mut self, condition: Operand, blocks: [&Block; 2], results: &[Var]) {
        let (condition, variables) = (self.cell(condition), self.declare_like(results));
        match condition.as_uniform() {
            Some(condition) => self.uniform_branch(condition, blocks, &variables),
            None => self.divergent_branch(&condition, blocks, &variables),
        }
        let values = self.read(&variables);
        self.bind_all(results, values);
    }

    fn uniform_branch(&mut self, condition: Atom, blocks: [&Block; 2], variables: &[Value]) {
        let held: Vec<Var> = self.dying.drain(..).map(|(array, _)| array).collect();
        let arm = |this: &mut Self, block: &Block| {
            this.block(block, held.clone(), |this| this.assign_operands(variables, &block.results));
        };
        // Equalities with the index are known to be false in vector code.
        if let Some(known) = condition.as_int() {
            return arm(self, blocks[usize::from(known == 0)]);
        }
        self.code.open(format_args!("if ({condition})"));
        arm(self, blocks[0]);
        self.code.otherwise();
        arm(self, blocks[1]);
        self.code.close();
    }

    /// Runs each arm that some lane takes. Outer arrays stay whole, since the other arm may read them.
    fn divergent_branch(&mut self, condition: &Cell, blocks: [&Block; 2], variables: &[Value]) {
        let opposite = self.prim(Prim::Not, std::slice::from_ref(condition));
        for (is_second, (block, taken)) in [false, true].into_iter().zip(blocks.into_iter().zip([condition, &opposite]))
        {
            let active = self.among_active(taken.clone());
            if !block.stmts.is_empty() {
                self.code.open(format_args!("if ({})", Self::any(&active)));
            }
            let finish = |this: &mut Self| {
                for (variable, &result) in variables.iter().zip(&block.results) {
                    let mut value = this.cell(result);
                    if is_second {
                        value = this.select(condition, variable.cell(), &value);
                    }
                    this.assign_cell(variable.cell(), &value);
                }
            };
            self.masked(Some(active), |this| this.block(block, Vec::new(), finish));
            if !block.stmts.is_empty() {
                self.code.close();
            }
        }
    }

    pub(super) fn repeat(&mut self, repeat: &Loop, results: &[Var]) {
        self.report_sequential(repeat);
        let variables = self.declare_like(&repeat.params);
        self.assign_operands(&variables, &repeat.initial);
        let counter = match repeat.kind {
            LoopKind::For { index, bound } => {
                let bound = self.cell(bound);
                let counter = self.code.define(CType::Scalar(bound.ty), 0);
                self.bind(index, Cell::uniform(counter));
                Some((counter, bound))
            }
            LoopKind::While => None,
        };
        let goes_on = |this: &mut Self| match &counter {
            Some((counter, bound)) => this.prim(Prim::Lt, &[Cell::uniform(*counter), bound.clone()]),
            None => variables[0].cell().clone(),
        };
        let iteration = |this: &mut Self| {
            if counter.as_ref().and_then(|(_, bound)| bound.as_uniform()?.as_int()).is_none_or(|bound| bound > BRIEF) {
                this.code.line("rd_poll();");
            }
            let values = this.read(&variables);
            this.bind_all(&repeat.params, values);
            this.nesting.loops += 1;
            this.block(&repeat.body, this.holders(&repeat.params), |this| {
                this.assign_operands(&variables, &repeat.body.results)
            });
            this.nesting.loops -= 1;
            if let Some((counter, _)) = counter {
                this.code.line(format_args!("{counter}++;"));
            }
        };
        let control = counter.as_ref().map_or_else(|| variables[0].cell(), |(_, bound)| bound);
        let finals = if control.as_uniform().is_some() {
            match &counter {
                Some((counter, bound)) => self.code.open(format_args!("while ({counter} < {})", bound.atoms()[0])),
                None => self.code.open(format_args!("while ({})", control.atoms()[0])),
            }
            iteration(self);
            self.code.close();
            self.read(&variables)
        } else {
            self.divergent_loop(&variables, goes_on, iteration)
        };
        self.bind_all(results, finals);
    }

    /// Runs until no lane goes on, and gives the values that each lane left the loop with.
    ///
    /// The variables themselves run on unmasked, which keeps the blends out of the chain of
    /// operations that each iteration has to wait for.
    pub(super) fn divergent_loop(
        &mut self,
        variables: &[Value],
        goes_on: impl Fn(&mut Self) -> Cell,
        iteration: impl FnOnce(&mut Self),
    ) -> Vec<Value> {
        let finals: Vec<Value> =
            variables.iter().map(|variable| self.declare_cell(variable.cell().ty, true).into()).collect();
        self.assign(&finals, variables);
        let (running, first) = (self.declare_cell(ScalarType::Bool, true), goes_on(self));
        let first = self.among_active(first);
        self.assign_cell(&running, &first);
        self.code.open(format_args!("while ({})", Self::any(&running)));
        self.masked(Some(running.clone()), iteration);
        for (last, variable) in finals.iter().zip(variables) {
            let kept = self.select(&running, variable.cell(), last.cell());
            self.assign_cell(last.cell(), &kept);
        }
        let next = goes_on(self);
        let next = self.prim(Prim::And, &[running.clone(), next]);
        self.assign_cell(&running, &next);
        self.code.close();
        finals
    }
}
