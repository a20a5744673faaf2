//! The elementwise methods: a table of the engine's operations, with the type that each works in.

use std::f64::consts::TAU;

use magnus::RClass;
use magnus::value::ReprValue;
use raido::array::{Math, Operation};
use raido::{DType, Expr};
use raido_ruby_base::{Call, Content, Memo, Number, Object, Result, Value, evaluate, methods, number, refuse, tiny};

use crate::classes::VIEW;
use crate::operand::{check_shapes, common_type};
use crate::types::{inexact, numeric};
use crate::{FACE, Kind, Operand, store, strict_integer, types, wrap};

/// Defines methods on `N` operands, the receiver included, and their bang forms. The operations in brackets are
/// what a method is where its operands have one type, and are tried first on tiny arrays.
macro_rules! functions {
    ($class:expr, $count:literal, {
        $($($name:literal)|+ $(, $($bang:literal)|+)? $([$($tiny:expr),+] $($swapped:ident)?)? => $formula:expr;)*
    }) => {$({
        const FUNCTION: Function<$count> =
            Function { formula: $formula, tiny: &[$($($tiny),+)?], is_swapped: false $($(|| $swapped)?)? };
        methods!(FACE, $class, {
            $($name)|+ => |call| FUNCTION.apply(call),
            $($($bang)|+ => |call| FUNCTION.apply_in_place(call),)?
        });
    })*};
}

/// Marks a function whose operations take its operands in reverse order.
const SWAPPED: bool = true;

struct Function<const N: usize> {
    /// Makes the result's cells of the receiver and the arguments.
    formula: fn([Operand; N]) -> Result<Expr>,
    tiny: &'static [Operation],
    is_swapped: bool,
}

impl<const N: usize> Function<N> {
    /// The operands of the operations for tiny arrays, if there are any.
    #[inline]
    fn tiny_operands(&self, call: Call) -> Option<[Value; N]> {
        let operand = |at: usize| if (at == 0) == self.is_swapped { call.args[0] } else { call.receiver };
        (!self.tiny.is_empty() && call.args.len() == N - 1).then(|| std::array::from_fn(operand))
    }

    fn apply(&self, call: Call) -> Result<Value> {
        if let Some(result) = self.tiny_operands(call).and_then(|operands| tiny::apply(self.tiny, &operands)) {
            return Ok(wrap(result));
        }
        repeatable(call, || operands(call), self.formula)
    }

    fn apply_in_place(&self, call: Call) -> Result<Value> {
        let target = call.object()?;
        match self.tiny_operands(call).is_some_and(|operands| tiny::assign(target, self.tiny, &operands)) {
            true => Ok(call.receiver),
            false => update(call, operands(call)?, self.formula),
        }
    }
}

pub(crate) fn define(class: RClass) -> Result<(), magnus::Error> {
    define_unary(class);
    define_binary(class);
    functions!(class, 3, {
        "fma", "fma!" => |operands| in_type(numeric, operands).map(|[a, b, c]| multiply_add(a, b, c))?;
        "fms", "fms!" => |operands| in_type(numeric, operands).map(|[a, b, c]| multiply_add(a, b, -c))?;
        "then_else" => then_else;
    });
    methods!(FACE, class, {
        "+@" => |call| Ok(call.receiver),
        "**" | "pow" | "power" => |call| tiny_square(call).map_or_else(|| finish(operands(call)?, power), Ok),
        "pow!" | "power!" => |call| update(call, operands(call)?, power),
        "round" => |call| repeatable(call, || Ok([Operand::of(call.object()?)?]), |[cells]| rounded(call, cells)),
        "round!" => |call| update(call, [Operand::of(call.object()?)?], |[cells]| rounded(call, cells)),
        "clip" => |call| finish(clip_operands(call)?, |operands| clipped(call, operands)),
        "clip!" => |call| update(call, clip_operands(call)?, |operands| clipped(call, operands)),
        "is_close" => |call| within(call, |a, b, tolerance| a.is_close(b, 0.0, tolerance)),
        "is_equiv" => |call| within(call, |a, b, tolerance| a.is_relatively_close(b, tolerance)),
    });
    Ok(())
}

fn define_unary(class: RClass) {
    use self::Math::*;
    use Operation::*;
    functions!(class, 1, {
        "-@" | "neg", "neg!" [Negate] => |a| apply(Negate, numeric, a);
        "~" | "not" | "bit_neg", "not!" | "bit_neg!" [Not] => |a| apply(Not, same, a);
        "abs", "abs!" [Abs] => |a| apply(Abs, numeric, a);
        "abs2", "abs2!" => |a| apply(AbsSquared, numeric, a);
        "abs_i", "abs_i!" => |a| in_type(numeric, a).map(|[a]| Ok(a.abs().cast(a.dtype()?)))?;
        "imag_i", "imag_i!" => |a| in_type(numeric, a).map(|[a]| Ok(Expr::from(0).complex(a.imag()).cast(a.dtype()?)))?;
        "arg", "arg!" => |a| apply(Angle, inexact, a);
        "conj", "conj!" => |a| apply(Conjugate, numeric, a);
        "sign", "sign!" => |a| apply(Sign, numeric, a);
        "square", "square!" => |a| apply(Square, numeric, a);
        "rcp", "rcp!" => |[a]| divide([Operand::Number(Number::Int(1)), a]);
        "zero", "zero!" => |[a]| constant(a, 0);
        "one", "one!" => |[a]| constant(a, 1);
        "frac", "frac!" => |a| apply(Fract, numeric, a);
        "floor", "floor!" [Floor] => |a| apply(Floor, numeric, a);
        "ceil", "ceil!" [Ceil] => |a| apply(Ceil, numeric, a);
        "trunc", "trunc!" => |a| apply(Trunc, numeric, a);
        "sqrt", "sqrt!" [Sqrt] => |a| apply(Sqrt, inexact, a);
        "rsqrt", "rsqrt!" => |a| apply(ReciprocalSqrt, inexact, a);
        "exp", "exp!" => |a| apply(Math(Exp), inexact, a);
        "exp2", "exp2!" => |a| apply(Math(Exp2), inexact, a);
        "exp10", "exp10!" => |a| apply(Exp10, inexact, a);
        "expm1", "expm1!" => |a| apply(Math(Expm1), inexact, a);
        "log", "log!" => |a| apply(Math(Log), inexact, a);
        "log2", "log2!" => |a| apply(Math(Log2), inexact, a);
        "log10", "log10!" => |a| apply(Math(Log10), inexact, a);
        "log1p", "log1p!" => |a| apply(Math(Log1p), inexact, a);
        "logb", "logb!" => |a| apply(Logb, inexact, a);
        "sin", "sin!" => |a| apply(Math(Sin), inexact, a);
        "cos", "cos!" => |a| apply(Math(Cos), inexact, a);
        "tan", "tan!" => |a| apply(Math(Tan), inexact, a);
        "asin", "asin!" => |a| apply(Math(Asin), inexact, a);
        "acos", "acos!" => |a| apply(Math(Acos), inexact, a);
        "atan", "atan!" => |a| apply(Math(Atan), inexact, a);
        "sinh", "sinh!" => |a| apply(Math(Sinh), inexact, a);
        "cosh", "cosh!" => |a| apply(Math(Cosh), inexact, a);
        "tanh", "tanh!" => |a| apply(Math(Tanh), inexact, a);
        "asinh", "asinh!" => |a| apply(Math(Asinh), inexact, a);
        "acosh", "acosh!" => |a| apply(Math(Acosh), inexact, a);
        "atanh", "atanh!" => |a| apply(Math(Atanh), inexact, a);
        "rad", "rad!" => |a| in_type(inexact, a).map(|[a]| a.to_radians());
        "deg", "deg!" => |a| in_type(inexact, a).map(|[a]| a.to_degrees());
        "rad_pi", "rad_pi!" => |a| in_type(inexact, a).map(|[a]| a.centre_angle(TAU));
        "rad_2pi", "rad_2pi!" => |a| in_type(inexact, a).map(|[a]| a.wrap_angle(TAU));
        "deg_180", "deg_180!" => |a| in_type(inexact, a).map(|[a]| a.centre_angle(360.0));
        "deg_360", "deg_360!" => |a| in_type(inexact, a).map(|[a]| a.wrap_angle(360.0));
        "is_nan" => |a| apply(IsNan, same, a);
        "is_inf" => |a| apply(IsInfinite, same, a);
        "is_finite" => |a| apply(IsFinite, same, a);
        "is_invalid" => |a| Ok(!apply(IsFinite, same, a)?);
        "is_real" => |[a]| Ok(a.into_expr().imag().eq(0));
        "signbit" => |a| apply(SignBit, numeric, a);
        "mask_invalid" => |[a]| Ok(a.into_expr().masked_invalid());
    });
}

fn define_binary(class: RClass) {
    use Operation::*;
    functions!(class, 2, {
        "+" | "add", "add!" [Add] => |operands| in_type(numeric, operands).map(|[a, b]| a + b);
        "-" | "sub", "sub!" [Subtract] => |operands| in_type(numeric, operands).map(|[a, b]| a - b);
        "*" | "mul", "mul!" [Multiply] => |operands| in_type(numeric, operands).map(|[a, b]| a * b);
        "/" | "div", "div!" [Divide, FloorDivide] => divide;
        "rcp_mul", "rcp_mul!" => |[a, b]| divide([b, a]);
        "%" | "mod", "mod!" [Modulo] => |operands| apply(Modulo, numeric, operands);
        "fmod", "fmod!" => |operands| apply(Remainder, numeric, operands);
        "maximum", "maximum!" => |operands| apply(Maximum, same, operands);
        "minimum", "minimum!" => |operands| apply(Minimum, same, operands);
        "pmax" | "fmax", "pmax!" | "fmax!" => |operands| apply(MaximumNumber, same, operands);
        "pmin" | "fmin", "pmin!" | "fmin!" => |operands| apply(MinimumNumber, same, operands);
        "atan2", "atan2!" => |operands| apply(Math(self::Math::Atan2), inexact, operands);
        "hypot", "hypot!" => |operands| apply(Math(self::Math::Hypot), inexact, operands);
        "nextafter", "nextafter!" => |operands| apply(Math(self::Math::NextAfter), inexact, operands);
        "copysign", "copysign!" => |operands| apply(CopySign, inexact, operands);
        "logaddexp", "logaddexp!" => |operands| apply(LogAddExp, inexact, operands);
        "&" | "and" | "bit_and_i", "and!" | "bit_and_i!" [And] => |operands| logical(And, operands);
        "|" | "or" | "bit_or_i", "or!" | "bit_or_i!" [Or] => |operands| logical(Or, operands);
        "^" | "xor" | "bit_xor_i", "xor!" | "bit_xor_i!" [Xor] => |operands| logical(Xor, operands);
        "<<" | "bit_lshift", "bit_lshift!" => |operands| shift(operands, 1);
        ">>" | "bit_rshift", "bit_rshift!" => |operands| shift(operands, -1);
        "eq" [Equal] => equal;
        "ne" [NotEqual] => |operands| Ok(!equal(operands)?);
        "<" | "lt" [Less] => |operands| ordered(operands).map(|[a, b]| a.lt(b));
        "<=" | "le" [LessEqual] => |operands| ordered(operands).map(|[a, b]| a.le(b));
        ">" | "gt" [Less] SWAPPED => |operands| ordered(operands).map(|[a, b]| a.gt(b));
        ">=" | "ge" [LessEqual] SWAPPED => |operands| ordered(operands).map(|[a, b]| a.ge(b));
        "<=>" | "cmp" => |operands| ordered(operands).map(|[a, b]| a.compare(b));
        "feq" => |operands| {
            let [a, b] = in_type(inexact, operands)?;
            let epsilon = if a.dtype()?.real() == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
            Ok(a.is_relatively_close(b, epsilon))
        };
    });
}

/// The receiver and the arguments.
#[inline]
fn operands<const N: usize>(call: Call) -> Result<[Operand; N]> {
    call.expect_count(N - 1)?;
    let mut operands = [const { Operand::Number(Number::Masked) }; N];
    for (operand, &value) in operands[1..].iter_mut().zip(call.args) {
        *operand = Operand::read(value)?;
    }
    // The receiver comes last, since reading an argument may run Ruby code that changes it.
    operands[0] = Operand::of(call.object()?)?;
    Ok(operands)
}

/// Repeats a call that has been met before, and otherwise [finishes](finish) it.
#[inline]
fn repeatable<const N: usize>(
    call: Call,
    operands: impl FnOnce() -> Result<[Operand; N]>,
    formula: impl FnOnce([Operand; N]) -> Result<Expr>,
) -> Result<Value> {
    let memo = Memo::of(call, 0);
    if let Some(result) = memo.repeat()? {
        return Ok(wrap(result.into()));
    }
    finish(operands()?, |operands| {
        let cells = formula(operands)?;
        memo.remember(&cells)?;
        Ok(cells)
    })
}

/// A new array, or a lazy one if an operand is.
#[inline]
fn finish<const N: usize>(operands: [Operand; N], formula: impl FnOnce([Operand; N]) -> Result<Expr>) -> Result<Value> {
    check_shapes(&operands)?;
    let is_lazy = operands.iter().any(Operand::is_lazy);
    let cells = formula(operands)?;
    if !is_lazy {
        return Ok(wrap(evaluate(&cells)?));
    }
    let kind = match (N, cells.dtype()?) {
        (1, DType::Bool) => Kind::UnaryTest,
        (1, _) => Kind::Unary,
        (2, DType::Bool) => Kind::BinaryTest,
        (2, _) => Kind::Binary,
        _ => Kind::Ternary,
    };
    wrap_lazy(kind, cells)
}

pub(crate) fn wrap_lazy(kind: Kind, cells: Expr) -> Result<Value> {
    cells.dtype()?;
    Ok(Object::with(&FACE, kind.class(), Content::Lazy(cells), VIEW, None).value())
}

/// Stores the result in the receiver, whose type and shape stay as they are.
#[inline]
fn update<const N: usize>(
    call: Call,
    mut operands: [Operand; N],
    formula: impl FnOnce([Operand; N]) -> Result<Expr>,
) -> Result<Value> {
    let target = call.object()?.writable()?;
    for operand in &mut operands[1..] {
        if let Operand::Cells { expr, .. } = operand {
            *expr = store::fitted(expr.clone(), target.shape())?;
        }
    }
    store::store_cells(&target, formula(operands)?).and(Ok(call.receiver))
}

fn same(dtype: DType) -> DType {
    dtype
}

/// The operands in the type that `working` makes of the one that they have in common.
#[inline]
fn in_type<const N: usize>(working: fn(DType) -> DType, operands: [Operand; N]) -> Result<[Expr; N]> {
    let dtype = working(common_type(&operands));
    let mut failure = None;
    let cells = operands.map(|operand| {
        operand.converted(dtype).unwrap_or_else(|error| {
            failure = Some(error);
            Expr::from(false)
        })
    });
    failure.map_or(Ok(cells), Err)
}

fn apply<const N: usize>(operation: Operation, working: fn(DType) -> DType, operands: [Operand; N]) -> Result<Expr> {
    Ok(Expr::apply_exact(operation, in_type(working, operands)?))
}

fn divide(operands: [Operand; 2]) -> Result<Expr> {
    let [a, b] = in_type(numeric, operands)?;
    Ok(if a.dtype()?.is_inexact() { a / b } else { a.floor_div(b) })
}

fn multiply_add(a: Expr, b: Expr, c: Expr) -> Result<Expr> {
    Ok(if a.dtype()?.is_complex() { a * b + c } else { a.mul_add(b, c) })
}

fn tiny_square(call: Call) -> Option<Value> {
    matches!(*call.args, [exponent] if number::fixnum(exponent) == Some(2)).then_some(())?;
    tiny::apply(&[Operation::Multiply], &[call.receiver; 2]).map(wrap)
}

fn power([base, exponent]: [Operand; 2]) -> Result<Expr> {
    match exponent {
        Operand::Number(Number::Int(exponent)) if i64::try_from(exponent).is_ok() => {
            in_type(numeric, [base]).map(|[base]| base.powi(exponent as i64))
        }
        Operand::Number(Number::Float(2.0)) => in_type(numeric, [base, exponent]).map(|[base, _]| base.square()),
        _ => apply(Operation::TruncatedPower, numeric, [base, exponent]),
    }
}

/// One number in every cell that is not masked.
fn constant(cells: Operand, number: u8) -> Result<Expr> {
    let cells = cells.into_expr();
    Ok(cells.is_nan().choose(Expr::scalar(number, cells.dtype()?), Expr::scalar(number, cells.dtype()?)))
}

/// Beside booleans, 0 and 1 are booleans too.
fn logical(operation: Operation, operands: [Operand; 2]) -> Result<Expr> {
    let is_boolean = |operand: &Operand| {
        operand.dtype() == Some(DType::Bool) || matches!(operand, Operand::Number(Number::Int(0 | 1)))
    };
    apply(operation, if operands.iter().all(is_boolean) { |_| DType::Bool } else { same }, operands)
}

/// The count keeps its own type and sign, and is negated for a shift to the right.
fn shift([cells, count]: [Operand; 2], direction: i8) -> Result<Expr> {
    let dtype = numeric(common_type(&[cells.clone(), count.clone()]));
    if !dtype.is_integer() {
        refuse!(Type, "only integers shift, not {}", types::name(dtype));
    }
    let count = match count {
        Operand::Number(Number::Int(count)) => Number::Int(count.saturating_mul(direction.into())).into(),
        count => count.into_expr().saturating_cast(DType::I8).cast(DType::I16) * direction,
    };
    Ok(cells.converted(dtype)?.shift_bits(count))
}

/// Operands that the engine compares by value. A `CScalar` of floats takes the width of floats beside it.
#[inline]
fn compared(operands: [Operand; 2]) -> Result<[Expr; 2]> {
    let are_inexact = operands.iter().all(|operand| operand.dtype().is_some_and(DType::is_inexact));
    if are_inexact && operands.iter().any(|operand| operand.shape().is_empty()) {
        return in_type(same, operands);
    }
    Ok(operands.map(Operand::into_expr))
}

fn ordered(operands: [Operand; 2]) -> Result<[Expr; 2]> {
    if operands.iter().any(|operand| operand.dtype().is_some_and(DType::is_complex)) {
        refuse!(Type, "complex numbers have no order");
    }
    compared(operands)
}

/// Comparing with `UNDEF` asks about the mask.
fn equal(operands: [Operand; 2]) -> Result<Expr> {
    match operands {
        [cells, Operand::Number(Number::Masked)] => Ok(cells.into_expr().is_masked()),
        operands => compared(operands).map(|[a, b]| a.eq(b)),
    }
}

fn then_else([condition, if_true, if_false]: [Operand; 3]) -> Result<Expr> {
    if condition.dtype() != Some(DType::Bool) {
        refuse!(Value, "then_else is a method of boolean arrays: compare first, as in a.ne(0)");
    }
    in_type(same, [if_true, if_false]).map(|[if_true, if_false]| condition.into_expr().choose(if_true, if_false))
}

fn rounded(call: Call, cells: Operand) -> Result<Expr> {
    let ([], [digits]) = call.positional()?;
    match digits.map_or(Ok(0), |digits| strict_integer(digits, "the number of digits"))? {
        0 => apply(Operation::RoundAway, numeric, [cells]),
        digits => in_type(numeric, [cells]).map(|[cells]| cells.round_to_digits(digits.clamp(-999, 999) as i32)),
    }
}

/// The receiver, the bounds and the fill. One that is `nil` or absent is read as `UNDEF`, and then ignored.
fn clip_operands(call: Call) -> Result<[Operand; 4]> {
    let ([low], [high, fill]) = call.positional()?;
    let read = |value: Option<Value>| given(value).map_or(Ok(Operand::Number(Number::Masked)), Operand::read);
    Ok([Operand::of(call.object()?)?, read(Some(low))?, read(high)?, read(fill)?])
}

fn given(value: Option<Value>) -> Option<Value> {
    value.filter(|value| !value.is_nil())
}

fn clipped(call: Call, operands: [Operand; 4]) -> Result<Expr> {
    let [has_low, has_high, has_fill] = [0, 1, 2].map(|at| given(call.args.get(at).copied()).is_some());
    let are_numbers = match operands[1..3] {
        [Operand::Number(low), Operand::Number(high)] => Some([low, high]),
        _ => None,
    };
    let [cells, low, high, fill] = in_type(same, operands)?;
    let (low, high) = (has_low.then_some(low), has_high.then_some(high));
    let are_valid = match (are_numbers, &low, &high) {
        (_, None, None) => false,
        (Some([Number::Int(low), Number::Int(high)]), ..) => low <= high,
        (Some([Number::Float(low), Number::Float(high)]), ..) => low <= high,
        (_, Some(low), Some(high)) => store::holds_everywhere((!low.gt(high)).filled(false))?,
        (_, Some(bound), None) | (_, None, Some(bound)) => store::holds_everywhere(!bound.is_masked())?,
    };
    if !are_valid {
        refuse!(Value, "clip needs a lower bound, an upper one or both, in order and not masked");
    }
    let raised = low.map_or(cells.clone(), |low| cells.lt(&low).choose(if has_fill { &fill } else { &low }, &cells));
    Ok(high.map_or(raised.clone(), |high| cells.gt(&high).choose(if has_fill { &fill } else { &high }, &raised)))
}

/// A comparison whose last argument is a tolerance.
fn within(call: Call, test: fn(Expr, Expr, f64) -> Expr) -> Result<Value> {
    let tolerance = number::float(call.exactly::<2>()?[1])?;
    let operands = operands(Call { args: &call.args[..1], ..call })?;
    finish(operands, |operands| in_type(inexact, operands).map(|[a, b]| test(a, b, tolerance)))
}
