//! Subscripts, as the [`s!`](crate::s) macro writes them, and the cells that they pick.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use smallvec::SmallVec;

use super::strided::{Walk, restride};
use crate::Result;
use crate::error::refuse;
use crate::graph::Term;
use crate::layout::{Strides, resolve_index};

/// One subscript of a slice. As in Python, negative numbers count from the end, and ranges are clipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// One index; the axis is dropped.
    At(i64),
    /// Every `step`th index from `start` to before `stop`. A missing end is the farthest in that direction.
    Range { start: Option<i64>, stop: Option<i64>, step: i64 },
    /// The same up to and including `last`.
    Through { start: Option<i64>, last: i64, step: i64 },
    /// A new axis of extent one.
    NewAxis,
    /// All the axes that no other subscript takes.
    Rest,
}

impl Index {
    /// A range with another step. Other subscripts have none to change.
    pub fn step_by(mut self, new_step: i64) -> Self {
        if let Self::Range { step, .. } | Self::Through { step, .. } = &mut self {
            *step = new_step;
        }
        self
    }
}

/// Subscripts for [`Array::slice`](crate::Array::slice): `s![0, 1..-1, ..;-1, NewAxis, Rest]`.
///
/// A number picks one index, and a range several, with an optional step after a semicolon.
#[macro_export]
macro_rules! s {
    ($($subscript:expr $(; $step:expr)?),* $(,)?) => {{
        #[allow(unused_imports, reason = "a subscript may name them")]
        use $crate::Index::{NewAxis, Rest};
        #[allow(clippy::reversed_empty_ranges, reason = "a negative end counts from the far side")]
        let subscripts = [$($crate::Index::from($subscript)$(.step_by($step))?),*];
        subscripts
    }};
}

fn saturate(index: impl TryInto<i64>) -> i64 {
    index.try_into().unwrap_or(i64::MAX)
}

impl From<RangeFull> for Index {
    fn from(_: RangeFull) -> Self {
        Self::Range { start: None, stop: None, step: 1 }
    }
}

macro_rules! subscripts {
    ($($int:ty),*) => {$(
        subscripts!(@ $int, |at| Self::At(saturate(at)));
        subscripts!(@ Range<$int>, |range| Self::Range {
            start: Some(saturate(range.start)),
            stop: Some(saturate(range.end)),
            step: 1,
        });
        subscripts!(@ RangeFrom<$int>, |range| Self::Range { start: Some(saturate(range.start)), stop: None, step: 1 });
        subscripts!(@ RangeTo<$int>, |range| Self::Range { start: None, stop: Some(saturate(range.end)), step: 1 });
        subscripts!(@ RangeInclusive<$int>, |range| Self::Through {
            start: Some(saturate(*range.start())),
            last: saturate(*range.end()),
            step: 1,
        });
        subscripts!(@ RangeToInclusive<$int>, |range| Self::Through { start: None, last: saturate(range.end), step: 1 });
    )*};
    (@ $source:ty, |$value:ident| $index:expr) => {
        impl From<$source> for Index {
            fn from($value: $source) -> Self {
                $index
            }
        }
    };
}

subscripts!(i32, i64, isize, usize);

/// The first index and the count of a range, whose end lies `overshoot` indices beyond `stop`.
fn resolve_range([start, stop]: [Option<i64>; 2], overshoot: i64, step: i64, extent: usize) -> Result<(i64, usize)> {
    if step == 0 {
        refuse!(Value, "the step of a slice cannot be zero");
    }
    let (extent, step) = (extent as i128, i128::from(step));
    let (near, far) = if step > 0 { (0, extent) } else { (extent - 1, -1) };
    let place = |index: i64, beyond: i64| {
        let from_start = i128::from(index) + if index < 0 { extent } else { 0 };
        (from_start + i128::from(beyond)).clamp(near.min(far), near.max(far))
    };
    let (start, stop) = (start.map_or(near, |start| place(start, 0)), stop.map_or(far, |stop| place(stop, overshoot)));
    let count = (((stop - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs() as u64);
    Ok((if count == 0 { 0 } else { start as i64 }, count as usize))
}

pub(super) fn slice(source: &Term, subscripts: &[Index]) -> Result<Term> {
    let taken = subscripts.iter().filter(|subscript| !matches!(subscript, Index::NewAxis | Index::Rest)).count();
    let rests = subscripts.iter().filter(|&&subscript| subscript == Index::Rest).count();
    if taken > source.rank() {
        refuse!(Index, "{taken} subscripts are too many for shape {:?}", source.shape);
    }
    if rests > 1 {
        refuse!(Index, "a slice takes `Rest` only once");
    }
    let (mut start, mut walks) = (Strides::new(), SmallVec::<[Walk; 4]>::new());
    for &subscript in subscripts.iter().chain((rests == 0).then_some(&Index::Rest)) {
        let axis = start.len();
        let (ends, overshoot, step) = match subscript {
            Index::Range { start, stop, step } => ([start, stop], 0, step),
            Index::Through { start, last, step } => ([start, Some(last)], step.signum(), step),
            Index::At(index) => {
                start.push(resolve_index(index, axis, source.shape[axis])?);
                continue;
            }
            Index::NewAxis => {
                walks.push(Walk::NEW);
                continue;
            }
            Index::Rest => {
                start.resize(axis + source.rank() - taken, 0);
                walks.extend((axis..start.len()).map(|axis| Walk::whole(source, axis)));
                continue;
            }
        };
        let (first, extent) = resolve_range(ends, overshoot, step, source.shape[axis])?;
        start.push(first);
        walks.push(Walk { extent, step, ..Walk::whole(source, axis) });
    }
    restride(source, &start, &walks)
}
