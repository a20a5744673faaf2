//! The overloaded operators, and the scalar operations behind the numeric modules.

use raido_ir::{CheckKind, Math, Operand, Prim, Scalar, ScalarType, Type};
use raido_syntax::Span;
use raido_types::Builtin;

use crate::lower::check::Message;
use crate::lower::layout::TAG;
use crate::lower::value::{Tree, Value};
use crate::lower::{Lowered, Lowerer};

impl Lowerer<'_> {
    pub(in crate::lower) fn builtin(&mut self, builtin: Builtin, arguments: &[Value], span: Span) -> Lowered<Operand> {
        let prim = match builtin {
            Builtin::Equal | Builtin::NotEqual if !is_primitive(&arguments[0]) => {
                let equal = self.equal(&arguments[0], &arguments[1], span)?;
                return Ok(if builtin == Builtin::Equal { equal } else { self.code.prim(Prim::Not, &[equal]) });
            }
            Builtin::Equal => Prim::Eq,
            Builtin::NotEqual => Prim::Ne,
            Builtin::Add => Prim::Add,
            Builtin::Subtract => Prim::Sub,
            Builtin::Multiply => Prim::Mul,
            Builtin::Divide => Prim::Div,
            Builtin::Modulo => Prim::Mod,
            Builtin::Quotient => Prim::Quot,
            Builtin::Remainder => Prim::Rem,
            Builtin::Power => Prim::IntPow,
            Builtin::BitAnd | Builtin::And => Prim::And,
            Builtin::BitOr | Builtin::Or => Prim::Or,
            Builtin::BitXor => Prim::Xor,
            Builtin::ShiftLeft => Prim::Shl,
            Builtin::ShiftRight => Prim::Shr,
            Builtin::Less | Builtin::Greater => Prim::Lt,
            Builtin::LessEqual | Builtin::GreaterEqual => Prim::Le,
            Builtin::Negate => Prim::Neg,
            Builtin::Not => Prim::Not,
        };
        let mut operands: Vec<Operand> = arguments.iter().map(Value::operand).collect();
        if matches!(builtin, Builtin::Greater | Builtin::GreaterEqual) {
            operands.reverse();
        }
        self.arithmetic(prim, &operands, span)
    }

    /// An operation on primitives as Futhark defines it, where the IR's is total or narrower.
    pub(in crate::lower) fn arithmetic(&mut self, prim: Prim, operands: &[Operand], span: Span) -> Lowered<Operand> {
        let types: Vec<ScalarType> = operands.iter().map(|&operand| self.code.type_of(operand).elem).collect();
        let ty = types[0];
        let zero = Operand::Const(Scalar::zero(types[0]));
        let prim = match prim {
            Prim::IntPow if ty.is_float() => Prim::Math(Math::Pow),
            Prim::Neg if ty == ScalarType::Bool => Prim::Not,
            _ => prim,
        };
        if prim.result_type(&types).is_none() {
            return Err(self.refuse(span, format!("this operation is not defined on {ty}")));
        }
        match prim {
            Prim::Div | Prim::Mod | Prim::Quot | Prim::Rem if ty.is_integer() => {
                let nonzero = self.code.ne(operands[1], zero);
                self.check(nonzero, CheckKind::ZeroDivisor, span, Message::new("Integer division by zero."));
            }
            Prim::IntPow if ty.is_signed() => {
                let natural = self.code.le(zero, operands[1]);
                self.check(natural, CheckKind::Domain, span, Message::new("Integer power with a negative exponent."));
            }
            Prim::Convert(to) if ty.is_float() && to.is_integer() => return Ok(self.truncate(operands[0], to)),
            // Only a signed type extends a sign: `u16.i8 (-1)` is 255.
            Prim::Convert(to) if ty.is_signed() && to.is_unsigned() && to.bits() > ty.bits() => {
                let wide = self.code.prim(prim, operands);
                let mask = Scalar::from_int(to, (1 << ty.bits()) - 1);
                return Ok(self.code.and(wide, mask.into()));
            }
            _ => {}
        }
        Ok(self.code.prim(prim, operands))
    }

    /// A float as an integer. Infinities and NaN give zero, and a number that overflows `i32` its least value.
    fn truncate(&mut self, float: Operand, to: ScalarType) -> Operand {
        let ty = self.code.type_of(float).elem;
        let constant = |value: f64| Operand::from(Scalar::from_float(ty, value));
        let magnitude = self.code.prim(Prim::Abs, &[float]);
        let finite = self.code.lt(magnitude, constant(f64::INFINITY));
        let mut number = float;
        if to == ScalarType::I32 && ty != ScalarType::F16 {
            let fits = self.code.lt(magnitude, constant(-f64::from(i32::MIN)));
            number = self.code.select(fits, float, constant(i32::MIN.into()));
        }
        let number = self.code.select(finite, number, constant(0.0));
        self.code.prim(Prim::Convert(to), &[number])
    }

    /// Structural equality of two values of one type.
    fn equal(&mut self, left: &Value, right: &Value, span: Span) -> Lowered<Operand> {
        if let (Tree::Record(left), Tree::Record(right)) = (left, right) {
            let fields = left.iter().zip(right.iter()).map(|(left, right)| self.equal(left, right, span));
            let fields = fields.collect::<Lowered<Vec<_>>>()?;
            return Ok(self.code.all(fields));
        }
        if !left.shape().is_empty() {
            return self.equal_rows(left, right, span);
        }
        let mut equal = self.code.eq(left.operand(), right.operand());
        // Of a sum, only the payload that the tag names counts.
        for (position, (left_payload, right_payload)) in left.parts().iter().zip(right.parts()).skip(1).enumerate() {
            let tag = Scalar::from_int(TAG, position as i128);
            let absent = self.code.ne(left.operand(), tag.into());
            let same = self.equal(left_payload, right_payload, span)?;
            let agrees = self.code.or(absent, same);
            equal = self.code.and(equal, agrees);
        }
        Ok(equal)
    }

    fn equal_rows(&mut self, left: &Value, right: &Value, span: Span) -> Lowered<Operand> {
        let op = self.lambda(&[Type::BOOL; 2], |this, both| Ok(vec![this.code.and(both[0].into(), both[1].into())]))?;
        let monoid = raido_ir::Monoid { op, neutral: vec![true.into()], order: raido_ir::Order::Commutative };
        let origin = self.origin(span, "==");
        let sinks = vec![raido_ir::Sink::Reduce(monoid)];
        let all = self.parallel(left.length(), sinks, origin, |this, index| {
            let (left, right) = (this.code.row(left, index), this.code.row(right, index));
            Ok(vec![this.equal(&left, &right, span)?])
        })?;
        Ok(all[0].into())
    }
}

pub fn is_primitive(value: &Value) -> bool {
    matches!(value, Tree::Leaf(leaf) if leaf.shape.is_empty())
}
