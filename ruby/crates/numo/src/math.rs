//! `NMath`, which goes by its arguments' types, and each floating-point class's own `Math`.

use magnus::rb_sys::AsRawValue;
use magnus::{RArray, RModule, Value};
use raido::{DType, Expr};
use raido_ruby_base::{Call, Result, raise};

use crate::convert::inferred_type;
use crate::formula::Formula;
use crate::namespace::{Class, Kind, Namespace};
use crate::narray::memo;
use crate::promotion::Rank;

macro_rules! functions {
    ($module:expr, { $($name:literal => $build:expr),* $(,)? }) => {
        class_methods!($module, { $($name => |class, call| function(class, call, $build)),* })
    };
}

pub fn define(namespace: &Namespace) -> Result<(), magnus::Error> {
    let typed = DType::ALL.into_iter().filter(|dtype| dtype.is_inexact());
    let modules = typed.map(|dtype| (namespace.math(dtype), dtype.is_float())).chain([(&namespace.nmath, true)]);
    for (module, takes_reals) in modules {
        let module = RModule::from_value(module.get()).expect("the modules have been defined");
        functions!(module, {
            "sqrt" => |[x]| x.sqrt(),
            "cbrt" => |[x]| if x.dtype().is_ok_and(DType::is_complex) { (x.log() / 3).exp() } else { x.cbrt() },
            "exp" => |[x]| x.exp(),
            "exp2" => |[x]| x.exp2(),
            "exp10" => |[x]| x.exp10(),
            "log" => |[x]| x.log(),
            "log2" => |[x]| x.log2(),
            "log10" => |[x]| x.log10(),
            "sin" => |[x]| x.sin(),
            "cos" => |[x]| x.cos(),
            "tan" => |[x]| x.tan(),
            "asin" => |[x]| x.asin(),
            "acos" => |[x]| x.acos(),
            "atan" => |[x]| x.atan(),
            "sinh" => |[x]| x.sinh(),
            "cosh" => |[x]| x.cosh(),
            "tanh" => |[x]| x.tanh(),
            "asinh" => |[x]| x.asinh(),
            "acosh" => |[x]| x.acosh(),
            "atanh" => |[x]| x.atanh(),
            "sinc" => |[x]| x.eq(0).choose(1, x.sin() / &x),
        });
        if takes_reals {
            functions!(module, {
                "erf" => |[x]| x.erf(),
                "erfc" => |[x]| x.erfc(),
                "log1p" => |[x]| x.log1p(),
                "expm1" => |[x]| x.expm1(),
                "atan2" => |[y, x]| y.atan2(x),
                "hypot" => |[x, y]| x.hypot(y),
                "ldexp" => |[x, exponent]| x.ldexp(exponent.cast(DType::I32)),
            });
            class_methods!(module, { "frexp" => frexp });
        }
    }
    Ok(())
}

/// The type to compute in. Here a Float counts as a `DFloat`, and so do integers.
fn working_type(class: Class, args: &[Value]) -> Result<DType> {
    if let Kind::Numbers(dtype) = class.kind {
        return Ok(dtype);
    }
    let mut common = DType::Bool;
    for &arg in args {
        let dtype = match Rank::of(arg)? {
            Rank::Typed(dtype) => Some(dtype),
            Rank::Yielding if RArray::from_value(arg).is_some() => inferred_type(arg)?,
            Rank::Yielding => Some(DType::I64),
            Rank::Float => Some(DType::F64),
            Rank::Complex => Some(DType::Complex128),
            Rank::Objects => None,
        };
        let Some(dtype) = dtype else { raise!(exception_type_error, "RObject is unknown for NMath") };
        common = class.namespace.common_type(common, dtype);
    }
    Ok(if common.is_inexact() { common } else { DType::F64 })
}

#[inline]
fn operands<const N: usize>(class: Class, call: Call) -> Result<(Formula, [Expr; N])> {
    let args = call.exactly::<N>()?;
    let (dtype, mut formula) = (working_type(class, &args)?, Formula::new(class.namespace));
    let mut operands = smallvec::SmallVec::<[Expr; 2]>::new();
    for arg in args {
        operands.push(formula.operand(arg, dtype)?);
    }
    let mut operands = operands.into_iter();
    Ok((formula, std::array::from_fn(|_| operands.next().expect("there is an operand for each argument"))))
}

fn function<const N: usize>(class: Class, call: Call, build: fn([Expr; N]) -> Expr) -> Result<Value> {
    let memo = memo(call, call.receiver.as_raw());
    if let Some(result) = memo.repeat()? {
        return Ok(class.namespace.wrap(result.into()));
    }
    let (formula, operands) = operands(class, call)?;
    formula.finish_noting(&memo, build(operands))
}

fn frexp(class: Class, call: Call) -> Result<Value> {
    let (formula, [cells]) = operands(class, call)?;
    formula.finish_pair(cells.frexp())
}
