//! Conversions between scalar types.

use raido_ir::Prim;
use raido_ir::ScalarType::{self, BF16, Bool, F16, F32, F64, I32, I64, U32, U64};

use super::Emitter;
use super::prim::number;
use super::value::{Cell, Lanes};
use crate::Target;
use crate::c::{Atom, CType, Width, join};

impl Emitter<'_, '_> {
    pub(super) fn convert(&mut self, cell: &Cell, to: ScalarType) -> Cell {
        let from = cell.ty;
        if from == to {
            return cell.clone();
        }
        if matches!(from, F16 | BF16) && to != F32 {
            let single = self.convert(cell, F32);
            return self.convert(&single, to);
        }
        if let Some(value) = cell.as_uniform() {
            return Cell::uniform(self.uniform_prim(Prim::Convert(to), from, &[value], to));
        }
        if let Some(narrow) = Self::as_narrow(cell) {
            return self.convert(&narrow, to);
        }
        if let Some(packed) = self.convert_packed(cell, to) {
            return packed;
        }
        let args = std::slice::from_ref(cell);
        match (from, to) {
            (Bool, I64) if Self::mask_width(cell) != Some(Width::Wide) => {
                let word = self.convert(cell, I32);
                self.convert(&word, to)
            }
            (_, Bool) => self.prim(Prim::Ne, &[cell.clone(), number(from, 0)]),
            (Bool, _) => self.select(cell, &number(to, 1), &number(to, 0)),
            (F16, _) => match self.halves_of(cell) {
                Some(halves) => Cell::varying(
                    to,
                    self.each_register(CType::Vector(to), |at| format!("rd_unpack_f16({})", halves[at])),
                ),
                None => self.zip(args, to, |x| format!("rd_widen_f16((vi32){})", x[0])),
            },
            (F32, F16) if self.converts_halves() => {
                let singles = self.registers(cell);
                self.spread_halves(|at| format!("rd_pack_f16({})", singles[at]))
            }
            (BF16, _) => self.zip(args, to, |x| format!("{} << 16", x[0])),
            (F32, F16 | BF16) => self.zip(args, to, |x| format!("rd_narrow_to_{to}({})", x[0])),
            (_, F16 | BF16) | (F32 | F64, U64) | (U64, F32) => self.prim_lane_by_lane(Prim::Convert(to), args, to),
            (F32, F64) => self.widened(cell, to, "rd_widen_f32"),
            (F64, F32) => {
                self.narrowed(cell, to, |a, b| format!("rd_join((vi32)rd_narrow_f64({a}), (vi32)rd_narrow_f64({b}))"))
            }
            (F32 | F64, _) => self.float_to_integer(cell, to),
            (_, F32 | F64) => self.integer_to_float(cell, to),
            _ => self.resize_integer(cell, to),
        }
    }

    pub(super) fn converts_halves(&self) -> bool {
        self.module.options.target != Target::Portable
    }

    /// Lanes of `f16` from halves that lie side by side. Whichever form is not used costs nothing.
    pub(super) fn spread_halves(&mut self, expression: impl Fn(usize) -> String) -> Cell {
        let (halves, ty) = (self.each_register(CType::Vector(I32), expression), CType::vector_of(F16));
        let lanes = self.each_register(ty, |at| format!("({ty})rd_unpack_shorts({})", halves[at]));
        self.halves.extend(lanes.iter().copied().zip(halves));
        Cell::varying(F16, lanes)
    }

    pub(super) fn halves_of(&self, cell: &Cell) -> Option<Vec<Atom>> {
        cell.atoms().iter().map(|register| self.halves.get(register).copied()).collect()
    }

    fn widened(&mut self, cell: &Cell, to: ScalarType, function: &str) -> Cell {
        let registers = self.registers(cell);
        Cell::varying(to, self.widen(&registers, CType::Vector(to), function))
    }

    fn narrowed(&mut self, cell: &Cell, to: ScalarType, pack: impl Fn(Atom, Atom) -> String) -> Cell {
        let (registers, ty) = (self.registers(cell), CType::Vector(to));
        Cell::varying(
            to,
            self.each_register(ty, |at| format!("({ty}){}", pack(registers[2 * at], registers[2 * at + 1]))),
        )
    }

    fn float_to_integer(&mut self, cell: &Cell, to: ScalarType) -> Cell {
        match (cell.ty, to) {
            (F64, I64) => return self.zip(std::slice::from_ref(cell), to, |x| format!("rd_i64_from_f64({})", x[0])),
            (_, I64) => return self.single_to_long(cell),
            _ => {}
        }
        let word = match cell.ty {
            F32 => self.zip(std::slice::from_ref(cell), I32, |x| format!("rd_i32_from_f32({})", x[0])),
            _ => self.narrowed(cell, I32, |a, b| format!("rd_i32_from_f64({a}, {b})")),
        };
        self.convert(&word, to)
    }

    /// Nearly every such value fits 32 bits, to which converting is much cheaper.
    fn single_to_long(&mut self, cell: &Cell) -> Cell {
        let result = self.declare_cell(I64, true);
        let word = self.zip(std::slice::from_ref(cell), I32, |x| format!("rd_truncate32({})", x[0]));
        let overflows = word.atoms().into_iter().map(|register| format!("rd_overflowed({register})"));
        self.code.open(format_args!("if (rd_unlikely({}))", join(overflows, " | ")));
        let large = self.prim_lane_by_lane(Prim::Convert(I64), std::slice::from_ref(cell), I64);
        self.assign_cell(&result, &large);
        self.code.otherwise();
        let small = self.convert(&word, I64);
        self.assign_cell(&result, &small);
        self.code.close();
        result
    }

    fn integer_to_float(&mut self, cell: &Cell, to: ScalarType) -> Cell {
        match (cell.ty, to, &cell.lanes) {
            (I64, _, &Lanes::Linear { base, step }) if step.as_int().is_some_and(|step| step.abs() <= 1 << 16) => {
                // A loop's index nearly always fits 32 bits, from which converting is much cheaper.
                let result = self.declare_cell(to, true);
                self.code.open(format_args!("if (rd_unlikely((u64){base} + (1 << 30) >> 31))"));
                let large = self.prim_lane_by_lane(Prim::Convert(to), std::slice::from_ref(cell), to);
                self.assign_cell(&result, &large);
                self.code.otherwise();
                let word = self.convert(cell, I32);
                let small = self.convert(&word, to);
                self.assign_cell(&result, &small);
                self.code.close();
                result
            }
            (I64, F32, _) => self.narrowed(cell, to, |a, b| format!("rd_f32_from_i64({a}, {b})")),
            (from @ (I64 | U64), ..) => {
                self.zip(std::slice::from_ref(cell), to, |x| format!("rd_f64_from_{from}({})", x[0]))
            }
            (U32, F64, _) => {
                let long = self.convert(cell, U64);
                self.convert(&long, to)
            }
            (_, F64, _) => self.widened(cell, to, "rd_f64_from_i32"),
            (from, ..) => {
                let source = if from == U32 { "vu32" } else { "vi32" };
                self.zip(std::slice::from_ref(cell), to, |x| {
                    format!("__builtin_convertvector(({source}){}, vf32)", x[0])
                })
            }
        }
    }

    fn resize_integer(&mut self, cell: &Cell, to: ScalarType) -> Cell {
        let args = std::slice::from_ref(cell);
        match (cell.ty.bytes() == 8, to.bytes() == 8) {
            (true, false) => {
                let word = match cell.lanes {
                    Lanes::Linear { base, step } => {
                        let [base, step] =
                            [base, step].map(|part| self.uniform_prim(Prim::Convert(I32), cell.ty, &[part], I32));
                        Cell { ty: I32, lanes: Lanes::Linear { base, step } }
                    }
                    _ => self.narrowed(cell, I32, |a, b| format!("rd_narrow((vi64){a}, (vi64){b})")),
                };
                self.convert(&word, to)
            }
            (false, true) if cell.ty == U32 => self.widened(cell, to, "rd_widen_u32"),
            (false, true) if to == U64 => self.widened(cell, to, "rd_widen_i32"),
            (false, true) => {
                let word = self.convert(cell, I32);
                Cell::varying(I64, self.registers(&word))
            }
            _ => self.zip_wrapping(args, to, |x| x[0].to_string()),
        }
    }
}
