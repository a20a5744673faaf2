//! What a plan is known by. Its code is generated from this alone, so nothing else can matter to it.
//!
//! A key is a list of steps, each after those that it uses. Extents, offsets, strides and constants
//! are not in it: they are the *words* that each call passes, and a step only says where its own begin.

use smallvec::SmallVec;

use crate::kernel::Kernel;
use crate::reduce::{Reducer, Tree};
use crate::{DType, Operation};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    /// The last one gives the results.
    pub steps: SmallVec<[Step; 12]>,
    /// The steps' operands, one list after another.
    pub links: SmallVec<[u32; 24]>,
    pub roots: SmallVec<[RootClass; 8]>,
    pub words: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RootClass {
    pub dtype: DType,
    pub has_mask: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub action: Action,
    pub dtype: DType,
    /// Where its operands end among the links. They start where those of the step before end.
    pub links_end: u32,
    pub first_word: u32,
}

/// The class of a layout in its space: a bit for each axis whose stride is zero, or one.
/// Its words are the offset and the other strides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub zero: u16,
    pub unit: u16,
    /// The strides of the last axis and of the one before, where the code is made for them. Else zero.
    pub short: [i8; 2],
}

impl Access {
    /// The stride along one of `rank` axes, unless it is a word.
    pub fn stride(self, axis: usize, rank: usize) -> Option<i64> {
        match self.short.get(rank - axis - 1) {
            _ if self.zero >> axis & 1 == 1 => Some(0),
            _ if self.unit >> axis & 1 == 1 => Some(1),
            Some(0) | None => None,
            Some(&stride) => Some(stride.into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    // These give a cell for each index of the space that they are in.
    /// Its words are the bits of its parts.
    Constant {
        is_masked: bool,
    },
    Position(Access),
    Load {
        root: u32,
        access: Access,
    },
    /// Reads one of the arrays that its operand has made.
    Read {
        output: u32,
        access: Access,
    },
    Map(Operation),
    /// Its operands are the source's space, the indices, and then the border's two terms.
    Gather {
        is_flat: bool,
        has_border: bool,
    },

    /// The axes that its operands are walked along, after merging. Its words are their extents.
    Space {
        rank: u8,
        /// The last extent, where the rows are many and so short that the code is made for their length. Else zero.
        row: u8,
    },

    // These make arrays. The operand of the first three is a space.
    Store,
    /// `reduced` and `run` are sets of the space's axes. Its words are the least count and the ddof.
    Reduce {
        reducer: Reducer,
        tree: Tree,
        reduced: u16,
        run: u16,
    },
    Scan {
        reducer: Reducer,
        axis: u8,
    },
    /// Starts a function, whose parameters replace the arrays of its operands until a step ends it.
    Open,
    /// Ends a function that gives the last operand, and differentiates it at the others.
    Gradient,
    /// Ends the primal function of a custom adjoint. Its operands are the variables and the result.
    Primal,
    /// Ends the adjoint function. Its operands are the `Primal` step and the variables' adjoints.
    Adjoint,

    // One of these comes last.
    /// Gives the arrays of its operands.
    Return,
    /// Its operand is a space that holds the target and the source. The first root is the target's.
    Assign {
        in_order: bool,
    },
    Kernel {
        kernel: &'static Kernel,
        setting: u64,
    },
}

impl Key {
    pub fn step(&self, id: u32) -> &Step {
        &self.steps[id as usize]
    }

    pub fn operands(&self, id: u32) -> &[u32] {
        let start = id.checked_sub(1).map_or(0, |previous| self.step(previous).links_end);
        &self.links[start as usize..self.step(id).links_end as usize]
    }
}
