//! Attributes on expressions. Those that are unknown, or that steer another compiler, are ignored.

use raido_ir::{Op, Type};
use raido_syntax::{Attribute, Span};
use raido_types::{Exp, ExpKind};

use crate::lower::check::Checking;
use crate::lower::scope::Scope;
use crate::lower::value::{Leaf, Tree, Value};
use crate::lower::{Lowered, Lowerer};

impl<'p> Lowerer<'p> {
    pub(in crate::lower) fn attributed(
        &mut self,
        attribute: &Attribute,
        exp: &'p Exp,
        span: Span,
        scope: Scope,
    ) -> Lowered<Value> {
        match (attribute.name.as_str(), &attribute.arguments[..]) {
            ("unsafe", []) if !self.safe || self.in_prelude(span) => {
                self.with_checking(Checking::Waived, |this| this.eval(exp, scope))
            }
            ("warn", [topic]) if topic.name.as_str() == "safety_checks" && self.checking == Checking::Silent => {
                self.with_checking(Checking::Reported, |this| this.eval(exp, scope))
            }
            ("scratch" | "blank", []) => {
                let layout = self.layout(&exp.ty, scope);
                if !layout.has_static(|_| true)
                    && let Some(blank) = self.exact_blank(&layout, span)?
                {
                    return Ok(blank);
                }
                self.eval(exp, scope)
            }
            ("unroll", []) => {
                self.unroll_next_loop = matches!(exp.kind, ExpKind::Loop(_));
                self.eval(exp, scope)
            }
            ("opaque", []) => self.eval(exp, scope).map(|value| self.opaque(&value)),
            ("param", [name]) => Ok(match self.eval(exp, scope)? {
                Tree::Leaf(Leaf { operand, .. }) if self.code.type_of(operand) == Type::INDEX => {
                    let tunable = Op::Tunable { name: name.name.to_string(), default: operand };
                    Value::scalar(self.code.builder.push_one(tunable, Type::INDEX))
                }
                other => other,
            }),
            _ => self.eval(exp, scope),
        }
    }

    pub(in crate::lower) fn opaque(&mut self, value: &Value) -> Value {
        value.map(&mut |leaf| {
            let hidden = self.code.builder.push_one(Op::Opaque(leaf.operand), self.code.type_of(leaf.operand));
            Leaf { operand: hidden.into(), shape: leaf.shape.clone() }
        })
    }
}
