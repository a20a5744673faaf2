//! `while` loops. One that only counts is built as the counted loop that it is, and may then be parallel.

use raido_array::DType;
use raido_ir::{Operand, Prim};

use super::Lowering;
use super::loops::{Repeat, Schedule};
use super::state::{Binding, Flow, Local};
use super::value::Value;
use crate::code::{FALSE, TRUE};
use crate::error::refuse;
use crate::syntax::{Expr, Kind, Symbol};
use crate::{Place, Result};

/// What a `while` is called. Its floats keep their order, as those of a recurrence do.
pub(super) const WHILE: &str = "the `while` loop";

/// `while k < limit; ...; k += amount; end`, or the same downwards, where nothing else changes those three.
struct Counting<'a> {
    symbol: Symbol,
    limit: &'a Expr,
    amount: &'a Expr,
    rises: bool,
    is_inclusive: bool,
}

impl<'a> Counting<'a> {
    fn of(condition: &'a Expr, body: &'a Expr) -> Option<Self> {
        let (Kind::Method(counter, order, limit), Kind::Sequence(statements)) = (&condition.kind, &body.kind) else {
            return None;
        };
        let (symbol, [limit], (last, others)) = (counter.as_name()?, &limit[..], statements.split_last()?) else {
            return None;
        };
        let (sign, amount) = match &last.kind {
            Kind::Update(target, sign, amount) if target.as_name() == Some(symbol) => (sign, &**amount),
            Kind::Assign(target, sum) if target.as_name() == Some(symbol) => match &sum.kind {
                Kind::Method(left, sign, right) if left.as_name() == Some(symbol) => (sign, right.first()?),
                _ => return None,
            },
            _ => return None,
        };
        let rises = match (order.as_str(), sign.as_str()) {
            ("<" | "<=", "+") => true,
            (">" | ">=", "-") => false,
            _ => return None,
        };
        let assigned = body.assigned();
        let is_fixed = [limit, amount].iter().all(|expr| expr.is_arithmetic_over(&|name| !assigned.contains(&name)));
        let interferes = |statement: &Expr| statement.jumps() || statement.assigned().contains(&symbol);
        let counting = Self { symbol, limit, amount, rises, is_inclusive: order.ends_with('=') };
        (is_fixed && !others.iter().any(interferes)).then_some(counting)
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn while_loop(
        &mut self,
        condition: &'a Expr,
        body: &'a Expr,
        tests_first: bool,
        place: Place,
    ) -> Result<()> {
        if matches!(condition.kind, Kind::Boolean(true)) && !body.breaks() && !body.raises() {
            refuse!(place, "this loop holds no `break` and no `raise`, so it cannot end");
        }
        self.unit.found.is_unbounded = true;
        let counting = Counting::of(condition, body).filter(|_| tests_first && !self.tracks_masks);
        let Some((operands, counting)) = counting.and_then(|counting| Some((self.integers_of(&counting)?, counting)))
        else {
            return self.general_loop(condition, body, tests_first, place);
        };
        let advances = Value::boolean(self.code.lt(Operand::index(0), operands[2]));
        let mut arm = |this: &mut Self, advances| {
            if advances {
                this.counting_loop(&counting, operands, body, place)?;
            } else {
                this.unexplained(|this| this.general_loop(condition, body, true, place))?;
            }
            Ok(None)
        };
        if advances.re == TRUE { arm(self, true) } else { self.fork(advances, place, &mut arm) }.map(drop)
    }

    /// The start, the limit and the amount, if all are integers and none is a cell, which the body might write.
    fn integers_of(&mut self, counting: &Counting<'a>) -> Option<[Operand; 3]> {
        let mut names = vec![counting.symbol];
        for expr in [counting.limit, counting.amount] {
            expr.walk(&mut |inner| names.extend(inner.as_name()));
        }
        let place = counting.limit.place;
        let is_integer = |name| match self.resolve(name, place) {
            Ok(Binding::Value(value) | Binding::Index(value)) => value.dtype == DType::I64,
            _ => false,
        };
        names.into_iter().all(is_integer).then_some(())?;
        let start = self.held_values(&[self.local(counting.symbol)]).pop()?.1;
        let [limit, amount] = [counting.limit, counting.amount]
            .map(|expr| self.value(expr).ok().filter(|value| value.dtype == DType::I64));
        Some([start.re, limit?.re, amount?.re])
    }

    /// A `while` that is a counted loop, given that its amount is positive.
    fn counting_loop(
        &mut self,
        counting: &Counting,
        [start, limit, amount]: [Operand; 3],
        body: &'a Expr,
        place: Place,
    ) -> Result<()> {
        let amount = self.code.max(amount, Operand::index(1));
        let step = if counting.rises { amount } else { self.code.prim(Prim::Neg, &[amount]) };
        let course = self.course_between(start, limit, step, counting.is_inclusive);
        let distance = self.code.mul(course.count, step);
        let mut assigned = self.assigned_by(&[body]);
        assigned.retain(|&local| local != self.local(counting.symbol));
        let (schedule, label) = (Schedule::Counted { course, breaks: false }, WHILE.into());
        self.repeat(&Repeat { schedule, assigned, place, label }, &mut |this, index| {
            this.bind(counting.symbol, Binding::Value(index));
            this.loop_body(body, FALSE)
        })?;
        let end = self.code.add(start, distance);
        self.bind(counting.symbol, Binding::Value(Value::integer(end)));
        Ok(())
    }

    fn general_loop(&mut self, condition: &'a Expr, body: &'a Expr, tests_first: bool, place: Place) -> Result<()> {
        let first = if tests_first { self.condition(condition)? } else { Value::boolean(TRUE) };
        let doubt = Local::Doubt(self.code.depth());
        self.state.locals.insert(doubt, Binding::Value(Value::boolean(first.masked)));
        let mut assigned = self.assigned_by(&[condition, body]);
        if self.tracks_masks {
            assigned.push(doubt);
        }
        let repeat = Repeat { schedule: Schedule::While(first.re), assigned, place, label: WHILE.into() };
        self.repeat(&repeat, &mut |this, _| {
            let is_in_doubt = this.held_values(&[doubt])[0].1.re;
            this.loop_body(body, is_in_doubt)?;
            // One pass masks what the loop writes, and more on bytes that mean nothing might never end.
            let is_over = this.code.or(this.state.flow.is_leaving, is_in_doubt);
            let goes_on = this.fork(Value::boolean(is_over), place, &mut |this, is_over| {
                this.state.flow = Flow::RUNNING;
                if is_over { Ok(Some(Value::boolean(FALSE))) } else { this.condition(condition).map(Some) }
            })?;
            let goes_on = goes_on.expect("both arms have a value");
            this.state.flow.is_leaving = this.code.not(goes_on.re);
            this.state.locals.insert(doubt, Binding::Value(Value::boolean(goes_on.masked)));
            Ok(())
        })?;
        self.state.locals.remove(&doubt);
        Ok(())
    }
}
