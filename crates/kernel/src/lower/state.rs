//! What is known at one point of a block, and how two such states meet after a branch.

use std::collections::BTreeMap;
use std::rc::Rc;

use raido_ir::{Operand, Scalar};

use super::memory::{Array, Known, Spot};
use super::value::{Value, common_type};
use super::{Callee, Lowering};
use crate::code::{FALSE, TRUE};
use crate::syntax::Symbol;
use crate::{CaptureId, Place, Prototype, Result};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Local {
    /// By the depth of its frame.
    Named(usize, Symbol),
    /// Whether a masked value has let the `while` at this level of the code run.
    Doubt(usize),
    /// A contraction's sum.
    Total,
}

/// What a name stands for.
#[derive(Clone)]
pub(super) enum Binding<'a> {
    Value(Value),
    /// A value that cannot be assigned.
    Index(Value),
    Array(Rc<Array>),
    Window(Rc<Array>),
    /// A `void *`.
    Address(Operand),
    Generator(CaptureId),
    Extern(CaptureId, &'a Prototype),
    Callee(Callee<'a>),
    /// Nothing that can be read, for the reason given.
    Lost(&'static str),
}

#[derive(Clone)]
pub(super) struct State<'a> {
    pub locals: BTreeMap<Local, Binding<'a>>,
    /// The cells of memory whose values are at hand.
    pub cells: BTreeMap<Spot, Known>,
    /// The subscripts that have been checked on every way here, each with an extent that it is below.
    pub checked: BTreeMap<Operand, Operand>,
    pub flow: Flow,
}

/// How far a block has been left.
#[derive(Clone, Copy)]
pub(super) struct Flow {
    /// Whether `next` or `break` has ended this pass.
    pub is_skipping: Operand,
    pub is_leaving: Operand,
    /// What `next` was given, and whether it was given nothing.
    pub result: Option<Value>,
    pub lacks_result: Operand,
    /// Whether every way here has raised.
    pub has_raised: bool,
}

impl Flow {
    pub const RUNNING: Self =
        Self { is_skipping: FALSE, is_leaving: FALSE, result: None, lacks_result: FALSE, has_raised: false };

    pub fn has_left(self) -> bool {
        self.has_raised || self.is_skipping == TRUE
    }
}

impl Default for State<'_> {
    fn default() -> Self {
        Self { locals: BTreeMap::new(), cells: BTreeMap::new(), checked: BTreeMap::new(), flow: Flow::RUNNING }
    }
}

/// Where an arm of a branch ends.
struct End<'a> {
    state: State<'a>,
    value: Option<Value>,
}

/// Gives the operand that stands for a pair after the branch. A missing side may be anything.
type Join<'j> = &'j mut dyn FnMut([Option<Operand>; 2]) -> Operand;

impl<'a> Lowering<'a> {
    /// Lowers `arm` for the case that `condition` holds and for the other, and gives the arms' value.
    ///
    /// Both are lowered even when the condition is a constant, so that no type depends on what can be folded.
    pub(super) fn fork(
        &mut self,
        condition: Value,
        place: Place,
        arm: &mut dyn FnMut(&mut Self, bool) -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        let (before, doubt) = (self.state.clone(), self.doubt);
        self.doubt = self.code.or(doubt, condition.masked);
        let mut run = |holds: bool| {
            let mark = self.events.len();
            self.code.open();
            let value = arm(self, holds)?;
            if condition.re == (!holds).into() {
                self.events.truncate(mark);
            }
            Ok((self.code.close(), End { state: std::mem::replace(&mut self.state, before.clone()), value }))
        };
        let ((then, first), (otherwise, second)) = (run(true)?, run(false)?);
        let (mut scopes, mut ends) = ([then, otherwise], [first, second]);
        let slots: [for<'e> fn(&'e mut End<'a>) -> &'e mut Option<Value>; 2] =
            [|end| &mut end.value, |end| &mut end.state.flow.result];
        for slot in slots {
            let [Some(a), Some(b)] = ends.each_mut().map(|end| *slot(end)) else { continue };
            let dtype = common_type(a, b, place)?;
            for ((scope, end), value) in scopes.iter_mut().zip(&mut ends).zip([a, b]) {
                self.code.reopen(std::mem::take(scope));
                *slot(end) = Some(self.widen(value, dtype, place)?);
                *scope = self.code.close();
            }
        }
        self.doubt = doubt;

        let mut pairs = Vec::new();
        merge(&ends, &mut |sides| {
            let either = sides[0].or(sides[1]).expect("one arm has it");
            let is_outer = self.code.level(either) <= self.code.depth();
            let filler = if is_outer { either } else { Operand::Const(Scalar::from_int(self.code.ty(either), 1)) };
            pairs.push(sides.map(|side| side.unwrap_or(filler)));
            either
        });
        let mut results = self.code.branch(condition.re, scopes, &pairs).into_iter();
        let End { state, value } = merge(&ends, &mut |_| results.next().expect("each pair has a result"));
        self.state = State { checked: before.checked, ..state };
        Ok(value.map(|value| value.masked_by(self.code.or(value.masked, condition.masked))))
    }
}

fn merge<'a>(ends: &[End<'a>; 2], join: Join) -> End<'a> {
    let [a, b] = ends.each_ref().map(|end| &end.state);
    let mut state = State::default();
    for &local in a.locals.keys().chain(b.locals.keys().filter(|local| !a.locals.contains_key(local))) {
        state.locals.insert(local, merge_local(local, [a, b], join));
    }
    for (spot, first) in &a.cells {
        if let Some(second) = b.cells.get(spot) {
            state.cells.insert(spot.clone(), Known { value: join([Some(first.value), Some(second.value)]), ..*first });
        }
    }
    let has_raised = a.flow.has_raised && b.flow.has_raised;
    let flows = [a, b].map(|state| (has_raised || !state.flow.has_raised).then_some(state.flow));
    let mut flag = |of: fn(Flow) -> Operand| join(flows.map(|flow| flow.map(of)));
    state.flow = Flow {
        is_skipping: flag(|flow| flow.is_skipping),
        is_leaving: flag(|flow| flow.is_leaving),
        lacks_result: flag(|flow| flow.lacks_result),
        result: merge_values([a.flow.result, b.flow.result], join),
        has_raised,
    };
    End { state, value: merge_values([ends[0].value, ends[1].value], join) }
}

fn merge_local<'a>(local: Local, states: [&State<'a>; 2], join: Join) -> Binding<'a> {
    let values = states.map(|state| match state.locals.get(&local) {
        Some(&Binding::Value(value)) => Some(value),
        _ => None,
    });
    let without = |side: usize| if side == 0 { [None, values[1]] } else { [values[0], None] };
    let needless = |side: usize| match values[side] {
        Some(_) => states[side].flow.has_raised,
        None => states[side].flow.has_left(),
    };
    let values = match (values, states.map(|state| state.locals.get(&local))) {
        ([Some(a), Some(b)], _) if a.dtype == b.dtype => values,
        ([_, Some(_)], _) if needless(0) => without(0),
        ([Some(_), _], _) if needless(1) => without(1),
        ([Some(_), Some(_)], _) => return Binding::Lost("the arms of a branch give it different types"),
        ([None, None], [Some(Binding::Array(a)), Some(Binding::Array(b))]) if !Rc::ptr_eq(a, b) => [None; 2],
        ([None, None], [Some(a), Some(b)]) if std::mem::discriminant(a) == std::mem::discriminant(b) => {
            return a.clone();
        }
        _ => [None; 2],
    };
    merge_values(values, join).map_or(Binding::Lost("only one arm of a branch assigns it"), Binding::Value)
}

/// The values have one type.
fn merge_values(values: [Option<Value>; 2], join: Join) -> Option<Value> {
    let either = values[0].or(values[1])?;
    let mut part = |of: fn(Value) -> Option<Operand>| of(either).map(|_| join(values.map(|value| value.and_then(of))));
    let re = part(|value| Some(value.re))?;
    let im = part(|value| value.im);
    let masked = part(|value| Some(value.masked))?;
    Some(Value { re, im, masked, ..either.settled() })
}
