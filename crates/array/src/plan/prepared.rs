//! Plans whose IR is given to them, and that their holder calls without a key.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex};

use raido_device::{Argument, Device, Layout, NoHost, Value, View};
use raido_ir::Program;
use raido_runtime::Span;
use rustc_hash::FxHashMap;

use super::key::Key;
use super::local::{Local, Tier};
use super::{Plan, account, internal};
use crate::lower::Signature;
use crate::storage::{Root, guard_all};
use crate::{Array, DType, Result};

/// Less work than this, in cells, has to be asked for twice before it is compiled. Its code serves one shape only,
/// which may never come again.
const COMPILED_AT_ONCE: usize = 1 << 26;

/// Beyond this many, plans that nothing else holds are forgotten.
const MOST_KEPT: usize = 256;

/// Plans by their text, so that a function which is recorded again, as each task of a cluster's is, finds its code.
/// Nothing waits for the lock, which the parent of a fork may have left taken.
static KEPT: LazyLock<Mutex<FxHashMap<String, Arc<Prepared>>>> = LazyLock::new(Mutex::default);

pub(crate) struct Prepared {
    plan: Arc<Plan>,
    may_compile: AtomicBool,
}

impl Prepared {
    pub fn new(program: Program, signature: Signature, work: usize) -> Result<Arc<Self>> {
        let text = format!("{:?} {program}", signature.results);
        if let Some(known) = KEPT.try_lock().ok().and_then(|kept| kept.get(&text).cloned()) {
            return Ok(known);
        }
        if cfg!(debug_assertions) {
            raido_ir::verify(&program).map_err(internal)?;
        }
        let plan = Arc::new(Plan::of(Key::default(), program, signature));
        let prepared = Arc::new(Self { plan, may_compile: (work >= COMPILED_AT_ONCE).into() });
        if let Ok(mut kept) = KEPT.try_lock() {
            if kept.len() >= MOST_KEPT {
                kept.retain(|_, known| Arc::strong_count(known) > 1);
            }
            kept.insert(text, prepared.clone());
        }
        Ok(prepared)
    }

    pub fn explain(&self) -> Result<String> {
        account(self.plan.program.clone())
    }

    /// # Safety
    /// The spans are valid for the program, and nothing writes them meanwhile.
    #[inline]
    pub unsafe fn call(&self, spans: &[Span], mut take: impl FnMut(Root)) -> Result<()> {
        Local::with(|local, mut tier| {
            if tier == Tier::Auto && !self.may_compile.load(Relaxed) {
                self.may_compile.store(true, Relaxed);
                tier = Tier::Interpret;
            }
            // SAFETY: the caller's promise.
            unsafe { self.plan.call(&mut local.context, tier, spans, None, |root, _| take(root)) }
        })
    }

    /// Runs it on arrays, each of which comes with the type that it is read as. The results live on `home`.
    ///
    /// # Safety
    /// The memory from each array's lowest cell to its highest is valid for the program.
    pub unsafe fn call_on(&self, home: Option<Device>, arrays: &[(&Array, DType)]) -> Result<Vec<Root>> {
        let claims = || arrays.iter().map(|&(array, _)| (array.root(), false));
        if let Some(device) = home
            && let Some(executable) = self.plan.lowered.on(device, || self.plan.program.clone())?
        {
            let _guards = guard_all(claims(), |root, right| root.lock_on(device, right))?;
            let argument = |&(array, dtype): &(&Array, DType)| {
                let (reach, parts) = (array.reach(), dtype.parts());
                let layout = Layout::row_major([(reach.len() * parts) as i64]);
                let layout = Layout { offset: (reach.start * parts) as i64, ..layout };
                // SAFETY: the root is guarded until the call has ended.
                let cells = unsafe { array.root().cells_on(device) };
                Argument::Borrowed(Value::Array(View { cells, elem: dtype.part(), layout }))
            };
            // SAFETY: the caller's promise, and the guards are held.
            let results = unsafe { executable.call(0, arrays.iter().map(argument), &mut NoHost) }?;
            let root = |(result, &(dtype, _))| match result {
                Value::Array(view) => Root::on_device(dtype, view.cells, None),
                Value::Scalar(_) => unreachable!("a plan gives arrays"),
            };
            return Ok(results.into_iter().zip(&self.plan.signature.results).map(root).collect());
        }
        let _guards = guard_all(claims(), Root::lock)?;
        let (spans, mut roots): (Vec<_>, _) = (arrays.iter().map(|(array, _)| array.cell_span()).collect(), Vec::new());
        // SAFETY: the caller's promise, and the guards are held.
        unsafe { self.call(&spans, |root| roots.push(root.moved_to(home))) }.map(|()| roots)
    }
}
