//! Types as the source spells them, by which the host knows the types of entry points.

use std::rc::Rc;

use raido_syntax::Name;
use raido_syntax::ast::{self, PatternKind, TypeKind};

use crate::scope::Scope;
use crate::solve::record;
use crate::tree::DeclaredType;

pub(crate) struct Speller<'a> {
    pub scope: &'a Scope,
    /// Those of the abbreviation that is being defined.
    pub params: &'a [ast::TypeParam],
}

impl Speller<'_> {
    pub fn pattern(&self, pattern: &ast::Pattern) -> DeclaredType {
        match &pattern.kind {
            PatternKind::Ascribe(_, ty) => self.ty(ty),
            PatternKind::Record(fields) => {
                record_of(fields.iter().map(|(field, inner)| (field.name.clone(), self.pattern(inner))).collect())
            }
            _ => DeclaredType::default(),
        }
    }

    pub fn ty(&self, ty: &ast::Type) -> DeclaredType {
        match &ty.kind {
            TypeKind::Star(inner) | TypeKind::Exists(_, inner) => self.ty(inner),
            TypeKind::Record(fields) => {
                record_of(fields.iter().map(|(field, ty)| (field.name.clone(), self.ty(ty))).collect())
            }
            TypeKind::Array(_, row) => {
                let row = self.ty(row);
                let text = row.text.as_deref().map(DeclaredType::array_text);
                DeclaredType { text, parts: [row].into(), name: None }
            }
            TypeKind::Named(path, arguments) => self.named(path, arguments),
            TypeKind::Sum(constructors) => self.sum(constructors),
            TypeKind::Function { .. } => DeclaredType::default(),
        }
    }

    fn named(&self, path: &ast::Path, arguments: &[ast::TypeArg]) -> DeclaredType {
        if path.qualifiers().is_empty() && self.params.iter().any(|param| param.ident().name == path.last().name) {
            return DeclaredType::default();
        }
        let text = arguments.iter().try_fold(path.to_string(), |text, argument| match argument {
            ast::TypeArg::Size(_) => Some(text),
            ast::TypeArg::Type(ty) => Some(format!("{text} {}", DeclaredType::argument_text(&self.ty(ty).text?))),
        });
        let binding = self.scope.ty(path).ok();
        let parts = binding.as_ref().map(|binding| binding.parts.clone()).unwrap_or_default();
        DeclaredType { text, parts, name: binding.map(|binding| binding.span) }
    }

    fn sum(&self, constructors: &[(ast::Ident, Vec<ast::Type>)]) -> DeclaredType {
        let spell = |(name, payload): &(ast::Ident, Vec<ast::Type>)| {
            (name.name.clone(), payload.iter().map(|ty| self.ty(ty)).collect::<Vec<_>>())
        };
        let mut constructors: Vec<_> = constructors.iter().map(spell).collect();
        constructors.sort_by(|a, b| a.0.cmp(&b.0));
        let texts = constructors.iter().map(|(name, payload)| {
            payload.iter().try_fold(format!("#{name}"), |text, ty| {
                Some(format!("{text} {}", DeclaredType::argument_text(ty.text.as_ref()?)))
            })
        });
        let text = texts.collect::<Option<Vec<_>>>().map(|texts| texts.join(" | "));
        DeclaredType { text, parts: constructors.into_iter().flat_map(|(_, payload)| payload).collect(), name: None }
    }
}

fn record_of(mut fields: Vec<(Name, DeclaredType)>) -> DeclaredType {
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    let is_spelt = fields.iter().all(|(_, field)| field.text.is_some());
    let text = is_spelt.then(|| record(&fields, ": ", |_, field| field.text.clone().unwrap_or_default()));
    DeclaredType { text, parts: fields.into_iter().map(|(_, field)| field).collect::<Rc<_>>(), name: None }
}

impl DeclaredType {
    /// The text of a type as another's argument.
    pub fn argument_text(text: &str) -> String {
        match text.starts_with(['(', '{']) || !text.contains([' ', '[']) {
            true => text.to_owned(),
            false => format!("({text})"),
        }
    }

    /// The text of an array type, from that of its rows.
    pub fn array_text(row: &str) -> String {
        if row.starts_with('#') { format!("[]({row})") } else { format!("[]{row}") }
    }
}
