//! Operations that other modules define in the IR, and that get fusion, plans and both tiers from here.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use raido_ir::Operand;

use crate::lower::{Cell, Code, Lowering, Output};
use crate::{Array, DType, Expr, Operation, Result, plan};

/// An elementwise operation. Plans know it by its address, so it is declared as a `static`.
#[doc(hidden)]
#[derive(Debug)]
pub struct CellFunction {
    pub name: &'static str,
    /// Gives the result's cell, to whose mask the operands' masks are then added.
    pub emit: fn(&mut Code, &[Cell]) -> Cell,
}

/// An operation with loops of its own, over operands that are computed where it reads them.
#[doc(hidden)]
#[derive(Debug)]
pub struct Kernel {
    pub name: &'static str,
    /// It is called once for each plan, and has to keep every index within its operand's shape.
    pub build: fn(&mut Frame<'_>) -> Vec<Output>,
}

macro_rules! known_by_address {
    ($($definition:ty),*) => {$(
        impl PartialEq for $definition {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $definition {}

        impl Hash for $definition {
            fn hash<H: Hasher>(&self, hasher: &mut H) {
                std::ptr::hash(self, hasher);
            }
        }
    )*};
}

known_by_address!(CellFunction, Kernel);

impl Expr {
    /// Applies a function, whose result is of type `dtype`, to operands of any types.
    pub(crate) fn call(function: &'static CellFunction, dtype: DType, operands: &[Self]) -> Self {
        Self::apply_exact(Operation::Call(function, dtype), operands.iter().cloned())
    }
}

impl Kernel {
    /// Each `setting` has a plan of its own, whereas `words` are passed at run time.
    pub(crate) fn run(&'static self, setting: u64, operands: &[Expr], words: &[i64]) -> Result<Vec<Array>> {
        let operands = operands.iter().map(Expr::term).collect::<Result<Vec<_>>>()?;
        plan::run_kernel(self, setting, &operands, words)
    }
}

/// What a kernel is built in. It is also the builder of the kernel's function.
#[doc(hidden)]
pub struct Frame<'a> {
    pub(crate) code: &'a mut Code,
    pub(crate) operands: Operands<'a>,
    pub(crate) setting: u64,
    pub(crate) words: &'a [Operand],
}

/// A kernel's operands, apart from its builder, for use within the builder's closures.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub(crate) lowering: &'a Lowering<'a>,
    /// The step of each operand's space.
    pub(crate) spaces: &'a [u32],
}

impl Operands<'_> {
    pub fn dtype(self, operand: usize) -> DType {
        self.lowering.key.step(self.spaces[operand]).dtype
    }

    pub fn shape(self, operand: usize) -> Vec<Operand> {
        self.lowering.space(self.spaces[operand]).extents.to_vec()
    }

    /// Computes an operand's cell at an index that is in bounds.
    pub fn cell(self, code: &mut Code, operand: usize, index: &[Operand]) -> Cell {
        self.lowering.space(self.spaces[operand]).cell(code, index)
    }

    /// Whether an operand's cells come with masks.
    pub fn is_masked(self, code: &mut Code, operand: usize) -> bool {
        self.lowering.space(self.spaces[operand]).is_masked(code)
    }
}

impl<'a> Frame<'a> {
    pub fn setting(&self) -> u64 {
        self.setting
    }

    pub fn word(&self, at: usize) -> Operand {
        self.words[at]
    }

    pub fn operands(&self) -> Operands<'a> {
        self.operands
    }

    pub fn dtype(&self, operand: usize) -> DType {
        self.operands.dtype(operand)
    }

    pub fn shape(&self, operand: usize) -> Vec<Operand> {
        self.operands.shape(operand)
    }

    pub fn cell(&mut self, operand: usize, index: &[Operand]) -> Cell {
        self.operands.cell(self.code, operand, index)
    }
}

impl Deref for Frame<'_> {
    type Target = Code;

    fn deref(&self) -> &Code {
        self.code
    }
}

impl DerefMut for Frame<'_> {
    fn deref_mut(&mut self) -> &mut Code {
        self.code
    }
}
