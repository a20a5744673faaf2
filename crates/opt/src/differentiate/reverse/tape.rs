//! A stack of frames, each with the values of the same variables.
//!
//! There is one flat buffer and one cursor for each element type, so a frame costs no allocation
//! and its arrays may have any shapes. An extent that differs between frames is pushed above them.

use raido_ir::{Axis, Builder, Op, Operand, ScalarType, Type, Var, Window};

use crate::differentiate::build::{array, guarded, load, update};
use crate::differentiate::expr::{Expr, e};

/// The cells that a buffer starts with on a tape that grows.
const FIRST_CAPACITY: i32 = 256;

/// A variable on the tape, with those of its extents that are the same in every frame.
pub struct Slot {
    pub var: Var,
    pub shape: Vec<Option<Operand>>,
}

pub struct Tape {
    slots: Vec<Slot>,
    /// The element type of each buffer.
    types: Vec<ScalarType>,
    /// Whether its size is unknown when it starts.
    pub grows: bool,
}

impl Tape {
    pub fn new(b: &Builder, slots: Vec<Slot>) -> Self {
        let is_ragged = slots.iter().any(|slot| slot.shape.contains(&None));
        let mut types: Vec<ScalarType> = slots.iter().map(|slot| b.vars[slot.var].elem).collect();
        types.extend(is_ragged.then_some(ScalarType::I64));
        types.sort();
        types.dedup();
        Self { slots, types, grows: is_ragged }
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The values in a state: the buffers, and then their cursors.
    pub fn state_size(&self) -> usize {
        2 * self.types.len()
    }

    pub fn cursors<'a, T>(&self, state: &'a [T]) -> &'a [T] {
        &state[self.types.len()..]
    }

    /// The bytes in use.
    pub fn bytes(&self, state: &[Operand]) -> Expr {
        self.bytes_of(self.cursors(state).iter().map(|&cursor| e(cursor)))
    }

    /// The bytes of a frame, on a tape that does not grow.
    pub fn frame_bytes(&self, b: &Builder) -> Expr {
        self.bytes_of(self.types.iter().map(|&ty| self.frame_cells(b, ty)))
    }

    fn bytes_of(&self, cells: impl Iterator<Item = Expr>) -> Expr {
        cells.zip(&self.types).fold(e(0), |sum, (cells, ty)| sum + cells * ty.bytes() as i32)
    }

    fn frame_cells(&self, b: &Builder, ty: ScalarType) -> Expr {
        let slots = self.slots.iter().filter(|slot| b.vars[slot.var].elem == ty);
        slots.fold(e(0), |sum, slot| sum + cells(slot.shape.iter().flatten()))
    }

    /// The state of an empty tape, to which up to `frames` frames will be pushed.
    pub fn start(&self, b: &mut Builder, frames: Operand) -> Vec<Operand> {
        let mut state = Vec::new();
        for &ty in &self.types {
            let capacity =
                if self.grows { e(frames).min(1) * FIRST_CAPACITY } else { self.frame_cells(b, ty) * frames };
            state.push(blank(b, ty, capacity).into());
        }
        state.resize(self.state_size(), Operand::index(0));
        state
    }

    /// Pushes a frame with `values` for the slots, and gives the new state.
    pub fn push(&self, b: &mut Builder, state: &[Operand], values: &[Operand]) -> Vec<Operand> {
        let (mut items, mut extents) = (Vec::new(), Vec::new());
        for (slot, &value) in self.slots.iter().zip(values) {
            let mut shape = Vec::new();
            for (axis, &extent) in slot.shape.iter().enumerate() {
                shape.push(extent.unwrap_or_else(|| b.dim(array(value), axis)));
                extents.extend(extent.is_none().then(|| (shape[axis], Vec::new())));
            }
            items.push((value, shape));
        }
        items.append(&mut extents);
        let mut state = state.to_vec();
        for (position, &ty) in self.types.iter().enumerate() {
            let mut buffer = array(state[position]);
            let mut cursor = state[self.types.len() + position];
            let items: Vec<_> = items.iter().filter(|(value, _)| b.type_of(*value).elem == ty).collect();
            if self.grows {
                let end = items.iter().fold(e(cursor), |end, (_, shape)| end + cells(shape)).build(b);
                buffer = reserve(b, buffer, cursor, end);
            }
            for (value, shape) in items {
                let window = packed(b, cursor, shape);
                buffer = update(b, buffer, window, *value);
                cursor = (e(cursor) + cells(shape)).build(b);
            }
            (state[position], state[self.types.len() + position]) = (buffer.into(), cursor);
        }
        state
    }

    /// The state with each buffer cut to the cells in use.
    pub fn trim(&self, b: &mut Builder, state: &[Operand]) -> Vec<Operand> {
        let cursors = self.cursors(state);
        let mut trimmed: Vec<Operand> =
            state.iter().zip(cursors).map(|(&buffer, &end)| prefix(b, array(buffer), end).into()).collect();
        trimmed.extend(cursors);
        trimmed
    }

    /// Binds the slots' variables to the frame under `cursors`, and gives the cursors below it.
    pub fn pop(&self, b: &mut Builder, state: &[Operand], cursors: &[Operand]) -> Vec<Operand> {
        let mut cursors = cursors.to_vec();
        let mut pop = |b: &mut Builder, var: Var, shape: &[Operand]| {
            let position = self.types.partition_point(|&ty| ty < b.vars[var].elem);
            cursors[position] = (e(cursors[position]) - cells(shape)).build(b);
            let window = packed(b, cursors[position], shape);
            b.push_stmt(load(var, array(state[position]), window));
        };
        let mut shapes = Vec::new();
        for slot in self.slots.iter().rev() {
            let mut shape = Vec::new();
            for &extent in slot.shape.iter().rev() {
                shape.push(extent.unwrap_or_else(|| {
                    let extent = b.fresh(Type::INDEX);
                    pop(b, extent, &[]);
                    extent.into()
                }));
            }
            shape.reverse();
            shapes.push(shape);
        }
        self.slots.iter().rev().zip(shapes).for_each(|(slot, shape)| pop(b, slot.var, &shape));
        cursors
    }

    pub fn variables(&self) -> Vec<Operand> {
        self.slots.iter().map(|slot| slot.var.into()).collect()
    }
}

fn cells<'a>(shape: impl IntoIterator<Item = &'a Operand>) -> Expr {
    shape.into_iter().fold(e(1), |product, &extent| product * extent)
}

fn blank(b: &mut Builder, ty: ScalarType, cells: Expr) -> Var {
    let cells = cells.build(b);
    b.push_one(Op::Blank(vec![cells]), Type::array(ty, 1))
}

/// Where an array lies in row-major order from `start`.
fn packed(b: &mut Builder, start: Operand, shape: &[Operand]) -> Window {
    let axis = |(axis, &extent)| Axis { source: 0, extent, step: cells(&shape[axis + 1..]).build(b) };
    Window { start: vec![start], axes: shape.iter().enumerate().map(axis).collect() }
}

fn prefix(b: &mut Builder, buffer: Var, end: Operand) -> Var {
    let window = packed(b, Operand::index(0), &[end]);
    b.view(buffer, window)
}

/// A buffer with the first `used` cells of this one and room for `end`. Doubling keeps the copying linear.
fn reserve(b: &mut Builder, buffer: Var, used: Operand, end: Operand) -> Var {
    let is_full = e(b.dim(buffer, 0)).below(end);
    let grow = |b: &mut Builder| {
        let larger = blank(b, b.vars[buffer].elem, e(end) * 2);
        let held = prefix(b, buffer, used);
        let window = packed(b, Operand::index(0), &[used]);
        vec![update(b, larger, window, held.into()).into()]
    };
    array(guarded(b, is_full, &[buffer.into()], grow)[0])
}
