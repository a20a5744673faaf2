//! The rules for entry points, and the description of their parameters and results.

use std::rc::Rc;

use raido_syntax::ast::{self, TypeKind};
use raido_syntax::{Category, Diagnostic, Name};

use super::Speller;
use crate::Checked;
use crate::scope::Scope;
use crate::solve::{Printer, Solver};
use crate::tree::{Definition, Entry, EntryValue};
use crate::ty::{Id, Liftedness, Type, TypeParam};

pub(crate) fn entry_point(
    solver: &mut Solver,
    scope: &Scope,
    source: &ast::Definition,
    definition: Rc<Definition>,
) -> Checked<Entry> {
    let speller = Speller { scope, params: &[] };
    let ty = definition.ty();
    let mut annotation = source.function.result.as_ref();
    let mut patterns = source.function.params.iter();
    let mut params = Vec::new();
    let mut result = (&ty, definition.fresh.clone());
    for arrow in ty.arrows() {
        let declared = match (patterns.next(), annotation.map(|ty| &ty.kind)) {
            (Some(pattern), _) => Some(speller.pattern(pattern)),
            (None, Some(TypeKind::Function { param, result, .. })) => {
                annotation = Some(result);
                Some(speller.ty(param))
            }
            (None, _) => annotation.take().and(None),
        };
        let declared = declared.unwrap_or_default();
        params.push(EntryValue { id: arrow.binder, ty: arrow.param.clone(), stars: arrow.consumes.clone(), declared });
        result = (&arrow.result, arrow.fresh.clone());
    }
    let declared = annotation.map(|ty| speller.ty(ty)).unwrap_or_default();
    let result = EntryValue { id: None, ty: result.0.clone(), stars: result.1, declared };
    let entry = Entry { name: source.name.name.clone(), definition, params, result };
    check(solver, &entry).map_err(|error| {
        let shown = Printer::new(solver).ty(&ty);
        error.note(format!("`{}` has type `{shown}`", entry.name))
    })?;
    Ok(entry)
}

fn check(solver: &mut Solver, entry: &Entry) -> Checked<()> {
    let Definition { type_params, span, .. } = &*entry.definition;
    let refuse = |message: &str| Err(Diagnostic::error(Category::Type, *span, message));

    if type_params.iter().any(|param| matches!(param, TypeParam::Type(..))) {
        return refuse("an entry point cannot be polymorphic");
    }
    let mut values = entry.params.iter().chain([&entry.result]);
    if values.any(|value| solver.liftedness(&value.ty) == Liftedness::Lifted) {
        return refuse("an entry point cannot take or return a function");
    }
    let sizes: Vec<Id> = type_params.iter().map(|param| param.id()).collect();
    let params = entry.params.iter().enumerate().map(|(index, param)| (Name::position(index), param.ty.clone()));
    if let Some(id) = solver.first_unwitnessed(&sizes, &Type::Record(params.collect())) {
        let message = "each size parameter of an entry point must be a dimension of an argument";
        return Err(
            Diagnostic::error(Category::Size, solver[id].span, message).here("no argument would reveal this size")
        );
    }
    Ok(())
}
