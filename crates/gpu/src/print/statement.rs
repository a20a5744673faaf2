//! Statements, as one thread runs them or as a group does in unison.

use raido_ir::{Block, Check, Loop, LoopKind, Monoid, Op, Operand, Par, Piece, Stmt, Var};

use super::array::{View, atoms};
use super::scalar::{atom, c_type};
use super::{Printer, name, word};
use crate::code::{reductions, scans};
use crate::kernel::Header;
use crate::status::MESSAGE_VALUES;

impl Printer<'_> {
    pub(super) fn stmts(&mut self, stmts: &[Stmt]) {
        stmts.iter().for_each(|stmt| self.stmt(stmt));
    }

    pub(super) fn stmt(&mut self, stmt: &Stmt) {
        let result = || stmt.results[0];
        match &stmt.op {
            Op::Prim(prim, args) => {
                let value = self.prim(*prim, args);
                self.define(result(), &value);
            }
            Op::Dim(array, axis) => self.define(result(), &self.view(*array).extents[*axis]),
            Op::Index(array, indices) => {
                let cell =
                    self.loaded.get(&result()).cloned().unwrap_or_else(|| self.view(*array).cell(&atoms(indices)));
                self.define(result(), &cell);
            }
            Op::Load(array, index) => self.define(result(), &self.view(*array).cell(&[atom(*index)])),
            Op::View(array, window) => {
                let view = self.window(*array, window);
                self.views.insert(result(), view);
            }
            Op::Flatten(array) => {
                let view = self.copied(result(), (*array).into()).flattened();
                self.views.insert(result(), view);
            }
            Op::Blank(shape) => _ = self.own(result(), atoms(shape)),
            Op::Opaque(array) if self.is_array(*array) => {
                let view = self.copied(result(), *array);
                self.views.insert(result(), view);
            }
            Op::Opaque(value) => self.define(result(), &atom(*value)),
            Op::Check(check) => self.check(check),
            Op::If { condition, then, otherwise } => self.branch(&stmt.results, *condition, then, otherwise),
            Op::Loop(repeat) => self.repeat(repeat, &stmt.results),
            Op::Par(par) if self.in_unison => self.share(stmt, par),
            Op::Par(par) => self.in_sequence(par, &stmt.results),
            Op::Scan { monoid, values } if self.in_unison => self.look_back(monoid, values, &stmt.results),
            Op::Scan { monoid, values } => {
                let state = self.running[&result()].clone();
                self.combine(monoid, &state, &state, &atoms(values));
                stmt.results.iter().zip(&state).for_each(|(&result, value)| self.define(result, value));
            }
            Op::Emit { .. } if self.in_unison => self.by_first_lane(stmt),
            Op::Emit { handle, indices, values } => self.emit(*handle, &atoms(indices), &atoms(values)),
            op => unreachable!("the loop form has no {op:?}"),
        }
    }

    /// An array in the buffer of `result`, if that has one.
    fn copied(&mut self, result: Var, source: Operand) -> View {
        let source = self.view(source);
        self.kernel.storage.owners.get(&result).map_or(source.clone(), |&buffer| self.copy(&source, buffer))
    }

    /// Writes the record that [`crate::status`] describes.
    fn check(&mut self, check: &Check) {
        let most = self.atomic_name("max", 64);
        self.helper(format!(
            "HELPER void note(GLOBAL u64 *word, u32 iteration, u32 value) \
             {{ {most}(word, (u64)~iteration << 32 | value); }}\n"
        ));
        self.scope(&format!("if (!{})", atom(check.condition)), |printer| {
            say!(printer, "const u32 iteration = {};", printer.iteration);
            say!(printer, "note(status + 1, iteration, {});", printer.kernel.checks[check]);
            let values = check.message.iter().filter_map(|piece| match piece {
                Piece::Value(value) => Some(atom(*value)),
                Piece::Text(_) => None,
            });
            for (at, value) in values.take(MESSAGE_VALUES).enumerate() {
                say!(printer, "note(status + {}, iteration, (u32){value});", 2 + 2 * at);
                say!(printer, "note(status + {}, iteration, (u32)((u64){value} >> 32));", 3 + 2 * at);
            }
            say!(printer, "{most}(status, {});", word(Header::Serial as usize));
            printer.give_up();
        });
    }

    /// Declares variables that several paths will set: a scalar, or the extents of an array.
    fn declare(&mut self, vars: &[Var]) {
        for &var in vars {
            if self.is_array(var) {
                let extents = (0..self.kernel.types[&var].rank).map(|_| self.local("i64", "extent", "0")).collect();
                self.own(var, extents);
            } else {
                self.define(var, "0");
            }
        }
    }

    /// Sets declared variables, all at once. A value may be one of them where `is_cyclic`.
    fn assign(&mut self, vars: &[Var], values: &[Operand], is_cyclic: bool) {
        let storage = &self.kernel.storage;
        let (mut scalars, mut arrays) = (Vec::new(), Vec::new());
        for (&var, &value) in vars.iter().zip(values) {
            if !self.is_array(var) {
                scalars.push((c_type(self.kernel.elem(var)), name(var), atom(value)));
                continue;
            }
            let mut source = self.view(value);
            if let Some(&staging) = storage.staging.get(&var).filter(|_| is_cyclic) {
                source = self.copy(&source, staging);
            }
            let extents = self.view(var).extents.into_iter().zip(source.extents.clone());
            scalars.extend(extents.map(|(extent, value)| ("i64", extent, value)));
            arrays.push((source, storage.owners[&var]));
        }
        arrays.iter().for_each(|(source, buffer)| _ = self.copy(source, *buffer));
        if is_cyclic {
            scalars.iter_mut().for_each(|(ty, _, value)| *value = self.local(ty, "next", value));
        }
        scalars.iter().for_each(|(_, place, value)| say!(self, "{place} = {value};"));
    }

    fn branch(&mut self, results: &[Var], condition: Operand, then: &Block, otherwise: &Block) {
        self.declare(results);
        self.settled(|printer| {
            say!(printer, "if ({}) {{", atom(condition));
            for (block, end) in [(then, "} else {"), (otherwise, "}")] {
                printer.settled(|printer| {
                    printer.stmts(&block.stmts);
                    printer.assign(results, &block.results, false);
                });
                printer.line(end);
            }
        });
    }

    fn repeat(&mut self, repeat: &Loop, results: &[Var]) {
        self.declare(&repeat.params);
        self.assign(&repeat.params, &repeat.initial, false);
        let head = match repeat.kind {
            LoopKind::For { index, bound } => self.counting(index, bound),
            LoopKind::While => format!("while ({})", name(repeat.params[0])),
        };
        self.even_loop(&head, |printer| {
            printer.stmts(&repeat.body.stmts);
            printer.assign(&repeat.params, &repeat.body.results, true);
        });
        for (&result, &param) in results.iter().zip(&repeat.params) {
            match self.is_array(param) {
                true => _ = self.views.insert(result, self.view(param)),
                false => self.define(result, &name(param)),
            }
        }
    }

    fn counting(&self, index: Var, bound: Operand) -> String {
        let ty = c_type(self.kernel.elem(index));
        let index = name(index);
        format!("for ({ty} {index} = 0; {index} < {}; {index}++)", atom(bound))
    }

    /// A parallel loop within one thread.
    fn in_sequence(&mut self, par: &Par, results: &[Var]) {
        let totals: Vec<_> =
            reductions(par, results).map(|(monoid, _, results)| self.totals(monoid, results)).collect();
        self.start_scans(&par.body.stmts);
        self.scope(&self.counting(par.index, par.extent), |printer| {
            printer.stmts(&par.body.stmts);
            for ((monoid, values, _), total) in reductions(par, results).zip(&totals) {
                printer.combine(monoid, total, total, &atoms(values));
            }
        });
    }

    pub(super) fn start_scans(&mut self, body: &[Stmt]) {
        for (monoid, _, results) in scans(body) {
            let state = self.state(monoid);
            self.running.insert(results[0], state);
        }
    }

    /// Declares the results of a reduction, as neutral elements.
    pub(super) fn totals(&mut self, monoid: &Monoid, results: &[Var]) -> Vec<String> {
        results.iter().zip(&monoid.neutral).for_each(|(&result, &neutral)| self.define(result, &atom(neutral)));
        results.iter().copied().map(name).collect()
    }

    /// Declares a tuple of variables, as neutral elements.
    pub(super) fn state(&mut self, monoid: &Monoid) -> Vec<String> {
        let declare = |&neutral: &Operand| self.local(c_type(self.kernel.elem(neutral)), "state", &atom(neutral));
        monoid.neutral.iter().map(declare).collect()
    }

    pub(super) fn set(&mut self, places: &[String], values: &[String]) {
        places.iter().zip(values).for_each(|(place, value)| say!(self, "{place} = {value};"));
    }

    /// Applies an operator.
    pub(super) fn combine(&mut self, monoid: &Monoid, results: &[String], left: &[String], right: &[String]) {
        self.scope("", |printer| {
            for (&param, value) in monoid.op.params.iter().zip(left.iter().chain(right)) {
                printer.define(param, value);
            }
            printer.stmts(&monoid.op.body.stmts);
            printer.set(results, &atoms(&monoid.op.body.results));
        });
    }
}
