//! Infers the types of applications, operators and sections.

use std::rc::Rc;

use raido_syntax::ast::{self, Path};
use raido_syntax::{Category, Diagnostic, Literal, Span};

use super::Inference;
use super::function::lambda;
use crate::Checked;
use crate::scope::Term;
use crate::solve::{Constraint, Printer, Role, Solver, Substitution, Unfit, counted, too_large};
use crate::tree::{Builtin, Exp, ExpKind, Order, Pattern, PatternKind, Statement};
use crate::ty::{FunctionType, Size, Stars, Type};

/// A longer chain of operators is cut into `let` bindings, which keeps the tree shallow.
const LONGEST_CHAIN: usize = 32;

impl Inference<'_> {
    pub(super) fn call(&mut self, function: &ast::Exp, arguments: &[ast::Exp], span: Span) -> Checked<Exp> {
        let function = self.exp(function)?;
        let arguments = self.exps(arguments)?;
        self.apply(function, arguments, Order::LastToFirst, span)
    }

    pub(super) fn prefix(&mut self, builtin: Builtin, operand: &ast::Exp, span: Span) -> Checked<Exp> {
        let function = self.solver.instantiate(&Term::Builtin(builtin), span);
        let operand = self.exp(operand)?;
        self.apply(function, vec![operand], Order::LastToFirst, span)
    }

    pub(super) fn operators(&mut self, first: &ast::Exp, chain: &[(Path, ast::Exp)]) -> Checked<Exp> {
        let mut statements = Vec::new();
        let mut left = self.exp(first)?;
        for (position, (operator, right)) in chain.iter().enumerate() {
            if position % LONGEST_CHAIN == LONGEST_CHAIN - 1 {
                left = self.set_aside(left, &mut statements);
            }
            let operator = self.path(operator)?;
            let span = first.span.to(right.span);
            left = match operator.kind {
                ExpKind::Builtin(builtin @ (Builtin::And | Builtin::Or)) => {
                    self.short_circuit(builtin, left, right, span)?
                }
                _ => {
                    let right = self.exp(right)?;
                    self.apply(operator, vec![left, right], Order::FirstToLast, span)?
                }
            };
        }
        Ok(self.enclose(statements, left))
    }

    /// Binds a value to a variable of its own, and gives that variable.
    fn set_aside(&mut self, value: Exp, statements: &mut Vec<Statement>) -> Exp {
        let (ty, span) = (value.ty.clone(), value.span);
        let id = self.solver.invent(span, Role::Value);
        let pattern = Pattern { kind: PatternKind::Bind(id), ty: ty.clone(), stars: Stars::None, span };
        statements.push(Statement::Let { sizes: Vec::new(), pattern, value });
        Exp::variable(id, ty, span)
    }

    /// Puts the statements from [`Inference::set_aside`] around the expression that uses them.
    fn enclose(&mut self, statements: Vec<Statement>, body: Exp) -> Exp {
        let Some(Statement::Let { pattern, .. }) = statements.first() else { return body };
        let start = pattern.as_variable().unwrap_or(self.start);
        let span = body.span;
        self.close_block(start, statements, body, span)
    }

    fn short_circuit(&mut self, builtin: Builtin, left: Exp, right: &ast::Exp, span: Span) -> Checked<Exp> {
        let message = "the operands of `&&` and `||` must have type `bool`";
        self.require(&Type::BOOL, &left.ty, left.span, message)?;
        let right = Box::new(self.guarded(|this| this.exp_of_type(right, &Type::BOOL, message))?);
        let is_or = builtin == Builtin::Or;
        let decided = Box::new(Exp::new(ExpKind::Literal(Literal::Bool(is_or)), Type::BOOL, span));
        let (then, otherwise) = if is_or { (decided, right) } else { (right, decided) };
        Ok(Exp::new(ExpKind::If { condition: Box::new(left), then, otherwise }, Type::BOOL, span))
    }

    pub(super) fn left_section(&mut self, left: &ast::Exp, operator: &Path, span: Span) -> Checked<Exp> {
        let left = self.exp(left)?;
        let operator = self.path(operator)?;
        self.apply(operator, vec![left], Order::FirstToLast, span)
    }

    /// `(op y)` is `\x -> x op y`, with `y` evaluated once, beforehand.
    pub(super) fn right_section(&mut self, operator: &Path, right: &ast::Exp, span: Span) -> Checked<Exp> {
        let operator = self.path(operator)?;
        let mut statements = Vec::new();
        let mut right = self.exp(right)?;
        if !is_simple(&right) || !right.binds.is_empty() {
            right = self.set_aside(right, &mut statements);
        }
        let first = self.callee(&operator, &operator.ty, 0, span)?;
        let (ty, stars) = (first.param.clone(), first.consumes.clone());
        let section = self
            .section(ty, stars, span, |this, left| this.apply(operator, vec![left, right], Order::FirstToLast, span))?;
        Ok(self.enclose(statements, section))
    }

    pub(super) fn access_section(&mut self, steps: &[ast::Step], span: Span) -> Checked<Exp> {
        let ty = self.open_type(span, Constraint::default())?;
        self.section(ty, Stars::None, span, |this, target| this.access(target, steps))
    }

    /// A lambda of one made-up parameter.
    fn section(
        &mut self,
        ty: Type,
        stars: Stars,
        span: Span,
        body: impl FnOnce(&mut Self, Exp) -> Checked<Exp>,
    ) -> Checked<Exp> {
        let id = self.solver.invent(span, Role::SectionOperand);
        let body = body(self, Exp::variable(id, ty.clone(), span))?;
        let params = vec![Pattern { kind: PatternKind::Bind(id), ty, stars, span }];
        let result = self.close_function(id, &params, &body.ty, body.span)?;
        Ok(lambda(params, result, Stars::None, body, span))
    }

    pub(super) fn apply(&mut self, function: Exp, mut arguments: Vec<Exp>, order: Order, span: Span) -> Checked<Exp> {
        // Holds the type and the unknown sizes so far.
        let mut result = Exp::new(ExpKind::Hole, function.ty.clone(), span);
        let mut earlier = Vec::new();
        for position in 0..arguments.len() {
            let argument = &arguments[position];
            let callee = self.callee(&function, &result.ty, position, argument.span);
            let callee = callee.map_err(|error| error.notes(self.solver.advice_on_callee(&result.ty, argument)))?;
            if let Err(clash) = self.solver.unify(&callee.param, &argument.ty) {
                let name = self.solver.callee_name(&function);
                let message = match order {
                    Order::FirstToLast => format!("this operand does not fit {name}"),
                    Order::LastToFirst => format!("argument {} does not fit {name}", position + 1),
                };
                let error = self.solver.mismatch(&clash, [&callee.param, &argument.ty], argument.span, message);
                let error =
                    error.notes(self.solver.advice_on_argument(&function, &callee.param, &arguments[position..]));
                let error = match earlier.iter().find(|(param, _)| same_variable(param, &callee.param)) {
                    Some((_, span)) => error.label(*span, "expected because of this"),
                    None => self.solver.type_origin(&function, error),
                };
                return Err(self.solver.type_origin(argument, error));
            }
            earlier.push((callee.param.clone(), argument.span));
            result.ty = callee.result.clone();
            if let Some(binder) = callee.binder.filter(|id| self.solver.survey(&result.ty).free.contains(id)) {
                let substitution = Substitution::of_size(binder, self.size_of(&mut arguments[position]));
                result.ty = self.solver.substitute(&result.ty, &substitution);
            }
            self.solver.unpack(&mut result, "this result");
        }
        self.restrain(&mut result)?;
        Ok(Exp { kind: ExpKind::Apply { function: Box::new(function), arguments, order }, ..result })
    }

    /// The type of `function` after `given` arguments, where one more follows at `span`.
    fn callee(&mut self, function: &Exp, ty: &Type, given: usize, span: Span) -> Checked<Rc<FunctionType>> {
        if self.solver.as_free_type(ty).is_some() {
            let arrow = Type::function(self.solver.any_type(span), self.solver.any_type(span));
            self.require(&arrow, ty, function.span, "this is used as a function, but is not one")?;
        }
        if let Type::Function(callee) = self.solver.head(ty) {
            return Ok(callee.clone());
        }
        let name = self.solver.callee_name(function);
        let message = match given {
            0 => format!("{name} is not a function"),
            _ => format!("{name} takes {}, but is given more", counted(given, "argument")),
        };
        let shown = Printer::new(self.solver).ty(&function.ty);
        Err(Diagnostic::error(Category::Type, span, message)
            .here("this argument is one too many")
            .label(function.span, format!("this has type `{shown}`")))
    }

    /// Keeps the type of an expression within limits, if need be by forgetting its largest sizes.
    pub(super) fn restrain(&mut self, exp: &mut Exp) -> Checked<()> {
        let survey = self.solver.survey(&exp.ty);
        if survey.is_too_large() {
            return Err(too_large(exp.span));
        }
        if survey.is_heavy() {
            let is_heavy = |solver: &Solver, size: &Exp| solver.survey_size(size).is_heavy();
            let (ty, unknowns) = self.solver.forget_sizes(&exp.ty, is_heavy, exp.span, "this result");
            exp.ty = ty;
            exp.binds.extend(unknowns);
        }
        Ok(())
    }

    /// The size that is the value of an expression: the expression itself if it is fit to be one,
    /// or else an unknown size. A costly expression is named, so that it is evaluated only once.
    pub(super) fn size_of(&mut self, exp: &mut Exp) -> Size {
        let size = self.solver.as_size(exp);
        match size {
            Ok(size) if is_arithmetic(exp) => return size,
            Err(Unfit::Binds) => {
                let message = "an expression that binds names cannot be a size";
                let warning = Diagnostic::warning(Category::Size, exp.span, message);
                self.warnings.push(warning.here("this size is treated as unknown"));
            }
            _ => {}
        }
        let (ty, span) = (exp.ty.clone(), exp.span);
        let id = self.solver.invent(span, Role::Unknown("what is made from this value"));
        let inner = std::mem::replace(exp, Exp::new(ExpKind::Hole, ty.clone(), span));
        exp.kind = ExpKind::NameSize(id, Box::new(inner));
        Rc::new(if size.is_ok() { exp.clone() } else { Exp::variable(id, ty, span) })
    }
}

/// Whether two parameters have one variable as their type, so that the first decides the second.
fn same_variable(a: &Type, b: &Type) -> bool {
    matches!((a, b), (Type::Named(a, _), Type::Named(b, _)) if a == b)
}

/// Whether an expression is a literal, a name or a field of one.
fn is_simple(exp: &Exp) -> bool {
    match &exp.kind {
        ExpKind::Project(record, _) => is_simple(record),
        kind => matches!(kind, ExpKind::Literal(_) | ExpKind::Var { .. }),
    }
}

fn is_arithmetic(exp: &Exp) -> bool {
    match &exp.kind {
        ExpKind::Apply { function, arguments, .. } => {
            matches!(function.kind, ExpKind::Builtin(_)) && arguments.iter().all(is_arithmetic)
        }
        _ => is_simple(exp),
    }
}

impl Solver {
    fn callee_name(&self, function: &Exp) -> String {
        match function.kind {
            ExpKind::Builtin(Builtin::Negate) => "`-`".to_owned(),
            ExpKind::Builtin(builtin) => format!("`{}`", builtin.name()),
            ExpKind::Var { id, .. } => format!("`{}`", self[id].name),
            _ => "the expression".to_owned(),
        }
    }
}
