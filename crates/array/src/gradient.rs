//! Gradients of expressions, by the compiler's reverse-mode differentiation.

use std::sync::Arc;

use crate::elementwise::convert;
use crate::error::refuse;
use crate::graph::{CustomAdjoint, Kind, Node, Term, Terms};
use crate::view::broadcast_to;
use crate::{Expr, Over, Result};

/// The gradient of a function's result, summed over its unmasked cells, for each of its arguments.
///
/// `function` is called once, with expressions that stand for `point`. Gradients are expressions
/// themselves, so they can be differentiated in turn. Where several cells' adjoints are added into one,
/// the interpreter and compiled code may add them in different orders, and differ by rounding.
///
/// ```
/// use raido_array::{Array, eval_all, grad};
///
/// let (x, w) = (Array::from([1.0, 2.0]), Array::from([3.0, 4.0]));
/// let [dx, dw] = eval_all(grad([&x, &w], |[x, w]| (x.square() * w).sum(..)))?;
/// assert_eq!(dx.to_vec::<f64>()?, [6.0, 16.0]);
/// assert_eq!(dw.to_vec::<f64>()?, [1.0, 4.0]);
/// # Ok::<(), raido_array::Error>(())
/// ```
pub fn grad<const N: usize>(point: [impl Into<Expr>; N], function: impl FnOnce([Expr; N]) -> Expr) -> [Expr; N] {
    value_and_grad(point, function).1
}

/// The summed result as well as its gradients. [`crate::eval_all`] computes them together.
pub fn value_and_grad<const N: usize>(
    point: [impl Into<Expr>; N],
    function: impl FnOnce([Expr; N]) -> Expr,
) -> (Expr, [Expr; N]) {
    let variables = point.map(variable);
    let result = function(variables.clone());
    let (value, gradients) = differentiate(&variables, &result, 0);
    (value, std::array::from_fn(|at| gradients[at].clone()))
}

/// The results no longer belong to the traces in `finished`.
fn differentiate(variables: &[Expr], result: &Expr, finished: u8) -> (Expr, Vec<Expr>) {
    let gradient = check_float(result).and_then(|_| {
        let value = result.sum(Over::all().min_count(0)).0?;
        Node::make(value.dtype, value.shape.clone(), Kind::Gradient { variables: terms(variables)?, value })
    });
    let gradient = gradient.map(|gradient| retraced(gradient, |traces| traces & !finished));
    let output =
        |at: usize, like: &Term| Node::make(like.dtype, like.shape.clone(), Kind::Output(gradient.clone()?, at));
    let gradients =
        variables.iter().zip(1..).map(|(variable, at)| Expr(variable.term().and_then(|like| output(at, like))));
    (Expr(gradient.clone().and_then(|like| output(0, &like))), gradients.collect())
}

fn retraced(mut new: Term, change: impl FnOnce(u8) -> u8) -> Term {
    let node = Arc::get_mut(&mut new).expect("a new node is not shared");
    node.traces = change(node.traces);
    new
}

/// [`value_and_grad`] in two steps, for a host language whose operations are usually evaluated at once.
///
/// A float expression over the variables [is traced](Expr::is_traced), and evaluating it is an error: the
/// result would enter the formula as a constant, and make the gradient wrong.
#[derive(Debug)]
pub struct Trace {
    variables: Vec<Expr>,
    bit: u8,
}

impl Trace {
    /// `depth` is the number of unfinished traces that this one lies within.
    pub fn new(point: impl IntoIterator<Item = Expr>, depth: u32) -> Result<Self> {
        let Some(bit) = 1u8.checked_shl(depth) else { refuse!(Limit, "gradients nest at most {} deep", u8::BITS) };
        let traced = |value| Ok(Expr(Ok(retraced(variable(value).0?, |traces| traces | bit))));
        Ok(Self { variables: point.into_iter().map(traced).collect::<Result<_>>()?, bit })
    }

    /// The expressions that stand for the point.
    pub fn variables(&self) -> &[Expr] {
        &self.variables
    }

    /// The sum of `result`, and its gradient for each variable.
    pub fn finish(self, result: &Expr) -> (Expr, Vec<Expr>) {
        differentiate(&self.variables, result, self.bit)
    }
}

impl Expr {
    /// Whether it depends on the variables of an unfinished [`Trace`], and so has to stay an expression.
    #[inline]
    pub fn is_traced(&self) -> bool {
        self.0.as_ref().is_ok_and(|term| term.traces != 0)
    }
}

/// What `primal` makes of `arguments`, with a derivative of the caller's own.
///
/// `adjoint` is given the arguments, the result and the result's adjoint, and gives each argument's adjoint.
pub fn custom_adjoint<const N: usize>(
    arguments: [impl Into<Expr>; N],
    primal: impl FnOnce([Expr; N]) -> Expr,
    adjoint: impl FnOnce([Expr; N], Expr, Expr) -> [Expr; N],
) -> Expr {
    let variables = arguments.map(variable);
    let node = variable(primal(variables.clone())).0.and_then(|primal| {
        let zeros = Expr::scalar(0, primal.dtype).broadcast_to(&primal.shape);
        let seed = variable(zeros).0?;
        let adjoints = adjoint(variables.clone(), Expr(Ok(primal.clone())), Expr(Ok(seed.clone())));
        let variables = terms(&variables)?;
        let fitted = |(adjoint, like): (Expr, &Term)| {
            Node::stage(&broadcast_to(&convert(adjoint.filled(0).0?, like.dtype)?, &like.shape)?)
        };
        let adjoints = adjoints.into_iter().zip(&variables).map(fitted).collect::<Result<_>>()?;
        let (dtype, shape) = (primal.dtype, primal.shape.clone());
        Node::make(dtype, shape, Kind::CustomAdjoint(Box::new(CustomAdjoint { variables, primal, seed, adjoints })))
    });
    Expr(node)
}

/// A stage of its own, which a derivative can replace by its parameter.
fn variable(value: impl Into<Expr>) -> Expr {
    Expr(check_float(&value.into()).and_then(Node::stage))
}

fn check_float(expression: &Expr) -> Result<&Term> {
    let term = expression.term()?;
    if !term.dtype.is_float() {
        refuse!(Type, "derivatives are taken of and for real floats, not {}", term.dtype);
    }
    Ok(term)
}

fn terms(expressions: &[Expr]) -> Result<Terms> {
    expressions.iter().map(|expression| expression.0.clone()).collect()
}
