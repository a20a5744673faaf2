//! Aliases and consumption across functions: their definitions, their results and their calls.

use raido_syntax::{Name, Span};
use rustc_hash::FxHashMap;

use super::value::{Leaf, Root, Roots, Value};
use super::{Analysis, COPY_HINT, Owner, error, root_variable};
use crate::Checked;
use crate::solve::Solver;
use crate::tree::{Definition, Exp, ExpKind, Lambda, Order, Pattern};
use crate::ty::{FunctionType, Stars, Type, lookup};

/// Checks a top-level definition. If it `infers_freshness`, its result gets the stars it has earned.
pub(crate) fn check_definition(
    solver: &mut Solver,
    definition: &mut Definition,
    infers_freshness: bool,
) -> Checked<()> {
    let mut analysis = Analysis::new(solver);
    let Definition { params, body, result, fresh, .. } = &*definition;
    let has_sizes = definition.type_params.iter().any(|param| param.as_size().is_some());
    let (value, earned) = match params.is_empty() && !has_sizes {
        true => (analysis.exp(body)?, Stars::None),
        false => analysis.in_frame("function", |this| this.function(params, body, fresh))?.0,
    };
    check_promises(result, &body.ty, &value, body.result().span)?;
    solver[definition.id].forwarding = forwarding(params, body);
    if infers_freshness {
        definition.fresh = earned;
        if let Some((arity, stars)) = value.yields() {
            definition.result = with_fresh_result(&definition.result, *arity, stars);
        }
    }
    Ok(())
}

/// Says of a function, such as `|>`, that its result is that of a call to one of its parameters, and
/// so is as free of aliases as that argument's result is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Forwarding {
    arity: usize,
    /// The parameter that is called, and with how many arguments.
    callee: usize,
    arguments: usize,
}

fn forwarding(params: &[Pattern], body: &Exp) -> Option<Forwarding> {
    let ExpKind::Apply { function, arguments, .. } = &body.kind else { return None };
    let function = function.as_variable()?;
    let callee = params.iter().position(|param| param.as_variable() == Some(function))?;
    Some(Forwarding { arity: params.len(), callee, arguments: arguments.len() })
}

impl Forwarding {
    fn yields(self, arguments: &[Exp], values: &[Value]) -> Option<(usize, Stars)> {
        let arrow = arguments.get(self.callee)?.ty.arrows().nth(self.arguments - 1)?;
        Some((self.arity, fresh_after(arrow, self.arguments, values[self.callee].yields())))
    }
}

/// The type of a function whose result after `arity` arguments has `stars`.
fn with_fresh_result(ty: &Type, arity: usize, stars: &Stars) -> Type {
    let Type::Function(function) = ty else { return ty.clone() };
    let mut function = FunctionType::clone(function);
    match arity {
        1 => function.fresh = function.fresh.union(stars),
        _ => function.result = with_fresh_result(&function.result, arity - 1, stars),
    }
    function.into()
}

/// Requires that the functions in a value have results as free of aliases as `expected` says.
fn check_promises(expected: &Type, actual: &Type, value: &Value, span: Span) -> Checked<()> {
    if let (Type::Record(expected), Type::Record(actual)) = (expected.unquantified(), actual.unquantified()) {
        return expected.iter().try_for_each(|(name, ty)| {
            check_promises(ty, lookup(actual, name).unwrap_or(ty), value.field(name), span)
        });
    }

    for (position, (expected, actual)) in expected.arrows().zip(actual.arrows()).enumerate() {
        if !fresh_after(actual, position + 1, value.yields()).covers(&expected.fresh, &expected.result) {
            return Err(error(span, "this function's result may have aliases")
                .here("a function whose result is marked `*` is expected")
                .note(COPY_HINT));
        }
    }
    Ok(())
}

/// What is free of aliases in the result of `arrow`, which takes argument number `count`.
fn fresh_after(arrow: &FunctionType, count: usize, yields: Option<&(usize, Stars)>) -> Stars {
    match yields {
        Some((arity, stars)) if *arity == count => arrow.fresh.union(stars),
        _ => arrow.fresh.clone(),
    }
}

impl Analysis<'_> {
    pub(super) fn lambda(&mut self, lambda: &Lambda, ty: &Type) -> Checked<Value> {
        let fresh = ty.arrows().nth(lambda.params.len() - 1).map(|arrow| arrow.fresh.clone());
        self.closure(&lambda.params, &lambda.body, &fresh.unwrap_or_default())
    }

    pub(super) fn local_function(&mut self, function: &Definition) -> Checked<Value> {
        match function.params.is_empty() {
            true => Ok(self.in_frame("function", |this| this.exp(&function.body))?.0),
            false => self.closure(&function.params, &function.body, &function.fresh),
        }
    }

    /// A function aliases what it uses from outside.
    fn closure(&mut self, params: &[Pattern], body: &Exp, fresh: &Stars) -> Checked<Value> {
        let ((_, earned), uses) = self.in_frame("function", |this| this.function(params, body, fresh))?;
        Ok(Value::Leaf(Leaf { roots: uses.into_keys().collect(), yields: Some((params.len(), earned)) }))
    }

    /// The value of a function's body, and the parts of it that are free of aliases.
    fn function(&mut self, params: &[Pattern], body: &Exp, declared: &Stars) -> Checked<(Value, Stars)> {
        for param in params {
            self.bind_param(param, &param.stars, &|_| Owner::Caller);
        }
        let value = self.exp(body)?;

        let earned = self.result_part(&value, &body.ty, declared, &value.holders(), body.result().span)?;
        Ok((value, earned))
    }

    /// `holders` counts the leaves of the whole result that have each root.
    fn result_part(
        &self,
        value: &Value,
        ty: &Type,
        declared: &Stars,
        holders: &FxHashMap<Root, usize>,
        span: Span,
    ) -> Checked<Stars> {
        let roots = match (value, ty.unquantified()) {
            (_, Type::Record(fields)) => {
                let field = |(name, ty): &(Name, Type)| {
                    Ok((name.clone(), self.result_part(value.field(name), ty, &declared.field(name), holders, span)?))
                };
                return Ok(Stars::of_fields(fields.iter().map(field).collect::<Checked<Vec<_>>>()?));
            }
            (Value::Leaf(leaf), ty) if !matches!(ty, Type::Function(_)) => &leaf.roots,
            _ => return Ok(Stars::None),
        };
        // The language exempts constants of abstract types, although they may turn out to be arrays.
        if let Some(root) = roots.iter().find(|root| self.memory[root.0].owner == Owner::Global { is_array: true }) {
            let error = error(span, "a function's result cannot alias a top-level constant");
            return Err(self.blame(error, root, "may share memory with the result").note(COPY_HINT));
        }
        let borrowed = roots.iter().find_map(|root| Some((root, self.restriction(root)?)));
        let is_shared = roots.iter().any(|root| holders[&root] > 1);
        let fault = || error(span, "this result is marked `*`, but may have aliases").note(COPY_HINT);
        match borrowed {
            None if !is_shared => Ok(Stars::All),
            _ if !declared.any() => Ok(Stars::None),
            None => Err(fault().here("two of its parts may share memory")),
            Some((root, restriction)) => {
                let name = self.describe(self.memory[root.0].name);
                Err(self.blame(fault().here(format!("it may share memory with {name}")), root, &restriction))
            }
        }
    }

    pub(super) fn apply(&mut self, function: &Exp, arguments: &[Exp], order: Order, call: &Exp) -> Checked<Value> {
        let mut values = vec![Value::Plain; arguments.len()];
        for step in 0..arguments.len() {
            let position = if order == Order::FirstToLast { step } else { arguments.len() - 1 - step };
            values[position] = self.kept(&arguments[position])?;
        }
        let callee = self.exp(function)?;
        let calls: Vec<_> = function.ty.arrows().zip(arguments).zip(&values).collect();
        for ((arrow, argument), value) in &calls {
            self.check_alive(value, root_variable(argument), argument.span)?;
            check_promises(&arrow.param, &argument.ty, value, argument.span)?;
        }
        for ((arrow, argument), value) in calls.iter().filter(|((arrow, _), _)| arrow.consumes.any()) {
            self.consume_argument(value, &arrow.consumes, argument)?;
        }
        self.check_alive(&callee, root_variable(function), function.span)?;
        let forwarding = function.as_variable().and_then(|id| self.solver[id].forwarding);
        let forwarded = forwarding.and_then(|forwarding| forwarding.yields(arguments, &values));
        let yields = forwarded.or_else(|| callee.yields().cloned());
        let mut aliases = callee.roots();
        let mut fresh = Stars::None;
        for (position, ((arrow, argument), value)) in calls.iter().enumerate() {
            for (roots, _) in value.starred_leaves(&arrow.consumes).into_iter().filter(|leaf| !leaf.1) {
                self.check_roots_alive(roots, root_variable(argument), argument.span)?;
                aliases.add(roots);
            }
            fresh = fresh_after(arrow, position + 1, yields.as_ref());
        }
        if let Type::Function(_) = call.ty {
            let yields = yields
                .and_then(|(arity, stars)| Some((arity.checked_sub(arguments.len()).filter(|&left| left > 0)?, stars)));
            return Ok(Value::Leaf(Leaf { roots: aliases, yields }));
        }
        Ok(Value::build(&call.ty, &fresh, &mut |_, is_fresh| {
            // The other parts may alias each other, even if they alias no argument.
            if !is_fresh && aliases.is_empty() {
                aliases = [self.new_root(Owner::Local, None)].into_iter().collect();
            }
            if is_fresh { Roots::default() } else { aliases.clone() }
        }))
    }

    fn consume_argument(&mut self, value: &Value, consumes: &Stars, argument: &Exp) -> Checked<()> {
        self.check_alive(value, root_variable(argument), argument.span)?;
        for (roots, is_starred) in value.starred_leaves(consumes) {
            if roots.iter().any(|root| self.memory[root.0].consumed.is_some()) {
                return Err(
                    error(argument.span, "the parts of an argument that is consumed may share memory").note(COPY_HINT)
                );
            }
            if is_starred {
                self.consume(roots, argument, argument.span)?;
            }
        }
        Ok(())
    }
}
