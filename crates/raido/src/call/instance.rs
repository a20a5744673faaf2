//! Calls a program's entry points, as native code, on a GPU or in the evaluator.

#![allow(unsafe_code, reason = "here native code is entered, once its argument types have been checked")]

use std::collections::HashMap;
use std::time::{Duration, Instant};

use raido_ir::Program;
use raido_runtime::{Argument, Canceller, Compiler, Context, available_threads, threads_from_environment};

use super::gpu::Gpu;
use crate::compile::object::Code;
use crate::value::tensor;
use crate::{Device, Error, GpuSettings, Interface, Loaded, MAX_THREADS, Object, Options, Value, build, optimise};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// By default `RAIDO_THREADS`, or else one for each processor.
    pub threads: Option<usize>,
    /// The tuning parameters that are set.
    pub tuning: HashMap<String, i64>,
    pub gpu: GpuSettings,
}

impl Settings {
    fn thread_count(&self) -> Result<usize, Error> {
        let from_environment = || threads_from_environment().map(|count| count.unwrap_or(0)).map_err(Error::Usage);
        match self.threads.map_or_else(from_environment, Ok)? {
            0 => Ok(available_threads()),
            threads @ ..=MAX_THREADS => Ok(threads),
            threads => Err(Error::Usage(format!("{threads} threads are asked for, but the most is {MAX_THREADS}"))),
        }
    }
}

/// A program that is ready to be called.
pub struct Instance {
    interface: Interface,
    engine: Engine,
}

enum Engine {
    Native { context: Context, loaded: Loaded },
    Gpu(Box<Gpu>),
    Evaluator { program: Program, settings: raido_eval::Settings },
}

impl Instance {
    /// An object for a GPU is lowered for the device here, and it is an error if there is none.
    pub fn native(object: &Object, settings: Settings) -> Result<Self, Error> {
        let engine = match &object.code {
            Code::Gpu { api, program } => Engine::Gpu(Box::new(Gpu::new(program, *api, settings)?)),
            Code::Native { threaded, .. } => {
                let loaded = Loaded::new(object)?;
                let threads = if *threaded { settings.thread_count()? } else { 1 };
                Engine::Native { context: Context::new(threads, settings.tuning), loaded }
            }
        };
        Ok(Self { interface: object.interface.clone(), engine })
    }

    /// Needs no C compiler. The program is optimised first if `options` are for tuned code.
    pub fn interpreted(mut program: Program, options: &Options, settings: Settings) -> Result<Self, Error> {
        let interface = Interface::of(&program);
        optimise(&mut program, options)?;
        let settings = raido_eval::Settings { tuning: settings.tuning, ..Default::default() };
        Ok(Self { interface, engine: Engine::Evaluator { program, settings } })
    }

    /// Native code, or the evaluator on a machine that has no C compiler.
    pub fn fastest(program: Program, options: &Options, settings: Settings) -> Result<Self, Error> {
        match Compiler::from_environment() {
            Err(raido_runtime::Error::NoCompiler(_)) => Self::interpreted(program, options, settings),
            _ => Self::native(&build(program, options)?, settings),
        }
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The device that it runs on, unless that is the CPU.
    pub fn device(&self) -> Option<Device> {
        if let Engine::Gpu(gpu) = &self.engine { Some(gpu.device()) } else { None }
    }

    /// What stops its native code from another thread.
    pub fn canceller(&self) -> Option<Canceller> {
        match &self.engine {
            Engine::Native { context, .. } => Some(context.canceller()),
            _ => None,
        }
    }

    /// The address of a symbol of its native code.
    pub(crate) fn address(&self, name: &str) -> Result<*mut std::ffi::c_void, Error> {
        match &self.engine {
            Engine::Native { loaded, .. } => Ok(loaded.library.address(name)?),
            _ => Err(Error::Internal(format!("only native code has the symbol {name}"))),
        }
    }

    #[cfg(feature = "arrays")]
    pub(crate) fn gpu(&mut self) -> Option<&mut Gpu> {
        if let Engine::Gpu(gpu) = &mut self.engine { Some(gpu) } else { None }
    }

    /// An argument that the entry point consumes is updated in place, unless a clone shares its cells.
    pub fn call(&mut self, entry: &str, arguments: Vec<Value>) -> Result<Vec<Value>, Error> {
        self.call_timed(entry, arguments).map(|(results, _)| results)
    }

    /// The same, with the time that it takes. That leaves out the transfers to a GPU and back.
    pub fn call_timed(&mut self, entry: &str, arguments: Vec<Value>) -> Result<(Vec<Value>, Duration), Error> {
        let (index, signature) = self.interface.find(entry)?;
        signature.check_arguments(&arguments)?;
        let mut arrays: Vec<_> = arguments.into_iter().map(|value| Some(value.array)).collect();
        let arguments = arrays.iter_mut().zip(signature.consumes()).filter_map(|(array, consumed)| match consumed {
            true => array.take().map(Argument::Owned),
            false => array.as_ref().map(Argument::Borrowed),
        });
        let arguments = arguments.collect();
        // SAFETY: the arguments have been checked, and no `Value` holds a boolean other than 0 or 1.
        unsafe { self.call_unchecked(index, arguments) }
    }

    /// Calls an entry point by its number, on arguments that may be the host's own memory.
    ///
    /// # Safety
    /// The arguments have the types of that entry point's inputs, and their booleans are zeros and ones.
    pub unsafe fn call_unchecked(
        &mut self,
        index: usize,
        arguments: Vec<Argument>,
    ) -> Result<(Vec<Value>, Duration), Error> {
        let signature = &self.interface.entries[index];
        let start = Instant::now();
        let results = match &mut self.engine {
            Engine::Gpu(gpu) => {
                // SAFETY: the caller's promise.
                return unsafe { gpu.call_from_host(index, &arguments, signature.inputs().map(|(_, ty)| ty)) };
            }
            Engine::Native { context, loaded } => {
                let (entry, layouts) = loaded.entry(index);
                // SAFETY: the entry point was generated from this signature, which gives the layouts too.
                let results = unsafe { context.call(entry, arguments, layouts) }?;
                let types = signature.results.iter().flat_map(|slot| &slot.types);
                results.into_iter().zip(types).map(|(array, ty)| Value { elem: ty.elem, array }).collect()
            }
            Engine::Evaluator { program, settings } => {
                let tensors = arguments.into_iter().zip(signature.inputs()).map(|(argument, (_, ty))| {
                    let (bytes, shape) = argument.contents();
                    tensor(ty.elem, shape, bytes)
                });
                let tensors = tensors.collect::<Result<_, _>>()?;
                let results = raido_eval::run(program, &program.entries[index], tensors, settings)?;
                results.into_iter().map(|tensor| Value::from_tensor(&tensor)).collect::<Result<_, _>>()?
            }
        };
        Ok((results, start.elapsed()))
    }

    /// How many buffers native code has failed to free. They are reclaimed, but each is a bug in Raido.
    pub fn leaked_buffers(&self) -> usize {
        match &self.engine {
            Engine::Native { context, .. } => context.leaked_buffers(),
            Engine::Gpu(_) | Engine::Evaluator { .. } => 0,
        }
    }
}
