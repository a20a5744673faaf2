//! One addition to the adjoint of an array, as a formula.
//!
//! A term stands for
//!
//! ```text
//! for all a below the extents of the axes:  adjoint[start + step · a] += Σ over s of body(a, s)
//! ```
//!
//! Reading one cell gives a term with no axes and no sums. Each `Par` that the term leaves adds an
//! axis, where the cell moves with the index, or else a sum.

use raido_ir::{Axis, Block, Builder, Op, Operand, Par, Prim, Renamer, ScalarType, Sink, Stmt, Type, Var, Window};
use rustc_hash::FxHashSet;

use crate::differentiate::build::{append, cell, emit, for_each_index, locate, operands, sum_monoid};
use crate::differentiate::expr::e;

#[derive(Clone)]
pub struct Term {
    pub start: Vec<Operand>,
    pub axes: Vec<(Var, Axis)>,
    /// An index and its extent.
    pub sums: Vec<(Var, Operand)>,
    /// Gives one scalar. It is a template: only copies of it enter the program.
    pub body: Block,
    /// Whether the window may stick out of the array, as where the read stood in a branch. The term
    /// is zero there.
    pub overhangs: bool,
}

impl Term {
    pub fn cell(indices: Vec<Operand>, value: Operand) -> Self {
        let body = Block { stmts: Vec::new(), results: vec![value] };
        Self { start: indices, axes: Vec::new(), sums: Vec::new(), body, overhangs: false }
    }

    /// Adds an array of the same shape.
    pub fn whole(b: &mut Builder, value: Operand, shape: &[Operand]) -> Self {
        let axis = |(source, &extent)| (b.fresh(Type::INDEX), Axis::along(source, extent));
        let axes: Vec<(Var, Axis)> = shape.iter().enumerate().map(axis).collect();
        let indices: Vec<Operand> = axes.iter().map(|&(index, _)| index.into()).collect();
        let body = b.block(|b| vec![cell(b, value, &indices)]);
        Self { axes, body, ..Self::cell(vec![Operand::index(0); shape.len()], value) }
    }

    pub fn window(&self) -> Window {
        Window { start: self.start.clone(), axes: self.axes.iter().map(|&(_, axis)| axis).collect() }
    }

    pub fn extents(&self) -> Vec<Operand> {
        self.axes.iter().map(|(_, axis)| axis.extent).collect()
    }

    pub fn ty(&self, b: &Builder) -> ScalarType {
        b.type_of(self.body.results[0]).elem
    }

    pub fn for_each_use(&self, visit: &mut impl FnMut(Var)) {
        let axes = self.axes.iter().flat_map(|(_, axis)| [axis.extent, axis.step]);
        let frame = self.start.iter().copied().chain(axes).chain(self.sums.iter().map(|&(_, extent)| extent));
        frame.filter_map(Operand::as_var).for_each(&mut *visit);
        self.body.for_each_use(visit);
    }

    /// The axes that walk one axis of the array.
    pub fn along(&self, source: usize) -> Vec<Axis> {
        self.axes.iter().map(|&(_, axis)| axis).filter(|axis| axis.source == source).collect()
    }

    /// Whether it walks all of one axis of the array, once and in order.
    pub fn spans(&self, source: usize, extent: Operand) -> bool {
        self.start[source] == Operand::index(0) && self.along(source) == [Axis::along(source, extent)]
    }

    /// The row that it stays in, if it does.
    pub fn pinned_row(&self) -> Option<Operand> {
        self.along(0).is_empty().then(|| self.start[0])
    }

    /// Whether no two of its cells can be the same cell of the array.
    pub fn is_injective(&self) -> bool {
        (0..self.start.len()).all(|source| match self.along(source)[..] {
            [] => true,
            [only] => only.step.as_int().is_some_and(|step| step != 0),
            [outer, inner] => inner.step == Operand::index(1) && outer.step == inner.extent,
            _ => false,
        })
    }

    /// Whether it is a linear function of the array `input`, and does not depend on `index`.
    pub fn is_linear_in(&self, input: Var, index: Var) -> bool {
        let mut linear = FxHashSet::from_iter([input]);
        for Stmt { results, op } in &self.body.stmts {
            let mut uses = Vec::new();
            op.for_each_use(&mut |var| uses.extend((linear.contains(&var) || var == index).then_some(var)));
            let stays_linear = match (op, &uses[..]) {
                (_, []) => continue,
                (Op::Index(array, _) | Op::View(array, _), [only]) => array == only,
                (Op::Prim(Prim::Neg | Prim::Mul, _), [_]) | (Op::Prim(Prim::Add | Prim::Sub, _), [_, _]) => true,
                _ => false,
            };
            if !stays_linear || uses.contains(&index) {
                return false;
            }
            linear.extend(results);
        }
        self.body.results[0].as_var().is_some_and(|result| linear.contains(&result))
    }

    /// What it adds to one row, given that it spans the rows or stays in that one.
    pub fn row(mut self, index: Operand) -> Self {
        if let Some(position) = self.axes.iter().position(|(_, axis)| axis.source == 0) {
            let (row, _) = self.axes.remove(position);
            self.body.map_uses(&mut |var| if var == row { index } else { var.into() });
        }
        self.start.remove(0);
        self.axes.iter_mut().for_each(|(_, axis)| axis.source -= 1);
        self
    }

    /// From a term for a view to the term for its source. A broadcast becomes a sum.
    pub fn through(mut self, b: &mut Builder, view: &Window) -> Self {
        self.start = locate(b, view, &self.start);
        for (index, axis) in std::mem::take(&mut self.axes) {
            let outer = view.axes[axis.source];
            match (e(axis.step) * outer.step).build(b) {
                step if step == Operand::index(0) => {
                    self.sums.push((index, axis.extent));
                    self.overhangs = true;
                }
                step => self.axes.push((index, Axis { source: outer.source, extent: axis.extent, step })),
            }
        }
        self
    }

    /// From a term that stays in one row of a flattened array to the term for its source.
    pub fn unflatten_pinned(mut self, b: &mut Builder, columns: Operand) -> Self {
        let row = self.start[0];
        self.start.splice(..1, [(e(row) / columns).build(b), (e(row) % columns).build(b)]);
        self.axes.iter_mut().for_each(|(_, axis)| axis.source += 1);
        self
    }

    /// The same for a term that spans the rows.
    pub fn unflatten(self, b: &mut Builder, rows: Operand, columns: Operand) -> Self {
        let [row, column] = [(); 2].map(|()| b.fresh(Type::INDEX));
        let flat = b.block(|b| vec![(e(row) * columns + column).build(b)]);
        let mut term = self.row(flat.results[0]);
        term.body.stmts.splice(..0, flat.stmts);
        term.start.splice(..0, [Operand::index(0); 2]);
        term.axes.iter_mut().for_each(|(_, axis)| axis.source += 2);
        term.axes.splice(..0, [(row, Axis::along(0, rows)), (column, Axis::along(1, columns))]);
        term
    }

    /// Orders the axes as the array does, so that the innermost loop walks neighbouring cells.
    pub fn sort_axes(&mut self) {
        self.axes.sort_by_key(|(_, axis)| axis.source);
    }

    /// Computes it for one cell of its window.
    pub fn evaluate(&self, b: &mut Builder, at: &[Operand]) -> Operand {
        let mut renamer = Renamer::within(&mut b.vars);
        self.axes.iter().zip(at).for_each(|(&(index, _), &value)| renamer.replace(index, value));
        let sums: Vec<_> = self.sums.iter().map(|&(index, extent)| (renamer.bind(index), extent)).collect();
        let mut body = renamer.block(&self.body);
        for &(index, extent) in sums.iter().rev() {
            let sinks = vec![Sink::Reduce(sum_monoid(b, self.ty(b)))];
            body = b.block(|b| operands(&b.par(Par { index, extent, body, sinks, origins: Vec::new() })));
        }
        append(b, body.stmts);
        body.results[0]
    }

    /// Computes it for every cell of its window, and sends the values to an accumulator.
    pub fn send(mut self, b: &mut Builder, handle: Var) {
        self.sort_axes();
        for_each_index(b, &self.extents(), Vec::new(), |b, at| self.send_cell(b, handle, at));
    }

    pub fn send_cell(&self, b: &mut Builder, handle: Var, at: &[Operand]) {
        let indices = locate(b, &self.window(), at);
        let value = self.evaluate(b, at);
        emit(b, handle, indices, vec![value]);
    }
}
