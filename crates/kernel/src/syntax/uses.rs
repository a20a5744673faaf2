//! Finds how a block uses each name that may come from outside it.

use super::{Expr, Kind, Variable};
use crate::Name;

pub(super) fn note_uses(expr: &Expr, variables: &[Variable], names: &mut [Name]) {
    let targets = match &expr.kind {
        Kind::Assign(target, _) | Kind::Update(target, ..) => std::slice::from_ref(&**target),
        Kind::AssignAll(targets, _) => targets,
        _ => &[],
    };
    for target in targets {
        if let Kind::Name(symbol) | Kind::Subscript(symbol, _) = target.kind
            && let Some(name) = variables[symbol].name
        {
            *if target.as_name().is_some() { &mut names[name].is_assigned } else { &mut names[name].is_stored } = true;
        }
    }
    let (named, arguments) = match &expr.kind {
        Kind::Name(symbol) => (variables[*symbol].name, &[][..]),
        Kind::Subscript(symbol, arguments) => (variables[*symbol].name, &arguments[..]),
        Kind::Method(callee, method, arguments) if method == "call" && !arguments.is_empty() => {
            (callee.as_name().and_then(|symbol| variables[symbol].name), &arguments[..])
        }
        _ => (None, &[][..]),
    };
    let Some(named) = named else {
        return expr.children().into_iter().for_each(|child| note_uses(child, variables, names));
    };
    names[named].is_bare |= arguments.is_empty();
    for (position, argument) in arguments.iter().enumerate() {
        match argument.as_name().and_then(|symbol| variables[symbol].name) {
            Some(passed) => names[passed].passed_to.push((named, position)),
            None => note_uses(argument, variables, names),
        }
    }
}
