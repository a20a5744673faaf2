//! Small integers in lanes of their own width, for loops that work on little else.
//!
//! An operation that has no form here widens its operands to the usual 32 bits.

use raido_ir::Prim;
use raido_ir::ScalarType::{self, Bool};

use super::Emitter;
use super::value::{Cell, Lanes};
use crate::c::{Atom, CType, Width};

impl Emitter<'_, '_> {
    /// Whether varying values of this type are packed here.
    pub(super) fn packs(&self, ty: ScalarType) -> bool {
        self.region().mask_width < Width::Narrow && ty.is_integer() && ty.bytes() < 4
    }

    /// The value in registers of its own type.
    pub(super) fn packed(&mut self, cell: &Cell) -> Vec<Atom> {
        let ty = CType::Vector(cell.ty);
        match &cell.lanes {
            Lanes::Uniform(value) => self.repeated(ty, format!("({ty}){{0}} + ({}){value}", cell.ty)),
            _ => self.resize(cell.atoms(), ty),
        }
    }

    /// Takes integers or masks, by doubling or halving their lanes, to a type of at most 32 bits.
    pub(super) fn resize(&mut self, mut registers: Vec<Atom>, to: CType) -> Vec<Atom> {
        let is_unsigned = matches!(registers[0].ty(), CType::Vector(ty) if ty.is_unsigned());
        while registers[0].ty() != to {
            let from = registers[0].ty().width();
            let between = CType::Vector(ScalarType::I16);
            let next =
                if from.bits().max(to.width().bits()) > 2 * from.bits().min(to.width().bits()) { between } else { to };
            registers = match from.cmp(&next.width()) {
                std::cmp::Ordering::Less => {
                    self.widen(&registers, next, &format!("rd_widen_{}{from}", if is_unsigned { "u" } else { "i" }))
                }
                std::cmp::Ordering::Equal => self.each_register(next, |at| format!("({next}){}", registers[at])),
                std::cmp::Ordering::Greater => self.each_register(next, |at| {
                    format!("({next})rd_halve{from}({}, {})", registers[2 * at], registers[2 * at + 1])
                }),
            };
        }
        registers
    }

    pub(super) fn convert_packed(&mut self, cell: &Cell, to: ScalarType) -> Option<Cell> {
        let ty = CType::Vector(to);
        let registers = match cell.ty {
            _ if !self.packs(to) => return None,
            Bool => {
                let masks = self.masks(cell, ty.width());
                self.each_register(ty, |at| format!("({ty})rd_flags{}({})", ty.width(), masks[at]))
            }
            from if self.packs(from) => {
                // Wider lanes hold the same values, so there is no need to go through the cell's own.
                self.resize(cell.atoms(), ty)
            }
            _ => return None,
        };
        Some(Cell::varying(to, registers))
    }

    pub(super) fn on_packed_lanes(&mut self, prim: Prim, ty: ScalarType, args: &[Cell]) -> Option<Cell> {
        use Prim::*;
        let count = args[args.len() - 1].as_uniform();
        let has_form = match prim {
            Add | Sub | Mul | And | Or | Xor | Not | Neg | Min | Max | Select | Eq | Ne | Lt | Le => true,
            Abs => !ty.is_unsigned(),
            Shl | Shr => count.is_some(),
            // The C compiler turns this into a multiplication.
            Div | Quot => ty == ScalarType::U16 && count.and_then(Atom::as_int) > Some(0),
            _ => false,
        };
        if !has_form || !self.packs(ty) {
            return None;
        }
        let (lanes, width) = (CType::Vector(ty), Width::exact(ty));
        let operand = |arg: &Cell| if arg.ty == Bool { self.masks(arg, width) } else { self.packed(arg) };
        let operands: Vec<Vec<Atom>> = args.iter().map(operand).collect();
        let is_comparison = matches!(prim, Eq | Ne | Lt | Le);
        let result = if is_comparison { CType::Mask(width) } else { lanes };
        let registers = self.each_register(result, |at| {
            let (a, b) = (operands[0][at], operands[args.len() - 1][at]);
            let wrapping = |operator: &str| format!("(vu{width}){a} {operator} (vu{width}){b}");
            let scalar = count.unwrap_or(b);
            let count = format!("({scalar} & {})", ty.bits() - 1);
            let value = match prim {
                Add => wrapping("+"),
                Sub => wrapping("-"),
                Mul => wrapping("*"),
                And => wrapping("&"),
                Or => wrapping("|"),
                Xor => wrapping("^"),
                Not => format!("~{a}"),
                Neg => format!("-(vu{width}){a}"),
                Abs => format!("rd_max_{lanes}({a}, ({lanes})-(vu{width}){a})"),
                Shl => format!("(vu{width}){a} << {count}"),
                Shr => format!("{a} >> {count}"),
                Div | Quot => format!("{a} / {scalar}"),
                Min => format!("rd_min_{lanes}({a}, {b})"),
                Max => format!("rd_max_{lanes}({a}, {b})"),
                Select => format!("rd_select{width}({a}, (vi{width}){}, (vi{width}){b})", operands[1][at]),
                _ => super::prim::comparison(prim, lanes, a, b),
            };
            format!("({result})({value})")
        });
        Some(Cell::varying(if is_comparison { Bool } else { ty }, registers))
    }
}
