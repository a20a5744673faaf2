//! Operators, applications and atoms, by precedence climbing.

use super::pattern::variable;
use super::{Parsed, Parser, error, numbered, path_of};
use crate::ast::{Exp, ExpKind, Ident, Index, Path, RangeKind, Step};
use crate::lexer::{Kind, starts_symbol};
use crate::{Literal, MAX_NESTING, Span};

/// How tightly an infix form binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Any,
    Annotation,
    Range,
    Backtick,
    With,
    PipeForward,
    PipeBackward,
    Or,
    And,
    Comparison,
    Bitwise,
    Shift,
    Sum,
    Product,
    Power,
}

/// An operator binds like the longest built-in operator that it starts with.
fn level_of(symbol: &str) -> Level {
    match symbol.trim_start_matches(|c| !starts_symbol(c)).as_bytes() {
        [b'|', b'>', ..] => Level::PipeForward,
        [b'<', b'|', ..] => Level::PipeBackward,
        [b'|', b'|', ..] => Level::Or,
        [b'&', b'&', ..] => Level::And,
        [b'<', b'<', ..] | [b'>', b'>', ..] => Level::Shift,
        [b'*', b'*', ..] => Level::Power,
        [b'&' | b'^' | b'|', ..] => Level::Bitwise,
        [b'+' | b'-', ..] => Level::Sum,
        [b'*' | b'/' | b'%', ..] => Level::Product,
        _ => Level::Comparison,
    }
}

impl Parser<'_> {
    pub(super) fn exp(&mut self) -> Parsed<Exp> {
        self.exp_above(Level::Any)
    }

    pub(super) fn boxed_exp(&mut self) -> Parsed<Box<Exp>> {
        self.exp().map(Box::new)
    }

    /// An expression whose infix forms all bind more tightly than `floor`.
    fn exp_above(&mut self, floor: Level) -> Parsed<Exp> {
        self.nested(|parser| {
            let start = parser.peek().span;
            let mut exp = parser.operand()?;
            while let Some(level) = parser.infix_level().filter(|&level| level > floor) {
                let left = Box::new(exp);
                let kind = match level {
                    Level::Annotation if parser.eat(":") => ExpKind::Ascribe(left, Box::new(parser.ty()?)),
                    Level::Annotation => {
                        parser.next();
                        ExpKind::Coerce(left, Box::new(parser.ty()?))
                    }
                    Level::Range => parser.range(left)?,
                    Level::With => parser.update(left)?,
                    _ => ExpKind::Operators(left, parser.operators(floor)?),
                };
                exp = Exp { kind, span: parser.since(start) };
                parser.deepen()?;
            }
            Ok(exp)
        })
    }

    /// The level of the infix form that comes next, unless it is the end of a section.
    fn infix_level(&self) -> Option<Level> {
        let token = self.peek();
        match token.text {
            ":" | ":>" => Some(Level::Annotation),
            ".." | "..." | "..<" | "..>" => Some(Level::Range),
            "with" => Some(Level::With),
            "`" if self.ahead(3).text != ")" => Some(Level::Backtick),
            symbol if token.kind == Kind::Symbol && self.ahead(1).text != ")" => Some(level_of(symbol)),
            _ => None,
        }
    }

    fn is_operator(&self) -> bool {
        self.peek().kind == Kind::Symbol || self.is("`")
    }

    fn operator(&mut self) -> Parsed<Path> {
        let token = self.next();
        if token.kind == Kind::Symbol {
            return Ok(path_of(token));
        }
        let path = self.path("a function's name")?;
        self.close("`", token)?;
        Ok(path)
    }

    fn operators(&mut self, floor: Level) -> Parsed<Vec<(Path, Exp)>> {
        let mut chain = Vec::new();
        while let Some(level) = self.infix_level().filter(|&level| level > floor && self.is_operator()) {
            let operator = self.operator()?;
            // `<|` alone associates to the right.
            let level = if level == Level::PipeBackward { Level::PipeForward } else { level };
            chain.push((operator, self.exp_above(level)?));
        }
        Ok(chain)
    }

    fn range(&mut self, start: Box<Exp>) -> Parsed<ExpKind> {
        let bound = |parser: &mut Self| parser.exp_above(Level::Range).map(Box::new);
        let second = self.after("..", bound)?;
        let kind = match self.peek().text {
            "..." => RangeKind::Through,
            "..<" => RangeKind::UpTo,
            "..>" => RangeKind::DownTo,
            _ => return Err(self.unexpected("`...`, `..<` or `..>`")),
        };
        self.next();
        Ok(ExpKind::Range { start, second, end: bound(self)?, kind })
    }

    fn update(&mut self, target: Box<Exp>) -> Parsed<ExpKind> {
        self.next();
        let mut path = Vec::new();
        self.step(&mut path)?;
        self.steps(&mut path)?;
        self.expect("=")?;
        Ok(ExpKind::Update { target, path, value: Box::new(self.exp_above(Level::With)?) })
    }

    fn operand(&mut self) -> Parsed<Exp> {
        let start = self.peek().span;
        let kind = if self.eat("-") {
            let operand = self.nested(Self::operand)?;
            match operand.kind {
                // `-0` may turn out to be a float, whose sign an integer cannot hold.
                ExpKind::Literal(value, ty) if value != Literal::Int(0) => match value.negated() {
                    Some(negated) => ExpKind::Literal(negated, ty),
                    None => ExpKind::Negate(Box::new(operand)),
                },
                _ => ExpKind::Negate(Box::new(operand)),
            }
        } else if self.eat("!") {
            ExpKind::Not(Box::new(self.nested(Self::operand)?))
        } else if self.peek().kind == Kind::Constructor {
            let name = self.constructor()?.name;
            ExpKind::Construct(name, self.arguments()?)
        } else if let Some(kind) = self.keyword_exp()? {
            kind
        } else {
            let head = self.atom()?;
            if !self.starts_argument() {
                return Ok(head);
            }
            ExpKind::Apply(Box::new(head), self.arguments()?)
        };
        Ok(Exp { kind, span: self.since(start) })
    }

    /// Atoms, and perhaps a lambda without parentheses at the end.
    fn arguments(&mut self) -> Parsed<Vec<Exp>> {
        self.curried(Self::starts_argument, |parser| match parser.is("\\") {
            true => parser.operand(),
            false => parser.atom(),
        })
    }

    fn starts_argument(&self) -> bool {
        let token = self.peek();
        matches!(token.kind, Kind::Name | Kind::Constructor | Kind::String)
            || matches!(token.text, "(" | "[" | "{" | "???" | "\\")
            || self.is_literal()
    }

    pub(super) fn atom(&mut self) -> Parsed<Exp> {
        let start = self.peek().span;
        let head = self.primary()?;
        let mut steps = Vec::new();
        self.steps(&mut steps)?;
        if steps.is_empty() {
            return Ok(head);
        }
        Ok(Exp { kind: ExpKind::Access(Box::new(head), steps), span: self.since(start) })
    }

    fn primary(&mut self) -> Parsed<Exp> {
        let token = self.peek();
        let kind = match (token.kind, token.text) {
            (Kind::Name, _) => {
                let path = self.dotted()?;
                match self.ahead(1).text == "(" && self.eat(".") {
                    true => ExpKind::Open(path, Box::new(self.parenthesised()?)),
                    false => ExpKind::Path(path),
                }
            }
            (Kind::Constructor, _) => ExpKind::Construct(self.constructor()?.name, Vec::new()),
            (Kind::String, _) => ExpKind::String(self.quoted(Kind::String)?.as_bytes().into()),
            (_, "(") => return self.parenthesised(),
            (_, "[") => ExpKind::Array(self.list("]", Self::exp)?),
            (_, "{") => ExpKind::Record(self.list("}", Self::field)?),
            _ if self.eat("???") => ExpKind::Hole,
            _ if self.is_literal() => self.literal().map(|(value, ty)| ExpKind::Literal(value, ty))?,
            _ => return Err(self.unexpected("an expression")),
        };
        Ok(Exp { kind, span: self.since(token.span) })
    }

    /// The parts of the next token, which count as nesting because each may be a projection.
    fn dotted(&mut self) -> Parsed<Path> {
        let path = path_of(self.peek());
        self.nested(|parser| path.qualifiers().iter().try_for_each(|_| parser.deepen()))?;
        self.next();
        Ok(path)
    }

    fn field(&mut self) -> Parsed<(Ident, Exp)> {
        let name = self.field_name()?;
        let value = self.after("=", Self::exp)?.unwrap_or_else(|| variable(name.clone()));
        Ok((name, value))
    }

    /// A tuple, a section, or an expression in parentheses.
    fn parenthesised(&mut self) -> Parsed<Exp> {
        let opener = self.next();
        let is_negation = self.is("-") && self.ahead(1).text != ")";
        let kind = if self.is(")") {
            ExpKind::Record(Vec::new())
        } else if self.is(".") {
            let mut steps = Vec::new();
            self.steps(&mut steps)?;
            ExpKind::AccessSection(steps)
        } else if self.is("!") && self.ahead(1).text == ")" {
            ExpKind::Path(path_of(self.next()))
        } else if self.is_operator() && !is_negation {
            let operator = self.operator()?;
            match self.is(")") {
                true => ExpKind::Path(operator),
                false => ExpKind::RightSection(operator, self.boxed_exp()?),
            }
        } else {
            let first = self.exp()?;
            if self.is_operator() {
                ExpKind::LeftSection(Box::new(first), self.operator()?)
            } else {
                let mut components = self.finish_list(opener, vec![first], ")", Self::exp)?;
                let kind = match components.len() {
                    1 => components.remove(0).kind,
                    _ => ExpKind::Record(numbered(components, |exp| exp.span)),
                };
                return Ok(Exp { kind, span: self.since(opener.span) });
            }
        };
        self.close(")", opener)?;
        Ok(Exp { kind, span: self.since(opener.span) })
    }

    /// Any number of `.field` and `[indices]`. A bracket after a blank starts an array instead.
    pub(super) fn steps(&mut self, steps: &mut Vec<Step>) -> Parsed<()> {
        let depth = self.depth;
        while self.eat(".") || (self.is("[") && self.is_adjacent()) {
            self.step(steps)?;
            self.deepen()?;
        }
        self.depth = depth;
        Ok(())
    }

    fn step(&mut self, steps: &mut Vec<Step>) -> Parsed<()> {
        let token = self.peek();
        // `a.b` and `0.1` are single tokens that hold two fields.
        let is_positions = token.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if token.kind == Kind::Name || (token.kind == Kind::Number && is_positions) {
            steps.extend(self.dotted()?.0.into_iter().map(Step::Field));
            return Ok(());
        }
        if !self.is("[") {
            return Err(self.unexpected("a field name or `[`"));
        }
        let indices = self.list("]", Self::index)?;
        let span = self.since(token.span);
        check_rank(indices.len(), span)?;
        steps.push(Step::Index(indices, span));
        Ok(())
    }

    fn index(&mut self) -> Parsed<Index> {
        let bound = |parser: &mut Self| match parser.peek().text {
            ":" | "," | "]" => Ok(None),
            _ => parser.exp_above(Level::Annotation).map(|exp| Some(Box::new(exp))),
        };
        let start = bound(self)?;
        if !self.eat(":") {
            return start.map(|exp| Index::At(*exp)).ok_or_else(|| self.unexpected("an index"));
        }
        let end = bound(self)?;
        Ok(Index::Slice { start, end, stride: self.after(":", bound)?.flatten() })
    }
}

fn check_rank(rank: usize, span: Span) -> Parsed<()> {
    match rank {
        0 => Err(error(span, "these brackets hold no index").note("to pass an empty array, put a space before it")),
        1..=MAX_NESTING => Ok(()),
        _ => Err(error(span, format!("this has more than {MAX_NESTING} indices"))),
    }
}
