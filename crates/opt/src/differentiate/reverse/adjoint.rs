//! Collects what is added to each variable's adjoint, and turns the terms into an array.

use raido_ir::{Axis, Builder, Operand, Sink, Var};

use super::Sweep;
use super::term::Term;
use crate::differentiate::build::{
    add, array, cell, extents, for_each_index, guarded, in_bounds, locate, sum_monoid, update, zero,
};
use crate::differentiate::expr::e;

/// The sum of a value and some terms. A scalar has no terms.
#[derive(Clone, Default)]
pub struct Adjoint {
    /// An array here is read by no later code, as a rule, so that terms are added to it in place.
    pub value: Option<Operand>,
    pub terms: Vec<Term>,
}

impl Adjoint {
    pub fn of(value: impl Into<Operand>) -> Self {
        Self { value: Some(value.into()), terms: Vec::new() }
    }

    pub fn for_each_use(&self, visit: &mut impl FnMut(Var)) {
        self.value.and_then(Operand::as_var).into_iter().for_each(&mut *visit);
        self.terms.iter().for_each(|term| term.for_each_use(visit));
    }

    /// The terms that `pick` takes, and the rest.
    pub fn partition(self, pick: impl FnMut(&Term) -> bool) -> (Vec<Term>, Self) {
        let (picked, terms) = self.terms.into_iter().partition(pick);
        (picked, Self { value: self.value, terms })
    }
}

impl Sweep<'_, '_> {
    /// Adds a value of the variable's own shape to its adjoint.
    pub(super) fn add(&mut self, to: impl Into<Operand>, value: impl Into<Operand>) {
        let Some(var) = to.into().as_var().filter(|&var| self.activity.has(var)) else { return };
        let mut value = value.into();
        self.needed.extend(value.as_var());
        let held = self.adjoints.get(&var).and_then(|adjoint| adjoint.value);
        if self.b.vars[var].is_array() {
            if held.is_some() || self.shapes.view(var).is_some() || self.is_shared(var) {
                let term = self.as_term(var, value);
                return self.add_term(var, term);
            }
        } else if let Some(held) = held {
            value = add(self.b, held, value);
        }
        self.adjoints.entry(var).or_default().value = Some(value);
    }

    pub(super) fn add_term(&mut self, to: impl Into<Operand>, mut term: Term) {
        let Some(mut var) = to.into().as_var().filter(|&var| self.activity.has(var)) else { return };
        if !self.b.vars[var].is_array() {
            let value = term.evaluate(self.b, &[]);
            return self.add(var, value);
        }
        while let Some((source, window)) = self.shapes.view(var) {
            (var, term) = (*source, term.through(self.b, window));
        }
        term.for_each_use(&mut |var| _ = self.needed.insert(var));
        self.adjoints.entry(var).or_default().terms.push(term);
    }

    pub(super) fn add_adjoint(&mut self, to: Operand, adjoint: Adjoint) {
        adjoint.value.into_iter().for_each(|value| self.add(to, value));
        adjoint.terms.into_iter().for_each(|term| self.add_term(to, term));
    }

    /// The term that adds `value`, which has the shape of `var`.
    pub(super) fn as_term(&mut self, var: impl Into<Operand>, value: Operand) -> Term {
        let shape = self.shapes.of(var);
        if !shape.is_empty() && self.shapes.known(array(value)).is_none() {
            self.shapes.set(array(value), shape.clone());
        }
        Term::whole(self.b, value, &shape)
    }

    pub(super) fn take(&mut self, var: Var) -> Adjoint {
        self.adjoints.remove(&var).unwrap_or_default()
    }

    /// Takes an adjoint as a scalar or an array.
    pub(super) fn take_value(&mut self, var: Var) -> Operand {
        let adjoint = self.take(var);
        self.materialise(var, adjoint)
    }

    /// Takes an array to add to in place, and leaves the terms where they are.
    pub(super) fn take_base(&mut self, var: Var) -> Operand {
        let base = self.adjoints.get_mut(&var).and_then(|adjoint| adjoint.value.take());
        base.unwrap_or_else(|| self.materialise(var, Adjoint::default()))
    }

    /// The adjoint as terms that each span the rows, so that a row's adjoint is a formula too.
    pub(super) fn spread_over_rows(&mut self, var: Var, adjoint: Adjoint) -> Vec<Term> {
        let rows = self.shapes.of(var)[0];
        let (mut terms, rest) = adjoint.partition(|term| term.spans(0, rows));
        if rest.value.is_some() || !rest.terms.is_empty() {
            let value = self.materialise(var, rest);
            terms.push(self.as_term(var, value));
        }
        terms
    }

    /// Terms that reach all or most cells are gathered, in one pass over a new array. The others are
    /// then added in place, at the cost of their own cells.
    pub(super) fn materialise(&mut self, var: Var, adjoint: Adjoint) -> Operand {
        let shape = self.shapes.of(var);
        let ty = self.b.vars[var].elem;
        let covers = |term: &Term| shape.iter().enumerate().all(|(source, &extent)| term.spans(source, extent));
        let is_new = adjoint.value.is_none() || adjoint.terms.iter().any(covers);
        let (gathered, rest) = adjoint.partition(|term| is_new && is_shifted(term));
        let mut total = match rest.value {
            Some(value) if !is_new => value,
            value => self.b.tabulate(&shape, &[], |b, at| {
                let held = value.map_or(zero(ty), |value| cell(b, value, at));
                gathered.iter().fold(held, |sum, term| {
                    let part = gather(b, term, &shape, at);
                    add(b, sum, part)
                })
            }),
        };
        for terms in group_by_extents(rest.terms) {
            total = match &terms[..] {
                [term] if is_window(term) => add_to_window(self.b, array(total), &shape, term).into(),
                _ => accumulate(self.b, array(total), &terms).into(),
            };
        }
        total
    }

    /// Sends a term to the accumulator of a shared array.
    pub(super) fn send(&mut self, root: Var, term: Term) {
        let handle = self.handle(root);
        term.send(self.b, handle);
    }

    /// The handle of an array's accumulator, which the outermost `Par` that shares it will bind.
    pub(super) fn handle(&mut self, root: Var) -> Var {
        self.emitted.insert(root);
        *self.handles.entry(root).or_insert_with(|| self.b.fresh(self.b.vars[root]))
    }
}

/// Whether each axis of the array is walked by one axis of the term, a cell at a time.
fn is_shifted(term: &Term) -> bool {
    (0..term.start.len())
        .all(|source| matches!(term.along(source)[..], [only] if matches!(only.step.as_int(), Some(1 | -1))))
}

/// What a shifted term adds to the cell `at` of the array.
fn gather(b: &mut Builder, term: &Term, shape: &[Operand], at: &[Operand]) -> Operand {
    let mut inside = in_bounds(&[], &[]);
    let mut indices = Vec::new();
    for &(_, Axis { source, extent, step }) in &term.axes {
        let index = ((e(at[source]) - term.start[source]) * step).build(b);
        if !term.spans(source, shape[source]) {
            inside = inside & in_bounds(&[index], &[extent]);
        }
        indices.push(index);
    }
    guarded(b, inside, &[zero(term.ty(b))], |b| vec![term.evaluate(b, &indices)])[0]
}

/// Terms with the same extents share one loop. Single cells need none.
fn group_by_extents(terms: Vec<Term>) -> Vec<Vec<Term>> {
    let mut groups: Vec<Vec<Term>> = Vec::new();
    for mut term in terms {
        term.sort_axes();
        let fits = |group: &&mut Vec<Term>| group[0].extents() == term.extents();
        let group = if term.axes.is_empty() { None } else { groups.iter_mut().find(fits) };
        match group {
            Some(group) => group.push(term),
            None => groups.push(vec![term]),
        }
    }
    groups
}

/// Whether an update can write its cells: they are distinct, and can be cut to the array's bounds.
fn is_window(term: &Term) -> bool {
    term.is_injective() && (!term.overhangs || term.axes.iter().all(|(_, axis)| axis.step == Operand::index(1)))
}

fn accumulate(b: &mut Builder, target: Var, terms: &[Term]) -> Var {
    let handle = b.fresh(b.vars[target]);
    let sink = Sink::Accumulate { handle, targets: vec![target], combine: Some(sum_monoid(b, b.vars[target].elem)) };
    let send = |b: &mut Builder, at: &[Operand]| terms.iter().for_each(|term| term.send_cell(b, handle, at));
    for_each_index(b, &terms[0].extents(), vec![sink], send)[0]
}

fn add_to_window(b: &mut Builder, target: Var, shape: &[Operand], term: &Term) -> Var {
    let mut window = term.window();
    let mut skipped = vec![Operand::index(0); window.axes.len()];
    let mut inside = in_bounds(&[], &[]);
    if term.overhangs {
        for (axis, skipped) in window.axes.iter_mut().zip(&mut skipped) {
            let start = &mut window.start[axis.source];
            *skipped = (-e(*start)).max(0).build(b);
            axis.extent = (e(axis.extent).min(e(shape[axis.source]) - *start) - *skipped).max(0).build(b);
            *start = (e(*start) + *skipped).build(b);
        }
        inside = in_bounds(&window.start, shape);
    }
    let add_within = |b: &mut Builder| {
        let sum = b.tabulate(&extents(&window.axes), &[], |b, at| {
            let indices = locate(b, &window, at);
            let at: Vec<_> = at.iter().zip(&skipped).map(|(&index, &skip)| (e(index) + skip).build(b)).collect();
            let held = cell(b, target, &indices);
            let part = term.evaluate(b, &at);
            add(b, held, part)
        });
        vec![update(b, target, window, sum).into()]
    };
    array(guarded(b, inside, &[target.into()], add_within)[0])
}
