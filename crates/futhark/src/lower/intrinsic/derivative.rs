//! Requests for derivatives, which the optimiser's differentiation pass carries out.

use raido_ir::{Derivative, Lambda, Mode, Op};

use crate::lower::layout::Layout;
use crate::lower::value::Value;
use crate::lower::{Lowered, Lowerer};

impl Lowerer<'_> {
    /// `function` as a lambda of values shaped like `point`, and the value that it ends with.
    fn traced(&mut self, function: &Value, point: &Value) -> Lowered<(Lambda, Value)> {
        let params = self.code.fresh_all(&self.code.types_of(&point.operands()));
        let (stmts, result) = self.capture(|this| this.apply(function, vec![point.held_in(&params)]))?;
        Ok((Lambda { params, body: raido_ir::Block { stmts, results: result.operands() } }, result))
    }

    pub(super) fn derivative(
        &mut self,
        mode: Mode,
        function: &Value,
        point: &Value,
        seed: &Value,
        result: &Layout,
    ) -> Lowered<Value> {
        let (function, _) = self.traced(function, point)?;
        let derivative = Derivative { mode, function, point: point.operands(), seeds: seed.operands() };
        self.results_of(Op::Derivative(derivative), result)
    }

    pub(super) fn custom_adjoint(
        &mut self,
        primal: &Value,
        adjoint: &Value,
        point: &Value,
        result: &Layout,
    ) -> Lowered<Value> {
        let (primal, tape_and_result) = self.traced(primal, point)?;
        let tape = tape_and_result.parts()[0].leaves().len();
        let adjoint = self.lambda(&self.code.types_of(&primal.body.results), |this, params| {
            let tape_and_adjoint = tape_and_result.with_leaves(this.code.measure_all(params));
            Ok(this.apply(adjoint, vec![tape_and_adjoint])?.operands())
        })?;
        self.results_of(Op::CustomAdjoint { primal, adjoint, tape, args: point.operands() }, result)
    }
}
