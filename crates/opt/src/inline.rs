//! Replaces calls by the bodies of their functions.
//!
//! A parallel loop is vectorised, and a derivative taken, only with everything that it calls in
//! sight. Elsewhere a call costs next to nothing, and a large function that has several callers is
//! kept, so that it is compiled once.

use raido_ir::{Block, Function, FunctionId, Inlining, Op, Operand, Program, Renamer, Stmt, Vars};

use crate::analysis::calls::{CallGraph, Context};
use crate::arguments::propagate_arguments;
use crate::rewrite::Replacements;
use crate::simplify::simplify_function;

/// A function of at most this many statements is inlined everywhere.
const SMALL: usize = 60;
/// The most statements that all the copies of a larger one may come to. Without a limit they could
/// take exponential space, and a loop that large is not vectorised anyway.
const MAX_GROWTH: usize = 8000;

pub fn inline(program: &mut Program) {
    let graph = CallGraph::of(program);
    let mut is_entry = vec![false; program.functions.len()];
    program.entries.iter().for_each(|entry| is_entry[entry.function.index()] = true);
    let mut context = Context::new(&program.functions, &program.constants);
    let mut plans = vec![Plan::Keep; program.functions.len()];
    let hot_copies = hot_copies(program, &graph);
    for &id in &graph.callees_first {
        let at = id.index();
        let stays = graph.is_recursive[at] || program.functions[at].inlining == Inlining::Never;
        // A function with one caller is simplified there, so that a chain of them takes linear time.
        if graph.references[at] == 1 && !is_entry[at] && !stays {
            plans[at] = Plan::Always;
        } else {
            let mut function = std::mem::take(&mut program.functions[at]);
            let mut inliner = Inliner { functions: &program.functions, plans: &plans, vars: &mut function.vars };
            inliner.block(&mut function.body, false, &mut Replacements::default());
            let shapes = simplify_function(&mut function, &context);
            context.summarise(id, &function, shapes);
            let own = function.body.size();
            plans[at] = match function.inlining {
                _ if stays || own > MAX_GROWTH => Plan::Keep,
                Inlining::ByCost if own > SMALL && own.saturating_mul(hot_copies[at]) > MAX_GROWTH => Plan::Keep,
                Inlining::ByCost if own > SMALL => Plan::WhereHot,
                _ => Plan::Always,
            };
            program.functions[at] = function;
        }
    }
    let graph = CallGraph::of(program);
    let is_open = |id: FunctionId| is_entry[id.index()] || graph.is_recursive[id.index()];
    propagate_arguments(&mut program.functions, graph.callees_first.iter().rev().copied(), is_open, &context);
}

/// Whether the calls within `op` are worth inlining whatever their size.
fn heats(op: &Op) -> bool {
    !matches!(op, Op::If { .. } | Op::Loop(_))
}

/// How often each function would be copied, were it inlined wherever it is hot.
fn hot_copies(program: &Program, graph: &CallGraph) -> Vec<usize> {
    /// Adds `copies` for each call in `block`, and `when_hot` instead for those that it makes hot.
    fn count(block: &Block, copies: usize, when_hot: usize, counts: &mut [usize]) {
        for stmt in &block.stmts {
            if let Op::Call(callee, _) = stmt.op {
                counts[callee.index()] = counts[callee.index()].saturating_add(copies);
            }
            let within = if heats(&stmt.op) { when_hot } else { copies };
            stmt.op.blocks().into_iter().for_each(|inner| count(inner, within, when_hot, counts));
        }
    }
    let mut counts = vec![0; program.functions.len()];
    for &id in graph.callees_first.iter().rev() {
        let copies = counts[id.index()];
        count(&program[id].body, copies, copies.max(1), &mut counts);
    }
    counts
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Plan {
    Keep,
    /// Inline it within parallel loops and derivatives.
    WhereHot,
    Always,
}

struct Inliner<'a> {
    functions: &'a [Function],
    plans: &'a [Plan],
    vars: &'a mut Vars,
}

impl Inliner<'_> {
    /// `results` has what stands for the results of the calls that are gone.
    fn block(&mut self, block: &mut Block, is_hot: bool, results: &mut Replacements) {
        let mut stmts = Vec::with_capacity(block.stmts.len());
        block.results = self.splice(std::mem::take(block), is_hot, results, &mut stmts);
        block.stmts = stmts;
    }

    /// Appends the statements of `block` to `out` with their calls inlined, and gives its results.
    fn splice(
        &mut self,
        mut block: Block,
        is_hot: bool,
        results: &mut Replacements,
        out: &mut Vec<Stmt>,
    ) -> Vec<Operand> {
        for mut stmt in block.stmts {
            results.apply_to_op(&mut stmt.op);
            match &stmt.op {
                Op::Call(callee, args) if self.should_inline(*callee, is_hot) => {
                    let callee = &self.functions[callee.index()];
                    let mut renamer = Renamer::between(&callee.vars, self.vars);
                    callee.params.iter().zip(args).for_each(|(&param, &arg)| renamer.replace(param, arg));
                    let body = renamer.block(&callee.body);
                    let values = self.splice(body, is_hot, results, out);
                    stmt.results.into_iter().zip(values).for_each(|(result, value)| results.insert(result, value));
                }
                op => {
                    let is_hot = is_hot || heats(op);
                    stmt.op.blocks_mut().into_iter().for_each(|block| self.block(block, is_hot, results));
                    out.push(stmt);
                }
            }
        }
        results.apply_to_operands(&mut block.results);
        block.results
    }

    fn should_inline(&self, callee: FunctionId, is_hot: bool) -> bool {
        match self.plans[callee.index()] {
            Plan::Keep => false,
            Plan::WhereHot => is_hot,
            Plan::Always => true,
        }
    }
}
