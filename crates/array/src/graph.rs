//! The immutable graph that arrays and expressions are handles on.
//!
//! A node is a function from an index to a cell. Operands broadcast without a node of their own:
//! each takes the trailing indices, and ignores those of its axes of extent one.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::elementwise::Operation;
use crate::error::refuse;
use crate::layout::{Layout, Shape, checked_size, copied};
use crate::reduce::Folding;
use crate::storage::Root;
use crate::{DType, Result, Value};

/// The longest chain of operations in an expression. It bounds the stack that walking one takes.
const MAX_DEPTH: u16 = 400;
/// Views of computed cells nest this deep. Then the cells are stored, or a repeated stencil would grow exponentially.
const MOST_NESTING: u8 = 2;

pub(crate) type Term = Arc<Node>;
pub(crate) type Terms = SmallVec<[Term; 3]>;

pub(crate) struct Node {
    pub dtype: DType,
    pub shape: Shape,
    pub kind: Kind,
    /// Whether a check may fail while its cells are computed.
    pub can_fail: bool,
    /// How many views of computed cells it nests. Each multiplies the places where those cells are computed.
    nesting: u8,
    /// A bit for each unfinished [`Trace`](crate::Trace) whose derivatives flow through it.
    pub traces: u8,
    depth: u16,
}

pub(crate) enum Kind {
    Stored(Arc<Root>, Layout),
    /// The positions of a layout themselves, as `i64`s.
    Position(Layout),
    /// A weak constant is a bare number, which takes the width of the arrays that it meets.
    Constant {
        value: Value,
        weak: bool,
    },
    Map(Operation, Terms),
    Gather(Box<Gather>),
    /// Its operand, computed into memory before anything reads it.
    Stage(Term),
    Reduce(Term, Folding),
    /// A folding with one axis.
    Scan(Term, Folding),
    /// The value of a scalar stage, and its gradient for each of the stages that stand for its variables.
    Gradient {
        variables: Terms,
        value: Term,
    },
    CustomAdjoint(Box<CustomAdjoint>),
    /// One of the arrays of a gradient.
    Output(Term, usize),
}

/// Every view that strides cannot express: the source's cell at the index that other terms give.
pub(crate) struct Gather {
    pub source: Term,
    /// `i64`s that are in bounds even where they are masked: one for each axis, or one row-major position.
    pub indices: Terms,
    pub is_flat: bool,
    /// A boolean that says where the indices apply, and the cell to give elsewhere.
    pub border: Option<[Term; 2]>,
}

/// All of these are stages. `adjoints` may read the variables, the primal and the seed.
pub(crate) struct CustomAdjoint {
    pub variables: Terms,
    pub primal: Term,
    pub seed: Term,
    pub adjoints: Terms,
}

impl Kind {
    pub fn for_each_operand<'a>(&'a self, mut visit: impl FnMut(&'a Term)) {
        match self {
            Self::Stored(..) | Self::Position(_) | Self::Constant { .. } => {}
            Self::Map(_, operands) => operands.iter().for_each(visit),
            Self::Gather(gather) => {
                gather.indices.iter().chain([&gather.source]).chain(gather.border.iter().flatten()).for_each(visit);
            }
            Self::Stage(operand) | Self::Reduce(operand, _) | Self::Scan(operand, _) | Self::Output(operand, _) => {
                visit(operand);
            }
            Self::Gradient { variables, value } => variables.iter().chain([value]).for_each(visit),
            Self::CustomAdjoint(custom) => {
                custom.variables.iter().chain([&custom.primal, &custom.seed]).chain(&custom.adjoints).for_each(visit);
            }
        }
    }
}

#[inline]
fn checked_depth(depth: u16) -> Result<u16> {
    if depth > MAX_DEPTH {
        refuse!(Limit, "an expression nests at most {MAX_DEPTH} operations: evaluate a part of it first");
    }
    Ok(depth)
}

impl Node {
    #[inline]
    pub fn make(dtype: DType, shape: Shape, kind: Kind) -> Result<Term> {
        checked_size(&shape)?;
        let (mut depth, mut nesting, mut can_fail, mut traces) = (0, 0, false, 0);
        kind.for_each_operand(|operand| {
            (depth, nesting) = (depth.max(operand.depth + 1), nesting.max(operand.nesting));
            can_fail |= operand.can_fail;
            traces |= if dtype.is_inexact() { operand.traces } else { 0 };
        });
        checked_depth(depth)?;
        match &kind {
            Kind::Map(operation, operands) if operation.can_fail(dtype) => {
                // No divisor or exponent fails that is known to be positive.
                let last = operands.last().map(|last| &last.kind);
                let is_safe = matches!(last, Some(Kind::Constant { value: Value::Int(1..), .. }));
                can_fail |= !is_safe || matches!(operation, Operation::CheckIndex | Operation::Call(..));
            }
            Kind::Map(..) => {}
            Kind::Gather(gather) if gather.source.is_stored_for_views() => nesting = 0,
            Kind::Gather(gather) => nesting = nesting.saturating_add(gather.source.is_computed().into()),
            _ => nesting = 0,
        }
        Ok(Arc::new(Self { dtype, shape, kind, can_fail, nesting, traces, depth }))
    }

    /// The node of arithmetic that cannot fail, on operands of its type whose shapes are equal or empty.
    #[inline]
    pub fn arithmetic(operation: Operation, left: Term, right: Term) -> Result<Term> {
        let (dtype, nesting, traces) = (left.dtype, left.nesting.max(right.nesting), left.traces | right.traces);
        let (can_fail, depth) = (left.can_fail || right.can_fail, checked_depth(left.depth.max(right.depth) + 1)?);
        let shape = copied(if left.shape.is_empty() { &right.shape } else { &left.shape });
        let mut operands = Terms::new();
        operands.push(left);
        operands.push(right);
        Ok(Arc::new(Self { dtype, shape, kind: Kind::Map(operation, operands), can_fail, nesting, traces, depth }))
    }

    /// A node without operands, whose shape is known to be valid.
    #[inline]
    pub fn leaf(dtype: DType, shape: Shape, kind: Kind) -> Term {
        Arc::new(Self { dtype, shape, kind, can_fail: false, nesting: 0, traces: 0, depth: 0 })
    }

    #[inline]
    pub fn constant(value: Value, dtype: DType, weak: bool) -> Term {
        Self::leaf(dtype, Shape::new(), Kind::Constant { value, weak })
    }

    /// An `i64` that is passed at run time, like every constant.
    pub fn integer(value: i64) -> Term {
        Self::constant(value.into(), DType::I64, false)
    }

    pub fn position(shape: &[usize], layout: Layout) -> Result<Term> {
        checked_size(shape).map(|_| Self::leaf(DType::I64, copied(shape), Kind::Position(layout)))
    }

    pub fn stage(operand: &Term) -> Result<Term> {
        Self::make(operand.dtype, operand.shape.clone(), Kind::Stage(operand.clone()))
    }

    /// Refuses to compute cells whose derivatives would be lost.
    #[inline]
    pub fn check_untraced(&self) -> Result<()> {
        if self.traces != 0 {
            refuse!(Type, "this operation needs the cells of an expression that is being differentiated");
        }
        Ok(())
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.depth == 0
    }

    /// The length of its longest chain of operations.
    pub fn depth(&self) -> u16 {
        self.depth
    }

    /// How many words a leaf's constant or offset takes.
    pub fn value_count(&self) -> u32 {
        if matches!(self.kind, Kind::Constant { .. }) { self.dtype.parts() as u32 } else { 1 }
    }

    /// The value of a bare number.
    #[inline]
    pub fn as_weak(&self) -> Option<Value> {
        if let Kind::Constant { value, weak: true } = self.kind { Some(value) } else { None }
    }

    /// Whether its cells take arithmetic, as those of a view do not.
    fn is_computed(&self) -> bool {
        matches!(&self.kind, Kind::Map(operation, operands) if !operation.is_view() || operands[0].is_computed())
    }

    /// Whether its views read it from memory, where it is computed once for all of them.
    pub fn is_stored_for_views(&self) -> bool {
        self.nesting >= MOST_NESTING && self.is_computed()
    }
}
