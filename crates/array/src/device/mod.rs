//! Arrays on a GPU: where each one lives, where new ones go, and moving them.
//!
//! An array's *home* is a device or, as `None`, the CPU. An operation runs at its operands' home, and a device
//! wins over the CPU. One without stored operands runs on the default device.

mod call;
mod share;

use std::cell::Cell;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock};

use raido_device::Device;
use rustc_hash::FxHashSet;

use crate::graph::{Kind, Node, Term};
use crate::storage::{innermost_loan, loans};
use crate::{Array, Error, ErrorKind, Expr, Result};

pub(crate) use call::{Lowered, StandardProgram};
pub use share::DeviceMemory;

const UNUSED: u8 = 0;
const USED: u8 = 1;
const UNKNOWN: u8 = 2;

/// Whether any array can be on a device. Until one can, the CPU's operations pay for this one load.
static USE: AtomicU8 = AtomicU8::new(UNKNOWN);

/// The process's default, once it has been set or read from the environment.
static DEFAULT: RwLock<Option<Result<Option<Device>>>> = RwLock::new(None);

thread_local! {
    /// This thread's default, and how many arrays it had lent when that was set.
    static CHOSEN: Cell<Option<(Option<Device>, usize)>> = const { Cell::new(None) };
}

/// Whether any array can be on a device yet. Until then the default device is the CPU.
#[inline]
pub fn are_in_use() -> bool {
    #[cold]
    fn settle() -> bool {
        if USE.load(Relaxed) == UNKNOWN {
            let state = if name_in_environment() == "cpu" { UNUSED } else { USED };
            _ = USE.compare_exchange(UNKNOWN, state, Relaxed, Relaxed);
        }
        USE.load(Relaxed) == USED
    }
    USE.load(Relaxed) != UNUSED && settle()
}

#[inline]
pub(crate) fn note_use() {
    if USE.load(Relaxed) != USED {
        USE.store(USED, Relaxed);
    }
}

fn name_in_environment() -> String {
    let name = std::env::var_os("RAIDO_DEVICE").filter(|name| !name.is_empty());
    name.map_or_else(|| "cpu".to_owned(), |name| name.to_string_lossy().into_owned())
}

/// `None` for `cpu`, and otherwise `cuda` or `opencl`, perhaps with a number as in `cuda:1`.
/// If there is no such device, the error says what is missing.
pub fn device_named(name: &str) -> Result<Option<Device>> {
    Ok((name != "cpu").then(|| Device::named(name)).transpose()?)
}

/// Where arrays that are made from no others go: at first the device that `RAIDO_DEVICE` names, or the CPU.
pub fn default_device() -> Result<Option<Device>> {
    if let Some((device, _)) = CHOSEN.get() {
        return Ok(device);
    }
    if let Some(default) = &*DEFAULT.read().unwrap_or_else(PoisonError::into_inner) {
        return default.clone();
    }
    let named = device_named(&name_in_environment()).map_err(|cause| cause.within("RAIDO_DEVICE"));
    DEFAULT.write().unwrap_or_else(PoisonError::into_inner).get_or_insert(named).clone()
}

/// Sets the default device of every thread. `None` is the CPU.
pub fn set_default_device(device: Option<Device>) {
    device.inspect(|_| note_use());
    *DEFAULT.write().unwrap_or_else(PoisonError::into_inner) = Some(Ok(device));
}

/// Sets this thread's default device while `work` runs.
pub fn with_device<R>(device: Option<Device>, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<(Option<Device>, usize)>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CHOSEN.set(self.0);
        }
    }
    device.inspect(|_| note_use());
    let _restore = Restore(CHOSEN.replace(Some((device, loans()))));
    work()
}

/// The home of an array that is made now from no others. While cells are lent to the host, it is taken to be made
/// from those: the results of operations that the host does thus follow their operands.
pub(crate) fn new_home() -> Result<Option<Device>> {
    let earlier_loans = CHOSEN.get().map_or(0, |(_, loans)| loans);
    if loans() > earlier_loans { Ok(innermost_loan()) } else { default_device() }
}

/// Runs work whose new arrays belong with these terms.
#[inline]
pub(crate) fn beside<'a, R>(terms: impl IntoIterator<Item = &'a Term>, work: impl FnOnce() -> R) -> R {
    match are_in_use().then(|| home_of(terms)).flatten() {
        Some(home) => with_device(home, work),
        None => work(),
    }
}

/// The home of the terms' stored arrays, unless there are none.
fn home_of<'a>(terms: impl IntoIterator<Item = &'a Term>) -> Option<Option<Device>> {
    fn visit(term: &Term, seen: &mut FxHashSet<*const Node>, home: &mut Option<Option<Device>>) {
        match &term.kind {
            _ if home.flatten().is_some() => {}
            Kind::Stored(root, _) => *home = Some(root.device()),
            kind if seen.insert(Arc::as_ptr(term)) => kind.for_each_operand(|operand| visit(operand, seen, home)),
            _ => {}
        }
    }
    let (mut seen, mut home) = (FxHashSet::default(), None);
    terms.into_iter().for_each(|term| visit(term, &mut seen, &mut home));
    home
}

impl Expr {
    /// The device that it would be evaluated on, unless that is the CPU.
    #[inline]
    pub fn device(&self) -> Option<Device> {
        let term = self.0.as_ref().ok().filter(|_| are_in_use())?;
        home_of([term]).unwrap_or_else(|| new_home().ok()?)
    }

    /// Evaluates it, and gives the result on a device, or with `None` on the CPU.
    pub fn to_device(&self, device: Option<Device>) -> Result<Array> {
        with_device(device, || self.eval())?.to_device(device)
    }
}

impl Array {
    /// The device that it lives on, unless that is the CPU.
    pub fn device(&self) -> Option<Device> {
        self.root().device()
    }

    /// Itself if it lives there, and otherwise a copy on a device, or with `None` on the CPU.
    ///
    /// Operations on an array on a device are queued there, and give arrays there. Reading its cells waits for them.
    pub fn to_device(&self, device: Option<Device>) -> Result<Self> {
        if self.device() == device {
            return Ok(self.clone());
        }
        let copy = self.with_bytes(|bytes, mask| {
            with_device(device, || {
                let copy = Self::build_bytes(self.dtype(), self.shape(), |cells| {
                    cells.copy_from_slice(bytes);
                    Ok(())
                })?;
                mask.map_or(Ok(()), |mask| copy.root().set_mask(mask)).map(|()| copy)
            })
        })??;
        copy.root().upload().map(|()| copy)
    }
}

impl From<raido_device::Error> for Error {
    fn from(error: raido_device::Error) -> Self {
        use raido_device::Error::*;
        let kind = match error {
            // An expression has no source text, and so no place.
            Failed(failure) => return raido_runtime::Failure { place: String::new(), ..failure }.into(),
            OutOfMemory { .. } => ErrorKind::Memory,
            Setting(_) => ErrorKind::Value,
            Rejected(_) => ErrorKind::Internal,
            Missing(_) | Forked | Driver(_) => ErrorKind::Device,
        };
        Self::new(kind, error.to_string())
    }
}
