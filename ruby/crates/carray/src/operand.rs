//! Arguments: what may stand beside an array in an operation, and integers that name axes and lengths.

use magnus::RArray;
use magnus::value::ReprValue;
use raido::{DType, Expr};
use raido_ruby_base::nested::Survey;
use raido_ruby_base::{Number, Object, Result, Value, evaluate, number, raise, refuse};

use crate::{create, store, types};

/// A number, or the cells of an array of any face, of a Ruby Array, or of whatever has `to_ca`.
#[derive(Clone)]
pub enum Operand {
    Number(Number),
    /// Without axes they are a scalar.
    Cells {
        expr: Expr,
        dtype: DType,
        is_lazy: bool,
    },
}

impl Operand {
    #[inline]
    pub fn read(value: Value) -> Result<Self> {
        match Object::of(value) {
            Some(object) => Self::of(object),
            None => number::read(value)?.map_or_else(|| Self::read_other(value), |number| Ok(Self::Number(number))),
        }
    }

    #[inline]
    pub fn of(object: Object) -> Result<Self> {
        Self::cells(object.expr()?, object.is_lazy())
    }

    #[inline]
    pub fn cells(expr: Expr, is_lazy: bool) -> Result<Self> {
        Ok(Self::Cells { dtype: expr.dtype()?, expr, is_lazy })
    }

    fn read_other(value: Value) -> Result<Self> {
        if RArray::from_value(value).is_some() {
            let survey = Survey::of(value)?;
            return Self::cells(create::from_survey(value, &survey, survey.dtype.unwrap_or(DType::F64))?.into(), false);
        }
        if value.respond_to("to_ca", false)? {
            return Self::of(Object::required(value.funcall("to_ca", ())?)?);
        }
        if let Some(cells) = crate::library::import::operand(value)? {
            return Self::cells(cells.into(), false);
        }
        refuse!(Type, "an instance of {} is neither a number nor an array", value.class())
    }

    /// Its own type, which `UNDEF` lacks.
    #[inline]
    pub fn dtype(&self) -> Option<DType> {
        match self {
            Self::Number(Number::Masked) => None,
            Self::Number(Number::Int(_)) => Some(DType::I64),
            Self::Number(number) => Some(number.dtype()),
            Self::Cells { dtype, .. } => Some(*dtype),
        }
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Number(_) => &[],
            Self::Cells { expr, .. } => expr.shape().unwrap_or_default(),
        }
    }

    #[inline]
    pub fn is_lazy(&self) -> bool {
        matches!(self, Self::Cells { is_lazy: true, .. })
    }

    /// Its cells in their own type. A number has a kind, and takes its width from the cells that it meets.
    #[inline]
    pub fn into_expr(self) -> Expr {
        match self {
            Self::Number(Number::Int(huge)) if i64::try_from(huge).is_err() && u64::try_from(huge).is_err() => {
                (huge as f64).into()
            }
            Self::Number(number) => number.into(),
            Self::Cells { expr, .. } => expr,
        }
    }

    /// Its cells as a `dtype`. An array's integers wrap, but a scalar has to fit.
    #[inline]
    pub fn converted(self, wanted: DType) -> Result<Expr> {
        match self {
            Self::Number(number) => Ok(Expr::scalar(store::checked_number(number, wanted)?, wanted)),
            Self::Cells { expr, dtype, .. } if dtype == wanted => Ok(expr),
            Self::Cells { expr, .. } => {
                if wanted.is_integer() && expr.shape()?.is_empty() {
                    store::checked_number(evaluate(&expr)?.value()?, wanted)?;
                }
                Ok(expr.cast(wanted))
            }
        }
    }
}

/// The type of arithmetic on operands. Arrays outrank `CScalar`s, and those outrank numbers.
#[inline]
pub(crate) fn common_type(operands: &[Operand]) -> DType {
    let mut ranks: [Option<DType>; 3] = [None; 3];
    for operand in operands {
        let rank = if matches!(operand, Operand::Number(_)) { 2 } else { usize::from(operand.shape().is_empty()) };
        if let Some(dtype) = operand.dtype() {
            ranks[rank] = Some(ranks[rank].map_or(dtype, |known| types::arithmetic(known, dtype)));
        }
    }
    ranks.into_iter().flatten().reduce(types::beside_scalar).unwrap_or(DType::F64)
}

/// Refuses operands, other than scalars, whose ranks differ or whose extents neither agree nor stretch.
#[inline]
pub(crate) fn check_shapes(operands: &[Operand]) -> Result<()> {
    for (at, left) in operands.iter().map(Operand::shape).enumerate() {
        for right in operands[..at].iter().map(Operand::shape) {
            let agree = left.len() == right.len() && left.iter().zip(right).all(|(&a, &b)| a == b || a == 1 || b == 1);
            if !agree && !left.is_empty() && !right.is_empty() {
                return mismatch(right, left);
            }
        }
    }
    Ok(())
}

#[cold]
fn mismatch(left: &[usize], right: &[usize]) -> Result<()> {
    let remedy = match left.len() == right.len() {
        true => "extents have to be equal or 1",
        false => "their ndim differ, so add axes with :_, as in v[:_, nil]",
    };
    refuse!(Shape, "shape mismatch between operands ({left:?} and {right:?}): {remedy}")
}

/// An Integer, where a Float is refused instead of being truncated. `what` names it in the `TypeError`.
#[inline]
pub fn strict_integer(value: Value, what: &str) -> Result<i64> {
    if magnus::Integer::from_value(value).is_none() {
        raise!(exception_type_error, "{what} must be an Integer, not {}", value.inspect());
    }
    number::integer(value)
}

/// The same, and not negative.
#[inline]
pub(crate) fn extent(value: Value) -> Result<usize> {
    match strict_integer(value, "a length")? {
        extent @ 0.. => Ok(extent as usize),
        negative => refuse!(Value, "a length cannot be negative ({negative})"),
    }
}

/// One of `rank` axes, which may count from the end.
#[inline]
pub fn axis(value: Value, rank: usize) -> Result<usize> {
    let axis = strict_integer(value, "an axis")?;
    match usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }) {
        Ok(axis) if axis < rank => Ok(axis),
        _ => refuse!(Axis, "axis {axis} is out of range for ndim {rank}"),
    }
}
