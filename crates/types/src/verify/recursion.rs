//! The rules that keep a recursive function first-order once its function arguments are known.

use raido_syntax::{Category, Diagnostic};

use crate::Checked;
use crate::solve::Solver;
use crate::tree::{Definition, Exp, ExpKind, Pattern, PatternKind};
use crate::ty::{Id, Liftedness, TypeArg, TypeParam, lookup};

pub(super) fn check(solver: &Solver, definition: &mut Definition) -> Checked<()> {
    if definition.result.has_function() {
        let message = "a recursive function cannot return a function";
        return Err(Diagnostic::error(Category::Type, definition.span, message)
            .note("give it the returned function's parameters too"));
    }
    let is_functional = |param: &Pattern| solver.liftedness(&param.ty) == Liftedness::Lifted;
    let functional: Vec<bool> = definition.params.iter().map(is_functional).collect();
    if functional.contains(&true) {
        check_calls(definition, &functional, &definition.body)?;
    }
    complete_instances(definition.id, &definition.type_params, &mut definition.body);
    Ok(())
}

/// Requires that each recursive use is a full call that passes the `functional` parameters on.
fn check_calls(definition: &Definition, functional: &[bool], exp: &Exp) -> Checked<()> {
    match &exp.kind {
        ExpKind::Apply { function, arguments, .. }
            if function.as_variable() == Some(definition.id) && arguments.len() >= functional.len() =>
        {
            let pairs = definition.params.iter().zip(arguments).zip(functional);
            for ((param, argument), _) in pairs.filter(|(_, is_functional)| **is_functional) {
                if !repeats(param, argument) {
                    let message = "a recursive call must pass a function parameter on unchanged";
                    return Err(Diagnostic::error(Category::Type, argument.span, message)
                        .label(param.span, "this is the only argument allowed there"));
                }
            }
            arguments.iter().try_for_each(|argument| check_calls(definition, functional, argument))
        }
        ExpKind::Var { id, .. } if *id == definition.id => {
            let message = "a recursive use of a higher-order function must have all its arguments";
            Err(Diagnostic::error(Category::Type, exp.span, message))
        }
        _ => exp.try_each_child(|child| check_calls(definition, functional, child)),
    }
}

/// Whether an expression rebuilds the very value that a pattern matched.
fn repeats(pattern: &Pattern, exp: &Exp) -> bool {
    match (&pattern.kind, &exp.kind) {
        (PatternKind::Bind(param), ExpKind::Var { id, .. }) => param == id,
        (PatternKind::Record(patterns), ExpKind::Record(fields)) => {
            patterns.iter().all(|(name, pattern)| lookup(fields, name).is_some_and(|field| repeats(pattern, field)))
        }
        _ => false,
    }
}

/// A recursive use has arguments for the written size parameters, which come before any that were
/// inferred. Every other parameter stands for itself.
fn complete_instances(own: Id, params: &[TypeParam], exp: &mut Exp) {
    match &mut exp.kind {
        ExpKind::Var { id, instance } if *id == own => {
            let mut sizes = std::mem::take(instance).into_iter();
            let argument = |param: &TypeParam| -> TypeArg {
                let written = param.as_size().and_then(|_| sizes.next());
                written.unwrap_or_else(|| param.as_argument(exp.span))
            };
            *instance = params.iter().map(argument).collect();
        }
        _ => exp.for_each_child_mut(&mut |child| complete_instances(own, params, child)),
    }
}
