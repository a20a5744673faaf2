//! Separates the arrays of an operator's tuple from its scalars, where neither needs the other.
//!
//! A count that is summed beside a vector would otherwise keep the vectors from being summed cell by
//! cell. The sink is doubled, each copy is asked for its own components, and dead code does the rest.

use raido_ir::{Block, Function, Monoid, Op, Operand, Par, Renamer, Sink, Stmt, Var, Vars};
use rustc_hash::FxHashSet;

use crate::analysis::calls::Context;

pub fn separate_components(function: &mut Function, context: &Context) -> bool {
    separate_in(&mut function.body, &mut function.vars, context)
}

fn separate_in(block: &mut Block, vars: &mut Vars, context: &Context) -> bool {
    let mut changed = false;
    for stmt in &mut block.stmts {
        for inner in stmt.op.blocks_mut() {
            changed |= separate_in(inner, vars, context);
        }
        let Op::Par(par) = &mut stmt.op else { continue };
        for at in 0..par.sinks.len() {
            if par.sinks[at]
                .monoid()
                .is_some_and(|op| is_separable(op, vars) && !context.block_has_effects(&op.op.body))
            {
                double_sink(par, at, &mut stmt.results, vars);
                changed = true;
            }
        }
    }
    changed
}

fn is_separable(monoid: &Monoid, vars: &Vars) -> bool {
    let is_array = |value: Operand| vars.type_of(value).is_array();
    [false, true].into_iter().all(|arrays| {
        let body = &monoid.op.body;
        let results: Vec<Operand> = body.results.iter().copied().filter(|&result| is_array(result) == arrays).collect();
        let mut needed: FxHashSet<Var> = results.iter().filter_map(|result| result.as_var()).collect();
        for stmt in body.stmts.iter().rev() {
            if stmt.results.iter().any(|result| needed.contains(result)) {
                stmt.op.for_each_use(&mut |var| _ = needed.insert(var));
            }
        }
        let is_foreign = |&param: &Var| is_array(param.into()) != arrays && needed.contains(&param);
        !results.is_empty() && !monoid.op.params.iter().any(is_foreign)
    })
}

/// Appends a copy of the sink `at`, which takes over those of its `results` that are arrays.
fn double_sink(par: &mut Par, at: usize, results: &mut Vec<Var>, vars: &mut Vars) {
    let before = |count: fn(&Sink) -> usize| par.sinks[..at].iter().map(count).sum::<usize>();
    let (first_input, first_output) = (before(Sink::inputs), before(Sink::outputs));
    let mut copy = par.sinks[at].clone();
    let (Sink::Reduce(monoid) | Sink::Accumulate { combine: Some(monoid), .. }) = &mut copy else { return };
    monoid.op = Renamer::within(vars).lambda(&monoid.op);
    for (component, &neutral) in monoid.neutral.iter().enumerate() {
        let result = &mut results[first_output + component];
        let unused = vars.fresh(vars[*result]);
        let given = if vars.type_of(neutral).is_array() { std::mem::replace(result, unused) } else { unused };
        results.push(given);
    }
    if let Sink::Accumulate { handle, .. } = &mut copy {
        let original = std::mem::replace(handle, vars.fresh(vars[*handle]));
        double_emits(&mut par.body, original, *handle);
    }
    par.body.results.extend_from_within(first_input..first_input + copy.inputs());
    par.sinks.push(copy);
}

fn double_emits(block: &mut Block, original: Var, copy: Var) {
    for mut stmt in std::mem::take(&mut block.stmts) {
        match &stmt.op {
            Op::Emit { handle, indices, values } if *handle == original => {
                let op = Op::Emit { handle: copy, indices: indices.clone(), values: values.clone() };
                block.stmts.push(Stmt { results: Vec::new(), op });
            }
            _ => stmt.op.blocks_mut().into_iter().for_each(|inner| double_emits(inner, original, copy)),
        }
        block.stmts.push(stmt);
    }
}
