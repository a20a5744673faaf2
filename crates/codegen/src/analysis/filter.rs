//! Recognises the emits of filters, which send the cells that they keep to consecutive places.

use raido_ir::{Op, Operand, Par, Prim, ScalarType, Stmt};
use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::variance::Variance;

/// For the index of each filter in a vectorised loop, the condition under which it keeps a cell.
pub fn filters(par: &Par, variance: &Variance, facts: &Facts) -> FxHashMap<Operand, Operand> {
    let filter = |stmt: &Stmt| {
        let Op::Emit { indices, .. } = &stmt.op else { return None };
        let (Prim::Select, &[keeps, place, nowhere]) = facts.prim(*indices.first()?)? else { return None };
        let count = match facts.prim(place) {
            Some((Prim::Add | Prim::Sub, &[count, offset])) if !variance.varies(offset) => count,
            _ => place,
        };
        (nowhere.as_int()? < 0 && counts(par, count, keeps, facts)).then_some((indices[0], keeps))
    };
    par.body.stmts.iter().filter_map(filter).collect()
}

/// Whether `value` is the result of a scan that counts the iterations in which `condition` holds.
fn counts(par: &Par, value: Operand, condition: Operand, facts: &Facts) -> bool {
    par.scans().any(|(monoid, values, results)| {
        results.iter().position(|&result| value == result.into()).is_some_and(|at| {
            monoid.operation(at) == Some(Prim::Add)
                && facts.prim(values[at]) == Some((Prim::Convert(ScalarType::I64), &[condition]))
        })
    })
}
