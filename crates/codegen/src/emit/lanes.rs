//! Moves scalars between their representations: uniform, linear, registers, masks and single lanes.

use raido_ir::{Prim, ScalarType};

use super::Emitter;
use super::prim::number;
use super::value::{Cell, Lanes};
use crate::c::{Atom, CType, Width, join};

/// A value whose lanes can be read one at a time.
pub enum Unpacked {
    Computed(Cell),
    Stored(Atom),
}

impl Emitter<'_, '_> {
    /// The iterations in flight.
    pub(super) fn lane_count(&self) -> usize {
        self.region().lanes
    }

    pub(super) fn lanes_per_register(&self, width: Width) -> usize {
        self.module.options.target.lanes() * 32 / width.bits()
    }

    pub(super) fn register_count(&self, width: Width) -> usize {
        self.lane_count() / self.lanes_per_register(width)
    }

    /// Defines one register for each position of a value.
    pub(super) fn each_register(&mut self, ty: CType, expression: impl Fn(usize) -> String) -> Vec<Atom> {
        (0..self.register_count(ty.width())).map(|at| self.code.define(ty, expression(at))).collect()
    }

    pub(super) fn repeated(&mut self, ty: CType, expression: String) -> Vec<Atom> {
        vec![self.code.define(ty, expression); self.register_count(ty.width())]
    }

    /// The usual C type of a varying value.
    pub(super) fn register_type(&self, ty: ScalarType) -> CType {
        if ty == ScalarType::Bool { CType::Mask(self.region().mask_width) } else { CType::vector_of(ty) }
    }

    /// The value in registers of its [`Self::register_type`].
    pub(super) fn registers(&mut self, cell: &Cell) -> Vec<Atom> {
        let ty = self.register_type(cell.ty);
        let width = ty.width();
        match &cell.lanes {
            _ if cell.ty == ScalarType::Bool => self.masks(cell, width),
            Lanes::Uniform(value) => self.repeated(ty, format!("rd_splat{width}({ty}, {value})")),
            Lanes::Linear { base, step } => {
                let lanes = self.lanes_per_register(width);
                self.each_register(ty, |at| {
                    format!("({ty})((u{width}){base} + rd_iota{width}({}) * (u{width}){step})", at * lanes)
                })
            }
            Lanes::Varying(registers) if registers[0].ty().width() == width => registers.clone(),
            Lanes::Varying(registers) if width == Width::Narrow => self.resize(registers.clone(), ty),
            Lanes::Varying(registers) => self.widen(registers, ty, "rd_widen_i32"),
        }
    }

    /// The value in registers of a width that it is known to fit.
    pub(super) fn registers_of_width(&mut self, cell: &Cell, width: Width) -> Vec<Atom> {
        match (cell.ty, width) {
            (ScalarType::Bool, _) => self.masks(cell, width),
            (_, Width::Byte | Width::Short) => self.packed(cell),
            (ScalarType::I64, Width::Narrow) => {
                let word = self.convert(cell, ScalarType::I32);
                self.registers(&word)
            }
            _ => self.registers(cell),
        }
    }

    /// Applies `function` to the low half and then the high half of each register.
    pub(super) fn widen(&mut self, registers: &[Atom], to: CType, function: &str) -> Vec<Atom> {
        let from = if registers[0].ty() == CType::Vector(ScalarType::F32) { "vf32" } else { "vi32" };
        self.each_register(to, |at| {
            let half = if at % 2 == 0 { "" } else { "rd_high" };
            format!("({to}){function}(({from}){half}((vi32){}))", registers[at / 2])
        })
    }

    /// The 32-bit lanes of an `i64`, where it is known to fit them.
    pub(super) fn as_narrow(cell: &Cell) -> Option<Cell> {
        match &cell.lanes {
            _ if cell.ty != ScalarType::I64 => None,
            Lanes::Uniform(value) => i32::try_from(value.as_int()?).ok().map(Cell::constant),
            Lanes::Varying(registers) if registers[0].ty().width() == Width::Narrow => {
                Some(Cell::varying(ScalarType::I32, registers.clone()))
            }
            _ => None,
        }
    }

    /// The width of a boolean's masks, if it has any.
    pub(super) fn mask_width(cell: &Cell) -> Option<Width> {
        if let Lanes::Varying(masks) = &cell.lanes { Some(masks[0].ty().width()) } else { None }
    }

    pub(super) fn masks(&mut self, truth: &Cell, width: Width) -> Vec<Atom> {
        let ty = CType::Mask(width);
        let Lanes::Varying(masks) = &truth.lanes else {
            return self.repeated(ty, format!("rd_fill{width}({})", truth.atoms()[0]));
        };
        match (masks[0].ty().width(), width) {
            (Width::Narrow, Width::Wide) => {
                self.each_register(ty, |at| format!("rd_{}_mask({})", ["low", "high"][at % 2], masks[at / 2]))
            }
            (Width::Wide, Width::Narrow) => {
                self.each_register(ty, |at| format!("rd_join_masks({}, {})", masks[2 * at], masks[2 * at + 1]))
            }
            (from, to) if from == to => masks.clone(),
            _ if self.module.options.target.has_mask_registers() => {
                let (bits, lanes) =
                    (self.code.define(CType::BITS, self.bits_of(truth)), self.lanes_per_register(width));
                self.each_register(ty, |at| format!("{bits} >> {}", at * lanes))
            }
            (Width::Wide, _) | (_, Width::Wide) => {
                let narrow = Cell::varying(ScalarType::Bool, self.masks(truth, Width::Narrow));
                self.masks(&narrow, width)
            }
            _ => self.resize(masks.clone(), ty),
        }
    }

    /// A C condition: whether the boolean holds in any lane.
    pub(super) fn any(truth: &Cell) -> String {
        match Self::mask_width(truth) {
            Some(width) => format!("rd_bits{width}({})", join(truth.atoms(), " | ")),
            None => truth.atoms()[0].to_string(),
        }
    }

    /// The lanes that run the code being printed, unless all do.
    pub(super) fn active(&self) -> Option<Cell> {
        self.region.as_ref()?.active.clone()
    }

    /// The boolean, false in the lanes that are not active.
    pub(super) fn among_active(&mut self, truth: Cell) -> Cell {
        match self.active() {
            Some(active) => self.prim(Prim::And, &[active, truth]),
            None => truth,
        }
    }

    /// Prints code for the lanes of `active` alone.
    pub(super) fn masked<T>(&mut self, active: Option<Cell>, print: impl FnOnce(&mut Self) -> T) -> T {
        let Some(region) = &mut self.region else { return print(self) };
        let outer = std::mem::replace(&mut region.active, active);
        let printed = print(self);
        self.region_mut().active = outer;
        printed
    }

    /// A C expression with a bit for each active lane.
    pub(super) fn active_bits(&self) -> String {
        self.active().map_or_else(|| self.all_bits(), |active| self.bits_of(&active))
    }

    /// A C expression with a bit for each lane in which the boolean holds.
    pub(super) fn bits_of(&self, truth: &Cell) -> String {
        let masks = truth.atoms();
        let Some(width) = Self::mask_width(truth) else { return format!("({} ? {} : 0)", masks[0], self.all_bits()) };
        let lanes = self.lanes_per_register(width);
        let parts = masks.iter().enumerate().map(|(at, mask)| format!("rd_bits{width}({mask}) << {}", at * lanes));
        format!("({})", join(parts, " | "))
    }

    pub(super) fn all_bits(&self) -> String {
        format!("{:#x}ull", u64::MAX >> (64 - self.lane_count()))
    }

    pub(super) fn mask_of_bits(&mut self, bits: Atom) -> Cell {
        let width = self.region().mask_width.min(Width::Narrow);
        let lanes = self.lanes_per_register(width);
        let masks = self.each_register(CType::Mask(width), |at| format!("rd_mask{width}({bits} >> {})", at * lanes));
        Cell::varying(ScalarType::Bool, masks)
    }

    pub(super) fn unpack(&mut self, cell: &Cell) -> Unpacked {
        if cell.as_linear().is_some() {
            return Unpacked::Computed(cell.clone());
        }
        let narrow = Self::as_narrow(cell);
        let stored = narrow.as_ref().unwrap_or(cell);
        let room = self.code.local_array(stored.ty, self.lane_count());
        self.store_contiguous(room, stored);
        Unpacked::Stored(room)
    }

    pub(super) fn lane(&mut self, unpacked: &Unpacked, ty: ScalarType, lane: Atom) -> Cell {
        let value = match unpacked {
            Unpacked::Computed(Cell { lanes: Lanes::Linear { base, step }, .. }) => {
                format!("{base} + (u64){lane} * {step}")
            }
            Unpacked::Computed(cell) => return cell.clone(),
            Unpacked::Stored(room) => format!("{room}[{lane}]"),
        };
        Cell::uniform(self.code.define(CType::Scalar(ty), value))
    }

    /// Prints scalar code that runs for each lane of `bits` in turn, with that lane of `cells`.
    /// The lanes of what it gives are packed again, as zero where it has not run.
    pub(super) fn lane_by_lane(
        &mut self,
        bits: &str,
        cells: &[Cell],
        types: &[ScalarType],
        print: impl FnOnce(&mut Self, Vec<Cell>) -> Vec<Cell>,
    ) -> Vec<Cell> {
        let unpacked: Vec<Unpacked> = cells.iter().map(|cell| self.unpack(cell)).collect();
        let rooms: Vec<Atom> = types.iter().map(|&ty| self.code.local_array(ty, self.lane_count())).collect();
        let lane = if bits == self.all_bits() {
            self.code.line("#pragma GCC unroll 4");
            self.code.open_count(Atom::index(0), Atom::index(self.lane_count() as i64))
        } else {
            // gcc would make a `memset` a string instruction, which is slow to start.
            for (&room, &ty) in rooms.iter().zip(types) {
                self.store_contiguous(room, &number(ty, 0));
            }
            let left = self.code.name(CType::BITS);
            self.code.open(format_args!("for (u64 {left} = {bits}; {left}; {left} &= {left} - 1)"));
            self.code.define(CType::INDEX, format_args!("__builtin_ctzll({left})"))
        };
        let singles = unpacked.iter().zip(cells).map(|(unpacked, cell)| self.lane(unpacked, cell.ty, lane)).collect();
        let region = self.region.take();
        let results = print(self, singles);
        self.region = region;
        for (room, result) in rooms.iter().zip(results) {
            self.code.line(format_args!("{room}[{lane}] = {};", result.atoms()[0]));
        }
        self.code.close();
        rooms.iter().zip(types).map(|(&room, &ty)| self.load_contiguous(room, ty, None)).collect()
    }
}
