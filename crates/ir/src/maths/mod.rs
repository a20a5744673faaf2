//! The elementary functions.

pub(crate) mod libm;

use std::sync::OnceLock;

use crate::{Builder, Function, Math, Operand, Prim, Scalar, ScalarType, Type, apply::apply};

/// The `f32` or `f64` form of `function`, as scalar operations other than [`Prim::Math`].
pub fn definition(function: Math, ty: ScalarType) -> &'static Function {
    static BUILT: [[OnceLock<Function>; 2]; Math::NAMED.len()] =
        [const { [const { OnceLock::new() }; 2] }; Math::NAMED.len()];
    BUILT[function as usize][usize::from(ty == ScalarType::F64)].get_or_init(|| {
        let mut builder = Builder::default();
        let types = [ty, if function == Math::Ldexp { ScalarType::I32 } else { ty }];
        let params: Vec<_> = types[..function.arity()].iter().map(|&ty| builder.fresh(Type::scalar(ty))).collect();
        let mut args: Vec<Operand> = params.iter().map(|&param| param.into()).collect();
        if in_radians(function) != function {
            args[0] = builder.prim(Prim::Mul, &[args[0], Operand::Const(pi(ty))]);
        }
        let result = builder.prim(Prim::Libm(in_radians(function)), &args);
        builder.finish(format!("{}_{ty}", function.name()), params, vec![result])
    })
}

pub(crate) fn value(function: Math, args: &[Scalar]) -> Scalar {
    if in_radians(function) == function {
        return libm::call(function, args);
    }
    libm::call(in_radians(function), &[apply(Prim::Mul, &[args[0], pi(args[0].ty())])])
}

fn pi(ty: ScalarType) -> Scalar {
    Scalar::from_float(ty, std::f64::consts::PI)
}

fn in_radians(function: Math) -> Math {
    match function {
        Math::SinPi => Math::Sin,
        Math::CosPi => Math::Cos,
        Math::TanPi => Math::Tan,
        other => other,
    }
}
