//! Reads a program's items, blocks, statements and operands; `parse_op.rs` reads the operations.
//!
//! Function bodies are read last, so that they can name any function or constant.

use rustc_hash::FxHashMap;

use super::lexer::{ParseError, Parsed, Tokens, starts_name, starts_number};
use super::literal::parse_literal;
use super::{INLININGS, plain_ports};
use crate::typing::{Signature, Typing};
use crate::{
    Block, Builder, ConstantId, Entry, Function, FunctionId, Op, Operand, Origin, OriginId, Port, Program, ScalarType,
    Tensor, Type, Var,
};

/// How deeply blocks and operands may nest.
const MAX_NESTING: usize = 100;

/// Reads the text form. Types are checked only where they have to be inferred: see [`crate::verify`].
pub fn parse(text: &str) -> Result<Program, ParseError> {
    let mut parser = Parser {
        tokens: Tokens::new(text)?,
        program: Program::default(),
        signatures: Vec::new(),
        functions: FxHashMap::default(),
        constants: FxHashMap::default(),
        origins: FxHashMap::default(),
        builder: Builder::default(),
        scopes: Vec::new(),
        nesting: 0,
    };
    let (mut bodies, mut entries) = (Vec::new(), Vec::new());
    while !parser.tokens.peek().is_empty() {
        parser.item(&mut bodies, &mut entries)?;
    }
    for (index, body) in bodies.into_iter().enumerate() {
        parser.function_body(index, body)?;
    }
    entries.into_iter().try_for_each(|entry| parser.resolve_entry(entry))?;
    Ok(parser.program)
}

/// A name that is being bound, and its declared type.
pub(super) type Binder<'t> = (&'t str, Option<Type>);

struct PendingBody<'t> {
    position: usize,
    params: Vec<&'t str>,
}

struct PendingEntry {
    name: String,
    /// Where its function is named.
    position: usize,
    ports: Option<(Vec<Port>, Vec<Port>)>,
}

pub(super) struct Parser<'t> {
    pub tokens: Tokens<'t>,
    pub program: Program,
    signatures: Vec<Signature>,
    functions: FxHashMap<&'t str, FunctionId>,
    pub constants: FxHashMap<&'t str, ConstantId>,
    pub origins: FxHashMap<Origin, OriginId>,
    pub builder: Builder,
    scopes: Vec<FxHashMap<&'t str, Var>>,
    nesting: usize,
}

impl<'t> Parser<'t> {
    /// One or more items with commas between them.
    pub fn some<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.tokens.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items, and then `close`.
    pub fn until<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let items = if self.tokens.peek() == close { Vec::new() } else { self.some(item)? };
        self.tokens.expect(close)?;
        Ok(items)
    }

    pub fn parenthesised<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.tokens.expect("(")?;
        self.until(")", item)
    }

    fn item(&mut self, bodies: &mut Vec<PendingBody<'t>>, entries: &mut Vec<PendingEntry>) -> Parsed<()> {
        if self.tokens.eat("constant") {
            return self.constant();
        }
        let is_entry = self.tokens.eat("entry");
        if is_entry && self.tokens.ahead(1) == "=" {
            entries.push(self.entry()?);
            return Ok(());
        }
        let inlining = self.tokens.eat_word(INLININGS).unwrap_or_default();
        self.tokens.expect("fn")?;
        let position = self.tokens.position;
        let label = self.tokens.name()?;
        let name = self.tokens.eat_string().unwrap_or_else(|| label.into());
        if is_entry {
            entries.push(PendingEntry { name: name.clone(), position, ports: None });
        }
        let id = self.program.add_function(Function { name, inlining, ..Function::default() });
        if self.functions.insert(label, id).is_some() {
            return Err(self.tokens.error_at(position, format!("`{label}` is defined twice")));
        }
        let params = self.parenthesised(|parser| {
            let name = parser.tokens.name()?;
            parser.tokens.expect(":")?;
            Ok((name, parser.ty()?))
        })?;
        let results = self.tokens.eat("->").then(|| self.parenthesised(Self::ty)).transpose()?;
        let (names, params) = params.into_iter().unzip();
        self.signatures.push(Signature { params, results });
        bodies.push(PendingBody { position: self.tokens.position, params: names });
        self.tokens.skip_block()
    }

    fn function_body(&mut self, index: usize, pending: PendingBody<'t>) -> Parsed<()> {
        self.tokens.position = pending.position;
        let types = self.signatures[index].params.clone();
        let params: Vec<_> = types.into_iter().map(|ty| self.builder.fresh(ty)).collect();
        let body = self.block(pending.params.into_iter().zip(params.iter().copied()))?;
        if let Some(declared) = &self.signatures[index].results {
            let outcome = self.typing().expect("the results", &body.results, declared);
            outcome.map_err(|message| self.tokens.error_at(pending.position, message))?;
        }
        let function = &mut self.program.functions[index];
        (function.vars, function.params, function.body) = (std::mem::take(&mut self.builder).vars, params, body);
        self.signatures[index].results = Some(function.result_types());
        Ok(())
    }

    pub fn function(&mut self) -> Parsed<FunctionId> {
        self.tokens.take("the name of a function", |name| self.functions.get(name).copied())
    }

    fn entry(&mut self) -> Parsed<PendingEntry> {
        let name = self.tokens.eat_string().map_or_else(|| self.tokens.name().map(String::from), Ok)?;
        self.tokens.expect("=")?;
        let mut entry = PendingEntry { name, position: self.tokens.position, ports: None };
        self.tokens.name()?;
        if self.tokens.peek() == "(" {
            let params = self.parenthesised(Self::port)?;
            self.tokens.expect("->")?;
            entry.ports = Some((params, self.parenthesised(Self::port)?));
        }
        Ok(entry)
    }

    fn port(&mut self) -> Parsed<Port> {
        let name = self.tokens.string()?;
        self.tokens.expect(":")?;
        let source_type = self.tokens.string()?;
        let opaque = self.tokens.eat("opaque");
        let values = if opaque { self.tokens.count::<u32>()? as usize } else { 1 };
        Ok(Port { name, source_type, values, opaque, consumed: self.tokens.eat("consumed") })
    }

    fn resolve_entry(&mut self, entry: PendingEntry) -> Parsed<()> {
        self.tokens.position = entry.position;
        let function = self.function()?;
        let (params, results) = entry.ports.unwrap_or_else(|| {
            let params = plain_ports(&self.signatures[function.index()].params);
            (params, plain_ports(&self.program[function].result_types()))
        });
        self.program.entries.push(Entry { name: entry.name, function, params, results });
        Ok(())
    }

    fn constant(&mut self) -> Parsed<()> {
        let position = self.tokens.position;
        let name = self.tokens.name()?;
        self.tokens.expect("=")?;
        let mut shape: Vec<usize> = Vec::new();
        while self.tokens.eat("[") {
            shape.push(self.tokens.count()?);
            self.tokens.expect("]")?;
        }
        let elem = self.tokens.take("a type", ScalarType::from_name)?;
        let cell = |text| parse_literal(text, Some(elem)).filter(|cell| cell.ty() == elem);
        let cells = self.parenthesised(|parser| parser.tokens.take(elem.name(), cell))?;
        if shape.iter().fold(1, |size: usize, &extent| size.saturating_mul(extent)) != cells.len() {
            return Err(self.tokens.error_at(position, format!("{} cells do not fill this shape", cells.len())));
        }
        let id = self.program.add_constant(Tensor::from_cells(elem, &cells).reshaped(shape));
        match self.constants.insert(name, id) {
            Some(_) => Err(self.tokens.error_at(position, format!("`{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn ty(&mut self) -> Parsed<Type> {
        let mut rank = 0;
        while self.tokens.eat("[") {
            self.tokens.expect("]")?;
            rank += 1;
        }
        Ok(Type::array(self.tokens.take("a type", ScalarType::from_name)?, rank))
    }

    pub fn typing(&self) -> Typing<'_> {
        Typing { vars: &self.builder.vars, signatures: &self.signatures, constants: &self.program.constants }
    }

    pub fn binder(&mut self) -> Parsed<Binder<'t>> {
        Ok((self.tokens.name()?, self.tokens.eat(":").then(|| self.ty()).transpose()?))
    }

    /// Makes the variable of a binder, which is of the `usual` type unless it declares another.
    pub fn declare(&mut self, (name, declared): Binder<'t>, usual: Type) -> (&'t str, Var) {
        (name, self.builder.fresh(declared.unwrap_or(usual)))
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.tokens.error_at(self.tokens.position, format!("nested more than {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        inner(self).inspect(|_| self.nesting -= 1)
    }

    /// A block in braces, within which `names` are bound.
    pub fn block(&mut self, names: impl IntoIterator<Item = (&'t str, Var)>) -> Parsed<Block> {
        self.tokens.expect("{")?;
        self.scopes.push(names.into_iter().collect());
        self.builder.open();
        let results = loop {
            if self.tokens.eat("}") {
                break Vec::new();
            } else if !self.at_binders() && self.tokens.eat("yield") {
                break self.until("}", Self::operand)?;
            }
            self.stmt()?;
            self.tokens.eat(";");
        };
        self.scopes.pop();
        Ok(self.builder.close(results))
    }

    fn at_binders(&self) -> bool {
        matches!(self.tokens.ahead(1), "," | ":" | "=")
    }

    fn stmt(&mut self) -> Parsed<()> {
        let position = self.tokens.position;
        let binders = if self.at_binders() { self.until("=", Self::binder)? } else { Vec::new() };
        let op = self.nested(Self::op)?;
        let declared: Vec<Option<Type>> = binders.iter().map(|binder| binder.1).collect();
        let results = self.push(position, op, &declared)?;
        let scope = self.scopes.last_mut().expect("a block is open");
        scope.extend(binders.iter().zip(results).map(|(binder, var)| (binder.0, var)));
        Ok(())
    }

    /// Appends a statement, and infers the types that it does not declare.
    fn push(&mut self, position: usize, op: Op, declared: &[Option<Type>]) -> Parsed<Vec<Var>> {
        let mut types: Vec<Type> = declared.iter().flatten().copied().collect();
        if types.len() < declared.len() {
            let inferred = self.typing().results(&op, &[]).map_err(|why| self.tokens.error_at(position, why))?;
            if inferred.len() != declared.len() {
                let message = format!("the operation gives {} results, not {}", inferred.len(), declared.len());
                return Err(self.tokens.error_at(position, message));
            }
            types = declared.iter().zip(inferred).map(|(declared, inferred)| declared.unwrap_or(inferred)).collect();
        }
        Ok(self.builder.push(op, &types))
    }

    /// A literal, a variable, or an operation with one result, which becomes a statement of its own.
    pub fn operand(&mut self) -> Parsed<Operand> {
        let position = self.tokens.position;
        let token = self.tokens.peek();
        if token.starts_with(starts_number) || token == "true" || token == "false" {
            return self.tokens.take("a literal", |text| parse_literal(text, None)).map(Operand::Const);
        }
        let is_keyword = ["if", "for", "while", "par", "call"].contains(&token) && self.look_up(token).is_none();
        if is_keyword || token.starts_with(starts_name) && matches!(self.tokens.ahead(1), "(" | "[") {
            let op = self.nested(Self::op)?;
            return Ok(self.push(position, op, &[None])?[0].into());
        }
        self.variable().map(Operand::Var)
    }

    fn look_up(&self, name: &str) -> Option<Var> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name).copied())
    }

    pub fn variable(&mut self) -> Parsed<Var> {
        let var = self.look_up(self.tokens.peek());
        self.tokens.take("a variable in scope", |_| var)
    }

    /// An operand that is not a literal.
    pub fn array(&mut self) -> Parsed<Var> {
        let position = self.tokens.position;
        self.operand()?.as_var().ok_or_else(|| self.tokens.error_at(position, "expected an array"))
    }
}
