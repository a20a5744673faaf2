//! Reads operations, with their windows, lambdas, monoids, sinks and origins.

use super::lexer::Parsed;
use super::parser::Parser;
use super::{CHECK_KINDS, MODES, ORDERS, meaning_of, prim_named};
use crate::{
    Axis, Block, Check, Derivative, Lambda, Loop, LoopKind, Mode, Monoid, Op, Operand, Order, Origin, OriginId, Par,
    Piece, Sink, Type, Var, Window,
};

impl<'t> Parser<'t> {
    pub(super) fn op(&mut self) -> Parsed<Op> {
        if self.tokens.ahead(1) == "[" {
            let (array, window) = self.window()?;
            return Ok(if window.axes.is_empty() { Op::Index(array, window.start) } else { Op::View(array, window) });
        }
        let position = self.tokens.position;
        match self.tokens.name()? {
            "if" => self.branch(),
            "for" => self.for_loop(),
            "while" => self.repeat(None),
            "par" => self.par(),
            "check" => self.check(),
            "call" => Ok(Op::Call(self.function()?, self.operands()?)),
            "stack" => Ok(Op::Stack(self.operands()?)),
            "blank" => Ok(Op::Blank(self.operands()?)),
            "scan" => Ok(Op::Scan { values: self.operands()?, monoid: self.monoid()? }),
            "custom_adjoint" => self.custom_adjoint(),
            name => match (prim_named(name), meaning_of(MODES, name)) {
                (Some(prim), _) => Ok(Op::Prim(prim, self.operands()?)),
                (_, Some(mode)) => self.derivative(mode),
                _ => self.fixed_form(position, name),
            },
        }
    }

    /// The operations whose parentheses hold more than a list of operands.
    fn fixed_form(&mut self, position: usize, name: &str) -> Parsed<Op> {
        self.tokens.expect("(")?;
        let op = match name {
            "dim" => Op::Dim(self.array()?, self.after(",", |parser| parser.tokens.count())?),
            "flatten" => Op::Flatten(self.array()?),
            "load" => Op::Load(self.variable()?, self.subscript()?),
            "store" => {
                Op::Store { array: self.variable()?, index: self.subscript()?, value: self.after(",", Self::operand)? }
            }
            "scratch" => Op::Scratch(self.operand()?),
            "opaque" => Op::Opaque(self.operand()?),
            "constant" => Op::Constant(self.tokens.take("a constant", |name| self.constants.get(name).copied())?),
            "tunable" => Op::Tunable { name: self.tokens.string()?, default: self.after(",", Self::operand)? },
            "callc" => Op::CallC { address: self.operand()?, args: self.more(Self::operand)? },
            "update" => {
                let (array, window) = self.window()?;
                Op::Update { array, window, value: self.after(",", Self::operand)? }
            }
            "emit" => Op::Emit {
                handle: self.variable()?,
                indices: self.after("[", |parser| parser.until("]", Self::operand))?,
                values: self.more(Self::operand)?,
            },
            _ => return Err(self.tokens.error_at(position, format!("there is no operation `{name}`"))),
        };
        self.tokens.expect(")")?;
        Ok(op)
    }

    fn subscript(&mut self) -> Parsed<Operand> {
        let index = self.after("[", Self::operand)?;
        self.tokens.expect("]")?;
        Ok(index)
    }

    fn after<T>(&mut self, token: &str, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.tokens.expect(token)?;
        item(self)
    }

    /// Any number of items, each after a comma.
    fn more<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.tokens.eat(",") { self.some(item) } else { Ok(Vec::new()) }
    }

    fn operands(&mut self) -> Parsed<Vec<Operand>> {
        self.parenthesised(Self::operand)
    }

    /// `array[start; axes]`, or `array[indices]` for a cell or a row.
    fn window(&mut self) -> Parsed<(Var, Window)> {
        let array = self.variable()?;
        let start = self.after("[", |parser| parser.some(Self::operand))?;
        if self.tokens.eat(";") {
            return Ok((array, Window { start, axes: self.until("]", Self::axis)? }));
        }
        self.tokens.expect("]")?;
        let is_row = start.len() < self.builder.type_of(array).rank;
        Ok((array, if is_row { self.builder.row_window(array, &start) } else { Window { start, axes: Vec::new() } }))
    }

    fn axis(&mut self) -> Parsed<Axis> {
        let mut axis = Axis::along(self.tokens.count()?, self.after(":", Self::operand)?);
        if self.tokens.eat("by") {
            axis.step = self.operand()?;
        }
        Ok(axis)
    }

    fn intern(&mut self, origin: Origin) -> OriginId {
        *self.origins.entry(origin).or_insert_with_key(|origin| self.program.add_origin(origin.clone()))
    }

    fn origin(&mut self) -> Parsed<OriginId> {
        let mut origin = Origin::default();
        if self.tokens.eat("@") {
            origin.file = self.tokens.string()?;
            origin.line = self.after(":", |parser| parser.tokens.count())?;
            origin.column = self.after(":", |parser| parser.tokens.count())?;
            origin.construct = self.tokens.eat_string().unwrap_or_default();
        }
        Ok(self.intern(origin))
    }

    fn check(&mut self) -> Parsed<Op> {
        let kind = self.tokens.take("a kind of check", |word| meaning_of(CHECK_KINDS, word))?;
        let condition = self.after("(", Self::operand)?;
        let message = self.more(|parser| match parser.tokens.eat_string() {
            Some(text) => Ok(Piece::Text(text)),
            None => parser.operand().map(Piece::Value),
        })?;
        Ok(Op::Check(Check { condition, kind, message, origin: self.after(")", Self::origin)? }))
    }

    fn branch(&mut self) -> Parsed<Op> {
        let (condition, then) = (self.operand()?, self.block([])?);
        let otherwise = if self.tokens.eat("else") { self.block([])? } else { Block::default() };
        Ok(Op::If { condition, then, otherwise })
    }

    /// `name separator operand`, where the name is of the operand's type.
    fn bound_like(&mut self, separator: &str) -> Parsed<((&'t str, Var), Operand)> {
        let binder = self.binder()?;
        let operand = self.after(separator, Self::operand)?;
        Ok((self.declare(binder, self.builder.type_of(operand)), operand))
    }

    fn for_loop(&mut self) -> Parsed<Op> {
        let counter = self.bound_like("<")?;
        self.repeat(Some(counter))
    }

    fn repeat(&mut self, counter: Option<((&'t str, Var), Operand)>) -> Parsed<Op> {
        let has_params = counter.is_none() || self.tokens.eat("with");
        let state = if has_params { self.some(|parser| parser.bound_like("="))? } else { Vec::new() };
        let (names, initial): (Vec<_>, _) = state.into_iter().unzip();
        Ok(Op::Loop(Loop {
            params: names.iter().map(|name| name.1).collect(),
            initial,
            kind: counter.map_or(LoopKind::While, |((_, index), bound)| LoopKind::For { index, bound }),
            origin: self.origin()?,
            body: self.block(names.into_iter().chain(counter.map(|counter| counter.0)))?,
        }))
    }

    fn par(&mut self) -> Parsed<Op> {
        let (index, extent) = self.bound_like("<")?;
        let mut names = vec![index];
        let sinks = if self.tokens.eat("->") { self.some(|parser| parser.sink(&mut names))? } else { Vec::new() };
        let mut origins = Vec::new();
        while self.tokens.peek() == "@" {
            origins.push(self.origin()?);
        }
        Ok(Op::Par(Par { index: index.1, extent, body: self.block(names)?, sinks, origins }))
    }

    fn sink(&mut self, names: &mut Vec<(&'t str, Var)>) -> Parsed<Sink> {
        if self.tokens.eat("store") {
            return Ok(Sink::Store {
                row_shape: if self.tokens.peek() == "(" { self.operands()? } else { Vec::new() },
            });
        }
        if self.tokens.eat("reduce") {
            return self.monoid().map(Sink::Reduce);
        }
        let binder = self.binder()?;
        self.after("=", |parser| parser.tokens.expect("accumulate"))?;
        let targets = self.after("(", |parser| parser.some(Self::array))?;
        self.tokens.expect(")")?;
        let combine = self.tokens.eat_word(ORDERS).map(|order| self.monoid_in(order)).transpose()?;
        let (name, handle) = self.declare(binder, self.builder.type_of(targets[0]));
        names.push((name, handle));
        Ok(Sink::Accumulate { handle, targets, combine })
    }

    fn monoid(&mut self) -> Parsed<Monoid> {
        let order = self.tokens.take("`serial`, `associative` or `commutative`", |word| meaning_of(ORDERS, word))?;
        self.monoid_in(order)
    }

    fn monoid_in(&mut self, order: Order) -> Parsed<Monoid> {
        let neutral = self.operands()?;
        let types = self.typing().types(&neutral).repeat(2);
        if self.tokens.peek() == "|" {
            return Ok(Monoid { op: self.lambda(&types)?, neutral, order });
        }
        let prim = self.tokens.take("an operator", |name| prim_named(name).filter(|_| !types.is_empty()))?;
        let op = self.builder.lambda(&types, |builder, params| {
            let args = params.iter().map(|&param| param.into()).collect();
            vec![builder.push_one(Op::Prim(prim, args), types[0]).into()]
        });
        Ok(Monoid { op, neutral, order })
    }

    fn lambda(&mut self, usual: &[Type]) -> Parsed<Lambda> {
        let position = self.tokens.position;
        let binders = self.after("|", |parser| parser.until("|", Self::binder))?;
        let mut names = Vec::new();
        for (at, binder) in binders.into_iter().enumerate() {
            let Some(&ty) = binder.1.as_ref().or(usual.get(at)) else {
                return Err(self.tokens.error_at(position, format!("expected {} parameters", usual.len())));
            };
            names.push(self.declare(binder, ty));
        }
        Ok(Lambda { params: names.iter().map(|name| name.1).collect(), body: self.block(names)? })
    }

    fn derivative(&mut self, mode: Mode) -> Parsed<Op> {
        let point = self.after("(", |parser| parser.until(";", Self::operand))?;
        let seeds = self.until(")", Self::operand)?;
        let function = self.lambda(&self.typing().types(&point))?;
        Ok(Op::Derivative(Derivative { mode, function, point, seeds }))
    }

    fn custom_adjoint(&mut self) -> Parsed<Op> {
        let args = self.operands()?;
        let tape = if self.tokens.eat("tape") { self.tokens.count()? } else { 0 };
        let primal = self.lambda(&self.typing().types(&args))?;
        let adjoint = self.lambda(&self.typing().types(&primal.body.results))?;
        Ok(Op::CustomAdjoint { primal, adjoint, tape, args })
    }
}
