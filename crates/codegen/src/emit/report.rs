//! Records what became of each loop, for `raido explain`.

use raido_ir::{Loop, Par, Var};

use super::Emitter;
use crate::LoopReport;
use crate::analysis::plan::Plan;
use crate::analysis::variance::Refusal;

impl Emitter<'_, '_> {
    pub(super) fn report_parallel(&mut self, par: &Par, plan: &Result<Plan, Refusal>, no_threads: Option<Refusal>) {
        let no_threads = no_threads.or((!self.module.options.threads).then_some("one thread was asked for"));
        let threads = match no_threads {
            Some(reason) => reason,
            None if self.nesting.parallel_loops > 0 => "when the outer loop is too short to be",
            None => "in chunks of iterations",
        };
        let threads = threads.to_owned();
        let vectors = match plan {
            Ok(plan) if !plan.only_if_short.is_empty() => {
                "an inner axis suits vectors better, unless it is short".into()
            }
            Ok(plan) => format!("on its own axis, {} lanes at a time", plan.lanes),
            Err(reason) => self.without_own_lanes(reason),
        };
        let (threaded, vectorised) = (
            no_threads.is_none(),
            plan.as_ref().is_ok_and(|plan| plan.only_if_short.is_empty()) || self.region.is_some(),
        );
        let report = LoopReport {
            origins: par.origins.clone(),
            depth: self.nesting.loops,
            threaded,
            vectorised,
            threads,
            vectors,
        };
        self.record(Some(par.index), report);
    }

    pub(super) fn report_sequential(&mut self, repeat: &Loop) {
        let reason = "each iteration depends on the one before";
        let report = LoopReport {
            origins: vec![repeat.origin],
            depth: self.nesting.loops,
            threaded: false,
            vectorised: self.region.is_some(),
            threads: reason.into(),
            vectors: self.without_own_lanes(reason),
        };
        self.record(repeat.params.first().copied(), report);
    }

    fn record(&mut self, binder: Option<Var>, report: LoopReport) {
        if !self.nesting.is_alternative {
            self.module.report((self.name.clone(), binder), report);
        }
    }

    fn without_own_lanes(&self, reason: Refusal) -> String {
        match self.nesting.vectorised.and_then(|origin| self.module.program.origins.get(origin.index())) {
            _ if self.region.is_none() => reason.into(),
            Some(outer) => {
                format!("on the axis of the {} at {}:{}", outer.construct, outer.line, outer.column)
            }
            None => "on an outer axis".into(),
        }
    }
}
