//! Computes in 16 bits what a loop widens its small cells for, so that a vector holds twice as many.
//!
//! Sums, products and bitwise operations need only the low bits of their operands. Shifts to the right, quotients and
//! comparisons need operands that fit. A loop is rewritten whole or not at all, since one wide value keeps wide lanes.

use raido_ir::ScalarType::{self, Bool, I16, U16};
use raido_ir::{Block, Builder, Interval, Op, Operand, Par, Prim, Program, Stmt, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::calls::{ResultShapes, transform_functions};
use crate::rewrite::{only_stores, with_builder};

pub fn narrow(program: &mut Program) {
    transform_functions(program, |function, _| {
        with_builder(function, |builder, body| {
            let (intervals, from_cells, lows) = Default::default();
            Narrower { builder, intervals, from_cells, lows }.visit(body);
        });
        ResultShapes::new()
    });
}

struct Narrower<'a> {
    builder: &'a mut Builder,
    intervals: FxHashMap<Var, Interval>,
    /// The values of the loop that depend on its loads, as indices do not.
    from_cells: FxHashSet<Var>,
    /// For the wide ones among those, their low bits as a `u16`.
    lows: FxHashMap<Var, Operand>,
}

impl Narrower<'_> {
    fn visit(&mut self, block: &mut Block) {
        for stmt in &mut block.stmts {
            stmt.op.blocks_mut().into_iter().for_each(|inner| self.visit(inner));
            match &mut stmt.op {
                Op::Prim(prim, args) => self.bound(stmt.results[0], *prim, args),
                Op::Par(par) => {
                    if let Some(body) = self.narrowed(par) {
                        par.body = body;
                    }
                }
                _ => {}
            }
        }
    }

    fn elem(&self, value: impl Into<Operand>) -> ScalarType {
        self.builder.type_of(value).elem
    }

    fn is_wide(&self, value: impl Into<Operand>) -> bool {
        self.elem(value).bytes() > 2
    }

    fn bound(&mut self, result: Var, prim: Prim, args: &[Operand]) {
        let ty = self.elem(result);
        if ty.is_integer() {
            let interval = Interval::of_result(prim, self.elem(args[0]), args, |arg| self.interval(arg));
            self.intervals.extend(interval.filter(|interval| interval.fits(ty)).map(|interval| (result, interval)));
        }
    }

    fn interval(&self, value: Operand) -> Interval {
        let known = value.as_var().and_then(|var| self.intervals.get(&var).copied());
        known.or(value.as_int().map(Interval::point)).unwrap_or_else(|| Interval::of(self.elem(value)))
    }

    fn narrowed(&mut self, par: &Par) -> Option<Block> {
        let is_plain =
            |op: &Op| matches!(op, Op::Prim(..) | Op::Index(..) | Op::Check(_) | Op::If { .. } | Op::Stack(_));
        let stores_small_cells = only_stores(par) && !par.body.results.iter().any(|&result| self.is_wide(result));
        if !stores_small_cells || par.body.contains(|op| !is_plain(op)) {
            return None;
        }
        self.from_cells.clear();
        self.lows.clear();
        self.block(&par.body).filter(|_| !self.lows.is_empty())
    }

    fn block(&mut self, block: &Block) -> Option<Block> {
        self.builder.open();
        let succeeds = block.stmts.iter().all(|stmt| self.stmt(stmt).is_some());
        let new = self.builder.close(block.results.clone());
        succeeds.then_some(new)
    }

    fn stmt(&mut self, stmt: &Stmt) -> Option<()> {
        let (mut is_from_cells, mut has_wide_operand) = (stmt.op.contains(|op| matches!(op, Op::Index(..))), false);
        stmt.op.for_each_use(&mut |var| is_from_cells |= self.from_cells.contains(&var));
        stmt.op.for_each_direct_use(&mut |var| has_wide_operand |= self.lows.contains_key(&var));
        if !is_from_cells {
            self.builder.push_stmt(stmt.clone());
            return Some(());
        }
        if stmt.results.iter().any(|&result| {
            self.elem(result).is_float() || (self.is_wide(result) && self.builder.vars[result].is_array())
        }) {
            return None;
        }
        self.from_cells.extend(&stmt.results);
        let has_wide_result = stmt.results.iter().any(|&result| self.is_wide(result));
        match &stmt.op {
            Op::If { condition, then, otherwise } => self.branch(*condition, [then, otherwise], &stmt.results)?,
            _ if !has_wide_operand && !has_wide_result => self.builder.push_stmt(stmt.clone()),
            Op::Prim(prim, args) => self.prim(*prim, args, stmt.results[0])?,
            _ => return None,
        }
        Some(())
    }

    fn branch(&mut self, condition: Operand, arms: [&Block; 2], results: &[Var]) -> Option<()> {
        let mut arm = |arm: &Block| {
            let Block { stmts, results } = self.block(arm)?;
            self.builder.open();
            stmts.into_iter().for_each(|stmt| self.builder.push_stmt(stmt));
            let results =
                results.iter().map(|&value| if self.is_wide(value) { self.low(value) } else { value }).collect();
            Some(self.builder.close(results))
        };
        let (then, otherwise) = (arm(arms[0])?, arm(arms[1])?);
        let results = results.iter().map(|&result| self.result(result)).collect();
        self.builder.push_stmt(Stmt { results, op: Op::If { condition, then, otherwise } });
        Some(())
    }

    /// The variable that a statement binds in place of `old`.
    fn result(&mut self, old: Var) -> Var {
        if !self.is_wide(old) {
            return old;
        }
        let low = self.builder.fresh(Type::scalar(U16));
        self.lows.insert(old, low.into());
        low
    }

    fn low(&mut self, value: Operand) -> Operand {
        let low = value.as_var().and_then(|var| self.lows.get(&var).copied());
        low.unwrap_or_else(|| self.builder.prim(Prim::Convert(U16), &[value]))
    }

    fn prim(&mut self, prim: Prim, args: &[Operand], result: Var) -> Option<()> {
        use Prim::*;
        let is_small_count = args.last().and_then(|count| count.as_int()).is_some_and(|count| (0..16).contains(&count));
        let fits = |ty: ScalarType| args.iter().all(|&arg| self.interval(arg).fits(ty));
        let exact = || [U16, I16].into_iter().find(|&ty| fits(ty));
        let ty = match prim {
            _ if args.iter().any(|&arg| self.elem(arg).is_float()) => return None,
            Convert(Bool) => exact()?,
            Convert(_) | Add | Sub | Mul | Neg | And | Or | Xor | Not | Select => U16,
            Shl if is_small_count => U16,
            Shr if is_small_count => exact()?,
            // The magnitude of the least `i16` is right as a `u16`.
            Min | Max | Abs | Eq | Ne | Lt | Le => exact()?,
            Div | Quot if args[1].as_int() > Some(0) && fits(U16) => U16,
            _ => return None,
        };
        let operand = |(at, &arg): (usize, &Operand)| {
            if prim == Select && at == 0 {
                return arg;
            }
            let low = self.low(arg);
            self.builder.prim(Convert(ty), &[low])
        };
        let operands: Vec<Operand> = args.iter().enumerate().map(operand).collect();
        let value = if matches!(prim, Convert(_)) { operands[0] } else { self.builder.prim(prim, &operands) };
        let result = self.result(result);
        self.builder.push_stmt(Stmt { results: vec![result], op: Op::Prim(Convert(self.elem(result)), vec![value]) });
        Some(())
    }
}
