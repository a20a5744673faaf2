//! Views run backwards: the cells of a view, put in their places among those of its source.
//!
//! That one operation is assignment to a slice, concatenation, and the adjoint of a view.

use super::{Library, Recorder, id, terms};
use crate::elementwise::convert;
use crate::error::refuse;
use crate::graph::{Gather, Kind, Node, Term, Terms};
use crate::layout::{Layout, resolve_axis};
use crate::view::{broadcast_to, reshape};
use crate::{DType, Expr, Operation, Result};

impl Gather {
    /// Its indices where they apply. Under a border, they are clamped only so that they stay in bounds elsewhere.
    pub fn unclamped_indices(&self) -> impl Iterator<Item = &Term> {
        self.indices.iter().map(|index| match &index.kind {
            Kind::Map(Operation::Minimum, outer) if self.border.is_some() => match &outer[0].kind {
                Kind::Map(Operation::Maximum, inner) => &inner[0],
                _ => index,
            },
            _ => index,
        })
    }

    /// Each of its indices as a layout of its own `shape`, if all are such.
    pub(super) fn affine_indices(&self, shape: &[usize]) -> Option<Vec<Layout>> {
        let layout = |index: &Term| match &index.kind {
            Kind::Position(layout) if *index.shape == *shape => Some(layout.clone()),
            _ => None,
        };
        self.unclamped_indices().map(layout).collect()
    }

    pub fn is_reshape(&self, shape: &[usize]) -> bool {
        let is_whole = self.is_flat && self.border.is_none() && self.source.size() == shape.iter().product();
        is_whole && self.affine_indices(shape).is_some_and(|at| at[0].offset == 0 && at[0].is_row_major(shape))
    }

    /// The row-major position in the source of each of its cells.
    pub(super) fn positions(&self, shape: &[usize]) -> Result<Term> {
        let source = Node::position(&self.source.shape, Layout::row_major(&self.source.shape))?;
        let gather = Self { source, indices: self.indices.clone(), is_flat: self.is_flat, border: None };
        Node::make(DType::I64, shape.into(), Kind::Gather(Box::new(gather)))
    }

    /// How a strided view of `shape` walks each axis of its source, unless two of those go together.
    pub(super) fn slices(&self, shape: &[usize]) -> Option<Vec<Slice>> {
        let mut slices = Vec::<Slice>::new();
        for index in self.affine_indices(shape).filter(|_| !self.is_flat)? {
            let mut moving = (0..shape.len()).filter(|&axis| shape[axis] > 1 && index.strides[axis] != 0);
            let along = moving.next();
            if moving.next().is_some() || along.is_some() && slices.iter().any(|slice| slice.along == along) {
                return None;
            }
            slices.push(Slice { start: index.offset, step: along.map_or(1, |axis| index.strides[axis]), along });
        }
        Some(slices)
    }
}

/// The indices along one axis of a source that a view takes.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    start: i64,
    step: i64,
    /// The view's axis that walks them, unless there is only one.
    pub along: Option<usize>,
}

/// The cells of `elsewhere`, with those of `cells` where the slices lead. Axes that walk no slice have one cell.
pub(super) fn embed(cells: &Term, slices: &[Slice], elsewhere: &Term) -> Result<Term> {
    let shape = &elsewhere.shape;
    if cells.size() == 0 || elsewhere.size() == 0 {
        return Ok(elsewhere.clone());
    }
    let still = Layout { offset: 0, strides: shape.iter().map(|_| 0).collect() };
    let mut indices = Terms::from_elem(Node::position(shape, still.clone())?, cells.rank());
    let mut tests = Vec::new();
    for (axis, &Slice { start, step, along }) in slices.iter().enumerate() {
        let (sign, spacing) = (step.signum(), step.abs());
        let last = along.map_or(0, |along| cells.shape[along] as i64 - 1);
        let mut layout = Layout { offset: -start * sign, ..still.clone() };
        layout.strides[axis] = sign;
        let ([lowest, highest], earlier_tests) = (layout.reach(shape), tests.len());
        let distance = Expr(Node::position(shape, layout));
        if lowest < 0 {
            tests.push(distance.ge(0));
        }
        if highest > (last * spacing).into() {
            tests.push(distance.le(last * spacing));
        }
        if spacing > 1 {
            tests.push(distance.fmod(spacing).eq(0));
        }
        let index = if spacing > 1 { distance.trunc_div(spacing) } else { distance };
        if let Some(along) = along {
            indices[along] = if tests.len() > earlier_tests { index.clip(0, last) } else { index }.0?;
        }
    }
    let inside = tests.into_iter().reduce(|others, test| others & test).map(|inside| inside.0).transpose()?;
    let border = inside.map(|inside| [inside, elsewhere.clone()]);
    let gather = Gather { source: cells.clone(), indices, is_flat: false, border };
    Node::make(cells.dtype, shape.clone(), Kind::Gather(Box::new(gather)))
}

pub(super) fn zeros(dtype: DType, shape: &[usize]) -> Result<Term> {
    broadcast_to(&Node::constant(0.into(), dtype, false), shape)
}

impl Recorder {
    /// What `base` would be after assigning `values` to a view of it. It comes from [`Self::distinct`].
    pub fn replaced(&mut self, base: &Expr, view: &Expr, values: &Expr) -> Result<Expr> {
        let (base, mut view) = (base.term()?, view.term()?);
        let mut cells = broadcast_to(&convert(values.0.clone()?, view.dtype)?, &view.shape)?;
        while id(view) != id(base) {
            view = match &view.kind {
                Kind::Stage(operand) => operand,
                Kind::Gather(gather) if gather.border.is_none() => {
                    cells = self.put_back(gather, &cells)?;
                    &gather.source
                }
                _ => refuse!(ReadOnly, "an expression of shape {:?} is no view that can be assigned", view.shape),
            };
        }
        Ok(Expr(Ok(cells)))
    }

    fn put_back(&mut self, view: &Gather, cells: &Term) -> Result<Term> {
        let (source, shape) = (&view.source, &cells.shape);
        let walked = |slices: &[Slice]| slices.iter().filter_map(|slice| Some(shape[slice.along?])).product::<usize>();
        match view.slices(shape) {
            _ if cells.size() == 0 => Ok(source.clone()),
            _ if view.is_reshape(shape) => reshape(cells, &source.shape),
            Some(slices) if walked(&slices) == cells.size() => embed(cells, &slices, source),
            _ => {
                let operands = vec![source.clone(), view.positions(shape)?, cells.clone()];
                self.call(Library::Put, source.dtype, &source.shape, operands)
            }
        }
    }

    /// Parts of one type, one after another along an axis. Unlike [`crate::Array::concatenate`], it stores nothing.
    pub fn concatenate(parts: &[Expr], axis: isize) -> Result<Expr> {
        let parts = terms(parts)?;
        let Some(first) = parts.first() else { refuse!(Value, "there is nothing to join") };
        let axis = resolve_axis(axis, first.rank())?;
        for part in &parts {
            let fits = |other: usize| other == axis || part.shape[other] == first.shape[other];
            if part.dtype != first.dtype || part.rank() != first.rank() || !(0..first.rank()).all(fits) {
                refuse!(Shape, "shapes {:?} and {:?} cannot be joined along axis {axis}", first.shape, part.shape);
            }
        }
        Ok(Expr(join(&parts, axis)))
    }
}

/// Halving the parts lets a cell find its own in a few tests.
fn join(parts: &[Term], axis: usize) -> Result<Term> {
    if let [part] = parts {
        return Ok(part.clone());
    }
    let (left, right) = parts.split_at(parts.len() / 2);
    let (left, right) = (join(left, axis)?, join(right, axis)?);
    let mut shape = left.shape.clone();
    shape[axis] = shape[axis].saturating_add(right.shape[axis]);
    let slices = |start: usize| -> Vec<Slice> {
        let slice = |other| Slice { start: if other == axis { start as i64 } else { 0 }, step: 1, along: Some(other) };
        (0..shape.len()).map(slice).collect()
    };
    let later = embed(&right, &slices(left.shape[axis]), &zeros(left.dtype, &shape)?)?;
    embed(&left, &slices(0), &later)
}
