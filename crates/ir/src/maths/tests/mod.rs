//! Holds the recipes to their accuracy, to their exact points and to their own IR.

mod samples;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use self::samples::{Sample, samples};
use super::definition;
use crate::ScalarType::{F32, F64};
use crate::apply::apply;
use crate::{Block, Math, Op, Operand, Prim, Program, Scalar, ScalarType};

const LEFT_TO_C: [Math; 4] = [Math::Gamma, Math::LogGamma, Math::NextAfter, Math::Ldexp];

fn recipes() -> impl Iterator<Item = Math> {
    Math::NAMED.iter().map(|&(function, _)| function).filter(|function| !LEFT_TO_C.contains(function))
}

fn recipes_and_widths() -> impl Iterator<Item = (Math, ScalarType)> {
    recipes().flat_map(|function| [(function, F32), (function, F64)])
}

fn float(value: Scalar) -> f64 {
    value.as_float().unwrap()
}

fn native(function: Math, sample: Sample) -> Scalar {
    apply(Prim::Math(function), &sample[..function.arity()])
}

fn scalars(ty: ScalarType, args: [f64; 2]) -> Sample {
    args.map(|arg| Scalar::from_float(ty, arg))
}

/// Runs a definition, and notes whether it needs the C library.
struct Interpreter {
    values: Vec<Option<Scalar>>,
    called_c: bool,
}

impl Interpreter {
    fn run(function: Math, args: Sample) -> (Scalar, bool) {
        let definition = definition(function, args[0].ty());
        let mut interpreter = Self { values: vec![None; definition.vars.count()], called_c: false };
        for (param, arg) in definition.params.iter().zip(args) {
            interpreter.values[param.index()] = Some(arg);
        }
        (interpreter.block(&definition.body), interpreter.called_c)
    }

    fn operand(&self, operand: Operand) -> Scalar {
        match operand {
            Operand::Var(var) => self.values[var.index()].unwrap(),
            Operand::Const(value) => value,
        }
    }

    fn block(&mut self, block: &Block) -> Scalar {
        for stmt in &block.stmts {
            self.values[stmt.results[0].index()] = Some(match &stmt.op {
                Op::Prim(prim, args) if !matches!(prim, Prim::Math(_)) => {
                    self.called_c |= matches!(prim, Prim::Libm(_));
                    apply(*prim, &args.iter().map(|&arg| self.operand(arg)).collect::<Vec<_>>())
                }
                Op::If { condition, then, otherwise } => {
                    self.block(if self.operand(*condition) == true.into() { then } else { otherwise })
                }
                other => panic!("a definition holds {other:?}"),
            });
        }
        self.operand(block.results[0])
    }
}

fn build_reference(program: &Path) {
    let macros =
        recipes().map(|function| format!("{}({}) ", ["UNARY", "BINARY"][function.arity() - 1], function.name()));
    let status = Command::new("cc")
        .arg(format!("-DFUNCTIONS={}", macros.collect::<String>()))
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/src/maths/tests/reference.c"), "-lm", "-o"])
        .arg(program)
        .status();
    assert!(status.expect("the accuracy test needs a C compiler").success());
}

#[test]
fn results_are_within_two_ulp_and_special_values_are_those_of_c() {
    let folder = tempfile::tempdir().unwrap();
    let (program, input) = (folder.path().join("reference"), folder.path().join("records"));
    build_reference(&program);
    for (function, ty) in recipes_and_widths() {
        let record = |[x, y]: Sample| [x, y, native(function, [x, y])].map(float);
        let records: Vec<[f64; 3]> = samples(function, ty).into_iter().map(record).collect();
        fs::write(&input, bytemuck::cast_slice(&records)).unwrap();
        let output =
            Command::new(&program).args([function.name(), ty.name()]).stdin(File::open(&input).unwrap()).output();
        let errors: Vec<f64> = bytemuck::pod_collect_to_vec(&output.unwrap().stdout);
        assert_eq!(errors.len(), records.len());
        for ([x, y, result], error) in records.into_iter().zip(errors) {
            assert!(error <= 2.0, "{ty} {function:?}({x:e}, {y:e}) = {result:e} is off by {error} ULP");
        }
    }
}

#[test]
fn definitions_give_the_bits_of_apply() {
    for (function, ty) in recipes_and_widths() {
        for sample in samples(function, ty) {
            let expected = native(function, sample);
            let (actual, _) = Interpreter::run(function, sample);
            let both_nan = float(expected).is_nan() && float(actual).is_nan();
            assert!(expected == actual || both_nan, "{ty} {function:?} differs at {:?}", sample.map(float));
        }
    }
}

#[test]
fn definitions_are_valid_and_hold_nothing_unused() {
    for (&(function, _), ty) in Math::NAMED.iter().flat_map(|named| [(named, F32), (named, F64)]) {
        let definition = definition(function, ty);
        crate::verify(&Program { functions: vec![definition.clone()], ..Program::default() }).unwrap();
        let mut used = vec![false; definition.vars.count()];
        definition.body.for_each_use(&mut |var| used[var.index()] = true);
        assert!(!used.contains(&false), "{ty} {function:?}");
    }
}

#[test]
fn ordinary_data_stays_out_of_the_c_library() {
    let ordinary = [0.0, -0.0, 1e-3, 0.75, -0.75, 1.0, 2.0, -3.0, 80.0, -80.0, 1e5, -1e5];
    for (function, ty) in recipes_and_widths() {
        let domain = match function {
            Math::Expm1 => f64::MIN..100.0,
            Math::Sinh | Math::Cosh => -100.0..100.0,
            Math::Log1p => -0.9..f64::MAX,
            Math::Acosh => 1.0..f64::MAX,
            Math::Atanh => -0.9..1.0,
            _ => f64::MIN..f64::MAX,
        };
        for x in ordinary.into_iter().filter(|x| domain.contains(x)) {
            for y in ordinary {
                assert!(!Interpreter::run(function, scalars(ty, [x, y])).1, "{ty} {function:?}({x}, {y})");
            }
        }
    }
}

#[test]
fn the_commonest_functions_stay_short() {
    for (function, budget) in [(Math::Exp, 20), (Math::Log, 17), (Math::Sin, 21), (Math::Cos, 22), (Math::Pow, 38)] {
        let stmts = definition(function, F32).body.stmts.iter();
        let work = stmts.filter(|stmt| matches!(stmt.op, Op::Prim(prim, _) if prim.cost() > 0)).count();
        assert!(work <= budget, "{function:?} takes {work} operations");
    }
}

fn assert_exact(ty: ScalarType, function: Math, args: [f64; 2], expected: f64) {
    let actual = native(function, scalars(ty, args));
    assert_eq!(actual, Scalar::from_float(ty, expected), "{ty} {function:?}{args:?} is {:e}", float(actual));
}

#[test]
fn familiar_points_are_exact() {
    use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, LN_2, PI};
    let points = [
        (Math::Exp, 0.0, 1.0),
        (Math::Exp, 1.0, E),
        (Math::Log, 1.0, 0.0),
        (Math::Log, 2.0, LN_2),
        (Math::Cos, 0.0, 1.0),
        (Math::Cos, PI, -1.0),
        (Math::Sin, FRAC_PI_2, 1.0),
        (Math::SinPi, 0.5, 1.0),
        (Math::CosPi, 7.0, -1.0),
        (Math::TanPi, 0.25, 1.0),
        (Math::Asin, 1.0, FRAC_PI_2),
        (Math::Acos, 0.0, FRAC_PI_2),
        (Math::Acos, -1.0, PI),
        (Math::Atan, 1.0, FRAC_PI_4),
        (Math::Atan, f64::INFINITY, FRAC_PI_2),
        (Math::Expm1, f64::NEG_INFINITY, -1.0),
        (Math::Cosh, 0.0, 1.0),
        (Math::Tanh, f64::INFINITY, 1.0),
        (Math::Erf, f64::INFINITY, 1.0),
        (Math::Erfc, 0.0, 1.0),
        (Math::Erfc, f64::NEG_INFINITY, 2.0),
        (Math::Gamma, 5.0, 24.0),
        (Math::LogGamma, 2.0, 0.0),
    ];
    for ty in [F32, F64] {
        for (function, x, expected) in points {
            assert_exact(ty, function, [x, 0.0], expected);
        }
        assert_exact(ty, Math::Hypot, [3.0, -4.0], 5.0);
        assert_exact(ty, Math::Atan2, [2.0, -2.0], 3.0 * FRAC_PI_4);
        assert_exact(ty, Math::Atan2, [0.0, -0.0], PI);
        assert_exact(ty, Math::Atan2, [-1.0, 0.0], -FRAC_PI_2);
    }
    assert_exact(F64, Math::Log, [E, 0.0], 1.0);
}

#[test]
fn powers_of_two_and_ten_are_exact() {
    for (ty, binary, decimal) in [(F32, -149..128, -37..39), (F64, -1074..1024, -307..309)] {
        for exponent in binary {
            let power = float(apply(Prim::Math(Math::Ldexp), &[1.0.into(), Scalar::from(exponent)]));
            assert_exact(ty, Math::Exp2, [exponent.into(), 0.0], power);
            assert_exact(ty, Math::Pow, [2.0, exponent.into()], power);
            assert_exact(ty, Math::Log2, [power, 0.0], exponent.into());
        }
        for exponent in decimal {
            assert_exact(ty, Math::Log10, [format!("1e{exponent}").parse().unwrap(), 0.0], exponent.into());
        }
    }
}

#[test]
fn powers_and_roots_that_are_floats_are_exact() {
    for (ty, digits) in [(F32, f32::MANTISSA_DIGITS), (F64, f64::MANTISSA_DIGITS)] {
        for base in (2..1500u64).chain((1500..1 << 26).step_by(99_991)) {
            let powers = (1..).map_while(|n| base.checked_pow(n).filter(|&p| p < 1 << digits).map(|p| (n, p as f64)));
            for (n, power) in powers {
                let base = base as f64;
                assert_exact(ty, Math::Pow, [base, n.into()], power);
                assert_exact(ty, Math::Pow, [-base, n.into()], if n % 2 == 0 { power } else { -power });
                match n {
                    2 => assert_exact(ty, Math::Pow, [power, 0.5], base),
                    3 => assert_exact(ty, Math::Cbrt, [-power, 0.0], -base),
                    _ => {}
                }
            }
        }
    }
}

#[test]
fn bounded_functions_keep_their_bounds() {
    let bounded = [Math::Sin, Math::Cos, Math::SinPi, Math::CosPi, Math::Tanh, Math::Erf];
    for (function, ty) in recipes_and_widths().filter(|(function, _)| bounded.contains(function)) {
        for sample in samples(function, ty) {
            let value = float(native(function, sample));
            assert!(value.abs() <= 1.0 || value.is_nan(), "{ty} {function:?}({:e})", float(sample[0]));
        }
    }
}
