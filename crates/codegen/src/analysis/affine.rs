//! Finds the comparisons that depend on a loop's index only through `slope * index + offset`.
//!
//! Each changes its truth at one known index. Cutting the loop there leaves segments within which
//! it is the same for every lane: borders are peeled off, and bounds checks leave the vector code.

use raido_ir::{Op, Operand, Par, Prim, ScalarType, Stmt, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;

/// Steeper values are more likely to be hashes, which wrap, than indices.
const STEEPEST: i64 = 1024;

/// A comparison of two affine values, whose difference grows by `slope` with each iteration.
pub struct Comparison {
    pub result: Var,
    pub prim: Prim,
    pub operands: [Operand; 2],
    pub slope: i64,
}

#[derive(Default)]
pub struct Affine {
    /// The statements that give the comparisons and the guarded values, in order.
    pub slice: Vec<Stmt>,
    pub comparisons: Vec<Comparison>,
    /// Values with their slopes, on the promise that they do not wrap during the loop.
    pub guarded: Vec<(Var, i64)>,
    /// Widening conversions, which keep their slope by that promise, each with its operand.
    pub widened: Vec<(Var, Operand)>,
}

impl Affine {
    pub fn of(par: &Par, facts: &Facts) -> Self {
        let mut finder =
            Finder { facts, found: Self::default(), slopes: FxHashMap::default(), inner: FxHashSet::default() };
        par.body.for_each_bound(&mut |var| _ = finder.inner.insert(var));
        finder.slopes.insert(par.index, 1);
        par.body.for_each_stmt(&mut |stmt| finder.visit(stmt));
        let mut found = finder.found;
        found.guarded.retain(|&(var, _)| var != par.index);
        found.trim_slice();
        found
    }

    fn trim_slice(&mut self) {
        let mut needed: FxHashSet<Var> = self.guarded.iter().map(|&(var, _)| var).collect();
        needed.extend(self.comparisons.iter().map(|comparison| comparison.result));
        self.slice.reverse();
        self.slice.retain(|stmt| {
            let keep = needed.contains(&stmt.results[0]);
            if keep {
                stmt.op.for_each_direct_use(&mut |var| _ = needed.insert(var));
            }
            keep
        });
        self.slice.reverse();
    }
}

struct Finder<'a> {
    facts: &'a Facts<'a>,
    found: Affine,
    slopes: FxHashMap<Var, i64>,
    inner: FxHashSet<Var>,
}

impl Finder<'_> {
    fn slope(&self, operand: Operand) -> Option<i64> {
        let Operand::Var(var) = operand else { return Some(0) };
        self.slopes.get(&var).copied().or((!self.inner.contains(&var)).then_some(0))
    }

    fn guard(&mut self, operand: Operand) {
        if let (Some(var), Some(slope)) = (operand.as_var(), self.slope(operand))
            && slope != 0
            && !self.found.guarded.contains(&(var, slope))
        {
            self.found.guarded.push((var, slope));
        }
    }

    fn visit(&mut self, stmt: &Stmt) {
        let Op::Prim(prim, args) = &stmt.op else { return };
        let Some(slopes) = args.iter().map(|&arg| self.slope(arg)).collect::<Option<Vec<i64>>>() else { return };
        let result = stmt.results[0];
        let factor = |at: usize| i64::try_from(args[at].as_int()?).ok();
        let slope = match (*prim, &slopes[..]) {
            (Prim::Math(_) | Prim::Libm(_), _) => None,
            _ if slopes.iter().all(|&slope| slope == 0) => Some(0),
            (Prim::Add, [a, b]) => Some(a + b),
            (Prim::Sub, [a, b]) => Some(a - b),
            (Prim::Neg, [a]) => Some(-a),
            (Prim::Mul, [a, 0]) => factor(1).and_then(|factor| a.checked_mul(factor)),
            (Prim::Mul, [0, b]) => factor(0).and_then(|factor| b.checked_mul(factor)),
            (Prim::Shl, [a, 0]) => factor(1).filter(|count| (0..16).contains(count)).map(|count| a << count),
            (Prim::Convert(ScalarType::I32), &[a]) => Some(a),
            (Prim::Convert(ScalarType::I64), &[a]) => {
                self.guard(args[0]);
                self.found.widened.push((result, args[0]));
                Some(a)
            }
            (Prim::Eq | Prim::Ne | Prim::Lt | Prim::Le, [a, b]) => {
                args.iter().for_each(|&arg| self.guard(arg));
                let comparison = Comparison { result, prim: *prim, operands: [args[0], args[1]], slope: a - b };
                self.found.comparisons.push(comparison);
                self.found.slice.push(stmt.clone());
                None
            }
            _ => None,
        };
        if let Some(slope) = slope.filter(|slope| slope.unsigned_abs() <= STEEPEST as u64) {
            debug_assert!(slope == 0 || self.facts.vars[result].elem.is_signed());
            self.slopes.insert(result, slope);
            self.found.slice.push(stmt.clone());
        }
    }
}
