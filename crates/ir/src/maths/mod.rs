//! The elementary functions, within 2 ULP and with the C library's special values.
//!
//! Each is one *recipe*, generic over the width and over a machine. One machine computes the value
//! for [`crate::apply`]; the other writes the recipe down as the IR of [`definition`], which a back end
//! inlines into vector code. Both perform the same operations, so they give the same bits.
//!
//! A recipe is straight-line code without tables. Its only branches lead away from a finished usual
//! result, to rare cases that vector code skips when no lane needs them.

mod arc;
mod error_function;
mod exponential;
mod float;
pub(crate) mod libm;
mod logarithm;
mod machine;
mod pair;
mod polynomials;
mod power;
mod real;
#[cfg(test)]
mod tests;
mod trigonometry;

use std::cell::RefCell;
use std::sync::OnceLock;

use self::float::Float;
use self::machine::{Machine, Native};
use self::real::Real;
use crate::{Builder, Function, Math, Operand, Prim, Scalar, ScalarType, Type};

/// The `f32` or `f64` form of `function`, as branches and scalar operations other than [`Prim::Math`].
pub fn definition(function: Math, ty: ScalarType) -> &'static Function {
    type Table = [OnceLock<Function>; Math::NAMED.len()];
    static SINGLE: Table = [const { OnceLock::new() }; Math::NAMED.len()];
    static DOUBLE: Table = [const { OnceLock::new() }; Math::NAMED.len()];
    match ty {
        ScalarType::F32 => SINGLE[function as usize].get_or_init(|| build::<f32>(function)),
        ScalarType::F64 => DOUBLE[function as usize].get_or_init(|| build::<f64>(function)),
        _ => panic!("{} has no definition for {ty}", function.name()),
    }
}

fn build<F: Float>(function: Math) -> Function {
    let mut builder = Builder::default();
    let types = [F::TYPE, if function == Math::Ldexp { ScalarType::I32 } else { F::TYPE }];
    let params: Vec<_> = types[..function.arity()].iter().map(|&ty| builder.fresh(Type::scalar(ty))).collect();
    let args: Vec<Operand> = params.iter().map(|&param| param.into()).collect();
    let builder = RefCell::new(builder);
    let result = follow_recipe::<_, F>(&builder, function, |at| args[at])
        .unwrap_or_else(|| builder.borrow_mut().prim(Prim::Libm(function), &args));
    builder.into_inner().finish(format!("{}_{}", function.name(), F::TYPE), params, vec![result])
}

/// What the [`definition`] of `function` gives for `f32` or `f64` arguments.
pub(crate) fn value(function: Math, args: &[Scalar]) -> Scalar {
    let ty = args[0].ty();
    let arg = |at: usize| args[at].bits();
    let bits = match ty {
        ScalarType::F32 => follow_recipe::<_, f32>(Native, function, arg),
        _ => follow_recipe::<_, f64>(Native, function, arg),
    };
    bits.map_or_else(|| libm::call(function, args), |bits| Scalar::from_bits(ty, bits))
}

/// `None` for a function that is left to the C library.
fn follow_recipe<M: Machine, F: Float>(machine: M, function: Math, arg: impl Fn(usize) -> M::Cell) -> Option<M::Cell> {
    let x = Real::<M, F>::new(machine, arg(0));
    let second = || Real::new(machine, arg(1));
    let result = match function {
        Math::Exp => exponential::exp(x),
        Math::Exp2 => exponential::exp2(x),
        Math::Expm1 => exponential::expm1(x),
        Math::Sinh => exponential::sinh(x),
        Math::Cosh => exponential::cosh(x),
        Math::Tanh => exponential::tanh(x),
        Math::Log => logarithm::log(x),
        Math::Log2 => logarithm::log2(x),
        Math::Log10 => logarithm::log10(x),
        Math::Log1p => logarithm::log1p(x),
        Math::Asinh => logarithm::asinh(x),
        Math::Acosh => logarithm::acosh(x),
        Math::Atanh => logarithm::atanh(x),
        Math::Pow => power::pow(x, second()),
        Math::Cbrt => power::cbrt(x),
        Math::Hypot => power::hypot(x, second()),
        Math::Sin => trigonometry::sin(x),
        Math::Cos => trigonometry::cos(x),
        Math::Tan => trigonometry::tan(x),
        Math::SinPi => trigonometry::sinpi(x),
        Math::CosPi => trigonometry::cospi(x),
        Math::TanPi => trigonometry::tanpi(x),
        Math::Asin => arc::asin(x),
        Math::Acos => arc::acos(x),
        Math::Atan => arc::atan(x),
        Math::Atan2 => arc::atan2(x, second()),
        Math::Erf => error_function::erf(x),
        Math::Erfc => error_function::erfc(x),
        Math::Gamma | Math::LogGamma | Math::NextAfter | Math::Ldexp => return None,
    };
    Some(result.cell)
}
