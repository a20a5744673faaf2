//! Lowers programs for the devices that they are wanted on, and passes arrays to them.

#![allow(unsafe_code, reason = "programs are called on the cells of guarded roots")]

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use raido_device::{Argument, Cells, Device, Executable, Layout, NoHost, Settings, Value, View};
use raido_ir::Program;

use crate::array::check_present;
use crate::graph::Kind;
use crate::storage::{Right, Root};
use crate::{Array, DType, Error, ErrorKind, Result};

/// One program, for each device that has wanted it.
#[derive(Default)]
pub(crate) struct Lowered(Mutex<Vec<(Device, Option<Arc<Executable>>)>>);

impl Lowered {
    /// Whether a device has wanted it. It does not wait for one that is lowering it now.
    pub fn is_used(&self) -> bool {
        !self.0.try_lock().is_ok_and(|known| known.is_empty())
    }

    /// `None` if the program is better run on the CPU, because some of its loops would be.
    pub fn on(&self, device: Device, program: impl FnOnce() -> Program) -> Result<Option<Arc<Executable>>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, executable)) = known.iter().find(|(known, _)| *known == device) {
            return Ok(executable.clone());
        }
        let mut program = program();
        raido_opt::optimise(&mut program, &raido_opt::Options { for_cpu: false, ..Default::default() })
            .map_err(|fault| Error::new(ErrorKind::Internal, format!("a fault in Raido: {fault}")))?;
        static SETTINGS: OnceLock<raido_device::Result<Settings>> = OnceLock::new();
        let settings = SETTINGS.get_or_init(Settings::from_environment).clone()?;
        let executable = Some(Executable::new(&program, device, &settings)?).filter(suits_device).map(Arc::new);
        known.push((device, executable.clone()));
        Ok(executable)
    }
}

fn suits_device(executable: &Executable) -> bool {
    let schedule = executable.schedule();
    schedule.cpu.entries.is_empty() && (!schedule.loops || schedule.kernels().next().is_some())
}

/// A program of the engine's own for each type of cell, which takes and gives unmasked real arrays.
pub(crate) struct StandardProgram {
    make: fn(DType) -> Program,
    lowered: [OnceLock<Lowered>; DType::ALL.len()],
}

impl StandardProgram {
    pub const fn new(make: fn(DType) -> Program) -> Self {
        Self { make, lowered: [const { OnceLock::new() }; DType::ALL.len()] }
    }

    /// # Safety
    /// The arrays have the types and shapes that the program for the first one's type expects.
    pub unsafe fn call(&self, device: Device, arrays: &[&Array]) -> Result<Vec<Array>> {
        let dtype = arrays[0].dtype();
        let executable =
            self.lowered[dtype as usize].get_or_init(Lowered::default).on(device, || (self.make)(dtype))?;
        let executable =
            executable.ok_or_else(|| Error::new(ErrorKind::Internal, "a GPU's own program needs the CPU"))?;
        let arrays = arrays.iter().map(|&array| ("an operand", array.clone())).collect();
        // SAFETY: the caller's promise, and the arrays are guarded.
        let call = |arguments| unsafe { executable.call(0, arguments, &mut NoHost) };
        let results = Array::with_device_arguments(device, arrays, call)??;
        results.into_iter().map(|result| Array::from_device_value(device, result)).collect()
    }
}

impl Array {
    /// Lends real arrays to a call on a device. Each comes with a name for the error of a masked cell.
    ///
    /// One without axes becomes a scalar, and one that shares its cells with nothing else is donated.
    /// The arguments are valid only within `call`.
    #[doc(hidden)]
    pub fn with_device_arguments<R>(
        device: Device,
        arrays: Vec<(&str, Self)>,
        call: impl FnOnce(Vec<Argument>) -> R,
    ) -> Result<R> {
        let mut ready = Vec::new();
        for (name, array) in arrays {
            let array = if array.strides().is_some() { array } else { array.copy()? };
            if array.has_mask() {
                array.with_bytes(|_, mask| check_present(mask))?.map_err(|cause| cause.within(name))?;
            }
            let scalar = || array.with_bytes(|bytes, _| Value::scalar(array.dtype().part(), bytes));
            ready.push(((array.rank() == 0).then(scalar).transpose()?, array));
        }
        let mut roots: Vec<&Root> = ready.iter().map(|(_, array)| array.root()).collect();
        roots.sort_by_key(|&root| std::ptr::from_ref(root));
        roots.dedup_by_key(|root| std::ptr::from_ref(*root));
        let _guards = roots.iter().map(|root| root.lock_on(device, Right::Read)).collect::<Result<Vec<_>>>()?;
        let argument = |(scalar, array): &(Option<Value>, Self)| {
            let Kind::Stored(root, layout) = &array.term.kind else { unreachable!("the array has strides") };
            let extents = array.shape().iter().map(|&extent| extent as i64).collect();
            let layout = Layout { offset: layout.offset, extents, strides: layout.strides.iter().copied().collect() };
            // SAFETY: the root is guarded until the call has ended.
            let cells = unsafe { root.cells_on(device) };
            let view = Value::Array(View { cells, elem: root.dtype.part(), layout });
            let is_alone = Arc::strong_count(&array.term) == 1 && Arc::strong_count(root) == 1;
            let pass = if is_alone && root.device() == Some(device) { Argument::Donated } else { Argument::Borrowed };
            pass(scalar.clone().unwrap_or(view))
        };
        Ok(call(ready.iter().map(argument).collect()))
    }

    /// Takes over a result of a call on a device.
    #[doc(hidden)]
    pub fn from_device_value(device: Device, value: Value) -> Result<Self> {
        let (elem, shape, cells) = match value {
            Value::Array(View { cells, elem, layout }) => (elem, layout.shape(), cells),
            Value::Scalar(value) => {
                let cells = Cells::from_bytes(device, &value.bits().to_le_bytes()[..value.ty().bytes()])?;
                (value.ty(), Vec::new(), Arc::new(cells))
            }
        };
        crate::layout::checked_size(&shape)?;
        Ok(Self::of_root(Root::on_device(elem.into(), cells, None), shape.into()))
    }
}
