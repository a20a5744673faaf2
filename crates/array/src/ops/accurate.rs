//! Formulas that keep more digits than the obvious ones: midpoints, `frexp` and compensated sums.

use super::deferred;
use crate::{DType, Expr, Over};

shared_methods! {
    /// Half the sum of two integers, rounded towards zero, even where the sum would wrap.
    pub fn midpoint(&self, other: impl Into<Expr>) -> Expr {
        let other = other.into();
        let differing = self ^ &other;
        let floor = (self & other) + (&differing >> 1);
        floor.lt(0).choose(&floor + (differing & 1), &floor)
    }

    /// A fraction whose size is from a half to below one, and the `i32` power of two that scales it to the cell.
    /// Zeros, infinities and NaN are their own fractions.
    pub fn frexp(&self) -> [Expr; 2] {
        let exponent = (self.is_finite() & self.ne(0)).choose(self.logb() + 1, 0).cast(DType::I32);
        [self.ldexp(-&exponent), exponent]
    }

    /// A sum of floats that is about as accurate as one in twice the precision, in two passes.
    pub fn compensated_sum(&self, over: impl Into<Over>) -> Expr {
        deferred(|| {
            let (cells, over) = (self.lazy(), over.into());
            let cells = if over.skip_nan { cells.is_nan().choose(0, &cells) } else { cells };
            let over = Over { skip_nan: false, ..over };
            Ok(match cells.dtype()?.is_complex() {
                true => split_sum(&cells.real(), &over).complex(split_sum(&cells.imag(), &over)),
                false => split_sum(&cells, &over),
            })
        })
    }
}

/// Adding and subtracting a power of two that exceeds every partial sum leaves each term's leading bits, and those
/// add without rounding in any order. This is the extraction of Rump, Ogita and Oishi's accurate summation.
fn split_sum(cells: &Expr, over: &Over) -> Expr {
    let bound = cells.abs().sum(over.clone().keep_axes());
    let scale = (bound.logb() + 3).exp2();
    // Where that overflows or is NaN, zero leaves the plain sum.
    let scale = scale.is_finite().choose(&scale, 0);
    let leading = (cells + &scale) - scale;
    leading.sum(over.clone()) + cells.is_finite().choose(cells - &leading, 0).sum(over.clone())
}
