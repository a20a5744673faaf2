//! A block's kernel for one signature, and the `CompiledKernel` that shows it. A plan holds no array.

use std::sync::{Arc, OnceLock};

use magnus::value::ReprValue;
use magnus::{DataTypeFunctions, Module, RModule, Ruby, TryConvert, TypedData, Value};
use raido::array::{DeviceRoutine, Routine};
use raido_kernel::{Block, Contraction, Entry, Kernel, Signature, Word};
use raido_ruby_base::{Call, Result, methods, ruby, ruby_integer, run_cancellable};
use raido_ruby_carray::FACE;

use crate::error::{build_error, refusal};

/// The cost of work that may take any time, or a deep stack.
pub const UNBOUNDED: usize = usize::MAX;

pub struct Plan {
    pub signature: Signature,
    pub kernel: Kernel,
    /// The indices, for `jit_contract`.
    pub contraction: Option<Contraction>,
    pub prints: bool,
    /// About how many of the engine's simplest operations one iteration is worth.
    iteration_cost: usize,
    pub on_devices: DeviceRoutine,
    origin: Arc<str>,
    /// Compiled when it is first needed, since a plan may only serve to prepare the operands for another.
    routine: OnceLock<Routine>,
}

impl Plan {
    #[cold]
    pub fn new(block: &Block, origin: &Arc<str>, signature: &Signature) -> Result<Arc<Self>> {
        let specialise = || {
            let contraction = match &signature.entry {
                Entry::Contract { free } => Some(block.contraction(free.as_deref(), &signature.captures)?),
                _ => None,
            };
            Ok((block.specialise(signature)?, contraction))
        };
        let (kernel, contraction) = run_cancellable(UNBOUNDED, || (), specialise)?.map_err(refusal)?;
        let (signature, prints) = (signature.clone(), kernel.words.contains(&Word::Printer));
        let statements: usize = kernel.program.functions.iter().map(|function| function.body.size()).sum();
        let iteration_cost = statements.div_ceil(2);
        let (on_devices, routine) = Default::default();
        Ok(Arc::new(Self {
            signature,
            kernel,
            contraction,
            prints,
            iteration_cost,
            on_devices,
            origin: origin.clone(),
            routine,
        }))
    }

    #[inline]
    pub fn routine(&self) -> Result<&Routine> {
        self.routine.get().map_or_else(|| self.compile(), Ok)
    }

    /// Threads that arrive together each compile, rather than wait for one that may be interrupted.
    #[cold]
    fn compile(&self) -> Result<&Routine> {
        let compile = || {
            let routine = Routine::compile(self.kernel.program.clone(), &self.origin)?;
            Ok(self.routine.get_or_init(|| routine))
        };
        run_cancellable(UNBOUNDED, || (), compile)?.map_err(build_error)
    }

    /// The cost of a nest of loops with these counts.
    #[inline]
    pub fn cost_of(&self, counts: impl Iterator<Item = usize>) -> usize {
        counts.fold(self.iteration_cost, usize::saturating_mul)
    }

    pub fn c_source(&self) -> Result<String> {
        Ok(raido_runtime::listing(&self.origin, &self.routine()?.source))
    }

    pub fn explanation(&self) -> Result<String> {
        let (loops, code) = (self.kernel.explanation.trim_end(), &self.routine()?.loops);
        let code: String = code.lines().map(|line| format!("  {line}\n")).collect();
        let code = if code.is_empty() { code } else { format!("As compiled:\n{code}") };
        Ok(format!("{}\n{loops}\n{code}", self.place()))
    }

    /// The file and the line of the block.
    pub fn place(&self) -> &str {
        self.origin.lines().next().unwrap_or_default()
    }

    /// How many axes its loop has.
    fn rank(&self) -> usize {
        let rank_of = |array: usize| match &self.signature.captures[crate::captures::leader(&self.signature, array)] {
            raido_kernel::Capture::Array(array) => array.layout.rank(),
            _ => 0,
        };
        match &self.signature.entry {
            Entry::For { steps } => steps.len(),
            Entry::Each { rank } | Entry::Map { rank } => *rank,
            Entry::Init { target } => rank_of(*target),
            Entry::Stencil { windows, .. } => windows.first().map_or(0, |&window| rank_of(window)),
            Entry::Contract { .. } => self.contraction.as_ref().map_or(0, |indices| indices.free.len()),
            Entry::Function { .. } => 0,
        }
    }
}

#[derive(TypedData)]
#[magnus(class = "CArray::JIT::CompiledKernel", free_immediately)]
pub struct CompiledKernel(pub Arc<Plan>);

impl DataTypeFunctions for CompiledKernel {}

fn plan_of(call: Call) -> Result<Arc<Plan>> {
    call.exactly::<0>()?;
    Ok(<&CompiledKernel>::try_convert(call.receiver)?.0.clone())
}

pub fn ruby_string(text: impl AsRef<str>) -> Value {
    ruby().str_new(text.as_ref()).as_value()
}

pub fn define(ruby: &Ruby, jit: RModule) -> Result<(), magnus::Error> {
    let class = jit.define_class("CompiledKernel", ruby.class_object())?;
    CompiledKernel::class(ruby);
    methods!(FACE, class, {
        "c_source" => |call| plan_of(call)?.c_source().map(ruby_string),
        "explain" => |call| plan_of(call)?.explanation().map(ruby_string),
        "rank" => |call| Ok(ruby_integer(plan_of(call)?.rank())),
        "inspect" | "to_s" => |call| {
            Ok(ruby_string(format!("#<CArray::JIT::CompiledKernel {}>", plan_of(call)?.place())))
        },
    });
    Ok(())
}
