//! Builds a loop: its body as one [`Pass`], and then the serial or parallel statement that runs it.

use std::collections::BTreeSet;

use raido_ir::{Block, Loop, LoopKind, Op, Operand, OriginId, Prim, ScalarType, Type, Var};

use super::bounds::Counter;
use super::carry::Carried;
use super::dependence::{Access, Axis};
use super::memory::{Known, Safety, Spot, Storage};
use super::reduction::Accumulation;
use super::state::{Binding, Flow, Local};
use super::value::{Value, describe};
use super::while_loop::WHILE;
use super::{Event, Lowering, Role};
use crate::code::{FALSE, Poly, Range, TRUE, drop_unused};
use crate::error::refuse;
use crate::{Place, Result};

/// The back end's time grows quickly with the depth of a nest.
const DEEPEST_NEST: usize = 24;
/// The largest body that is worth a serial and a parallel version.
const MOST_VERSIONED: usize = 2000;

/// The integers that a counted loop runs over.
#[derive(Clone)]
pub(super) struct Course {
    pub first: Operand,
    pub step: Operand,
    pub count: Operand,
    pub ends: Counter,
    pub range: Range,
}

pub(super) enum Schedule {
    Counted {
        course: Course,
        breaks: bool,
    },
    /// Runs until it is left, if this holds at the start.
    While(Operand),
}

pub(super) struct Repeat {
    pub schedule: Schedule,
    /// The locals that its body may assign.
    pub assigned: Vec<Local>,
    pub place: Place,
    /// As in "the loop over `i`".
    pub label: String,
}

impl Repeat {
    fn course(&self) -> Option<&Course> {
        if let Schedule::Counted { course, .. } = &self.schedule { Some(course) } else { None }
    }
}

/// Lowers one pass of a loop, given its index.
pub(super) type Body<'b, 'a> = &'b mut dyn FnMut(&mut Lowering<'a>, Value) -> Result<()>;

/// A loop's body, as a function from the values that it carries to their next ones.
pub(super) struct Pass {
    /// Counts from zero.
    pub counter: Var,
    pub index: Option<Var>,
    pub level: usize,
    /// How many counted loops are open within it.
    running: usize,
    pub params: Vec<Var>,
    pub initial: Vec<Operand>,
    /// For each parameter, the local that it is part of, unless it is a cell.
    owners: Vec<Option<Local>>,
    /// Its results are the next parameters. A loop that can be left has its condition first, then any counter.
    pub body: Block,
    pub first_event: usize,
    /// The cells whose values are at hand when it ends.
    pub known: BTreeSet<Spot>,
}

impl Pass {
    pub fn is_safe(&self, safety: Safety) -> bool {
        safety.is_some_and(|loops| loops <= self.running)
    }
}

/// How the iterations of a parallel loop combine.
struct Promotion {
    guard: Operand,
    /// One for each parameter.
    ways: Vec<Accumulation>,
}

impl<'a> Lowering<'a> {
    pub(super) fn repeat(&mut self, repeat: &Repeat, body: Body<'_, 'a>) -> Result<()> {
        if self.running.len() >= DEEPEST_NEST {
            refuse!(repeat.place, "loops are nested more than {DEEPEST_NEST} deep");
        }
        let mut cells = Vec::new();
        if !self.is_trial {
            self.is_trial = true;
            let trial = self.pass(repeat, &[], body)?;
            self.is_trial = false;
            cells = self.cells_to_carry(&trial, repeat.course().map_or(Operand::index(0), |course| course.step));
            self.events.truncate(trial.first_event);
        }
        match repeat.course().filter(|course| !cells.is_empty() || course.count == Operand::index(0)) {
            Some(course) => {
                // The cells are only in bounds if the loop runs, and one that never does need leave no trace.
                let runs = Value::boolean(self.code.lt(Operand::index(0), course.count));
                self.fork(runs, repeat.place, &mut |this, runs| {
                    if runs { this.run_loop(repeat, &cells, body).map(|()| None) } else { Ok(None) }
                })?;
            }
            None => self.run_loop(repeat, &cells, body)?,
        }
        self.lose_all_but_values(&repeat.assigned);
        Ok(())
    }

    /// Builds loops that the explanation leaves out, because the block does not write them.
    pub(super) fn unexplained(&mut self, build: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mark = self.events.len();
        build(self)?;
        let later = self.events.split_off(mark);
        self.events.extend(later.into_iter().filter(|event| !matches!(event, Event::Verdict(..))));
        Ok(())
    }

    pub(super) fn lose_all_but_values(&mut self, locals: &[Local]) {
        for &local in locals {
            if !matches!(self.state.locals.get(&local), Some(Binding::Value(_))) {
                self.state.locals.insert(local, Binding::Lost("it is assigned within a loop, and not before it"));
            }
        }
    }

    /// Those of the locals that hold a value.
    pub(super) fn held_values(&self, locals: &[Local]) -> Vec<(Local, Value)> {
        let value = |local| {
            if let Some(&Binding::Value(value)) = self.state.locals.get(&local) { Some((local, value)) } else { None }
        };
        locals.iter().copied().filter_map(value).collect()
    }

    /// The value with which a local starts a loop's next pass, given the one that it entered with.
    pub(super) fn comes_round(&self, local: Local, entered: Value, place: Place) -> Result<Value> {
        let (name, before) = (self.name_of(Some(local)), describe(entered.dtype));
        match self.state.locals.get(&local) {
            Some(&Binding::Value(value)) if value.dtype == entered.dtype => Ok(value),
            Some(&Binding::Value(value)) => {
                refuse!(place, "{name} enters this loop as {before} and comes back round as {}", describe(value.dtype))
            }
            _ => refuse!(place, "{name} enters this loop as {before}, and does not always come back round as one"),
        }
    }

    fn name_of(&self, owner: Option<Local>) -> String {
        match owner {
            Some(Local::Named(_, symbol)) => format!("`{}`", self.text(symbol)),
            Some(_) => "its sum".into(),
            None => "a cell".into(),
        }
    }

    fn carried_parts(&self, value: Value) -> Vec<Operand> {
        value.parts().into_iter().chain(self.tracks_masks.then_some(value.masked)).collect()
    }

    /// Gives the locals and the cells the values that a loop carries, in the order of its parameters.
    fn set_carried(&mut self, locals: &[(Local, Value)], cells: &[Carried], index: &Poly, values: &[Operand]) {
        let mut values = values.iter().copied();
        for &(local, Value { dtype, .. }) in locals {
            let parts: Vec<Operand> = values.by_ref().take(dtype.parts()).collect();
            let masked = if self.tracks_masks { values.next() } else { None };
            self.state
                .locals
                .insert(local, Binding::Value(Value::new(dtype, &parts).masked_by(masked.unwrap_or(FALSE))));
        }
        for (cell, value) in cells.iter().zip(values) {
            self.state.cells.insert(cell.at(index), Known { region: cell.region, value, is_held: cell.is_held });
        }
    }

    /// The cells that enclosing loops hold, and then `own`.
    fn with_held(&self, own: &[Carried]) -> Vec<Carried> {
        let held = self.state.cells.iter().filter(|(_, known)| known.is_held).map(|((memory, rest), known)| Carried {
            memory: *memory,
            slope: Poly::default(),
            rest: rest.clone(),
            region: known.region,
            safety: None,
            is_held: true,
        });
        held.chain(own.iter().cloned()).collect()
    }

    /// Leaves the state as it was, but for the cells that it has to load first.
    fn pass(&mut self, repeat: &Repeat, own_cells: &[Carried], body: Body<'_, 'a>) -> Result<Pass> {
        let course = repeat.course();
        let locals = self.held_values(&repeat.assigned);
        let cells = self.with_held(own_cells);
        let [first, step] = course.map_or([Operand::index(0); 2], |course| [course.first, course.step]);
        let (mut initial, mut owners) = (Vec::new(), Vec::new());
        for &(local, value) in &locals {
            initial.extend(self.carried_parts(value));
            owners.resize(initial.len(), Some(local));
        }
        let start = self.code.poly(first);
        initial.extend(cells.iter().map(|cell| self.load_carried(cell, &start)));
        owners.resize(initial.len(), None);

        let (outer, first_event) = (self.state.clone(), self.events.len());
        let runs = course.map(|course| self.code.lt(Operand::index(0), course.count));
        self.running.extend(runs.map(|runs| if self.code.level(runs) == 0 { runs } else { TRUE }));
        self.code.open_loop();
        let level = self.code.depth();
        let running = self.running.len();
        let counter = self.code.fresh(Type::INDEX);
        let index = course.map(|course| self.index_of(course, counter));
        let here = index.map_or_else(Poly::default, Poly::atom);
        let params: Vec<Var> = initial.iter().map(|&value| self.code.fresh(self.code.vars.type_of(value))).collect();
        self.state.cells.clear();
        self.state.flow = Flow::RUNNING;
        self.lose_all_but_values(&repeat.assigned);
        self.set_carried(&locals, &cells, &here, &params.iter().map(|&param| param.into()).collect::<Vec<_>>());

        body(self, Value::integer(index.unwrap_or(counter).into()))?;

        let stays = self.code.not(self.state.flow.is_leaving);
        let mut results = match &repeat.schedule {
            Schedule::While(_) => vec![stays],
            Schedule::Counted { breaks: false, .. } => Vec::new(),
            Schedule::Counted { course, .. } => {
                let next = self.code.add(counter.into(), Operand::index(1));
                let has_more = self.code.lt(next, course.count);
                vec![self.code.and(stays, has_more), next]
            }
        };
        for &(local, entered) in &locals {
            results.extend(self.carried_parts(self.comes_round(local, entered, repeat.place)?));
        }
        let following = &here + &self.code.poly(step);
        results.extend(cells.iter().map(|cell| self.load_carried(cell, &following)));
        let body = self.code.close().into_block(results);
        self.running.truncate(running - usize::from(course.is_some()));
        let known = std::mem::replace(&mut self.state, outer).cells.into_keys().collect();
        Ok(Pass { counter, index, level, running, params, initial, owners, body, first_event, known })
    }

    fn index_of(&mut self, course: &Course, counter: Var) -> Var {
        self.code.confine(counter, Range { low: 0, high: self.code.range(course.count).high - 1 });
        let index = self.code.index_from(course.first, course.step, counter);
        self.code.confine(index, course.range);
        self.counters.insert(index, course.ends.clone());
        index
    }

    fn run_loop(&mut self, repeat: &Repeat, own_cells: &[Carried], body: Body<'_, 'a>) -> Result<()> {
        let (locals, cells) = (self.held_values(&repeat.assigned), self.with_held(own_cells));
        let mut pass = self.pass(repeat, own_cells, body)?;
        drop_unused(&mut pass.body);
        let accesses: Vec<Access> = self.events[pass.first_event..]
            .iter()
            .filter_map(|event| if let Event::Access(access) = event { Some(access.clone()) } else { None })
            .filter(|access| self.code.level(access.array.cells) < pass.level)
            .collect();
        let written: BTreeSet<Storage> =
            accesses.iter().filter(|access| access.is_write).map(|access| access.array.storage).collect();
        let promotion = self.promotion(repeat, &pass, &cells, accesses);
        self.explain(repeat, &pass, &promotion);
        let origin = self.origin(repeat.place, "loop");
        let results = match (promotion, repeat.course()) {
            (Ok(promotion), Some(course)) if promotion.guard == TRUE => {
                self.parallel(&pass, course.count, &promotion.ways, origin)
            }
            (Ok(promotion), Some(course)) => {
                self.code.open();
                let parallel = self.parallel(&pass, course.count, &promotion.ways, origin);
                let first = self.code.close();
                self.code.open();
                let pairs: Vec<_> =
                    parallel.into_iter().zip(self.serial(repeat, pass, origin)).map(<[Operand; 2]>::from).collect();
                let second = self.code.close();
                self.code.guarded(promotion.guard, [first, second], &pairs)
            }
            _ => self.serial(repeat, pass, origin),
        };
        self.state.cells.retain(|_, known| !written.contains(&known.region.storage));
        let outer_cells = cells.len() - own_cells.len();
        self.set_carried(&locals, &cells[..outer_cells], &Poly::default(), &results);
        for (cell, &value) in own_cells.iter().zip(&results[results.len() - own_cells.len()..]) {
            if cell.is_held {
                let position = self.code.evaluate(&cell.rest);
                self.store_scalar(cell.memory, position, cell.region, value, cell.safety);
            }
        }
        Ok(())
    }

    /// How the loop can run in parallel, or why it cannot.
    fn promotion(
        &mut self,
        repeat: &Repeat,
        pass: &Pass,
        cells: &[Carried],
        mut accesses: Vec<Access>,
    ) -> std::result::Result<Promotion, String> {
        let (Schedule::Counted { course, breaks: false }, Some(index)) = (&repeat.schedule, pass.index) else {
            return Err("each pass decides whether there is another".into());
        };
        if self.is_trial || self.is_careful {
            return Err("a subscript may be out of range".into());
        }
        let events = &self.events[pass.first_event..];
        if let Some(reason) =
            events.iter().find_map(|event| if let Event::Ordered(why) = event { Some(why) } else { None })
        {
            return Err(format!("it {reason}"));
        }
        let can_fail = events.iter().any(|event| matches!(event, Event::Failure));
        if can_fail && self.survey.is_some_and(|survey| survey.raises) && accesses.iter().any(|access| access.is_write)
        {
            return Err("the block has `raise`, after which nothing may be written".into());
        }
        accesses.retain(|access| !cells.iter().any(|cell| cell.is_held && cell.region.storage == access.array.storage));
        let guard = self.independence(&Axis { index, step: course.step, level: pass.level }, accesses)?;
        if guard != TRUE && pass.body.size() > MOST_VERSIONED {
            return Err(
                "only its arguments could show that it is independent, and it is too large to build twice".into()
            );
        }
        let ways = (0..pass.params.len()).map(|at| self.accumulation(repeat, pass, at));
        Ok(Promotion { guard, ways: ways.collect::<std::result::Result<_, _>>()? })
    }

    fn accumulation(&mut self, repeat: &Repeat, pass: &Pass, at: usize) -> std::result::Result<Accumulation, String> {
        let param = pass.params[at];
        let next = pass.body.results[at];
        let name = self.name_of(pass.owners[at]);
        if next == param.into() {
            return Ok(Accumulation::Steady(None));
        }
        if self.code.ty(param) == ScalarType::I64 {
            let step = &self.code.poly(next) - &Poly::atom(param);
            if self.code.poly_level(&step) < pass.level {
                return Ok(Accumulation::Steady(Some(self.code.evaluate(&step))));
            }
        }
        let mut is_read = false;
        pass.body.for_each_use(&mut |var| is_read |= var == param);
        if !is_read {
            return Ok(Accumulation::Last);
        }
        let is_recurrence = repeat.label == WHILE || pass.owners[at].is_none();
        let keeps_order = is_recurrence || self.tracks_masks || matches!(self.frame.callee.role, Role::BuiltIn);
        let may_regroup = !self.code.ty(param).is_float() || (self.signature.reassociate && !keeps_order);
        match raido_ir::folding_operator(&pass.body, param, at) {
            None => Err(format!("it carries {name} from one iteration to the next")),
            Some((operator, _)) if may_regroup => Ok(Accumulation::Regrouped(operator)),
            Some((operator @ (Prim::Add | Prim::Mul), true)) => Ok(Accumulation::InOrder(operator)),
            Some(_) => Err(format!("{name} accumulates floats, which keep their order here")),
        }
    }

    fn explain(&mut self, repeat: &Repeat, pass: &Pass, promotion: &std::result::Result<Promotion, String>) {
        let verdict = match promotion {
            Err(reason) => format!("serial, because {reason}"),
            Ok(Promotion { guard, ways }) => {
                let clause = |(&owner, way): (&Option<Local>, &Accumulation)| match way {
                    Accumulation::Steady(_) | Accumulation::Last => None,
                    Accumulation::Regrouped(_) => Some(format!(", and it reduces {}", self.name_of(owner))),
                    Accumulation::InOrder(_) => Some(format!(", but it accumulates {} in order", self.name_of(owner))),
                };
                let clauses: BTreeSet<String> = pass.owners.iter().zip(ways).filter_map(clause).collect();
                let reduced = String::from_iter(clauses);
                let why = if *guard == TRUE { "because" } else { "if a test at its start shows that" };
                format!("parallel, {why} its iterations are independent{reduced}")
            }
        };
        if !self.is_careful && !matches!(self.frame.callee.role, Role::BuiltIn) {
            self.events.push(Event::Verdict(repeat.place, format!("{} is {verdict}", repeat.label)));
        }
    }

    fn serial(&mut self, repeat: &Repeat, pass: Pass, origin: OriginId) -> Vec<Operand> {
        let carried = pass.params.len();
        let (kind, control) = match &repeat.schedule {
            Schedule::Counted { course, breaks: false } => {
                (LoopKind::For { index: pass.counter, bound: course.count }, Vec::new())
            }
            Schedule::Counted { course, .. } => {
                let runs = self.code.lt(Operand::index(0), course.count);
                (LoopKind::While, vec![(self.code.vars.fresh(Type::BOOL), runs), (pass.counter, Operand::index(0))])
            }
            &Schedule::While(runs) => (LoopKind::While, vec![(self.code.vars.fresh(Type::BOOL), runs)]),
        };
        let (params, initial): (Vec<Var>, Vec<Operand>) =
            control.into_iter().chain(pass.params.into_iter().zip(pass.initial)).unzip();
        let types: Vec<Type> = params.iter().map(|&param| self.code.vars[param]).collect();
        let results = self.code.push(Op::Loop(Loop { params, initial, kind, body: pass.body, origin }), &types);
        results[results.len() - carried..].iter().map(|&result| result.into()).collect()
    }
}
