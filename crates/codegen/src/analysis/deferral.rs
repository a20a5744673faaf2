//! Finds the varying values that only the rare paths of a vector body need.
//!
//! Most vectors get past a bounds check, or load a clamped index, on a test of their first and last
//! lanes. Whatever only feeds such a check or index is computed where that test has failed.

use raido_ir::{Op, Par, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;
use super::variance::{Kind, Variance};

pub fn deferred(par: &Par, variance: &Variance, facts: &Facts) -> FxHashSet<Var> {
    let mut stmts = Vec::new();
    par.body.for_each_stmt(&mut |stmt| stmts.push(stmt));
    let (mut rare_uses, mut deferred) = (FxHashMap::<Var, u32>::default(), FxHashSet::default());
    let is_usual = |operand| variance.usual_step(operand, facts).is_some();
    for stmt in stmts.into_iter().rev() {
        let is_rare = match (&stmt.op, &stmt.results[..]) {
            (Op::Check(_), _) => true,
            (Op::Prim(_, args), &[result]) => {
                let is_logic = args.iter().all(|&arg| is_usual(arg) || facts.vars.type_of(arg) == Type::BOOL);
                let has_shortcut = is_usual(result.into()) || (is_logic && facts.vars[result] == Type::BOOL);
                let is_only_rare = rare_uses.get(&result) == Some(&facts.uses(result));
                variance.kind(result) == Kind::Varying && has_shortcut && is_only_rare && deferred.insert(result)
            }
            (op, _) => op.as_read().is_some_and(|(_, indices)| indices.iter().all(|&index| is_usual(index))),
        };
        if is_rare {
            stmt.op.for_each_direct_use(&mut |var| *rare_uses.entry(var).or_default() += 1);
        }
    }
    deferred
}
