//! The views whose indices are computed: from other arrays, or by wrapping and clamping.

use std::ops::Range;

use smallvec::smallvec;

use super::positions::true_positions;
use super::strided::{Walk, broadcast_to, reshape, restride};
use crate::elementwise::{Operation, convert, map, tiny};
use crate::error::refuse;
use crate::graph::{Gather, Kind, Node, Term, Terms};
use crate::layout::{Layout, Shape, broadcast, check_one_each, checked_size, copied, resolve_axis};
use crate::{DType, Expr, MAX_RANK, Result, Value, plan};

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    /// A constant, or [`Value::Masked`]. What is written there is dropped.
    Fill(Value),
    /// The cell at the nearer end.
    Nearest,
    /// The other end of the axis.
    Wrap,
    /// The axis mirrored about its end cell: `c b | a b c | b a`.
    Reflect,
}

impl Boundary {
    pub const MASKED: Self = Self::Fill(Value::Masked);

    pub fn fill(value: impl Into<Value>) -> Self {
        Self::Fill(value.into())
    }
}

/// When the indices of a gather are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Indices {
    /// As the view is made, so that it is checked once and can be written without failing.
    Fixed,
    /// With the rest of the expression.
    Live,
}

pub(super) fn gather(gather: Gather, shape: Shape) -> Result<Term> {
    if gather.source.size() == 0 && !shape.contains(&0) {
        refuse!(Index, "shape {:?} has no cell to take", gather.source.shape);
    }
    Node::make(gather.source.dtype, shape, Kind::Gather(Box::new(gather)))
}

/// A view of `shape` whose index `i` along axis `k` is the source's `i + starts[k]`, on or off its ends.
pub(super) fn extend(source: &Term, shape: Shape, starts: &[i64], boundary: Boundary) -> Result<Term> {
    use Operation::{And, Less, LessEqual};
    let (mut indices, mut inside) = (Terms::new(), None);
    for (axis, (&start, &extent)) in starts.iter().zip(&source.shape).enumerate() {
        let extent = extent as i64;
        let Some(end) = i64::try_from(shape[axis]).ok().and_then(|count| start.checked_add(count)) else {
            refuse!(Memory, "the indices of shape {shape:?} overflow");
        };
        let index = Node::position(&shape, Layout { offset: start, ..Layout::along(axis, shape.len()) })?;
        if start >= 0 && end <= extent {
            indices.push(index);
            continue;
        }
        indices.push(brought_inside(&index, start..end, extent, boundary)?);
        for test in [map(LessEqual, smallvec![Node::integer(0), index.clone()])?, with(Less, &index, extent)?] {
            inside = Some(match inside {
                Some(others) => map(And, smallvec![others, test])?,
                None => test,
            });
        }
    }
    let border = match (boundary, inside) {
        (Boundary::Fill(value), Some(inside)) => Some([inside, Expr::scalar(value, source.dtype).0?]),
        _ => None,
    };
    if let (Some([_, fill]), 0) = (&border, source.size()) {
        // A gather needs some cell to read, though none of these indices applies.
        let stand_in = plan::evaluate(&broadcast_to(fill, &[1])?)?.term;
        let border = Some([Expr::scalar(false, DType::Bool).0?, fill.clone()]);
        return gather(Gather { source: stand_in, indices: smallvec![Node::integer(0)], is_flat: true, border }, shape);
    }
    gather(Gather { source: source.clone(), indices, is_flat: false, border }, shape)
}

fn with(operation: Operation, index: &Term, number: i64) -> Result<Term> {
    map(operation, smallvec![index.clone(), Node::integer(number)])
}

/// The index within an axis that stands for one in the range `reach`.
///
/// Where that is at most one period away there is no division, so that whole vectors are loaded between the ends.
fn brought_inside(index: &Term, reach: Range<i64>, extent: i64, boundary: Boundary) -> Result<Term> {
    use Operation::{Abs, Add, Choose, Less, Maximum, Minimum, Modulo, Subtract};
    let last = extent - 1;
    let is_within = |margin: i64| reach.start >= -margin && reach.end <= extent.saturating_add(margin);
    let nearest = || with(Minimum, &with(Maximum, index, 0)?, last);
    match boundary {
        Boundary::Nearest | Boundary::Fill(_) => nearest(),
        Boundary::Wrap if is_within(extent) => {
            let crossings = [(reach.start < 0, 0, [extent, 0]), (reach.end > extent, extent, [0, -extent])];
            crossings.into_iter().filter(|crossing| crossing.0).try_fold(index.clone(), |moved, (_, end, moves)| {
                let [before, after] = moves.map(Node::integer);
                map(Add, smallvec![moved, map(Choose, smallvec![with(Less, index, end)?, before, after])?])
            })
        }
        Boundary::Wrap => with(Modulo, index, extent.max(1)),
        Boundary::Reflect if is_within(last) => {
            let nearest = nearest()?;
            map(Add, smallvec![nearest.clone(), map(Subtract, smallvec![nearest, index.clone()])?])
        }
        Boundary::Reflect => {
            let phase = with(Modulo, index, last.saturating_mul(2).max(1))?;
            let distance = map(Abs, smallvec![with(Add, &phase, -last)?])?;
            map(Subtract, smallvec![Node::integer(last), distance])
        }
    }
}

/// The view whose cell `i` is the source's `i + direction · offsets`.
pub(super) fn displace(source: &Term, offsets: &[isize], direction: i64, boundary: Boundary) -> Result<Term> {
    check_one_each(offsets.len(), "offsets", &source.shape)?;
    let start = |(&offset, &extent): (&isize, &usize)| {
        let (offset, extent) = (offset as i128 * i128::from(direction), extent as i128);
        // Far offsets give the cells of nearer ones, which cannot overflow.
        (match boundary {
            Boundary::Wrap => offset.rem_euclid(extent.max(1)),
            Boundary::Reflect => offset % (2 * extent - 2).max(1),
            _ => offset.clamp(-extent, extent),
        }) as i64
    };
    extend(source, source.shape.clone(), &offsets.iter().zip(&source.shape).map(start).collect::<Vec<_>>(), boundary)
}

pub(super) fn pad(source: &Term, widths: &[(usize, usize)], boundary: Boundary) -> Result<Term> {
    check_one_each(widths.len(), "widths", &source.shape)?;
    let widen =
        |(&(before, after), extent): (&(usize, usize), &usize)| extent.saturating_add(before).saturating_add(after);
    let starts: Vec<i64> = widths.iter().map(|&(before, _)| (before as i64).wrapping_neg()).collect();
    extend(source, widths.iter().zip(&source.shape).map(widen).collect(), &starts, boundary)
}

pub(super) fn block(source: &Term, starts: &[i64], shape: &[usize], boundary: Boundary) -> Result<Term> {
    check_one_each(starts.len(), "starts", &source.shape)?;
    check_one_each(shape.len(), "extents", &source.shape)?;
    extend(source, shape.into(), starts, boundary)
}

pub(super) fn tile(source: &Term, counts: &[usize]) -> Result<Term> {
    check_one_each(counts.len(), "counts", &source.shape)?;
    let shape: Shape = counts.iter().zip(&source.shape).map(|(count, extent)| extent.saturating_mul(*count)).collect();
    let walks = counts.iter().enumerate().flat_map(|(axis, &count)| [Walk::still(count), Walk::whole(source, axis)]);
    if let Some(view) = merged(source, walks, &shape)? {
        return Ok(view);
    }
    extend(source, shape, &vec![0; counts.len()], Boundary::Wrap)
}

/// The cells of a strided view under `shape`, where an index along the last axis would need a division for each.
fn merged(source: &Term, walks: impl Iterator<Item = Walk>, shape: &[usize]) -> Result<Option<Term>> {
    let walks: Vec<Walk> = walks.filter(|walk| walk.extent != 1).collect();
    let suits = shape.last() != source.shape.last() && checked_size(shape)? > 0 && walks.len() <= MAX_RANK;
    suits.then(|| reshape(&restride(source, &[], &walks)?, shape)).transpose()
}

pub(super) fn repeat(source: &Term, count: usize, axis: isize) -> Result<Term> {
    let axis = resolve_axis(axis, source.rank())?;
    let mut shape = source.shape.clone();
    shape[axis] = shape[axis].saturating_mul(count);
    let whole = |axis| Walk::whole(source, axis);
    let walks = (0..=axis).map(whole).chain([Walk::still(count)]).chain((axis + 1..source.rank()).map(whole));
    if let Some(view) = merged(source, walks, &shape)? {
        return Ok(view);
    }
    let mut indices = own_indices(&shape)?;
    let count = Node::integer(count.clamp(1, i64::MAX as usize) as i64);
    indices[axis] = map(Operation::Quotient, smallvec![indices[axis].clone(), count])?;
    gather(Gather { source: source.clone(), indices, is_flat: false, border: None }, shape)
}

/// Each cell's index along each axis.
fn own_indices(shape: &[usize]) -> Result<Terms> {
    (0..shape.len()).map(|axis| Node::position(shape, Layout::along(axis, shape.len()))).collect()
}

/// A caller's indices along one axis, counted from its start and checked.
fn checked(indices: Expr, source: &Node, axis: usize, when: Indices) -> Result<Term> {
    let (indices, settings) = (indices.0?, [source.shape[axis] as u64, axis as u64]);
    if !indices.dtype.is_integer() {
        refuse!(Type, "indices are integers, not {}", indices.dtype);
    }
    match when {
        Indices::Fixed => match tiny::resolved_indices(&indices, source.shape[axis]) {
            Some(resolved) => Ok(resolved.term),
            None => Ok(plan::evaluate_named(within_extent, indices, settings)?.term),
        },
        Indices::Live => within_extent(indices, settings),
    }
}

fn within_extent(mut indices: Term, extent_and_axis: [u64; 2]) -> Result<Term> {
    if indices.dtype == DType::U64 {
        // Wrapping would make a huge index count from the end.
        indices = map(Operation::Minimum, smallvec![indices, Expr::scalar(i64::MAX, DType::U64).0?])?;
    }
    let [extent, axis] = extent_and_axis.map(|number| Node::integer(number as i64));
    map(Operation::CheckIndex, smallvec![convert(indices, DType::I64)?, extent, axis])
}

/// Adds axes of extent one after a term's own, which moves those away from the end when it is broadcast.
fn followed_by(term: &Term, axes: usize) -> Result<Term> {
    if axes == 0 {
        return Ok(term.clone());
    }
    let walks = (0..term.rank()).map(|axis| Walk::whole(term, axis)).chain(std::iter::repeat_n(Walk::NEW, axes));
    restride(term, &[], &walks.collect::<Vec<_>>())
}

/// Replaces the source's axes from `first` on, one for each of `picks`, by the shape that those broadcast to.
fn pick(source: &Term, first: usize, picks: &[Term]) -> Result<Term> {
    if let ([only], 1) = (picks, source.rank()) {
        let whole = Gather { source: source.clone(), indices: smallvec![only.clone()], is_flat: false, border: None };
        return gather(whole, copied(&only.shape));
    }
    let mut picked = Shape::new();
    picks.iter().try_for_each(|pick| broadcast(&mut picked, &pick.shape))?;
    let after = &source.shape[first + picks.len()..];
    let shape: Shape = [&source.shape[..first], &picked, after].concat().into();
    let mut indices = own_indices(&shape)?;
    indices.drain(first..first + picked.len());
    indices.insert_many(first, picks.iter().map(|pick| followed_by(pick, after.len())).collect::<Result<Terms>>()?);
    gather(Gather { source: source.clone(), indices, is_flat: false, border: None }, shape)
}

pub(super) fn take(source: &Term, indices: Expr, axis: isize, when: Indices) -> Result<Term> {
    let axis = resolve_axis(axis, source.rank())?;
    pick(source, axis, &[checked(indices, source, axis, when)?])
}

fn checked_leading(source: &Term, indices: Vec<Expr>, when: Indices) -> Result<Vec<Term>> {
    if indices.len() > source.rank() {
        refuse!(Index, "{} arrays of indices are too many for shape {:?}", indices.len(), source.shape);
    }
    indices.into_iter().enumerate().map(|(axis, indices)| checked(indices, source, axis, when)).collect()
}

pub(super) fn at(source: &Term, indices: Vec<Expr>, when: Indices) -> Result<Term> {
    pick(source, 0, &checked_leading(source, indices, when)?)
}

pub(super) fn grid(source: &Term, indices: Vec<Expr>, when: Indices) -> Result<Term> {
    let lists = checked_leading(source, indices, when)?;
    let spread = |(at, list)| followed_by(list, lists[at + 1..].iter().map(|later: &Term| later.rank()).sum());
    pick(source, 0, &lists.iter().enumerate().map(spread).collect::<Result<Terms>>()?)
}

pub(super) fn take_along(source: &Term, indices: Expr, axis: isize, when: Indices) -> Result<Term> {
    let axis = resolve_axis(axis, source.rank())?;
    let picks = checked(indices, source, axis, when)?;
    let fits = |other: usize| other == axis || [1, source.shape[other]].contains(&picks.shape[other]);
    if picks.rank() != source.rank() || !(0..source.rank()).all(fits) {
        refuse!(Shape, "indices of shape {:?} do not match shape {:?} off axis {axis}", picks.shape, source.shape);
    }
    if source.rank() == 1 {
        return pick(source, 0, &[picks]);
    }
    let mut shape = source.shape.clone();
    shape[axis] = picks.shape[axis];
    let mut indices = own_indices(&shape)?;
    indices[axis] = picks;
    gather(Gather { source: source.clone(), indices, is_flat: false, border: None }, shape)
}

pub(super) fn select(source: &Term, selector: Expr) -> Result<Term> {
    let (dtype, leading) = (selector.dtype()?, selector.shape()?);
    if dtype != DType::Bool {
        refuse!(Type, "a selection is made by booleans, not {dtype}");
    }
    let Some(rest) = source.shape.strip_prefix(leading) else {
        refuse!(Shape, "a selector of shape {leading:?} does not match the leading axes of shape {:?}", source.shape);
    };
    let rows = reshape(source, &[&[leading.iter().product()], rest].concat())?;
    pick(&rows, 0, &[true_positions(&selector)?.term])
}
