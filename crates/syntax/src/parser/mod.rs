//! A recursive-descent parser. This file holds the token cursor and the forms that every part of
//! the grammar uses; the others hold one part each.

mod binding;
mod expression;
mod module;
mod pattern;
mod types;

use crate::ast::{Declaration, Ident, Path, Spec};
use crate::lexer::{COMMENT_HINT, Kind, Token, starts_symbol, tokenise};
use crate::{Attribute, Category, Diagnostic, FileId, Literal, MAX_NESTING, Name, Primitive, SourceMap, Span, literal};

type Parsed<T> = Result<T, Diagnostic>;

/// Parses a file of declarations.
pub fn parse_file(sources: &SourceMap, file: FileId) -> Parsed<Vec<Declaration>> {
    let mut parser = Parser::new(sources, file)?;
    let declarations = parser.declarations()?;
    parser.take(Kind::End, "a declaration")?;
    Ok(declarations)
}

/// Parses a file of specs: the inside of a module type.
pub fn parse_specs(sources: &SourceMap, file: FileId) -> Parsed<Vec<Spec>> {
    let mut parser = Parser::new(sources, file)?;
    let specs = parser.specs()?;
    parser.take(Kind::End, "a spec")?;
    Ok(specs)
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    at: usize,
    depth: usize,
}

fn error(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Category::Syntax, span, message)
}

/// Splits a name or symbol token at the dots between its parts.
fn path_of(token: Token<'_>) -> Path {
    let mut parts = Vec::with_capacity(1);
    let (mut rest, mut start) = (token.text, token.span.start);
    loop {
        let split = if rest.starts_with(starts_symbol) { None } else { rest.split_once('.') };
        let part = split.map_or(rest, |(part, _)| part);
        let end = start + part.len() as u32;
        parts.push(Ident { name: part.into(), span: Span { start, end, ..token.span } });
        let Some((_, tail)) = split else { return Path(parts) };
        (rest, start) = (tail, end + 1);
    }
}

/// Gives the components of a tuple their field names.
fn numbered<T>(items: Vec<T>, span: impl Fn(&T) -> Span) -> Vec<(Ident, T)> {
    let field = |(index, item)| (Ident { name: Name::position(index), span: span(&item) }, item);
    items.into_iter().enumerate().map(field).collect()
}

impl<'a> Parser<'a> {
    fn new(sources: &'a SourceMap, file: FileId) -> Parsed<Parser<'a>> {
        Ok(Parser { tokens: tokenise(file, sources.text(file))?, at: 0, depth: 0 })
    }

    fn ahead(&self, distance: usize) -> Token<'a> {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    fn is(&self, text: &str) -> bool {
        self.peek().text == text
    }

    /// Whether no blank separates the next token from the previous one.
    fn is_adjacent(&self) -> bool {
        self.at > 0 && self.tokens[self.at - 1].span.end == self.peek().span.start
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        self.at += usize::from(found);
        found
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at - 1].span)
    }

    fn unexpected(&self, expected: &str) -> Diagnostic {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "end of file".to_owned(),
            _ => format!("`{}`", token.text),
        };
        // An error at the end of the file is shown after the last token, not on a blank line.
        let span = match (token.kind, self.at) {
            (Kind::End, 1..) => {
                let last = self.tokens[self.at - 1].span;
                Span { start: last.end, ..last }
            }
            _ => token.span,
        };
        error(span, format!("unexpected {found}")).here(format!("expected {expected}")).notes(self.advice(expected))
    }

    /// A note for a habit of other languages that would explain the next token.
    fn advice(&self, expected: &str) -> Option<&'static str> {
        let previous = self.tokens[..self.at].last().map_or("", |token| token.text);
        match (self.peek().text, expected) {
            ("//" | "/*" | "///" | "/**", _) => Some(COMMENT_HINT),
            ("=", "`then`" | "`do`") => Some("a comparison is `==`"),
            ("=", _) if previous == "]" => Some("an update gives a new array, as in `xs with [i] = x`"),
            ("->", "`=`") => Some("a result's type follows `:`, as in `def f (x: i32) : i32 = x`"),
            ("for" | "while", "an expression" | "`in`") => {
                Some("a loop names the value that it changes, as in `loop sum = 0 for i < n do sum + i`")
            }
            ("fn" | "fun" | "func" | "function", "a declaration") => Some("a function starts with `def`"),
            _ => None,
        }
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    /// Expects the token that completes the construct begun by `opener`.
    fn close(&mut self, text: &str, opener: Token<'_>) -> Parsed<()> {
        self.expect(text).map_err(|error| error.label(opener.span, format!("to go with this `{}`", opener.text)))
    }

    fn take(&mut self, kind: Kind, expected: &str) -> Parsed<Token<'a>> {
        if self.peek().kind == kind { Ok(self.next()) } else { Err(self.unexpected(expected)) }
    }

    /// Counts one more level of nesting, until the enclosing [`Parser::nested`] returns.
    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            let message = format!("this is nested more than {MAX_NESTING} levels deep");
            return Err(error(self.peek().span, message).note("give some inner parts a name"));
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        self.deepen()?;
        let result = parse(self);
        self.depth = depth;
        result
    }

    /// Parses with `parse` if `marker` comes next.
    fn after<T>(&mut self, marker: &str, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.eat(marker).then(|| parse(self)).transpose()
    }

    /// Items for as long as `starts` holds. Each is one level deeper, as curried parameters are.
    fn curried<T>(&mut self, starts: impl Fn(&Self) -> bool, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let depth = self.depth;
        let mut items = Vec::new();
        while starts(self) {
            self.deepen()?;
            items.push(item(self)?);
        }
        self.depth = depth;
        Ok(items)
    }

    /// An opening bracket, items separated by commas, and `closer`.
    fn list<T>(&mut self, closer: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let opener = self.next();
        self.finish_list(opener, Vec::new(), closer, item)
    }

    fn finish_list<T>(
        &mut self,
        opener: Token<'_>,
        mut items: Vec<T>,
        closer: &str,
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        while (items.is_empty() || self.eat(",")) && !self.is(closer) {
            items.push(item(self)?);
        }
        self.close(closer, opener)?;
        Ok(items)
    }

    fn is_ident(&self) -> bool {
        self.peek().kind == Kind::Name && !self.peek().text.contains('.')
    }

    fn next_as_ident(&mut self) -> Ident {
        let token = self.next();
        Ident { name: token.text.into(), span: token.span }
    }

    fn ident(&mut self) -> Parsed<Ident> {
        if self.is_ident() { Ok(self.next_as_ident()) } else { Err(self.unexpected("a name")) }
    }

    fn is_plain_symbol(&self, distance: usize) -> bool {
        let token = self.ahead(distance);
        token.kind == Kind::Symbol && token.text.starts_with(starts_symbol)
    }

    /// Whether a name comes next, or an operator in parentheses.
    fn is_value_name(&self) -> bool {
        self.is_ident() || (self.is("(") && self.is_plain_symbol(1) && self.ahead(2).text == ")")
    }

    fn value_name(&mut self) -> Parsed<Ident> {
        if !self.is_value_name() || !self.eat("(") {
            return self.ident();
        }
        let operator = self.next_as_ident();
        self.expect(")")?;
        Ok(operator)
    }

    fn field_name(&mut self) -> Parsed<Ident> {
        let token = self.peek();
        match token.text.parse() {
            Ok(position) if token.kind == Kind::Number => {
                Ok(Ident { name: Name::position(position), span: self.next().span })
            }
            _ if self.is_ident() => self.ident(),
            _ => Err(self.unexpected("a field name")),
        }
    }

    fn constructor(&mut self) -> Parsed<Ident> {
        let token = self.take(Kind::Constructor, "a constructor")?;
        Ok(Ident { name: token.text[1..].into(), span: token.span })
    }

    fn path(&mut self, expected: &str) -> Parsed<Path> {
        self.take(Kind::Name, expected).map(path_of)
    }

    fn quoted(&mut self, kind: Kind) -> Parsed<String> {
        let token = self.take(kind, "a string")?;
        literal::unquote(token.text).ok_or_else(|| error(token.span, "unknown escape sequence"))
    }

    fn is_literal(&self) -> bool {
        let token = self.peek();
        matches!(token.kind, Kind::Number | Kind::Character) || matches!(token.text, "true" | "false")
    }

    fn literal(&mut self) -> Parsed<(Literal, Option<Primitive>)> {
        let token = self.peek();
        if self.eat("true") || self.eat("false") {
            return Ok((Literal::Bool(token.text == "true"), Some(Primitive::Bool)));
        }
        if token.kind == Kind::Character {
            return match self.quoted(Kind::Character)?.parse::<char>() {
                Ok(character) => Ok((Literal::Int(u32::from(character).into()), None)),
                Err(_) => Err(error(token.span, "a character literal holds one character")),
            };
        }
        self.take(Kind::Number, "a number")?;
        literal::number(token.text).ok_or_else(|| error(token.span, format!("`{}` is not a valid number", token.text)))
    }

    /// Any number of `#[attribute]`.
    fn attributes(&mut self) -> Parsed<Vec<Attribute>> {
        self.curried(|parser| parser.is("#["), Self::bracketed_attribute)
    }

    fn bracketed_attribute(&mut self) -> Parsed<Attribute> {
        let opener = self.next();
        let attribute = self.attribute()?;
        self.close("]", opener)?;
        Ok(attribute)
    }

    fn attribute(&mut self) -> Parsed<Attribute> {
        if !self.is_ident() && self.peek().kind != Kind::Number {
            return Err(self.unexpected("an attribute"));
        }
        let name = self.next_as_ident().name;
        let arguments = match self.is("(") {
            true => self.nested(|parser| parser.list(")", Self::attribute))?,
            false => Vec::new(),
        };
        Ok(Attribute { name, arguments })
    }
}
