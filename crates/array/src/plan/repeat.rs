//! Runs a list of assignments many times, with their plans, words and guards found only once.

use std::sync::Arc;

use raido_runtime::{Failure, Span};
use smallvec::SmallVec;

use super::describe::Description;
use super::local::Local;
use super::request::Request;
use super::{Plan, device};
use crate::graph::Term;
use crate::storage::{Root, guard_all};
use crate::{Array, Result};

/// Unless it is `Done`, nothing has been written.
pub(crate) enum Repetition {
    Done,
    /// The source of the assignment at this position reads cells that it writes.
    Overlap(usize),
    /// An assignment would give its target a mask, which changes the plans of those that read it.
    NewMask,
    /// A source may fail, or a device is to run it.
    Unsuited,
}

pub(crate) fn repeat(times: usize, assignments: &[(Array, Term)]) -> Result<Repetition> {
    let mut descriptions: Vec<Description> = assignments.iter().map(|_| Description::default()).collect();
    let mut claims = SmallVec::<[_; 8]>::new();
    for (at, ((target, source), description)) in assignments.iter().zip(&mut descriptions).enumerate() {
        Request::Assign { target, source }.describe(description)?;
        if source.can_fail || device::choose(&description.roots, Some(target.root()))?.is_some() {
            return Ok(Repetition::Unsuited);
        }
        if description.overlaps {
            return Ok(Repetition::Overlap(at));
        }
        claims.extend(description.claims(Some(target.root())));
    }
    let _guards = guard_all(claims, Root::lock)?;
    Local::with(|local, tier| {
        let mut calls = SmallVec::<[(Arc<Plan>, SmallVec<[Span; 8]>, &Root); 2]>::new();
        for ((target, _), description) in assignments.iter().zip(&mut descriptions) {
            description.class_roots();
            let plan = local.recent.plan(&description.key)?;
            if plan.signature.writes_mask && target.root().mask().is_none() {
                return Ok(Repetition::NewMask);
            }
            calls.push((plan.clone(), description.spans(), target.root()));
        }
        for _ in 0..times {
            if local.context.is_cancelled() {
                return Err(Failure::cancelled().into());
            }
            for (plan, spans, target) in &calls {
                // SAFETY: the plan has the key of the description that these spans are from, and the guards are held.
                unsafe { plan.call(&mut local.context, tier, spans, Some(target), |_, _| ()) }?;
            }
        }
        Ok(Repetition::Done)
    })
}
