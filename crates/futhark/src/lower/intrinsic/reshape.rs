//! Views that rearrange an array without copying it.

use raido_ir::{Axis, CheckKind, Op, Operand, Prim, Window};

use crate::lower::check::Message;
use crate::lower::code::zero;
use crate::lower::layout::Layout;
use crate::lower::value::{Leaf, Value};
use crate::lower::{Lowered, Lowerer};

impl Lowerer<'_> {
    pub(super) fn flatten(&mut self, array: &Value) -> Value {
        let length = self.code.mul(array.shape()[0], array.shape()[1]);
        self.code.assume_natural(length);
        array.map(&mut |leaf| {
            let ty = self.code.type_of(leaf.operand).peeled(1);
            let flat = self.code.builder.push_one(Op::Flatten(leaf.array()), ty);
            Leaf { operand: flat.into(), shape: [&[length], &leaf.shape[2..]].concat() }
        })
    }

    pub(super) fn unflatten(&mut self, array: &Value, result: &Layout) -> Lowered<Value> {
        let shape = &result.leaves()[0].shape;
        let rows = self.force(shape[0])?.unwrap_or(zero());
        let columns = self.force(shape[1])?.unwrap_or(zero());
        let code = &mut self.code;
        let product = code.mul(rows, columns);
        let conditions = [code.is_natural(rows), code.is_natural(columns), code.eq(product, array.length())];
        let mut valid = code.all(conditions);
        if valid != true.into() {
            let overflow = code.prim(Prim::MulHi, &[rows, columns]);
            let exact = code.eq(overflow, zero());
            valid = code.and(valid, exact);
        }
        let message = Message::new("Cannot unflatten array of shape ").shape(&[array.length()]);
        let message = message.text(" to array of shape ").shape(&[rows, columns]).text(".");
        self.check(valid, CheckKind::Shape, self.site.span, message);
        self.code.assume_natural(rows);
        self.code.assume_natural(columns);
        let axes = vec![Axis { source: 0, extent: rows, step: columns }, Axis::along(0, columns)];
        Ok(self.code.view(array, &Window { start: vec![zero()], axes }))
    }

    pub(super) fn transpose(&mut self, array: &Value) -> Value {
        let axes = [1, 0].map(|axis| Axis::along(axis, array.shape()[axis])).to_vec();
        self.code.view(array, &Window { start: vec![zero(); 2], axes })
    }

    /// `axes` holds an extent and then a stride for each axis.
    pub(super) fn flat_index(&mut self, array: &Value, offset: &Value, axes: &[Value]) -> Value {
        let axes = axes.chunks(2).map(|axis| (axis[0].operand(), axis[1].operand()));
        let window = self.flat_window(array, offset.operand(), axes);
        self.code.view(array, &window)
    }

    pub(super) fn flat_update(&mut self, array: &Value, offset: &Value, strides: &[Value], value: &Value) -> Value {
        let axes = value.shape().iter().zip(strides).map(|(&extent, stride)| (extent, stride.operand()));
        let window = self.flat_window(array, offset.operand(), axes);
        self.code.update(array, &window, value)
    }

    /// A checked window of the first axis: it has no cells, or its lowest and highest are in bounds.
    fn flat_window(
        &mut self,
        array: &Value,
        offset: Operand,
        axes: impl Iterator<Item = (Operand, Operand)>,
    ) -> Window {
        let axes: Vec<Axis> = axes.map(|(extent, step)| Axis { source: 0, extent, step }).collect();
        let mut message = Message::new("Flat slice [").value(offset);
        let (mut lowest, mut highest) = (offset, offset);
        let (mut inside, mut empty) = (Vec::new(), false.into());
        for &Axis { extent, step, .. } in &axes {
            self.check_size(extent, self.site.span);
            let code = &mut self.code;
            let steps = code.sub(extent, Operand::index(1));
            let reach = code.mul(steps, step);
            // No axis reaches further than the array is long, so the sums below cannot overflow.
            let pace = code.prim(Prim::Abs, &[step]);
            let overflow = code.prim(Prim::MulHi, &[steps, pace]);
            let distance = code.mul(steps, pace);
            inside.extend([code.eq(overflow, zero()), code.is_within(distance, array.length())]);
            let down = code.prim(Prim::Min, &[reach, zero()]);
            let up = code.prim(Prim::Max, &[reach, zero()]);
            (lowest, highest) = (code.add(lowest, down), code.add(highest, up));
            let no_cells = code.eq(extent, zero());
            empty = code.or(empty, no_cells);
            message = message.text("; ").value(extent).text(":").value(step);
        }
        inside.extend([lowest, highest].map(|cell| self.code.is_within(cell, array.length())));
        let inside = self.code.all(inside);
        let valid = self.code.or(inside, empty);
        let message = message.text("] out of bounds for array of shape ").shape(&[array.length()]).text(".");
        self.check(valid, CheckKind::Bounds, self.site.span, message);
        Window { start: vec![offset], axes }
    }
}
