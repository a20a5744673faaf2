//! Definitions, and the expressions that start with a keyword and extend as far right as they can.

use super::pattern::{as_initial_value, binder, variable};
use super::{Parsed, Parser, error, path_of};
use crate::ast::{Definition, Exp, ExpKind, Function, Ident, Loop, LoopForm, Pattern, Statement, Step};
use crate::lexer::{Kind, Token};

impl Parser<'_> {
    /// What follows `def`, `entry` or the `let` of a local function.
    pub(super) fn definition(&mut self, is_entry: bool) -> Parsed<Definition> {
        let is_infix = match self.is_ident() {
            true => self.is_plain_symbol(1) || self.ahead(1).text == "!",
            false => !self.is_value_name() && self.starts_pattern_atom(),
        };
        let (name, type_params, params) = if is_infix {
            let left = self.pattern_atom()?;
            (self.infix_name()?, Vec::new(), vec![left, self.pattern_atom()?])
        } else {
            (self.value_name()?, self.type_params()?, self.params()?)
        };
        let result = self.after(":", Self::ty)?;
        self.expect("=")?;
        let function = Function { params, result, body: self.exp()? };
        Ok(Definition { name, is_entry, type_params, function, attributes: Vec::new() })
    }

    fn infix_name(&mut self) -> Parsed<Ident> {
        if self.is("!") {
            return Err(error(self.peek().span, "`!` is a prefix operator, and cannot be used as infix"));
        }
        match self.is_plain_symbol(0) {
            true => Ok(self.next_as_ident()),
            false => Err(self.unexpected("the operator to define")),
        }
    }

    pub(super) fn keyword_exp(&mut self) -> Parsed<Option<ExpKind>> {
        let keyword = self.peek();
        let parse: fn(&mut Self, Token<'_>) -> Parsed<ExpKind> = match keyword.text {
            "let" => Self::block,
            "if" => Self::conditional,
            "match" => Self::cases,
            "loop" => Self::repetition,
            "\\" => Self::lambda,
            "assert" => Self::assertion,
            "#[" => {
                return Ok(Some(ExpKind::Attribute(self.bracketed_attribute()?, self.boxed_exp()?)));
            }
            _ => return Ok(None),
        };
        self.next();
        parse(self, keyword).map(Some)
    }

    fn conditional(&mut self, keyword: Token<'_>) -> Parsed<ExpKind> {
        let condition = self.boxed_exp()?;
        self.close("then", keyword)?;
        let then = self.boxed_exp()?;
        self.close("else", keyword)?;
        Ok(ExpKind::If { condition, then, otherwise: self.boxed_exp()? })
    }

    fn cases(&mut self, keyword: Token<'_>) -> Parsed<ExpKind> {
        let scrutinee = self.boxed_exp()?;
        self.close("case", keyword)?;
        let mut cases = Vec::new();
        while cases.is_empty() || self.eat("case") {
            let pattern = self.pattern_with(Self::type_before_arrow)?;
            self.expect("->")?;
            cases.push((pattern, self.exp()?));
        }
        Ok(ExpKind::Match(scrutinee, cases))
    }

    fn repetition(&mut self, keyword: Token<'_>) -> Parsed<ExpKind> {
        let param = self.pattern()?;
        let initial = match self.after("=", Self::exp)? {
            Some(initial) => initial,
            None => as_initial_value(&param)?,
        };
        let form = if self.eat("while") {
            LoopForm::While(self.exp()?)
        } else if !self.eat("for") {
            return Err(self.unexpected("`for` or `while`").label(keyword.span, "for this loop"));
        } else if self.ahead(1).text == "<" && (self.is_ident() || self.is("_")) {
            let counter = self.next_as_ident();
            self.next();
            LoopForm::For { counter, bound: self.exp()? }
        } else {
            let element = self.pattern()?;
            self.expect("in")?;
            LoopForm::ForIn { element, array: self.exp()? }
        };
        self.close("do", keyword)?;
        Ok(ExpKind::Loop(Box::new(Loop { param, initial, form, body: self.exp()? })))
    }

    fn lambda(&mut self, keyword: Token<'_>) -> Parsed<ExpKind> {
        let params = self.params()?;
        if params.is_empty() {
            return Err(self.unexpected("a parameter"));
        }
        let result = self.after(":", Self::type_before_arrow)?;
        self.close("->", keyword)?;
        Ok(ExpKind::Lambda(Box::new(Function { params, result, body: self.exp()? })))
    }

    fn assertion(&mut self, _keyword: Token<'_>) -> Parsed<ExpKind> {
        let condition = Box::new(self.nested(Self::atom)?);
        Ok(ExpKind::Assert { condition, body: self.boxed_exp()? })
    }

    /// A whole chain of bindings, so that its length costs no stack.
    fn block(&mut self, first: Token<'_>) -> Parsed<ExpKind> {
        let mut statements = Vec::new();
        let mut keyword = first;
        loop {
            statements.push(self.statement()?);
            if !self.is("let") {
                self.close("in", keyword)?;
            }
            if !self.is("let") {
                return Ok(ExpKind::Block(statements, self.boxed_exp()?));
            }
            keyword = self.next();
        }
    }

    fn statement(&mut self) -> Parsed<Statement> {
        if let Some(update) = self.update_statement()? {
            return Ok(update);
        }
        if self.is_local_function() {
            return self.definition(false).map(Statement::Function);
        }
        let sizes = self.size_binders()?;
        let pattern = self.pattern()?;
        self.expect("=")?;
        Ok(Statement::Let { sizes, pattern, value: self.exp()? })
    }

    fn is_local_function(&mut self) -> bool {
        let start = self.at;
        let found = self.is_value_name()
            && self.value_name().is_ok()
            && (self.starts_type_param() || self.starts_pattern_atom());
        self.at = start;
        found
    }

    /// `let a[i].field = value`, if that is what comes next.
    fn update_statement(&mut self) -> Parsed<Option<Statement>> {
        let (start, token) = (self.at, self.peek());
        let has_steps = token.text.contains('.') || matches!(self.ahead(1).text, "." | "[");
        if token.kind != Kind::Name || !has_steps {
            return Ok(None);
        }
        let mut names = path_of(self.next()).0;
        let name = names.remove(0);
        let mut path: Vec<Step> = names.into_iter().map(Step::Field).collect();
        self.steps(&mut path)?;
        // `let f[n] x = ...` turns out to define a function.
        let has_size_param = self.tokens[start + 3.min(self.at - start - 1)].text == "]";
        if path.is_empty() || (has_size_param && !self.is("=")) {
            self.at = start;
            return Ok(None);
        }
        self.expect("=")?;
        let value = self.boxed_exp()?;
        let pattern: Pattern = binder(&name);
        let kind = ExpKind::Update { target: Box::new(variable(name)), path, value };
        let value = Exp { kind, span: self.since(token.span) };
        Ok(Some(Statement::Let { sizes: Vec::new(), pattern, value }))
    }
}
