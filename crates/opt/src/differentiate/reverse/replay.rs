//! The forward code of a block, and the parts of it that are run again for the backward code.

use raido_ir::{Builder, Check, CheckKind, Lambda, Op, Operand, Prim, Sink, Stmt, Type, Var};
use rustc_hash::FxHashSet;

use crate::differentiate::build::monoid;
use crate::differentiate::calls::Functions;
use crate::differentiate::splice::remove_effects;

/// The least cost of a scalar operation whose result is worth a store and a load.
const COSTLY: u32 = 20;

/// What it takes to compute a statement again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    /// Less than keeping its results.
    Cheap,
    /// More than that, by a constant factor.
    Costly,
    /// A loop for each cell of its results.
    Deep,
}

/// One forward statement.
pub struct Step {
    pub plain: Stmt,
    /// Stands for it where its backward code runs: gives its results, and keeps values on the way.
    /// Empty where nothing is kept.
    pub recording: Vec<Stmt>,
}

impl Step {
    pub fn new(stmt: &Stmt, recording: Vec<Stmt>) -> Self {
        let mut plain = stmt.clone();
        if let Op::CustomAdjoint { primal, adjoint, args, .. } = &mut plain.op {
            // What only the adjoint reads need not be computed forwards.
            *adjoint = Lambda::default();
            let mut reads_args = false;
            primal.body.for_each_use(&mut |var| reads_args |= primal.params.contains(&var));
            if !reads_args {
                primal.params.clear();
                args.clear();
            }
        }
        Self { plain, recording }
    }

    pub fn cost(&self) -> Cost {
        let is_deep = |op: &Op| match op {
            Op::Par(par) => par.sinks.iter().any(|sink| !matches!(sink, Sink::Store { .. })),
            _ => matches!(op, Op::Loop(_) | Op::Scan { .. } | Op::Call(..) | Op::CallC { .. }),
        };
        let is_costly = |op: &Op| matches!(op, Op::Prim(prim, _) if prim.cost() >= COSTLY);
        match &self.plain.op {
            op if op.contains(is_deep) => Cost::Deep,
            // A `Dim` is cheap in itself, but needs its array.
            op if op.contains(is_costly) || matches!(op, Op::Dim(..)) => Cost::Costly,
            _ => Cost::Cheap,
        }
    }

    pub fn reads(&self, arrays: &FxHashSet<Var>) -> bool {
        let mut found = false;
        self.plain.op.for_each_use(&mut |var| found |= arrays.contains(&var));
        found
    }

    /// The form that gives what is live.
    fn form(&self, live: &FxHashSet<Var>) -> &[Stmt] {
        let mut kept = self.recording.iter().flat_map(|stmt| &stmt.results);
        let records = kept.any(|var| live.contains(var) && !self.plain.results.contains(var));
        if records { &self.recording } else { std::slice::from_ref(&self.plain) }
    }
}

#[derive(Default)]
pub struct Forward {
    pub steps: Vec<Step>,
}

/// How the backward code comes by the forward variables that it reads.
pub struct Replay {
    /// Those that the forward run keeps for it.
    pub saved: Vec<Var>,
    /// Computes the others.
    pub stmts: Vec<Stmt>,
    /// Has every variable from outside the block that is read.
    pub live: FxHashSet<Var>,
}

impl Forward {
    /// The statements of each step, both as it records and as it is.
    pub fn every_form(&self) -> impl Iterator<Item = &Stmt> {
        self.steps.iter().flat_map(|step| step.recording.iter().chain([&step.plain]))
    }

    /// The first run, which has the block's effects and gives what is `live`.
    pub fn run(&self, mut live: FxHashSet<Var>) -> Vec<Stmt> {
        let mut stmts = Vec::new();
        for step in self.steps.iter().rev() {
            stmts.push(prune(step.form(&live).to_vec(), &mut live));
        }
        stmts.into_iter().rev().flatten().collect()
    }

    /// The first run, for some values.
    pub fn run_for(&self, values: &[Operand]) -> Vec<Stmt> {
        self.run(variables(values))
    }

    /// `should_save` is asked about the live results of each step.
    pub fn replay(&self, mut live: FxHashSet<Var>, should_save: impl Fn(&Step, &[Var]) -> bool) -> Replay {
        let (mut saved, mut stmts) = (Vec::new(), Vec::new());
        for step in self.steps.iter().rev() {
            let form = step.form(&live);
            let wanted: Vec<Var> =
                form.iter().flat_map(|stmt| &stmt.results).copied().filter(|var| live.contains(var)).collect();
            if wanted.is_empty() {
                continue;
            }
            if should_save(step, &wanted) {
                saved.extend(wanted);
            } else {
                let mut form = form.to_vec();
                remove_effects(&mut form);
                stmts.push(prune(form, &mut live));
            }
        }
        Replay { saved, stmts: stmts.into_iter().rev().flatten().collect(), live }
    }
}

/// Keeps later code behind the checks within the `Par`s of a forward run.
///
/// Replayed code has no checks of its own, and other passes take those within a `Par` to concern
/// only its own iterations. So each such `Par` also gives a truth that they cannot see through, and
/// that is checked after it.
pub fn fence(b: &mut Builder, functions: &mut Functions, stmts: &mut Vec<Stmt>) {
    let mut checks = Vec::new();
    for Stmt { results, op } in stmts.iter_mut() {
        let Op::Par(par) = op else { continue };
        if par.body.contains(|op| matches!(op, Op::Check(_) | Op::Call(..))) {
            let [passed, all_passed] = [(); 2].map(|()| b.fresh(Type::BOOL));
            par.body.stmts.push(Stmt { results: vec![passed], op: Op::Opaque(true.into()) });
            par.body.results.push(passed.into());
            par.sinks.push(Sink::Reduce(monoid(b, Prim::And, true.into())));
            results.push(all_passed);
            let condition = all_passed.into();
            let origin = functions.unknown_origin();
            let check = Check { condition, kind: CheckKind::Assertion, message: Vec::new(), origin };
            checks.push(Stmt { results: Vec::new(), op: Op::Check(check) });
        }
    }
    stmts.append(&mut checks);
}

pub fn variables(values: &[Operand]) -> FxHashSet<Var> {
    values.iter().filter_map(|value| value.as_var()).collect()
}

/// Keeps the statements that have effects or lead to `live`, to which it adds what they read.
pub fn prune(mut stmts: Vec<Stmt>, live: &mut FxHashSet<Var>) -> Vec<Stmt> {
    stmts.reverse();
    stmts.retain(|stmt| {
        let stays = stmt.results.iter().any(|result| live.contains(result)) || stmt.op.has_effects(&|_| true);
        if stays {
            stmt.op.for_each_use(&mut |var| _ = live.insert(var));
        }
        stays
    });
    stmts.reverse();
    stmts
}
