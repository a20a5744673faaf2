//! Prints the IR as C.
//!
//! One emitter writes both scalar and vector code: scalar code is the case where every value is
//! uniform. Within a vectorised loop (a [`region`]) it follows the variance analysis, and its own
//! values are never less precise than that.

mod access;
mod accumulate;
mod across;
mod arrays;
mod bits;
mod control;
mod convert;
mod copies;
pub mod function;
mod gather;
mod lane_totals;
mod lanes;
mod mark;
mod ownership;
mod packed;
mod par;
mod placement;
mod prim;
mod region;
mod repeat;
mod report;
mod rows;
mod scalar;
mod short_row;
mod streaming;
mod threads;
mod usual;
mod value;

use raido_ir::{Op, Operand, OriginId, Stmt, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use self::ownership::Dying;
use self::region::Region;
use self::value::{Array, Cell, Value};
use crate::analysis::facts::Facts;
use crate::c::{Atom, CType, Code, string_literal};
use crate::module::Module;

/// The variables of the function being printed, which changes while a maths function is inlined.
struct Scope<'a> {
    facts: Facts<'a>,
    values: FxHashMap<Var, Value>,
}

/// What encloses the statement being printed.
#[derive(Clone, Copy, Default)]
struct Nesting {
    loops: usize,
    parallel_loops: usize,
    /// Why a parallel loop here gets no threads, if it does not.
    no_threads: Option<&'static str>,
    /// The source of the vectorised loop.
    vectorised: Option<OriginId>,
    /// Whether this is not the form that the loops are expected to run in.
    is_alternative: bool,
}

struct Emitter<'m, 'a> {
    module: &'m mut Module<'a>,
    /// The C name of the function, which its tasks are named after.
    name: String,
    scope: Scope<'a>,
    code: Code,
    nesting: Nesting,
    region: Option<Region>,
    dying: Dying,
    /// The buffers that are known to have one reference.
    exclusive: FxHashSet<Atom>,
    /// Arrays that are to be built in a row of the array that will hold them.
    placements: FxHashMap<Var, Array>,
    /// The rows of stacks that are built where the stack would put them.
    stacked_in_place: FxHashSet<(Var, usize)>,
    /// The running extremes in the operator being printed, which are known not to be NaNs.
    extremes: Vec<Var>,
    /// For registers of `f16` lanes, the same halves side by side, as loads and conversions give and take them.
    halves: FxHashMap<Atom, Atom>,
    /// The running total of each scan in the enclosing loops, by its first result.
    scans: FxHashMap<Var, Vec<Value>>,
}

impl Emitter<'_, '_> {
    fn value(&self, operand: impl Into<Operand>) -> Value {
        match operand.into() {
            Operand::Var(var) => self.scope.values[&var].clone(),
            Operand::Const(value) => Cell::constant(value).into(),
        }
    }

    fn values(&self, operands: &[Operand]) -> Vec<Value> {
        operands.iter().map(|&operand| self.value(operand)).collect()
    }

    fn cell(&self, operand: impl Into<Operand>) -> Cell {
        self.value(operand).cell().clone()
    }

    fn array(&self, var: Var) -> Array {
        self.scope.values[&var].array().clone()
    }

    fn uniform(&self, operand: impl Into<Operand>) -> Atom {
        self.cell(operand).as_uniform().expect("the analysis has found it uniform")
    }

    fn uniforms(&self, operands: &[Operand]) -> Vec<Atom> {
        operands.iter().map(|&operand| self.uniform(operand)).collect()
    }

    fn bind(&mut self, var: Var, value: impl Into<Value>) {
        self.scope.values.insert(var, value.into());
    }

    fn bind_all(&mut self, vars: &[Var], values: impl IntoIterator<Item = Value>) {
        self.scope.values.extend(vars.iter().copied().zip(values));
    }

    /// Whether a variable needs a place in every lane.
    fn varies(&self, var: Var) -> bool {
        self.region.as_ref().is_some_and(|region| region.variance.varies(var))
    }

    fn is_computed_elsewhere(&self, var: Var) -> bool {
        let variance = self.region.as_ref().map(|region| &region.variance);
        variance.is_some_and(|variance| variance.settled.contains(&var) || variance.deferred.contains(&var))
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let results = &stmt.results[..];
        let value: Value = match &stmt.op {
            Op::Prim(..) if self.is_computed_elsewhere(results[0]) => return,
            Op::Prim(prim, args) => self.prim_stmt(*prim, args, results[0]).into(),
            Op::Dim(array, axis) => Cell::uniform(self.array(*array).shape[*axis]).into(),
            Op::Index(array, indices) => self.index(*array, indices),
            Op::View(array, window) => self.view_stmt(*array, window, results[0]).into(),
            Op::Flatten(array) => self.flatten(*array).into(),
            Op::Update { array, window, value } => self.update(*array, window, *value, results[0]).into(),
            Op::Stack(rows) => self.stack(rows, results[0]).into(),
            Op::Constant(constant) => self.constant(*constant).into(),
            Op::Blank(shape) => self.blank(shape, results[0]).into(),
            Op::Load(array, index) => self.index(*array, &[*index]),
            Op::Store { array, index, value } => return self.store_to_memory(*array, *index, *value),
            Op::Scratch(length) => self.blank(&[*length], results[0]).into(),
            Op::Opaque(operand) => self.value(*operand),
            Op::Tunable { name, default } => {
                let (name, default) = (string_literal(name.as_bytes()), self.uniform(*default));
                let value = format!("worker->runtime->tunable(worker, {name}, {default})");
                Cell::uniform(self.code.define(CType::INDEX, value)).into()
            }
            Op::Check(check) => return self.check(check),
            Op::If { condition, then, otherwise } => return self.branch(*condition, [then, otherwise], results),
            Op::Loop(repeat) => return self.marked(Some(&repeat.origin), |this| this.repeat(repeat, results)),
            Op::Par(par) if self.region.as_ref().is_some_and(|region| region.variance.runs_in_turn(par)) => {
                return self.for_each_lane(stmt);
            }
            Op::Par(par) => return self.marked(par.origins.first(), |this| this.par(par, results)),
            Op::Scan { monoid, values } => return self.scan(monoid, values, results),
            Op::Emit { handle, indices, values } => return self.emit(*handle, indices, values),
            Op::Call(function, args) => return self.call(*function, args, results),
            Op::CallC { address, args } => return self.call_c(*address, args, results),
            Op::Derivative(_) | Op::CustomAdjoint { .. } => unreachable!("differentiation comes first"),
        };
        self.bind(results[0], value);
    }
}
