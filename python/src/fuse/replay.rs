//! Repeats a traced call without running its Python code.
//!
//! A trace leaves two short programs for the [`Machine`]. The first fetches whatever else the function has read,
//! repeats its arithmetic on scalars, checks that all is as it was when it was traced, and binds the kernel's
//! parameters. The second makes the function's result from the kernel's.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use raido::array;

use super::machine::{Fit, Instruction, Machine, Operand};
use super::recorder::Function;
use super::tape::Recipe;
use crate::error::{Result, contain};

/// The arguments of a call.
#[derive(Clone, Copy)]
pub struct Call<'a, 'py> {
    pub args: &'a Bound<'py, PyTuple>,
    pub kwargs: Option<&'a Bound<'py, PyDict>>,
}

/// What comes of offering a call to a trace that was made for other sizes.
pub enum Resized<'py> {
    Served(Bound<'py, PyAny>),
    DoesNotHold,
    NeedsOwnTrace,
}

/// One trace of a function.
#[pyclass(frozen, module = "raido._native")]
pub struct Replay {
    positional: usize,
    keywords: Vec<Py<PyString>>,
    constants: Vec<Py<PyAny>>,
    before: Vec<Instruction>,
    function: Arc<array::Function>,
    recipe: Option<Arc<Recipe>>,
    uses_devices: bool,
    after: Vec<Instruction>,
    result: Operand,
}

impl Replay {
    /// The result, unless the trace does not hold for this call.
    #[inline]
    pub fn attempt<'py>(&self, call: Call<'_, 'py>) -> Result<Option<Bound<'py, PyAny>>> {
        let mut machine = Machine::new(call.args.py(), Fit::Exact, &self.constants);
        if !self.bind(&mut machine, call)? {
            return Ok(None);
        }
        match self.uses_devices {
            true => machine.call_on_device(&self.function)?,
            false => machine.call_on_host(&self.function)?,
        }
        self.conclude(&mut machine).map(Some)
    }

    /// The same for arrays of other sizes. `recurs` is given their layouts and their work, and may ask for a trace.
    pub fn attempt_resized<'py>(
        &self,
        call: Call<'_, 'py>,
        recurs: impl FnOnce(u64, usize) -> bool,
    ) -> Result<Resized<'py>> {
        let Some(recipe) = self.recipe.as_ref().filter(|_| !self.uses_devices) else { return Ok(Resized::DoesNotHold) };
        let mut machine = Machine::new(call.args.py(), Fit::Loose, &self.constants);
        if !self.bind(&mut machine, call)? {
            return Ok(Resized::DoesNotHold);
        }
        let Some(graph) = machine.follow(recipe)? else { return Ok(Resized::DoesNotHold) };
        if recurs(machine.layouts(), graph.work) || !machine.evaluate(&graph)? {
            return Ok(Resized::NeedsOwnTrace);
        }
        self.conclude(&mut machine).map(Resized::Served)
    }

    /// Whether the call passes every check.
    #[inline]
    fn bind<'py>(&self, machine: &mut Machine<'_, 'py>, Call { args, kwargs }: Call<'_, 'py>) -> Result<bool> {
        if args.len() != self.positional || kwargs.map_or(0, |kwargs| kwargs.len()) != self.keywords.len() {
            return Ok(false);
        }
        args.iter().for_each(|argument| machine.push(argument));
        for ((name, value), expected) in kwargs.into_iter().flat_map(|kwargs| kwargs.iter()).zip(&self.keywords) {
            if !name.is(expected) && !name.eq(expected)? {
                return Ok(false);
            }
            machine.push(value);
        }
        Ok(machine.passes(&self.before)?)
    }

    #[inline]
    fn conclude<'py>(&self, machine: &mut Machine<'_, 'py>) -> Result<Bound<'py, PyAny>> {
        for instruction in &self.after {
            machine.step(instruction)?;
        }
        Ok(machine.get(self.result).clone())
    }
}

#[pymethods]
impl Replay {
    /// `before` binds each of the function's parameters in order, to cells of the layout that it was declared with.
    #[new]
    fn new(
        signature: (usize, Vec<Py<PyString>>),
        constants: Vec<Py<PyAny>>,
        before: Vec<Bound<'_, PyTuple>>,
        function: &Function,
        after: Vec<Bound<'_, PyTuple>>,
        result: Operand,
    ) -> Result<Self> {
        let parse = |program: Vec<_>| program.iter().map(Instruction::parse).collect::<Result<Vec<_>>>();
        let (positional, keywords) = signature;
        let (function, recipe) = (function.exact.clone(), function.recipe.clone());
        let (before, after) = (parse(before)?, parse(after)?);
        let is_device_array = |instruction: &Instruction| matches!(instruction, Instruction::DeviceArray { .. });
        let uses_devices = function.device().is_some() || before.iter().any(is_device_array);
        Ok(Self { positional, keywords, constants, before, function, recipe, uses_devices, after, result })
    }

    /// The result in a tuple, or `None` if the trace does not hold for these arguments.
    fn run<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: &Bound<'py, PyDict>,
    ) -> Result<Option<(Bound<'py, PyAny>,)>> {
        let result = contain(|| self.attempt(Call { args, kwargs: Some(kwargs) }))?;
        Ok(result.map(|result| (result,)))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.constants.iter().try_for_each(|constant| visit.call(constant))
    }
}
