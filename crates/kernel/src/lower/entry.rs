//! The entry points: the loops around a block, where its values go, and the kernel's function.

use std::rc::Rc;

use raido_ir::{Entry as EntryPoint, MAX_RANK, Op, Operand, Port, ScalarType, Type};
use rustc_hash::FxHashSet;

use super::bounds::Subscript;
use super::calls::Argument;
use super::loops::{Course, Repeat, Schedule};
use super::memory::{Array, Home, Storage};
use super::state::Binding;
use super::value::{Value, computed_as};
use super::{Callee, Event, Lowering, Role, Survey, Unit};
use crate::code::{Range, Scope, TRUE, stays_small};
use crate::error::refuse;
use crate::syntax::Symbol;
use crate::{
    Block, Capture, CaptureId, Entry, Kernel, Output, Parameter, Place, Prototype, Result, Signature, Span, Step,
    Target, Word,
};

/// Lowers what stands within a nest, given its indices.
pub(super) type Inside<'b, 'a> = &'b mut dyn FnMut(&mut Lowering<'a>, &[Operand]) -> Result<()>;

pub(crate) fn kernel(block: &Block, signature: &Signature) -> Result<Kernel> {
    let captures: Vec<CaptureId> = (0..block.names().len()).collect();
    let callee = Callee { block, captures: &captures, role: Role::Kernel };
    let mut first = Lowering::for_entry(signature, None, callee);
    first.version()?;
    let acts = first.events.iter().any(|event| matches!(event, Event::Ordered(_) | Event::Failure));
    let survey = first.unit.found;
    if survey.written.is_empty() && !acts && matches!(signature.entry, Entry::For { .. } | Entry::Each { .. }) {
        refuse!(block.place(), "the block writes to no array, so it has no effect");
    }
    let lower = |narrows_to_bytes| {
        let mut lowering = Lowering::for_entry(signature, Some(&survey), callee);
        lowering.code.narrows_to_bytes = narrows_to_bytes;
        lowering.finish(&survey)
    };
    let narrow = has_only_small_cells(signature).then(|| lower(true)).and_then(Result::ok);
    narrow.filter(|kernel| kernel.program.functions.iter().all(stays_small)).map_or_else(|| lower(false), Ok)
}

/// Whether it has arrays, and all of them hold booleans or integers of at most 16 bits.
fn has_only_small_cells(signature: &Signature) -> bool {
    let dtype = |capture: &Capture| if let Capture::Array(array) = capture { Some(array.dtype) } else { None };
    let mut dtypes = signature.captures.iter().filter_map(dtype).peekable();
    dtypes.peek().is_some() && dtypes.all(|dtype| !dtype.is_inexact() && dtype.bytes() <= 2)
}

impl<'a> Lowering<'a> {
    fn for_entry(signature: &'a Signature, survey: Option<&'a Survey>, callee: Callee<'a>) -> Self {
        let brings_masks = |capture: &Capture| match capture {
            Capture::Array(array) => array.is_masked,
            Capture::Lambda(closure) => closure.block.mentions_undef(),
            _ => false,
        };
        let tracks_masks = callee.block.mentions_undef() || signature.captures.iter().any(brings_masks);
        Self { tracks_masks, spans: Some(Vec::new()), ..Self::new(signature, survey, callee, Unit::default()) }
    }

    fn finish(mut self, survey: &Survey) -> Result<Kernel> {
        let usual = self.version()?;
        let assumed = self.events.iter().fold(TRUE, |all, event| match event {
            &Event::Assumption(condition) => self.code.and(all, condition),
            _ => all,
        });
        self.is_careful = true;
        let careful = if assumed == TRUE { Scope::default() } else { self.version()? };
        let (mut verdicts, mut required) = (Vec::new(), FxHashSet::default());
        for event in self.events {
            match event {
                Event::Requirement(check) if required.insert(check.condition) => {
                    _ = self.code.push(Op::Check(check), &[])
                }
                Event::Verdict(place, verdict) => verdicts.push((place, verdict)),
                _ => {}
            }
        }
        if assumed == TRUE {
            self.code.absorb(usual);
        } else {
            self.code.guarded(assumed, [usual, careful], &[]);
        }

        let (spans, arrays): (Vec<Span>, Vec<_>) = self.spans.into_iter().flatten().unzip();
        let output = self.output_type.map(|dtype| Output { dtype, is_masked: spans.contains(&Span::OutputMask) });
        let params = [vec![self.words], arrays].concat();
        let port = |values| {
            vec![Port { name: String::new(), source_type: String::new(), values, opaque: true, consumed: false }]
        };
        let (mut program, ports) = (self.unit.program, port(params.len()));
        let function = program.add_function(self.code.finish("kernel", params, Vec::new()));
        program.entries.push(EntryPoint { name: "kernel".into(), function, params: ports, results: port(0) });
        let is_bounded = !survey.is_unbounded && !matches!(self.signature.entry, Entry::Contract { .. });
        Ok(Kernel {
            program,
            words: self.unit.words,
            spans,
            written: survey.written_captures.iter().copied().collect(),
            output,
            inner_loops: is_bounded.then(|| survey.inner_loops.clone()),
            explanation: explanation(verdicts),
        })
    }

    /// Lowers the whole kernel as a block, below which go the values that the arguments alone decide.
    fn version(&mut self) -> Result<Scope> {
        let (parameters, place) = (&self.tree().parameters, self.frame.callee.block.place());
        self.state = Default::default();
        self.code.open_loop();
        match &self.signature.entry {
            Entry::For { steps } => {
                check_indices(parameters, steps.len(), "extent", place)?;
                let courses: Vec<Course> =
                    steps.iter().enumerate().map(|(axis, &step)| self.extent(axis, step)).collect();
                self.nest(&courses, parameters, &mut Vec::new(), &mut |this, _| this.block_body(false).map(drop))?;
            }
            Entry::Each { .. } | Entry::Map { .. } if !parameters.is_empty() => {
                refuse!(
                    place,
                    "this block takes no parameters, and a name is the current cell; `jit_for` names indices"
                )
            }
            &Entry::Each { rank } => {
                let extents = self.counts(rank);
                self.each_cell(&extents, &mut |this, _| this.block_body(false).map(drop))?;
            }
            &Entry::Map { rank } => {
                let extents = self.counts(rank);
                let output = self.output(Target::New(None), &extents, false);
                self.each_cell(&extents, &mut |this, cell| this.deliver_body(output.as_ref(), cell))?;
            }
            &Entry::Init { target } => {
                let output = self.captured_array(target, "self");
                check_indices(parameters, output.extents.len(), "axis", place)?;
                let courses: Vec<Course> = output.extents.iter().map(|&extent| self.course_below(extent)).collect();
                self.nest(&courses, parameters, &mut Vec::new(), &mut |this, cell| {
                    this.deliver_body(Some(&output), cell)
                })?;
            }
            Entry::Stencil { windows, border, target } => self.stencil(windows, *border, *target)?,
            Entry::Contract { free } => self.contract(free.as_deref())?,
            Entry::Function { prototype, storages } => self.function_entry(prototype, storages, place)?,
        }
        Ok(self.code.close())
    }

    /// One of `jit_for`'s.
    fn extent(&mut self, axis: usize, step: Step) -> Course {
        let step = match step {
            Step::One => Operand::index(1),
            Step::MinusOne => Operand::index(-1),
            Step::Any => self.word(Word::Step(axis)),
        };
        let (first, count) = (self.word(Word::First(axis)), self.word(Word::Count(axis)));
        if let Some(count) = count.as_var() {
            self.code.confine(count, Range { low: 0, high: i64::MAX.into() });
        }
        self.course(first, step, count)
    }

    pub(super) fn counts(&mut self, rank: usize) -> Vec<Operand> {
        (0..rank).map(|axis| self.extent_word(Word::Count(axis))).collect()
    }

    /// Loops over the `courses` from the one after `cell`'s, with their indices in the `names` if there are any.
    pub(super) fn nest(
        &mut self,
        courses: &[Course],
        names: &[Symbol],
        cell: &mut Vec<Operand>,
        inside: Inside<'_, 'a>,
    ) -> Result<()> {
        let axis = cell.len();
        let Some(course) = courses.get(axis) else { return inside(self, cell) };
        let name = names.get(axis).copied();
        let label =
            name.map_or(format!("the loop over axis {axis}"), |name| format!("the loop over `{}`", self.text(name)));
        let schedule = Schedule::Counted { course: course.clone(), breaks: false };
        let repeat = Repeat { schedule, assigned: Vec::new(), place: self.frame.callee.block.place(), label };
        self.repeat(&repeat, &mut |this, index| {
            if let Some(name) = name {
                this.bind(name, Binding::Index(index));
            }
            cell.push(index.re);
            this.nest(courses, names, cell, inside)?;
            cell.pop();
            Ok(())
        })
    }

    /// A nest within which an array's bare name is its cell.
    pub(super) fn each_cell(&mut self, extents: &[Operand], inside: Inside<'_, 'a>) -> Result<()> {
        let courses: Vec<Course> = extents.iter().map(|&extent| self.course_below(extent)).collect();
        self.nest(&courses, &[], &mut Vec::new(), &mut |this, cell| {
            this.current_cell = Some(cell.to_vec());
            inside(this, cell)
        })
    }

    /// The array that takes the block's values. A new one is missing until the survey has found its type.
    pub(super) fn output(&mut self, target: Target, extents: &[Operand], needs_mask: bool) -> Option<Rc<Array>> {
        let (array, mask) = match target {
            Target::Into(id) => {
                let array = self.captured_array(id, "into");
                (Array::clone(&array), Span::Mask(array.capture.unwrap_or(id)))
            }
            Target::New(dtype) => {
                let dtype = dtype.or(self.survey?.dtype)?;
                self.output_type = Some(dtype);
                let cells = self.span(Span::Output, dtype.part());
                (self.dense("the result", Home::Output, dtype, cells, extents.to_vec()), Span::OutputMask)
            }
        };
        let mask = (needs_mask || self.tracks_masks).then(|| self.span(mask, ScalarType::Bool));
        Some(Rc::new(Array { mask, ..array }))
    }

    pub(super) fn deliver(
        &mut self,
        output: Option<&Rc<Array>>,
        cell: &[Operand],
        value: Value,
        place: Place,
    ) -> Result<()> {
        let Some(output) = output else { return Ok(()) };
        let subscripts: Vec<Subscript> = cell.iter().map(|&index| Subscript::trusted(index)).collect();
        let cell = self.locate(output, &subscripts, place);
        self.write(&cell, value, place)
    }

    /// A cell that gets no value stays as it is, which in a new array is zero.
    pub(super) fn leave_cell(&mut self, output: Option<&Rc<Array>>, cell: &[Operand], place: Place) -> Result<()> {
        let Some(new) = output.filter(|output| output.home == Home::Output) else { return Ok(()) };
        self.deliver(output, cell, Value::zero(computed_as(new.dtype)), place)
    }

    pub(super) fn deliver_body(&mut self, output: Option<&Rc<Array>>, cell: &[Operand]) -> Result<()> {
        let place = self.tree().body.place;
        let Some((value, has_value)) = self.block_body(true)? else {
            refuse!(place, "the block's last statement is the cell's value, and this one has none")
        };
        self.unit.found.dtype = Some(value.dtype);
        let mut arm = |this: &mut Self, has_value| {
            match has_value {
                true => this.deliver(output, cell, value, place)?,
                false => this.leave_cell(output, cell, place)?,
            }
            Ok(None)
        };
        match has_value {
            TRUE => arm(self, true).map(drop),
            _ => self.fork(Value::boolean(has_value), place, &mut arm).map(drop),
        }
    }

    fn function_entry(&mut self, prototype: &'a Prototype, storages: &[u32], place: Place) -> Result<()> {
        let argument = |(at, &parameter): (usize, &Parameter)| match parameter {
            Parameter::Number(dtype) => {
                Argument::Number(dtype, self.scalar_words(dtype, [Word::Argument(at), Word::ArgumentImaginary(at)]))
            }
            Parameter::Pointer { dtype: None, .. } => Argument::Address(self.address(Word::Argument(at))),
            Parameter::Pointer { dtype: Some(dtype), is_const, .. } => {
                let cells = self.span(Span::Pointee(at), dtype.part());
                let address = self.word(Word::Argument(at));
                let scalars = self.code.shared(Op::Dim(cells, 0), Type::INDEX, 0);
                self.code.confine(scalars, Range::EXTENT);
                let length = self.code.div(scalars.into(), Operand::index(dtype.parts() as i64));
                let is_present = self.code.ne(address, Operand::index(0));
                let storage = storages.get(at).copied().unwrap_or(0);
                let array = self.dense("pointer", Home::Pointer, dtype, cells, vec![length]);
                Argument::Pointer(Rc::new(Array { storage: Storage::Shared(storage), is_const, is_present, ..array }))
            }
        };
        let arguments = prototype.parameters.iter().enumerate().map(argument).collect();
        let callee = Callee { role: Role::Function(prototype), ..self.frame.callee };
        let Some(value) = self.call_function(callee, prototype, arguments, place)? else { return Ok(()) };
        let output = self.output(Target::New(prototype.result), &[], false);
        self.deliver(output.as_ref(), &[], value, place)
    }
}

fn check_indices(parameters: &[Symbol], wanted: usize, each: &str, place: Place) -> Result<()> {
    if parameters.is_empty() {
        refuse!(
            place,
            "the block takes the loop indices as its parameters; without any, `jit_each` works cell by cell"
        );
    }
    if parameters.len() != wanted || !(1..=MAX_RANK).contains(&wanted) {
        let given = parameters.len();
        refuse!(
            place,
            "the block takes the loop indices as its parameters, one for each {each}: it has {given} for {wanted}"
        );
    }
    Ok(())
}

/// A line for each loop, from the outside in.
fn explanation(mut verdicts: Vec<(Place, String)>) -> String {
    verdicts.reverse();
    verdicts.sort_by_key(|(place, _)| (place.line, place.column));
    verdicts.dedup();
    verdicts.iter().map(|(place, verdict)| format!("line {}: {verdict}\n", place.line)).collect()
}
