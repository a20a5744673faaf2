//! Loads and stores: each takes the cheapest form that the lanes' addresses allow.

use raido_ir::ScalarType::{self, Bool, F16, I32, I64, U8};
use raido_ir::{Operand, Prim, Var};

use super::Emitter;
use super::value::{Array, Cell, Lanes, Value};
use crate::analysis::locality::{Spread, spread};
use crate::analysis::variance::Kind;
use crate::c::{Atom, CType, Width, cell_type};

/// The type in whose lanes a cell travels to and from memory.
pub fn stored(ty: ScalarType) -> ScalarType {
    if ty == Bool { U8 } else { ty }
}

impl Emitter<'_, '_> {
    pub(super) fn index(&mut self, array: Var, indices: &[Operand]) -> Value {
        let spread =
            self.region.as_ref().map_or(Spread::Wide, |region| spread(indices, &region.variance, &self.scope.facts));
        let (array, indices) = match self.region.as_ref().filter(|region| region.variance.is_staged(array, indices)) {
            Some(region) => (region.staged_rows[&array].clone(), &indices[1..]),
            None => (self.array(array), indices),
        };
        let exact = |this: &mut Self| {
            this.catch_up(indices);
            let indices = this.indices(indices);
            if let Some(cell) = this.look_up(&array, &indices) {
                return cell.into();
            }
            let place = this.place(&array, &indices);
            Value::from(this.load_spread(&place, spread))
        };
        if self.region.is_none() {
            return exact(self);
        }
        let mut provisos = Vec::new();
        let usual = |&index: &Operand| self.rising_index(index).or_else(|| self.usual(index, &mut provisos));
        let usual: Option<Vec<Cell>> = indices.iter().map(usual).collect();
        let Some(usual) = usual else { return exact(self) };
        if provisos.is_empty() {
            return self.row(&array, &usual);
        }
        let result = self.declare_cell(array.elem, true);
        self.open_unusual(&provisos);
        let gathered = exact(self);
        self.assign_cell(&result, gathered.cell());
        self.code.otherwise();
        let loaded = self.row(&array, &usual);
        self.assign_cell(&result, loaded.cell());
        self.code.close();
        result.into()
    }

    /// Indices that are in bounds in every active lane, which lets more of them be linear.
    pub(super) fn indices(&mut self, indices: &[Operand]) -> Vec<Cell> {
        indices.iter().map(|&index| self.rising_index(index).unwrap_or_else(|| self.cell(index))).collect()
    }

    /// An `i64` that was widened from a slowly rising `i32`, as it is unless that has wrapped.
    pub(super) fn rising_index(&mut self, index: Operand) -> Option<Cell> {
        let variance = &self.region.as_ref()?.variance;
        let (Kind::Varying, Kind::Linear(Some(step))) =
            (variance.kind(index), variance.index_kind(index, &self.scope.facts))
        else {
            return None;
        };
        let (base, _) = self.cell(self.scope.facts.widened_from(index)?).as_linear()?;
        let base = self.uniform_prim(Prim::Convert(I64), I32, &[base], I64);
        Some(Cell { ty: I64, lanes: Lanes::Linear { base, step: Atom::index(step) } })
    }

    /// What is left of an array under its leading indices. With all of them it is the place of a cell.
    pub(super) fn place(&mut self, array: &Array, indices: &[Cell]) -> Array {
        let mut part = array.clone();
        for (index, &stride) in indices.iter().zip(&array.strides) {
            match index.as_uniform() {
                Some(index) => {
                    let distance = self.code.product(index, stride);
                    part.cells = self.code.sum(part.cells, distance);
                }
                None => part.offsets.push((index.clone(), stride)),
            }
        }
        part.shape.drain(..indices.len());
        part.strides.drain(..indices.len());
        part
    }

    /// The cell or the view under an array's leading indices.
    pub(super) fn row(&mut self, array: &Array, indices: &[Cell]) -> Value {
        let part = self.place(array, indices);
        if part.shape.is_empty() { self.load(&part).into() } else { part.into() }
    }

    /// Writes a cell, or an array of the same shape, to a place.
    pub(super) fn write(&mut self, place: &Array, value: &Value) {
        match value {
            Value::Cell(cell) => self.store(place, cell),
            _ => self.copy_cells(place, value.array()),
        }
    }

    /// The first lane's address and the distance between lanes, where that is constant.
    pub(super) fn linear_address(&mut self, place: &Array) -> Option<(Atom, Atom)> {
        let terms = place.offsets.iter().map(|(index, stride)| Some((index.as_linear()?, *stride)));
        let (mut first, mut distance) = (place.cells, Atom::index(0));
        for ((base, step), stride) in terms.collect::<Option<Vec<_>>>()? {
            let (base, step) = (self.code.product(base, stride), self.code.product(step, stride));
            (first, distance) = (self.code.sum(first, base), self.code.sum(distance, step));
        }
        Some((first, distance))
    }

    /// The lanes that an access must be confined to. Any lane may touch its own private copy.
    pub(super) fn confined_to(&self, place: &Array) -> Option<Cell> {
        self.active().filter(|_| !(place.private && place.offsets.len() == 1))
    }

    /// Whether consecutive cells of this type can be loaded and stored under a mask.
    pub(super) fn can_mask(&self, ty: ScalarType) -> bool {
        ty.bytes() >= 4 || self.module.options.target.has_mask_registers()
    }

    /// The width of the lanes that cells travel in.
    fn travel_width(&self, ty: ScalarType) -> Width {
        if self.packs(stored(ty)) { Width::exact(ty) } else { Width::of(ty) }
    }

    pub(super) fn load(&mut self, place: &Array) -> Cell {
        self.load_spread(place, Spread::Wide)
    }

    fn load_spread(&mut self, place: &Array, spread: Spread) -> Cell {
        let ty = place.elem;
        // Some lane is active wherever code runs, so an address that all share is valid.
        if !place.varies() {
            return Cell::uniform(self.code.define(CType::Scalar(ty), format_args!("*{}", place.cells)));
        }
        let active = self.confined_to(place);
        match self.linear_address(place) {
            Some((first, distance)) if distance.as_int() == Some(1) && (active.is_none() || self.can_mask(ty)) => {
                self.load_contiguous(first, ty, active)
            }
            Some((first, distance)) if distance.as_int() == Some(-1) && active.is_none() => {
                let lowest = self.code.sum(first, Atom::index(1 - self.lane_count() as i64));
                let backwards = self.load_contiguous(lowest, ty, None);
                self.flip(&backwards, self.lane_count() - 1)
            }
            Some((first, distance)) if active.is_none() => self.load_strided(first, distance, ty),
            _ => match &place.span {
                Some(span) => self.gather(place, span, spread),
                None => self.each_address(place, &[], &[ty], |this, single, _| vec![this.load(single)]).remove(0),
            },
        }
    }

    pub(super) fn loaded(&mut self, ty: ScalarType, expression: impl Fn(usize, usize) -> String) -> Cell {
        self.loaded_into(CType::vector_of(stored(ty)), ty, expression)
    }

    fn loaded_into(&mut self, register: CType, ty: ScalarType, expression: impl Fn(usize, usize) -> String) -> Cell {
        let lanes = self.lanes_per_register(register.width());
        let registers = self.each_register(register, |at| format!("({register}){}", expression(at, at * lanes)));
        self.convert(&Cell::varying(stored(ty), registers), ty)
    }

    pub(super) fn load_contiguous(&mut self, first: Atom, ty: ScalarType, active: Option<Cell>) -> Cell {
        let (name, width, register) = (cell_type(ty), self.travel_width(ty), CType::Vector(stored(ty)));
        let is_widened = width != Width::exact(ty);
        match active.map(|active| self.masks(&active, width)) {
            Some(masks) if is_widened => {
                self.loaded(ty, |at, lane| format!("rd_load_masked_{name}({first} + {lane}, {})", masks[at]))
            }
            Some(masks) => self.loaded_into(register, ty, |at, lane| {
                format!("rd_load_masked{width}({first} + {lane}, {})", masks[at])
            }),
            None if ty == F16 && self.converts_halves() => {
                let lanes = self.lanes_per_register(width);
                self.spread_halves(|at| format!("rd_load_halves({first} + {})", at * lanes))
            }
            None if is_widened => self.loaded(ty, |_, lane| format!("rd_load_{name}({first} + {lane})")),
            None => self.loaded_into(register, ty, |_, lane| format!("*({register}_cells*)({first} + {lane})")),
        }
    }

    fn load_strided(&mut self, first: Atom, distance: Atom, ty: ScalarType) -> Cell {
        if let Some(cell) = self.load_nearby(first, distance, ty) {
            return cell;
        }
        self.loaded(ty, |_, lane| {
            format!("rd_load_strided_{}({first} + {lane} * {distance}, {distance})", cell_type(ty))
        })
    }

    /// Prints scalar code for each active lane, with that lane's place and its lane of `values`.
    fn each_address(
        &mut self,
        place: &Array,
        values: &[Cell],
        types: &[ScalarType],
        print: impl FnOnce(&mut Self, &Array, &[Cell]) -> Vec<Cell>,
    ) -> Vec<Cell> {
        let (mut cells, strides): (Vec<Cell>, Vec<Atom>) = place.offsets.iter().cloned().unzip();
        cells.extend_from_slice(values);
        self.lane_by_lane(&self.active_bits(), &cells, types, |this, singles| {
            let (indices, values) = singles.split_at(strides.len());
            let lanes = Array { shape: strides.clone(), strides, offsets: Vec::new(), ..place.clone() };
            let single = this.place(&lanes, indices);
            print(this, &single, values)
        })
    }

    /// Lanes that are not active may have their private copy of a cell overwritten, since an array
    /// is mostly written under the mask that it was made under. [`Self::store_active`] spares them.
    pub(super) fn store(&mut self, place: &Array, value: &Cell) {
        if !place.varies() {
            let value = value.as_uniform().expect("a varying value has a place in every lane");
            return self.code.line(format_args!("*{} = {value};", place.cells));
        }
        match (self.confined_to(place), self.linear_address(place)) {
            (active, Some((first, distance)))
                if distance.as_int() == Some(1) && (active.is_none() || self.can_mask(value.ty)) =>
            {
                match place.streams {
                    Some(streams) => self.store_streaming(first, value, active, streams),
                    None => self.store_consecutive(first, value, active),
                }
            }
            (None, Some((first, distance))) => self.stores(value, Width::of(value.ty), |name, lane, register| {
                format!("rd_store_strided_{name}({first} + {lane} * {distance}, {distance}, {register});")
            }),
            _ => self.store_each_lane(place, value),
        }
    }

    pub(super) fn store_active(&mut self, place: &Array, value: &Cell) {
        match (self.active(), self.confined_to(place)) {
            (Some(active), None) => {
                let old = self.load(place);
                let blended = self.select(&active, value, &old);
                self.store(place, &blended);
            }
            _ => self.store(place, value),
        }
    }

    pub(super) fn store_to_memory(&mut self, array: Var, index: Operand, value: Operand) {
        let index = self.indices(&[index]);
        let (place, value) = (self.place(&self.array(array), &index), self.cell(value));
        if place.varies() || value.as_uniform().is_some() {
            self.store_active(&place, &value);
        } else {
            // No two iterations store to one cell, so just one lane is active.
            self.store_each_lane(&place, &value);
        }
    }

    fn store_each_lane(&mut self, place: &Array, value: &Cell) {
        self.each_address(place, std::slice::from_ref(value), &[], |this, single, values| {
            this.store(single, &values[0]);
            Vec::new()
        });
    }

    pub(super) fn store_consecutive(&mut self, first: Atom, value: &Cell, active: Option<Cell>) {
        let Some(active) = active else { return self.store_contiguous(first, value) };
        let (width, exact) = (self.travel_width(value.ty), Width::exact(value.ty));
        let (masks, lanes) = (self.masks(&active, width), self.lanes_per_register(width));
        let form = if width == exact { "" } else { "_as" };
        self.stores(value, width, |_, lane, register| {
            format!("rd_store_masked{form}{exact}({first} + {lane}, {}, (vi{width}){register});", masks[lane / lanes])
        });
    }

    pub(super) fn store_contiguous(&mut self, first: Atom, value: &Cell) {
        if let Some(halves) = self.halves_of(value) {
            let lanes = self.lanes_per_register(Width::Narrow);
            for (at, halves) in halves.iter().enumerate() {
                self.code.line(format_args!("rd_store_halves({first} + {}, {halves});", at * lanes));
            }
            return;
        }
        let (width, exact) = (self.travel_width(value.ty), Width::exact(value.ty));
        self.stores(value, width, |name, lane, register| match width == exact {
            true => format!("*(v{name}_cells*)({first} + {lane}) = {register};"),
            false => format!("rd_store{exact}({first} + {lane}, (vi32){register});"),
        });
    }

    pub(super) fn stores(&mut self, value: &Cell, width: Width, statement: impl Fn(&str, usize, Atom) -> String) {
        let value = self.convert(value, stored(value.ty));
        let lanes = self.lanes_per_register(width);
        for (at, register) in self.registers_of_width(&value, width).into_iter().enumerate() {
            self.code.line(statement(cell_type(value.ty), at * lanes, register));
        }
    }
}
