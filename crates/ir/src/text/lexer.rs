//! Splits the text form into tokens, and walks over them.

use super::{Words, meaning_of};

/// Why a text is not a program, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl std::fmt::Display for ParseError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for ParseError {}

pub(super) type Parsed<T> = Result<T, ParseError>;

pub(super) fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(super) fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || "_.'".contains(c)
}

pub(super) fn starts_number(c: char) -> bool {
    c.is_ascii_digit() || c == '-' || c == '+'
}

/// A string literal: quotes, backslashes and newlines are escaped.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// The length of the token or comment that `text` starts with; `None` for an open string.
fn token_length(text: &str, first: char) -> Option<usize> {
    let mut previous = first;
    let mut rest = text.char_indices().skip(1);
    let end = match first {
        '/' if text.starts_with("//") => text.find('\n'),
        '-' if text.starts_with("->") => Some(2),
        '"' => loop {
            match rest.next()? {
                (at, '"') => break Some(at + 1),
                (_, '\\') => _ = rest.next(),
                _ => {}
            }
        },
        _ if starts_name(first) => text.find(|c| !continues_name(c)),
        _ if starts_number(first) => rest.find_map(|(at, c)| {
            let after_exponent = std::mem::replace(&mut previous, c) == 'e';
            (!(continues_name(c) || after_exponent && starts_number(c))).then_some(at)
        }),
        _ => Some(first.len_utf8()),
    };
    Some(end.unwrap_or(text.len()))
}

/// A cursor over the tokens, each a slice of the source. Past the last one it sees the empty token.
pub(super) struct Tokens<'t> {
    source: &'t str,
    tokens: Vec<(usize, &'t str)>,
    pub position: usize,
}

impl<'t> Tokens<'t> {
    pub fn new(source: &'t str) -> Parsed<Self> {
        let mut tokens = Self { source, tokens: Vec::new(), position: 0 };
        let mut rest = source.trim_start();
        while let Some(first) = rest.chars().next() {
            let offset = source.len() - rest.len();
            let length = token_length(rest, first).ok_or_else(|| tokens.error_in(offset, "the string never ends"))?;
            if !rest.starts_with("//") {
                tokens.tokens.push((offset, &rest[..length]));
            }
            rest = rest[length..].trim_start();
        }
        Ok(tokens)
    }

    fn error_in(&self, offset: usize, message: impl Into<String>) -> ParseError {
        let before = &self.source[..offset];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        ParseError { line: before.matches('\n').count() + 1, column, message: message.into() }
    }

    pub fn error_at(&self, position: usize, message: impl Into<String>) -> ParseError {
        self.error_in(self.tokens.get(position).map_or(self.source.len(), |token| token.0), message)
    }

    pub fn expected(&self, what: &str) -> ParseError {
        let found = if self.peek().is_empty() { "the end".into() } else { format!("`{}`", self.peek()) };
        self.error_at(self.position, format!("expected {what}, found {found}"))
    }

    pub fn ahead(&self, distance: usize) -> &'t str {
        self.tokens.get(self.position + distance).map_or("", |token| token.1)
    }

    pub fn peek(&self) -> &'t str {
        self.ahead(0)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.position += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Takes the next token if `read` makes something of it.
    pub fn take<T>(&mut self, what: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Parsed<T> {
        let value = read(self.peek()).ok_or_else(|| self.expected(what))?;
        self.position += 1;
        Ok(value)
    }

    pub fn eat_word<T: Copy>(&mut self, words: Words<T>) -> Option<T> {
        meaning_of(words, self.peek()).inspect(|_| self.position += 1)
    }

    pub fn name(&mut self) -> Parsed<&'t str> {
        self.take("a name", |token| token.starts_with(starts_name).then_some(token))
    }

    pub fn count<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        self.take("a count", |token| token.parse().ok())
    }

    pub fn eat_string(&mut self) -> Option<String> {
        let mut chars = self.peek().strip_prefix('"')?.strip_suffix('"')?.chars();
        self.position += 1;
        let unescaped = std::iter::from_fn(|| match chars.next()? {
            '\\' => chars.next().map(|c| if c == 'n' { '\n' } else { c }),
            c => Some(c),
        });
        Some(unescaped.collect())
    }

    pub fn string(&mut self) -> Parsed<String> {
        self.eat_string().ok_or_else(|| self.expected("a string"))
    }

    /// Passes over a block in braces.
    pub fn skip_block(&mut self) -> Parsed<()> {
        self.expect("{")?;
        let mut depth = 1;
        while depth > 0 {
            match self.take("`}`", |token| Some(token).filter(|token| !token.is_empty()))? {
                "{" => depth += 1,
                "}" => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }
}
