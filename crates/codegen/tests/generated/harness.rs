//! Builds and calls generated code.

#![allow(clippy::unwrap_used, reason = "a failure here fails the test")]
#![allow(unsafe_code, reason = "calling generated code")]

use std::collections::HashMap;

use raido_codegen::{Generated, Options, Target};
use raido_ir::{Entry, Program, Tensor};
use raido_runtime::{Argument, Array, Compiler, Context, Library, ResultLayout};

pub struct Built<'a> {
    pub label: String,
    program: &'a Program,
    library: Library,
}

pub fn parse(text: &str) -> Program {
    let program = raido_ir::parse(text).unwrap_or_else(|error| panic!("{error}"));
    raido_ir::verify(&program).unwrap_or_else(|error| panic!("{error}"));
    program
}

fn options(target: Target, vectors: bool) -> Options {
    Options { target, threads: true, vectors, units: 2 }
}

pub fn generate(program: &Program) -> Generated {
    generate_for(Target::Avx2, program)
}

pub fn generate_for(target: Target, program: &Program) -> Generated {
    raido_codegen::generate(program, &options(target, true))
}

/// The program in each form that this processor can run. The others are only compiled.
pub fn builds(program: &Program) -> Vec<Built<'_>> {
    use Target::{Avx2, Avx512, Portable};
    let mut forms =
        vec![("gcc", Portable, false), ("gcc", Avx2, true), ("clang", Portable, true), ("gcc", Avx512, true)];
    if std::env::var_os("RAIDO_TEST_FULL").is_some() {
        forms.extend([("clang", Avx2, true), ("gcc", Portable, true), ("clang", Avx512, true)]);
    }
    forms.retain(|&(_, target, _)| target == Portable || cfg!(target_arch = "x86_64"));
    let build = |(compiler, target, vectors): (&str, _, _)| {
        let label = format!("{compiler}, {target:?}{}", if vectors { "" } else { ", scalar" });
        let units = raido_codegen::generate(program, &options(target, vectors)).units;
        // `RAIDO_CC` stands in for gcc, so that the sanitizers can be turned on.
        let command = std::env::var("RAIDO_CC").ok().filter(|_| compiler == "gcc").unwrap_or(compiler.to_owned());
        let object = Compiler::new(&command).unwrap().build(&units).unwrap_or_else(|error| panic!("{label}: {error}"));
        if !target.runs_here() {
            println!("skipped: {label} compiles, but this processor cannot run it");
            return None;
        }
        // SAFETY: it was just built, for a target that the processor has.
        Some(Built { label, program, library: unsafe { Library::load(&object) }.unwrap() })
    };
    forms.into_iter().filter_map(build).collect()
}

pub fn evaluate(program: &Program, entry: &Entry, args: &[Tensor]) -> Result<Vec<Tensor>, String> {
    raido_eval::run(program, entry, args.to_vec(), &Default::default()).map_err(|failure| failure.message)
}

impl Built<'_> {
    pub fn call(&self, entry: usize, args: &[Tensor], threads: usize) -> Result<Vec<Tensor>, String> {
        let types = self.program[self.program.entries[entry].function].result_types();
        let layouts: Vec<_> =
            types.iter().map(|ty| ResultLayout { cell_bytes: ty.elem.bytes(), rank: ty.rank }).collect();
        let to_array = |arg: &Tensor| Array::from_bytes(arg.elem().bytes(), arg.shape().to_vec(), arg.bytes()).unwrap();
        let arrays: Vec<Array> = args.iter().map(to_array).collect();
        // With two threads, every result counts as too large for the cache.
        let tuning = (threads == 2).then(|| (raido_runtime::CACHE_BYTES.to_owned(), 0));
        let mut context = Context::new(threads, HashMap::from_iter(tuning));
        let arguments = arrays.iter().map(Argument::Borrowed).collect();
        // SAFETY: the evaluator has accepted these arguments, and the layouts are the function's.
        let results = unsafe { context.call(self.library.entry(entry).unwrap(), arguments, &layouts) };
        assert_eq!(context.leaked_buffers(), 0, "{}: {} leaks", self.label, self.program.entries[entry].name);
        assert!(arrays.iter().zip(args).all(|(array, arg)| array.bytes() == arg.bytes()), "an argument was written");
        let to_tensor = |(array, ty): (&Array, &raido_ir::Type)| {
            let mut tensor = Tensor::zeroed(ty.elem, array.shape().to_vec()).unwrap();
            tensor.bytes_mut().copy_from_slice(array.bytes());
            tensor
        };
        Ok(results.map_err(|failure| failure.message)?.iter().zip(&types).map(to_tensor).collect())
    }
}

/// A seeded stream of bits.
pub fn random(seed: u64) -> impl FnMut() -> u64 {
    let mut state = seed;
    move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state ^ (state >> 29)).rotate_right(17)
    }
}
