//! Views: the same cells under other indices or another type.
//!
//! Each is defined once, on terms. An array's view is an array, which can be written; an expression's
//! is an expression, and joins the pass that evaluates it.

mod device;
mod gather;
mod positions;
mod shallow;
mod slice;
mod strided;

use smallvec::smallvec;

use crate::array::Writing::{self, Distinct, ReadOnly, Repeating};
use crate::elementwise::{Operation, map};
use crate::graph::{Kind, Term};
use crate::layout::resolve_axis;
use crate::{Array, DType, Expr, Result};

pub use gather::Boundary;
use gather::Indices;
pub use slice::Index;
pub use strided::INFER;
pub(crate) use strided::{broadcast_to, reshape};

/// What a view of a `T` is: a `Result<Array>` for an [`Array`], and an [`Expr`] for an `Expr`.
pub type Viewed<T> = <T as Viewable>::View;

pub trait Viewable {
    type View;
    const INDICES: Indices;
}

impl Viewable for Array {
    type View = Result<Self>;
    const INDICES: Indices = Indices::Fixed;
}

impl Viewable for Expr {
    type View = Self;
    const INDICES: Indices = Indices::Live;
}

impl Array {
    fn view(&self, writing: Writing, make: impl FnOnce(&Term) -> Result<Term>) -> Result<Self> {
        let term = make(&self.term)?;
        let writing = match (self.writing.max(writing), &term.kind) {
            (Repeating, Kind::Stored(_, layout)) if layout.is_distinct(&term.shape) => Distinct,
            (writing, _) => writing,
        };
        Ok(Self { term, writing })
    }
}

impl Expr {
    fn view(&self, _: Writing, make: impl FnOnce(&Term) -> Result<Term>) -> Self {
        Self(self.term().and_then(make))
    }
}

impl Boundary {
    fn writing(self) -> Writing {
        if matches!(self, Self::Fill(_)) { Distinct } else { Repeating }
    }
}

/// The cells around each cell of an array, for [`Array::stencil`].
pub struct Neighbours {
    centre: Expr,
    boundary: Boundary,
}

impl Neighbours {
    /// The cell that lies `offsets` away, along each axis.
    pub fn at(&self, offsets: impl AsRef<[isize]>) -> Expr {
        self.centre.view(ReadOnly, |term| gather::displace(term, offsets.as_ref(), 1, self.boundary))
    }
}

shared_methods! {
    /// The cells that subscripts pick: see [`s!`](crate::s). Axes that are left over stay whole.
    pub fn slice(&self, subscripts: impl AsRef<[Index]>) -> Viewed<Self> {
        self.view(Distinct, |term| slice::slice(term, subscripts.as_ref()))
    }

    /// The axes in reverse order.
    pub fn transpose(&self) -> Viewed<Self> {
        self.view(Distinct, strided::transpose)
    }

    /// The axes in the given order. Here and everywhere, a negative axis counts from the last.
    pub fn permute(&self, order: impl AsRef<[isize]>) -> Viewed<Self> {
        self.view(Distinct, |term| strided::permute(term, order.as_ref()))
    }

    pub fn swap_axes(&self, first: isize, second: isize) -> Viewed<Self> {
        self.view(Distinct, |term| strided::swap_axes(term, first, second))
    }

    pub fn move_axis(&self, from: isize, to: isize) -> Viewed<Self> {
        self.view(Distinct, |term| strided::move_axis(term, from, to))
    }

    /// One axis reversed.
    pub fn flip(&self, axis: isize) -> Viewed<Self> {
        self.view(Distinct, |term| strided::flip(term, axis))
    }

    /// The cells in row-major order under another shape, one of whose extents may be [`INFER`].
    /// It is a view whatever the strides are.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Viewed<Self> {
        self.view(Distinct, |term| reshape(term, shape.as_ref()))
    }

    /// The cells in row-major order, along one axis.
    pub fn flatten(&self) -> Viewed<Self> {
        self.view(Distinct, |term| reshape(term, &[term.size()]))
    }

    /// With a new axis of extent one, which is `axis` of the result.
    pub fn insert_axis(&self, axis: isize) -> Viewed<Self> {
        self.view(Distinct, |term| strided::insert_axis(term, axis))
    }

    /// Without an axis of extent one.
    pub fn squeeze(&self, axis: isize) -> Viewed<Self> {
        self.view(Distinct, |term| strided::squeeze(term, axis))
    }

    /// The cells at `[i, i + offset]` of two axes, along a new last axis.
    pub fn diagonal(&self, offset: isize, axes: [isize; 2]) -> Viewed<Self> {
        self.view(Distinct, |term| strided::diagonal(term, offset, axes))
    }

    /// Runs of `length` cells that start `step` apart along `axis`. A new last axis goes along each run.
    pub fn windows(&self, axis: isize, length: usize, step: usize) -> Viewed<Self> {
        let writing = if step < length { Repeating } else { Distinct };
        self.view(writing, |term| strided::windows(term, axis, length, step))
    }

    /// The cells whose row-major positions are `offset + Σ index[k] · strides[k]`, all of which have to exist.
    pub fn restrided(&self, offset: i64, shape: impl AsRef<[usize]>, strides: impl AsRef<[i64]>) -> Viewed<Self> {
        self.view(Repeating, |term| strided::restrided(term, offset, shape.as_ref(), strides.as_ref()))
    }

    /// Stretched to a shape, and read-only.
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Viewed<Self> {
        self.view(ReadOnly, |term| broadcast_to(term, shape.as_ref()))
    }

    /// The cells moved towards higher indices, by an amount for each axis.
    pub fn shift(&self, amounts: impl AsRef<[isize]>, boundary: Boundary) -> Viewed<Self> {
        let writing = if boundary == Boundary::Wrap { Distinct } else { boundary.writing() };
        self.view(writing, |term| gather::displace(term, amounts.as_ref(), -1, boundary))
    }

    /// The cells moved along one axis, those that leave one end entering at the other.
    pub fn roll(&self, amount: isize, axis: isize) -> Viewed<Self> {
        self.view(Distinct, |term| {
            let mut amounts = vec![0; term.rank()];
            amounts[resolve_axis(axis, term.rank())?] = amount;
            gather::displace(term, &amounts, -1, Boundary::Wrap)
        })
    }

    /// With more cells before and after each axis.
    pub fn pad(&self, widths: impl AsRef<[(usize, usize)]>, boundary: Boundary) -> Viewed<Self> {
        self.view(boundary.writing(), |term| gather::pad(term, widths.as_ref(), boundary))
    }

    /// The block of `shape` whose first cell is at the index `starts`. It may reach beyond the ends.
    pub fn extended(&self, starts: impl AsRef<[i64]>, shape: impl AsRef<[usize]>, boundary: Boundary) -> Viewed<Self> {
        self.view(boundary.writing(), |term| gather::block(term, starts.as_ref(), shape.as_ref(), boundary))
    }

    /// The whole repeated a number of times along each axis.
    pub fn tile(&self, counts: impl AsRef<[usize]>) -> Viewed<Self> {
        self.view(Repeating, |term| gather::tile(term, counts.as_ref()))
    }

    /// Each cell repeated `count` times along an axis.
    pub fn repeat(&self, count: usize, axis: isize) -> Viewed<Self> {
        self.view(Repeating, |term| gather::repeat(term, count, axis))
    }

    /// The cells, or the rows, where a selector with the shape of the leading axes is true and not masked.
    /// The selector is evaluated now; the cells stay shared.
    pub fn select(&self, selector: impl Into<Expr>) -> Viewed<Self> {
        self.view(Distinct, |term| gather::select(term, selector.into()))
    }

    /// The cells at `indices` along one axis, which is replaced by the axes of `indices`.
    ///
    /// In this and the other gathers a negative index counts from the end, and a masked one gives a masked
    /// cell. An array reads the indices now, and an expression when it is evaluated.
    pub fn take(&self, indices: impl Into<Expr>, axis: isize) -> Viewed<Self> {
        self.view(Repeating, |term| gather::take(term, indices.into(), axis, Self::INDICES))
    }

    /// For each place on the other axes, the cells at that place's `indices` along `axis`.
    pub fn take_along(&self, indices: impl Into<Expr>, axis: isize) -> Viewed<Self> {
        self.view(Repeating, |term| gather::take_along(term, indices.into(), axis, Self::INDICES))
    }

    /// The cells at points: there is an operand for each leading axis, and they broadcast together.
    pub fn at(&self, indices: impl IntoIterator<Item: Into<Expr>>) -> Viewed<Self> {
        self.view(Repeating, |term| gather::at(term, indices.into_iter().map(Into::into).collect(), Self::INDICES))
    }

    /// The cells at every combination of the indices that are given for each leading axis.
    pub fn grid(&self, indices: impl IntoIterator<Item: Into<Expr>>) -> Viewed<Self> {
        self.view(Repeating, |term| gather::grid(term, indices.into_iter().map(Into::into).collect(), Self::INDICES))
    }

    /// The cells converted as they are read, and converted back as they are written.
    ///
    /// Integers wrap, floats are truncated towards zero to give integers, and complex numbers lose their
    /// imaginary parts to give real ones.
    pub fn cast(&self, dtype: DType) -> Viewed<Self> {
        self.view(Distinct, |term| match term.dtype == dtype && term.as_weak().is_none() {
            true => Ok(term.clone()),
            false => map(Operation::Cast(dtype), smallvec![term.clone()]),
        })
    }

    pub fn real(&self) -> Viewed<Self> {
        self.view(Distinct, |term| map(Operation::Real, smallvec![term.clone()]))
    }

    /// The imaginary parts: read-only zeros, unless the cells are complex.
    pub fn imag(&self) -> Viewed<Self> {
        let writing = if self.term().is_ok_and(|term| term.dtype.is_complex()) { Distinct } else { ReadOnly };
        self.view(writing, |term| map(Operation::Imag, smallvec![term.clone()]))
    }

    /// The values without their mask, which writing them leaves alone. Those of computed cells that are
    /// masked are unspecified.
    pub fn values(&self) -> Viewed<Self> {
        self.view(Distinct, |term| map(Operation::Values, smallvec![term.clone()]))
    }

    /// Booleans that are true where a cell is masked. Writing them masks and unmasks cells.
    pub fn mask(&self) -> Viewed<Self> {
        self.view(Distinct, |term| map(Operation::Mask, smallvec![term.clone()]))
    }

    /// For each cell, what `cell` makes of its neighbours. It is called once, and what it builds runs as one pass.
    pub fn stencil<E: Into<Expr>>(&self, boundary: Boundary, cell: impl FnOnce(&Neighbours) -> E) -> Expr {
        let result = cell(&Neighbours { centre: self.lazy(), boundary }).into();
        self.term().map_or_else(Expr::from, |term| result.broadcast_to(&term.shape))
    }

    /// The row-major positions of the cells that are neither zero nor masked, as `i64`s.
    pub fn nonzero(&self) -> Result<Array> {
        positions::true_positions(&self.lazy())
    }
}
