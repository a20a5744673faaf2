//! Branches and sequential loops.

use raido_ir::{Block, LoopKind, Operand, Scalar, Var};
use raido_syntax::Span;
use raido_types::{Case, Exp, Loop, LoopForm};

use crate::lower::scope::{Meaning, Scope};
use crate::lower::value::{Leaf, Static, Tree, Value};
use crate::lower::{Lowered, Lowerer};

/// The most iterations that `#[unroll]` writes out.
const MAX_UNROLLED: i128 = 256;

/// For each axis of each leaf of a loop's parameter, the extent that it keeps throughout, if any.
type KeptShapes = Tree<Vec<Option<Operand>>>;

impl<'p> Lowerer<'p> {
    pub(in crate::lower) fn conditional(
        &mut self,
        condition: &'p Exp,
        arms: [&'p Exp; 2],
        scope: Scope,
    ) -> Lowered<Value> {
        let holds = self.operand(condition, scope)?;
        let [then, otherwise] = arms.map(|arm| {
            move |this: &mut Self| {
                let inner = this.scopes.within(scope);
                this.eval(arm, inner)
            }
        });
        self.branch(holds, condition.span, then, otherwise)
    }

    pub(in crate::lower) fn cases(&mut self, subject: &'p Exp, cases: &'p [Case], scope: Scope) -> Lowered<Value> {
        let subject = self.eval(subject, scope)?;
        self.first_match(&subject, cases, scope)
    }

    /// Halves the cases, so that the nesting of the branches grows only with their logarithm.
    fn first_match(&mut self, subject: &Value, cases: &'p [Case], scope: Scope) -> Lowered<Value> {
        if let [case] = cases {
            let inner = self.scopes.within(scope);
            self.bind(&case.pattern, subject, inner);
            return self.eval(&case.body, inner);
        }
        let (earlier, later) = cases.split_at(cases.len() / 2);
        let mut is_earlier = false.into();
        for case in earlier {
            let matches = self.test(&case.pattern, subject);
            is_earlier = self.code.or(is_earlier, matches);
        }
        let [then, otherwise] =
            [earlier, later].map(|half| move |this: &mut Self| this.first_match(subject, half, scope));
        self.branch(is_earlier, cases[0].pattern.span, then, otherwise)
    }

    fn branch(
        &mut self,
        condition: Operand,
        span: Span,
        then: impl FnOnce(&mut Self) -> Lowered<Value>,
        otherwise: impl FnOnce(&mut Self) -> Lowered<Value>,
    ) -> Lowered<Value> {
        if let Some(known) = condition.as_int() {
            return if known != 0 { then(self) } else { otherwise(self) };
        }
        let (then_stmts, then) = self.capture(then)?;
        let (otherwise_stmts, otherwise) = self.capture(otherwise)?;
        let structure = self.common_structure(&then, &otherwise, span)?;
        let pairs: Vec<(&Leaf, &Leaf)> = then.leaves().into_iter().zip(otherwise.leaves()).collect();
        let differing = pairs.iter().map(|(a, b)| (a.operand, b.operand)).filter(|(a, b)| a != b);

        let only_selects = then_stmts.is_empty() && otherwise_stmts.is_empty() && !then.has_arrays();
        let chosen: Vec<Operand> = if only_selects {
            differing.map(|(a, b)| self.code.select(condition, a, b)).collect()
        } else {
            let (then_results, otherwise_results) = differing.unzip();
            let then = Block { stmts: then_stmts, results: then_results };
            let otherwise = Block { stmts: otherwise_stmts, results: otherwise_results };
            self.code.builder.branch(condition, then, otherwise).into_iter().map(Operand::from).collect()
        };

        let mut chosen = chosen.into_iter();
        let mut leaves = Vec::new();
        for (a, b) in pairs {
            let operand = if a.operand == b.operand { Some(a.operand) } else { chosen.next() };
            let kept: Vec<_> = a.shape.iter().zip(&b.shape).map(|(a, b)| (a == b).then_some(*a)).collect();
            leaves.push(self.leaf_keeping(operand.expect("each differing leaf has a result"), &kept));
        }
        Ok(structure.with_leaves(leaves))
    }

    /// The structure of a value that may come from either of two places.
    fn common_structure(&self, left: &Value, right: &Value, span: Span) -> Lowered<Value> {
        match (left, right) {
            (Tree::Static(Static::Accumulator(None)), _) => Ok(right.clone()),
            (Tree::Static(Static::Accumulator(a)), Tree::Static(Static::Accumulator(b @ Some(_)))) if a != b => {
                Err(self.refuse(span, "a branch or loop cannot choose between accumulators"))
            }
            (Tree::Leaf(_) | Tree::Static(_), _) => Ok(left.clone()),
            _ => {
                let parts = left.parts().iter().zip(right.parts()).map(|(a, b)| self.common_structure(a, b, span));
                Ok(left.with_parts(parts.collect::<Lowered<Vec<_>>>()?))
            }
        }
    }

    /// The leaf of `operand`, with the extents that `kept` lacks read from the array.
    fn leaf_keeping(&mut self, operand: Operand, kept: &[Option<Operand>]) -> Leaf {
        let mut leaf = Leaf::scalar(operand);
        for (axis, extent) in kept.iter().enumerate() {
            let extent = extent.unwrap_or_else(|| self.code.dim(leaf.array(), axis));
            leaf.shape.push(extent);
        }
        leaf
    }

    fn value_keeping(&mut self, vars: &[Var], kept: &KeptShapes) -> Value {
        kept.with_leaves(vars.iter().zip(kept.leaves()).map(|(&var, kept)| self.leaf_keeping(var.into(), kept)))
    }

    pub(in crate::lower) fn repeat(&mut self, repeat: &'p Loop, span: Span, scope: Scope) -> Lowered<Value> {
        let unroll = std::mem::take(&mut self.unroll_next_loop);
        let start = self.eval(&repeat.initial, scope)?;
        // The bound of a counted loop, or the array whose rows it visits.
        let range = match &repeat.form {
            LoopForm::For { bound: range, .. } | LoopForm::ForIn { array: range, .. } => Some(self.eval(range, scope)?),
            LoopForm::While(_) => None,
        };
        let bound = range.as_ref().map(|range| range.shape().first().copied().unwrap_or(range.operand()));
        if unroll {
            if let Some((range, Operand::Const(bound))) = range.as_ref().zip(bound)
                && let Some(count @ ..=MAX_UNROLLED) = bound.as_int()
            {
                let mut counters = (0..count).map(|index| Scalar::from_int(bound.ty(), index).into());
                return counters
                    .try_fold(start, |value, index| self.iterate(repeat, value, Some((range, index)), scope));
            }
            self.warnings.insert((span, "#[unroll] has no effect: the number of iterations is unknown or large"));
        }

        let kept = self.kept_shapes(repeat, &start, scope)?;
        let counter = bound.map(|bound| (self.code.builder.fresh(self.code.type_of(bound)), bound));
        let initial = self.loop_state(repeat, &start, scope)?;
        let flags = usize::from(counter.is_none());
        let raido_ir::Lambda { params, body } = self.lambda(&self.code.types_of(&initial), |this, params| {
            let current = this.value_keeping(&params[flags..], &kept);
            let position = range.as_ref().zip(counter.map(|(index, _)| index.into()));
            let next = this.iterate(repeat, current, position, scope)?;
            this.common_structure(&start, &next, span)?;
            this.loop_state(repeat, &next, scope)
        })?;
        let kind = counter.map_or(LoopKind::While, |(index, bound)| LoopKind::For { index, bound });
        let origin = self.origin(span, "loop");
        let results = self.code.builder.repeat(raido_ir::Loop { params, initial, kind, body, origin });
        Ok(self.value_keeping(&results[flags..], &kept))
    }

    /// Runs the body once. A counted loop has a `position`: its bound or array, and an index.
    fn iterate(
        &mut self,
        repeat: &'p Loop,
        value: Value,
        position: Option<(&Value, Operand)>,
        scope: Scope,
    ) -> Lowered<Value> {
        let inner = self.enter_iteration(repeat, value, scope)?;
        match (&repeat.form, position) {
            (LoopForm::For { counter, .. }, Some((_, index))) => {
                self.scopes.bind(inner, *counter, Meaning::Value(Value::scalar(index)));
            }
            (LoopForm::ForIn { element, .. }, Some((array, index))) => {
                let row = self.code.row(array, index);
                self.bind(element, &row, inner);
            }
            _ => {}
        }
        self.eval(&repeat.body, inner)
    }

    /// An extent is kept if the parameter's type gives it a size that has a value outside the loop.
    fn kept_shapes(&mut self, repeat: &'p Loop, start: &Value, scope: Scope) -> Lowered<KeptShapes> {
        let outside = self.scopes.within(scope);
        self.open_sizes(repeat.sizes.iter().copied(), outside);
        let layout = self.layout(&repeat.param.ty, outside);
        let mut shapes = Vec::new();
        for (leaf, place) in start.leaves().into_iter().zip(layout.leaves()) {
            let axes = leaf.shape.iter().zip(&place.shape);
            let kept = axes.map(|(&operand, &extent)| Ok(self.is_determined(extent)?.then_some(operand)));
            shapes.push(kept.collect::<Lowered<_>>()?);
        }
        Ok(start.with_leaves(shapes))
    }

    /// A scope in which the loop's parameter is `value`.
    fn enter_iteration(&mut self, repeat: &'p Loop, mut value: Value, scope: Scope) -> Lowered<Scope> {
        let inner = self.scopes.within(scope);
        if !repeat.sizes.is_empty() {
            value = self.read_sizes(&repeat.sizes, &repeat.param.ty, value, inner)?;
        }
        self.bind(&repeat.param, &value, inner);
        Ok(inner)
    }

    /// The operands of `value`, after the condition's value for it if the loop has one.
    fn loop_state(&mut self, repeat: &'p Loop, value: &Value, scope: Scope) -> Lowered<Vec<Operand>> {
        let mut state = value.operands();
        if let LoopForm::While(condition) = &repeat.form {
            let inner = self.enter_iteration(repeat, value.clone(), scope)?;
            state.insert(0, self.operand(condition, inner)?);
        }
        Ok(state)
    }
}
