//! Indexing, slicing, updates and ranges, with their checks.

use raido_ir::{Axis, CheckKind, Operand, Prim, ScalarType, Window};
use raido_syntax::Span;
use raido_types::{Exp, Index, RangeKind, Step, Type};

use super::field;
use crate::lower::check::Message;
use crate::lower::code::zero;
use crate::lower::scope::Scope;
use crate::lower::value::Value;
use crate::lower::{Lowered, Lowerer};

/// A longer stride picks the same cells, and would overflow as they are counted.
const LONGEST_STRIDE: i64 = 1 << 62;

/// An [`Index`] with its parts evaluated.
#[derive(Clone, Copy)]
enum Subscript {
    At(Operand),
    Slice { start: Option<Operand>, end: Option<Operand>, stride: Option<Operand> },
}

/// A [`Step`] with its parts evaluated.
enum Move {
    Field(usize),
    Index(Vec<Subscript>),
}

/// What a slice picks along one axis.
struct Cut {
    start: Operand,
    end: Operand,
    count: Operand,
    stride: Operand,
    valid: Operand,
}

impl<'p> Lowerer<'p> {
    pub(in crate::lower) fn index(
        &mut self,
        array: &'p Exp,
        indices: &'p [Index],
        span: Span,
        scope: Scope,
    ) -> Lowered<Value> {
        let array = self.eval(array, scope)?;
        let subscripts = self.subscripts(indices, scope)?;
        let window = self.checked_window(&array, &[], &subscripts, span);
        Ok(self.code.view(&array, &window))
    }

    pub(in crate::lower) fn update(
        &mut self,
        target: &'p Exp,
        path: &'p [Step],
        value: &'p Exp,
        span: Span,
        scope: Scope,
    ) -> Lowered<Value> {
        let mut moves = Vec::new();
        // Array types are looked through: a slice that leaves some can only be followed by more indices.
        let mut ty = &target.ty;
        for step in path {
            moves.push(match step {
                Step::Index(indices) => Move::Index(self.subscripts(indices, scope)?),
                Step::Field(name) => {
                    while let Type::Array(_, row) = ty.unquantified() {
                        ty = row;
                    }
                    let position;
                    (position, ty) = field(ty, name);
                    Move::Field(position)
                }
            });
        }
        let value = self.eval(value, scope)?;
        let old = self.eval(target, scope)?;
        Ok(self.replace(&old, &Window { start: Vec::new(), axes: Vec::new() }, &moves, &value, span))
    }

    /// `old` with `value` at the place that `window` and then `moves` lead to.
    ///
    /// An array of records is a record of arrays, so fields are taken first and the indices on both
    /// sides of them make one window: `a with [i].xs[j]` writes one cell of one array.
    fn replace(&mut self, old: &Value, window: &Window, moves: &[Move], value: &Value, span: Span) -> Value {
        match moves {
            [] if window.start.is_empty() => value.clone(),
            [] => {
                let shape: Vec<Operand> = window.axes.iter().map(|axis| axis.extent).collect();
                let given = &value.shape()[..shape.len()];
                let fits = self.code.same_shape(given, &shape);
                let message = Message::new("Value of shape ").shape(given).text(" cannot match shape of slice ");
                self.check(fits, CheckKind::Shape, span, message.shape(&shape).text("."));
                self.code.update(old, window, value)
            }
            [Move::Field(position), rest @ ..] => {
                let mut fields = old.parts().to_vec();
                fields[*position] = self.replace(&fields[*position], window, rest, value, span);
                old.with_parts(fields)
            }
            [Move::Index(subscripts), rest @ ..] if window.axes.is_empty() => {
                let window = self.checked_window(old, &window.start, subscripts, span);
                self.replace(old, &window, rest, value, span)
            }
            [Move::Index(_), ..] => {
                let slice = self.code.view(old, window);
                let slice = self.replace(&slice, &Window { start: Vec::new(), axes: Vec::new() }, moves, value, span);
                self.code.update(old, window, &slice)
            }
        }
    }

    fn subscripts(&mut self, indices: &'p [Index], scope: Scope) -> Lowered<Vec<Subscript>> {
        let subscript = |index: &'p Index| match index {
            Index::At(position) => self.wide(position, scope).map(Subscript::At),
            Index::Slice { start, end, stride } => {
                let mut part = |exp: &'p Option<Box<Exp>>| exp.as_ref().map(|exp| self.wide(exp, scope)).transpose();
                Ok(Subscript::Slice { start: part(start)?, end: part(end)?, stride: part(stride)? })
            }
        };
        indices.iter().map(subscript).collect()
    }

    /// An integer as an `i64`.
    fn wide(&mut self, exp: &'p Exp, scope: Scope) -> Lowered<Operand> {
        let operand = self.operand(exp, scope)?;
        Ok(self.code.prim(Prim::Convert(ScalarType::I64), &[operand]))
    }

    /// The window that `subscripts` pick of the row of `array` at `row`.
    fn checked_window(&mut self, array: &Value, row: &[Operand], subscripts: &[Subscript], span: Span) -> Window {
        let shape = &array.shape()[row.len()..][..subscripts.len()];
        let mut window = Window { start: row.to_vec(), axes: Vec::new() };
        let mut conditions = Vec::new();
        let mut message = Message::new("Index [");
        for (position, (&subscript, &extent)) in subscripts.iter().zip(shape).enumerate() {
            if position > 0 {
                message = message.text(", ");
            }
            match subscript {
                Subscript::At(index) => {
                    conditions.push(self.code.is_within(index, extent));
                    window.start.push(index);
                    message = message.value(index);
                }
                Subscript::Slice { start, end, stride } => {
                    let cut = self.cut(start, end, stride, extent);
                    conditions.push(cut.valid);
                    window.axes.push(Axis { source: window.start.len(), extent: cut.count, step: cut.stride });
                    window.start.push(cut.start);
                    message = message.value(cut.start).text(":").value(cut.end);
                    if let Some(stride) = stride {
                        message = message.text(":").value(stride);
                    }
                }
            }
        }
        let valid = self.code.all(conditions);
        let message = message.text("] out of bounds for array of shape ").shape(shape).text(".");
        self.check(valid, CheckKind::Bounds, span, message);
        window.axes.iter().for_each(|axis| self.code.assume_natural(axis.extent));
        window
    }

    /// `start:end:stride` of an axis. An empty slice may start anywhere.
    fn cut(&mut self, start: Option<Operand>, end: Option<Operand>, stride: Option<Operand>, extent: Operand) -> Cut {
        let code = &mut self.code;
        let one = Operand::index(1);
        let minus_one = Operand::index(-1);
        let stride = stride.unwrap_or(one);
        if stride == one {
            let start = start.unwrap_or(zero());
            let end = end.unwrap_or(extent);
            let bounds = [code.is_natural(start), code.le(start, end), code.le(end, extent)];
            let mut valid = if start == zero() { code.all([bounds[1], bounds[2]]) } else { code.all(bounds) };
            if start != zero() && end != extent {
                let empty = code.eq(start, end);
                valid = code.or(valid, empty);
            }
            return Cut { start, end, count: code.sub(end, start), stride, valid };
        }
        let is_reversal = stride == minus_one && start.is_none() && end.is_none();
        let backwards = code.lt(stride, zero());
        let last_row = code.sub(extent, one);
        let start = start.unwrap_or_else(|| code.select(backwards, last_row, zero()));
        let end = end.unwrap_or_else(|| code.select(backwards, minus_one, extent));
        if is_reversal {
            return Cut { start, end, count: extent, stride, valid: true.into() };
        }
        let direction = code.select(backwards, minus_one, one);
        let pace = code.prim(Prim::Min, &[stride, Operand::index(LONGEST_STRIDE)]);
        let pace = code.prim(Prim::Max, &[pace, Operand::index(-LONGEST_STRIDE)]);
        let distance = code.sub(end, start);
        let rounding = code.sub(pace, direction);
        let rounded = code.add(distance, rounding);
        let count = code.prim(Prim::Quot, &[rounded, pace]);
        let steps = code.sub(count, one);
        let travelled = code.mul(steps, stride);
        let last = code.add(start, travelled);
        let bounds = [
            code.lt(zero(), count),
            code.is_within(start, extent),
            code.is_within(last, extent),
            code.le(minus_one, end),
        ];
        let inside = code.all(bounds);
        let empty = code.eq(count, zero());
        let conditions = [code.or(inside, empty), code.ne(stride, zero())];
        Cut { start, end, count, stride, valid: code.all(conditions) }
    }

    pub(in crate::lower) fn range(
        &mut self,
        start: &'p Exp,
        second: Option<&'p Exp>,
        end: &'p Exp,
        kind: RangeKind,
        whole: &'p Exp,
        scope: Scope,
    ) -> Lowered<Value> {
        let elem = self.layout(&start.ty, scope).types()[0].elem;
        let start = self.wide(start, scope)?;
        let second = second.map(|second| self.wide(second, scope)).transpose()?;
        let end = self.wide(end, scope)?;

        let code = &mut self.code;
        let one = Operand::index(1);
        let default_step = Operand::index(if kind == RangeKind::DownTo { -1 } else { 1 });
        let step = second.map_or(default_step, |second| code.sub(second, start));
        let (symbol, downwards) = match kind {
            RangeKind::UpTo => ("..<", false.into()),
            RangeKind::DownTo => ("..>", true.into()),
            RangeKind::Through => ("...", code.lt(step, zero())),
        };
        let low = code.select(downwards, end, start);
        let high = code.select(downwards, start, end);
        let negated = code.prim(Prim::Neg, &[step]);
        let pace = code.select(downwards, negated, step);
        let rounding = if kind == RangeKind::Through { pace } else { code.sub(pace, one) };
        let distance = code.sub(high, low);
        let rounded = code.add(distance, rounding);
        let count = code.prim(Prim::Quot, &[rounded, pace]);
        // The last condition fails only where the count overflows.
        let conditions = [code.lt(zero(), pace), code.le(low, high), code.is_natural(rounded)];
        let mut valid = if low == zero() && rounded == high {
            code.all([conditions[0], conditions[2]])
        } else {
            code.all(conditions)
        };
        if rounded != distance && low.as_int().is_none_or(|low| low < 0) {
            // The rounding could hide that the distance has overflowed.
            let is_exact = code.is_natural(distance);
            valid = code.and(valid, is_exact);
        }
        let mut message = Message::new("Range ").value(start);
        if let Some(second) = second {
            message = message.text("..").value(second);
        }
        self.check(valid, CheckKind::Domain, whole.span, message.text(symbol).value(end).text(" is invalid."));
        self.code.assume_natural(count);
        let origin = self.origin(whole.span, "range");
        self.tabulate(count, None, origin, |this, index| {
            let offset = this.code.mul(index, step);
            let value = this.code.add(start, offset);
            Ok(Value::scalar(this.code.prim(Prim::Convert(elem), &[value])))
        })
    }
}
