//! A thread's run of consecutive iterations, from `first` on.
//!
//! Its loads come before it and its stores after it, each as one access of up to 16 bytes. Whether the run is
//! whole and aligned is tested there and then, so that one text serves every offset and extent.

use raido_ir::{Op, Operand, Stmt, Var};

use super::Printer;
use super::array::{Space, View, atoms};
use super::scalar::{atom, c_type};
use crate::analysis::access::{Run, VECTOR_BYTES};
use crate::code::{Reach, vars_of};

impl Printer<'_> {
    /// The number of iterations in the run.
    pub(super) fn count(&mut self, extent: &str, length: usize) -> String {
        self.local("const i32", "count", &format!("{extent} - first < {length} ? (i32)({extent} - first) : {length}"))
    }

    /// Prints `body` for each iteration, which is step `step` of the run.
    pub(super) fn steps(&mut self, length: usize, index: Var, count: &str, body: impl FnOnce(&mut Self)) {
        self.each_step(length, &format!("step < {count}"), |printer| {
            printer.define(index, "first + step");
            body(printer);
        });
    }

    fn each_step(&mut self, length: usize, condition: &str, body: impl FnOnce(&mut Self)) {
        self.line("#pragma unroll");
        self.scope(&format!("for (i32 step = 0; step < {length}; step++) if ({condition})"), body);
    }

    /// Declares the cells of a run.
    fn pack(&mut self, value: Operand, length: usize) -> (String, String) {
        let elem = self.kernel.elem(value);
        let pack = self.fresh("pack");
        let cell = c_type(elem);
        let alignment = VECTOR_BYTES.min(length * elem.bytes());
        let ty = format!("{cell}x{length}");
        self.helper(format!("typedef struct __attribute__((aligned({alignment}))) {{ {cell} at[{length}]; }} {ty};\n"));
        say!(self, "{ty} {pack};");
        (pack, ty)
    }

    /// Prints an access to the run's cells, the first of which is under `indices`.
    fn at_first(
        &mut self,
        index: Var,
        body: &[Stmt],
        array: Var,
        indices: &[Operand],
        count: &str,
        access: impl FnOnce(&mut Self, Cells),
    ) {
        let address = self.kernel.targets.slice(body, vars_of(indices).chain([array]).collect(), |_| false);
        self.scope(&format!("if ({count} > 0)"), |printer| {
            printer.define(index, "first");
            printer.stmts(&address);
            access(printer, Cells { view: printer.view(array), indices: atoms(indices) });
        });
    }

    pub(super) fn load_vectors(&mut self, run: &Run, index: Var, body: &[Stmt], count: &str) {
        for &at in &run.vectors {
            let Stmt { results, op: Op::Index(array, indices) } = &body[at] else { continue };
            let (pack, ty) = self.pack(results[0].into(), run.length);
            self.at_first(index, &body[..at], *array, indices, count, |printer, cells| {
                let space = cells.view.space.qualifier();
                say!(printer, "if ({}) {{", cells.is_vector(run.length, count));
                say!(printer, "{pack} = *({space}const {ty} *)&{};", cells.at("0"));
                printer.line("} else {");
                printer.each_step(run.length, &format!("step < {count}"), |printer| {
                    say!(printer, "{pack}.at[step] = {};", cells.at("step"));
                });
                printer.line("}");
            });
            self.loaded.insert(results[0], format!("{pack}.at[step]"));
        }
    }

    /// Prints the iterations, each followed by `finish`, and then the stores. The loads are done.
    pub(super) fn run(&mut self, run: &Run, index: Var, body: &[Stmt], count: &str, finish: impl FnOnce(&mut Self)) {
        let store = |&at: &usize| match &body[at].op {
            Op::Emit { handle, indices, values } => {
                Some((at, *handle, indices, values[0], self.pack(values[0], run.length)))
            }
            _ => None,
        };
        let stores: Vec<_> = run.vectors.iter().filter_map(store).collect();
        self.steps(run.length, index, count, |printer| {
            for (at, stmt) in body.iter().enumerate() {
                match stores.iter().find(|store| store.0 == at) {
                    Some((.., value, (pack, _))) => say!(printer, "{pack}.at[step] = {};", atom(*value)),
                    None => printer.stmt(stmt),
                }
            }
            finish(printer);
        });
        run.vectors.iter().flat_map(|&at| &body[at].results).for_each(|result| _ = self.loaded.remove(result));
        for (at, handle, indices, _, (pack, ty)) in stores {
            let target = &self.kernel.targets[handle];
            self.at_first(index, &body[..at], target.arrays[0], indices, count, |printer, cells| {
                let inside = |step: &str| {
                    if target.reach != Reach::Tested {
                        String::new()
                    } else {
                        format!(" && {}", cells.view.contains(&cells.indices(step)))
                    }
                };
                let last = (run.length - 1).to_string();
                say!(printer, "if ({}{}{}) {{", cells.is_vector(run.length, count), inside("0"), inside(&last));
                say!(printer, "*({}{ty} *)&{} = {pack};", cells.view.space.qualifier(), cells.at("0"));
                printer.line("} else {");
                printer.each_step(run.length, &format!("step < {count}{}", inside("step")), |printer| {
                    say!(printer, "{} = {pack}.at[step];", cells.at("step"));
                });
                printer.line("}");
            });
        }
    }
}

/// Consecutive cells along the last axis of an array.
struct Cells {
    view: View,
    indices: Vec<String>,
}

impl Cells {
    fn indices(&self, step: &str) -> Vec<String> {
        let mut indices = self.indices.clone();
        if let Some(last) = indices.last_mut() {
            *last = format!("({last} + {step})");
        }
        indices
    }

    fn at(&self, step: &str) -> String {
        self.view.cell(&self.indices(step))
    }

    fn is_vector(&self, length: usize, count: &str) -> String {
        let mask = VECTOR_BYTES.min(length * self.view.elem.bytes()) - 1;
        let stride = &self.view.strides[self.indices.len() - 1];
        debug_assert!(self.view.space != Space::Private);
        format!("{count} == {length} && {stride} == 1 && ((size_t)&{} & {mask}) == 0", self.at("0"))
    }
}
