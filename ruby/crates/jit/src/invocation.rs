//! One call of a kernel: prepares its arrays, passes them under their guards, and writes copies back.

use std::ffi::{c_char, c_int};

use magnus::Value;
use magnus::value::ReprValue;
use raido::array::{Region, Routine};
use raido::{Array, Device};
use raido_kernel::{Capture, CaptureId, Entry, Output, Parameter, Printer, Span, UNKNOWN_LENGTH, Word};
use raido_ruby_base::{Result, protect, run};
use raido_runtime::Failure;
use smallvec::SmallVec;

use crate::captures::{Captures, Held, leader};
use crate::error::{failure_error, unsupported};
use crate::extent::Extent;
use crate::plan::{Plan, UNBOUNDED};

pub struct Invocation {
    pub captures: Captures,
    /// The axes of the loop.
    pub extents: SmallVec<[Extent; 4]>,
}

impl Invocation {
    /// Checks what a plan would write, and changes the arrays as that requires. Says whether any has changed,
    /// since they then need another plan.
    #[inline]
    pub fn adapt_to(&mut self, plan: &Plan) -> Result<bool> {
        let captures = &self.captures;
        let mut snapshots = SmallVec::<[CaptureId; 4]>::new();
        for (id, target) in captures.arrays().filter(|&(id, _)| self.writes(plan, id)) {
            target.check_writable(|| captures.name(id))?;
            let is_another = |other: CaptureId| other != id && leader(&captures.signature, other) == other;
            for (other, operand) in captures.arrays().filter(|&(other, _)| is_another(other)) {
                if self.is_elementwise() {
                    if !self.writes(plan, other) && operand.array.may_overlap(&target.array) {
                        snapshots.push(other);
                    }
                } else if (target.is_copy() || operand.is_copy()) && operand.view().may_overlap(target.view()) {
                    let (target, other) = (captures.name(id), captures.name(other));
                    unsupported!(
                        "the array {target} is written and shares storage with the array {other}, but one is a view \
                         that is reached through a copy: neither would see the other's writes"
                    );
                }
            }
        }
        let mut has_changed = !snapshots.is_empty();
        for span in &plan.kernel.spans {
            if let &Span::Mask(id) = span
                && !captures.operand(id).array.has_mask()
            {
                captures.operand(id).array.make_mask()?;
                has_changed = true;
            }
        }
        snapshots.sort_unstable();
        snapshots.dedup();
        for id in snapshots {
            if let Held::Cells(operand) = &mut self.captures.held[id] {
                operand.detach()?;
            }
        }
        Ok(has_changed)
    }

    fn is_elementwise(&self) -> bool {
        matches!(self.captures.signature.entry, Entry::Each { .. } | Entry::Map { .. })
    }

    #[inline]
    fn writes(&self, plan: &Plan, id: CaptureId) -> bool {
        let signature = &self.captures.signature;
        match (signature.captures.get(id), &signature.entry) {
            (Some(Capture::Generator), _) => true,
            (None, Entry::Function { prototype, .. }) => {
                matches!(
                    prototype.parameters[id - signature.captures.len()],
                    Parameter::Pointer { is_const: false, .. }
                )
            }
            _ => plan.kernel.written.iter().any(|&written| leader(signature, written) == id),
        }
    }

    #[inline]
    pub fn cost(&self, plan: &Plan) -> usize {
        let Some(inner_loops) = &plan.kernel.inner_loops else { return UNBOUNDED };
        let passes = inner_loops.most_passes(|word| self.word(word).cast_signed()).max(1);
        plan.cost_of(self.extents.iter().map(|extent| extent.count).chain([passes]))
    }

    /// Runs the plan, and gives the array of `shape` that it has made, if it makes one.
    #[inline]
    pub fn run(&self, plan: &Plan, shape: &[usize], cost: usize) -> Result<Option<Array>> {
        let device = self.device();
        let allocate = |output: Output| Array::unwritten(output.dtype, shape, output.is_masked, device);
        let output = plan.kernel.output.map(allocate).transpose()?;
        // After an interrupt Ruby is left alone, so copies are then not written back.
        let outcome = match device.map(|device| self.run_on(device, plan, output.as_ref())).transpose()?.flatten() {
            Some(outcome) => outcome,
            None => self.run_here(plan, output.as_ref(), cost)?,
        };
        for (id, operand) in self.captures.arrays().filter(|(_, operand)| operand.is_copy()) {
            if self.writes(plan, id) {
                operand.write_back()?;
            }
        }
        outcome.map(|()| output).map_err(|failure| failure_error(&failure))
    }

    /// A loop follows its arrays, among which a device wins over the CPU.
    #[inline]
    fn device(&self) -> Option<Device> {
        let has_loop = !matches!(self.captures.signature.entry, Entry::Function { .. });
        self.captures.arrays().find_map(|(_, operand)| operand.array.device()).filter(|_| has_loop)
    }

    /// `None` if the kernel needs the CPU.
    fn run_on(&self, device: Device, plan: &Plan, output: Option<&Array>) -> Result<Option<Result<(), Failure>>> {
        let region = |&span: &Span| match span {
            Span::Cells(id) | Span::Mask(id) => {
                let is_written = self.writes(plan, leader(&self.captures.signature, id));
                Some(Region { array: &self.captures.operand(id).array, is_mask: span == Span::Mask(id), is_written })
            }
            Span::Output | Span::OutputMask => {
                Some(Region { array: output?, is_mask: span == Span::OutputMask, is_written: true })
            }
            Span::Pointee(_) => None,
        };
        let Some(regions) = plan.kernel.spans.iter().map(region).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let mut words: Vec<u64> = plan.kernel.words.iter().map(|&word| self.word(word)).collect();
        // SAFETY: the plan has these arrays' signature, and says which it writes.
        run(UNBOUNDED, || unsafe { plan.on_devices.call(device, &plan.kernel.program, &mut words, &regions) })
    }

    #[inline]
    fn run_here(&self, plan: &Plan, output: Option<&Array>, cost: usize) -> Result<Result<(), Failure>> {
        let routine = plan.routine()?;
        if plan.prints {
            flush_standard_output()?;
        }
        let claims = self.captures.arrays().map(|(id, operand)| (&operand.array, self.writes(plan, id)));
        let claims = claims.chain(output.map(|output| (output, true)));
        run(cost, || Routine::guarding(claims, || self.call(plan, routine, output))?)
    }

    /// The guards of all its arrays are held.
    #[inline]
    fn call(
        &self,
        plan: &Plan,
        routine: &Routine,
        output: Option<&Array>,
    ) -> raido::array::Result<Result<(), Failure>> {
        let mut words = SmallVec::<[u64; 32]>::new();
        plan.kernel.words.iter().for_each(|&word| words.push(self.word(word)));
        let mut spans = SmallVec::<[raido_runtime::Span; 12]>::new();
        spans.push(word_span(&mut words));
        let output = || output.expect("a kernel that has an output's span has an output");
        for &span in &plan.kernel.spans {
            spans.push(match span {
                Span::Cells(id) => self.captures.operand(id).array.cell_span(),
                Span::Mask(id) => self.captures.operand(id).array.mask_span()?,
                Span::Output => output().cell_span(),
                Span::OutputMask => output().mask_span()?,
                Span::Pointee(at) => match self.argument(at) {
                    Held::Cells(operand) => operand.array.cell_span(),
                    Held::Words([address, _]) => foreign_span(*address),
                },
            });
        }
        // SAFETY: the plan has these arrays' signature, and those that it writes are guarded for writing.
        unsafe { routine.call(&spans) }
    }

    fn argument(&self, at: usize) -> &Held {
        &self.captures.held[self.captures.signature.captures.len() + at]
    }

    #[inline]
    fn word(&self, word: Word) -> u64 {
        let part = |held: &Held, part: usize| match held {
            Held::Words(words) => words[part],
            Held::Cells(operand) => operand.array.cell_span().cells.expose_provenance() as u64,
        };
        match word {
            Word::Count(axis) => self.extents[axis].count as u64,
            Word::First(axis) => self.extents[axis].first as u64,
            Word::Step(axis) => self.extents[axis].step as u64,
            Word::Scalar(id) | Word::Address(id) => part(&self.captures.held[id], 0),
            Word::Imaginary(id) => part(&self.captures.held[id], 1),
            Word::Extent(id, axis) => self.captures.operand(id).extents[axis] as u64,
            Word::Stride(id, axis) => self.captures.operand(id).strides[axis] as u64,
            Word::Offset(id) => self.captures.operand(id).offset() as u64,
            Word::Argument(at) => part(self.argument(at), 0),
            Word::ArgumentImaginary(at) => part(self.argument(at), 1),
            Word::Printer => printer(),
        }
    }
}

#[inline]
pub fn word_span(words: &mut [u64]) -> raido_runtime::Span {
    raido_runtime::Span { cells: words.as_mut_ptr().cast(), length: words.len(), cell_bytes: 8 }
}

/// What a pointer leads to, where only its owner knows how far that goes.
pub fn foreign_span(address: u64) -> raido_runtime::Span {
    let length = if address == 0 { 0 } else { UNKNOWN_LENGTH };
    raido_runtime::Span { cells: std::ptr::with_exposed_provenance_mut(address as usize), length, cell_bytes: 1 }
}

pub fn printer() -> u64 {
    unsafe extern "C" fn print(format: *const c_char, bits: u64, is_float: bool) {
        // SAFETY: the block compiler has checked that the format takes at most this one value.
        unsafe {
            let _: c_int =
                if is_float { libc::printf(format, f64::from_bits(bits)) } else { libc::printf(format, bits) };
            libc::fflush(std::ptr::null_mut());
        }
    }
    print as Printer as usize as u64
}

/// Puts what Ruby has printed before what the kernel will.
fn flush_standard_output() -> Result<()> {
    // SAFETY: the name is a C string.
    let output = protect(|| unsafe { rb_sys::rb_gv_get(c"$stdout".as_ptr()) })?;
    Ok(output.check_funcall::<_, _, Value>("flush", ()).transpose().map(drop)?)
}
