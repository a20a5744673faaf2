//! Applies a routine to each matrix of some stacks, and gathers what it gives into arrays.

use magnus::value::ReprValue;
use magnus::{ExceptionClass, Value};
use raido::array::{Complex64, Error as EngineError, with_device};
use raido::{Array, DType, Expr};
use raido_linalg::{Cells, Error, Matrix};
use raido_ruby_base::{Result, raise, refuse, ruby, run};

use crate::namespace::Namespace;
use crate::narray::NArray;

/// The type of a result, given that of the first operand.
#[derive(Clone, Copy)]
pub enum Kind {
    Same,
    Real,
    Complex,
    Index,
}

/// One of a routine's results. It has the same shape and the same kind of cells for every matrix of a stack.
pub struct Part {
    kind: Kind,
    shape: Vec<usize>,
    cells: Cells,
}

impl Part {
    pub fn vector(kind: Kind, cells: Cells) -> Self {
        let length = match &cells {
            Cells::Real(cells) => cells.len(),
            Cells::Complex(cells) => cells.len(),
        };
        Self { kind, shape: vec![length], cells }
    }

    pub fn index(index: usize) -> Self {
        Self::from(index as f64).of_kind(Kind::Index)
    }

    pub fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    fn append(&mut self, next: Self) {
        match (&mut self.cells, next.cells) {
            (Cells::Real(cells), Cells::Real(more)) => cells.extend(more),
            (Cells::Complex(cells), Cells::Complex(more)) => cells.extend(more),
            _ => unreachable!("the matrices of a stack are all real or all complex"),
        }
    }

    fn into_cells(self, batch: &[usize], operand: DType) -> Result<Expr> {
        let shape = [batch, &self.shape].concat();
        let cells = match self.cells {
            Cells::Real(cells) => Array::from_vec(cells, shape)?,
            Cells::Complex(cells) => Array::from_vec(cells, shape)?,
        };
        Ok(cells.lazy().cast(match self.kind {
            Kind::Same => operand,
            Kind::Real => operand.real(),
            Kind::Complex => operand.promote(DType::Complex64),
            Kind::Index => DType::I32,
        }))
    }
}

impl From<Matrix> for Part {
    fn from(matrix: Matrix) -> Self {
        Self { kind: Kind::Same, shape: matrix.shape().into(), cells: matrix.cells() }
    }
}

impl From<Vec<f64>> for Part {
    fn from(cells: Vec<f64>) -> Self {
        Self::vector(Kind::Real, Cells::Real(cells))
    }
}

impl From<f64> for Part {
    fn from(number: f64) -> Self {
        Self { kind: Kind::Real, shape: Vec::new(), cells: Cells::Real(vec![number]) }
    }
}

impl From<Complex64> for Part {
    fn from(number: Complex64) -> Self {
        Self { kind: Kind::Same, shape: Vec::new(), cells: Cells::Complex(vec![number]) }
    }
}

pub type Parts = raido_linalg::Result<Vec<Part>>;

/// An operand's matrices, and which of them goes with each place of the batch.
struct Stack {
    cells: Cells,
    shape: [usize; 2],
    numbers: Vec<i64>,
}

impl Stack {
    fn new(array: &Array, batch: &[usize]) -> Result<Self, EngineError> {
        let (own_batch, &shape) = array.shape().split_last_chunk().expect("an operand has two axes");
        let cells = match array.dtype().is_complex() {
            true => Cells::Complex(array.cast(DType::Complex128)?.to_vec()?),
            false => Cells::Real(array.cast(DType::F64)?.to_vec()?),
        };
        let numbers = Expr::positions(own_batch).broadcast_to(batch).to_device(None)?.to_vec()?;
        Ok(Self { cells, shape, numbers })
    }

    fn matrix(&self, place: usize) -> raido_linalg::Result<Matrix> {
        let size = self.shape[0] * self.shape[1];
        let first = self.numbers[place] as usize * size;
        match &self.cells {
            Cells::Real(cells) => Matrix::real(&cells[first..first + size], self.shape),
            Cells::Complex(cells) => Matrix::complex(&cells[first..first + size], self.shape),
        }
    }
}

/// An Array of the results of `routine`. The operands' axes before their last two broadcast, and lead each result's.
pub fn map(operands: &[Value], routine: &(dyn Fn(&[Matrix]) -> Parts + Sync)) -> Result<Value> {
    let Some(first) = operands.first().copied().and_then(NArray::of) else {
        raise!(exception_type_error, "linear algebra needs an NArray");
    };
    first.namespace.raising(map_within(first.namespace, operands, routine))
}

fn map_within(
    namespace: &Namespace,
    operands: &[Value],
    routine: &(dyn Fn(&[Matrix]) -> Parts + Sync),
) -> Result<Value> {
    let mut arrays = Vec::new();
    let mut batch = Expr::from(0);
    let mut cost = 0;
    for &operand in operands {
        let array = raido_ruby_base::Object::required(operand)?.array()?;
        let Some((own_batch, &[rows, columns])) = array.shape().split_last_chunk().filter(|_| !array.is_empty()) else {
            refuse!(Shape, "a matrix with cells is required, not an array of shape {:?}", array.shape());
        };
        (batch, cost) = (batch + Expr::positions(own_batch), array.len().saturating_mul(rows.min(columns)).max(cost));
        arrays.push(array);
    }
    let batch = batch.shape()?;
    let parts = run(cost, || {
        let stacks = arrays.iter().map(|array| Stack::new(array, batch)).collect::<Result<Vec<_>, _>>()?;
        Ok(gather(&stacks, routine))
    })?;
    let results = ruby().ary_new();
    for part in parts.or_else(|error| refusal(namespace, error))? {
        let cells = with_device(arrays[0].device(), || part.into_cells(batch, arrays[0].dtype()))?;
        results.push(namespace.result(namespace.evaluate(&cells)?)?)?;
    }
    Ok(results.as_value())
}

fn gather(stacks: &[Stack], routine: &(dyn Fn(&[Matrix]) -> Parts + Sync)) -> Parts {
    let at = |place| routine(&stacks.iter().map(|stack| stack.matrix(place)).collect::<Result<Vec<_>, _>>()?);
    let mut parts = at(0)?;
    for place in 1..stacks[0].numbers.len() {
        parts.iter_mut().zip(at(place)?).for_each(|(part, next)| part.append(next));
    }
    Ok(parts)
}

fn refusal<T>(namespace: &Namespace, error: Error) -> Result<T> {
    match error {
        Error::Empty | Error::CellCount(..) | Error::NotSquare(_) | Error::Mismatch(..) => refuse!(Shape, "{error}"),
        Error::Pivots => refuse!(Value, "{error}"),
        Error::Memory => refuse!(Memory, "{error}"),
        Error::NotFinite | Error::Singular | Error::NotPositiveDefinite(_) | Error::NoConvergence => {
            let class: ExceptionClass = namespace.module.get().funcall("const_get", ("LapackError",))?;
            raise!((class), "{error}")
        }
    }
}
