//! Counted loops: the integers that they run over, and the unrolling of short ones.

use raido_ir::ScalarType::{I64, U64};
use raido_ir::{Operand, Prim, Var};

use super::bounds::Counter;
use super::loops::{Course, Repeat, Schedule};
use super::state::{Binding, Flow, Local};
use super::value::Value;
use super::{Frame, Lowering, message};
use crate::code::{FALSE, Poly, Range, TRUE};
use crate::error::refuse;
use crate::syntax::{Count, Expr, Kind, Symbol};
use crate::{ErrorClass, Place, Result};

/// A loop is unrolled within these limits: on its passes, on those of its nest, and on the nodes of all copies.
const MOST_PASSES: usize = 16;
const MOST_COPIES: usize = 64;
const MOST_UNROLLED_NODES: usize = 1500;

impl<'a> Lowering<'a> {
    /// `count` integers from `first`, none of which wraps.
    pub(super) fn course(&mut self, first: Operand, step: Operand, count: Operand) -> Course {
        let passes = self.code.sub(count, Operand::index(1));
        let distance = self.code.mul(passes, step);
        let last = self.code.add(first, distance);
        let ends = match self.code.range(step) {
            Range { low: 1.., .. } => [first, last],
            Range { high: ..0, .. } => [last, first],
            _ => [self.code.min(first, last), self.code.max(first, last)],
        };
        let range = Range { low: self.code.range(ends[0]).low, high: self.code.range(ends[1]).high };
        let [low, high] = ends.map(|end| self.code.poly(end));
        Course { first, step, count, ends: Counter { low, high }, range }
    }

    pub(super) fn course_below(&mut self, count: Operand) -> Course {
        self.course(Operand::index(0), Operand::index(1), count)
    }

    pub(super) fn course_between(&mut self, from: Operand, to: Operand, step: Operand, is_inclusive: bool) -> Course {
        let code = &mut self.code;
        let (zero, one) = (Operand::index(0), Operand::index(1));
        let rises = code.lt(zero, step);
        let (near, far) = (code.select(rises, from, to), code.select(rises, to, from));
        let (span, beyond) = (code.sub(far, near), Operand::index((!is_inclusive).into()));
        let pace = code.prim(Prim::Abs, &[step]);
        let (low, high) = (code.range(near), code.range(far));
        let count = if pace == one && high.high - low.low < i64::MAX.into() && high.low - low.high >= i64::MIN.into() {
            let count = code.add(span, Operand::index(is_inclusive.into()));
            code.max(count, zero)
        } else if pace == one && near == zero && !is_inclusive {
            code.max(far, zero)
        } else {
            let runs = code.prim(if is_inclusive { Prim::Le } else { Prim::Lt }, &[near, far]);
            let inner = code.sub(span, beyond);
            let [inner, pace] = [inner, pace].map(|operand| code.convert(operand, U64));
            let steps = code.div(inner, pace);
            let steps = code.min(steps, (i64::MAX - 1).cast_unsigned().into());
            let steps = code.convert(steps, I64);
            let count = code.add(steps, one);
            code.select(runs, count, zero)
        };
        let mut course = self.course(from, step, count);
        course.range = Range { low: low.low, high: high.high - i128::from(!is_inclusive && rises == TRUE) };
        // The limit as it is written relates the index to outer ones, which its last value may not.
        if pace == one || self.code.level(count) > 0 {
            let (limit, slack) = (self.code.poly(to), Poly::constant((!is_inclusive).into()));
            match rises {
                TRUE => course.ends.high = &limit - &slack,
                FALSE => course.ends.low = &limit + &slack,
                _ => {}
            }
        }
        course
    }

    pub(super) fn assigned_by(&self, exprs: &[&Expr]) -> Vec<Local> {
        let mut locals: Vec<Local> =
            exprs.iter().flat_map(|expr| expr.assigned()).map(|symbol| self.local(symbol)).collect();
        locals.sort_unstable();
        locals.dedup();
        locals.retain(|&local| matches!(local, Local::Named(_, symbol) if !self.names_cell(symbol)));
        locals.retain(|local| !matches!(self.state.locals.get(local), Some(Binding::Index(_) | Binding::Window(_))));
        locals
    }

    /// Lowers a loop's statements, under a further doubt.
    pub(super) fn loop_body(&mut self, body: &'a Expr, doubt: Operand) -> Result<()> {
        let (frame, outer) = (self.frame, self.doubt);
        self.frame = Frame { loops: frame.loops + 1, may_jump: true, ..frame };
        self.doubt = self.code.or(outer, doubt);
        self.run(body, false)?;
        (self.frame, self.doubt) = (frame, outer);
        Ok(())
    }

    pub(super) fn inner_loop(&mut self, count: &'a Count, place: Place) -> Result<()> {
        let [from, to] = [self.integer(&count.from, "a loop's bound")?, self.integer(&count.to, "a loop's bound")?];
        let step = self.integer(&count.step, "a loop's step")?;
        if matches!(count.step.kind, Kind::Integer(0)) {
            refuse!(count.step.place, "a loop's step cannot be 0");
        }
        let masked = self.result(step.dtype, &[step.re], &[from, to, step]).masked;
        let moves = self.code.ne(step.re, Operand::index(0));
        self.check(moves, masked, ErrorClass::Argument, message!["step can't be 0"], count.step.place);
        let course = self.course_between(from.re, to.re, step.re, count.is_inclusive);
        let assigned = self.assigned_by(&[&count.body]);
        let mut body = |this: &mut Self, index: Value| {
            if let Some(symbol) = count.index {
                this.bind(symbol, Binding::Index(index));
            }
            this.loop_body(&count.body, masked)
        };
        let Some(passes) = self.unrolled_passes(count, &course) else {
            self.open_span(&course);
            let label = count.index.map_or("the loop".into(), |index| format!("the loop over `{}`", self.text(index)));
            let schedule = Schedule::Counted { course, breaks: count.body.breaks() };
            let outcome = self.repeat(&Repeat { schedule, assigned, place, label }, &mut body);
            self.open_spans.pop();
            return outcome;
        };
        let carried = self.held_values(&assigned);
        let flow = self.state.flow;
        let copies = self.copies;
        let introduced: Vec<Local> =
            assigned.into_iter().filter(|local| carried.iter().all(|(other, _)| other != local)).collect();
        self.copies *= passes;
        for pass in 0..passes {
            let distance = self.code.mul(Operand::index(pass as i64), course.step);
            let index = self.code.add(course.first, distance);
            self.state.flow = Flow::RUNNING;
            body(self, Value::integer(index))?;
            carried.iter().try_for_each(|&(local, entered)| self.comes_round(local, entered, place).map(drop))?;
            self.state.locals.retain(|local, _| !introduced.contains(local));
            self.lose_all_but_values(&introduced);
        }
        (self.state.flow, self.copies) = (flow, copies);
        Ok(())
    }

    /// Records how many passes a loop that is about to open can make.
    fn open_span(&mut self, course: &Course) {
        let farthest = self.survey.is_none().then(|| self.bound(&course.ends.high - &course.ends.low, 1, true));
        let in_words = |(atoms, coefficient): (&[Var], i64)| {
            Some((coefficient, atoms.iter().map(|atom| self.word_values.get(atom).copied()).collect::<Option<_>>()?))
        };
        let span = farthest.flatten().and_then(|farthest| farthest.terms().map(in_words).collect());
        self.unit.found.is_unbounded |= span.is_none();
        self.open_spans.push(span.unwrap_or_default());
        self.unit.found.inner_loops.0.push(self.open_spans.clone());
    }

    /// How many copies to make of a short loop, whose subscripts and integers are then known better.
    fn unrolled_passes(&self, count: &Count, course: &Course) -> Option<usize> {
        let passes =
            usize::try_from(course.count.as_int()?).ok().filter(|passes| (1..=MOST_PASSES).contains(passes))?;
        let is_index = |symbol: Symbol| self.tree().variables[symbol].name.is_none();
        let has_long_loop = count.body.contains(|kind| match kind {
            Kind::Count(inner) => ![&inner.from, &inner.to].iter().all(|end| end.is_arithmetic_over(&is_index)),
            kind => matches!(kind, Kind::While { .. }),
        });
        let copies = self.copies * passes;
        let is_small = copies <= MOST_COPIES && copies * count.body.size() <= MOST_UNROLLED_NODES;
        (is_small && !has_long_loop && !count.body.breaks()).then_some(passes)
    }
}
