//! Scalar operations on uniform, linear and varying operands.

use std::rc::Rc;

use raido_ir::ScalarType::{self, BF16, Bool, F16, F32, F64, I32, I64, U32, U64};
use raido_ir::{Math, Operand, Prim, Scalar, Var, maths};

use super::scalar::expression;
use super::value::{Cell, Lanes};
use super::{Emitter, Scope};
use crate::Target;
use crate::analysis::cost::runs_lane_by_lane;
use crate::analysis::facts::Facts;
use crate::analysis::variance::{Kind, Variance};
use crate::c::{Atom, CType, Width, join};

fn result_type(prim: Prim, args: &[Cell]) -> ScalarType {
    let types: Vec<ScalarType> = args.iter().map(|arg| arg.ty).collect();
    prim.result_type(&types).unwrap_or_else(|| unreachable!("{prim:?} does not take {types:?}"))
}

pub fn number(ty: ScalarType, value: i128) -> Cell {
    Cell::constant(Scalar::from_int(ty, value))
}

/// The C expression that compares two registers as `lanes`.
pub fn comparison(prim: Prim, lanes: CType, a: Atom, b: Atom) -> String {
    let function = match prim {
        Prim::Eq => "rd_eq",
        Prim::Ne => "rd_ne",
        Prim::Lt => "rd_lt",
        _ => "rd_le",
    };
    format!("{function}({lanes}, ({lanes}){a}, ({lanes}){b})")
}

/// The multiplier, without its top bit, and the last shift that divide any `u64` by at least 2 (Granlund and Montgomery).
fn reciprocal(divisor: u128) -> String {
    let bits = divisor.next_power_of_two().ilog2();
    format!("{:#x}ull, {}", (((1 << bits) - divisor) << 64) / divisor + 1, bits - 1)
}

impl Emitter<'_, '_> {
    pub(super) fn prim_stmt(&mut self, prim: Prim, args: &[Operand], result: Var) -> Cell {
        if let Some(extreme) = self.select_as_extreme(prim, args) {
            return extreme;
        }
        let cells: Vec<Cell> = args.iter().map(|&arg| self.cell(arg)).collect();
        let is_running_extreme = matches!((prim, cells[0].ty), (Prim::Min | Prim::Max, F32 | F64))
            && args[0].as_var().is_some_and(|total| self.extremes.contains(&total));
        match self.region.as_ref().map(|region| &region.variance) {
            None if self.scope.facts.is_chosen_place(result.into()) => {
                let operands = join(self.uniforms(args), ", ");
                Cell::uniform(self.code.define(CType::INDEX, format_args!("rd_choose({operands})")))
            }
            _ if is_running_extreme => self.first_if_beyond(prim, &[cells[1].clone(), cells[0].clone()]),
            Some(variance) if variance.works_on_words(prim, args, result, &self.scope.facts) => {
                self.on_low_words(prim, &cells)
            }
            Some(variance) if matches!(variance.kind(result), Kind::Linear(_)) => {
                self.widened_index(result).unwrap_or_else(|| self.linear(prim, &cells))
            }
            _ => self.prim(prim, &cells),
        }
    }

    fn on_low_words(&mut self, prim: Prim, args: &[Cell]) -> Cell {
        let low_word = |arg: &Cell| if arg.ty == I64 { self.convert(arg, I32) } else { arg.clone() };
        let words: Vec<Cell> = args.iter().map(low_word).collect();
        let value = self.prim(prim, &words);
        if value.ty == Bool { value } else { self.convert(&value, I64) }
    }

    /// Choosing between the two sides of a comparison is one instruction.
    fn select_as_extreme(&mut self, prim: Prim, args: &[Operand]) -> Option<Cell> {
        let (Prim::Select, &[condition, then, otherwise]) = (prim, args) else { return None };
        let (order @ (Prim::Lt | Prim::Le), &[less, greater]) = self.scope.facts.prim(condition)? else { return None };
        let (pair, takes_less) = ([self.cell(then), self.cell(otherwise)], (then, otherwise) == (less, greater));
        if self.cell(condition).as_uniform().is_some() || !(takes_less || (then, otherwise) == (greater, less)) {
            return None;
        }
        let prim = if takes_less { Prim::Min } else { Prim::Max };
        match pair[0].ty {
            F32 | F64 if order == Prim::Lt => Some(self.first_if_beyond(prim, &pair)),
            ty => ty.is_integer().then(|| self.prim(prim, &pair)),
        }
    }

    /// The first float if it is below (`Min`) or above (`Max`) the second, and otherwise the second.
    fn first_if_beyond(&mut self, prim: Prim, pair: &[Cell]) -> Cell {
        if let [Some(a), Some(b)] = [pair[0].as_uniform(), pair[1].as_uniform()] {
            let name = if prim == Prim::Min { "rd_min" } else { "rd_max" };
            return Cell::uniform(self.code.define(a.ty(), format_args!("{name}({a}, {b})")));
        }
        let (name, width) = (if prim == Prim::Min { "lesser" } else { "greater" }, Width::of(pair[0].ty));
        self.zip(pair, pair[0].ty, |x| format!("rd_{name}{width}({}, {})", x[0], x[1]))
    }

    /// The operation acts on the bases as it is, and on the steps as its derivative does.
    pub(super) fn linear(&mut self, prim: Prim, args: &[Cell]) -> Cell {
        let parts = args.iter().map(|arg| arg.as_linear().expect("the analysis has found it linear"));
        let (bases, mut steps): (Vec<Cell>, Vec<Cell>) =
            parts.map(|(base, step)| (Cell::uniform(base), Cell::uniform(step))).unzip();
        let unchanged = match prim {
            Prim::Mul if args[0].as_uniform().is_some() => Some(0),
            Prim::Select => Some(0),
            Prim::Mul | Prim::Shl => Some(1),
            _ => None,
        };
        if let Some(at) = unchanged {
            steps[at] = bases[at].clone();
        }
        let (base, step) = (self.prim(prim, &bases), self.prim(prim, &steps));
        Cell { ty: base.ty, lanes: Lanes::Linear { base: base.atoms()[0], step: step.atoms()[0] } }
    }

    pub(super) fn prim(&mut self, prim: Prim, args: &[Cell]) -> Cell {
        let (ty, result) = (args[usize::from(prim == Prim::Select)].ty, result_type(prim, args));
        if let Prim::Convert(to) = prim {
            return self.convert(&args[0], to);
        }
        if matches!(ty, F16 | BF16) && !matches!(prim, Prim::Select | Prim::Bitcast(_)) {
            return self.through_f32(prim, args, result);
        }
        match args.iter().map(Cell::as_uniform).collect::<Option<Vec<Atom>>>() {
            Some(atoms) => Cell::uniform(self.uniform_prim(prim, ty, &atoms, result)),
            None => self.varying_prim(prim, ty, args, result),
        }
    }

    pub(super) fn uniform_prim(&mut self, prim: Prim, ty: ScalarType, args: &[Atom], result: ScalarType) -> Atom {
        let constants = args.iter().map(|arg| if let Atom::Const(value) = arg { Some(*value) } else { None });
        match (prim, constants.collect::<Option<Vec<Scalar>>>()) {
            (_, Some(constants)) => Atom::Const(raido_ir::apply::apply(prim, &constants)),
            (Prim::Select, _) if args[1] == args[2] => args[1],
            (Prim::Math(function) | Prim::Libm(function), _) => {
                let name = match prim {
                    Prim::Math(_) => self.module.scalar_maths(function, ty),
                    _ => self.module.libm(function, ty),
                };
                self.code.define(CType::Scalar(result), format_args!("{name}({})", join(args, ", ")))
            }
            _ => self.code.define(CType::Scalar(result), expression(prim, ty, args)),
        }
    }

    fn through_f32(&mut self, prim: Prim, args: &[Cell], result: ScalarType) -> Cell {
        let widened: Vec<Cell> =
            args.iter().map(|arg| if arg.ty.is_float() { self.convert(arg, F32) } else { arg.clone() }).collect();
        let value = self.prim(prim, &widened);
        self.convert(&value, result)
    }

    pub(super) fn select(&mut self, condition: &Cell, then: &Cell, otherwise: &Cell) -> Cell {
        match condition.as_uniform().and_then(Atom::as_int) {
            Some(0) => otherwise.clone(),
            Some(_) => then.clone(),
            None => self.prim(Prim::Select, &[condition.clone(), then.clone(), otherwise.clone()]),
        }
    }

    fn varying_prim(&mut self, prim: Prim, ty: ScalarType, args: &[Cell], result: ScalarType) -> Cell {
        if let Some(value) = self.on_narrow_lanes(prim, args).or_else(|| self.on_packed_lanes(prim, ty, args)) {
            return value;
        }
        match prim {
            Prim::Math(function) => self.inline_maths(function, ty, args),
            Prim::Libm(function) if function != Math::Ldexp => {
                let (width, name) = (Width::of(ty), self.module.libm(function, ty));
                let apply = if args.len() == 1 { "rd_map" } else { "rd_zip" };
                self.zip(args, ty, |operands| format!("{apply}{width}({name}, {})", join(operands, ", ")))
            }
            _ if runs_lane_by_lane(prim, ty) => self.prim_lane_by_lane(prim, args, result),
            _ if ty == Bool => self.on_masks(prim, args),
            Prim::Select => self.blend(&args[0], &args[1], &args[2]),
            Prim::Eq | Prim::Ne | Prim::Lt | Prim::Le => self.compare(prim, ty, args),
            Prim::Bitcast(to) if ty.bytes() < 4 => self.zip_wrapping(args, to, |x| x[0].to_string()),
            Prim::Bitcast(to) => self.zip(args, to, |x| x[0].to_string()),
            _ if ty.is_float() => self.on_floats(prim, ty, args),
            _ => self.on_integers(prim, ty, args),
        }
    }

    pub(super) fn prim_lane_by_lane(&mut self, prim: Prim, args: &[Cell], result: ScalarType) -> Cell {
        self.lane_by_lane(&self.all_bits(), args, &[result], |this, singles| vec![this.prim(prim, &singles)]).remove(0)
    }

    /// Indices that came from 32 bits are compared and chosen at that width.
    fn on_narrow_lanes(&mut self, prim: Prim, args: &[Cell]) -> Option<Cell> {
        use Prim::{And, Eq, Le, Lt, Max, Min, Ne, Or, Select, Xor};
        let narrow =
            |arg: &Cell| if arg.ty == Bool && prim == Select { Some(arg.clone()) } else { Self::as_narrow(arg) };
        if let (Lt, [left, right]) = (prim, args)
            && let (Some(left), None, Some(bound)) = (narrow(left), narrow(right), right.as_uniform())
        {
            // A bounds check, typically: the bound is clamped, and one beyond the range always holds.
            let clamped = format!("rd_max(rd_min({bound}, {}), {})", i32::MAX, Atom::index(i32::MIN.into()));
            let clamped = Cell::uniform(self.code.define(CType::Scalar(I32), clamped));
            let beyond = self.prim(Lt, &[number(I64, i32::MAX.into()), right.clone()]);
            let below = self.prim(Lt, &[left, clamped]);
            return Some(self.prim(Or, &[below, beyond]));
        }
        let stays_narrow = matches!(prim, And | Or | Xor | Min | Max | Select | Eq | Ne | Lt | Le);
        (stays_narrow && args.iter().any(|arg| arg.ty == I64) && args.iter().all(|arg| narrow(arg).is_some()))
            .then(|| self.on_low_words(prim, args))
    }

    /// Applies a C expression to the operands register by register, and casts it to `result`.
    pub(super) fn zip(&mut self, args: &[Cell], result: ScalarType, expression: impl Fn(&[Atom]) -> String) -> Cell {
        let ty = CType::vector_of(result);
        let registers = self.zip_to(args, ty, |operands| format!("({ty})({})", expression(operands)));
        Cell::varying(result, registers)
    }

    fn zip_to(&mut self, args: &[Cell], ty: CType, expression: impl Fn(&[Atom]) -> String) -> Vec<Atom> {
        let registers: Vec<Vec<Atom>> = args.iter().map(|arg| self.registers(arg)).collect();
        self.each_register(ty, |at| expression(&registers.iter().map(|operand| operand[at]).collect::<Vec<_>>()))
    }

    /// As `zip`, for a result that may have left the range of a type narrower than its lanes.
    pub(super) fn zip_wrapping(
        &mut self,
        args: &[Cell],
        result: ScalarType,
        expression: impl Fn(&[Atom]) -> String,
    ) -> Cell {
        let spare = 32u32.saturating_sub(result.bits());
        self.zip(args, result, |operands| match expression(operands) {
            value if spare == 0 => value,
            value if result.is_signed() => format!("(vi32)((vu32)({value}) << {spare}) >> {spare}"),
            value => format!("(vu32)({value}) & {}", u32::MAX >> spare),
        })
    }

    fn on_masks(&mut self, prim: Prim, args: &[Cell]) -> Cell {
        let widths: Vec<Width> = args.iter().filter_map(Self::mask_width).collect();
        let width = if widths.iter().all(|&width| width == widths[0]) { widths[0] } else { self.region().mask_width };
        let masks: Vec<Vec<Atom>> = args.iter().map(|arg| self.masks(arg, width)).collect();
        let masks = self.each_register(CType::Mask(width), |at| {
            let (a, b) = (masks[0][at], masks[args.len().min(2) - 1][at]);
            match prim {
                Prim::And => format!("{a} & {b}"),
                Prim::Or => format!("{a} | {b}"),
                Prim::Xor | Prim::Ne => format!("{a} ^ {b}"),
                Prim::Not => format!("~{a}"),
                Prim::Eq => format!("~({a} ^ {b})"),
                Prim::Lt => format!("~{a} & {b}"),
                Prim::Le => format!("~{a} | {b}"),
                _ => format!("({a} & {b}) | (~{a} & {})", masks[2][at]),
            }
        });
        Cell::varying(Bool, masks)
    }

    fn blend(&mut self, condition: &Cell, then: &Cell, otherwise: &Cell) -> Cell {
        let ty = CType::vector_of(then.ty);
        let (a, b, width) = (self.registers(then), self.registers(otherwise), ty.width());
        let registers = if let Some(condition) = condition.as_uniform() {
            self.each_register(ty, |at| format!("{condition} ? {} : {}", a[at], b[at]))
        } else {
            let masks = self.masks(condition, width);
            self.each_register(ty, |at| {
                format!("({ty})rd_select{width}({}, (vi{width}){}, (vi{width}){})", masks[at], a[at], b[at])
            })
        };
        Cell::varying(then.ty, registers)
    }

    fn compare(&mut self, prim: Prim, ty: ScalarType, args: &[Cell]) -> Cell {
        // Signed comparisons are the cheaper ones, and agree on what is narrower than its lanes.
        let lanes = if ty.bytes() < 4 { CType::Vector(I32) } else { CType::vector_of(ty) };
        Cell::varying(Bool, self.zip_to(args, CType::Mask(lanes.width()), |x| comparison(prim, lanes, x[0], x[1])))
    }

    /// `Min` and `Max` as a comparison and a choice.
    fn extreme(&mut self, prim: Prim, a: &Cell, b: &Cell) -> Cell {
        if a.ty.is_float() {
            let (is_nan, extreme) =
                (self.prim(Prim::Ne, &[a.clone(), a.clone()]), self.first_if_beyond(prim, &[b.clone(), a.clone()]));
            return self.select(&is_nan, b, &extreme);
        }
        let order = if prim == Prim::Min { [b.clone(), a.clone()] } else { [a.clone(), b.clone()] };
        let takes_b = self.prim(Prim::Lt, &order);
        self.select(&takes_b, b, a)
    }

    fn on_floats(&mut self, prim: Prim, ty: ScalarType, args: &[Cell]) -> Cell {
        if matches!(prim, Prim::Min | Prim::Max) {
            return self.extreme(prim, &args[0], &args[1]);
        }
        let width = Width::of(ty);
        let magnitude = |x: Atom| format!("(vi{width}){x} & __INT{width}_MAX__");
        self.zip(args, ty, |x| match prim {
            Prim::Add => format!("{} + {}", x[0], x[1]),
            Prim::Sub => format!("{} - {}", x[0], x[1]),
            Prim::Mul => format!("{} * {}", x[0], x[1]),
            Prim::Div => format!("{} / {}", x[0], x[1]),
            Prim::Neg => format!("-{}", x[0]),
            Prim::Abs => magnitude(x[0]),
            Prim::CopySign => format!("({}) | ((vi{width}){} & ~__INT{width}_MAX__)", magnitude(x[0]), x[1]),
            _ => {
                let (_, name) = Prim::NAMED.iter().find(|(named, _)| *named == prim).expect("a rounding, root or fma");
                format!("rd_{name}{width}({})", join(x, ", "))
            }
        })
    }

    fn on_integers(&mut self, prim: Prim, ty: ScalarType, args: &[Cell]) -> Cell {
        let (lanes, width) = (CType::vector_of(ty), Width::of(ty));
        let wrapping = |this: &mut Self, operator: &str| {
            this.zip_wrapping(args, ty, |x| format!("(vu{width}){} {operator} (vu{width}){}", x[0], x[1]))
        };
        let infix = |this: &mut Self, operator: &str| this.zip(args, ty, |x| format!("{} {operator} {}", x[0], x[1]));
        match prim {
            Prim::Add => wrapping(self, "+"),
            Prim::Sub => wrapping(self, "-"),
            Prim::Mul => wrapping(self, "*"),
            Prim::And => infix(self, "&"),
            Prim::Or => infix(self, "|"),
            Prim::Xor => infix(self, "^"),
            Prim::Not => self.zip_wrapping(args, ty, |x| format!("~{}", x[0])),
            Prim::Neg => self.prim(Prim::Sub, &[number(ty, 0), args[0].clone()]),
            Prim::Abs if ty.is_unsigned() => args[0].clone(),
            Prim::Abs => {
                let negated = self.prim(Prim::Neg, args);
                self.prim(Prim::Max, &[args[0].clone(), negated])
            }
            Prim::Min | Prim::Max if width == Width::Wide && self.module.options.target != Target::Avx512 => {
                self.extreme(prim, &args[0], &args[1])
            }
            Prim::Min => self.zip(args, ty, |x| format!("rd_min_{lanes}({}, {})", x[0], x[1])),
            Prim::Max => self.zip(args, ty, |x| format!("rd_max_{lanes}({}, {})", x[0], x[1])),
            Prim::Shl | Prim::Shr => self.shift(prim, ty, args),
            Prim::PopCount | Prim::Clz | Prim::Ctz => self.count_bits(prim, &args[0]),
            Prim::MulHi => self.zip(args, ty, |x| {
                let (a, b) = (x[0], x[1]);
                let (lanes, sign) = (format!("vu{width}"), ty.bits() - 1);
                let unsigned = format!("rd_mul_hi_{lanes}(({lanes}){a}, ({lanes}){b})");
                if ty.is_unsigned() {
                    unsigned
                } else {
                    format!("{unsigned} - ({lanes})({a} >> {sign} & {b}) - ({lanes})({b} >> {sign} & {a})")
                }
            }),
            _ => self.divide(prim, ty, args),
        }
    }

    fn shift(&mut self, prim: Prim, ty: ScalarType, args: &[Cell]) -> Cell {
        let count = self.prim(Prim::And, &[args[1].clone(), number(ty, (ty.bits() - 1).into())]);
        let (width, by_scalar) = (Width::of(ty), count.as_uniform());
        let operands = if by_scalar.is_some() { vec![args[0].clone()] } else { vec![args[0].clone(), count] };
        let count = |x: &[Atom]| by_scalar.unwrap_or_else(|| x[1]);
        match (prim, by_scalar) {
            (Prim::Shr, _) => self.zip(&operands, ty, |x| format!("{} >> {}", x[0], count(x))),
            (_, Some(count)) => self.zip_wrapping(&operands, ty, |x| format!("(vu{width}){} << {count}", x[0])),
            _ => self.zip_wrapping(&operands, ty, |x| format!("(vu{width}){} << (vu{width}){}", x[0], x[1])),
        }
    }

    /// Everything follows from the truncated quotient.
    fn divide(&mut self, prim: Prim, ty: ScalarType, args: &[Cell]) -> Cell {
        let (width, divisor) = (Width::of(ty), args[1].as_uniform().filter(|divisor| divisor.as_int() > Some(0)));
        let quotient = match divisor {
            Some(divisor) if width == Width::Wide && divisor.as_int() > Some(1) => {
                let reciprocal = reciprocal(divisor.as_int().unwrap_or_default().unsigned_abs());
                self.zip(&args[..1], ty, |x| format!("rd_quot_by_constant_{ty}({}, {divisor}, {reciprocal})", x[0]))
            }
            // The C compiler turns this into a multiplication.
            Some(divisor) => self.zip(&args[..1], ty, |x| format!("{} / {divisor}", x[0])),
            _ if ty == U32 => self.zip(args, ty, |x| format!("rd_quot_vu32({}, {})", x[0], x[1])),
            _ if ty == U64 => return self.prim_lane_by_lane(prim, args, ty),
            _ => {
                self.zip_wrapping(args, ty, |x| format!("rd_quot_vi{width}((vi{width}){}, (vi{width}){})", x[0], x[1]))
            }
        };
        let floors = ty.is_signed() && matches!(prim, Prim::Div | Prim::Mod);
        let wants_quotient = matches!(prim, Prim::Div | Prim::Quot);
        if wants_quotient && !floors {
            return quotient;
        }
        let (zero, product) = (number(ty, 0), self.prim(Prim::Mul, &[quotient.clone(), args[1].clone()]));
        let mut rest = self.prim(Prim::Sub, &[args[0].clone(), product]);
        if divisor.is_none() {
            let by_zero = self.prim(Prim::Eq, &[args[1].clone(), zero.clone()]);
            rest = self.select(&by_zero, &zero, &rest);
        }
        if !floors {
            return rest;
        }
        let signs =
            if divisor.is_some() { rest.clone() } else { self.prim(Prim::Xor, &[rest.clone(), args[1].clone()]) };
        let mut overshoots = self.prim(Prim::Lt, &[signs, zero.clone()]);
        if divisor.is_none() {
            let inexact = self.prim(Prim::Ne, &[rest.clone(), zero]);
            overshoots = self.prim(Prim::And, &[overshoots, inexact]);
        }
        let (value, correction) = if wants_quotient { (quotient, number(ty, -1)) } else { (rest, args[1].clone()) };
        let corrected = self.prim(Prim::Add, &[value.clone(), correction]);
        self.select(&overshoots, &corrected, &value)
    }

    fn inline_maths(&mut self, function: Math, ty: ScalarType, args: &[Cell]) -> Cell {
        let definition = maths::definition(function, ty);
        let facts = Facts::new(definition);
        let variance = Rc::new(Variance::of_function(definition, &facts));
        let values = definition.params.iter().copied().zip(args.iter().map(|arg| arg.clone().into())).collect();
        let scope = std::mem::replace(&mut self.scope, Scope { facts, values });
        let variance = std::mem::replace(&mut self.region_mut().variance, variance);
        let result = self.block(&definition.body, Vec::new(), |this| this.cell(definition.body.results[0]));
        self.region_mut().variance = variance;
        self.scope = scope;
        result
    }
}
