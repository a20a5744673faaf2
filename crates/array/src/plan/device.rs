//! Runs a plan on a GPU. Its key and its words are those of the CPU's plan; only its code differs.

use std::sync::Arc;

use raido_device::{Device, Host, NoHost, Span, Value, View};
use raido_ir::ScalarType;
use raido_runtime::Context;
use smallvec::SmallVec;

use super::describe::Description;
use super::key::Key;
use super::local::Recent;
use crate::device::Lowered;
use crate::storage::{Root, guard_all};
use crate::{Result, device, lower};

/// Where a request runs, unless that is the CPU: with its target, or else with its operands.
#[inline]
pub(super) fn choose(roots: &[&Root], target: Option<&Root>) -> Result<Option<Device>> {
    if !device::are_in_use() {
        return Ok(None);
    }
    match (target, roots.iter().find_map(|root| root.device())) {
        (_, None) if roots.is_empty() => device::new_home(),
        // A default device that is missing must not go unnoticed.
        (_, None) => device::default_device().map(|_| None),
        (Some(target), _) => Ok(target.device()),
        (None, found) => Ok(found),
    }
}

/// The host's part of a plan and the strategies of its loops, unless it needs the CPU.
pub(super) fn explain(device: Device, key: &Key) -> Result<Option<String>> {
    Ok(Lowered::default().on(device, || lower::lower_for_device(key))?.map(|executable| {
        let schedule = executable.schedule();
        let lines = schedule.placements.iter().map(|placement| format!("loop on {device}: {}\n", placement.how));
        format!("{}\n{}", schedule.host, lines.collect::<String>())
    }))
}

struct Cancellable<'a>(&'a Context);

impl Host for Cancellable<'_> {
    fn call(
        &mut self,
        entry: usize,
        arguments: Vec<raido_runtime::Argument>,
    ) -> raido_device::Result<Vec<raido_runtime::Array>> {
        NoHost.call(entry, arguments)
    }

    fn is_cancelled(&self) -> bool {
        self.0.canceller().is_cancelled()
    }
}

/// Gives `take` each result, with its extents in the IR. Gives false, and does nothing, for a plan that needs the CPU.
pub(super) fn run(
    device: Device,
    description: &mut Description<'_>,
    target: Option<&Root>,
    (context, recent): (&Context, &mut Recent),
    take: &mut dyn FnMut(Root, &[i64]),
) -> Result<bool> {
    let _guards = guard_all(description.claims(target), |root, right| root.lock_on(device, right))?;
    description.class_roots();
    let plan = recent.plan(&description.key)?;
    let Some(executable) = plan.lowered.on(device, || lower::lower_for_device(&plan.key))? else { return Ok(false) };

    let mut spans = SmallVec::<[Span; 8]>::new();
    for root in &description.roots {
        // SAFETY: the root is guarded until the call has ended.
        let (cells, mask) = unsafe { (root.cells_on(device), root.mask_on(device)) };
        spans.push(Span::whole(cells, root.dtype.part(), false));
        mask.into_iter().for_each(|mask| spans.push(Span::whole(mask, ScalarType::Bool, false)));
    }
    let first_target = spans.len();
    if let Some(root) = target {
        plan.signature.writes_mask.then(|| root.ensure_mask()).transpose()?;
        // SAFETY: the target lives on the device, and this is its writer.
        let (cells, mask) = unsafe { (root.cells_on(device), root.mask_on(device)) };
        spans.extend(plan.signature.writes_values.then(|| Span::whole(cells, root.dtype.part(), true)));
        spans.extend(mask.filter(|_| plan.signature.writes_mask).map(|mask| Span::whole(mask, ScalarType::Bool, true)));
    }
    // SAFETY: the plan has this description's key, and the guards are held.
    let results = unsafe { executable.call_flat(&description.words, &spans, &mut Cancellable(context)) }?;

    let mut results = results.into_iter();
    let mut next =
        || if let Some(Value::Array(view)) = results.next() { view } else { unreachable!("a plan gives arrays") };
    for Span { cells: target, .. } in &spans[first_target..] {
        let updated = next().cells;
        if !Arc::ptr_eq(&updated, target) {
            // SAFETY: the program has chosen to update a copy, and this is the target's writer.
            unsafe { target.copy_from(&updated, 0) }?;
        }
    }
    for &(dtype, has_mask) in &plan.signature.results {
        let (View { cells, layout, .. }, mask) = (next(), has_mask.then(&mut next));
        let (mask, layout) = mask.map_or((None, layout), |mask| (Some(mask.cells), mask.layout));
        take(Root::on_device(dtype, cells, mask), &layout.extents);
    }
    Ok(true)
}
