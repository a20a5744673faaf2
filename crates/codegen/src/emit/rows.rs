//! Loads and stores for lanes whose cells lie a few cells apart, as points and pixels do.

use raido_ir::ScalarType;

use super::Emitter;
use super::access::stored;
use super::value::{Array, Cell, Value};
use crate::Target;
use crate::analysis::cost::LONGEST_ROW;
use crate::c::{Atom, CType, Width, join};

/// The bytes of half an AVX2 register, within which a byte shuffle stays.
const HALF: usize = 16;
/// The greatest distance between cells that are picked out of whole loads.
const FARTHEST: usize = 8;

impl Emitter<'_, '_> {
    /// Stores the cells of each lane's row as whole registers, if the rows follow one another.
    pub(super) fn store_rows(&mut self, rows: &Array, cells: &[Value]) -> bool {
        let is_flat = rows.shape.len() == 1 && rows.strides[0].as_int() == Some(1);
        if !rows.varies() || !is_flat || cells.len() > LONGEST_ROW || self.active().is_some() {
            return false;
        }
        let follows = |&(_, distance): &(Atom, Atom)| distance.as_int() == Some(cells.len() as i128);
        let Some((first, _)) = self.linear_address(rows).filter(follows) else { return false };
        let cells: Vec<Cell> = cells.iter().map(|value| self.convert(value.cell(), stored(rows.elem))).collect();
        for (at, piece) in self.interleave(&cells).iter().enumerate() {
            let start = self.code.sum(first, Atom::index((at * self.lane_count()) as i64));
            self.store_contiguous(start, piece);
        }
        true
    }

    /// The first lane of every value, then the second of each and so on, cut into as many values again.
    fn interleave(&mut self, values: &[Cell]) -> Vec<Cell> {
        if values.len() % 2 == 1 {
            return self.interleave_odd(values);
        }
        let [evens, odds] = [0, 1].map(|first| {
            let every_other: Vec<Cell> = values[first..].iter().step_by(2).cloned().collect();
            self.interleave(&every_other)
        });
        let count = self.lane_count();
        let halves = evens.iter().zip(&odds).flat_map(|(even, odd)| [([even, odd], 0), ([even, odd], count / 2)]);
        halves.map(|(pair, first)| self.shuffle(pair, &|lane| first + lane / 2 + lane % 2 * count)).collect()
    }

    /// With an odd length, no two lanes of a register end at the same position of theirs. So one permutation of
    /// each value puts every lane in its position, and blends do the rest.
    fn interleave_odd(&mut self, values: &[Cell]) -> Vec<Cell> {
        let (length, count) = (values.len(), self.lane_count());
        if length == 1 {
            return values.to_vec();
        }
        // The permutation is that of a register, so all values have to be in the same kind of those.
        let in_registers = |value: &Cell| Cell::varying(value.ty, self.registers_to_shuffle(value));
        let values: Vec<Cell> = values.iter().map(in_registers).collect();
        let lanes = count / values[0].atoms().len();
        let position = |(column, value): (usize, &Cell)| {
            let row_at = |lane: usize| (0..lanes).find(|row| (row * length + column) % lanes == lane % lanes);
            self.shuffle([value; 2], &|lane| lane - lane % lanes + row_at(lane).expect("the length is odd"))
        };
        let positioned: Vec<Cell> = values.iter().enumerate().map(position).collect();
        let piece = |at: usize| {
            let cell = |lane: usize| at * count + lane;
            let source = |lane: usize| cell(lane) / (length * lanes) * lanes + lane % lanes;
            let first = self.shuffle([&positioned[0]; 2], &source);
            (1..length).fold(first, |so_far, column| {
                let choose = |lane| if cell(lane) % length == column { count + source(lane) } else { lane };
                self.shuffle([&so_far, &positioned[column]], &choose)
            })
        };
        (0..length).map(piece).collect()
    }

    /// Picks cells that lie a few apart out of whole loads, none of which reaches beyond the last lane's cell.
    pub(super) fn load_nearby(&mut self, first: Atom, distance: Atom, ty: ScalarType) -> Option<Cell> {
        let distance = usize::try_from(distance.as_int()?).ok().filter(|distance| (2..=FARTHEST).contains(distance))?;
        let (size, lanes) = (ty.bytes(), self.lanes_per_register(Width::of(ty)));
        let words = match (self.module.options.target, size, distance * size) {
            (Target::Avx2, 4.., _) if distance == 2 => {
                let width = Width::of(ty);
                return Some(self.loaded(ty, |_, lane| format!("rd_load_alternate({width}, {first} + {})", 2 * lane)));
            }
            (Target::Avx2, 4, _) if distance == 3 => return Some(self.load_shuffled(first, distance, ty)),
            (Target::Avx512, 4.., _) if distance <= lanes / 2 => return Some(self.load_shuffled(first, distance, ty)),
            (Target::Avx2, ..4, step @ 3..=8) => self.pick_bytes(first, step, size),
            (Target::Avx512, ..4, step @ ..=4) if self.packs(stored(ty)) => {
                return Some(self.pick_packed(first, step, ty));
            }
            (Target::Avx512, ..4, step @ ..=8) => self.each_register(CType::Vector(ScalarType::I32), |at| {
                format!("(vi32)rd_pick_cells32({first} + {}, {step}, {size})", at * lanes * distance)
            }),
            _ => return None,
        };
        Some(self.widened_cells(words, ty))
    }

    /// On AVX-512, small cells that are `step` bytes apart, in 16-bit lanes.
    fn pick_packed(&mut self, first: Atom, step: usize, ty: ScalarType) -> Cell {
        let (size, lanes) = (ty.bytes(), self.lanes_per_register(Width::Short));
        let register = CType::shorts_of(ty);
        let shorts = self.each_register(register, |at| {
            let cells = format!("rd_pick_cells16({first} + {}, {step}, {size})", at * lanes * step / size);
            if ty == ScalarType::I8 { format!("(vi16)({cells} << 8) >> 8") } else { format!("({register}){cells}") }
        });
        self.convert(&Cell::varying(stored(ty), shorts), ty)
    }

    /// Small cells, from 32-bit lanes that hold their bits and zeros above them.
    pub(super) fn widened_cells(&mut self, words: Vec<Atom>, ty: ScalarType) -> Cell {
        let (words, stored) = ([Cell::varying(ScalarType::I32, words)], stored(ty));
        let cells = match stored.is_signed() {
            true => self.zip_wrapping(&words, stored, |x| x[0].to_string()),
            false => self.zip(&words, stored, |x| x[0].to_string()),
        };
        self.convert(&cells, ty)
    }

    /// Each load gives a register some of its lanes, by one shuffle.
    fn load_shuffled(&mut self, first: Atom, distance: usize, ty: ScalarType) -> Cell {
        let (lanes, words) = (self.lanes_per_register(Width::of(ty)), ty.bytes() / 4);
        let last_start = (lanes - 1) * distance + 1 - lanes;
        let starts: Vec<usize> = (0..last_start).step_by(lanes).chain([last_start]).collect();
        self.loaded(ty, |_, first_lane| {
            let load = |start: usize| format!("*(vi32_cells*)({first} + {})", first_lane * distance + start);
            starts[1..].iter().fold(load(0), |so_far, &start| {
                let source = |lane: usize| match lane * distance {
                    cell if (start..start + lanes).contains(&cell) => lanes + cell - start,
                    cell if start == starts[1] && cell < lanes => cell,
                    _ => lane,
                };
                let indices = (0..lanes).flat_map(|lane| (0..words).map(move |word| source(lane) * words + word));
                format!("rd_shuffle({so_far}, {}, {})", load(start), join(indices, ", "))
            })
        })
    }

    /// On AVX2, lanes of 32 bits with cells of `size` bytes that are `step` bytes apart.
    fn pick_bytes(&mut self, first: Atom, step: usize, size: usize) -> Vec<Atom> {
        let (lanes_per_load, last_start) = (if step > 4 { 2 } else { 4 }, 7 * step + size - HALF);
        let pick = |register: usize, lanes: std::ops::Range<usize>| {
            let starts = [0, 4].map(|half| ((half + lanes.start) * step).min(last_start));
            let source = |byte: usize| match (byte / 4, byte % 4) {
                (lane, part) if lanes.contains(&(lane % 4)) && part < size => {
                    (lane * step + part - starts[lane / 4]) as i8
                }
                _ => -1,
            };
            let [low, high] = starts.map(|start| format!("(u8*){first} + {}", 8 * register * step + start));
            format!("rd_pick_bytes({low}, {high}, (vi8){{{}}})", join((0..2 * HALF).map(source), ", "))
        };
        self.each_register(CType::Vector(ScalarType::I32), |register| {
            join((0..4).step_by(lanes_per_load).map(|lane| pick(register, lane..lane + lanes_per_load)), " | ")
        })
    }
}
