//! Runs expressions: finds the plan for one's structure, guards its roots, and calls the better tier.

#![allow(unsafe_code, reason = "plans are called on the cells of guarded roots")]

mod background;
mod compiled;
mod describe;
mod interpreted;
pub(crate) mod key;
mod local;
mod shortcut;
mod table;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use raido_codegen::LoopReport;
use raido_eval::block::Interpreter;
use raido_runtime::{Buffer, Context, ResultLayout, Span};
use smallvec::SmallVec;

use crate::array::Writing;
use crate::error::refuse;
use crate::graph::Term;
use crate::kernel::Kernel;
use crate::layout::{Shape, checked_size, copied, filled};
use crate::lower::{self, Signature};
use crate::storage::{Guard, Right, Root};
use crate::{Array, DType, Error, ErrorKind, Result};
use compiled::Compiled;
use describe::Description;
use key::{Action, Key, Step};
use local::Local;

pub use background::wait_for_compiler;
pub use local::{Tier, canceller, threads, with_threads, with_tier};
pub(crate) use local::{allocate, recycle};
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
    interpreted_nanoseconds: AtomicU64,
    /// The process that has queued it for compiling. A child of `fork` has to queue it again.
    queued_by: AtomicU32,
}

/// An array that a plan has made: its cells and its extents in the IR.
type Made = (Buffer, Shape);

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
        let results = program[program.entries[0].function].result_types();
        let made = results.iter().skip(usize::from(signature.writes_values) + usize::from(signature.writes_mask));
        let layouts = made.map(|ty| ResultLayout { cell_bytes: ty.elem.bytes(), rank: ty.rank }).collect();
        let interpreter = Interpreter::new(&program, program.entries[0].function);
        let (compiled, interpreted_nanoseconds, queued_by) = Default::default();
        Ok(Self { key, program, signature, layouts, interpreter, compiled, interpreted_nanoseconds, queued_by })
    }

    /// # Safety
    /// The spans are those of a description with this key, whose roots are guarded.
    #[inline]
    unsafe fn call(
        self: &Arc<Self>,
        context: &mut Context,
        tier: Tier,
        spans: [&[Span]; 2],
        made: &mut SmallVec<[Made; 2]>,
    ) -> Result<()> {
        let compiled = match tier {
            Tier::Auto => self.compiled.get().and_then(|outcome| outcome.as_ref().ok()),
            Tier::Interpret => None,
            Tier::Compile => background::compile_now(self)?,
        };
        if let Some(compiled) = compiled {
            let take = |buffer, shape: &[i64]| made.push((buffer, filled(shape.len(), |axis| shape[axis] as usize)));
            // SAFETY: the caller's promise.
            return unsafe { compiled.call(context, spans, &self.layouts, take) };
        }
        let start = std::time::Instant::now();
        // SAFETY: the caller's promise.
        unsafe { interpreted::call(&self.interpreter, context, spans, made) }?;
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

/// Runs a description whose last step is in place. `single` is the term that it evaluates, if there is just one.
#[inline]
fn run(
    description: &mut Description<'_>,
    single: Option<&Term>,
    mut take: impl FnMut(Root, Shape) -> Result<()>,
) -> Result<()> {
    let assigns = matches!(description.key.steps.last(), Some(Step { action: Action::Assign { .. }, .. }));
    let roots = &description.roots;
    // Taking guards in the order of their addresses rules out a deadlock.
    let mut order = SmallVec::<[_; 8]>::from_slice(roots);
    order.sort_unstable_by_key(|&root| std::ptr::from_ref(root));
    let mut guards = SmallVec::<[Guard; 4]>::new();
    for root in order {
        guards.push(root.lock(if assigns && std::ptr::eq(root, roots[0]) { Right::Write } else { Right::Read })?);
    }
    description.class_roots();
    let Description { key, words, roots, .. } = description;
    let mut borrowed = SmallVec::<[Span; 8]>::new();
    borrowed.push(Span { cells: words.as_mut_ptr().cast(), length: words.len(), cell_bytes: 8 });
    for root in roots.iter() {
        borrowed.push(root.values());
        root.mask().into_iter().for_each(|mask| borrowed.push(mask));
    }
    Local::with(|local, tier| {
        let plan = local.recent.plan(key)?;
        let mut targets = SmallVec::<[Span; 2]>::new();
        if plan.signature.writes_values {
            targets.push(roots[0].values());
        }
        if plan.signature.writes_mask {
            targets.push(roots[0].ensure_mask()?);
        }
        let mut made = SmallVec::new();
        // SAFETY: the plan has this description's key, and the guards are held.
        unsafe { plan.call(&mut local.context, tier, [&borrowed, &targets], &mut made) }?;
        if let (Some(term), Some(Ok(_))) = (single, plan.compiled.get()) {
            local.shortcuts.learn(term, plan, words);
        }
        let mut made = made.into_iter();
        for &(dtype, has_mask) in &plan.signature.results {
            let (cells, extents) = made.next().expect("a plan makes each of its results");
            let mask = if has_mask { made.next().map(|(mask, _)| mask) } else { None };
            take(Root::new(dtype, extents.iter().product::<usize>() / dtype.parts(), cells, mask), extents)?;
        }
        Ok(())
    })
}

pub(crate) fn evaluate(term: &Term) -> Result<Array> {
    Local::with(|local, tier| match tier {
        Tier::Interpret => Ok(None),
        _ => local.shortcuts.evaluate(term, &mut local.context).transpose(),
    })?
    .map_or_else(|| describe_and_evaluate(term), Ok)
}

#[inline(never)]
fn describe_and_evaluate(term: &Term) -> Result<Array> {
    let mut result = None;
    evaluate_each(std::slice::from_ref(term), |array| result = Some(array))?;
    Ok(result.expect("there is a result for each term"))
}

pub(crate) fn evaluate_all(terms: &[Term]) -> Result<Vec<Array>> {
    let mut results = Vec::new();
    evaluate_each(terms, |array| results.push(array))?;
    Ok(results)
}

#[inline]
fn evaluate_each(terms: &[Term], mut take: impl FnMut(Array)) -> Result<()> {
    let (mut description, mut results) = (Description::default(), SmallVec::<[u32; 4]>::new());
    for term in terms {
        if term.size().checked_mul(term.dtype.bytes()).is_none_or(|bytes| bytes > isize::MAX as usize) {
            refuse!(Memory, "the size of shape {:?} in {} overflows", term.shape, term.dtype);
        }
        results.push(description.result(term)?);
    }
    description.push(Action::Return, DType::Bool, &results, &[]);
    let mut shapes = terms.iter().map(|term| copied(&term.shape));
    run(&mut description, terms.first().filter(|_| terms.len() == 1), |root, _| {
        take(Array::of_root(root, shapes.next().unwrap_or_default()));
        Ok(())
    })
}

/// The optimised IR that evaluating a term is compiled from, and what becomes of each of its loops.
pub(crate) fn explain(term: &Term) -> Result<String> {
    let mut description = Description::default();
    let result = description.result(term)?;
    description.push(Action::Return, DType::Bool, &[result], &[]);
    description.class_roots();
    let mut program = Plan::new(description.key)?.program;
    let loops = compiled::translate(&mut program)?.loops;
    let line =
        |report: &LoopReport| format!("{}loop: {}; {}\n", "  ".repeat(report.depth), report.threads, report.vectors);
    Ok(format!("{program}\n{}", loops.iter().map(line).collect::<String>()))
}

/// Writes a source that cannot fail. Gives false, and does nothing, if it overlaps the target.
pub(crate) fn assign(target: &Array, source: &Term) -> Result<bool> {
    if target.is_empty() {
        return Ok(true);
    }
    let mut description = Description::default();
    let space = description.assignment(target.root(), &target.term, source)?;
    if description.overlaps {
        return Ok(false);
    }
    description.push(Action::Assign { in_order: target.writing == Writing::Repeating }, DType::Bool, &[space], &[]);
    run(&mut description, None, |_, _| Ok(())).map(|()| true)
}

pub(crate) fn run_kernel(
    kernel: &'static Kernel,
    setting: u64,
    operands: &[&Term],
    words: &[i64],
) -> Result<Vec<Array>> {
    let mut description = Description::default();
    let spaces = operands.iter().map(|operand| description.operand(operand)).collect::<Result<Vec<_>>>()?;
    description.push(Action::Kernel { kernel, setting }, DType::Bool, &spaces, words);
    let mut results = Vec::new();
    run(&mut description, None, |root, mut shape| {
        shape.truncate(shape.len() - usize::from(root.dtype.is_complex()));
        checked_size(&shape)?;
        results.push(Array::of_root(root, shape));
        Ok(())
    })?;
    Ok(results)
}
