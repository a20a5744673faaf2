//! Reductions and scans: their options, their types and their nodes.

mod tree;

use std::ops::RangeFull;

use smallvec::SmallVec;

use crate::elementwise::convert;
use crate::error::refuse;
use crate::graph::{Kind, Node, Term};
use crate::layout::{Shape, resolve_axes};
use crate::{DType, Expr, Result};

pub(crate) use tree::{BLOCK, COLUMN_BLOCK, LANES, NARROW_LANES, Role, SWEEP, Tree};

/// A way to fold many cells into one. All skip masked cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Product,
    /// The sum, divided by the count less [`Over::ddof`].
    Mean,
    Min,
    Max,
    /// The first position of the least cell, counted in row-major order over the reduced axes.
    ArgMin,
    ArgMax,
    All,
    Any,
    /// How many cells are not skipped.
    Count,
}

impl Reduction {
    pub(crate) fn check_has_scan(self) -> Result<()> {
        if matches!(self, Self::Mean | Self::ArgMin | Self::ArgMax) {
            refuse!(Value, "{self:?} has no scan");
        }
        Ok(())
    }
}

/// The axes of a reduction or a scan, and its policies.
///
/// Where no policy is needed, `..` stands for all axes, `1` for one and `[0, -1]` for several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Over {
    /// `None` for all of them.
    pub(crate) axes: Option<SmallVec<[isize; 4]>>,
    pub(crate) keep_axes: bool,
    pub(crate) skip_nan: bool,
    pub(crate) counts_nan: bool,
    pub(crate) min_count: Option<usize>,
    pub(crate) ddof: usize,
    pub(crate) accumulator: Option<DType>,
}

impl Over {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn axes(axes: impl Into<Self>) -> Self {
        axes.into()
    }

    /// Leaves the reduced axes in the result, with an extent of one.
    pub fn keep_axes(self) -> Self {
        Self { keep_axes: true, ..self }
    }

    /// Skips NaNs as masked cells are skipped. Otherwise a NaN makes the result NaN, and wins an arg-reduction.
    pub fn skip_nan(self) -> Self {
        Self { skip_nan: true, ..self }
    }

    /// For minima and maxima: any number beats NaN, which still counts as a cell. NaNs alone give NaN.
    pub fn nan_loses(self) -> Self {
        Self { skip_nan: true, counts_nan: true, ..self }
    }

    /// Masks a result that has fewer cells than this. By default, only that of a masked operand with none.
    pub fn min_count(self, count: usize) -> Self {
        Self { min_count: Some(count), ..self }
    }

    /// Makes means, variances and deviations divide by the count less `ddof`.
    pub fn ddof(self, ddof: usize) -> Self {
        Self { ddof, ..self }
    }

    /// The type in which sums, products and means are computed and given. 16-bit floats accumulate in `f32`.
    pub fn accumulate_in(self, dtype: DType) -> Self {
        Self { accumulator: Some(dtype), ..self }
    }

    /// The same policies along one axis.
    pub(crate) fn along(&self, axis: isize) -> Self {
        Self { axes: Self::from(axis).axes, ..self.clone() }
    }

    /// A bit for each of the axes.
    pub(crate) fn axis_set(&self, rank: usize) -> Result<u16> {
        match &self.axes {
            Some(axes) => Ok(resolve_axes(axes, rank)?.iter().fold(0, |set, axis| set | 1 << axis)),
            None => Ok(((1u32 << rank) - 1) as u16),
        }
    }
}

impl From<RangeFull> for Over {
    fn from(_: RangeFull) -> Self {
        Self::all()
    }
}

impl From<isize> for Over {
    fn from(axis: isize) -> Self {
        [axis].into()
    }
}

impl<const N: usize> From<[isize; N]> for Over {
    fn from(axes: [isize; N]) -> Self {
        axes[..].into()
    }
}

impl From<&[isize]> for Over {
    fn from(axes: &[isize]) -> Self {
        Self { axes: Some(axes.into()), ..Self::default() }
    }
}

/// When a reduction's result has a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Masking {
    Never,
    IfOperandIs,
    Always,
}

/// The part of a reduction that shapes its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reducer {
    pub reduction: Reduction,
    pub skip_nan: bool,
    /// Whether a NaN that is skipped is counted all the same.
    pub counts_nan: bool,
    pub masking: Masking,
}

impl Reducer {
    /// Whether any grouping of such cells gives the same bits.
    pub fn is_exact(self, cells: DType) -> bool {
        !cells.is_inexact() || matches!(self.reduction, Reduction::All | Reduction::Any | Reduction::Count)
    }

    /// Whether it seeks a position. Ties go to the earlier, so the order of the cells cannot show.
    pub fn locates(self) -> bool {
        matches!(self.reduction, Reduction::ArgMin | Reduction::ArgMax)
    }

    /// For a kernel's setting.
    pub fn to_bytes(self) -> [u8; 3] {
        [self.reduction as u8, u8::from(self.skip_nan) | u8::from(self.counts_nan) << 1, self.masking as u8]
    }

    pub fn from_bytes([reduction, nan, masking]: [u8; 3]) -> Self {
        use Reduction::*;
        Self {
            reduction: [Sum, Product, Mean, Min, Max, ArgMin, ArgMax, All, Any, Count][usize::from(reduction)],
            skip_nan: nan & 1 != 0,
            counts_nan: nan & 2 != 0,
            masking: [Masking::Never, Masking::IfOperandIs, Masking::Always][usize::from(masking)],
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Folding {
    pub reducer: Reducer,
    pub axes: u16,
    pub min_count: i64,
    pub ddof: i64,
}

/// The type in which cells are folded, and that of the result.
pub(crate) fn types(reduction: Reduction, dtype: DType, over: &Over) -> Result<(DType, DType)> {
    use Reduction::*;
    let result = match (reduction, over.accumulator) {
        (Mean, Some(chosen)) if !chosen.is_inexact() => refuse!(Type, "a mean cannot be computed in {chosen}"),
        (Sum | Product, Some(DType::Bool)) => refuse!(Type, "{reduction:?} cannot be computed in bool"),
        (Sum | Product | Mean, Some(chosen)) => chosen,
        (Sum | Product | Mean, None) if dtype.is_inexact() => dtype,
        (Mean, None) => DType::F64,
        (Sum | Product, None) if dtype.is_unsigned() => DType::U64,
        (Sum | Product, None) => DType::I64,
        (Min | Max | ArgMin | ArgMax, _) if dtype.is_complex() => {
            refuse!(Type, "{reduction:?} is not defined for {dtype}")
        }
        (Min | Max, _) if dtype == DType::Bool => return Ok((DType::U8, dtype)),
        (Min | Max, _) => dtype,
        (ArgMin | ArgMax | Count, _) => return Ok((dtype.working(), DType::I64)),
        (All | Any, _) => return Ok((dtype, DType::Bool)),
    };
    Ok((result.working(), result))
}

pub(crate) fn folding(reduction: Reduction, operand: &Node, axes: u16, over: &Over) -> Folding {
    let masking = match (reduction, over.min_count) {
        (Reduction::Count, None) | (_, Some(0)) => Masking::Never,
        (_, None) => Masking::IfOperandIs,
        (_, Some(_)) => Masking::Always,
    };
    let saturate = |count: usize| count.min(i64::MAX as usize) as i64;
    let ddof = if reduction == Reduction::Mean { over.ddof } else { 0 };
    let skip_nan = over.skip_nan && operand.dtype.is_inexact();
    let counts_nan = skip_nan && over.counts_nan && matches!(reduction, Reduction::Min | Reduction::Max);
    let reducer = Reducer { reduction, skip_nan, counts_nan, masking };
    Folding {
        reducer,
        axes,
        min_count: saturate(over.min_count.unwrap_or(ddof.saturating_add(1))),
        ddof: saturate(ddof),
    }
}

fn reduce(operand: &Term, reduction: Reduction, over: &Over) -> Result<Term> {
    use Reduction::*;
    let (axes, (folded, result)) = (over.axis_set(operand.rank())?, types(reduction, operand.dtype, over)?);
    let (mut shape, mut is_empty) = (Shape::new(), false);
    for (axis, &extent) in operand.shape.iter().enumerate() {
        if axes >> axis & 1 == 0 {
            shape.push(extent);
        } else {
            if over.keep_axes {
                shape.push(1);
            }
            is_empty |= extent == 0;
        }
    }
    if is_empty && matches!(reduction, Min | Max | ArgMin | ArgMax) && over.min_count.unwrap_or(0) == 0 {
        refuse!(
            Shape,
            "{reduction:?} over an empty axis of shape {:?} has no value: give a `min_count`",
            operand.shape
        );
    }
    let operand = convert(operand.clone(), folded)?;
    let folding = folding(reduction, &operand, axes, over);
    Node::make(result, shape, Kind::Reduce(operand, folding))
}

fn scan(operand: &Term, reduction: Reduction, over: &Over) -> Result<Term> {
    reduction.check_has_scan()?;
    let (operand, axes) = match over.axes {
        None => (crate::view::reshape(operand, &[operand.size()])?, 1),
        Some(_) => (operand.clone(), over.axis_set(operand.rank())?),
    };
    if axes.count_ones() != 1 {
        refuse!(Axis, "a scan goes along one axis, or along all cells in row-major order");
    }
    let (folded, result) = types(reduction, operand.dtype, over)?;
    let operand = convert(operand, folded)?;
    let folding = folding(reduction, &operand, axes, over);
    Node::make(result, operand.shape.clone(), Kind::Scan(operand, folding))
}

macro_rules! folds {
    ($($(#[$doc:meta])* $name:ident = $fold:ident($reduction:ident);)*) => {
        shared_methods! {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(&self, over: impl Into<Over>) -> Expr {
                self.$fold(Reduction::$reduction, over)
            }
        )*}
    };
}

folds! {
    /// Integers and booleans are summed in 64 bits. Floats are summed in blocks, so errors grow slowly.
    sum = reduce(Sum);
    prod = reduce(Product);
    mean = reduce(Mean);
    min = reduce(Min);
    max = reduce(Max);
    /// The first position of the least cell, counted in row-major order over the reduced axes.
    argmin = reduce(ArgMin);
    /// The first position of the greatest cell, counted in row-major order over the reduced axes.
    argmax = reduce(ArgMax);
    all = reduce(All);
    any = reduce(Any);
    /// How many cells are not masked.
    count = reduce(Count);
    /// The running sums: see [`Self::scan`].
    cumsum = scan(Sum);
    cumprod = scan(Product);
    cummin = scan(Min);
    cummax = scan(Max);
}

shared_methods! {
    /// Folds the cells along some axes. The grouping of floats depends only on the shape and the axes.
    #[inline]
    pub fn reduce(&self, reduction: Reduction, over: impl Into<Over>) -> Expr {
        Expr(self.term().and_then(|term| reduce(term, reduction, &over.into())))
    }

    /// The running reduction along one axis, or with `..` along all the cells, in order.
    ///
    /// A masked cell is skipped and stays masked; with a `min_count` of zero it shows the running value.
    pub fn scan(&self, reduction: Reduction, over: impl Into<Over>) -> Expr {
        Expr(self.term().and_then(|term| scan(term, reduction, &over.into())))
    }

    /// The mean squared distance from the mean, in two passes. [`Over::ddof`] of 1 gives the sample variance.
    pub fn var(&self, over: impl Into<Over>) -> Expr {
        let over = over.into();
        let (folded, result) = match self.term().and_then(|term| types(Reduction::Mean, term.dtype, &over)) {
            Ok(types) => types,
            Err(error) => return error.into(),
        };
        let cells = self.lazy().cast(folded);
        let centre = cells.mean(over.clone().accumulate_in(folded).keep_axes().ddof(0).min_count(0));
        (cells - centre).abs_squared().mean(over.accumulate_in(result.real()))
    }

    /// The square root of [`Self::var`].
    pub fn std(&self, over: impl Into<Over>) -> Expr {
        self.var(over).sqrt()
    }
}
