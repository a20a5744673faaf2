//! Gives meaning to type expressions and type parameters.

use std::rc::Rc;

use raido_syntax::ast::{self, Ident, TypeKind};
use raido_syntax::{Category, Diagnostic, Span};

use super::Inference;
use crate::Checked;
use crate::advice::missing_size;
use crate::scope::{Member, Space, TypeBinding, ValueBinding, check_distinct};
use crate::solve::{Printer, Role, Substitution, Unfit, counted, size_named, too_large};
use crate::ty::{FunctionType, Id, Liftedness, Size, Stars, Type, TypeArg, TypeParam};

/// As many as a one-byte tag tells apart.
const MAX_CONSTRUCTORS: usize = 256;

/// What a type expression says.
pub(super) struct Annotation {
    pub ty: Type,
    pub stars: Stars,
    /// Goes by how the named types are declared, which need not be what they expand to.
    liftedness: Liftedness,
}

/// The sizes written `[]` so far. Those in a function's result are quantified there, and all
/// others at the outside of the whole type.
#[derive(Default)]
struct Anonymous {
    outer: Vec<Id>,
    result: Option<Vec<Id>>,
}

impl Inference<'_> {
    /// The meaning of an annotation on a term, whose unnamed sizes are left to inference.
    pub(super) fn annotation(&mut self, ty: &ast::Type) -> Checked<Annotation> {
        let mut annotation = self.quantified(ty)?;
        annotation.ty = self.with_free_sizes(&annotation.ty);
        Ok(annotation)
    }

    pub(super) fn with_free_sizes(&mut self, ty: &Type) -> Type {
        self.solver.open(ty, true, &mut |solver, span| solver.free_size_id(span))
    }

    /// The meaning of a type expression whose unnamed sizes are existential.
    pub(super) fn quantified(&mut self, ty: &ast::Type) -> Checked<Annotation> {
        let mut anonymous = Anonymous::default();
        let mut annotation = self.type_exp(ty, &mut anonymous)?;
        if !anonymous.outer.is_empty() {
            annotation.liftedness = annotation.liftedness.max(Liftedness::SizeLifted);
        }
        annotation.ty = Type::exists(anonymous.outer, annotation.ty);
        Ok(annotation)
    }

    fn type_exp(&mut self, ty: &ast::Type, anonymous: &mut Anonymous) -> Checked<Annotation> {
        match &ty.kind {
            TypeKind::Named(path, arguments) => self.named_type(path, arguments, ty.span, anonymous),
            TypeKind::Array(size, element) => {
                let size = self.written_size(size, anonymous)?;
                let inner = self.type_exp(element, anonymous)?;
                if inner.liftedness > Liftedness::Unlifted {
                    return Err(lifted_element(inner.liftedness, element.span));
                }
                Ok(Annotation { ty: Type::array(size, inner.ty), stars: Stars::None, ..inner })
            }
            TypeKind::Record(fields) => self.record_type(fields, anonymous),
            TypeKind::Sum(constructors) => self.sum_type(constructors, anonymous),
            TypeKind::Function { binder, param, result } => {
                self.scoped(|this| this.function_type(binder.as_ref(), param, result, anonymous))
            }
            TypeKind::Star(inner) => {
                let inner = self.type_exp(inner, anonymous)?;
                if !inner.ty.can_alias() {
                    let message = "`*` has no effect on a type without arrays";
                    self.warnings.push(Diagnostic::warning(Category::Consumption, ty.span, message));
                }
                Ok(Annotation { stars: Stars::All, ..inner })
            }
            TypeKind::Exists(names, body) => self.scoped(|this| this.existential_type(names, body, anonymous)),
        }
    }

    fn record_type(&mut self, fields: &[(Ident, ast::Type)], anonymous: &mut Anonymous) -> Checked<Annotation> {
        check_distinct(fields.iter().map(|(name, _)| name), "field")?;
        let mut types = Vec::new();
        let mut stars = Vec::new();
        let mut liftedness = Liftedness::Unlifted;
        for (field, ty) in fields {
            let inner = self.type_exp(ty, anonymous)?;
            types.push((field.name.clone(), inner.ty));
            stars.push((field.name.clone(), inner.stars));
            liftedness = liftedness.max(inner.liftedness);
        }
        Ok(Annotation { ty: Type::record(types), stars: Stars::of_fields(stars), liftedness })
    }

    fn sum_type(&mut self, constructors: &[(Ident, Vec<ast::Type>)], anonymous: &mut Anonymous) -> Checked<Annotation> {
        check_distinct(constructors.iter().map(|(name, _)| name), "constructor")?;
        if let Some((extra, _)) = constructors.get(MAX_CONSTRUCTORS) {
            let message = format!("a sum type may have at most {MAX_CONSTRUCTORS} constructors");
            return Err(Diagnostic::error(Category::Type, extra.span, message));
        }
        let mut types = Vec::new();
        let mut stars = Stars::None;
        let mut liftedness = Liftedness::Unlifted;
        for (constructor, payload) in constructors {
            let mut parts = Vec::new();
            for ty in payload {
                let inner = self.type_exp(ty, anonymous)?;
                parts.push(inner.ty);
                liftedness = liftedness.max(inner.liftedness);
                // A sum is consumed as a whole.
                if inner.stars.any() {
                    stars = Stars::All;
                }
            }
            types.push((constructor.name.clone(), parts));
        }
        types.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Annotation { ty: Type::Sum(types.into()), stars, liftedness })
    }

    fn function_type(
        &mut self,
        name: Option<&Ident>,
        param: &ast::Type,
        result: &ast::Type,
        anonymous: &mut Anonymous,
    ) -> Checked<Annotation> {
        let enclosing = anonymous.result.take();
        let param = self.type_exp(param, anonymous)?;
        let binder = name.map(|name| self.solver.declare(&name.name, name.span, Role::Value));
        if let Some(binder) = binder {
            check_distinct(name.into_iter().chain(parameter_names(result)), "parameter")?;
            self.bind(binder, param.ty.clone());
        }
        anonymous.result = Some(Vec::new());
        let result = self.type_exp(result, anonymous)?;
        let sizes = std::mem::replace(&mut anonymous.result, enclosing).unwrap_or_default();
        let function = FunctionType {
            binder: binder.filter(|id| self.solver.survey(&result.ty).free.contains(id)),
            param: param.ty,
            consumes: param.stars,
            result: Type::exists(sizes, result.ty),
            fresh: result.stars,
        };
        Ok(Annotation { ty: function.into(), stars: Stars::None, liftedness: Liftedness::Lifted })
    }

    fn existential_type(
        &mut self,
        names: &[Ident],
        body: &ast::Type,
        anonymous: &mut Anonymous,
    ) -> Checked<Annotation> {
        let sizes = self.declare_sizes(names)?;
        let body = self.type_exp(body, anonymous)?;
        self.require_dimensions(&sizes, &body.ty, "an existential size")?;
        let liftedness = body.liftedness.max(Liftedness::SizeLifted);
        Ok(Annotation { ty: Type::exists(sizes, body.ty), liftedness, ..body })
    }

    /// Brings sizes into scope.
    pub(super) fn declare_sizes(&mut self, names: &[Ident]) -> Checked<Vec<Id>> {
        check_distinct(names, "size")?;
        Ok(names.iter().map(|name| self.declare_size(name)).collect())
    }

    fn declare_size(&mut self, name: &Ident) -> Id {
        let id = self.solver.declare(&name.name, name.span, Role::Value);
        self.bind(id, Type::I64);
        id
    }

    /// Requires that each of `sizes` can be read from a value of type `ty`.
    pub(super) fn require_dimensions(&mut self, sizes: &[Id], ty: &Type, what: &str) -> Checked<()> {
        let Some(id) = self.solver.first_unwitnessed(sizes, ty) else { return Ok(()) };
        let message = format!("{what} must be the length of an array");
        Err(Diagnostic::error(Category::Size, self.solver[id].span, message)
            .here("no value would reveal this size")
            .note("it must stand alone as a dimension, outside any function type"))
    }

    fn named_type(
        &mut self,
        path: &ast::Path,
        arguments: &[ast::TypeArg],
        span: Span,
        anonymous: &mut Anonymous,
    ) -> Checked<Annotation> {
        let binding = self.scope.ty(path)?;
        let stars = binding.stars.clone();
        let liftedness = binding.liftedness;
        if arguments.len() != binding.params.len() {
            let (wanted, given) = (binding.params.len(), arguments.len());
            let message = format!("the type `{path}` takes {}, but has {given}", counted(wanted, "argument"));
            return Err(Diagnostic::error(Category::Type, span, message));
        }
        if arguments.is_empty() {
            return Ok(Annotation { ty: binding.definition.clone(), stars, liftedness });
        }
        let mut instance = Vec::new();
        let mut of_arguments = Liftedness::Unlifted;
        for (param, argument) in binding.params.iter().zip(arguments) {
            instance.push(match (param, argument) {
                (TypeParam::Size(_), ast::TypeArg::Size(size)) => TypeArg::Size(self.written_size(size, anonymous)?),
                (TypeParam::Type(..), ast::TypeArg::Type(ty)) => {
                    let argument = self.type_exp(ty, anonymous)?;
                    of_arguments = of_arguments.max(argument.liftedness);
                    TypeArg::Type(argument.ty)
                }
                (_, ast::TypeArg::Size(ast::Size { span, .. }) | ast::TypeArg::Type(ast::Type { span, .. })) => {
                    let wanted = if matches!(param, TypeParam::Size(_)) { "a size in brackets" } else { "a type" };
                    let message = format!("this argument of `{path}` must be {wanted}");
                    return Err(Diagnostic::error(Category::Type, *span, message));
                }
            });
        }
        let substitution = Substitution::of_arguments(&binding.params, &instance);
        let ty = self.solver.substitute(&binding.definition, &substitution);
        if self.solver.survey(&ty).is_too_large() {
            return Err(too_large(span));
        }
        if has_function_element(&ty) {
            return Err(lifted_element(Liftedness::Lifted, span));
        }
        Ok(Annotation { liftedness: liftedness.max(of_arguments.min(self.solver.liftedness(&ty))), ty, stars })
    }

    fn written_size(&mut self, size: &ast::Size, anonymous: &mut Anonymous) -> Checked<Size> {
        let Some(exp) = &size.exp else {
            let id = self.solver.invent(size.span, Role::Unknown("this array"));
            anonymous.result.as_mut().unwrap_or(&mut anonymous.outer).push(id);
            return Ok(size_named(id, size.span));
        };
        let checked = self.exp_of_type(exp, &Type::I64, "a size must have type `i64`");
        let mut exp = checked.map_err(|error| error.notes(self.unknown_name(exp).map(missing_size)))?;
        exp.ty = Type::I64;
        let message = match self.solver.written_size_fault(&exp) {
            None => {
                let size = Rc::new(exp);
                self.written_sizes.push(size.clone());
                return Ok(size);
            }
            Some(Unfit::TooLarge) => "this expression is too large to be a size",
            Some(_) => "a size cannot bind names",
        };
        Err(Diagnostic::error(Category::Size, exp.span, message).note("give its value a name first"))
    }

    /// The name that an expression consists of, if nothing in scope has it.
    fn unknown_name<'e>(&self, exp: &'e ast::Exp) -> Option<&'e str> {
        let ast::ExpKind::Path(path) = &exp.kind else { return None };
        let name = &path.last().name;
        (path.qualifiers().is_empty() && self.scope.get(Space::Term, name).is_none()).then_some(name.as_str())
    }

    /// Brings type and size parameters into scope.
    pub(super) fn type_params(&mut self, params: &[ast::TypeParam]) -> Checked<Vec<TypeParam>> {
        for are_sizes in [true, false] {
            let same_kind = params.iter().filter(|p| matches!(p, ast::TypeParam::Size(_)) == are_sizes);
            check_distinct(same_kind.map(ast::TypeParam::ident), "parameter")?;
        }
        let declare = |param: &ast::TypeParam| match param {
            ast::TypeParam::Size(name) => TypeParam::Size(self.declare_size(name)),
            ast::TypeParam::Type(name, liftedness) => {
                let id = self.solver.declare(&name.name, name.span, Role::TypeParam(*liftedness));
                let binding = TypeBinding::plain(Type::named(id), *liftedness, name.span);
                self.scope.bind(&name.name, Member::Type(binding));
                TypeParam::Type(id, *liftedness)
            }
        };
        Ok(params.iter().map(declare).collect())
    }

    /// `name params = definition`, as lifted as the definition turns out to be.
    pub fn type_function(
        mut self,
        name: &Ident,
        params: &[ast::TypeParam],
        definition: &ast::Type,
    ) -> Checked<TypeBinding> {
        let (params, annotation) = self.scoped(|this| Ok((this.type_params(params)?, this.quantified(definition)?)))?;
        self.settle(&[])?;
        let ty = self.solver.resolve(&annotation.ty);
        let survey = self.solver.survey(&ty);
        if survey.is_too_large() {
            return Err(too_large(definition.span));
        }
        self.require_sizes_used(&params, &survey.free, "its definition")?;
        if let Type::Exists(sizes, body) = &ty {
            self.require_dimensions(sizes, body, "an unnamed size in a type's definition")?;
        }
        let (liftedness, stars, span) = (annotation.liftedness, annotation.stars, name.span);
        Ok(TypeBinding { liftedness, params, definition: ty, stars, declares: None, parts: Default::default(), span })
    }

    /// `type name params = definition`, whose `~` or `^` must allow for the definition.
    pub fn abbreviation(self, head: &ast::TypeHead, definition: &ast::Type) -> Checked<TypeBinding> {
        let binding = self.type_function(&head.name, &head.params, definition)?;
        let (category, fault, keyword) = match binding.liftedness {
            needed if needed <= head.liftedness => {
                return Ok(TypeBinding { liftedness: head.liftedness, ..binding });
            }
            Liftedness::Lifted => (Category::Type, "may hold a function", "type^"),
            _ => (Category::Size, "has sizes that it does not name", "type~"),
        };
        let message = format!("the type `{}` must be declared with `{keyword}`", head.name.name);
        Err(Diagnostic::error(category, head.name.span, message).label(definition.span, format!("this {fault}")))
    }

    /// `type name params` in a module type.
    pub fn abstract_type(mut self, head: &ast::TypeHead) -> Checked<TypeBinding> {
        let params = self.scoped(|this| this.type_params(&head.params))?;
        let (liftedness, span) = (head.liftedness, head.name.span);
        let id = self.solver.declare(&head.name.name, span, Role::Abstract(liftedness));
        let definition = Type::Named(id, params.iter().map(|param| param.as_argument(span)).collect());
        Ok(TypeBinding {
            liftedness,
            params,
            definition,
            stars: Stars::None,
            declares: Some(id),
            parts: Default::default(),
            span,
        })
    }

    /// `val name params : ty` in a module type.
    pub fn value_spec(mut self, name: &Ident, params: &[ast::TypeParam], ty: &ast::Type) -> Checked<ValueBinding> {
        super::check_bindable(name)?;
        let (params, annotation) = self.scoped(|this| Ok((this.type_params(params)?, this.quantified(ty)?)))?;
        self.settle(&[])?;
        let ty = self.solver.resolve(&annotation.ty);
        if let Type::Exists(sizes, body) = &ty
            && let Some(id) = self.solver.unobtainable(body, sizes)
        {
            let message = "a parameter's size must be named in a module type";
            return Err(Diagnostic::error(Category::Size, self.solver[id].span, message)
                .note(format!("add a size parameter, as in `val {} [n] : [n]t -> t`", name.name)));
        }
        let id = self.solver.declare(&name.name, name.span, Role::Value);
        Ok(ValueBinding { id, params, ty, span: name.span })
    }

    /// Refuses a size parameter that is not among the ids `used` in `place`.
    pub(super) fn require_sizes_used(&self, params: &[TypeParam], used: &[Id], place: &str) -> Checked<()> {
        let is_unused = |param: &&TypeParam| matches!(param, TypeParam::Size(id) if !used.contains(id));
        let Some(param) = params.iter().find(is_unused) else { return Ok(()) };
        let name = Printer::new(self.solver).name(param.id());
        let message = format!("the size parameter `[{name}]` is not used in {place}");
        Err(Diagnostic::error(Category::Size, self.solver[param.id()].span, message)
            .here("nothing would give it a value"))
    }
}

/// The named parameters of a curried function type.
fn parameter_names(ty: &ast::Type) -> impl Iterator<Item = &Ident> {
    let arrows = std::iter::successors(Some(ty), |ty| match &ty.kind {
        TypeKind::Function { result, .. } => Some(result),
        _ => None,
    });
    arrows.filter_map(|ty| match &ty.kind {
        TypeKind::Function { binder, .. } => binder.as_ref(),
        _ => None,
    })
}

fn has_function_element(ty: &Type) -> bool {
    ty.has_component(&|ty| match ty {
        Type::Array(_, element) => element.has_function() || has_function_element(element),
        _ => false,
    })
}

fn lifted_element(liftedness: Liftedness, span: Span) -> Diagnostic {
    let (category, fault) = match liftedness {
        Liftedness::Lifted => (Category::Type, "this is lifted: it may hold a function"),
        _ => (Category::Size, "this is size-lifted: its sizes may differ from element to element"),
    };
    Diagnostic::error(category, span, "an array's element cannot have this type").here(fault)
}
