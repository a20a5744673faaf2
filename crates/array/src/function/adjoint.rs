//! Reverse-mode derivatives of a recording, as more of the same graph.
//!
//! The compiler differentiates one kernel's IR. A recording spans several kernels and the library calls between them,
//! and a gradient that is a graph is scheduled by rows like any other, with the same bits in both tiers.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use raido_ir::Math::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::embed::{embed, zeros};
use super::{Id, Library, Recorder, id};
use crate::Operation::{self, *};
use crate::error::refuse;
use crate::graph::{Gather, Kind, Term};
use crate::reduce::Folding;
use crate::{DType, Expr, Over, Reduction, Result};

#[derive(Clone)]
struct Adjoint {
    cells: Expr,
    /// Whether a choice has made some cells zero. What was not chosen may be NaN, and has to add nothing.
    is_chosen: bool,
}

impl Adjoint {
    fn with(&self, cells: Expr) -> Self {
        Self { cells, ..*self }
    }

    fn times(&self, partial: impl Into<Expr>) -> Self {
        let product = &self.cells * partial.into();
        // A zero adjoint alone is not enough: the product has a derivative there.
        self.with(if self.is_chosen { (self.cells.eq(0) & product.is_nan()).choose(0, &product) } else { product })
    }

    fn only(&self, condition: Expr) -> Self {
        Self { cells: condition.choose(&self.cells, 0), is_chosen: true }
    }
}

fn expr(term: &Term) -> Expr {
    Expr(Ok(term.clone()))
}

fn axis_list(axes: impl Iterator<Item = usize>) -> Over {
    Over::axes(&axes.map(|axis| axis as isize).collect::<Vec<_>>()[..]).keep_axes()
}

/// Sums over the axes along which a term of `shape` has been stretched.
fn unstretched(cells: Expr, shape: &[usize]) -> Result<Expr> {
    let wide = cells.shape()?;
    let added = wide.len() - shape.len();
    let stretched = || (0..wide.len()).filter(|&axis| wide[axis] != 1 && (axis < added || shape[axis - added] == 1));
    Ok(if stretched().next().is_some() { cells.sum(axis_list(stretched())) } else { cells.clone() }.reshape(shape))
}

impl Recorder {
    /// The gradient of the sum of `result`'s cells for each variable, which comes from [`Self::distinct`].
    ///
    /// Gradients can be differentiated in turn. Cells that tie for the least or the greatest share its adjoint.
    pub fn gradients(&mut self, variables: &[Expr], result: &Expr) -> Result<Vec<Expr>> {
        let variables = variables.iter().map(Expr::term).collect::<Result<Vec<_>>>()?;
        let result = result.term()?;
        let mut active: FxHashSet<Id> = variables.iter().map(|variable| id(variable)).collect();
        let mut order = Vec::new();
        for term in self.postorder(std::slice::from_ref(result)) {
            if term.dtype.is_inexact() && self.operands(term).iter().any(|operand| active.contains(&id(operand))) {
                order.extend(active.insert(id(term)).then(|| term.clone()));
            }
        }
        if let Some(term) = variables.iter().copied().chain(&order).chain([result]).find(|term| !term.dtype.is_float())
        {
            refuse!(Type, "derivatives are taken of, for and through real floats, not {}", term.dtype);
        }

        let seed = Adjoint { cells: Expr::scalar(1, result.dtype).broadcast_to(&result.shape), is_chosen: false };
        let mut adjoints = FxHashMap::from_iter([(id(result), seed)]);
        for term in order.iter().rev() {
            let Some(adjoint) = adjoints.remove(&id(term)) else { continue };
            let operands: Vec<Term> = self.operands(term).into_iter().cloned().collect();
            for (at, operand) in operands.iter().enumerate().filter(|(_, operand)| active.contains(&id(operand))) {
                let Some(mut share) = self.share(term, &operands, at, &adjoint)? else { continue };
                share.cells = unstretched(share.cells, &operand.shape)?.cast(operand.dtype);
                if let Some(earlier) = adjoints.remove(&id(operand)) {
                    share =
                        Adjoint { cells: earlier.cells + share.cells, is_chosen: earlier.is_chosen | share.is_chosen };
                }
                adjoints.insert(id(operand), Adjoint { cells: self.shortened(share.cells), ..share });
            }
        }
        let gradient = |variable: &Term| match adjoints.get(&id(variable)) {
            Some(adjoint) => adjoint.cells.0.clone(),
            None => zeros(variable.dtype, &variable.shape),
        };
        variables.into_iter().map(|variable| Ok(Expr(Ok(gradient(variable)?)))).collect()
    }

    /// What a term's adjoint adds to that of one of its operands, perhaps in a shape that the operand stretches to.
    fn share(&mut self, term: &Term, operands: &[Term], at: usize, adjoint: &Adjoint) -> Result<Option<Adjoint>> {
        let turned = |operand: usize| expr(&operands[operand]).swap_axes(-1, -2);
        Ok(Some(match (self.calls.get(&id(term)).map(|call| call.library), &term.kind) {
            (Some(Library::Matmul), _) if at == 0 => adjoint.with(self.matmul(&adjoint.cells, &turned(1))?),
            (Some(Library::Matmul), _) => adjoint.with(self.matmul(&turned(0), &adjoint.cells)?),
            (Some(Library::ScatterAdd), _) if at > 0 => {
                adjoint.with(adjoint.cells.flatten().take(expr(&operands[1]), 0))
            }
            (Some(Library::Put), _) => refuse!(Type, "an assignment through an array of indices has no derivative"),
            (Some(_), _) | (_, Kind::Stage(_)) => adjoint.clone(),
            (_, Kind::Map(operation, _)) => return of_operation(*operation, term, operands, at, adjoint),
            // The source follows the indices, and the border's cell comes last.
            (_, Kind::Gather(gather)) => match &gather.border {
                Some([inside, _]) if at > gather.indices.len() => adjoint.only(!expr(inside)),
                _ => {
                    let is_chosen = adjoint.is_chosen || term.size() < gather.source.size();
                    Adjoint { cells: Expr(self.of_source(gather, term, &adjoint.cells)), is_chosen }
                }
            },
            (_, Kind::Reduce(operand, folding)) => of_reduction(operand, folding, term, adjoint)?,
            (_, Kind::Scan(_, Folding { reducer, axes, .. })) if reducer.reduction == Reduction::Sum => {
                let axis = axes.trailing_zeros() as isize;
                adjoint.with(adjoint.cells.flip(axis).cumsum(axis).flip(axis))
            }
            _ => refuse!(Type, "of the running reductions, only the sum has a derivative"),
        }))
    }

    fn of_source(&mut self, gather: &Gather, view: &Term, adjoint: &Expr) -> Result<Term> {
        let (source, shape) = (&gather.source, &view.shape);
        let nothing = zeros(source.dtype, &source.shape)?;
        if gather.is_reshape(shape) {
            return adjoint.reshape(&source.shape).0;
        }
        let applied = || gather.border.as_ref().map_or(adjoint.clone(), |[inside, _]| expr(inside).choose(adjoint, 0));
        if let Some(slices) = gather.slices(shape) {
            let is_walked = |axis: usize| slices.iter().any(|slice| slice.along == Some(axis));
            let walked: Vec<usize> =
                (0..shape.len()).map(|axis| if is_walked(axis) { shape[axis] } else { 1 }).collect();
            // Along an axis that it walks, the source's own cells are all within the border.
            let cells = if *walked == **shape { adjoint.clone() } else { unstretched(applied(), &walked)? };
            return embed(&cells.0?, &slices, &nothing);
        }
        self.call(
            Library::ScatterAdd,
            source.dtype,
            &source.shape,
            vec![nothing, gather.positions(shape)?, applied().0?],
        )
    }
}

fn of_reduction(operand: &Term, folding: &Folding, term: &Term, adjoint: &Adjoint) -> Result<Adjoint> {
    let is_reduced = |axis: &usize| folding.axes >> axis & 1 == 1;
    let over = || axis_list((0..operand.rank()).filter(is_reduced));
    let kept: Vec<usize> =
        (0..operand.rank()).map(|axis| if is_reduced(&axis) { 1 } else { operand.shape[axis] }).collect();
    let (x, dtype) = (expr(operand), operand.dtype);
    let spread = |cells: Expr| adjoint.with(cells.broadcast_to(&operand.shape));
    let seed = adjoint.cells.cast(dtype).reshape(&kept);
    Ok(match folding.reducer.reduction {
        Reduction::Min | Reduction::Max => {
            let is_best = x.eq(expr(term).reshape(&kept));
            spread(seed / is_best.cast(dtype).sum(over())).only(is_best)
        }
        _ if folding.reducer.skip_nan => refuse!(Type, "a reduction that skips NaNs has no derivative"),
        Reduction::Mean => spread(seed / ((operand.size() / term.size().max(1)) as f64 - folding.ddof as f64)),
        Reduction::Product => {
            let is_zero = x.eq(0);
            let (factors, zeros) = (is_zero.choose(1, &x), is_zero.sum(over()));
            let others_are_nonzero = zeros.eq(is_zero.cast(DType::I64));
            spread(seed).times(others_are_nonzero.choose(factors.prod(over()) / &factors, 0))
        }
        _ => spread(seed),
    })
}

/// `None` where the derivative is zero.
fn of_operation(
    operation: Operation,
    term: &Term,
    operands: &[Term],
    at: usize,
    adjoint: &Adjoint,
) -> Result<Option<Adjoint>> {
    let (y, a, b) = (expr(term), expr(&operands[0]), expr(&operands[operands.len() - 1]));
    let (own, other) = if at == 0 { (&a, &b) } else { (&b, &a) };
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
        (Multiply, _) => other.clone(),
        (MultiplyAdd, _) => expr(&operands[1 - at]),
        (Divide, 0) => b.recip(),
        (Divide, _) => -(y / b),
        (Modulo, _) => -a.floor_div(b),
        (Remainder, _) => -a.trunc_div(b),
        (Power | TruncatedPower | Math(Pow), 0) => b.eq(0).choose(0, &b * a.pow(&b - 1)),
        (Power | TruncatedPower | Math(Pow), _) => a.gt(0).choose(y * a.log(), 0),
        (Abs, _) => a.sign(),
        (CopySign, _) => a.sign() * y.sign(),
        (Square | AbsSquared, _) => a * 2,
        (Reciprocal, _) => -y.square(),
        (Sqrt, _) => 0.5 / y,
        (ReciprocalSqrt, _) => -0.5 * y / a,
        (LogAddExp, _) => (own - y).exp(),
        (Math(Exp), _) => y,
        (Math(Exp2), _) => y * LN_2,
        (Exp10, _) => y * LN_10,
        (Math(Expm1), _) => y + 1,
        (Math(Log), _) => a.recip(),
        (Math(Log2), _) => (a * LN_2).recip(),
        (Math(Log10), _) => (a * LN_10).recip(),
        (Math(Log1p), _) => (a + 1).recip(),
        (Math(Sin), _) => a.cos(),
        (Math(Cos), _) => -a.sin(),
        (Math(Tan), _) => y.square() + 1,
        (Math(Sinh), _) => a.cosh(),
        (Math(Cosh), _) => a.sinh(),
        (Math(Tanh), _) => 1 - y.square(),
        (Math(Asin), _) => (1 - a.square()).rsqrt(),
        (Math(Acos), _) => -(1 - a.square()).rsqrt(),
        (Math(Atan), _) => (a.square() + 1).recip(),
        (Math(Asinh), _) => (a.square() + 1).rsqrt(),
        (Math(Acosh), _) => (a.square() - 1).rsqrt(),
        (Math(Atanh), _) => (1 - a.square()).recip(),
        (Math(Atan2), _) => (if at == 0 { b.clone() } else { -&a }) / (a.square() + b.square()),
        (Math(Hypot), _) => own / y,
        (Math(Cbrt), _) => (y.square() * 3).recip(),
        (Math(Ldexp), _) => Expr::scalar(1, term.dtype).ldexp(b),
        (Math(Erf), _) => (-a.square()).exp() * FRAC_2_SQRT_PI,
        (Math(Erfc), _) => (-a.square()).exp() * -FRAC_2_SQRT_PI,
        (Math(function), _) => refuse!(Type, "{function:?} has no derivative in a recorded function"),
        _ => refuse!(Type, "{operation:?} has no derivative in a recorded function"),
    };
    Ok(Some(adjoint.times(partial)))
}
