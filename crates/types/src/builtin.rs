//! The overloaded operators: their names, and the operand types that each accepts.

use raido_syntax::Primitive;

use crate::tree::Builtin;

/// A set of primitive types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Primitives(u16);

impl Primitives {
    pub const SIGNED: Primitives = Primitives::between(Primitive::I8, Primitive::I64);
    pub const INTEGERS: Primitives = Primitives::between(Primitive::I8, Primitive::U64);
    pub const FLOATS: Primitives = Primitives::between(Primitive::F16, Primitive::F64);
    pub const NUMBERS: Primitives = Primitives::between(Primitive::I8, Primitive::F64);
    pub const BOOL: Primitives = Primitives::between(Primitive::Bool, Primitive::Bool);
    const BITS: Primitives = Primitives(Primitives::INTEGERS.0 | Primitives::BOOL.0);
    const ALL: Primitives = Primitives::between(Primitive::I8, Primitive::Bool);

    const fn between(first: Primitive, last: Primitive) -> Primitives {
        Primitives((2 << last as u16) - (1 << first as u16))
    }

    pub fn contains(self, primitive: Primitive) -> bool {
        self.0 & (1 << primitive as u16) != 0
    }

    pub fn intersection(self, other: Primitives) -> Option<Primitives> {
        Some(Primitives(self.0 & other.0)).filter(|common| common.0 != 0)
    }

    /// The member that a type takes when nothing else decides it.
    pub fn default_member(self) -> Primitive {
        let preferred = [Primitive::I32, Primitive::F64].into_iter().find(|&p| self.contains(p));
        preferred.unwrap_or(Primitive::Bool)
    }

    pub fn description(self) -> &'static str {
        match self {
            Primitives::SIGNED => "a signed integer",
            Primitives::INTEGERS => "an integer",
            Primitives::FLOATS => "a float",
            Primitives::NUMBERS => "a number",
            Primitives::BOOL => "a boolean",
            Primitives::BITS => "an integer or a boolean",
            _ => "a number or a boolean",
        }
    }
}

impl Builtin {
    /// Each with its name in the module `intrinsics`. All but `neg` are in scope everywhere.
    pub(crate) const NAMED: [(Builtin, &str); 23] = [
        (Builtin::Add, "+"),
        (Builtin::Subtract, "-"),
        (Builtin::Multiply, "*"),
        (Builtin::Divide, "/"),
        (Builtin::Modulo, "%"),
        (Builtin::Quotient, "//"),
        (Builtin::Remainder, "%%"),
        (Builtin::Power, "**"),
        (Builtin::BitAnd, "&"),
        (Builtin::BitOr, "|"),
        (Builtin::BitXor, "^"),
        (Builtin::ShiftLeft, "<<"),
        (Builtin::ShiftRight, ">>"),
        (Builtin::Equal, "=="),
        (Builtin::NotEqual, "!="),
        (Builtin::Less, "<"),
        (Builtin::LessEqual, "<="),
        (Builtin::Greater, ">"),
        (Builtin::GreaterEqual, ">="),
        (Builtin::And, "&&"),
        (Builtin::Or, "||"),
        (Builtin::Negate, "neg"),
        (Builtin::Not, "!"),
    ];

    pub fn name(self) -> &'static str {
        Builtin::NAMED.iter().find(|(builtin, _)| *builtin == self).expect("each has a name").1
    }

    /// The types of its operands; `None` for any type with equality.
    pub(crate) fn operands(self) -> Option<Primitives> {
        use Builtin::*;
        match self {
            Add | Subtract | Multiply | Divide | Modulo | Power | Negate => Some(Primitives::NUMBERS),
            Quotient | Remainder | BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight => Some(Primitives::INTEGERS),
            Less | LessEqual | Greater | GreaterEqual => Some(Primitives::ALL),
            And | Or => Some(Primitives::BOOL),
            Not => Some(Primitives::BITS),
            Equal | NotEqual => None,
        }
    }

    pub(crate) fn is_unary(self) -> bool {
        matches!(self, Builtin::Negate | Builtin::Not)
    }

    pub(crate) fn is_comparison(self) -> bool {
        use Builtin::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }
}
