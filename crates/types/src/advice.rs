//! Notes on what was probably meant: misspelt names, and the habits of other languages.

use std::path::Path;

use raido_syntax::{Name, Primitive};

use crate::scope::Space;
use crate::solve::Solver;
use crate::tree::{Builtin, Exp, ExpKind};
use crate::ty::{Type, is_tuple};

/// A note that names the candidate which `name` is most likely a misspelling of.
pub(crate) fn suggestion<'a>(name: &str, candidates: impl Iterator<Item = &'a Name>, prefix: &str) -> Option<String> {
    const LONGEST: usize = 100;
    let tolerance = (name.len() / 3).clamp(1, 3).min(name.len().saturating_sub(1));
    let is_plausible = |other: &&Name| name.len() <= LONGEST && other.len().abs_diff(name.len()) <= tolerance;
    let scored = candidates.filter(is_plausible).map(|other| (strsim::osa_distance(name, other), other));
    let (_, best) = scored.filter(|(distance, _)| (1..=tolerance).contains(distance)).min()?;
    Some(format!("did you mean `{prefix}{best}`?"))
}

/// A note for a name that other languages have.
pub(crate) fn foreign_name(space: Space, name: &str) -> Option<String> {
    let own = match (space, name) {
        (Space::Type, "int" | "integer") => "i32",
        (Space::Type, "long") => "i64",
        (Space::Type, "float") => "f32",
        (Space::Type, "double") => "f64",
        (Space::Type, "boolean") => "bool",
        (Space::Type, "string" | "str") => "[]u8",
        (Space::Type, _) if name.len() == 1 => {
            return Some(format!("a type parameter is declared before the others, as in `def f '{name} (x: {name})`"));
        }
        (Space::Term, "len" | "size") => "length",
        (Space::Term, "range") => "iota",
        (Space::Term, "True") => "true",
        (Space::Term, "False") => "false",
        (Space::Term, "return") => return Some("a function's result is the value of its body".to_owned()),
        _ => return None,
    };
    Some(format!("did you mean `{own}`?"))
}

/// A note for a size that is an unknown name.
pub(crate) fn missing_size(name: &str) -> String {
    format!("a size parameter is declared before the others, as in `def f [{name}] (xs: [{name}]f32)`")
}

/// A note for a module that is used as a value.
pub(crate) fn module_as_value(name: &str) -> Option<String> {
    let is_primitive = Primitive::ALL.into_iter().any(|primitive| primitive.name() == name);
    let source = if name == "i32" { "f32" } else { "i32" };
    is_primitive.then(|| format!("a conversion names both types, as in `{name}.{source} x`"))
}

/// A note for a file that cannot be imported.
pub(crate) fn missing_import(path: &Path) -> Option<&'static str> {
    if path.to_string_lossy().ends_with(".fut.fut") {
        return Some("an import leaves off the `.fut`");
    }
    let mut folders = path.iter().skip_while(|&folder| folder != "lib");
    let has_host = folders.nth(1).is_some_and(|host| host.to_string_lossy().contains('.'));
    (has_host && folders.next().is_some()).then_some("`raido pkg add` and `raido pkg sync` fetch a package")
}

/// A note for one type of number where another is expected.
pub(crate) fn conversion(expected: Primitive, actual: Primitive) -> Option<String> {
    (expected != Primitive::Bool && actual != Primitive::Bool)
        .then(|| format!("the function `{expected}.{actual}` converts `{actual}` to `{expected}`"))
}

impl Solver {
    /// A note for a value that is applied to `argument`, but is no function.
    pub(crate) fn advice_on_callee(&self, callee: &Type, argument: &Exp) -> Option<&'static str> {
        let is_index = matches!((self.head(callee), &argument.kind), (Type::Array(..), ExpKind::Array(_)));
        is_index.then_some("an index follows its array without a space, as in `xs[0]`")
    }

    /// A note for the first of `arguments`, which does not fit the function's parameter `param`.
    pub(crate) fn advice_on_argument(&self, function: &Exp, param: &Type, arguments: &[Exp]) -> Option<&'static str> {
        let given = self.head(&arguments[0].ty);
        if let ExpKind::Builtin(builtin) = function.kind {
            return advice_on_operand(builtin, given);
        }
        match (self.tuple_length(param), self.tuple_length(given)) {
            (Some(length), None) if arguments.len() >= length => Some("it takes one tuple, as in `f (a, b)`"),
            (None, Some(length)) if arguments.len() == 1 && function.ty.arrows().count() >= length => {
                Some("it takes its arguments one after another, as in `f a b`")
            }
            _ => None,
        }
    }

    fn tuple_length(&self, ty: &Type) -> Option<usize> {
        match self.head(ty) {
            Type::Record(fields) if is_tuple(fields) && !fields.is_empty() => Some(fields.len()),
            _ => None,
        }
    }
}

fn advice_on_operand(builtin: Builtin, operand: &Type) -> Option<&'static str> {
    match (builtin, operand) {
        (Builtin::Equal | Builtin::NotEqual, _) => None,
        (_, Type::Array(..)) => Some("`map` and `map2` apply an operator to each element"),
        (Builtin::Subtract, Type::Function(_)) => Some("a negative argument needs parentheses, as in `f (-x)`"),
        (Builtin::BitXor, Type::Primitive(Primitive::F16 | Primitive::F32 | Primitive::F64)) => {
            Some("`^` is the exclusive or; a power is `**`")
        }
        _ => None,
    }
}
