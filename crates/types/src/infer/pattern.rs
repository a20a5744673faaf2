//! Infers the types of patterns.

use raido_syntax::Span;
use raido_syntax::ast::{self, Ident};

use super::Inference;
use crate::Checked;
use crate::scope::{check_distinct, defined_twice};
use crate::solve::{Constraint, Shape};
use crate::tree::{Pattern, PatternKind};
use crate::ty::{Id, Stars, Type};

impl Inference<'_> {
    /// The most general type of a pattern. Its variables are not in scope until they are bound.
    pub(super) fn pattern(&mut self, pattern: &ast::Pattern) -> Checked<Pattern> {
        let span = pattern.span;
        let mut stars = Stars::None;
        let (kind, ty) = match &pattern.kind {
            ast::PatternKind::Wildcard => (PatternKind::Wildcard, self.solver.any_type(span)),
            ast::PatternKind::Bind(name) => {
                // The type comes first, so that it cannot mention the variable.
                let ty = self.open_type(span, Constraint::default())?;
                (PatternKind::Bind(self.declare_local(&Ident { name: name.clone(), span })?), ty)
            }
            ast::PatternKind::Literal(value, suffix) => {
                (PatternKind::Literal(*value), self.literal_type(*value, *suffix, span)?)
            }
            ast::PatternKind::Record(fields) => {
                check_distinct(fields.iter().map(|(name, _)| name), "field")?;
                let fields = fields.iter().map(|(field, inner)| Ok((field.name.clone(), self.pattern(inner)?)));
                let mut fields: Vec<_> = fields.collect::<Checked<_>>()?;
                fields.sort_by(|a, b| a.0.cmp(&b.0));
                stars = Stars::of_fields(fields.iter().map(|(name, p)| (name.clone(), p.stars.clone())));
                let types = fields.iter().map(|(name, p)| (name.clone(), p.ty.clone())).collect();
                (PatternKind::Record(fields), Type::Record(types))
            }
            ast::PatternKind::Construct(name, payload) => {
                let payload: Vec<_> = payload.iter().map(|part| self.pattern(part)).collect::<Checked<_>>()?;
                if payload.iter().any(|part| part.stars.any()) {
                    stars = Stars::All;
                }
                let types = payload.iter().map(|part| part.ty.clone()).collect();
                let shape = Shape::Constructors(vec![(name.clone(), types)]);
                let ty = self.open_type(span, Constraint::shaped(shape))?;
                (PatternKind::Construct(name.clone(), payload), ty)
            }
            ast::PatternKind::Ascribe(inner, ty) => return self.annotated_pattern(inner, ty, span),
        };
        Ok(Pattern { kind, ty, stars, span })
    }

    fn annotated_pattern(&mut self, inner: &ast::Pattern, ty: &ast::Type, span: Span) -> Checked<Pattern> {
        let annotation = self.annotation(ty)?;
        let inner = self.pattern(inner)?;
        let message = "this pattern does not fit its annotation";
        self.require_because((&annotation.ty, ty.span), (&inner.ty, inner.span), message)?;
        inner.for_each_variable(&mut |id| self.solver[id].is_annotated = true);
        let stars = inner.stars.union(&annotation.stars);
        Ok(Pattern { kind: inner.kind, ty: annotation.ty, stars, span })
    }

    /// Requires that a pattern of type `ty` fits a value, and brings its variables into scope.
    pub(super) fn match_pattern(&mut self, pattern: &Pattern, ty: &Type, value: (&Type, Span)) -> Checked<()> {
        self.require_because((ty, pattern.span), value, "this value does not fit the pattern")?;
        self.bind_pattern(pattern);
        Ok(())
    }

    /// Infers a pattern for values of a known type, and brings its variables into scope.
    pub(super) fn pattern_for(&mut self, pattern: &ast::Pattern, value: (&Type, Span)) -> Checked<Pattern> {
        let pattern = self.pattern(pattern)?;
        self.check_variables(&[], std::slice::from_ref(&pattern))?;
        self.match_pattern(&pattern, &pattern.ty, value)?;
        Ok(pattern)
    }

    pub(super) fn bind_pattern(&mut self, pattern: &Pattern) {
        match &pattern.kind {
            PatternKind::Wildcard | PatternKind::Literal(_) => {}
            PatternKind::Bind(id) => self.bind(*id, pattern.ty.clone()),
            PatternKind::Record(fields) => fields.iter().for_each(|(_, field)| self.bind_pattern(field)),
            PatternKind::Construct(_, payload) => payload.iter().for_each(|part| self.bind_pattern(part)),
        }
    }

    /// Refuses a name that comes twice among sizes and patterns that are bound together.
    pub(super) fn check_variables(&self, sizes: &[Id], patterns: &[Pattern]) -> Checked<()> {
        let mut ids = sizes.to_vec();
        patterns.iter().for_each(|pattern| pattern.for_each_variable(&mut |id| ids.push(id)));
        ids.sort_by_key(|&id| (self.solver[id].name.as_str(), id));
        let binders = ids.windows(2).map(|pair| (&self.solver[pair[0]], &self.solver[pair[1]]));
        match binders.into_iter().find(|(first, second)| first.name == second.name) {
            None => Ok(()),
            Some((first, second)) => Err(defined_twice("name", &first.name, [first.span, second.span])),
        }
    }
}
