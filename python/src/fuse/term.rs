//! The engine's expressions, for the tracer. Types are explicit here: NumPy's rules are the tracer's.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raido::array::{self, INFER, Index, Recorder};
use raido::{DType, Expr, Over};

use super::names::{dtype_of, reduction, value_of};
use super::tape::{Action, Source, Tape};
use crate::error::{Result, raise};
use crate::numpy::{Ndarray, dtype_object};

/// An expression over the parameters of a recorder.
#[pyclass(frozen, module = "raido._native")]
pub struct Term {
    pub expression: Expr,
    /// The tape that makes it and the number of its value there, unless it is the same for all arguments.
    taped: Option<(Tape, usize)>,
}

pub type Terms<'py> = Vec<Bound<'py, Term>>;

pub fn borrowed<'a>(terms: &'a Terms) -> Vec<&'a Term> {
    terms.iter().map(Bound::get).collect()
}

pub fn expressions(terms: &[&Term]) -> Vec<Expr> {
    terms.iter().map(|term| term.expression.clone()).collect()
}

pub fn sources(terms: &[&Term]) -> Vec<Source> {
    let source = |term: &&Term| match term.taped {
        Some((_, number)) => Source::Value(number),
        None => Source::Constant(term.expression.clone()),
    };
    terms.iter().map(source).collect()
}

fn tape_of<'a>(terms: &[&'a Term]) -> Option<&'a Tape> {
    terms.iter().find_map(|term| Some(&term.taped.as_ref()?.0))
}

/// What `look` sees of the operands' shapes, which their tape checks again.
fn observe<T: PartialEq + Clone + Send + Sync + 'static>(
    operands: &[&Term],
    look: impl Fn(&[Expr]) -> array::Result<T> + Send + Sync + 'static,
) -> Result<T> {
    let seen = look(&expressions(operands))?;
    if let Some(tape) = tape_of(operands) {
        let expected = seen.clone();
        let check: Action = Box::new(move |_, operands, _| (look(operands).ok()? == expected).then_some(()));
        tape.apply(check, sources(operands), 0);
    }
    Ok(seen)
}

impl Term {
    pub fn on_tape(expression: Expr, tape: &Tape, number: usize) -> Self {
        Self { expression, taped: Some((tape.clone(), number)) }
    }

    fn constant(expression: Expr) -> Result<Self> {
        expression.dtype()?;
        Ok(Self { expression, taped: None })
    }

    /// What `step` makes of the operands, now and whenever the tape is followed.
    pub fn recorded(
        recorder: &mut Recorder,
        tape: &Tape,
        operands: &[&Self],
        step: impl Fn(&mut Recorder, &[Expr]) -> array::Result<Expr> + Send + Sync + 'static,
    ) -> Result<Self> {
        let made = step(recorder, &expressions(operands)).and_then(|made| made.dtype().map(|_| made));
        // The function may catch the error, which other shapes would not have raised.
        let made = made.inspect_err(|_| tape.abandon())?;
        let action: Action = Box::new(move |recorder, operands, values| {
            values.push(step(recorder, operands).ok()?);
            Some(())
        });
        Ok(Self::on_tape(made, tape, tape.apply(action, sources(operands), 1)))
    }

    /// The same for a step that needs no recorder.
    fn combined(
        operands: &[&Self],
        step: impl Fn(&[Expr]) -> array::Result<Expr> + Send + Sync + 'static,
    ) -> Result<Self> {
        match tape_of(operands) {
            Some(tape) => Self::recorded(&mut Recorder::default(), tape, operands, move |_, operands| step(operands)),
            None => Self::constant(step(&expressions(operands))?),
        }
    }

    fn derived(&self, step: impl Fn(&Expr) -> Expr + Send + Sync + 'static) -> Result<Self> {
        Self::combined(&[self], move |operands| Ok(step(&operands[0])))
    }

    fn over(&self, name: &str, axes: &[isize]) -> Result<Over> {
        let over = Over::axes(axes).accumulate_in(self.expression.dtype()?);
        Ok(if matches!(name, "fmin" | "fmax") { over.nan_loses() } else { over })
    }

    fn check_axes(&self, axes: &[usize]) -> Result<()> {
        let rank = self.ndim()?;
        match axes.iter().find(|&&axis| axis >= rank) {
            Some(axis) => raise!(PyValueError, "an array of {rank} axes has no axis {axis}"),
            None => Ok(()),
        }
    }
}

/// How many cells there are along some axes.
fn count(cells: &Expr, axes: &[usize]) -> array::Result<usize> {
    cells.shape().map(|shape| axes.iter().map(|&axis| shape[axis]).product())
}

/// An index, or the start, stop and step of a range.
#[derive(FromPyObject)]
enum Subscript {
    At(i64),
    Range(Option<i64>, Option<i64>, i64),
}

#[pymethods]
impl Term {
    #[staticmethod]
    fn scalar(number: &Bound<'_, PyAny>, dtype: &Bound<'_, PyAny>) -> Result<Self> {
        let dtype = dtype_of(dtype)?;
        Self::constant(Expr::scalar(value_of(number, dtype)?, dtype))
    }

    /// The cells of an `ndarray` that nothing is going to write.
    #[staticmethod]
    fn array(cells: &Bound<'_, PyAny>) -> Result<Self> {
        let Some(cells) = Ndarray::of(cells) else { raise!(PyTypeError, "an ndarray was expected") };
        Self::constant(cells.borrow()?.lazy())
    }

    #[staticmethod]
    fn positions(shape: Vec<usize>) -> Result<Self> {
        Self::constant(Expr::positions(shape))
    }

    #[staticmethod]
    fn concatenate(parts: Terms, axis: isize) -> Result<Self> {
        Self::combined(&borrowed(&parts), move |parts| Recorder::concatenate(parts, axis))
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        dtype_object(py, self.expression.dtype()?).map(|dtype| dtype.clone().into_any())
    }

    #[getter]
    fn ndim(&self) -> Result<usize> {
        Ok(self.expression.shape()?.len())
    }

    /// Reading it ties the trace to this shape. The three methods after it tie the trace to their answers alone.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(PyTuple::new(py, observe(&[self], |cells| Ok(cells[0].shape()?.to_vec()))?)?)
    }

    fn extent(&self, axis: usize) -> Result<usize> {
        self.check_axes(&[axis])?;
        observe(&[self], move |cells| count(&cells[0], &[axis]))
    }

    fn is_empty_along(&self, axes: Vec<usize>) -> Result<bool> {
        self.check_axes(&axes)?;
        observe(&[self], move |cells| Ok(count(&cells[0], &axes)? == 0))
    }

    /// Whether its shape starts with that of `other`.
    fn starts_like(&self, other: &Self) -> Result<bool> {
        observe(&[self, other], |pair| Ok(pair[0].shape()?.starts_with(pair[1].shape()?)))
    }

    /// The number of cells along some axes, as an `int64` that ties the trace to nothing.
    fn count(&self, axes: Vec<usize>) -> Result<Self> {
        self.check_axes(&axes)?;
        Self::combined(&[self], move |cells| Ok(Expr::scalar(count(&cells[0], &axes)? as i64, DType::I64)))
    }

    fn distinct(&self) -> Result<Self> {
        self.derived(Recorder::distinct)
    }

    fn cast(&self, dtype: &Bound<'_, PyAny>) -> Result<Self> {
        let dtype = dtype_of(dtype)?;
        self.derived(move |cells| cells.cast(dtype))
    }

    fn powi(&self, exponent: i64) -> Result<Self> {
        self.derived(move |cells| cells.powi(exponent))
    }

    /// `None` stands for a new axis.
    fn slice(&self, subscripts: Vec<Option<Subscript>>) -> Result<Self> {
        let index = |subscript| match subscript {
            None => Index::NewAxis,
            Some(Subscript::At(at)) => Index::At(at),
            Some(Subscript::Range(start, stop, step)) => Index::Range { start, stop, step },
        };
        let indices: Vec<Index> = subscripts.into_iter().map(index).collect();
        self.derived(move |cells| cells.slice(&indices))
    }

    fn permute(&self, order: Vec<isize>) -> Result<Self> {
        self.derived(move |cells| cells.permute(&order))
    }

    /// A negative extent is inferred. Later views stay apart from it, so that each of the two can be run backwards.
    fn reshape(&self, shape: Vec<isize>) -> Result<Self> {
        if shape.iter().filter(|extent| extent.is_negative()).count() > 1 {
            raise!(PyValueError, "can only specify one unknown dimension");
        }
        let shape: Vec<usize> = shape.into_iter().map(|extent| extent.try_into().unwrap_or(INFER)).collect();
        self.derived(move |cells| Recorder::distinct(&cells.reshape(&shape)))
    }

    fn broadcast_to(&self, shape: Vec<usize>) -> Result<Self> {
        self.derived(move |cells| cells.broadcast_to(&shape))
    }

    fn broadcast_like(&self, other: &Self) -> Result<Self> {
        Self::combined(&[self, other], |pair| Ok(pair[0].broadcast_to(pair[1].shape()?)))
    }

    fn diagonal(&self, offset: isize, first: isize, second: isize) -> Result<Self> {
        self.derived(move |cells| cells.diagonal(offset, [first, second]))
    }

    fn windows(&self, axis: isize, length: usize) -> Result<Self> {
        self.derived(move |cells| cells.windows(axis, length, 1))
    }

    fn at(&self, indices: Terms) -> Result<Self> {
        let operands = [vec![self], borrowed(&indices)].concat();
        Self::combined(&operands, |operands| Ok(operands[0].at(operands[1..].to_vec())))
    }

    /// Folds by a ufunc, or finds positions.
    fn reduce(&self, name: &str, axes: Vec<isize>, keepdims: bool) -> Result<Self> {
        let (reduction, over) = (reduction(name)?, self.over(name, &axes)?);
        let over = if keepdims { over.keep_axes() } else { over };
        self.derived(move |cells| cells.reduce(reduction, over.clone()))
    }

    fn scan(&self, name: &str, axis: isize) -> Result<Self> {
        let (reduction, over) = (reduction(name)?, self.over(name, &[axis])?);
        self.derived(move |cells| cells.scan(reduction, over.clone()))
    }
}
