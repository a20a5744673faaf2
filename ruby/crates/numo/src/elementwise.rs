//! Operators, comparisons and the other methods that work cell by cell.

use magnus::Value;
use magnus::value::ReprValue;
use raido::array::Operation::{self, *};
use raido::{DType, Expr};
use raido_ruby_base::{Call, Memo, Number, Result, assign, number, raise, run};

use crate::convert::cell;
use crate::formula::{Formula, on_objects, tiny_result};
use crate::namespace::{Class, Namespace};
use crate::narray::{NArray, memo};
use crate::promotion::{Rank, float_limits};

pub fn is_number(dtype: DType) -> bool {
    dtype != DType::Bool
}

pub fn is_real(dtype: DType) -> bool {
    dtype.is_integer() || dtype.is_float()
}

/// Defines methods of one argument, whose operands are promoted to one type before `$build` has them.
/// The operations in brackets do the same, for [`tiny_result`]. After `swapped` they take the argument first.
macro_rules! binary_methods {
    ($class:expr, {
        $($name:literal $(| $alias:literal)* $([$($tiny:expr),*] $($order:ident)?)? => $build:expr),* $(,)?
    }) => {
        narray_methods!($class, { $($name $(| $alias)* => |this, call| {
            let [other] = call.exactly()?;
            let operands = $($($order)?)?([this.value(), other]);
            let tiny = tiny_result(this.namespace, &[$($($tiny),*)?], &operands);
            tiny.map_or_else(|| binary(this, call, $name, $build), Ok)
        }),* })
    };
}

macro_rules! unary_methods {
    ($class:expr, { $($($name:literal)|+ $([$tiny:expr])? => $build:expr),* $(,)? }) => {
        narray_methods!($class, { $($($name)|+ => |this, call| unary(this, call, &[$($tiny)?], $build)),* })
    };
}

fn swapped([first, second]: [Value; 2]) -> [Value; 2] {
    [second, first]
}

pub fn define(namespace: &Namespace) -> Result<(), magnus::Error> {
    for class in namespace.classes(is_number) {
        binary_methods!(class, {
            "+" [Add] => |a, b| a + b,
            "-" [Subtract] => |a, b| a - b,
            "*" [Multiply] => |a, b| a * b,
            "/" [Divide, Quotient] => |a, b| if is(&a, DType::is_integer) { exact(Quotient, [a, b]) } else { a / b },
            "eq" [Equal] => |a, b| exact(Equal, [a, b]),
            "ne" [NotEqual] => |a, b| exact(NotEqual, [a, b]),
            "nearly_eq" | "close_to" => nearly_equal,
        });
        unary_methods!(class, {
            "-@" [Negate] => |a| -a,
            "square" => |a| a.square(),
            "reciprocal" => |a| a.recip(),
            "sign" => |a| by_parts([a], |[a]| a.sign()),
            "floor" [Floor] => |a| by_parts([a], |[a]| a.floor()),
            "ceil" [Ceil] => |a| by_parts([a], |[a]| a.ceil()),
            "round" => |a| by_parts([a], |[a]| a.round_away()),
            "rint" [Round] => |a| by_parts([a], |[a]| a.round()),
            "trunc" [Trunc] => |a| by_parts([a], |[a]| a.trunc()),
            "conj" | "conjugate" => |a| a.conj(),
            "im" => |a| if is(&a, DType::is_complex) { (-a.imag()).complex(a.real()) } else { a },
        });
        narray_methods!(class, { "**" | "pow" => power, "abs" => abs, "poly" => polynomial });
    }
    for class in namespace.classes(is_real) {
        binary_methods!(class, {
            "<" | "lt" [Less] => |a, b| exact(Less, [a, b]),
            "<=" | "le" [LessEqual] => |a, b| exact(LessEqual, [a, b]),
            ">" | "gt" [Less] swapped => |a, b| exact(Less, [b, a]),
            ">=" | "ge" [LessEqual] swapped => |a, b| exact(LessEqual, [b, a]),
        });
        narray_methods!(class, { "%" => modulo, "divmod" => divmod, "clip" => clip });
        class_methods!(class, {
            "maximum" => |class, call| extreme(class, call, [MaximumNumber, Maximum]),
            "minimum" => |class, call| extreme(class, call, [MinimumNumber, Minimum]),
        });
    }
    define_by_kind(namespace);
    Ok(())
}

fn define_by_kind(namespace: &Namespace) {
    for class in namespace.classes(DType::is_integer) {
        binary_methods!(class, {
            "&" [And] => |a, b| exact(And, [a, b]),
            "|" [Or] => |a, b| exact(Or, [a, b]),
            "^" [Xor] => |a, b| exact(Xor, [a, b]),
            "<<" => |a, b| exact(ShiftLeft, [a, b]),
            ">>" => |a, b| exact(ShiftRight, [a, b]),
        });
        unary_methods!(class, { "~" [Not] => |a| !a });
    }
    for class in namespace.classes(DType::is_inexact) {
        binary_methods!(class, { "copysign" => |a, b| by_parts([a, b], |[a, b]| a.copysign(b)) });
        unary_methods!(class, {
            "isnan" => |a| a.is_nan(),
            "isinf" => |a| a.is_infinite(),
            "isfinite" => |a| a.is_finite(),
            "isposinf" => |a| has_part(&a, f64::INFINITY),
            "isneginf" => |a| has_part(&a, f64::NEG_INFINITY),
        });
    }
    for class in namespace.classes(DType::is_float) {
        unary_methods!(class, { "signbit" => |a| a.sign_bit() });
        narray_methods!(class, { "modf" => modf });
    }
    for class in namespace.classes(DType::is_complex) {
        unary_methods!(class, { "real" => |a| a.real(), "imag" => |a| a.imag(), "arg" | "angle" => |a| a.angle() });
        narray_methods!(class, {
            "real=" | "set_real" => |this, call| set_part(this, call, raido::Array::real),
            "imag=" | "set_imag" => |this, call| set_part(this, call, raido::Array::imag),
        });
    }
}

#[inline]
fn is(cells: &Expr, test: fn(DType) -> bool) -> bool {
    cells.dtype().is_ok_and(test)
}

#[inline]
pub fn exact<const N: usize>(operation: Operation, operands: [Expr; N]) -> Expr {
    Expr::apply_exact(operation, operands)
}

/// Applies a function of real numbers, to complex ones part by part.
fn by_parts<const N: usize>(operands: [Expr; N], function: fn([Expr; N]) -> Expr) -> Expr {
    if !is(&operands[0], DType::is_complex) {
        return function(operands);
    }
    function(operands.each_ref().map(Expr::real)).complex(function(operands.each_ref().map(Expr::imag)))
}

fn has_part(cells: &Expr, number: f64) -> Expr {
    if is(cells, DType::is_complex) { cells.real().eq(number) | cells.imag().eq(number) } else { cells.eq(number) }
}

/// Whether they differ by no more than two epsilons of their combined size.
fn nearly_equal(a: Expr, b: Expr) -> Expr {
    match a.dtype() {
        Ok(dtype) if dtype.is_inexact() => (&a - &b).abs().le((a.abs() + b.abs()) * (2.0 * float_limits(dtype)[0])),
        _ => a.eq(b),
    }
}

#[inline]
pub fn unary(this: NArray, call: Call, tiny: &[Operation], build: fn(Expr) -> Expr) -> Result<Value> {
    let [] = call.exactly()?;
    if let Some(result) = tiny_result(this.namespace, tiny, &[this.value()]) {
        return Ok(result);
    }
    let memo = memo(call, build as usize as u64);
    if let Some(result) = memo.repeat()? {
        return Ok(this.namespace.wrap(result.into()));
    }
    let (formula, cells) = Formula::over(this)?;
    formula.finish_noting(&memo, build(cells))
}

/// The receiver and another operand in the type that they have in common, unless that is `RObject`.
#[inline]
pub fn promoted(this: NArray, other: Value) -> Result<Option<(Formula, [Expr; 2])>> {
    let (mut formula, cells) = Formula::over(this)?;
    let Some(dtype) = this.namespace.promote(cells.dtype()?, Rank::of(other)?) else { return Ok(None) };
    let operands = [this.namespace.converted(cells, dtype)?, formula.operand(other, dtype)?];
    Ok(Some((formula, operands)))
}

fn binary(this: NArray, call: Call, name: &str, build: fn(Expr, Expr) -> Expr) -> Result<Value> {
    let memo = memo(call, 0);
    if let Some(result) = memo.repeat()? {
        return Ok(this.namespace.wrap(result.into()));
    }
    match promoted(this, call.exactly::<1>()?[0])? {
        Some((formula, [a, b])) => formula.finish_noting(&memo, build(a, b)),
        None => on_objects(this, name, call.args),
    }
}

fn modulo(this: NArray, call: Call) -> Result<Value> {
    match promoted(this, call.exactly::<1>()?[0])? {
        Some((formula, operands)) => formula.finish(exact(this.namespace.conventions.division[1], operands)),
        None => on_objects(this, "%", call.args),
    }
}

fn divmod(this: NArray, call: Call) -> Result<Value> {
    let Some((formula, operands)) = promoted(this, call.exactly::<1>()?[0])? else {
        return on_objects(this, "divmod", call.args);
    };
    formula.finish_pair(this.namespace.conventions.division.map(|half| exact(half, operands.clone())))
}

fn power(this: NArray, call: Call) -> Result<Value> {
    let [exponent] = call.exactly()?;
    if number::fixnum(exponent).is_some()
        && let Number::Int(exponent) = cell(exponent, DType::I32)?
    {
        let (formula, base) = Formula::over(this)?;
        let dtype = base.dtype()?;
        return formula.finish(base.cast(dtype.working()).powi(exponent as i64).cast(dtype));
    }
    match promoted(this, exponent)? {
        Some((formula, [base, _]))
            if magnus::Float::from_value(exponent).is_some_and(|float| float.to_f64() == 2.0) =>
        {
            formula.finish(base.square())
        }
        Some((formula, operands)) => formula.finish(exact(TruncatedPower, operands)),
        None => on_objects(this, "**", call.args),
    }
}

fn abs(this: NArray, call: Call) -> Result<Value> {
    if let Some((least @ ..0, _)) = this.dtype()?.part().integer_range()
        && !this.is_lazy()
        && Memo::of(call, 0).cell(this.len()?, || Ok(this.expr()?.eq(Number::Int(least)).any(..)))? == true.into()
    {
        raise!((this.namespace.errors.value.exception()), "cannot convert the minimum integer");
    }
    unary(this, call, &[Abs], |cells| cells.abs())
}

/// The polynomial whose coefficients are the arguments, from the constant one up.
fn polynomial(this: NArray, call: Call) -> Result<Value> {
    // An expression's depth is limited, so a long polynomial is evaluated in runs of so many terms.
    const RUN: usize = 64;
    let (mut formula, x) = Formula::over(this)?;
    let Some((&highest, lower)) = call.args.split_last() else { return formula.finish(x) };
    let mut sum = formula.operand(highest, x.dtype()?)?;
    if lower.is_empty() {
        sum = Expr::from(true).choose(sum, &x);
    }
    for (done, &coefficient) in (1..).zip(lower.iter().rev()) {
        sum = sum * &x + formula.operand(coefficient, x.dtype()?)?;
        if done % RUN == 0 && !formula.is_lazy() {
            sum = this.namespace.evaluate(&sum)?.into();
        }
    }
    formula.finish(sum)
}

/// A bound that is `nil` or NaN holds nothing back.
fn clip(this: NArray, call: Call) -> Result<Value> {
    let [least, most] = call.exactly()?;
    let (mut formula, cells) = Formula::over(this)?;
    let dtype = cells.dtype()?;
    let mut bound = |value: Value| (!value.is_nil()).then(|| formula.operand(value, dtype)).transpose();
    let clipped = match (bound(least)?, bound(most)?) {
        (None, None) => raise!(exception_arg_error, "min and max are not given"),
        (Some(low), None) => cells.lt(&low).choose(low, &cells),
        (None, Some(high)) => cells.gt(&high).choose(high, &cells),
        (Some(low), Some(high)) => {
            let is_crossed = match (number::read(least)?, number::read(most)?) {
                (Some(_), Some(_)) => number::float(least)? > number::float(most)?,
                _ => !formula.is_traced() && run(this.len()?, || low.gt(&high).any(..).item())?,
            };
            if is_crossed {
                raise!((this.namespace.errors.operation.exception()), "min is greater than max");
            }
            cells.lt(&low).choose(low, cells.gt(&high).choose(high, &cells))
        }
    };
    formula.finish(clipped)
}

/// `operations` are those for `nan: false` and `nan: true`.
fn extreme(class: Class, call: Call, operations: [Operation; 2]) -> Result<Value> {
    let (call, [nan]) = call.keywords(["nan"])?;
    let [a, b] = call.exactly()?;
    let dtype = class.dtype()?;
    let mut formula = Formula::new(class.namespace);
    let operands = [formula.operand(a, dtype)?, formula.operand(b, dtype)?];
    formula.finish(exact(operations[usize::from(nan.is_some_and(Value::to_bool))], operands))
}

fn modf(this: NArray, _: Call) -> Result<Value> {
    let (formula, cells) = Formula::over(this)?;
    formula.finish_pair([cells.is_infinite().choose(0, cells.fract()).copysign(&cells), cells.trunc()])
}

fn set_part(this: NArray, call: Call, part: fn(&raido::Array) -> raido::array::Result<raido::Array>) -> Result<Value> {
    let [value] = call.exactly()?;
    let target = part(&this.target()?)?;
    assign(&target, Formula::new(this.namespace).operand(value, target.dtype())?)?;
    Ok(value)
}
