//! Random numbers: their streams, their ranges and their distributions.

use raido_array::Random;

use super::*;

const DRAWS: usize = 20_000;

/// Within five standard errors, for a statistic of [`DRAWS`] terms of that deviation.
#[track_caller]
fn assert_about(statistic: Expr, expected: f64, deviation: f64) {
    let found = numbers(statistic)[0].unwrap();
    assert!((found - expected).abs() < 5.0 * deviation / (DRAWS as f64).sqrt(), "{found} is not about {expected}");
}

#[test]
fn the_stream_is_philox_however_it_is_split() {
    assert_eq!(Random::new(0).bits([1]).item::<u64>().unwrap(), 0xe169_c58d_6627_e8d5);
    let whole = values(Random::new(9).normal(DType::F32, [3, 4]));
    let mut random = Random::new(9);
    assert_eq!([values(random.normal(DType::F32, [5])), values(random.normal(DType::F32, [7]))].concat(), whole);
    assert_ne!(values(Random { stream: 1, ..Random::new(9) }.normal(DType::F32, [12])), whole);
    assert_ne!(values(Random { position: 1 << 32, ..Random::new(9) }.normal(DType::F32, [12])), whole);
    assert_steady(|| Random::new(1).normal(DType::F64, [100]).eval());
    assert_steady(|| Random::new(1).integers(DType::U64, 0..=1 << 63, [100]).eval());
}

#[test]
fn floats_have_their_ranges_and_moments() {
    let mut random = Random::new(1);
    for dtype in [DType::BF16, DType::F32, DType::F64] {
        let uniform = random.uniform(dtype, [DRAWS]).cast(DType::F64).eval().unwrap();
        assert!((uniform.ge(0) & uniform.lt(1)).all(..).item::<bool>().unwrap());
        assert_about(uniform.mean(..), 0.5, 0.3);
        assert_about(uniform.lt(0.25).mean(..), 0.25, 0.45);
    }
    let normal = random.normal(DType::Complex64, [DRAWS]).eval().unwrap();
    let (re, im) = (normal.lazy().real(), normal.lazy().imag());
    assert_about(re.mean(..), 0.0, 1.0);
    assert_about(im.var(..), 1.0, 1.5);
    assert_about(re.gt(1).mean(..), 0.158_655, 0.4);
    assert_about((re * im).mean(..), 0.0, 1.0);
}

#[test]
fn integers_have_no_bias() {
    let mut random = Random::new(2);
    // Without rejection, multiples of three would be half of these and not a third.
    let wide = random.integers(DType::U64, 0..=(3 << 62) - 1, [DRAWS]);
    assert_about((wide % 3).eq(0).mean(..), 1.0 / 3.0, 0.5);
    assert_eq!(numbers(random.integers(DType::I8, -2..=1, [200]).unique()), [-2.0, -1.0, 0.0, 1.0].map(Some));
    assert_eq!(numbers(random.integers(DType::Bool, 0..=1, [50]).unique()), [0.0, 1.0].map(Some));
    assert_eq!(random.integers(DType::I64, i64::MIN.into()..=i64::MAX.into(), [50]).unique().unwrap().len(), 50);
}

#[test]
fn a_shuffle_keeps_every_row() {
    let rows = Expr::positions([30, 2]);
    let shuffled = Random::new(3).shuffled(&rows, 0).unwrap();
    assert_ne!(values(&shuffled), values(&rows));
    assert_eq!(values(shuffled.sort(0)), values(rows));
}

#[test]
fn a_refused_draw_leaves_the_stream_where_it_was() {
    let mut random = Random::new(4);
    assert_refused(random.uniform(DType::I32, [1]).eval(), ErrorKind::Type, "i32");
    assert_refused(random.integers(DType::F32, 0..=1, [1]).eval(), ErrorKind::Type, "f32");
    assert_refused(random.integers(DType::U8, 0..=256, [1]).eval(), ErrorKind::Value, "0..=256");
    assert_refused(random.bits([usize::MAX, 2]).eval(), ErrorKind::Memory, "");
    assert_eq!(random, Random::new(4));
}
