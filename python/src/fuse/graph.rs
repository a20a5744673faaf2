//! The engine's expressions and its recorder, for the tracer. Types are explicit here: NumPy's rules are the tracer's.

use std::sync::Arc;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raido::array::{self, Complex64, Index, Math, Operation, Reduction, Value, device_named};
use raido::{DType, Expr, Over};

use crate::error::{Result, contain, raise};
use crate::numpy::{Ndarray, dtype_object};

/// The type of a `numpy.dtype`.
pub fn dtype_of(object: &Bound<'_, PyAny>) -> Result<DType> {
    let mut known = DType::ALL.into_iter().filter_map(|dtype| Some((dtype, dtype_object(object.py(), dtype).ok()?)));
    let found = known.clone().find(|(_, known)| known.is(object));
    match found.or_else(|| known.find(|(_, known)| known.eq(object).unwrap_or(false))) {
        Some((dtype, _)) => Ok(dtype),
        None => raise!(PyTypeError, "Raido has no arrays of type {object}"),
    }
}

/// A number of Python's or NumPy's, as a cell of `dtype`.
#[inline]
pub fn value_of(number: &Bound<'_, PyAny>, dtype: DType) -> PyResult<Value> {
    let value = match dtype {
        DType::Bool => number.is_truthy()?.into(),
        DType::U64 => number.extract::<u64>()?.into(),
        _ if dtype.is_integer() => number.extract::<i64>()?.into(),
        _ if dtype.is_float() => return Ok(number.extract::<f64>()?.into()),
        _ => Value::from(Complex64::new(number.getattr("real")?.extract()?, number.getattr("imag")?.extract()?)),
    };
    if !value.fits(dtype) {
        raise!(PyOverflowError, "Python integer {number} out of bounds for {}", dtype_object(number.py(), dtype)?);
    }
    Ok(value)
}

/// The operation of a ufunc, by NumPy's name or the IR's.
fn operation(name: &str) -> Result<Operation> {
    use Operation::*;
    Ok(match name {
        "add" => Add,
        "subtract" => Subtract,
        "multiply" => Multiply,
        "divide" => Divide,
        "floor_divide" => FloorDivide,
        "remainder" => Modulo,
        "fmod" => Remainder,
        "power" => Power,
        "negative" => Negate,
        "absolute" => Abs,
        "sign" => Sign,
        "square" => Square,
        "reciprocal" => Reciprocal,
        "minimum" => Minimum,
        "maximum" => Maximum,
        "fmin" => MinimumNumber,
        "fmax" => MaximumNumber,
        "floor" => Floor,
        "ceil" => Ceil,
        "trunc" => Trunc,
        "rint" => Round,
        "copysign" => CopySign,
        "sqrt" => Sqrt,
        "logaddexp" => LogAddExp,
        "sinc" => Sinc,
        "conjugate" => Conjugate,
        "angle" => Angle,
        "real" => Real,
        "imag" => Imag,
        "equal" => Equal,
        "not_equal" => NotEqual,
        "less" => Less,
        "less_equal" => LessEqual,
        "isnan" => IsNan,
        "isinf" => IsInfinite,
        "isfinite" => IsFinite,
        "signbit" => SignBit,
        "bitwise_and" => And,
        "bitwise_or" => Or,
        "bitwise_xor" => Xor,
        "invert" => Not,
        "left_shift" => ShiftLeft,
        "right_shift" => ShiftRight,
        "where" => Choose,
        _ => match self::Math::NAMED.iter().find(|(_, known)| *known == name) {
            Some(&(function, _)) => Math(function),
            None => raise!(PyValueError, "there is no operation `{name}`"),
        },
    })
}

fn reduction(name: &str) -> Result<Reduction> {
    Ok(match name {
        "add" => Reduction::Sum,
        "multiply" => Reduction::Product,
        "minimum" | "fmin" => Reduction::Min,
        "maximum" | "fmax" => Reduction::Max,
        "argmin" => Reduction::ArgMin,
        "argmax" => Reduction::ArgMax,
        "logical_and" => Reduction::All,
        "logical_or" => Reduction::Any,
        _ => raise!(PyValueError, "there is no reduction `{name}`"),
    })
}

/// An expression over the parameters of a [`Recorder`].
#[pyclass(frozen, module = "raido._native")]
pub struct Term(Expr);

type Terms<'py> = Vec<Bound<'py, Term>>;

fn term(expression: Expr) -> Result<Term> {
    expression.dtype()?;
    Ok(Term(expression))
}

fn expressions(terms: &Terms) -> Vec<Expr> {
    terms.iter().map(|term| term.get().0.clone()).collect()
}

/// An index, the start, stop and step of a range, or `None` for a new axis.
#[derive(FromPyObject)]
enum Subscript {
    At(i64),
    Range(i64, Option<i64>, i64),
}

#[pymethods]
impl Term {
    #[staticmethod]
    fn scalar(number: &Bound<'_, PyAny>, dtype: &Bound<'_, PyAny>) -> Result<Self> {
        let dtype = dtype_of(dtype)?;
        term(Expr::scalar(value_of(number, dtype)?, dtype))
    }

    /// The cells of an `ndarray` that nothing is going to write.
    #[staticmethod]
    fn array(cells: &Bound<'_, PyAny>) -> Result<Self> {
        let Some(cells) = Ndarray::of(cells) else { raise!(PyTypeError, "an ndarray was expected") };
        term(cells.borrow()?.lazy())
    }

    #[staticmethod]
    fn positions(shape: Vec<usize>) -> Result<Self> {
        term(Expr::positions(shape))
    }

    #[staticmethod]
    fn concatenate(parts: Terms, axis: isize) -> Result<Self> {
        term(array::Recorder::concatenate(&expressions(&parts), axis)?)
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(PyTuple::new(py, self.0.shape()?)?)
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        dtype_object(py, self.0.dtype()?).map(|dtype| dtype.clone().into_any())
    }

    fn distinct(&self) -> Result<Self> {
        term(array::Recorder::distinct(&self.0))
    }

    fn cast(&self, dtype: &Bound<'_, PyAny>) -> Result<Self> {
        term(self.0.cast(dtype_of(dtype)?))
    }

    fn powi(&self, exponent: i64) -> Result<Self> {
        term(self.0.powi(exponent))
    }

    fn slice(&self, subscripts: Vec<Option<Subscript>>) -> Result<Self> {
        let index = |subscript| match subscript {
            None => Index::NewAxis,
            Some(Subscript::At(at)) => Index::At(at),
            Some(Subscript::Range(start, stop, step)) => Index::Range { start: Some(start), stop, step },
        };
        term(self.0.slice(subscripts.into_iter().map(index).collect::<Vec<_>>()))
    }

    fn permute(&self, order: Vec<isize>) -> Result<Self> {
        term(self.0.permute(order))
    }

    /// Later views stay apart from it, so that each of the two can be run backwards.
    fn reshape(&self, shape: Vec<usize>) -> Result<Self> {
        term(array::Recorder::distinct(&self.0.reshape(shape)))
    }

    fn broadcast_to(&self, shape: Vec<usize>) -> Result<Self> {
        term(self.0.broadcast_to(shape))
    }

    fn diagonal(&self, offset: isize, first: isize, second: isize) -> Result<Self> {
        term(self.0.diagonal(offset, [first, second]))
    }

    fn windows(&self, axis: isize, length: usize) -> Result<Self> {
        term(self.0.windows(axis, length, 1))
    }

    fn at(&self, indices: Terms) -> Result<Self> {
        term(self.0.at(expressions(&indices)))
    }

    /// Folds by a ufunc, or finds positions.
    fn reduce(&self, name: &str, axes: Vec<isize>, keepdims: bool) -> Result<Self> {
        let over = self.over(name, &axes)?;
        term(self.0.reduce(reduction(name)?, if keepdims { over.keep_axes() } else { over }))
    }

    fn scan(&self, name: &str, axis: isize) -> Result<Self> {
        term(self.0.scan(reduction(name)?, self.over(name, &[axis])?))
    }
}

impl Term {
    fn over(&self, name: &str, axes: &[isize]) -> Result<Over> {
        let over = Over::axes(axes).accumulate_in(self.0.dtype()?);
        Ok(if matches!(name, "fmin" | "fmax") { over.nan_loses() } else { over })
    }
}

#[pyclass(module = "raido._native")]
#[derive(Default)]
pub struct Recorder(array::Recorder);

#[pymethods]
impl Recorder {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Its strides are in cells.
    fn parameter(&mut self, dtype: &Bound<'_, PyAny>, shape: Vec<usize>, strides: Vec<i64>) -> Result<Term> {
        term(self.0.parameter(dtype_of(dtype)?, &shape, &strides)?)
    }

    fn parameters_of(&self, term: &Term) -> Result<Vec<usize>> {
        Ok(self.0.parameters_of(&term.0)?)
    }

    fn shortened(&mut self, long: &Term) -> Result<Term> {
        term(self.0.shortened(long.0.clone()))
    }

    fn apply(&mut self, name: &str, operands: Terms) -> Result<Term> {
        term(self.0.shortened(Expr::apply(operation(name)?, expressions(&operands))))
    }

    fn matmul(&mut self, left: &Term, right: &Term) -> Result<Term> {
        term(self.0.matmul(&left.0, &right.0)?)
    }

    fn replaced(&mut self, base: &Term, view: &Term, values: &Term) -> Result<Term> {
        term(self.0.replaced(&base.0, &view.0, &values.0)?)
    }

    fn gradients(&mut self, variables: Terms, result: &Term) -> Result<Vec<Term>> {
        contain(|| self.0.gradients(&expressions(&variables), &result.0)?.into_iter().map(term).collect())
    }

    fn finish(&self, results: Terms, device: &str) -> Result<Function> {
        contain(|| Ok(Function(Arc::new(self.0.finish(&expressions(&results), device_named(device)?)?))))
    }
}

#[pyclass(frozen, module = "raido._native")]
pub struct Function(pub Arc<array::Function>);

#[pymethods]
impl Function {
    fn explain(&self) -> Result<String> {
        contain(|| Ok(self.0.explain()?))
    }
}
