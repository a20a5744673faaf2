//! Takes a top-level definition through inference, generalisation and the later checks.

use std::rc::Rc;

use raido_syntax::ast;
use raido_syntax::{Category, Diagnostic};
use rustc_hash::FxHashMap;

use super::{Inference, check_bindable};
use crate::builtin::Primitives;
use crate::scope::ValueBinding;
use crate::solve::{Printer, Role, Shape, too_large};
use crate::tree::Definition;
use crate::ty::{FunctionType, Id, Type, TypeParam};
use crate::{Checked, consumption, verify};

/// What a function's own name means in its body, where an earlier definition has that name too.
///
/// The function itself is meant unless that is ill-typed or could never return. The other reading
/// serves the many programs that wrap a function under its own name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SelfReference {
    /// No earlier definition has the name.
    Certain,
    Likely,
    /// The earlier definition is tried first, as it is for operators.
    Unlikely,
}

impl Inference<'_> {
    /// Checks a definition at the top of a file or module.
    pub fn top_level(
        mut self,
        source: &ast::Definition,
        own_name: SelfReference,
    ) -> Checked<(Definition, ValueBinding)> {
        check_bindable(&source.name)?;
        let mut definition = match own_name {
            _ if source.function.params.is_empty() => self.reading(source, false)?,
            SelfReference::Certain => self.reading(source, true)?,
            SelfReference::Likely => self.either_reading(source, [true, false])?,
            SelfReference::Unlikely => self.either_reading(source, [false, true])?,
        };
        // An annotation without any star keeps the function free to return aliases later.
        let infers_freshness = source.function.result.is_none() || definition.fresh.any();
        consumption::check_definition(self.solver, &mut definition, infers_freshness)?;
        for id in self.solver.ids_since(self.start).filter(|&id| self.solver[id].awaits_use) {
            let message = format!("`{}` is never used", self.solver[id].name);
            self.warnings.push(Diagnostic::warning(Category::Name, self.solver[id].span, message));
        }
        let Definition { id, span, .. } = definition;
        let ty = self.without_idle_binders(&definition.ty());
        let binding = ValueBinding { id, params: definition.type_params.clone(), ty, span };
        Ok((definition, binding))
    }

    /// The first reading that makes sense, or the error of the one that got further.
    fn either_reading(&mut self, source: &ast::Definition, readings: [bool; 2]) -> Checked<Definition> {
        let warnings = self.warnings.len();
        let mut errors = Vec::new();
        for sees_itself in readings {
            self.warnings.truncate(warnings);
            let result = self.reading(source, sees_itself);
            if !self.recursion.take().is_some_and(|recursion| recursion.is_unguarded) {
                match result {
                    Ok(definition) => return Ok(definition),
                    Err(error) => errors.push(error),
                }
            }
        }
        let furthest = errors.into_iter().rev().max_by_key(|error| error.labels[0].span.end);
        Err(furthest.expect("a function that does not see itself is not recursive"))
    }

    /// One pass is enough unless a size depends on a type that is only found later, as in a loop
    /// over a parameter with no annotation. Then a pass that ignores sizes finds the types first.
    fn reading(&mut self, source: &ast::Definition, sees_itself: bool) -> Checked<Definition> {
        let warnings = self.warnings.len();
        let error = match self.pass(source, sees_itself) {
            Err(error) if error.category == Category::Size => error,
            result => return result,
        };
        self.solver.ignores_sizes = true;
        let typed = self.infer(source, sees_itself);
        self.solver.ignores_sizes = false;
        self.warnings.truncate(warnings);
        let result = typed.and_then(|_| self.pass(source, sees_itself));
        self.hints = FxHashMap::default();
        result.map_err(|later| if later.category == Category::Size { error } else { later })
    }

    fn pass(&mut self, source: &ast::Definition, sees_itself: bool) -> Checked<Definition> {
        let mut definition = self.infer(source, sees_itself)?;
        self.solver.resolve_definition(&mut definition);
        if definition.params.is_empty() {
            self.name_constant_sizes(&mut definition)?;
        }
        verify::check_definition(self.solver, &mut definition, self.warnings)?;
        Ok(definition)
    }

    /// Infers and generalises a definition, from a clean slate.
    fn infer(&mut self, source: &ast::Definition, sees_itself: bool) -> Checked<Definition> {
        self.start = self.solver.next_id();
        self.written_sizes.clear();
        self.literals.clear();
        self.recursion = None;
        let id = self.solver.declare(&source.name.name, source.name.span, Role::Value);
        let mut definition = self.scoped(|this| this.definition(source, id, sees_itself))?;
        let survey = self.solver.survey(&definition.ty());
        if survey.is_too_large() {
            return Err(too_large(definition.span));
        }
        definition.type_params.extend(self.settle(&survey.free)?);
        Ok(definition)
    }

    /// Decides every variable of the declaration that is still unsolved. Those among `exposed`
    /// that could be anything become parameters.
    pub(crate) fn settle(&mut self, exposed: &[Id]) -> Checked<Vec<TypeParam>> {
        let mut params = Vec::new();
        for id in self.solver.ids_since(self.start) {
            let role = match &self.solver[id].role {
                Role::FreeSize { .. } if exposed.contains(&id) => {
                    params.push(TypeParam::Size(id));
                    Role::Value
                }
                Role::FreeType { constraint, .. } => match (&constraint.shape, constraint.equality) {
                    (Shape::OneOf(set), _) => {
                        let primitive = set.default_member();
                        if exposed.contains(&id) && *set != Primitives::BOOL {
                            let message = format!("this type is ambiguous, and defaults to `{primitive}`");
                            self.warnings.push(Diagnostic::warning(Category::Type, self.solver[id].span, message));
                        }
                        Role::SolvedType(Type::Primitive(primitive))
                    }
                    (Shape::Any, None) if exposed.contains(&id) => {
                        params.push(TypeParam::Type(id, constraint.liftedness()));
                        Role::TypeParam(constraint.liftedness())
                    }
                    (Shape::Any, None) => Role::SolvedType(Type::Record(Rc::default())),
                    _ => return Err(self.ambiguous(id)),
                },
                Role::SolvedType(ty) if !matches!(ty, Type::Primitive(_) | Type::Named(..)) => {
                    // A solution grows as the variables in it are solved.
                    match self.solver.survey(ty).is_too_large() {
                        true => return Err(too_large(self.solver[id].span)),
                        false => continue,
                    }
                }
                _ => continue,
            };
            self.solver[id].role = role;
        }
        for (value, ty, span) in &self.literals {
            if let Type::Primitive(primitive) = self.solver.head(ty) {
                verify::check_literal(*value, *primitive, *span)?;
            }
        }
        for size in std::mem::take(&mut self.written_sizes) {
            consumption::check_size(self.solver, &size)?;
        }
        Ok(params)
    }

    fn ambiguous(&self, id: Id) -> Diagnostic {
        let known = match &self.solver[id].role {
            Role::FreeType { constraint, .. } if matches!(constraint.shape, Shape::Any) => {
                "a type whose values are compared".to_owned()
            }
            _ => Printer::new(self.solver).describe(&Type::named(id)),
        };
        Diagnostic::error(Category::Type, self.solver[id].span, "this type is ambiguous")
            .here(format!("all that is known is that it is {known}"))
            .note("an annotation can say the rest")
    }

    /// A monomorphic constant has one value, so its existential sizes get lasting names.
    fn name_constant_sizes(&mut self, definition: &mut Definition) -> Checked<()> {
        let Type::Exists(sizes, body) = definition.result.clone() else { return Ok(()) };
        if definition.type_params.is_empty() {
            sizes.iter().for_each(|&id| self.solver[id].role = Role::Value);
            (definition.binds, definition.result) = (sizes.to_vec(), Type::clone(&body));
        } else if definition.type_params.iter().any(|param| param.as_size().is_some()) {
            let shown = Printer::new(self.solver).ty(&definition.result);
            let message = "a constant with size parameters cannot have unknown sizes";
            return Err(
                Diagnostic::error(Category::Size, definition.span, message).here(format!("this has type `{shown}`"))
            );
        }
        Ok(())
    }

    /// Drops the parameter names that no size mentions, which makes applications cheaper.
    fn without_idle_binders(&self, ty: &Type) -> Type {
        let Type::Function(function) = ty else { return ty.clone() };
        let result = self.without_idle_binders(&function.result);
        let binder = function.binder.filter(|id| self.solver.survey(&result).free.contains(id));
        FunctionType { binder, result, ..FunctionType::clone(function) }.into()
    }
}
