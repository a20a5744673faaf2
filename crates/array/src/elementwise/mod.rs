//! Elementwise operations: applying them to explicit types, and NumPy 2's choice of those types.

mod derived;
mod methods;
mod operation;
mod operators;
pub(crate) mod tiny;

use raido_ir::Math;
use smallvec::{SmallVec, smallvec};

use crate::error::refuse;
use crate::graph::{Kind, Node, Term, Terms};
use crate::layout::{Shape, broadcast};
use crate::{DType, Expr, Result};

pub use operation::Operation;
pub use tiny::Tiny;

impl Expr {
    /// Applies an operation, converting its operands to the types that NumPy 2 would choose.
    #[inline]
    pub fn apply(operation: Operation, operands: impl IntoIterator<Item = Self>) -> Self {
        Self(terms(operands).and_then(|operands| promoted(operation, operands)))
    }

    /// Applies an operation to operands that already have the types it takes. With [`Expr::cast`] and
    /// [`Expr::scalar`], this lets another API keep promotion rules of its own.
    pub fn apply_exact(operation: Operation, operands: impl IntoIterator<Item = Self>) -> Self {
        Self(terms(operands).and_then(|operands| map(operation, operands)))
    }
}

/// [`Expr::apply`] for two operands, which is quick where there is nothing to convert or stretch.
#[inline]
fn binary(operation: Operation, left: Expr, right: Expr) -> Result<Term> {
    let (left, right) = (left.0?, right.0?);
    let keeps_type = match operation {
        Operation::Add | Operation::Subtract | Operation::Multiply => left.dtype != DType::Bool,
        Operation::Divide => left.dtype.is_inexact(),
        _ => false,
    };
    let fits = |term: &Term| term.dtype.is_inexact() || term.as_weak().is_none_or(|value| value.fits(term.dtype));
    let is_aligned = left.shape.is_empty() || right.shape.is_empty() || left.shape.iter().eq(&right.shape);
    if keeps_type && left.dtype == right.dtype && is_aligned && fits(&left) && fits(&right) {
        return Node::arithmetic(operation, left, right);
    }
    promoted(operation, smallvec![left, right])
}

#[inline]
fn terms(operands: impl IntoIterator<Item = Expr>) -> Result<Terms> {
    let mut terms = Terms::new();
    for operand in operands {
        terms.push(operand.0?);
    }
    Ok(terms)
}

/// The node of an operation on operands that have the types it takes.
pub(crate) fn map(operation: Operation, operands: Terms) -> Result<Term> {
    let (mut types, mut shape) = (SmallVec::<[DType; 8]>::new(), Shape::new());
    for operand in &operands {
        types.push(operand.dtype);
        broadcast(&mut shape, &operand.shape)?;
    }
    let Some(dtype) = operation.result_type(&types) else {
        let names: Vec<_> = types.iter().map(|dtype| dtype.name()).collect();
        let name =
            if let Operation::Math(function) = operation { format!("{function:?}") } else { format!("{operation:?}") };
        refuse!(Type, "{name} is not defined for ({})", names.join(", "));
    };
    Node::make(dtype, shape, Kind::Map(operation, operands))
}

/// A term as a `dtype`. An array's integers wrap, but a bare number has to fit.
#[inline]
pub(crate) fn convert(term: Term, dtype: DType) -> Result<Term> {
    let weak = term.as_weak();
    weak.map_or(Ok(()), |value| value.check_fits(dtype))?;
    match weak {
        _ if term.dtype == dtype => Ok(term),
        Some(value) => Ok(Node::constant(value, dtype, false)),
        None => map(Operation::Cast(dtype), smallvec![term]),
    }
}

/// The type that operands have in common, where bare numbers count only by their kind.
#[inline]
fn common_type(operands: &[Term]) -> DType {
    let strong = operands.iter().filter(|operand| operand.as_weak().is_none()).map(|operand| operand.dtype);
    let weak = operands.iter().filter(|operand| operand.as_weak().is_some()).map(|operand| operand.dtype);
    match (strong.reduce(DType::promote), weak.max()) {
        (Some(strong), Some(weak)) => strong.promote_weak(weak),
        (strong, weak) => strong.or(weak).unwrap_or(DType::Bool),
    }
}

fn promoted(operation: Operation, mut operands: Terms) -> Result<Term> {
    use Operation::*;
    // The operands that share a type, and the type of the other one.
    let (shared, other) = match (operation, operands.len()) {
        (Choose, 3) => (1..3, DType::Bool),
        (MaskWhere, 2) => (0..1, DType::Bool),
        (Math(self::Math::Ldexp), 2) if operands[1].dtype.is_integer() => {
            // An exponent beyond these bounds gives the same result, and wrapping it would not.
            operands[1] = Expr(Ok(operands[1].clone())).cast(DType::F64).clip(-1e6, 1e6).0?;
            (0..1, DType::I32)
        }
        (Call(..), _) => return map(operation, operands),
        (_, count) => (0..count, DType::Bool),
    };
    let common = common_type(&operands[shared.clone()]);
    let (operation, dtype) = match (operation, common) {
        // `Or` and `And` have the same values, but do not unite masks as arithmetic does.
        (Add, DType::Bool) => (Maximum, common),
        (Multiply, DType::Bool) => (Minimum, common),
        (FloorDivide | Quotient | Modulo | Remainder | Power | TruncatedPower, DType::Bool) => (operation, DType::I8),
        (Square | AbsSquared | Conjugate | Reciprocal | MultiplyAdd | ShiftLeft | ShiftRight, DType::Bool) => {
            (operation, DType::I8)
        }
        (Divide, _) if !common.is_inexact() => (operation, DType::F64),
        (Sqrt | ReciprocalSqrt | Exp10 | Logb | LogAddExp | Sinc | Math(_) | CopySign | Angle, _) => {
            (operation, inexact_type(&operands[shared.clone()], common))
        }
        (Complex, _) => (operation, common.inexact().working()),
        (Equal | NotEqual | Less | LessEqual, _) if needs_exact_comparison(&operands, common) => {
            let widest = |term: &Term| if term.dtype.is_unsigned() { DType::U64 } else { DType::I64 };
            return map(
                operation,
                operands.iter().map(|term| convert(term.clone(), widest(term))).collect::<Result<_>>()?,
            );
        }
        (Fill, _) if !operands.is_empty() => (operation, operands[0].dtype),
        _ => (operation, common),
    };
    for (at, operand) in operands.iter_mut().enumerate() {
        let wanted = if shared.contains(&at) { dtype } else { other };
        if operand.dtype != wanted || operand.as_weak().is_some_and(|value| !value.fits(wanted)) {
            *operand = convert(operand.clone(), wanted)?;
        }
    }
    map(operation, operands)
}

/// The narrowest float that holds each operand, which their common integer type may not fit in.
fn inexact_type(operands: &[Term], common: DType) -> DType {
    match operands {
        [a, b] if a.as_weak().or(b.as_weak()).is_none() && common.is_integer() => {
            a.dtype.inexact().max(b.dtype.inexact())
        }
        _ => common.inexact(),
    }
}

/// Whether they are integers that their common type would round, or could not hold.
fn needs_exact_comparison(operands: &[Term], common: DType) -> bool {
    let is_too_large = |operand: &Term| operand.as_weak().is_some_and(|value| !value.fits(common));
    operands.iter().all(|operand| !operand.dtype.is_inexact())
        && (common.is_float() || operands.iter().any(is_too_large))
}
