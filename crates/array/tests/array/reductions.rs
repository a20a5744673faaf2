//! Reductions and scans.

use raido_array::*;

use crate::tiers::{assert_refused, assert_shows, bits, counting, in_both_tiers, irregular};

/// Shapes and axes that reach every tree, with and without whole blocks.
const CASES: [(&[usize], &[isize]); 12] = [
    (&[3, 4200], &[0, 1]),
    (&[7, 9], &[1]),
    (&[3, 101], &[1]),
    (&[9001], &[0]),
    (&[5, 3, 600], &[0, 2]),
    (&[70, 5, 30], &[0, 1, 2]),
    (&[4200, 17], &[0]),
    (&[9, 2, 9, 20], &[0, 2]),
    (&[700, 3], &[0]),
    (&[4200, 3], &[0]),
    (&[2, 4100, 11], &[1]),
    (&[519, 513], &[0]),
];

/// The cells that each result is made of, in order.
fn groups(cells: &Array, axes: &[isize]) -> Vec<Vec<i64>> {
    let kept = (0..cells.rank() as isize).filter(|axis| !axes.contains(axis));
    let length = axes.iter().map(|&axis| cells.shape()[axis as usize]).product();
    let moved = cells.permute(kept.chain(axes.iter().copied()).collect::<Vec<_>>()).unwrap();
    moved.to_vec::<i64>().unwrap().chunks(length).map(<[i64]>::to_vec).collect()
}

#[test]
fn every_tree_takes_each_cell_once_and_knows_its_position() {
    in_both_tiers(|| {
        for (shape, axes) in CASES {
            let cells = with_tier(Tier::Interpret, || ((counting(shape) * 7919 + 13) % 1009).eval())?;
            let [sums, positions] = eval_all([cells.sum(axes), cells.argmax(axes)])?;
            let groups = with_tier(Tier::Interpret, || groups(&cells, axes));
            let first_greatest = |group: &Vec<i64>| group.iter().position(|cell| Some(cell) == group.iter().max());
            assert!(sums.to_vec::<i64>()?.into_iter().eq(groups.iter().map(|group| group.iter().sum())), "{shape:?}");
            let positions = positions.to_vec::<i64>()?.into_iter().map(|at| Some(at as usize));
            assert!(positions.eq(groups.iter().map(first_greatest)), "{shape:?}");
        }
        Ok(())
    });
}

#[test]
fn sums_do_not_depend_on_strides_or_tiers() -> Result<()> {
    for (shape, axes) in CASES {
        let cells = irregular(DType::F32, shape);
        let column_major = cells.transpose()?.copy()?.transpose()?;
        let expected = with_tier(Tier::Interpret, || bits(&cells.sum(axes)));
        in_both_tiers(|| {
            assert_eq!([&cells, &column_major].map(|cells| bits(&cells.sum(axes))), [&expected[..]; 2]);
            Ok(())
        });
    }
    Ok(())
}

#[test]
fn float_sums_take_each_cell_once_wherever_a_block_ends() {
    in_both_tiers(|| {
        let ragged = (33..50)
            .chain(4095..4099)
            .chain([4112, 4113, 8192, 8193, 16_500])
            .flat_map(|n| [(vec![n], 0), (vec![n, 5], 0)]);
        let cases = CASES.map(|(shape, axes)| (shape.to_vec(), axes.to_vec()));
        for (shape, axes) in ragged.map(|(shape, axis)| (shape, vec![axis])).chain(cases) {
            let cells = with_tier(Tier::Interpret, || (counting(&shape) * 7919 % 1009).eval())?;
            let expected = with_tier(Tier::Interpret, || groups(&cells, &axes));
            let sums = cells.lazy().cast(DType::F64).sum(&axes[..]).to_vec::<f64>()?;
            assert!(sums.into_iter().eq(expected.iter().map(|group| group.iter().sum::<i64>() as f64)), "{shape:?}");
        }
        Ok(())
    });
}

#[test]
fn small_integers_are_summed_in_narrow_lanes_without_overflow() {
    in_both_tiers(|| {
        let cells = Array::from(vec![u16::MAX; 100_000]);
        assert_eq!(cells.sum(..).item(), Ok(6_553_500_000u64));
        assert_eq!(Array::from(vec![i16::MIN; 100_000]).sum(..).item(), Ok(-3_276_800_000i64));
        assert!(cells.sum(..).explain()?.contains("commutative(0i32)"));
        Ok(())
    });
}

#[test]
fn long_reductions_have_threads_and_read_whole_vectors() -> Result<()> {
    let cells = Array::zeros(DType::F64, [70_000])?;
    let narrow = cells.reshape([10_000, 7])?;
    for reduction in [cells.sum(..), cells.argmax(..), narrow.sum(0)] {
        let text = reduction.explain()?;
        let loops: Vec<&str> = text.lines().filter(|line| line.contains("loop: ")).collect();
        assert!(loops[0].contains("in chunks") && loops[1].contains("on its own axis"), "{text}");
    }
    Ok(())
}

#[test]
fn a_search_for_an_extreme_minds_masks_nans_and_ties() {
    in_both_tiers(|| {
        // Within one block, and across several.
        for unit in [1, 123] {
            let places = Expr::positions([100 * unit]);
            let either = |first: usize, second: usize| places.eq(first * unit) | places.eq(second * unit);
            let peaks = either(50, 90).choose(1.0, f64::NEG_INFINITY).eval()?;
            let holed = either(82, 99).choose(f64::NAN, &peaks).eval()?;
            let late = peaks.masked_where(places.lt(91 * unit)).eval()?;
            let cases = [
                (holed.argmax(..), Value::from(82 * unit)),
                (holed.argmax(Over::all().skip_nan()), Value::from(50 * unit)),
                (late.argmax(..), Value::from(91 * unit)),
                (late.argmin(Over::all().min_count(10 * unit)), Value::Masked),
                ((&holed * f64::NAN).argmin(Over::all().skip_nan()), Value::Int(0)),
            ];
            let results = eval_all(cases.each_ref().map(|(expression, _)| expression))?;
            assert_eq!(results.map(|result| result.value()), cases.map(|(_, expected)| Ok(expected)));
        }
        Ok(())
    });
}

#[test]
fn long_sums_stay_accurate() -> Result<()> {
    let tenths = Expr::scalar(0.1, DType::F32).broadcast_to([1 << 20]);
    assert!((tenths.sum(..).item::<f32>()? / 104_857.6 - 1.0).abs() < 1e-5);
    assert_shows(Array::ones(DType::F16, [5000])?.sum(..), "5000.0");
    Ok(())
}

#[test]
fn masked_cells_are_skipped_and_counted() {
    in_both_tiers(|| {
        let a = Array::from_options(&[Some(1), None, Some(4), None, None, None, Some(2), Some(2), Some(5)], [3, 3])?;
        let cases = [
            (a.sum(1), "[5, _, 9]"),
            (a.sum(Over::axes(1).min_count(0)), "[5, 0, 9]"),
            (a.prod(Over::axes(1).min_count(3)), "[_, _, 20]"),
            (a.mean(1), "[2.5, _, 3.0]"),
            (a.var(Over::axes(0).ddof(1)), "[0.5, _, 0.5]"),
            (a.min(0), "[1, 2, 4]"),
            (a.argmin(1), "[0, _, 0]"),
            (a.count(1), "[2, 0, 3]"),
            (a.gt(1).all(1), "[false, _, true]"),
            (a.cumsum(..), "[1, _, 5, _, _, _, 7, 9, 14]"),
            (a.cummax(Over::axes(0).min_count(0)).slice(s![1.., 2]), "[4, 5]"),
        ];
        let results = eval_all(cases.each_ref().map(|(expression, _)| expression))?;
        assert_eq!(results.map(|result| result.to_string()), cases.map(|(_, expected)| expected));
        Ok(())
    });
}

#[test]
fn nans_propagate_unless_they_are_skipped() {
    in_both_tiers(|| {
        let (nan, skipping) = (f64::NAN, || Over::axes(1).skip_nan());
        let a = Array::from([[3.0, nan, 1.0, nan], [nan; 4]]);
        let cases = [
            (a.max(1), "[NaN, NaN]"),
            (a.max(skipping()), "[3.0, NaN]"),
            (a.argmin(1), "[1, 0]"),
            (a.argmin(skipping()), "[2, 0]"),
            (a.sum(skipping()), "[4.0, 0.0]"),
            (a.mean(skipping().min_count(1)), "[2.0, _]"),
            (a.std(skipping()), "[1.0, NaN]"),
            (a.cummin(1).slice(s![0]), "[3.0, NaN, NaN, NaN]"),
            (a.cumsum(skipping()).slice(s![0]), "[3.0, 3.0, 4.0, 4.0]"),
        ];
        let results = eval_all(cases.each_ref().map(|(expression, _)| expression))?;
        assert_eq!(results.map(|result| result.to_string()), cases.map(|(_, expected)| expected));
        Ok(())
    });
}

#[test]
fn scans_go_along_any_axis() {
    in_both_tiers(|| {
        let a = counting(&[2, 2, 2]);
        assert_shows(a.cumsum(0), "[[[0, 1], [2, 3]], [[4, 6], [8, 10]]]");
        assert_shows(a.cumsum(1), "[[[0, 1], [2, 4]], [[4, 5], [10, 12]]]");
        assert_shows(a.lazy().slice(s![..1, 1]).cumprod(0), "[[2, 3]]");
        let z = Array::from([[Complex64::I, Complex64::ONE]; 2]);
        assert_shows(z.cumprod(0).slice(s![1]), "[-1.0+0.0i, 1.0+0.0i]");
        let wide = counting(&[2, 3, 1100]);
        let ends = wide.cumsum(1).slice(s![.., -1]).to_vec::<i64>()?;
        assert_eq!(ends, wide.sum(1).to_vec::<i64>()?);
        let long = irregular(DType::F32, &[50_000]);
        let total = long.to_vec::<f32>()?.into_iter().fold(0.0, |sum, cell| sum + cell);
        assert_eq!(long.cumsum(0).slice(s![-1]).item(), Ok(total));
        Ok(())
    });
}

#[test]
fn a_running_extreme_has_threads_and_the_bits_of_a_plain_loop() {
    let cell = |at: usize| match at {
        ..90_000 => [-0.0, 0.0, -1.0][at * at % 7 % 3],
        150_000 => f64::NAN,
        _ => (at * 7919 % 1009 + at / 100) as f64,
    };
    let cells = Array::from_iter((0..160_000).map(cell));
    let step = |best: &mut f64, cell: f64| {
        *best = if cell > *best || cell.is_nan() { cell } else { *best };
        Some(*best)
    };
    let expected = Array::from_iter((0..cells.len()).map(cell).scan(f64::NEG_INFINITY, step));
    in_both_tiers(|| {
        assert!(bits(&cells.cummax(0)) == bits(&expected.lazy()));
        Ok(())
    });
    assert!(cells.cummax(0).explain().unwrap().contains("in chunks"));
}

#[test]
fn types_empty_axes_and_errors() {
    in_both_tiers(|| {
        let (bytes, empty) = (Array::from([200u8, 100]), Array::zeros(DType::F64, [0, 2])?);
        assert_shows(bytes.sum(..), "300");
        assert_shows(bytes.sum(Over::all().accumulate_in(DType::U8).keep_axes()), "[44]");
        assert_shows(empty.sum(0), "[0.0, 0.0]");
        assert_shows(empty.max(1), "[]");
        assert_shows(empty.cumsum(0), "[]");
        assert_shows(empty.max(Over::all().min_count(1)), "_");
        assert_refused(empty.max(0), ErrorKind::Shape, "[0, 2]");
        assert_refused(bytes.sum(1), ErrorKind::Axis, "axis 1");
        assert_refused(empty.cumsum([0, 1]), ErrorKind::Axis, "one axis");
        Ok(())
    });
}
