//! Distributes a nest over the statements of its body, so that each inner loop gets launches of its own.
//!
//! A value that passes from one kernel to a later one is computed again if it is cheap, and otherwise *expanded*:
//! kept in a host array with an axis for each level. A loop or a branch that goes the same way at every point
//! moves outside, to the host. An array or a map whose extent varies within a bound is padded to that bound.

use std::mem::take;

use raido_ir::{Block, Loop, LoopKind, Op, Operand, Par, Stmt, Var};

use super::{Context, Lowered};
use crate::analysis::size::{Size, Sizes};
use crate::code::{Place, Refusal, VarSet, has_check, is_cheap, is_map, is_parallel, operands, remove, row, vars_of};
use crate::host::Lowering;

const IRREGULAR: Refusal = "its inner arrays differ in size";

struct Distribution {
    context: Context,
    sizes: Sizes,
    /// Statements that wait to be launched together.
    waiting: Vec<Stmt>,
}

impl Lowering<'_> {
    /// Gives the `results`, expanded.
    pub(super) fn distribute(
        &mut self,
        context: Context,
        stmts: Vec<Stmt>,
        results: &[Operand],
    ) -> Result<Vec<Var>, Refusal> {
        let mut state = Distribution { sizes: context.sizes(&self.code, &stmts), context, waiting: Vec::new() };
        for (at, stmt) in stmts.iter().enumerate() {
            if !self.can_leave(&state.sizes, stmt) {
                let is_free = is_cheap(&stmt.op) && state.waiting.is_empty();
                let queue = if is_free { &mut state.context.prelude } else { &mut state.waiting };
                queue.push(stmt.clone());
                continue;
            }
            if !state.waiting.is_empty() {
                let mut needed = self.code.targets.uses(&stmts[at..]);
                needed.extend(vars_of(results));
                self.flush(&mut state, needed)?;
            }
            self.launch_alone(&mut state, stmt)?;
        }
        self.flush(&mut state, vars_of(results).collect())?;
        results.iter().map(|&result| self.expanded(&state, result)).collect()
    }

    /// Whether a statement can have launches, or a host array, of its own.
    pub(super) fn can_leave(&self, sizes: &Sizes, stmt: &Stmt) -> bool {
        let vars = &self.code.vars;
        let are_regular = || stmt.results.iter().all(|&result| sizes.exact_shape(vars, result.into()).is_some());
        match &stmt.op {
            Op::Blank(_) | Op::Opaque(_) => sizes.largest_shape(vars, stmt.results[0].into()).is_some(),
            op if !is_parallel(op) => false,
            Op::Par(par) => sizes.bound(par.extent).is_some_and(|bound| bound.is_exact || is_map(par)),
            Op::If { condition: value, .. } | Op::Loop(Loop { kind: LoopKind::For { bound: value, .. }, .. }) => {
                sizes.exact(*value).is_some() && are_regular()
            }
            _ => false,
        }
    }

    fn launch_alone(&mut self, state: &mut Distribution, stmt: &Stmt) -> Lowered {
        match &stmt.op {
            Op::Blank(shape) => {
                let array = self.expand(state, stmt.results[0].into())?;
                state.context.rebind(stmt.results[0], array, shape);
                Ok(())
            }
            Op::Opaque(value) => {
                let array = self.copy_out(state, *value)?;
                let mut shape = Vec::new();
                state.context.prelude.extend(self.code.aside(|code| shape = code.shape(*value)));
                state.context.rebind(stmt.results[0], array, &shape);
                Ok(())
            }
            Op::Par(par) => self.inner_loop(state, par, &stmt.results),
            op => {
                let mut needed = VarSet::default();
                self.code.targets.for_each_use(op, &mut |var| _ = needed.insert(var));
                self.flush(state, needed)?;
                let arrays = self.interchange(state, op)?;
                for (&result, array) in stmt.results.iter().zip(arrays) {
                    self.rebind(&mut state.context, &state.sizes, result, array)?;
                }
                Ok(())
            }
        }
    }

    fn inner_loop(&mut self, state: &mut Distribution, par: &Par, results: &[Var]) -> Lowered {
        let context = &state.context;
        let bound = state.sizes.bound(par.extent).ok_or(IRREGULAR)?;
        let extent = bound.most.emit_extent(&mut self.code);
        if context.has_checks() {
            // They have to run even if the loop does not.
            let is_empty = self.code.le(extent, 0i64);
            let checks = self.version(|lowering| lowering.threads(context, &[]))?;
            self.code.when(is_empty, checks.stmts);
        }
        if is_map(par) {
            let mut versions = Vec::new();
            let mut inner = context.within(par.index, extent);
            match bound.is_exact {
                true => versions.extend(self.histogram(context, par, extent)),
                false => inner.stop_at(&mut self.code, par.extent),
            }
            versions.push((true.into(), self.version(|lowering| lowering.nest(&inner, par.body.stmts.clone()))));
            self.choose(versions)?;
        } else {
            state.waiting = self.in_chunks(context, par, extent, results, &state.sizes)?;
        }
        forget_checks(&mut state.context);
        Ok(())
    }

    /// Runs a loop or a branch on the host, and gives its results expanded.
    fn interchange(&mut self, state: &Distribution, op: &Op) -> Result<Vec<Var>, Refusal> {
        let block = |lowering: &mut Self, context: Context, block: &Block| {
            lowering.distribute(context, block.stmts.clone(), &block.results).map(|arrays| operands(&arrays))
        };
        match op {
            Op::If { condition, then, otherwise } => {
                let condition = state.sizes.exact(*condition).ok_or(IRREGULAR)?.emit(&mut self.code);
                let then = self.attempt(|lowering| block(lowering, state.context.clone(), then))?;
                let otherwise = self.attempt(|lowering| block(lowering, state.context.clone(), otherwise))?;
                Ok(self.code.branch(condition, then, otherwise))
            }
            Op::Loop(repeat @ Loop { kind: LoopKind::For { index, bound }, .. }) => {
                let bound = state.sizes.exact(*bound).ok_or(IRREGULAR)?.emit(&mut self.code);
                let initial: Vec<Var> =
                    repeat.initial.iter().map(|&value| self.expanded(state, value)).collect::<Result<_, _>>()?;
                let params: Vec<Var> = initial.iter().map(|&array| self.code.fresh_like(array)).collect();
                let body = self.attempt(|lowering| {
                    let mut context = state.context.clone();
                    for (&param, &array) in repeat.params.iter().zip(&params) {
                        lowering.rebind(&mut context, &state.sizes, param, array)?;
                    }
                    block(lowering, context, &repeat.body)
                })?;
                let kind = LoopKind::For { index: *index, bound };
                Ok(self.code.repeat(Loop { params, initial: operands(&initial), kind, body, origin: repeat.origin }))
            }
            _ => unreachable!("only loops and branches are interchanged"),
        }
    }

    /// Launches the waiting statements and the checks, and keeps what is `needed` of their results.
    fn flush(&mut self, state: &mut Distribution, mut needed: VarSet) -> Lowered {
        if state.waiting.is_empty() && !state.context.has_checks() {
            return Ok(());
        }
        let waiting = take(&mut state.waiting);
        for stmt in waiting.iter().rev().filter(|stmt| is_cheap(&stmt.op)) {
            if has_check(&stmt.op) || stmt.results.iter().any(|result| needed.contains(result)) {
                stmt.op.for_each_use(&mut |var| _ = needed.insert(var));
            }
        }
        let mut kernel = waiting.clone();
        let before = state.context.clone();
        for stmt in waiting {
            if is_cheap(&stmt.op) {
                state.context.prelude.push(stmt);
                continue;
            }
            for result in stmt.results.into_iter().filter(|result| needed.contains(result)) {
                let array = self.expand(state, result.into())?;
                kernel.extend(self.sent(&before, array, result.into()));
                self.rebind(&mut state.context, &state.sizes, result, array)?;
            }
        }
        forget_checks(&mut state.context);
        self.whole(&before, &kernel)
    }

    /// A host array with room for a value at each point.
    fn expand(&mut self, state: &Distribution, value: Operand) -> Result<Var, Refusal> {
        let shape =
            [state.context.extents(), self.extents(state.sizes.largest_shape(&self.code.vars, value))?].concat();
        if shape.len() > raido_ir::MAX_RANK {
            return Err("its arrays have too many axes");
        }
        Ok(self.code.blank(value, shape))
    }

    fn extents(&mut self, shape: Option<Vec<Size>>) -> Result<Vec<Operand>, Refusal> {
        Ok(shape.ok_or(IRREGULAR)?.iter().map(|size| size.emit_extent(&mut self.code)).collect())
    }

    /// Statements that put a value in its place in an expanded array.
    fn sent(&mut self, context: &Context, array: Var, value: Operand) -> Vec<Stmt> {
        let place = Place { indices: context.indices(), ..self.code.place(array) };
        self.code.aside(|code| code.send(&place, value))
    }

    fn copy_out(&mut self, state: &Distribution, value: Operand) -> Result<Var, Refusal> {
        let array = self.expand(state, value)?;
        let stmts = self.sent(&state.context, array, value);
        self.nest(&state.context, stmts).map(|()| array)
    }

    fn expanded(&mut self, state: &Distribution, value: Operand) -> Result<Var, Refusal> {
        match value.as_var().and_then(|var| state.context.expanded.get(&var)) {
            Some(&array) => Ok(array),
            None => self.copy_out(state, value),
        }
    }

    /// From here on, a variable whose shape is the same at every point is read from an expanded array.
    fn rebind(&mut self, context: &mut Context, sizes: &Sizes, var: Var, array: Var) -> Lowered {
        let shape = self.extents(sizes.exact_shape(&self.code.vars, var.into()))?;
        context.rebind(var, array, &shape);
        Ok(())
    }
}

impl Context {
    fn rebind(&mut self, var: Var, array: Var, shape: &[Operand]) {
        self.prelude.push(Stmt { results: vec![var], op: row(array, &self.indices(), shape) });
        self.expanded.insert(var, array);
    }
}

/// Once checks have run, no later kernel runs unless they held.
fn forget_checks(context: &mut Context) {
    remove(&mut context.prelude, &|op| matches!(op, Op::Check(_)));
}
