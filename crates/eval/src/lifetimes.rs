//! Finds where each array's cells are read for the last time.
//!
//! The evaluator lets go of them there, so that a later update finds itself their only holder and
//! works in place. Asking for an extent does not count as a read: the shape is kept.

use raido_ir::{Block, Function, Monoid, Op, Renamer, Sink, Type, Var, Vars};
use rustc_hash::FxHashSet;

/// When the arrays that a block is responsible for die.
#[derive(Default)]
pub struct Lifetimes {
    /// Those that it never reads.
    pub at_entry: Vec<Var>,
    pub stmts: Vec<StmtLifetimes>,
    /// Those among its results.
    pub at_exit: Vec<Var>,
}

#[derive(Default)]
pub struct StmtLifetimes {
    /// Dead once the statement has taken its operands, before it does its work.
    pub early: Vec<Var>,
    /// Dead after the statement.
    pub late: Vec<Var>,
    /// One for each block within it, in the order of [`Op::blocks`].
    pub blocks: Vec<Lifetimes>,
}

/// A function made ready to run.
pub struct Plan {
    /// Numbered without gaps, so that a call's frame is no larger than the code.
    pub vars: Vars,
    pub params: Vec<Var>,
    pub body: Block,
    pub lifetimes: Lifetimes,
}

impl Plan {
    pub fn of(function: &Function) -> Self {
        Self::tracking(function, Type::is_array)
    }

    /// With lifetimes for the variables of the `tracked` types.
    pub fn tracking(function: &Function, tracked: fn(Type) -> bool) -> Self {
        let mut vars = Vars::default();
        let mut renamer = Renamer::between(&function.vars, &mut vars);
        let params: Vec<Var> = function.params.iter().map(|&param| renamer.bind(param)).collect();
        let body = renamer.block(&function.body);
        let lifetimes = analyse(&|var| tracked(vars[var]), &body, params.clone());
        Self { vars, params, body, lifetimes }
    }
}

fn direct_reads(op: &Op, visit: &mut impl FnMut(Var)) {
    if !matches!(op, Op::Dim(..)) {
        op.for_each_direct_use(visit);
    }
}

fn deep_reads(block: &Block, visit: &mut impl FnMut(Var)) {
    for stmt in &block.stmts {
        reads_within(&stmt.op, visit);
        direct_reads(&stmt.op, visit);
    }
    block.results.iter().filter_map(|result| result.as_var()).for_each(visit);
}

fn reads_within(op: &Op, visit: &mut impl FnMut(Var)) {
    for block in op.blocks() {
        deep_reads(block, visit);
    }
}

/// Walks backwards, so that the first read met is the last one made. The block is responsible for
/// the arrays that it binds, and for those it is `given`.
fn analyse(tracked: &dyn Fn(Var) -> bool, block: &Block, given: Vec<Var>) -> Lifetimes {
    let bound = block.stmts.iter().flat_map(|stmt| &stmt.results);
    let mut unread: FxHashSet<Var> = given.iter().chain(bound).copied().filter(|&var| tracked(var)).collect();
    let at_exit = block.results.iter().filter_map(|result| unread.take(&result.as_var()?)).collect();
    let mut stmts = Vec::new();
    for stmt in block.stmts.iter().rev() {
        let (mut early, mut late) = (Vec::new(), Vec::new());
        reads_within(&stmt.op, &mut |var| late.extend(unread.take(&var)));
        direct_reads(&stmt.op, &mut |var| early.extend(unread.take(&var)));
        // A branch runs once, so it can take charge of the arrays that die in it. Other blocks
        // own just their parameters.
        let blocks =
            inner_blocks(&stmt.op, &late).into_iter().map(|(inner, given)| analyse(tracked, inner, given)).collect();
        late.extend(stmt.results.iter().filter_map(|result| unread.take(result)));
        stmts.push(StmtLifetimes { early, late, blocks });
    }
    stmts.reverse();
    Lifetimes { at_entry: unread.into_iter().collect(), stmts, at_exit }
}

/// The blocks that the evaluator runs for an operation, each with the variables that it is given.
fn inner_blocks<'a>(op: &'a Op, dying: &[Var]) -> Vec<(&'a Block, Vec<Var>)> {
    let operator = |monoid: &'a Monoid| (&monoid.op.body, monoid.op.params.clone());
    match op {
        Op::If { then, otherwise, .. } => vec![(then, dying.to_vec()), (otherwise, dying.to_vec())],
        Op::Loop(repeat) => vec![(&repeat.body, repeat.params.clone())],
        Op::Par(par) => {
            let operators = par.sinks.iter().filter_map(Sink::monoid).map(operator);
            [(&par.body, Vec::new())].into_iter().chain(operators).collect()
        }
        Op::Scan { monoid, .. } => vec![operator(monoid)],
        _ => Vec::new(),
    }
}
