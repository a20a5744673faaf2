//! What holds in nearly every vector, and the scalar tests that tell when it does.
//!
//! An index that is clamped, or wrapped by a modulo, is linear except near the edge of the array. A
//! test of its first and last lanes then stands in for a gather, and for a comparison of every lane.

use raido_ir::{Operand, Prim, Scalar, ScalarType, Var};

use super::Emitter;
use super::value::{Cell, Lanes};
use crate::analysis::variance::{Kind, Variance};
use crate::c::{Atom, CType};

/// C conditions that all have to hold.
pub type Provisos = Vec<String>;

impl Emitter<'_, '_> {
    /// The linear or uniform value that an operand has under the provisos that this adds.
    pub(super) fn usual(&mut self, operand: Operand, provisos: &mut Provisos) -> Option<Cell> {
        let (variance, facts) = (&self.region().variance, &self.scope.facts);
        if variance.kind(operand) != Kind::Varying {
            return Some(self.cell(operand));
        }
        variance.usual_step(operand, facts)?;
        if let Some((condition, value)) = facts.shortcut(operand) {
            self.surely(condition, true, provisos)?;
            return self.usual(value, provisos);
        }
        let (prim, args) = facts.prim(operand)?;
        let varies: Vec<bool> = args.iter().map(|&arg| variance.varies(arg)).collect();
        match prim {
            Prim::Min | Prim::Max => {
                let (moving, limit) = if varies[0] { (args[0], args[1]) } else { (args[1], args[0]) };
                let value = self.usual(moving, provisos)?;
                let ([least, most], limit) = (self.ends(&value, provisos)?, self.uniform(limit));
                provisos.push(if prim == Prim::Min {
                    format!("{most} <= {limit}")
                } else {
                    format!("{least} >= {limit}")
                });
                Some(value)
            }
            Prim::Select => {
                self.surely(args[0], varies[1], provisos)?;
                self.usual(args[if varies[1] { 1 } else { 2 }], provisos)
            }
            Prim::Div | Prim::Quot | Prim::Mod | Prim::Rem => {
                let value = self.usual(args[0], provisos)?;
                self.within_one_period(prim, &value, self.uniform(args[1]), provisos)
            }
            _ => {
                let args = args.iter().map(|&arg| self.usual(arg, provisos)).collect::<Option<Vec<Cell>>>()?;
                if prim == Prim::Convert(ScalarType::I64) {
                    self.ends(&args[0], provisos)?;
                }
                Some(if args.iter().all(|arg| arg.as_uniform().is_some()) {
                    self.prim(prim, &args)
                } else {
                    self.linear(prim, &args)
                })
            }
        }
    }

    /// A quotient that all lanes share, or the remainders that then rise with the dividend.
    fn within_one_period(&mut self, prim: Prim, value: &Cell, period: Atom, provisos: &mut Provisos) -> Option<Cell> {
        let ([least, most], ty) = (self.ends(value, provisos)?, value.ty);
        provisos.push(format!("{least} >= 0 && {period} > 0"));
        let is_first_period = format!("{least} < {period} || {period} <= 0");
        let rest =
            self.code.define(CType::Scalar(ty), format_args!("{is_first_period} ? {least} : {least} % {period}"));
        provisos.push(format!("{most} - {least} < {period} - {rest}"));
        Some(match (prim, &value.lanes) {
            (Prim::Div | Prim::Quot, _) => self.prim(Prim::Quot, &[Cell::uniform(least), Cell::uniform(period)]),
            (_, &Lanes::Linear { step, .. }) if step.as_int() >= Some(0) => {
                Cell { ty, lanes: Lanes::Linear { base: rest, step } }
            }
            (_, Lanes::Uniform(_)) => Cell::uniform(rest),
            _ => return None,
        })
    }

    /// The least and the greatest lane, provided that none has wrapped.
    fn ends(&mut self, value: &Cell, provisos: &mut Provisos) -> Option<[Atom; 2]> {
        let Lanes::Linear { base, step } = value.lanes else { return value.as_uniform().map(|value| [value; 2]) };
        let step = step.as_int().filter(|step| step.abs() <= 1 << 16 && value.ty.is_signed())?;
        let reach = Scalar::from_int(value.ty, step * (self.lane_count() as i128 - 1));
        let last = self.uniform_prim(Prim::Add, value.ty, &[base, Atom::Const(reach)], value.ty);
        let [least, most] = if step < 0 { [last, base] } else { [base, last] };
        provisos.push(format!("{least} <= {most}"));
        Some([least, most])
    }

    /// Adds provisos under which a boolean is `wanted` in every lane, if there are such.
    pub(super) fn surely(&mut self, truth: Operand, wanted: bool, provisos: &mut Provisos) -> Option<()> {
        if !self.region().variance.varies(truth) {
            provisos.push(format!("{}{}", if wanted { "" } else { "!" }, self.uniform(truth)));
            return Some(());
        }
        match (self.scope.facts.prim(truth)?, wanted) {
            ((Prim::Not, &[inner]), _) => self.surely(inner, !wanted, provisos),
            ((Prim::And, &[a, b]), true) | ((Prim::Or, &[a, b]), false) => {
                self.surely(a, wanted, provisos).and_then(|()| self.surely(b, wanted, provisos))
            }
            ((prim @ (Prim::Lt | Prim::Le | Prim::Eq | Prim::Ne), &[a, b]), _) => {
                let (a, b) = (self.usual(a, provisos)?, self.usual(b, provisos)?);
                let ([least_a, most_a], [least_b, most_b]) = (self.ends(&a, provisos)?, self.ends(&b, provisos)?);
                provisos.push(match (prim, wanted) {
                    (Prim::Lt, true) => format!("{most_a} < {least_b}"),
                    (Prim::Le, true) => format!("{most_a} <= {least_b}"),
                    (Prim::Lt, false) => format!("{least_a} >= {most_b}"),
                    (Prim::Le, false) => format!("{least_a} > {most_b}"),
                    (Prim::Eq, false) | (Prim::Ne, true) => format!("({most_a} < {least_b} || {least_a} > {most_b})"),
                    _ => return None,
                });
                Some(())
            }
            _ => None,
        }
    }

    /// Computes the deferred values behind some operands, for use until the present C block ends.
    pub(super) fn catch_up(&mut self, operands: &[Operand]) {
        let Some(variance) = self.region.as_ref().map(|region| region.variance.clone()) else { return };
        let mut done = Vec::new();
        operands.iter().for_each(|&operand| self.compute_deferred(operand, &variance, &mut done));
    }

    fn compute_deferred(&mut self, operand: Operand, variance: &Variance, done: &mut Vec<Var>) {
        let deferred = operand.as_var().filter(|var| variance.deferred.contains(var) && !done.contains(var));
        let (Some(var), Some((prim, args))) = (deferred, self.scope.facts.prim(operand)) else { return };
        args.iter().for_each(|&arg| self.compute_deferred(arg, variance, done));
        let value = self.prim_stmt(prim, args, var);
        self.bind(var, value);
        done.push(var);
    }

    /// Opens the branch that is taken when a proviso fails.
    pub(super) fn open_unusual(&mut self, provisos: &Provisos) {
        self.code.open(format_args!("if (rd_unlikely(!({})))", provisos.join(" && ")));
    }
}
