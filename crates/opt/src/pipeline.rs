//! The order of the passes, and what happens between them.

use std::time::{Duration, Instant};

use raido_ir::{Op, Program, VerifyError, verify};

use crate::fuse::fuse;
use crate::group::group;
use crate::hoist::{hoist, hoist_early};
use crate::inline::inline;
use crate::narrow::narrow;
use crate::outline::outline;
use crate::parallelise::parallelise;
use crate::prune::prune;
use crate::simplify::{simplify, unroll_rows};
use crate::sink::sink;
use crate::split::split;
use crate::tabulate::tabulate;
use crate::tile::tile;
use crate::{DifferentiateError, differentiate};

enum Pass {
    /// Makes the program faster or smaller.
    Improve(fn(&mut Program)),
    /// The same, but only after a pass that has built new code.
    FollowUp(fn(&mut Program)),
    /// An improvement for a CPU's caches or for a C compiler.
    ForCpu(fn(&mut Program)),
    Differentiate,
}

const PASSES: &[(&str, Pass)] = &[
    ("inline", Pass::Improve(inline)),
    ("prune", Pass::Improve(prune)),
    ("differentiate", Pass::Differentiate),
    ("inline-derivatives", Pass::FollowUp(inline)),
    ("parallelise", Pass::ForCpu(parallelise)),
    ("simplify-loops", Pass::FollowUp(simplify)),
    ("hoist-early", Pass::Improve(hoist_early)),
    ("fuse", Pass::Improve(fuse)),
    ("hoist", Pass::Improve(hoist)),
    ("fuse-hoisted", Pass::FollowUp(fuse)),
    ("tabulate", Pass::ForCpu(tabulate)),
    ("fuse-tables", Pass::FollowUp(fuse)),
    ("tile", Pass::ForCpu(tile)),
    ("simplify-tiles", Pass::FollowUp(simplify)),
    ("unroll-rows", Pass::ForCpu(unroll_rows)),
    ("narrow", Pass::ForCpu(narrow)),
    ("simplify-narrowed", Pass::FollowUp(simplify)),
    ("split", Pass::ForCpu(split)),
    ("group", Pass::ForCpu(group)),
    ("sink", Pass::Improve(sink)),
    ("prune", Pass::Improve(prune)),
    ("outline", Pass::ForCpu(outline)),
];

/// Is shown each pass's name, the time that it took and the program that it left.
pub type Observer<'a> = &'a dyn Fn(&str, Duration, &Program);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Whether to improve the program. If not, only what every back end needs is done: differentiation.
    pub improve: bool,
    /// Whether the program is to run on a CPU. A GPU back end makes tiles of its own.
    pub for_cpu: bool,
    /// Whether to verify the program after each pass.
    pub verify: bool,
    pub observer: Option<Observer<'a>>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { improve: true, for_cpu: true, verify: cfg!(debug_assertions), observer: None }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program asks for a derivative that cannot be taken.
    #[error("{0}")]
    Differentiation(#[from] DifferentiateError),
    /// A fault of the compiler's.
    #[error("internal error: the pass `{pass}` left an invalid program: {cause}")]
    Invalid { pass: &'static str, cause: VerifyError },
}

/// Runs every pass.
pub fn optimise(program: &mut Program, options: &Options) -> Result<(), Error> {
    let is_derivative = |op: &Op| matches!(op, Op::Derivative(_) | Op::CustomAdjoint { .. });
    let has_derivatives = program.functions.iter().any(|function| function.body.contains(is_derivative));
    let variables = |program: &Program| program.functions.iter().map(|function| function.vars.count()).sum::<usize>();
    let mut has_new_code = false;
    for (name, pass) in PASSES {
        let (start, before) = (Instant::now(), variables(program));
        let follows_new_code = std::mem::take(&mut has_new_code);
        match pass {
            Pass::Improve(improve) if options.improve => improve(program),
            Pass::ForCpu(improve) if options.improve && options.for_cpu => improve(program),
            Pass::FollowUp(improve) if options.improve && follows_new_code => improve(program),
            Pass::Differentiate if has_derivatives => differentiate(program, options.for_cpu)?,
            _ => continue,
        }
        has_new_code = variables(program) != before;
        options.observer.inspect(|observe| observe(name, start.elapsed(), program));
        if options.verify {
            verify(program).map_err(|cause| Error::Invalid { pass: name, cause })?;
        }
    }
    Ok(())
}
