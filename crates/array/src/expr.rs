//! Lazy expressions: making them from arrays and numbers, and evaluating them.

use std::fmt;

use crate::graph::{Node, Term};
use crate::layout::{Layout, resolve_axis};
use crate::{Array, DType, Element, Error, Result, Value, plan};

/// A formula over arrays, which reads their cells only when it is evaluated.
///
/// Its type and shape are checked as it is built. It keeps the first error, for [`Expr::eval`] to give.
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated or assigned"]
pub struct Expr(pub(crate) Result<Term>);

impl Expr {
    /// Computes the cells into a new row-major array, in one pass where no reduction feeds another operation.
    #[inline]
    pub fn eval(&self) -> Result<Array> {
        plan::evaluate(self.term()?)
    }

    #[inline]
    pub fn dtype(&self) -> Result<DType> {
        Ok(self.term()?.dtype)
    }

    #[inline]
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(&self.term()?.shape)
    }

    /// Evaluates it, and copies the cells out as [`Array::to_vec`] does.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.eval()?.to_vec()
    }

    /// Evaluates an expression of one cell.
    pub fn item<T: Element>(&self) -> Result<T> {
        self.eval()?.item()
    }

    /// Evaluates an expression of one cell, which may be masked.
    pub fn value(&self) -> Result<Value> {
        self.eval()?.value()
    }

    /// For a reader: the optimised IR of its kernel, and whether each loop is threaded and vectorised.
    pub fn explain(&self) -> Result<String> {
        plan::explain(self.term()?)
    }

    /// A number of a definite type, which promotes as an array does.
    pub fn scalar(value: impl Into<Value>, dtype: DType) -> Self {
        let value = value.into();
        Self(value.check_fits(dtype).map(|()| Node::constant(value, dtype, false)))
    }

    /// Each cell's row-major position, as an `i64`.
    pub fn positions(shape: impl AsRef<[usize]>) -> Self {
        Self(Node::position(shape.as_ref(), Layout::row_major(shape.as_ref())))
    }

    /// Each cell's index along one axis, as an `i64`.
    pub fn indices(shape: impl AsRef<[usize]>, axis: isize) -> Self {
        let shape = shape.as_ref();
        Self(resolve_axis(axis, shape.len()).and_then(|axis| Node::position(shape, Layout::along(axis, shape.len()))))
    }

    /// The cells that `cell` gives for each index. It is called once, with expressions for the indices.
    pub fn from_fn<const RANK: usize, E: Into<Self>>(
        shape: [usize; RANK],
        cell: impl FnOnce([Self; RANK]) -> E,
    ) -> Self {
        cell(std::array::from_fn(|axis| Self::indices(shape, axis as isize))).into().broadcast_to(shape)
    }

    #[inline]
    pub(crate) fn term(&self) -> Result<&Term> {
        self.0.as_ref().map_err(Error::clone)
    }

    #[inline]
    pub(crate) fn lazy(&self) -> Self {
        self.clone()
    }
}

/// Evaluates several expressions with one kernel, which computes the reductions that they share once.
pub fn eval_all<const N: usize>(expressions: [impl Into<Expr>; N]) -> Result<[Array; N]> {
    let arrays = eval_list(expressions.into_iter().map(Into::into))?;
    Ok(std::array::from_fn(|at| arrays[at].clone()))
}

/// The same for any number of them.
pub fn eval_list(expressions: impl IntoIterator<Item = Expr>) -> Result<Vec<Array>> {
    plan::evaluate_all(&expressions.into_iter().map(|expression| expression.0).collect::<Result<Vec<_>>>()?)
}

/// A bare number: it has a kind, and takes its width from the arrays that it meets.
impl<T: Into<Value>> From<T> for Expr {
    #[inline]
    fn from(value: T) -> Self {
        let value = value.into();
        Self(Ok(Node::constant(value, value.dtype(), true)))
    }
}

impl From<Array> for Expr {
    #[inline]
    fn from(array: Array) -> Self {
        Self(Ok(array.term))
    }
}

impl From<&Array> for Expr {
    #[inline]
    fn from(array: &Array) -> Self {
        array.lazy()
    }
}

impl From<&Expr> for Expr {
    #[inline]
    fn from(expression: &Self) -> Self {
        expression.clone()
    }
}

/// Lets a view take part in a formula without a `?` of its own.
impl From<Result<Array>> for Expr {
    fn from(array: Result<Array>) -> Self {
        Self(array.map(|array| array.term))
    }
}

impl From<Error> for Expr {
    fn from(error: Error) -> Self {
        Self(Err(error))
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(term) => write!(f, "Expr({:?} of {})", term.shape, term.dtype),
            Err(error) => write!(f, "Expr(error: {error})"),
        }
    }
}
