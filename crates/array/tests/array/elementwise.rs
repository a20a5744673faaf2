//! Elementwise operations: types, values and masks.

use raido_array::DType::*;
use raido_array::*;

use crate::tiers::{assert_refused, assert_shows, in_both_tiers};

fn of(dtype: DType) -> Array {
    Array::ones(dtype, [1]).unwrap()
}

#[test]
fn types_follow_numpy() {
    let pairs = [(I8, U8, I16), (I64, U64, F64), (I32, U16, I32), (U8, F16, F16), (I16, F16, F32), (I32, F32, F64)];
    let inexact = [(F16, BF16, F32), (I16, BF16, F32), (F64, Complex64, Complex128), (I16, Complex64, Complex64)];
    for (a, b, common) in pairs.into_iter().chain(inexact) {
        assert_eq!((a.promote(b), b.promote(a)), (common, common), "{a} with {b}");
    }
    let dtype = |expression: Expr| expression.dtype().unwrap();
    assert_eq!([of(U8) + 1, of(F32) * 2.5, of(I8) * 2.5, of(Bool) + 1].map(dtype), [U8, F32, F64, I64]);
    assert_eq!([of(I8) / of(I8), of(I16).sqrt(), of(Complex64).abs()].map(dtype), [F64, F32, F32]);
    assert_eq!([of(F32) * raido_array::Complex64::I, of(F32) + Expr::scalar(1, F64)].map(dtype), [Complex64, F64]);
    assert_refused(of(U8) + 300, ErrorKind::Value, "300 does not fit in u8");
    assert_refused(of(F32) & of(F32), ErrorKind::Type, "And is not defined for (f32, f32)");
    assert_refused(Expr::apply_exact(Operation::Add, [of(U8).lazy(), of(I8).lazy()]), ErrorKind::Type, "(u8, i8)");
}

#[test]
fn integers() {
    in_both_tiers(|| {
        let a = Array::from([-7i8, 7, 127]);
        let results =
            eval_all([a.floor_div(2), &a % -4, a.trunc_div(2), a.fmod(4), &a + 1, &a << 8, &a >> 9, a.pow(2)])?;
        let expected = ["[-4, 3, 63]", "[-3, -1, -1]", "[-3, 3, 63]", "[-3, 3, 3]", "[-6, 8, -128]", "[0, 0, 0]"];
        assert_eq!(
            results.map(|result| result.to_string())[..],
            [&expected[..], &["[-1, 0, 0]", "[49, 49, 1]"]].concat()
        );
        assert_shows(a.lt(1000) & a.gt(Array::from([u64::MAX, 6, 127])), "[false, true, false]");
        assert_refused(a.floor_div(&a - 7), ErrorKind::ZeroDivisor, "by zero");
        assert_refused(a.pow(&a), ErrorKind::Value, "negative power");
        Ok(())
    });
}

#[test]
fn floats() {
    in_both_tiers(|| {
        let a = Array::from([-2.5, 0.5, 1.0, f64::NAN]);
        let cases = [
            (a.round(), "[-2.0, 0.0, 1.0, NaN]"),
            (a.round_away(), "[-3.0, 1.0, 1.0, NaN]"),
            (a.floor_div(0.1), "[-25.0, 4.0, 9.0, NaN]"),
            (&a % -0.5, "[-0.0, -0.0, -0.0, NaN]"),
            (a.maximum(0), "[0.0, 0.5, 1.0, NaN]"),
            (a.fmax(0), "[0.0, 0.5, 1.0, 0.0]"),
            (a.sign(), "[-1.0, 1.0, 1.0, NaN]"),
            (a.logb(), "[1.0, -1.0, 0.0, NaN]"),
            ((&a - 1).sinc().eq(1), "[false, false, true, false]"),
            (a.log_add_exp(1000), "[1000.0, 1000.0, 1000.0, NaN]"),
            (a.lazy().cast(F16) + 2048, "[2046.0, 2048.0, 2048.0, NaN]"),
            (a.is_close(1.0001, 1e-3, 0.0), "[false, false, true, false]"),
        ];
        let results = eval_all(cases.each_ref().map(|(expression, _)| expression))?;
        assert_eq!(results.map(|result| result.to_string()), cases.map(|(_, expected)| expected));
        Ok(())
    });
}

#[test]
fn complex_functions_invert_each_other() {
    let z = Array::from([0.3, -0.6, 0.9]).complex(Array::from([[0.4], [-1.1], [0.0]])).eval().unwrap();
    let round_trips = [
        z.sqrt().square(),
        z.log().exp(),
        z.log1p().expm1(),
        z.log10().exp10(),
        z.asin().sin(),
        z.acos().cos(),
        z.atan().tan(),
        z.asinh().sinh(),
        z.acosh().cosh(),
        z.atanh().tanh(),
        z.pow(3) / z.square(),
        z.sign() * z.abs(),
        z.recip().conj() * z.abs_squared(),
    ];
    for (at, result) in round_trips.iter().enumerate() {
        assert!((result - &z).abs().max(..).item::<f64>().unwrap() < 1e-14, "{at}: {}", result.eval().unwrap());
    }
    in_both_tiers(|| {
        assert_shows(Array::from([-4.0]).complex(Array::from([0.0, -0.0])).sqrt(), "[0.0+2.0i, 0.0-2.0i]");
        Ok(())
    });
}

#[test]
fn masks_unite_and_hide_errors() {
    in_both_tiers(|| {
        let a = Array::from_options(&[Some(6), None, Some(8), Some(1)], [4])?;
        let b = Array::from_options(&[Some(2), Some(0), None, Some(1)], [4])?;
        assert_shows(a.floor_div(&b), "[3, _, _, 1]");
        assert_shows(Array::from([true, false, true, false]).choose(&a, &b), "[6, 0, 8, 1]");
        assert_shows(a.filled(&b).masked_where(b.eq(1)), "[6, 0, _, _]");
        assert_eq!(a.to_vec::<i32>().unwrap_err().kind(), ErrorKind::Value);

        let truths = Array::from_options(&[Some(false), Some(true), None], [3])?;
        let column = truths.insert_axis(1)?;
        assert_shows(&column & &truths, "[[false, false, false], [false, true, _], [false, _, _]]");
        assert_shows(&column | &truths, "[[false, true, _], [true, true, true], [_, true, _]]");
        Ok(())
    });
}

#[rustfmt::skip]
fn operations() -> impl Iterator<Item = Operation> {
    use Operation::*;
    let operations = [
        Add, Subtract, Multiply, Divide, FloorDivide, Quotient, Modulo, Remainder, Power, TruncatedPower, Negate, Abs,
        AbsSquared, Sign, Square, Reciprocal, MultiplyAdd, Minimum, Maximum, MinimumNumber, MaximumNumber, Floor, Ceil,
        Trunc, Round, RoundAway, Fract, CopySign, Sqrt, ReciprocalSqrt, Exp10, Logb, LogAddExp, Sinc, Conjugate, Angle,
        Complex, Equal, NotEqual, Less, LessEqual, IsNan, IsInfinite, IsFinite, SignBit, And, Or, Xor, Not, ShiftLeft,
        ShiftRight, Choose, MaskWhere, Fill, Real, Imag, Values, Mask,
    ];
    operations.into_iter().chain(raido_array::Math::NAMED.iter().map(|&(function, _)| Math(function)))
}

#[test]
fn every_operation_runs_on_every_type_that_it_takes() {
    for operation in operations() {
        let mut ran = 0;
        for (dtype, arity) in DType::ALL.into_iter().flat_map(|dtype| (0..4).map(move |arity| (dtype, arity))) {
            let expression = Expr::apply(operation, vec![Expr::scalar(1, dtype); arity]);
            match with_tier(Tier::Interpret, || expression.eval()) {
                Ok(_) => ran += 1,
                Err(error) => assert_eq!(error.kind(), ErrorKind::Type, "{operation:?} of {dtype}: {error}"),
            }
        }
        assert!(ran > 0, "{operation:?}");
    }
}

#[test]
fn both_tiers_give_the_same_values() -> Result<()> {
    let is_full = std::env::var_os("RAIDO_TEST_FULL").is_some();
    let samples = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 7.0, 33.0, -127.0, 1e10, 1e-40, f64::INFINITY, f64::NAN];
    let samples = Array::from(samples);
    for dtype in DType::ALL.into_iter().filter(|&dtype| is_full || dtype == I16) {
        let [a, b] = [samples.repeat(13, 0)?.lazy(), samples.tile([13])?.lazy()];
        let [a, b] = if dtype.is_complex() { [a.complex(&b), b.complex(a.roll(3, 0))] } else { [a, b] };
        let (a, b) = (a.cast(dtype).eval()?, b.cast(dtype).eval()?);
        let applied = |operation| {
            // Masking keeps integers from the divisors and exponents that fail.
            let can_fail = !dtype.is_inexact() && Expr::apply(operation, [a.lazy(), b.lazy()]).eval().is_err();
            let last = b.masked_where(b.le(0) & can_fail);
            let mut candidates = (0..3).map(|others| [vec![a.lazy(); others], vec![last.clone()]].concat());
            candidates.find_map(|operands| {
                Some((operation, Expr::apply_exact(operation, operands))).filter(|(_, e)| e.dtype().is_ok())
            })
        };
        let cases: Vec<_> = with_tier(Tier::Interpret, || operations().filter_map(applied).collect());
        for group in cases.chunks(12) {
            let run = |tier| with_tier(tier, || eval_all::<12>(std::array::from_fn(|at| &group[at % group.len()].1)));
            for ((cold, hot), (operation, _)) in run(Tier::Interpret)?.iter().zip(run(Tier::Compile)?).zip(group) {
                // As text, all NaNs are equal and the two zeros differ.
                assert_eq!(cold.to_string(), hot.to_string(), "{operation:?} of {dtype}");
            }
        }
    }
    Ok(())
}
