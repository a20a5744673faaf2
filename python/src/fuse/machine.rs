//! Runs a trace's instructions over *registers*, which start as a call's arguments, and calls its kernels.

#![allow(unsafe_code, reason = "kernels are called on the cells of NumPy's arrays")]

use std::hash::{Hash, Hasher};

use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use raido::array::{self, Value, with_device};
use raido::{Array, DType, Expr};
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::names::{dtype_of, value_of};
use super::tape::{Graph, Recipe};
use crate::device::{self, DeviceArray};
use crate::error::{Result, contain, raise};
use crate::gil;
use crate::numpy::{Ndarray, from_new_array, to_ndarray_or_scalar};

/// A register, or with its bits inverted the number of a constant.
pub type Operand = isize;

pub enum Instruction {
    // These fill the next register.
    Call(Operand, Vec<Operand>),
    /// A call that depends on its operands alone. While they are the objects that were `seen`, so is its result.
    Arithmetic {
        function: Operand,
        operands: Vec<Operand>,
        seen: Vec<Operand>,
        result: Operand,
    },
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
        is_contiguous: bool,
    },
    DeviceArray {
        array: Operand,
        dtype: DType,
        shape: Vec<usize>,
    },
    Number(Operand, DType),
}

impl Instruction {
    pub fn parse(fields: &Bound<'_, PyTuple>) -> Result<Self> {
        let operand = |at: usize| fields.get_item(at)?.extract::<Operand>();
        let dtype = || dtype_of(&fields.get_item(2)?);
        let shape = || fields.get_item(3)?.extract::<Vec<usize>>();
        Ok(match &*fields.get_item(0)?.extract::<String>()? {
            "call" => Self::Call(operand(1)?, (2..fields.len()).map(operand).collect::<PyResult<_>>()?),
            "arithmetic" => {
                let (operands, seen) = (fields.get_item(2)?.extract()?, fields.get_item(3)?.extract()?);
                Self::Arithmetic { function: operand(1)?, operands, seen, result: operand(4)? }
            }
            "item" => Self::Item(operand(1)?, operand(2)?),
            "attribute" => Self::Attribute(operand(1)?, operand(2)?),
            "tuple" => Self::Tuple((1..fields.len()).map(operand).collect::<PyResult<_>>()?),
            "is" => Self::Is(operand(1)?, operand(2)?),
            "class" => Self::HasClass(operand(1)?, operand(2)?),
            "equals" => Self::Equals(operand(1)?, operand(2)?),
            "ndarray" => {
                let strides = fields.get_item(4)?.extract()?;
                let is_contiguous = fields.get_item(5)?.extract()?;
                Self::Ndarray { array: operand(1)?, dtype: dtype()?, shape: shape()?, strides, is_contiguous }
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
    /// The commonest number, which needs no conversion.
    Float(f64),
}

fn words_of(number: &Bound<'_, PyAny>, dtype: DType) -> PyResult<[u64; 2]> {
    let mut bytes = [[0; 8]; 2];
    value_of(number, dtype)?.write(dtype, bytes.as_flattened_mut());
    Ok(bytes.map(u64::from_ne_bytes))
}

fn number_in(words: [u64; 2], dtype: DType) -> Value {
    Value::read(dtype, words.map(u64::to_ne_bytes).as_flattened())
}

/// The arrays that a parameter may be bound to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// Those of the shape and strides that were traced.
    Exact,
    /// Those of any size, of which the tracer would have assumed the same: which views are copies depends on it.
    Loose,
}

fn is_descending(strides: &[isize]) -> bool {
    strides.is_sorted_by(|outer, inner| outer.unsigned_abs() >= inner.unsigned_abs())
}

/// The state of one call.
pub struct Machine<'a, 'py> {
    py: Python<'py>,
    fit: Fit,
    constants: &'a [Py<PyAny>],
    registers: SmallVec<[Bound<'py, PyAny>; 64]>,
    arguments: SmallVec<[Argument; 16]>,
}

impl<'a, 'py> Machine<'a, 'py> {
    #[inline]
    pub fn new(py: Python<'py>, fit: Fit, constants: &'a [Py<PyAny>]) -> Self {
        Self { py, fit, constants, registers: SmallVec::new(), arguments: SmallVec::new() }
    }

    /// Fills the next register.
    #[inline]
    pub fn push(&mut self, value: Bound<'py, PyAny>) {
        self.registers.push(value);
    }

    #[inline]
    pub fn get(&self, operand: Operand) -> &Bound<'py, PyAny> {
        if operand < 0 { self.constants[!operand as usize].bind(self.py) } else { &self.registers[operand as usize] }
    }

    fn tuple(&self, operands: &[Operand]) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(self.py, operands.iter().map(|&operand| self.get(operand)))
    }

    /// Whether its check, if it has one, holds.
    #[inline(always)]
    pub fn step(&mut self, instruction: &Instruction) -> PyResult<bool> {
        let has_class = |object: Operand, class: *mut _| self.get(object).get_type_ptr().cast() == class;
        let value = match *instruction {
            Instruction::Call(function, ref operands) => self.get(function).call1(self.tuple(operands)?)?,
            Instruction::Arithmetic { function, ref operands, ref seen, result } => {
                match operands.iter().zip(seen).all(|(&ours, &theirs)| self.get(ours).is(self.get(theirs))) {
                    true => self.get(result).clone(),
                    false => self.get(function).call1(self.tuple(operands)?)?,
                }
            }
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
            Instruction::Ndarray { array, dtype, ref shape, ref strides, is_contiguous } => {
                let is_like = |cells: &Ndarray| {
                    let is_laid_out = match self.fit {
                        Fit::Exact => cells.shape().iter().eq(shape) && cells.strides().iter().eq(strides),
                        Fit::Loose => {
                            cells.shape().len() == shape.len()
                                && cells.is_row_major() == is_contiguous
                                && is_descending(cells.strides()) == is_descending(strides)
                        }
                    };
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
            Instruction::Number(number, DType::F64) => {
                self.arguments.push(Argument::Float(self.get(number).extract()?));
                return Ok(true);
            }
            Instruction::Number(number, dtype) => {
                self.arguments.push(Argument::Number(words_of(self.get(number), dtype)?, dtype));
                return Ok(true);
            }
        };
        self.registers.push(value);
        Ok(true)
    }

    /// An exception counts as a failed check: tracing again raises it from the function's own line.
    #[inline]
    pub fn passes(&mut self, program: &[Instruction]) -> PyResult<bool> {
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
    pub fn call_on_host(&mut self, function: &array::Function) -> Result<()> {
        struct Firsts(SmallVec<[*const u8; 16]>);
        // SAFETY: the cells are only read, while this thread waits.
        unsafe impl Sync for Firsts {}
        let mut firsts = Firsts(SmallVec::new());
        for argument in &self.arguments {
            firsts.0.push(match argument {
                Argument::Array(_, first) => *first,
                Argument::Number(words, _) => words.as_ptr().cast(),
                Argument::Float(number) => std::ptr::from_ref(number).cast(),
            });
        }
        let (firsts, mut results) = (&firsts, SmallVec::<[Array; 4]>::new());
        // SAFETY: each parameter is bound to cells with its layout, which the registers keep alive. As with NumPy's own
        // functions, it is for the user to keep other threads from writing them meanwhile.
        gil::run(self.py, function.work(), || unsafe { function.call_at(&firsts.0, |result| results.push(result)) })?;
        for result in results {
            // SAFETY: a function's results are new, row-major and on the host.
            self.registers.push(unsafe { from_new_array(self.py, result) }?);
        }
        Ok(())
    }

    pub fn call_on_device(&mut self, function: &array::Function) -> Result<()> {
        let array = |argument: &Argument| match *argument {
            Argument::Array(array, _) => self.array(array),
            Argument::Number(words, dtype) => {
                Ok(with_device(None, || Array::full(dtype, [], number_in(words, dtype)))?)
            }
            Argument::Float(number) => Ok(with_device(None, || Array::full(DType::F64, [], number))?),
        };
        let arguments = self.arguments.iter().map(array).collect::<Result<Vec<_>>>()?;
        // The first call builds the kernels, however small its arrays are.
        for result in gil::run(self.py, function.work().max(gil::MODERATE), || function.call(&arguments))? {
            let result = if result.device().is_some() { device::wrap } else { to_ndarray_or_scalar }(self.py, result)?;
            self.registers.push(result);
        }
        Ok(())
    }

    /// A recipe's graph over the arguments, if it holds for them.
    pub fn follow(&self, recipe: &Recipe) -> Result<Option<Graph>> {
        let expression = |argument: &Argument| match *argument {
            Argument::Array(array, _) => self.array(array).map(Expr::from),
            Argument::Number(words, dtype) => Ok(Expr::scalar(number_in(words, dtype), dtype)),
            Argument::Float(number) => Ok(Expr::scalar(number, DType::F64)),
        };
        let arguments = self.arguments.iter().map(expression).collect::<Result<SmallVec<[_; 8]>>>()?;
        contain(|| Ok(with_device(None, || recipe.follow(arguments.into_iter()))))
    }

    /// Gives false for a graph that fails. A trace then either succeeds, or raises the error in NumPy's terms.
    pub fn evaluate(&mut self, graph: &Graph) -> Result<bool> {
        let evaluate = || Result::<_>::Ok(with_device(None, || graph.evaluate().ok()));
        let Some(results) = gil::run(self.py, graph.work, evaluate)? else { return Ok(false) };
        for result in results {
            self.registers.push(to_ndarray_or_scalar(self.py, result)?);
        }
        Ok(true)
    }

    /// A number that tells the layouts of the arguments from most others.
    pub fn layouts(&self) -> u64 {
        let mut hasher = FxHasher::default();
        for argument in &self.arguments {
            if let Argument::Array(array, _) = *argument {
                Ndarray::of(self.get(array)).map(|cells| (cells.shape(), cells.strides())).hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    fn array(&self, operand: Operand) -> Result<Array> {
        match Ndarray::of(self.get(operand)) {
            Some(cells) => cells.borrow(),
            None => Ok(self.get(operand).cast::<DeviceArray>()?.get().array.clone()),
        }
    }
}
