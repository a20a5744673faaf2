//! The system's C maths library, which gives [`crate::Prim::Libm`] its values.

use std::ffi::c_int;

use crate::{Math, Scalar, ScalarType};

macro_rules! library {
    (
        unary { $($unary:ident => $unary32:ident $unary64:ident,)* }
        binary { $($binary:ident => $binary32:ident $binary64:ident,)* }
    ) => {
        // SAFETY: these are the signatures of <math.h>, which the standard library links. Each function
        // takes any argument, and writes only to `errno` and through the reference that it is given.
        #[allow(unsafe_code)]
        unsafe extern "C" {
            $(safe fn $unary32(x: f32) -> f32;)*
            $(safe fn $unary64(x: f64) -> f64;)*
            $(safe fn $binary32(x: f32, y: f32) -> f32;)*
            $(safe fn $binary64(x: f64, y: f64) -> f64;)*
            safe fn ldexpf(x: f32, exponent: c_int) -> f32;
            safe fn ldexp(x: f64, exponent: c_int) -> f64;
            // Plain `lgamma` writes the sign to a global, which threads would race on.
            safe fn lgammaf_r(x: f32, sign: &mut c_int) -> f32;
            safe fn lgamma_r(x: f64, sign: &mut c_int) -> f64;
        }

        /// Calls the `f32` or `f64` form of `function`.
        pub(crate) fn call(function: Math, args: &[Scalar]) -> Scalar {
            let single = |at: usize| f32::from_bits(args[at].bits() as u32);
            let double = |at: usize| f64::from_bits(args[at].bits());
            match (function, args[0].ty()) {
                $((Math::$unary, ScalarType::F32) => $unary32(single(0)).into(),)*
                $((Math::$unary, ScalarType::F64) => $unary64(double(0)).into(),)*
                $((Math::$binary, ScalarType::F32) => $binary32(single(0), single(1)).into(),)*
                $((Math::$binary, ScalarType::F64) => $binary64(double(0), double(1)).into(),)*
                (Math::Ldexp, ScalarType::F32) => ldexpf(single(0), args[1].bits() as c_int).into(),
                (Math::Ldexp, ScalarType::F64) => ldexp(double(0), args[1].bits() as c_int).into(),
                (Math::LogGamma, ScalarType::F32) => lgammaf_r(single(0), &mut 0).into(),
                (Math::LogGamma, ScalarType::F64) => lgamma_r(double(0), &mut 0).into(),
                (_, ty) => panic!("the C library has no {} of {ty}", function.name()),
            }
        }
    };
}

library! {
    unary {
        Exp => expf exp,
        Exp2 => exp2f exp2,
        Expm1 => expm1f expm1,
        Log => logf log,
        Log2 => log2f log2,
        Log10 => log10f log10,
        Log1p => log1pf log1p,
        Cbrt => cbrtf cbrt,
        Sin => sinf sin,
        Cos => cosf cos,
        Tan => tanf tan,
        Asin => asinf asin,
        Acos => acosf acos,
        Atan => atanf atan,
        Sinh => sinhf sinh,
        Cosh => coshf cosh,
        Tanh => tanhf tanh,
        Asinh => asinhf asinh,
        Acosh => acoshf acosh,
        Atanh => atanhf atanh,
        Erf => erff erf,
        Erfc => erfcf erfc,
        Gamma => tgammaf tgamma,
    }
    binary {
        Pow => powf pow,
        Hypot => hypotf hypot,
        Atan2 => atan2f atan2,
        NextAfter => nextafterf nextafter,
    }
}
