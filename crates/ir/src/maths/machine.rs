//! The two machines that run a recipe: one computes its value, and the other writes it down as IR.

use std::cell::RefCell;

use crate::{Builder, Operand, Prim, Scalar, ScalarType};

pub trait Machine: Copy {
    /// A scalar of any type.
    type Cell: Copy;

    fn constant(self, ty: ScalarType, bits: u64) -> Self::Cell;

    /// Performs `prim`, whose effect on the bits of its operands is `value`.
    fn prim<const N: usize>(self, prim: Prim, args: [Self::Cell; N], value: impl FnOnce([u64; N]) -> u64)
    -> Self::Cell;

    /// `usual` where `condition` holds. Only elsewhere is `rare` computed.
    fn branch(self, condition: Self::Cell, usual: Self::Cell, rare: impl FnOnce() -> Self::Cell) -> Self::Cell;
}

/// Computes at once, on bits.
#[derive(Clone, Copy)]
pub struct Native;

impl Machine for Native {
    type Cell = u64;

    fn constant(self, _: ScalarType, bits: u64) -> u64 {
        bits
    }

    fn prim<const N: usize>(self, _: Prim, args: [u64; N], value: impl FnOnce([u64; N]) -> u64) -> u64 {
        value(args)
    }

    fn branch(self, condition: u64, usual: u64, rare: impl FnOnce() -> u64) -> u64 {
        if condition != 0 { usual } else { rare() }
    }
}

impl Machine for &RefCell<Builder> {
    type Cell = Operand;

    fn constant(self, ty: ScalarType, bits: u64) -> Operand {
        Scalar::from_bits(ty, bits).into()
    }

    fn prim<const N: usize>(self, prim: Prim, args: [Operand; N], _: impl FnOnce([u64; N]) -> u64) -> Operand {
        self.borrow_mut().prim(prim, &args)
    }

    fn branch(self, condition: Operand, usual: Operand, rare: impl FnOnce() -> Operand) -> Operand {
        self.borrow_mut().open();
        let result = rare();
        let mut builder = self.borrow_mut();
        let otherwise = builder.close(vec![result]);
        let then = builder.block(|_| vec![usual]);
        builder.branch(condition, then, otherwise)[0].into()
    }
}
