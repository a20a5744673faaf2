//! A finished recording: its kernels and library calls in order, over numbered arrays.

#![allow(unsafe_code, reason = "kernels are called on the memory of their arguments")]

use std::sync::Arc;

use raido_device::Device;
use raido_runtime::Span;
use smallvec::SmallVec;

use super::{Library, Place, Places, Recorder, expr, id, resolve, terms};
use crate::array::Writing;
use crate::error::refuse;
use crate::graph::{Kind, Node, Term};
use crate::layout::{Layout, Shape, copied};
use crate::lower::{Fused, lower_fused};
use crate::plan::Prepared;
use crate::{Array, DType, Expr, Foreign, Result, with_device};

/// What a [`Recorder`] has recorded. Like any plan, it is interpreted until it has been compiled in the background.
///
/// A call's arrays have *slots*: first the arguments, then the constants, then what each step makes.
pub struct Function {
    parameters: Vec<Parameter>,
    constants: Vec<Array>,
    steps: Vec<Step>,
    results: Vec<usize>,
    home: Option<Device>,
    work: usize,
}

struct Parameter {
    dtype: DType,
    shape: Shape,
    layout: Layout,
    /// How many cells there are from its lowest to its highest.
    length: usize,
}

enum Step {
    Kernel(Kernel),
    Call(Library, Vec<(Place, Shape)>),
}

struct Kernel {
    plan: Arc<Prepared>,
    inputs: Vec<(usize, DType)>,
    shapes: Vec<Shape>,
}

/// Lays the steps of a function out.
struct Planner {
    function: Function,
    places: Places,
    slots: usize,
}

impl Planner {
    /// Gives a term the next slot.
    fn place(&mut self, term: &Term) -> usize {
        self.places.insert(id(term), Place { slot: self.slots, layout: Layout::row_major(&term.shape) });
        self.slots += 1;
        self.slots - 1
    }

    fn kernel(&mut self, terms: &[Term]) -> Result<Vec<usize>> {
        if !terms.is_empty() {
            let Fused { program, signature, inputs, work } =
                lower_fused(terms, &self.places, self.function.home.is_some())?;
            let plan = Prepared::new(program, signature, work)?;
            let shapes = terms.iter().map(|term| term.shape.clone()).collect();
            self.function.steps.push(Step::Kernel(Kernel { plan, inputs, shapes }));
            self.function.work = self.function.work.saturating_add(work);
        }
        Ok(terms.iter().map(|term| self.place(term)).collect())
    }

    fn call(&mut self, library: Library, operands: &[Term], result: &Term) -> Result<()> {
        let is_missing = |term: &&Term| term.dtype == DType::Bool || resolve(term, &self.places).is_none();
        let missing: Vec<Term> = operands.iter().filter(is_missing).cloned().collect();
        self.kernel(&missing)?;
        let view = |term: &Term| (resolve(term, &self.places).expect("it has been stored"), term.shape.clone());
        let mut views: Vec<_> = operands.iter().map(view).collect();
        if library == Library::Keep {
            self.places.insert(id(result), views.remove(0).0);
            return Ok(());
        }
        let terms = if library == Library::Matmul { operands[0].shape[operands[0].rank() - 1] } else { 1 };
        self.function.work = self.function.work.saturating_add(result.size().saturating_mul(terms.div_ceil(8)));
        self.function.steps.push(Step::Call(library, views));
        self.place(result);
        Ok(())
    }
}

impl Recorder {
    /// The function that gives `results`, on a device or with `None` on the CPU. Arrays that they read are copied now.
    pub fn finish(&self, results: &[Expr], home: Option<Device>) -> Result<Function> {
        let results = terms(results)?;
        let order = self.postorder(&results);
        let parameter = |term: &Term| {
            let layout = self.places[&id(term)].layout.clone();
            let length = if term.size() == 0 { 0 } else { layout.reach(&term.shape)[1] as usize + 1 };
            Parameter { dtype: term.dtype, shape: term.shape.clone(), layout, length }
        };
        let parameters = self.parameters.iter().map(parameter).collect();
        let function =
            Function { parameters, constants: Vec::new(), steps: Vec::new(), results: Vec::new(), home, work: 0 };
        let mut planner = Planner { function, places: self.places.clone(), slots: self.parameters.len() };
        for &term in order.iter().filter(|term| matches!(term.kind, Kind::Stored(..))) {
            let constant = expr(term).to_device(home)?;
            if constant.has_mask() {
                refuse!(Type, "a recorded function reads no masked arrays: give the values and the mask apart");
            }
            planner.function.constants.push(constant);
            planner.place(term);
        }
        let first_made = planner.slots;
        for &term in &order {
            if let Some(call) = self.calls.get(&id(term)) {
                planner.call(call.library, &call.operands, term)?;
            }
        }

        // A result that a step has made already is given as it is, but only once.
        let (mut slots, mut remaining) = (Vec::<Option<usize>>::new(), Vec::new());
        for result in &results {
            let is_own = self.calls.get(&id(result)).is_none_or(|call| call.library != Library::Keep);
            let slot = planner.places.get(&id(result)).map(|place| place.slot);
            let slot = slot.filter(|&slot| is_own && slot >= first_made && !slots.contains(&Some(slot)));
            if slot.is_none() {
                remaining.push(result.clone());
            }
            slots.push(slot);
        }
        let mut made = planner.kernel(&remaining)?.into_iter();
        planner.function.results = slots.into_iter().filter_map(|slot| slot.or_else(|| made.next())).collect();
        Ok(planner.function)
    }
}

impl Step {
    fn reads(&self) -> Vec<usize> {
        match self {
            Self::Kernel(kernel) => kernel.inputs.iter().map(|input| input.0).collect(),
            Self::Call(_, views) => views.iter().map(|(place, _)| place.slot).collect(),
        }
    }
}

impl Function {
    /// About how many cells a call visits.
    pub fn work(&self) -> usize {
        self.work
    }

    /// The device that it runs on, unless that is the CPU.
    pub fn device(&self) -> Option<Device> {
        self.home
    }

    /// For a reader: each kernel's optimised IR and what becomes of its loops, and the library calls between them.
    pub fn explain(&self) -> Result<String> {
        let account = |step: &Step| match step {
            Step::Kernel(kernel) => kernel.plan.explain(),
            Step::Call(library, _) => Ok(format!("library call: {library:?}\n")),
        };
        Ok(self.steps.iter().map(account).collect::<Result<Vec<_>>>()?.join("\n"))
    }

    /// The results, in row-major order. Each argument has its parameter's type, shape and strides, and no mask.
    pub fn call(&self, arguments: &[Array]) -> Result<Vec<Array>> {
        if arguments.len() != self.parameters.len() {
            refuse!(Value, "the function takes {} arguments, not {}", self.parameters.len(), arguments.len());
        }
        for (at, argument) in arguments.iter().enumerate() {
            let Parameter { dtype, shape, layout, .. } = &self.parameters[at];
            let agree = |strides: &[i64]| {
                argument.is_empty()
                    || (0..shape.len()).all(|axis| shape[axis] == 1 || strides[axis] == layout.strides[axis])
            };
            let is_like = argument.dtype() == *dtype && *argument.shape() == **shape;
            if !is_like || !argument.strides().is_some_and(agree) || argument.has_mask() {
                let strides = &layout.strides;
                refuse!(
                    Type,
                    "argument {at} has to be {dtype} of shape {shape:?} with strides {strides:?} and no mask"
                );
            }
        }
        with_device(self.home, || self.run(arguments))
    }

    fn run(&self, arguments: &[Array]) -> Result<Vec<Array>> {
        let mut slots: Vec<Option<Array>> = arguments.iter().chain(&self.constants).cloned().map(Some).collect();
        let mut readers = Vec::<usize>::new();
        for slot in self.steps.iter().flat_map(Step::reads).chain(self.results.iter().copied()) {
            readers.resize(readers.len().max(slot + 1), 0);
            readers[slot] += 1;
        }
        for step in &self.steps {
            let array = |slot: usize| slots[slot].as_ref().expect("an array is kept for its last reader");
            match step {
                Step::Kernel(Kernel { plan, inputs, shapes }) => {
                    let inputs: Vec<_> = inputs.iter().map(|&(slot, dtype)| (array(slot), dtype)).collect();
                    // SAFETY: each slot holds an array with the layout that the kernel was made for.
                    let roots = unsafe { plan.call_on(self.home, &inputs) }?;
                    for (root, shape) in roots.into_iter().zip(shapes) {
                        slots.push(Some(Array::of_root(root, copied(shape))));
                    }
                }
                Step::Call(library, views) => {
                    let operand = |(place, shape): &(Place, Shape)| {
                        view(array(place.slot), &place.layout, shape).to_device(self.home)
                    };
                    let result = library.apply(&views.iter().map(operand).collect::<Result<Vec<_>>>()?)?;
                    slots.push(Some(result.contiguous()?));
                }
            }
            for slot in step.reads() {
                readers[slot] -= 1;
                slots[slot].take_if(|_| readers[slot] == 0);
            }
        }
        Ok(self.results.iter().filter_map(|&slot| slots[slot].take()).collect())
    }

    /// The same on arguments in the host's memory, given by their first cells. A function of one kernel makes no
    /// array but its results, which `take` is given in order.
    ///
    /// # Safety
    /// There is an aligned address for each parameter, from which its strides lead to valid cells. Nothing writes
    /// those during the call. A boolean may be any byte.
    #[inline]
    pub unsafe fn call_at(&self, firsts: &[*const u8], mut take: impl FnMut(Array)) -> Result<()> {
        let ([Step::Kernel(kernel)], None) = (&self.steps[..], self.home) else {
            // SAFETY: the caller's promise.
            return unsafe { self.run_at(firsts) }.map(|results| results.into_iter().for_each(take));
        };
        let mut spans = SmallVec::<[Span; 16]>::new();
        for &(slot, _) in &kernel.inputs {
            spans.push(match self.parameters.get(slot) {
                Some(Parameter { dtype, layout, length, .. }) => Span {
                    cells: firsts[slot].cast_mut().wrapping_sub(layout.offset as usize * dtype.bytes()),
                    length: length * dtype.parts(),
                    cell_bytes: dtype.part().bytes(),
                },
                None => self.constants[slot - self.parameters.len()].cell_span(),
            });
        }
        let mut shapes = kernel.shapes.iter();
        let take = |root| take(Array::of_root(root, copied(shapes.next().expect("each result has a shape"))));
        // SAFETY: the caller's promise, and nothing else holds the constants.
        unsafe { kernel.plan.call(&spans, take) }
    }

    /// # Safety
    /// As for [`Self::call_at`].
    #[inline(never)]
    unsafe fn run_at(&self, firsts: &[*const u8]) -> Result<Vec<Array>> {
        let borrow = |(Parameter { dtype, shape, layout, .. }, first): (&Parameter, &*const u8)| {
            let strides: Vec<isize> = layout.strides.iter().map(|&stride| stride as isize).collect();
            let dtype = *dtype;
            let first = first.cast_mut();
            let owner = Box::new(());
            // SAFETY: the caller's promise. No result is a view of an argument, and only kernels read booleans.
            unsafe { Array::from_foreign(Foreign { dtype, first, shape, strides: &strides, writable: false, owner }) }
        };
        let arguments = self.parameters.iter().zip(firsts).map(borrow).collect::<Result<Vec<_>>>()?;
        with_device(self.home, || self.run(&arguments))
    }
}

/// The cells that a layout picks, counted from the lowest cell of a strided array.
fn view(array: &Array, layout: &Layout, shape: &Shape) -> Array {
    let Kind::Stored(root, _) = &array.term.kind else { unreachable!("a slot's array has strides") };
    let layout = Layout { offset: layout.offset + array.reach().start as i64, ..layout.clone() };
    let kind = Kind::Stored(Arc::clone(root), layout);
    Array { term: Node::leaf(array.dtype(), shape.clone(), kind), writing: Writing::ReadOnly }
}
