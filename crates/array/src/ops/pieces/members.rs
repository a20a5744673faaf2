//! What pieces tell of their individual cells: the cell at a place, the first, the last, and how many differ.

use super::Pieces;
use crate::ops::order::differs_from_previous;
use crate::ops::{deferred, lanes};
use crate::{Expr, Over, Reduction};

impl Pieces {
    /// The cell of each piece at a position such as [`Self::reduce`] gives. A masked position gives a masked cell.
    pub fn at(&self, positions: impl Into<Expr>) -> Expr {
        let positions = positions.into();
        deferred(|| {
            let (lanes, shape) = lanes::merge(&self.cells, &self.over)?;
            if lanes.shape()?.contains(&0) {
                return Ok(Expr::scalar(0, lanes.dtype()?).broadcast_to(positions.shape()?).masked_where(true));
            }
            Ok(match &self.groups {
                Some(groups) => groups.restore(lanes.take_along(positions.move_axis(groups.axis, -1), -1)),
                None => {
                    let one_each = [lanes::split(lanes.shape()?).0, &[1]].concat();
                    lanes.take_along(positions.reshape(one_each), -1).reshape(shape)
                }
            })
        })
    }

    /// The first cell of each piece that is not masked.
    pub fn first(&self) -> Expr {
        self.present_cell(Reduction::Min)
    }

    /// The last cell of each piece that is not masked.
    pub fn last(&self) -> Expr {
        self.present_cell(Reduction::Max)
    }

    fn present_cell(&self, end: Reduction) -> Expr {
        deferred(|| {
            let (lanes, shape) = lanes::merge(&self.cells, &self.over)?;
            let cells = Expr::indices(lanes.shape()?, -1).masked_where(lanes.is_masked());
            let places = Self { groups: self.groups.clone(), ..cells.pieces(Over::axes(-1).min_count(1)) }.reduce(end);
            Ok(self.at(if self.groups.is_some() { places } else { places.reshape(shape) }))
        })
    }

    /// How many different values the unmasked cells of each piece have. NaNs count as one, as do the two zeros.
    pub fn count_distinct(&self) -> Expr {
        let of_lanes = |cells: &Expr| {
            let (lanes, shape) = lanes::merge(cells, &self.over)?;
            let sorted = lanes.sort(-1)?.lazy();
            (differs_from_previous(&sorted) & !sorted.is_masked()).sum(-1).reshape(shape).eval()
        };
        match &self.groups {
            Some(groups) => groups.restore(groups.count_distinct(&self.cells).into()),
            None => self.in_slabs(of_lanes).into(),
        }
    }
}
