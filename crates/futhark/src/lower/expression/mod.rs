//! Evaluates expressions: the simple ones here, and the others through their own modules.

mod attribute;
mod control;
mod indexing;
pub mod operator;
mod pattern;

use raido_ir::{CheckKind, MAX_RANK, Operand, Scalar, ScalarType, Tensor};
use raido_syntax::{Literal, Name, Span};
use raido_types::{Exp, ExpKind, Id, Order, Pattern, PatternKind, Statement, Type, TypeArg};

use crate::lower::check::Message;
use crate::lower::code::zero;
use crate::lower::function::apply::Callee;
use crate::lower::layout::{TAG, scalar_type};
use crate::lower::scope::{Defined, Meaning, Scope};
use crate::lower::value::{Leaf, Tree, Value};
use crate::lower::{Lowered, Lowerer, Site};

/// How much of a false assertion its message quotes.
const QUOTED_CHARS: usize = 200;

pub fn literal(literal: Literal, ty: &Type) -> Operand {
    let Type::Primitive(primitive) = ty else { unreachable!("a literal has a primitive type") };
    Operand::Const(match literal {
        Literal::Int(value) => Scalar::from_int(scalar_type(*primitive), value),
        Literal::Float(value) => Scalar::from_float(scalar_type(*primitive), value),
        Literal::Bool(value) => value.into(),
    })
}

/// The position and the type of a field.
pub fn field<'t>(record: &'t Type, name: &Name) -> (usize, &'t Type) {
    let Type::Record(fields) = record.unquantified() else { unreachable!("only a record has fields") };
    let position = position(fields, name);
    (position, &fields[position].1)
}

/// The position and the tag of a constructor.
pub fn constructor(sum: &Type, name: &Name) -> (usize, Operand) {
    let Type::Sum(constructors) = sum.unquantified() else { unreachable!("only a sum has constructors") };
    let position = position(constructors, name);
    (position, Scalar::from_int(TAG, position as i128).into())
}

fn position<T>(entries: &[(Name, T)], name: &Name) -> usize {
    entries.binary_search_by(|(key, _)| key.cmp(name)).expect("the type has the name")
}

impl<'p> Lowerer<'p> {
    pub(in crate::lower) fn eval(&mut self, exp: &'p Exp, scope: Scope) -> Lowered<Value> {
        // A table of numbers may be as long as its author likes.
        if !matches!(exp.kind, ExpKind::Literal(_)) {
            self.step(exp.span)?;
        }
        let value = self.eval_kind(exp, scope)?;
        let makes_shapes = matches!(
            exp.kind,
            ExpKind::Apply { .. }
                | ExpKind::Array(_)
                | ExpKind::Range { .. }
                | ExpKind::Index(..)
                | ExpKind::If { .. }
                | ExpKind::Match(..)
                | ExpKind::Loop(_)
                | ExpKind::Hole
        );
        if !makes_shapes && exp.binds.is_empty() {
            return Ok(value);
        }
        self.check_rank(&value, exp.span)?;
        self.read_sizes(&exp.binds, &exp.ty, value, scope)
    }

    /// Evaluates an expression of a primitive type.
    pub(in crate::lower) fn operand(&mut self, exp: &'p Exp, scope: Scope) -> Lowered<Operand> {
        Ok(self.eval(exp, scope)?.operand())
    }

    pub(in crate::lower) fn check_rank(&self, value: &Value, span: Span) -> Lowered<()> {
        match value {
            Tree::Leaf(leaf) if leaf.shape.len() > MAX_RANK => {
                Err(self.refuse(span, format!("an array can have at most {MAX_RANK} dimensions")))
            }
            _ => value.parts().iter().try_for_each(|part| self.check_rank(part, span)),
        }
    }

    fn eval_kind(&mut self, exp: &'p Exp, scope: Scope) -> Lowered<Value> {
        match &exp.kind {
            ExpKind::Literal(value) => Ok(Value::scalar(literal(*value, &exp.ty))),
            ExpKind::Bytes(bytes) => Ok(self.string(bytes)),
            ExpKind::Var { id, instance } => self.variable(*id, instance, exp, scope),
            ExpKind::Builtin(builtin) => Ok(Tree::Static(self.function(Callee::Builtin(*builtin, exp.span)))),
            ExpKind::Lambda(lambda) => Ok(Tree::Static(self.function(Callee::Lambda(lambda, scope)))),
            ExpKind::Hole => self.hole(exp, scope),
            ExpKind::Record(fields) => self.record(fields, scope),
            ExpKind::Project(record, name) => self.project(record, name, scope),
            ExpKind::Array(rows) => self.array(rows, exp, scope),
            ExpKind::Construct(name, payload) => self.construct(name, payload, &exp.ty, scope),
            ExpKind::Range { start, second, end, kind } => self.range(start, second.as_deref(), end, *kind, exp, scope),
            ExpKind::Index(array, indices) => self.index(array, indices, exp.span, scope),
            ExpKind::Update { target, path, value } => self.update(target, path, value, exp.span, scope),
            ExpKind::Apply { function, arguments, order } => self.application(function, arguments, *order, scope),
            ExpKind::Block(statements, result) => self.statements(statements, result, scope),
            ExpKind::If { condition, then, otherwise } => self.conditional(condition, [then, otherwise], scope),
            ExpKind::Match(subject, cases) => self.cases(subject, cases, scope),
            ExpKind::Loop(repeat) => self.repeat(repeat, exp.span, scope),
            ExpKind::Assert { condition, body } => self.assert(condition, body, exp.span, scope),
            ExpKind::Coerce(inner) => self.eval(inner, scope).and_then(|value| self.coerce(&value, exp, scope)),
            ExpKind::NameSize(id, named) => self.name_size(*id, named, scope),
            ExpKind::Attribute(attribute, inner) => self.attributed(attribute, inner, exp.span, scope),
        }
    }

    fn string(&mut self, bytes: &[u8]) -> Value {
        let cells: Vec<Scalar> = bytes.iter().map(|&byte| Scalar::from_int(ScalarType::U8, byte.into())).collect();
        Tree::Leaf(self.code.literal(Tensor::from_cells(ScalarType::U8, &cells)))
    }

    fn variable(&mut self, id: Id, instance: &'p [TypeArg], exp: &'p Exp, scope: Scope) -> Lowered<Value> {
        if let Some(Meaning::Value(value)) = self.scopes.lookup(scope, id) {
            return Ok(value.clone());
        }
        let instance = self.arguments(instance, scope);
        let value = match self.meaning(id, scope)? {
            Some(Meaning::Value(value)) => value,
            Some(Meaning::Size(extent)) => {
                let size = self.force(extent)?;
                self.undetermined |= size.is_none();
                Value::scalar(size.unwrap_or(zero()))
            }
            Some(Meaning::Definition(defined)) => self.instance_of(defined, instance)?,
            Some(Meaning::Intrinsic(intrinsic)) => {
                Tree::Static(self.function(Callee::Intrinsic(intrinsic, instance.into())))
            }
            _ => {
                self.undetermined = true;
                self.blank_of_type(&exp.ty, scope)?
            }
        };
        if self.in_prelude(exp.span) {
            return Ok(value);
        }
        Ok(self.called_from(value, Site { span: exp.span, name: self.tree.name(id).clone() }))
    }

    /// Types hold copies of a named expression, which have the value that it had where it was written.
    fn name_size(&mut self, id: Id, named: &'p Exp, scope: Scope) -> Lowered<Value> {
        if let Some(Meaning::Value(value)) = self.scopes.lookup(scope, id) {
            return Ok(value.clone());
        }
        let value = self.eval(named, scope)?;
        self.scopes.bind(scope, id, Meaning::Value(value.clone()));
        Ok(value)
    }

    pub(in crate::lower) fn blank_of_type(&mut self, ty: &'p Type, scope: Scope) -> Lowered<Value> {
        let layout = self.layout(ty, scope);
        self.blank(&layout)
    }

    fn hole(&mut self, exp: &'p Exp, scope: Scope) -> Lowered<Value> {
        self.insist(false.into(), CheckKind::Assertion, exp.span, Message::new("Reached a hole (???)."));
        self.blank_of_type(&exp.ty, scope)
    }

    fn record(&mut self, fields: &'p [(Name, Exp)], scope: Scope) -> Lowered<Value> {
        let mut values = Vec::new();
        for (name, field) in fields {
            values.push((name, self.eval(field, scope)?));
        }
        values.sort_by_key(|&(name, _)| name);
        Ok(Value::tuple(values.into_iter().map(|(_, value)| value)))
    }

    fn project(&mut self, record: &'p Exp, name: &Name, scope: Scope) -> Lowered<Value> {
        Ok(self.eval(record, scope)?.parts()[field(&record.ty, name).0].clone())
    }

    fn array(&mut self, rows: &'p [Exp], exp: &'p Exp, scope: Scope) -> Lowered<Value> {
        if rows.is_empty() {
            return self.blank_of_type(&exp.ty, scope);
        }
        let values = rows.iter().map(|row| self.eval(row, scope)).collect::<Lowered<Vec<_>>>()?;
        let mut columns: Vec<Vec<&Leaf>> = vec![Vec::new(); values[0].leaves().len()];
        for value in &values {
            columns.iter_mut().zip(value.leaves()).for_each(|(column, leaf)| column.push(leaf));
        }
        Ok(values[0].with_leaves(columns.iter().map(|column| self.code.stack(column))))
    }

    fn construct(&mut self, name: &Name, payload: &'p [Exp], ty: &'p Type, scope: Scope) -> Lowered<Value> {
        let payload = Tree::Record(payload.iter().map(|exp| self.eval(exp, scope)).collect::<Lowered<_>>()?);
        let (chosen, tag) = constructor(ty, name);
        let mut parts = vec![Value::scalar(tag)];
        for (position, layout) in self.layout(ty, scope).parts()[1..].iter().enumerate() {
            parts.push(if position == chosen { payload.clone() } else { self.blank(layout)? });
        }
        Ok(Tree::Sum(parts.into()))
    }

    fn application(&mut self, function: &'p Exp, arguments: &'p [Exp], order: Order, scope: Scope) -> Lowered<Value> {
        let mut values = Vec::new();
        match order {
            Order::FirstToLast => {
                for argument in arguments {
                    values.push(self.eval(argument, scope)?);
                }
            }
            Order::LastToFirst => {
                for argument in arguments.iter().rev() {
                    values.push(self.eval(argument, scope)?);
                }
                values.reverse();
            }
        }
        let function = self.eval(function, scope)?;
        self.apply(&function, values)
    }

    fn statements(&mut self, statements: &'p [Statement], result: &'p Exp, scope: Scope) -> Lowered<Value> {
        for statement in statements {
            match statement {
                // Futhark drops these as dead code, checks included, and libraries have come to rely on it.
                Statement::Let { sizes, pattern: Pattern { kind: PatternKind::Wildcard, .. }, .. }
                    if sizes.is_empty() => {}
                Statement::Let { sizes, pattern, value } => {
                    let mut value = self.eval(value, scope)?;
                    if !sizes.is_empty() {
                        value = self.read_sizes(sizes, &pattern.ty, value, scope)?;
                    }
                    self.bind(pattern, &value, scope);
                }
                Statement::Function(definition) => {
                    let defined = Defined { definition, home: scope, top_level: false };
                    self.scopes.bind(scope, definition.id, Meaning::Definition(defined));
                }
            }
        }
        self.eval(result, scope)
    }

    fn assert(&mut self, condition: &'p Exp, body: &'p Exp, span: Span, scope: Scope) -> Lowered<Value> {
        let holds = self.operand(condition, scope)?;
        let quoted: String = self.sources.snippet(condition.span).chars().take(QUOTED_CHARS).collect();
        let quoted = quoted.split_whitespace().collect::<Vec<_>>().join(" ");
        self.check(holds, CheckKind::Assertion, span, Message::new("Assertion is false: ").text(&quoted));
        self.eval(body, scope)
    }
}
