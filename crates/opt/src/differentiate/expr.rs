//! Scalar formulas written with Rust's operators, and their translation to statements.

use raido_ir::apply::apply;
use raido_ir::{Builder, Math, Operand, Prim, Scalar, ScalarType, Var};

#[derive(Clone, Debug)]
pub enum Expr {
    Value(Operand),
    /// Takes the type of the operands beside it, and is an index where there are none.
    Number(f64),
    Apply(Prim, Vec<Expr>),
}

/// Starts a formula.
pub fn e(value: impl Into<Expr>) -> Expr {
    value.into()
}

pub fn select(condition: impl Into<Expr>, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
    Expr::Apply(Prim::Select, vec![condition.into(), then.into(), otherwise.into()])
}

impl From<Operand> for Expr {
    fn from(value: Operand) -> Self {
        Self::Value(value)
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        Self::Value(var.into())
    }
}

impl From<f64> for Expr {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<i32> for Expr {
    fn from(number: i32) -> Self {
        Self::Number(number.into())
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $prim:ident;)*) => {$(
        impl<T: Into<Expr>> std::ops::$name<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Prim::$prim, other)
            }
        }
    )*};
}

operators! {
    Add add Add;
    Sub sub Sub;
    Mul mul Mul;
    Div div Div;
    Rem rem Mod;
    BitAnd bitand And;
    BitOr bitor Or;
}

impl std::ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Prim::Neg)
    }
}

impl Expr {
    pub fn unary(self, prim: Prim) -> Self {
        Self::Apply(prim, vec![self])
    }

    pub fn binary(self, prim: Prim, other: impl Into<Self>) -> Self {
        Self::Apply(prim, vec![self, other.into()])
    }

    pub fn math(self, function: Math) -> Self {
        self.unary(Prim::Math(function))
    }

    pub fn convert(self, to: ScalarType) -> Self {
        self.unary(Prim::Convert(to))
    }

    pub fn equals(self, other: impl Into<Self>) -> Self {
        self.binary(Prim::Eq, other)
    }

    pub fn below(self, other: impl Into<Self>) -> Self {
        self.binary(Prim::Lt, other)
    }

    pub fn at_most(self, other: impl Into<Self>) -> Self {
        self.binary(Prim::Le, other)
    }

    pub fn min(self, other: impl Into<Self>) -> Self {
        self.binary(Prim::Min, other)
    }

    pub fn max(self, other: impl Into<Self>) -> Self {
        self.binary(Prim::Max, other)
    }

    /// Appends the statements that compute it.
    pub fn build(self, b: &mut Builder) -> Operand {
        let (prim, args) = match self {
            Self::Value(value) => return value,
            Self::Number(number) => return Operand::index(number as i64),
            Self::Apply(prim, args) => (prim, args),
        };
        let mut ty = ScalarType::I64;
        let mut operands = Vec::new();
        for (position, arg) in args.into_iter().enumerate() {
            operands.push(match arg {
                Self::Number(number) => Err(number),
                formula => {
                    let value = formula.build(b);
                    if prim != Prim::Select || position > 0 {
                        ty = b.type_of(value).elem;
                    }
                    Ok(value)
                }
            });
        }
        let typed = |number| Operand::Const(Scalar::from_float(ty, number));
        let operands: Vec<Operand> = operands.into_iter().map(|operand| operand.unwrap_or_else(typed)).collect();
        fold(prim, &operands, ty).unwrap_or_else(|| b.prim(prim, &operands))
    }
}

/// The identities that keep windows recognisable, and that the unoptimised program gains most by.
fn fold(prim: Prim, args: &[Operand], ty: ScalarType) -> Option<Operand> {
    if let Some(constants) = args.iter().map(|arg| arg.as_const()).collect::<Option<Vec<_>>>() {
        return Some(Operand::Const(apply(prim, &constants)));
    }
    let [zero, one] = [0, 1].map(|value| Operand::Const(Scalar::from_int(ty, value)));
    match (prim, args) {
        (Prim::Add | Prim::Sub, &[x, y]) if y == zero => Some(x),
        (Prim::Mul | Prim::Div | Prim::And | Prim::Math(Math::Pow), &[x, y]) if y == one => {
            (prim != Prim::And || ty == ScalarType::Bool).then_some(x)
        }
        (Prim::Add, &[x, y]) if x == zero => Some(y),
        (Prim::Mul, &[x, y]) if x == one => Some(y),
        (Prim::And, &[x, y]) if x == true.into() => Some(y),
        (Prim::Mul, _) if ty.is_integer() && args.contains(&zero) => Some(zero),
        (Prim::Convert(to), &[x]) if to == ty => Some(x),
        (Prim::Select, &[Operand::Const(condition), x, y]) => Some(if condition == true.into() { x } else { y }),
        _ => None,
    }
}
