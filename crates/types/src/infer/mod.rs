//! Infers the types and sizes of definitions, and builds their checked trees.

mod access;
mod annotation;
mod application;
mod control;
mod definition;
mod expression;
mod function;
mod looping;
mod pattern;

use raido_syntax::ast::{self, Ident};
use raido_syntax::{Category, Diagnostic, Literal, Span};
use rustc_hash::FxHashMap;

pub(crate) use definition::SelfReference;

use crate::Checked;
use crate::builtin::Primitives;
use crate::scope::Scope;
use crate::solve::{Constraint, Reason, Role, Shape, Solver};
use crate::tree::Exp;
use crate::ty::{Id, Liftedness, Size, Type, TypeArg};

/// The state of inference for one top-level declaration.
pub(crate) struct Inference<'a> {
    pub solver: &'a mut Solver,
    scope: &'a mut Scope,
    warnings: &'a mut Vec<Diagnostic>,
    /// The first id of the declaration.
    start: Id,
    /// The sizes in annotations, which are checked for consumption like any expression.
    written_sizes: Vec<Size>,
    /// The literals without a suffix, whose types must turn out wide enough.
    literals: Vec<(Literal, Type, Span)>,
    recursion: Option<Recursion>,
    /// How many branches and loop bodies enclose the current expression.
    guards: usize,
    /// The types, apart from sizes, that an earlier pass found for what the source leaves open.
    hints: FxHashMap<Span, Type>,
}

/// The uses that a function makes of itself.
struct Recursion {
    id: Id,
    uses: Vec<(Type, Vec<TypeArg>, Span)>,
    /// Whether one of them is reached on every call.
    is_unguarded: bool,
}

impl<'a> Inference<'a> {
    pub fn new(solver: &'a mut Solver, scope: &'a mut Scope, warnings: &'a mut Vec<Diagnostic>) -> Inference<'a> {
        let start = solver.next_id();
        let (written_sizes, literals, hints) = Default::default();
        Inference { solver, scope, warnings, start, written_sizes, literals, recursion: None, guards: 0, hints }
    }

    /// Runs `check`, then takes the names that it binds out of scope.
    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let mark = self.scope.mark();
        let result = check(self);
        self.scope.restore(mark);
        result
    }

    /// Checks code that only runs under some condition.
    fn guarded<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.guards += 1;
        let result = self.scoped(check);
        self.guards -= 1;
        result
    }

    /// Makes the binder of a local name, which is not in scope yet.
    fn declare_local(&mut self, ident: &Ident) -> Checked<Id> {
        check_bindable(ident)?;
        let id = self.solver.declare(&ident.name, ident.span, Role::Value);
        self.solver[id].awaits_use = !ident.name.starts_with('_');
        Ok(id)
    }

    fn bind(&mut self, id: Id, ty: Type) {
        self.scope.bind_value(&self.solver[id].name, id, ty, self.solver[id].span);
    }

    /// Requires that what stands at `span`, of type `actual`, can be used at type `expected`.
    fn require(&mut self, expected: &Type, actual: &Type, span: Span, message: &str) -> Checked<()> {
        let result = self.solver.unify(expected, actual);
        result.map_err(|clash| self.solver.mismatch(&clash, [expected, actual], span, message))
    }

    /// As [`Inference::require`], where the expected type comes from `source`.
    fn require_because(
        &mut self,
        (expected, source): (&Type, Span),
        (actual, span): (&Type, Span),
        message: &str,
    ) -> Checked<()> {
        self.require(expected, actual, span, message).map_err(|error| error.label(source, "expected because of this"))
    }

    fn exp_of_type(&mut self, exp: &ast::Exp, expected: &Type, message: &str) -> Checked<Exp> {
        let exp = self.exp(exp)?;
        self.require(expected, &exp.ty, exp.span, message).map_err(|error| self.solver.type_origin(&exp, error))?;
        Ok(exp)
    }

    fn signed_exp(&mut self, exp: &ast::Exp, message: &str) -> Checked<Exp> {
        let signed = self.one_of(Primitives::SIGNED, exp.span);
        self.exp_of_type(exp, &signed, message)
    }

    fn one_of(&mut self, set: Primitives, span: Span) -> Type {
        self.solver.free_type(span, Constraint::shaped(Shape::OneOf(set)))
    }

    fn limit(&mut self, ty: &Type, limit: Liftedness, span: Span, what: &'static str) -> Checked<()> {
        let result = self.solver.limit(ty, limit, Reason { span, what });
        result.map_err(|clash| self.solver.refusal(&clash, span, format!("{what} cannot have this type")))
    }

    /// A variable for a type that the source leaves open, with what an earlier pass knew of it.
    fn open_type(&mut self, span: Span, constraint: Constraint) -> Checked<Type> {
        let ty = self.solver.free_type(span, constraint);
        if self.solver.ignores_sizes {
            self.hints.insert(span, ty.clone());
        } else if let Some(hint) = self.hints.remove(&span) {
            let hint = self.renew(&hint, span);
            self.require(&hint, &ty, span, "this type is inconsistent")?;
        }
        Ok(ty)
    }

    /// A type from an earlier pass, with variables for its sizes and for whatever was local to it.
    fn renew(&mut self, hint: &Type, span: Span) -> Type {
        match self.solver.head(hint).unquantified().clone() {
            Type::Array(_, element) => Type::array(self.solver.free_size(span), self.renew(&element, span)),
            Type::Named(id, arguments) if matches!(self.solver[id].role, Role::Abstract(_)) => {
                let arguments = arguments.iter().map(|argument| match argument {
                    TypeArg::Type(ty) => TypeArg::Type(self.renew(ty, span)),
                    TypeArg::Size(_) => TypeArg::Size(self.solver.free_size(span)),
                });
                Type::Named(id, arguments.collect())
            }
            Type::Named(..) | Type::Function(_) => self.solver.any_type(span),
            other => other.map_components(&mut |ty| self.renew(ty, span)),
        }
    }
}

pub(crate) fn check_bindable(ident: &Ident) -> Checked<()> {
    if matches!(ident.name.as_str(), "&&" | "||") {
        let message = format!("`{}` cannot be redefined", ident.name);
        return Err(
            Diagnostic::error(Category::Name, ident.span, message).note("a function could not skip its second operand")
        );
    }
    Ok(())
}
