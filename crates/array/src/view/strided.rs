//! The views whose indices are affine. On stored cells they only change the strides.

use smallvec::{SmallVec, smallvec};

use super::gather::gather;
use crate::Result;
use crate::elementwise::Operation;
use crate::error::refuse;
use crate::graph::{Gather, Kind, Node, Term, Terms};
use crate::layout::{Layout, Shape, check_stretches, checked_size, copied, filled, resolve_axes, resolve_axis};

/// In the shape of a `reshape`, the extent that makes the sizes agree.
pub const INFER: usize = usize::MAX;

/// One axis of a view, each of whose steps moves by `step` along a set of the source's axes.
#[derive(Clone, Copy, Default)]
pub(super) struct Walk {
    pub extent: usize,
    pub along: u16,
    pub step: i64,
}

type Walks = SmallVec<[Walk; 4]>;

impl Walk {
    pub const NEW: Self = Self::still(1);

    /// An axis along which each cell is repeated.
    pub const fn still(extent: usize) -> Self {
        Self { extent, along: 0, step: 0 }
    }

    #[inline]
    pub fn whole(source: &Node, axis: usize) -> Self {
        Self { extent: source.shape[axis], along: 1 << axis, step: 1 }
    }

    #[inline]
    fn all(source: &Node) -> Walks {
        filled(source.rank(), |axis| Self::whole(source, axis))
    }
}

/// The view that sets out from the source's index `start`, whose missing entries are zero.
pub(super) fn restride(source: &Term, start: &[i64], walks: &[Walk]) -> Result<Term> {
    let shape = filled(walks.len(), |axis| walks[axis].extent);
    // A view of stored cells is the commonest, and needs no layout for each axis.
    if let Kind::Stored(root, layout) = &source.kind {
        let (extents, strides) = (&source.shape[..], &layout.strides[..]);
        let stride = |axis: usize| if extents[axis] == 1 { 0 } else { strides[axis] };
        let moved = |from: i64, (axis, steps): (usize, i64)| from.wrapping_add(steps.wrapping_mul(stride(axis)));
        let offset = start.iter().copied().enumerate().fold(layout.offset, moved);
        let mut strides = filled(walks.len(), |_| 0);
        for (stride, walk) in strides.iter_mut().zip(walks).filter(|(_, walk)| walk.extent > 1) {
            let mut axes = walk.along;
            while axes != 0 {
                *stride = moved(*stride, (axes.trailing_zeros() as usize, walk.step));
                axes &= axes - 1;
            }
        }
        checked_size(&shape)?;
        return Ok(Node::leaf(source.dtype, shape, Kind::Stored(root.clone(), Layout { offset, strides })));
    }
    let index_along = |axis: usize| {
        let step = |walk: &Walk| if walk.along >> axis & 1 == 1 && walk.extent > 1 { walk.step } else { 0 };
        Layout { offset: start.get(axis).copied().unwrap_or(0), strides: walks.iter().map(step).collect() }
    };
    reindex(source, &shape, &(0..source.rank()).map(index_along).collect::<SmallVec<[_; 4]>>())
}

/// `axes` gives the index along each of the source's axes, which may have more of them by broadcasting.
fn reindex(source: &Term, shape: &Shape, axes: &[Layout]) -> Result<Term> {
    let is_leaf = |term: &Term| matches!(term.kind, Kind::Stored(..) | Kind::Position(_));
    let kind = match &source.kind {
        Kind::Stored(root, layout) => Kind::Stored(root.clone(), layout.through(&source.shape, axes, shape.len())),
        Kind::Position(layout) => Kind::Position(layout.through(&source.shape, axes, shape.len())),
        Kind::Gather(inner) if inner.border.is_none() && inner.indices.iter().all(is_leaf) => {
            let indices = inner.indices.iter().map(|index| reindex(index, shape, axes)).collect::<Result<_>>()?;
            Kind::Gather(Box::new(Gather {
                source: inner.source.clone(),
                indices,
                is_flat: inner.is_flat,
                border: None,
            }))
        }
        Kind::Map(operation, operands) if operands.len() == 1 && is_leaf(&operands[0]) => {
            Kind::Map(*operation, smallvec![reindex(&operands[0], shape, axes)?])
        }
        _ => {
            let indices = axes.iter().map(|axis| Node::position(shape, axis.clone())).collect::<Result<_>>()?;
            return gather(Gather { source: source.clone(), indices, is_flat: false, border: None }, shape.clone());
        }
    };
    Node::make(source.dtype, shape.clone(), kind)
}

pub(super) fn permute(source: &Term, order: &[isize]) -> Result<Term> {
    if order.len() != source.rank() {
        refuse!(Axis, "{order:?} does not name each axis of shape {:?}", source.shape);
    }
    let order = resolve_axes(order, source.rank())?;
    restride(source, &[], &filled(order.len(), |axis| Walk::whole(source, order[axis])))
}

pub(super) fn transpose(source: &Term) -> Result<Term> {
    restride(source, &[], &filled(source.rank(), |axis| Walk::whole(source, source.rank() - 1 - axis)))
}

pub(super) fn swap_axes(source: &Term, first: isize, second: isize) -> Result<Term> {
    let mut walks = Walk::all(source);
    walks.swap(resolve_axis(first, source.rank())?, resolve_axis(second, source.rank())?);
    restride(source, &[], &walks)
}

pub(super) fn move_axis(source: &Term, from: isize, to: isize) -> Result<Term> {
    let mut walks = Walk::all(source);
    let moved = walks.remove(resolve_axis(from, source.rank())?);
    walks.insert(resolve_axis(to, source.rank())?, moved);
    restride(source, &[], &walks)
}

pub(super) fn flip(source: &Term, axis: isize) -> Result<Term> {
    let axis = resolve_axis(axis, source.rank())?;
    let (mut start, mut walks) = (filled(source.rank(), |_| 0), Walk::all(source));
    (start[axis], walks[axis].step) = (source.shape[axis].saturating_sub(1) as i64, -1);
    restride(source, &start, &walks)
}

pub(super) fn insert_axis(source: &Term, axis: isize) -> Result<Term> {
    let mut walks = Walk::all(source);
    walks.insert(resolve_axis(axis, source.rank() + 1)?, Walk::NEW);
    restride(source, &[], &walks)
}

pub(super) fn squeeze(source: &Term, axis: isize) -> Result<Term> {
    let mut walks = Walk::all(source);
    if walks.remove(resolve_axis(axis, source.rank())?).extent != 1 {
        refuse!(Shape, "axis {axis} of shape {:?} cannot be dropped: its extent is not 1", source.shape);
    }
    restride(source, &[], &walks)
}

pub(super) fn diagonal(source: &Term, offset: isize, axes: [isize; 2]) -> Result<Term> {
    let axes = resolve_axes(&axes, source.rank())?;
    let (shifted, other) = if offset >= 0 { (axes[1], axes[0]) } else { (axes[0], axes[1]) };
    let extent = source.shape[shifted].saturating_sub(offset.unsigned_abs()).min(source.shape[other]);
    let along = 1 << shifted | 1 << other;
    let (mut start, mut walks) = (filled(source.rank(), |_| 0), Walk::all(source));
    start[shifted] = if extent == 0 { 0 } else { offset.abs() as i64 };
    walks.retain(|walk| walk.along & along == 0);
    walks.push(Walk { extent, along, step: 1 });
    restride(source, &start, &walks)
}

pub(super) fn windows(source: &Term, axis: isize, length: usize, step: usize) -> Result<Term> {
    let axis = resolve_axis(axis, source.rank())?;
    if step == 0 {
        refuse!(Value, "the step between windows cannot be zero");
    }
    let Some(room) = source.shape[axis].checked_sub(length) else {
        refuse!(Shape, "a window of {length} cells does not fit along axis {axis} of shape {:?}", source.shape);
    };
    let mut walks = Walk::all(source);
    walks.push(Walk { extent: length, ..walks[axis] });
    (walks[axis].extent, walks[axis].step) = (room / step + 1, step as i64);
    restride(source, &[], &walks)
}

pub(super) fn restrided(source: &Term, offset: i64, shape: &[usize], strides: &[i64]) -> Result<Term> {
    if strides.len() != shape.len() {
        refuse!(Shape, "shape {shape:?} and strides {strides:?} have different lengths");
    }
    let (layout, is_empty) = (Layout { offset, strides: strides.into() }, checked_size(shape)? == 0);
    let [lowest, highest] = layout.reach(shape);
    if !is_empty && (lowest < 0 || highest >= source.size() as i128) {
        refuse!(Index, "the strides reach positions {lowest} to {highest}, of only {} cells", source.size());
    }
    let layout = if is_empty { Layout { offset: 0, strides: smallvec![0; shape.len()] } } else { layout };
    reindex(&reshape(source, &[source.size()])?, &shape.into(), &[layout])
}

pub(crate) fn broadcast_to(source: &Term, shape: &[usize]) -> Result<Term> {
    checked_size(shape)?;
    check_stretches(&source.shape, shape)?;
    match source.kind {
        _ if *source.shape == *shape => Ok(source.clone()),
        Kind::Stored(..) | Kind::Position(_) => {
            let along = |axis: usize| axis.checked_sub(shape.len() - source.rank()).map_or(0, |own| 1 << own);
            restride(
                source,
                &[],
                &filled(shape.len(), |axis| Walk { extent: shape[axis], along: along(axis), step: 1 }),
            )
        }
        // Every operation stretches its operands, so one that changes nothing serves.
        _ => {
            let operands: Terms = smallvec![source.clone()];
            Node::make(source.dtype, copied(shape), Kind::Map(Operation::Cast(source.dtype), operands))
        }
    }
}

pub(crate) fn reshape(source: &Term, wanted: &[usize]) -> Result<Term> {
    let mut shape = copied(wanted);
    if let Some(unknown) = shape.iter().position(|&extent| extent == INFER) {
        shape[unknown] = 1;
        shape[unknown] = match checked_size(&shape).ok().and_then(|known| source.size().checked_div(known)) {
            Some(extent) => extent,
            None => refuse!(Shape, "one extent cannot be inferred when reshaping {:?} to the others", source.shape),
        };
    }
    if checked_size(&shape)? != source.size() {
        refuse!(Shape, "cannot reshape {:?} to {shape:?}: their sizes differ", source.shape);
    }
    if shape.iter().eq(&source.shape) {
        return Ok(source.clone());
    }
    let restrided = match &source.kind {
        Kind::Stored(root, layout) => layout.reshaped(&source.shape, &shape).map(|new| Kind::Stored(root.clone(), new)),
        Kind::Position(layout) => layout.reshaped(&source.shape, &shape).map(Kind::Position),
        _ => None,
    };
    if let Some(kind) = restrided {
        return Ok(Node::leaf(source.dtype, shape, kind));
    }
    let indices = smallvec![Node::position(&shape, Layout::row_major(&shape))?];
    gather(Gather { source: source.clone(), indices, is_flat: true, border: None }, shape)
}
