//! Functions that are recorded once, for arguments of known shapes and strides, and then called many times.
//!
//! A recording is an ordinary graph over *placeholders*, which stand for the parameters and for the results of library
//! calls. `run` cuts it at those calls into kernels, which `lower::fused` schedules as a whole.

mod adjoint;
mod columns;
mod direct;
mod embed;
mod partials;
mod run;

use std::slice::from_ref;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::refuse;
use crate::graph::{Kind, Node, Term};
use crate::layout::{Layout, Shape, broadcast, checked_size};
use crate::view::broadcast_to;
use crate::{Array, DType, Expr, Over, Reduction, Result};

pub use run::Function;

/// A longer chain of operations is cut, which keeps kernels quick to compile.
const LONGEST_CHAIN: u16 = 150;
/// A product of matrices with at most this many terms is quicker as a sum than through the library.
const SMALL_PRODUCT: usize = 2048;
/// So is one with a factor of at most this many cells, such as a rotation, whose copying by the library never pays.
const SMALL_FACTOR: usize = 32;

/// The address of a node, which names it while it lives.
pub(crate) type Id = usize;

pub(crate) fn id(term: &Term) -> Id {
    Arc::as_ptr(term).addr()
}

/// Where a term's cells lie during a call: in one of its arrays, counted from the lowest cell of that.
#[derive(Clone)]
pub(crate) struct Place {
    pub slot: usize,
    pub layout: Layout,
}

pub(crate) type Places = FxHashMap<Id, Place>;

/// The terms that `roots` lead to, each once and after its operands.
pub(crate) fn postorder<'a>(roots: &'a [Term], operands: impl Fn(&'a Term) -> Vec<&'a Term>) -> Vec<&'a Term> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending: Vec<(&Term, bool)> = roots.iter().rev().map(|root| (root, false)).collect();
    while let Some((term, is_ready)) = pending.pop() {
        if is_ready {
            order.push(term);
        } else if seen.insert(id(term)) {
            pending.push((term, true));
            pending.extend(operands(term).into_iter().rev().map(|operand| (operand, false)));
        }
    }
    order
}

impl Kind {
    pub(crate) fn operands(&self) -> Vec<&Term> {
        let mut operands = Vec::new();
        self.for_each_operand(|operand| operands.push(operand));
        operands
    }
}

/// An operation on whole arrays in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Library {
    /// Gives its operand.
    Keep,
    Matmul,
    /// Takes cells, row-major positions and values. Gives the cells with the values added there.
    ScatterAdd,
    /// The same with the values in place of those cells. The last for a position stays.
    Put,
}

impl Library {
    fn apply(self, operands: &[Array]) -> Result<Array> {
        let [first, others @ ..] = operands else { unreachable!("a call has operands") };
        match self {
            Self::Keep => Ok(first.clone()),
            Self::Matmul => first.matmul(&others[0]),
            Self::ScatterAdd | Self::Put => {
                let cells = first.copy()?;
                match self {
                    Self::Put => cells.flatten()?.take(&others[0], 0)?.assign(&others[1])?,
                    _ => cells.scatter_reduce(&others[0], &others[1], Reduction::Sum)?,
                }
                Ok(cells)
            }
        }
    }
}

struct Call {
    library: Library,
    operands: Vec<Term>,
    /// Where a direct recording puts the result.
    cells: Option<Array>,
    /// Keeps the address by which the call is known.
    _result: Term,
}

/// Records a [`Function`].
///
/// Expressions over its parameters mean something only as results of [`Self::finish`]: evaluating one reads zeros.
///
/// ```
/// use raido_array::{Array, DType, Over, Recorder};
///
/// let mut recorder = Recorder::default();
/// let x = recorder.parameter(DType::F64, &[2, 2], &[2, 1])?;
/// let shares = &x / x.sum(Over::axes(1).keep_axes());
/// let function = recorder.finish(&[shares], None)?;
///
/// let results = function.call(&[Array::from([[1.0, 3.0], [2.0, 2.0]])])?;
/// assert_eq!(results[0].to_vec::<f64>()?, [0.25, 0.75, 0.5, 0.5]);
/// # Ok::<(), raido_array::Error>(())
/// ```
#[derive(Default)]
pub struct Recorder {
    parameters: Vec<Term>,
    /// Those of the parameters, whose slots are their numbers.
    places: Places,
    calls: FxHashMap<Id, Call>,
    is_direct: bool,
}

fn expr(term: &Term) -> Expr {
    Expr(Ok(term.clone()))
}

fn terms(expressions: &[Expr]) -> Result<Vec<Term>> {
    expressions.iter().map(|expression| expression.0.clone()).collect()
}

/// A node of its own, which no view is folded into.
fn placeholder(dtype: DType, shape: &[usize]) -> Result<Term> {
    Node::stage(&broadcast_to(&Node::constant(0.into(), dtype, false), shape)?)
}

impl Recorder {
    /// The next parameter. Its strides are in cells.
    pub fn parameter(&mut self, dtype: DType, shape: &[usize], strides: &[i64]) -> Result<Expr> {
        if strides.len() != shape.len() {
            refuse!(Shape, "shape {shape:?} and strides {strides:?} have different lengths");
        }
        let mut layout = Layout { offset: 0, strides: strides.into() };
        if checked_size(shape)? > 0 {
            layout.offset = -layout.reach(shape)[0] as i64;
        }
        let term = placeholder(dtype, shape)?;
        self.places.insert(id(&term), Place { slot: self.parameters.len(), layout });
        self.parameters.push(term.clone());
        Ok(Expr(Ok(term)))
    }

    /// The numbers of the parameters that an expression depends on.
    pub fn parameters_of(&self, expression: &Expr) -> Result<Vec<usize>> {
        let order = self.postorder(from_ref(expression.term()?));
        Ok(order.into_iter().filter_map(|term| Some(self.places.get(&id(term))?.slot)).collect())
    }

    /// The same cells as a node of their own, which is what [`Self::gradients`] and [`Self::replaced`] start from.
    pub fn distinct(expression: &Expr) -> Expr {
        Expr(expression.term().and_then(Node::stage))
    }

    /// The same cells, stored if their chain of operations has grown long. Passing each new expression through
    /// this lifts the limit on nesting, for anything but the views that [`Self::replaced`] is to be given.
    pub fn shortened(&mut self, expression: Expr) -> Expr {
        match expression.0 {
            Ok(term) if term.depth() > LONGEST_CHAIN => {
                Expr(self.call(Library::Keep, term.dtype, &term.shape.clone(), vec![term]))
            }
            _ => expression,
        }
    }

    /// The product of two stacks of matrices of one type.
    pub fn matmul(&mut self, left: &Expr, right: &Expr) -> Result<Expr> {
        let (dtype, shapes) = (left.dtype()?, [left.shape()?, right.shape()?]);
        let mut batch = Shape::new();
        let (rows, depth, columns) = match shapes {
            [[ours @ .., rows, depth], [theirs @ .., other, columns]]
                if depth == other && [ours, theirs].iter().all(|part| broadcast(&mut batch, part).is_ok()) =>
            {
                (*rows, *depth, *columns)
            }
            [left, right] => refuse!(Shape, "shapes {left:?} and {right:?} have no matrix product"),
        };
        let is_small = rows.saturating_mul(depth).saturating_mul(columns) <= SMALL_PRODUCT
            || depth.saturating_mul(rows.min(columns)) <= SMALL_FACTOR;
        if dtype.is_inexact() && !is_small && rows > 1 && columns > 1 {
            batch.extend([rows, columns]);
            return Ok(Expr(self.call(Library::Matmul, dtype, &batch, vec![left.0.clone()?, right.0.clone()?])));
        }
        let summed = |left: Expr, right: Expr| {
            let terms = left.insert_axis(-1).cast(dtype.working()) * right.insert_axis(-3).cast(dtype.working());
            if dtype == DType::Bool { terms.any(-2) } else { terms.sum(Over::axes(-2).accumulate_in(dtype)) }
        };
        // A matrix times a vector is turned so that the innermost axis goes along the matrix's memory.
        let matrix = if columns == 1 { left } else { right };
        let is_by_columns = |layout: Layout| matches!(layout.strides[..], [.., 1, across] if across > 1);
        Ok(match rows.min(columns) == 1 && self.layout_of(matrix.term()?).is_some_and(is_by_columns) {
            true => summed(right.swap_axes(-1, -2), left.swap_axes(-1, -2)).swap_axes(-1, -2),
            false => summed(left.clone(), right.clone()),
        })
    }

    /// The layout of a term that is in memory, or a strided view of one.
    fn layout_of(&self, term: &Term) -> Option<Layout> {
        let place = |term: &Term| match &term.kind {
            Kind::Stored(_, layout) => Some(Place { slot: 0, layout: layout.clone() }),
            _ if self.calls.contains_key(&id(term)) => Some(Place { slot: 0, layout: Layout::row_major(&term.shape) }),
            _ => self.places.get(&id(term)).cloned(),
        };
        resolve_by(term, &place).map(|place| place.layout)
    }

    fn call(&mut self, library: Library, dtype: DType, shape: &[usize], operands: Vec<Term>) -> Result<Term> {
        let cells = self.is_direct.then(|| Array::zeros(dtype, shape)).transpose()?;
        let result = cells.as_ref().map_or_else(|| placeholder(dtype, shape), |cells| Node::stage(&cells.term))?;
        self.calls.insert(id(&result), Call { library, operands, cells, _result: result.clone() });
        Ok(result)
    }

    /// What a term is computed from, through library calls too.
    fn operands<'a>(&'a self, term: &'a Term) -> Vec<&'a Term> {
        self.calls.get(&id(term)).map_or_else(|| term.kind.operands(), |call| call.operands.iter().collect())
    }

    fn postorder<'a>(&'a self, roots: &'a [Term]) -> Vec<&'a Term> {
        postorder(roots, |term| self.operands(term))
    }
}

/// The place of a term that has one, or that is a strided view of such a term.
fn resolve(term: &Term, places: &Places) -> Option<Place> {
    resolve_by(term, &|term| places.get(&id(term)).cloned())
}

fn resolve_by(term: &Term, own_place: &impl Fn(&Term) -> Option<Place>) -> Option<Place> {
    own_place(term).or_else(|| match &term.kind {
        Kind::Stage(operand) => resolve_by(operand, own_place),
        Kind::Gather(gather) if gather.border.is_none() => {
            let Place { slot, layout } = resolve_by(&gather.source, own_place)?;
            let source = &gather.source;
            let layout = match gather.is_flat {
                true if gather.is_reshape(&term.shape) => layout.reshaped(&source.shape, &term.shape)?,
                true => return None,
                false => layout.through(&source.shape, &gather.affine_indices(&term.shape)?, term.rank()),
            };
            Some(Place { slot, layout })
        }
        _ => None,
    })
}
