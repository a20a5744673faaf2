//! The steps that built a trace's graph, which can be taken again on arrays of other sizes.
//!
//! The engine works out every extent as it builds a node, so a step is right for any operands that it accepts. What
//! the tracer *observes* of a term's shape is a step too, which fails unless it sees the same again. A trace that has
//! observed nothing therefore holds for all sizes, and none can hold for the wrong ones.

use std::sync::{Arc, Mutex};

use raido::array::{self, Recorder};
use raido::{Array, Expr};
use smallvec::SmallVec;

use crate::watch::lock;

/// Adds its results to the list, unless it does not hold for these operands.
pub type Action = Box<dyn Fn(&mut Recorder, &[Expr], &mut Vec<Expr>) -> Option<()> + Send + Sync>;

/// Where a step finds an operand.
#[derive(Clone)]
pub enum Source {
    /// It is the same for all arguments.
    Constant(Expr),
    /// The number of a value that an earlier step has made.
    Value(usize),
}

enum Step {
    /// Makes the next argument a value.
    Parameter,
    Apply(Action, Vec<Source>),
}

#[derive(Default)]
struct State {
    steps: Vec<Step>,
    values: usize,
    holds_for_one_shape: bool,
}

/// A tape that is being written. Clones share it.
#[derive(Clone, Default)]
pub struct Tape(Arc<Mutex<State>>);

impl Tape {
    /// Gives the number of the parameter's value.
    pub fn parameter(&self) -> usize {
        self.push(Step::Parameter, 1)
    }

    /// Gives the number of the first of the action's results.
    pub fn apply(&self, action: Action, operands: Vec<Source>, results: usize) -> usize {
        self.push(Step::Apply(action, operands), results)
    }

    fn push(&self, step: Step, results: usize) -> usize {
        let mut state = lock(&self.0);
        state.steps.push(step);
        state.values += results;
        state.values - results
    }

    /// Says that the trace has learnt something of its shapes which no step checks.
    pub fn abandon(&self) {
        lock(&self.0).holds_for_one_shape = true;
    }

    /// Takes the steps away, unless it has been abandoned.
    pub fn finish(&self, results: Vec<Source>) -> Option<Recipe> {
        let mut state = lock(&self.0);
        let steps = std::mem::take(&mut state.steps);
        let was_abandoned = std::mem::replace(&mut state.holds_for_one_shape, true);
        (!was_abandoned).then(|| Recipe { steps, values: state.values, results })
    }
}

/// A finished tape.
pub struct Recipe {
    steps: Vec<Step>,
    values: usize,
    results: Vec<Source>,
}

/// A recipe's graph for one call's arguments.
pub struct Graph {
    recorder: Recorder,
    results: SmallVec<[Expr; 4]>,
    /// The cells of its largest value.
    pub work: usize,
}

impl Recipe {
    /// `None` unless every step holds for these arguments.
    pub fn follow(&self, mut arguments: impl Iterator<Item = Expr>) -> Option<Graph> {
        let (mut recorder, mut values) = (Recorder::direct(), Vec::with_capacity(self.values));
        for step in &self.steps {
            match step {
                Step::Parameter => values.push(arguments.next()?),
                Step::Apply(action, operands) => action(&mut recorder, &fetch(operands, &values), &mut values)?,
            }
        }
        let mut work = 0;
        for value in &values {
            work = work.max(value.shape().ok()?.iter().product());
        }
        Some(Graph { recorder, results: fetch(&self.results, &values), work })
    }
}

impl Graph {
    pub fn evaluate(&self) -> array::Result<Vec<Array>> {
        self.recorder.evaluate(&self.results)
    }
}

fn fetch(sources: &[Source], values: &[Expr]) -> SmallVec<[Expr; 4]> {
    let fetch = |source: &Source| match source {
        Source::Constant(expression) => expression.clone(),
        Source::Value(number) => values[*number].clone(),
    };
    sources.iter().map(fetch).collect()
}
