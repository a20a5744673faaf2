//! Each reduction as a monoid on a tuple of scalars, with the ways into and out of that tuple.
//!
//! The tuple is the reduction's own state, followed by a count of the cells where that is needed.

use raido_ir::{Monoid, Operand, Order, Prim, Scalar, ScalarType};

use super::formula::formula;
use super::{Cell, Code, Emit, Field, monoid, operation};
use crate::reduce::{Masking, Reducer};
use crate::{DType, Operation, Reduction::*};

pub(super) type State = Vec<Operand>;

#[derive(Clone, Copy)]
pub(crate) struct Folder {
    reducer: Reducer,
    /// The type of the cells that are folded, and that of the result.
    dtype: DType,
    result: DType,
    has_masked_result: bool,
    counts: bool,
    has_masked_cells: bool,
    /// Whether the cells have been converted from booleans, or integers of at most 16 bits.
    has_small_cells: bool,
}

impl Folder {
    pub fn new<'a>(code: &mut Code, reducer: Reducer, space: impl Into<Field<'a>>, result: DType) -> Self {
        let space: Field = space.into();
        let sample = space.sample(code);
        let has_masked_result = match reducer.masking {
            Masking::Never => false,
            Masking::IfOperandIs => sample.masked.is_some(),
            Masking::Always => true,
        };
        let skips = sample.masked.is_some() || (reducer.skip_nan && !reducer.counts_nan);
        let counts = reducer.reduction == Count || (skips && (has_masked_result || reducer.reduction == Mean));
        Self {
            reducer,
            dtype: sample.dtype,
            result,
            has_masked_result,
            counts,
            has_masked_cells: sample.masked.is_some(),
            has_small_cells: space.converted_from().is_some_and(|dtype| !dtype.is_inexact() && dtype.bytes() <= 2),
        }
    }

    /// Whether all that it does is add integers of at most 16 bits, in 64.
    pub fn adds_small_integers(self) -> bool {
        let is_wide = self.dtype.is_integer() && self.dtype.bytes() == 8;
        self.reducer.reduction == Count || (self.reducer.reduction == Sum && is_wide && self.has_small_cells)
    }

    /// Whether its state starts with a sum of real floats.
    pub fn adds_reals(self) -> bool {
        matches!(self.reducer.reduction, Sum | Mean) && self.dtype.is_float()
    }

    /// Whether any grouping of the cells gives the same bits, as long as their order is kept.
    pub fn is_associative(self) -> bool {
        self.is_exact() || matches!(self.reducer.reduction, Min | Max)
    }

    /// The same without a minimum count.
    pub fn for_scan(self) -> Self {
        Self { has_masked_result: false, counts: self.reducer.reduction == Count, ..self }
    }

    /// The same for a bin, which gets only some of the cells and so has to count them.
    pub fn for_bins(self) -> Self {
        Self { counts: self.counts || self.has_masked_result || self.reducer.reduction == Mean, ..self }
    }

    pub fn is_exact(self) -> bool {
        self.reducer.is_exact(self.dtype)
    }

    pub fn locates(self) -> bool {
        self.reducer.locates()
    }

    /// For one that locates: the folder of the extreme alone, which is masked where there is no cell.
    pub fn of_extreme(self) -> Option<Self> {
        let reduction = if self.reducer.reduction == ArgMin { Min } else { Max };
        let (reducer, counts) = (Reducer { reduction, ..self.reducer }, self.counts || self.has_masked_cells);
        let extreme = Self { reducer, result: self.dtype, has_masked_result: counts, counts, ..self };
        (self.locates() && self.dtype != DType::Bool).then_some(extreme)
    }

    /// The state of cells whose extreme has this state, as if it lay at `position`.
    pub fn lift_extreme(self, code: &mut Code, extreme: Self, state: &[Operand], position: Operand) -> State {
        let one = Operand::index(1);
        let cell = extreme.finish(code, state, one, [one, Operand::index(0)]);
        let mut lifted = self.lift(code, cell, position);
        lifted.truncate(2);
        lifted.extend(self.counts.then(|| state[state.len() - 1]));
        lifted
    }

    /// The IR's minimum and maximum skip NaNs, so whether there was one is kept beside them.
    fn tracks_nan(self) -> bool {
        matches!(self.reducer.reduction, Min | Max) && self.dtype.is_float() && !self.reducer.skip_nan
    }

    /// The value that every other beats.
    fn worst(self) -> Scalar {
        let (ty, seeks_least) = (self.dtype.part(), matches!(self.reducer.reduction, Min | ArgMin));
        match ty.integer_range() {
            Some((least, most)) => Scalar::from_int(ty, if seeks_least { most } else { least }),
            None if self.reducer.skip_nan => Scalar::from_float(ty, f64::NAN),
            None => Scalar::from_float(ty, if seeks_least { f64::INFINITY } else { f64::NEG_INFINITY }),
        }
    }

    pub fn neutral(self) -> State {
        let number =
            |value| [value, 0].map(|part| Scalar::from_int(self.dtype.part(), part))[..self.dtype.parts()].to_vec();
        let mut state = match self.reducer.reduction {
            Sum | Mean => number(0),
            Product => number(1),
            Min | Max => [self.worst()].into_iter().chain(self.tracks_nan().then_some(false.into())).collect(),
            ArgMin | ArgMax => vec![self.worst(), i64::MAX.into()],
            All => vec![true.into()],
            Any => vec![false.into()],
            Count => Vec::new(),
        };
        state.extend(self.counts.then_some(Scalar::from(0i64)));
        state.into_iter().map(Operand::Const).collect()
    }

    /// The state of one cell, which is at `position` among those that are folded together.
    pub fn lift(self, code: &mut Code, cell: Cell, position: Operand) -> State {
        let mut state = match self.reducer.reduction {
            Sum | Mean | Product => cell.parts(),
            Min | Max => [cell.re].into_iter().chain(self.tracks_nan().then(|| code.is_nan(cell))).collect(),
            ArgMin | ArgMax => vec![cell.re, position],
            All | Any => vec![code.cast(cell, DType::Bool).re],
            Count => Vec::new(),
        };
        state.extend(self.counts.then_some(Operand::index(1)));
        // Where NaNs are counted, one is the neutral value as it stands.
        let is_nan = (self.reducer.skip_nan && !self.reducer.counts_nan).then(|| code.is_nan(cell));
        let Some(skipped) = code.either(cell.masked, is_nan) else { return state };
        state
            .into_iter()
            .zip(self.neutral())
            .map(|(own, neutral)| code.prim(Prim::Select, &[skipped, neutral, own]))
            .collect()
    }

    pub fn combine(self, code: &mut Code, left: &[Operand], right: &[Operand]) -> State {
        let own = left.len() - usize::from(self.counts);
        let mut pairwise = |prims: [Prim; 2]| (0..own).map(|at| code.prim(prims[at], &[left[at], right[at]])).collect();
        let mut state: State = match self.reducer.reduction {
            Sum | Mean | Count => pairwise([Prim::Add; 2]),
            Min => pairwise([Prim::Min, Prim::Or]),
            Max => pairwise([Prim::Max, Prim::Or]),
            All => pairwise([Prim::And; 2]),
            Any => pairwise([Prim::Or; 2]),
            Product => {
                let factors = [left, right].map(|parts| Cell::new(self.dtype, parts));
                operation::value(code, Operation::Multiply, self.dtype, &factors).parts()
            }
            ArgMin | ArgMax => self.better(code, &[&left[..2], &right[..2]].concat()),
        };
        state.extend(self.counts.then(|| code.prim(Prim::Add, &[left[own], right[own]])));
        state
    }

    /// The better of two values with their positions; of equals, the earlier.
    fn better(self, code: &mut Code, pairs: &[Operand]) -> State {
        formula(code, pairs, |pairs| {
            let &[a, a_at, b, b_at] = pairs else { unreachable!("there are two pairs") };
            let is_beyond = if self.reducer.reduction == ArgMin { b.lt(a) } else { b.gt(a) };
            let is_earlier = b_at.lt(a_at);
            let mut wins = is_beyond | b.eq(a) & is_earlier;
            if self.dtype.is_float() {
                wins = wins | if self.reducer.skip_nan { a.is_nan() } else { b.is_nan() & (is_earlier | !a.is_nan()) };
            }
            vec![wins.select(b, a), wins.select(b_at, a_at)]
        })
    }

    /// For one that locates: whether a cell's state has the best value, and has not been skipped.
    pub fn ties(self, code: &mut Code, own: &[Operand], best: &[Operand]) -> Operand {
        let tie = formula(code, &[own[0], own[1], best[0], Operand::index(i64::MAX)], |values| {
            let &[value, position, best, nowhere] = values else { unreachable!("there are four values") };
            let is_best = if self.dtype.is_float() && !self.reducer.skip_nan {
                // Any NaN makes the best one.
                value.eq(best) | value.is_nan()
            } else {
                value.eq(best)
            };
            vec![if self.has_masked_cells { is_best & position.lt(nowhere) } else { is_best }]
        });
        tie[0]
    }

    pub fn monoid(self, code: &mut Code, order: Order) -> Monoid {
        monoid(code, self.neutral(), order, |code, left, right| self.combine(code, left, right))
    }

    /// The result for a state that has been through `cells` cells, skipped ones included.
    pub fn finish(self, code: &mut Code, state: &[Operand], cells: Operand, [min_count, ddof]: [Operand; 2]) -> Cell {
        let count = if self.counts { state[state.len() - 1] } else { cells };
        let zero = Operand::index(0);
        let cell = match self.reducer.reduction {
            Mean => {
                let freedom = code.prim(Prim::Sub, &[count, ddof]);
                let freedom = code.prim(Prim::Max, &[freedom, zero]);
                let divisor = code.convert(freedom, self.dtype.part());
                let parts: State =
                    state[..self.dtype.parts()].iter().map(|&sum| code.prim(Prim::Div, &[sum, divisor])).collect();
                Cell::new(self.dtype, &parts)
            }
            Min | Max if self.tracks_nan() => {
                let nan = Operand::Const(Scalar::from_float(self.dtype.part(), f64::NAN));
                Cell::new(self.dtype, &[code.prim(Prim::Select, &[state[1], nan, state[0]])])
            }
            Sum | Product | Min | Max => Cell::new(self.dtype, state),
            ArgMin | ArgMax => {
                let is_found = code.prim(Prim::Lt, &[state[1], cells]);
                Cell::new(DType::I64, &[code.prim(Prim::Select, &[is_found, state[1], zero])])
            }
            All | Any => Cell::new(ScalarType::Bool.into(), state),
            Count => Cell::new(DType::I64, &[count]),
        };
        let masked = self.has_masked_result.then(|| code.prim(Prim::Lt, &[count, min_count]));
        Cell { masked, ..code.cast(cell, self.result) }
    }
}
