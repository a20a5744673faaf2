//! Groups the iterations of a reduction whose operator does not commute.
//!
//! Lanes hold neighbouring iterations, so such an operator has to be applied across every vector, in four
//! rounds. Once each iteration is a short run of the old ones, a lane folds its own run, and the rounds come
//! only after that. The price is that its loads are strided.

use raido_ir::{Block, Builder, Lambda, Monoid, Op, Operand, Order, Par, Prim, Program, Renamer, Sink, Type};

use crate::analysis::calls::{ResultShapes, transform_functions};
use crate::analysis::cost::Cost;
use crate::rewrite::{Replacements, with_builder};

/// A cache line of 32-bit cells.
const RUN: i64 = 16;
/// What a strided load costs beyond a contiguous one, in additions.
const STRIDED_LOAD: u32 = 10;
/// The largest body that is worth a second copy.
const MAX_SIZE: usize = 60;

pub fn group(program: &mut Program) {
    transform_functions(program, |function, _| {
        with_builder(function, group_in);
        ResultShapes::new()
    });
}

/// Leaves the bodies of parallel loops alone, where an outer axis may have the lanes.
fn group_in(builder: &mut Builder, block: &mut Block) {
    let mut replacements = Replacements::default();
    builder.open();
    for mut stmt in std::mem::take(&mut block.stmts) {
        match &mut stmt.op {
            Op::Par(par) if gains(par) => {
                stmt.results.iter().zip(grouped(builder, par)).for_each(|(&old, new)| replacements.insert(old, new));
                continue;
            }
            Op::Par(_) => {}
            op => op.blocks_mut().into_iter().for_each(|inner| group_in(builder, inner)),
        }
        builder.push_stmt(stmt);
    }
    block.stmts = builder.close(Vec::new()).stmts;
    if !replacements.is_empty() {
        replacements.apply_to_block(block);
    }
}

fn gains(par: &Par) -> bool {
    let [Sink::Reduce(monoid)] = &par.sinks[..] else { return false };
    let is_arithmetic = |op: &Op| matches!(op, Op::Prim(..) | Op::If { .. });
    let is_plain_body = !par.body.contains(|op| !is_arithmetic(op) && !matches!(op, Op::Index(..) | Op::Check(_)));
    let round = Cost::of(&monoid.op.body).work + 2 * monoid.neutral.len() as u32;
    monoid.order == Order::Associative
        && !monoid.op.body.contains(|op| !is_arithmetic(op))
        && is_plain_body
        && par.body.size() <= MAX_SIZE
        && par.extent.as_int().is_none_or(|extent| extent >= (RUN * RUN).into())
        && 2 * round > STRIDED_LOAD * Cost::of(&par.body).loads
}

fn grouped(builder: &mut Builder, par: &Par) -> Vec<Operand> {
    let monoid = par.sinks[0].monoid().expect("it is a reduction");
    let iteration = Lambda { params: vec![par.index], body: par.body.clone() };
    let reduce = |builder: &mut Builder, extent, order, lambda: Lambda, origins| {
        let op = Renamer::within(&mut builder.vars).lambda(&monoid.op);
        let sinks = vec![Sink::Reduce(Monoid { op, order, neutral: monoid.neutral.clone() })];
        let totals = builder.par(Par { index: lambda.params[0], extent, body: lambda.body, sinks, origins });
        totals.into_iter().map(Operand::Var).collect::<Vec<_>>()
    };
    let fold_run = |builder: &mut Builder, run: Operand, length: Operand| {
        let first = builder.prim(Prim::Mul, &[run, Operand::index(RUN)]);
        let step = builder.lambda(&[Type::INDEX], |builder, within| {
            let index = builder.prim(Prim::Add, &[first, within[0].into()]);
            builder.inline(&iteration, &[index])
        });
        reduce(builder, length, Order::Serial, step, Vec::new())
    };
    let [runs, rest] = [Prim::Quot, Prim::Rem].map(|prim| builder.prim(prim, &[par.extent, Operand::index(RUN)]));
    let whole_run =
        builder.lambda(&[Type::INDEX], |builder, run| fold_run(builder, run[0].into(), Operand::index(RUN)));
    let head = reduce(builder, runs, Order::Associative, whole_run, par.origins.clone());
    let tail = fold_run(builder, runs, rest);
    builder.inline(&monoid.op, &[head, tail].concat())
}
