//! Function values and their application.
//!
//! Futhark lets no branch, loop or array hold a function, so the function at each application is
//! known during lowering. A closure gathers arguments until it has them all, and then its body is
//! evaluated in place, unless [`crate::lower::function::instance`] makes it a function of the IR.

use std::rc::Rc;

use raido_syntax::Span;
use raido_types::{Builtin, FunctionType, Lambda, TypeParam};

use crate::lower::layout::Argument;
use crate::lower::scope::{Defined, Intrinsic, Meaning, Scope};
use crate::lower::size::{Extent, Openings, Slot};
use crate::lower::value::{Static, Tree, Value};
use crate::lower::{Lowered, Lowerer, Site};

#[derive(Clone)]
pub enum Callee<'p> {
    Lambda(&'p Lambda, Scope),
    Definition(Defined<'p>, Rc<[Argument]>),
    Intrinsic(Intrinsic<'p>, Rc<[Argument]>),
    Builtin(Builtin, Span),
    /// A hole, or the payload of another constructor: no call to it is ever reached.
    Absent(&'p FunctionType, Scope),
}

#[derive(Clone)]
pub struct Closure<'p> {
    callee: Callee<'p>,
    arguments: Vec<Value>,
    /// Where the user named it. It counts there, wherever it is finally applied.
    site: Option<Site>,
}

impl Callee<'_> {
    fn arity(&self) -> usize {
        match self {
            Self::Lambda(lambda, _) => lambda.params.len(),
            Self::Definition(defined, _) => defined.definition.params.len(),
            Self::Intrinsic(intrinsic, _) => intrinsic.arrows().count(),
            Self::Builtin(Builtin::Negate | Builtin::Not, _) | Self::Absent(..) => 1,
            Self::Builtin(..) => 2,
        }
    }
}

/// A definition whose type parameters and value parameters are bound.
pub struct Activation {
    pub scope: Scope,
    pub openings: Openings,
}

impl<'p> Lowerer<'p> {
    pub(in crate::lower) fn function(&mut self, callee: Callee<'p>) -> Static {
        self.add_closure(Closure { callee, arguments: Vec::new(), site: None })
    }

    fn add_closure(&mut self, closure: Closure<'p>) -> Static {
        self.closures.push(closure);
        Static::Function(self.closures.len() - 1)
    }

    /// `value`, marked with `site` if it is a function that has none.
    pub(in crate::lower) fn called_from(&mut self, value: Value, site: Site) -> Value {
        match value {
            Tree::Static(Static::Function(closure)) if self.closures[closure].site.is_none() => {
                Tree::Static(self.add_closure(Closure { site: Some(site), ..self.closures[closure].clone() }))
            }
            _ => value,
        }
    }

    /// The value of a function or of a polymorphic constant.
    pub(in crate::lower) fn instance_of(&mut self, defined: Defined<'p>, instance: Vec<Argument>) -> Lowered<Value> {
        let definition = defined.definition;
        if !definition.params.is_empty() {
            return Ok(Tree::Static(self.function(Callee::Definition(defined, instance.into()))));
        }
        let scope = self.scopes.within(defined.home);
        self.instantiate(&definition.type_params, &instance, scope);
        self.eval(&definition.body, scope)
    }

    pub(in crate::lower) fn apply(&mut self, function: &Value, arguments: Vec<Value>) -> Lowered<Value> {
        let mut result = function.clone();
        let mut arguments = arguments.into_iter();
        while arguments.len() > 0 {
            let Tree::Static(Static::Function(closure)) = result else { unreachable!("only a function is applied") };
            let mut closure = self.closures[closure].clone();
            let arity = closure.callee.arity();
            closure.arguments.extend(arguments.by_ref().take(arity - closure.arguments.len()));
            result = match closure.arguments.len() == arity {
                true => self.call(closure)?,
                false => Tree::Static(self.add_closure(closure)),
            };
        }
        Ok(result)
    }

    fn call(&mut self, Closure { callee, arguments, site }: Closure<'p>) -> Lowered<Value> {
        let outer_site = site.map(|site| std::mem::replace(&mut self.site, site));
        let result = match callee {
            Callee::Lambda(lambda, home) => {
                let scope = self.scopes.within(home);
                lambda.params.iter().zip(&arguments).for_each(|(param, argument)| self.bind(param, argument, scope));
                self.eval(&lambda.body, scope)
            }
            Callee::Definition(defined, instance) => self.call_definition(defined, &instance, arguments),
            Callee::Intrinsic(intrinsic, instance) => self.intrinsic(intrinsic, &instance, arguments),
            Callee::Builtin(builtin, span) => self.builtin(builtin, &arguments, span).map(Value::scalar),
            Callee::Absent(ty, scope) => self.blank_of_type(&ty.result, scope),
        };
        if let Some(site) = outer_site {
            self.site = site;
        }
        result
    }

    pub(in crate::lower) fn activate(
        &mut self,
        Defined { definition, home, .. }: Defined<'p>,
        instance: &[Argument],
        arguments: &[Value],
    ) -> Lowered<Activation> {
        let scope = self.scopes.within(home);
        let openings = self.instantiate(&definition.type_params, instance, scope);
        // Every size is read before any is used: a parameter of size `n + 1` may come before one of size `n`.
        for (param, argument) in definition.params.iter().zip(arguments) {
            if argument.has_arrays() && !openings.is_empty() {
                let layout = self.layout(&param.ty, scope);
                self.fill(argument, &layout, &openings);
            }
        }
        self.settle_sizes(&definition.type_params, scope)?;
        for (param, argument) in definition.params.iter().zip(arguments) {
            let argument = self.conform(argument.clone(), &param.ty, scope, &(0..0))?;
            self.bind(param, &argument, scope);
        }
        Ok(Activation { scope, openings })
    }

    /// Evaluates, once for the whole call, the size parameters that no argument shows.
    fn settle_sizes(&mut self, params: &[TypeParam], scope: Scope) -> Lowered<()> {
        for param in params {
            if let Some(&Meaning::Size(extent @ Extent::Slot(slot))) = self.scopes.lookup(scope, param.id())
                && let Some(size) = self.force(extent)?
            {
                self.slots[slot] = Slot::Filled(size);
            }
        }
        Ok(())
    }
}
