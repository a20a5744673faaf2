//! Infers the types of lambdas and named functions.

use std::rc::Rc;

use raido_syntax::ast;
use raido_syntax::{Category, Diagnostic, Span};

use super::annotation::Annotation;
use super::{Inference, Recursion};
use crate::Checked;
use crate::scope::{Member, ValueBinding};
use crate::solve::{Printer, Role, Solver, Substitution, size_named};
use crate::tree::{Definition, Exp, ExpKind, Lambda, Pattern, Statement};
use crate::ty::{FunctionType, Id, Stars, Type, TypeParam};

/// The type of a function with these parameters.
pub(crate) fn curried(params: &[Pattern], result: Type, fresh: Stars) -> Type {
    let arrow = |(result, fresh), param: &Pattern| {
        let binder = param.as_variable();
        let consumes = param.stars.clone();
        (FunctionType { binder, param: param.ty.clone(), consumes, result, fresh }.into(), Stars::None)
    };
    params.iter().rfold((result, fresh), arrow).0
}

pub(super) fn lambda(params: Vec<Pattern>, result: Type, fresh: Stars, body: Exp, span: Span) -> Exp {
    let ty = curried(&params, result, fresh);
    Exp::new(ExpKind::Lambda(Rc::new(Lambda { params, body })), ty, span)
}

impl Definition {
    pub(crate) fn ty(&self) -> Type {
        curried(&self.params, self.result.clone(), self.fresh.clone())
    }
}

/// The variables of patterns that take their values apart, which a function's type cannot name.
fn components(params: &[Pattern]) -> Vec<Id> {
    let mut ids = Vec::new();
    for param in params.iter().filter(|param| param.as_variable().is_none()) {
        param.for_each_variable(&mut |id| ids.push(id));
    }
    ids
}

impl Inference<'_> {
    pub(super) fn lambda(&mut self, function: &ast::Function, span: Span) -> Checked<Exp> {
        let (params, declared) = self.header(function, &[])?;
        let (body, result, fresh) = self.body(function, &params, declared)?;
        Ok(lambda(params, result, fresh, body, span))
    }

    /// Brings a function's parameters into scope, and reads the annotation of its result.
    fn header(&mut self, function: &ast::Function, sizes: &[Id]) -> Checked<(Vec<Pattern>, Option<Annotation>)> {
        let mut params = Vec::new();
        for param in &function.params {
            let param = self.pattern(param)?;
            self.bind_pattern(&param);
            params.push(param);
        }
        self.check_variables(sizes, &params)?;
        let Some(ty) = &function.result else { return Ok((params, None)) };
        let declared = self.quantified(ty)?;
        self.check_nameable(&declared.ty, ty.span, &components(&params))?;
        Ok((params, Some(declared)))
    }

    /// A function's body, the type of its result, and what of that is declared free of aliases.
    fn body(
        &mut self,
        function: &ast::Function,
        params: &[Pattern],
        declared: Option<Annotation>,
    ) -> Checked<(Exp, Type, Stars)> {
        let start = self.solver.next_id();
        let body = self.exp(&function.body)?;
        let (ty, fresh) = match declared.zip(function.result.as_ref()) {
            None => (body.ty.clone(), Stars::None),
            Some((declared, source)) => {
                let ty = self.with_free_sizes(&declared.ty);
                let message = "the body does not have the declared type";
                self.require_because((&ty, source.span), (&body.ty, body.result().span), message)
                    .map_err(|error| self.solver.type_origin(&body, error))?;
                (ty, declared.stars)
            }
        };
        let result = self.close_function(start, params, &ty, body.result().span)?;
        Ok((body, result, fresh))
    }

    /// The type of a function's result as callers see it: sizes that need the ids of its body, from
    /// `start` on, or the components of its parameters, are existential.
    pub(super) fn close_function(&mut self, start: Id, params: &[Pattern], ty: &Type, span: Span) -> Checked<Type> {
        let components = components(params);
        let end = self.solver.next_id();
        for param in params {
            self.check_nameable(&param.ty, param.span, &components)?;
            if let Some(id) = self.solver.survey(&param.ty).visible().find(|&id| self.solver.is_local(id, start)) {
                let message = "this parameter would need a size that is made inside the function";
                return Err(self.size_error(id, param.span, message));
            }
            param.for_each_variable(&mut |id| self.solver[id].scope_end = end);
        }
        let is_hidden = |solver: &Solver, id| solver.is_local(id, start) || components.contains(&id);
        let is_own = |solver: &Solver, id| is_hidden(solver, id) || params.iter().any(|p| p.as_variable() == Some(id));
        for ty in params.iter().map(|param| &param.ty).chain([ty]) {
            self.check_nothing_pending(ty, span, is_own)?;
        }
        let mut hidden = self.solver.survey(ty).free;
        hidden.retain(|&id| is_hidden(self.solver, id));
        let (ty, unknowns) = self.solver.forget(ty, &hidden, span, "this result");
        if let Some(id) = self.solver.unobtainable(&ty, &unknowns) {
            let message = "this function could never be applied: its parameter has an unknown size";
            let shown = Printer::new(self.solver).ty(&ty);
            return Err(self.size_error(id, span, message).note(format!("the type is `{shown}`")));
        }
        Ok(Type::exists(unknowns, ty))
    }

    fn size_error(&self, id: Id, span: Span, message: &str) -> Diagnostic {
        let error = Diagnostic::error(Category::Size, span, message);
        Printer::new(self.solver).size_origin(&size_named(id, span), error)
    }

    /// Refuses a type in a function's header that mentions a component of a parameter.
    fn check_nameable(&self, ty: &Type, span: Span, components: &[Id]) -> Checked<()> {
        if components.is_empty() {
            return Ok(());
        }
        let Some(id) = self.solver.survey(ty).visible().find(|id| components.contains(id)) else {
            return Ok(());
        };
        let message = format!("this type needs `{}`, which callers cannot name", self.solver[id].name);
        Err(self.size_error(id, span, &message).note("a size can only depend on a whole parameter"))
    }

    /// Refuses to leave a scope while a record or sum that depends on its names is still unsolved.
    pub(super) fn check_nothing_pending(
        &self,
        ty: &Type,
        span: Span,
        is_leaving: impl Fn(&Solver, Id) -> bool,
    ) -> Checked<()> {
        match self.solver.survey(ty).pending.into_iter().find(|&id| is_leaving(self.solver, id)) {
            None => Ok(()),
            Some(id) => Err(self
                .size_error(id, span, "the sizes in this type cannot be inferred")
                .note("annotate the record or sum that holds this size")),
        }
    }

    /// A named function or constant. If it `sees_itself`, its name is in scope in its body.
    pub(super) fn definition(&mut self, source: &ast::Definition, id: Id, sees_itself: bool) -> Checked<Definition> {
        let (function, span) = (&source.function, source.name.span);
        let type_params = self.type_params(&source.type_params)?;
        let sizes: Vec<Id> = type_params.iter().filter_map(|param| param.as_size()).collect();
        // Made before the parameters, which a result without an annotation then cannot mention.
        let undeclared = self.solver.any_type(span);
        let (params, declared) = self.header(function, &sizes)?;
        let mut own_type = None;
        if sees_itself {
            let (result, fresh) = declared
                .as_ref()
                .map_or((undeclared.clone(), Stars::None), |declared| (declared.ty.clone(), declared.stars.clone()));
            own_type = self.bind_itself(id, &sizes, &params, curried(&params, result, fresh));
        }
        let (body, result, fresh) = self.body(function, &params, declared)?;
        let recursive = self.recursion.as_ref().is_some_and(|r| r.id == id && !r.uses.is_empty());
        if let Some(own_type) = own_type.filter(|_| recursive) {
            if function.result.is_none() {
                let message = "a recursive function whose result has sizes must declare its type";
                self.require(&undeclared, &result, span, message)?;
            }
            self.check_recursive_uses(&sizes, &own_type)?;
        }
        let attributes = source.attributes.clone();
        let binds = Vec::new();
        let definition =
            Definition { id, type_params, params, result, fresh, body, binds, recursive, attributes, span };
        let used = self.solver.survey(&definition.ty()).free;
        self.require_sizes_used(&definition.type_params, &used, "the type of a parameter or of the result")?;
        Ok(definition)
    }

    /// Puts a function in its own scope, polymorphic in its written sizes alone, unless one of its
    /// parameters has the same name.
    fn bind_itself(&mut self, id: Id, sizes: &[Id], params: &[Pattern], ty: Type) -> Option<Type> {
        let name = self.solver[id].name.clone();
        let mut variables = sizes.to_vec();
        params.iter().for_each(|param| param.for_each_variable(&mut |id| variables.push(id)));
        if variables.iter().any(|&variable| self.solver[variable].name == name) {
            return None;
        }
        let ty = self.with_new_binders(&ty, params.len());
        let params = sizes.iter().copied().map(TypeParam::Size).collect();
        let span = self.solver[id].span;
        self.scope.bind(&name, Member::value(ValueBinding { id, params, ty: ty.clone(), span }));
        self.recursion = Some(Recursion { id, uses: Vec::new(), is_unguarded: false });
        Some(ty)
    }

    /// Renames the parameters in a function's type, so that a recursive call's arguments, which
    /// may mention the old names, are not mistaken for them.
    fn with_new_binders(&mut self, ty: &Type, arity: usize) -> Type {
        let (Type::Function(function), 1..) = (ty, arity) else { return ty.clone() };
        let mut function = FunctionType::clone(function);
        function.result = self.with_new_binders(&function.result, arity - 1);
        let old = function.binder.take();
        if let Some(old) = old.filter(|id| self.solver.survey(&function.result).free.contains(id)) {
            let new = self.solver.duplicate(old);
            function.result = self.solver.substitute(&function.result, &Substitution::renaming(&[old], &[new]));
            function.binder = Some(new);
        }
        function.into()
    }

    /// Checks each recursive use again, now that the whole of the function's type is known.
    fn check_recursive_uses(&mut self, sizes: &[Id], own_type: &Type) -> Checked<()> {
        let params: Vec<_> = sizes.iter().copied().map(TypeParam::Size).collect();
        let uses = self.recursion.as_mut().map(|recursion| std::mem::take(&mut recursion.uses));
        for (ty, instance, span) in uses.unwrap_or_default() {
            let own_type = self.solver.substitute(own_type, &Substitution::of_arguments(&params, &instance));
            self.require(&ty, &own_type, span, "this recursive use does not fit the function's type")?;
        }
        Ok(())
    }

    /// A function bound by `let`. It is polymorphic in its sizes, but only in the types written.
    pub(super) fn local_function(&mut self, source: &ast::Definition) -> Checked<Statement> {
        let id = self.declare_local(&source.name)?;
        let mut definition = self.scoped(|this| this.definition(source, id, false))?;
        let ty = definition.ty();
        let survey = self.solver.survey(&ty);
        for &size in &survey.free {
            if self.solver.is_free_size(size) && self.solver.level(size) > Some(id) && !survey.pending.contains(&size) {
                self.solver[size].role = Role::Value;
                definition.type_params.push(TypeParam::Size(size));
            }
        }
        let binding = ValueBinding { id, params: definition.type_params.clone(), ty, span: definition.span };
        self.scope.bind(&source.name.name, Member::value(binding));
        Ok(Statement::Function(Rc::new(definition)))
    }
}
