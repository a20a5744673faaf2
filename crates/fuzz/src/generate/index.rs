//! Arithmetic on indices and sizes, and loops over unusual index spaces.
//!
//! A compiler reasons about these to drop checks, peel borders and avoid divisions, and has to
//! remember that they can wrap. So they mix widths and signs, and meet the ends of their types.

use raido::ir::ScalarType::{self, *};

use super::array::split;
use super::{Generator, Variable};
use crate::expr::Expr;
use crate::types::{Size, Ty};

/// `T` stands for the type's name, and `C` for a literal.
#[rustfmt::skip]
const OPERATIONS: &[&str] = &[
    "(? + ?)", "(? - ?)", "(? + C)", "(? + C)", "(? - C)", "(C - ?)", "(? * C)", "(? * C + ?)", "(? * ?)", "(-?)",
    "(T.min ? ?)", "(T.max ? ?)", "(T.max ? C)", "(T.min ? C)", "(T.abs ?)", "(? & C)", "(? | C)", "(? ^ 1)",
    "(? / 2)", "(? / 3)", "(? // 4)", "(? % 4)", "(? % 5)", "(? %% 3)", "(? % 16)", "(? / 17)", "(? << 1)", "(? >> 2)",
    "(? % (1 << (? & 7)))", "(? / (1 << (? & 7)))", "(? % T.max 1 ?)", "(? / T.max 1 ?)", "(? %% T.max 1 ?)",
    "((? + ?) % T.max 1 ?)", "(if ? < ? then ? else ?)", "(if ? == ? then ? else C)",
];

const TESTS: &[&str] = &["(? < ?)", "(? < ?)", "(? <= ?)", "(? == ?)", "(? != ?)", "(? >= C)", "(? < C)", "(? == C)"];

impl Generator {
    /// An integer or a boolean that is computed from the indices and sizes in scope.
    pub(super) fn index_arithmetic(&mut self, ty: &Ty) -> Option<Expr> {
        let &Ty::Scalar(elem) = ty else { return None };
        self.scope.iter().find(|variable| variable.below.is_some())?;
        let (depth, operand) = (self.rng.usize(1..=3), self.index_type());
        Some(match elem {
            Bool if self.chance(30) => {
                let tests = [self.applied(TESTS, Bool, operand, 1), self.applied(TESTS, Bool, operand, 1)];
                Expr::new(ty, self.pick(&["(? && ?)", "(? || ?)"]), tests)
            }
            Bool => self.applied(TESTS, Bool, operand, depth - 1),
            _ if elem.is_integer() => self.index_term(elem, depth),
            _ => {
                let term = self.index_term(I64, depth);
                self.convert(term, elem)?
            }
        })
    }

    fn index_type(&mut self) -> ScalarType {
        self.pick(&[I64, I64, I64, I64, I64, I32, I32, I32, U32, U64, I8, U8, I16])
    }

    fn applied(&mut self, table: &[&str], result: ScalarType, operand: ScalarType, depth: usize) -> Expr {
        let template = self.pick(table).replace('T', operand.name()).replace('C', &self.literal(operand).template);
        let operands: Vec<Expr> = template.matches('?').map(|_| self.index_term(operand, depth)).collect();
        Expr::new(&Ty::Scalar(result), template, operands)
    }

    pub(super) fn index_term(&mut self, elem: ScalarType, depth: usize) -> Expr {
        self.work.push(self.repeats);
        let term = if depth > 0 && self.chance(85) {
            let operand = if self.chance(20) { self.index_type() } else { elem };
            let depth = self.rng.usize(..depth);
            self.applied(OPERATIONS, operand, operand, depth)
        } else {
            let is_integer = |known: &&Variable| matches!(known.ty, Ty::Scalar(elem) if elem.is_integer());
            let indices = self.scope.iter().filter(|known| known.below.is_some());
            let known: Vec<Variable> = self.scope.iter().filter(is_integer).chain(indices).cloned().collect();
            match self.pick_recent(&known).filter(|_| self.chance(90)) {
                Some(Variable { below: Some(size), .. }) if self.chance(25) => size.expr(),
                Some(variable) => variable.expr(),
                None => self.size().expr(),
            }
        };
        let ty = Ty::Scalar(elem);
        if term.ty == ty { term } else { Expr::new(&ty, format!("({elem}.{} ?)", term.ty), [term]) }
    }

    /// A matrix that is made by one loop over all its cells.
    pub(super) fn flat_matrix(&mut self, ty: &Ty) -> Option<Expr> {
        let (rows, Ty::Array(columns, cell)) = split(ty) else { return None };
        self.spend_loop()?;
        let (flat, i, j) = (self.variable(&Ty::INDEX), self.index_below(rows), self.index_below(columns));
        let body = self.repeated(rows, &[&flat, &i], |generator| {
            generator.repeated(columns, &[&j], |generator| generator.expr(cell))
        });
        let (width, count) = (columns.expr().template, rows.expr().template);
        let indices = format!("let ${i} = {flat} / {width} let ${j} = {flat} % {width}");
        let cells = format!("tabulate ({count} * {width}) (\\${flat} -> {indices} in ?)");
        Some(Expr::new(ty, format!("(unflatten ({cells}) :> {ty})"), [body]))
    }

    /// An index in scope, and a new one that stays below it.
    pub(super) fn triangle(&mut self) -> Option<(Size, Variable)> {
        let indices: Vec<Variable> = self.scope.iter().filter(|known| known.below.is_some()).cloned().collect();
        let outer = self.pick_recent(&indices)?;
        let size = outer.below?;
        Some((Size { name: outer.name, bound: size.bound }, self.index_below(&size)))
    }
}
