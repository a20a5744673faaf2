//! A program on a GPU: choosing the device, moving values there and back, and the parts that stay on the CPU.

#![allow(unsafe_code, reason = "kernels are launched, once their argument types have been checked")]

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use raido_device::{Api, Cells, Device, Executable, Host, Value as OnDevice};
use raido_ir::{Program, Type};
use raido_runtime::{Argument, Array, Failure, FailureKind};

use crate::{Error, Instance, Options, Settings, Value};

/// Which device a program for a GPU runs on, and how.
#[derive(Clone, Debug, Default)]
pub struct GpuSettings {
    /// A part of a name, or `#k` for the k-th from zero. By default the first GPU is taken.
    pub platform: Option<String>,
    pub device: Option<String>,
    /// By default those of the environment.
    pub lowering: Option<raido_device::Settings>,
}

impl GpuSettings {
    pub fn find_device(&self, api: Api) -> Result<Device, Error> {
        Ok(Device::find(api, self.platform.as_deref(), self.device.as_deref())?)
    }

    pub fn lowering(&self) -> Result<raido_device::Settings, Error> {
        Ok(self.lowering.clone().map_or_else(raido_device::Settings::from_environment, Ok)?)
    }
}

pub(crate) struct Gpu {
    executable: Executable,
    host: Cpu,
}

struct Cpu {
    /// The parts of the program that are no kernels, if there are any.
    parts: Option<Box<Instance>>,
    tuning: HashMap<String, i64>,
    /// What a part has failed with.
    error: Option<Error>,
}

impl Host for Cpu {
    fn call(&mut self, entry: usize, arguments: Vec<Argument>) -> raido_device::Result<Vec<Array>> {
        let parts = self.parts.as_mut().expect("a schedule that calls the CPU has entry points for it");
        // SAFETY: a schedule passes the types that its own entry point takes.
        match unsafe { parts.call_unchecked(entry, arguments) } {
            Ok((results, _)) => Ok(results.into_iter().map(|value| value.array).collect()),
            Err(error) => {
                let message = self.error.insert(error).to_string();
                Err(Failure { kind: FailureKind::Assertion, place: String::new(), message }.into())
            }
        }
    }

    fn tunable(&self, name: &str) -> Option<i64> {
        self.tuning.get(name).copied()
    }
}

impl Gpu {
    /// The program has been optimised for a GPU.
    pub fn new(program: &Program, api: Api, settings: Settings) -> Result<Self, Error> {
        let executable = Executable::new(program, settings.gpu.find_device(api)?, &settings.gpu.lowering()?)?;
        let cpu = &executable.schedule().cpu;
        let tuning = settings.tuning.clone();
        // The machine with the GPU may not be the one that the program was compiled on.
        let compile = || Instance::fastest(cpu.clone(), &Options::from_environment()?, settings);
        let parts = (!cpu.entries.is_empty()).then(compile).transpose()?.map(Box::new);
        Ok(Self { executable, host: Cpu { parts, tuning, error: None } })
    }

    pub fn device(&self) -> Device {
        self.executable.device()
    }

    /// # Safety
    /// As for [`Executable::call`].
    pub unsafe fn call(
        &mut self,
        entry: usize,
        arguments: Vec<raido_device::Argument>,
    ) -> Result<Vec<OnDevice>, Error> {
        // SAFETY: the caller's promise.
        let outcome = unsafe { self.executable.call(entry, arguments, &mut self.host) };
        self.host.error.take().map_or(outcome.map_err(Error::from), Err)
    }

    /// Gives the results, and the time between the arguments' arrival on the device and the end of its work.
    ///
    /// # Safety
    /// The arguments have these types, which are the entry point's, and their booleans are zeros and ones.
    pub unsafe fn call_from_host(
        &mut self,
        entry: usize,
        arguments: &[Argument],
        types: impl Iterator<Item = Type>,
    ) -> Result<(Vec<Value>, Duration), Error> {
        let device = self.device();
        let send = |(argument, ty): (&Argument, Type)| {
            let (bytes, shape) = argument.contents();
            if !ty.is_array() {
                return Ok(raido_device::Argument::Borrowed(OnDevice::scalar(ty.elem, bytes)));
            }
            let is_donated = matches!(argument, Argument::Owned(_));
            let cells = match is_donated {
                true => Cells::from_bytes(device, bytes)?,
                // SAFETY: the bytes outlive the call, which only reads them and gives back none of them.
                false => unsafe { Cells::over(device, bytes.as_ptr().cast_mut(), bytes.len(), None) },
            };
            cells.upload()?;
            let value = OnDevice::dense(Arc::new(cells), ty.elem, shape);
            Ok(if is_donated {
                raido_device::Argument::Donated(value)
            } else {
                raido_device::Argument::Borrowed(value)
            })
        };
        let arguments = arguments.iter().zip(types).map(send).collect::<Result<_, Error>>()?;
        let start = Instant::now();
        // SAFETY: the caller's promise, and each array is the whole of its cells.
        let results = unsafe { self.call(entry, arguments) }?;
        device.synchronise()?;
        let took = start.elapsed();
        Ok((results.into_iter().map(receive).collect::<Result<_, _>>()?, took))
    }
}

fn receive(result: OnDevice) -> Result<Value, Error> {
    match result {
        OnDevice::Scalar(value) => Value::from_tensor(&value.into()),
        OnDevice::Array(view) => {
            let array = Array::build(view.elem.bytes(), view.layout.shape(), |bytes| view.cells.read(0, bytes))?;
            Ok(Value { elem: view.elem, array })
        }
    }
}
