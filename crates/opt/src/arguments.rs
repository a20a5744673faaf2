//! Tells a function what holds of its arguments in all of its calls.
//!
//! A function that is not inlined would otherwise see each size as a number that has nothing to do
//! with its arrays, and could neither prove an index nor fuse two loops.

use raido_ir::{Builder, Check, CheckKind, Function, FunctionId, Op, Operand, Piece, Prim, Var};
use rustc_hash::FxHashMap;

use crate::analysis::calls::Context;
use crate::rewrite::{Replacements, with_builder};
use crate::simplify::calls_of;

/// `callers_first` lists the functions in use. The `open` ones have calls that come later, or from outside.
pub fn propagate_arguments(
    functions: &mut [Function],
    callers_first: impl Iterator<Item = FunctionId>,
    is_open: impl Fn(FunctionId) -> bool,
    context: &Context,
) {
    let mut calls: FxHashMap<FunctionId, Vec<Vec<Operand>>> = FxHashMap::default();
    for id in callers_first {
        let function = &mut functions[id.index()];
        if let Some(calls) = calls.remove(&id).filter(|_| !is_open(id)) {
            specialise(function, &calls);
        }
        if function.body.contains(|op| matches!(op, Op::Call(..))) {
            for (callee, values) in calls_of(function, context) {
                calls.entry(callee).or_default().push(values);
            }
        }
    }
}

/// Each call is given as its scalar arguments, with the extents of an array in that array's place.
fn specialise(function: &mut Function, calls: &[Vec<Operand>]) {
    let params = function.params.clone();
    with_builder(function, |builder, body| {
        let mut origin = None;
        body.for_each_stmt(&mut |stmt| {
            if let Op::Check(check) = &stmt.op {
                origin.get_or_insert(check.origin);
            }
        });
        builder.open();
        let mut replacements = Replacements::default();
        for (var, value) in equalities(builder, &params, calls) {
            if params.contains(&var) {
                replacements.insert(var, value);
            } else if let Some(origin) = origin {
                // Only a check can say that two extents are equal. It would be the sole effect of a function with no other.
                let condition = builder.prim(Prim::Eq, &[var.into(), value]);
                let message = vec![Piece::Text("internal error: an argument has another shape than was proved".into())];
                builder.push(Op::Check(Check { kind: CheckKind::Shape, condition, message, origin }), &[]);
            }
        }
        replacements.apply_to_block(body);
        body.stmts.splice(..0, builder.close(Vec::new()).stmts);
    });
}

/// The scalar parameters and the extents that are constant, or equal to another one, in all calls.
fn equalities(builder: &mut Builder, params: &[Var], calls: &[Vec<Operand>]) -> Vec<(Var, Operand)> {
    let own = |&param: &Var| if builder.vars[param].is_array() { builder.shape(param) } else { vec![param.into()] };
    let values: Vec<Operand> = params.iter().flat_map(own).collect();
    let mut vars: Vec<(usize, Var)> = values.iter().filter_map(|value| value.as_var()).enumerate().collect();
    // An extent comes first, since more is known of it.
    vars.sort_by_key(|(_, var)| params.contains(var));
    let mut firsts: FxHashMap<Vec<Operand>, Var> = FxHashMap::default();
    let equality = |(at, var): (usize, Var)| {
        let passed: Vec<Operand> = calls.iter().map(|call| call[at]).collect();
        if passed[0].as_const().is_some() && passed.iter().all(|&value| value == passed[0]) {
            return Some((var, passed[0]));
        }
        let first = *firsts.entry(passed).or_insert(var);
        (first != var).then(|| (var, first.into()))
    };
    vars.into_iter().filter_map(equality).collect()
}
