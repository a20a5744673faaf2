//! Recognises the values that a sequential loop only accumulates into.
//!
//! A carried value is an accumulator if everything that is computed from it is one more application of
//! one operator to it, or a choice between two such values. The body, run from that operator's neutral
//! element, then gives what the iteration contributes.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Block, Op, Operand, Prim, Stmt, Var};

/// The operator by which the parameter at `at` accumulates, if it does, and whether a pass applies it at most once.
pub fn folding_operator(body: &Block, param: Var, at: usize) -> Option<(Prim, bool)> {
    let totals = FxHashSet::from_iter([param]);
    let mut chain = Chain { totals, tests: FxHashMap::default(), operator: None, applications: 0 };
    chain.block(body)?;
    let is_alone = body.results.iter().enumerate().all(|(other, &result)| chain.depends(result) == (other == at));
    Some((chain.operator.filter(|_| is_alone && chain.has(body.results[at]))?, chain.applications == 1))
}

struct Chain {
    /// The values that the accumulator passes through.
    totals: FxHashSet<Var>,
    /// The comparisons of one of those with a candidate, by their two sides.
    tests: FxHashMap<Var, [Operand; 2]>,
    operator: Option<Prim>,
    /// One in an inner loop counts twice.
    applications: usize,
}

impl Chain {
    fn has(&self, operand: Operand) -> bool {
        operand.as_var().is_some_and(|var| self.totals.contains(&var))
    }

    fn depends(&self, operand: Operand) -> bool {
        self.has(operand) || operand.as_var().is_some_and(|var| self.tests.contains_key(&var))
    }

    fn extend(&mut self, result: Var, operator: Prim) -> Option<()> {
        self.totals.insert(result);
        self.applications += 1;
        (*self.operator.get_or_insert(operator) == operator).then_some(())
    }

    fn block(&mut self, block: &Block) -> Option<()> {
        block.stmts.iter().try_for_each(|stmt| self.stmt(stmt))
    }

    /// Carries the accumulator through a choice between two values, which both have it or both lack it.
    fn choice(&mut self, result: Var, a: Operand, b: Operand) -> Option<()> {
        if self.has(a) && self.has(b) {
            self.totals.insert(result);
            return Some(());
        }
        (!self.depends(a) && !self.depends(b)).then_some(())
    }

    fn stmt(&mut self, stmt: &Stmt) -> Option<()> {
        match &stmt.op {
            Op::Prim(prim, args) if args.iter().any(|&arg| self.depends(arg)) => {
                self.prim(*prim, args, stmt.results[0])
            }
            Op::If { condition, then, otherwise } if !self.depends(*condition) => {
                self.block(then)?;
                self.block(otherwise)?;
                let mut results = stmt.results.iter().zip(then.results.iter().zip(&otherwise.results));
                results.try_for_each(|(&result, (&a, &b))| self.choice(result, a, b))
            }
            Op::Loop(inner) if inner.initial.iter().any(|&initial| self.has(initial)) => {
                for (&param, &initial) in inner.params.iter().zip(&inner.initial) {
                    self.choice(param, initial, initial)?;
                }
                self.applications += 1;
                let control = stmt.op.counted().map_or_else(|| inner.params[0].into(), |(_, bound, _)| bound);
                self.block(&inner.body).filter(|()| !self.depends(control))?;
                let mut results = stmt.results.iter().zip(inner.params.iter().zip(&inner.body.results));
                results.try_for_each(|(&result, (&param, &next))| self.choice(result, param.into(), next))
            }
            op => {
                let mut is_used = false;
                op.for_each_use(&mut |var| is_used |= self.depends(var.into()));
                (!is_used).then_some(())
            }
        }
    }

    fn prim(&mut self, prim: Prim, args: &[Operand], result: Var) -> Option<()> {
        use Prim::*;
        let is_left = |this: &Self, a, b| this.has(a) && !this.depends(b);
        match (prim, args) {
            (Sub, &[a, b]) if is_left(self, a, b) => self.extend(result, Add),
            (_, &[a, b]) if is_left(self, a, b) || is_left(self, b, a) => match prim {
                Add | Mul | Min | Max | And | Or | Xor => self.extend(result, prim),
                Lt | Le => {
                    self.tests.insert(result, [a, b]);
                    Some(())
                }
                _ => None,
            },
            (Select, &[condition, a, b]) if !self.depends(condition) => self.choice(result, a, b),
            // Only the candidate may be the one that a true comparison picks, so that a NaN is never picked.
            (Select, &[condition, candidate, total]) if is_left(self, total, candidate) => {
                match *self.tests.get(&condition.as_var()?)? {
                    sides if sides == [total, candidate] => self.extend(result, Max),
                    sides if sides == [candidate, total] => self.extend(result, Min),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
