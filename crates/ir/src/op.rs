//! Statements and their operations.

use crate::{ConstantId, FunctionId, OriginId, Prim, Scalar, Var};

/// A variable or a scalar constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    Var(Var),
    Const(Scalar),
}

impl Operand {
    /// A constant index or extent.
    pub fn index(value: i64) -> Self {
        Self::Const(value.into())
    }

    pub fn as_var(self) -> Option<Var> {
        match self {
            Self::Var(var) => Some(var),
            Self::Const(_) => None,
        }
    }

    pub fn as_const(self) -> Option<Scalar> {
        match self {
            Self::Var(_) => None,
            Self::Const(value) => Some(value),
        }
    }

    pub fn as_int(self) -> Option<i128> {
        self.as_const()?.as_int()
    }
}

impl From<Var> for Operand {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}

impl<T: Into<Scalar>> From<T> for Operand {
    fn from(value: T) -> Self {
        Self::Const(value.into())
    }
}

/// Statements that run in order, and the values that they end with. It sees enclosing variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub stmts: Vec<Stmt>,
    pub results: Vec<Operand>,
}

/// A block with parameters. It is not a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lambda {
    pub params: Vec<Var>,
    pub body: Block,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stmt {
    pub results: Vec<Var>,
    pub op: Op,
}

/// Indices, extents and steps are `i64`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Prim(Prim, Vec<Operand>),
    /// The extent of one axis.
    Dim(Var, usize),
    /// One cell: there is an index for every axis.
    Index(Var, Vec<Operand>),
    /// Rows, slices, transposes, splits of an axis and broadcasts, without a copy.
    View(Var, Window),
    /// Joins the first two axes.
    Flatten(Var),
    /// The array with the cells of `window` replaced: by a scalar where the window has no axes,
    /// else by an array of its shape.
    Update {
        array: Var,
        window: Window,
        value: Operand,
    },
    /// An array of the given rows: one or more, all of one shape.
    Stack(Vec<Operand>),
    Constant(ConstantId),
    /// An array of the given shape, to be filled. Its cells are unspecified but valid.
    Blank(Vec<Operand>),
    /// A cell of *memory*, as it now is.
    ///
    /// Memory is the exception to arrays being values: a parameter of one axis, or a `Scratch`, that is
    /// changed in place. Only `Load`, `Store`, `Dim` and calls take it, and no pass reorders them. The front end
    /// promises that indices are in bounds, and that no iteration of a [`Par`] touches a cell that another stores.
    Load(Var, Operand),
    Store {
        array: Var,
        index: Operand,
        value: Operand,
    },
    /// New memory of so many cells, which are unspecified but valid. It lasts until its block ends.
    Scratch(Operand),
    Check(Check),
    If {
        condition: Operand,
        then: Block,
        otherwise: Block,
    },
    Loop(Loop),
    Par(Par),
    /// Combines `values` over the iterations of the enclosing [`Par`] so far, this one included.
    ///
    /// It stands directly in that body, and `values` do not depend on another scan of the same body.
    /// Being a statement, it lets the consumers of a scan join its loop.
    Scan {
        monoid: Monoid,
        values: Vec<Operand>,
    },
    /// Sends `values` to one place of an enclosing [`Sink::Accumulate`], from any depth of its body.
    ///
    /// There is a value for each target, with the shape of its rows under `indices`. Indices that
    /// are out of bounds send nothing.
    Emit {
        handle: Var,
        indices: Vec<Operand>,
        values: Vec<Operand>,
    },
    Call(FunctionId, Vec<Operand>),
    /// Calls the C function at a `u64` address. Scalars go by value, arrays as pointers to row-major
    /// cells; it writes only those of memory. There is no result, one scalar, or the two floats of a complex number.
    CallC {
        address: Operand,
        args: Vec<Operand>,
    },
    /// Its operand, hidden from the optimiser.
    Opaque(Operand),
    /// An `i64` that the host can set by name.
    Tunable {
        name: String,
        default: Operand,
    },
    /// Removed by differentiation, which comes before every back end.
    Derivative(Derivative),
    /// The results of `primal` on `args`, less the first `tape` of them. Removed by differentiation.
    ///
    /// Reverse mode takes the adjoints of `args` from `adjoint`, which is given the tape and then
    /// the adjoints of the results.
    CustomAdjoint {
        primal: Lambda,
        adjoint: Lambda,
        tape: usize,
        args: Vec<Operand>,
    },
}

/// An affine choice of cells: cell `i` of the window is cell `start + Σ i[k] · step[k]` of the
/// array, where each term moves along its axis's `source`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// An index for every axis of the array.
    pub start: Vec<Operand>,
    pub axes: Vec<Axis>,
}

/// One axis of a [`Window`]. Several may walk the same source; a step may be negative or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub source: usize,
    pub extent: Operand,
    pub step: Operand,
}

impl Axis {
    /// `extent` consecutive cells along `source`.
    pub fn along(source: usize, extent: Operand) -> Self {
        Self { source, extent, step: Operand::index(1) }
    }
}

/// Ends the call with an error unless `condition` holds. No pass drops one that can fail.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    pub condition: Operand,
    pub kind: CheckKind,
    pub message: Vec<Piece>,
    pub origin: OriginId,
}

/// Lets each host raise its own class of error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CheckKind {
    Bounds,
    ZeroDivisor,
    Shape,
    /// An argument outside an operation's domain, such as a range that runs backwards.
    Domain,
    /// Asked for by the program itself.
    Assertion,
}

/// Part of an error message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    /// An `i64`, in decimal.
    Value(Operand),
}

/// A sequential loop. `body` gives the next values of `params`; the last ones are the results.
/// An array's shape may change from one iteration to the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub params: Vec<Var>,
    pub initial: Vec<Operand>,
    pub kind: LoopKind,
    pub body: Block,
    pub origin: OriginId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopKind {
    /// `index` counts from zero to below `bound`, in any integer type.
    For { index: Var, bound: Operand },
    /// Runs while the first parameter, a boolean, is true.
    While,
}

/// The one parallel construct: `body` for each `index` below `extent`, in any order.
///
/// An index space of several axes is a nest, each level holding what its inner ones share. The
/// sinks take the body's results in order, and give the statement's results in order. Where several
/// iterations fail, the error is that of the first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Par {
    pub index: Var,
    /// Never negative.
    pub extent: Operand,
    pub body: Block,
    pub sinks: Vec<Sink>,
    /// The source loops that it stands for: several after fusion.
    pub origins: Vec<OriginId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sink {
    /// Stacks one result, which has this shape in every iteration.
    Store { row_shape: Vec<Operand> },
    /// Combines one result for each neutral element.
    Reduce(Monoid),
    /// Takes no result; gives `targets` as the [`Op::Emit`]s on `handle` leave them.
    ///
    /// A value is combined with what is in its place, or with no `combine` replaces it; where several
    /// replace one cell, any of them may stay. The body still reads the old targets. The handle has
    /// the first target's type, and is no value: only `Emit` names it.
    Accumulate { handle: Var, targets: Vec<Var>, combine: Option<Monoid> },
}

impl Sink {
    pub fn monoid(&self) -> Option<&Monoid> {
        match self {
            Self::Store { .. } => None,
            Self::Reduce(monoid) => Some(monoid),
            Self::Accumulate { combine, .. } => combine.as_ref(),
        }
    }

    /// How many of the body's results it takes.
    pub fn inputs(&self) -> usize {
        match self {
            Self::Store { .. } => 1,
            Self::Reduce(monoid) => monoid.neutral.len(),
            Self::Accumulate { .. } => 0,
        }
    }

    /// How many of the statement's results it gives.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Accumulate { targets, .. } => targets.len(),
            _ => self.inputs(),
        }
    }
}

impl Par {
    /// Each of its scans, with its operands and its results.
    pub fn scans(&self) -> impl Iterator<Item = (&Monoid, &[Operand], &[Var])> {
        self.body.stmts.iter().filter_map(|stmt| match &stmt.op {
            Op::Scan { monoid, values } => Some((monoid, &values[..], &stmt.results[..])),
            _ => None,
        })
    }

    /// Each sink with the body's results that it takes.
    pub fn sink_inputs(&self) -> impl Iterator<Item = (&Sink, &[Operand])> {
        let mut inputs = &self.body.results[..];
        self.sinks.iter().map(move |sink| {
            let taken;
            (taken, inputs) = inputs.split_at(sink.inputs());
            (sink, taken)
        })
    }

    /// The same, with each sink's part of the statement's `results`.
    pub fn wiring<'a>(&'a self, results: &'a [Var]) -> impl Iterator<Item = (&'a Sink, &'a [Operand], &'a [Var])> {
        let mut outputs = results;
        self.sink_inputs().map(move |(sink, taken)| {
            let given;
            (given, outputs) = outputs.split_at(sink.outputs());
            (sink, taken, given)
        })
    }
}

/// An operator on tuples of scalars or arrays. `op` takes the left tuple and then the right one.
///
/// Arrays keep the shapes of their neutral elements. `op` and `neutral` see the variables outside
/// the [`Par`] that they serve, and none of its body's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Monoid {
    pub op: Lambda,
    pub neutral: Vec<Operand>,
    pub order: Order,
}

impl Monoid {
    /// The commutative operation that gives one component from just that component of the two sides.
    pub fn operation(&self, component: usize) -> Option<Prim> {
        let sides = [component, self.neutral.len() + component].map(|at| Operand::Var(self.op.params[at]));
        let result = [self.op.body.results[component].as_var()?];
        match &self.op.body.stmts.iter().find(|stmt| stmt.results == result)?.op {
            Op::Prim(prim, args) if prim.is_commutative() && sides.iter().all(|side| args.contains(side)) => {
                Some(*prim)
            }
            _ => None,
        }
    }

    /// Whether every component has such an operation.
    pub fn is_plain(&self) -> bool {
        (0..self.neutral.len()).all(|component| self.operation(component).is_some())
    }
}

/// How freely operands may be combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Order {
    /// From left to right.
    Serial,
    /// In any grouping, but never out of order.
    Associative,
    Commutative,
}

/// The results of `function` at `point`, followed by a derivative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Derivative {
    pub mode: Mode,
    pub function: Lambda,
    pub point: Vec<Operand>,
    pub seeds: Vec<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// From a tangent for each parameter to a tangent for each result.
    Forward,
    /// From an adjoint for each result to an adjoint for each parameter.
    Reverse,
}

impl Op {
    /// Whether running it, or a block within it, can do more than give results.
    ///
    /// `call_has_effects` answers for the functions that it calls.
    pub fn has_effects(&self, call_has_effects: &impl Fn(FunctionId) -> bool) -> bool {
        self.has_effects_within(&mut Vec::new(), call_has_effects)
    }

    fn has_effects_within(&self, own_handles: &mut Vec<Var>, calls: &impl Fn(FunctionId) -> bool) -> bool {
        match self {
            Self::Check(_) => return true,
            op if op.is_ordered() => return true,
            Self::Emit { handle, .. } => return !own_handles.contains(handle),
            Self::Call(function, _) => return calls(*function),
            Self::Par(par) => own_handles.extend(par.sinks.iter().filter_map(|sink| match sink {
                Sink::Accumulate { handle, .. } => Some(*handle),
                _ => None,
            })),
            _ => {}
        }
        let mut stmts = self.blocks().into_iter().flat_map(|block| &block.stmts);
        stmts.any(|stmt| stmt.op.has_effects_within(own_handles, calls))
    }

    /// Whether its runs have to keep their number and their order: it uses memory, or calls C.
    pub fn is_ordered(&self) -> bool {
        matches!(self, Self::Load(..) | Self::Store { .. } | Self::Scratch(_) | Self::CallC { .. })
    }

    /// The array and the indices, if it reads one cell of an array or of memory.
    pub fn as_read(&self) -> Option<(Var, &[Operand])> {
        match self {
            Self::Index(array, indices) => Some((*array, indices)),
            Self::Load(array, index) => Some((*array, std::slice::from_ref(index))),
            _ => None,
        }
    }

    /// Whether it is cheap and safe to run where the program would not have run it.
    pub fn is_speculatable(&self) -> bool {
        matches!(self, Self::Prim(..) | Self::Dim(..) | Self::Constant(_))
    }
}
