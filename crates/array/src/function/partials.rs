//! What an elementwise operation passes back to each operand. The maths functions' rules are the compiler's own.

use std::f64::consts::LN_10;

use raido_ir::{Math, Operand, Prim, Scalar, Var};
use raido_opt::{Application, Formula};

use super::expr;
use crate::Operation::{self, *};
use crate::error::refuse;
use crate::graph::Term;
use crate::{DType, Expr, Result};

#[derive(Clone)]
pub(super) struct Adjoint {
    pub cells: Expr,
    /// Whether a choice has made some cells zero. What was not chosen may be NaN, and has to add nothing.
    pub is_chosen: bool,
}

impl Adjoint {
    pub fn with(&self, cells: Expr) -> Self {
        Self { cells, ..*self }
    }

    pub fn times(&self, partial: Expr) -> Self {
        let product = &self.cells * partial;
        // A zero adjoint alone is not enough: the product has a derivative there.
        self.with(if self.is_chosen { (self.cells.eq(0) & product.is_nan()).choose(0, &product) } else { product })
    }

    pub fn only(&self, condition: Expr) -> Self {
        Self { cells: condition.choose(&self.cells, 0), is_chosen: true }
    }
}

/// The share of a term's adjoint that goes to its operand number `at`, or `None` where the derivative is zero.
pub(super) fn of_operation(
    operation: Operation,
    term: &Term,
    operands: &[Term],
    at: usize,
    adjoint: &Adjoint,
) -> Result<Option<Adjoint>> {
    let (a, b) = (expr(&operands[0]), expr(&operands[operands.len() - 1]));
    let y = expr(term);
    let by_compiler = |function| {
        let partial = of_maths(function, at, &[a.clone(), b.clone(), y.clone()], term.dtype);
        Ok(partial.map(|partial| adjoint.times(partial)))
    };
    let partial = match (operation, at) {
        (Add | Cast(_) | Real | Conjugate | Fract, _) | (Subtract | Modulo | Remainder, 0) | (MultiplyAdd, 2) => {
            return Ok(Some(adjoint.clone()));
        }
        (Subtract | Negate, _) => return Ok(Some(adjoint.with(-&adjoint.cells))),
        (Choose, _) => return Ok(Some(adjoint.only(if at == 1 { a } else { !a }))),
        (Minimum | Maximum | MinimumNumber | MaximumNumber, _) => {
            return Ok(Some(adjoint.only(if at == 0 { a.eq(&y) } else { a.ne(&y) })));
        }
        (Floor | Ceil | Trunc | Round | RoundAway | Sign | FloorDivide | Quotient | Logb | Imag | Angle, _) => {
            return Ok(None);
        }
        (CopySign, 1) => return Ok(None),
        (Math(function), _) => return by_compiler(function),
        (Power | TruncatedPower, _) => return by_compiler(Math::Pow),
        (Multiply | MultiplyAdd, _) => expr(&operands[1 - at]),
        (Divide, 0) => b.recip(),
        (Divide, _) => -(y / b),
        (Modulo, _) => -a.floor_div(b),
        (Remainder, _) => -a.trunc_div(b),
        (Abs, _) => a.sign(),
        (CopySign, _) => a.sign() * y.sign(),
        (Square | AbsSquared, _) => a * 2,
        (Reciprocal, _) => -y.square(),
        (Sqrt, _) => 0.5 / y,
        (ReciprocalSqrt, _) => -0.5 * y / a,
        (LogAddExp, _) => (expr(&operands[at]) - y).exp(),
        (Exp10, _) => y * LN_10,
        _ => refuse!(Type, "{operation:?} has no derivative in a recorded function"),
    };
    Ok(Some(adjoint.times(partial)))
}

/// A partial derivative, given the function's first operand, its last and its result.
fn of_maths(function: Math, at: usize, values: &[Expr; 3], dtype: DType) -> Option<Expr> {
    let [first, last, result] = [0, 1, 2].map(|number| Operand::Var(Var(number)));
    let one = Operand::Const(Scalar::from_int(dtype.part(), 1));
    let application = Application { prim: Prim::Math(function), args: &[first, last], result };
    application.partial(at, one, dtype.part()).map(|formula| translated(formula, values, dtype))
}

fn translated(formula: Formula, values: &[Expr], dtype: DType) -> Expr {
    let (prim, operands) = match formula {
        Formula::Value(Operand::Var(var)) => return values[var.index()].clone(),
        Formula::Value(Operand::Const(number)) => {
            return Expr::scalar(number.as_float().expect("it is a float"), dtype);
        }
        Formula::Number(number) => return Expr::scalar(number, dtype),
        Formula::Apply(prim, operands) => (prim, operands),
    };
    let operation = match prim {
        Prim::Add => Add,
        Prim::Sub => Subtract,
        Prim::Mul => Multiply,
        Prim::Div => Divide,
        Prim::Neg => Negate,
        Prim::Sqrt => Sqrt,
        Prim::Eq => Equal,
        Prim::Lt => Less,
        Prim::Select => Choose,
        Prim::Math(function) => Math(function),
        _ => unreachable!("no maths function's derivative uses {prim:?}"),
    };
    Expr::apply(operation, operands.into_iter().map(|operand| translated(operand, values, dtype)))
}
