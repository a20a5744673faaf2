//! Reverse-mode derivatives of a recording, as more of the same graph.
//!
//! The compiler differentiates one kernel's IR. A recording spans several kernels and the library calls between them,
//! and a gradient that is a graph is scheduled by rows like any other, with the same bits in both tiers.

use rustc_hash::{FxHashMap, FxHashSet};

use super::embed::{embed, zeros};
use super::partials::{Adjoint, of_operation};
use super::{Id, Library, Recorder, expr, id};
use crate::error::refuse;
use crate::graph::{Gather, Kind, Term};
use crate::reduce::Folding;
use crate::{DType, Expr, Over, Reduction, Result};

fn axis_list(axes: impl Iterator<Item = usize>) -> Over {
    Over::axes(&axes.map(|axis| axis as isize).collect::<Vec<_>>()[..]).keep_axes()
}

/// Sums over the axes along which a term of `shape` has been stretched.
fn unstretched(cells: Expr, shape: &[usize]) -> Result<Expr> {
    let wide = cells.shape()?;
    let added = wide.len() - shape.len();
    let stretched = || (0..wide.len()).filter(|&axis| wide[axis] != 1 && (axis < added || shape[axis - added] == 1));
    let summed = if stretched().next().is_some() { cells.sum(axis_list(stretched())) } else { cells.clone() };
    Ok(summed.reshape(shape))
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
                let is_variable = !active.insert(id(term));
                if !is_variable {
                    order.push(term.clone());
                }
            }
        }
        let mut involved = variables.iter().copied().chain(&order).chain([result]);
        if let Some(term) = involved.find(|term| !term.dtype.is_float()) {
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
                    share.cells = earlier.cells + share.cells;
                    share.is_chosen |= earlier.is_chosen;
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
        let operands = vec![nothing, gather.positions(shape)?, applied().0?];
        self.call(Library::ScatterAdd, source.dtype, &source.shape, operands)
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
