//! Loads for lanes that each have a place of their own in one array.

use raido_ir::Prim;
use raido_ir::ScalarType::I32;

use super::Emitter;
use super::prim::number;
use super::value::{Array, Cell};
use crate::Target;
use crate::analysis::locality::Spread;
use crate::c::{CType, Width};

/// Offsets have 32 bits, and may count from the start of a cache line.
const LONGEST_SPAN: i32 = i32::MAX - 64;

/// The largest table whose permutation beats a gather, in bytes.
const LARGEST_TABLE: i128 = 1024;

impl Emitter<'_, '_> {
    /// Reads a row of a small constant length at a varying column by permuting all of it.
    pub(super) fn look_up(&mut self, array: &Array, indices: &[Cell]) -> Option<Cell> {
        let ((column, rows), ty) = (indices.split_last()?, array.elem);
        let bytes = array.shape[rows.len()].as_int()? * ty.bytes() as i128;
        let is_one_row = !array.varies() && rows.iter().all(|row| row.as_uniform().is_some());
        let is_table = is_one_row && array.strides[rows.len()].as_int() == Some(1) && bytes <= LARGEST_TABLE;
        if self.module.options.target != Target::Avx512 || column.as_linear().is_some() || !is_table {
            return None;
        }
        let (table, width) = (self.place(array, rows).cells, Width::of(ty));
        let places = if width == Width::Wide { column.clone() } else { self.convert(column, I32) };
        let places = self.registers(&places);
        let read = |at: usize| format!("rd_look_up{}({table}, {bytes}, {})", Width::exact(ty), places[at]);
        if ty.bytes() < 4 {
            let words = self.each_register(CType::Vector(I32), read);
            return Some(self.widened_cells(words, ty));
        }
        Some(self.loaded(ty, |at, _| read(at)))
    }

    /// The loop is only vectorised while the array, which covers `span` cells, is small enough.
    pub(super) fn gather(&mut self, place: &Array, span: &str, spread: Spread) -> Cell {
        let (cells, ty, target) = (place.cells, place.elem, self.module.options.target);
        self.require(format!("{span} <= {LONGEST_SPAN}"));
        let (offsets, width) = (self.offsets(place), Width::of(ty));
        let offsets = self.registers(&offsets);
        let masks = self.masks(&self.active().unwrap_or(Cell::constant(true)), width);
        if ty.bytes() < 4 {
            let words = self.each_register(CType::Vector(I32), |at| {
                format!("rd_gather{}({cells}, {}, {})", Width::exact(ty), offsets[at], masks[at])
            });
            return self.widened_cells(words, ty);
        }
        let all_load = self.active().is_none();
        self.loaded(ty, |at, _| {
            let offsets = match width {
                Width::Wide => format!("{}({})", ["", "rd_high"][at % 2], offsets[at / 2]),
                _ => offsets[at].to_string(),
            };
            match (target, spread) {
                (Target::Avx2, _) if all_load => format!("rd_gather_all{width}({cells}, {offsets})"),
                (Target::Avx512, Spread::Close) => format!("rd_gather_close{width}({cells}, {offsets}, {})", masks[at]),
                _ => format!("rd_gather{width}({cells}, {offsets}, {})", masks[at]),
            }
        })
    }

    fn offsets(&mut self, place: &Array) -> Cell {
        let mut total: Option<Cell> = None;
        for (index, stride) in &place.offsets {
            let mut term = self.convert(index, I32);
            if stride.as_int() != Some(1) {
                let stride = self.convert(&Cell::uniform(*stride), I32);
                term = self.prim(Prim::Mul, &[term, stride]);
            }
            total = Some(match total {
                Some(total) => self.prim(Prim::Add, &[total, term]),
                None => term,
            });
        }
        total.unwrap_or(number(I32, 0))
    }
}
