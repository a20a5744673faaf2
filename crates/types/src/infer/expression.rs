//! Infers the types of expressions: the dispatch, names, and the forms that build data.

use raido_syntax::ast::{self, Ident, Path};
use raido_syntax::{Category, Diagnostic, Literal, Name, Primitive, Span};

use super::Inference;
use crate::Checked;
use crate::advice::module_as_value;
use crate::builtin::Primitives;
use crate::scope::{Member, Space, Term, check_distinct};
use crate::solve::{Constraint, Place, Shape, Solver, Substitution, builtin_type, constant, too_large};
use crate::tree::{Builtin, Exp, ExpKind};
use crate::ty::{Liftedness, Type};

impl Inference<'_> {
    pub(super) fn exp(&mut self, exp: &ast::Exp) -> Checked<Exp> {
        use ast::ExpKind as Source;
        let span = exp.span;
        match &exp.kind {
            Source::Literal(value, suffix) => {
                Ok(Exp::new(ExpKind::Literal(*value), self.literal_type(*value, *suffix, span)?, span))
            }
            Source::String(bytes) => {
                let ty = Type::array(constant(bytes.len() as i128, span), Type::Primitive(Primitive::U8));
                Ok(Exp::new(ExpKind::Bytes(bytes.clone()), ty, span))
            }
            Source::Path(path) => self.path(path),
            Source::Hole => Ok(Exp::new(ExpKind::Hole, self.open_type(span, Constraint::default())?, span)),
            Source::Record(fields) => self.record(fields, span),
            Source::Array(items) => self.array(items, span),
            Source::Construct(name, payload) => self.construct(name, payload, span),
            Source::Range { start, second, end, kind } => self.range(start, second.as_deref(), end, *kind, span),
            Source::Access(target, steps) => {
                let target = self.exp(target)?;
                self.access(target, steps)
            }
            Source::Update { target, path, value } => self.update(target, path, value, span),
            Source::Apply(function, arguments) => self.call(function, arguments, span),
            Source::Operators(first, chain) => self.operators(first, chain),
            Source::Negate(operand) => self.prefix(Builtin::Negate, operand, span),
            Source::Not(operand) => self.prefix(Builtin::Not, operand, span),
            Source::LeftSection(left, operator) => self.left_section(left, operator, span),
            Source::RightSection(operator, right) => self.right_section(operator, right, span),
            Source::AccessSection(steps) => self.access_section(steps, span),
            Source::Open(path, body) => self.scoped(|this| {
                this.scope.open(this.scope.module(path)?.structure(path.span())?);
                this.exp(body)
            }),
            Source::Ascribe(inner, ty) => self.ascribe(inner, ty),
            Source::Coerce(inner, ty) => self.coerce(inner, ty, span),
            Source::Lambda(function) => self.scoped(|this| this.lambda(function, span)),
            Source::Block(statements, body) => self.scoped(|this| this.block(statements, body, span)),
            Source::If { condition, then, otherwise } => self.conditional(condition, then, otherwise, span),
            Source::Match(scrutinee, cases) => self.cases(scrutinee, cases, span),
            Source::Loop(repetition) => self.scoped(|this| this.repetition(repetition, span)),
            Source::Assert { condition, body } => {
                let condition = Box::new(self.condition(condition)?);
                let body = Box::new(self.exp(body)?);
                let ty = body.ty.clone();
                Ok(Exp::new(ExpKind::Assert { condition, body }, ty, span))
            }
            Source::Attribute(attribute, body) => {
                let body = Box::new(self.exp(body)?);
                let ty = body.ty.clone();
                Ok(Exp::new(ExpKind::Attribute(attribute.clone(), body), ty, span))
            }
        }
    }

    pub(super) fn exps(&mut self, exps: &[ast::Exp]) -> Checked<Vec<Exp>> {
        exps.iter().map(|exp| self.exp(exp)).collect()
    }

    pub(super) fn condition(&mut self, exp: &ast::Exp) -> Checked<Exp> {
        self.exp_of_type(exp, &Type::BOOL, "a condition must be a `bool`")
    }

    pub(super) fn literal_type(&mut self, value: Literal, suffix: Option<Primitive>, span: Span) -> Checked<Type> {
        let set = match (suffix, value) {
            (Some(primitive), _) => return Ok(Type::Primitive(primitive)),
            (None, Literal::Float(_)) => Primitives::FLOATS,
            (None, _) => Primitives::NUMBERS,
        };
        let ty = self.open_type(span, Constraint::shaped(Shape::OneOf(set)))?;
        self.literals.push((value, ty.clone(), span));
        Ok(ty)
    }

    /// Module names, then a value's name, then any fields of the value.
    pub(super) fn path(&mut self, path: &Path) -> Checked<Exp> {
        let mut module = None;
        for (position, ident) in path.0.iter().enumerate() {
            let is_last = position + 1 == path.0.len();
            let what = if is_last || module.is_some() { "name" } else { "module or record" };
            let term = match self.scope.member(module, Space::Term, ident, what)? {
                Member::Term(Term::Module(inner)) => {
                    module = Some((ident, inner));
                    continue;
                }
                Member::Term(term) => term.clone(),
                _ => unreachable!("the name space of terms holds terms"),
            };
            let value = self.name(&term, ident, path.0[0].span.to(ident.span))?;
            return path.0[position + 1..].iter().try_fold(value, |record, field| self.project(record, field));
        }
        let error = Diagnostic::error(Category::Module, path.span(), format!("`{path}` is a module, not a value"));
        Err(error.notes(module_as_value(&path.to_string())))
    }

    fn name(&mut self, term: &Term, ident: &Ident, span: Span) -> Checked<Exp> {
        if ident.name.starts_with('_') {
            let message = format!("`{}` cannot be used", ident.name);
            return Err(Diagnostic::error(Category::Name, span, message)
                .note("an underscore at the start of a name says that it is unused"));
        }
        let mut exp = self.solver.instantiate(term, span);
        if let ExpKind::Var { id, instance } = &exp.kind {
            self.solver[*id].awaits_use = false;
            if let Some(recursion) = self.recursion.as_mut().filter(|recursion| recursion.id == *id) {
                recursion.uses.push((exp.ty.clone(), instance.clone(), span));
                recursion.is_unguarded |= self.guards == 0;
            }
        }
        // The type has grown if variables in it have been solved since it was bound.
        if self.solver.survey(&exp.ty).is_too_large() {
            return Err(too_large(span));
        }
        self.solver.unpack(&mut exp, "this value");
        Ok(exp)
    }

    fn record(&mut self, fields: &[(Ident, ast::Exp)], span: Span) -> Checked<Exp> {
        check_distinct(fields.iter().map(|(name, _)| name), "field")?;
        let fields = fields.iter().map(|(field, value)| Ok((field.name.clone(), self.exp(value)?)));
        let fields: Vec<_> = fields.collect::<Checked<_>>()?;
        let ty = Type::record(fields.iter().map(|(name, exp)| (name.clone(), exp.ty.clone())).collect());
        Ok(Exp::new(ExpKind::Record(fields), ty, span))
    }

    fn array(&mut self, items: &[ast::Exp], span: Span) -> Checked<Exp> {
        let items = self.exps(items)?;
        let (element, first) = match items.first() {
            Some(first) => (first.ty.clone(), first.span),
            None => (self.open_type(span, Constraint::default())?, span),
        };
        self.limit(&element, Liftedness::Unlifted, first, "an array's element")?;
        for item in items.iter().skip(1) {
            let message = "the elements of an array must have one type";
            self.require_because((&element, first), (&item.ty, item.span), message)?;
        }
        let ty = Type::array(constant(items.len() as i128, span), element);
        Ok(Exp::new(ExpKind::Array(items), ty, span))
    }

    fn construct(&mut self, name: &Name, payload: &[ast::Exp], span: Span) -> Checked<Exp> {
        let payload = self.exps(payload)?;
        let types = payload.iter().map(|part| part.ty.clone()).collect();
        let shape = Shape::Constructors(vec![(name.clone(), types)]);
        let ty = self.open_type(span, Constraint::shaped(shape))?;
        Ok(Exp::new(ExpKind::Construct(name.clone(), payload), ty, span))
    }

    fn ascribe(&mut self, inner: &ast::Exp, ty: &ast::Type) -> Checked<Exp> {
        let exp = self.exp(inner)?;
        let annotation = self.annotation(ty)?;
        let message = "this expression does not have the type that is ascribed to it";
        self.require_because((&annotation.ty, ty.span), (&exp.ty, exp.span), message)?;
        Ok(exp)
    }

    fn coerce(&mut self, inner: &ast::Exp, ty: &ast::Type, span: Span) -> Checked<Exp> {
        let exp = self.exp(inner)?;
        let start = self.solver.next_id();
        let target = self.annotation(ty)?.ty;
        // The value may have any size where the target states one. A size that the target leaves
        // unnamed is the value's own, in the first place where it stands.
        let mut inherited = Vec::new();
        let source = self.solver.resolve(&target).map_sizes(&mut |size, place| {
            let unnamed = self.solver.as_free_size(size).filter(|id| *id >= start && !inherited.contains(id));
            inherited.extend(unnamed);
            match unnamed.is_some() || place > Place::Argument {
                true => size.clone(),
                false => self.solver.free_size(size.span),
            }
        });
        let message = "a coercion can only change sizes";
        self.require_because((&source, ty.span), (&exp.ty, exp.span), message)?;
        Ok(Exp::new(ExpKind::Coerce(Box::new(exp)), target, span))
    }
}

impl Solver {
    /// A use of a value or an operator, with new variables for whatever is polymorphic in it.
    pub(crate) fn instantiate(&mut self, term: &Term, span: Span) -> Exp {
        match term {
            Term::Value(binding) if binding.params.is_empty() => Exp::variable(binding.id, binding.ty.clone(), span),
            Term::Value(binding) => {
                let instance = self.instance(&binding.params, span);
                let ty = self.substitute(&binding.ty, &Substitution::of_arguments(&binding.params, &instance));
                Exp::new(ExpKind::Var { id: binding.id, instance }, ty, span)
            }
            Term::Builtin(builtin) => {
                let constraint = match builtin.operands() {
                    Some(set) => Constraint::shaped(Shape::OneOf(set)),
                    None => Constraint { equality: Some(span), ..Constraint::default() },
                };
                let ty = builtin_type(*builtin, self.free_type(span, constraint));
                Exp::new(ExpKind::Builtin(*builtin), ty, span)
            }
            Term::Module(_) => unreachable!("a module is not a value"),
        }
    }
}
