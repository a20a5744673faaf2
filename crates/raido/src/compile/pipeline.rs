//! The stages from a program in the IR to native code: optimise, generate C, compile.

use std::time::{Duration, Instant};

use raido_device::Api;
use raido_ir::Program;
use raido_runtime::{Cache, Compiler, Provenance, available_threads};

use super::object::Code;
use super::target;
use crate::{Error, Generated, Interface, Object, Target};

/// Is told the name of each stage, and the time that it took.
pub type Observer<'a> = &'a dyn Fn(&str, Duration);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub target: Target,
    /// The kind of GPU that the program is for, if it is not for the CPU.
    pub gpu: Option<Api>,
    /// Whether loops are spread over threads. Results do not depend on it.
    pub threads: bool,
    /// Without it the code is a plain scalar reading of the program, fit to judge the tuned code.
    pub tuned: bool,
    /// Whether tuned code is vectorised.
    pub vectors: bool,
    /// Whether the IR is verified after each pass.
    pub verify: bool,
    pub observer: Option<Observer<'a>>,
}

impl Options<'_> {
    /// Tuned and threaded code for the target that `RAIDO_TARGET` names, or else for this processor.
    pub fn from_environment() -> Result<Self, Error> {
        let target = target::from_environment()?;
        Ok(Self {
            target,
            gpu: None,
            threads: true,
            tuned: true,
            vectors: true,
            verify: cfg!(debug_assertions),
            observer: None,
        })
    }

    pub(crate) fn for_generator(&self, units: usize) -> raido_codegen::Options {
        raido_codegen::Options {
            target: self.target,
            threads: self.threads,
            vectors: self.tuned && self.vectors,
            units,
        }
    }

    /// The options of the code that judges: unoptimised, scalar and on one thread.
    pub fn plain(self) -> Self {
        Self { target: target::fastest_here(), gpu: None, threads: false, tuned: false, ..self }
    }
}

pub(crate) fn timed<T>(observer: Option<Observer>, stage: &str, run: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let outcome = run();
    if let Some(observer) = observer {
        observer(stage, start.elapsed());
    }
    outcome
}

/// Takes the program's derivatives and, for tuned code, runs every other pass.
pub fn optimise(program: &mut Program, options: &Options) -> Result<(), Error> {
    if options.verify {
        raido_ir::verify(program).map_err(|cause| Error::Internal(format!("the program is invalid: {cause}")))?;
    }
    let observe = |pass: &str, took, _: &Program| options.observer.into_iter().for_each(|tell| tell(pass, took));
    let passes = raido_opt::Options {
        improve: options.tuned,
        for_cpu: options.gpu.is_none(),
        verify: options.verify,
        observer: Some(&observe),
    };
    Ok(raido_opt::optimise(program, &passes)?)
}

/// The C of a program that has been through [`optimise`], in at most `units` translation units.
pub fn generate(program: &Program, options: &Options, units: usize) -> Generated {
    timed(options.observer, "generate C", || raido_codegen::generate(program, &options.for_generator(units)))
}

/// Optimises and compiles a program, with the C compiler that `CC` names and through the cache.
/// One for a GPU is only optimised, since its kernels depend on the device.
pub fn build(mut program: Program, options: &Options) -> Result<Object, Error> {
    let tunables = Interface::of(&program).tunables;
    optimise(&mut program, options)?;
    // A parameter can still be set after the optimiser has removed its last use.
    let interface = Interface { tunables, ..Interface::of(&program) };
    if let Some(api) = options.gpu {
        return Ok(Object { interface, served: None, code: Code::Gpu { api, program } });
    }
    compile(interface, &generate(&program, options, available_threads()).units, options)
}

pub(crate) fn compile(interface: Interface, units: &[String], options: &Options) -> Result<Object, Error> {
    let (compiler, cache) = (Compiler::from_environment()?, Cache::from_environment()?);
    let compile = || timed(options.observer, "compile C", || compiler.build(units));
    let names: Vec<_> = interface.entries.iter().map(|entry| entry.name.as_str()).collect();
    let origin = format!("a program with the entry points: {}", names.join(", "));
    let code = match cache {
        Some(cache) => cache.get_or_build(compiler.key(units), Provenance { origin: &origin, units }, compile),
        None => compile(),
    }?;
    Ok(Object {
        interface,
        served: None,
        code: Code::Native { target: options.target, threaded: options.threads, library: code },
    })
}

/// Runs `work` on a thread whose stack holds the deepest program that the compiler accepts.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(raido_types::STACK_BYTES).spawn_scoped(scope, work);
        let cannot_start =
            |cause| Error::Usage(format!("cannot reserve {} MiB of stack: {cause}", raido_types::STACK_BYTES >> 20));
        thread.map_err(cannot_start)?.join().unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Error::Internal(message.unwrap_or("a panic").to_owned()))
        })
    })
}
