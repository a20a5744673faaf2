//! Infers the types of `let`, `if` and `match`, out of which local names must not escape.

use raido_syntax::ast::{self, Ident};
use raido_syntax::{Primitive, Span};
use rustc_hash::FxHashMap;

use super::Inference;
use crate::Checked;
use crate::solve::{Place, Role, Solver, Substitution, size_named};
use crate::tree::{Case, Exp, ExpKind, Statement};
use crate::ty::{Id, Liftedness, Size, Type};

impl Inference<'_> {
    pub(super) fn block(&mut self, statements: &[ast::Statement], body: &ast::Exp, span: Span) -> Checked<Exp> {
        let start = self.solver.next_id();
        let statements = statements.iter().map(|statement| match statement {
            ast::Statement::Let { sizes, pattern, value } => self.let_binding(sizes, pattern, value),
            ast::Statement::Function(function) => self.local_function(function),
        });
        let statements = statements.collect::<Checked<_>>()?;
        let body = self.exp(body)?;
        let block = self.close_block(start, statements, body, span);
        self.check_nothing_pending(&block.ty, span, |solver, id| {
            id >= start && matches!(solver[id].role, Role::Value)
        })?;
        Ok(block)
    }

    fn let_binding(&mut self, sizes: &[Ident], pattern: &ast::Pattern, value: &ast::Exp) -> Checked<Statement> {
        let mut value = self.exp(value)?;
        self.restrain(&mut value)?;
        let sizes = self.declare_sizes(sizes)?;
        let pattern = self.pattern(pattern)?;
        self.check_variables(&sizes, std::slice::from_ref(&pattern))?;
        self.require_dimensions(&sizes, &pattern.ty, "a size that `let` binds")?;
        // The sizes accept whatever the value has, and from then on are names like any other.
        let any: Vec<Id> = sizes.iter().map(|_| self.solver.free_size_id(pattern.span)).collect();
        let accepted = self.solver.substitute(&pattern.ty, &Substitution::renaming(&sizes, &any));
        self.match_pattern(&pattern, &accepted, (&value.ty, value.span))?;
        Ok(Statement::Let { sizes, pattern, value })
    }

    /// Makes a block whose type mentions none of the names that it binds, from `start` on.
    ///
    /// A name of type `i64` gives way to its definition. Any other size that needs a local name
    /// becomes unknown. Unknown sizes from inside the block stay in scope.
    pub(super) fn close_block(&mut self, start: Id, statements: Vec<Statement>, body: Exp, span: Span) -> Exp {
        let mut ty = body.ty.clone();
        let mut definitions = None;
        let locals = loop {
            let mut locals = self.solver.survey(&ty).free;
            locals.retain(|&id| id >= start && matches!(self.solver[id].role, Role::Value));
            if locals.is_empty() || self.solver.has_heavy_size(&ty) {
                break locals;
            }
            let definitions = definitions.get_or_insert_with(|| definitions_in(&statements));
            let defined = locals.iter().filter_map(|id| Some((*id, self.defined_size(definitions.get(id)?)?)));
            let Some((id, size)) = defined.max_by_key(|(id, _)| *id) else { break locals };
            ty = self.solver.substitute(&ty, &Substitution::of_size(id, size));
        };
        let (ty, binds) = self.solver.forget(&ty, &locals, span, "this expression, which uses a local name for it");
        Exp { kind: ExpKind::Block(statements, Box::new(body)), ty, binds, span }
    }

    fn defined_size(&self, value: &Exp) -> Option<Size> {
        let is_size = matches!(self.solver.head(&value.ty), Type::Primitive(Primitive::I64));
        is_size.then(|| self.solver.as_size(value).ok())?
    }

    pub(super) fn conditional(
        &mut self,
        condition: &ast::Exp,
        then: &ast::Exp,
        otherwise: &ast::Exp,
        span: Span,
    ) -> Checked<Exp> {
        let condition = Box::new(self.condition(condition)?);
        let start = self.solver.next_id();
        let then = Box::new(self.guarded(|this| this.exp(then))?);
        let otherwise = Box::new(self.guarded(|this| this.exp(otherwise))?);
        let (ty, binds) = self.join(&[&then, &otherwise], start, span)?;
        Ok(Exp { kind: ExpKind::If { condition, then, otherwise }, ty, binds, span })
    }

    pub(super) fn cases(
        &mut self,
        scrutinee: &ast::Exp,
        cases: &[(ast::Pattern, ast::Exp)],
        span: Span,
    ) -> Checked<Exp> {
        let scrutinee = Box::new(self.exp(scrutinee)?);
        let start = self.solver.next_id();
        let cases = cases.iter().map(|(pattern, body)| {
            self.guarded(|this| {
                let pattern = this.pattern_for(pattern, (&scrutinee.ty, scrutinee.span))?;
                Ok(Case { pattern, body: this.exp(body)? })
            })
        });
        let cases: Vec<Case> = cases.collect::<Checked<_>>()?;
        let bodies: Vec<&Exp> = cases.iter().map(|case| &case.body).collect();
        let (ty, binds) = self.join(&bodies, start, span)?;
        Ok(Exp { kind: ExpKind::Match(scrutinee, cases), ty, binds, span })
    }

    /// The type that covers all the branches, whose ids begin at `start`, and its unknown sizes.
    fn join(&mut self, branches: &[&Exp], start: Id, span: Span) -> Checked<(Type, Vec<Id>)> {
        let inside = start..self.solver.next_id();
        let first = branches[0];
        let (mut ty, mut binds) = (first.ty.clone(), Vec::new());
        for branch in &branches[1..] {
            let (loose, pairs) = self.solver.loosen(&ty);
            let message = "the branches have different types";
            self.require_because((&loose, first.span), (&branch.ty, branch.span), message)?;
            ty = self.reconcile(&loose, &pairs, start, span, &mut binds);
        }
        self.limit(&ty, Liftedness::SizeLifted, span, "the value of a branch")?;
        let is_inside = |solver: &Solver, id| inside.contains(&id) && solver.is_local(id, start);
        self.check_nothing_pending(&ty, span, is_inside)?;
        let mut locals = self.solver.survey(&ty).free;
        locals.retain(|&id| is_inside(self.solver, id));
        let (ty, unknowns) = self.solver.forget(&ty, &locals, span, "the branch that is taken");
        binds.extend(unknowns);
        Ok((ty, binds))
    }

    /// Fills a loosened type with the sizes that two branches agree on, and unknown ones elsewhere.
    /// Places that differ in the same way share an unknown size.
    fn reconcile(&mut self, loose: &Type, pairs: &[(Size, Size)], start: Id, span: Span, binds: &mut Vec<Id>) -> Type {
        let mut differing: Vec<(&Size, &Size, Id)> = Vec::new();
        let mut pairs = pairs.iter();
        loose.map_sizes(&mut |size, place| {
            let Some((ours, theirs)) = (place <= Place::Argument).then(|| pairs.next()).flatten() else {
                return size.clone();
            };
            if self.solver.try_equate(ours, theirs, start) {
                return ours.clone();
            }
            let same = |a: &Size, b: &Size| self.solver.same_size(a, b);
            let earlier = differing.iter().find(|(a, b, _)| same(a, ours) && same(b, theirs));
            let id = earlier.map(|(.., id)| *id).unwrap_or_else(|| {
                let id = self.solver.invent(span, Role::Unknown("the branch that is taken"));
                differing.push((ours, theirs, id));
                binds.push(id);
                id
            });
            size_named(id, span)
        })
    }
}

/// The values of the bindings that name a whole value.
fn definitions_in(statements: &[Statement]) -> FxHashMap<Id, &Exp> {
    let definitions = statements.iter().filter_map(|statement| match statement {
        Statement::Let { pattern, value, .. } => Some((pattern.as_variable()?, value)),
        Statement::Function(_) => None,
    });
    definitions.collect()
}
