//! Builds branches, with as little in them as can be: vectors run a selection faster than a masked store.

use raido_ir::ScalarType::I64;
use raido_ir::{Op, Operand, Stmt, Type, Var};

use super::{Code, FALSE, Scope, TRUE};

/// Arms of at most this cost together both run, and their results are selected.
const MOST_SPECULATED: u32 = 24;
/// The same where an operation may be there in four widths, three of which will be dropped.
const MOST_SPECULATED_WITH_TWINS: u32 = 4 * MOST_SPECULATED;

impl Code {
    /// Runs the first arm where `condition` holds, and else the second. Gives that arm's side of each pair.
    pub fn branch(&mut self, condition: Operand, mut arms: [Scope; 2], pairs: &[[Operand; 2]]) -> Vec<Operand> {
        if let TRUE | FALSE = condition {
            let side = usize::from(condition == FALSE);
            self.absorb(std::mem::take(&mut arms[side]));
            return pairs.iter().map(|pair| pair[side]).collect();
        }
        let (mut all, mut stores) = (pairs.to_vec(), Vec::new());
        while let Some((array, index, values)) = take_common_store(&mut arms) {
            stores.push((array, index));
            all.push(values);
        }
        let cost = arms.iter().flat_map(|arm| &arm.stmts).try_fold(0, |cost, stmt| Some(cost + self.cost(stmt)?));
        let most = if self.narrows_to_bytes { MOST_SPECULATED_WITH_TWINS } else { MOST_SPECULATED };
        let mut results = if cost.is_some_and(|cost| cost <= most) {
            arms.into_iter().for_each(|arm| self.absorb(arm));
            all.iter().map(|&[a, b]| self.select(condition, a, b)).collect()
        } else {
            self.guarded(condition, arms, &all)
        };
        for ((array, index), value) in stores.into_iter().zip(results.split_off(pairs.len())).rev() {
            self.push(Op::Store { array, index, value }, &[]);
        }
        results
    }

    /// The same, for arms whose loads are only in bounds under the condition.
    pub fn guarded(&mut self, condition: Operand, arms: [Scope; 2], pairs: &[[Operand; 2]]) -> Vec<Operand> {
        let depth = self.depth();
        let mut inner: Vec<[Operand; 2]> = Vec::new();
        let mut locate = |pair: &[Operand; 2]| {
            let narrow = self.in_32_bits(pair[0]).zip(self.in_32_bits(pair[1])).map(<[Operand; 2]>::from);
            pair.iter().any(|&side| self.level(side) > depth).then(|| {
                inner.push(narrow.unwrap_or(*pair));
                (inner.len() - 1, narrow.is_some())
            })
        };
        let places: Vec<Option<(usize, bool)>> = pairs.iter().map(&mut locate).collect();
        let [then, otherwise] = arms;
        let [then, otherwise] = [(then, 0), (otherwise, 1)]
            .map(|(arm, side)| arm.into_block(inner.iter().map(|pair| pair[side]).collect()));
        let types: Vec<Type> = inner.iter().map(|pair| self.vars.type_of(pair[0])).collect();
        let results = self.push(Op::If { condition, then, otherwise }, &types);
        let result = |(&[a, b], place): (&[Operand; 2], Option<(usize, bool)>)| {
            let Some((at, is_narrow)) = place else { return self.select(condition, a, b) };
            if self.ty(a).is_integer() {
                self.confine(results[at], self.range(a).union(self.range(b)));
            }
            if is_narrow { self.convert(results[at].into(), I64) } else { results[at].into() }
        };
        pairs.iter().zip(places).map(result).collect()
    }

    /// Takes back the innermost block's last branch on a condition, which has no results.
    pub fn withdraw_branch(&mut self, wanted: Operand) -> bool {
        let level = self.depth();
        let stmts = &mut self.scopes[level].stmts;
        let at = stmts.iter().rposition(|stmt| matches!(stmt.op, Op::If { condition, .. } if condition == wanted));
        at.map(|at| stmts.remove(at)).is_some()
    }

    /// Appends a closed block's statements to the innermost open one.
    pub fn absorb(&mut self, scope: Scope) {
        let level = self.depth();
        self.levels.extend(scope.stmts.iter().flat_map(|stmt| &stmt.results).map(|&result| (result, level)));
        self.scopes[level].stmts.extend(scope.stmts);
        self.scopes[level].shared.extend(scope.shared);
    }

    /// Of a statement that may run where the program would not have run it.
    fn cost(&self, stmt: &Stmt) -> Option<u32> {
        match stmt.op {
            Op::Prim(prim, _) => Some(prim.cost()),
            Op::Index(..) | Op::Load(..) => self.harmless.contains(&stmt.results[0]).then_some(1),
            _ => None,
        }
    }
}

/// Removes each arm's last effect, if both are stores to one cell.
fn take_common_store(arms: &mut [Scope; 2]) -> Option<(Var, Operand, [Operand; 2])> {
    let last_store = |arm: &Scope| {
        let at = arm.stmts.iter().rposition(|stmt| !matches!(stmt.op, Op::Prim(..) | Op::Index(..)))?;
        let Op::Store { array, index, value } = arm.stmts[at].op else { return None };
        Some((at, (array, index), value))
    };
    let (first, second) = (last_store(&arms[0])?, last_store(&arms[1])?);
    (first.1 == second.1).then(|| {
        arms[0].stmts.remove(first.0);
        arms[1].stmts.remove(second.0);
        (first.1.0, first.1.1, [first.2, second.2])
    })
}
