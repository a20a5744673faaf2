//! Top-level declarations and parametric modules.
//!
//! Declaring something only records it. A function is lowered when it is called and a constant when
//! it is first read, so what no entry point reaches costs almost nothing.

use raido_types::{Declaration, Definition, Id};

use super::check::Checking;
use super::function::link::Routine;
use super::scope::{Defined, Intrinsic, Meaning, Scope};
use super::{Lowered, Lowerer};

/// A monomorphic top-level constant. Each entry point that reaches it starts by running its code.
pub struct Constant<'p> {
    definition: &'p Definition,
    /// Where its value and its sizes are bound.
    scope: Scope,
    /// Its code, and its place in an order that puts each constant after those it reads.
    pub lowered: Option<(Routine, usize)>,
}

impl<'p> Lowerer<'p> {
    pub(super) fn declare(&mut self, declarations: &'p [Declaration], home: Scope) -> Lowered<()> {
        for declaration in declarations {
            let (id, meaning) = match declaration {
                Declaration::Value(definition) => {
                    self.step(definition.span)?;
                    (definition.id, self.declare_value(definition, home))
                }
                Declaration::Type { id, params, definition } => {
                    (*id, Meaning::AbstractType { params, definition, home })
                }
                Declaration::Intrinsic { id, name, params, ty } => {
                    (*id, Meaning::Intrinsic(Intrinsic { name, params, ty, home }))
                }
                Declaration::IntrinsicType { id, .. } => (*id, Meaning::AccumulatorType),
                Declaration::Functor { id, functor } => (*id, Meaning::Functor(functor, home)),
                Declaration::Apply { functor, arguments, results } => {
                    self.apply_functor(*functor, arguments, results, home)?;
                    continue;
                }
            };
            self.scopes.bind(home, id, meaning);
        }
        Ok(())
    }

    fn declare_value(&mut self, definition: &'p Definition, home: Scope) -> Meaning<'p> {
        if !(definition.params.is_empty() && definition.type_params.is_empty()) {
            return Meaning::Definition(Defined { definition, home, top_level: true });
        }
        let constant = self.constants.len();
        let scope = self.scopes.within(home);
        self.constants.push(Constant { definition, scope, lowered: None });
        for &size in &definition.binds {
            self.scopes.bind(home, size, Meaning::Constant(constant, size));
        }
        Meaning::Constant(constant, definition.id)
    }

    fn apply_functor(&mut self, functor: Id, arguments: &[Id], results: &[Id], scope: Scope) -> Lowered<()> {
        self.steps += arguments.len() + results.len();
        self.step(self.site.span)?;
        let Some(&Meaning::Functor(functor, home)) = self.scopes.lookup(scope, functor) else {
            unreachable!("only a parametric module is applied")
        };
        let inner = self.scopes.within(home);
        self.pass_meanings((arguments, scope), (&functor.params, inner));
        self.declare(&functor.body, inner)?;
        self.pass_meanings((&functor.results, inner), (results, scope));
        Ok(())
    }

    fn pass_meanings(&mut self, (sources, from): (&[Id], Scope), (targets, to): (&[Id], Scope)) {
        for (&source, &target) in sources.iter().zip(targets) {
            if let Some(meaning) = self.scopes.lookup(from, source).cloned() {
                self.scopes.bind(to, target, meaning);
            }
        }
    }

    /// What `id` means, with a constant replaced by its value.
    pub(super) fn meaning(&mut self, id: Id, scope: Scope) -> Lowered<Option<Meaning<'p>>> {
        let meaning = self.scopes.lookup(scope, id).cloned();
        let Some(Meaning::Constant(constant, id)) = meaning else { return Ok(meaning) };
        let Constant { definition, scope, .. } = self.constants[constant];
        if self.constants[constant].lowered.is_none() {
            let lower =
                |this: &mut Self| this.with_checking(Checking::Silent, |this| this.lower_constant(definition, scope));
            let routine = self.within_call(None, lower)?;
            self.constants[constant].lowered = Some((routine, self.finished_constants));
            self.finished_constants += 1;
        }
        self.mentioned.push(constant);
        Ok(self.scopes.lookup(scope, id).cloned())
    }

    fn lower_constant(&mut self, definition: &'p Definition, scope: Scope) -> Lowered<Routine> {
        self.detached(|this| {
            // The body may bind the same sizes as the constant does, but later.
            let inner = this.scopes.within(scope);
            this.open_sizes(definition.binds.iter().copied(), inner);
            let value = this.eval(&definition.body, inner)?;
            let value = this.read_sizes(&definition.binds, &definition.result, value, scope)?;
            this.scopes.bind(scope, definition.id, Meaning::Value(value));
            Ok(Vec::new())
        })
    }
}
