//! Run-time checks and their messages, which keep the phrases that clients of Futhark match on.

use raido_ir::{Check, CheckKind, Op, Operand, Piece};
use raido_syntax::Span;
use raido_types::Exp;

use super::layout::Layout;
use super::scope::Scope;
use super::size::Openings;
use super::value::{Leaf, Value};
use super::{Lowered, Lowerer};

/// What attributes ask of checks. It reaches into the functions that are called.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Checking {
    Silent,
    /// `#[warn(safety_checks)]`.
    Reported,
    /// `#[unsafe]`.
    Waived,
}

/// The text of a run-time error.
#[derive(Default)]
pub struct Message(Vec<Piece>);

impl Message {
    pub fn new(text: &str) -> Self {
        Self::default().text(text)
    }

    pub fn text(mut self, text: &str) -> Self {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.push(Piece::Text(text.to_owned())),
        }
        self
    }

    pub fn value(mut self, value: Operand) -> Self {
        self.0.push(Piece::Value(value));
        self
    }

    /// As in `[2][3]`.
    pub fn shape(self, shape: &[Operand]) -> Self {
        shape.iter().fold(self, |message, &extent| message.text("[").value(extent).text("]"))
    }
}

impl<'p> Lowerer<'p> {
    pub(super) fn with_checking<T>(&mut self, checking: Checking, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.checking, checking);
        let result = work(self);
        self.checking = outer;
        result
    }

    /// Fails unless `condition` holds, or `#[unsafe]` vouches for it.
    pub(super) fn check(&mut self, condition: Operand, kind: CheckKind, span: Span, message: Message) {
        if self.checking != Checking::Waived {
            self.insist(condition, kind, span, message);
        }
    }

    /// A check that `#[unsafe]` does not remove.
    pub(super) fn insist(&mut self, condition: Operand, kind: CheckKind, span: Span, message: Message) {
        if self.code.assume(condition) {
            let span = self.user_span(span);
            if self.checking == Checking::Reported {
                self.warnings.insert((span, "Safety check required here, unless the optimiser can prove it"));
            }
            let origin = self.origins.of_check(span);
            self.code.builder.push(Op::Check(Check { condition, kind, message: message.0, origin }), &[]);
        }
    }

    /// Fails unless `size` can be the size of an array.
    pub(super) fn check_size(&mut self, size: Operand, span: Span) {
        let natural = self.code.is_natural(size);
        let message = Message::new("Range 0..1..<").value(size).text(" is invalid: a size cannot be negative.");
        self.check(natural, CheckKind::Domain, span, message);
        self.code.assume_natural(size);
    }

    /// `value :> ty`, where `exp` is the whole coercion.
    pub(super) fn coerce(&mut self, value: &Value, exp: &'p Exp, scope: Scope) -> Lowered<Value> {
        let openings = self.open_sizes(exp.binds.iter().copied(), scope);
        let layout = self.layout(&exp.ty, scope);
        self.check_shapes(value, &layout, &openings, exp.span, "")
    }

    /// Fails unless `value` has the sizes of `layout`, once it has filled `openings`.
    pub(super) fn check_shapes(
        &mut self,
        value: &Value,
        layout: &Layout,
        openings: &Openings,
        span: Span,
        preamble: &str,
    ) -> Lowered<Value> {
        self.fill(value, layout, openings);
        let mut leaves = Vec::new();
        for (leaf, place) in value.leaves().into_iter().zip(layout.leaves()) {
            let mut shape = Vec::new();
            for (&actual, &extent) in leaf.shape.iter().zip(&place.shape) {
                shape.push(self.force(extent)?.unwrap_or(actual));
            }
            let agree = self.code.same_shape(&leaf.shape, &shape);
            let message = Message::new(preamble).text("Value of shape ").shape(&leaf.shape);
            let message = message.text(" cannot match shape of type \"").shape(&shape).text(place.elem.name());
            self.check(agree, CheckKind::Shape, span, message.text("\"."));
            shape.iter().for_each(|&extent| self.code.assume_natural(extent));
            leaves.push(Leaf { operand: leaf.operand, shape });
        }
        Ok(value.with_leaves(leaves))
    }
}
