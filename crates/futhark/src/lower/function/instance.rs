//! Decides which calls stay calls, and makes one IR function for each way a definition is used.
//!
//! The user's first-order top-level functions are always shared, which keeps the IR linear in the
//! size of the source and leaves inlining to the optimiser. Local and higher-order functions are
//! expanded in place until one expansion turns out large.

use raido_ir::{FunctionId, Inlining, Op, Operand, Type};
use raido_types::Definition;
use rustc_hash::{FxHashMap, FxHashSet};

use super::apply::Activation;
use super::link::Routine;
use crate::lower::check::Checking;
use crate::lower::layout::{Argument, Layout};
use crate::lower::origin::CallId;
use crate::lower::scope::{Defined, Meaning, Scope};
use crate::lower::size::{Extent, Slot};
use crate::lower::value::{Static, Tree, Value};
use crate::lower::{Lowered, Lowerer};

/// How many variables an expansion may make before later calls share a function instead.
const LARGE_EXPANSION: usize = 500;

/// All that the body of a shared function depends on, besides its parameters.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    definition: raido_types::Id,
    home: Scope,
    /// With each size that is passed as a parameter given as zero.
    instance: Vec<Argument>,
    /// Closures count by identity, and what they capture is left for linking to pass.
    arguments: Vec<Tree<Type>>,
    checking: Checking,
}

#[derive(Default)]
pub struct Instances {
    /// Each with the call for which it was made.
    functions: FxHashMap<Key, (FunctionId, CallId)>,
    large: FxHashSet<raido_types::Id>,
}

fn inlining(definition: &Definition) -> Inlining {
    let has = |name| definition.attributes.iter().any(|attribute| attribute.name.as_str() == name);
    match (has("noinline"), has("inline")) {
        (true, _) => Inlining::Never,
        (false, true) => Inlining::Always,
        (false, false) => Inlining::ByCost,
    }
}

impl<'p> Lowerer<'p> {
    pub(in crate::lower) fn call_definition(
        &mut self,
        defined: Defined<'p>,
        instance: &[Argument],
        arguments: Vec<Value>,
    ) -> Lowered<Value> {
        let definition = defined.definition;
        let activation = self.activate(defined, instance, &arguments)?;
        if self.in_prelude(definition.span) {
            return self.eval(&definition.body, activation.scope);
        }
        if self.wants_sharing(defined, &arguments) {
            let result = self.layout(&definition.result, activation.scope);
            let is_accumulator = |value| matches!(value, Static::Accumulator(_));
            if !result.has_static(|_| true) && !arguments.iter().any(|value| value.has_static(is_accumulator)) {
                return self.call_shared(defined, &activation, &arguments, &result);
            }
            if definition.recursive {
                let message = "a recursive function cannot take an accumulator or give a function";
                return Err(self.refuse(definition.span, message));
            }
        }
        let before = self.code.builder.vars.count();
        let call = self.origins.add_call(self.site.span);
        let value = self.within_call(Some(call), |this| this.eval(&definition.body, activation.scope))?;
        if self.code.builder.vars.count() - before > LARGE_EXPANSION {
            self.instances.large.insert(definition.id);
        }
        Ok(value)
    }

    fn wants_sharing(&self, Defined { definition, top_level, .. }: Defined<'p>, arguments: &[Value]) -> bool {
        let first_order = !arguments.iter().any(|value| value.has_static(|_| true));
        definition.recursive
            || self.instances.large.contains(&definition.id)
            || match inlining(definition) {
                Inlining::Never => true,
                Inlining::Always => false,
                Inlining::ByCost => top_level && first_order,
            }
    }

    fn call_shared(
        &mut self,
        defined: Defined<'p>,
        activation: &Activation,
        arguments: &[Value],
        result: &Layout,
    ) -> Lowered<Value> {
        let (instance, mut operands) = self.generalise(defined.definition, activation);
        operands.extend(arguments.iter().flat_map(Value::operands));
        let key = Key {
            definition: defined.definition.id,
            home: defined.home,
            instance,
            arguments: arguments.iter().map(|value| value.map(&mut |leaf| self.code.type_of(leaf.operand))).collect(),
            checking: self.checking,
        };
        let function = match self.instances.functions.get(&key) {
            Some(&(function, first_call)) => {
                self.origins.share(first_call);
                function
            }
            None => self.add_instance(defined, &key, &self.code.types_of(&operands))?,
        };
        self.results_of(Op::Call(function, operands), result)
    }

    /// The instance of a call less the sizes that its arguments show, and the sizes to pass.
    ///
    /// Sizes are passed although the arrays show them, so that inlining restores the caller's operands.
    fn generalise(&self, definition: &Definition, activation: &Activation) -> (Vec<Argument>, Vec<Operand>) {
        let forget_shown = |extent| match extent {
            Extent::Slot(slot)
                if activation.openings.contains(&slot) && matches!(self.slots[slot], Slot::Filled(_)) =>
            {
                Extent::Unknown
            }
            _ => self.resolve(extent),
        };
        let mut sizes = Vec::new();
        let generalised = |param: &raido_types::TypeParam| match self.scopes.lookup(activation.scope, param.id()) {
            Some(Meaning::Type(layout)) => Argument::Type(layout.map(&mut |place| place.map_extents(forget_shown))),
            Some(&Meaning::Size(extent)) => match self.resolve(extent) {
                Extent::Known(size) => {
                    sizes.push(size);
                    Argument::Given(Operand::index(0))
                }
                _ => Argument::Size(Extent::Unknown),
            },
            _ => unreachable!("an activation binds each type parameter"),
        };
        (definition.type_params.iter().map(generalised).collect(), sizes)
    }

    fn add_instance(&mut self, defined: Defined<'p>, key: &Key, types: &[Type]) -> Lowered<FunctionId> {
        let definition = defined.definition;
        let function = FunctionId(self.routines.len() as u32);
        self.routines.push(Routine::default());
        let call = self.origins.add_call(self.site.span);
        self.instances.functions.insert(key.clone(), (function, call));

        let params = self.code.fresh_all(types);
        let within_recursion = self.within_recursion;
        self.within_recursion |= definition.recursive;
        let routine = self.detached(|this| {
            let mut params = params.iter().copied();
            let mut instance = key.instance.clone();
            for argument in &mut instance {
                if let Argument::Given(size) = argument {
                    *size = params.next().expect("each given size is a parameter").into();
                }
            }
            let mut leaves = params.map(|param| this.code.measure(param));
            let arguments: Vec<Value> = key.arguments.iter().map(|types| types.with_leaves(&mut leaves)).collect();
            let activation = this.activate(defined, &instance, &arguments)?;
            Ok(this.within_call(Some(call), |this| this.eval(&definition.body, activation.scope))?.operands())
        })?;
        self.within_recursion = within_recursion;

        let name = self.tree.name(definition.id).to_string();
        self.routines[function.index()] = Routine { name, params, inlining: inlining(definition), ..routine };
        Ok(function)
    }
}
