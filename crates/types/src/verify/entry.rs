//! The rules for entry points, and the description of their parameters and results.

use std::rc::Rc;

use raido_syntax::ast::{self, PatternKind, TypeKind};
use raido_syntax::{Category, Diagnostic, Name};

use crate::Checked;
use crate::solve::{Printer, Solver, record};
use crate::tree::{DeclaredType, Definition, Entry, EntryValue};
use crate::ty::{Id, Liftedness, Type, TypeParam, is_tuple};

pub(crate) fn entry_point(solver: &mut Solver, source: &ast::Definition, definition: Rc<Definition>) -> Checked<Entry> {
    let ty = definition.ty();
    let mut annotation = source.function.result.as_ref();
    let mut patterns = source.function.params.iter();
    let mut params = Vec::new();
    let mut result = (&ty, definition.fresh.clone());
    for arrow in ty.arrows() {
        let declared = match (patterns.next(), annotation.map(|ty| &ty.kind)) {
            (Some(pattern), _) => declared_by(pattern),
            (None, Some(TypeKind::Function { param, result, .. })) => {
                annotation = Some(result);
                Some(declared(param))
            }
            (None, _) => annotation.take().and(None),
        };
        params.push(EntryValue { id: arrow.binder, ty: arrow.param.clone(), stars: arrow.consumes.clone(), declared });
        result = (&arrow.result, arrow.fresh.clone());
    }
    let result = EntryValue { id: None, ty: result.0.clone(), stars: result.1, declared: annotation.map(declared) };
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

fn declared_by(pattern: &ast::Pattern) -> Option<DeclaredType> {
    match &pattern.kind {
        PatternKind::Ascribe(_, ty) => Some(declared(ty)),
        PatternKind::Record(fields) => {
            let fields = fields.iter().map(|(field, inner)| Some((field.name.clone(), declared_by(inner)?)));
            Some(declared_record(fields.collect::<Option<_>>()?))
        }
        _ => None,
    }
}

fn declared_record(fields: Vec<(Name, DeclaredType)>) -> DeclaredType {
    let text = record(&fields, ": ", |_, field| field.text.clone());
    let is_tuple = is_tuple(&fields);
    DeclaredType { text, components: fields.into_iter().filter(|_| is_tuple).map(|(_, ty)| ty).collect() }
}

fn declared(ty: &ast::Type) -> DeclaredType {
    let atom = |ty: &ast::Type| match declared(ty).text {
        text if text.starts_with(['(', '{']) || !text.contains([' ', '[']) => text,
        text => format!("({text})"),
    };
    let text = match &ty.kind {
        TypeKind::Star(inner) | TypeKind::Exists(_, inner) => return declared(inner),
        TypeKind::Record(fields) => {
            return declared_record(fields.iter().map(|(field, ty)| (field.name.clone(), declared(ty))).collect());
        }
        TypeKind::Array(_, element) => match element.kind {
            TypeKind::Array(..) => format!("[]{}", declared(element).text),
            _ => format!("[]{}", atom(element)),
        },
        TypeKind::Named(path, arguments) => arguments.iter().fold(path.to_string(), |text, argument| match argument {
            ast::TypeArg::Size(_) => text + " []",
            ast::TypeArg::Type(ty) => format!("{text} {}", atom(ty)),
        }),
        TypeKind::Sum(constructors) => {
            let constructors = constructors.iter().map(|(constructor, payload)| {
                payload.iter().fold(format!("#{}", constructor.name), |text, ty| format!("{text} {}", atom(ty)))
            });
            constructors.collect::<Vec<_>>().join(" | ")
        }
        TypeKind::Function { param, result, .. } => format!("{} -> {}", atom(param), declared(result).text),
    };
    DeclaredType { text, components: Vec::new() }
}
