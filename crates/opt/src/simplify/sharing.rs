//! Value numbering: finds an earlier statement, still in sight, that gives the same values.

use std::hash::{Hash, Hasher};

use raido_ir::{Block, Op, Operand, Stmt, Type, Var};
use rustc_hash::{FxHashMap, FxHasher};

use super::{Key, Place, Simplifier};

impl Simplifier<'_> {
    fn earlier(&self, key: &Key) -> Option<&Stmt> {
        let place = self.available.get(key)?;
        let scope = self.scopes.get(place.depth).filter(|scope| scope.serial == place.serial)?;
        Some(&scope.stmts[place.position])
    }

    pub(super) fn lookup(&self, key: &Key) -> Option<Var> {
        self.earlier(key).map(|stmt| stmt.results[0])
    }

    /// Notes that the next statement of the scope at `depth` answers to `key`.
    fn announce(&mut self, key: Key, depth: usize) {
        let scope = &self.scopes[depth];
        self.available.insert(key, Place { depth, serial: scope.serial, position: scope.stmts.len() });
    }

    /// Emits an operation with one result, for later lookups of `key` to find.
    pub(super) fn intern(&mut self, key: Key, op: Op, ty: Type, depth: usize) -> Var {
        self.announce(key, depth);
        self.emit_at(op, &[ty], depth)[0]
    }

    /// Emits any operation, unless an earlier one differs only in the names that it binds.
    ///
    /// Arrays that are to be updated, as the `old` results tell, are not shared.
    pub(super) fn emit_shared(&mut self, op: Op, types: &[Type], old: &[Var]) -> Vec<Var> {
        let is_updated = |results: &[Var]| results.iter().any(|&result| self.updates.is_updated(result));
        if let Some(key) = self.fingerprint(&op).filter(|_| !is_updated(old)).map(Key::Fingerprint) {
            if let Some(earlier) = self.earlier(&key)
                && !is_updated(&earlier.results)
                && anonymous(&earlier.op) == anonymous(&op)
            {
                return earlier.results.clone();
            }
            self.announce(key, self.depth());
        }
        self.emit(op, types)
    }

    /// A hash that ignores bound names, or nothing where running `op` twice differs from running it once.
    fn fingerprint(&self, op: &Op) -> Option<u64> {
        let mut hasher = FxHasher::default();
        let mut repeatable = true;
        let mut visit = |op: &Op| {
            std::mem::discriminant(op).hash(&mut hasher);
            op.for_each_direct_use(&mut |var| self.is_visible(var).then_some(var).hash(&mut hasher));
            match op {
                Op::Prim(prim, _) => prim.hash(&mut hasher),
                Op::Emit { .. } | Op::Opaque(_) | Op::Tunable { .. } => repeatable = false,
                Op::Call(callee, _) => repeatable &= !self.context.summary(*callee).is_foreign,
                op => repeatable &= !op.is_ordered(),
            }
        };
        visit(op);
        op.blocks().into_iter().for_each(|block| block.for_each_stmt(&mut |stmt| visit(&stmt.op)));
        repeatable.then(|| hasher.finish())
    }
}

/// A copy in which bound variables are numbered down from the top, in order.
fn anonymous(op: &Op) -> Op {
    let mut copy = op.clone();
    Numbering::default().op(&mut copy);
    copy
}

#[derive(Default)]
struct Numbering(FxHashMap<Var, Var>);

impl Numbering {
    fn bind(&mut self, var: &mut Var) {
        let number = Var(u32::MAX - self.0.len() as u32);
        self.0.insert(std::mem::replace(var, number), number);
    }

    fn name(&self, var: Var) -> Operand {
        self.0.get(&var).copied().unwrap_or(var).into()
    }

    fn op(&mut self, op: &mut Op) {
        op.map_direct_uses(&mut |var| self.name(var));
        op.binders_mut().into_iter().for_each(|binder| self.bind(binder));
        op.blocks_mut().into_iter().for_each(|block| self.block(block));
    }

    fn block(&mut self, block: &mut Block) {
        for stmt in &mut block.stmts {
            self.op(&mut stmt.op);
            stmt.results.iter_mut().for_each(|result| self.bind(result));
        }
        for result in &mut block.results {
            *result = result.as_var().map_or(*result, |var| self.name(var));
        }
    }
}
