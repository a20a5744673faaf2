//! The parallel combinators, each as one [`Par`] whose body reads its inputs by index.

use raido_ir::{Block, Lambda, Monoid, Op, Operand, Order, OriginId, Par, Sink, Type, Var};

use crate::lower::code::zero;
use crate::lower::layout::Layout;
use crate::lower::value::{Leaf, Static, Tree, Value};
use crate::lower::{Lowered, Lowerer};

/// An operator and its neutral element.
type Operator<'a> = (&'a Value, &'a Value);

impl Lowerer<'_> {
    /// The index and the statements of a parallel loop's body, and what it ends with.
    fn iteration<T>(&mut self, body: impl FnOnce(&mut Self, Operand) -> Lowered<T>) -> Lowered<(Var, Block, T)> {
        let index = self.code.builder.fresh(Type::INDEX);
        let (stmts, result) = self.capture(|this| {
            this.code.assume_natural(index.into());
            body(this, index.into())
        })?;
        Ok((index, Block { stmts, results: Vec::new() }, result))
    }

    pub(in crate::lower) fn parallel(
        &mut self,
        extent: Operand,
        sinks: Vec<Sink>,
        origin: OriginId,
        body: impl FnOnce(&mut Self, Operand) -> Lowered<Vec<Operand>>,
    ) -> Lowered<Vec<Var>> {
        let (index, block, results) = self.iteration(body)?;
        let body = Block { results, ..block };
        Ok(self.code.builder.par(Par { index, extent, body, sinks, origins: vec![origin] }))
    }

    /// The array of the rows that `row` gives. `layout`, if known, is that of the whole array.
    pub(in crate::lower) fn tabulate(
        &mut self,
        extent: Operand,
        layout: Option<&Layout>,
        origin: OriginId,
        row: impl FnOnce(&mut Self, Operand) -> Lowered<Value>,
    ) -> Lowered<Value> {
        let (index, mut body, row) = self.iteration(row)?;
        let places = layout.map(Layout::leaves);
        let mut shapes = Vec::new();
        for (position, leaf) in row.leaves().into_iter().enumerate() {
            let mut shape = vec![extent];
            for (axis, &inner) in leaf.shape.iter().enumerate() {
                // The row shape is needed before the loop, and variables are numbered in order.
                let size = match (inner.as_var().is_none_or(|var| var < index), &places) {
                    (true, _) => Some(inner),
                    (false, Some(places)) => self.force(places[position].shape[1 + axis])?,
                    (false, None) => None,
                };
                let size = size.unwrap_or_else(|| self.first_iteration(extent, index, &body, inner));
                self.check_size(size, self.site.span);
                shape.push(size);
            }
            shapes.push(shape);
        }
        body.results = row.operands();
        let sinks = shapes.iter().map(|shape| Sink::Store { row_shape: shape[1..].to_vec() }).collect();
        let arrays = self.code.builder.par(Par { index, extent, body, sinks, origins: vec![origin] });
        Ok(row.with_leaves(arrays.into_iter().zip(shapes).map(|(array, shape)| Leaf { operand: array.into(), shape })))
    }

    /// What `size` is when `body` runs for index zero, or zero if it never runs.
    fn first_iteration(&mut self, extent: Operand, index: Var, body: &Block, size: Operand) -> Operand {
        let runs = self.code.lt(zero(), extent);
        let probe = Lambda { params: vec![index], body: Block { stmts: body.stmts.clone(), results: vec![size] } };
        let builder = &mut self.code.builder;
        let then = builder.block(|builder| builder.inline(&probe, &[zero()]));
        builder.branch(runs, then, Block { stmts: Vec::new(), results: vec![zero()] })[0].into()
    }

    pub(super) fn generate(&mut self, size: Operand, function: &Value, result: &Layout) -> Lowered<Value> {
        self.check_size(size, self.site.span);
        let origin = self.site_origin();
        self.tabulate(size, Some(result), origin, |this, index| this.apply(function, vec![Value::scalar(index)]))
    }

    pub(super) fn map(&mut self, function: &Value, array: &Value, result: &Layout) -> Lowered<Value> {
        let origin = self.site_origin();
        self.tabulate(array.length(), Some(result), origin, |this, index| {
            let row = this.code.row(array, index);
            this.apply(function, vec![row])
        })
    }

    pub(super) fn manifest(&mut self, value: &Value) -> Value {
        let origin = self.site_origin();
        value.map(&mut |leaf| {
            if leaf.shape.is_empty() {
                return leaf.clone();
            }
            let builder = &mut self.code.builder;
            let copy = builder.tabulate(&leaf.shape, &[origin], |builder, at| builder.index(leaf.array(), at).into());
            let stored = builder.push_one(Op::Opaque(copy), builder.type_of(copy));
            Leaf { operand: stored.into(), shape: leaf.shape.clone() }
        })
    }

    fn monoid(&mut self, (op, neutral): Operator<'_>, order: Order) -> Lowered<Monoid> {
        let operands = neutral.operands();
        let op = self.lambda(&self.code.types_of(&operands).repeat(2), |this, params| {
            let (left, right) = params.split_at(operands.len());
            Ok(this.apply(op, vec![neutral.held_in(left), neutral.held_in(right)])?.operands())
        })?;
        Ok(Monoid { op, neutral: operands, order })
    }

    pub(super) fn reduce(&mut self, op: &Value, neutral: &Value, array: &Value, order: Order) -> Lowered<Value> {
        let sinks = vec![Sink::Reduce(self.monoid((op, neutral), order)?)];
        let origin = self.site_origin();
        let total = self.parallel(array.length(), sinks, origin, |this, at| Ok(this.code.row(array, at).operands()))?;
        Ok(neutral.held_in(&total))
    }

    /// `value` combined with its counterparts in the earlier iterations of the enclosing loop.
    fn running_total(&mut self, monoid: Monoid, value: &Value) -> Value {
        let types = self.code.types_of(&monoid.neutral);
        value.held_in(&self.code.builder.push(Op::Scan { monoid, values: value.operands() }, &types))
    }

    pub(super) fn scan(&mut self, op: &Value, neutral: &Value, array: &Value) -> Lowered<Value> {
        let monoid = self.monoid((op, neutral), Order::Associative)?;
        let origin = self.site_origin();
        self.tabulate(array.length(), None, origin, |this, index| {
            let row = this.code.row(array, index);
            Ok(this.running_total(monoid, &row))
        })
    }

    /// `target` after `body` has written to it, through an accumulator, for each index below `extent`.
    fn accumulate(
        &mut self,
        target: &Value,
        operator: Option<Operator<'_>>,
        extent: Operand,
        body: impl FnOnce(&mut Self, Value, Operand) -> Lowered<()>,
    ) -> Lowered<Value> {
        let combine = operator.map(|operator| self.monoid(operator, Order::Commutative)).transpose()?;
        let handle = self.code.builder.fresh(self.code.type_of(target.operand()));
        let targets = target.leaves().into_iter().map(Leaf::array).collect();
        let origin = self.site_origin();
        let written =
            self.parallel(extent, vec![Sink::Accumulate { handle, targets, combine }], origin, |this, at| {
                body(this, Tree::Static(Static::Accumulator(Some(handle))), at).map(|()| Vec::new())
            })?;
        Ok(target.held_in(&written))
    }

    /// Writes `value` at `index`, which is one number or a tuple of them.
    pub(super) fn emit(&mut self, accumulator: &Value, index: &Value, value: &Value) {
        if let Tree::Static(Static::Accumulator(Some(handle))) = *accumulator {
            self.code.builder.push(Op::Emit { handle, indices: index.operands(), values: value.operands() }, &[]);
        }
    }

    pub(super) fn scatter(
        &mut self,
        target: &Value,
        operator: Option<Operator<'_>>,
        indices: &Value,
        values: &Value,
    ) -> Lowered<Value> {
        self.accumulate(target, operator, indices.length(), |this, accumulator, at| {
            let (index, value) = (this.code.row(indices, at), this.code.row(values, at));
            this.emit(&accumulator, &index, &value);
            Ok(())
        })
    }

    pub(super) fn scan_scatter(
        &mut self,
        target: &Value,
        operator: Operator<'_>,
        step: &Value,
        place: &Value,
        values: &Value,
    ) -> Lowered<Value> {
        let monoid = self.monoid(operator, Order::Associative)?;
        self.accumulate(target, None, values.length(), |this, accumulator, at| {
            let step = this.apply(step, vec![Value::scalar(at)])?;
            let total = this.running_total(monoid, &step);
            let index = this.apply(place, vec![Value::scalar(at), total])?;
            let value = this.code.row(values, at);
            this.emit(&accumulator, &index, &value);
            Ok(())
        })
    }

    pub(super) fn stream(
        &mut self,
        target: &Value,
        operator: Option<Operator<'_>>,
        function: &Value,
        array: &Value,
    ) -> Lowered<Value> {
        self.accumulate(target, operator, array.length(), |this, accumulator, at| {
            let row = this.code.row(array, at);
            this.apply(function, vec![accumulator, row]).map(drop)
        })
    }
}
