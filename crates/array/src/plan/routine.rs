//! Programs that another front end has built, compiled as plans are and run in place on the cells of arrays.

use std::ops::Range;
use std::sync::Arc;

use raido_codegen::LoopReport;
use raido_device::{Cells, Device};
use raido_ir::Program;
use raido_runtime::{Compiler, Failure, Provenance, Span, listing};

use super::compiled::{self, Compiled};
use super::local::{Local, allocate};
use crate::error::refuse;
use crate::graph::Kind;
use crate::layout::{Layout, checked_size, copied};
use crate::storage::{Right, Root, guard_all};
use crate::{Array, DType, Error, ErrorKind, Result};

/// Native code whose one entry point borrows arrays of one axis, and returns nothing.
#[doc(hidden)]
pub struct Routine {
    compiled: Compiled,
    /// Its C, which follows the runtime's header.
    pub source: String,
    /// A line for each loop that is left after optimising: how it is threaded and vectorised.
    pub loops: String,
}

impl Routine {
    /// Waits for the C compiler, whose errors and those of the cache are of the kind `File`. It needs a large stack.
    pub fn compile(mut program: Program, origin: &str) -> Result<Self> {
        let generated = compiled::translate(&mut program)?;
        let source = generated.units.concat();
        if std::env::var_os("RAIDO_DUMP").is_some_and(|value| !value.is_empty() && value != "0") {
            eprintln!("{}", listing(origin, &source));
        }
        let code = Compiler::from_environment()
            .and_then(|compiler| compiler.build_cached(Provenance { origin, units: &generated.units }))
            .map_err(|cause| Error::new(ErrorKind::File, cause.to_string()))?;
        let line = |report: &LoopReport| {
            let place = report.origins.first().map(|&origin| format!(" at line {}", program[origin].line));
            let (indent, place) = ("  ".repeat(report.depth), place.unwrap_or_default());
            let vectors =
                if report.vectors == report.threads { String::new() } else { format!("; {}", report.vectors) };
            format!("{indent}loop{place}: {}{vectors}\n", report.threads)
        };
        // SAFETY: the code was built from what `translate` gave.
        let compiled = unsafe { Compiled::load(&code) }?;
        Ok(Self { compiled, source, loops: generated.loops.iter().map(line).collect() })
    }

    /// Runs it on this thread's context. The inner error is the program's own.
    ///
    /// # Safety
    /// The spans are valid and have the entry point's types, and nothing else uses those that it writes.
    #[inline]
    pub unsafe fn call(&self, spans: &[Span]) -> Result<Result<(), Failure>> {
        Local::with(|local, _| {
            // SAFETY: the caller's promise.
            Ok(unsafe { local.context.call_in_place(self.compiled.entry, [spans, &[]], &[], |_, _| ()) })
        })
    }

    /// Runs `work` under the guards of several arrays, each of which comes with whether it is to be written.
    #[inline]
    pub fn guarding<'a, R>(arrays: impl Iterator<Item = (&'a Array, bool)>, work: impl FnOnce() -> R) -> Result<R> {
        let _guards = guard_all(arrays.map(|(array, writes)| (array.root(), writes)), Root::lock)?;
        Ok(work())
    }
}

/// What the host of a [`Routine`] needs of its operands.
#[doc(hidden)]
impl Array {
    /// An array whose cells and mask are yet to be written, and must not be read before.
    pub fn unwritten(dtype: DType, shape: &[usize], is_masked: bool, home: Option<Device>) -> Result<Self> {
        let length = checked_size(shape)?;
        if let (Some(device), Some(bytes)) = (home, length.checked_mul(dtype.bytes())) {
            let blank = |bytes| Arc::new(Cells::blank(device, bytes));
            let root = Root::on_device(dtype, blank(bytes), is_masked.then(|| blank(length)));
            return Ok(Self::of_root(root, copied(shape)));
        }
        let cells = allocate(length.checked_mul(dtype.bytes()))?;
        let mask = is_masked.then(|| allocate(Some(length))).transpose()?;
        Ok(Self::of_root(Root::new(dtype, length, cells, mask), copied(shape)))
    }

    /// The memory from a strided array's lowest cell to its highest, which is for use under its guard.
    #[inline]
    pub fn cell_span(&self) -> Span {
        let (whole, reach, parts) = (self.root().values(), self.reach(), self.dtype().parts());
        let cells = whole.cells.wrapping_add(reach.start * parts * whole.cell_bytes);
        Span { cells, length: reach.len() * parts, ..whole }
    }

    /// The same for its mask.
    pub fn mask_span(&self) -> Result<Span> {
        let (Some(whole), reach) = (self.root().mask(), self.reach()) else {
            refuse!(Internal, "a fault in Raido: a kernel expects a mask that the array lacks");
        };
        Ok(Span { cells: whole.cells.wrapping_add(reach.start), length: reach.len(), ..whole })
    }

    /// Gives its storage a clear mask, if that has none.
    pub fn make_mask(&self) -> Result<()> {
        let _guard = self.root().lock(Right::Write)?;
        self.root().ensure_mask().map(drop)
    }

    /// Whether the two may have a cell in common. Of views of one root, only their extremes are compared.
    #[inline]
    pub fn may_overlap(&self, other: &Self) -> bool {
        if !std::ptr::eq(self.root(), other.root()) {
            return self.shares_storage(other);
        }
        let (ours, theirs) = (self.reach(), other.reach());
        ours.start < theirs.end && theirs.start < ours.end
    }

    /// Whether every index is known to name the same cell in both.
    pub fn is_same_view(&self, other: &Self) -> bool {
        let is_same_root = std::ptr::eq(self.root(), other.root());
        let is_same_layout = self.layout().is_some() && self.layout() == other.layout();
        std::ptr::eq(&*self.term, &*other.term) || (is_same_root && is_same_layout && self.shape() == other.shape())
    }

    /// Whether two indices may name one cell.
    pub fn may_repeat_cells(&self) -> bool {
        !self.layout().is_some_and(|layout| layout.is_distinct(self.shape()))
    }

    /// Takes from `edited`, which began as a copy of it, the cells whose bits or masks differ.
    ///
    /// The others are not written, so that they neither lose precision through a converting view nor undo a change
    /// to a cell that the view shows twice.
    pub fn take_changes(&self, edited: &Self) -> Result<()> {
        let (present, size) = (self.copy()?, self.dtype().bytes());
        let changed = Self::build::<bool>(self.shape(), |changed| {
            present.with_bytes(|old, old_mask| {
                edited.with_bytes(|new, new_mask| {
                    let is_masked = |mask: Option<&[bool]>, at: usize| mask.is_some_and(|mask| mask[at]);
                    for (at, (old, new)) in old.chunks_exact(size).zip(new.chunks_exact(size)).enumerate() {
                        changed[at] = old != new || is_masked(old_mask, at) != is_masked(new_mask, at);
                    }
                })
            })?
        })?;
        self.select(&changed)?.assign(edited.select(&changed)?)
    }

    fn layout(&self) -> Option<&Layout> {
        if let Kind::Stored(_, layout) = &self.term.kind { Some(layout) } else { None }
    }

    /// The positions in its root between which its cells lie.
    #[inline]
    pub(crate) fn reach(&self) -> Range<usize> {
        match self.layout() {
            _ if self.is_empty() => 0..0,
            Some(layout) => {
                let [lowest, highest] = layout.reach(self.shape());
                lowest as usize..highest as usize + 1
            }
            None => 0..self.root().length,
        }
    }
}
