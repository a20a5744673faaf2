//! Which arrays are updated in place, and where.
//!
//! A read of an array after its update forces a copy. No result depends on this analysis: it only
//! keeps passes from causing such copies.

use raido_ir::{Function, Op, Operand, Sink, Stmt, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::Context;

pub struct Updates {
    /// The arrays whose storage an update takes over, perhaps under a later name.
    updated: FxHashSet<Var>,
    /// The array that each view is taken from, in the end.
    roots: FxHashMap<Var, Var>,
}

impl Updates {
    pub fn of(function: &Function, context: &Context) -> Self {
        let mut updates = Self { updated: FxHashSet::default(), roots: FxHashMap::default() };
        let mut sources: FxHashMap<Var, Vec<Var>> = FxHashMap::default();
        let mut pending = Vec::new();
        function.body.for_each_stmt(&mut |stmt| {
            for_each_direct_update(&stmt.op, context, &mut |array| pending.push(array));
            // What is hidden from the optimiser has to be stored as it stands, just as if it were updated.
            if let Op::Opaque(Operand::Var(value)) = stmt.op {
                pending.push(value);
            }
            if let Op::View(whole, _) | Op::Flatten(whole) = stmt.op {
                updates.roots.insert(stmt.results[0], updates.root(whole));
            }
            for_each_flow(stmt, &mut |later, earlier| {
                if let Some(earlier) = earlier.as_var().filter(|&var| function.vars[var].is_array()) {
                    sources.entry(later).or_default().push(earlier);
                }
            });
        });
        while let Some(array) = pending.pop() {
            if function.vars[array].is_array() && updates.updated.insert(array) {
                pending.extend(sources.remove(&array).unwrap_or_default());
            }
        }
        updates
    }

    pub fn is_updated(&self, array: Var) -> bool {
        self.updated.contains(&array)
    }

    pub fn mark_updated(&mut self, array: Var) {
        self.updated.insert(array);
    }

    pub fn root(&self, array: Var) -> Var {
        self.roots.get(&array).copied().unwrap_or(array)
    }

    /// The roots of the arrays that are ever updated and that `stmt` reads, at any depth.
    pub fn read_by(&self, stmt: &Stmt) -> FxHashSet<Var> {
        let mut roots = FxHashSet::default();
        if !self.updated.is_empty() {
            stmt.op.for_each_use(&mut |var| roots.extend(Some(self.root(var)).filter(|&root| self.is_updated(root))));
        }
        roots
    }

    /// Visits the root of each array that `stmt` itself updates, or passes on to be updated.
    pub fn for_each_overwritten(&self, stmt: &Stmt, context: &Context, visit: &mut impl FnMut(Var)) {
        for_each_direct_update(&stmt.op, context, &mut |array| visit(self.root(array)));
        if matches!(stmt.op, Op::Loop(_) | Op::If { .. }) {
            for_each_flow(stmt, &mut |later, earlier| {
                earlier
                    .as_var()
                    .filter(|_| self.is_updated(later))
                    .into_iter()
                    .for_each(|array| visit(self.root(array)));
            });
        }
    }

    /// The roots of the arrays that `stmt` overwrites at any depth.
    pub fn overwritten_by(&self, stmt: &Stmt, context: &Context) -> FxHashSet<Var> {
        let mut roots = FxHashSet::default();
        let mut visit = |stmt: &Stmt| self.for_each_overwritten(stmt, context, &mut |root| _ = roots.insert(root));
        if !self.updated.is_empty() {
            visit(stmt);
            stmt.op.blocks().into_iter().for_each(|block| block.for_each_stmt(&mut visit));
        }
        roots
    }
}

fn for_each_direct_update(op: &Op, context: &Context, visit: &mut impl FnMut(Var)) {
    match op {
        Op::Update { array, .. } => visit(*array),
        Op::Par(par) => {
            for sink in &par.sinks {
                if let Sink::Accumulate { targets, .. } = sink {
                    targets.iter().copied().for_each(&mut *visit);
                }
            }
        }
        Op::Call(callee, args) => {
            let updated = args.iter().enumerate().filter(|(param, _)| context.summary(*callee).updates(*param));
            updated.filter_map(|(_, arg)| arg.as_var()).for_each(visit);
        }
        _ => {}
    }
}

/// Visits each variable that `stmt` binds with each earlier value whose storage it may have.
fn for_each_flow(stmt: &Stmt, visit: &mut impl FnMut(Var, Operand)) {
    let mut pairs = |later: &[Var], earlier: &[Operand]| later.iter().zip(earlier).for_each(|(&a, &b)| visit(a, b));
    match &stmt.op {
        Op::View(whole, _) | Op::Flatten(whole) => pairs(&stmt.results, &[(*whole).into()]),
        Op::If { then, otherwise, .. } => [then, otherwise].iter().for_each(|side| pairs(&stmt.results, &side.results)),
        Op::Loop(repeat) => {
            pairs(&stmt.results, &repeat.params.iter().map(|&param| param.into()).collect::<Vec<_>>());
            pairs(&repeat.params, &repeat.initial);
            pairs(&repeat.params, &repeat.body.results);
        }
        _ => {}
    }
}
