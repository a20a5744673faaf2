//! Functions, calls and entry points.
//!
//! A function returns non-zero on failure, and its results through pointers. An array crosses a call
//! as a reference, its cells in row-major order, and its shape.

use raido_ir::ScalarType::F32;
use raido_ir::{Function, FunctionId, Op, Operand, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::value::{Array, Value};
use super::{Emitter, Nesting, Scope};
use crate::analysis::facts::Facts;
use crate::c::{Atom, CType, Code, cell_type, join};
use crate::module::Module;

impl<'m, 'a> Emitter<'m, 'a> {
    fn new(module: &'m mut Module<'a>, name: String, function: &'a Function) -> Self {
        Self {
            module,
            name,
            scope: Scope { facts: Facts::new(function), values: FxHashMap::default() },
            code: Code::default(),
            nesting: Nesting::default(),
            region: None,
            dying: Vec::new(),
            exclusive: FxHashSet::default(),
            placements: FxHashMap::default(),
            stacked_in_place: FxHashSet::default(),
            extremes: Vec::new(),
            halves: FxHashMap::default(),
            scans: FxHashMap::default(),
        }
    }

    /// Variables whose declarations are left to a parameter list.
    fn parameters(&mut self, types: impl IntoIterator<Item = Type>) -> Vec<Value> {
        let body = self.code.suspend(0);
        let parameters = types.into_iter().map(|ty| self.declare(ty, false)).collect();
        self.code.resume(body);
        parameters
    }

    fn bind_parameters(&mut self, function: &Function) -> Vec<String> {
        let parameters = self.parameters(function.params.iter().map(|&param| function.vars[param]));
        let values = self.read(&parameters);
        self.bind_all(&function.params, values);
        parts(&parameters).map(|part| format!("{} {part}", part.ty())).collect()
    }

    pub(super) fn call(&mut self, function: FunctionId, args: &[Operand], results: &[Var]) {
        let parameters =
            self.parameters(args.iter().map(|&arg| self.scope.facts.vars.type_of(arg)).collect::<Vec<_>>());
        let args = self.take_for(&parameters, args);
        let values = self.call_with(function, &args);
        self.bind_all(results, values);
    }

    fn call_with(&mut self, function: FunctionId, args: &[Value]) -> Vec<Value> {
        let types = self.module.program[function].result_types();
        let results: Vec<Value> = types.into_iter().map(|ty| self.declare(ty, false)).collect();
        let arguments =
            parts(&results).map(|part| format!(", &{part}")).chain(parts(args).map(|part| format!(", {part}")));
        let call = format!("if ({}(worker{})) return 1;", self.module.function(function), join(arguments, ""));
        self.code.line(call);
        // The C compiler would keep a variable whose address is known in memory.
        self.snapshot(&results)
    }

    pub(super) fn call_c(&mut self, address: Operand, args: &[Operand], results: &[Var]) {
        let parameters =
            self.parameters(args.iter().map(|&arg| self.scope.facts.vars.type_of(arg)).collect::<Vec<_>>());
        let args = self.take_for(&parameters, args);
        let atoms: Vec<Atom> =
            args.iter().map(|arg| if let Value::Array(array) = arg { array.cells } else { arg.atoms()[0] }).collect();
        let types = if atoms.is_empty() { "void".into() } else { join(atoms.iter().map(|atom| atom.ty()), ", ") };
        let (address, atoms) = (self.uniform(address), join(atoms, ", "));
        let call = |returns: &str| format!("(({returns} (*)({types})){address})({atoms})");
        let values: Vec<Value> = self.declare_like(results);
        match values.iter().flat_map(Value::parts).collect::<Vec<_>>()[..] {
            [value] => self.code.assign(value, call(&value.ty().to_string())),
            [re, im] => {
                let pair = format!("{} _Complex", if re.ty() == CType::Scalar(F32) { "float" } else { "double" });
                self.code.line(format_args!("{{ {pair} z = {}; {re} = __real__ z; {im} = __imag__ z; }}", call(&pair)));
            }
            _ => self.code.line(format_args!("{};", call("void"))),
        }
        self.bind_all(results, values);
        self.release_all(&args);
    }

    fn argument(&mut self, at: usize, ty: Type) -> Value {
        let variable = self.declare(ty, false);
        let sources = match ty.rank {
            0 => vec![format!("rd_bitcast(u{0}, {1}, (u{0})arguments[{at}].bits)", ty.elem.bits(), cell_type(ty.elem))],
            rank => array_fields(rank).map(|field| format!("arguments[{at}].{field}")).collect(),
        };
        variable.parts().into_iter().zip(sources).for_each(|(part, source)| self.code.assign(part, source));
        variable
    }

    fn give_result(&mut self, at: usize, value: &Value) {
        let Value::Array(Array { elem, owner, cells, shape, .. }) = value else {
            let (ty, value) = (value.cell().ty, value.atoms()[0]);
            return self.code.line(format_args!(
                "results[{at}].bits = rd_bitcast({}, u{}, {value});",
                cell_type(ty),
                ty.bits()
            ));
        };
        self.code.open(format_args!("if (!{owner})"));
        let bytes = self.bytes(*elem, shape, false);
        self.code.line(format_args!("if (!({owner} = rd_clone(worker, 0, {cells}, {bytes}))) return 1;"));
        self.code.assign(*cells, format_args!("rd_cells({owner})"));
        self.code.close();
        for (field, part) in array_fields(shape.len()).zip(value.parts()) {
            self.code.line(format_args!("results[{at}].{field} = {part};"));
        }
    }

    fn finish(self, signature: String) {
        self.module.define(signature, &self.code.finish());
    }
}

fn parts(values: &[Value]) -> impl Iterator<Item = Atom> {
    values.iter().flat_map(Value::parts)
}

/// The fields of an `rd_value`, in the order of an array's parts.
fn array_fields(rank: usize) -> impl Iterator<Item = String> {
    ["owner".into(), "cells".into()].into_iter().chain((0..rank).map(|axis| format!("shape[{axis}]")))
}

pub fn define<'a>(module: &mut Module<'a>, name: String, function: &'a Function) {
    let mut emitter = Emitter::new(module, name.clone(), function);
    if function.body.contains(|op| matches!(op, Op::Call(..))) {
        emitter.code.line("rd_guard_stack();");
        emitter.code.line("rd_poll();");
    }
    let parameters = emitter.bind_parameters(function);
    let outputs = emitter.parameters(function.result_types());
    emitter.block(&function.body, emitter.holders(&function.params), |this| {
        let results = this.take_for(&outputs, &function.body.results);
        parts(&outputs)
            .zip(parts(&results))
            .for_each(|(output, result)| this.code.line(format_args!("*{output} = {result};")));
    });
    emitter.code.line("return 0;");
    let parameters = parts(&outputs).map(|part| format!("{}* {part}", part.ty())).chain(parameters);
    emitter.finish(format!(
        "int {name}(rd_worker *worker{})",
        join(parameters.map(|parameter| format!(", {parameter}")), "")
    ));
}

/// An elementary function: it cannot fail, and returns its one result.
pub fn define_maths(module: &mut Module, name: String, function: &'static Function) {
    let mut emitter = Emitter::new(module, name.clone(), function);
    let parameters = emitter.bind_parameters(function);
    let result = emitter.block(&function.body, Vec::new(), |this| this.uniform(function.body.results[0]));
    emitter.code.line(format_args!("return {result};"));
    emitter.finish(format!("{} {name}({})", result.ty(), join(parameters, ", ")));
}

/// The body of an entry point's exported function.
pub fn entry_body(module: &mut Module, id: FunctionId) -> String {
    let function = &module.program[id];
    let mut emitter = Emitter::new(module, String::new(), function);
    let args: Vec<Value> =
        function.params.iter().enumerate().map(|(at, &param)| emitter.argument(at, function.vars[param])).collect();
    let results = emitter.call_with(id, &args);
    results.iter().enumerate().for_each(|(at, result)| emitter.give_result(at, result));
    emitter.code.line("return 0;");
    emitter.code.finish()
}
