//! Takes a sum back out of a backward body, into the term that is its only reader.
//!
//! For `y = A (x - μ)`, the adjoint `Aᵀ ȳ` of the difference is computed where its cell is wanted, and
//! then only negated. As a formula it can wait until every loop around it is known, and be applied
//! to the sum of the `ȳ` once.

use std::collections::BTreeMap;

use raido_ir::{Builder, Op, Operand, Prim, Sink, Stmt, Var};
use rustc_hash::FxHashMap;

use crate::differentiate::operator::is_sum;
use crate::differentiate::reverse::adjoint::Adjoint;
use crate::differentiate::reverse::hoist::{Scope, is_movable};
use crate::differentiate::reverse::term::Term;

/// The statements of a body whose one result is read once.
pub fn used_once(stmts: &[Stmt], adjoints: &BTreeMap<Var, Adjoint>) -> FxHashMap<Operand, Stmt> {
    let mut uses: FxHashMap<Var, usize> = FxHashMap::default();
    let mut count = |var| *uses.entry(var).or_default() += 1;
    stmts.iter().for_each(|stmt| stmt.op.for_each_use(&mut count));
    adjoints.values().for_each(|adjoint| adjoint.for_each_use(&mut count));
    let is_used_once = |stmt: &&Stmt| matches!(stmt.results[..], [result] if uses.get(&result) == Some(&1));
    stmts.iter().filter(is_used_once).map(|stmt| (stmt.results[0].into(), stmt.clone())).collect()
}

/// Where a term only passes on a sum, or its negation, makes that sum the term's own again.
pub fn reopen_sum(b: &mut Builder, term: &mut Term, used_once: &FxHashMap<Operand, Stmt>, scope: &Scope) {
    if !term.axes.is_empty() || !term.sums.is_empty() || !term.body.stmts.is_empty() {
        return;
    }
    let (is_negated, total) = match used_once.get(&term.body.results[0]) {
        Some(Stmt { op: Op::Prim(Prim::Neg, args), .. }) => (true, args[0]),
        _ => (false, term.body.results[0]),
    };
    let Some(Stmt { op: Op::Par(sum), .. }) = used_once.get(&total) else { return };
    let [Sink::Reduce(monoid)] = &sum.sinks[..] else { return };
    let is_plain = is_sum(monoid, 0) && monoid.neutral[0].as_const().is_some_and(|neutral| neutral.bits() == 0);
    let reads_locals = sum.free_vars().into_iter().any(|var| scope.defines(var));
    if is_plain && !reads_locals && scope.is_outer(sum.extent) && sum.body.stmts.iter().all(is_movable) {
        term.sums.push((sum.index, sum.extent));
        term.body = sum.body.clone();
        if is_negated {
            let negated = b.block(|b| vec![b.prim(Prim::Neg, &sum.body.results)]);
            term.body.stmts.extend(negated.stmts);
            term.body.results = negated.results;
        }
    }
}
