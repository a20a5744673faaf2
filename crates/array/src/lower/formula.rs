//! Scalars of the IR with Rust's operators, so that a formula reads as it is written in a book.

use std::cell::RefCell;
use std::ops;

use raido_ir::{Math, Operand, Prim, Scalar, ScalarType};

use super::{Code, Emit};

/// A scalar, and the builder that operations on it are appended to.
#[derive(Clone, Copy)]
pub(super) struct Num<'a> {
    code: &'a RefCell<Code>,
    pub operand: Operand,
}

/// The scalars that `write` computes from `inputs`.
pub(super) fn formula(
    code: &mut Code,
    inputs: &[Operand],
    write: impl for<'a> FnOnce(&[Num<'a>]) -> Vec<Num<'a>>,
) -> Vec<Operand> {
    let shared = RefCell::new(std::mem::take(code));
    let inputs: Vec<Num> = inputs.iter().map(|&operand| Num { code: &shared, operand }).collect();
    let results = write(&inputs).iter().map(|result| result.operand).collect();
    *code = shared.into_inner();
    results
}

/// A scalar, or a literal that takes the type of the scalar beside it.
pub(super) trait Beside<'a>: Copy {
    fn beside(self, other: Num<'a>) -> Num<'a>;
}

impl<'a> Beside<'a> for Num<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Beside<'a> for f64 {
    fn beside(self, other: Num<'a>) -> Num<'a> {
        other.like(self)
    }
}

impl<'a> Num<'a> {
    pub fn ty(self) -> ScalarType {
        self.code.borrow().type_of(self.operand).elem
    }

    /// A constant of the same type.
    pub fn like(self, value: f64) -> Self {
        Self { operand: Operand::Const(Scalar::from_float(self.ty(), value)), ..self }
    }

    pub fn prim(self, prim: Prim, others: &[Self]) -> Self {
        let operands: Vec<Operand> = [self].iter().chain(others).map(|number| number.operand).collect();
        Self { operand: self.code.borrow_mut().prim(prim, &operands), ..self }
    }

    pub fn with(self, prim: Prim, other: impl Beside<'a>) -> Self {
        self.prim(prim, &[other.beside(self)])
    }

    pub fn math(self, function: Math) -> Self {
        self.prim(Prim::Math(function), &[])
    }

    pub fn to(self, ty: ScalarType) -> Self {
        Self { operand: self.code.borrow_mut().convert(self.operand, ty), ..self }
    }

    pub fn abs(self) -> Self {
        self.prim(Prim::Abs, &[])
    }

    pub fn sqrt(self) -> Self {
        self.prim(Prim::Sqrt, &[])
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.with(Prim::CopySign, sign)
    }

    pub fn atan2(self, x: Self) -> Self {
        self.with(Prim::Math(Math::Atan2), x)
    }

    pub fn hypot(self, other: Self) -> Self {
        self.with(Prim::Math(Math::Hypot), other)
    }

    pub fn eq(self, other: impl Beside<'a>) -> Self {
        self.with(Prim::Eq, other)
    }

    pub fn ne(self, other: impl Beside<'a>) -> Self {
        self.with(Prim::Ne, other)
    }

    pub fn lt(self, other: impl Beside<'a>) -> Self {
        self.with(Prim::Lt, other)
    }

    pub fn gt(self, other: impl Beside<'a>) -> Self {
        other.beside(self).lt(self)
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub fn is_infinite(self) -> Self {
        self.abs().eq(f64::INFINITY)
    }

    /// `if_true` where this boolean holds.
    pub fn select(self, if_true: impl Beside<'a>, if_false: Self) -> Self {
        self.prim(Prim::Select, &[if_true.beside(if_false), if_false])
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $prim:ident),*) => {$(
        impl<'a, R: Beside<'a>> ops::$name<R> for Num<'a> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.with(Prim::$prim, right)
            }
        }

        impl<'a> ops::$name<Num<'a>> for f64 {
            type Output = Num<'a>;

            fn $method(self, right: Num<'a>) -> Num<'a> {
                right.like(self).with(Prim::$prim, right)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);

impl ops::Neg for Num<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.prim(Prim::Neg, &[])
    }
}

impl ops::Not for Num<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.prim(Prim::Not, &[])
    }
}
