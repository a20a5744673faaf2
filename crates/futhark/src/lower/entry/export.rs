//! Describes the types of entry points for the host, and reads their documentation comments.

use raido_syntax::{Attribute, Span};
use raido_types::{DeclaredType, Entry, Id, Type, TypeArg};

use super::{components, is_unit};
use crate::exports::{Export, Field, Kind, Param, TypeId, Variant};
use crate::lower::Lowerer;
use crate::lower::layout::scalar_type;
use crate::lower::scope::{Meaning, Scope};

/// What the names in a type mean.
#[derive(Clone, Copy)]
struct Names<'a> {
    scope: Scope,
    /// The parameters of the abstract type whose definition this is.
    arguments: &'a [(Id, TypeId)],
}

impl Lowerer<'_> {
    /// The entry point has been lowered, so its types hold no function.
    pub(in crate::lower) fn export(&mut self, entry: &Entry, scope: Scope) -> Export {
        let names = Names { scope, arguments: &[] };
        let mut params = Vec::new();
        for (position, param) in entry.params.iter().enumerate() {
            let name = self.parameter_name(entry, position);
            let ty = self.describe(&param.ty, &param.declared, names);
            params.push(Param { name, ty, is_consumed: param.stars.any() });
        }
        let result = self.describe(&entry.result.ty, &entry.result.declared, names);
        let inputs = entry.params.iter().zip(&params).map(|(source, param)| (&source.ty, param.ty));
        let omitted_outputs = match components(&entry.result.ty).zip(self.exports.fields(result)) {
            Some((types @ [_, ..], fields)) => {
                self.units(types.iter().zip(fields).map(|((_, ty), field)| (ty, field.ty)))
            }
            _ => self.units([(&entry.result.ty, result)].into_iter()),
        };
        Export {
            name: entry.name.to_string(),
            omitted_inputs: self.units(inputs),
            omitted_outputs,
            params,
            result,
            is_fresh: entry.result.stars.any(),
            attributes: entry.definition.attributes.iter().map(attribute_text).collect(),
            doc: self.documentation(entry.definition.span),
            tunables: Default::default(),
            prologue: 0,
        }
    }

    pub(in crate::lower) fn parameter_name(&self, entry: &Entry, position: usize) -> String {
        entry.params[position].id.map_or_else(|| format!("arg{position}"), |id| self.tree.name(id).to_string())
    }

    /// The leaves of those of `parts` that are `()`.
    fn units<'t>(&self, parts: impl Iterator<Item = (&'t Type, TypeId)> + Clone) -> Vec<usize> {
        let ranges = self.exports.ranges(parts.clone().map(|(_, id)| id), 0);
        parts.zip(ranges).filter(|((ty, _), _)| is_unit(ty)).map(|(_, range)| range.start).collect()
    }

    fn describe(&mut self, ty: &Type, declared: &DeclaredType, names: Names) -> TypeId {
        let name = declared.text.as_deref();
        let doc = declared.name.and_then(|span| self.documentation(span));
        let unspelt = DeclaredType::default();
        let mut parts = declared.parts.iter();
        let mut part = |this: &mut Self, ty| this.describe(ty, parts.next().unwrap_or(&unspelt), names);
        let kind = match ty.unquantified() {
            Type::Primitive(primitive) => {
                return self.exports.add_leaf(raido_ir::Type::scalar(scalar_type(*primitive)));
            }
            Type::Array(_, row) => {
                let row = part(self, row);
                return self.exports.add_array(row, 1, name, doc);
            }
            Type::Record(fields) => Kind::Record(
                fields.iter().map(|(name, ty)| Field { name: name.to_string(), ty: part(self, ty) }).collect(),
            ),
            Type::Sum(constructors) => {
                let mut variants = Vec::new();
                for (name, payload) in constructors.iter() {
                    let payload = payload.iter().map(|ty| part(self, ty)).collect();
                    variants.push(Variant { name: name.to_string(), payload });
                }
                Kind::Sum(variants)
            }
            Type::Named(id, arguments) => return self.describe_abstract(*id, arguments, declared, names),
            // Only as the argument of an abstract type that ignores it.
            Type::Function(_) | Type::Exists(..) => Kind::Record(Vec::new()),
        };
        self.exports.add(kind, name, doc)
    }

    fn describe_abstract(&mut self, id: Id, given: &[TypeArg], declared: &DeclaredType, names: Names) -> TypeId {
        if let Some(&(_, argument)) = names.arguments.iter().find(|(param, _)| *param == id) {
            return argument;
        }
        let Some(Meaning::AbstractType { params, definition, home }) = self.scopes.lookup(names.scope, id).cloned()
        else {
            return self.exports.add(Kind::Record(Vec::new()), None, None);
        };
        let mut arguments = Vec::new();
        for (param, argument) in params.iter().zip(given) {
            if let TypeArg::Type(ty) = argument {
                arguments.push((param.id(), self.describe(ty, &DeclaredType::default(), names)));
            }
        }
        let own_name = || {
            let texts = arguments.iter().map(|&(_, ty)| DeclaredType::argument_text(&self.exports[ty].name));
            texts.fold(self.tree.name(id).to_string(), |text, argument| format!("{text} {argument}"))
        };
        let declared = DeclaredType { text: declared.text.clone().or_else(|| Some(own_name())), ..declared.clone() };
        let described = self.describe(definition, &declared, Names { scope: home, arguments: &arguments });
        let ty = &mut self.exports.types[described.0];
        ty.is_abstract |= declared.text.as_ref() == Some(&ty.name);
        described
    }

    /// The `-- |` comment above the declaration whose name is at `span`.
    fn documentation(&self, span: Span) -> Option<String> {
        let (before, _) = self.sources.text(span.file)[..span.start as usize].rsplit_once('\n')?;
        let above = before.lines().rev().map(str::trim).skip_while(|line| line.starts_with("#[") || line.is_empty());
        let mut lines: Vec<&str> = above.map_while(|line| line.strip_prefix("--")).collect();
        lines.truncate(lines.iter().rposition(|line| line.starts_with(" |"))? + 1);
        let lines = lines.iter().rev().map(|line| line.strip_prefix(" |").unwrap_or(line));
        Some(lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n"))
    }
}

fn attribute_text(attribute: &Attribute) -> String {
    match &attribute.arguments[..] {
        [] => attribute.name.to_string(),
        arguments => {
            format!("{}({})", attribute.name, arguments.iter().map(attribute_text).collect::<Vec<_>>().join(", "))
        }
    }
}
