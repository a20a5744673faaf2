//! Patterns.

use super::{Parsed, Parser, error, numbered};
use crate::ast::{Exp, ExpKind, Ident, Path, Pattern, PatternKind, Type};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        self.pattern_with(Self::ty)
    }

    /// A pattern whose annotation, if it has one, is parsed by `annotation`.
    pub(super) fn pattern_with(&mut self, annotation: fn(&mut Self) -> Parsed<Type>) -> Parsed<Pattern> {
        self.nested(|parser| {
            parser.attributes()?;
            let start = parser.peek().span;
            let pattern = if parser.peek().kind == Kind::Constructor {
                let kind = PatternKind::Construct(parser.constructor()?.name, parser.params()?);
                Pattern { kind, span: parser.since(start) }
            } else {
                parser.pattern_atom()?
            };
            parser.annotated(pattern, annotation)
        })
    }

    fn annotated(&mut self, pattern: Pattern, annotation: fn(&mut Self) -> Parsed<Type>) -> Parsed<Pattern> {
        let Some(ty) = self.after(":", annotation)? else { return Ok(pattern) };
        let span = self.since(pattern.span);
        Ok(Pattern { kind: PatternKind::Ascribe(Box::new(pattern), Box::new(ty)), span })
    }

    pub(super) fn starts_pattern_atom(&self) -> bool {
        matches!(self.peek().kind, Kind::Name | Kind::Constructor)
            || matches!(self.peek().text, "_" | "(" | "{" | "-")
            || self.is_literal()
    }

    /// The parameters of a function, or the payload of a constructor.
    pub(super) fn params(&mut self) -> Parsed<Vec<Pattern>> {
        self.curried(Self::starts_pattern_atom, Self::pattern_atom)
    }

    pub(super) fn pattern_atom(&mut self) -> Parsed<Pattern> {
        let start = self.peek().span;
        let kind = if self.is_value_name() {
            PatternKind::Bind(self.value_name()?.name)
        } else if self.eat("_") {
            PatternKind::Wildcard
        } else if self.is("(") {
            let mut components = self.list(")", Self::pattern)?;
            if components.len() == 1 {
                return Ok(components.remove(0));
            }
            PatternKind::Record(numbered(components, |pattern| pattern.span))
        } else if self.is("{") {
            PatternKind::Record(self.list("}", Self::field_pattern)?)
        } else if self.peek().kind == Kind::Constructor {
            PatternKind::Construct(self.constructor()?.name, Vec::new())
        } else if self.is_literal() {
            let (value, ty) = self.literal()?;
            PatternKind::Literal(value, ty)
        } else if self.eat("-") {
            let (value, ty) = self.literal()?;
            let message = "only a number can be negated in a pattern";
            PatternKind::Literal(value.negated().ok_or_else(|| error(start, message))?, ty)
        } else {
            return Err(self.unexpected("a pattern"));
        };
        Ok(Pattern { kind, span: self.since(start) })
    }

    fn field_pattern(&mut self) -> Parsed<(Ident, Pattern)> {
        let field = self.field_name()?;
        let pattern = match self.after("=", Self::pattern)? {
            Some(pattern) => pattern,
            None => self.annotated(binder(&field), Self::ty)?,
        };
        Ok((field, pattern))
    }
}

pub(super) fn binder(ident: &Ident) -> Pattern {
    Pattern { kind: PatternKind::Bind(ident.name.clone()), span: ident.span }
}

pub(super) fn variable(ident: Ident) -> Exp {
    Exp { span: ident.span, kind: ExpKind::Path(Path(vec![ident])) }
}

/// The initial value of a loop that gives none: the variables that its pattern names.
pub(super) fn as_initial_value(pattern: &Pattern) -> Parsed<Exp> {
    let span = pattern.span;
    match &pattern.kind {
        PatternKind::Bind(name) => Ok(variable(Ident { name: name.clone(), span })),
        PatternKind::Ascribe(inner, _) => as_initial_value(inner),
        PatternKind::Record(fields) => {
            let fields = fields.iter().map(|(name, field)| Ok((name.clone(), as_initial_value(field)?)));
            Ok(Exp { kind: ExpKind::Record(fields.collect::<Parsed<_>>()?), span })
        }
        _ => Err(error(span, "this loop needs an initial value").here("this names no variable to start from")),
    }
}
