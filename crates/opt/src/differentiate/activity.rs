//! Finds the variables that need a derivative.
//!
//! A variable is active where it both varies with a parameter and bears on a result, each by a path
//! along which derivatives flow. Indices, extents and conditions pass none on.

use raido_ir::{Block, Lambda, Monoid, Op, Operand, Par, Sink, Stmt, Var, Vars};
use rustc_hash::{FxHashMap, FxHashSet};

use super::scalar::Application;

pub struct Activity(FxHashSet<Var>);

impl Activity {
    pub fn of(function: &Lambda, vars: &Vars) -> Self {
        let mut flow = Flow { vars, edges: Vec::new(), accumulated: FxHashMap::default() };
        function.body.for_each_stmt(&mut |stmt| flow.stmt(stmt));
        let varied = reachable(flow.edges.iter().copied(), function.params.clone());
        let results = function.body.results.iter().filter_map(|result| result.as_var()).collect();
        let useful = reachable(flow.edges.iter().map(|&(from, to)| (to, from)), results);
        let mut active = &varied & &useful;
        for (handle, results) in flow.accumulated {
            if results.iter().any(|result| active.contains(result)) {
                active.insert(handle);
            }
        }
        Self(active)
    }

    pub fn has(&self, value: impl Into<Operand>) -> bool {
        value.into().as_var().is_some_and(|var| self.0.contains(&var))
    }

    pub fn flags<T: Copy + Into<Operand>>(&self, values: &[T]) -> Vec<bool> {
        values.iter().map(|&value| self.has(value)).collect()
    }

    /// Whether a statement has an active result, or sends values to an accumulator that has one.
    pub fn involves(&self, stmt: &Stmt) -> bool {
        stmt.results.iter().any(|&result| self.has(result))
            || stmt.op.contains(|op| matches!(op, Op::Emit { handle, .. } if self.has(*handle)))
    }
}

fn reachable(edges: impl Iterator<Item = (Var, Var)>, mut pending: Vec<Var>) -> FxHashSet<Var> {
    let mut successors: FxHashMap<Var, Vec<Var>> = FxHashMap::default();
    edges.for_each(|(from, to)| successors.entry(from).or_default().push(to));
    let mut reached = FxHashSet::default();
    while let Some(var) = pending.pop() {
        if reached.insert(var) {
            pending.extend(successors.remove(&var).unwrap_or_default());
        }
    }
    reached
}

/// The graph along which derivatives flow.
struct Flow<'a> {
    vars: &'a Vars,
    edges: Vec<(Var, Var)>,
    /// The results of each handle's sink.
    accumulated: FxHashMap<Var, Vec<Var>>,
}

impl Flow<'_> {
    fn edge(&mut self, from: impl Into<Operand>, to: Var) {
        self.edges.extend(from.into().as_var().map(|from| (from, to)));
    }

    fn pairwise<T: Copy + Into<Operand>>(&mut self, from: &[T], to: &[Var]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.edge(from, to));
    }

    fn all(&mut self, from: &[Operand], to: &[Var]) {
        for &to in to {
            from.iter().for_each(|&from| self.edge(from, to));
        }
    }

    fn stmt(&mut self, Stmt { results, op }: &Stmt) {
        match op {
            Op::Prim(prim, args) => {
                let application = Application { prim: *prim, args, result: results[0].into() };
                for (position, &arg) in args.iter().enumerate() {
                    if application.depends_on(position, self.vars) {
                        self.edge(arg, results[0]);
                    }
                }
            }
            Op::Index(array, _) | Op::View(array, _) | Op::Flatten(array) => self.edge(*array, results[0]),
            Op::Update { array, value, .. } => self.all(&[(*array).into(), *value], results),
            // Memory is not differentiated: the front ends that use it take no derivatives.
            Op::Load(..) | Op::Store { .. } | Op::Scratch(_) => {}
            Op::Opaque(value) => self.edge(*value, results[0]),
            Op::Stack(args) | Op::Call(_, args) | Op::CallC { args, .. } | Op::CustomAdjoint { args, .. } => {
                self.all(args, results);
            }
            Op::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|arm| self.yields(arm, results)),
            Op::Loop(repeat) => {
                self.pairwise(&repeat.initial, &repeat.params);
                self.yields(&repeat.body, &repeat.params);
                self.pairwise(&repeat.params, results);
            }
            Op::Par(par) => self.par(par, results),
            Op::Scan { monoid, values } => {
                self.pairwise(values, results);
                self.monoid(monoid, results);
            }
            Op::Emit { handle, values, .. } => {
                let targets = self.accumulated.get(handle).cloned().unwrap_or_default();
                self.pairwise(values, &targets);
            }
            // An inner derivative is gone by now, unless it stands in the adjoint of a `CustomAdjoint`.
            Op::Dim(..) | Op::Constant(_) | Op::Blank(_) | Op::Check(_) | Op::Tunable { .. } | Op::Derivative(_) => {}
        }
    }

    fn yields(&mut self, block: &Block, to: &[Var]) {
        self.pairwise(&block.results, to);
    }

    fn par(&mut self, par: &Par, results: &[Var]) {
        // As in Futhark, the cells of `iota n` move with `n`.
        self.edge(par.extent, par.index);
        for (sink, inputs, outputs) in par.wiring(results) {
            self.pairwise(inputs, outputs);
            if let Sink::Accumulate { handle, targets, .. } = sink {
                self.pairwise(targets, outputs);
                self.accumulated.insert(*handle, outputs.to_vec());
            }
            if let Some(monoid) = sink.monoid() {
                self.monoid(monoid, outputs);
            }
        }
    }

    fn monoid(&mut self, monoid: &Monoid, results: &[Var]) {
        self.pairwise(&monoid.neutral, results);
        monoid.op.params.chunks(results.len().max(1)).for_each(|side| self.pairwise(results, side));
        self.yields(&monoid.op.body, results);
    }
}
