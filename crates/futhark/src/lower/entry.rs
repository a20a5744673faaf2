//! Entry points: functions whose arguments come from outside, and so have their shapes checked.

use raido_ir::{FunctionId, Port, Var};
use raido_syntax::Name;
use raido_types::{DeclaredType, Entry, EntryValue, Stars, Type};

use super::layout::{Argument, Layout, unquantified};
use super::link::Routine;
use super::scope::{Meaning, Scope};
use super::size::Extent;
use super::value::Value;
use super::{Lowered, Lowerer, Site};

/// The fields of a tuple.
fn components(ty: &Type) -> Option<&[(Name, Type)]> {
    let Type::Record(fields) = unquantified(ty) else { return None };
    let numbered = fields.iter().enumerate().all(|(position, (name, _))| name.as_position() == Some(position));
    (numbered && fields.len() != 1).then_some(fields)
}

/// Whether the type is `()`, of which the host passes and gets nothing.
fn is_unit(ty: &Type) -> bool {
    components(ty).is_some_and(<[_]>::is_empty)
}

/// Whether the host sees a primitive or an array of them.
fn is_transparent(ty: &Type) -> bool {
    match unquantified(ty) {
        Type::Array(_, row) => is_transparent(row),
        other => matches!(other, Type::Primitive(_)),
    }
}

impl<'p> Lowerer<'p> {
    pub(super) fn entry(&mut self, entry: &'p Entry, top: Scope) -> Lowered<raido_ir::Entry> {
        let span = entry.definition.span;
        self.site = Site { span, name: entry.name.clone() };
        let scope = self.scopes.within(top);
        let mut params = Vec::new();
        let mut ports = (Vec::new(), Vec::new());
        let routine = self.detached(|this| {
            let arguments = this.receive(entry, scope, &mut params)?;
            for (position, (param, argument)) in entry.params.iter().zip(&arguments).enumerate() {
                let name = param.id.map_or_else(|| format!("arg{position}"), |id| this.tree.name(id).to_string());
                ports.0.push(this.port(name, &param.ty, param.declared.as_ref(), &param.stars, argument));
            }
            let result = this.run(entry, arguments, scope)?;
            let mut operands = Vec::new();
            for (port, value) in this.result_ports(&entry.result, &result) {
                operands.extend(value.operands().into_iter().take(port.values));
                ports.1.push(port);
            }
            Ok(operands)
        })?;
        let function = FunctionId(self.routines.len() as u32);
        self.routines.push(Routine { name: entry.name.to_string(), params, ..routine });
        Ok(raido_ir::Entry { name: entry.name.to_string(), function, params: ports.0, results: ports.1 })
    }

    /// Makes the parameters, binds the entry point's sizes to their shapes, and checks that they agree.
    fn receive(&mut self, entry: &'p Entry, scope: Scope, vars: &mut Vec<Var>) -> Lowered<Vec<Value>> {
        let span = entry.definition.span;
        let openings = self.open_sizes(entry.definition.type_params.iter().map(|param| param.id()), scope);
        let mut received: Vec<(Value, Layout)> = Vec::new();
        for param in &entry.params {
            let layout = self.layout(&param.ty, scope);
            if layout.has_static(|_| true) {
                return Err(self.refuse(span, "an entry point cannot take a function or an accumulator"));
            }
            let value = if is_unit(&param.ty) {
                Value::tuple([])
            } else {
                let own = self.code.fresh_all(&layout.types());
                vars.extend(&own);
                layout.with_leaves(self.code.measure_all(&own))
            };
            self.check_rank(&value, span)?;
            self.fill(&value, &layout, &openings);
            if let Some(id) = param.id {
                self.scopes.bind(scope, id, Meaning::Value(value.clone()));
            }
            received.push((value, layout));
        }
        // Sizes may also mention the variables within a parameter's pattern.
        for (pattern, (value, _)) in entry.definition.params.iter().zip(&received) {
            self.bind(pattern, value, scope);
        }
        let preamble = "Entry point arguments have invalid sizes. ";
        received.iter().map(|(value, layout)| self.check_shapes(value, layout, &openings, span, preamble)).collect()
    }

    fn run(&mut self, entry: &'p Entry, mut arguments: Vec<Value>, scope: Scope) -> Lowered<Value> {
        let definition = &entry.definition;
        let size = |param: &raido_types::TypeParam| match self.scopes.lookup(scope, param.id()) {
            Some(&Meaning::Size(extent)) => Argument::Size(extent),
            _ => Argument::Size(Extent::Unknown),
        };
        let instance: Vec<Argument> = definition.type_params.iter().map(size).collect();
        let function = match self.meaning(definition.id, scope)? {
            Some(Meaning::Value(constant)) => constant,
            Some(Meaning::Definition(defined)) if definition.params.is_empty() || definition.recursive => {
                self.instance_of(defined, instance)?
            }
            Some(Meaning::Definition(defined)) => {
                let own: Vec<Value> = arguments.drain(..definition.params.len()).collect();
                let activation = self.activate(defined, &instance, &own)?;
                self.eval(&definition.body, activation.scope)?
            }
            _ => unreachable!("an entry point is a top-level value"),
        };
        let result = self.apply(&function, arguments)?;
        if result.has_static(|_| true) {
            return Err(self.refuse(definition.span, "an entry point cannot give a function or an accumulator"));
        }
        Ok(result)
    }

    /// One port for each component of a tuple, and one for any other result.
    fn result_ports<'v>(&self, result: &EntryValue, value: &'v Value) -> Vec<(Port, &'v Value)> {
        let declared = result.declared.as_ref();
        let Some(fields) = components(&result.ty) else {
            return vec![(self.port("out0".into(), &result.ty, declared, &result.stars, value), value)];
        };
        let port = |(position, ((name, ty), value)): (usize, (&(Name, Type), &'v Value))| {
            let declared = declared.and_then(|declared| declared.components.get(position));
            (self.port(format!("out{position}"), ty, declared, &result.stars.field(name), value), value)
        };
        fields.iter().zip(value.parts()).enumerate().map(port).collect()
    }

    fn port(&self, name: String, ty: &Type, declared: Option<&DeclaredType>, stars: &Stars, value: &Value) -> Port {
        let opaque = !is_transparent(ty);
        Port {
            name,
            source_type: declared.filter(|_| opaque).map_or_else(|| self.spell(ty), |declared| declared.text.clone()),
            values: if is_unit(ty) { 0 } else { value.leaves().len() },
            opaque,
            consumed: stars.any(),
        }
    }

    /// A type in Futhark's notation, less its sizes.
    fn spell(&self, ty: &Type) -> String {
        let join = |parts: Vec<String>, separator| parts.join(separator);
        if let Some(fields) = components(ty) {
            return format!("({})", join(fields.iter().map(|(_, ty)| self.spell(ty)).collect(), ", "));
        }
        match ty {
            Type::Primitive(primitive) => primitive.to_string(),
            Type::Array(_, row) => format!("[]{}", self.spell_nested(row)),
            Type::Record(fields) => {
                let fields = fields.iter().map(|(name, ty)| format!("{name}: {}", self.spell(ty)));
                format!("{{{}}}", join(fields.collect(), ", "))
            }
            Type::Sum(constructors) => {
                let constructor = |(name, payload): &(Name, Vec<Type>)| {
                    payload.iter().fold(format!("#{name}"), |text, ty| format!("{text} {}", self.spell_nested(ty)))
                };
                join(constructors.iter().map(constructor).collect(), " | ")
            }
            Type::Function(function) => {
                format!("{} -> {}", self.spell_nested(&function.param), self.spell(&function.result))
            }
            Type::Named(id, arguments) => {
                arguments.iter().fold(self.tree.name(*id).to_string(), |text, argument| match argument {
                    raido_types::TypeArg::Type(ty) => format!("{text} {}", self.spell_nested(ty)),
                    raido_types::TypeArg::Size(_) => format!("{text} []"),
                })
            }
            Type::Exists(_, inner) => self.spell(inner),
        }
    }

    /// As [`Self::spell`], in parentheses if it is made of several words.
    fn spell_nested(&self, ty: &Type) -> String {
        match unquantified(ty) {
            Type::Named(_, arguments) if arguments.is_empty() => self.spell(ty),
            Type::Sum(_) | Type::Function(_) | Type::Named(..) => format!("({})", self.spell(ty)),
            _ => self.spell(ty),
        }
    }
}
