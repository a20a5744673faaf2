//! Puts the forward and the backward loops together, with checkpoints.
//!
//! Only the first segment of a long loop is taped: the iterations that fit the budget, and at least `√n`.
//! The forward run keeps just the parameters at the start of each later segment, and the backward run tapes
//! these again, last first. So memory grows with `√n` at most, for no more than one further run of the loop.

use raido_ir::{Block, Builder, Loop, LoopKind, Op, Operand, Prim, ScalarType, Stmt, Type, Var};

use crate::differentiate::build::{alias, append, guarded, operands, types};
use crate::differentiate::expr::{Expr, e};
use crate::differentiate::reverse::Sweep;
use crate::differentiate::reverse::tape::Tape;
use crate::differentiate::splice::remove_effects;

/// The bytes of tape for one segment.
const BUDGET: i32 = 64 << 20;
/// The same within a `Par`, where many iterations have a tape at one time.
const NESTED_BUDGET: i32 = 1 << 20;
/// A loop that is known to be no longer than this has one segment.
const SHORT: i128 = 64;

/// The parts that the forward and the backward loops are put together from.
pub struct Plan<'a> {
    pub repeat: &'a Loop,
    pub index: Var,
    /// Of a `for` loop.
    pub iterations: Operand,
    pub tape: Tape,
    /// Gives the body's results and the slots of the tape.
    pub recording: Vec<Stmt>,
    /// The parameters of the backward loop, less its cursors.
    pub carried: Vec<Var>,
    /// From a frame and `carried` to the next values of those.
    pub backward: Block,
}

/// What the forward run leaves for the backward one.
pub struct Record {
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

impl Record {
    /// For a loop that tapes nothing.
    pub fn empty(iterations: Operand) -> Self {
        Self { length: iterations, first: Vec::new(), later: None }
    }
}

impl Sweep<'_, '_> {
    /// Appends the forward run, which binds the loop's `results`.
    pub(super) fn record(&mut self, plan: &Plan, results: &[Var]) -> Record {
        let b = &mut *self.b;
        let n = plan.iterations;
        let params = &plan.repeat.params;
        let is_counted = plan.repeat.kind != LoopKind::While;
        let is_short = !is_counted || n.as_int().is_some_and(|n| n <= SHORT);
        let budget = if self.depth == 0 { BUDGET } else { NESTED_BUDGET };
        let root = || e(n).convert(ScalarType::F64).unary(Prim::Sqrt).convert(ScalarType::I64);
        let initial = plan.repeat.initial.clone();
        let (length, mut state) = if !is_counted {
            plan.record_while(b, initial, |_, state| e(state[0]))
        } else if plan.tape.grows && !is_short {
            let least = root().build(b);
            let has_room = |done, tape: &[Operand]| e(done).below(least) | plan.tape.bytes(tape).below(budget);
            plan.record_while(b, initial, |done, state| e(done).below(n) & has_room(done, &state[params.len()..]))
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
        let params = [params, &others.params].concat();
        let kind = LoopKind::For { index, bound: count };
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

    /// The same from the start and for as long as `wanted`, which is given the count so far and the
    /// state. Gives the number of iterations too.
    fn record_while(
        &self,
        b: &mut Builder,
        values: Vec<Operand>,
        wanted: impl Fn(Operand, &[Operand]) -> Expr,
    ) -> (Operand, Vec<Operand>) {
        let tape = self.tape.start(b, Operand::index(1));
        let [goes_on, done] = [Type::BOOL, Type::INDEX].map(|ty| b.fresh(ty));
        let step = b.lambda(&types(b, &tape), |b, tape| {
            let state = self.record_one(b, e(done), &operands(tape));
            let done = (e(done) + 1).build(b);
            let goes_on = wanted(done, &state).build(b);
            [vec![goes_on, done], state].concat()
        });
        let params = [&[goes_on, done], &self.repeat.params[..], &step.params].concat();
        let none = Operand::index(0);
        let state = [values, tape].concat();
        let initial = [vec![wanted(none, &state).build(b), none], state].concat();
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
    pub fn unwind_all(&self, b: &mut Builder, record: &Record, mut values: Vec<Operand>) -> Vec<Operand> {
        let Some(later) = &record.later else {
            return self.unwind(b, Operand::index(0), record.length, &record.first, values);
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
