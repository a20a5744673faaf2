//! Statistics that are short formulas over the basic reductions.

use super::deferred;
use crate::reduce::types;
use crate::{Expr, Over, Reduction};

shared_methods! {
    /// The greatest cell less the least, in the cells' own type.
    pub fn ptp(&self, over: impl Into<Over>) -> Expr {
        let over = over.into();
        self.max(over.clone()) - self.min(over)
    }

    /// The square root of the mean squared magnitude, in the real type of [`Self::mean`].
    pub fn rms(&self, over: impl Into<Over>) -> Expr {
        let (cells, over) = (self.lazy(), over.into());
        deferred(|| {
            let (folded, result) = types(Reduction::Mean, cells.dtype()?, &over)?;
            Ok(cells.cast(folded).abs_squared().mean(over.accumulate_in(folded.real())).sqrt().cast(result.real()))
        })
    }

    /// See [`Pieces::weighted_mean`](crate::Pieces::weighted_mean). The weights broadcast with the cells.
    pub fn weighted_mean(&self, weights: impl Into<Expr>, over: impl Into<Over>) -> Expr {
        self.pieces(over).weighted_mean(weights)
    }
}
