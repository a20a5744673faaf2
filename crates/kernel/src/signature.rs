//! What a kernel is specialised on: types and layouts, never a scalar's value or an extent.

use std::sync::Arc;

use raido_array::DType;

use crate::Block;

/// A place in [`Signature::captures`].
pub type CaptureId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub entry: Entry,
    /// One for each of [`Block::names`], in that order, and then any others that something here refers to.
    pub captures: Vec<Capture>,
    /// Whether float sums and products may be regrouped.
    pub reassociate: bool,
}

/// The method that the block was given to. Each axis of its loop has a [`crate::Word::Count`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// `jit_for`, with a step for each extent.
    For { steps: Vec<Step> },
    /// `jit_each`. Every array has `rank` axes of the loop's extents: the host broadcasts them, may merge
    /// axes, and copies any that is another view of a written one.
    Each { rank: usize },
    /// `jit_map`, whose arrays are as those of `Each`.
    Map { rank: usize },
    /// `jit_init`. The loop has the target's shape.
    Init { target: CaptureId },
    /// `jit_stencil`. The windows and the target have the loop's shape.
    Stencil { windows: Vec<CaptureId>, border: Border, target: Target },
    /// `jit_contract`, with the result's axes if they are named. It has no counts.
    Contract { free: Option<Vec<String>> },
    /// `jit_function` and `jit_call`, which have no loop. `storages` has a number for each parameter, as
    /// [`ArrayType::storage`] does: all the same where the caller is unknown.
    Function { prototype: Prototype, storages: Vec<u32> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    One,
    MinusOne,
    /// Passed as a word, and never zero.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Border {
    Mask,
    Skip,
    Zero,
    Clamp,
    Wrap,
}

/// Where a block's values go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// To a new array, of the values' type unless one is given.
    New(Option<DType>),
    Into(CaptureId),
}

/// What a name stands for where the block was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Capture {
    /// Nothing: the name is not defined there.
    Absent,
    /// Something that a kernel cannot use, described as in "a String". It is an error only if it is read.
    Other(String),
    /// A `Bool`, `I64`, `U64` (from 2^63 up), `F64` or `Complex128`.
    Scalar(DType),
    Array(ArrayType),
    /// The very same array or generator as an earlier capture.
    SameAs(CaptureId),
    /// A xoshiro256++ generator.
    Generator,
    /// A C function that is known by its address.
    Extern(Prototype),
    /// A `jit_function`.
    Function(Prototype, Closure),
    /// A lambda or proc.
    Lambda(Closure),
    /// Among the names of a `jit_function`'s body, that function.
    Itself,
    /// Among the names of a `jit_call`'s body, this parameter of its prototype.
    Parameter(usize),
}

/// A block that another one calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Closure {
    pub block: Arc<Block>,
    /// What each of its [`Block::names`] stands for.
    pub captures: Vec<CaptureId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayType {
    pub dtype: DType,
    pub layout: Layout,
    pub is_masked: bool,
    /// Whether it is a `CScalar`, whose bare name is its one cell.
    pub is_scalar: bool,
    /// Arrays whose cells or masks may overlap have the same number.
    pub storage: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Row-major without gaps, from the first cell of its span.
    Contiguous { rank: usize },
    /// `repeats_cells` says whether two indices may name one cell.
    Strided { strides: Vec<Stride>, repeats_cells: bool },
}

impl Layout {
    pub fn rank(&self) -> usize {
        match self {
            Self::Contiguous { rank } => *rank,
            Self::Strided { strides, .. } => strides.len(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    Zero,
    One,
    /// Passed as a word.
    Any,
}

/// The type of a C function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Prototype {
    /// `None` for `void`.
    pub result: Option<DType>,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    Number(DType),
    /// `dtype` is `None` for `void *`, and `length` is that of `double v[3]`.
    Pointer {
        dtype: Option<DType>,
        is_const: bool,
        length: Option<u64>,
    },
}
