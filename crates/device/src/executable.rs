//! A program that has been lowered for one device, and whose kernels are built as they are first launched.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, OnceLock};

use raido_eval::lifetimes::Plan;
use raido_gpu::{Dialect, Schedule, Step, Variant};
use raido_ir::{ConstantId, FunctionId, Op, Program, Type};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::device::Kernel;
use crate::execute::Replays;
use crate::{Api, Cells, Device, Error, Result, Settings, Value, lock};

pub enum Argument {
    /// Only read.
    Borrowed(Value),
    /// The call may update it in place. It may be passed once more as borrowed, if a cell of it is read only by
    /// the iteration that then writes it.
    Donated(Value),
}

/// What a call asks of whoever makes it.
pub trait Host {
    /// Calls an entry point of [`Schedule::cpu`].
    fn call(&mut self, entry: usize, arguments: Vec<raido_runtime::Argument>) -> Result<Vec<raido_runtime::Array>>;

    /// The value of a tuning parameter, if it is set.
    fn tunable(&self, _name: &str) -> Option<i64> {
        None
    }

    /// Polled between launches. A kernel that has started runs to its end.
    fn is_cancelled(&self) -> bool {
        false
    }
}

/// The host of a program that has no parts on the CPU.
pub struct NoHost;

impl Host for NoHost {
    fn call(&mut self, _: usize, _: Vec<raido_runtime::Argument>) -> Result<Vec<raido_runtime::Array>> {
        Err(Error::Missing("a part of the program has to run on the CPU, which this caller does not offer".into()))
    }
}

pub struct Executable {
    pub(crate) device: Device,
    pub(crate) settings: Settings,
    pub(crate) schedule: Schedule,
    /// Whether a part on the CPU may change its arguments in place.
    pub(crate) cpu_stores: bool,
    pub(crate) replays: Option<Replays>,
    functions: Vec<Prepared>,
    constants: Vec<OnceLock<Arc<Cells>>>,
    /// The dense copies that it has needed, by type and fastest axis.
    copies: Mutex<FxHashMap<(Type, usize), Arc<Self>>>,
}

/// What is kept for a function of the host program: its plan, or if it is a launch its built variants.
#[derive(Default)]
struct Prepared {
    plan: OnceLock<Plan>,
    variants: Variants,
}

/// A list that only grows, so that finding a variant takes no lock.
type Variants = OnceLock<Box<Built>>;

struct Built {
    variant: Variant,
    kernel: Arc<Kernel>,
    others: Variants,
}

impl Executable {
    /// Lowers a program that has no derivatives left.
    pub fn new(program: &Program, device: Device, settings: &Settings) -> Result<Self> {
        let options = settings.options(device.properties().api, Some(device))?;
        let mut schedule = raido_gpu::lower(program, &options);
        // The library is large, and so is loaded only for a program that would use it.
        if schedule.steps.iter().any(|step| matches!(step, Some(Step::MatrixProduct)))
            && !device.driver()?.has_library()?
        {
            schedule = raido_gpu::lower(program, &raido_gpu::Options { library: false, ..options });
        }
        let stores = |op: &Op| matches!(op, Op::Store { .. } | Op::CallC { .. });
        Ok(Self {
            device,
            cpu_stores: schedule.cpu.functions.iter().any(|function| function.body.contains(stores)),
            replays: Replays::of(&schedule).filter(|_| !settings.trace),
            settings: settings.clone(),
            functions: schedule.host.functions.iter().map(|_| Prepared::default()).collect(),
            constants: schedule.host.constants.iter().map(|_| OnceLock::new()).collect(),
            copies: Mutex::default(),
            schedule,
        })
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    #[inline]
    pub(crate) fn plan(&self, function: FunctionId) -> &Plan {
        self.functions[function.index()].plan.get_or_init(|| Plan::of(&self.schedule.host[function]))
    }

    pub(crate) fn constant(&self, id: ConstantId) -> Result<Arc<Cells>> {
        let slot = &self.constants[id.index()];
        if let Some(cells) = slot.get() {
            return Ok(cells.clone());
        }
        let cells = Cells::from_bytes(self.device, self.schedule.host[id].bytes())?;
        Ok(slot.get_or_init(|| Arc::new(cells)).clone())
    }

    /// A variant of the kernel that `function` stands for.
    #[inline]
    pub(crate) fn built(
        &self,
        function: FunctionId,
        kernel: &raido_gpu::Kernel,
        variant: Variant,
    ) -> Result<&Arc<Kernel>> {
        let mut list = &self.functions[function.index()].variants;
        loop {
            let built = match list.get() {
                Some(built) => built,
                None => self.build(kernel, variant).map(|built| list.get_or_init(|| built))?,
            };
            if built.variant == variant {
                return Ok(&built.kernel);
            }
            list = &built.others;
        }
    }

    #[cold]
    fn build(&self, kernel: &raido_gpu::Kernel, variant: Variant) -> Result<Box<Built>> {
        let source = kernel.source(self.device.properties().api.into(), variant);
        let mut whereabouts = "RAIDO_GPU_DUMP names a folder for its text".to_owned();
        if let Some(folder) = &self.settings.dump {
            let stem = folder.join(format!("{:016x}", FxBuildHasher.hash_one(&source)));
            whereabouts = format!("its text is in {}.*", stem.display());
            for (dialect, extension) in [(Dialect::Cuda, "cu"), (Dialect::OpenCl, "cl")] {
                let text = kernel.source(dialect, variant);
                let written =
                    std::fs::create_dir_all(folder).and_then(|()| std::fs::write(stem.with_extension(extension), text));
                written.map_err(|cause| {
                    Error::Setting(format!("cannot write a kernel to {}: {cause}", folder.display()))
                })?;
            }
        }
        let options = &self.settings.compiler_options;
        let built = self.device.build(&source, options).map_err(|error| match error {
            Error::Rejected(log) if !options.is_empty() => Error::Setting(format!(
                "the GPU's compiler rejects a kernel under the options `{}`: {log}",
                options.join(" ")
            )),
            Error::Rejected(log) => Error::Rejected(format!("{} ({whereabouts})\n{log}", kernel.strategy)),
            other => other,
        })?;
        Ok(Box::new(Built { variant, kernel: Arc::new(built), others: OnceLock::new() }))
    }

    /// The program that copies a view of type `ty` whose cells lie closest along `fastest`.
    pub(crate) fn dense_copy(&self, ty: Type, fastest: usize) -> Result<Arc<Self>> {
        let mut copies = lock(&self.copies);
        if let Some(copy) = copies.get(&(ty, fastest)) {
            return Ok(copy.clone());
        }
        let copy = Arc::new(Self::new(&raido_gpu::dense_copy(ty, fastest), self.device, &self.settings)?);
        Ok(copies.entry((ty, fastest)).or_insert(copy).clone())
    }
}

impl From<Api> for Dialect {
    fn from(api: Api) -> Self {
        match api {
            Api::Cuda => Self::Cuda,
            Api::OpenCl => Self::OpenCl,
        }
    }
}
