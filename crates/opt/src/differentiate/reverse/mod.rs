//! Reverse mode: runs a block forwards, and then visits its statements backwards, passing the
//! adjoint of each result on to the operands.
//!
//! Within a block the backward code sees every forward variable, so nothing is recorded. Entering
//! the body of a branch, a map or a loop backwards, it computes again what it needs of that body
//! ([`replay`]); only what is costly or overwritten is kept from the forward run.
//!
//! The adjoint of an array is a list of [`term`]s, each a formula for what is added to one window.
//! Terms pass through views and out of maps as formulas, and become an array ([`adjoint`]) only when
//! one is needed. By then a term knows every loop that it is summed over, so the adjoint of a
//! contraction is a contraction, and a read of one cell costs one cell.
//!
//! Scans, and reductions and histograms other than sums, are first restated by [`rules`] in terms
//! of what this sweep knows.
//!
//! Recomputed code keeps its names, so a name may be bound in several blocks, though never within
//! its own scope. The caller's copy of the result makes them distinct.

mod adjoint;
mod branch;
mod hoist;
mod loops;
mod par;
mod replay;
mod rules;
mod shapes;
mod tape;
mod term;

use std::collections::{BTreeMap, BTreeSet};

use raido_ir::{Block, Builder, FunctionId, Lambda, Mode, Op, Operand, OriginId, Stmt, Var, Window};
use rustc_hash::{FxHashMap, FxHashSet};

pub use rules::expose_free_variables;

use super::activity::Activity;
use super::build::{self, array, cell, chosen, extents, guarded, in_bounds, operands, types, zero, zeros};
use super::calls::{Functions, Request};
use super::scalar::Application;
use adjoint::Adjoint;
use replay::{Forward, Step};
use shapes::Shapes;

/// The function from the parameters and the adjoints of the results to the results and the
/// adjoints of the parameters.
pub fn transform(b: &mut Builder, functions: &mut Functions, function: Lambda, primal_is_used: bool) -> Lambda {
    let function = rules::restate(b, functions, function);
    let activity = Activity::of(&function, &b.vars);
    let (Lambda { mut params, body }, shapes) = Shapes::resolve(b, function);
    let seeds: Vec<Var> = body.results.iter().map(|&result| b.fresh(b.type_of(result))).collect();
    let mut sweep = Sweep::new(b, functions, activity, shapes);
    let mut swept = sweep.block(&body, primal_is_used, |sweep| {
        body.results.iter().zip(&seeds).for_each(|(&result, &seed)| sweep.add(result, seed));
    });
    let gradient: Vec<_> = sweep.resume(&mut swept, |sweep| params.iter().map(|&var| sweep.take_value(var)).collect());
    let backward = Block { stmts: swept.backward, results: [body.results, gradient].concat() };
    let mut live = FxHashSet::default();
    backward.for_each_use(&mut |var| _ = live.insert(var));
    params.extend(seeds);
    let mut stmts = swept.forward.run(live);
    replay::fence(b, functions, &mut stmts);
    stmts.extend(backward.stmts);
    Lambda { params, body: Block { stmts, results: backward.results } }
}

struct Sweep<'a, 'p> {
    b: &'a mut Builder,
    functions: &'a mut Functions<'p>,
    activity: Activity,
    shapes: Shapes,
    /// What has been added within the current block. A view has none: its root takes them.
    adjoints: BTreeMap<Var, Adjoint>,
    /// The forward variables that are computed in any case, as later code needs them.
    needed: FxHashSet<Var>,
    /// How many `Par`s enclose the current block.
    depth: usize,
    /// The adjoints of the results of each of the program's own accumulators.
    received: FxHashMap<Var, Vec<Option<Operand>>>,
    /// The handles for arrays that are read within a `Par` in no regular way.
    handles: FxHashMap<Var, Var>,
    /// The arrays whose handles have been used, and wait for a sink.
    emitted: BTreeSet<Var>,
    /// The arrays that an enclosing loop updates in place, with their views.
    overwritten: FxHashSet<Var>,
    tapes: FxHashSet<Var>,
}

/// A block that has been visited.
struct Swept {
    forward: Forward,
    backward: Vec<Stmt>,
    /// What it adds to the variables that it does not define.
    adjoints: BTreeMap<Var, Adjoint>,
}

impl Swept {
    /// The variables that the backward code and the adjoints read.
    fn live(&self, shapes: &Shapes) -> FxHashSet<Var> {
        let mut live = FxHashSet::default();
        let mut note = |var| _ = live.insert(var);
        self.backward.iter().for_each(|stmt| stmt.op.for_each_use(&mut note));
        for adjoint in self.adjoints.values() {
            adjoint.for_each_use(&mut |var| {
                note(var);
                shapes.of(var).into_iter().filter_map(Operand::as_var).for_each(&mut note);
            });
        }
        live
    }
}

impl<'a, 'p> Sweep<'a, 'p> {
    fn new(b: &'a mut Builder, functions: &'a mut Functions<'p>, activity: Activity, shapes: Shapes) -> Self {
        Self {
            b,
            functions,
            activity,
            shapes,
            adjoints: BTreeMap::new(),
            needed: FxHashSet::default(),
            depth: 0,
            received: FxHashMap::default(),
            handles: FxHashMap::default(),
            emitted: BTreeSet::new(),
            overwritten: FxHashSet::default(),
            tapes: FxHashSet::default(),
        }
    }

    /// Visits a block, to whose results `seed` gives adjoints. `runs` says whether those results
    /// are computed in any case, so that keeping values on the way costs no further run.
    fn block(&mut self, block: &Block, runs: bool, seed: impl FnOnce(&mut Self)) -> Swept {
        if runs {
            self.needed.extend(block.results.iter().filter_map(|result| result.as_var()));
        }
        let mut swept = Swept { forward: Forward::default(), backward: Vec::new(), adjoints: BTreeMap::new() };
        self.resume(&mut swept, seed);
        for stmt in block.stmts.iter().rev() {
            let first_new = swept.backward.len();
            let recording = self.resume(&mut swept, |sweep| sweep.stmt(stmt));
            for new in &mut swept.backward[first_new..] {
                new.op.for_each_use(&mut |var| _ = self.needed.insert(var));
                attribute(&mut new.op, &origins(&stmt.op));
            }
            let step = Step::new(stmt, recording);
            if self.runs(&stmt.results) {
                step.plain.op.for_each_use(&mut |var| _ = self.needed.insert(var));
            }
            swept.forward.steps.push(step);
        }
        swept.forward.steps.reverse();
        swept
    }

    /// Goes on at the end of a block's backward code, with its adjoints.
    fn resume<T>(&mut self, swept: &mut Swept, more: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.adjoints, &mut swept.adjoints);
        let (stmts, result) = self.collect(more);
        swept.backward.extend(stmts);
        std::mem::swap(&mut self.adjoints, &mut swept.adjoints);
        result
    }

    /// Takes the statements that `build` appends.
    fn collect<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (Vec<Stmt>, T) {
        self.b.open();
        let result = build(self);
        (self.b.close(Vec::new()).stmts, result)
    }

    fn runs(&self, results: &[Var]) -> bool {
        results.iter().any(|result| self.needed.contains(result))
    }

    /// Appends the backward code of a statement. Where that needs more than the statement's results,
    /// gives the statements that compute both.
    fn stmt(&mut self, stmt: &Stmt) -> Vec<Stmt> {
        let Stmt { results, op } = stmt;
        let sends = |op: &Op| matches!(op, Op::Emit { handle, .. } if self.received.contains_key(handle));
        if !results.iter().any(|result| self.adjoints.contains_key(result)) && !op.contains(sends) {
            return Vec::new();
        }
        match op {
            Op::Prim(prim, args) => self.scalar(&Application { prim: *prim, args, result: results[0].into() }),
            Op::Index(array, indices) => {
                let seed = self.take_value(results[0]);
                self.add_term(*array, term::Term::cell(indices.clone(), seed));
            }
            Op::Flatten(array) => self.flatten(results[0], *array),
            Op::Update { array, window, value } => self.update(results[0], *array, window, *value),
            Op::Stack(rows) => self.stack(results[0], rows),
            Op::Opaque(value) => {
                let adjoint = self.take(results[0]);
                self.add_adjoint(*value, adjoint);
            }
            Op::If { condition, then, otherwise } => return self.branch(results, *condition, [then, otherwise]),
            Op::Loop(repeat) => return self.repeat(results, repeat),
            Op::Par(par) => return self.par(results, par),
            Op::Emit { handle, indices, values } => self.emit(*handle, indices, values),
            Op::Call(function, args) => self.call(results, *function, args),
            Op::CustomAdjoint { primal, adjoint, tape, args } => {
                return self.custom(results, primal, adjoint, *tape, args);
            }
            _ => unreachable!("no adjoint reaches {op:?}"),
        }
        Vec::new()
    }

    fn scalar(&mut self, application: &Application) {
        let seed = self.take_value(array(application.result));
        for (position, &arg) in application.args.iter().enumerate() {
            if self.activity.has(arg)
                && application.depends_on(position, &self.b.vars)
                && let Some(part) = application.partial(position, seed, self.b.type_of(arg).elem)
            {
                let part = part.build(self.b);
                self.add(arg, part);
            }
        }
    }

    fn flatten(&mut self, result: Var, source: Var) {
        let shape = self.shapes.of(source);
        let (pinned, rest) = self.take(result).partition(|term| term.pinned_row().is_some());
        for term in pinned {
            let term = term.unflatten_pinned(self.b, shape[1]);
            self.add_term(source, term);
        }
        for term in self.spread_over_rows(result, rest) {
            let term = term.unflatten(self.b, shape[0], shape[1]);
            self.add_term(source, term);
        }
    }

    fn stack(&mut self, result: Var, rows: &[Operand]) {
        let row_of = |term: &term::Term| term.pinned_row()?.as_int();
        let (pinned, rest) = self.take(result).partition(|term| row_of(term).is_some());
        for term in pinned {
            if let Some(&row) = row_of(&term).and_then(|row| rows.get(usize::try_from(row).ok()?)) {
                self.add_term(row, term.row(Operand::index(0)));
            }
        }
        for term in self.spread_over_rows(result, rest) {
            for (index, &row) in (0..).zip(rows) {
                self.add_term(row, term.clone().row(Operand::index(index)));
            }
        }
    }

    /// The written cells of the adjoint go to the value, and the others to the old array.
    fn update(&mut self, result: Var, old: Var, window: &Window, value: Operand) {
        let adjoint = array(self.take_value(result));
        if self.activity.has(value) {
            let written = build::copy(self.b, adjoint, window);
            self.add(value, written);
        }
        if self.activity.has(old) {
            let nothing = zeros(self.b, self.b.vars[old].elem, &extents(&window.axes));
            let cleared = build::update(self.b, adjoint, window.clone(), nothing);
            self.add(old, cleared);
        }
    }

    /// What is added to a place gets the adjoint of that place.
    fn emit(&mut self, handle: Var, indices: &[Operand], values: &[Operand]) {
        for (&value, total) in values.iter().zip(self.received[&handle].clone()) {
            let Some(total) = total.filter(|_| self.activity.has(value)) else { continue };
            let bounds = self.b.shape(total);
            let nothing = zero(self.b.type_of(value).elem);
            let part = self.b.tabulate(&self.shapes.of(value), &[], |b, at| {
                let read = |b: &mut Builder| vec![cell(b, total, &[indices, at].concat())];
                guarded(b, in_bounds(indices, &bounds), &[nothing], read)[0]
            });
            self.add(value, part);
        }
    }

    fn call(&mut self, results: &[Var], function: FunctionId, args: &[Operand]) {
        let seeded: Vec<bool> = results.iter().map(|result| self.adjoints.contains_key(result)).collect();
        let seeds: Vec<_> = chosen(results, &seeded).into_iter().map(|result| self.take_value(result)).collect();
        let params = self.activity.flags(args);
        let active = chosen(args, &params);
        let derived = self.functions.derivative(Request { function, mode: Mode::Reverse, params, results: seeded });
        let parts = self.b.push(Op::Call(derived, [args, &seeds].concat()), &types(self.b, &active));
        active.into_iter().zip(parts).for_each(|(arg, part)| self.add(arg, part));
    }

    fn custom(
        &mut self,
        results: &[Var],
        primal: &Lambda,
        adjoint: &Lambda,
        tape: usize,
        args: &[Operand],
    ) -> Vec<Stmt> {
        let kept: Vec<Var> = adjoint.params[..tape].iter().map(|&param| self.b.fresh(self.b.vars[param])).collect();
        let mut inputs = operands(&kept);
        inputs.extend(results.iter().map(|&result| self.take_value(result)).collect::<Vec<_>>());
        for (&arg, part) in args.iter().zip(self.b.inline(adjoint, &inputs)) {
            self.add(arg, part);
        }
        let op = Op::CustomAdjoint { primal: primal.clone(), adjoint: Lambda::default(), tape: 0, args: args.to_vec() };
        if kept.is_empty() {
            return Vec::new();
        }
        let record = |sweep: &mut Self| {
            sweep.b.push_stmt(Stmt { results: [&kept, results].concat(), op });
            kept.iter().for_each(|&var| sweep.shapes.measure(sweep.b, var));
        };
        self.collect(record).0
    }

    /// The active variables that `blocks` read and do not bind, with roots for views.
    fn active_inputs(&self, blocks: &[&Block], binders: &[Var]) -> BTreeSet<Var> {
        let mut inputs = BTreeSet::new();
        for block in blocks {
            block.for_each_use(&mut |var| inputs.extend(self.activity.has(var).then(|| self.shapes.root(var))));
            block.for_each_bound(&mut |var| _ = inputs.remove(&var));
        }
        inputs.retain(|var| !binders.contains(var) && !self.received.contains_key(var));
        inputs
    }

    /// Whether the iterations of an enclosing `Par` all add to the adjoint of this array.
    fn is_shared(&self, var: Var) -> bool {
        self.b.vars[var].is_array() && self.shapes.depth(var) < self.depth
    }
}

fn origins(op: &Op) -> Vec<OriginId> {
    match op {
        Op::Par(par) => par.origins.clone(),
        Op::Loop(repeat) => vec![repeat.origin],
        _ => Vec::new(),
    }
}

/// Gives a place in the source to the new `Par`s within an operation.
fn attribute(op: &mut Op, origins: &[OriginId]) {
    if let Op::Par(par) = op
        && par.origins.is_empty()
    {
        par.origins = origins.to_vec();
    }
    op.blocks_mut().into_iter().flat_map(|block| &mut block.stmts).for_each(|stmt| attribute(&mut stmt.op, origins));
}
