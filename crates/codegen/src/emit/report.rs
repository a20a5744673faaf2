//! Records what became of each loop, for `raido explain`.

use raido_ir::{Loop, Par};

use super::Emitter;
use crate::LoopReport;
use crate::analysis::plan::Plan;
use crate::analysis::variance::Refusal;

impl Emitter<'_, '_> {
    pub(super) fn report_parallel(&mut self, par: &Par, plan: &Result<Plan, Refusal>, no_threads: Option<Refusal>) {
        let no_threads = no_threads.or((!self.module.options.threads).then_some("one thread was asked for"));
        let threads = match no_threads {
            Some(reason) => format!("not threaded: {reason}"),
            None if self.nesting.parallel_loops > 0 => "threaded when the outer loop is too short to be".into(),
            None => "threaded".into(),
        };
        let vectors = match plan {
            Ok(plan) => format!("vectorised on its own axis, {} lanes at a time", plan.lanes),
            Err(reason) => self.without_own_lanes(reason),
        };
        let (threaded, vectorised) = (no_threads.is_none(), plan.is_ok() || self.region.is_some());
        let report = LoopReport {
            origins: par.origins.clone(),
            depth: self.nesting.loops,
            threaded,
            vectorised,
            threads,
            vectors,
        };
        self.module.report((self.name.clone(), Some(par.index)), report);
    }

    pub(super) fn report_sequential(&mut self, repeat: &Loop) {
        let reason = "each iteration depends on the one before";
        let report = LoopReport {
            origins: vec![repeat.origin],
            depth: self.nesting.loops,
            threaded: false,
            vectorised: self.region.is_some(),
            threads: format!("not threaded: {reason}"),
            vectors: self.without_own_lanes(reason),
        };
        self.module.report((self.name.clone(), repeat.params.first().copied()), report);
    }

    fn without_own_lanes(&self, reason: Refusal) -> String {
        match self.nesting.vectorised.and_then(|origin| self.module.program.origins.get(origin.index())) {
            _ if self.region.is_none() => format!("not vectorised: {reason}"),
            Some(outer) => {
                format!("vectorised on the axis of the {} at {}:{}", outer.construct, outer.line, outer.column)
            }
            None => "vectorised on an outer axis".into(),
        }
    }
}
