//! What can be said outside a block about the values within it.

use raido_ir::{Op, Operand, Prim, Stmt, Var, Vars};
use rustc_hash::{FxHashMap, FxHashSet};

use super::term::Term;
use crate::differentiate::expr::{Expr, e};

/// The most statements that are followed, or copied, for one value.
const REACH: usize = 24;
/// The most float arithmetic that a term repeats to save a store and a load.
const REPEATED_COST: u32 = 4;
/// The same in an outermost loop, whose arrays may be far larger than the cache.
const OUTERMOST_REPEATED_COST: u32 = 16;

pub struct Scope {
    /// The index of the loop whose body it is.
    index: Option<Var>,
    /// Each variable of the block, with its statement where that could stand elsewhere.
    locals: FxHashMap<Var, Option<Stmt>>,
}

/// `offset + step · index`; no step is a step of zero.
pub struct Affine {
    pub offset: Expr,
    pub step: Option<Expr>,
}

/// How the body of a term comes by the block's variables, once it has left the block.
#[derive(Default)]
pub struct Capture {
    /// Those that the block has to store.
    pub stored: Vec<Var>,
    /// Computes the others from what is outside.
    pub repeated: Vec<Stmt>,
}

impl Scope {
    pub fn new<'a>(index: Option<Var>, stmts: impl IntoIterator<Item = &'a Stmt>) -> Self {
        let mut locals = FxHashMap::default();
        for stmt in stmts {
            locals.extend(stmt.results.iter().map(|&result| (result, is_movable(stmt).then(|| stmt.clone()))));
        }
        Self { index, locals }
    }

    pub fn defines(&self, var: Var) -> bool {
        self.locals.contains_key(&var)
    }

    pub fn is_outer(&self, value: Operand) -> bool {
        value.as_var().is_none_or(|var| Some(var) != self.index && !self.defines(var))
    }

    /// An integer as a function of the index and of values from outside.
    pub fn affine(&self, value: Operand) -> Option<Affine> {
        self.affine_within(value, &mut { REACH })
    }

    fn affine_within(&self, value: Operand, reach: &mut usize) -> Option<Affine> {
        if self.is_outer(value) {
            return Some(Affine { offset: e(value), step: None });
        }
        if value.as_var() == self.index {
            return Some(Affine { offset: e(0), step: Some(e(1)) });
        }
        *reach = reach.checked_sub(1)?;
        let Op::Prim(prim, args) = &self.locals.get(&value.as_var()?)?.as_ref()?.op else { return None };
        let parts: Vec<Affine> = args.iter().map(|&arg| self.affine_within(arg, reach)).collect::<Option<_>>()?;
        let (offsets, steps): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.offset, part.step)).unzip();
        let step = match (prim, &steps[..]) {
            _ if steps.iter().all(Option::is_none) => None,
            (Prim::Add | Prim::Sub | Prim::Neg, _) => {
                Some(Expr::Apply(*prim, steps.into_iter().map(|step| step.unwrap_or(e(0))).collect()))
            }
            (Prim::Mul, [Some(step), None]) => Some(step.clone() * offsets[1].clone()),
            (Prim::Mul, [None, Some(step)]) => Some(offsets[0].clone() * step.clone()),
            _ => return None,
        };
        Some(Affine { offset: Expr::Apply(*prim, offsets), step })
    }

    /// Those in `stored` are stored in any case. `depth` is the number of parallel loops around this one.
    pub fn capture(&self, term: &Term, stored: &[Var], depth: usize, vars: &Vars) -> Capture {
        let most = if depth == 0 { OUTERMOST_REPEATED_COST } else { REPEATED_COST };
        // A term with loops of its own would repeat the arithmetic in each of their iterations.
        let allowance = |var| {
            if term.axes.is_empty() && term.sums.is_empty() && !stored.contains(&var) { most } else { 0 }
        };
        let mut capture = Capture::default();
        let mut seen = FxHashSet::default();
        term.body.for_each_use(&mut |var| {
            if self.defines(var) && seen.insert(var) {
                let mut stmts = Vec::new();
                match self.derive(var, &mut stmts, &mut { REACH }) {
                    Some(()) if stmts.iter().map(|stmt| cost(stmt, vars)).sum::<u32>() <= allowance(var) => {
                        stmts.retain(|stmt| !capture.repeated.contains(stmt));
                        capture.repeated.append(&mut stmts);
                    }
                    _ => capture.stored.push(var),
                }
            }
        });
        capture
    }

    /// Collects the statements that compute `var` from the index and from values outside.
    fn derive(&self, var: Var, stmts: &mut Vec<Stmt>, reach: &mut usize) -> Option<()> {
        let Some(definition) = self.locals.get(&var) else { return Some(()) };
        let stmt = definition.as_ref()?;
        if !stmts.contains(stmt) {
            *reach = reach.checked_sub(1)?;
            stmt.op.free_vars().into_iter().try_for_each(|input| self.derive(input, stmts, reach))?;
            stmts.push(stmt.clone());
        }
        Some(())
    }
}

pub fn is_movable(stmt: &Stmt) -> bool {
    matches!(stmt.op, Op::Prim(..) | Op::Index(..) | Op::View(..) | Op::Dim(..))
}

/// Loads and simple index arithmetic count for nothing, as a stored value needs them too.
fn cost(stmt: &Stmt, vars: &Vars) -> u32 {
    match stmt.op {
        Op::Prim(prim, _) if vars[stmt.results[0]].elem.is_float() || prim.cost() > 1 => prim.cost(),
        _ => 0,
    }
}
