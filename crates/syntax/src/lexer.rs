//! Splits text into tokens. A token is a kind and a span; the parser reads its text.

use crate::{Category, Diagnostic, FileId, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A name, or several joined by dots.
    Name,
    /// An infix operator, perhaps after module names. Includes `-`, `*`, `|`, `<` and `^`.
    Symbol,
    Constructor,
    Number,
    Character,
    String,
    /// A reserved word or a punctuation mark.
    Fixed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
}

pub(crate) const COMMENT_HINT: &str = "a comment starts with `--`";

/// Longer marks come before their prefixes.
const PUNCTUATION: [&str; 22] = [
    "(", ")", "[", "]", ",", ":>", ":", "{", "}", "...", "..<", "..>", "..", ".", "\\", "`", "#[", "'^", "'~", "'",
    "???", "?",
];

#[rustfmt::skip]
fn is_reserved(word: &str) -> bool {
    matches!(
        word,
        "true" | "false" | "if" | "then" | "else" | "def" | "let" | "loop" | "in" | "val" | "for"
            | "do" | "with" | "local" | "open" | "include" | "import" | "type" | "entry" | "module"
            | "while" | "assert" | "match" | "case" | "_"
    )
}

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '\''
}

pub(crate) fn starts_symbol(c: char) -> bool {
    matches!(c, '+' | '-' | '*' | '/' | '%' | '=' | '!' | '>' | '<' | '|' | '&' | '^')
}

/// The tokens of a file, the last of which is [`Kind::End`].
pub(crate) fn tokenise(file: FileId, text: &str) -> Result<Vec<Token<'_>>, Diagnostic> {
    if u32::try_from(text.len()).is_err() {
        let start = Span { file, start: 0, end: 0 };
        return Err(Diagnostic::error(Category::Syntax, start, "this file is larger than 4 GiB"));
    }
    let mut lexer = Lexer { file, text, at: 0, tokens: Vec::with_capacity(text.len() / 4) };
    loop {
        lexer.skip_blanks();
        let start = lexer.at;
        let kind = lexer.token()?;
        lexer.tokens.push(Token { kind, text: &text[start..lexer.at], span: lexer.span(start) });
        if kind == Kind::End {
            return Ok(lexer.tokens);
        }
    }
}

struct Lexer<'a> {
    file: FileId,
    text: &'a str,
    at: usize,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn span(&self, start: usize) -> Span {
        Span { file: self.file, start: start as u32, end: self.at as u32 }
    }

    fn skip_while(&mut self, accept: impl Fn(char) -> bool) {
        self.at = self.text.len() - self.rest().trim_start_matches(accept).len();
    }

    /// Skips `mark` if a character that satisfies `next` follows it.
    fn skip_before(&mut self, mark: char, next: impl Fn(char) -> bool) -> bool {
        let found = self.rest().strip_prefix(mark).is_some_and(|rest| rest.starts_with(next));
        self.at += usize::from(found);
        found
    }

    fn skip_blanks(&mut self) {
        self.skip_while(char::is_whitespace);
        while self.rest().starts_with("--") {
            self.at += self.rest().find(['\n', '\r']).unwrap_or(self.rest().len());
            self.skip_while(char::is_whitespace);
        }
    }

    fn token(&mut self) -> Result<Kind, Diagnostic> {
        let start = self.at;
        let Some(first) = self.rest().chars().next() else { return Ok(Kind::End) };
        if starts_name(first) {
            return Ok(self.word());
        }
        if starts_symbol(first) {
            self.symbol();
            let is_fixed = matches!(&self.text[start..self.at], "=" | "->" | "!");
            return Ok(if is_fixed { Kind::Fixed } else { Kind::Symbol });
        }
        if first.is_ascii_digit() || self.at_bare_fraction() {
            self.number();
            return Ok(Kind::Number);
        }
        if self.skip_before('#', starts_name) {
            self.skip_while(continues_name);
            return Ok(Kind::Constructor);
        }
        if first == '"' {
            return self.string();
        }
        if let Some(length) = character_length(self.rest()) {
            self.at += length;
            return Ok(Kind::Character);
        }
        if let Some(mark) = PUNCTUATION.iter().find(|mark| self.rest().starts_with(**mark)) {
            self.at += mark.len();
            return Ok(Kind::Fixed);
        }
        self.at += first.len_utf8();
        let message = format!("unexpected character `{}`", first.escape_debug());
        let error = Diagnostic::error(Category::Syntax, self.span(start), message);
        Err(match first {
            '#' => error.note(COMMENT_HINT),
            ';' => error.note("nothing ends a binding but the next `let`, or `in`"),
            _ => error,
        })
    }

    fn word(&mut self) -> Kind {
        let start = self.at;
        self.skip_while(continues_name);
        let word = &self.text[start..self.at];
        if is_reserved(word) {
            self.at += usize::from(word == "type" && self.rest().starts_with(['^', '~']));
            return Kind::Fixed;
        }
        while self.skip_before('.', starts_name) {
            self.skip_while(continues_name);
        }
        if self.skip_before('.', starts_symbol) {
            self.symbol();
            return Kind::Symbol;
        }
        Kind::Name
    }

    fn symbol(&mut self) {
        self.skip_while(|c| starts_symbol(c) || c == '.');
    }

    /// Whether `.5` comes next, in a place where it cannot be a tuple's field.
    fn at_bare_fraction(&self) -> bool {
        let is_fraction = matches!(self.rest().as_bytes(), [b'.', b'0'..=b'9', ..]);
        is_fraction
            && self.tokens.last().is_some_and(|previous| match previous.kind {
                Kind::Fixed => !matches!(previous.text, "(" | ")" | "]" | "}" | "???"),
                kind => kind == Kind::Symbol,
            })
    }

    /// Takes everything that could belong to a number, so that a malformed one is one token.
    fn number(&mut self) {
        // In `pair.0.1` the digits are fields.
        if self.tokens.last().is_some_and(|previous| previous.text == ".") {
            return self.skip_while(|c| c.is_ascii_digit());
        }
        let is_hex = matches!(self.rest().as_bytes(), [b'0', b'x' | b'X', ..]);
        let (radix, exponent) = if is_hex { (16, ['p', 'P']) } else { (10, ['e', 'E']) };
        let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
        self.skip_while(is_part);
        if self.skip_before('.', |c| c.is_digit(radix)) {
            self.skip_while(is_part);
        }
        let is_digit = |c: char| c.is_ascii_digit();
        if self.text[..self.at].ends_with(exponent)
            && (self.skip_before('-', is_digit) || self.skip_before('+', is_digit))
        {
            self.skip_while(is_part);
        }
    }

    fn string(&mut self) -> Result<Kind, Diagnostic> {
        let start = self.at;
        self.at += 1;
        loop {
            self.skip_while(|c| !matches!(c, '"' | '\\' | '\n'));
            match self.rest().as_bytes() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\', ..] => self.at += 2,
                [b'\\', ..] => self.at += 1,
                _ => {
                    let message = "this string has no closing quote on its line";
                    return Err(Diagnostic::error(Category::Syntax, self.span(start), message));
                }
            }
        }
        self.at += 1;
        Ok(Kind::String)
    }
}

/// The length of the character literal that starts `text`, if one does.
fn character_length(text: &str) -> Option<usize> {
    let mut characters = text.strip_prefix('\'')?.chars();
    let first = characters.next().filter(|c| !matches!(c, '\'' | '\n'))?;
    let mut rest = characters.as_str();
    if first == '\\' {
        characters.next()?;
        rest = characters.as_str().trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    }
    Some(text.len() - rest.strip_prefix('\'')?.len())
}
