//! Futhark programs that are compiled at run time and called with arrays.

#![allow(unsafe_code, reason = "arrays are lent to native code, once their types have been checked")]

mod argument;
mod convert;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use raido_runtime::{Argument as Passed, Canceller};

pub use argument::Argument;

use crate::{
    Array, Device, Error, GpuSettings, Instance, Interface, Options, Settings, Source, SourceOptions, build,
    with_large_stack,
};

/// A compiled program, whose entry points take and give [`Array`]s.
///
/// It is compiled for the [default device](crate::array::default_device), and its results live there.
///
/// It may be shared between threads, whose calls take turns. For other options than the defaults, or to do
/// without a C compiler, convert an [`Instance`].
pub struct Program {
    interface: Interface,
    warnings: Vec<String>,
    device: Option<Device>,
    /// Kept apart, since a call holds the lock for as long as it runs.
    canceller: Option<Canceller>,
    instance: Mutex<Instance>,
}

/// Safe Rust must not be able to read or write out of bounds, whatever the program says.
fn checked() -> SourceOptions<'static> {
    SourceOptions { safe: true, ..SourceOptions::default() }
}

impl Program {
    /// Compiles the text of a Futhark program. Its imports are relative to the working directory, and
    /// `#[unsafe]` is ignored.
    pub fn compile(text: &str) -> Result<Self, Error> {
        Self::build(|| Source::from_text(text, &checked()))
    }

    /// Compiles a file, as [`Source::load`] reads it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::build(|| Source::load(path, &checked()))
    }

    fn build(source: impl FnOnce() -> Result<Source, Error> + Send) -> Result<Self, Error> {
        Self::from_source(&with_large_stack(source)?, raido_array::default_device()?)
    }

    /// Compiles a checked program for a device, or for the CPU.
    pub fn from_source(source: &Source, device: Option<Device>) -> Result<Self, Error> {
        let device = device.map(Device::properties);
        with_large_stack(|| {
            let options = Options { gpu: device.map(|device| device.api), ..Options::from_environment()? };
            let object = build(source.program.clone(), &options)?;
            let gpu = GpuSettings { device: device.map(|device| format!("#{}", device.number)), ..Default::default() };
            let instance = Instance::native(&object, Settings { gpu, ..Default::default() })?;
            Ok(Self { warnings: source.warnings.clone(), ..instance.into() })
        })
    }

    /// The entry points, and their types.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// The device that it runs on, unless that is the CPU.
    pub fn device(&self) -> Option<Device> {
        self.device
    }

    /// What stops a call on the CPU from another thread, or else the next one.
    pub fn canceller(&self) -> Option<Canceller> {
        self.canceller.clone()
    }

    /// The text of each of the compiler's warnings.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Calls an entry point. A tuple or a record, or an array of those, is one argument or result for each field.
    ///
    /// A contiguous array is read where it lies, and other threads' writes to it wait meanwhile. No array that
    /// the caller can still see is changed: see [`Argument`] for parameters that are consumed.
    pub fn call(&self, entry: &str, arguments: impl IntoIterator<Item: Into<Argument>>) -> Result<Vec<Array>, Error> {
        let (index, signature) = self.interface.find(entry)?;
        let arguments: Vec<Argument> = arguments.into_iter().map(Into::into).collect();
        let inputs: Vec<_> = signature.inputs().collect();
        if arguments.len() != inputs.len() {
            return Err(argument::wrong_count(signature, arguments.len()));
        }
        if let Some(device) = self.device {
            let mut arrays = Vec::new();
            for (argument, (name, ty)) in arguments.into_iter().zip(&inputs) {
                arrays.push((name.as_str(), argument.into_array(name, *ty)?));
            }
            let results = Array::with_device_arguments(device, arrays, |arguments| {
                let mut instance = self.instance.lock().unwrap_or_else(PoisonError::into_inner);
                // SAFETY: there is an argument of each input's type, and they are guarded.
                unsafe { instance.gpu().expect("the instance has a device").call(index, arguments) }
            })??;
            return results.into_iter().map(|result| Ok(Array::from_device_value(device, result)?)).collect();
        }
        let (mut donated, mut lent) = (Vec::new(), Vec::new());
        for ((argument, (name, ty)), consumed) in arguments.into_iter().zip(&inputs).zip(signature.consumes()) {
            let array = argument.into_array(name, *ty)?;
            donated.push(if consumed {
                Some(array.into_runtime().map_err(|cause| cause.within(name))?)
            } else {
                lent.push((name.as_str(), array));
                None
            });
        }
        let results = Array::with_bytes_of_all(&lent, |loans| {
            let mut loans = loans.iter().zip(&lent).map(|(bytes, (_, array))| Passed::Lent(bytes, array.shape()));
            let passed = donated.into_iter().filter_map(|array| array.map(Passed::Owned).or_else(|| loans.next()));
            let mut instance = self.instance.lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: there is an argument of each input's type, and an array's booleans are zeros and ones.
            unsafe { instance.call_unchecked(index, passed.collect()) }
        })??;
        raido_array::with_device(None, || results.0.into_iter().map(Array::try_from).collect())
    }
}

impl From<Instance> for Program {
    fn from(instance: Instance) -> Self {
        Self {
            interface: instance.interface().clone(),
            warnings: Vec::new(),
            device: instance.device(),
            canceller: instance.canceller(),
            instance: Mutex::new(instance),
        }
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Program").field("interface", &self.interface).finish_non_exhaustive()
    }
}
