//! Recognises the emits of filters, which send the cells that they keep to consecutive places.

use raido_ir::{Op, Operand, Par, Prim, ScalarType, Stmt, Var};
use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::variance::Variance;

/// A cell that is kept goes to the count of such cells so far, moved by an offset.
#[derive(Clone, Copy)]
pub struct Filter {
    pub keeps: Operand,
    /// The first result of the scan that counts, and which of its results the count is.
    pub scan: Var,
    pub component: usize,
    /// `Add` or `Sub`, and its uniform operand.
    pub offset: (Prim, Operand),
}

/// The filters of a vectorised loop, by their indices.
pub fn filters(par: &Par, variance: &Variance, facts: &Facts) -> FxHashMap<Operand, Filter> {
    let filter = |stmt: &Stmt| {
        let Op::Emit { indices, .. } = &stmt.op else { return None };
        let (Prim::Select, &[keeps, place, nowhere]) = facts.prim(*indices.first()?)? else { return None };
        let (count, offset) = match facts.prim(place) {
            Some((prim @ (Prim::Add | Prim::Sub), &[count, offset])) if !variance.varies(offset) => {
                (count, (prim, offset))
            }
            _ => (place, (Prim::Add, Operand::index(0))),
        };
        let (scan, component) = counter(par, count, keeps, facts)?;
        (nowhere.as_int()? < 0).then_some((indices[0], Filter { keeps, scan, component, offset }))
    };
    let mut filters: FxHashMap<_, _> = par.body.stmts.iter().filter_map(filter).collect();
    // Within a branch or a loop, only some of the kept lanes may send to such an index.
    for block in par.body.stmts.iter().flat_map(|stmt| stmt.op.blocks()) {
        block.for_each_stmt(&mut |stmt| {
            if let Op::Emit { indices, .. } = &stmt.op {
                filters.retain(|index, _| !indices.contains(index));
            }
        });
    }
    filters
}

/// The scan and the component whose result is `value`, if it counts the iterations in which `condition` holds.
fn counter(par: &Par, value: Operand, condition: Operand, facts: &Facts) -> Option<(Var, usize)> {
    par.scans().find_map(|(monoid, values, results)| {
        let at = results.iter().position(|&result| value == result.into())?;
        let counts = monoid.operation(at) == Some(Prim::Add) && counted(values[at], facts) == Some(condition);
        counts.then_some((results[0], at))
    })
}

/// The condition under which an `i64` is one, if it is otherwise zero.
pub fn counted(value: Operand, facts: &Facts) -> Option<Operand> {
    let (Prim::Convert(ScalarType::I64), &[condition]) = facts.prim(value)? else { return None };
    (facts.vars.type_of(condition).elem == ScalarType::Bool).then_some(condition)
}
