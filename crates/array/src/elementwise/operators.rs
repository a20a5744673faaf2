//! Rust's operators on arrays and expressions. They all build expressions.

use std::ops;

use super::{Operation, binary};
use crate::{Array, Complex64, Expr};

macro_rules! operators {
    ($($operand:ty),*) => {$(
        operators!(@binary $operand: Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Modulo,
            BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft, Shr shr ShiftRight);
        operators!(@unary $operand: Neg neg Negate, Not not Not);
    )*};
    (@binary $operand:ty: $($name:ident $method:ident $operation:ident),*) => {$(
        impl<R: Into<Expr>> ops::$name<R> for $operand {
            type Output = Expr;

            #[inline]
            fn $method(self, right: R) -> Expr {
                Expr(binary(Operation::$operation, self.into(), right.into()))
            }
        }

        // One type of each kind, so that a literal on the left needs no suffix.
        operators!(@number $operand, $name $method $operation: i64, f64, Complex64);
    )*};
    (@number $operand:ty, $name:ident $method:ident $operation:ident: $($number:ty),*) => {$(
        impl ops::$name<$operand> for $number {
            type Output = Expr;

            #[inline]
            fn $method(self, right: $operand) -> Expr {
                Expr(binary(Operation::$operation, self.into(), right.into()))
            }
        }
    )*};
    (@unary $operand:ty: $($name:ident $method:ident $operation:ident),*) => {$(
        impl ops::$name for $operand {
            type Output = Expr;

            #[inline]
            fn $method(self) -> Expr {
                Expr::apply(Operation::$operation, [self.into()])
            }
        }
    )*};
}

operators!(Array, &Array, Expr, &Expr);
