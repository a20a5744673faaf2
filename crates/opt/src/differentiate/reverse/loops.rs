//! The adjoint of a counted loop.
//!
//! For `pᵢ₊₁ = f(pᵢ, θ)`, the adjoints obey `(p̄ᵢ, θ̄ᵢ) = f′(pᵢ, θ)ᵀ p̄ᵢ₊₁` and `θ̄ = Σ θ̄ᵢ`: a loop from
//! the last iteration to the first. The forward loop pushes a frame for each iteration, with the
//! parameters and costly values that the backward body needs, and the backward loop pops them.
//!
//! **Arrays that are updated in place** are not copied to the tape. Cells that the body reads one at
//! a time are taped as they are read. Where it needs the array itself, the cells that each update
//! overwrites are taped, and the backward loop starts from the final array and puts them back.
//!
//! **Checkpoints.** Only the first segment of a long loop is taped: the iterations that fit the
//! budget, and at least `√n`. The forward run keeps just the parameters at the start of each later
//! segment, and the backward run tapes these again, last first. So memory grows with `√n` at most,
//! for no more than one further run of the loop.

use raido_ir::{Block, Builder, Loop, LoopKind, Op, Operand, Prim, ScalarType, Sink, Stmt, Type, Var, Window};
use rustc_hash::FxHashSet;

use super::adjoint::Adjoint;
use super::hoist::Scope;
use super::replay::{Cost, Forward, Step, variables};
use super::tape::{Slot, Tape};
use super::{Sweep, Swept};
use crate::differentiate::build::{alias, append, copy, extents, guarded, operands, types};
use crate::differentiate::expr::{Expr, e};
use crate::differentiate::splice::remove_effects;

/// The bytes of tape for one segment.
const BUDGET: i32 = 64 << 20;
/// The same within a `Par`, where many iterations have a tape at one time.
const NESTED_BUDGET: i32 = 1 << 20;
/// A loop that is known to be no longer than this has one segment.
const SHORT: i128 = 64;

/// A parameter that the backward loop restores by undoing updates.
struct Journal {
    position: usize,
    /// Its value at the end of an iteration.
    last: Var,
    /// Leads from there to its value at the start.
    undo: Vec<Stmt>,
}

/// The parts that the forward and the backward loops are put together from.
struct Plan<'a> {
    repeat: &'a Loop,
    index: Var,
    iterations: Operand,
    tape: Tape,
    /// Gives the body's results and the slots of the tape.
    recording: Vec<Stmt>,
    /// The parameters of the backward loop, less its cursors.
    carried: Vec<Var>,
    /// From a frame and `carried` to the next values of those.
    backward: Block,
}

/// What the forward run leaves for the backward one.
struct Record {
    /// The iterations in a segment.
    length: Operand,
    /// The tape of the first segment.
    first: Vec<Operand>,
    later: Option<Checkpoints>,
}

struct Checkpoints {
    count: Operand,
    tape: Tape,
    state: Vec<Operand>,
}

impl Sweep<'_, '_> {
    pub(super) fn repeat(&mut self, results: &[Var], repeat: &Loop) -> Vec<Stmt> {
        let LoopKind::For { index, bound } = repeat.kind else {
            unreachable!("an active `while` loop is counted first")
        };
        let active: Vec<usize> =
            (0..results.len()).filter(|&position| self.activity.has(repeat.params[position])).collect();
        let mut inputs = self.active_inputs(&[&repeat.body], &repeat.params);
        inputs.retain(|&var| !self.is_shared(var));
        let mut initial: Vec<Operand> = active.iter().map(|&position| self.take_value(results[position])).collect();
        initial.extend(inputs.iter().map(|&var| self.take_base(var)).collect::<Vec<_>>());
        let mut carried: Vec<Var> = types(self.b, &initial).into_iter().map(|ty| self.b.fresh(ty)).collect();

        let enclosing = self.overwritten.clone();
        self.overwritten.extend(updated_in_place(repeat, self.b));
        let mut swept = self.block(&repeat.body, true, |sweep| {
            sweep
                .adjoints
                .extend(inputs.iter().zip(&carried[active.len()..]).map(|(&var, &base)| (var, Adjoint::of(base))));
            active.iter().zip(&carried).for_each(|(&position, &seed)| sweep.add(repeat.body.results[position], seed));
        });
        let owners: Vec<Var> =
            active.iter().map(|&position| repeat.params[position]).chain(inputs.iter().copied()).collect();
        let next: Vec<Operand> = self.resume(&mut swept, |sweep| {
            let next = owners.iter().map(|&var| sweep.take_value(var)).collect();
            for (root, adjoint) in std::mem::take(&mut sweep.adjoints) {
                adjoint.terms.into_iter().for_each(|term| sweep.send(root, term));
            }
            next
        });
        let (tape, journals, mut backward) = self.replay_body(repeat, index, &mut swept, next);
        self.overwritten = enclosing;
        for journal in journals {
            initial.push(results[journal.position].into());
            carried.push(journal.last);
            backward.stmts.splice(..0, journal.undo);
            backward.results.push(repeat.params[journal.position].into());
        }

        let count = |b: &mut Builder| e(bound).convert(ScalarType::I64).max(0).build(b);
        let recording = swept.forward.run_for(&[repeat.body.results.clone(), tape.variables()].concat());
        let mut plan = Plan { repeat, index, iterations: bound, tape, recording, carried, backward };
        let (recording, record) = if plan.tape.is_empty() {
            plan.iterations = count(self.b);
            (Vec::new(), Record { length: plan.iterations, first: Vec::new(), later: None })
        } else {
            self.collect(|sweep| {
                plan.iterations = count(sweep.b);
                sweep.record(&plan, results)
            })
        };
        let totals = plan.unwind_all(self.b, &record, initial);
        let receivers =
            active.iter().map(|&position| repeat.initial[position]).chain(inputs.iter().map(|&var| var.into()));
        // The arrays that were taken from the inputs go back first, to stay the ones that are added to.
        for (receiver, total) in receivers.zip(totals).collect::<Vec<_>>().into_iter().rev() {
            self.add(receiver, total);
        }
        recording
    }

    /// Decides what goes on the tape, and completes the backward body.
    fn replay_body(
        &mut self,
        repeat: &Loop,
        index: Var,
        swept: &mut Swept,
        next: Vec<Operand>,
    ) -> (Tape, Vec<Journal>, Block) {
        let mut live = swept.live(&self.shapes);
        live.extend(variables(&next));
        // The tape of an inner loop is made again, unless what that loop reads is gone by then.
        let should_save = |step: &Step, wanted: &[Var]| match step.reads(&self.overwritten) {
            true => !wanted.iter().any(|var| self.overwritten.contains(var)),
            false => step.cost() > Cost::Cheap && !wanted.iter().any(|var| self.tapes.contains(var)),
        };
        let mut replay = swept.forward.replay(live, should_save);
        let mut journals = Vec::new();
        for (position, &param) in repeat.params.iter().enumerate().filter(|(_, param)| replay.live.contains(param)) {
            match self.journal(&mut swept.forward, repeat, position) {
                Some(journal) => journals.push(journal),
                None => replay.saved.push(param),
            }
        }
        let steps = swept.forward.steps.iter().flat_map(|step| step.recording.iter().chain([&step.plain]));
        let scope = Scope::new(Some(index), steps);
        let is_outer = |value: Operand| scope.is_outer(value) && !operands(&repeat.params).contains(&value);
        for stmt in journals.iter().flat_map(|journal| &journal.undo) {
            let Op::Update { array, .. } = stmt.op else { continue };
            replay.saved.extend(
                stmt.op.free_vars().into_iter().filter(|&var| var != array && var != index && !is_outer(var.into())),
            );
        }
        replay.saved.sort();
        replay.saved.dedup();
        let slots = replay.saved.iter().map(|&var| self.slot(var, var, is_outer)).collect();
        let stmts = [replay.stmts, std::mem::take(&mut swept.backward)].concat();
        (Tape::new(self.b, slots), journals, Block { stmts, results: next })
    }

    /// The slot for `var`, which has the shape of `like`.
    fn slot(&self, var: Var, like: Var, is_steady: impl Fn(Operand) -> bool) -> Slot {
        let shape = self.shapes.of(like);
        let extent = |axis| shape.get(axis).copied().filter(|&extent| is_steady(extent));
        Slot { var, shape: (0..self.b.vars[var].rank).map(extent).collect() }
    }

    /// Has the forward body keep the overwritten cells, where a parameter changes by updates alone.
    fn journal(&mut self, forward: &mut Forward, repeat: &Loop, position: usize) -> Option<Journal> {
        let param = repeat.params[position];
        let mut version = repeat.body.results[position].as_var().filter(|_| self.b.vars[param].is_array())?;
        let mut updates: Vec<(usize, Var, Window)> = Vec::new();
        for (place, step) in forward.steps.iter().enumerate().rev() {
            if let Op::Update { array, window, .. } = &step.plain.op
                && step.plain.results == [version]
            {
                updates.push((place, *array, window.clone()));
                version = *array;
            }
        }
        if version != param {
            return None;
        }
        let last = if updates.is_empty() { param } else { self.b.fresh(self.b.vars[param]) };
        let (mut current, mut undo) = (last, Vec::new());
        for (place, array, window) in updates {
            let (stmts, value) = self.collect(|sweep| copy(sweep.b, array, &window));
            forward.steps.splice(place..place, stmts.iter().map(|stmt| Step::new(stmt, Vec::new())));
            self.shapes.set(value.as_var()?, extents(&window.axes));
            let before = if array == param { param } else { self.b.fresh(self.b.vars[param]) };
            undo.push(Stmt { results: vec![before], op: Op::Update { array: current, window, value } });
            current = before;
        }
        Some(Journal { position, last, undo })
    }

    /// Appends the forward run, which binds the loop's `results`.
    fn record(&mut self, plan: &Plan, results: &[Var]) -> Record {
        let (b, n, params) = (&mut *self.b, plan.iterations, &plan.repeat.params);
        let is_short = n.as_int().is_some_and(|n| n <= SHORT);
        let budget = if self.depth == 0 { BUDGET } else { NESTED_BUDGET };
        let root = || e(n).convert(ScalarType::F64).unary(Prim::Sqrt).convert(ScalarType::I64);
        let initial = plan.repeat.initial.clone();
        let (length, mut state) = if plan.tape.is_ragged() && !is_short {
            let least = root().build(b);
            plan.record_while(b, initial, |done, tape| e(done).below(least) | plan.tape.bytes(tape).below(budget))
        } else {
            let length =
                if is_short { n } else { (e(budget) / plan.tape.frame_bytes(b).max(1)).max(root()).min(n).build(b) };
            (length, plan.record(b, Operand::index(0), length, initial))
        };
        let first = plan.tape.trim(b, &state.split_off(params.len()));
        let mut later = None;
        if !is_short {
            let count = ((e(n) - 1).max(0) / e(length).max(1)).build(b);
            let slot = |(&param, &initial): (&Var, &Operand)| {
                let var = self.b.fresh(self.b.vars[param]);
                self.slot(var, param, |extent| self.shapes.of(initial).contains(&extent))
            };
            let slots = params.iter().zip(&plan.repeat.initial).map(slot).collect();
            let (tape, b) = (Tape::new(self.b, slots), &mut *self.b);
            state.extend(tape.start(b, count));
            state = operands(&b.for_loop(count, state, plan.repeat.origin, |b, segment, state| {
                let (values, checkpoints) = state.split_at(params.len());
                let checkpoints = tape.push(b, &operands(checkpoints), &operands(values));
                let (start, count) = plan.segment(b, e(segment) + 1, length);
                [plan.advance(b, start, count, operands(values)), checkpoints].concat()
            }));
            later = Some(Checkpoints { count, state: tape.trim(b, &state[params.len()..]), tape });
        }
        state.truncate(results.len());
        self.b.push_stmt(Stmt { results: results.to_vec(), op: alias(state) });
        for &buffer in first.iter().chain(later.iter().flat_map(|later| &later.state)) {
            self.tapes.extend(buffer.as_var());
        }
        Record { length, first, later }
    }
}

impl Plan<'_> {
    /// The first iteration of a segment, and how many it has.
    fn segment(&self, b: &mut Builder, number: Expr, length: Operand) -> (Operand, Operand) {
        let start = (number * length).build(b);
        (start, (e(self.iterations) - start).min(length).build(b))
    }

    /// Binds the loop's own index.
    fn enter(&self, b: &mut Builder, iteration: Expr) {
        let op = Op::Prim(Prim::Convert(b.vars[self.index].elem), vec![iteration.build(b)]);
        b.push_stmt(Stmt { results: vec![self.index], op });
    }

    /// A loop over `count` iterations whose first parameters are `params`. `body` is given the
    /// counter and the others.
    fn counted(
        &self,
        b: &mut Builder,
        count: Operand,
        params: &[Var],
        initial: Vec<Operand>,
        body: impl FnOnce(&mut Builder, Var, &[Operand]) -> Vec<Operand>,
    ) -> Vec<Operand> {
        let index = b.fresh(Type::INDEX);
        let others = b.lambda(&types(b, &initial[params.len()..]), |b, others| body(b, index, &operands(others)));
        let (params, kind) = ([params, &others.params].concat(), LoopKind::For { index, bound: count });
        operands(&b.repeat(Loop { params, initial, kind, body: others.body, origin: self.repeat.origin }))
    }

    /// Runs some iterations as they are.
    fn advance(&self, b: &mut Builder, start: Operand, count: Operand, values: Vec<Operand>) -> Vec<Operand> {
        self.counted(b, count, &self.repeat.params, values, |b, counter, _| {
            self.enter(b, e(start) + counter);
            append(b, self.repeat.body.stmts.clone());
            self.repeat.body.results.clone()
        })
    }

    /// One iteration that pushes its frame. Gives the parameters and the tape's state.
    fn record_one(&self, b: &mut Builder, iteration: Expr, tape: &[Operand]) -> Vec<Operand> {
        self.enter(b, iteration);
        append(b, self.recording.clone());
        [self.repeat.body.results.clone(), self.tape.push(b, tape, &self.tape.variables())].concat()
    }

    /// Runs some iterations onto a new tape.
    fn record(&self, b: &mut Builder, start: Operand, count: Operand, mut values: Vec<Operand>) -> Vec<Operand> {
        values.extend(self.tape.start(b, count));
        self.counted(b, count, &self.repeat.params, values, |b, counter, tape| {
            self.record_one(b, e(start) + counter, tape)
        })
    }

    /// The same from the start and for as long as `has_room`. Gives the number of iterations too.
    fn record_while(
        &self,
        b: &mut Builder,
        values: Vec<Operand>,
        has_room: impl Fn(Operand, &[Operand]) -> Expr,
    ) -> (Operand, Vec<Operand>) {
        let (n, tape) = (self.iterations, self.tape.start(b, self.iterations));
        let [goes_on, done] = [Type::BOOL, Type::INDEX].map(|ty| b.fresh(ty));
        let step = b.lambda(&types(b, &tape), |b, tape| {
            let state = self.record_one(b, e(done), &operands(tape));
            let done = (e(done) + 1).build(b);
            let goes_on = (e(done).below(n) & has_room(done, &state[values.len()..])).build(b);
            [vec![goes_on, done], state].concat()
        });
        let params = [&[goes_on, done], &self.repeat.params[..], &step.params].concat();
        let initial = [vec![e(0).below(n).build(b), Operand::index(0)], values, tape].concat();
        let results =
            b.repeat(Loop { params, initial, kind: LoopKind::While, body: step.body, origin: self.repeat.origin });
        (results[1].into(), operands(&results[2..]))
    }

    /// Runs the iterations on a tape backwards.
    fn unwind(
        &self,
        b: &mut Builder,
        start: Operand,
        count: Operand,
        tape: &[Operand],
        mut values: Vec<Operand>,
    ) -> Vec<Operand> {
        values.extend(self.tape.cursors(tape));
        let last = (e(start) + count - 1).build(b);
        let mut results = self.counted(b, count, &self.carried, values, |b, counter, cursors| {
            self.enter(b, e(last) - counter);
            let cursors = self.tape.pop(b, tape, cursors);
            append(b, self.backward.stmts.clone());
            [self.backward.results.clone(), cursors].concat()
        });
        results.truncate(self.carried.len());
        results
    }

    /// Appends the backward run.
    fn unwind_all(&self, b: &mut Builder, record: &Record, mut values: Vec<Operand>) -> Vec<Operand> {
        let Some(later) = &record.later else {
            return self.unwind(b, Operand::index(0), self.iterations, &record.first, values);
        };
        let carried = values.len();
        values.extend(later.tape.cursors(&later.state));
        let segments = (e(later.count) + 1).build(b);
        self.counted(b, segments, &[], values, |b, counter, state| {
            let (values, cursors) = state.split_at(carried);
            let number = (e(later.count) - counter).build(b);
            let (start, count) = self.segment(b, e(number), record.length);
            let mut tape = guarded(b, e(0).below(number), &[&record.first, cursors].concat(), |b| {
                let cursors = later.tape.pop(b, &later.state, cursors);
                let mut again = b.block(|b| self.record(b, start, count, later.tape.variables()));
                remove_effects(&mut again.stmts);
                append(b, again.stmts);
                [&again.results[self.repeat.params.len()..], &cursors].concat()
            });
            let cursors = tape.split_off(self.tape.state_size());
            [self.unwind(b, start, count, &tape, values.to_vec()), cursors].concat()
        })
    }
}

/// The array parameters that an iteration changes in place, with all their versions and views.
fn updated_in_place(repeat: &Loop, b: &Builder) -> Vec<Var> {
    let mut updated = Vec::new();
    for (&param, result) in
        repeat.params.iter().zip(&repeat.body.results).filter(|(param, _)| b.vars[**param].is_array())
    {
        let mut versions = FxHashSet::from_iter([param]);
        follow_storage(&repeat.body, &mut versions);
        if result.as_var().is_some_and(|result| versions.contains(&result)) {
            updated.extend(versions);
        }
    }
    updated
}

/// Adds the arrays of a block that take over, or share, the storage of those in `versions`.
fn follow_storage(block: &Block, versions: &mut FxHashSet<Var>) {
    fn inherit<T: Copy + Into<Operand>>(versions: &mut FxHashSet<Var>, from: &[T], to: &[Var]) {
        for (&from, &to) in from.iter().zip(to) {
            if from.into().as_var().is_some_and(|from| versions.contains(&from)) {
                versions.insert(to);
            }
        }
    }
    for Stmt { results, op } in &block.stmts {
        if let Op::Loop(repeat) = op {
            inherit(versions, &repeat.initial, &repeat.params);
        }
        op.blocks().into_iter().for_each(|inner| follow_storage(inner, versions));
        match op {
            Op::View(array, _) | Op::Flatten(array) | Op::Update { array, .. } => inherit(versions, &[*array], results),
            Op::If { .. } | Op::Loop(_) => {
                op.blocks().into_iter().for_each(|inner| inherit(versions, &inner.results, results))
            }
            Op::CustomAdjoint { primal, tape, .. } => inherit(versions, &primal.body.results[*tape..], results),
            Op::Par(par) => {
                for (sink, _, outputs) in par.wiring(results) {
                    if let Sink::Accumulate { targets, .. } = sink {
                        inherit(versions, targets, outputs);
                    }
                }
            }
            _ => {}
        }
    }
}
