//! Removes the statements, results, loop parameters, sinks and tuple components that nothing needs.
//!
//! A graph says what each variable and statement needs, so a cycle that only feeds itself dies too.

use raido_ir::{Block, Function, Lambda, LoopKind, Monoid, Op, Operand, Par, Sink, Stmt, Var, Vars};
use rustc_hash::FxHashMap;

use crate::analysis::calls::Context;

/// Also numbers the variables that remain from zero.
pub fn remove_dead_code(function: &mut Function, context: &Context) {
    let count = function.vars.count();
    let mut graph = Graph { context, last_edge: vec![None; count], edges: Vec::new(), handles: FxHashMap::default() };
    let root = graph.node();
    graph.block(&function.body, root, root);
    graph.needs_all(root, &function.body.results);
    let live = graph.reachable(root);
    let old = std::mem::take(&mut function.vars);
    let mut sweep = Sweep {
        live,
        next_node: root + 1,
        handles: graph.handles,
        old,
        new: Vars::default(),
        names: vec![Var(0); count],
    };
    function.params.iter_mut().for_each(|param| sweep.rename(param));
    sweep.block(&mut function.body);
    sweep.renumber(&mut function.body);
    function.vars = sweep.new;
}

/// A variable, by its own number, or a statement, numbered in the order of the text after those.
type Node = usize;

struct Graph<'a> {
    context: &'a Context<'a>,
    /// Each node's edges form a list: the target, and the edge before.
    last_edge: Vec<Option<u32>>,
    edges: Vec<(Node, Option<u32>)>,
    /// The results that each accumulator's handle stands for.
    handles: FxHashMap<Var, Vec<Var>>,
}

impl Graph<'_> {
    fn node(&mut self) -> Node {
        self.last_edge.push(None);
        self.last_edge.len() - 1
    }

    fn edge(&mut self, from: Node, to: Node) {
        self.edges.push((to, self.last_edge[from].replace(self.edges.len() as u32)));
    }

    fn needs(&mut self, from: Node, value: impl Into<Operand>) {
        if let Operand::Var(var) = value.into() {
            self.edge(from, var.index());
        }
    }

    fn needs_all(&mut self, from: Node, values: &[Operand]) {
        values.iter().for_each(|&value| self.needs(from, value));
    }

    /// Each of `vars` needs the value at its position.
    fn pairwise<T: Into<Operand> + Copy>(&mut self, vars: &[Var], values: &[T]) {
        vars.iter().zip(values).for_each(|(var, &value)| self.needs(var.index(), value));
    }

    fn reachable(&self, root: Node) -> Vec<bool> {
        let mut reached = vec![false; self.last_edge.len()];
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            let mut next = self.last_edge[node].filter(|_| !std::mem::replace(&mut reached[node], true));
            reached[node] = true;
            while let Some(edge) = next {
                let (target, earlier) = self.edges[edge as usize];
                pending.push(target);
                next = earlier;
            }
        }
        reached
    }

    /// `parent` is the statement that holds the block, and `root` is always needed.
    fn block(&mut self, block: &Block, parent: Node, root: Node) {
        for stmt in &block.stmts {
            let node = self.node();
            self.edge(node, parent);
            stmt.results.iter().for_each(|result| self.edge(result.index(), node));
            self.stmt(stmt, node, root);
            stmt.op.blocks().into_iter().for_each(|block| self.block(block, node, root));
        }
    }

    fn stmt(&mut self, stmt: &Stmt, node: Node, root: Node) {
        let results = &stmt.results[..];
        match &stmt.op {
            Op::If { condition, then, otherwise } => {
                self.needs(node, *condition);
                self.pairwise(results, &then.results);
                self.pairwise(results, &otherwise.results);
            }
            Op::Loop(repeat) => {
                match repeat.kind {
                    LoopKind::For { bound, .. } => self.needs(node, bound),
                    LoopKind::While => self.needs(node, repeat.params[0]),
                }
                self.pairwise(results, &repeat.params);
                self.pairwise(&repeat.params, &repeat.initial);
                self.pairwise(&repeat.params, &repeat.body.results);
            }
            Op::Par(par) => self.par(par, results, node, root),
            Op::Scan { monoid, values } => {
                self.pairwise(results, values);
                self.monoid(monoid, results, root);
            }
            Op::Emit { handle, indices, values } => {
                self.edge(handle.index(), node);
                self.needs_all(node, indices);
                self.pairwise(&self.handles[handle].clone(), values);
            }
            op => {
                op.for_each_direct_use(&mut |var| self.needs(node, var));
                op.blocks().into_iter().for_each(|block| self.needs_all(node, &block.results));
                if op.blocks().is_empty() && self.context.has_effects(op) {
                    self.edge(root, node);
                }
            }
        }
    }

    fn par(&mut self, par: &Par, results: &[Var], node: Node, root: Node) {
        self.needs(node, par.extent);
        for (sink, taken, given) in par.wiring(results) {
            self.pairwise(given, taken);
            match sink {
                Sink::Store { row_shape } => self.needs_all(given[0].index(), row_shape),
                Sink::Reduce(monoid) => self.monoid(monoid, given, root),
                Sink::Accumulate { handle, targets, combine } => {
                    self.pairwise(given, targets);
                    given.iter().for_each(|result| self.needs(result.index(), *handle));
                    combine.iter().for_each(|monoid| self.monoid(monoid, given, root));
                    self.handles.insert(*handle, given.to_vec());
                }
            }
        }
    }

    /// A component lives as long as its result does. An operator that can fail keeps them all.
    fn monoid(&mut self, monoid: &Monoid, results: &[Var], root: Node) {
        self.pairwise(results, &monoid.neutral);
        self.pairwise(results, &monoid.op.body.results);
        self.pairwise(&monoid.op.params, &results.repeat(2));
        if self.context.block_has_effects(&monoid.op.body) {
            results.iter().for_each(|&result| self.needs(root, result));
        }
    }
}

struct Sweep {
    live: Vec<bool>,
    next_node: Node,
    handles: FxHashMap<Var, Vec<Var>>,
    old: Vars,
    new: Vars,
    names: Vec<Var>,
}

/// Keeps the items for which `keep`, repeated as far as needed, is true.
fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter().cycle();
    items.retain(|_| keep.next() == Some(&true));
}

fn retain_components(monoid: &mut Monoid, keep: &[bool]) {
    let Monoid { op: Lambda { params, body }, neutral, .. } = monoid;
    retain(params, keep);
    retain(&mut body.results, keep);
    retain(neutral, keep);
}

impl Sweep {
    fn liveness(&self, vars: &[Var]) -> Vec<bool> {
        vars.iter().map(|var| self.live[var.index()]).collect()
    }

    fn block(&mut self, block: &mut Block) {
        block.stmts.retain_mut(|stmt| {
            let is_live = self.live[self.next_node];
            self.next_node += 1;
            stmt.op.blocks_mut().into_iter().for_each(|block| self.block(block));
            if is_live {
                self.trim(stmt);
            }
            is_live
        });
    }

    /// Drops the dead parts of a statement that stays.
    fn trim(&self, stmt: &mut Stmt) {
        let keep = match &mut stmt.op {
            Op::Emit { handle, values, .. } => return retain(values, &self.liveness(&self.handles[handle])),
            Op::If { then, otherwise, .. } => {
                let keep = self.liveness(&stmt.results);
                [then, otherwise].into_iter().for_each(|side| retain(&mut side.results, &keep));
                keep
            }
            Op::Loop(repeat) => {
                let keep = self.liveness(&repeat.params);
                retain(&mut repeat.params, &keep);
                retain(&mut repeat.initial, &keep);
                retain(&mut repeat.body.results, &keep);
                keep
            }
            Op::Scan { monoid, values } => {
                let keep = self.liveness(&stmt.results);
                retain_components(monoid, &keep);
                retain(values, &keep);
                keep
            }
            Op::Par(par) => {
                let keep = self.liveness(&stmt.results);
                trim_sinks(par, &keep);
                keep
            }
            _ => return,
        };
        retain(&mut stmt.results, &keep);
    }

    fn rename(&mut self, var: &mut Var) {
        // A handle has the type of its first target, which may now be another.
        let first_target = self.handles.get(var).and_then(|all| all.iter().find(|result| self.live[result.index()]));
        self.names[var.index()] = self.new.fresh(self.old[*first_target.unwrap_or(var)]);
        *var = self.names[var.index()];
    }

    fn renumber(&mut self, block: &mut Block) {
        for stmt in &mut block.stmts {
            stmt.op.map_direct_uses(&mut |var| self.names[var.index()].into());
            stmt.op.binders_mut().into_iter().for_each(|binder| self.rename(binder));
            stmt.op.blocks_mut().into_iter().for_each(|block| self.renumber(block));
            stmt.results.iter_mut().for_each(|result| self.rename(result));
        }
        for result in &mut block.results {
            *result = result.as_var().map_or(*result, |var| self.names[var.index()].into());
        }
    }
}

/// Keeps the results of `par` that `keep` says.
fn trim_sinks(par: &mut Par, mut keep: &[bool]) {
    let mut kept_inputs = Vec::new();
    par.sinks.retain_mut(|sink| {
        let keep = keep.split_off(..sink.outputs()).expect("each sink has its results");
        kept_inputs.extend(&keep[..sink.inputs()]);
        match sink {
            Sink::Store { .. } => {}
            Sink::Reduce(monoid) => retain_components(monoid, keep),
            Sink::Accumulate { targets, combine, .. } => {
                retain(targets, keep);
                combine.iter_mut().for_each(|monoid| retain_components(monoid, keep));
            }
        }
        keep.contains(&true)
    });
    retain(&mut par.body.results, &kept_inputs);
}
