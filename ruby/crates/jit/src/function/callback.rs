//! Lets C call a compiled function: a wrapper of its prototype gathers the arguments and comes here.
//!
//! Nothing on that path touches Ruby, so any thread may take it.

use std::sync::Arc;

use raido::array::Routine;
use raido_kernel::{Span, Word};
use raido_ruby_base::{Number, Result, run_cancellable};
use raido_runtime::{Compiler, Failure, FailureKind, Library, Provenance};
use smallvec::SmallVec;

use super::{Function, window, wrapper};
use crate::error::compilation_error;
use crate::invocation::{foreign_span, printer, word_span};
use crate::plan::{Plan, UNBOUNDED};

/// It is never freed, since nothing tells how long C keeps the address.
struct Callback {
    function: &'static Function,
    plan: &'static Plan,
    routine: &'static Routine,
}

/// The layout of [`wrapper::HOST`].
#[repr(C)]
struct Host {
    call: unsafe extern "C" fn(&Callback, *const [u64; 2], *mut u8),
    callback: &'static Callback,
}

impl Function {
    /// Where C can call it.
    pub(super) fn address(self: &Arc<Self>) -> Result<u64> {
        if let Some(address) = self.foreign.or(self.callback.get().copied()) {
            return Ok(address);
        }
        let (plan, symbol) = (self.general_plan()?, self.symbol());
        plan.routine()?;
        let units = &[wrapper::hosted(&symbol, &self.declaration.prototype)];
        let build = || {
            let code = Compiler::from_environment()?.build_cached(Provenance { origin: &self.origin, units })?;
            // SAFETY: the wrapper is plain C that has just been built or checked.
            let library = unsafe { Library::load(&code) }?;
            let [host, address] = [library.address(wrapper::HOST)?, library.address(&symbol)?];
            Ok::<_, raido_runtime::Error>((library, host.expose_provenance(), address.expose_provenance() as u64))
        };
        let (library, host, address) = run_cancellable(UNBOUNDED, || (), build)?.map_err(compilation_error)?;
        std::mem::forget(library);
        let (function, plan): (&Arc<Self>, &Arc<Plan>) = (Box::leak(Box::new(self.clone())), Box::leak(Box::new(plan)));
        let callback = Box::leak(Box::new(Callback { function, plan, routine: plan.routine()? }));
        // SAFETY: the variable has this layout, and nothing has the wrapper's address yet.
        unsafe { std::ptr::with_exposed_provenance_mut::<Host>(host).write(Host { call, callback }) };
        Ok(*self.callback.get_or_init(|| address))
    }
}

/// # Safety
/// There are two words for each parameter, and `result` has room for the function's.
unsafe extern "C" fn call(callback: &Callback, arguments: *const [u64; 2], result: *mut u8) {
    let Function { number, declaration, .. } = callback.function;
    // SAFETY: the wrapper's promise.
    let arguments = unsafe { std::slice::from_raw_parts(arguments, declaration.prototype.parameters.len()) };
    let stand_in = window::peek(*number, |window| window.failure.is_some().then_some(window.stand_in)).or_else(|| {
        // SAFETY: the wrapper's promise, and the foreign caller's for what its pointers lead to.
        let failure = unsafe { callback.run(arguments, result) }.err()?;
        let keep = |window: &mut window::Window| {
            window.failure = Some(failure);
            (window.stand_in, window.hook)
        };
        let (stand_in, hook) = window::change(*number, keep).unwrap_or((Number::Int(0), None));
        if let Some(hook) = hook {
            // SAFETY: whoever set the hook vouches for it.
            unsafe { hook.call() };
        }
        Some(stand_in)
    });
    if let (Some(stand_in), Some(dtype)) = (stand_in, declaration.prototype.result) {
        // SAFETY: the wrapper's promise.
        stand_in.write(dtype, unsafe { std::slice::from_raw_parts_mut(result, dtype.bytes()) });
    }
}

impl Callback {
    /// # Safety
    /// The pointers among the arguments are valid, and `result` has room for the function's.
    unsafe fn run(&self, arguments: &[[u64; 2]], result: *mut u8) -> Result<(), Failure> {
        let (kernel, captured) = (&self.plan.kernel, &self.function.surroundings.words);
        let word = |&word: &Word| match word {
            Word::Argument(at) => arguments[at][0],
            Word::ArgumentImaginary(at) => arguments[at][1],
            Word::Scalar(id) | Word::Address(id) => captured[id][0],
            Word::Imaginary(id) => captured[id][1],
            Word::Printer => printer(),
            _ => unreachable!("a function has neither a loop nor arrays"),
        };
        let span = |&span: &Span| match (span, kernel.output) {
            (Span::Pointee(at), _) => foreign_span(arguments[at][0]),
            (Span::Output, Some(output)) => raido_runtime::Span {
                cells: result,
                length: output.dtype.parts(),
                cell_bytes: output.dtype.part().bytes(),
            },
            _ => unreachable!("a function has neither arrays nor masks"),
        };
        let mut words: SmallVec<[u64; 16]> = kernel.words.iter().map(word).collect();
        let spans: SmallVec<[_; 8]> =
            [word_span(&mut words)].into_iter().chain(kernel.spans.iter().map(span)).collect();
        // SAFETY: the plan is the function's general one, and the caller vouches for the memory.
        unsafe { self.routine.call(&spans) }.unwrap_or_else(|cause| {
            Err(Failure { kind: FailureKind::Assertion, place: String::new(), message: cause.to_string() })
        })
    }
}
