//! Binds and tests patterns.

use raido_ir::Operand;
use raido_types::{Pattern, PatternKind};

use super::{constructor, literal};
use crate::lower::Lowerer;
use crate::lower::scope::{Meaning, Scope};
use crate::lower::value::Value;

/// The patterns directly within `pattern`, each with the part of `value` that it meets.
fn parts<'a>(pattern: &'a Pattern, value: &'a Value) -> Vec<(&'a Pattern, &'a Value)> {
    match &pattern.kind {
        PatternKind::Record(fields) => fields.iter().map(|(_, field)| field).zip(value.parts()).collect(),
        PatternKind::Construct(name, payload) => {
            let (position, _) = constructor(&pattern.ty, name);
            payload.iter().zip(value.parts()[1 + position].parts()).collect()
        }
        PatternKind::Wildcard | PatternKind::Bind(_) | PatternKind::Literal(_) => Vec::new(),
    }
}

impl Lowerer<'_> {
    pub(in crate::lower) fn bind(&mut self, pattern: &Pattern, value: &Value, scope: Scope) {
        if let PatternKind::Bind(id) = pattern.kind {
            self.scopes.bind(scope, id, Meaning::Value(value.clone()));
        }
        for (pattern, value) in parts(pattern, value) {
            self.bind(pattern, value, scope);
        }
    }

    /// Whether `value` matches. A payload is always there, so it may be tested whatever the tag is.
    pub(in crate::lower) fn test(&mut self, pattern: &Pattern, value: &Value) -> Operand {
        let mut matches = match &pattern.kind {
            PatternKind::Literal(expected) => self.code.eq(value.operand(), literal(*expected, &pattern.ty)),
            PatternKind::Construct(name, _) => self.code.eq(value.operand(), constructor(&pattern.ty, name).1),
            PatternKind::Wildcard | PatternKind::Bind(_) | PatternKind::Record(_) => true.into(),
        };
        for (pattern, value) in parts(pattern, value) {
            let part = self.test(pattern, value);
            matches = self.code.and(matches, part);
        }
        matches
    }
}
