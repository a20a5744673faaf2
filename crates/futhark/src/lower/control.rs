//! Branches and sequential loops.

use raido_ir::{Block, LoopKind, Operand, Type, Var};
use raido_syntax::Span;
use raido_types::{Case, Exp, Loop, LoopForm};

use super::scope::{Meaning, Scope};
use super::value::{Leaf, Static, Tree, Value};
use super::{Lowered, Lowerer};

/// For each axis of each leaf of a loop's parameter, the extent that it keeps throughout, if any.
type KeptShapes = Tree<Vec<Option<Operand>>>;

impl<'p> Lowerer<'p> {
    pub(super) fn conditional(&mut self, condition: &'p Exp, arms: [&'p Exp; 2], scope: Scope) -> Lowered<Value> {
        let holds = self.operand(condition, scope)?;
        let [then, otherwise] = arms.map(|arm| {
            move |this: &mut Self| {
                let inner = this.scopes.within(scope);
                this.eval(arm, inner)
            }
        });
        self.branch(holds, condition.span, then, otherwise)
    }

    pub(super) fn cases(&mut self, subject: &'p Exp, cases: &'p [Case], scope: Scope) -> Lowered<Value> {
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

    pub(super) fn repeat(&mut self, repeat: &'p Loop, span: Span, scope: Scope) -> Lowered<Value> {
        let start = self.eval(&repeat.initial, scope)?;
        let kept = self.kept_shapes(repeat, &start, scope)?;
        let mut initial = start.operands();
        let mut array = None;
        let kind = match &repeat.form {
            LoopForm::For { bound, .. } => {
                let bound = self.operand(bound, scope)?;
                LoopKind::For { index: self.code.builder.fresh(self.code.type_of(bound)), bound }
            }
            LoopForm::ForIn { array: rows, .. } => {
                let bound = array.insert(self.eval(rows, scope)?).length();
                LoopKind::For { index: self.code.builder.fresh(Type::INDEX), bound }
            }
            LoopForm::While(condition) => {
                initial.insert(0, self.continues(repeat, condition, &start, scope)?);
                LoopKind::While
            }
        };
        let flags = usize::from(kind == LoopKind::While);
        let raido_ir::Lambda { params, body } = self.lambda(&self.code.types_of(&initial), |this, params| {
            let current = this.value_keeping(&params[flags..], &kept);
            let inner = this.enter_iteration(repeat, current, scope)?;
            match (&repeat.form, kind, &array) {
                (LoopForm::For { counter, .. }, LoopKind::For { index, .. }, _) => {
                    this.scopes.bind(inner, *counter, Meaning::Value(Value::scalar(index)));
                }
                (LoopForm::ForIn { element, .. }, LoopKind::For { index, .. }, Some(array)) => {
                    let row = this.code.row(array, index.into());
                    this.bind(element, &row, inner);
                }
                _ => {}
            }
            let next = this.eval(&repeat.body, inner)?;
            this.common_structure(&start, &next, span)?;
            let mut results = next.operands();
            if let LoopForm::While(condition) = &repeat.form {
                results.insert(0, this.continues(repeat, condition, &next, scope)?);
            }
            Ok(results)
        })?;
        let origin = self.origin(span, "loop");
        let results = self.code.builder.repeat(raido_ir::Loop { params, initial, kind, body, origin });
        Ok(self.value_keeping(&results[flags..], &kept))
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

    fn continues(&mut self, repeat: &'p Loop, condition: &'p Exp, value: &Value, scope: Scope) -> Lowered<Operand> {
        let inner = self.enter_iteration(repeat, value.clone(), scope)?;
        self.operand(condition, inner)
    }
}
