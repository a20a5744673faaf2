//! Entry points: functions whose arguments come from outside, and so have their shapes checked.

mod export;

use raido_ir::{FunctionId, Port, Var};
use raido_syntax::Name;
use raido_types::{Entry, EntryValue, Type, is_tuple};

use crate::exports::{Axis, Export, Field, Param, TypeId, WRONG_SIZES};
use crate::lower::function::link::Routine;
use crate::lower::layout::{Argument, Layout};
use crate::lower::scope::{Meaning, Scope};
use crate::lower::size::Extent;
use crate::lower::value::Value;
use crate::lower::{Lowered, Lowerer, Site};

/// The fields of a tuple.
pub(in crate::lower) fn components(ty: &Type) -> Option<&[(Name, Type)]> {
    match ty.unquantified() {
        Type::Record(fields) if is_tuple(fields) => Some(fields),
        _ => None,
    }
}

/// Whether the type is `()`, of which the host passes and gets nothing.
pub(in crate::lower) fn is_unit(ty: &Type) -> bool {
    components(ty).is_some_and(<[_]>::is_empty)
}

impl<'p> Lowerer<'p> {
    pub(in crate::lower) fn entry(&mut self, entry: &'p Entry, top: Scope) -> Lowered<raido_ir::Entry> {
        let span = entry.definition.span;
        self.site = Site { span, name: entry.name.clone() };
        let scope = self.scopes.within(top);
        let (mut params, mut fixed) = (Vec::new(), Vec::new());
        let mut routine = self.detached(|this| {
            let arguments = this.receive(entry, scope, &mut params)?;
            fixed = entry.params.iter().map(|param| this.fixed_shapes(&param.ty, scope)).collect::<Lowered<_>>()?;
            Ok(this.run(entry, arguments, scope)?.operands())
        })?;
        let export = self.export(entry, scope);
        export.params.iter().zip(&fixed).for_each(|(param, shapes)| self.exports.fix_shapes(param.ty, shapes, 0));
        export.omitted_outputs.iter().rev().for_each(|&leaf| _ = routine.body.results.remove(leaf));
        let port = |(source, param): (&EntryValue, &Param)| {
            self.port(param.name.clone(), &source.ty, param.ty, param.is_consumed)
        };
        let ports = (entry.params.iter().zip(&export.params).map(port).collect(), self.result_ports(entry, &export));
        self.exports.entries.push(export);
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
        let check = |(position, (value, layout)): (usize, &(Value, Layout))| {
            let preamble = format!("{WRONG_SIZES}In `{}`: ", self.parameter_name(entry, position));
            self.check_shapes(value, layout, &openings, span, &preamble)
        };
        received.iter().enumerate().map(check).collect()
    }

    /// The extents of each leaf of a type, with zero for those that are not constants, and what each stands for.
    fn fixed_shapes(&mut self, ty: &'p Type, scope: Scope) -> Lowered<Vec<Vec<Axis<Extent>>>> {
        let layout = self.layout(ty, scope);
        let mut fixed = |&extent| {
            let size = self.capture(|this| this.peek(extent))?.1.and_then(|size| size.as_const()?.as_int());
            Ok((size.and_then(|size| size.try_into().ok()).unwrap_or(0), (extent != Extent::Unknown).then_some(extent)))
        };
        layout.leaves().into_iter().map(|place| place.shape.iter().map(&mut fixed).collect()).collect()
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
    fn result_ports(&self, entry: &Entry, export: &Export) -> Vec<Port> {
        let result = &entry.result;
        let Some((types, fields)) = components(&result.ty).zip(self.exports.fields(export.result)) else {
            return vec![self.port("out0".into(), &result.ty, export.result, result.stars.any())];
        };
        let port = |((name, ty), field): (&(Name, Type), &Field)| {
            self.port(format!("out{name}"), ty, field.ty, result.stars.field(name).any())
        };
        types.iter().zip(fields).map(port).collect()
    }

    fn port(&self, name: String, ty: &Type, id: TypeId, consumed: bool) -> Port {
        Port {
            name,
            source_type: self.exports[id].name.clone(),
            values: if is_unit(ty) { 0 } else { self.exports.leaves(id).len() },
            opaque: !self.exports.is_transparent(id),
            consumed,
        }
    }
}
