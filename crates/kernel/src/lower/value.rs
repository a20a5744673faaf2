//! Numbers and booleans as operands, and the rules of their types.

use raido_array::{Cell, DType, Operation};
use raido_ir::{Operand, Prim, Scalar, ScalarType};

use super::{Lowering, message};
use crate::code::{FALSE, Range, Scope, TRUE};
use crate::error::refuse;
use crate::{ErrorClass, Place, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Value {
    /// One of the seven types that a kernel computes in.
    pub dtype: DType,
    /// The value, or its real part.
    pub re: Operand,
    pub im: Option<Operand>,
    pub masked: Operand,
    /// Whether it comes from literals and captured numbers alone, and so adopts another value's width.
    pub is_weak: bool,
    pub pending: Pending,
}

/// What depends on the use that an operation's direct result is put to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pending {
    Nothing,
    /// A real `**`, which is Ruby's Complex for a negative base if it is used as a complex number.
    Power,
    /// A rounded float, which need not fit an `i64` if it is used as a float. This holds where it does fit.
    Rounding(Operand),
}

impl Value {
    pub fn new(dtype: DType, parts: &[Operand]) -> Self {
        Self {
            dtype,
            re: parts[0],
            im: parts.get(1).copied(),
            masked: FALSE,
            is_weak: false,
            pending: Pending::Nothing,
        }
    }

    pub fn integer(operand: Operand) -> Self {
        Self::new(DType::I64, &[operand])
    }

    pub fn boolean(operand: Operand) -> Self {
        Self::new(DType::Bool, &[operand])
    }

    pub fn zero(dtype: DType) -> Self {
        Self::new(dtype, &vec![Operand::Const(Scalar::zero(dtype.part())); dtype.parts()])
    }

    pub fn undef() -> Self {
        Self::zero(DType::I64).weak().masked_by(TRUE)
    }

    pub fn weak(self) -> Self {
        Self { is_weak: true, ..self }
    }

    /// As a variable holds it.
    pub fn settled(self) -> Self {
        Self { is_weak: false, pending: Pending::Nothing, ..self }
    }

    pub fn masked_by(self, masked: Operand) -> Self {
        Self { masked, ..self }
    }

    pub fn parts(self) -> Vec<Operand> {
        [self.re].into_iter().chain(self.im).collect()
    }

    /// Another value that is computed from this one alone.
    pub fn giving(self, dtype: DType, parts: &[Operand]) -> Self {
        Self { masked: self.masked, is_weak: self.is_weak, ..Self::new(dtype, parts) }
    }

    pub fn is_real(self) -> bool {
        self.dtype.is_integer() || self.dtype.is_float()
    }
}

/// The type that cells of a type compute in.
pub(super) fn computed_as(dtype: DType) -> DType {
    if dtype.is_integer() && dtype != DType::U64 { DType::I64 } else { dtype.working() }
}

/// Integers, then reals, then complex numbers.
pub(super) fn kind(dtype: DType) -> u8 {
    u8::from(dtype.is_inexact()) + u8::from(dtype.is_complex())
}

pub(super) fn describe(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "a boolean",
        DType::U64 => "a uint64",
        DType::F32 => "a float32",
        DType::F64 => "a Float",
        DType::Complex64 => "a cmplx64",
        DType::Complex128 => "a Complex",
        _ => "an Integer",
    }
}

/// CArray's name for a type of cell.
pub(super) fn cell_name(dtype: DType) -> String {
    let bits = 8 * dtype.bytes();
    match dtype {
        DType::Bool => "boolean".into(),
        _ if dtype.is_signed() => format!("int{bits}"),
        _ if dtype.is_unsigned() => format!("uint{bits}"),
        _ if dtype.is_float() => format!("float{bits}"),
        _ => format!("cmplx{bits}"),
    }
}

/// The type in which two values meet.
pub(super) fn common_type(a: Value, b: Value, place: Place) -> Result<DType> {
    let (weak, strong) = if a.is_weak { (a.dtype, b.dtype) } else { (b.dtype, a.dtype) };
    Ok(match (weak, strong) {
        _ if weak == strong => weak,
        (DType::Bool, other) | (other, DType::Bool) => {
            refuse!(place, "cannot combine types: a boolean is no number, and here it meets {}", describe(other))
        }
        _ if a.is_weak == b.is_weak => weak.max(strong),
        (DType::U64, DType::I64) => refuse!(place, "an Integer above 2**63 - 1 does not fit the int64 that it meets"),
        _ if kind(weak) > kind(strong) => weak,
        _ => strong,
    })
}

impl Lowering<'_> {
    /// A value in a type of its own kind or a higher one.
    pub(super) fn widen(&mut self, value: Value, to: DType, place: Place) -> Result<Value> {
        if value.dtype == to {
            return Ok(value);
        }
        if value.is_weak && (value.dtype, to) == (DType::I64, DType::U64) {
            let fits = self.code.le(Operand::index(0), value.re);
            if fits == FALSE {
                refuse!(place, "a negative Integer cannot meet a uint64");
            }
            let message = message!["the negative Integer ", (value.re), " cannot meet a uint64"];
            self.check(fits, value.masked, ErrorClass::Range, message, place);
        }
        let value = if to.is_inexact() { self.as_rounded(value, place).unwrap_or(value) } else { value };
        let value = if to.is_complex() { self.complex_power(value) } else { value };
        let mut parts: Vec<Operand> = value.parts().iter().map(|&part| self.code.convert(part, to.part())).collect();
        parts.resize(to.parts(), Operand::Const(Scalar::zero(to.part())));
        Ok(value.giving(to, &parts))
    }

    /// The float that an integer was rounded from, which spares two conversions.
    fn as_rounded(&mut self, value: Value, place: Place) -> Option<Value> {
        let (Prim::Convert(ScalarType::I64), &[real]) = self.code.definition(value.re)? else { return None };
        let dtype = Some(DType::from(self.code.ty(real))).filter(|dtype| dtype.is_float())?;
        if let Pending::Rounding(fits) = value.pending
            && self.code.withdraw_branch(fits)
        {
            let is_finite = self.code.is_finite(real);
            self.unless(is_finite, |this| this.check_finite(value.giving(dtype, &[real]), place));
        }
        let is_whole = matches!(self.code.definition(real), Some((Prim::Floor | Prim::Ceil, _)));
        let whole = if is_whole { real } else { self.code.prim(Prim::Trunc, &[real]) };
        // An Integer has no negative zero.
        Some(value.giving(dtype, &[self.code.add(whole, self.code.like(real, 0.0))]))
    }

    /// Two values in their common type.
    pub(super) fn meet(&mut self, a: Value, b: Value, place: Place) -> Result<[Value; 2]> {
        let dtype = common_type(a, b, place)?;
        Ok([self.widen(a, dtype, place)?, self.widen(b, dtype, place)?])
    }

    /// A result, with the masks of the operands that it was computed from.
    pub(super) fn result(&mut self, dtype: DType, parts: &[Operand], operands: &[Value]) -> Value {
        let masked = operands.iter().fold(FALSE, |masked, operand| self.code.or(masked, operand.masked));
        Value { masked, is_weak: operands.iter().all(|operand| operand.is_weak), ..Value::new(dtype, parts) }
    }

    /// One of the array engine's operations, on values of one type.
    pub(super) fn apply(&mut self, operation: Operation, operands: &[Value]) -> Value {
        let types: Vec<DType> = operands.iter().map(|operand| operand.dtype).collect();
        let dtype = operation.result_type(&types).expect("the operands' types have been checked");
        let inputs: Vec<Operand> = operands.iter().flat_map(|operand| operand.parts()).collect();
        let parts = self.code.replay(&inputs, |builder, inputs| {
            let cells: Vec<Cell> = inputs.chunks(types[0].parts()).map(|parts| Cell::new(types[0], parts)).collect();
            raido_array::cell_value(builder, operation, dtype, &cells).parts()
        });
        self.result(dtype, &parts, operands)
    }

    pub(super) fn choose(&mut self, condition: Operand, if_true: Value, if_false: Value) -> Value {
        let pairs = if_true.parts().into_iter().zip(if_false.parts());
        let parts: Vec<Operand> = pairs.map(|(a, b)| self.code.select(condition, a, b)).collect();
        Value::new(if_true.dtype, &parts).masked_by(self.code.select(condition, if_true.masked, if_false.masked))
    }

    /// The value that a cell's parts are read as.
    pub(super) fn value_of_cell(&mut self, dtype: DType, parts: &[Operand]) -> Value {
        let computed = computed_as(dtype);
        let parts: Vec<Operand> = parts.iter().map(|&part| self.code.convert(part, computed.part())).collect();
        Value::new(computed, &parts)
    }

    /// The parts of the cell that a value is stored as. Integers wrap.
    pub(super) fn cell_of_value(&mut self, value: Value, dtype: DType, place: Place) -> Result<Vec<Operand>> {
        let is_bit = value.is_weak && matches!(value.re.as_int(), Some(0 | 1));
        let name = cell_name(dtype);
        match (value.dtype, dtype) {
            (DType::Bool, DType::Bool) => {}
            (_, DType::Bool) if is_bit => {}
            (from @ DType::Bool, _) | (from, DType::Bool) => {
                refuse!(place, "cannot store {} as {name}: a boolean is no number", describe(from))
            }
            (from, _) if from.is_complex() && !dtype.is_complex() => {
                refuse!(place, "cannot store a Complex as {name}: take `.real`, `.imag` or `.abs`")
            }
            (DType::U64, _) if dtype.is_signed() && value.is_weak && value.re.as_const().is_some() => {
                refuse!(place, "an Integer above 2**63 - 1 does not fit {name}")
            }
            _ if dtype.is_inexact() => return Ok(self.widen(value, dtype, place)?.parts()),
            _ => {}
        }
        Ok(vec![self.code.convert(value.re, dtype.part())])
    }

    /// Fails unless a float, once truncated, is a value of an integer type. Gives the condition that it is.
    pub(super) fn check_integer(&mut self, value: Value, ty: ScalarType, place: Place) -> Operand {
        let (x, Range { low, high }) = (value.re, Range::of_type(ty));
        let least = self.code.like(x, low as f64);
        let beyond = self.code.like(x, (low - 1) as f64);
        let above = if least == beyond { self.code.le(least, x) } else { self.code.lt(beyond, x) };
        let below = self.code.lt(x, self.code.like(x, (high + 1) as f64));
        let (fits, name) = (self.code.and(above, below), cell_name(ty.into()));
        self.unless(fits, |this| {
            this.check_finite(value, place);
            this.check(FALSE, value.masked, ErrorClass::Range, message!["a Float is out of range of {name}"], place);
        });
        fits
    }

    fn check_finite(&mut self, value: Value, place: Place) {
        for (special, name) in [(f64::NAN, "NaN"), (f64::INFINITY, "Infinity"), (f64::NEG_INFINITY, "-Infinity")] {
            let (x, other) = (value.re, self.code.like(value.re, special));
            let differs = if special.is_nan() { self.code.eq(x, x) } else { self.code.ne(x, other) };
            self.check(differs, value.masked, ErrorClass::FloatDomain, message!["{name}"], place);
        }
    }

    /// Puts checks behind one test that usually holds.
    fn unless(&mut self, is_fine: Operand, checks: impl FnOnce(&mut Self)) {
        if is_fine != TRUE {
            self.code.open();
            checks(self);
            let failure = self.code.close();
            self.code.guarded(is_fine, [Scope::default(), failure], &[]);
        }
    }
}
