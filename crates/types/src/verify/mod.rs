//! The checks on a definition that need all of its types: literals, coverage, causality, recursion
//! and the rules for entry points.

mod causality;
mod coverage;
mod declared;
mod entry;
mod recursion;

use raido_syntax::{Category, Diagnostic, Literal, Primitive, Span};

pub(crate) use declared::Speller;
pub(crate) use entry::entry_point;

use crate::Checked;
use crate::solve::Solver;
use crate::tree::{Builtin, Definition, Exp, ExpKind, LoopForm, Pattern, Statement};
use crate::ty::Type;

pub(crate) fn check_definition(
    solver: &Solver,
    definition: &mut Definition,
    warnings: &mut Vec<Diagnostic>,
) -> Checked<()> {
    check_irrefutable(&definition.params)?;
    check_exp(&definition.body, warnings)?;
    if definition.recursive {
        recursion::check(solver, definition)?;
    }
    causality::check(solver, &mut definition.body)
}

fn check_irrefutable(patterns: &[Pattern]) -> Checked<()> {
    patterns.iter().try_for_each(coverage::check_irrefutable)
}

fn check_exp(exp: &Exp, warnings: &mut Vec<Diagnostic>) -> Checked<()> {
    match &exp.kind {
        ExpKind::Builtin(Builtin::Equal | Builtin::NotEqual) => {
            let is_array = |ty: &Type| matches!(ty, Type::Array(..));
            if exp.ty.arrows().any(|arrow| arrow.param.has_component(&is_array)) {
                let message = "comparing arrays with `==` or `!=` is deprecated";
                let warning = Diagnostic::warning(Category::Type, exp.span, message);
                warnings.push(warning.note("compare their elements, as in `and (map2 (==) xs ys)`"));
            }
        }
        ExpKind::Lambda(lambda) => check_irrefutable(&lambda.params)?,
        ExpKind::Block(statements, _) => statements.iter().try_for_each(|statement| match statement {
            Statement::Let { pattern, .. } => coverage::check_irrefutable(pattern),
            Statement::Function(function) => check_irrefutable(&function.params),
        })?,
        ExpKind::Match(scrutinee, cases) => coverage::check_cases(scrutinee, cases)?,
        ExpKind::Loop(repetition) => {
            coverage::check_irrefutable(&repetition.param)?;
            if let LoopForm::ForIn { element, .. } = &repetition.form {
                coverage::check_irrefutable(element)?;
            }
        }
        _ => {}
    }
    exp.try_each_child(|child| check_exp(child, warnings))
}

/// Refuses a literal without a suffix that its inferred type cannot hold.
pub(crate) fn check_literal(value: Literal, ty: Primitive, span: Span) -> Checked<()> {
    fn holds<T: TryFrom<i128>>(value: i128) -> bool {
        T::try_from(value).is_ok()
    }
    /// The least magnitude that rounds to infinity in half precision.
    const F16_OVERFLOW: f64 = 65520.0;
    let fits = match (value, ty) {
        (Literal::Int(value), Primitive::I8) => holds::<i8>(value),
        (Literal::Int(value), Primitive::I16) => holds::<i16>(value),
        (Literal::Int(value), Primitive::I32) => holds::<i32>(value),
        (Literal::Int(value), Primitive::I64) => holds::<i64>(value),
        (Literal::Int(value), Primitive::U8) => holds::<u8>(value),
        (Literal::Int(value), Primitive::U16) => holds::<u16>(value),
        (Literal::Int(value), Primitive::U32) => holds::<u32>(value),
        (Literal::Int(value), Primitive::U64) => holds::<u64>(value),
        (Literal::Float(value), Primitive::F16) => value.abs() < F16_OVERFLOW,
        (Literal::Float(value), Primitive::F32) => (value as f32).is_finite(),
        (Literal::Float(value), _) => value.is_finite(),
        _ => true,
    };
    let error = || Diagnostic::error(Category::Type, span, format!("this literal is out of bounds for `{ty}`"));
    fits.then_some(()).ok_or_else(error)
}
