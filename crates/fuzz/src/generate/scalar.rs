//! Scalar literals, operators, conversions and mathematical functions.
//!
//! In these tables `T` stands for the type's name, and each `?` for an operand of that type.

use raido::ir::ScalarType::{self, *};

use super::Generator;
use crate::expr::Expr;
use crate::types::Ty;

const ARITHMETIC: &[&str] = &["(? + ?)", "(? + ?)", "(? - ?)", "(? * ?)", "(? * ?)", "(-?)", "(? * ? + ?)"];

#[rustfmt::skip]
const INTEGER: &[&str] = &[
    "(? & ?)", "(? | ?)", "(? ^ ?)", "(!?)", "(T.min ? ?)", "(T.max ? ?)", "(T.abs ?)", "(T.sgn ?)",
    "(? / (? | 1))", "(? % (? | 1))", "(? // (? | 1))", "(? %% (? | 1))",
    "(? / 7)", "(? % 10)", "(? / 4)", "(? % 8)", "(? // 3)", "(? %% 5)", "(? // 8)", "(? %% 2)",
    "(? << (? & 7))", "(? >> (? & 7))", "(? >> 3)", "(? << 5)", "((T.>>>) ? (? & 7))", "(? ** (? & 3))", "(? ** 2)",
    "(T.mul_hi ? ?)", "(T.mad_hi ? ? ?)", "(T.i32 (T.popc ?))", "(T.i32 (T.clz ?))", "(T.i32 (T.ctz ?))",
];

const FAILING_INTEGER: &[&str] = &["(? / ?)", "(? % ?)", "(? // ?)", "(? %% ?)"];

/// Adding zero hides which of two zeros `min` or `max` gave.
#[rustfmt::skip]
const FLOAT: &[&str] = &[
    "(? / ?)", "(? / 4)", "(? / 3)", "(? % ?)", "(T.min ? ? + 0)", "(T.max ? ? + 0)", "(T.abs ?)", "(T.sgn ?)",
    "(T.sqrt ?)", "(T.rsqrt ?)", "(T.recip ?)", "(T.floor ?)", "(T.ceil ?)", "(T.trunc ?)", "(T.round ?)",
    "(T.fma ? ? ?)", "(T.mad ? ? ?)", "(T.lerp ? ? ?)", "(T.copysign ? (T.max ? (-1) + 0))", "(? ** 2)",
];

#[rustfmt::skip]
const ELEMENTARY: &[&str] = &[
    "(T.exp ?)", "(T.exp ?)", "(T.log ?)", "(T.log ?)", "(T.sin ?)", "(T.cos ?)", "(T.tan ?)", "(T.tanh ?)",
    "(T.log2 ?)", "(T.log10 ?)", "(T.log1p ?)", "(T.cbrt ?)", "(T.sinpi ?)", "(T.cospi ?)", "(T.tanpi ?)",
    "(T.asin ?)", "(T.acos ?)", "(T.atan ?)", "(T.sinh ?)", "(T.cosh ?)", "(T.asinh ?)", "(T.acosh ?)", "(T.atanh ?)",
    "(T.erf ?)", "(T.erfc ?)", "(T.gamma ?)", "(T.lgamma ?)", "(? ** ?)", "(T.atan2 ? ?)", "(T.hypot ? ?)",
    "(T.nextafter ? ?)", "(T.ldexp ? (i32.T ? % 9 - 4))",
];

/// Each keeps its operands within its domain and away from its poles.
#[rustfmt::skip]
const SMOOTH: &[&str] = &[
    "(T.sin ?)", "(T.cos ?)", "(T.tanh ?)", "(T.atan ?)", "(T.erf ?)", "(T.erfc ?)", "(T.asinh ?)", "(T.exp (T.sin ?))",
    "(? / (2 + T.cos ?))", "(T.log (2 + T.sin ?))", "(T.sqrt (1 + ? ** 2))", "((2 + T.sin ?) ** T.cos ?)",
    "(T.min ? ?)", "(T.max ? ?)", "(T.abs (? + 0.123))", "(T.fma ? ? ?)", "(T.lerp ? ? (T.sin ? / 3 + 0.5))",
    "(T.hypot ? (2 + T.sin ?))", "(T.atan2 ? (2 + T.sin ?))", "(T.asin (T.sin ? / 2))", "(T.acos (T.sin ? / 2))",
    "(T.atanh (T.sin ? / 2))", "(T.acosh (3 + T.sin ?))", "(T.tan (T.sin ?))", "(T.sinh (T.sin ?))", "(T.cosh (T.sin ?))",
    "(T.cbrt (2 + T.sin ?))", "(T.log2 (2 + T.sin ?))", "(T.log10 (2 + T.sin ?))", "(T.log1p (T.sin ? / 2))",
    "(T.sinpi ?)", "(T.cospi ?)", "(T.rsqrt (2 + T.sin ?))", "(T.lgamma (3 + T.sin ?))", "(T.gamma (3 + T.sin ?))",
];

const LOGIC: &[&str] = &["(? && ?)", "(? || ?)", "(!?)", "(? != ?)"];
const COMPARISONS: &[&str] = &["(? < ?)", "(? < ?)", "(? <= ?)", "(? > ?)", "(? >= ?)", "(? == ?)", "(? != ?)"];

const ROOT_COMPARISONS: &[&str] = &["(T.sqrt ? < ?)", "(T.sqrt ? >= ?)", "(T.sqrt ? <= 2)", "(T.sqrt ? > 3)"];

/// The offsets make a tie, where the derivative jumps, unlikely.
const SMOOTH_COMPARISONS: &[&str] = &["(? < ? + 0.0123)", "(? >= ? - 0.0321)"];

impl Generator {
    pub(super) fn literal(&mut self, elem: ScalarType) -> Expr {
        let text = match elem.integer_range() {
            _ if elem == Bool => self.rng.bool().to_string(),
            Some((least, most)) if !self.smooth && self.chance(12) => {
                let any = self.rng.i128(least..=most);
                format!("{}{elem}", self.pick(&[least, most, any]))
            }
            Some((least, _)) => format!("{}{elem}", self.pick(&[-3, -1, 0, 1, 1, 2, 2, 3, 5, 8, 17]).max(least)),
            None if self.smooth => format!("{:.3}{elem}", self.rng.f64() * 3.0 - 1.5),
            None if self.chance(5) => format!("{elem}.{}", self.pick(&["inf", "nan", "lowest", "epsilon", "pi"])),
            None => format!("{:?}{elem}", self.pick(&[0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 0.1, -2.5, 3.0, 100.0])),
        };
        Expr::new(&Ty::Scalar(elem), if text.starts_with('-') { format!("({text})") } else { text }, [])
    }

    pub(super) fn convert(&mut self, value: Expr, to: ScalarType) -> Option<Expr> {
        let Ty::Scalar(from) = value.ty else { return None };
        let template = match (from, to) {
            (F64, Bool) if self.smooth => "(? > 0.0123)".into(),
            (F64, _) if self.smooth => return None,
            (I64, F64) if self.smooth => "(f64.sin (f64.i64 ? + 0.5))".into(),
            (_, Bool) if from.is_float() && self.chance(80) => "(? > 0.5)".into(),
            (_, Bool) if from.is_integer() && self.chance(80) => {
                self.pick(&["(? > 2)", "(? % 3 == 0)", "(? & 1 == 1)"]).into()
            }
            (F16, U16) | (F32, U32) | (F64, U64) if self.chance(30) => {
                format!("({from}.to_bits ({from}.max ? (-9) + 0))")
            }
            (U16, F16) | (U32, F32) | (U64, F64) if self.chance(30) => format!("({to}.from_bits (? >> 2))"),
            _ => format!("({to}.{from} ?)"),
        };
        Some(Expr::new(&Ty::Scalar(to), template, [value]))
    }

    pub(super) fn scalar_op(&mut self, ty: &Ty) -> Option<Expr> {
        let &Ty::Scalar(elem) = ty else { return None };
        let other = if self.chance(30) { I64 } else { self.elem() };
        if other != elem && self.chance(20) {
            let value = self.expr(&Ty::Scalar(other));
            return self.convert(value, elem);
        }
        let (operand, table) = match elem {
            Bool if other == Bool || self.chance(25) => (Bool, LOGIC),
            Bool if self.smooth && other == F64 => (other, SMOOTH_COMPARISONS),
            Bool if other.is_float() && self.chance(10) => (other, &["(T.isnan ?)", "(T.isinf ?)"][..]),
            Bool if other.is_float() && self.chance(20) => (other, ROOT_COMPARISONS),
            Bool => (other, COMPARISONS),
            _ if self.chance(50) => (elem, ARITHMETIC),
            _ if elem.is_integer() && self.may_fail && self.chance(25) => (elem, FAILING_INTEGER),
            _ if elem.is_integer() => (elem, INTEGER),
            _ if self.smooth => (elem, SMOOTH),
            _ => (elem, if self.chance(65) { FLOAT } else { ELEMENTARY }),
        };
        if table == ELEMENTARY || table == SMOOTH {
            self.work.extend([self.repeats; 20]);
        }
        let template = self.pick(table).replace('T', operand.name());
        let operands: Vec<Expr> = template.matches('?').map(|_| self.expr(&Ty::Scalar(operand))).collect();
        Some(Expr::new(ty, template, operands))
    }
}
