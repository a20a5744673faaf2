//! Repeats a traced call without running its Python code.
//!
//! A trace leaves two short programs over *registers*, which start as the call's arguments. The first fetches whatever
//! else the function has read, repeats its arithmetic on scalars, checks that all is as it was when it was traced, and
//! binds the kernel's parameters. The second makes the function's result from the kernel's.

#![allow(unsafe_code, reason = "kernels are called on the cells of NumPy's arrays")]

use std::sync::Arc;

use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use raido::array::{self, with_device};
use raido::{Array, DType};
use smallvec::SmallVec;

use super::graph::{Function, dtype_of, value_of};
use crate::device::{self, DeviceArray};
use crate::error::{Result, raise};
use crate::gil;
use crate::numpy::{Ndarray, to_ndarray_or_scalar};

/// A register, or with its bits inverted the number of a constant.
type Operand = isize;

enum Instruction {
    // These fill the next register.
    Call(Operand, Vec<Operand>),
    Item(Operand, Operand),
    Attribute(Operand, Operand),
    Tuple(Vec<Operand>),
    // These only check.
    Is(Operand, Operand),
    HasClass(Operand, Operand),
    /// Of one class, too.
    Equals(Operand, Operand),
    // These bind the next parameter. Strides are in bytes.
    Ndarray {
        array: Operand,
        dtype: DType,
        shape: Vec<usize>,
        strides: Vec<isize>,
    },
    DeviceArray {
        array: Operand,
        dtype: DType,
        shape: Vec<usize>,
    },
    Number(Operand, DType),
}

impl Instruction {
    fn parse(fields: &Bound<'_, PyTuple>) -> Result<Self> {
        let operand = |at: usize| fields.get_item(at)?.extract::<Operand>();
        let (dtype, shape) = (|| dtype_of(&fields.get_item(2)?), || fields.get_item(3)?.extract::<Vec<usize>>());
        Ok(match &*fields.get_item(0)?.extract::<String>()? {
            "call" => Self::Call(operand(1)?, (2..fields.len()).map(operand).collect::<PyResult<_>>()?),
            "item" => Self::Item(operand(1)?, operand(2)?),
            "attribute" => Self::Attribute(operand(1)?, operand(2)?),
            "tuple" => Self::Tuple((1..fields.len()).map(operand).collect::<PyResult<_>>()?),
            "is" => Self::Is(operand(1)?, operand(2)?),
            "class" => Self::HasClass(operand(1)?, operand(2)?),
            "equals" => Self::Equals(operand(1)?, operand(2)?),
            "ndarray" => {
                let strides = fields.get_item(4)?.extract()?;
                Self::Ndarray { array: operand(1)?, dtype: dtype()?, shape: shape()?, strides }
            }
            "device array" => Self::DeviceArray { array: operand(1)?, dtype: dtype()?, shape: shape()? },
            "number" => Self::Number(operand(1)?, dtype()?),
            other => raise!(PyValueError, "there is no instruction `{other}`"),
        })
    }
}

enum Argument {
    /// An array, and its first cell if that is in the host's memory.
    Array(Operand, *const u8),
    /// The bytes of a cell, aligned for any type.
    Number([u64; 2], DType),
}

/// The state of one call.
struct Machine<'a, 'py> {
    py: Python<'py>,
    constants: &'a [Py<PyAny>],
    registers: SmallVec<[Bound<'py, PyAny>; 16]>,
    arguments: SmallVec<[Argument; 8]>,
}

impl<'py> Machine<'_, 'py> {
    #[inline]
    fn get(&self, operand: Operand) -> &Bound<'py, PyAny> {
        if operand < 0 { self.constants[!operand as usize].bind(self.py) } else { &self.registers[operand as usize] }
    }

    fn tuple(&self, operands: &[Operand]) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(self.py, operands.iter().map(|&operand| self.get(operand)))
    }

    /// Whether its check, if it has one, holds.
    #[inline]
    fn step(&mut self, instruction: &Instruction) -> PyResult<bool> {
        let has_class = |object: Operand, class: *mut _| self.get(object).get_type_ptr().cast() == class;
        let value = match *instruction {
            Instruction::Call(function, ref operands) => self.get(function).call1(self.tuple(operands)?)?,
            Instruction::Item(container, key) => self.get(container).get_item(self.get(key))?,
            Instruction::Attribute(object, name) => self.get(object).getattr(self.get(name).cast::<PyString>()?)?,
            Instruction::Tuple(ref operands) => self.tuple(operands)?.into_any(),
            Instruction::Is(ours, theirs) => return Ok(self.get(ours).is(self.get(theirs))),
            Instruction::HasClass(object, class) => return Ok(has_class(object, self.get(class).as_ptr())),
            Instruction::Equals(ours, theirs) => {
                let (object, expected) = (self.get(ours), self.get(theirs));
                return Ok(
                    object.is(expected) || has_class(ours, expected.get_type_ptr().cast()) && object.eq(expected)?
                );
            }
            Instruction::Ndarray { array, dtype, ref shape, ref strides } => {
                let is_like = |cells: &Ndarray| {
                    let is_laid_out = cells.shape().iter().eq(shape) && cells.strides().iter().eq(strides);
                    is_laid_out && cells.is_exact() && cells.dtype() == Some(dtype) && cells.is_addressable(dtype)
                };
                let Some(first) = Ndarray::of(self.get(array)).filter(is_like).map(Ndarray::first) else {
                    return Ok(false);
                };
                self.arguments.push(Argument::Array(array, first));
                return Ok(true);
            }
            Instruction::DeviceArray { array, dtype, ref shape } => {
                let cells = &self.get(array).cast::<DeviceArray>()?.get().array;
                let is_like = cells.dtype() == dtype && cells.shape() == shape;
                self.arguments.push(Argument::Array(array, std::ptr::null()));
                return Ok(is_like);
            }
            Instruction::Number(number, dtype) => {
                let mut bytes = [0; 16];
                value_of(self.get(number), dtype)?.write(dtype, &mut bytes);
                let word = |at: usize| u64::from_ne_bytes(std::array::from_fn(|byte| bytes[at + byte]));
                self.arguments.push(Argument::Number([word(0), word(8)], dtype));
                return Ok(true);
            }
        };
        self.registers.push(value);
        Ok(true)
    }

    /// An exception counts as a failed check: tracing again raises it from the function's own line.
    #[inline]
    fn passes(&mut self, program: &[Instruction]) -> PyResult<bool> {
        for instruction in program {
            match self.step(instruction) {
                Ok(true) => {}
                Err(error) if !error.is_instance_of::<PyException>(self.py) => return Err(error),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    #[inline]
    fn call_on_host(&mut self, function: &array::Function) -> Result<()> {
        struct Firsts(SmallVec<[*const u8; 8]>);
        // SAFETY: the cells are only read, while this thread waits.
        unsafe impl Sync for Firsts {}
        let mut firsts = Firsts(SmallVec::new());
        for argument in &self.arguments {
            firsts.0.push(match argument {
                Argument::Array(_, first) => *first,
                Argument::Number(words, _) => words.as_ptr().cast(),
            });
        }
        let (firsts, mut results) = (&firsts, SmallVec::<[Array; 4]>::new());
        // SAFETY: each parameter is bound to cells with its layout, which the registers keep alive. As with NumPy's own
        // functions, it is for the user to keep other threads from writing them meanwhile.
        gil::run(self.py, function.work(), || unsafe { function.call_at(&firsts.0, |result| results.push(result)) })?;
        for result in results {
            self.registers.push(to_ndarray_or_scalar(self.py, result)?);
        }
        Ok(())
    }

    fn call_on_device(&mut self, function: &array::Function) -> Result<()> {
        let array = |argument: &Argument| match *argument {
            Argument::Array(array, _) => match Ndarray::of(self.get(array)) {
                Some(cells) => cells.borrow(),
                None => Ok(self.get(array).cast::<DeviceArray>()?.get().array.clone()),
            },
            Argument::Number(words, dtype) => {
                let value = array::Value::read(dtype, words.map(u64::to_ne_bytes).as_flattened());
                Ok(with_device(None, || Array::full(dtype, [], value))?)
            }
        };
        let arguments = self.arguments.iter().map(array).collect::<Result<Vec<_>>>()?;
        // The first call builds the kernels, however small its arrays are.
        for result in gil::run(self.py, function.work().max(gil::MODERATE), || function.call(&arguments))? {
            let result = if result.device().is_some() { device::wrap } else { to_ndarray_or_scalar }(self.py, result)?;
            self.registers.push(result);
        }
        Ok(())
    }
}

/// One trace of a function.
#[pyclass(frozen, module = "raido._native")]
pub struct Replay {
    positional: usize,
    keywords: Vec<Py<PyString>>,
    constants: Vec<Py<PyAny>>,
    before: Vec<Instruction>,
    function: Arc<array::Function>,
    uses_devices: bool,
    after: Vec<Instruction>,
    result: Operand,
}

impl Replay {
    /// The result, unless the trace does not hold for this call.
    #[inline]
    pub fn attempt<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        if args.len() != self.positional || kwargs.map_or(0, |kwargs| kwargs.len()) != self.keywords.len() {
            return Ok(None);
        }
        let (py, constants) = (args.py(), &self.constants[..]);
        let mut machine = Machine { py, constants, registers: SmallVec::new(), arguments: SmallVec::new() };
        args.iter().for_each(|argument| machine.registers.push(argument));
        for ((name, value), expected) in kwargs.into_iter().flat_map(|kwargs| kwargs.iter()).zip(&self.keywords) {
            if !name.is(expected) && !name.eq(expected)? {
                return Ok(None);
            }
            machine.registers.push(value);
        }
        if !machine.passes(&self.before)? {
            return Ok(None);
        }
        match self.uses_devices {
            true => machine.call_on_device(&self.function)?,
            false => machine.call_on_host(&self.function)?,
        }
        for instruction in &self.after {
            machine.step(instruction)?;
        }
        Ok(Some(machine.get(self.result).clone()))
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
        let ((positional, keywords), function) = (signature, function.0.clone());
        let (before, after) = (parse(before)?, parse(after)?);
        let is_device_array = |instruction: &Instruction| matches!(instruction, Instruction::DeviceArray { .. });
        let uses_devices = function.device().is_some() || before.iter().any(is_device_array);
        Ok(Self { positional, keywords, constants, before, function, uses_devices, after, result })
    }

    /// The result in a tuple, or `None` if the trace does not hold for these arguments.
    fn run<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: &Bound<'py, PyDict>,
    ) -> Result<Option<(Bound<'py, PyAny>,)>> {
        Ok(self.attempt(args, Some(kwargs))?.map(|result| (result,)))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.constants.iter().try_for_each(|constant| visit.call(constant))
    }
}
