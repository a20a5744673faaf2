//! What the threads of a group do together: shared loops, and the reductions and scans across them.
//!
//! Outside shared loops all threads hold the same scalars, so they take the same branches and meet at the same
//! barriers. A thread that fails within one raises a flag and stays, and the group leaves as one afterwards.

use raido_ir::{Monoid, Operand, Order, Par, Stmt, Var};

use super::array::atoms;
use super::scalar::{atom, c_type};
use super::{Printer, name};
use crate::Kernel;
use crate::analysis::access::{Run, VECTOR_BYTES};
use crate::code::{Reach, has_check, reductions, scans};
use crate::kernel::Form;

/// The words at the start of shared memory.
pub const FAILED: &str = "(SHARED u32 *)shared";
pub const NOTICE: &str = "(SHARED u32 *)shared + 1";

/// A reduction under way: the group's total, and what this thread has yet to add to it.
struct Fold<'a> {
    monoid: &'a Monoid,
    values: &'a [Operand],
    total: &'a [String],
    mine: Vec<String>,
}

impl Kernel {
    /// The run of each thread in a loop that the group shares.
    pub(crate) fn shared_run(&self, par: &Par) -> Run {
        match self.form {
            Form::Lanes { .. } => Run::SINGLE,
            _ => Run::of(&self.targets, |var| self.types[&var], par.index, &par.body.stmts, is_ordered(par)),
        }
    }
}

/// Whether the group has to meet after every round of a loop.
fn is_ordered(par: &Par) -> bool {
    let keeps_order =
        par.sinks.iter().filter_map(|sink| sink.monoid()).any(|monoid| monoid.order != Order::Commutative);
    keeps_order || scans(&par.body.stmts).next().is_some()
}

impl Printer<'_> {
    pub(super) fn start_group(&mut self) {
        if let Form::Lanes { lane, .. } = self.kernel.form {
            self.define(lane, "lane");
        }
        if self.kernel.can_fail {
            say!(self, "if (lane == 0) *({FAILED}) = 0;");
        }
    }

    /// Makes a group that runs in unison wait for all its threads.
    pub(super) fn barrier(&mut self) {
        if self.in_unison && !self.text.ends_with(" BARRIER;\n") {
            self.line("BARRIER;");
        }
    }

    /// Prints a loop or a branch, or its body. In OpenCL, one that holds a barrier gets another on either side:
    /// PoCL miscompiles code in which threads part just before or after a branch that leads to barriers.
    pub(super) fn settled(&mut self, body: impl FnOnce(&mut Self)) {
        let start = self.text.len();
        body(self);
        if self.in_unison && self.text[start..].contains(" BARRIER;\n") {
            let line = format!("{}SETTLE;\n", "  ".repeat(self.depth));
            let is_settled = |text: &str| text.ends_with(" BARRIER;\n") || text.ends_with(" SETTLE;\n");
            if !is_settled(&self.text) {
                self.text += &line;
            }
            if !is_settled(&self.text[..start]) {
                self.text.insert_str(start, &line);
            }
        }
    }

    /// Prints a loop that the threads of a group, if there is one, go through together.
    pub(super) fn even_loop(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.settled(|printer| printer.scope(head, |printer| printer.settled(body)));
    }

    /// Leaves the code at hand after a failure.
    pub(super) fn give_up(&mut self) {
        let Some(escape) = self.escape.clone() else { return self.line("return;") };
        say!(self, "{}({FAILED}, 1u);", self.atomic_name("or", 32));
        say!(self, "goto {escape};");
    }

    /// Prints code that each thread runs on its own, under `head`.
    pub(super) fn apart(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        let (escape, start) = (self.fresh("escape"), self.text.len());
        (self.in_unison, self.escape) = (false, Some(escape.clone()));
        self.scope(head, body);
        (self.in_unison, self.escape) = (true, None);
        if self.text[start..].contains(&format!("goto {escape};")) {
            say!(self, "{escape}:;");
        }
    }

    /// Prints `body`, between barriers if the threads could see each other's effects in it.
    fn fenced(&mut self, stmt: &Stmt, body: impl FnOnce(&mut Self)) {
        let Kernel { targets, storage, .. } = self.kernel;
        let sent: Vec<_> = targets.handles(&stmt.op).into_iter().map(|handle| &targets[handle]).collect();
        // A kernel reads back its own arrays, and the rows that stand for them, and memory, but no other argument.
        let is_read = |&array: &Var| !self.kernel.positions.contains_key(&array) && !storage.is_unshared(array);
        let is_seen = sent.iter().any(|target| target.reach == Reach::Memory || target.arrays.iter().any(is_read));
        let can_fail = has_check(&stmt.op) || sent.iter().any(|target| target.can_fail());
        if is_seen || can_fail {
            self.barrier();
        }
        body(self);
        if is_seen || can_fail {
            self.barrier();
        }
        if can_fail {
            say!(self, "if (*({FAILED})) return;");
            self.line("SETTLE;");
        }
    }

    pub(super) fn by_first_lane(&mut self, stmt: &Stmt) {
        self.fenced(stmt, |printer| printer.apart("if (lane == 0)", |printer| printer.stmt(stmt)));
    }

    pub(super) fn share(&mut self, stmt: &Stmt, par: &Par) {
        let totals: Vec<_> =
            reductions(par, &stmt.results).map(|(monoid, _, results)| self.totals(monoid, results)).collect();
        self.fenced(stmt, |printer| printer.scope("", |printer| printer.rounds(par, &stmt.results, &totals)));
    }

    /// In each round the threads take consecutive runs.
    fn rounds(&mut self, par: &Par, results: &[Var], totals: &[Vec<String>]) {
        let run = self.kernel.shared_run(par);
        let extent = atom(par.extent);
        let fold = |((monoid, values, _), total)| Fold { monoid, values, total, mine: self.state(monoid) };
        let folds: Vec<Fold> = reductions(par, results).zip(totals.iter().map(Vec::as_slice)).map(fold).collect();
        let carries: Vec<_> = scans(&par.body.stmts).map(|(monoid, ..)| self.state(monoid)).collect();
        let own = format!("(i64)lane * {}", run.length);
        let step = run.length * self.variant.group_size;
        let head = match is_ordered(par) {
            true => format!("for (i64 round = 0; round < {extent}; round += {step})"),
            false => format!("for (i64 first = {own}; first < {extent}; first += {step})"),
        };
        self.even_loop(&head, |printer| {
            if is_ordered(par) {
                say!(printer, "const i64 first = round + {own};");
            }
            printer.round(par, &run, &folds, &carries);
            for fold in folds.iter().filter(|fold| fold.monoid.order != Order::Commutative) {
                printer.exchange(fold.monoid, &fold.mine, fold.total, false);
                printer.set(&fold.mine, &atoms(&fold.monoid.neutral));
            }
        });
        for fold in folds.iter().filter(|fold| fold.monoid.order == Order::Commutative) {
            self.exchange(fold.monoid, &fold.mine, fold.total, false);
        }
    }

    /// `carries` has the total of the earlier rounds for each scan.
    fn round(&mut self, par: &Par, run: &Run, folds: &[Fold], carries: &[Vec<String>]) {
        let body = &par.body.stmts;
        let count = self.count(&atom(par.extent), run.length);
        self.in_unison = false;
        self.load_vectors(run, par.index, body, &count);
        let iteration = format!("{} + (u32){}", self.iteration, name(par.index));
        let around = std::mem::replace(&mut self.iteration, iteration.clone());
        if !carries.is_empty() {
            // The first sweep gives the total of each run, and the exchange what comes before it.
            self.start_scans(body);
            let inputs = self.kernel.targets.scan_inputs(body);
            self.apart("", |printer| printer.steps(run.length, par.index, &count, |printer| printer.stmts(&inputs)));
            self.iteration = around.clone();
            for ((monoid, _, results), carry) in scans(body).zip(carries) {
                self.exchange(monoid, &self.running[&results[0]].clone(), carry, true);
            }
            self.iteration = iteration;
        }
        self.apart("", |printer| {
            printer.run(run, par.index, body, &count, |printer| {
                folds.iter().for_each(|fold| printer.combine(fold.monoid, &fold.mine, &fold.mine, &atoms(fold.values)));
            });
        });
        self.iteration = around;
    }

    /// Combines every thread's `mine` onto `carry`, in order. For a scan, `mine` becomes all that came before it.
    ///
    /// A few threads each rake through a span of the values, and one goes through the totals of the spans. A
    /// spare slot after each span keeps the rakes in different banks.
    pub(super) fn exchange(&mut self, monoid: &Monoid, mine: &[String], carry: &[String], is_scan: bool) {
        let size = self.variant.group_size;
        let rakes = if size < 128 { 4 } else { 16 };
        let (span, totals) = (size / rakes, size + rakes);
        let (mut start, mut arrays) = (VECTOR_BYTES, Vec::new());
        for &neutral in &monoid.neutral {
            arrays.push(format!("((SHARED {} *)(shared + {start}))", c_type(self.kernel.elem(neutral))));
            start += Kernel::exchange_slots(size) * self.kernel.elem(neutral).bytes();
        }
        let slots = |at: &str| arrays.iter().map(|array| format!("{array}[{at}]")).collect::<Vec<_>>();
        self.barrier();
        self.set(&slots(&format!("lane + lane / {span}")), mine);
        self.barrier();
        self.apart(&format!("if (lane < {rakes})"), |printer| {
            let sum = printer.state(monoid);
            let next = slots(&format!("lane * {} + at", span + 1));
            printer.set(&sum, &slots(&format!("lane * {}", span + 1)));
            printer.scope(&format!("for (i32 at = 1; at < {span}; at++)"), |printer| {
                printer.combine(monoid, &sum, &sum, &next);
                if is_scan {
                    printer.set(&next, &sum);
                }
            });
            printer.set(&slots(&format!("{totals} + 1 + lane")), &sum);
        });
        self.barrier();
        self.apart("if (lane == 0)", |printer| {
            printer.set(&slots(&totals.to_string()), carry);
            printer.scope(&format!("for (i32 at = {totals}; at < {}; at++)", totals + rakes), |printer| {
                printer.combine(monoid, carry, carry, &slots("at + 1"));
                printer.set(&slots("at + 1"), carry);
            });
        });
        self.barrier();
        self.set(carry, &slots(&(totals + rakes).to_string()));
        if is_scan {
            self.set(mine, &slots(&format!("{totals} + lane / {span}")));
            let before = slots(&format!("lane + lane / {span} - 1"));
            self.apart(&format!("if (lane % {span} != 0)"), |printer| printer.combine(monoid, mine, mine, &before));
        }
    }
}
