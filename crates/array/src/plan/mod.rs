//! Runs expressions: finds the plan for one's structure, guards its roots, and calls the better tier.

#![allow(unsafe_code, reason = "plans are called on the cells of guarded roots")]

mod background;
mod compiled;
mod describe;
mod device;
mod device_routine;
mod interpreted;
pub(crate) mod key;
mod local;
mod named;
mod prepared;
mod repeat;
mod request;
mod routine;
mod shortcut;
mod sketch;
mod table;

use std::slice::from_ref;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use raido_codegen::LoopReport;
use raido_eval::block::Interpreter;
use raido_runtime::{Buffer, Context, ResultLayout, Span};
use smallvec::SmallVec;

use crate::device::Lowered;
use crate::elementwise::tiny;
use crate::graph::Term;
use crate::kernel::Kernel;
use crate::layout::{Shape, checked_size, copied, filled};
use crate::lower::{self, Signature};
use crate::storage::{Root, guard_all};
use crate::{Array, Error, ErrorKind, Result};
use compiled::Compiled;
use describe::Description;
use key::{Action, Key};
use local::{Local, Recent};
use request::Request;
use shortcut::Shortcut;
use sketch::Sketcher;

pub use background::wait_for_compiler;
pub use device_routine::{DeviceRoutine, Region};
pub use local::{Tier, canceller, set_default_threads, threads, with_cold_results, with_threads, with_tier};
pub(crate) use local::{allocate, is_left_to_choose, present_canceller, recycle};
pub(crate) use named::evaluate_named;
pub use named::{Named, Repeated};
pub(crate) use prepared::Prepared;
pub(crate) use repeat::{Repetition, repeat};
pub use routine::Routine;
pub use table::{Statistics, statistics};

/// A plan is compiled once the interpreter has spent this long on it, a fiftieth or so of what that takes.
const WORTH_COMPILING_NANOSECONDS: u64 = 2_000_000;

/// The code for one key. It holds no array.
struct Plan {
    key: Key,
    program: raido_ir::Program,
    signature: Signature,
    /// Those of the results' values and masks, in order.
    layouts: Vec<ResultLayout>,
    interpreter: Interpreter,
    /// Set once compiling has ended, to an error if it failed.
    compiled: OnceLock<Result<Compiled>>,
    lowered: Lowered,
    interpreted_nanoseconds: AtomicU64,
    /// The process that has queued it for compiling. A child of `fork` has to queue it again.
    queued_by: AtomicU32,
}

impl Plan {
    fn new(key: Key) -> Result<Self> {
        let (mut program, signature) = lower::lower(&key);
        if cfg!(debug_assertions) {
            raido_ir::verify(&program).map_err(internal)?;
        }
        if key.steps.iter().any(|step| step.action == Action::Open) {
            raido_opt::optimise(&mut program, &raido_opt::Options::default()).map_err(|error| match error {
                raido_opt::Error::Differentiation(cause) => Error::new(ErrorKind::Type, cause.to_string()),
                fault => internal(fault),
            })?;
        }
        Ok(Self::of(key, program, signature))
    }

    fn of(key: Key, program: raido_ir::Program, signature: Signature) -> Self {
        let results = program[program.entries[0].function].result_types();
        let made = results.iter().skip(usize::from(signature.writes_values) + usize::from(signature.writes_mask));
        let layouts = made.map(|ty| ResultLayout { cell_bytes: ty.elem.bytes(), rank: ty.rank }).collect();
        let interpreter = Interpreter::new(&program, program.entries[0].function);
        let (compiled, lowered, interpreted_nanoseconds, queued_by) = Default::default();
        Self { key, program, signature, layouts, interpreter, compiled, lowered, interpreted_nanoseconds, queued_by }
    }

    /// Gives `take` each result, with the extents of its cells in the IR.
    ///
    /// # Safety
    /// The spans are those of a description with this key, and its roots, among them the target, are guarded.
    #[inline]
    unsafe fn call(
        self: &Arc<Self>,
        context: &mut Context,
        tier: Tier,
        borrowed: &[Span],
        target: Option<&Root>,
        mut take: impl FnMut(Root, &[i64]),
    ) -> Result<()> {
        let mut targets = SmallVec::<[Span; 2]>::new();
        if let Some(root) = target {
            if self.signature.writes_values {
                targets.push(root.values());
            }
            if self.signature.writes_mask {
                targets.push(root.ensure_mask()?);
            }
        }
        let (mut taken, mut values) = (0, None);
        let pair_up = |buffer, extents: &[i64]| {
            let (dtype, has_mask) = self.signature.results[taken];
            let (cells, mask, parts) = match values.take() {
                None if has_mask => return values = Some(buffer),
                None => (buffer, None, dtype.parts()),
                Some(cells) => (cells, Some(buffer), 1),
            };
            let scalars = extents.iter().fold(1, |count: usize, &extent| count.wrapping_mul(extent as usize));
            taken += 1;
            take(Root::new(dtype, if parts == 1 { scalars } else { scalars / 2 }, cells, mask), extents);
        };
        let compiled = match tier {
            Tier::Auto => self.compiled.get().and_then(|outcome| outcome.as_ref().ok()),
            Tier::Interpret => None,
            Tier::Compile => background::compile_now(self)?,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match compiled {
                Some(compiled) => compiled.call(context, [borrowed, &targets], &self.layouts, pair_up),
                None => self.interpret(context, tier, [borrowed, &targets], &mut { pair_up }),
            }
        }
    }

    /// # Safety
    /// As for [`Self::call`].
    #[inline(never)]
    unsafe fn interpret(
        self: &Arc<Self>,
        context: &mut Context,
        tier: Tier,
        spans: [&[Span]; 2],
        take: &mut dyn FnMut(Buffer, &[i64]),
    ) -> Result<()> {
        let start = std::time::Instant::now();
        // SAFETY: the caller's promise.
        unsafe { interpreted::call(&self.interpreter, context, spans, take) }?;
        let spent = start.elapsed().as_nanos() as u64;
        if tier == Tier::Auto
            && self.interpreted_nanoseconds.fetch_add(spent, Relaxed) + spent > WORTH_COMPILING_NANOSECONDS
        {
            background::request(self);
        }
        Ok(())
    }
}

fn internal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, format!("a fault in Raido: {cause}"))
}

/// Gives false, and does nothing, for an assignment whose source overlaps its target.
#[inline]
fn run(request: Request<'_>, mut take: impl FnMut(Root, &[i64])) -> Result<bool> {
    Local::with(|local, tier| {
        let mut sketcher = Sketcher::new(&mut local.sketch);
        let is_sketched = sketcher.request(request).is_some();
        if is_sketched && let Some(Shortcut { plan, .. }) = local.shortcuts.find(sketcher.sketch) {
            // SAFETY: these are the words and the roots that describing the request would give, and they are guarded.
            unsafe { plan.call(&mut local.context, tier, &sketcher.sketch.spans, request.target(), &mut take) }?;
            return Ok(true);
        }
        // A sketch holds only while its guards do, since a root may gain a mask.
        let sketched = is_sketched.then_some(sketcher);
        let learn = |description: &Description<'_>, plan: &Arc<Plan>| {
            let Some(Sketcher { sketch, .. }) = &sketched else { return };
            let origins = description.leaves.iter().map(|(leaf, _)| Some((sketch.first_value(leaf)?, 0)));
            local.shortcuts.learn(sketch, description, origins, plan, Shape::new());
        };
        describe_and_run(request, is_sketched, (&mut local.context, &mut local.recent, tier), &mut { learn }, &mut take)
    })
}

#[inline(never)]
fn describe_and_run(
    request: Request<'_>,
    is_guarded: bool,
    (context, recent, tier): (&mut Context, &mut Recent, Tier),
    learn: &mut dyn FnMut(&Description<'_>, &Arc<Plan>),
    take: &mut dyn FnMut(Root, &[i64]),
) -> Result<bool> {
    let mut description = Description::default();
    request.describe(&mut description)?;
    if description.overlaps {
        return Ok(false);
    }
    let home = device::choose(&description.roots, request.target())?;
    if let Some(home) = home
        && device::run(home, &mut description, request.target(), (context, recent), take)?
    {
        return Ok(true);
    }
    let take = |root: Root, extents: &[i64]| take(root.moved_to(home), extents);
    let _guards =
        if is_guarded { SmallVec::new() } else { guard_all(description.claims(request.target()), Root::lock)? };
    description.class_roots();
    let plan = recent.plan(&description.key)?;
    learn(&description, plan);
    // SAFETY: the plan has this description's key, and the guards are held.
    unsafe { plan.call(context, tier, &description.spans(), request.target(), take) }.map(|()| true)
}

pub(crate) fn evaluate(term: &Term) -> Result<Array> {
    if let Some(result) = tiny::evaluate(term) {
        return Ok(result);
    }
    let mut result = None;
    run(Request::Evaluate(from_ref(term)), |root, _| result = Some(Array::of_root(root, copied(&term.shape))))?;
    Ok(result.expect("there is a result for each term"))
}

pub(crate) fn evaluate_all(terms: &[Term]) -> Result<Vec<Array>> {
    let mut results = Vec::new();
    run(Request::Evaluate(terms), |root, _| results.push(Array::of_root(root, copied(&terms[results.len()].shape))))?;
    Ok(results)
}

/// The optimised IR that evaluating a term is compiled from, and what becomes of each of its loops.
pub(crate) fn explain(term: &Term) -> Result<String> {
    let mut description = Description::default();
    Request::Evaluate(from_ref(term)).describe(&mut description)?;
    description.class_roots();
    if let Some(home) = device::choose(&description.roots, None)?
        && let Some(account) = device::explain(home, &description.key)?
    {
        return Ok(account);
    }
    account(Plan::new(description.key)?.program)
}

fn account(mut program: raido_ir::Program) -> Result<String> {
    let loops = compiled::translate(&mut program)?.loops;
    let line =
        |report: &LoopReport| format!("{}loop: {}; {}\n", "  ".repeat(report.depth), report.threads, report.vectors);
    Ok(format!("{program}\n{}", loops.iter().map(line).collect::<String>()))
}

/// Writes a source that cannot fail. Gives false, and does nothing, if it overlaps the target.
pub(crate) fn assign(target: &Array, source: &Term) -> Result<bool> {
    Ok(target.is_empty()
        || tiny::assign(target, source).is_some()
        || run(Request::Assign { target, source }, |_, _| ())?)
}

pub(crate) fn run_kernel(
    kernel: &'static Kernel,
    setting: u64,
    operands: &[&Term],
    words: &[i64],
) -> Result<Vec<Array>> {
    let mut results = Vec::new();
    run(Request::Kernel { kernel, setting, operands, words }, |root, extents| {
        let has_parts = root.dtype.is_complex() && root.mask().is_none();
        results
            .push(Array::of_root(root, filled(extents.len() - usize::from(has_parts), |axis| extents[axis] as usize)));
    })?;
    results.iter().try_for_each(|result| checked_size(result.shape()).map(drop))?;
    Ok(results)
}
