//! Arrays as memory: reading and writing their cells, and remembering what a cell holds.
//!
//! An array whose storage nothing writes is an ordinary IR array. Any other is loaded from and stored to
//! in order, so that aliases and failures need no thought; a load of what is at hand is left out here.

use std::rc::Rc;

use raido_array::DType;
use raido_ir::{Op, Operand, ScalarType, Type, Var};

use super::dependence::Access;
use super::value::Value;
use super::{Event, Lowering, original};
use crate::code::{FALSE, Poly, Scope, TRUE};
use crate::{Capture, CaptureId, Layout, Place, Result, Span, Stride, Word};

/// How many cells are remembered at once.
const MOST_KNOWN: usize = 256;

/// Arrays can overlap only if this is the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Storage {
    Shared(u32),
    Own(Var),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    Captured,
    Local,
    Pointer,
    /// The block's values.
    Output,
    Generator,
}

#[derive(Clone)]
pub(super) struct Array {
    pub name: String,
    pub dtype: DType,
    pub home: Home,
    pub capture: Option<CaptureId>,
    pub cells: Var,
    pub mask: Option<Var>,
    pub storage: Storage,
    pub offset: Operand,
    pub extents: Vec<Operand>,
    pub strides: Vec<Operand>,
    pub is_contiguous: bool,
    pub repeats_cells: bool,
    pub is_scalar: bool,
    pub is_const: bool,
    /// False for a null pointer.
    pub is_present: Operand,
}

/// One cell of an array.
pub(super) struct Cell {
    pub array: Rc<Array>,
    pub subscripts: Vec<Operand>,
    /// Whether a subscript is masked.
    pub masked: Operand,
    /// False only where a mask has excused a subscript from its check.
    pub is_inside: Operand,
    pub safety: Safety,
}

/// A cell is in bounds, whichever branches are taken, while this many of the enclosing counted loops run.
/// With `None`, it is so only where it stands.
pub(super) type Safety = Option<usize>;

/// One scalar of memory: an IR array, and a position in it.
pub(super) type Spot = (Var, Poly);

/// The memory that a spot lies in. A mask never overlaps cells.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Region {
    pub storage: Storage,
    pub is_mask: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Known {
    pub region: Region,
    pub value: Operand,
    /// Whether stores only change `value`, until the loop that holds it ends.
    pub is_held: bool,
}

/// A load or a store.
#[derive(Clone)]
pub(super) struct Touch {
    pub spot: Spot,
    pub region: Region,
    pub is_write: bool,
    pub safety: Safety,
}

impl Lowering<'_> {
    /// A row-major array without a mask.
    pub(super) fn dense(&mut self, name: &str, home: Home, dtype: DType, cells: Var, extents: Vec<Operand>) -> Array {
        let mut strides = vec![Operand::index(1); extents.len()];
        for axis in (1..extents.len()).rev() {
            strides[axis - 1] = self.code.mul(strides[axis], extents[axis]);
        }
        Array {
            name: name.into(),
            dtype,
            home,
            capture: None,
            cells,
            mask: None,
            storage: Storage::Own(cells),
            offset: Operand::index(0),
            extents,
            strides,
            is_contiguous: true,
            repeats_cells: false,
            is_scalar: false,
            is_const: false,
            is_present: TRUE,
        }
    }

    pub(super) fn captured_array(&mut self, id: CaptureId, name: &str) -> Rc<Array> {
        let (id, Capture::Array(ty)) = original(&self.signature.captures, id) else {
            panic!("the signature has no array for `{name}`")
        };
        if let Some(array) = self.arrays.get(&id) {
            return Rc::new(Array { name: name.into(), ..Array::clone(array) });
        }
        let extents = match ty.is_scalar {
            true => vec![Operand::index(1)],
            false => (0..ty.layout.rank()).map(|axis| self.extent_word(Word::Extent(id, axis))).collect(),
        };
        let cells = self.span(Span::Cells(id), ty.dtype.part());
        let storage = Storage::Shared(ty.storage);
        let mut array = self.dense(name, Home::Captured, ty.dtype, cells, extents);
        if let Layout::Strided { strides, repeats_cells } = &ty.layout {
            array.offset = self.word(Word::Offset(id));
            array.is_contiguous = false;
            if !ty.is_scalar {
                let stride = |(axis, stride): (usize, &Stride)| match stride {
                    Stride::Zero => Operand::index(0),
                    Stride::One => Operand::index(1),
                    Stride::Any => self.word(Word::Stride(id, axis)),
                };
                array.strides = strides.iter().enumerate().map(stride).collect();
                array.repeats_cells = *repeats_cells || strides.contains(&Stride::Zero);
            }
        }
        let gains_mask = self.tracks_masks && self.survey.is_none_or(|survey| survey.marked.contains(&storage));
        let mask = (ty.is_masked || gains_mask).then(|| self.span(Span::Mask(id), ScalarType::Bool));
        let array = Rc::new(Array { capture: Some(id), mask, storage, is_scalar: ty.is_scalar, ..array });
        self.arrays.insert(id, array.clone());
        array
    }

    pub(super) fn is_mutable(&self, array: &Array) -> bool {
        let is_written = self.survey.is_none_or(|survey| survey.written.contains(&array.storage));
        is_written || matches!(array.storage, Storage::Own(_)) || self.spans.is_none()
    }

    /// Records a read or a write of one cell, or of any if there are no subscripts.
    pub(super) fn note_access(&mut self, array: &Rc<Array>, subscripts: Option<&[Operand]>, is_write: bool) {
        if is_write && array.home != Home::Local {
            let found = &mut self.unit.found;
            found.written.insert(array.storage);
            found.written_captures.extend(array.capture);
            if array.home == Home::Captured {
                found.marked.insert(array.storage);
            }
        }
        if self.is_mutable(array) {
            let subscripts = subscripts.map(|all| all.iter().map(|&subscript| self.code.poly(subscript)).collect());
            self.events.push(Event::Access(Access { array: array.clone(), subscripts, is_write }));
        }
    }

    /// The array and the position of each of a cell's parts, and then of its mask.
    fn scalars(&mut self, cell: &Cell) -> Vec<(Var, Operand, Region)> {
        let array = &cell.array;
        let position = cell.subscripts.iter().zip(&array.strides).fold(array.offset, |position, (&index, &stride)| {
            let distance = self.code.mul(index, stride);
            self.code.add(position, distance)
        });
        let parts = array.dtype.parts() as i64;
        let first = self.code.mul(position, Operand::index(parts));
        let region = |is_mask| Region { storage: array.storage, is_mask };
        let part = |part| (array.cells, self.code.add(first, Operand::index(part)), region(false));
        (0..parts).map(part).chain(array.mask.map(|mask| (mask, position, region(true)))).collect()
    }

    pub(super) fn read(&mut self, cell: &Cell) -> Value {
        let (array, scalars) = (&cell.array, self.scalars(cell));
        self.note_access(array, Some(&cell.subscripts), false);
        let is_mutable = self.is_mutable(array);
        let mut parts = self.if_inside(cell, |this| {
            let load = |&(memory, position, region): &(Var, Operand, Region)| match is_mutable {
                true => this.load(memory, position, region, cell.safety),
                false => this.fetch(Op::Index(memory, vec![position]), memory, cell.safety),
            };
            scalars.iter().map(load).collect()
        });
        let is_masked = parts.split_off(array.dtype.parts()).pop().unwrap_or(FALSE);
        let masked = self.code.or(is_masked, cell.masked);
        self.value_of_cell(array.dtype, &parts).masked_by(masked)
    }

    pub(super) fn write(&mut self, cell: &Cell, value: Value, place: Place) -> Result<()> {
        let (array, scalars) = (&cell.array, self.scalars(cell));
        self.note_access(array, Some(&cell.subscripts), true);
        let mut parts = self.cell_of_value(value, array.dtype, place)?;
        let unknown = self.code.or(cell.masked, self.doubt);
        parts.push(self.code.or(value.masked, unknown));
        if value.dtype.is_float() && array.dtype.is_integer() && array.home != Home::Pointer {
            self.check_integer(value.masked_by(parts[1]), array.dtype.part(), place);
        }
        // `UNDEF` leaves what is under the mask.
        let kept = if value == Value::undef() && array.home != Home::Output { array.dtype.parts() } else { 0 };
        self.if_inside(cell, |this| {
            for (&(memory, position, region), &part) in scalars.iter().zip(&parts).skip(kept) {
                this.store_scalar(memory, position, region, part, cell.safety);
            }
            Vec::new()
        });
        Ok(())
    }

    /// Runs an access unless its cell is outside the array, where a read gives zeros.
    fn if_inside(&mut self, cell: &Cell, access: impl FnOnce(&mut Self) -> Vec<Operand>) -> Vec<Operand> {
        if cell.is_inside == TRUE {
            return access(self);
        }
        let before = self.state.cells.clone();
        self.code.open();
        let results = access(self);
        let inside = self.code.close();
        let after = std::mem::replace(&mut self.state.cells, before);
        self.state.cells.retain(|spot, known| after.get(spot).is_some_and(|now| now.value == known.value));
        let pairs: Vec<_> = results.iter().map(|&result| [result, self.code.like(result, 0.0)]).collect();
        self.code.guarded(cell.is_inside, [inside, Scope::default()], &pairs)
    }

    fn fetch(&mut self, op: Op, memory: Var, safety: Safety) -> Operand {
        let ty = Type::scalar(self.code.ty(memory));
        let value = match op {
            Op::Index(..) => self.code.shared(op, ty, self.code.depth()),
            _ => self.code.push(op, &[ty])[0],
        };
        if safety.is_some() {
            self.code.note_harmless(value);
        }
        value.into()
    }

    pub(super) fn load(&mut self, memory: Var, position: Operand, region: Region, safety: Safety) -> Operand {
        let spot = (memory, self.code.poly(position));
        if let Some(known) = self.state.cells.get(&spot) {
            return known.value;
        }
        let value = self.fetch(Op::Load(memory, position), memory, safety);
        self.remember(Touch { spot, region, is_write: false, safety }, value);
        value
    }

    pub(super) fn store_scalar(
        &mut self,
        memory: Var,
        position: Operand,
        region: Region,
        value: Operand,
        safety: Safety,
    ) {
        let spot = (memory, self.code.poly(position));
        if let Some(held) = self.state.cells.get_mut(&spot).filter(|known| known.is_held) {
            held.value = value;
            return;
        }
        self.code.push(Op::Store { array: memory, index: position, value }, &[]);
        self.state.cells.retain(|other, known| known.region != region || are_apart(other, &spot));
        self.remember(Touch { spot, region, is_write: true, safety }, value);
    }

    fn remember(&mut self, touch: Touch, value: Operand) {
        if self.state.cells.len() < MOST_KNOWN {
            self.state.cells.insert(touch.spot.clone(), Known { region: touch.region, value, is_held: false });
        }
        self.events.push(Event::Touch(touch));
    }
}

/// Whether two spots of one region are certainly not the same.
pub(super) fn are_apart(a: &Spot, b: &Spot) -> bool {
    a.0 == b.0 && (&a.1 - &b.1).as_constant().is_some_and(|distance| distance != 0)
}
