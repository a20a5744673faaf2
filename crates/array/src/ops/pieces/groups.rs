//! The pieces that labels make: each is reduced by scattering its cells into a bin.

use std::ops::Range;

use super::Pieces;
use crate::error::refuse;
use crate::layout::resolve_axis;
use crate::ops::count::{counted, label_count};
use crate::ops::order::differs_from_previous;
use crate::ops::scatter::{Coordinate, scatter};
use crate::ops::{Quantiles, lanes};
use crate::reduce::types;
use crate::{Array, DType, Expr, Over, Reduction, Result, lexsort, s};

#[derive(Clone, Debug)]
pub(super) struct Groups {
    labels: Expr,
    count: usize,
    /// Where the groups go in a result, counted from its end.
    pub axis: isize,
}

pub(super) fn group_by(cells: Expr, labels: Expr, axis: isize, length: usize) -> Result<Pieces> {
    let (shape, labelled) = (cells.shape()?, labels.shape()?);
    let from_start = resolve_axis(axis, shape.len())?;
    if labelled != [shape[from_start]] {
        refuse!(Shape, "labels of shape {labelled:?} are not one for each place on axis {axis} of shape {shape:?}");
    }
    let axis = from_start as isize - shape.len() as isize;
    let groups = Groups { count: label_count(&labels)?.max(length), labels, axis };
    Ok(Pieces { groups: Some(groups), ..cells.move_axis(axis, -1).pieces(-1) })
}

impl Groups {
    /// Moves the groups from the last axis to their own.
    pub fn restore(&self, result: Expr) -> Expr {
        result.move_axis(-1, self.axis)
    }

    pub fn reduce(&self, cells: &Expr, reduction: Reduction, over: &Over) -> Result<Array> {
        use Reduction::*;
        let needs_cells = matches!(reduction, Mean | Min | Max | ArgMin | ArgMax);
        let least = if reduction == Mean { over.ddof.saturating_add(1) } else { 1 };
        let over = Over { min_count: over.min_count.or(needs_cells.then_some(least)), ..over.clone() };
        let labels = Coordinate::labels(self.labels.broadcast_to(cells.shape()?), self.count);
        scatter(cells, &[labels], reduction, &over)
    }

    pub fn var(&self, cells: &Expr, over: &Over) -> Result<Array> {
        let (folded, result) = types(Reduction::Mean, cells.dtype()?, over)?;
        let centres = self.reduce(cells, Reduction::Mean, &over.clone().accumulate_in(folded).ddof(0).min_count(0))?;
        let (cells, own_centres) = (cells.cast(folded), centres.lazy().take(self.labels.cast(DType::I64), -1));
        // With no group there is no centre to take.
        let deviations = if self.count == 0 { cells } else { cells - own_centres };
        self.reduce(&deviations.abs_squared(), Reduction::Mean, &over.clone().accumulate_in(result.real()))
    }

    pub fn quantile(&self, cells: &Expr, quantiles: &Quantiles, over: &Over) -> Result<Expr> {
        let sizes = counted(&[Coordinate::labels(self.labels.clone(), self.count)])?.to_vec::<i64>()?;
        let follow = |end: &mut usize, &size: &i64| Some(std::mem::replace(end, *end + size as usize)..*end);
        let segments: Vec<Range<usize>> = sizes.iter().scan(0, follow).collect();
        let order = self.labels.argsort(0)?.slice(s![..segments.last().map_or(0, |last| last.end)])?;
        let shape = [lanes::split(cells.shape()?).0, &[self.count]].concat();
        let found = quantiles.of_segments(cells.take(order, -1), &segments, over, &shape)?;
        Ok(self.restore(found))
    }

    pub fn count_distinct(&self, cells: &Expr) -> Result<Array> {
        let order = lexsort([self.labels.broadcast_to(cells.shape()?), cells.clone()], -1)?;
        let (sorted, labels) = (cells.take_along(order, -1), self.labels.cast(DType::I64).sort(0)?.lazy());
        let is_new = (differs_from_previous(&sorted) | differs_from_previous(&labels)) & !sorted.is_masked();
        Self { labels, ..self.clone() }.reduce(&is_new, Reduction::Sum, &Over::all().min_count(0))
    }
}
