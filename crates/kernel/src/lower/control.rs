//! Sequences, conditions, jumps and `raise`.
//!
//! A jump only sets a flag of the [`Flow`], and what follows it runs in a branch on that flag.

use raido_array::DType;
use raido_ir::{Operand, Piece};

use super::memory::Home;
use super::state::{Binding, Flow};
use super::value::{Value, describe};
use super::{Lowering, Role};
use crate::code::{FALSE, TRUE};
use crate::error::refuse;
use crate::syntax::{Expr, Kind};
use crate::{ErrorClass, Place, Result};

impl<'a> Lowering<'a> {
    pub(super) fn sequence(&mut self, statements: &'a [Expr], wants_value: bool) -> Result<Option<Value>> {
        let mut value = None;
        for (at, statement) in statements.iter().enumerate() {
            let skipped = self.state.flow;
            if skipped.is_skipping != FALSE {
                return self.fork(Value::boolean(skipped.is_skipping), statement.place, &mut |this, is_skipping| {
                    let flow = &mut this.state.flow;
                    if is_skipping {
                        flow.is_skipping = TRUE;
                        return Ok(None);
                    }
                    *flow = Flow { has_raised: flow.has_raised, ..Flow::RUNNING };
                    this.sequence(&statements[at..], wants_value)
                });
            }
            value = self.run(statement, wants_value && at + 1 == statements.len())?;
        }
        Ok(value)
    }

    /// Lowers the body of the frame's block. Gives its value if one is wanted, and whether it has one.
    pub(super) fn block_body(&mut self, wants_value: bool) -> Result<Option<(Value, Operand)>> {
        let body = &self.tree().body;
        let outer = std::mem::replace(&mut self.state.flow, Flow::RUNNING);
        let last = self.run(body, wants_value)?;
        let flow = std::mem::replace(&mut self.state.flow, outer);
        let finished = self.code.not(flow.is_skipping);
        let value = match (flow.result, last) {
            _ if !wants_value => return Ok(None),
            (Some(early), Some(last)) => {
                let [early, last] = self.meet(early, last, body.place)?;
                self.choose(finished, last, early)
            }
            (None, Some(value)) => value,
            (Some(value), None) if flow.has_left() => value,
            _ => return Ok(None),
        };
        Ok(Some((value, self.code.not(flow.lacks_result))))
    }

    /// Whether a name is a pointer that is not NULL.
    pub(super) fn is_present(&mut self, expr: &Expr) -> Option<Operand> {
        match self.state.locals.get(&self.local(expr.as_name()?))? {
            Binding::Array(array) if array.home == Home::Pointer => Some(array.is_present),
            &Binding::Address(address) => Some(self.code.ne(address, 0u64.into())),
            _ => None,
        }
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> Result<Value> {
        if let Some(is_present) = self.is_present(expr) {
            return Ok(Value::boolean(is_present));
        }
        let value = self.value(expr)?;
        if value.dtype != DType::Bool {
            refuse!(expr.place, "a condition is a boolean, and this is {}: compare it", describe(value.dtype));
        }
        Ok(value)
    }

    pub(super) fn short_circuit(
        &mut self,
        left: Value,
        is_and: bool,
        right: &'a Expr,
        wants_value: bool,
    ) -> Result<Option<Value>> {
        self.fork(left, right.place, &mut |this, holds| match (holds == is_and, wants_value) {
            (true, true) => this.condition(right).map(Some),
            (true, false) => this.run(right, false),
            (false, _) => Ok(wants_value.then(|| Value::boolean(holds.into()))),
        })
    }

    pub(super) fn conditional(
        &mut self,
        condition: &'a Expr,
        [then, otherwise]: [Option<&'a Expr>; 2],
        wants_value: bool,
        place: Place,
    ) -> Result<Option<Value>> {
        let condition = self.condition(condition)?;
        self.fork(condition, place, &mut |this, holds| {
            let arm = if holds { then } else { otherwise };
            let value = arm.map(|arm| this.run(arm, wants_value)).transpose()?.flatten();
            if wants_value && value.is_none() && !this.state.flow.has_left() {
                refuse!(place, "this conditional has no value for every cell: each arm needs one, and so does `else`");
            }
            Ok(value)
        })
    }

    pub(super) fn jump(&mut self, jump: &'a Expr) -> Result<()> {
        let (place, is_in_loop) = (jump.place, self.frame.loops > 0);
        let value = match &jump.kind {
            _ if !self.frame.may_jump => refuse!(place, "`next`, `break` and `return` cannot stand within an operand"),
            Kind::Break if !is_in_loop => {
                refuse!(place, "`break` leaves an inner loop; `next` skips the rest of a cell")
            }
            Kind::Return(_) if is_in_loop || !matches!(self.frame.callee.role, Role::Lambda) => {
                refuse!(place, "unsupported `return`: a block's value is its last statement")
            }
            Kind::Next(value) | Kind::Return(value) => value.as_deref(),
            _ => None,
        };
        let value = value.map(|value| self.run(value, true)).transpose()?.flatten().filter(|_| !is_in_loop);
        let result = value.map(|value| value.masked_by(self.code.or(value.masked, self.doubt)));
        let is_leaving = matches!(jump.kind, Kind::Break).into();
        let lacks_result = result.is_none().into();
        self.state.flow = Flow { is_skipping: TRUE, is_leaving, result, lacks_result, ..self.state.flow };
        Ok(())
    }

    pub(super) fn raise(&mut self, arguments: &[Expr], place: Place) -> Result<()> {
        let [Expr { kind: Kind::Text(text), .. }] = arguments else {
            refuse!(place, "`raise` takes a message that is written out as a String, and no class")
        };
        self.unit.found.raises = true;
        self.check(FALSE, FALSE, ErrorClass::Runtime, vec![Piece::Text(text.clone())], place);
        self.state.flow.has_raised = true;
        Ok(())
    }
}
